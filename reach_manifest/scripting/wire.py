"""What a script's process and its parent say to each other.

A frame is two sizes, a JSON message and a body of bytes. The parent sends a `Job`. The process
sends any number of `Fetch`, each answered by `Fetched` or `Failed`, and then `Done` or `Failed`.
"""

import os
import struct
import threading
from typing import Self

import msgspec

from reach_manifest.core.jsondata import encodable
from reach_manifest.core.result import ErrorKind, Failure

SIZES = struct.Struct("!QQ")


class Job(msgspec.Struct, tag=True, kw_only=True):
    """Its body is the arguments."""

    folder: str
    module: str
    function: str
    is_change: bool
    environment: dict[str, str]
    sandbox: bool
    read: list[str]
    write: list[str]
    scratch: str
    memory_bytes: int
    file_bytes: int
    result_bytes: int


class Fetch(msgspec.Struct, tag=True):
    method: str
    url: str
    headers: dict[str, str]


class Fetched(msgspec.Struct, tag=True):
    status: int
    headers: list[tuple[str, str]]


class Done(msgspec.Struct, tag=True):
    """Its body is the data."""

    notes: tuple[str, ...]


class Failed(msgspec.Struct, tag=True):
    """Its body is the failure's data, if any."""

    kind: ErrorKind
    message: str
    hint: str

    @classmethod
    def of(cls, failure: Failure) -> Self:
        return cls(failure.kind, encodable(failure.message), encodable(failure.hint))


Message = Job | Fetch | Fetched | Done | Failed


def frame(message: Message, body: bytes = b"") -> bytes:
    head = msgspec.json.encode(message)
    return SIZES.pack(len(head), len(body)) + head + body


def parse(head: bytes) -> Message:
    message: Message = msgspec.json.decode(head, type=Message)
    return message


class _Parent:
    """The process's end of the line."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._pipes: tuple[int, int] | None = None

    def connect(self) -> None:
        """Take stdin and stdout, so that a script reads nothing there and prints to stderr."""
        self._pipes = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def ask(self, message: Message, body: bytes) -> tuple[Message, bytes]:
        with self._turn:
            self._write(frame(message, body))
            return self.receive()

    def tell(self, message: Message, body: bytes) -> None:
        with self._turn:
            self._write(frame(message, body))

    def receive(self) -> tuple[Message, bytes]:
        with open(self._pipe(0), "rb", closefd=False) as pipe:
            head, body = map(pipe.read, SIZES.unpack(pipe.read(SIZES.size)))
        return parse(head), body

    def _write(self, data: bytes) -> None:
        with open(self._pipe(1), "wb", closefd=False) as pipe:
            pipe.write(data)

    def _pipe(self, index: int) -> int:
        if self._pipes is None:
            raise RuntimeError("this client works only inside a manifest's `python:` tool")
        return self._pipes[index]


PARENT = _Parent()
