"""Forecast-MAE's input: the agents and lanes around the focal track, in its frame."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rasterfeed import collate
from rasterfeed.polylines import Polylines
from rasterfeed.recipes import base
from rasterfeed.recipes.base import TYPES, Array, Sample, as_complex, as_points, numbering, over_time

PRESENT, POINTS = 49, 20
STEP_BEFORE = np.r_[0, :PRESENT]
LANE_TYPES = numbering(TYPES, {"bike": 1, "bus": 2}, other=0)
COARSE_TYPES = np.array([0, 1, 2, 2, 0, 3, 3, 3, 3, 3], np.uint8)


@dataclasses.dataclass(frozen=True)
class ForecastMae(base.Recipe):
    """The settings have the names of Forecast-MAE's Av2Extractor. Without a focal track, scored ones are taken."""

    radius: float = 150
    ignore_type: Sequence[int] = (5, 6, 7, 8, 9)
    remove_outlier_actors: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("radius")
        if not isinstance(self.ignore_type, Sequence) or not set(self.ignore_type) <= set(range(10)):
            raise ValueError(f"ignore_type is {self.ignore_type!r}; give a list of Argoverse's types, from 0 to 9")

    def spec(self) -> dict[str, Any]:
        corner = self.radius * 2**0.5 + 20  # With room for the rest of a lane of which one boundary is in range.
        return {
            "subjects": "scored",
            "select": {"prefer_focal": True},
            "frame": "world",
            "time": {"past": PRESENT * base.STEP, "future": 6},
            "agents": {"seen": "present", "radius": self.radius, "order": "source", "count": None},
            "map": {"kinds": ["lane"], "parts": ["left", "right", "centre"], **base.WHOLE_LINES}
            | {"radius": corner, "links": False},
            **base.only_keys(*base.ARGOVERSE_KEYS, steps=("positions", "yaws", "velocities", "valid")),
        }

    def __call__(self, scene: Sample) -> Sample:
        places, yaws = as_complex(over_time(scene, "positions")), over_time(scene, "yaws")
        origin, theta = places[:1, PRESENT], yaws[:1, PRESENT].astype(np.float32)
        turn = np.exp(-1j * float(theta[0]))
        lanes = self.lanes(scene, origin[0], turn)
        places = (places - origin) * turn

        keep = np.ones(len(places), bool)
        if self.remove_outlier_actors:
            lane_points = lanes["lane_positions"].reshape(-1, 2)
            keep[1:] = Polylines(lane_points, [len(lane_points)]).distances_to(as_points(places[1:, PRESENT])) < 5
        valid, places, yaws = over_time(scene, "valid")[keep], places[keep], yaws[keep]
        types, categories = (column[keep] for column in base.argoverse_labels(scene))
        speeds = np.abs(as_complex(over_time(scene, "velocities"))[keep]).astype(np.float32) * valid
        angles = base.wrapped(yaws - theta).astype(np.float32) * valid
        if not self.exact:  # The reference leaves the future in these two inputs.
            speeds[:, PRESENT + 1 :] = angles[:, PRESENT + 1 :] = 0
        valid[np.array([one in self.ignore_type for one in types.tolist()]), PRESENT + 1 :] = False
        past, future = places[:, : PRESENT + 1] * valid[:, : PRESENT + 1], places[:, PRESENT + 1 :]
        moved = valid[:, : PRESENT + 1] & valid.take(STEP_BEFORE, 1)
        return {
            "x": as_points((past - past.take(STEP_BEFORE, 1)) * moved),
            "y": None if self.split == "test" else as_points((future - past[:, -1:]) * valid[:, PRESENT + 1 :]),
            "x_attr": np.column_stack([types, categories, COARSE_TYPES[types]]),
            "x_positions": as_points(past),
            "x_centers": as_points(past[:, -1]),
            "x_angles": angles,
            "x_velocity": speeds,
            "x_velocity_diff": (speeds[:, : PRESENT + 1] - speeds.take(STEP_BEFORE, 1)) * moved,
            "x_padding_mask": ~valid,
            **lanes,
            "origin": as_points(origin),
            "theta": theta,
            "scenario_id": str(scene["scenario_id"]),
            "track_id": str(scene["track_names"][0]),
            "city": str(scene["host"]),
            "identity": base.identity(scene, base.poses(origin, theta)[0]),
        }

    def lanes(self, scene: Sample, origin: complex, turn: complex) -> Sample:
        """A lane without boundaries, such as Waymo's, has its centre line for both, and so a width of 0."""
        lines = Polylines(scene["map_points"], scene["map_point_counts"], scene["map_z"])
        lanes = base.rows_of(scene, "lane", "line")
        sides = base.sides_of(scene, lanes)
        middle, is_near = np.array([origin.real, origin.imag]), np.zeros(len(lines), bool)
        is_near[lines[sides.ravel()].resample(count=50).crop(middle - self.radius, middle + self.radius).origins] = True
        taken = is_near[sides].any(0)

        boundaries = lines[sides[:, taken].ravel()].resample(count=POINTS, with_z=True)
        left, right = as_complex(boundaries.points).reshape(2, -1, POINTS)
        across, rise = left - right, np.subtract(*boundaries.z.reshape(2, -1, POINTS))
        widths = np.sqrt(across.real**2 + across.imag**2 + rise**2).mean(1)
        centres = ((left + right) / 2 - origin) * turn
        padding = (abs(centres.real) > self.radius) | (abs(centres.imag) > self.radius)
        shown = ~padding.all(1)
        lanes, centres, padding = lanes[taken][shown], centres[shown], padding[shown]
        in_junction = scene["map_in_junction"][lanes].astype(np.float32)
        lane_types = LANE_TYPES[scene["map_types"][lanes]]
        return {
            "lane_positions": as_points(centres * ~padding),
            "lane_centers": as_points((centres[:, 9] + centres[:, 10]) / 2),
            "lane_angles": np.angle(centres[:, 10] - centres[:, 9]).astype(np.float32),
            "lane_attr": base.columns(lane_types, widths[shown], in_junction),
            "lane_padding_mask": padding,
            "is_intersections": in_junction,
        }

    def collate(self, samples: Sequence[Sample]) -> Any:
        """Pads the agents and the lanes to the most that a sample has."""
        batch = {}
        for key, first in samples[0].items():
            values = [sample[key] for sample in samples]
            if key in ("origin", "theta"):
                batch[key] = collate([value[0] for value in values])
            elif isinstance(first, np.ndarray):
                batch[key] = collate(padded(values, key.endswith("_padding_mask")))
            elif first is not None:
                batch[key] = collate(values)
        for name, count in ("x", "num_actors"), ("lane", "num_lanes"):
            batch[f"{name}_key_padding_mask"] = batch[f"{name}_padding_mask"].all(-1)
            batch[count] = (~batch[f"{name}_key_padding_mask"]).sum(-1)
        return batch


def padded(arrays: Sequence[Array], filler: bool) -> list[Array]:
    table = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), filler, arrays[0].dtype)
    for row, array in zip(table, arrays):
        row[: len(array)] = array
    return list(table)
