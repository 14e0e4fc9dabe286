"""Rows without columns: as JSON, as lines of text, and as notes for another worker."""

# The user's code may raise anything.
# ruff: noqa: BLE001

from __future__ import annotations

import json
import marshal
import math
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timezone
from decimal import Decimal
from itertools import chain
from typing import Any, Callable

NOTE = "\x01"  # starts a pickle and a tab, where the JSON after them would not give the row back

_ATOMS = frozenset([str, int, float, bool, type(None)])
_PLAIN = _ATOMS | {list, dict}
_ORDINARY = _PLAIN | {bytes, Decimal, date, time, datetime}
_MARSHALLED = 0x80 | ord("[")  # see filters/python/rows.go
_DEEPEST = 200
_NOT_A_TIME = -(1 << 63)


class UnfitError(Exception):
    """A row cannot be passed on as it is."""


class Unreadable:
    """Stands for a record of which no row could be made."""

    def __init__(self, cause: BaseException) -> None:
        self.cause = f"the record cannot be given to Python: {cause}"


def brief(value: object, most: int = 80) -> str:
    try:
        text = repr(value)
    except Exception:
        text = object.__repr__(value)
    return text if len(text) <= most else text[:most] + "..."


def own(value: Any) -> Any:
    """Return a value that shares no dict or list with the one given."""
    kind = type(value)
    if kind is dict:
        if _ATOMS.issuperset(map(type, value.values())):
            return value.copy()
        return {key: own(item) for key, item in value.items()}
    return each_own(value) if kind is list else value


def each_own(values: list[Any]) -> list[Any]:
    return values[:] if _ATOMS.issuperset(map(type, values)) else list(map(own, values))


def ordinary(value: Any) -> Any:
    """Return the built-in value that one of NumPy, pandas or a subclass stands for."""
    kind = type(value)
    if kind in _ORDINARY:
        return value
    if kind.__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if kind.__module__.partition(".")[0] == "numpy" and hasattr(value, "dtype"):
        return _from_numpy(value)
    if isinstance(value, (date, time)):
        return value  # that of pandas has nanoseconds
    if isinstance(value, str):
        return str.__str__(value)
    for bases, build in _BUILDERS:
        if isinstance(value, bases):
            return build(value)
    raise UnfitError(
        f"{brief(value)} is of type {kind.__name__}, which cannot be stored"
    )


_BUILDERS: list[tuple[Any, Callable[[Any], Any]]] = [
    (int, int),
    (float, float),
    ((list, tuple), list),
    (Mapping, dict),
    ((bytes, bytearray, memoryview), bytes),
]


def _from_numpy(value: Any) -> Any:
    dtype = value.dtype
    if dtype.kind == "M" and dtype != "datetime64[D]":
        rounded = value.astype("datetime64[us]")
        if ((rounded != value) & (value.astype("i8") != _NOT_A_TIME)).any():
            raise UnfitError(f"{brief(value)} has nanoseconds, which datetime lacks")
        value = rounded
    if dtype.kind in "mcV" or (dtype.kind == "f" and dtype.itemsize > 8):
        raise UnfitError(f"{brief(value)} is of type {dtype}, which cannot be stored")
    return value.tolist()


def is_plain(values: Sequence[Any]) -> bool:
    """Say whether JSON gives all values back. It takes a level at a time, which is fastest."""
    for _ in range(_DEEPEST):
        kinds = set(map(type, values))
        if kinds <= _ATOMS or not kinds <= _PLAIN:
            return kinds <= _ATOMS
        inner: list[Any] = []
        if dict in kinds:
            dicts = (
                values if len(kinds) == 1 else [v for v in values if type(v) is dict]
            )
            if not set(map(type, set().union(*dicts))) <= {str}:
                return False
            inner += chain.from_iterable(map(dict.values, dicts))
        if list in kinds:
            inner += chain.from_iterable([v for v in values if type(v) is list])
        if len(inner) > 1 << 24:  # perhaps a cycle, which branches
            return False
        values = inner
    return False


_encoder = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":")
)
quote: Callable[[str], str] = json.encoder.encode_basestring
# The encoder is made once, not for every row.
_make_encoder = getattr(json.encoder, "c_make_encoder", None)
_parts: Callable[[Any, int], Iterable[str]] = (
    _make_encoder(None, None, quote, None, ":", ",", False, False, True)
    if _make_encoder
    else lambda value, _: _encoder.iterencode(value)
)


def spell_plain(values: Iterable[Any]) -> list[str]:
    """Return the JSON of values that are plain."""
    parts, join = _parts, "".join
    return [join(parts(value, 0)) for value in values]


def spell(value: Any, depth: int = 0) -> str:
    """Return the JSON of any value that can be stored, as the writer of JSON Lines has it."""
    value = ordinary(value)
    if depth > _DEEPEST:
        raise UnfitError("it is nested too deeply, or holds itself")
    if type(value) in _ATOMS:
        return "".join(_parts(value, 0))
    if type(value) is list:
        if set(map(type, value)) <= _ATOMS:
            return "".join(_parts(value, 0))
        return "[" + ",".join([spell(item, depth + 1) for item in value]) + "]"
    if type(value) is dict:
        members = [
            quote(name_of(k)) + ":" + spell(v, depth + 1) for k, v in value.items()
        ]
        return "{" + ",".join(members) + "}"
    if type(value) is Decimal:
        return str(value) if value.is_finite() else spell(float(value))
    return quote(text_of(value))


def name_of(key: Any) -> str:
    if not isinstance(key, str):
        raise UnfitError(f"the key {brief(key)} is not text, and would become text")
    return str.__str__(key)


def text_of(value: Any) -> str:
    """Return a value as the engine prints it, but bytes in base64."""
    if isinstance(value, bytes):
        return b2a_base64(value, newline=False).decode()
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return (
            _trim(value.astimezone(timezone.utc).replace(tzinfo=None).isoformat()) + "Z"
        )
    if isinstance(value, datetime):
        return _trim(value.isoformat(" "))
    if isinstance(value, time) and value.tzinfo is not None:
        raise UnfitError(f"{brief(value)} has a zone, which a time of day cannot keep")
    if isinstance(value, (date, time)):
        return _trim(value.isoformat())
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("nan", "NaN")
    return value if isinstance(value, str) else spell(value)


def _trim(text: str) -> str:
    return text.rstrip("0") if "." in text else text


def _json_bytes(lines: list[str]) -> bytes:
    # Half a surrogate pair is spelled as JSON spells it.
    return "\n".join(lines).encode(errors="backslashreplace")


def marshal_plain(rows: list[Any], only_dicts: bool) -> bytes | None:
    """Return rows whose JSON the engine can make, which it does several times as fast."""
    if (only_dicts and set(map(type, rows)) != {dict}) or not is_plain(rows):
        return None
    return marshal.dumps(rows, 2)


def encode_lines(
    rows: Sequence[Any], peers: bool, as_json: bool, as_text: bool
) -> bytes:
    """Return a line for each row, that serves all who take it."""
    if as_text and not peers and set(map(type, rows)) == {str}:
        text = "\n".join(rows)
        if text.count("\n") == len(rows) - 1 and "\r" not in text:
            return _line_bytes(text)
    return b"\n".join([_encode_line(row, peers, as_json, as_text) for row in rows])


def _line_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as e:
        raise UnfitError(f"its text is not valid Unicode: {e.reason}") from None


def _encode_line(row: Any, peers: bool, as_json: bool, as_text: bool) -> bytes:
    exact = is_plain([row])
    if row is None and (as_text or as_json):
        raise UnfitError("it is None (is a return missing? flat_map may give no row)")
    if as_text and not isinstance(row, Mapping):
        line, exact = _line_bytes(_line_of(ordinary(row))), False
    elif exact:
        line = _json_bytes(spell_plain([row]))
    elif as_text or as_json:
        line = _json_bytes([spell(row)])
    else:
        line = show(row)
    if exact or not peers:
        return line
    return NOTE.encode() + b2a_base64(dump(row), newline=False) + b"\t" + line


def _line_of(row: Any) -> str:
    fields = [
        "" if field is None else text_of(ordinary(field))
        for field in (row if type(row) is list else [row])
    ]
    line = "\t".join(fields)
    if "\n" in line or "\r" in line:
        raise UnfitError(
            f"{brief(line)} has a line break, and cannot be a line; put it in a dict, "
            "or give its lines one by one from flat_map"
        )
    if type(row) is list and line.count("\t") >= max(len(row), 1):
        raise UnfitError(f"a field of {brief(row)} has a tab; put it in a dict")
    return line


def show(row: Any) -> bytes:
    """Return a line that stands for any row, if not exactly."""
    try:
        return _json_bytes([spell(row)])
    except (UnfitError, ValueError, OverflowError):
        if isinstance(row, Mapping):  # its other keys may be grouped by
            members = [
                quote(str(k)).encode(errors="replace") + b":" + _show(v)
                for k, v in row.items()
            ]
            return b"{" + b",".join(members) + b"}"
        return _show(row)


def _show(value: Any) -> bytes:
    try:
        return _json_bytes([spell(value)])
    except (UnfitError, ValueError, OverflowError):
        return _json_bytes([quote(brief(value, 1000))])


def dump(value: Any) -> bytes:
    import pickle

    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception as e:
        raise UnfitError(
            f"it cannot be pickled, to go to another process: {e}"
        ) from None


def load(data: bytes) -> Any:
    import pickle

    return pickle.loads(data)


def decode_json(data: memoryview) -> tuple[list[Any], bool]:
    """Read "[A\\n,B\\n,C]", or that list marshalled. Also say whether any row is Unreadable."""
    if data[0] == _MARSHALLED:
        return marshal.loads(data), False
    text = str(data, "utf-8", "surrogateescape")
    try:
        return json.loads(text), False
    except (ValueError, RecursionError):  # as at a note
        rows = [_decode_line(line) for line in text[1:-1].split("\n,")]
        return rows, Unreadable in set(map(type, rows))


def _decode_line(line: str) -> Any:
    try:
        if line.startswith(NOTE):
            return load(a2b_base64(line[1 : line.index("\t")]))
        return json.loads(line)
    except Exception as e:
        return Unreadable(e)


def decode_lines(data: memoryview, ends: memoryview | None = None) -> list[Any]:
    """The ends of the records are given if any holds a line break."""
    if ends is None:
        return str(data, "utf-8", "surrogateescape").split("\n")
    stops = ends.cast("I").tolist()
    return [
        str(data[before + 1 : stop], "utf-8", "surrogateescape")
        for before, stop in zip([-1, *stops], stops)
    ]
