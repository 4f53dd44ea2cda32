"""The program that reads shards for rasterfeed-prepare, which starts one for each core.

An importer is a module with a class `Reader`. Those in table.json need no compiled module, so they also serve a build
without the Python package. Users' importers are run by `_own.py`, which needs the package.
"""

from __future__ import annotations

import errno
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _channel
from ._channel import Failure, Kind, Message, said

_OWN_FAULTS = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.ELOOP)


def serve(descriptor: int) -> None:
    _channel.serve(descriptor, _Server().answer)


class _Server:
    def __init__(self) -> None:
        self._reader: Any = None

    def answer(self, request: list[bytes]) -> Iterator[Message]:
        try:
            yield from getattr(self, request[0].decode())(*request[1:])
        except Failure as failure:
            yield said(Kind.FAILED, str(failure))
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            yield said(Kind.FAILED, f"{type(error).__name__}: {error}; its traceback is on the standard error")

    def find(self, names: bytes) -> Iterator[Message]:
        """Answers with the importers that these modules register."""
        yield Kind.DONE, _own_module().registered_by(os.fsdecode(names).split(os.pathsep))

    def load(self, module: bytes, install: bytes, code: bytes, *side_files: bytes) -> Iterator[Message]:
        """Answers with a fingerprint of the importer's code. It is empty for ours, which have revisions."""
        paths = [os.fsdecode(path) for path in side_files]
        if code:
            self._reader = _own_module().Reader(code, paths)
            yield Kind.DONE, self._reader.fingerprint.encode()
        else:
            self._reader = _imported(f"{__package__}.{module.decode()}", install.decode()).Reader(paths)
            yield Kind.DONE, b""

    def read(self, path: bytes, lossless: bytes) -> Iterator[Message]:
        shard = os.fsdecode(path)
        try:
            yield from self._reader.read(shard, bool(lossless))
            yield Kind.DONE, b""
        except ValueError as error:
            # This message is stored, and every copy of the data shares the store, so it has no path.
            yield said(Kind.REFUSED, str(error).replace(os.path.join(os.path.dirname(shard), ""), ""))
        except OSError as error:
            # A failing disk must fail the import. It does not mean that the shard is broken.
            is_own = error.filename is None or Path(os.fsdecode(error.filename)).is_relative_to(shard)
            if error.errno not in _OWN_FAULTS or not is_own:
                raise Failure(f"cannot read it ({error})") from None
            name = "it" if error.filename in (None, shard) else os.path.basename(error.filename)
            yield said(Kind.REFUSED, f"cannot read {name} ({error.strerror})")


def _imported(module: str, install: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Failure(
            f"{sys.executable} lacks a library ({error}); run `{install}`, or name another Python in RASTERFEED_PYTHON"
        ) from None


def _own_module() -> ModuleType:
    module = _imported("rasterfeed.importers._own", "pip install rasterfeed")
    ours, theirs = (Path(str(file)).with_name("_wire.py").read_bytes() for file in (__file__, module.__file__))
    if ours != theirs:
        raise Failure(f"{sys.executable} has another version of rasterfeed; name another Python in RASTERFEED_PYTHON")
    return module
