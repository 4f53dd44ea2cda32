"""Many environments in one, whose step is a few operations on arrays and one batch from the renderers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from ..._arguments import as_count
from ..._data.datasets import FilePath
from ...simulation._arrays import Array
from ...simulation._scenes import MOST_EPISODES
from ...simulation.dataset import SimulationConfig
from .._core import L5Core, overrides_only, steps_many
from .._spaces import observations_of, repeated
from .._vector import SimulatorEnv, as_render_mode
from ..kinematic_model import UnicycleModel
from ..reward import L2DisplacementYawReward, RewardFunction, Transition, _parse_reward

__all__ = ["L5VectorEnv"]


class L5VectorEnv(L5Core, SimulatorEnv):
    """`num_envs` environments that behave as L5Env does, and take its arguments.

    Observations are a dict of batches, on `device` if one is given. Actions may be an array or a tensor on any device.
    Rewards, flags and infos are NumPy's arrays. A step that raises, or is interrupted, has changed nothing.

    Args:
        reward: a function of a Transition. By default, L2DisplacementYawReward.
        kin_model: a UnicycleModel.
        autoreset_mode: Gymnasium's. By default, the step after an episode's last ignores its action and resets it.
        max_episode_steps: truncates each episode after this many steps, if it has not ended before.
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
        cle: bool = True,
        rescale_action: bool = True,
        use_kinematic: bool = False,
        kin_model: UnicycleModel | None = None,
        reset_scene_id: int | None = None,
        return_info: bool = False,
        randomize_start: bool = True,
        dataset: Any = None,
        observation_keys: Sequence[str] | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        count, render_mode = as_count("num_envs", num_envs, 1, MOST_EPISODES), as_render_mode(render_mode)
        most_steps = 0 if max_episode_steps is None else as_count("max_episode_steps", max_episode_steps, 1)
        self.reward = L2DisplacementYawReward() if reward is None else reward
        self.kin_model = UnicycleModel() if kin_model is None else kin_model
        self.cle, self.rescale_action, self.use_kinematic = cle, rescale_action, use_kinematic
        self._require_batched()
        boxes, self.single_action_space = self._open(
            count, env_config_path, dmg, dataset, sim_cfg, train, randomize_start, observation_keys, options, most_steps
        )
        super().__init__(self._simulator, autoreset_mode, return_info, render_mode)
        self.metadata["render_fps"] = self._frames_a_second
        self.single_observation_space = boxes
        self.observation_space = spaces.Dict({key: repeated(box, count) for key, box in boxes.items()})
        self.action_space = spaces.Box(-1, 1, (count, 3), np.float32)
        self.set_reset_id(reset_scene_id)

    def step(self, actions: Any) -> tuple[dict[str, Any], Array, Array, Array, dict[str, Any]]:
        results = super().step(actions)
        self._speeds = self._next_speeds
        return results

    def _advance(self, actions: Any) -> tuple[Array, Array, dict[str, Any]]:
        self._require_batched()
        actions = self._checked(actions, (self.num_envs, 3))
        self._move(actions)
        envs = np.flatnonzero(self._simulator["has_stepped"])
        rewards, terminated, parts = np.zeros(self.num_envs), np.zeros(self.num_envs, bool), dict[str, Array]()
        if len(envs):
            step = Transition(self._simulator, envs, actions)
            rewards[envs], terminated[envs], parts = _parse_reward(self.reward(step), step)
        return rewards, terminated, self._spread(parts, envs)

    def _observe(self, envs: Array) -> dict[str, Any]:
        return observations_of(self._simulator.draw(envs), self._keys)

    def _require_batched(self) -> None:
        """Refuses a subclass that overrides only l5kit's method for one environment, which is never called here."""
        if overrides_only(self.reward, "get_reward", "__call__"):
            given, fix = type(self.reward), "give a function of a Transition"
        elif not steps_many(self.kin_model):
            given, fix = type(self.kin_model), "derive it from UnicycleModel, and replace advance()"
        else:
            return
        raise TypeError(f"a {given.__name__} cannot serve many environments at once; {fix}, or use L5Env")
