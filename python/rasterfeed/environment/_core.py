"""The code that both environments share: the dataset, the spaces, episode starts and the scaling of actions."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from .._arguments import as_count
from .._data.datasets import EgoDataset, FilePath
from .._data.wrappers import datasets_within
from .._formats.raster import IMAGE, IMAGE_KEYS
from ..configs import load_config_data
from ..simulation._backend import POSE_KEYS, SimBackend, name_scenes
from ..simulation._episodes import Array, poses_of, to_numpy
from ..simulation.dataset import SimulationConfig, SimulationDataset
from ..simulation.unroll import SimulationOutputCLE
from ._starts import LEAST_FRAMES, StartSampler, recorded_poses
from .utils import (
    KinematicActionRescaleParams,
    NonKinematicActionRescaleParams,
    _rescale_params_of,
    _seen_from,
)

MAX_ACC = 6
MAX_STEER = math.radians(45)
RANDOM_SCENE = -1

_SCENES_TO_SCALE_BY = 10
_GYM_PARAMS = "max_scene_id", "max_val_scene_id", "overfit", "overfit_id"


@dataclass
class SimulationConfigGym(SimulationConfig):
    """The defaults for an environment: agents are replayed. Episodes have `num_simulation_steps` - 2 steps."""

    use_agents_gt: bool = True
    num_simulation_steps: int | None = 33


class EpisodeOutputGym(SimulationOutputCLE):
    """An episode, for metrics and for an animation."""

    @property
    def tls_frames(self) -> Array:
        return self.simulated_dataset.dataset.tl_faces

    @property
    def agents_th(self) -> float:
        return self.simulated_dataset._source_dataset._spec.parse_config().filter_agents_threshold


class EnvCore:
    """Takes the environments' arguments. With `only_observed`, batches have only the observation's keys."""

    def __init__(
        self,
        config: FilePath | Mapping[str, Any] | None,
        dmg: Any,
        dataset: Any,
        sim_cfg: SimulationConfig | None,
        train: bool,
        randomize_start: bool,
        observation_keys: Sequence[str] | None,
        options: dict[str, Any],
        only_observed: bool,
    ) -> None:
        if (config is None) == (dataset is None):
            raise ValueError("give either env_config_path or dataset=")
        self.sim_cfg = replace(SimulationConfigGym() if sim_cfg is None else sim_cfg)
        if self.sim_cfg.use_ego_gt or not self.sim_cfg.use_agents_gt:
            raise ValueError("an environment moves only the ego; set use_ego_gt=False and use_agents_gt=True")
        self.dataset = _open_dataset(config, dmg, train) if dataset is None else dataset
        self.randomize_start = bool(randomize_start and train)
        options = {"numpy": options.get("device") is None, **options}
        self.backend = SimBackend(self.dataset, draws_future=False, **options)
        self._spare_backend = SimBackend(self.dataset, numpy=True)  # For lookups only: no renderer starts.
        self.step_time = float(self.backend.step_times[0])

        params = _gym_params(datasets_within(self.dataset)[0].cfg)
        limit = "max_scene_id" if train else "max_val_scene_id"
        count = len(self.backend.lengths)
        self.max_scene_id = min(as_count(f"gym_params.{limit}", params.get(limit, count), 1), count)
        self._configured_ids = np.arange(self.max_scene_id)
        if params.get("overfit"):
            self._configured_ids = self.backend.ids_of([as_count("gym_params.overfit_id", params.get("overfit_id", 0))])
        steps = self.sim_cfg.num_simulation_steps
        self._start = 0 if self.randomize_start else as_count("start_frame_index", self.sim_cfg.start_frame_index)
        self._least = LEAST_FRAMES if steps is None else as_count("num_simulation_steps", steps, LEAST_FRAMES)
        fitting = self._spare_backend.stretches.fitting(self._start, self._least)
        self._starts = StartSampler(self._spare_backend, fitting, self.randomize_start, steps)
        self.scene_ids = self._configured_ids[self._starts.is_long_enough[self._configured_ids]]
        if len(self.scene_ids) == 0:
            raise self._no_scene_error("overfit_id" if params.get("overfit") else limit)

        sample = self._draw_a_sample()
        self.frames_a_second = max(round(1 / self.backend.seconds_before(np.arange(1), np.array([1]))[0]), 1)
        self.keys = _observed_keys(observation_keys, sample, self.backend.ego_roles)
        drawn = self.keys if only_observed else list(dict.fromkeys([*sample, *POSE_KEYS, *self.keys]))
        if drawn != list(sample):
            self.backend.close()
            self.backend = SimBackend(self.dataset, (), **{**options, "keys": drawn})
            sample = self._draw_a_sample()
        self.observation_space = spaces.Dict({key: _space_of(key, to_numpy(sample[key])[0]) for key in self.keys})
        self.action_space = spaces.Box(-1, 1, (3,), np.float32)

    def begin(self, random: np.random.Generator, envs: Array, wanted: Array) -> tuple[Array, Array, Array]:
        """Resets these episodes to the wanted scenes, or to random ones. Returns scene ids, first and end frames."""
        at_random = self._starts.scenes(random, self.scene_ids, len(envs))
        scene_ids = self.backend.ids_of(np.where(wanted == RANDOM_SCENE, at_random, wanted))
        if len(unfit := scene_ids[~self._starts.is_long_enough[scene_ids]]):
            self._spare_backend.refuse_scene(unfit[0], self._start, self._least)
        firsts, ends = self._starts.frames(random, scene_ids)
        self.backend.begin(envs, scene_ids, firsts, ends)
        return scene_ids, firsts, ends

    def next_scenes(self, least_ids: ArrayLike) -> Array:
        """For each id, the first of `scene_ids` that is not below it, or else the last."""
        return np.asarray(self.scene_ids[np.searchsorted(self.scene_ids[:-1], least_ids)])

    def simulation(self, scene_id: int, first: int, end: int, backend: SimBackend) -> SimulationDataset:
        sim_cfg = replace(self.sim_cfg, start_frame_index=first, num_simulation_steps=end - first)
        frames = np.array([first]), end - first
        return SimulationDataset({scene_id: self.dataset}, sim_cfg, _backend=backend, _frames=frames)

    def output(self, env: int, scene_id: int, first: int, frames: int, steps: list[Any]) -> EpisodeOutputGym:
        """A copy of an episode that has ended after this many frames, which no reset can change."""
        copy = self.simulation(scene_id, first, first + frames, self._spare_backend)
        driven = np.arange(2, frames)
        ego = self.backend.rollout.ego(env, driven)
        copy._episodes.edit("set_ego", 0, driven, ego["position"], ego["yaw"])
        output = EpisodeOutputGym(scene_id, copy, {scene_id: steps}, {scene_id: []})
        copy._episodes.release()
        return output

    def observations(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        return {key: batch[key] if batch[key].ndim > 1 else batch[key][:, None] for key in self.keys}

    def step_lengths(self, envs: Array, scene_ids: Array, frames: Array) -> Array:
        """The duration of the steps into these frames, in units of `step_time`, as kinematic models count time."""
        return np.asarray(
            self.backend.seconds_before(envs, frames) / self.backend.step_times[self.backend.locate(scene_ids)[0]]
        )

    def first_speeds(self, envs: Array, scene_ids: Array) -> Array:
        """The ego's first speeds in metres per `step_time`, rounded like l5kit's `step_time * curr_speed`."""
        before, now = (poses_of(self.backend.rollout.ego(envs, frame)) for frame in (0, 1))
        x, y = _seen_from(now, before)[:, :2].T / np.float32(self.step_time)
        metres = np.sqrt(x * x + y * y).astype(float) * self.step_time
        return np.asarray(metres / self.step_lengths(envs, scene_ids, np.ones_like(envs)))

    def kin_rescale(self) -> KinematicActionRescaleParams:
        if len(set(self.backend.step_times.tolist())) > 1:
            raise ValueError("the sources' step_time differs, and a kinematic model counts in steps; use one of them")
        return KinematicActionRescaleParams(MAX_STEER * self.step_time, MAX_ACC * self.step_time)

    def non_kin_rescale(self) -> NonKinematicActionRescaleParams:
        """Ignores the selection, so that an action means the same in a source's training and validation parts."""
        first, lengths = as_count("start_frame_index", self.sim_cfg.start_frame_index), self.backend.lengths
        scene_ids = self._configured_ids[lengths[self._configured_ids] >= first + self._least][:_SCENES_TO_SCALE_BY]
        if len(scene_ids) == 0:
            raise ValueError(f"no scene has {first + self._least} frames to scale actions by; lower start_frame_index")
        end = lengths[scene_ids].min() if self.sim_cfg.num_simulation_steps is None else first + self._least
        poses = recorded_poses(self._spare_backend, scene_ids, first, np.full(len(scene_ids), end))
        return _rescale_params_of(poses.reshape(len(scene_ids), -1, 3).swapaxes(0, 1))

    def _draw_a_sample(self) -> dict[str, Any]:
        self.begin(np.random.default_rng(0), np.arange(1), np.array([RANDOM_SCENE]))
        return self.backend.rollout.draw(0, 1)

    def _no_scene_error(self, limit: str) -> ValueError:
        selected = np.unique(self._spare_backend.stretches.scene_ids)
        if len(selected) == 0:
            return ValueError("the dataset has no samples, so it selects no scene to drive in; widen its selection")
        if not np.isin(selected, self._configured_ids).any():
            return ValueError(
                f"the dataset selects {name_scenes(selected)}, and gym_params.{limit} allows none; change it"
            )
        return ValueError(
            f"no scene has the {self._start + self._least} frames that an episode needs among those that the dataset "
            f"selects; change start_frame_index or num_simulation_steps, or gym_params.{limit}"
        )


def rescaled(actions: Array, params: KinematicActionRescaleParams | NonKinematicActionRescaleParams | None) -> Array:
    """As in l5kit, float32 actions stay float32."""
    if params is None:
        return actions
    is_kinematic = isinstance(params, KinematicActionRescaleParams)
    means, scales = ((0, 0, 0), (*params, 1)) if is_kinematic else (params[::2], params[1::2])
    with np.errstate(over="ignore"):  # The Rollout refuses such a pose, and says where.
        return np.asarray(np.array(means) + np.array(scales) * actions, np.result_type(actions, np.float32))


def checked_actions(actions: Any, shape: tuple[int, ...], scene_ids: Array, frames: Array, used: Array) -> Array:
    """The rows of actions that are `used`. `scene_ids` and `frames` belong to those rows, and are for messages."""
    given = to_numpy(actions)
    if given.shape != shape or given.dtype.kind not in "iuf":
        where = f"scene {scene_ids[0]}, step {frames[0]}: " if len(used) else ""
        raise ValueError(f"{where}the action is {given.dtype} of shape {given.shape}; give numbers of shape {shape}")
    rows: Array = given.reshape(-1, 3)[used]
    if not (is_finite := np.isfinite(rows).all(axis=1)).all():
        row = is_finite.argmin()
        raise ValueError(
            f"scene {scene_ids[row]}, step {frames[row]}: the action of environment {used[row]} is {rows[row]}; "
            "give finite numbers"
        )
    return rows


def _open_dataset(config: Any, dmg: Any, train: bool) -> EgoDataset:
    cfg = load_config_data(config) if isinstance(config, (str, os.PathLike)) else config
    if not isinstance(cfg, Mapping):
        raise TypeError(f"env_config_path is a {type(cfg).__name__}; give a config or its path, or else dataset=")
    section = "train_data_loader" if train or _gym_params(cfg).get("overfit") else "val_data_loader"
    if not isinstance(cfg.get(section), Mapping) or "key" not in cfg[section]:
        raise ValueError(f"the config has no {section}.key; add the path of the scenes there, or give dataset=")
    return EgoDataset(cfg, cfg[section]["key"], getattr(dmg, "root_folder", dmg))


def _gym_params(cfg: Mapping[str, Any]) -> Mapping[str, Any]:
    params = cfg.get("gym_params") or {}
    if not isinstance(params, Mapping):
        raise ValueError(f"gym_params is {params!r}; give a section with some of {', '.join(_GYM_PARAMS)}")
    for key in set(params) - set(_GYM_PARAMS):
        if meant := difflib.get_close_matches(str(key), _GYM_PARAMS, 1, 0.85):
            raise ValueError(f"gym_params has {key!r}; write {meant[0]}")
    if params.get("overfit") not in (None, False, True):
        raise ValueError(f"gym_params.overfit is {params['overfit']!r}; write true or false")
    return params


def check_reset_options(options: Mapping[str, Any], *known: str) -> None:
    if unknown := set(options) - set(known):
        raise ValueError(f"reset() has no option {unknown.pop()!r}; it takes {' and '.join(known)}")


def _observed_keys(asked: Sequence[str] | None, sample: Mapping[str, Any], roles: Mapping[str, str]) -> list[str]:
    if asked is None:
        # A Gymnasium space cannot hold text. As in l5kit, a policy that has an image sees no other input.
        numbers = [key for key, values in sample.items() if to_numpy(values).dtype.kind not in "SU"]
        inputs = [IMAGE] if IMAGE in sample else [key for key in numbers if roles[key] == "input"]
        return [*inputs, *(key for key in numbers if roles[key] == "goal")]
    keys = [asked] if isinstance(asked, str) else list(asked)
    if not keys:
        raise ValueError(f"observation_keys is empty; choose from {', '.join(sample)}")
    return keys


def _space_of(key: str, value: Array) -> spaces.Box:
    low, high = -math.inf, math.inf
    if value.dtype.kind in "iu":
        low, high = np.iinfo(value.dtype).min, np.iinfo(value.dtype).max
    elif key in IMAGE_KEYS or value.dtype.kind == "b":
        low, high = 0, 1
    # Stable-Baselines3 cannot batch a Box of no dimensions.
    return spaces.Box(low, high, value.shape or (1,), value.dtype)
