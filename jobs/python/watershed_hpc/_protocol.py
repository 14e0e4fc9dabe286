"""The worker's end of its descriptors. filters/python/protocol.go describes the messages."""

from __future__ import annotations

import json
import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, Union

Buffer = Union[bytes, memoryview]
Header = dict[str, Any]

# Changes whenever a binary of the last number could not work with this package.
PROTOCOL = 2

MESSAGES, VERDICTS, BOARD, TRAY = 3, 4, 5, 6
BOARD_SIZE = 64 << 10

_lengths = struct.Struct("<QQ")
_length = struct.Struct("<Q")


class Channel:
    """Messages from and to the engine."""

    def __init__(self, messages: int = MESSAGES, verdicts: int = VERDICTS) -> None:
        self._in = open(messages, "rb", closefd=False)  # noqa: SIM115
        self._out = open(messages, "wb", closefd=False)  # noqa: SIM115
        self._verdicts = verdicts

    def receive(self) -> tuple[Header, list[memoryview]] | None:
        """Return the next message, or None if there will be no more."""
        return read(self._in)

    def send(self, header: Header, buffers: Sequence[Buffer] = ()) -> None:
        """Add a message to those that flush sends."""
        text, write = json.dumps(header).encode(), self._out.write
        write(
            _lengths.pack(len(text), sum(8 + len(b) + -len(b) % 8 for b in buffers))
            + text
        )
        for buffer in buffers:
            write(_length.pack(len(buffer)))
            write(buffer)
            write(bytes(-len(buffer) % 8))

    def flush(self) -> None:
        self._out.flush()

    def ask(self, header: Header, buffers: Sequence[Buffer]) -> bool:
        """Send a message, and wait for yes or no."""
        self.send(header, buffers)
        self.flush()
        answer = os.read(self._verdicts, 1)
        if not answer:
            os._exit(0)  # the job has ended
        return answer == b"y"


def read(file: BinaryIO) -> tuple[Header, list[memoryview]] | None:
    start = file.read(_lengths.size)
    if len(start) < _lengths.size:
        return None
    header_size, body_size = _lengths.unpack(start)
    header, body = file.read(header_size), memoryview(file.read(body_size))
    if len(header) + len(body) < header_size + body_size:
        return None
    return json.loads(header), list(_buffers(body))


def _buffers(body: memoryview) -> Iterator[memoryview]:
    at = 0
    while at < len(body):
        (size,) = _length.unpack_from(body, at)
        yield body[at + 8 : at + 8 + size]
        at += 8 + size + -size % 8


def open_board(descriptor: int = BOARD) -> memoryview:
    """Map the numbers by which the engine sees which call is running, even after a crash."""
    return memoryview(mmap.mmap(descriptor, BOARD_SIZE)).cast("l")


def open_tray() -> memoryview:
    return memoryview(mmap.mmap(TRAY, 0, prot=mmap.PROT_READ))
