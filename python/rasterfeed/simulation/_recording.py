"""What l5kit reads of a recorded scene beyond what is drawn: labels' probabilities, velocities and lights' faces."""

from __future__ import annotations

import numpy as np

from ..data import TL_FACE_DTYPE
from ..tables import SceneTables
from ._arrays import Array


def fill_in_recorded(tables: SceneTables, scene: int, records: Array, rows: Array, frames: Array) -> None:
    """Gives these rows of AGENT_DTYPE records, which lie in these frames, their recorded velocity and labels."""
    track_ids = tables.tracks(scene, details=False)["track_id"]
    order = np.argsort(track_ids)
    tracks = order[np.searchsorted(track_ids, records["track_id"][rows].view(np.int64), sorter=order)]
    keys = frames * len(order) + tracks
    for table, field in (tables.states(scene), "velocity"), (tables.mixed_labels(scene), "label_probabilities"):
        stored, firsts = np.unique(table["frame"] * len(order) + table["track"], return_index=True)
        found = np.isin(keys, stored)
        records[field][rows[found]] = table[field][firsts[np.searchsorted(stored, keys[found])]]


def recorded_faces(tables: SceneTables, scene: int, frames: Array) -> tuple[Array, Array]:
    """Lyft's faces up to the last of these frames as TL_FACE_DTYPE, and each frame's offset. Others have none."""
    if tables.kind != "lyft":
        return np.zeros(0, TL_FACE_DTYPE), np.zeros_like(frames)
    signals = tables.signals(scene)
    starts = np.searchsorted(signals["frame"], frames)
    rows = slice(starts[0], starts[-1])
    faces = np.zeros(starts[-1] - starts[0], TL_FACE_DTYPE)
    faces["face_id"] = signals["feature"][rows]
    faces["traffic_light_face_status"] = signals["state"][rows, np.newaxis] == ["lit", "dark", "unknown"]
    return faces, starts - starts[0]
