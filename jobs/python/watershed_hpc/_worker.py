"""The process in which the python filter runs the user's functions."""

from __future__ import annotations

import faulthandler
import gc
import io
import os
import signal
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, Callable

from . import _columns, _counters, _protocol, _values
from ._loading import LoadError, describe, load_step
from ._modes import MODES
from ._ports import FatalError, Rows, as_rows
from ._protocol import Channel, Header
from ._steps import ATTEMPT, RECORD, AgainError, Crew, set_aside_unreadable
from ._types import fields_from_json
from ._values import Unreadable


class Worker:
    def __init__(self, channel: Channel, board: memoryview) -> None:
        self.channel, self.board = channel, board
        self.crew = Crew(channel, board)
        self.functions: dict[str, Callable[..., Any]] = {}  # by filter
        self.states: dict[str, bytes] = {}  # of those, before a trial
        self.setup: Header = {}
        _counters.current_call = self.current_call

    def current_call(self) -> object:
        board = self.board
        step = board[0]
        return step and (step, board[3 * step - 2], board[3 * step])

    def serve(self, tray: memoryview) -> None:
        while message := self.channel.receive():
            header, buffers = message
            if "tray" in header:
                buffers[0] = tray[slice(*header["tray"])]
            if header["kind"] == "setup":
                self.set_up(header)
            elif header["kind"] == "batch":
                self.answer(header, buffers)
            else:
                self.channel.send({"kind": "compared", "same": self.compare()})
            self.channel.flush()

    def set_up(self, setup: Header) -> None:
        """Begin a unit. Steps that an earlier one has loaded stay as they are."""
        self.setup, self.crew.steps = setup, []
        os.environ.update(entry.split("=", 1) for entry in setup["env"])
        os.environ[ATTEMPT] = "1"
        if setup["continuous"]:
            # These drain the job, which needs the worker until then.
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
                signal.signal(number, lambda *_: None)
        for step in setup["steps"]:
            if step["name"] not in self.functions:
                self.load(step)
            self.crew.steps.append(
                MODES[step["mode"]](self.crew, step, self.functions[step["name"]])
            )
        self.channel.send({"kind": "ready"})

    def load(self, step: Header) -> None:
        try:
            if step["batch_format"] != "rows":
                _import_library(step["batch_format"])
            function = self.functions[step["name"]] = load_step(
                step, self.setup["params"] or {}
            )
        except BaseException as e:
            cause = f"cannot load {step['function'] or step['step']}: {describe(e)}"
            self.channel.ask(
                {
                    "kind": "fatal",
                    "step": len(self.crew.steps),
                    "id": -1,
                    "cause": cause,
                },
                [],
            )
            raise
        if self.setup["trial"]:
            from ._state import fingerprint

            self.states[step["name"]] = fingerprint(function)
        gc.freeze()  # what has been loaded is here to stay

    def compare(self) -> bool:
        """Say whether the functions remember nothing of the trial that they have been in."""
        from ._state import fingerprint

        return all(
            fingerprint(f) == self.states.get(name)
            for name, f in self.functions.items()
        )

    def answer(self, header: Header, buffers: list[memoryview]) -> None:
        steps, began = self.crew.steps, time.perf_counter()
        for step in steps:
            step.begin(m for m in header.get("marks", ()) if m["step"] == step.number)
        while True:
            try:
                self.run(header, buffers)
                break
            except AgainError:
                _counters.take()
                self.channel.send({"kind": "void"})
            except FatalError as e:
                self.channel.ask(
                    {"kind": "fatal", "step": 0, "id": -1, "cause": str(e)}, []
                )
        seconds = [step.seconds for step in steps]
        done = {"kind": "done", "number": header["number"], "counts": _counters.take()}
        done["changers"] = [step.number for step in steps if step.changes_rows]
        self.channel.send(
            {**done, "seconds": seconds, "took": time.perf_counter() - began}
        )

    def run(self, header: Header, buffers: list[memoryview]) -> None:
        for step in self.crew.steps:
            step.made = (-1, 0)
        first = self.crew.steps[0]
        if first.setup["mode"] == "groups":
            first.run(*self.groups(header, buffers))
            return
        self.crew.records = lambda: self.rows_of(header["rows"], buffers)
        ids = range(0, header["rows"] * RECORD, RECORD)
        rows, damaged = self.decode(
            header["rows"], buffers, first.setup["batch_format"] == "rows"
        )
        first.run(
            *(
                set_aside_unreadable(first, as_rows(rows), ids)
                if damaged
                else (rows, ids)
            )
        )

    def decode(
        self, size: int, buffers: list[memoryview], to_rows: bool
    ) -> tuple[Rows, bool]:
        """Return the rows of a message, and whether any is Unreadable."""
        if self.setup["form"] == "json":
            return _values.decode_json(buffers[0])
        if self.setup["form"] == "lines":
            return _values.decode_lines(*buffers), False
        fields = fields_from_json(self.setup["steps"][0]["given"])
        table = _columns.decode(fields, buffers, size)
        try:
            return table.rows() if to_rows else table, False
        except _READ_ERRORS:
            return [_read_row(table, i) for i in range(size)], True

    def groups(
        self, header: Header, buffers: list[memoryview]
    ) -> tuple[list[Any], list[int]]:
        """Return a row for each group, as the step takes it, and their ids."""
        starts = list(accumulate(header["groups"], initial=0))
        fields = fields_from_json(self.setup["key"])
        cut = len(buffers) - 3 * len(fields)
        rows = self.rows_of(header["rows"], buffers[:cut])
        if fields:
            columns = _columns.decode(
                fields, buffers[cut:], len(starts) - 1
            ).columns.values()
            keys = list(zip(*[column.to_list() for column in columns]))
        else:
            keys = [self.key_of(rows[start]) for start in starts[:-1]]
        used: set[int] = set()

        def begin(start: int, stop: int) -> Iterator[Any]:
            mine = (
                self.rows_of(header["rows"], buffers[:cut]) if start in used else rows
            )
            used.add(start)  # a retry needs rows that nobody has changed
            yield from _readable(mine[start:stop])
            if header.get("file") and stop == starts[-1]:
                with open(header["file"], "rb") as file:
                    while more := _protocol.read(file):
                        yield from _readable(self.rows_of(more[0]["rows"], more[1]))

        spans = zip(keys, starts, starts[1:])
        groups = [
            (key[0] if len(key) == 1 else key, partial(begin, a, b))
            for key, a, b in spans
        ]
        return groups, [start * RECORD for start in starts[:-1]]

    def rows_of(self, size: int, buffers: list[memoryview]) -> list[Any]:
        return as_rows(self.decode(size, buffers, True)[0])

    def key_of(self, row: Any) -> tuple[Any, ...]:
        if self.setup["form"] == "lines":
            return (row.partition("\t")[0],)
        return tuple(
            row.get(name) if hasattr(row, "get") else None for name in self.setup["by"]
        )


_READ_ERRORS = (ValueError, OverflowError, TypeError, AttributeError, RecursionError)


def _read_row(table: _columns.Table, i: int) -> Any:
    try:
        return table.cut(i, i + 1).rows()[0]
    except _READ_ERRORS as e:
        return Unreadable(e)


def _readable(rows: list[Any]) -> list[Any]:
    if Unreadable in set(map(type, rows)):
        raise ValueError(next(row.cause for row in rows if isinstance(row, Unreadable)))
    return rows


def _import_library(batch_format: str) -> None:
    from ._frames import LIBRARIES

    name = LIBRARIES[batch_format]
    try:
        __import__(name)
    except ImportError as e:
        raise LoadError(
            f'batch_format "{batch_format}" needs {name} in {sys.executable}: {e}'
        ) from e


def _detach(board: memoryview) -> None:
    """Keep a forked child, which may return or raise into our code, from answering for the worker."""
    if _counters.current_call is object:  # its parent has done this
        return
    _counters.detach()
    board.release()
    with open(os.devnull, "r+b", buffering=0) as null:
        for descriptor in _protocol.MESSAGES, _protocol.VERDICTS:
            os.dup2(null.fileno(), descriptor, inheritable=False)


def main() -> None:
    for descriptor in range(_protocol.MESSAGES, _protocol.TRAY + 1):
        os.set_inheritable(descriptor, False)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                line_buffering=True, write_through=False, errors="backslashreplace"
            )
    # The traceback of a crash or a time-out goes behind the board.
    os.lseek(_protocol.BOARD, _protocol.BOARD_SIZE, os.SEEK_SET)
    faulthandler.enable(_protocol.BOARD, all_threads=False)
    faulthandler.register(signal.SIGUSR2, _protocol.BOARD, all_threads=False)
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    # A batch makes thousands of dicts that all die with it, and no search for cycles would find any.
    gc.set_threshold(100_000, 10, 10)
    # Once glibc has seen a block so large, it keeps the memory of one batch for the next.
    bytes(16 << 20)
    board = _protocol.open_board()
    os.register_at_fork(after_in_child=partial(_detach, board))
    Worker(Channel(), board).serve(_protocol.open_tray())
