"""A stored map as Python objects."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..importers import _names, _rows
from .stores import Stores, named


class Link(NamedTuple):
    """A link from one map feature to another. docs/datasets.md explains each kind.

    Attributes:
        target: an id, which the map may lack. A change of marking has None.
        first, last: the points of this lane between which the link holds, or -1.
        target_first, target_last: the same on a neighbour.
        type: the marking of a boundary.
    """

    kind: str
    target: str | None
    first: int
    last: int
    target_first: int
    target_last: int
    type: str


@dataclass(frozen=True, eq=False)
class Feature:
    """One feature of a map, as its source has it. Points are (N, 3) in world metres, with NaN for an unknown z.

    Attributes:
        speed_limit: in metres a second.
        shows: for one of Lyft's signal faces, what it means when lit.
        on_route: whether the map marks the lane as part of the ego's route, as ScenarioNet's nuPlan does.
        line: a lane's centre line, the points of a road line or an edge, or the one point of a stop sign.
        left, right: a lane's boundaries, or the two edges along which one of Argoverse's crosswalks is walked.
    """

    id: str
    kind: str
    type: str
    speed_limit: float | None = field(repr=False)
    left_marking: str = field(repr=False)
    right_marking: str = field(repr=False)
    turn: str = field(repr=False)
    shows: str = field(repr=False)
    in_junction: bool = field(repr=False)
    interpolating: bool = field(repr=False)
    line: NDArray[np.float64] | None = field(repr=False)
    left: NDArray[np.float64] | None = field(repr=False)
    right: NDArray[np.float64] | None = field(repr=False)
    outline: NDArray[np.float64] | None = field(repr=False)
    holes: tuple[NDArray[np.float64], ...] = field(repr=False)
    links: tuple[Link, ...] = field(repr=False)
    on_route: bool = field(default=False, repr=False)

    def linked(self, kind: str) -> list[str]:
        """The ids that its links of one kind lead to, such as "successor"."""
        if kind not in _names.LINKS:
            raise ValueError(f"{kind!r} is no kind of link; name one of {', '.join(_names.LINKS)}")
        return [link.target for link in self.links if link.kind == kind and link.target is not None]


def read_features(stores: Stores, number: int) -> tuple[Feature, ...]:
    rows = stores.starts("features", "map_features", number, number + 1)
    ids = stores.texts_for("features", "id", stores.starts("features", "map_ids", number, number + 1)).tolist()
    table = stores.rows_for("features", "feature", _rows.FEATURE, rows)
    kinds, turns = named(table["kind"], _names.KINDS), named(table["turn"], _names.TURNS)
    types, lefts, rights = (named(table[key], _names.TYPES) for key in ("type", "left_marking", "right_marking"))
    shows, limits, flags = named(table["shows"], _names.SIGNALS), table["speed_limit"].tolist(), table["flags"].tolist()
    features = []
    for i, (parts, links) in enumerate(zip(_parts_of(stores, rows), _links_of(stores, rows, ids))):
        only = dict(parts)
        features.append(
            Feature(
                id=ids[i],
                kind=kinds[i],
                type=types[i],
                speed_limit=None if math.isnan(limits[i]) else limits[i],
                left_marking=lefts[i],
                right_marking=rights[i],
                turn=turns[i],
                shows=shows[i],
                in_junction=bool(flags[i] & _rows.IN_JUNCTION),
                interpolating=bool(flags[i] & _rows.INTERPOLATING),
                line=only.get("line"),
                left=only.get("left"),
                right=only.get("right"),
                outline=only.get("outline"),
                holes=tuple(points for role, points in parts if role == "hole"),
                links=tuple(links),
                on_route=bool(flags[i] & _rows.ON_ROUTE),
            )
        )
    return tuple(features)


def as_recorded(features: tuple[Feature, ...], stores: Stores, scene: int) -> tuple[Feature, ...]:
    """Undoes the importer's corrections of a scene's map."""
    restored = list(features)
    _, table = stores.optional_runs("details", "recorded_feature", _rows.RECORDED_FEATURE, scene, scene + 1)
    described = table["feature"]
    for row, kind, its_type in zip(
        table, named(described["kind"], _names.KINDS), named(described["type"], _names.TYPES)
    ):
        feature, limit = features[row["place"]], float(row["feature"]["speed_limit"])
        if row["turned"]:
            side = _names.PARTS[row["turned"]]
            feature = replace(feature, **{side: getattr(feature, side)[::-1]})
        restored[row["place"]] = replace(
            feature,
            kind=kind,
            type=its_type,
            speed_limit=None if math.isnan(limit) else limit,
            interpolating=bool(row["feature"]["flags"] & _rows.INTERPOLATING),
            line=None if feature.line is None else feature.line[:: -1 if row["reversed"] else 1][: row["points"]],
        )
    return tuple(restored)


def _parts_of(stores: Stores, rows: NDArray[np.int64]) -> list[list[tuple[str, NDArray[np.float64]]]]:
    part_starts = stores.starts_for("features", "feature_parts", rows)
    point_starts = stores.starts_for("features", "part_points", part_starts)
    points = np.column_stack([stores.rows_for("features", f"point_{axis}", "<f8", point_starts) for axis in "xyz"])
    points.flags.writeable = False  # All scenes on this map share the array.
    roles = named(stores.rows_for("features", "part_role", "u1", part_starts), _names.PARTS)
    parts = [(role, points[run]) for role, run in zip(roles, _runs(point_starts))]
    return [parts[run] for run in _runs(part_starts)]


def _links_of(stores: Stores, rows: NDArray[np.int64], ids: list[str]) -> list[list[Link]]:
    starts = stores.starts_for("features", "feature_links", rows)
    table = stores.rows_for("features", "link", _rows.LINK, starts)
    targets = [ids[target] if target < len(ids) else None for target in table["target"].tolist()]
    places = table["places"].T.tolist()
    links = list(map(Link, named(table["kind"], _names.LINKS), targets, *places, named(table["type"], _names.TYPES)))
    return [links[run] for run in _runs(starts)]


def _runs(starts: NDArray[np.int64]) -> list[slice]:
    ends = (starts - starts[0]).tolist()
    return [slice(begin, end) for begin, end in zip(ends, ends[1:])]
