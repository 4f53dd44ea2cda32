"""Reads Argoverse 2 scenarios for rasterfeed-prepare, which starts one such process for each core.

producer/sources/argoverse/python_importer.cpp is the other end. Imports are lazy, so a missing library is reported.
"""

from __future__ import annotations

import ctypes
import errno
import importlib
import os
import signal
import socket
import struct
import sys

_DONE, _BROKEN, _FAILED = range(3)
_OWN_FAULTS = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.ELOOP)
_PR_SET_PDEATHSIG = 1


def serve(descriptor: int) -> None:
    # A process that is stopped or stuck cannot see its socket close, so the kernel must end it with its parent. The
    # signal also comes when the thread that started it ends, which is only after the last scenario.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    with socket.socket(fileno=descriptor) as parent, parent.makefile("rb") as requests:
        try:
            outcome, body = _check_libraries()
            parent.sendall(struct.pack("<BQ", outcome, len(body)) + body)
            while head := requests.read(8):
                folder = os.fsdecode(requests.read(int.from_bytes(head, "little")))
                outcome, body = _answer(folder, lossless=requests.read(1) == b"\1")
                parent.sendall(struct.pack("<BQ", outcome, len(body)) + body)
        except ConnectionError:
            return  # The import was abandoned.


def _check_libraries() -> tuple[int, bytes]:
    try:
        for library in ("numpy", "pyarrow.parquet"):
            importlib.import_module(library)
    except ImportError as error:
        return _FAILED, _bytes_of(
            f"Argoverse 2 is imported with pyarrow and NumPy, and {sys.executable} lacks one ({error}); run "
            "`pip install pyarrow numpy`, or name another Python in RASTERFEED_PYTHON"
        )
    return _DONE, b""


def _answer(folder: str, lossless: bool) -> tuple[int, bytes]:
    from ._argoverse_files import read_scenario

    try:
        return _DONE, read_scenario(folder, lossless)
    except ValueError as error:
        return _BROKEN, _bytes_of(str(error))
    except OSError as error:
        # A failing disk must fail the import. It does not mean that the scenario is broken.
        if error.errno not in _OWN_FAULTS:
            return _FAILED, _bytes_of(f"{folder}: cannot read it ({error})")
        # This message is stored, and every copy of the data shares the store, so it has no path.
        name = "it" if error.filename in (None, folder) else os.path.basename(error.filename)
        return _BROKEN, _bytes_of(f"cannot read {name} ({error.strerror})")


def _bytes_of(message: str) -> bytes:
    return message[:2000].encode(errors="backslashreplace")
