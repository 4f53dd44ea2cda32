"""Runs a user's importer, within the processes that `_serve.py` describes."""

from __future__ import annotations

import importlib
import io
import os
import pickle
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .._loading.workers.module_values import restore_module_values
from .._logs.attributes import Attributes, Kinds
from .._logs.fields import name_of
from .._logs.maps import MapEncoder
from .._logs.scene import Scene
from .._logs.scenes import encode_scene
from . import _registry
from ._channel import Kind, Message, said
from ._fingerprint import PACKAGE_FOLDERS, STANDARD_FOLDER, fingerprint_of

_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib/", "/usr/share/", os.path.expanduser("~/."))


def registered_by(names: list[str]) -> bytes:
    """Each name is a module's, or the path of a Python file."""
    _prepare_process()
    for name in filter(None, names):
        if name.endswith(".py"):
            sys.path.insert(0, os.path.dirname(os.path.abspath(os.path.expanduser(name))))
        importlib.import_module(Path(name).stem if name.endswith(".py") else name)
    _registry.is_importing = False
    return _registry.encode_importers()


def _prepare_process() -> None:
    _registry.is_importing = True
    os.environ.pop("RASTERFEED_IMPORTERS", None)
    sys.stdout = sys.stderr  # The standard output leads nowhere, and users debug by printing.


class Reader:
    def __init__(self, code: bytes, side_files: list[str]) -> None:
        _prepare_process()
        pickles = io.BytesIO(code)
        working_folder, sys.path[:], module_name, values = pickle.load(pickles)
        if os.path.isdir(working_folder):
            os.chdir(working_folder)
        self._read = pickle.load(pickles)
        fingerprint_of(self._read, module_name)  # This imports the modules that the function would import later.
        restore_module_values(values)
        self.fingerprint = fingerprint_of(self._read, module_name)
        self._maps = MapEncoder()
        self._opened = _OpenedFiles(side_files)

    def read(self, shard: str, lossless: bool) -> Iterator[Message]:
        ids: set[str] = set()
        kinds: Kinds = {}
        last_map = None
        for scene in self._scenes_in(shard):
            try:
                name = name_of("id", scene.id)
                if name in ids:
                    raise ValueError("an earlier scene has this id")
                its_map, attributes = self._maps.encode(scene), Attributes(kinds)
                encoded = encode_scene(scene, its_map, attributes)
            except ValueError as error:
                yield said(Kind.BROKEN, f"scene {scene.id!r}: {error}")
                continue
            if its_map.features != last_map:
                last_map = its_map.features
                yield Kind.MAP, last_map
            yield Kind.SCENARIO, encoded
            ids.add(name)
            kinds = attributes.kinds

    def _scenes_in(self, shard: str) -> Iterator[Scene]:
        self._opened.start(shard)
        try:
            result: Any = self._read(Path(shard))
            for scene in result if isinstance(result, Iterable) else [result]:
                if not isinstance(scene, Scene):
                    raise TypeError(f"it gave a {type(scene).__name__}, and must give rasterfeed.logs.Scene")
                yield scene
        except (ValueError, EOFError) as error:
            self._opened.require_no_others()
            frames = traceback.extract_tb(error.__traceback__)[1:]
            own = [frame for frame in frames if not frame.filename.startswith((STANDARD_FOLDER, *PACKAGE_FOLDERS))]
            place = "".join(f" (in {frame.name}, line {frame.lineno})" for frame in (own or frames)[-1:])
            raise ValueError(f"{error}{place}") from None
        self._opened.require_no_others()


class _OpenedFiles:
    """Notices when an importer reads a file that is no part of its store's name, so that an edit would go unseen."""

    def __init__(self, side_files: list[str]) -> None:
        self._known = set(map(os.path.realpath, side_files))
        self._folders = (*_SYSTEM_FOLDERS, STANDARD_FOLDER, *PACKAGE_FOLDERS)
        self._shard = ""
        self._others: list[str] = []
        sys.addaudithook(self._note)

    def start(self, shard: str) -> None:
        self._shard = os.path.join(shard, "")
        self._others.clear()

    def require_no_others(self) -> None:
        for path in self._others:
            real = os.path.realpath(path)
            is_in_shard = os.path.join(real, "").startswith(os.path.join(os.path.realpath(self._shard), ""))
            if os.path.isfile(real) and real not in self._known and not is_in_shard:
                raise RuntimeError(f"it reads {path}, which is not its shard; list that file in side_files")

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self._shard or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        is_data = not path.endswith((".py", ".pyc")) and not path.startswith(self._folders)
        if arguments[2] & os.O_ACCMODE != os.O_RDONLY:
            self._known.add(os.path.realpath(path))  # The importer has made this file itself.
        elif is_data and not os.path.join(path, "").startswith(self._shard):
            self._others.append(path)
