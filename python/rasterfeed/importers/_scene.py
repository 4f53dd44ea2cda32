"""A scene as arrays, and its bytes for producer/sources/scenario/scenario.h, which checks the values.

It imports nothing else of the package: the Argoverse importer also runs without the compiled module.
"""

from __future__ import annotations

import numbers
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Each in the order of its C++ enum.
_CLASSES = (
    *("not_set", "unknown", "dontcare", "car", "van", "tram", "bus", "truck", "emergency_vehicle", "other_vehicle"),
    *("bicycle", "motorcycle", "cyclist", "motorcyclist", "pedestrian", "animal", "research_dontcare"),
)
_ROLES = ("context", "scored", "focal")
_SHAPES = ("crosswalk", "drivable_area", "lane_centre", "road_line", "road_edge", "speed_bump", "driveway", "stop_sign")
_LIGHTS = ("none", "green", "yellow", "red")
_ABSENT = 0xFFFFFFFF


@dataclass(frozen=True, eq=False)
class Track:
    """One agent through a scene of T frames.

    Args:
        id: unique within its scene.
        agent_class: one of l5kit's labels in lower case, such as "car" or "pedestrian".
        positions: (T, 2), the centre of its box in world metres.
        yaws: (T,), in radians, anticlockwise from the x axis.
        extent: (3,) or (T, 3), its length, width and height in metres.
        valid: (T,) bools. The values of the other frames are not read. By default every frame is valid.
        role: AgentDataset's `tracks` chooses by this.
    """

    id: str | int
    agent_class: str
    positions: ArrayLike
    yaws: ArrayLike
    extent: ArrayLike
    valid: ArrayLike | None = None
    role: Literal["context", "scored", "focal"] = "scored"


@dataclass(frozen=True, eq=False)
class Lane:
    """A lane by its boundaries.

    Args:
        left: (N, 2), in world metres.
        right: (M, 2), in the same direction. If they run against each other, one is turned round, with a warning.
        lights: for each frame "none", "green", "yellow" or "red".
    """

    left: ArrayLike
    right: ArrayLike
    lights: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Shape:
    """A line or a polygon of the map.

    Args:
        kind: "lane_centre", "road_line" and "road_edge" are lines, and the others polygons.
        points: (N, 2), in world metres.
        lights: as a Lane's, and only for a "lane_centre".
    """

    kind: Literal[
        "crosswalk", "drivable_area", "lane_centre", "road_line", "road_edge", "speed_bump", "driveway", "stop_sign"
    ]
    points: ArrayLike
    lights: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """One recording with its map.

    Args:
        id: what `scenario_id` gives back.
        timestamps: (T,) whole nanoseconds, rising.
        tracks: the recording vehicle is one of them.
        lanes: the map's lanes.
        shapes: the rest of the map.
        ego: the id of the recording vehicle's track, which EgoDataset needs.
        present_frame: the last frame of the past. If it is given, the scene's samples are there, else at every frame.
        host: a sample's `host_id`.
    """

    id: str | int
    timestamps: ArrayLike
    tracks: Sequence[Track]
    lanes: Sequence[Lane] = ()
    shapes: Sequence[Shape] = ()
    ego: str | int | None = None
    present_frame: int | None = None
    host: str = ""


def encode(scene: Scene) -> bytes:
    """Raises a ValueError that names the field whose type or shape is wrong."""
    times = _array("timestamps", scene.timestamps, "iu", "whole nanoseconds", (None,))
    if times.dtype == np.uint64 and times.max(initial=0) >= 2**63:
        raise ValueError(f"timestamps has {times.max()}, and must be below 2**63")
    frames = len(times)
    tracks = _members("tracks", scene.tracks, Track)
    names = [name_of(f"tracks[{i}].id", track.id) for i, track in enumerate(tracks)]
    ego = None if scene.ego is None else name_of("ego", scene.ego)
    if ego is not None and ego not in names:
        raise ValueError(f"ego is {ego!r}, and must be the id of a track")
    present = scene.present_frame
    if present is not None and not (isinstance(present, numbers.Integral) and 0 <= present < frames):
        raise ValueError(f"present_frame is {present!r}, and must be one of the {frames} frames, counted from 0")
    shapes = [_lane(f"lanes[{i}]", lane, frames) for i, lane in enumerate(_members("lanes", scene.lanes, Lane))]
    shapes += [_shape(f"shapes[{i}]", one, frames) for i, one in enumerate(_members("shapes", scene.shapes, Shape))]
    head = _text(name_of("id", scene.id)), _text(name_of("host", scene.host)), _rows(times, "<i8")
    marks = struct.pack("<II", _ABSENT if present is None else present, _ABSENT if ego is None else names.index(ego))
    encoded_tracks = [_track(name, track, frames) for name, track in zip(names, tracks)]
    return b"".join((*head, marks, _count(tracks), *encoded_tracks, _count(shapes), *shapes))


def name_of(field: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, numbers.Integral)):
        raise ValueError(f"{field} is {value!r}, and must be a string or a whole number")
    return str(value)


def _track(name: str, track: Track, frames: int) -> bytes:
    field = f"track {name!r}:"
    states = np.empty((frames, 6))
    states[:, :2] = _array(f"{field} positions", track.positions, "iuf", "numbers", (frames, 2))
    states[:, 2] = _array(f"{field} yaws", track.yaws, "iuf", "numbers", (frames,))
    states[:, 3:] = _array(f"{field} extent", track.extent, "iuf", "numbers", (3,), (frames, 3))
    valid = np.ones(frames, bool) if track.valid is None else track.valid
    kept = _array(f"{field} valid", valid, "b", "bools", (frames,)).nonzero()[0]
    labels = _choice(f"{field} agent_class", track.agent_class, _CLASSES), _choice(f"{field} role", track.role, _ROLES)
    return b"".join((_text(name), bytes(labels), _rows(kept, "<u4"), _rows(states[kept], "<f8")))


def _lane(field: str, lane: Lane, frames: int) -> bytes:
    boundaries = _points(f"{field}.left", lane.left), _points(f"{field}.right", lane.right)
    return b"".join((_text(field), b"\0", *boundaries, _lights(field, lane.lights, frames)))


def _shape(field: str, shape: Shape, frames: int) -> bytes:
    kind = 1 + _choice(f"{field}.kind", shape.kind, _SHAPES)
    if shape.lights is not None and shape.kind != "lane_centre":
        raise ValueError(f"{field} is a {shape.kind} with lights, and only a lane or a lane_centre has them")
    points = _points(f"{field}.points", shape.points)
    return b"".join((_text(field), bytes([kind]), points, _count(()), _lights(field, shape.lights, frames)))


def _lights(field: str, lights: Sequence[str] | None, frames: int) -> bytes:
    if lights is None:
        return _count(())
    names = _array(f"{field}.lights", lights, "UO", "names of colours", (frames,)).tolist()
    return _count(names) + bytes(_choice(f"a light of {field}", name, _LIGHTS) for name in names)


def _points(field: str, points: ArrayLike) -> bytes:
    return _rows(_array(field, points, "iuf", "numbers", (None, 2)), "<f8")


def _array(field: str, values: Any, kinds: str, meaning: str, *shapes: tuple[int | None, ...]) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{field} is no array: {error}") from None
    if array.dtype.kind in kinds and array.ndim > 0 and (array.shape in shapes or (None, *array.shape[1:]) in shapes):
        return array
    wanted = " or ".join(str(shape).replace("None", "N") for shape in shapes)
    raise ValueError(f"{field} is {array.dtype} of shape {array.shape}, and must be {meaning} of shape {wanted}")


def _members(field: str, values: Any, kind: type) -> Sequence[Any]:
    if not isinstance(values, Sequence) or not all(isinstance(value, kind) for value in values):
        raise ValueError(f"{field} must be a list of {kind.__name__}")
    return values


def _choice(field: str, value: Any, choices: tuple[str, ...]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{field} is {value!r}, and must be one of {', '.join(choices)}")
    return choices.index(value)


def _count(items: Any) -> bytes:
    return struct.pack("<Q", len(items))


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _count(encoded) + encoded


def _rows(array: NDArray[Any], dtype: str) -> bytes:
    return _count(array) + array.astype(dtype, copy=False).tobytes()
