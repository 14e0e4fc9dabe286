"""Runs the user's functions on a batch, one step after another.

Every row has an id: the number of its record in the batch, times 2**32, plus its number among
what a step has made of that record. The id of the running call is on the board.
"""

# The user's code may raise anything.
# ruff: noqa: BLE001

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, Callable

from . import _counters, _values
from ._columns import Table, decode, pack
from ._loading import describe
from ._ports import FatalError, Port, Rows, as_rows
from ._protocol import Buffer, Channel, Header
from ._types import fields_from_json
from ._values import UnfitError, Unreadable

RECORD = 1 << 32
NO_RECORD = 1 << 62  # in the id of a row that was made of many
ATTEMPT = "WATERSHED_ATTEMPT"
Ids = Sequence[int]

GONE = object()  # the result for a row that has been given up


class AgainError(Exception):
    """What has been sent of a batch must be taken back, and the batch run again."""


class Crew:
    """What the steps of a worker share."""

    def __init__(self, channel: Channel, board: memoryview) -> None:
        self.channel, self.board, self.pid = channel, board, os.getpid()
        self.steps: list[Step] = []
        self.records: Callable[[], list[Any]] = list  # makes the rows of the batch anew


class Step:
    changes_rows = False  # of which the engine passes on its own copies

    def __init__(self, crew: Crew, setup: Header, function: Callable[..., Any]) -> None:
        self.crew, self.board, self.setup = crew, crew.board, setup
        self.code = self.function = function
        self.number = len(crew.steps)
        # On the board: an id, a count of rows, a count of starts.
        self.place = 1 + 3 * self.number
        self.ports = [Port(p, fields_from_json(setup["given"])) for p in setup["ports"]]
        self.given_up: set[int] = set()
        self.tried: dict[int, int] = {}  # the attempts that have failed
        self.crashed: dict[int, str] = {}
        self.suspects: set[int] = set()  # in a call with many rows that crashed
        self.began = self.seconds = 0.0
        self.made = (-1, 0)  # the last record that has given rows, and how many
        self.rows: Rows = []
        self.ids: Ids = []
        self.snapshot: bytes | None = None
        self.copies: dict[int, Any] = {}

    def begin(self, marks: Iterable[Header]) -> None:
        """Start on a batch, with what has become of its rows in earlier workers."""
        self.given_up, self.crashed, self.suspects = set(), {}, set()
        self.tried, self.function, self.seconds = {}, self.code, 0.0
        for mark in marks:
            kind, row = mark["kind"], mark["id"]
            if kind == "crashed":
                self.crashed[row] = mark["cause"]
            elif kind == "tried":
                self.note_attempt(row)
            else:
                (self.suspects if kind == "suspect" else self.given_up).add(row)

    def note_attempt(self, row: int) -> None:
        self.tried[row] = self.tried.get(row, 0) + 1
        self.function = self.numbered

    def numbered(self, *arguments: Any) -> Any:
        """Call the function, and tell it which attempt this is."""
        os.environ[ATTEMPT] = str(1 + self.tried.get(self.board[self.place], 0))
        return self.code(*arguments)

    def run(self, rows: Rows, ids: Ids) -> None:
        """Work on some rows, and pass on what they give."""
        self.take(as_rows(rows), ids)
        if self.given_up or self.crashed:
            admitted = [self.admit(i) for i in range(len(ids))]
            self.take(
                list(compress(as_rows(self.rows), admitted)),
                list(compress(ids, admitted)),
            )
        self.apply(as_rows(self.rows), self.ids)
        self.take([], [])

    def apply(self, rows: list[Any], ids: Ids) -> None:
        raise NotImplementedError

    def take(self, rows: Rows, ids: Ids) -> None:
        self.rows, self.ids, self.snapshot, self.copies = rows, ids, None, {}
        if (
            rows
            and isinstance(rows, list)
            and self.needs_snapshot()
            and not self.setup["untouched"]
        ):
            # Without a snapshot, a retry gets the row as it was left.
            with contextlib.suppress(UnfitError):
                self.snapshot = _values.dump(rows)

    def needs_snapshot(self) -> bool:
        return bool(self.setup["recovers"])

    def fresh(self, i: int) -> Any:
        """Return row i as it was before a failed call could change it."""
        if isinstance(self.rows, Table):
            return self.rows.cut(i, i + 1).rows()[0]
        if i in self.copies:
            return self.copies.pop(i)
        if self.setup["untouched"]:
            records = self.crew.records()
            self.copies = {j: records[row // RECORD] for j, row in enumerate(self.ids)}
        elif self.snapshot is not None:
            self.copies = dict(enumerate(_values.load(self.snapshot)))
        return self.copies.pop(i, self.rows[i])

    def enter(self, size: int = 1) -> None:
        """Note that the user's code is about to run."""
        self.board[self.place + 1] = size
        self.board[self.place + 2] += 1
        self.resume()

    def resume(self) -> None:
        self.board[0] = self.number + 1
        self.began = time.perf_counter()

    def leave(self) -> None:
        self.board[0] = 0
        self.seconds += time.perf_counter() - self.began
        if self.tried:
            os.environ[ATTEMPT] = "1"

    def admit(self, i: int) -> bool:
        """Say whether row i is to be tried, after what has become of it in earlier workers."""
        cause = self.crashed.pop(self.ids[i], None)
        return self.ids[i] not in self.given_up and (
            cause is None or self.failed(i, cause)
        )

    def raised(self, i: int, error: BaseException) -> bool:
        if os.getpid() != self.crew.pid:  # as at sys.exit in a forked child
            raise error
        self.leave()
        self.take_back_counts()
        return self.failed(i, describe(error))

    def take_back_counts(self) -> None:
        _counters.take_back(
            (self.number + 1, self.board[self.place], self.board[self.place + 2])
        )

    def report(self, kind: str, i: int, cause: str) -> tuple[Header, list[Buffer]]:
        header = {"kind": kind, "step": self.number, "id": self.ids[i], "cause": cause}
        if self.setup["untouched"]:  # the engine has the record
            return header, []
        row = self.fresh(i)
        is_line = isinstance(row, str) and "\n" not in row
        return header, [
            row.encode(errors="backslashreplace") if is_line else _values.show(row)
        ]

    def failed(self, i: int, cause: str) -> bool:
        """Report a failed attempt at row i, and say whether to make another."""
        again = self.crew.channel.ask(*self.report("failed", i, cause))
        if again:
            self.note_attempt(self.ids[i])
        else:
            self.given_up.add(self.ids[i])
        return again

    def refuse(self, i: int, port: Port, row: Any, error: UnfitError) -> bool:
        """The same, for a result that a port cannot take."""
        try:
            return self.failed(i, port.blame(row, error))
        except FatalError as e:
            return self.crew.channel.ask(*self.report("fatal", i, str(e)))

    def new_ids(self, of: int, n: int) -> range:
        record, (last, used) = of & -RECORD, self.made
        start = used if record == last else 0
        self.made = record, start + n
        return range(record + start, record + start + n)

    def emit(
        self, number: int, rows: list[Any], ids: Ids, sources: Ids, begun: int = -1
    ) -> None:
        """Pass on rows, each made of the input at a position in sources.

        If one does not fit, all of its source go. Some of the source begun have been sent.
        """
        port = self.ports[number]
        try:
            buffers = port.encode(rows) if rows else []
        except UnfitError:
            bad = set()
            for row, source in zip(rows, sources):
                try:
                    if source not in bad:
                        port.encode([row])
                except UnfitError as e:
                    bad.add(source)
                    if self.refuse(source, port, row, e) or source == begun:
                        raise AgainError from None
            good = [source not in bad for source in sources]
            rows, ids = list(compress(rows, good)), list(compress(ids, good))
            buffers = port.encode(rows) if rows else []
        self.send(number, rows, ids, buffers)

    def send(self, number: int, rows: Rows, ids: Ids, buffers: list[Buffer]) -> None:
        port, channel = self.ports[number], self.crew.channel
        if not rows:
            return
        header = {
            "kind": "piece",
            "step": self.number,
            "port": number,
            "rows": len(rows),
        }
        numbers = b"" if port.form == "count" else pack("l", ids)
        channel.send(
            {**header, **(port.sample.report() if port.sample else {})},
            [numbers, *buffers],
        )
        if port.declared and port.form == "columns" and port.next:
            # As another process would get them.
            rows = decode(port.fields, [memoryview(b) for b in buffers], len(rows))
        for follower in port.next[:-1]:
            self.crew.steps[follower].run(_copy(rows), ids)  # it may change them
        for follower in port.next[-1:]:
            self.crew.steps[follower].run(rows, ids)

    def call_each(self, rows: list[Any], ids: Ids) -> list[Any]:
        """Return the result for each row, or GONE."""
        results: list[Any] = []
        board, place, todo = self.board, self.place, zip(ids, rows)
        while True:
            function = self.function
            self.enter()
            try:
                for board[place], row in todo:
                    result = function(row)
                    if type(result) is dict and result is not row:
                        result = result.copy()  # the next call may fill it again
                    results.append(result)
            except BaseException as e:
                error = e  # a retry within this block would chain its own error to it
            else:
                self.leave()
                return results
            results.append(self.retry(len(results), error))

    def retry(self, i: int, error: BaseException) -> Any:
        while self.raised(i, error):
            row = self.fresh(i)
            self.enter()
            try:
                result = _values.own(self.function(row))
            except BaseException as e:
                error = e
                continue
            self.leave()
            if isinstance(self.rows, list):
                self.rows[i] = row
            return result
        return GONE


def _copy(rows: Rows) -> Rows:
    if isinstance(rows, Table) and not any(
        isinstance(c, list) for c in rows.columns.values()
    ):
        return rows
    try:
        copied: Rows = _values.load(_values.dump(rows))
    except UnfitError as e:
        raise FatalError(
            f"two steps take the same rows, and each needs a copy: {e}"
        ) from None
    return copied


def set_aside_unreadable(
    step: Step, rows: list[Any], ids: Ids
) -> tuple[list[Any], Ids]:
    """Fail the records of which no row could be made, and return the others."""
    step.rows, step.ids = rows, ids
    good = [not isinstance(row, Unreadable) for row in rows]
    for i, row in enumerate(rows):
        while not good[i] and ids[i] not in step.given_up:
            step.failed(i, row.cause)
    return list(compress(rows, good)), list(compress(ids, good))
