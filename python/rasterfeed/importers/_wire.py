"""Serialises the structs of producer/sources/scenario/scenario.h. The C++ side checks the values.

This module imports nothing from outside this folder, since our own importers run without the compiled module.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _names, _rows

ABSENT = 0xFFFFFFFF
NOTHING = bytes(8)
"""An empty list, or an empty text."""

_KINDS, _TYPES, _TURNS, _PARTS, _LINKS = (
    {name: number for number, name in enumerate(names)}
    for names in (_names.KINDS, _names.TYPES, _names.TURNS, _names.PARTS, _names.LINKS)
)
_STATE_DETAIL = np.dtype([("z", "<f8"), ("velocity", "<f4", 2)], align=True)
_FRAME_SIGNAL = np.dtype([("frame", "<u4"), ("signal", _rows.SIGNAL)], align=True)


@functools.lru_cache(maxsize=1024)  # Most links and features of a map share a few distinct rows.
def _row(dtype: np.dtype[Any], **fields: Any) -> bytes:
    """One struct. Its padding and the fields that are not given are zeros, so that equal maps have equal bytes."""
    row = np.zeros((), dtype)
    for name, value in fields.items():
        row[name] = value
    return row.tobytes()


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
    return text(target) + _row(_rows.LINK, target=ABSENT, places=-1, kind=_LINKS[kind])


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
    is_drawn: bool = True,
    is_derived: bool = False,
) -> bytes:
    """`name` is the feature's name in error messages. Derived features are only drawn, and come last in a map."""
    row = _row(
        _rows.FEATURE,
        speed_limit=float(speed_limit),
        kind=_KINDS[kind],
        type=_TYPES[type],
        left_marking=_TYPES[markings[0]],
        right_marking=_TYPES[markings[1]],
        turn=_TURNS[turn],
        flags=_rows.IN_JUNCTION if in_junction else 0,
    )
    return b"".join((text(id), text(name), row, bytes([is_drawn]), listed(parts), listed(links), bytes([is_derived])))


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
    route: Sequence[str] | None = None,
) -> bytes:
    """The arrays have a row for each valid frame. A state is x, y, yaw, length, width and height."""
    details = NOTHING
    if z is not None or velocities is not None:
        table = np.empty(len(frames), _STATE_DETAIL)
        table["z"] = np.nan if z is None else z
        table["velocity"] = np.nan if velocities is None else velocities
        details = rows(table, _STATE_DETAIL)
    labels = bytes((_names.CLASSES.index(agent_class), _names.ROLES.index(role)))
    detail = _row(_rows.TRACK_DETAIL, predict_order=-1, difficulty=-1, category=category, agent_class=-1)
    lanes = NOTHING if route is None else listed([text(lane) for lane in route or [""]])
    return b"".join(
        (text(name), labels, rows(frames, "<u4"), rows(states, "<f8"), details, NOTHING, text(type), detail, lanes)
    )


def raw_states(
    track: int, frames: NDArray[Any], states: NDArray[Any], z: NDArray[Any] | None, velocities: NDArray[Any] | None
) -> NDArray[Any]:
    """A track's states as its file has them, for a scenario's `recorded_states`. The arrays are as for `track`."""
    table = np.zeros(len(frames), _rows.RAW_STATE)
    table["track"], table["frame"], table["valid"] = track, frames, 1
    table["position"], table["yaw"], table["extent"] = states[:, :2], states[:, 2], states[:, 3:]
    table["z"] = np.nan if z is None else z
    table["velocity"] = np.nan if velocities is None else velocities
    return table


def light(lane: str, stop_point: Sequence[float]) -> bytes:
    return text(lane) + np.array(stop_point, "<f8").tobytes()


def signals(states: NDArray[Any]) -> bytes:
    """`states` has a row for each light and a column for each frame, and is negative where there is no signal."""
    lights, frames = np.nonzero(states >= 0)
    table = np.zeros(len(frames), _FRAME_SIGNAL)
    table["frame"], table["signal"]["light"], table["signal"]["state"] = frames, lights, states[lights, frames]
    return rows(table, _FRAME_SIGNAL)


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
    recorded_states: Sequence[NDArray[Any]] = (),
) -> bytes:
    """A scenario without its features, which the caller appends. All frames are key frames."""
    places = np.array([ABSENT if place is None else place for place in (present, ego_track)], "<u4")
    key_frame_step = b"\1"
    head = text(name), text(host), rows(timestamps, "<i8"), places.tobytes(), key_frame_step
    recorded = sum(map(len, recorded_states)).to_bytes(8, "little"), *(one.tobytes() for one in recorded_states)
    return b"".join((*head, listed(tracks), listed(lights), signals, listed(attributes), *recorded, NOTHING * 3))
