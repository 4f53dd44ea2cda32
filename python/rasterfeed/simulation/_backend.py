"""The Rollout behind simulators and environments, with scene ids and lookups of recorded data."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arguments import as_index, as_indices
from .._data.datasets import Dataset
from .._data.wrappers import datasets_within, unwrap
from .._formats.raster import TARGET_IMAGE
from .._loading.delivery import as_keys
from .._rollout import Rollout
from ..tables import SceneTables
from ._recording import CAR, RecordedScene
from ._view import viewing_dataset

Array = NDArray[Any]
MOST_EPISODES = 65_536
POSE_KEYS = "scene_index", "track_id", "world_from_agent", "yaw", "extent"
_LEAST_CACHED_RECORDINGS = 4096


def name_scenes(scene_ids: Sequence[int] | Array) -> str:
    distinct = list(dict.fromkeys(np.asarray(scene_ids).tolist()))
    listed = ", ".join(map(str, distinct[:8])) + (f" and {len(distinct) - 8} more" if len(distinct) > 8 else "")
    return f"scene {listed}" if len(distinct) == 1 else f"scenes {listed}"


def seconds_between(timestamps: Array, step_time: ArrayLike, counts_steps: ArrayLike) -> Array:
    """The time from each row of timestamps to the next.

    As for a sample's velocities, it is the config's `step_time` for Lyft's data, in which l5kit counts steps, and
    wherever the timestamps do not rise.
    """
    nanoseconds = np.diff(timestamps, axis=0)
    return np.where(np.logical_or(counts_steps, nanoseconds <= 0), step_time, nanoseconds / 1e9)


class Stretches(NamedTuple):
    """Runs of selected frames, with a row for each, in ascending order."""

    scene_ids: Array
    firsts: Array
    ends: Array

    def take(self, rows: Array) -> Stretches:
        return Stretches(*(column[rows] for column in self))

    def fitting(self, start_frame: int, frames: int) -> Stretches:
        """The stretches with this many frames from `start_frame` on, cut to begin there. With 0, none is cut."""
        firsts = self.firsts if start_frame == 0 else np.full_like(self.firsts, start_frame)
        return self._replace(firsts=firsts).take((self.firsts <= firsts) & (firsts + frames <= self.ends))

    def first_of_each_scene(self) -> Stretches:
        return self.take(np.unique(self.scene_ids, return_index=True)[1])


class _UncheckedRollout(Rollout):
    """A Rollout that ignores the dataset's selection, which is slow to work out for a large dataset."""

    def _samples_of(self, dataset: Any) -> _native.Dataset:
        return dataset.all_rows(True)  # type: ignore[no-any-return]


class SimBackend:
    """A Rollout whose scenes have ids. The ids count through all sources, so that a join's scenes are told apart.

    `begin` does not check the dataset's selection, so callers must choose their episodes from `stretches`.
    """

    def __init__(
        self, dataset: Dataset, needed_keys: Sequence[str] = POSE_KEYS, *, draws_future: bool = True, **options: Any
    ) -> None:
        self.dataset = dataset
        samples = unwrap(dataset)
        self.by_source = [part for part in datasets_within(dataset) for _ in part._spec.locations]
        configs = [part._spec.parse_config() for part in self.by_source]
        self.ego_roles, self.agent_roles = configs[0].roles(True), configs[0].roles(False)
        # `source` is left out: batches hold ids that count through all sources, so the pair would name a wrong scene.
        usual = [key for key in configs[0].usual_keys() if draws_future or key != TARGET_IMAGE]
        keys = usual if options.get("keys") is None else as_keys(options["keys"])
        on_axes = {key for key, (rows, indexes, *_) in configs[0].key_layouts().items() if rows or indexes}
        if ragged := sorted(on_axes & set(keys)):
            raise ValueError(
                f"{ragged[0]} is ragged, and simulators and environments keep one row for each agent; "
                "give `keys` of fixed shapes, or drive a Rollout"
            )
        self.rollout = _UncheckedRollout(samples, **{**options, "keys": list(dict.fromkeys([*keys, *needed_keys]))})
        lengths = [self.rollout.scene_lengths(source) for source in range(self.rollout.sources)]
        self.lengths = np.concatenate(lengths)
        self._first_ids = np.cumsum([0, *map(len, lengths)])
        self._places_in_part = [n for part in datasets_within(dataset) for n in range(len(part._spec.locations))]
        self._tables: dict[int, SceneTables] = {}
        self._recordings: dict[int, RecordedScene] = {}
        self._most_cached_recordings = _LEAST_CACHED_RECORDINGS
        self.follows_l5kit = np.array(samples.follows_l5kit(), bool)
        self.step_times = np.array([config.step_time for config in configs])
        self.future_step_sizes = np.array([config.future_step_size for config in configs])
        self._thresholds = np.array([config.filter_agents_threshold for config in configs], np.float32)
        self._begun = np.zeros((MOST_EPISODES, 3), np.int64)

    @cached_property
    def view(self) -> SimBackend:
        """The same scenes with a config that draws the map."""
        return SimBackend(viewing_dataset(self.dataset), numpy=True, num_workers=1)

    @cached_property
    def stretches(self) -> Stretches:
        """The runs of frames that the dataset selects. An episode must lie within one."""
        found = Rollout(self.dataset, numpy=True).stretches()
        return Stretches(self._first_ids[found["source"]] + found["scene"], found["first_frame"], found["end_frame"])

    def refuse_scene(self, scene_id: int, start_frame: int, frames: int) -> NoReturn:
        """Raises an error that explains why no stretch of this scene fits the simulation."""
        _, firsts, ends = self.stretches.take(self.stretches.scene_ids == scene_id)
        if len(firsts) == 0:
            selected = np.unique(self.stretches.scene_ids)
            choice = f"choose from {name_scenes(selected)}" if len(selected) else "it has no samples at all"
            raise ValueError(f"the dataset does not select scene {scene_id}; {choice}")
        length = self.lengths[scene_id]
        if (ends - firsts).sum() == length:
            raise ValueError(
                f"scene {scene_id} has {length} frames, and the simulation needs {start_frame + frames}; "
                "lower start_frame_index or num_simulation_steps"
            )
        runs = ", ".join(f"{first} to {end - 1}" for first, end in zip(firsts[:4], ends))
        raise ValueError(
            f"the dataset selects only the frames {runs}{' and others' * (len(firsts) > 4)} of scene {scene_id}, and "
            f"the simulation needs {frames} in a row{f' from frame {start_frame} on' * (start_frame > 0)}; "
            "change start_frame_index or num_simulation_steps"
        )

    def close(self) -> None:
        self.rollout.close()
        if "view" in vars(self):
            self.view.close()

    def ids_of(self, scene_indices: ArrayLike, source: int | None = None) -> Array:
        """Checks scene ids, or the numbers of one source's scenes."""
        scenes = as_indices("scene_indices", scene_indices)
        first, end = 0, len(self.lengths)
        if source is not None:
            if not 0 <= as_index("source", source) < len(self._first_ids) - 1:
                raise ValueError(f"there is no source {source}: the dataset has {len(self._first_ids) - 1}")
            first, end = self._first_ids[source : source + 2]
        outside = scenes[(scenes < 0) | (scenes >= end - first)]
        if len(outside):
            raise ValueError(f"there is no scene {outside[0]}: there are {end - first}, numbered from 0")
        return scenes + first

    def locate(self, scene_ids: Array) -> tuple[Array, Array]:
        """Each scene's source, and its number there."""
        sources = np.searchsorted(self._first_ids, scene_ids, side="right") - 1
        return sources, scene_ids - self._first_ids[sources]

    def begin(self, episodes: Array, scene_ids: Array, first_frames: ArrayLike, end_frames: ArrayLike) -> None:
        sources, scenes = self.locate(scene_ids)
        self.rollout.reset(episodes, scenes, first_frames, end_frames, sources)
        self._begun[episodes] = np.column_stack(np.broadcast_arrays(scene_ids, first_frames, end_frames))

    def seconds_before(self, episodes: Array, frames: Array) -> Array:
        """The time from the frame before each of these."""
        sources = self.locate(self._begun[episodes, 0])[0]
        step_times, counts_steps = self.step_times[sources], self.follows_l5kit[sources]
        if counts_steps.all():
            return np.asarray(step_times)
        timestamps = np.stack([self.rollout.ego(episodes, at)["timestamp"] for at in (frames - 1, frames)])
        return np.asarray(seconds_between(timestamps, step_times, counts_steps)[0])

    def recorded_in_view(self, episodes: Array) -> Rollout:
        """The view's Rollout, in which these episodes have the same scenes and frames."""
        self.view.begin(episodes, *self._begun[episodes].T)
        return self.view.rollout

    def recording(self, scene_id: int) -> RecordedScene:
        if scene_id not in self._recordings:
            if len(self._recordings) >= self._most_cached_recordings:
                del self._recordings[next(iter(self._recordings))]
            self._recordings[scene_id] = RecordedScene(*self._place_in_tables(scene_id))
        return self._recordings[scene_id]

    def interpolated_frames(self, scene_id: int) -> Array:
        """For each of a scene's frames, whether it lies between two of the source's key frames."""
        tables, scene = self._place_in_tables(scene_id)
        return tables.frames(scene)["interpolated"][: self.lengths[scene_id]]

    def _place_in_tables(self, scene_id: int) -> tuple[SceneTables, int]:
        source, scene = map(int, self.locate(np.array(scene_id)))
        if source not in self._tables:
            self._tables[source] = SceneTables.of(self.by_source[source], self._places_in_part[source])
        return self._tables[source], scene

    def cars_near_ego(
        self, episodes: Array, frame: int, metres: float, moved: Container[tuple[int, int]] = ()
    ) -> list[tuple[int, int, float]]:
        """The episode, track id and distance of each car that is nearer than this, in the order of their rows.

        `moved` has the episode and track id of the agents whose rows in this frame are not the recorded ones.
        """
        agents = self.rollout.agents(episodes, frame)
        owners = np.arange(len(episodes)).repeat(np.diff(agents["starts"]))
        x, y = (self.rollout.ego(episodes, frame)["position"][owners] - agents["position"]).T
        distances = np.sqrt(x * x + y * y)
        rows = np.flatnonzero(distances < metres)
        scene_ids, firsts, _ = self._begun[episodes].T
        thresholds = self._thresholds[self.locate(scene_ids)[0]].tolist()
        self._most_cached_recordings = max(self._most_cached_recordings, 2 * len(episodes))
        mixed = [
            self.recording(scene).car_probabilities.get(first + frame, {})
            for scene, first in zip(scene_ids.tolist(), firsts.tolist())
        ]
        plain = np.where(agents["agent_class"][rows] == CAR, agents["probability"][rows], 0)
        numbers, cars = episodes.tolist(), []
        for owner, track, distance, probability in zip(
            *(column.tolist() for column in (owners[rows], agents["track_id"][rows], distances[rows], plain))
        ):
            if (numbers[owner], track) not in moved:
                probability = mixed[owner].get(track, probability)
            if probability > thresholds[owner]:
                cars.append((numbers[owner], track, distance))
        return cars

    def tracks_of_cars_within(self, episodes: Array, metres: float) -> dict[int, list[int]]:
        """For each episode, the cars that are this near in its first frame."""
        tracks: dict[int, list[int]] = {episode: [] for episode in episodes.tolist()}
        for episode, track, _ in self.cars_near_ego(episodes, 0, metres):
            tracks[episode].append(track)
        return tracks
