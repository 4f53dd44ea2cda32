"""One scene of a DrivingEnv, as a plain Gymnasium environment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from ..simulation._arrays import Array, to_numpy
from ._driving import DrivingEnv


def open_one_scene(dataset: Any, options: Mapping[str, Any]) -> DrivingEnv:
    if refused := [name for name in ("num_envs", "autoreset_mode", "padded") if name in options]:
        raise TypeError(f"an environment of one scene takes no {refused[0]}; leave it out, or use DrivingEnv")
    return DrivingEnv(dataset, 1, autoreset_mode=AutoresetMode.DISABLED, **options)


def first_of(batch: Mapping[str, Any]) -> dict[str, Any]:
    """The first environment's values, without the info's masks."""
    return {key: values[0] for key, values in batch.items() if not (key.startswith("_") and key[1:] in batch)}


class SingleDrivingEnv(gymnasium.Env[dict[str, Any], Any]):
    """A DrivingEnv of one scene, for libraries that take a plain Gymnasium environment. It takes the same arguments."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, dataset: Any, **options: Any) -> None:
        self._envs = envs = open_one_scene(dataset, options)
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        self.render_mode, self.metadata = envs.render_mode, {**self.metadata, "render_fps": envs.metadata["render_fps"]}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options` may have "scene_id"."""
        super().reset(seed=seed)
        self._envs.np_random = self.np_random
        observations, info = self._envs.reset(options=options)
        return first_of(observations), first_of(info)

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._envs.step(to_numpy(action)[np.newaxis])
        return first_of(observations), float(rewards[0]), bool(terminated[0]), bool(truncated[0]), first_of(info)

    def expert_actions(self) -> Array:
        """As DrivingEnv's."""
        return np.asarray(self._envs.expert_actions()[0])

    def render(self) -> Any:
        return None if self.render_mode is None else self._envs.render()[0]

    def close(self) -> None:
        self._envs.close()
