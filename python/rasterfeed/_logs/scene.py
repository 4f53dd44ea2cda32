"""The classes with which users of `rasterfeed.logs` describe a scene."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Track:
    """One agent through a scene of T frames.

    Args:
        id: unique within its scene.
        agent_class: one of l5kit's labels in lower case, such as "car" or "pedestrian".
        positions: (T, 2), or (T, 3) with z: the centre of its box in world metres.
        yaws: (T,), in radians, anticlockwise from the x axis.
        extent: (3,) or (T, 3), its length, width and height in metres.
        valid: (T,) bools. The values of the other frames are not read. By default every frame is valid,
            unless its position, yaw or extent is masked or missing.
        role: what AgentDataset's `tracks` argument selects by.
        velocities: (T, 2) as measured, in world axes and metres a second. NaN means not known.
        type: your own name for its type, as free text.
        attributes: a bool, int, float or str by name.
        state_attributes: (T,) of one of those types by name.
        route: the ids of the lanes that it is to use, in driving order and each once. Lanes may lie side by side.
            By default its route is matched from its positions, and an empty list means that it has none.
    """

    id: str | int
    agent_class: str
    positions: ArrayLike
    yaws: ArrayLike
    extent: ArrayLike
    valid: ArrayLike | None = None
    role: Literal["context", "scored", "focal"] = "scored"
    velocities: ArrayLike | None = None
    type: str = ""
    attributes: Mapping[str, bool | int | float | str | None] | None = None
    state_attributes: Mapping[str, ArrayLike] | None = None
    route: Sequence[str | int] | None = None


@dataclass(frozen=True, eq=False)
class Lane:
    """A lane by its boundaries. Points are (N, 2), or (N, 3) with z, in world metres.

    Args:
        left: its left boundary.
        right: in the same direction. If the two are opposed, one is reversed, with a warning.
        lights: its signal's state in each frame, as a Signal has them.
        id: unique within its map. Links and signals name it by this.
        type: "freeway", "street", "bike" or "bus".
        centre: its centre line.
        speed_limit: in metres a second.
        left_marking: such as "broken_white". docs/datasets.md lists them.
        turn: "through", "left", "sharp_left", "right", "sharp_right" or "u_turn".
        successors: the ids of lanes, as are the next three. Those lanes need not be in the map.
    """

    left: ArrayLike
    right: ArrayLike
    lights: Sequence[str] | None = None
    id: str | int | None = None
    type: str = "unknown"
    centre: ArrayLike | None = None
    speed_limit: float | None = None
    left_marking: str = "unknown"
    right_marking: str = "unknown"
    in_junction: bool = False
    turn: str = "unknown"
    successors: Sequence[str | int] = ()
    predecessors: Sequence[str | int] = ()
    left_neighbours: Sequence[str | int] = ()
    right_neighbours: Sequence[str | int] = ()


@dataclass(frozen=True, eq=False)
class Shape:
    """A line or a polygon of the map.

    Args:
        kind: "lane_centre", "road_line", "road_edge" and "stop_line" are lines. A "stop_sign" may be one point. The
            others are polygons: "crosswalk", "drivable_area", "speed_bump", "driveway", "sidewalk", "parking_zone" and
            "keep_clear_zone".
        points: (N, 2), or (N, 3) with z, in world metres.
        lights: as for a Lane. Only a "lane_centre" may have this, or `speed_limit` and the fields after it.
        id: unique within its map.
        type: a lane's for a "lane_centre", a marking for a "road_line", and "boundary" or "median" for a "road_edge".
        holes: polygons that are cut out of this one.
        controls: the ids of the lanes that it governs, as a stop sign does.
    """

    kind: str
    points: ArrayLike
    lights: Sequence[str] | None = None
    id: str | int | None = None
    type: str = "unknown"
    holes: Sequence[ArrayLike] = ()
    controls: Sequence[str | int] = ()
    speed_limit: float | None = None
    in_junction: bool = False
    turn: str = "unknown"
    successors: Sequence[str | int] = ()
    predecessors: Sequence[str | int] = ()
    left_neighbours: Sequence[str | int] = ()
    right_neighbours: Sequence[str | int] = ()


@dataclass(frozen=True, eq=False)
class Map:
    """A map that many scenes share. A Writer reads it once, at its first use, so do not change it after that."""

    lanes: Sequence[Lane] = ()
    shapes: Sequence[Shape] = ()


@dataclass(frozen=True, eq=False)
class Signal:
    """The traffic light of one lane through a scene.

    Args:
        lane: the lane's id.
        states: for each frame "green", "yellow" or "red", one of those with "_arrow", "flashing_red",
            "flashing_yellow", "unknown" for a light that was not read, or "none".
        stop_point: (2,) or (3,), where traffic must stop.
    """

    lane: str | int
    states: Sequence[str]
    stop_point: ArrayLike | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """One recording with its map.

    Args:
        id: what `scenario_id` returns.
        timestamps: (T,) whole nanoseconds, rising.
        tracks: all agents, including the ego.
        lanes: the map's lanes.
        shapes: the rest of the map.
        ego: the id of the ego's track, which EgoDataset needs.
        present_frame: the last frame of the past. Samples are taken there, or without it at every frame.
        host: a sample's `host_id`.
        map: a shared Map, in place of `lanes` and `shapes`.
        signals: at most one for each lane.
        attributes: a bool, int, float or str by name.
    """

    id: str | int
    timestamps: ArrayLike
    tracks: Sequence[Track]
    lanes: Sequence[Lane] = ()
    shapes: Sequence[Shape] = ()
    ego: str | int | None = None
    present_frame: int | None = None
    host: str = ""
    map: Map | None = None
    signals: Sequence[Signal] = ()
    attributes: Mapping[str, bool | int | float | str | None] | None = None
