"""A map's lanes and shapes as the store's features."""

from __future__ import annotations

import math
import numbers
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._missing import is_missing
from ..importers import _names, _wire
from .fields import array_and_missing, choice_of, members_of, name_of, require_measured
from .scene import Lane, Map, Scene, Shape

_LINES = ("lane_centre", "road_line", "road_edge", "stop_line")
_DRAWN_POLYGONS = ("crosswalk", "drivable_area", "speed_bump", "driveway", "stop_sign")
_OTHER_POLYGONS = ("sidewalk", "parking_zone", "keep_clear_zone")
_TYPES = {"lane_centre": _names.LANE_TYPES, "road_line": _names.MARKINGS, "road_edge": _names.EDGE_TYPES}
_LANE_LINKS = ("successor", "predecessor", "left_neighbour", "right_neighbour")
_MOST_ROUTE_LANES = 4096


class EncodedMap(NamedTuple):
    features: bytes
    lane_ids: frozenset[str]
    lights: list[tuple[str, str, Sequence[str]]]
    """The field, the id and the lights of each lane that has some."""


class MapEncoder:
    """Encodes the maps of scenes. A Map that scenes share is encoded only once."""

    def __init__(self) -> None:
        self._shared: weakref.WeakKeyDictionary[Map, EncodedMap] = weakref.WeakKeyDictionary()

    def encode(self, scene: Scene) -> EncodedMap:
        if scene.map is None:
            return encode_map(scene.lanes, scene.shapes)
        if not isinstance(scene.map, Map) or scene.lanes or scene.shapes:
            raise ValueError("map must be a Map, and then takes the place of lanes and shapes")
        if scene.map not in self._shared:
            encoded = encode_map(scene.map.lanes, scene.map.shapes)
            if encoded.lights:
                raise ValueError(f"the map's {encoded.lights[0][0]} has lights, which belong in each scene's signals")
            self._shared[scene.map] = encoded
        return self._shared[scene.map]


def encode_map(lanes: Sequence[Lane], shapes: Sequence[Shape]) -> EncodedMap:
    features, lane_ids, lights = [], set(), []
    fields_by_id: dict[str, str] = {}
    members = {f"lanes[{i}]": lane for i, lane in enumerate(members_of("lanes", lanes, Lane))}
    members.update({f"shapes[{i}]": shape for i, shape in enumerate(members_of("shapes", shapes, Shape))})
    for field, one in members.items():
        name = field if one.id is None else name_of(f"{field}.id", one.id)
        if not name or fields_by_id.setdefault(name, field) != field:
            raise ValueError(f"{field}.id is {name!r}, and must not be empty or that of another lane or shape")
        features.append(_lane(field, name, one) if isinstance(one, Lane) else _shape(field, name, one))
        if isinstance(one, Lane) or one.kind == "lane_centre":
            lane_ids.add(name)
        if one.lights is not None:
            lights.append((field, name, one.lights))
    return EncodedMap(_wire.listed(features), frozenset(lane_ids), lights)


def route_of(field: str, lanes: Any) -> list[str]:
    """The ids of a stated route's lanes."""
    route = _ids(field, lanes)
    if len(route) > _MOST_ROUTE_LANES:
        raise ValueError(f"{field} has {len(route)} lanes, and must have at most {_MOST_ROUTE_LANES}")
    for lane, count in Counter(route).items():
        if count > 1:
            raise ValueError(f"{field} has {lane!r} {count} times, and must have each lane once")
    return route


def _lane(field: str, name: str, lane: Lane) -> bytes:
    parts = [_part(f"{field}.left", "left", lane.left), _part(f"{field}.right", "right", lane.right)]
    if min(len(_points(field, side)) for side in (lane.left, lane.right)) == 1:
        raise ValueError(f"{field} has 1 points in a boundary, and needs 2")
    if lane.centre is not None:
        parts.append(_part(f"{field}.centre", "line", lane.centre, least_undrawn=2))
    markings = ("unknown", *_names.MARKINGS)
    left = choice_of(f"{field}.left_marking", lane.left_marking, markings)
    right = choice_of(f"{field}.right_marking", lane.right_marking, markings)
    return _lane_feature(field, name, lane, parts, [], (left, right))


def _lane_feature(
    field: str, name: str, lane: Lane | Shape, parts: list[bytes], links: list[bytes], markings: tuple[str, str]
) -> bytes:
    limit = math.nan if lane.speed_limit is None or is_missing(lane.speed_limit) else lane.speed_limit
    if isinstance(limit, bool) or not isinstance(limit, numbers.Real) or limit <= 0 or limit > 1000:
        raise ValueError(f"{field}.speed_limit is {limit!r}, and must be metres a second above 0, or None")
    if not isinstance(lane.in_junction, (bool, np.bool_)):
        raise ValueError(f"{field}.in_junction is {lane.in_junction!r}, and must be True or False")
    for kind in _LANE_LINKS:
        links = links + _links(f"{field}.{kind}s", kind, getattr(lane, f"{kind}s"))
    lane_type = choice_of(f"{field}.type", lane.type, ("unknown", *_names.LANE_TYPES))
    turn = choice_of(f"{field}.turn", lane.turn, _names.TURNS)
    return _wire.feature(name, field, "lane", parts, links, lane_type, markings, limit, turn, bool(lane.in_junction))


def _shape(field: str, name: str, shape: Shape) -> bytes:
    kind = choice_of(f"{field}.kind", shape.kind, (*_DRAWN_POLYGONS, *_LINES, *_OTHER_POLYGONS))
    points = _points(f"{field}.points", shape.points)
    is_line = kind in _LINES or (kind == "stop_sign" and len(points) == 1)
    least_undrawn = 3 if kind in _OTHER_POLYGONS else 2 if kind == "stop_line" else 0
    parts = [_part(f"{field}.points", "line" if is_line else "outline", points, least_undrawn)]
    if not isinstance(shape.holes, (Sequence, np.ndarray)) or (is_line and len(shape.holes) > 0):
        raise ValueError(f"{field}.holes must be a list of polygons, and only a polygon has them")
    parts += [_part(f"{field}.holes[{i}]", "hole", hole, least_undrawn) for i, hole in enumerate(shape.holes)]
    links = _links(f"{field}.controls", "controlled", shape.controls)
    if kind == "lane_centre":
        return _lane_feature(field, name, shape, parts, links, ("unknown", "unknown"))
    given = {"lights": shape.lights is not None, "speed_limit": not is_missing(shape.speed_limit)}
    given.update({"in_junction": shape.in_junction, "turn": shape.turn != "unknown"})
    given.update({f"{link}s": bool(_links(field, link, getattr(shape, f"{link}s"))) for link in _LANE_LINKS})
    for what, is_given in given.items():
        if is_given:
            raise ValueError(f"{field} is a {kind} with {what}, and only a lane or a lane_centre has that")
    shape_type = choice_of(f"{field}.type", shape.type, ("unknown", *_TYPES.get(kind, ())))
    return _wire.feature(name, field, kind, parts, links, shape_type)


def _points(field: str, values: Any) -> NDArray[Any]:
    """A point without its x or y is left out, as where a mask pads lines to one length. A missing z is not known."""
    points, missing = array_and_missing(field, values, "iuf", "numbers", (None, 2), (None, 3))
    return np.where(missing, np.nan, points)[~missing[:, :2].any(axis=1)] if missing.any() else points


def _part(field: str, role: str, values: Any, least_undrawn: int = 0) -> bytes:
    """The store's writer checks only points that are drawn. With `least_undrawn`, this checks the others."""
    points = _points(field, values)
    if least_undrawn and (len(points) < least_undrawn or not (np.abs(points[:, :2]) <= 1e8).all()):
        raise ValueError(f"{field} must have at least {least_undrawn} points, which are finite and not too large")
    if points.shape[1] == 3:
        require_measured(f"the z of {field}", points[:, 2])
    return _wire.part(role, points)


def _links(field: str, kind: str, ids: Any) -> list[bytes]:
    return [_wire.link(kind, one) for one in _ids(field, ids)]


def _ids(field: str, ids: Any) -> list[str]:
    if isinstance(ids, np.ndarray):
        ids = ids.tolist()
    if isinstance(ids, (str, bytes)) or not isinstance(ids, Sequence):
        raise ValueError(f"{field} is {ids!r}, and must be a list of ids")
    return [name_of(f"an id in {field}", one) for one in ids if not is_missing(one)]
