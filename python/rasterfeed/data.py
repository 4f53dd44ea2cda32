"""l5kit's record types and labels, for code that makes or reads its arrays."""

from __future__ import annotations

from typing import Any

from .importers._names import CLASSES

__all__ = [
    "AGENT_DTYPE",
    "FRAME_DTYPE",
    "PERCEPTION_LABELS",
    "PERCEPTION_LABEL_TO_INDEX",
    "TL_FACE_DTYPE",
    "TL_FACE_LABELS",
    "TL_FACE_LABEL_TO_INDEX",
]

PERCEPTION_LABELS = [
    *(f"PERCEPTION_LABEL_{name.upper()}" for name in CLASSES[:-1]),
    "AVRESEARCH_LABEL_DONTCARE",
]
PERCEPTION_LABEL_TO_INDEX = {label: index for index, label in enumerate(PERCEPTION_LABELS)}
TL_FACE_LABELS = ["ACTIVE", "INACTIVE", "UNKNOWN"]
TL_FACE_LABEL_TO_INDEX = {label: index for index, label in enumerate(TL_FACE_LABELS)}

FRAME_DTYPE: list[Any] = [
    ("timestamp", "<i8"),
    ("agent_index_interval", "<i8", (2,)),
    ("traffic_light_faces_index_interval", "<i8", (2,)),
    ("ego_translation", "<f8", (3,)),
    ("ego_rotation", "<f8", (3, 3)),
]
AGENT_DTYPE: list[Any] = [
    ("centroid", "<f8", (2,)),
    ("extent", "<f4", (3,)),
    ("yaw", "<f4"),
    ("velocity", "<f4", (2,)),
    ("track_id", "<u8"),
    ("label_probabilities", "<f4", (len(PERCEPTION_LABELS),)),
]
TL_FACE_DTYPE: list[Any] = [
    ("face_id", "<U16"),
    ("traffic_light_id", "<U16"),
    ("traffic_light_face_status", "<f4", (len(TL_FACE_LABELS),)),
]
