"""Batches for NumPy, pandas and Arrow, which are imported only when a step asks for them."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

from . import _types
from ._columns import Column, Table, as_list
from ._protocol import Buffer
from ._types import (
    BOOL,
    BYTES,
    DATE,
    DECIMAL,
    FLOAT,
    INT,
    LIST,
    MAP,
    STRUCT,
    TEXT,
    TIMESTAMP,
    Type,
)
from ._values import UnfitError, brief, name_of, own, spell

LIBRARIES = {"numpy": "numpy", "pandas": "pandas", "arrow": "pyarrow"}
_UNITS = {0: "s", 3: "ms", 6: "us", 9: "ns"}


def _library(name: str) -> Any:
    return importlib.import_module(name)


def to_batch(table: Table, batch_format: str) -> Any:
    """Return what a function gets. It may change that, and the table stays as it is."""
    if batch_format == "arrow":
        return _library("pyarrow").table(
            {n: _as_arrow(c) for n, c in table.columns.items()}
        )
    if batch_format == "numpy":
        return {name: _as_numpy(c) for name, c in table.columns.items()}
    return _library("pandas").DataFrame(
        {n: _as_series(c) for n, c in table.columns.items()}
    )


def from_batch(result: Any) -> Table | list[Any]:
    """Take what a function has returned, in any of the formats."""
    if result is None:
        return []
    if hasattr(result, "column_names"):
        names, columns = result.column_names, result.columns
    elif type(result).__module__.startswith("pandas") and hasattr(result, "columns"):
        if any(name is not None for name in result.index.names):
            result = result.reset_index()  # as after groupby, where it holds the keys
        names, columns = list(result.columns), [column for _, column in result.items()]
    elif isinstance(result, Mapping):
        names, columns = list(result), list(result.values())
    elif isinstance(result, (str, bytes)) or not hasattr(result, "__iter__"):
        raise UnfitError(
            f"want a list of rows, a dict of columns or a table, not {brief(result)}"
        )
    else:
        return result if type(result) is list else list(map(own, result))
    table = {name_of(n): _column_of(n, c) for n, c in zip(names, columns)}
    sizes = {name: len(column) for name, column in table.items()}
    if len(table) < len(names):
        raise UnfitError(f"two columns have one name: {brief(names, 200)}")
    if len(set(sizes.values())) > 1:
        raise UnfitError(f"the columns differ in length: {brief(sizes, 200)}")
    return Table(table, max(sizes.values(), default=0))


def _column_of(name: str, column: Any) -> Any:
    if hasattr(column, "isna"):  # in pandas, NaN is null among anything but floats
        if (
            isinstance(column.dtype, _library("numpy").dtype)
            and column.dtype.kind in "biuf"
        ):
            return column.to_numpy()
        values, nulls = column.tolist(), column.isna().tolist()
        if column.dtype == object or column.dtype.kind == "f":
            nulls = [
                null and not isinstance(v, float) for v, null in zip(values, nulls)
            ]
        return [None if null else v for v, null in zip(values, nulls)]
    if isinstance(column, (str, bytes, Mapping)) or not hasattr(column, "__len__"):
        raise UnfitError(
            f"column {name!r} is {brief(column)}; want a value for each row"
        )
    return (
        column
        if hasattr(column, "dtype") or hasattr(column, "to_pylist")
        else list(column)
    )


def _objects(values: list[Any]) -> Any:
    result = _library("numpy").empty(len(values), object)
    for i, value in enumerate(values):  # or lists would become a further axis
        result[i] = value
    return result


def _as_numpy(column: Any) -> Any:
    """A column with nulls has objects, so that none becomes a NaN or a zero."""
    np = _library("numpy")
    if hasattr(column, "dtype"):
        return column.copy()
    if isinstance(column, Column) and not column.data and 1 not in bytes(column.nulls):
        t = column.type
        dtype = {
            INT: "i8",
            FLOAT: "f4" if t.narrow else "f8",
            BOOL: "?",
            DATE: "M8[D]",
            TIMESTAMP: None if t.zone else f"M8[{_UNITS.get(t.scale)}]",
        }.get(t.kind)
        if dtype:
            return np.frombuffer(
                column.values, "f8" if t.kind == FLOAT else "i8"
            ).astype(dtype)
    values = as_list(column)
    kinds = set(map(type, values))
    if kinds in ({float}, {bool}) or (
        kinds == {int} and max(map(abs, values)) < 1 << 63
    ):
        return np.array(values)
    if kinds == {int, float} and all(
        type(v) is float or abs(v) <= 1 << 53 for v in values
    ):
        return np.array(values, "f8")
    return _objects(values)


def _as_series(column: Any) -> Any:
    pd, np = _library("pandas"), _library("numpy")
    # pandas has only instants.
    is_date = isinstance(column, Column) and column.type.kind == DATE
    values = _objects(column.to_list()) if is_date else _as_numpy(column)
    if values.ndim > 1:
        values = _objects(list(values))
    if values.dtype != object:
        return values
    kinds = set(map(type, values)) - {type(None)}
    nulls = np.array([v is None for v in values], bool)
    masked = {
        int: ("IntegerArray", "i8"),
        float: ("FloatingArray", "f8"),
        bool: ("BooleanArray", "?"),
    }
    if len(kinds) == 1 and kinds <= set(masked):
        name, dtype = masked[kinds.pop()]
        try:
            return getattr(pd.arrays, name)(
                np.where(nulls, 0, values).astype(dtype), nulls
            )
        except OverflowError:
            pass
    return pd.Series(values, dtype=object)


def _arrow_type(t: Type) -> Any:
    pa, parts = _library("pyarrow"), [(name, _arrow_type(f)) for name, f in t.fields]
    if t.kind == LIST:
        return pa.list_(parts[0][1])
    if t.kind in (STRUCT, MAP):
        return (
            pa.struct(parts) if t.kind == STRUCT else pa.map_(parts[0][1], parts[1][1])
        )
    if t.kind == DECIMAL:
        return pa.decimal128(t.precision, t.scale)
    if t.kind == TIMESTAMP:
        return pa.timestamp(_UNITS[t.scale], t.zone or None)
    if t.kind == _types.TIME:
        return (pa.time64 if t.scale > 3 else pa.time32)(_UNITS[t.scale])
    number = pa.float32 if t.narrow else pa.float64
    simple = {
        BYTES: pa.binary,
        INT: pa.int64,
        FLOAT: number,
        BOOL: pa.bool_,
        DATE: pa.date32,
    }
    return simple.get(t.kind, pa.string)()


def _as_arrow(column: Any) -> Any:
    pa = _library("pyarrow")
    if hasattr(column, "to_pylist"):
        return column
    if not isinstance(column, Column):
        return pa.array(list(column) if getattr(column, "ndim", 1) > 1 else column)
    t, wanted = column.type, _arrow_type(column.type)
    if (
        t.kind == DECIMAL
        or (column.data and not column.in_spans)
        or LIST <= t.kind <= MAP
    ):
        return pa.array(
            column.to_list(), None if _types.has(t, {_types.JSON}) else wanted
        )
    size, valid = (
        len(column.values) // 4 - 1 if column.in_spans else len(column.values) // 8,
        None,
    )
    if column.nulls:
        nulls = pa.Array.from_buffers(
            pa.uint8(), size, [None, pa.py_buffer(column.nulls)]
        )
        valid = _library("pyarrow.compute").equal(nulls, 0).buffers()[1]
    buffers = [valid, pa.py_buffer(column.values)]
    if column.in_spans:
        return pa.Array.from_buffers(
            wanted, size, [*buffers, pa.py_buffer(column.data)]
        )
    values = pa.Array.from_buffers(
        pa.float64() if t.kind == FLOAT else pa.int64(), size, buffers
    )
    if t.kind == DATE or (t.kind == _types.TIME and t.scale <= 3):
        values = values.cast(pa.int32())
    return values if values.type == wanted else values.cast(wanted)


def arrow_to_list(column: Any) -> list[Any]:
    values: list[Any] = column.to_pylist()
    t = type_of_array(column)
    return [_with_dicts(v, t) for v in values] if t and _types.has(t, {MAP}) else values


def _with_dicts(value: Any, t: Type) -> Any:
    """Arrow gives a map as a list of pairs."""
    if value is None or not t.fields:
        return value
    if t.kind == STRUCT:
        return {name: _with_dicts(value[name], f) for name, f in t.fields}
    item = t.fields[-1][1]
    if t.kind == LIST:
        return [_with_dicts(v, item) for v in value]
    if len({spell(k) for k, _ in value}) < len(value):
        raise UnfitError(f"the map {brief(value)} has a key twice")
    return {k: _with_dicts(v, item) for k, v in value}


def type_of_array(column: Any) -> Type | None:
    """Return the type that an array says it has, if it says any."""
    if isinstance(column, Column):
        return column.type
    if hasattr(column, "to_pylist"):
        return _from_arrow(column.type)
    if not hasattr(column, "dtype") or column.dtype.kind != "f":
        return None
    t = Type(FLOAT, narrow=column.dtype.itemsize <= 4)
    for _ in range(column.ndim - 1):
        t = Type(LIST, fields=(("element", t),))
    return t


def _from_arrow(t: Any) -> Type | None:
    types, scales = _library("pyarrow").types, {unit: n for n, unit in _UNITS.items()}
    if types.is_dictionary(t):
        return _from_arrow(t.value_type)
    if types.is_nested(t):
        kind, parts = STRUCT, []
        if types.is_map(t):
            kind, parts = MAP, [("key", t.key_type), ("value", t.item_type)]
        elif types.is_struct(t):
            parts = [(f.name, f.type) for f in t]
        elif hasattr(t, "value_type"):
            kind, parts = LIST, [("element", t.value_type)]
        fields = tuple((name, _from_arrow(part)) for name, part in parts)
        return (
            Type(kind, fields=fields) if fields and all(f for _, f in fields) else None
        )
    if types.is_decimal128(t) and 0 <= t.scale <= t.precision:
        return Type(DECIMAL, t.precision, t.scale)
    if types.is_timestamp(t):
        return Type(TIMESTAMP, scale=scales[t.unit], zone=t.tz or "")
    if types.is_time(t):
        return Type(_types.TIME, scale=scales[t.unit])
    if types.is_floating(t):
        return Type(FLOAT, narrow=t.bit_width <= 32)
    names = {
        "string": TEXT,
        "large_string": TEXT,
        "binary": BYTES,
        "large_binary": BYTES,
    }
    names.update({"bool": BOOL, "date32[day]": DATE})
    simple = INT if types.is_integer(t) else names.get(str(t))
    return None if simple is None else Type(simple)


def buffers_of(column: Any, t: Type) -> list[Buffer] | None:
    """Return the buffers of an array whose values all fit, or None if they need a look."""
    if hasattr(column, "to_pylist"):
        return _arrow_buffers(column, t)
    if type(column).__name__ != "ndarray" or column.ndim != 1:
        return None
    kind, size = column.dtype.kind, column.dtype.itemsize
    if t.kind == FLOAT and kind == "f" and size <= (4 if t.narrow else 8):
        return [b"", column.astype("f8").tobytes(), b""]
    whole = (t.kind, kind) in ((INT, "i"), (BOOL, "b")) or (t.kind, kind, size < 8) == (
        INT,
        "u",
        True,
    )
    moment = (
        t.kind == TIMESTAMP and not t.zone and column.dtype == f"M8[{_UNITS[t.scale]}]"
    )
    if whole or (moment and not _library("numpy").isnat(column).any()):
        return [b"", column.astype("i8").tobytes(), b""]
    return None


def _arrow_buffers(column: Any, t: Type) -> list[Buffer] | None:
    pa = _library("pyarrow")
    if t.kind == DECIMAL or t.kind >= LIST or column.type != _arrow_type(t):
        return None
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    nulls: Buffer = b""
    if column.null_count:
        nulls = _values_of(column.is_null().cast(pa.uint8()), 1)
    if t.kind <= BYTES:
        # The copy starts at offset 0.
        column = pa.concat_arrays([column.fill_null(pa.scalar("").cast(column.type))])
        offsets, data = _values_of(column, 4, len(column) + 1), column.buffers()[2]
        return [
            nulls,
            offsets,
            memoryview(data or b"").cast("B")[: offsets.cast("i")[-1]],
        ]
    if t.kind == DATE or (t.kind == _types.TIME and t.scale <= 3):
        column = column.cast(pa.int32())
    column = column.cast(pa.float64() if t.kind == FLOAT else pa.int64())
    return [nulls, _values_of(column.fill_null(0) if nulls else column, 8), b""]


def _values_of(column: Any, width: int, size: int = 0) -> memoryview:
    start = column.offset * width
    return memoryview(column.buffers()[1]).cast("B")[
        start : start + (size or len(column)) * width
    ]
