"""Columns as they cross to and from the engine, in the buffers that Arrow has.

A column is three buffers: a byte for each row that says whether it is null, or none; the
values, or their offsets; and the data of those offsets, or the upper halves of wide numbers.
"""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from . import _types
from ._protocol import Buffer
from ._types import (
    BOOL,
    BYTES,
    DECIMAL,
    FLOAT,
    INT,
    LIST,
    TEXT,
    Fields,
    MisfitError,
    Type,
)
from ._values import UnfitError, brief, ordinary


class Column(NamedTuple):
    """Some rows of a column that has come from the engine."""

    type: Type
    nulls: memoryview
    values: memoryview
    data: memoryview

    @property
    def in_spans(self) -> bool:
        return self.type.kind <= BYTES or self.type.kind >= LIST

    def cut(self, start: int, stop: int) -> Column:
        t, nulls, values, data = self
        if self.in_spans:
            return Column(t, nulls[start:stop], values[4 * start : 4 * stop + 4], data)
        return Column(
            t,
            nulls[start:stop],
            values[8 * start : 8 * stop],
            data[8 * start : 8 * stop],
        )

    def to_list(self) -> list[Any]:
        kind, nulls = self.type.kind, bytes(self.nulls)
        values: list[Any]
        if kind >= LIST:
            return _read_nested(self._spans(), self.type)
        if self.in_spans:
            values = self._spans()
        elif kind == FLOAT:
            values = self.values.cast("d").tolist()
        elif self.data:
            halves = zip(self.data.cast("q"), self.values.cast("Q"))
            values = [high << 64 | low for high, low in halves]
        else:
            values = self.values.cast("q").tolist()
        if kind == BOOL:
            values = list(map(bool, values))
        elif kind >= DECIMAL:
            values = [_types.from_int(n, self.type) for n in values]
        return (
            [None if null else v for v, null in zip(values, nulls)]
            if 1 in nulls
            else values
        )

    def _spans(self) -> list[Any]:
        offsets = self.values.cast("i").tolist()
        first = offsets[0]
        data = bytes(self.data[first : offsets[-1]])
        if first:
            offsets = [offset - first for offset in offsets]
        spans = zip(offsets, offsets[1:])
        if self.type.kind == BYTES:
            return [data[a:b] for a, b in spans]
        if data.isascii():
            text = data.decode()
            return [text[a:b] for a, b in spans]
        return [data[a:b].decode(errors="surrogateescape") for a, b in spans]


def _read_nested(texts: list[str], t: Type) -> list[Any]:
    exact = Decimal if _types.has(t, {DECIMAL}) else None
    values: list[Any] = [
        json.loads(text, parse_float=exact) if text else None for text in texts
    ]
    return values if _types.reads_as_is(t) else [_types.from_json(v, t) for v in values]


class Table:
    """Rows as named columns: each a Column, a list, or an array of NumPy or Arrow."""

    def __init__(self, columns: dict[str, Any], size: int) -> None:
        self.columns, self.size = columns, size

    def __len__(self) -> int:
        return self.size

    def cut(self, start: int, stop: int) -> Table:
        parts = {
            name: c.cut(start, stop) if isinstance(c, Column) else c[start:stop]
            for name, c in self.columns.items()
        }
        return Table(parts, stop - start)

    def rows(self) -> list[Any]:
        names = list(self.columns)
        return [
            dict(zip(names, row)) for row in zip(*map(as_list, self.columns.values()))
        ]


def as_list(column: Any) -> list[Any]:
    if isinstance(column, Column):
        return column.to_list()
    if hasattr(column, "to_pylist"):
        from ._frames import arrow_to_list

        return arrow_to_list(column)
    values: list[Any] = ordinary(column)
    return values


def decode(fields: Fields, buffers: Sequence[memoryview], size: int) -> Table:
    columns = {
        name: Column(t, *buffers[3 * i : 3 * i + 3])
        for i, (name, t) in enumerate(fields)
    }
    return Table(columns, size)


def table_of(rows: Sequence[Any]) -> Table:
    """Return rows as columns, with null for the keys that some lack."""
    kinds = set(map(type, rows))
    for kind in kinds:
        if not issubclass(kind, Mapping):
            row = next(row for row in rows if type(row) is kind)
            raise MisfitError(f"{brief(row)} is not a dict, so it has no columns")
    names = list(rows[0]) if rows else []
    if kinds == {dict} and sum(map(len, rows)) == len(names) * len(rows):
        with contextlib.suppress(KeyError):  # or else all have the same keys
            return Table({n: list(map(itemgetter(n), rows)) for n in names}, len(rows))
    if len(set().union(*rows)) > len(names):
        names = list({name: None for row in rows for name in row})
    return Table({name: [row.get(name) for row in rows] for name in names}, len(rows))


def encode(table: Table, fields: Fields) -> list[Buffer]:
    _types.check_keys(table.columns, fields)
    buffers: list[Buffer] = []
    for name, t in fields:
        column = table.columns.get(name, [None] * len(table))
        try:
            buffers += _encode_array(column, t) or _encode_list(as_list(column), t)
        except UnfitError as e:
            raise type(e)(f"column {name!r}: {e}") from None
        except UnicodeEncodeError as e:
            raise UnfitError(
                f"column {name!r}: its text is not valid Unicode: {e.reason}"
            ) from None
    return buffers


def _encode_array(column: Any, t: Type) -> list[Buffer] | None:
    if isinstance(column, list):
        return None
    from ._frames import buffers_of

    return buffers_of(column, t)


_PLAIN = frozenset([str, bytes, int, float, bool, list, dict, type(None)])


def _encode_list(values: list[Any], t: Type) -> list[Buffer]:
    kind, kinds, nulls = t.kind, set(map(type, values)), b""
    if not kinds <= _PLAIN:
        values = list(map(ordinary, values))
        kinds = set(map(type, values))
    if type(None) in kinds:
        nulls = bytes([v is None for v in values])
    if kind >= LIST:
        values = ["" if v is None else _types.to_json(v, t) for v in values]
        return [nulls, *_pack_text(values)]
    if kind <= BYTES:
        empty = "" if kind == TEXT else b""
        if not kinds <= {type(empty), type(None)}:
            for value in values:
                _types.to_json(value, t)  # which names the first that does not fit
        values = [empty if v is None else v for v in values] if nulls else values
        return [nulls, *(_pack_text(values) if kind == TEXT else _pack_bytes(values))]
    if kind == FLOAT:
        if kinds != {float} or t.narrow:
            values = [0.0 if v is None else _types.to_float(v, t) for v in values]
        return [nulls, pack("d", values), b""]
    if kind == INT and kinds == {int}:
        with contextlib.suppress(struct.error):  # or else one is too large
            return [nulls, pack("l", values), b""]
    values = [0 if v is None else _types.to_int(v, t) for v in values]
    try:
        return [nulls, pack("l", values), b""]
    except struct.error:
        low = pack("L", [n & (1 << 64) - 1 for n in values])
        return [nulls, low, pack("l", [n >> 64 for n in values])]


def pack(code: str, numbers: Iterable[Any]) -> bytes:
    """This takes a third of the time of array, and "l" is a quicker 64 bits than "q"."""
    numbers = tuple(numbers)
    return struct.Struct(f"{len(numbers)}{code}").pack(*numbers)


def _pack_text(texts: list[str]) -> tuple[bytes, bytes]:
    if not all(map(str.isascii, texts)):
        return _pack_bytes(list(map(str.encode, texts)))
    return _offsets(texts), "".join(texts).encode()


def _pack_bytes(values: list[bytes]) -> tuple[bytes, bytes]:
    return _offsets(values), b"".join(values)


def _offsets(values: Sequence[Any]) -> bytes:
    try:
        return pack("i", accumulate(map(len, values), initial=0))
    except struct.error:
        raise UnfitError("it holds more than 2 GiB") from None
