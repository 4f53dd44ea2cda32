"""The program that lists, downloads and uploads for rasterfeed-prepare, through fsspec.

producer/sources/remote/bucket.cpp is the other end. A path here is a URL without its scheme. fsspec and its back ends
find the credentials themselves, so no request holds any, and `_cleaned` takes them out of the libraries' messages.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import errno
import fnmatch
import functools
import logging
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _channel
from ._channel import Failure, Kind, Message, encode_texts, said

_BLOCK_BYTES = 4 << 20
_THREADS_FOR_BLOCKS, _THREADS_FOR_SMALL_FILES = 8, 32
# A wrong endpoint looks like a server that is down, and must not take the whole time-out to report.
_FIRST_PATIENCE_SECONDS = 20
# A hash of the bytes comes first, since it stays the same when equal bytes are uploaded again.
_VERSION_KEYS = ("md5Hash", "ETag", "etag", "generation", "mtime", "LastModified", "last_modified")
_EXTRAS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_SECRET_VARIABLE = re.compile("SECRET|TOKEN|PASSWORD|_KEY")


def serve(descriptor: int) -> None:
    logging.disable()  # The libraries log requests with their signatures.
    _channel.serve(descriptor, _Server().answer)
    os._exit(0)  # A thread may still wait for the network.


class _Changed(Exception):
    """An object is no longer the one that was listed."""


class _Server:
    def __init__(self) -> None:
        self._scheme = ""
        self._timeout = 0.0
        self._events: queue.SimpleQueue[Exception | int] = queue.SimpleQueue()

    def answer(self, request: list[bytes]) -> Iterator[Message]:
        try:
            yield from getattr(self, request[0].decode())(*map(os.fsdecode, request[1:]))
        except _Changed as error:
            yield said(Kind.CHANGED, f"{self._scheme}://{error}")
        except Failure as failure:
            yield said(Kind.FAILED, _cleaned(str(failure)))
        except Exception as error:
            fix = "; check the credentials and their permissions" if _is_denial(error) else ""
            yield said(Kind.FAILED, f"{_described(error)}{fix}")

    def connect(self, scheme: str, timeout: str) -> Iterator[Message]:
        self._scheme, self._timeout = scheme, float(timeout)
        try:
            import fsspec

            kind = fsspec.get_filesystem_class(scheme)
        except ImportError as error:
            library = _EXTRAS.get(scheme, "fsspec")
            raise Failure(f"{sys.executable} lacks a library ({error}); run `pip install {library}`") from None
        except ValueError:
            raise Failure(f"fsspec knows no {scheme}://; use s3://, gs:// or a local path") from None
        if scheme != "file" and kind._strip_protocol(f"{scheme}://bucket/key") != "bucket/key":
            raise Failure(f"{scheme}:// names a host and no bucket; use s3://, gs:// or a local path")
        yield Kind.DONE, b""

    @functools.cached_property
    def _files(self) -> Any:
        import fsspec

        return fsspec.filesystem(self._scheme, use_listings_cache=False)

    def find(self, pattern: str, is_first: str) -> Iterator[Message]:
        """Answers with the path, size and version of each object that matches, or that lies below a match."""
        names = pattern.split("/")
        fixed = next((place for place, name in enumerate(names) if re.search(r"[*?\[]", name)), len(names))
        if fixed == 0:
            raise Failure("the bucket's name has a wildcard; spell it out")
        found: dict[str, Any] = {}

        def list_all() -> None:
            with contextlib.suppress(FileNotFoundError):
                found.update(self._files.find("/".join(names[:fixed]), detail=True))

        patience = min(self._timeout, _FIRST_PATIENCE_SECONDS) if is_first else self._timeout
        # A long listing shows no progress, so only its failures count against the time-out.
        yield from self._run([list_all], 1, patience, may_be_silent=True)
        rows: list[bytes] = []
        for path, about in found.items():
            own = path.split("/")
            is_match = len(own) >= len(names) and all(map(_matches, own[fixed:], names[fixed:]))
            # A key may be any text, and must not lead out of the folder that stands for the bucket.
            is_file = about["type"] == "file" and own[:fixed] == names[:fixed] and not {"", ".", ".."} & {*own[1:]}
            if is_match and is_file:
                rows += [os.fsencode(path), b"%d" % about["size"], _version_of(about).encode()]
        yield Kind.DONE, encode_texts(rows)

    def download(self, *fields: str) -> Iterator[Message]:
        """Each object has four fields: its path, size and version, and the new local file."""
        tasks: list[Callable[[], None]] = []
        for path, size, version, local in zip(*[iter(fields)] * 4):
            os.makedirs(os.path.dirname(local), exist_ok=True)
            open(local, "wb").close()
            starts = range(0, int(size), _BLOCK_BYTES)
            file = _Download(self._files, path, int(size), version, local, set(starts))
            tasks += [functools.partial(file.fetch_block, start, self._events) for start in starts]
        are_small = all(int(size) <= _BLOCK_BYTES // 4 for size in fields[1::4])
        yield from self._run(tasks, _THREADS_FOR_SMALL_FILES if are_small else _THREADS_FOR_BLOCKS, self._timeout)
        yield Kind.DONE, b""

    def upload(self, local: str, path: str) -> Iterator[Message]:
        import fsspec

        def note_progress(size: int, sent: int, **_: Any) -> None:
            if sent:
                self._events.put(0)

        def put() -> None:
            if "file" in self._files.protocol:  # Only there must a folder exist before its files.
                self._files.makedirs(os.path.dirname(path), exist_ok=True)
            self._files.put_file(local, path, callback=fsspec.Callback(hooks={"moved": note_progress}))

        yield from self._run([put], 1, self._timeout, may_be_silent=True)
        yield Kind.DONE, b""

    def _run(
        self, tasks: Sequence[Callable[[], None]], threads: int, patience: float, may_be_silent: bool = False
    ) -> Iterator[Message]:
        """Tries each task until it succeeds. It gives up when `patience` seconds have passed without any progress."""
        pool = concurrent.futures.ThreadPoolExecutor(threads)
        for task in tasks:
            pool.submit(self._retry, task)
        left, moved, waited = len(tasks), 0, 0.0
        failure, has_warned = None, False
        sent = time.monotonic()
        while left:
            start = time.monotonic()
            try:
                event = self._events.get(timeout=0.2)
            except queue.Empty:
                # Counting only these waits leaves out the time in which the job is suspended.
                waited += 0.2 if failure or not may_be_silent else 0
            else:
                if isinstance(event, Exception) and _is_final(event):
                    raise event
                if isinstance(event, Exception):
                    failure, waited = event, waited + min(time.monotonic() - start, 0.2)
                    if not has_warned:
                        has_warned = True
                        yield said(Kind.WARNING, f"a transfer has failed, and is tried again ({_described(event)})")
                else:
                    left, moved = left - (event < 0), moved + max(event, 0)
                    # An upload starts again after a failure, so its progress only stops the clock.
                    failure, waited = None, 0.0 if event else waited
            if waited > patience:
                cause = _described(failure) if failure else "the server gives no answer"
                raise Failure(
                    f"no transfer has succeeded for {patience:.0f} s ({cause}); check the endpoint and the network, "
                    "and run again, which goes on from here"
                )
            if time.monotonic() - sent > 0.2 or not left:
                yield Kind.PROGRESS, b"%d" % moved
                moved, sent = 0, time.monotonic()
        pool.shutdown()

    def _retry(self, task: Callable[[], None]) -> None:
        """Its events are a failure, the bytes that have arrived, 0 for an upload's progress, and -1 for the end."""
        pause = 0.1
        while True:
            try:
                task()
            except Exception as error:
                self._events.put(error)
                if _is_final(error):
                    return
                time.sleep(pause)
                pause = min(2 * pause, 5)
            else:
                self._events.put(-1)
                return


class _Download:
    """One object, in blocks. A failure costs only its block."""

    def __init__(self, files: Any, path: str, size: int, version: str, local: str, starts: set[int]) -> None:
        self._files, self._path, self._size, self._version, self._local = files, path, size, version, local
        self._missing = starts
        self._lock = threading.Lock()

    def fetch_block(self, start: int, events: queue.SimpleQueue[Exception | int]) -> None:
        if start in self._missing:
            stop = min(start + _BLOCK_BYTES, self._size)
            try:
                block = self._files.cat_file(self._path, start=start, end=stop)
                if len(block) != stop - start:
                    raise OSError(errno.EIO, f"{len(block)} bytes have come in place of {stop - start}")
            except Exception as error:
                if not _is_denial(error):
                    self._require_unchanged()
                raise
            with open(self._local, "r+b") as file:
                file.seek(start)
                file.write(block)
            with self._lock:
                self._missing.discard(start)
            events.put(len(block))
        if not self._missing:
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        try:
            about = self._files.info(self._path)
        except FileNotFoundError:
            raise _Changed(self._path) from None
        if (about["size"], _version_of(about)) != (self._size, self._version):
            raise _Changed(self._path)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


def _version_of(about: dict[str, Any]) -> str:
    for key in _VERSION_KEYS:
        if about.get(key):
            return str(about[key]).strip('"')
    raise Failure("this file system tells neither a hash nor a time of its files, so a change would go unseen")


def _is_denial(error: BaseException) -> bool:
    """botocore and google-auth have their own classes, and gcsfs raises an error with the HTTP status as its code."""
    is_named = any("Credential" in kind.__name__ or kind.__name__ == "RefreshError" for kind in type(error).__mro__)
    is_forbidden = getattr(error, "code", None) in (401, 403) or str(error).startswith("Forbidden")
    return isinstance(error, PermissionError) or is_named or is_forbidden


def _is_final(error: BaseException) -> bool:
    """Whether trying again cannot help."""
    is_of_disk = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
    kinds = (_Changed, Failure, FileNotFoundError, NotImplementedError, TypeError, ValueError)
    is_bad_request = type(error).__name__ in ("ParamValidationError", "ProfileNotFound")
    return isinstance(error, kinds) or is_of_disk or is_bad_request or _is_denial(error)


def _described(error: BaseException) -> str:
    return _cleaned(f"{type(error).__name__}: {error}")


def _cleaned(text: str) -> str:
    """Without the passwords and queries of URLs, and without the values of variables that hold secrets."""
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_VARIABLE.search(name.upper()):
            text = text.replace(value, "...")
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", re.sub(r"://\S*@", "://", text))
