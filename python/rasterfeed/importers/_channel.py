"""The socket between rasterfeed-prepare and a Python that works for it. producer/sources/python has the other end.

A request is a list of texts. It is answered by any number of messages, and the last of them is DONE, REFUSED or FAILED.
This module imports only the standard library, so that a missing library can be reported.
"""

from __future__ import annotations

import ctypes
import enum
import signal
import socket
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

_PR_SET_PDEATHSIG = 1
_MOST_TEXT = 4000


class Kind(enum.IntEnum):
    DONE = 0
    REFUSED = 1  # The input is at fault.
    FAILED = 2  # The machine or the code is at fault.
    SCENARIO = 3
    BROKEN = 4  # One scenario is, and the others follow.
    MAP = 5  # The following scenarios lie on this map.
    PROGRESS = 6
    WARNING = 7
    CHANGED = 8  # It ends an answer too: the data has changed since it was listed.


Message = tuple[Kind, bytes]


class Failure(Exception):
    """Stops the work, whether or not the user lets broken scenarios be skipped."""


def said(kind: Kind, text: str) -> Message:
    return kind, text[:_MOST_TEXT].encode(errors="backslashreplace")


def encode_texts(texts: Sequence[bytes]) -> bytes:
    return len(texts).to_bytes(8, "little") + b"".join(len(text).to_bytes(8, "little") + text for text in texts)


def serve(descriptor: int, answer: Callable[[list[bytes]], Iterable[Message]]) -> None:
    # A process that is stopped or stuck cannot see its socket close, so the kernel must end it with its parent.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    with socket.socket(fileno=descriptor) as parent, parent.makefile("rb") as requests:
        parent.set_inheritable(False)
        try:
            while count := _read_number(requests):
                for kind, body in answer([requests.read(_read_number(requests)) for _ in range(count)]):
                    parent.sendall(struct.pack("<BQ", kind, len(body)) + body)
        except ConnectionError:
            return  # The work was abandoned.


def _read_number(requests: BinaryIO) -> int:
    return int.from_bytes(requests.read(8), "little")
