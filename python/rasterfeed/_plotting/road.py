"""Turns a scene's map and lights into areas and lines, each under the name of its style."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tables import Feature, SceneTables
from .lines import Points, between, dashes, distances_along, middle_of, moved_left, placed, pose_at, zebra

# A lane without boundaries is drawn this wide. That is a little over a real lane, so that neighbours leave no gap.
_LANE_METRES, _BIKE_LANE_METRES = 4.0, 1.6
_LEAST_METRES_FOR_AN_ARROW = 10
_LIT_METRES = 14
_ARROW = np.array([[-0.5, 0.45], [0.3, 0], [-0.5, -0.45]])
_OCTAGON = 1.1 * np.array([[np.cos(angle), np.sin(angle)] for angle in (np.arange(8) + 0.5) * np.pi / 4])
_COLOURS = "green", "yellow", "red"  # If a lane has several lit faces, the later one counts.
_AREA_STYLES = {
    "drivable_area": "road",
    **{kind: kind for kind in ("sidewalk", "driveway", "parking_zone", "keep_clear_zone", "speed_bump", "crosswalk")},
}


class Shapes(NamedTuple):
    areas: dict[str, list[Sequence[Points]]]  # Each area is an outline, followed by its holes.
    lines: dict[str, list[Points]]

    @staticmethod
    def none() -> Shapes:
        return Shapes(defaultdict(list), defaultdict(list))


class Road:
    """The part of a scene's map that reaches into a rectangle, which goes from `least` to `most`."""

    def __init__(self, tables: SceneTables, scene: int, least: Points, most: Points) -> None:
        features = _map_of(tables, scene)
        near = _within(features, least - _LANE_METRES, most + _LANE_METRES)
        self._near, self._lanes = near, {feature.id: feature for feature in near if feature.kind == "lane"}
        # Lyft's signals name faces, which show one colour when lit and control some lanes. Other sources name lanes.
        self._faces = {feature.id: feature.shows for feature in features if feature.kind == "signal_face"}
        self._controlled = defaultdict(list)
        for lane in self._lanes.values():
            for control in lane.linked("control"):
                self._controlled[control].append(lane.id)
        self._signals = tables.signals(scene) if self._lanes and tables._has_details() else None

    def shapes(self) -> Shapes:
        shapes = Shapes.none()
        for feature in self._near:
            if feature.kind == "lane":
                _add_lane(shapes, feature)
            elif feature.kind == "stop_sign":
                shapes.areas["stop_sign"].append([_OCTAGON + np.vstack(_parts(feature)).mean(axis=0)])
            elif feature.kind in _AREA_STYLES and feature.outline is not None:
                rings = [points[:, :2] for points in (feature.outline, *feature.holes)]
                shapes.areas[_AREA_STYLES[feature.kind]].append(rings)
                if feature.kind == "crosswalk":
                    shapes.areas["zebra"] += [[stripe] for stripe in zebra(rings[0])]
                elif feature.kind == "drivable_area":
                    shapes.lines["area_edge"] += [np.vstack([ring, ring[:1]]) for ring in rings]
            elif feature.kind == "road_line" and feature.line is not None:
                _add_marking(shapes, feature.line[:, :2], "solid_white" if feature.type == "unknown" else feature.type)
            elif feature.kind in ("road_edge", "stop_line") and feature.line is not None:
                shapes.lines[feature.kind].append(feature.line[:, :2])
        return shapes

    def lights(self, frame: int) -> Shapes:
        """A bar where each lane with a light begins, or has its stop point, and the start of that lane's course."""
        shapes, lit = Shapes.none(), {}
        for lane, colour, stop_point in sorted(self._lit_lanes(frame), key=lambda light: _COLOURS.index(light[1])):
            lit[lane] = colour, stop_point
        # Lyft's lights also govern the lanes up to a junction and through it. The bar belongs at the junction's edge.
        barless = set()
        for name in lit:
            for following in lit.keys() & self._lanes[name].linked("successor"):
                if self._lanes[following].in_junction:
                    barless.add(following if self._lanes[name].in_junction else name)
        for lane, (colour, stop_point) in lit.items():
            line = _centre_of(self._lanes[lane])
            if line is not None and (lane not in barless or np.isfinite(stop_point).all()):
                along = distances_along(line)
                start = along[np.hypot(*(line - stop_point).T).argmin()] if np.isfinite(stop_point).all() else 0
                shapes.lines[f"{colour}_lane"].append(between(line, start, min(start + _LIT_METRES, along[-1])))
                shapes.lines[f"{colour}_light"].append(placed(np.array([[0, 1.2], [0, -1.2]]), pose_at(line, start)))
        return shapes

    def _lit_lanes(self, frame: int) -> Iterator[tuple[str, str, Points]]:
        if (signals := self._signals) is None:
            return
        for row in np.flatnonzero(signals["frame"] == frame):
            name, state = signals["feature"][row], signals["state"][row]
            lanes, shows = (self._controlled[name], self._faces.get(name, "")) if state == "lit" else ([name], state)
            for colour in _COLOURS:
                if colour in shows:
                    yield from ((lane, colour, signals["stop_point"][row, :2]) for lane in lanes if lane in self._lanes)


def _map_of(tables: SceneTables, scene: int) -> tuple[Feature, ...]:
    try:
        return tables.map(scene)
    except (ValueError, FileNotFoundError) as error:
        if tables.kind != "lyft":
            raise
        # Only Lyft's map is a download of its own, and samples that show no map do without it.
        warnings.warn(f"the scene is drawn without its map: {error}", stacklevel=4)
        return ()


def _parts(feature: Feature) -> list[Points]:
    parts = feature.line, feature.left, feature.right, feature.outline
    return [points[:, :2] for points in parts if points is not None and len(points) > 0]


def _within(features: Sequence[Feature], least: Points, most: Points) -> list[Feature]:
    placed_features = [(feature, parts) for feature in features if (parts := _parts(feature))]
    if not placed_features:
        return []
    points = np.concatenate([points for _, parts in placed_features for points in parts])
    starts = np.cumsum([0, *(sum(map(len, parts)) for _, parts in placed_features)])[:-1]
    reaches: NDArray[Any] = (np.maximum.reduceat(points, starts) >= least) & (
        np.minimum.reduceat(points, starts) <= most
    )
    return [placed_features[row][0] for row in np.flatnonzero(reaches.all(axis=1))]


def _centre_of(lane: Feature) -> Points | None:
    if lane.line is not None:
        return lane.line[:, :2]
    return None if lane.left is None or lane.right is None else middle_of(lane.left[:, :2], lane.right[:, :2])


def _add_lane(shapes: Shapes, lane: Feature) -> None:
    is_tinted = lane.type in ("bike", "bus") and not lane.in_junction  # In a junction, lanes lie across each other.
    style, centre = f"{lane.type}_lane" if is_tinted else "road", _centre_of(lane)
    if lane.left is not None and lane.right is not None:
        shapes.areas[style].append([np.vstack([lane.left[:, :2], lane.right[::-1, :2]])])
        for side, line, marking in ("left", lane.left, lane.left_marking), ("right", lane.right, lane.right_marking):
            changes = [(link.first / 100, link.type) for link in lane.links if link.kind == f"{side}_marking"]
            ends = [start for start, _ in changes] + [distances_along(line[:, :2])[-1]]
            for (start, kind), end in zip([(0.0, marking), *changes], ends):
                _add_marking(shapes, between(line[:, :2], start, end), kind)
    elif lane.outline is not None:
        shapes.areas[style].append([lane.outline[:, :2]])
    elif centre is not None:
        half = (_BIKE_LANE_METRES if lane.type == "bike" else _LANE_METRES) / 2
        shapes.areas[style].append([np.vstack([moved_left(centre, half), moved_left(centre, -half)[::-1]])])
    if centre is not None:
        shapes.lines["lane_centre"].append(centre)
        if (length := distances_along(centre)[-1]) >= _LEAST_METRES_FOR_AN_ARROW and not lane.in_junction:
            shapes.lines["lane_arrow"].append(placed(_ARROW, pose_at(centre, length / 2)))


def _add_marking(shapes: Shapes, line: Points, marking: str) -> None:
    """Markings are named like "broken_solid_yellow", with the left stroke first."""
    *words, colour = marking.split("_")
    if colour == "curb":
        shapes.lines["road_edge"].append(line)
    elif words:
        strokes = {"double": words[1:] * 2, "passing": ["solid", "broken"]}.get(words[0], words)
        for stroke, offset in zip(strokes, [0.0] if len(strokes) == 1 else [0.17, -0.17]):
            moved = moved_left(line, offset)
            shapes.lines[f"{colour}_line"] += dashes(moved) if stroke == "broken" else [moved]
