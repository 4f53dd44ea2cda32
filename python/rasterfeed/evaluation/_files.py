"""Writes files atomically, and checks their suffixes."""

from __future__ import annotations

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Union

FilePath = Union[str, "os.PathLike[str]"]


def has_suffix(path: FilePath, *suffixes: str) -> bool:
    return os.fspath(path).lower().endswith(suffixes)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` once it is whole."""
    try:
        with _through_temporary(path) as file:
            yield file
    except OSError as error:
        # The error must name the caller's file, and not the temporary one.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


@contextmanager
def _through_temporary(path: FilePath) -> Iterator[BinaryIO]:
    exists = os.path.exists(path)
    if exists and not os.path.isfile(path):  # A pipe or a device must not be renamed over.
        with open(path, "wb") as file:
            yield file
        return
    if exists and not os.access(path, os.W_OK):  # A rename would replace even a read-only file.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".rasterfeed-{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "xb") as file:
            if exists:
                with suppress(OSError):  # Some network and FUSE mounts have no modes.
                    shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
