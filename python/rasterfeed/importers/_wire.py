"""The bytes of the structs in producer/sources/scenario/scenario.h, which checks the values.

It imports nothing from outside this folder, since the Argoverse importer runs without the compiled module.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _names

ABSENT = 0xFFFFFFFF
NOTHING = bytes(8)
"""An empty list, or an empty text."""

_KINDS, _TYPES, _TURNS, _PARTS, _LINKS = (
    {name: number for number, name in enumerate(names)}
    for names in (_names.KINDS, _names.TYPES, _names.TURNS, _names.PARTS, _names.LINKS)
)
_STATE_DETAIL = np.dtype([("z", "<f8"), ("velocity", "<f4", 2)])
_SIGNAL = np.dtype([("frame", "<u4"), ("light", "<u2"), ("state", "u1"), ("unused", "u1")])


def text(value: str) -> bytes:
    encoded = value.encode()
    return len(encoded).to_bytes(8, "little") + encoded


def listed(items: Sequence[bytes]) -> bytes:
    return len(items).to_bytes(8, "little") + b"".join(items)


def rows(array: NDArray[Any], dtype: Any) -> bytes:
    return len(array).to_bytes(8, "little") + array.astype(dtype, copy=False).tobytes()


def part(role: str, points: NDArray[Any]) -> bytes:
    """The points are (N, 2), or (N, 3) with z."""
    if points.shape[1] == 2:
        return bytes([_PARTS[role]]) + rows(points, "<f8") + NOTHING
    return bytes([_PARTS[role]]) + rows(points[:, :2], "<f8") + rows(points[:, 2], "<f8")


def link(kind: str, target: str) -> bytes:
    return text(target) + struct.pack("<I4iBBH", ABSENT, -1, -1, -1, -1, _LINKS[kind], 0, 0)


def feature(
    id: str,
    name: str,
    kind: str,
    parts: Sequence[bytes],
    links: Sequence[bytes] = (),
    type: str = "unknown",
    markings: tuple[str, str] = ("unknown", "unknown"),
    speed_limit: float = math.nan,
    turn: str = "unknown",
    in_junction: bool = False,
) -> bytes:
    """`name` is what messages call it."""
    numbers = _KINDS[kind], _TYPES[type], _TYPES[markings[0]], _TYPES[markings[1]], _TURNS[turn]
    row = struct.pack("<Qd8B?", 0, speed_limit, *numbers, 0, in_junction, 0, True)
    return b"".join((text(id), text(name), row, listed(parts), listed(links), b"\0"))


def track(
    name: str,
    agent_class: str,
    role: str,
    frames: NDArray[Any],
    states: NDArray[Any],
    z: NDArray[Any] | None = None,
    velocities: NDArray[Any] | None = None,
    type: str = "",
    category: int = -1,
) -> bytes:
    """The arrays have a row for each valid frame. A state is x, y, yaw, length, width and height."""
    details = NOTHING
    if z is not None or velocities is not None:
        table = np.empty(len(frames), _STATE_DETAIL)
        table["z"] = np.nan if z is None else z
        table["velocity"] = np.nan if velocities is None else velocities
        details = rows(table, _STATE_DETAIL)
    labels = bytes((_names.CLASSES.index(agent_class), _names.ROLES.index(role)))
    detail = struct.pack("<ibbBb", -1, -1, category, 0, -1)
    return b"".join(
        (text(name), labels, rows(frames, "<u4"), rows(states, "<f8"), details, NOTHING, text(type), detail)
    )


def light(lane: str, stop_point: Sequence[float]) -> bytes:
    return text(lane) + struct.pack("<3d", *stop_point)


def signals(states: NDArray[Any]) -> bytes:
    """`states` has a row for each light and a column for each frame, and is negative where there is no signal."""
    lights, frames = np.nonzero(states >= 0)
    table = np.zeros(len(frames), _SIGNAL)
    table["frame"], table["light"], table["state"] = frames, lights, states[lights, frames]
    return rows(table, _SIGNAL)


def attribute(name: str, scope: str, type: str, values: NDArray[np.int64], words: Sequence[str] = ()) -> bytes:
    kind = bytes((_names.SCOPES.index(scope), _names.ATTRIBUTE_TYPES.index(type)))
    return b"".join((text(name), kind, rows(values, "<i8"), listed([text(word) for word in words])))


def scenario(
    name: str,
    host: str,
    timestamps: NDArray[Any],
    present: int | None,
    ego_track: int | None,
    tracks: Sequence[bytes],
    lights: Sequence[bytes] = (),
    signals: bytes = NOTHING,
    attributes: Sequence[bytes] = (),
) -> bytes:
    """All but its features, whose list must follow. Every frame is a key frame, and nothing has been corrected."""
    marks = struct.pack("<IIB", ABSENT if present is None else present, ABSENT if ego_track is None else ego_track, 1)
    head = text(name), text(host), rows(timestamps, "<i8"), marks
    return b"".join((*head, listed(tracks), listed(lights), signals, listed(attributes), NOTHING * 3))
