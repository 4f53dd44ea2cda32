"""Gymnasium's vector interface on the simulator's core. Subclasses say what actions, rewards and observations are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from .._arguments import as_count, as_indices
from ..simulation._animation import pictures_of
from ..simulation._arrays import Array
from ..simulation._simulator import RANDOM_SCENE, Simulator


def check_reset_options(options: Mapping[str, Any], *known: str) -> None:
    if unknown := set(options) - set(known):
        raise ValueError(f"reset() has no option {unknown.pop()!r}; it takes {' and '.join(known)}")


def as_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f'render_mode is {render_mode!r}; give "rgb_array" or None')
    return render_mode


def seed_from(random: np.random.Generator) -> int:
    return int(random.integers(2**63))


class SimulatorEnv(gymnasium.vector.VectorEnv[dict[str, Any], Any, Array]):
    """Seeds, resets, infos and pictures. A reset or a step that raises, or is interrupted, has changed nothing."""

    def __init__(
        self, simulator: Simulator, autoreset_mode: AutoresetMode | str, return_info: bool, render_mode: str | None
    ) -> None:
        self._simulator, self.num_envs, self.scene_ids = simulator, len(simulator.envs), simulator.scene_ids
        self.autoreset_mode, self.return_info = AutoresetMode(autoreset_mode), return_info
        self.render_mode = as_render_mode(render_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": ["rgb_array"]}

    def set_reset_id(self, reset_id: int | None = None, envs: ArrayLike | None = None) -> None:
        """Sets the next scene of these environments, or of all. Later resets go on through `scene_ids`."""
        chosen = self._simulator.envs if envs is None else np.unique(self._simulator.envs[as_indices("envs", envs)])
        scene_id = RANDOM_SCENE if reset_id is None else as_count("reset_id", reset_id)
        self._simulator.native.set_next_scenes(chosen, np.full(len(chosen), scene_id))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options` may have Gymnasium's "reset_mask", and "scene_id": one for all, or for each a number or None."""
        super().reset(seed=None if seed is None else as_count("seed", seed, 0, 2**128))
        options, simulator = options or {}, self._simulator
        check_reset_options(options, "scene_id", "reset_mask")
        mask = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask is {mask.dtype} of shape {mask.shape}; give {self.num_envs} bools")
        if not simulator["has_begun"][~mask].all():
            raise gymnasium.error.ResetNeeded("the first reset must be of all environments; leave out reset_mask")
        given = np.atleast_1d(np.array(options.get("scene_id"), object))
        if given.shape not in ((1,), (self.num_envs,)):
            raise ValueError(f"scene_id has {given.size} values; give {self.num_envs}, or one for all")
        wanted, is_named = np.full(len(given), RANDOM_SCENE), given != None  # noqa: E711
        wanted[is_named] = simulator.scenes.ids_of(given[is_named].tolist())
        with simulator.all_or_nothing():
            simulator.reset(
                simulator.envs[mask], np.broadcast_to(wanted, self.num_envs)[mask], seed_from(self.np_random)
            )
            return self._observe(simulator.envs), self._starts_of(mask)

    def step(self, actions: Any) -> tuple[dict[str, Any], Array, Array, Array, dict[str, Any]]:
        simulator = self._simulator
        waits = self.autoreset_mode == AutoresetMode.DISABLED and simulator["has_ended"].any()
        if waits or not simulator["has_begun"].all():
            raise gymnasium.error.ResetNeeded("an environment has no episode under way; call reset()")
        with simulator.all_or_nothing():
            rewards, terminated, info = self._advance(actions)
            simulator.end(terminated)
            has_begun, has_ended = ~simulator["has_stepped"], simulator["has_ended"]
            truncated, ended = simulator["is_truncated"], np.flatnonzero(has_ended)
            if self.return_info and len(ended):
                info |= self._spread({"sim_outs": _objects([self._outputs_of(env) for env in ended.tolist()])}, ended)
            if self.autoreset_mode == AutoresetMode.SAME_STEP and len(ended):
                info |= {"final_info": dict(info), "_final_info": has_ended.copy()}
                info |= self._spread({"final_obs": _objects(self._final_observations(ended))}, ended)
                simulator.reset(ended)
                has_begun = has_ended
            if has_begun.any():
                info |= self._starts_of(has_begun)
            return self._observe(simulator.envs), rewards, terminated, truncated, info

    def render(self) -> Any:
        """Each environment's present frame, as an animation shows it, around the first agent that is still driving."""
        if self.render_mode is None:
            return None
        if not self._simulator["has_begun"].all():
            raise gymnasium.error.ResetNeeded("there has been no episode; call reset()")
        simulator = self._simulator
        tracks = simulator["track_ids"][simulator.envs, simulator["active"].argmax(axis=1)]
        places = enumerate(zip(tracks.tolist(), simulator["frames"].tolist()))
        return tuple(next(pictures_of(simulator.output(env, track, whole=True), [at])) for env, (track, at) in places)

    def close_extras(self, **options: Any) -> None:
        if hasattr(self, "_simulator"):
            self._simulator.close()

    def _advance(self, actions: Any) -> tuple[Array, Array, dict[str, Any]]:
        """Calls the simulator's step. Returns the rewards, a flag for each environment that it ends, and the info."""
        raise NotImplementedError

    def _observe(self, envs: Array) -> dict[str, Any]:
        raise NotImplementedError

    def _final_observations(self, envs: Array) -> list[dict[str, Any]]:
        last = self._observe(envs)
        return [dict(zip(last, values)) for values in zip(*last.values())]

    def _outputs_of(self, env: int) -> list[Any]:
        return [self._simulator.output(env)]

    def _starts_of(self, mask: Array) -> dict[str, Any]:
        starts = {"scene_id": self._simulator["scene_ids"][mask], "start_frame": self._simulator["start_frames"][mask]}
        return self._spread(starts, mask)

    def _spread(self, columns: Mapping[str, Array], envs: Array) -> dict[str, Any]:
        """Gymnasium's infos have a row for every environment, and beside each key a mask of the rows that count."""
        info, mask = {}, np.zeros(self.num_envs, bool)
        mask[envs] = True
        for key, values in columns.items():
            info[key] = np.full((self.num_envs, *values.shape[1:]), None if values.dtype == object else 0, values.dtype)
            info[key][envs], info[f"_{key}"] = values, mask.copy()
        return info


def _objects(items: Sequence[Any]) -> Array:
    return np.array([*items, None], object)[:-1]  # The None keeps NumPy from making an axis of lists.
