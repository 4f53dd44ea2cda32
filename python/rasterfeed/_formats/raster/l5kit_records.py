"""Checks the record arrays that l5kit's rasterize() takes, and returns their bytes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data import AGENT_DTYPE, FRAME_DTYPE, TL_FACE_DTYPE

_FRAME, _AGENT, _FACE = np.dtype(FRAME_DTYPE), np.dtype(AGENT_DTYPE), np.dtype(TL_FACE_DTYPE)


def frame_bytes(name: str, frames: Any) -> NDArray[np.uint8]:
    return _as_records(name, frames, _FRAME, ("ego_translation", "ego_rotation")).view(np.uint8)


def agent_bytes(name: str, agents: Any) -> NDArray[np.uint8]:
    needed = ("centroid", "extent", "yaw", "track_id", "label_probabilities")
    return _as_records(name, agents, _AGENT, needed).view(np.uint8)


def active_faces(name: str, faces: Any) -> list[str]:
    records = _as_records(name, faces, _FACE, ("face_id", "traffic_light_face_status"))
    return list(records["face_id"][records["traffic_light_face_status"][:, 0] > 0].tolist())


def _as_records(name: str, values: Any, dtype: np.dtype[Any], needed: tuple[str, ...]) -> NDArray[Any]:
    """Copies the fields by name, because NumPy's own cast would pair them by position."""
    given = np.ascontiguousarray(values).reshape(-1)
    if given.dtype == dtype:
        return given
    records = np.zeros(len(given), dtype)
    for field in dtype.names or () if len(given) > 0 else ():
        if field in (given.dtype.names or ()) and given[field].shape == records[field].shape:
            records[field] = given[field]
        elif field == "velocity":
            records[field] = np.nan
        elif field in needed:
            shape = dtype[field].shape
            raise TypeError(
                f"{name} lacks the field {field}{f' of shape {shape}' if shape else ''}; see rasterfeed.data"
            )
    return records
