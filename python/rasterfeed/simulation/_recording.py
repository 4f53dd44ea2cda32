"""What l5kit reads of a recorded scene beyond what is drawn: labels' probabilities, velocities and lights' faces."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data import PERCEPTION_LABEL_TO_INDEX, TL_FACE_DTYPE
from ..tables import SceneTables

Array = NDArray[Any]
CAR = PERCEPTION_LABEL_TO_INDEX["PERCEPTION_LABEL_CAR"]


class RecordedScene:
    """One scene's recorded data. Frames count from the scene's start."""

    def __init__(self, tables: SceneTables, scene: int) -> None:
        self._tables = tables
        self._scene = scene

    @cached_property
    def car_probabilities(self) -> dict[int, dict[int, float]]:
        """By frame and track id, for the few agents that may be a car or something else."""
        mixed = self._tables.mixed_labels(self._scene)
        columns = mixed["frame"], self._track_ids[mixed["track"]], mixed["label_probabilities"][:, CAR]
        by_frame: dict[int, dict[int, float]] = {}
        for frame, track_id, probability in zip(*(column.tolist() for column in columns)):
            if probability > 0:
                by_frame.setdefault(frame, {})[track_id] = probability
        return by_frame

    def fill_in(self, records: Array, rows: Array, frames: Array) -> None:
        """Gives these rows of AGENT_DTYPE records, which lie in these frames, their recorded velocity and labels."""
        order = np.argsort(self._track_ids)
        tracks = order[np.searchsorted(self._track_ids, records["track_id"][rows].view(np.int64), sorter=order)]
        keys = frames * len(order) + tracks
        states, mixed = self._tables.states(self._scene), self._tables.mixed_labels(self._scene)
        for table, field in (states, "velocity"), (mixed, "label_probabilities"):
            stored, firsts = np.unique(table["frame"] * len(order) + table["track"], return_index=True)
            found = np.isin(keys, stored)
            records[field][rows[found]] = table[field][firsts[np.searchsorted(stored, keys[found])]]

    def faces(self, first_frame: int, end_frame: int) -> tuple[Array, Array]:
        """Lyft's faces in these frames as TL_FACE_DTYPE, with each frame's offset. Other sources have none."""
        frames = np.arange(first_frame, end_frame + 1)
        if self._tables.kind != "lyft":
            return np.zeros(0, TL_FACE_DTYPE), np.zeros_like(frames)
        signals = self._tables.signals(self._scene)
        starts = np.searchsorted(signals["frame"], frames)
        rows = slice(starts[0], starts[-1])
        faces = np.zeros(starts[-1] - starts[0], TL_FACE_DTYPE)
        faces["face_id"] = signals["feature"][rows]
        faces["traffic_light_face_status"] = signals["state"][rows, np.newaxis] == ["lit", "dark", "unknown"]
        return faces, starts - starts[0]

    @cached_property
    def _track_ids(self) -> Array:
        return self._tables.tracks(self._scene, details=False)["track_id"]
