"""SMART's input, as CAT-K prepares it: a whole scenario in the world frame, with its map in pieces of 5 m."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rasterfeed.polylines import Polylines
from rasterfeed.recipes import base
from rasterfeed.recipes.base import CLASSES, KINDS, PARTS, TYPES, Array, Sample, as_complex, numbering, over_time

PRESENT = 10
AGENT_TYPES = numbering(
    CLASSES, {**dict.fromkeys(base.VEHICLES, 0), "pedestrian": 1, **dict.fromkeys(base.CYCLISTS, 2)}, other=3
)
LANE, EDGE, LINE, POLYGON = range(4)
GROUP_OF_KIND = {"lane": LANE, "road_edge": EDGE, "road_line": LINE}
GROUP_OF_KIND |= dict.fromkeys(("crosswalk", "speed_bump", "driveway"), POLYGON)
GROUPS = numbering(KINDS, GROUP_OF_KIND, other=POLYGON)
BROKEN = dict.fromkeys(("broken_white", "broken_yellow", "double_broken_yellow"), 6)
TYPES_BY_GROUP = np.stack(
    [
        numbering(TYPES, {"freeway": 0, "bike": 3}, other=1),
        numbering(TYPES, {"boundary": 4, "median": 5}, other=3),
        numbering(TYPES, {**BROKEN, "solid_white": 7, "solid_yellow": 7}, other=8),
        numbering(TYPES, {}, other=9),
    ]
)
LIGHTS = np.array([0, 1, 3, 4, 2], np.uint8)  # From none, unknown, green, yellow and red.


@dataclasses.dataclass(frozen=True)
class Smart(base.Recipe):
    """With `split="train"`, about `train_max_num` agents of a sample are marked in `train_mask`."""

    train_max_num: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("train_max_num")

    def spec(self) -> dict[str, Any]:
        return {
            "subjects": "scene",
            "frame": "world",
            "time": {"past": PRESENT * base.STEP, "future": 8},
            "agents": {"seen": "present", "radius": None, "order": "source", "count": None},
            "map": {"kinds": list(GROUP_OF_KIND), "parts": ["centre"], **base.WHOLE_LINES, "links": False},
            **base.only_keys(
                *("scenario_id", "track_ids", "classes", "roles", "is_ego", "of_interest"),
                *("map_kinds", "map_parts", "map_types", "map_lights", "map_has_stop_sign"),
                steps=("positions", "z", "yaws", "velocities", "valid", "sizes"),
            ),
        }

    def __call__(self, scene: Sample) -> Sample:
        offset = self.offset(scene)
        agents = self.agents(scene, offset)
        if self.split == "train":
            self.choose_for_training(agents)
        return {"scenario_id": str(scene["scenario_id"]), **self.pieces(scene, offset), "agent": agents}

    def collate(self, samples: Sequence[Sample]) -> Any:
        return base.collate_graphs(samples)

    def agents(self, scene: Sample, offset: Array) -> Sample:
        has_state, places = over_time(scene, "valid"), as_complex(over_time(scene, "positions")) - complex(*offset)
        velocities, z = as_complex(over_time(scene, "velocities")), base.heights(scene)
        states = np.stack([places.real, places.imag, z, velocities.real, velocities.imag, over_time(scene, "yaws")])
        states, valid = fill_gaps(states, has_state)
        # The reference averages an agent's size over its future too.
        sizes, counts = (
            (over_time(scene, "sizes"), has_state) if self.exact else (scene["past_sizes"], scene["past_valid"])
        )
        shares = counts / counts.sum(1, keepdims=True)
        count = len(valid)
        return {
            "num_nodes": count,
            "valid_mask": valid,
            "role": np.column_stack([scene["is_ego"], scene["of_interest"], scene["roles"] > 0]),
            "id": scene["track_ids"],
            "type": AGENT_TYPES[scene["classes"]],
            "position": base.columns(*states[:3]),
            "heading": states[5],
            "velocity": base.columns(*states[3:5]),
            "shape": (shares[:, None] @ sizes)[:, 0].astype(np.float32),
            **base.identity(scene, base.poses(np.full(count, complex(*offset)), np.zeros(count))),
        }

    def choose_for_training(self, agents: Sample) -> None:
        """Draws from NumPy's global generator, which rasterfeed.DataLoader seeds for each batch."""
        position, valid, has_role = agents["position"], agents["valid_mask"], agents["role"].any(1)
        is_ego = agents["role"][:, 0]
        distances = np.linalg.norm(position - position[is_ego], axis=2) if is_ego.any() else np.zeros(valid.shape)
        if not self.exact:  # The reference puts an absent ego at the world's origin, and so hides everyone.
            distances *= valid[is_ego].any(0)
        valid &= distances < 150
        chosen = has_role | ((distances[:, PRESENT] < 100) & (valid[:, PRESENT + 1 :].sum(1) >= 5))
        if chosen.sum() > self.train_max_num:
            others = np.random.permutation(np.flatnonzero(chosen & ~has_role))
            chosen[others[max(self.train_max_num - has_role.sum(), 0) :]] = False
        agents["train_mask"] = chosen

    def pieces(self, scene: Sample, offset: Array) -> Sample:
        groups = GROUPS[scene["map_kinds"]]
        types = TYPES_BY_GROUP[groups, scene["map_types"]]
        types[(groups == LANE) & (types != 3) & scene["map_has_stop_sign"]] = 2
        if not self.exact:  # The reference gives an unknown road edge the number of a bike lane.
            types[(groups == EDGE) & (types == 3)] = 4

        given = Polylines(base.map_points(scene, offset), scene["map_point_counts"], scene["map_z"])
        outlines = given[(groups == POLYGON) & (scene["map_parts"] == PARTS.index("outline"))]
        sides = base.long_sides(outlines).resample(step=1, with_z=True)
        tours = sides[np.arange(len(sides)).repeat(2)].reverse(np.s_[1::2])
        polygons = Polylines(tours.points, tours.counts.reshape(-1, 4).sum(1)).with_origins(tours.origins[::4])
        lines = given[groups.argsort(kind="stable")[: (groups != POLYGON).sum()]]
        # The reference expects Waymo's points, which are 0.5 m apart. It takes a step of over 3 m for a gap.
        if not self.exact and not 0.45 < lines.lengths().sum() / max(lines.counts.sum() - len(lines), 1) < 0.55:
            lines = lines.resample(step=0.5)
        lines = Polylines.concatenate([lines, polygons]).transform(np.eye(3), rounded=True).trim(1)
        parts = lines[lines.counts >= 3].split(3)
        pieces = parts[parts.counts > 1].resample(step=0.5, rounding="steps").cut(11, overlap=1)
        pieces = pieces[pieces.counts >= np.where(pieces.offsets > 0, 4, 3)]

        last = pieces.counts - 1
        rows = pieces.starts[:, None] + np.column_stack([0 * last, last // 2, last, 0 * last + 1])
        places = as_complex(pieces.points)[rows].astype(np.complex64)
        saved = {"traj_pos": base.as_points(places[:, :3]), "traj_theta": np.angle(places[:, 3] - places[:, 0])}
        labels = {"type": types, "pl_type": groups, "light_type": LIGHTS[scene["map_lights"][:, -1]]}
        tokens = {key: column[pieces.origins] for key, column in labels.items()}
        if len(pieces) == 0:  # The model needs one piece, so it gets one that is far from everything.
            saved = {"traj_pos": np.full((1, 3, 2), 6e4, np.float32), "traj_theta": np.zeros(1, np.float32)}
            tokens = {key: np.zeros(1, np.uint8) for key in labels}
        return {"map_save": saved, "pt_token": {**tokens, "num_nodes": len(tokens["type"])}}


def fill_gaps(states: Array, has_state: Array) -> tuple[Array, Array]:
    """Interpolates (columns, agents, steps) between each agent's states. The last column is an angle, and is unwrapped.

    Every agent has a state at the present, so no gap in its past is filled from its future.
    """
    rows = np.flatnonzero(has_state)
    known, agents = states.reshape(len(states), -1).take(rows, 1), rows // has_state.shape[1]
    turns = np.round(np.diff(known[-1], prepend=0) / (2 * np.pi)).cumsum()
    known[-1] -= 2 * np.pi * (turns - turns[agents.searchsorted(agents)])
    valid = np.logical_or.accumulate(has_state, 1) & np.logical_or.accumulate(has_state[:, ::-1], 1)[:, ::-1]
    filled, gaps = np.zeros((len(states), has_state.size), np.float32), np.flatnonzero(valid & ~has_state)
    filled[:, rows] = known
    if len(gaps):
        filled[:, gaps] = [np.interp(gaps, rows, column) for column in known]
    return filled.reshape(states.shape), valid
