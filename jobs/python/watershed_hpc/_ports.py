"""The outputs of a step, each in the form that its takers need."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, Union

from . import _columns, _types, _values
from ._columns import Table
from ._protocol import Buffer, Header
from ._types import Fields, MisfitError, Type
from ._values import UnfitError

Rows = Union[list[Any], Table]


class FatalError(Exception):
    """The job cannot go on, whatever max_failures says."""


def as_rows(rows: Rows) -> list[Any]:
    return rows.rows() if isinstance(rows, Table) else rows


def as_table(rows: Rows) -> Table:
    return rows if isinstance(rows, Table) else _columns.table_of(rows)


class Port:
    def __init__(self, setup: Header, given: Fields) -> None:
        self.form: str = setup["form"]
        self.next: list[int] = setup["next"] or []
        self.takers: tuple[bool, bool, bool] = (
            setup["peers"],
            setup["json"],
            setup["text"],
        )
        self.fields = _types.fields_from_json(setup["columns"])
        self.only_lines = setup["columns"] == []
        self.declared: bool = setup["declared"]
        self.sample = Sample(given) if self.form == "sample" else None

    def encode(self, rows: Rows) -> list[Buffer]:
        """Return what the engine gets of some rows, or raise UnfitError."""
        try:
            if self.sample:
                self.sample.add(rows)
            elif self.form == "lines":
                return self.lines(as_rows(rows))
            elif self.form == "columns":
                return _columns.encode(as_table(rows), self.fields)
        except (ValueError, OverflowError, RecursionError) as e:
            raise UnfitError(str(e)) from None
        return []

    def lines(self, rows: list[Any]) -> list[Buffer]:
        if self.only_lines and any(isinstance(row, Mapping) for row in rows):
            raise MisfitError("it is a dict, and they were not")
        if plain := _values.marshal_plain(rows, only_dicts=any(self.takers[1:])):
            return [b"", plain]
        return [_values.encode_lines(rows, *self.takers)]

    def blame(self, row: Any, error: UnfitError) -> str:
        """Word why one row was refused, unless that ends the job."""
        if isinstance(error, MisfitError) and self.declared:
            return f"its result does not fit types: {error}"
        if isinstance(error, MisfitError) and row is not None:
            try:
                _types.type_of(row)
            except UnfitError as worse:
                error = worse
            else:
                had = ", ".join(f"{name} {t}" for name, t in self.fields) or "none"
                raise FatalError(
                    f"its result does not fit the columns of its first rows: {error}\n"
                    f"  declare them with types=; those rows had {had}"
                )
        return f"its result cannot be stored: {error}"


class Sample:
    """Infers columns from the first rows of a port."""

    # Rows, and seconds since the first. It looks for longer while a type is unknown.
    ENOUGH, MOST = (1000, 1.0), (100_000, 10.0)

    def __init__(self, given: Fields) -> None:
        self.type = Type(_types.UNKNOWN)
        self.enough = False
        self.damaged = False
        self.rows = 0
        self.began = 0.0
        # A column that comes in, or an array, tells what its values cannot: a unit, a width.
        self.hints: dict[str, Type | None] = dict(given)

    def add(self, rows: Rows) -> None:
        """Pass over what cannot be stored, which is for the real run to refuse."""
        if self.enough:
            return
        if isinstance(rows, Table):
            from ._frames import type_of_array

            for name, column in rows.columns.items():
                self.hints[name] = type_of_array(column) or self.hints.get(name)
        values = as_rows(rows)
        dicts = [row for row in values if isinstance(row, Mapping)]
        for row in dicts:
            fields = tuple(
                (k, self.type_of(v)) for k, v in row.items() if isinstance(k, str)
            )
            self.type = _types.merge(self.type, Type(_types.STRUCT, fields=fields))
        for name, hint in self.hints.items():
            if hint and not _fits([row.get(name) for row in dicts], hint):
                self.hints[name] = None
        self.rows, self.began = self.rows + len(values), self.began or time.monotonic()

    def type_of(self, value: Any) -> Type:
        try:
            return _types.type_of(value)
        except UnfitError:
            self.damaged = True
            return Type(_types.UNKNOWN)

    def fields(self) -> Fields:
        def settle(name: str, t: Type) -> Type:
            hint = self.hints.get(name)
            return (
                hint
                if hint and (hint.kind != _types.JSON or t.kind == _types.UNKNOWN)
                else t
            )

        return tuple((name, settle(name, t)) for name, t in self.type.fields)

    def report(self) -> Header:
        fields = self.fields()
        known = self.damaged or all(_types.is_known(t) for _, t in fields)
        rows, seconds = self.ENOUGH if known else self.MOST
        self.enough |= self.rows >= rows or time.monotonic() - self.began > seconds
        return {"columns": _types.fields_to_json(fields), "enough": self.enough}


def _fits(values: Sequence[Any], t: Type) -> bool:
    for value in values:
        try:
            _types.to_json(value, t)
        except UnfitError:
            return False
        if type(value) is int and t.kind == _types.FLOAT:
            return False  # it would fit, but is meant as an int
    return True
