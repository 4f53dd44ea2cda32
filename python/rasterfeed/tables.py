"""Reads the scenes and maps of any source, as they are stored."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import as_index
from ._data.datasets import Dataset
from ._tables.features import Feature, Link, as_recorded, read_features
from ._tables.stores import Stores, named, owners_of, places_in, read_attributes
from .importers import _names, _rows
from .importers._registry import encode_importers

__all__ = ["Feature", "Link", "SceneTables"]

Table = dict[str, NDArray[Any]]


class SceneTables:
    """The scenes of one source as tables. docs/datasets.md lists their columns.

    A table is a dict of arrays that have one length. A method takes one scene's number, or the range from `start` up to
    `stop`. The first call that needs data which rasters do not use reads the source again, and caches that data.

    Args:
        path: the path of one source, as for a dataset.
        data_root: the data folder, as for a dataset.
        skip_broken: leaves broken scenarios out, as a dataset does.
    """

    def __init__(
        self, path: str | os.PathLike[str], data_root: str | os.PathLike[str] | None = None, skip_broken: bool = False
    ) -> None:
        if not isinstance(path, (str, os.PathLike)):
            raise TypeError(f"path is a {type(path).__name__}; give one source's path, or call SceneTables.of(dataset)")
        python = os.environ.get("RASTERFEED_PYTHON") or sys.executable or ""
        root = os.path.expanduser(data_root or "")
        columns = _native.SourceColumns.open(root, os.path.expanduser(path), skip_broken, python, encode_importers())
        self._start(Stores(columns, root if not root or re.match(r"\w+:/", root) else os.path.abspath(root)))

    @classmethod
    def of(cls, dataset: Dataset, source: int | None = None) -> SceneTables:
        """The whole source that a dataset is made of, with the same `scene_index`. A join needs `source`."""
        if not isinstance(dataset, Dataset):
            raise TypeError(f"got a {type(dataset).__name__}; give one of rasterfeed's datasets")
        if source is None and dataset._samples.joins_different_sources():
            raise ValueError("this dataset joins several sources, and each has its own tables; give source=")
        source = 0 if source is None else as_index("source", source)
        columns = _native.SourceColumns(dataset._samples, source)
        tables = cls.__new__(cls)
        tables._start(Stores(columns, dataset._spec.locations[source].data_root))
        return tables

    def _start(self, stores: Stores) -> None:
        self._stores = stores
        self._length = (stores.count("scenes", "scene_frames", np.int64) or 1) - 1
        self._has_names = stores.count("scenes", "scene_name", np.int64) is not None
        self._last_map: tuple[int, tuple[Feature, ...]] = -1, ()

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<SceneTables of {len(self)} {self.kind} scenes>"

    def __reduce__(self) -> Any:
        raise TypeError("SceneTables cannot be pickled; make one in each process")

    @property
    def kind(self) -> str:
        """One of "lyft", "waymo", "argoverse", "scenarionet", "py123d" and "logs", or the name of your importer."""
        return self._stores.importer

    @functools.cached_property
    def ids(self) -> list[str]:
        """Each scene's `scenario_id`."""
        return list(self._ids(0, len(self)))

    def scenes(self, start: int, stop: int | None = None) -> Table:
        start, stop = self._range(start, stop)
        hosts = self._stores.read("scenes", "scene_host", "S70", start, stop).tolist()
        table = {
            "id": self._ids(start, stop),
            "host": np.array([host.decode(errors="backslashreplace") for host in hosts], object),
            "frames": np.diff(self._stores.starts("scenes", "scene_frames", start, stop)),
        }
        for key, column in ("present_frame", "scene_present"), ("ego_track", "scene_ego_track"):
            table[key] = np.full(stop - start, -1, np.int64)
            if self._has_names:
                table[key][:] = self._stores.read("scenes", column, "<i4", start, stop)
        return table

    def frames(self, start: int, stop: int | None = None) -> Table:
        start, stop = self._range(start, stop)
        rows = self._stores.starts("scenes", "scene_frames", start, stop)
        ego = self._stores.rows_for("scenes", "frame_ego", ("<f8", 4), rows)
        key_steps = np.ones(stop - start, np.uint8)
        if self._stores.count("scenes", "scene_key_step", np.uint8) is not None:
            key_steps = self._stores.read("scenes", "scene_key_step", np.uint8, start, stop)
        return {
            "scene": owners_of(rows, start),
            "frame": places_in(rows),
            "interpolated": places_in(rows) % np.maximum(key_steps, 1).repeat(np.diff(rows)) != 0,
            "timestamp": self._stores.rows_for("scenes", "frame_timestamp", np.int64, rows),
            "ego_position": ego[:, :2],
            "ego_z": np.full(len(ego), np.nan) if self._has_names else ego[:, 2],
            "ego_yaw": ego[:, 3],
        }

    def tracks(self, start: int, stop: int | None = None, *, details: bool = True) -> Table:
        """The tracks, in the source's order. Without `details`, only the columns that rasters use too."""
        start, stop = self._range(start, stop)
        stores = self._stores
        rows = stores.starts("scenes", "scene_tracks", start, stop)
        table = self._track_names(start, stop)
        if not details:
            return {**table, "agent_class": self._first_classes(start, stop, rows)}
        if self._has_names and self._has_details():
            detail = stores.rows_for("details", "track_detail", _rows.TRACK_DETAIL, rows)
            table["type"] = stores.texts_for("details", "track_type", rows)
        else:
            detail = np.array([(-1, -1, -1, False, -1)], _rows.TRACK_DETAIL).repeat(len(table["id"]))
            detail["agent_class"] = self._first_classes(start, stop, rows)
            table["type"] = np.full(len(table["id"]), "", object)
        return {**table, **{key: detail[key] for key in _rows.TRACK_DETAIL.names or ()}}

    def states(self, start: int, stop: int | None = None, *, details: bool = True) -> Table:
        """The valid states, frame by frame. Without `details`, z and the velocity are left out."""
        start, stop = self._range(start, stop)
        stores = self._stores
        frames = stores.starts("scenes", "scene_frames", start, stop)
        rows = stores.starts_for("scenes", "frame_agents", frames)
        table = {
            "scene": owners_of(frames, start).repeat(np.diff(rows)),
            "frame": places_in(frames).repeat(np.diff(rows)),
            "track": stores.rows_for("scenes", "agent_track", "<u4", rows).astype(np.int64),
            "position": stores.rows_for("scenes", "agent_centroid", ("<f8", 2), rows),
            "yaw": stores.rows_for("scenes", "agent_yaw", "<f4", rows),
            "extent": stores.rows_for("scenes", "agent_extent", ("<f4", 3), rows),
            "agent_class": stores.rows_for("scenes", "agent_class", "i1", rows),
            "probability": stores.rows_for("scenes", "agent_probability", "<f4", rows),
        }
        if details:
            stores.need(details=True)
            for key, dtype in ("z", np.dtype("<f8")), ("velocity", np.dtype(("<f4", 2))):
                if stores.count("details", f"agent_{key}", dtype) is None:
                    table[key] = np.full((len(table["yaw"]), *dtype.shape), np.nan, dtype.base)
                else:
                    table[key] = stores.rows_for("details", f"agent_{key}", dtype, rows)
        return table

    def raw_states(self, start: int, stop: int | None = None) -> Table:
        """The file's original values, for states that the importer corrected and invalid states that hold data."""
        start, stop = self._range(start, stop)
        self._stores.need(details=self._has_names)
        column = "raw_state" if self.kind == "waymo" else "recorded_state"
        rows, raw = self._stores.optional_runs("details", column, _rows.RAW_STATE, start, stop)
        return {
            "scene": owners_of(rows, start),
            **{key: raw[key].astype(np.int64) for key in ("track", "frame")},
            "valid": raw["valid"] != 0,
            **{key: raw[key] for key in ("position", "z", "yaw", "extent", "velocity")},
        }

    def track_summaries(self, start: int, stop: int | None = None) -> Table:
        """What ScenarioNet's files that name no tracks to predict say of each track's whole life, future included."""
        start, stop = self._range(start, stop)
        stores = self._stores
        stores.need(details=self._has_names)
        rows, summaries = stores.optional_runs("details", "recorded_track", _rows.RECORDED_TRACK, start, stop)
        scenes = owners_of(rows)
        tracks = stores.starts("scenes", "scene_tracks", start, stop)
        track_ids = stores.rows_for("scenes", "track_id", np.int64, tracks if len(scenes) else tracks[:1])
        return {
            "scene": scenes + start,
            "track_id": track_ids[tracks[scenes] - tracks[0] + summaries["track"]],
            **{key: summaries[key] for key in _rows.RECORDED_TRACK.names or ()},
        }

    def mixed_labels(self, start: int, stop: int | None = None) -> Table:
        """Lyft's states whose `label_probabilities` are not a single 1. `states` has only their likeliest class."""
        start, stop = self._range(start, stop)
        rows, mixed = np.zeros(1, np.int64), np.zeros(0, _rows.MIXED_LABELS)
        if self.kind == "lyft" and self._has_details():
            rows = self._stores.starts("details", "scene_mixed_labels", start, stop)
            mixed = self._stores.rows_for("details", "mixed_labels", _rows.MIXED_LABELS, rows)
        return {
            "scene": owners_of(rows, start),
            **{key: mixed[key].astype(np.int64) for key in ("frame", "track")},
            "label_probabilities": mixed["label_probabilities"],
        }

    def signals(self, start: int, stop: int | None = None) -> Table:
        """The traffic lights' states in each frame. `feature` is the id of a lane, or for Lyft that of a face."""
        start, stop = self._range(start, stop)
        stores = self._stores
        if not self._has_details():
            raise ValueError("logs of version 1 keep their lights only as they are drawn; write them again")
        frames = stores.starts("scenes", "scene_frames", start, stop)
        rows = stores.starts_for("details", "frame_signals", frames)
        signals = stores.rows_for("details", "signal", _rows.SIGNAL, rows)
        scenes = owners_of(frames).repeat(np.diff(rows))
        lights = stores.starts("details", "scene_lights", start, stop)
        places = lights[scenes] - lights[0] + signals["light"]
        stop_points = stores.rows_for("details", "light", _rows.LIGHT, lights)["stop_point"]
        corrected, recorded = stores.optional_runs("details", "recorded_light", _rows.LIGHT, start, stop)
        raw_stop_points = stop_points.copy()
        raw_stop_points[(np.diff(corrected) > 0).repeat(np.diff(lights))] = recorded["stop_point"]
        return {
            "scene": scenes + start,
            "frame": places_in(frames).repeat(np.diff(rows)),
            "feature": stores.texts_for("details", "light_id", lights)[places],
            "state": named(signals["state"], _names.SIGNALS),
            "stop_point": stop_points[places],
            "raw_stop_point": raw_stop_points[places],
        }

    def attributes(self, scene: int, of: Literal["scene", "track", "state"] = "scene") -> dict[str, Any]:
        """Attributes by name: the scene's values, or masked arrays with the rows of its `tracks` or `states`."""
        scene, _ = self._range(scene, None)
        if of not in _names.SCOPES:
            raise ValueError(f"of is {of!r}; give one of {', '.join(_names.SCOPES)}")
        self._stores.need(details=self._has_names)
        found = read_attributes(self._stores, scene, of)
        return {name: values.tolist()[0] for name, values in found.items()} if of == "scene" else found

    def map(self, scene: int) -> tuple[Feature, ...]:
        """The features of the scene's map, in the source's order."""
        scene, _ = self._range(scene, None)
        self._stores.need(features=True)
        number = 0
        if self._stores.count("features", "scene_map", "<u4") is not None:
            number = int(self._stores.read("features", "scene_map", "<u4", scene, scene + 1)[0])
        last = self._last_map
        if last[0] != number:
            last = self._last_map = number, read_features(self._stores, number)
        return last[1]

    def raw_map(self, scene: int) -> tuple[Feature, ...]:
        """The features of the scene's map as the file describes them, without the importer's corrections."""
        scene, _ = self._range(scene, None)
        return as_recorded(self.map(scene), self._stores, scene)

    def _range(self, start: int, stop: int | None) -> tuple[int, int]:
        start = as_index("scene", start)
        if stop is None and not -len(self) <= start < len(self):
            raise IndexError(f"there is no scene {start}; the source has {len(self)}")
        if stop is None:
            return start % len(self), start % len(self) + 1
        stop = as_index("stop", stop)
        if not 0 <= start <= stop <= len(self):
            raise IndexError(f"the scenes from {start} up to {stop} are no range among the source's {len(self)}")
        return start, stop

    def _ids(self, start: int, stop: int) -> NDArray[Any]:
        if self._has_names:
            return self._stores.texts("scenes", "scene_name", start, stop)
        return np.arange(start, stop).astype(str).astype(object)

    def _track_names(self, start: int, stop: int) -> Table:
        """The columns of `tracks` for which no state is read."""
        stores = self._stores
        rows = stores.starts("scenes", "scene_tracks", start, stop)
        track_ids = stores.rows_for("scenes", "track_id", np.int64, rows)
        table = {"scene": owners_of(rows, start), "track": places_in(rows), "track_id": track_ids}
        if self._has_names:
            table["id"] = stores.texts_for("scenes", "track_name", rows)
            table["role"] = stores.rows_for("scenes", "track_role", "u1", rows)
        else:
            table["id"] = track_ids.view(np.uint64).astype(str).astype(object)
            table["role"] = np.zeros(len(track_ids), np.uint8)
        return table

    def _has_details(self) -> bool:
        """Whether the source has a store of details. Logs of version 1 have none."""
        self._stores.need(details=True)
        return self._stores.count("details", "frame_signals", np.int64) is not None

    def _first_classes(self, start: int, stop: int, tracks: NDArray[np.int64]) -> NDArray[np.int8]:
        """Each track's class in its first state, or -1."""
        rows = self._stores.starts("scenes", "scene_agents", start, stop)
        places = (tracks[:-1] - tracks[0]).repeat(np.diff(rows))
        places += self._stores.rows_for("scenes", "agent_track", "<u4", rows)
        first = np.full(tracks[-1] - tracks[0], len(places))
        np.minimum.at(first, places, np.arange(len(places)))
        return np.append(self._stores.rows_for("scenes", "agent_class", "i1", rows), np.int8(-1))[first]
