"""The agents of one scene over time, with the ego as a track like any other."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..importers._names import CLASSES
from ..tables import SceneTables

EGO_ID = -1
_LYFT_EGO_EXTENT = 4.87, 1.85, 1.8


class Tracks:
    """The states in the frames `first` to `last`, as arrays of (tracks, frames). An absent state is NaN."""

    def __init__(self, tables: SceneTables, scene: int, first: int, last: int, least_probability: float) -> None:
        tracks, states = tables.tracks(scene, details=False), tables.states(scene, details=False)
        states = {key: column[(states["frame"] >= first) & (states["frame"] <= last)] for key, column in states.items()}
        ego_track = int(tables.scenes(scene)["ego_track"][0])
        seen, rows = np.unique(states["track"], return_inverse=True)
        shape = len(seen) + 1, last + 1 - first  # The last row is for Lyft's ego, which is no track.
        self.first = first
        self.ids = np.append(tracks["track_id"][seen], EGO_ID)
        self.poses, self.extents = np.full((*shape, 3), np.nan), np.zeros((*shape, 3), np.float32)
        self.classes, self.is_probable = np.full(shape, CLASSES.index("car"), np.int8), np.ones(shape, bool)
        at = rows, states["frame"] - first
        self.poses[at], self.extents[at] = np.column_stack([states["position"], states["yaw"]]), states["extent"]
        self.classes[at] = states["agent_class"]
        self.is_probable[at] = states["probability"] > np.float32(least_probability)
        self.ego = int(np.searchsorted(seen, ego_track)) if ego_track in seen else len(seen)
        if tables.kind == "lyft":
            frames = tables.frames(scene)
            self.poses[-1] = np.column_stack([frames["ego_position"], frames["ego_yaw"]])[first : last + 1]
            self.extents[-1] = _LYFT_EGO_EXTENT

    def row_of(self, track_id: int) -> int | None:
        rows = [self.ego] if track_id == EGO_ID else np.flatnonzero(self.ids == track_id)
        return int(rows[0]) if len(rows) > 0 else None

    def path(self, row: int, first: int, last: int) -> NDArray[Any]:
        return self.poses[row, first - self.first : last + 1 - self.first, :2]
