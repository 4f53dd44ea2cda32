"""The hidden folder that logs are written to, until it is renamed, set aside or deleted."""

from __future__ import annotations

import errno
import multiprocessing.util
import os
import shutil
import sys
import uuid
import warnings

from .. import _native


class UnfinishedFolder:
    """Scenes that were added are deleted only if a failed write has left them unreadable."""

    def __init__(self, path: str) -> None:
        if os.path.exists(path) and not (os.path.isdir(path) and not os.listdir(path)):
            raise FileExistsError(f"{path} exists, and logs are never overwritten; choose a new folder")
        parent, name = os.path.split(path)
        self._path = path
        self._hidden = os.path.join(parent, f".unfinished-logs-{uuid.uuid4().hex}")
        os.makedirs(self._hidden)
        self._owner = os.getpid()
        self._scenes = 0
        self._writer: _native.LogsWriter | None = _native.LogsWriter(self._hidden, name)
        self._is_whole = False  # Whether the hidden folder opens as logs.
        self._is_published = False

    def require_open(self) -> _native.LogsWriter:
        self._require_owner()
        if self._writer is None:
            raise RuntimeError(f"{self._path}: the writer is closed, or has failed; make a new one")
        return self._writer

    def append(self, rows: _native.SceneRows) -> None:
        writer = self.require_open()
        try:
            writer.append(rows)
        except Exception as error:
            self._salvage(writer, error)
            raise
        self._scenes += 1

    def publish(self) -> None:
        """Renames the hidden folder to the path that the user asked for."""
        if self._is_published:
            return
        self._require_owner()
        if not self._is_whole:
            self._finish()
        try:
            for folder, _, _ in os.walk(self._hidden):
                _sync(folder)
            os.rename(self._hidden, self._path)
        except OSError as error:
            raise OSError(
                error.errno, f"{self._path}: {error.strerror}; the logs are whole in {self._hidden}, so rename that"
            ) from None
        self._is_published = True
        _sync(os.path.dirname(self._path))

    def set_aside(self) -> None:
        """After an exception, leaves the folder hidden. Under its real name it would pass for complete logs."""
        if self._writer is None or os.getpid() != self._owner:
            return
        if self._scenes == 0:
            self._delete()
            return
        self._finish()
        self._is_whole = False  # A later close() must not publish them either.
        warnings.warn(
            f"{self._path} was not written, because of an exception; the {self._scenes} scenes before it are whole "
            f"in {self._hidden}, so rename or delete that",
            stacklevel=3,
        )

    def settle(self) -> None:
        """The finalizer of a writer that was never closed. It publishes the logs, unless the program is crashing."""
        if self._writer is None:
            return
        if self._scenes == 0 or _is_crashing():
            self.set_aside()
        else:
            self.publish()

    def _finish(self) -> None:
        writer = self.require_open()
        self._writer, self._is_whole = None, True
        try:
            writer.finish()  # This native call completes before Python sees a Ctrl-C.
        except Exception as error:
            self._salvage(writer, error)
            raise

    def _salvage(self, writer: _native.LogsWriter, error: Exception) -> None:
        """After a failed write. It raises an error that names the scenes that are left, if there are any."""
        self._writer, self._is_whole = None, False
        if scenes := writer.salvage():
            raise RuntimeError(f"{error}. The first {scenes} scenes are whole in {self._hidden}") from None
        self._delete()

    def _delete(self) -> None:
        self._writer, self._is_whole = None, False
        shutil.rmtree(self._hidden, ignore_errors=True)

    def _require_owner(self) -> None:
        if os.getpid() != self._owner:
            raise RuntimeError(f"{self._path}: another process made this writer; give each process its own folder")


def _is_crashing() -> bool:
    """Whether an exception is ending this process. At a prompt, `sys.last_value` is only some earlier mistake."""
    if not multiprocessing.util.is_exiting():
        return False
    # A multiprocessing worker runs its finalizers while the exception is still propagating.
    error = sys.exc_info()[1] or (None if hasattr(sys, "ps1") else getattr(sys, "last_value", None))
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network disks cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
