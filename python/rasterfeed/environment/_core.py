"""What l5kit's single and vectorised environments share: their arguments, and the meaning of an action."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from .._arguments import as_count
from .._data.datasets import EgoDataset, FilePath
from .._formats.raster import TARGET_IMAGE
from .._loading.delivery import as_keys
from ..configs import load_config_data
from ..simulation._arrays import Array, to_numpy
from ..simulation._scenes import Scenes, name_scenes
from ..simulation._simulator import Simulator
from ..simulation.dataset import SimulationConfig
from ._spaces import observations_of, observed_keys, rollout_options, space_of
from .kinematic_model import STEP_SECONDS, UnicycleModel
from .utils import KinematicActionRescaleParams, NonKinematicActionRescaleParams

MAX_ACC = 6
MAX_STEER = math.radians(45)

_MOST_SPEED, _MOST_SPEED_ASIDE = 40, 4  # In m/s. They let a policy follow a car on a motorway, or in a sharp turn.
_LEAST_FRAMES = 3  # An episode begins in frame 1, as in l5kit, and needs one more to step into.
_GYM_PARAMS = "max_scene_id", "max_val_scene_id", "overfit", "overfit_id"


@dataclass
class SimulationConfigGym(SimulationConfig):
    """The defaults for an environment: agents are replayed. Episodes have `num_simulation_steps` - 2 steps."""

    use_agents_gt: bool = True
    num_simulation_steps: int | None = 33


class L5Core:
    """A base class of both environments. It reads its attributes at each step, so users may change them."""

    cle: bool
    rescale_action: bool
    use_kinematic: bool
    kin_model: Any
    # These two are for a step of STEP_SECONDS, and each move is scaled to the time between its frames.
    kin_rescale = KinematicActionRescaleParams(MAX_STEER * STEP_SECONDS, MAX_ACC * STEP_SECONDS)
    non_kin_rescale = NonKinematicActionRescaleParams(
        0, _MOST_SPEED * STEP_SECONDS, 0, _MOST_SPEED_ASIDE * STEP_SECONDS, 0, MAX_STEER * STEP_SECONDS
    )

    def _open(
        self,
        count: int,
        config: FilePath | Mapping[str, Any] | None,
        dmg: Any,
        dataset: Any,
        sim_cfg: SimulationConfig | None,
        train: bool,
        randomize_start: bool,
        observation_keys: Sequence[str] | None,
        options: Mapping[str, Any],
        most_steps: int = 0,
        draws_all_keys: bool = False,
    ) -> tuple[spaces.Dict, spaces.Box]:
        """Takes the environments' arguments. Returns one environment's observation space and action space."""
        if (config is None) == (dataset is None):
            raise ValueError("give either env_config_path or dataset=")
        self.sim_cfg = sim_cfg = replace(SimulationConfigGym() if sim_cfg is None else sim_cfg)
        if sim_cfg.use_ego_gt or not sim_cfg.use_agents_gt:
            raise ValueError("an environment moves only the ego; set use_ego_gt=False and use_agents_gt=True")
        sim_cfg._check_distances()
        self.dataset, self.train = _open_dataset(config, dmg, train) if dataset is None else dataset, train
        scenes, is_random, steps = Scenes(self.dataset), randomize_start and train, sim_cfg.num_simulation_steps
        self.step_time = scenes.configs[0].step_time

        params, limit = _gym_params(scenes.by_source[0].cfg), "max_scene_id" if train else "max_val_scene_id"
        total = len(scenes.lengths)
        self.max_scene_id = min(as_count(f"gym_params.{limit}", params.get(limit, total), 1), total)
        allowed = np.arange(self.max_scene_id)
        if params.get("overfit"):
            limit = "overfit_id"
            allowed = scenes.ids_of([as_count("gym_params.overfit_id", params.get("overfit_id", 0))])
        start = 0 if is_random else as_count("start_frame_index", sim_cfg.start_frame_index)
        least = _LEAST_FRAMES if steps is None else as_count("num_simulation_steps", steps, _LEAST_FRAMES)
        self.scene_ids = np.intersect1d(allowed, scenes.stretches.fitting(start, least).scene_ids)
        if len(self.scene_ids) == 0:
            raise _no_scene_error(scenes, allowed, limit, start + least)

        options = rollout_options(options)
        offered = as_keys(options.pop("keys", None)) or [key for key in scenes.usual_keys if key != TARGET_IMAGE]
        self._keys = observed_keys(scenes, observation_keys, offered)
        drawn = [*offered, *scenes.pose_keys] if draws_all_keys else []
        self._simulator = simulator = Simulator(
            scenes,
            scenes.rollout([*drawn, *self._keys.values()], **options),
            count,
            self.scene_ids,
            start_at="random" if is_random else "first",
            start_frame=start,
            frames=0 if steps is None else least,
            lead_in=1,
            most_steps=most_steps,
            hide_past=bool(sim_cfg.hide_past),
            only_cars_within=float(sim_cfg.distance_th_close) if sim_cfg.disable_new_agents else None,
        )
        self._speeds = self._next_speeds = np.zeros(count)
        simulator.reset(simulator.envs[:1])
        sample = observations_of(simulator.draw(simulator.envs[:1]), self._keys)
        self._frames_a_second = max(round(1 / simulator["seconds"][0]), 1)
        simulator.native.undo()
        boxes: dict[str, Any] = {name: space_of(key, to_numpy(sample[name])[0]) for name, key in self._keys.items()}
        return spaces.Dict(boxes), spaces.Box(-1, 1, (3,), np.float32)

    def _checked(self, actions: Any, shape: tuple[int, ...]) -> Array:
        """The actions, with a row for each environment. That of one which is about to be reset may hold anything."""
        given, simulator = to_numpy(actions), self._simulator
        if given.shape != shape or given.dtype.kind not in "iuf":
            env, fault = 0, f"the action is {given.dtype} of shape {given.shape}; give numbers of shape {shape}"
        else:
            rows: Array = given.reshape(-1, 3)
            if (
                np.isfinite(rows).all()
                or not (is_bad := ~np.isfinite(rows).all(axis=1) & ~simulator["has_ended"]).any()
            ):
                return rows
            env = int(is_bad.argmax())
            fault = f"the action of environment {env} is {rows[env]}; give finite numbers"
        raise ValueError(f"scene {simulator['scene_ids'][env]}, step {simulator['frames'][env] + 1}: {fault}")

    def _move(self, actions: Array) -> Array:
        """Steps the simulator. Returns each ego's x, y and yaw in its frame before the step."""
        simulator, moves = self._simulator, actions.astype(float)
        lengths = simulator["seconds"] / STEP_SECONDS
        with np.errstate(all="ignore"):  # The simulator refuses what is not finite, and says where.
            if self.use_kinematic:
                moves = self._steer(moves * (*self.kin_rescale, 1) if self.rescale_action else moves, lengths)
            elif self.rescale_action:
                moves = (self.non_kin_rescale[::2] + moves * self.non_kin_rescale[1::2]) * lengths[:, np.newaxis]
        simulator.step(moves if self.cle else moves[:0], "displacement" if self.cle else "replay")
        return moves

    def _steer(self, actions: Array, lengths: Array) -> Array:
        """A model's step lasts STEP_SECONDS. Over a step that is `lengths` times as long, its rates hold."""
        model, simulator, is_usual = self.kin_model, self._simulator, bool((lengths == 1).all())
        if steps_many(model):
            speeds = np.where(simulator["has_stepped"], self._speeds, simulator["speeds"][:, 0] * STEP_SECONDS)
            if not is_usual:
                speeds = speeds + (model.advance(speeds, actions)[1] - speeds) * (lengths - 1)
            moves, self._next_speeds = model.advance(speeds, actions)
        else:
            move = model.update(actions[0, :2] * (1, lengths[0]))
            moves = np.append(move["positions"][0, 0], move["yaws"][0, 0])[np.newaxis]
        if is_usual:
            return np.asarray(moves)
        (ahead, aside, turns), further = moves.T, moves[:, 2] * (lengths - 1)
        cos, sin = np.cos(further), np.sin(further)
        return np.asarray(
            np.column_stack([ahead * cos - aside * sin, ahead * sin + aside * cos, turns]) * lengths[:, None]
        )


def overrides_only(given: Any, single: str, batched: str) -> bool:
    """Whether a class defines l5kit's method for one environment later than the one for many, or alone."""
    defined = (name for kind in type(given).__mro__ for name in (batched, single) if name in vars(kind))
    return next(defined, single) == single


def steps_many(model: Any) -> bool:
    return isinstance(model, UnicycleModel) and not overrides_only(model, "update", "advance")


def _no_scene_error(scenes: Scenes, allowed: Array, limit: str, frames: int) -> ValueError:
    selected = np.unique(scenes.stretches.scene_ids)
    if len(selected) == 0:
        return ValueError("the dataset has no samples, so it selects no scene to drive in; widen its selection")
    if not np.isin(selected, allowed).any():
        return ValueError(f"the dataset selects {name_scenes(selected)}, and gym_params.{limit} allows none; change it")
    return ValueError(
        f"no scene has the {frames} frames that an episode needs among those that the dataset selects; change "
        f"start_frame_index or num_simulation_steps, or gym_params.{limit}"
    )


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
