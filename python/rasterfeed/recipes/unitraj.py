"""UniTraj's input for Wayformer and AutoBot: the agents and polylines that are nearest to a subject, in its frame."""

from __future__ import annotations

import cmath
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rasterfeed import SceneDataset, collate
from rasterfeed.polylines import Polylines
from rasterfeed.recipes import base
from rasterfeed.recipes.base import CLASSES, KINDS, PARTS, TYPES, Array, Sample, as_complex, numbering
from rasterfeed.tables import SceneTables

CLASSES_OF = {"VEHICLE": base.VEHICLES, "PEDESTRIAN": ("pedestrian",), "CYCLIST": base.CYCLISTS}
AGENT_TYPES = numbering(CLASSES, {name: n for n, names in enumerate(CLASSES_OF.values(), 1) for name in names}, other=0)
STATE_COLUMNS: dict[str, Any] = {
    "positions": np.s_[:2],
    "z": 2,
    "sizes": np.s_[3:6],
    "yaws": 6,
    "velocities": np.s_[7:9],
    "valid": 9,
}
MARKINGS = (
    *("broken_white", "solid_white", "double_solid_white", "broken_yellow", "double_broken_yellow", "solid_yellow"),
    *("double_solid_yellow", "passing_yellow"),
)
# For each of UniTraj's `line_type`, its numbers. Those below 17 are resampled.
NUMBERS_OF = {"lane": range(1, 4), "road_line": range(6, 15), "road_edge": range(15, 17)}
NUMBERS_OF |= {"stop_sign": range(17, 18), "crosswalk": range(18, 19), "speed_bump": range(19, 20)}
# UniTraj files edges under lines, and speed bumps under crosswalks.
FILED_NUMBERS_OF = NUMBERS_OF | {"road_line": range(6, 17), "crosswalk": range(18, 20)}
FILED_NUMBERS_OF |= {"road_edge": range(0), "speed_bump": range(0)}
COLUMNS_OF: dict[str, Any] = {"heading": np.s_[-6:-4], "velocity": np.s_[-4:-2], "acceleration": np.s_[-2:]}
# UniTraj masks the columns that these three have in a past of 11 steps, whatever the past's length.
FIXED_COLUMNS_OF = {"heading": np.s_[23:25], "velocity": np.s_[25:27], "acceleration": np.s_[27:29]}
ATTRIBUTES = ("z_axis", "size", *COLUMNS_OF)


@dataclasses.dataclass(frozen=True)
class Wayformer(base.Recipe):
    """The settings have the names of UniTraj's configs.

    The past begins at `starting_frame`. With None, and for `split="test"`, it ends at the source's own present frame.
    """

    max_num_agents: int = 32
    max_num_roads: int = 384
    max_points_per_lane: int = 30
    past_len: int = 21
    future_len: int = 60
    starting_frame: int | None = 0
    object_type: Sequence[str] = ("VEHICLE",)
    line_type: Sequence[str] = tuple(NUMBERS_OF)
    masked_attributes: Sequence[str] = ("z_axis", "size")
    trajectory_sample_interval: int = 1
    only_train_on_ego: bool = False
    center_offset_of_map: Sequence[float] = (30, 0)
    map_range: float = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("max_num_agents", "max_num_roads", "max_points_per_lane", "map_range")
        self.require_positive("past_len", "future_len", "trajectory_sample_interval")
        for name, known in ("object_type", CLASSES_OF), ("line_type", NUMBERS_OF), ("masked_attributes", ATTRIBUTES):
            if not isinstance(given := getattr(self, name), Sequence) or not set(given) <= set(known):
                raise ValueError(f"{name} is {given!r}; give a list of some of {', '.join(known)}")
        if not self.object_type:
            raise ValueError(f"object_type is empty; give a list of some of {', '.join(CLASSES_OF)}")
        if (first := self.starting_frame) is not None and not (isinstance(first, (int, np.integer)) and first >= 0):
            raise ValueError(f"starting_frame is {first!r}; give one frame's number, or None")
        centre = np.asarray(self.center_offset_of_map)
        if centre.shape != (2,) or centre.dtype.kind not in "iuf" or not np.isfinite(centre).all():
            raise ValueError(f"center_offset_of_map is {self.center_offset_of_map!r}; give its x and y")

    def spec(self) -> dict[str, Any]:
        time = {"past": (self.past_len - 1) * base.STEP, "future": self.future_len * base.STEP}
        select: dict[str, Any] = {"classes": [name for kind in self.object_type for name in CLASSES_OF[kind]]}
        if self.split != "test" and self.starting_frame is not None:
            time |= {"present": self.starting_frame + self.past_len - 1}
            select |= {"whole_future": True}
        if self.split != "test" and not self.only_train_on_ego:
            select |= {"seen_after": min(2, self.future_len) * base.STEP}
        corner = math.hypot(*(abs(offset) + self.map_range for offset in self.center_offset_of_map)) + 2
        kinds = [kind for kind, types in zip(KINDS, self.line_types) if types.any()] or ["lane"]
        return {
            "subjects": "ego" if self.only_train_on_ego else "scored",
            "select": select,
            "frame": "world",
            "time": time,
            "agents": {"seen": "past", "radius": None, "order": "nearest", "count": self.max_num_agents},
            "map": {
                **base.WHOLE_LINES,
                "kinds": kinds,
                "parts": ["centre", "left", "right"],
                "radius": corner,
                "links": False,
            },
            **base.only_keys(
                *("scenario_id", "dataset_name", "map_origin", "track_names", "classes", "is_ego"),
                *("map_kinds", "map_parts", "map_types", "map_has_z", "past_times"),
                *(("future_times", "track_summaries") if self.exact else ("past_has_velocity",)),
                steps=STATE_COLUMNS,
            ),
        }

    @functools.cached_property
    def line_types(self) -> Array:
        """UniTraj's number for each kind, part and type of line. Lines with 0 are dropped."""
        # UniTraj drops what is of unknown type, which for some sources is most of the map.
        lane, line, edge = (0, 0, 0) if self.exact else (2, 14, 15)
        markings = numbering(TYPES, {"unmarked": 0, **{name: n for n, name in enumerate(MARKINGS, 6)}}, other=line)
        by_kind: dict[str, Any] = {
            "lane": numbering(TYPES, {"freeway": 1, "street": 2, "bus": 2, "bike": 3}, other=lane),
            "road_edge": numbering(TYPES, {"boundary": 15, "median": 16}, other=edge),
            **{"road_line": markings, "sidewalk": 7, "drivable_area": 15},
            **{"stop_sign": 17, "crosswalk": 18, "speed_bump": 19},
        }
        table = np.zeros((len(KINDS), len(PARTS), len(TYPES)), np.int64)
        for kind, numbers in by_kind.items():
            table[KINDS.index(kind)] = numbers
        sides = [PARTS.index("left"), PARTS.index("right")]
        table[:, sides] = table[KINDS.index("lane"), PARTS.index("outline")] = 0
        table[KINDS.index("lane"), sides] = markings
        numbers = FILED_NUMBERS_OF if self.exact else NUMBERS_OF
        return table * np.isin(table, [number for name in self.line_type for number in numbers[name]])

    def scenes(self, path: Any, **options: Any) -> SceneDataset:
        indices, sources = options.pop("indices", None), base.tables_of(path, options)
        recipe = self
        if not self.exact and self.starting_frame is not None:  # Above 10 Hz, the past has more frames than steps.
            frames = min(frames_in(one, (self.past_len - 1) * base.STEP) for one in sources)
            recipe = dataclasses.replace(self, starting_frame=self.starting_frame + max(frames - self.past_len + 1, 0))
        scenes = base.Recipe.scenes(recipe, path, **options)
        keep = np.ones(len(scenes), bool)
        if self.split != "test" and not self.only_train_on_ego and "scenarionet" in {one.kind for one in sources}:
            ids, keep = subjects_of(scenes, sources)
            # UniTraj drops a whole scenario if one of its subjects has no future.
            if self.exact and self.starting_frame is not None:
                spec = scenes.spec
                spec["select"]["seen_after"] = 0
                all_ids, are_subjects = subjects_of(SceneDataset(path, spec, **options), sources)
                keep &= ~np.isin(ids.real, all_ids[are_subjects & ~np.isin(all_ids, ids)].real)
        if not keep.any():
            raise ValueError(
                f"{path}: no sample has a subject of {self.object_type} with a future of {self.future_len} steps; give "
                'starting_frame=None for short scenes, or split="test" for those without a future'
            )
        if not keep.all():
            indices = np.flatnonzero(keep)[slice(None) if indices is None else list(indices)]
        return scenes if indices is None else base.Recipe.scenes(recipe, path, indices=indices, **options)

    def __call__(self, scene: Sample) -> Sample:
        now = self.past_len - 1
        if self.exact and not self.only_train_on_ego:
            # Where UniTraj chooses the subjects itself, it marks the last step of each one that qualifies as absent.
            qualifies = is_worth_predicting(scene["classes"], *scene["track_summaries"].T) & scene["past_valid"][:, -1]
            scene["future_valid"][qualifies, -1] = False
        if self.trajectory_sample_interval > 1:
            is_taken = np.arange(-now, self.future_len + 1) % self.trajectory_sample_interval == 0
            scene["past_valid"] &= is_taken[: now + 1]
            scene["future_valid"] &= is_taken[now + 1 :] & scene["past_valid"].any(1, keepdims=True)
        states = np.empty((now + 1 + self.future_len, 10), np.float32)
        for when, rows in ("past", states[: now + 1]), ("future", states[now + 1 :]):
            for name, columns in STATE_COLUMNS.items():
                rows[:, columns] = scene[f"{when}_{name}"][0]
        states[np.isnan(states)] = 0
        origin, turn = complex(*scene["past_positions"][0, now].tolist()), cmath.exp(-1j * float(states[now, 6]))
        agents = self.agents(scene, origin, turn)
        world_from_agent = [[turn.real, turn.imag, origin.real], [-turn.imag, turn.real, origin.imag], [0, 0, 1]]
        centre = [value for value in scene["map_origin"].tolist() if not math.isnan(value)]
        return {
            **agents,
            **self.polylines(scene, origin, turn),
            **self.labels(agents),
            "center_objects_world": states[now],
            "center_gt_trajs_src": states,
            "center_objects_type": np.int64(AGENT_TYPES[scene["classes"][0]]),
            "center_objects_id": str(scene["track_names"][0]),
            "track_index_to_predict": np.int64(0),
            "scenario_id": str(scene["scenario_id"]),
            "dataset_name": str(scene["dataset_name"]) or "other",
            "map_center": np.array(centre if centre and self.exact else [*centre, 0, 0, 0][:3], np.float32),
            **base.identity(scene, np.array(world_from_agent)),
        }

    def agents(self, scene: Sample, origin: complex, turn: complex) -> Sample:
        steps, valid, future_valid = self.past_len, scene["past_valid"], scene["future_valid"]
        places = (as_complex(scene["past_positions"]) - origin) * (valid * turn)
        rise = scene["past_z"] - scene["past_z"][0, -1]
        rise[np.isnan(rise) | ~valid] = 0
        positions = base.columns(places.real, places.imag, rise)
        yaws, velocities = scene["past_yaws"] - scene["past_yaws"][0, -1], as_complex(scene["past_velocities"]) * turn
        before = np.maximum(np.arange(-1, steps - 1), 0)
        changes = (velocities - velocities.take(before, 1)) * (1 / base.STEP)
        if not self.exact:
            # UniTraj takes an absent agent for one that stands still, so each track begins with a spike.
            changes *= scene["past_has_velocity"].take(before, 1)
        changes[:, 0] = changes[:, min(1, steps - 1)]

        table = self.one_hots.take(scene["classes"], 0)
        table[0, :, 9], table[scene["is_ego"], :, 10] = 1, 1
        table[..., 0], table[..., 1], table[..., -7] = places.real, places.imag, self.times(scene)
        table[..., -6], table[..., -5] = np.sin(yaws), np.cos(yaws)
        table[..., -4], table[..., -3] = velocities.real, velocities.imag
        table[..., -2], table[..., -1] = changes.real, changes.imag
        if "z_axis" not in self.masked_attributes:
            table[..., 2] = rise
        if "size" not in self.masked_attributes:
            table[..., 3:6] = scene["past_sizes"]
        for name in COLUMNS_OF.keys() & self.masked_attributes:
            table[..., (FIXED_COLUMNS_OF if self.exact else COLUMNS_OF)[name]] = 0
        table[~valid] = 0

        future, turns = np.empty((*future_valid.shape, 2), np.complex64), future_valid * turn
        future[..., 0] = (as_complex(scene["future_positions"]) - origin) * turns
        future[..., 1] = as_complex(scene["future_velocities"]) * turns
        future_states, future_mask = future.view(np.float32), future_valid.astype(np.float32)
        return {
            "obj_trajs": table,
            "obj_trajs_mask": valid,
            "obj_trajs_pos": positions,
            "obj_trajs_last_pos": positions[np.arange(len(valid)), -1 - valid[:, ::-1].argmax(1)],
            "obj_trajs_future_state": future_states,
            "obj_trajs_future_mask": future_mask,
            "center_gt_trajs": future_states[0],
            "center_gt_trajs_mask": future_mask[0],
        }

    @functools.cached_property
    def one_hots(self) -> Array:
        """For each class, an agent's part of `obj_trajs` that has only the class's flag and the steps' one-hots."""
        flags = np.eye(4, self.past_len + 18, 5, np.float32)[AGENT_TYPES] * (AGENT_TYPES > 0)[:, None]
        table: Array = flags[:, None] + np.eye(self.past_len, self.past_len + 18, 11, np.float32)
        return table

    def times(self, scene: Sample) -> Any:
        times, padding = scene["past_times"], self.past_len - 1 - int(scene["frame_index"])
        if not self.exact or not scene["dataset_name"] or not 0 <= padding <= self.future_len:
            return times - times[0]
        # UniTraj's are the file's first times, even if it pads the past.
        first = np.concatenate([times, scene["future_times"]])[padding:][: self.past_len]
        return first.astype(np.float64) + int(scene["timestamp"]) / 1e9

    def polylines(self, scene: Sample, origin: complex, turn: complex) -> Sample:
        types = self.line_types[scene["map_kinds"], scene["map_parts"], scene["map_types"]]
        points, counts, height = scene["map_points"], scene["map_point_counts"], float(scene["past_z"][0, -1])
        taken = types.nonzero()[0]
        is_resampled = ((types < 17) & (counts > 1))[taken]
        # UniTraj holds the map in float32, whose rounding decides how many points a line gets, and which lie in range.
        rounds = self.exact or max(abs(origin.real), abs(origin.imag)) < base.MOST_FLOAT32_METRES
        sums_round = rounds and points[:9].tolist() == points[:9].astype(np.float32).tolist()  # The file has float32.
        lines = Polylines(points, counts, scene["map_z"])[taken]
        lines = lines.resample(step=0.5 * is_resampled, end=False, rounding="sums" if sums_round else "none")
        shift = -origin * turn
        matrix: Any = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
        rise = 0 if math.isnan(height) else -height
        lines = lines.transform(matrix, rise, rounded=rounds)
        if self.exact:  # UniTraj puts what it resamples, and what has no height, at a height of 0 in the world.
            lines = lines.with_z(rise, is_resampled)
        elif math.isnan(height) or not scene["map_has_z"].all():
            lines = lines.with_z(0, ~scene["map_has_z"][taken] | math.isnan(height))

        (x, y), reach, most = self.center_offset_of_map, self.map_range, self.max_points_per_lane
        runs = lines.crop((x - reach, y - reach), (x + reach, y + reach))
        # Each padded place counts as a point at the subject, so short polylines come late.
        padding = most / np.minimum(runs.counts, most) - 1
        distances = runs.mean_distances((x, y), most) + padding * math.hypot(x, y)
        runs = runs[distances.argsort(kind="stable")[: self.max_num_roads]]
        table, mask, centres = runs.vectors(self.max_num_roads, most, types[runs.origins], 20)
        if "z_axis" in self.masked_attributes:
            table[: len(runs), :, 2] = 0
        return {"map_polylines": table, "map_polylines_mask": mask, "map_polylines_center": centres}

    def labels(self, agents: Sample) -> Sample:
        """The labels by which UniTraj breaks its scores down. They are -1 for a subject without a future."""
        seen = agents["obj_trajs_mask"][0].tolist()
        unbroken = [*seen[::-1], False].index(False)
        past = as_complex(agents["obj_trajs_pos"][0, -unbroken:, :2].copy()).tolist()
        future, speeds = agents["center_gt_trajs"].view(np.complex64).T.tolist()
        known = agents["center_gt_trajs_mask"].nonzero()[0].tolist()
        last = known[-1] if known else 0
        estimate, step = kalman_filter(past)
        difficulties = [
            abs(estimate + ahead * step - future[ahead - 1])
            if len(past) > 1 and (ahead - 1 in known or (self.exact and ahead <= last))
            else -1
            for ahead in (20, 40, 60)
        ]
        # UniTraj takes the zeros of an absent step for a position.
        before = future[last - 1] if self.exact else future[known[-2]] if len(known) > 1 else 0
        speed = max(math.hypot(*agents["obj_trajs"][0, -1, -4:-2].tolist()), abs(speeds[last]))
        return {
            "center_gt_final_valid_idx": np.float32(last),
            "kalman_difficulty": np.array(difficulties, None if self.exact else np.float64),
            "trajectory_type": np.int64(trajectory_type(future[last], future[last] - before, speed) if known else -1),
        }

    def collate(self, samples: Sequence[Sample]) -> Any:
        inputs = collate(samples)
        inputs["center_objects_type"] = np.asarray(inputs["center_objects_type"])
        return {"batch_size": len(samples), "input_dict": inputs, "batch_sample_count": len(samples)}


@dataclasses.dataclass(frozen=True)
class AutoBot(Wayformer):
    """As Wayformer's, with less room."""

    max_num_agents: int = 15
    max_num_roads: int = 256
    max_points_per_lane: int = 20


def frames_in(tables: SceneTables, seconds: float) -> int:
    """How many frames last so long, at the first scene's rate in whole Hz."""
    steps = np.diff(tables.frames(0)["timestamp"]) if len(tables) else np.empty(0)
    return round(seconds * round(1e9 / max(float(np.median(steps)), 1))) if len(steps) else 0


def kalman_filter(past: list[complex]) -> tuple[complex, complex]:
    """The filtered present position, and the mean step."""
    step = (past[-1] - past[0]) / max(len(past) - 1, 1)
    estimate, p, q = past[0], 1.0, 1.0
    for position in past[1:]:
        estimate, p, q = estimate + step, p + q + 1e-5, q + 1e-5
        gain = p / (p + 1e-4)
        estimate, p, q = estimate + gain * (position - estimate), p * (1 - gain), q * 1e-4 / (q + 1e-4)
    return estimate, step


def trajectory_type(end: complex, last_step: complex, speed: float) -> int:
    """Stationary, straight, straight right, straight left, right U-turn, right turn, left U-turn or left turn."""
    direction = cmath.phase(last_step)
    if speed < 2 and abs(end) < 5:
        return 0
    if abs(direction) < math.pi / 6:
        return 1 if abs(end.imag) < 5 else 2 if end.imag < 0 else 3
    if direction < -math.pi / 6 and end.imag < 0:
        return 4 if end.real < -5 else 5
    return 6 if end.real < -5 else 7


def is_worth_predicting(classes: Array, moving_distances: Array, valid_shares: Array) -> Array:
    """UniTraj's test of ScenarioNet's summary of a track."""
    types = AGENT_TYPES[classes]
    passes: Array = (valid_shares >= 0.5) & ((types > 1) | ((types == 1) & (moving_distances >= 2)))
    return passes


def subjects_of(scenes: SceneDataset, sources: Sequence[SceneTables]) -> tuple[Array, Array]:
    """An id for each sample, whose real part names its scenario, and whether UniTraj would take the sample.

    It takes all, except in files that name no tracks to predict. Only those have summaries.
    """
    info = scenes.sample_info()
    scenarios = info["source"] * 2**32 + info["scene_index"]
    ids, summaries = scenarios + 1j * info["track_id"], np.full((2, len(scenarios)), np.inf)
    for source, tables in enumerate(sources):
        for start in range(0, len(tables), 10_000):
            found = tables.track_summaries(start, stop := min(start + 10_000, len(tables)))
            first, end = scenarios.searchsorted(source * 2**32 + np.array([start, stop]))
            their_ids = source * 2**32 + found["scene"] + 1j * found["track_id"]
            ours, order = first + np.flatnonzero(np.isin(ids[first:end], their_ids)), their_ids.argsort()
            theirs = order[their_ids[order].searchsorted(ids[ours])]
            summaries[:, ours] = found["moving_distance"][theirs], found["valid_share"][theirs]
    return ids, is_worth_predicting(info["agent_class"], *summaries)
