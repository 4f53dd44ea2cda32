"""The vectorised environment as a VecEnv, because Stable-Baselines3 does not use Gymnasium's vector interface."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from ..simulation._episodes import Array, to_numpy
from .envs.l5_vector_env import L5VectorEnv

__all__ = ["L5VecEnv"]


class L5VecEnv(VecEnv):
    """Takes L5VectorEnv's arguments. Observations are always NumPy arrays, which Stable-Baselines3 needs."""

    def __init__(self, num_envs: int, *arguments: Any, **options: Any) -> None:
        self.env = L5VectorEnv(num_envs, *arguments, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        super().__init__(num_envs, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> Any:
        options = {key: [of_env[key] for of_env in self._options] for key in self._options[0]}
        observations, info = self.env.reset(seed=self._seeds[0], options=options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._by_env(info)
        return _as_arrays(observations)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        info.pop("final_info", None)
        infos = self._by_env(info)
        for env, of_env in enumerate(infos):
            of_env["TimeLimit.truncated"] = bool(truncated[env] and not terminated[env])
            if "final_obs" in of_env:
                of_env["terminal_observation"] = _as_arrays(of_env.pop("final_obs"))
                self.reset_infos[env] = {key: of_env.pop(key) for key in ("scene_id", "start_frame")}
        return _as_arrays(observations), rewards.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise ValueError(f"the environments share {attr_name}; set it for all of them")
        setattr(self.env, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name != "set_reset_id":
            raise ValueError(f"{method_name} cannot be called for single environments; only set_reset_id can")
        envs = list(self._get_indices(indices))
        self.env.set_reset_id(*method_args, **method_kwargs, envs=envs)  # type: ignore[misc]
        return [None] * len(envs)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _by_env(self, info: dict[str, Array]) -> list[dict[str, Any]]:
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for key, values in info.items():
            if not key.startswith("_"):
                envs = np.flatnonzero(info[f"_{key}"])
                for env, value in zip(envs.tolist(), values[envs].tolist()):
                    infos[env][key] = value
        return infos


def _as_arrays(observations: dict[str, Any]) -> dict[str, Array]:
    return {key: to_numpy(values) for key, values in observations.items()}
