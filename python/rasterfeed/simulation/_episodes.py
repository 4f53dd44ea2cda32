"""The scenes under simulation, and the Rollout that they live in."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import as_index, as_indices
from .._data.datasets import Dataset
from .._data.wrappers import datasets_within
from .._loading.delivery import as_keys
from .._rollout import Rollout
from ..data import PERCEPTION_LABEL_TO_INDEX
from ._view import viewing_dataset

Array = NDArray[Any]
MOST_EPISODES = 65_536
POSE_KEYS = "scene_index", "track_id", "world_from_agent", "yaw", "extent"
CAR = PERCEPTION_LABEL_TO_INDEX["PERCEPTION_LABEL_CAR"]


def to_numpy(value: Any) -> Array:
    """A tensor from any device, or an array. The result may share its memory."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    return np.asarray(value)


def poses_of(ego: dict[str, Array]) -> Array:
    """The x, y and yaw of what Rollout.ego gave."""
    return np.column_stack([ego["position"], ego["yaw"]])


def wrapped(yaws: Array) -> Array:
    """l5kit keeps the ego's yaw as a rotation matrix, from which it comes back between -pi and pi."""
    with np.errstate(invalid="ignore"):  # The Rollout refuses what is not finite, and says where.
        return np.asarray(np.arctan2(np.sin(yaws), np.cos(yaws)))


def name_scenes(scene_ids: Sequence[int] | Array) -> str:
    distinct = list(dict.fromkeys(np.asarray(scene_ids).tolist()))
    listed = ", ".join(map(str, distinct[:8])) + (f" and {len(distinct) - 8} more" if len(distinct) > 8 else "")
    return f"scene {listed}" if len(distinct) == 1 else f"scenes {listed}"


class Stage:
    """A Rollout whose scenes have ids. The ids count through all sources, so that a join's scenes are told apart."""

    def __init__(self, dataset: Dataset, needed_keys: Sequence[str] = POSE_KEYS, **options: Any) -> None:
        if options.get("keys") is not None:
            options["keys"] = list(dict.fromkeys([*as_keys(options["keys"]), *needed_keys]))
        self.dataset = dataset
        self.rollout = Rollout(dataset, **options)
        lengths = [self.rollout.scene_lengths(source) for source in range(self.rollout.sources)]
        self.lengths = np.concatenate(lengths)
        self._first_ids = np.cumsum([0, *map(len, lengths)])
        self.by_source = [part for part in datasets_within(dataset) for _ in part._recipe.locations]
        configs = [part._recipe.parse_config() for part in self.by_source]
        self.step_times = np.array([config.step_time for config in configs])
        self._thresholds = np.array([config.filter_agents_threshold for config in configs], np.float32)
        self._begun = np.zeros((MOST_EPISODES, 3), np.int64)

    @cached_property
    def view(self) -> Stage:
        """The same scenes with a config that draws the map."""
        return Stage(viewing_dataset(self.dataset), numpy=True, num_workers=1)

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

    def recorded_in_view(self, episodes: Array) -> Rollout:
        """The view's Rollout, in which these episodes have the same scenes and frames."""
        self.view.begin(episodes, *self._begun[episodes].T)
        return self.view.rollout

    def cars_near_ego(self, episodes: Array, scene_ids: Array, frame: int, metres: float) -> tuple[Array, Array, Array]:
        """The episode, track id and distance of each car that is nearer than this, in the order of their rows."""
        agents = self.rollout.agents(episodes, frame)
        cars = np.flatnonzero(agents["agent_class"] == CAR)
        owners = np.searchsorted(agents["starts"], cars, side="right") - 1
        offsets = self.rollout.ego(episodes, frame)["position"][owners] - agents["position"][cars]
        distances = np.sqrt((offsets * offsets).sum(axis=1))
        thresholds = self._thresholds[self.locate(scene_ids)[0]]
        near = (distances < metres) & (agents["probability"][cars] > thresholds[owners])
        return episodes[owners[near]], agents["track_id"][cars[near]], distances[near]


class Episodes:
    """Scenes that are cut to the same frames, with the edits made to them. Scene i of the list is episode i.

    A simulator uses its Stage again for the next unroll, while the outputs of this one live on. So the edits are also
    kept here. After release(), or in another process, they are made again on a Stage of their own when someone asks.
    """

    def __init__(self, stage: Stage, scene_ids: Array, first_frame: int, end_frame: int) -> None:
        self.dataset = stage.dataset
        self.scene_ids = scene_ids
        self.sources, self.scenes = stage.locate(scene_ids)
        self.numbers = np.arange(len(scene_ids))
        self.first_frame = first_frame
        self.frames = end_frame - first_frame
        self.step_times = stage.step_times[self.sources]
        self.by_source = stage.by_source
        self.kept_tracks: dict[int, Array] = {}
        self.edits: list[tuple[str, tuple[Any, ...]]] = []
        self._stage: Stage | None = self._enter(stage)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_stage": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Episodes:
        """Stable-Baselines3 copies every info. A copy of the dataset would open its files again."""
        twin = object.__new__(Episodes)
        twin.__dict__.update(self.__getstate__(), edits=list(self.edits))
        return twin

    @property
    def stage(self) -> Stage:
        if self._stage is None:
            self._stage = self._enter(Stage(self.dataset, numpy=True))
        return self._stage

    @property
    def rollout(self) -> Rollout:
        return self.stage.rollout

    def shown_on(self, stage: Stage) -> Episodes:
        """The same episodes on a Stage that has the same sources with another config."""
        twin = copy.deepcopy(self)
        twin._stage = twin._enter(stage)
        return twin

    def release(self) -> None:
        self._stage = None

    def edit(self, method: str, *arguments: Any) -> None:
        """Calls a method of the Rollout. Nobody may change the arguments afterwards."""
        getattr(self.rollout, method)(*arguments)
        self.edits.append((method, arguments))

    def keep_only_cars_within(self, metres: float) -> None:
        """Removes all agents but the cars that are this near in the first frame."""
        owners, tracks, _ = self.stage.cars_near_ego(self.numbers, self.scene_ids, 0, metres)
        for episode in range(len(self.numbers)):
            self.kept_tracks[episode] = tracks[owners == episode]
            self.edit("keep_agents", episode, self.kept_tracks[episode])

    def _enter(self, stage: Stage) -> Stage:
        stage.begin(self.numbers, self.scene_ids, self.first_frame, self.first_frame + self.frames)
        for method, arguments in self.edits:
            getattr(stage.rollout, method)(*arguments)
        return stage
