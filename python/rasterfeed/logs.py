"""Writes your own logs as a dataset that AgentDataset and EgoDataset open by its path."""

from __future__ import annotations

import errno
import os
import shutil
import uuid
import warnings
import weakref
from types import TracebackType

from . import _native
from ._logs.attributes import Attributes, Kinds
from ._logs.fields import name_of
from ._logs.maps import EncodedMap, encode_map
from ._logs.scene import Lane, Map, Scene, Shape, Signal, Track
from ._logs.scenes import encode_scene

__all__ = ["Lane", "Map", "Scene", "Shape", "Signal", "Track", "Writer"]


class Writer:
    """Streams scenes into a new folder, which appears whole at `close`, or not at all.

    As a context manager it closes at the block's end, and keeps nothing if the block raises.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.realpath(os.path.expanduser(path))
        if os.path.exists(self._path) and not (os.path.isdir(self._path) and not os.listdir(self._path)):
            raise FileExistsError(f"{self._path} exists, and logs are never overwritten; choose a new folder")
        parent, name = os.path.split(self._path)
        self._unfinished = os.path.join(parent, f".unfinished-logs-{uuid.uuid4().hex}")
        os.makedirs(self._unfinished)
        self._owner = os.getpid()
        self._forgotten = weakref.finalize(self, _remove_forgotten, self._unfinished, self._path, self._owner)
        self._ids: set[str] = set()
        self._has_turned_lanes = False
        self._attribute_kinds: Kinds = {}
        self._maps: weakref.WeakKeyDictionary[Map, tuple[EncodedMap, _native.MapRows]] = weakref.WeakKeyDictionary()
        self._last_own_map: tuple[bytes, _native.MapRows] | None = None
        self._writer: _native.LogsWriter | None = _native.LogsWriter(self._unfinished, name)

    def add(self, scene: Scene) -> None:
        """Checks the scene and writes it. After a ValueError nothing of it is written, and the writer goes on."""
        writer = self._open_writer()
        if not isinstance(scene, Scene):
            raise TypeError(f"got a {type(scene).__name__}; give a rasterfeed.logs.Scene")
        try:
            name = name_of("id", scene.id)
            if name in self._ids:
                raise ValueError("an earlier scene has this id")
            encoded_map, map_rows = self._map_of(scene)
            attributes = Attributes(self._attribute_kinds)
            rows = _native.SceneRows(encode_scene(scene, encoded_map, attributes), map_rows)
        except ValueError as error:
            raise ValueError(f"{self._path}: scene {scene.id!r}: {error}; correct it, or leave it out") from None
        if map_rows.turned_lanes and not self._has_turned_lanes:
            warnings.warn(
                f"{self._path}: scene {scene.id!r}: the boundaries of {map_rows.turned_lanes[0]} run against each "
                "other, so one is turned round, here and in every other such lane; give both in the direction of "
                "travel",
                stacklevel=2,
            )
            self._has_turned_lanes = True
        try:
            writer.append(rows)
        except Exception:
            self._discard()  # Half a scene may be written.
            raise
        self._ids.add(name)
        self._attribute_kinds = attributes.kinds

    def close(self) -> None:
        """Makes the folder appear. A second call does nothing."""
        if self._writer is None and not self._unfinished:
            return
        writer = self._open_writer()
        try:
            writer.finish()
            for folder, _, _ in os.walk(self._unfinished):
                _sync(folder)
        except BaseException:
            self._discard()
            raise
        self._forgotten.detach()
        whole, self._unfinished, self._writer = self._unfinished, "", None
        try:
            os.rename(whole, self._path)
        except OSError as error:
            raise OSError(
                error.errno, f"{self._path}: {error.strerror}; the logs are whole in {whole}, so rename that"
            ) from None
        _sync(os.path.dirname(self._path))

    def __enter__(self) -> Writer:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is None:
            self.close()
        elif self._writer is not None and os.getpid() == self._owner:
            self._discard()

    def _map_of(self, scene: Scene) -> tuple[EncodedMap, _native.MapRows]:
        if scene.map is None:
            encoded = encode_map(scene.lanes, scene.shapes)
            if self._last_own_map is None or self._last_own_map[0] != encoded.features:
                self._last_own_map = encoded.features, _native.MapRows(encoded.features)
            return encoded, self._last_own_map[1]
        if not isinstance(scene.map, Map) or scene.lanes or scene.shapes:
            raise ValueError("map must be a Map, and then takes the place of lanes and shapes")
        if scene.map not in self._maps:
            encoded = encode_map(scene.map.lanes, scene.map.shapes)
            if encoded.lights:
                raise ValueError(f"the map's {encoded.lights[0][0]} has lights, which belong in each scene's signals")
            self._maps[scene.map] = encoded, _native.MapRows(encoded.features)
        return self._maps[scene.map]

    def _open_writer(self) -> _native.LogsWriter:
        if os.getpid() != self._owner:
            raise RuntimeError(f"{self._path}: another process made this writer; give each process its own folder")
        if self._writer is None:
            raise RuntimeError(f"{self._path}: the writer is closed, or has failed; make a new one")
        return self._writer

    def _discard(self) -> None:
        self._forgotten.detach()
        self._writer = None
        shutil.rmtree(self._unfinished, ignore_errors=True)


def _remove_forgotten(unfinished: str, path: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(unfinished, ignore_errors=True)
        warnings.warn(f"{path} was not written: close its Writer, or use it in a `with` block", stacklevel=1)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network disks cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
