"""An Argoverse 2 scenario's map. A ValueError names the field."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _wire

_LANE_TYPES = {"VEHICLE": "street", "BIKE": "bike", "BUS": "bus"}
MARKINGS = {
    "NONE": "unmarked",
    "SOLID_BLUE": "solid_blue",
    **{
        f"{theirs}_{colour.upper()}": f"{ours}_{colour}"
        for colour in ("white", "yellow")
        for theirs, ours in {
            "DASHED": "broken",
            "SOLID": "solid",
            "DOUBLE_SOLID": "double_solid",
            "DOUBLE_DASH": "double_broken",
            "DASH_SOLID": "broken_solid",
            "SOLID_DASH": "solid_broken",
        }.items()
    },
}
_LINKS = {
    "successors": "successor",
    "predecessors": "predecessor",
    "left_neighbor_id": "left_neighbour",
    "right_neighbor_id": "right_neighbour",
}


def encode_map(content: bytes, lossless: bool) -> bytes:
    """The list of its features: the lanes, then the drivable areas, then the crossings."""
    try:
        root = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is cut or not JSON ({error})") from None
    if isinstance(root, dict):
        root.setdefault("pedestrian_crossings", {})  # A map with none may leave the section out.
    features: list[bytes] = []
    lanes = _elements_of(root, lossless, "lane_segments", "left_lane_boundary", "right_lane_boundary")
    for key, lane, (left, right) in lanes:
        name, parts = f"lanes[{len(features)}]", [_wire.part("left", left), _wire.part("right", right)]
        features.append(_whole_lane(key, name, lane, parts) if lossless else _wire.feature(key, name, "lane", parts))
    areas = _elements_of(root, lossless, "drivable_areas", "area_boundary")
    polygons = [(key, "drivable_area", [_wire.part("outline", outline)]) for key, _, (outline,) in areas]
    for key, _, (first, second) in _elements_of(root, lossless, "pedestrian_crossings", "edge1", "edge2"):
        polygons.append((key, "crosswalk", _crosswalk_parts(first, second)))
    for i, (key, kind, parts) in enumerate(polygons):
        features.append(_wire.feature(key, f"shapes[{i}]", kind, parts))
    return _wire.listed(features)


def _crosswalk_parts(first: NDArray[Any], second: NDArray[Any]) -> list[bytes]:
    """Both edges run the same way, and either may be the left one."""
    along = (first[-1] - first[0]) + (second[-1] - second[0])
    across = (first[0] - second[0]) + (first[-1] - second[-1])
    left, right = (first, second) if along[0] * across[1] > along[1] * across[0] else (second, first)
    outline = np.concatenate([edge.repeat(2 if len(edge) == 1 else 1, axis=0) for edge in (first, second[::-1])])
    return [_wire.part("outline", outline), _wire.part("left", left), _wire.part("right", right)]


def _elements_of(root: Any, with_z: bool, section: str, *fields: str) -> Iterator[tuple[str, Any, list[NDArray[Any]]]]:
    elements = root.get(section) if isinstance(root, dict) else None
    if not isinstance(elements, dict):
        raise ValueError(f"{section} is missing, or is no object")
    for key, element in elements.items():
        lines = [line for field in fields if (line := _line_of(element, field, with_z)) is not None]
        if len(lines) < len(fields):
            raise ValueError(f"{section} {key[:60]!r} must have {' and '.join(fields)}, of points with x and y")
        yield ascii(key)[1:-1], element, lines


def _line_of(element: Any, field: str, with_z: bool) -> NDArray[Any] | None:
    try:
        line = np.array([(point["x"], point["y"]) for point in element[field]])
    except (KeyError, TypeError, ValueError):
        return None
    if line.ndim != 2 or len(line) == 0 or line.dtype.kind not in "if":
        return None
    return np.column_stack([line, [_height_of(point) for point in element[field]]]) if with_z else line


def _height_of(point: dict[str, Any]) -> float:
    z = point.get("z")
    return float(z) if isinstance(z, (int, float)) and abs(z) < 1e8 else np.nan


def _whole_lane(key: str, name: str, lane: dict[str, Any], parts: list[bytes]) -> bytes:
    """A lane with its details. Missing or bad details become unknown, since a raster import ignores them too."""
    centre = _line_of(lane, "centerline", True)
    if centre is not None:
        if not centre[:, 2].any():  # The dataset writes 0 for a centre line's height, wherever its lane lies.
            centre[:, 2] = np.nan
        parts = [*parts, _wire.part("line", centre)]
    links = []
    for field, kind in _LINKS.items():
        ids = lane[field] if isinstance(lane.get(field), list) else [lane.get(field)]
        links += [_wire.link(kind, str(one)) for one in ids if type(one) is int]
    left, right = (MARKINGS.get(str(lane.get(f"{side}_lane_mark_type")), "unknown") for side in ("left", "right"))
    lane_type = _LANE_TYPES.get(str(lane.get("lane_type")), "unknown")
    in_junction = lane.get("is_intersection") is True
    return _wire.feature(key, name, "lane", parts, links, lane_type, (left, right), in_junction=in_junction)
