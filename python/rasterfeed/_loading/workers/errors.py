"""An exception of the user's code, on its way from a worker to the trainer."""

from __future__ import annotations

import contextlib
import pickle
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple


class BatchError(Exception):
    """One batch cannot be made, and the next may be fine. The user gets `error`."""

    def __init__(self, error: Exception) -> None:
        super().__init__()
        self.error = error


class _Text(str):
    """KeyError shows the repr of its message, which would put a traceback on one line."""

    def __repr__(self) -> str:
        return str(self)


class Failure(NamedTuple):
    """Plain data, which arrives even if the exception cannot be pickled."""

    message: str
    exception: bytes = b""
    exception_class: bytes = b""

    @staticmethod
    def of(where: str, error: BaseException, exception: bytes = b"", exception_class: bytes = b"") -> Failure:
        lines = traceback.format_exception(type(error), error, error.__traceback__)
        return Failure(f"{where}: {error}\n\nIn the worker:\n{''.join(lines).rstrip()}", exception, exception_class)

    def rebuild(self, loads: Callable[[bytes], Any] = pickle.loads) -> Exception:
        """An exception of the original class where that is possible, so that the user's `except` clauses match."""
        with contextlib.suppress(Exception):
            return with_message(loads(self.exception), self.message)
        with contextlib.suppress(Exception):  # Its constructor may take other arguments than those that it passes on.
            kind = loads(self.exception_class)
            return with_message(kind.__new__(kind), self.message)
        return RuntimeError(self.message)


def with_message(error: Exception, message: str) -> Exception:
    """The exception with its attributes, and this text."""
    if isinstance(error, (StopIteration, StopAsyncIteration)):  # That would end the epoch in silence.
        return RuntimeError(message)
    error.args = (_Text(message),)
    with contextlib.suppress(Exception):
        if str(error) == message:
            return error
    # Classes such as OSError and UnicodeError make their text from attributes.
    kind = type(error)
    members = {
        "__str__": lambda _: message,
        "__module__": kind.__module__,
        "__reduce__": lambda _: (RuntimeError, (message,)),
    }
    try:
        subclass = type(kind.__name__, (kind,), members)
        copy: Exception = kind.__new__(subclass)
    except TypeError:
        return RuntimeError(message)
    for name in dir(error):
        if not name.startswith("__"):
            with contextlib.suppress(Exception):
                if not callable(value := getattr(error, name)):
                    setattr(copy, name, value)
    return copy
