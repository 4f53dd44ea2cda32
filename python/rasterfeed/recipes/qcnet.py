"""QCNet's input: a whole scenario in the world frame, as a graph of agents, polygons and their points."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from rasterfeed.polylines import Polylines
from rasterfeed.recipes import base
from rasterfeed.recipes.base import LINKS, TYPES, Array, Sample, as_complex, columns, numbering, over_time

LANE_TYPES = numbering(TYPES, {"bike": 1, "bus": 2}, other=0)
MARKING_NAMES = (
    *("broken_solid_yellow", "broken_solid_white", "broken_white", "broken_yellow", "double_solid_yellow"),
    *("double_solid_white", "double_broken_yellow", "double_broken_white", "solid_yellow", "solid_white"),
    *("solid_broken_white", "solid_broken_yellow", "solid_blue", "unmarked"),
)
MARKINGS = numbering(TYPES, {name: number for number, name in enumerate(MARKING_NAMES)}, other=14)
LINK_TYPES = numbering(LINKS, {"predecessor": 1, "successor": 2, "left_neighbour": 3, "right_neighbour": 4}, other=0)
LEFT, RIGHT, CENTRE = range(3)
SPACING = 2  # Metres between the points of a centre line that is made here.


@dataclasses.dataclass(frozen=True)
class QCNet(base.Recipe):
    """The settings have the names of QCNet's ArgoverseV2Dataset. The steps are counted from the source's present."""

    dim: Literal[2, 3] = 3
    num_historical_steps: int = 50
    num_future_steps: int = 60
    vector_repr: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("num_historical_steps", "num_future_steps")
        if self.dim not in (2, 3) or isinstance(self.dim, float):
            raise ValueError(f"dim is {self.dim!r}; give 2 or 3")

    def spec(self) -> dict[str, Any]:
        return {
            "subjects": "scene",
            "frame": "world",
            "time": {"past": (self.num_historical_steps - 1) * base.STEP, "future": self.num_future_steps * base.STEP},
            "agents": {"seen": "past", "radius": None, "order": "source", "count": None},
            "map": {"kinds": ["lane", "crosswalk"], "parts": ["left", "right", "centre"], **base.WHOLE_LINES},
            **base.only_keys(
                *(*base.ARGOVERSE_KEYS, "track_ids", "is_ego", "map_has_z", "map_links", "map_link_kinds"),
                steps=("positions", "z", "yaws", "velocities", "valid"),
            ),
        }

    def __call__(self, scene: Sample) -> Sample:
        offset = self.offset(scene)
        names = {"scenario_id": str(scene["scenario_id"]), "city": str(scene["host"])}
        return {**names, "agent": self.agents(scene, offset), **self.graph(scene, offset)}

    def collate(self, samples: Sequence[Sample]) -> Any:
        return base.collate_graphs(samples)

    def agents(self, scene: Sample, offset: Array) -> Sample:
        now, has_state = self.num_historical_steps - 1, over_time(scene, "valid")
        places = ((as_complex(over_time(scene, "positions")) - complex(*offset)) * has_state).astype(np.complex64)
        z = base.heights(scene).astype(np.float32) * has_state
        heading = over_time(scene, "yaws").astype(np.float32) * has_state
        velocity = as_complex(over_time(scene, "velocities")) * has_state
        types, categories = base.argoverse_labels(scene)

        valid, predict = has_state.copy(), has_state & has_state[:, now, None]
        if self.vector_repr:
            valid[:, 1 : now + 1] &= has_state[:, :now]
            valid[:, 0] = False
        if self.split == "test":
            predict[:] = (has_state[:, now] | (categories >= 2))[:, None]
        predict[:, : now + 1] = False
        agents = {
            "num_nodes": len(types),
            "av_index": int(scene["is_ego"].argmax()) if scene["is_ego"].any() else -1,
            "valid_mask": valid,
            "predict_mask": predict,
            "id": scene["track_names"].tolist(),
            "type": types,
            "category": categories,
            "position": columns(*(places.real, places.imag, z)[: self.dim]),
            "heading": heading,
            "velocity": columns(*(velocity.real, velocity.imag, 0)[: self.dim]),
            **base.identity(scene, base.poses(places[:, now] + np.complex128(complex(*offset)), heading[:, now])),
        }
        if self.split != "test":
            moves, rises, turns = (column[:, now + 1 :] - column[:, now, None] for column in (places, z, heading))
            moves = moves * np.exp(-1j * heading[:, now, None].astype(np.float64))
            agents["target"] = columns(moves.real, moves.imag, rises if self.dim == 3 else 0, base.wrapped(turns))
        return agents

    def graph(self, scene: Sample, offset: Array) -> Sample:
        points, z = base.map_points(scene, offset).astype(np.float32), scene["map_z"].astype(np.float32)
        given, lanes = Polylines(points, scene["map_point_counts"], z), base.rows_of(scene, "lane", "line")
        sides = base.sides_of(scene, lanes)
        lines = Polylines.concatenate([*self.lanes(scene, given, lanes, sides), *crosswalks(scene, given, len(lanes))])
        lines = lines[lines.origins.argsort()]
        polygons, line_sides = np.divmod(lines.origins, 3)

        centres = lines[line_sides == CENTRE]
        axis_ends = centres.starts + centres.counts - 1
        axis_ends[: len(lanes)] = np.minimum(axis_ends, centres.starts + 1)[: len(lanes)]
        axes, steps = self.steps(lines, centres.starts, axis_ends), lines.trim(1)
        del axes["magnitude"]
        labels = np.full((len(centres), 5), [15, 15, 16, 3, 2], np.uint8)  # Three lines' types, and the polygon's two.
        labels[: len(lanes), :2] = MARKINGS[scene["map_types"][sides.T]]
        labels[: len(lanes), 3] = LANE_TYPES[scene["map_types"][lanes]]
        labels[: len(lanes), 4] = ~scene["map_in_junction"][lanes]

        rows, link_types = steps.rows(), LINK_TYPES[scene["map_link_kinds"]]
        links: Any = lanes.searchsorted(scene["map_links"])
        order = np.lexsort((link_types, links[0]))
        return {
            "map_polygon": {
                "num_nodes": len(centres),
                **axes,
                "type": labels[:, 3].copy(),
                "is_intersection": labels[:, 4].copy(),
            },
            "map_point": {
                "num_nodes": len(rows),
                **self.steps(lines, rows, rows + 1),
                "type": labels[polygons, line_sides].repeat(steps.counts),
                "side": line_sides.astype(np.uint8).repeat(steps.counts),
            },
            ("map_point", "to", "map_polygon"): {
                "edge_index": np.array([np.arange(len(rows)), polygons.repeat(steps.counts)])
            },
            ("map_polygon", "to", "map_polygon"): {"edge_index": links[::-1].take(order, 1), "type": link_types[order]},
        }

    def lanes(self, scene: Sample, given: Polylines, lanes: Array, sides: Array) -> list[Polylines]:
        """A lane without boundaries, as in Waymo, is only a centre line, with points as far apart as Argoverse's."""
        has_sides, centres = sides[0] != lanes, given[lanes]
        centres = centres.resample(count=count_for(centres) * ~has_sides)
        if not self.exact:  # Argoverse gives its centre lines no heights, and QCNet takes that for a height of 0.
            lacks_z = has_sides & ~scene["map_has_z"][lanes] & (centres.counts > 1)
            left, right = (given[side[lacks_z]] for side in sides)
            centres = centres.with_z(middle(left, right, centres.counts[lacks_z]).z, lacks_z)
        polygons = np.arange(len(lanes))
        boundaries = [placed(given[sides[side, has_sides]], polygons[has_sides], side) for side in (LEFT, RIGHT)]
        return [*boundaries, placed(centres, polygons, CENTRE)]

    def steps(self, lines: Polylines, starts: Array, ends: Array) -> Sample:
        places, z = as_complex(lines.points.astype(np.float32)), lines.z.astype(np.float32)
        first, moves = places[starts], places[ends] - places[starts]
        return {
            "position": columns(*(first.real, first.imag, z[starts])[: self.dim]),
            "orientation": angles_as_in_torch(moves) if self.exact else np.angle(moves),
            "magnitude": np.abs(moves),
            **({"height": z[ends] - z[starts]} if self.dim == 3 else {}),
        }


def crosswalks(scene: Sample, given: Polylines, first_polygon: int) -> list[Polylines]:
    """Each crosswalk's three lines, and then those of its reversed copy."""
    outlines = base.rows_of(scene, "crosswalk", "outline")
    sides = base.sides_of(scene, outlines)
    if (lacks_edges := sides[0] == outlines).any():
        edges = base.long_sides(given[outlines[lacks_edges]])
        edges = edges.reverse(np.s_[1::2])
        a, b, c, d = as_complex(edges.points).reshape(-1, 4).T
        first_is_left = (np.conj(b + d - a - c) * (a + b - c - d)).imag > 0
        sides[:, lacks_edges] = len(given) + 2 * np.arange(len(a)) + [~first_is_left, first_is_left]
        given = Polylines.concatenate([given, edges])
    left, right = given[sides[0]], given[sides[1]]
    centre = middle(left, right, count_for(middle(left, right, np.full(len(left), 2))))
    forward, polygons = Polylines.concatenate([left, right, centre]), first_polygon + np.arange(len(left))
    backward = placed(forward.reverse(), polygons + len(left), [[RIGHT], [LEFT], [CENTRE]])
    return [placed(forward, polygons, [[LEFT], [RIGHT], [CENTRE]]), backward]


def placed(lines: Polylines, polygons: Array, side: Any) -> Polylines:
    """Gives each line, as its origin, a number by which it sorts into its place."""
    return lines.with_origins((3 * polygons + side).ravel())


def middle(left: Polylines, right: Polylines, counts: Array) -> Polylines:
    left, right = left.resample(count=counts, with_z=True), right.resample(count=counts, with_z=True)
    return Polylines((left.points + right.points) / 2, counts, (left.z + right.z) / 2)


def angles_as_in_torch(moves: Array) -> Array:
    """The last bit matters: a crosswalk and its reversed copy are half a turn apart, which QCNet wraps either way.

    torch takes these angles from the C library. So does NumPy's complex logarithm, while its arctan2 may not.
    """
    with np.errstate(divide="ignore"):
        angles: Array = np.log(moves).imag.copy()
    return angles


def count_for(lines: Polylines) -> Array:
    return np.maximum(np.ceil(lines.lengths(with_z=True) / SPACING).astype(np.int64) + 1, 2)
