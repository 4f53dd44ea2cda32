"""One of py123d's maps as the store's features."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import shapely
from numpy.typing import NDArray
from py123d.api.map.arrow.arrow_map_api import ArrowMapAPI

from . import _wire
from ._argoverse_map import MARKINGS  # py123d has taken over Argoverse's names.

_LANE_TYPES = {"FREEWAY": "freeway", "SURFACE_STREET": "street", "BIKE_LANE": "bike", "BUS_LANE": "bus"}
_EDGE_TYPES = {"ROAD_EDGE_BOUNDARY": "boundary", "ROAD_EDGE_MEDIAN": "median"}
_KINDS = {"crosswalk": "crosswalk", "walkway": "sidewalk", "speed_bump": "speed_bump"}
# In other datasets the layer generic_drivable holds only what no other layer covers, or nothing.
_HAS_WHOLE_DRIVABLE_AREA = ("av2-sensor", "nuscenes")
_DRAWN_POLYGONS = ("crosswalk", "drivable_area", "speed_bump", "driveway", "stop_sign")
_MOST_POINTS = 1000


class ImportedMap(NamedTuple):
    features: bytes
    lanes_by_group: dict[str, list[str]]


def read_map(path: str) -> ImportedMap:
    try:
        return _Conversion(ArrowMapAPI(path)).result()
    except (pyarrow.ArrowInvalid, shapely.errors.ShapelyError, AssertionError, KeyError, ValueError) as error:
        raise ValueError(f"{os.path.basename(path)} is cut or no map ({type(error).__name__}: {error})") from None
    finally:
        # py123d's caches of map objects belong to the class, and would keep thousands of maps alive.
        for member in vars(ArrowMapAPI).values():
            if hasattr(member, "cache_clear"):
                member.cache_clear()


class _Conversion:
    """Ids are unique only within a layer. So a lane keeps its id, and any other has its layer's name in front."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._has_z = source.map_has_z
        self._pieces: list[bytes] = []

    def result(self) -> ImportedMap:
        groups = list(self._source.get_all_map_objects_in_layer("lane_group"))
        junction_groups = {group.object_id for group in groups if group.intersection_id is not None}
        features = [self._lane(lane, junction_groups) for lane in self._source.get_all_map_objects_in_layer("lane")]
        features += [*self._lines(), *self._polygons()]
        lanes = {str(group.object_id): list(map(str, group.lane_ids)) for group in groups}
        return ImportedMap(_wire.listed(features + self._pieces), lanes)

    def _objects(self, layer: str) -> Iterator[tuple[str, Any]]:
        return ((f"{layer} {one.object_id}", one) for one in self._source.get_all_map_objects_in_layer(layer))

    def _part(self, role: str, points: NDArray[Any]) -> bytes:
        """py123d writes a height of 0 where a map has none."""
        return _wire.part(role, points if self._has_z else points[:, :2])

    def _lane(self, lane: Any, junction_groups: set[int]) -> bytes:
        lines = {"left": lane.left_boundary, "right": lane.right_boundary, "line": lane.centerline}
        neighbours = {"left_neighbour": [lane.left_lane_id], "right_neighbour": [lane.right_lane_id]}
        targets = {"successor": lane.successor_ids, "predecessor": lane.predecessor_ids, **neighbours}
        limit = lane.speed_limit_mps
        return _wire.feature(
            str(lane.object_id),
            "",
            "lane",
            [self._part(role, line.array) for role, line in lines.items()],
            [_wire.link(kind, str(one)) for kind, ids in targets.items() for one in ids if one is not None],
            _LANE_TYPES.get(lane.lane_type.name, "unknown"),
            speed_limit=limit if limit is not None and limit > 0 else math.nan,
            in_junction=lane.lane_group_id in junction_groups,
        )

    def _lines(self) -> Iterator[bytes]:
        for name, line in self._objects("road_line"):
            marking = MARKINGS.get(line.road_line_type.name, "unknown")
            parts = [self._part("line", line.polyline_3d.array)]
            yield _wire.feature(name, "", "road_line", parts, type=marking, is_drawn=marking != "unmarked")
        for name, edge in self._objects("road_edge"):
            parts = [self._part("line", edge.polyline_3d.array)]
            yield _wire.feature(name, "", "road_edge", parts, type=_EDGE_TYPES.get(edge.road_edge_type.name, "unknown"))

    def _polygons(self) -> Iterator[bytes]:
        dataset = self._source.dataset
        is_waymo = dataset.startswith("wod-")  # py123d calls Waymo's driveways car parks.
        kinds = {**_KINDS, "carpark": "driveway" if is_waymo else "parking_zone", "generic_drivable": "drivable_area"}
        if dataset not in _HAS_WHOLE_DRIVABLE_AREA and not is_waymo:
            kinds.update(lane_group="drivable_area", intersection="drivable_area")
            for name, surface in self._objects("carpark"):
                yield self._polygon(f"drivable {name}", "drivable_area", surface)
        for layer, kind in kinds.items():
            for name, surface in self._objects(layer):
                yield self._polygon(name, kind, surface)
        for name, zone in self._objects("stop_zone"):
            links = [_wire.link("controlled", str(lane)) for lane in zone.lane_ids]
            if zone.stop_zone_type.name == "STOP_SIGN":
                yield self._polygon(name, "stop_sign", zone, links)
            else:
                yield _wire.feature(name, "", "stop_line", [self._part("line", zone.outline_3d.array)], links)

    def _polygon(self, name: str, kind: str, surface: Any, links: Sequence[bytes] = ()) -> bytes:
        """A polygon that spans a city is stored whole, and drawn in pieces, of which a sample meets only a few."""
        outline, polygon = surface.outline_3d.array, surface.shapely_polygon
        is_large = max(len(outline), shapely.get_num_coordinates(polygon)) > _MOST_POINTS
        if is_large and kind in _DRAWN_POLYGONS:
            for piece in _pieces_of(shapely.make_valid(shapely.force_2d(polygon))):
                parts = [_wire.part("outline", shapely.get_coordinates(piece.exterior)), *_holes_of(piece)]
                self._pieces.append(_wire.feature(name, "", kind, parts, is_derived=True))
        is_drawn = not is_large and len(np.unique(outline[:, :2], axis=0)) >= 3
        parts = [self._part("outline", outline), *_holes_of(polygon)]
        return _wire.feature(name, "", kind, parts, links, is_drawn=is_drawn)


def _holes_of(polygon: Any) -> list[bytes]:
    return [_wire.part("hole", shapely.get_coordinates(hole)) for hole in polygon.interiors]


def _pieces_of(geometry: Any, depth: int = 0) -> Iterator[Any]:
    """Halves a shape until its polygons are small."""
    if geometry.geom_type != "Polygon":
        for member in getattr(geometry, "geoms", ()):
            yield from _pieces_of(member, depth)
    elif shapely.get_num_coordinates(geometry) > _MOST_POINTS and depth < 40:
        west, south, east, north = geometry.bounds
        x, y = (west + east) / 2, (south + north) / 2
        is_wide = east - west > north - south
        first = shapely.box(west, south, x if is_wide else east, north if is_wide else y)
        second = shapely.box(x if is_wide else west, south if is_wide else y, east, north)
        for half in first, second:
            yield from _pieces_of(geometry.intersection(half), depth + 1)
    elif not geometry.is_empty:
        yield geometry
