"""Many environments in one, whose step is a few operations on arrays and one batch from the renderers."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from ..._arguments import as_count, as_indices
from ..._data.datasets import FilePath
from ...simulation._backend import MOST_EPISODES
from ...simulation._episodes import Array, poses_of, wrapped
from ...simulation.dataset import SimulationConfig
from .._core import RANDOM_SCENE, EnvCore, check_reset_options, checked_actions, rescaled
from ..kinematic_model import UnicycleModel
from ..reward import L2DisplacementYawReward, RewardFunction, Transition, _parse_reward

__all__ = ["L5VectorEnv"]


class L5VectorEnv(gymnasium.vector.VectorEnv[dict[str, Any], Any, Array]):
    """`num_envs` environments that behave as L5Env does.

    They take its arguments, other than `cle`, `reset_scene_id` and `render_mode`.
    Observations are a dict of batches, on `device` if one is given. Actions may be an array or a tensor on any device.
    Rewards, flags and infos are NumPy's arrays. A step that refuses an action or a reward has changed nothing.

    Args:
        reward: a function of a Transition. By default, L2DisplacementYawReward.
        kin_model: a UnicycleModel.
        autoreset_mode: Gymnasium's. By default, the step after an episode's last ignores its action and resets it.
    """

    def __init__(
        self,
        num_envs: int,
        env_config_path: FilePath | Mapping[str, Any] | None = None,
        dmg: Any = None,
        sim_cfg: SimulationConfig | None = None,
        train: bool = True,
        reward: RewardFunction | None = None,
        *,
        rescale_action: bool = True,
        use_kinematic: bool = False,
        kin_model: UnicycleModel | None = None,
        return_info: bool = False,
        randomize_start: bool = True,
        dataset: Any = None,
        observation_keys: Sequence[str] | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        self.num_envs = count = as_count("num_envs", num_envs, 1, MOST_EPISODES)
        self.reward = L2DisplacementYawReward() if reward is None else reward
        self.kin_model = UnicycleModel() if kin_model is None else kin_model
        _require_batched(self.reward, "get_reward", "__call__", "give a function of a Transition")
        _require_batched(self.kin_model, "update", "advance", "derive it from UnicycleModel, and replace advance()")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode}
        self._core = core = EnvCore(
            env_config_path, dmg, dataset, sim_cfg, train, randomize_start, observation_keys, options, True
        )
        self.dataset, self.sim_cfg, self.scene_ids = core.dataset, core.sim_cfg, core.scene_ids
        self.use_kinematic, self.return_info = use_kinematic, return_info
        self._scale = None if not rescale_action else core.kin_rescale() if use_kinematic else core.non_kin_rescale()
        self.single_observation_space, self.single_action_space = core.observation_space, core.action_space
        self.observation_space = spaces.Dict(
            {key: _repeated(box, count) for key, box in core.observation_space.items()}
        )
        self.action_space = spaces.Box(-1, 1, (count, 3), np.float32)

        self._envs = np.arange(count)
        self._scene_ids, self._firsts, self._frames, self._last_frames = np.zeros((4, count), np.int64)
        self._next_scene_ids = np.full(count, RANDOM_SCENE)
        self._poses, self._speeds = np.zeros((count, 3)), np.zeros(count)
        self._has_ended = np.zeros(count, bool)

    def set_reset_id(self, reset_id: int | None = None, envs: ArrayLike | None = None) -> None:
        """Sets the next scene of these environments, or of all. Later resets go on through `scene_ids`."""
        chosen = self._envs if envs is None else as_indices("envs", envs)
        self._next_scene_ids[chosen] = RANDOM_SCENE if reset_id is None else as_count("reset_id", reset_id)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options` may have "scene_id", for each environment or for all, and Gymnasium's "reset_mask"."""
        super().reset(seed=None if seed is None else as_count("seed", seed, 0, 2**128))
        options = options or {}
        check_reset_options(options, "scene_id", "reset_mask")
        mask = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask is {mask.dtype} of shape {mask.shape}; give {self.num_envs} bools")
        if not self._frames[~mask].all():
            raise gymnasium.error.ResetNeeded("the first reset must be of all environments; leave out reset_mask")
        wanted = None
        if "scene_id" in options:
            wanted = self._core.backend.ids_of(np.atleast_1d(options["scene_id"]))
            if len(wanted) not in (1, self.num_envs):
                raise ValueError(f"scene_id has {len(wanted)} values; give {self.num_envs}, or one for all")
            wanted = np.broadcast_to(wanted, self.num_envs)[mask]
        info = self._begin(self._envs[mask], wanted)
        return self._observe(self._envs), info

    def step(self, actions: Any) -> tuple[dict[str, Any], Array, Array, Array, dict[str, Any]]:
        if not self._frames.all() or (self.autoreset_mode == AutoresetMode.DISABLED and self._has_ended.any()):
            raise gymnasium.error.ResetNeeded("an environment has no episode under way; call reset()")
        resting, envs = self._envs[self._has_ended], self._envs[~self._has_ended]
        scene_ids, frames = self._scene_ids[envs], self._frames[envs] + 1
        actions = checked_actions(actions, (self.num_envs, 3), scene_ids, frames, envs)
        rewards = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        info: dict[str, Any] = {}
        if len(envs):
            poses, speeds = self._next_poses(envs, actions)
            self._core.backend.rollout.set_ego(envs, frames, poses[:, :2], poses[:, 2])
            transition = Transition(self._core.backend, envs.copy(), scene_ids, frames.copy(), actions)
            transition.previous_poses, transition.poses = self._poses[envs], poses.copy()  # This saves two look-ups.
            try:
                rewards[envs], terminated[envs], parts = _parse_reward(self.reward(transition), scene_ids, frames)
            except BaseException:
                recorded = self._core.backend.rollout.ego(envs, frames, recorded=True)
                self._core.backend.rollout.set_ego(envs, frames, recorded["position"], recorded["yaw"])
                raise
            self._frames[envs], self._poses[envs], self._speeds[envs] = frames, poses, speeds
            truncated[envs] = frames == self._last_frames[envs]
            info = self._spread(parts, envs)
        self._has_ended = terminated | truncated
        ended = self._envs[self._has_ended]
        if self.return_info and len(ended):
            info |= self._spread({"sim_outs": _objects([[self._output_of(env)] for env in ended])}, ended)

        if self.autoreset_mode == AutoresetMode.SAME_STEP and len(ended):
            last = self._observe(ended)
            finals = _objects([{key: values[row] for key, values in last.items()} for row in range(len(ended))])
            info |= {"final_info": dict(info), "_final_info": self._has_ended.copy()}
            info |= self._spread({"final_obs": finals}, ended)
            resting = ended
        if len(resting):
            info |= self._begin(resting, None)
        return self._observe(self._envs), rewards, terminated, truncated, info

    def close_extras(self, **options: Any) -> None:
        if hasattr(self, "_core"):
            self._core.backend.close()

    def _begin(self, envs: Array, wanted: Array | None) -> dict[str, Any]:
        core = self._core
        if wanted is None:
            is_random = self._next_scene_ids[envs] == RANDOM_SCENE
            wanted = np.where(is_random, RANDOM_SCENE, core.next_scenes(self._next_scene_ids[envs]))
            self._next_scene_ids[envs] = wanted + ~is_random
        scene_ids, firsts, ends = core.begin(self.np_random, envs, wanted)
        if self.sim_cfg.disable_new_agents:
            for env, kept in core.backend.tracks_of_cars_within(envs, self.sim_cfg.distance_th_close).items():
                core.backend.rollout.keep_agents(env, kept)
        self._scene_ids[envs], self._firsts[envs], self._last_frames[envs] = scene_ids, firsts, ends - firsts - 1
        self._frames[envs], self._has_ended[envs] = 1, False
        self._poses[envs] = poses_of(core.backend.rollout.ego(envs, 1))
        if self.use_kinematic:
            self._speeds[envs] = core.first_speeds(envs, scene_ids)
        return self._spread({"scene_id": scene_ids, "start_frame": firsts}, envs)

    def _next_poses(self, envs: Array, actions: Array) -> tuple[Array, Array]:
        moves, speeds = rescaled(actions, self._scale), self._speeds[envs]
        if self.use_kinematic:
            moves, speeds = self.kin_model.advance(speeds, moves)
            moves = moves * self._core.step_lengths(envs, self._scene_ids[envs], self._frames[envs] + 1)[:, np.newaxis]
        (x, y, yaw), (ahead, aside, turn) = self._poses[envs].T, moves.T
        cos, sin = np.cos(yaw), np.sin(yaw)
        with np.errstate(all="ignore"):  # The Rollout refuses what is not finite, and says where.
            poses = [ahead * cos - aside * sin + x, ahead * sin + aside * cos + y, wrapped(yaw + turn)]
        return np.column_stack(poses), speeds

    def _observe(self, envs: Array) -> dict[str, Any]:
        return self._core.observations(self._core.backend.rollout.draw(envs, self._frames[envs]))

    def _output_of(self, env: int) -> Any:
        first, frames = int(self._firsts[env]), int(self._frames[env]) + 1
        return self._core.output(env, int(self._scene_ids[env]), first, frames, [])

    def _spread(self, columns: Mapping[str, Array], envs: Array) -> dict[str, Any]:
        """Gymnasium's infos have a row for every environment, and beside each key a mask of the rows that count."""
        info = {}
        for key, values in columns.items():
            info[key] = np.full(self.num_envs, None if values.dtype == object else 0, values.dtype)
            info[f"_{key}"] = np.zeros(self.num_envs, bool)
            info[key][envs], info[f"_{key}"][envs] = values, True
        return info


def _require_batched(given: Any, single: str, batched: str, fix: str) -> None:
    """Refuses a subclass that overrides only l5kit's single-environment method, which is never called here."""
    for kind in type(given).__mro__:
        if batched in vars(kind):
            return
        if single in vars(kind):
            break
    raise TypeError(f"a {type(given).__name__} cannot serve many environments at once; {fix}, or use L5Env")


def _objects(items: list[Any]) -> Array:
    array = np.empty(len(items), object)
    for row, item in enumerate(items):
        array[row] = item
    return array


def _repeated(box: Any, count: int) -> Any:
    """Batches a Box with broadcast bounds. Gymnasium would copy them, which for 1,024 images takes 900 MB."""
    batch = copy.deepcopy(box)
    batch._shape = (count, *box.shape)
    for name in "low", "high", "bounded_below", "bounded_above":
        setattr(batch, name, np.broadcast_to(getattr(box, name), batch.shape))
    return batch
