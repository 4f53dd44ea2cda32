"""Writes your own logs as a dataset that AgentDataset and EgoDataset open by its path."""

from __future__ import annotations

import multiprocessing.util
import os
import warnings
import weakref

from . import _native
from ._logs.attributes import Attributes, Kinds
from ._logs.fields import name_of
from ._logs.folder import UnfinishedFolder
from ._logs.maps import EncodedMap, MapEncoder
from ._logs.scene import Lane, Map, Scene, Shape, Signal, Track
from ._logs.scenes import encode_scene

__all__ = ["Lane", "Map", "Scene", "Shape", "Signal", "Track", "Writer"]


class Writer:
    """Streams scenes into a new folder, which appears whole at `close`, or not at all.

    A writer that is never closed closes itself when it is collected, or when the program ends. If an exception ends its
    `with` block or the program, the folder does not appear, and a warning says where the scenes so far are stored.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.realpath(os.path.expanduser(path))
        self._folder = UnfinishedFolder(self._path)
        # Unlike weakref's finalizers, this one also runs at the end of a multiprocessing worker.
        multiprocessing.util.Finalize(self, self._folder.settle, exitpriority=0)
        self._ids: set[str] = set()
        self._has_turned_lanes = False
        self._attribute_kinds: Kinds = {}
        self._map_encoder = MapEncoder()
        self._shared_maps: weakref.WeakKeyDictionary[Map, _native.MapRows] = weakref.WeakKeyDictionary()
        self._last_own_map: tuple[bytes, _native.MapRows] | None = None

    def add(self, scene: Scene) -> None:
        """Checks the scene and writes it. After a ValueError nothing of it is written, and the writer goes on."""
        self._folder.require_open()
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
        self._folder.append(rows)
        self._ids.add(name)
        self._attribute_kinds = attributes.kinds

    def close(self) -> None:
        """Makes the folder appear. A second call does nothing, unless the first failed: then it tries again."""
        self._folder.publish()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self._folder.set_aside()

    def _map_of(self, scene: Scene) -> tuple[EncodedMap, _native.MapRows]:
        encoded = self._map_encoder.encode(scene)
        if scene.map is None:
            if self._last_own_map is None or self._last_own_map[0] != encoded.features:
                self._last_own_map = encoded.features, _native.MapRows(encoded.features)
            return encoded, self._last_own_map[1]
        if scene.map not in self._shared_maps:
            self._shared_maps[scene.map] = _native.MapRows(encoded.features)
        return encoded, self._shared_maps[scene.map]
