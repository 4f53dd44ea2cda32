"""The vectorised environment as a VecEnv, because Stable-Baselines3 does not use Gymnasium's vector interface."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from ..simulation._arrays import Array, to_numpy
from .envs.l5_vector_env import L5VectorEnv

__all__ = ["L5VecEnv"]

_SETTABLE = (
    "cle",
    "kin_model",
    "kin_rescale",
    "non_kin_rescale",
    "rescale_action",
    "return_info",
    "reward",
    "use_kinematic",
)
_OF_EACH = {"scene_index": "scene_ids", "frame_index": "frames", "reset_scene_id": "next_scene_ids"}


class L5VecEnv(VecEnv):
    """Takes L5VectorEnv's arguments. Observations are always NumPy arrays, and their images by default uint8."""

    def __init__(self, num_envs: int, *arguments: Any, **options: Any) -> None:
        options = {**options, "image_dtype": options.get("image_dtype") or "uint8"}
        self.env = L5VectorEnv(num_envs, *arguments, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        super().__init__(num_envs, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> Any:
        options = {key: [of_env.get(key) for of_env in self._options] for key in set().union(*self._options)}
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

    def get_images(self) -> list[Any]:
        return list(self.env.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name in _OF_EACH:
            values = self.env._simulator[_OF_EACH[attr_name]].tolist()
            return [None if values[env] < 0 else values[env] for env in self._get_indices(indices)]
        name = f"single_{attr_name}" if attr_name in ("observation_space", "action_space") else attr_name
        return [getattr(self.env, name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if attr_name == "reset_scene_id":
            return self.env.set_reset_id(value, list(self._get_indices(indices)))
        if attr_name not in _SETTABLE:
            raise AttributeError(f"{attr_name} cannot be changed; only reset_scene_id, {', '.join(_SETTABLE)} can")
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
