"""A kind of step for each mode of the python filter."""

# The user's code may raise anything.
# ruff: noqa: BLE001

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, islice
from operator import length_hint
from typing import Any, Callable

from . import _values
from ._columns import Table
from ._ports import Rows, as_rows, as_table
from ._protocol import Buffer, Header
from ._steps import GONE, NO_RECORD, AgainError, Ids, Step
from ._values import UnfitError


class Map(Step):
    def apply(self, rows: list[Any], ids: Ids) -> None:
        before = len(self.given_up)
        results = self.call_each(rows, ids)
        sources: Ids = range(len(rows))
        if len(self.given_up) > before:
            sources = [i for i in sources if results[i] is not GONE]
            results, ids = [results[i] for i in sources], [ids[i] for i in sources]
        self.emit(0, results, ids, sources)


class Filter(Step):
    """With a second port, it splits."""

    def apply(self, rows: list[Any], ids: Ids) -> None:
        watched = self.setup["untouched"] and rows and type(rows[0]) is dict
        before = _glance(rows) if watched else None
        answers = self.call_each(rows, ids)
        if watched and _glance(rows) != before:
            self.changes_rows = True
        if not set(map(type, answers)) <= {bool}:
            answers = [self.truth(i, answer) for i, answer in enumerate(answers)]
        for number in range(len(self.ports)):
            chosen = [answer is False for answer in answers] if number else answers
            sources = list(compress(range(len(rows)), chosen))
            self.emit(
                number,
                list(compress(rows, chosen)),
                list(compress(ids, chosen)),
                sources,
            )

    def truth(self, i: int, answer: Any) -> bool | None:
        try:
            return None if answer is GONE else bool(answer)
        except Exception as e:  # as for an array
            if self.failed(i, f"its result is neither true nor false: {e}"):
                raise AgainError from None
            return None


def _glance(rows: list[Any]) -> list[int]:
    """Return what shows a new key in any row and a new value in the first, and costs little."""
    values = rows[0].values()
    return [sum(map(length_hint, rows)), *map(id, values), *map(length_hint, values)]


class FlatMap(Step):
    """It passes rows on as they come, so that one record may give any number."""

    LEAST, MOST, SECONDS = 64, 8192, 0.05

    room = LEAST  # for rows, sized by time since nothing tells their bytes

    def results(self, i: int, row: Any) -> Any:
        return self.function(row)

    def apply(self, rows: list[Any], ids: Ids) -> None:
        self.out: list[Any] = []
        # A position in rows, and where its results end.
        self.ends: list[tuple[int, int]] = []
        self.begun, self.flushed = -1, self.seconds
        self.enter()
        for i, row in enumerate(rows):
            self.board[self.place] = ids[i]
            while (error := self.collect(i, row)) is not None:
                del self.out[self.ends[-1][1] if self.ends else 0 :]
                again = self.raised(i, error)
                if self.begun == i:
                    raise AgainError
                row = self.fresh(i) if again else None
                self.enter()
                if not again:
                    break
        self.leave()
        self.flush()

    def collect(self, i: int, row: Any) -> BaseException | None:
        out, results = self.out, None
        while True:
            before, room = len(out), self.room
            try:
                if results is None:
                    results = self.iterate(self.results(i, row))
                out.extend(islice(results, room))
            except BaseException as e:
                return e
            if len(out) - before < room:
                break
            self.ends.append((i, len(out)))
            self.begun = i
            self.pause_to_flush()
        self.ends.append((i, len(out)))
        if len(out) >= self.room:
            self.pause_to_flush()
        return None

    def pause_to_flush(self) -> None:
        self.leave()
        self.flush()
        self.resume()

    def flush(self) -> None:
        rows, start = self.out[:], 0
        ids: list[int] = []
        sources: list[int] = []
        for i, end in self.ends:
            if end > start:
                ids += self.new_ids(self.ids[i], end - start)
                sources += [i] * (end - start)
            start = end
        self.out.clear()
        self.ends.clear()
        fitting = len(rows) * self.SECONDS / max(self.seconds - self.flushed, 1e-6)
        if len(rows) >= self.room:
            self.room = int(max(self.LEAST, min(fitting, 4 * self.room, self.MOST)))
        self.flushed = self.seconds
        self.emit(0, rows, ids, sources, self.begun)

    def iterate(self, results: Any) -> Iterator[Any]:
        """A generator may change a row that it has yielded, and a list have one twice."""
        if type(results) is list:
            return iter(_values.each_own(results) if self.ports[0].next else results)
        if isinstance(results, (str, bytes, Mapping)):
            raise TypeError(
                f"want a list of rows, or a generator, not {_values.brief(results)}"
            )
        if hasattr(results, "columns"):  # a DataFrame would iterate over their names
            from ._frames import from_batch

            results = as_rows(from_batch(results))
        return map(_values.own, () if results is None else results)


class Groups(FlatMap):
    """Its rows are a key, and a function that starts on the rows of that key."""

    def fresh(self, i: int) -> Any:
        return as_rows(self.rows)[i]

    def results(self, i: int, row: tuple[Any, Callable[[], Iterable[Any]]]) -> Any:
        results = self.function(row[0], iter(row[1]()))
        is_one = isinstance(results, (str, Mapping))
        return [_values.own(results)] if is_one else results

    def report(self, kind: str, i: int, cause: str) -> tuple[Header, list[Buffer]]:
        return super().report(
            kind, i, f"in the group of {_values.brief(self.fresh(i)[0])}: {cause}"
        )


class Batches(Step):
    """A call with many rows is no attempt at any: if it fails, its halves are tried."""

    def needs_snapshot(self) -> bool:
        return True

    def run(self, rows: Rows, ids: Ids) -> None:
        self.take(rows, ids)
        size = self.setup["batch_size"] or len(ids)
        for start in range(0, len(ids), size):
            self.call(start, min(start + size, len(ids)), first=True)
        self.take([], [])

    def call(self, start: int, stop: int, first: bool = False) -> None:
        ids, parts = self.ids[start:stop], [start, (start + stop) // 2, stop]
        if len(ids) == 1:
            again = self.admit(start)
            while again:
                again, first = self.attempt(start, stop, first), False
            return
        if self.suspects and not self.suspects.isdisjoint(ids):
            parts = list(range(start, stop + 1))
        elif self.given_up.isdisjoint(ids) and self.crashed.keys().isdisjoint(ids):  # noqa: SIM102
            if not self.attempt(start, stop, first):
                return
        for a, b in zip(parts, parts[1:]):
            self.call(a, b)

    def argument(self, start: int, stop: int, first: bool) -> Any:
        from ._frames import to_batch

        if isinstance(self.rows, Table):
            rows: Rows = self.rows.cut(start, stop)
        else:
            rows = (
                self.rows[start:stop]
                if first
                else [self.fresh(i) for i in range(start, stop)]
            )
        batch_format = self.setup["batch_format"]
        return (
            as_rows(rows)
            if batch_format == "rows"
            else to_batch(as_table(rows), batch_format)
        )

    def attempt(self, start: int, stop: int, first: bool) -> bool:
        """Say whether the rows must be tried again."""
        from ._frames import from_batch

        port, many = self.ports[0], stop - start > 1
        self.board[self.place] = self.ids[start]
        self.enter(stop - start)
        try:
            rows = from_batch(self.function(self.argument(start, stop, first)))
            if port.next and isinstance(rows, list):
                rows = _values.each_own(rows)
        except BaseException as e:
            if not many:
                return self.raised(start, e)
            self.leave()
            self.take_back_counts()
            return True
        self.leave()
        try:
            buffers = port.encode(rows) if rows else []
            if port.next and isinstance(rows, Table):
                rows = self.readable(rows)
        except UnfitError as e:
            self.take_back_counts()
            return many or self.refuse(start, port, _first(rows), e)
        self.send(
            0,
            rows,
            self.new_ids(self.ids[start] | many * NO_RECORD, len(rows)),
            buffers,
        )
        return False

    def readable(self, table: Table) -> Rows:
        """Make rows now if a later step wants those, so that a failure to do so is this one's."""
        later = [self.crew.steps[number].setup for number in self.ports[0].next]
        return (
            table if all(s["batch_format"] != "rows" for s in later) else table.rows()
        )


def _first(rows: Rows) -> Any:
    try:
        return as_rows(rows)[0]
    except (UnfitError, ValueError, OverflowError):
        return None


MODES: dict[str, type[Step]] = {
    "map": Map,
    "flat_map": FlatMap,
    "filter": Filter,
    "split": Filter,
    "batches": Batches,
    "groups": Groups,
}
