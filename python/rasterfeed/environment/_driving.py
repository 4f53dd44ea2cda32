"""DrivingEnv."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from .. import _native
from .._arguments import as_choice, as_count
from .._formats.raster import IMAGE
from ..simulation._arrays import Array, to_numpy
from ..simulation._scenes import MOST_EPISODES, Scenes
from ..simulation._simulator import Simulator
from ._driving_rewards import WEIGHTS, DrivingReward, amount_of, as_ends, as_weights, checked_result
from ._spaces import observations_of, observed_keys, repeated, rollout_options, space_of
from ._vector import SimulatorEnv, as_render_mode

_USUAL_AGENTS = 32
_OWN_KEYS = {"own_speed": "speeds", "goal_position": "goals"}  # The simulator's arrays that a policy observes.
_STATE_KEYS = "poses", "recorded_poses", "speeds", "track_ids"
_ACTIONS = {  # The simulator's dynamics, and the bounds of an action.
    "bicycle": ("bicycle", np.ones(2, np.float32)),
    "pose": ("displacement", np.array([50, 50, math.pi], np.float32)),
}


class DrivingEnv(SimulatorEnv):
    """`num_envs` scenes, in which a policy drives agents to where their recordings end.

    Unless `control` is "ego", observations, actions and the info's arrays have an axis of `max_agents` after that of
    the environments. `step` then returns each scene's summed reward, and each agent's is in `info["rewards"]`.

    Observations are a dict of arrays, or of tensors if `device` is given. Actions may be either. Rewards, flags and
    infos are NumPy's arrays. A step that raises, or is interrupted, has changed nothing.

    Args:
        dataset: its config says what an observation shows, and episodes lie within the frames that it selects.
        control: "ego", "scored", "vehicles", or a bool for each row of `SceneTables.tracks`. A join takes a list
            with a mask for each source.
        max_agents: the most agents of a scene that are controlled: by default 32. The ego and the nearest are taken.
        others: "replay", or "idm" for vehicles that brake for agents and red lights.
        actions: "bicycle" for acceleration and steering, or "pose" for the next x, y and yaw in the agent's own frame.
        reward: the weights that are to differ from the defaults, or a function of a step's arrays.
        ends_on: the terms that end an agent's episode.
        seconds: the longest episode. With None, an episode is a whole scene from its first second on.
        start: episodes begin at a "random" frame, at the "first" with a second of past, or at a scenario's "present".
        observation_keys: by default all inputs and goals of a sample, "own_speed" and "goal_position".
        padded: with False, an observation has one row for each true value of `info["observed"]`, which saves a copy.
            Such observations do not fit `observation_space`.
        return_info: puts each finished episode into `info["sim_outs"]`, with an output for each controlled agent.
        autoreset_mode: Gymnasium's. By default, the step after an episode's last ignores its actions and resets it.
        options: those of Rollout, such as `device`, `renderer` and `num_workers`.
    """

    def __init__(
        self,
        dataset: Any,
        num_envs: int = 1,
        *,
        control: Literal["ego", "scored", "vehicles"] | ArrayLike = "ego",
        max_agents: int | None = None,
        others: Literal["replay", "idm"] = "replay",
        actions: Literal["bicycle", "pose"] = "bicycle",
        reward: Mapping[str, float] | DrivingReward | None = None,
        ends_on: Iterable[str] = ("goal", "collision", "off_road"),
        seconds: float | None = 8.0,
        start: Literal["random", "first", "present"] = "random",
        observation_keys: Sequence[str] | None = None,
        padded: bool = True,
        return_info: bool = False,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        count, render_mode = as_count("num_envs", num_envs, 1, MOST_EPISODES), as_render_mode(render_mode)
        if "keys" in options:
            raise TypeError("DrivingEnv takes no keys; name them in observation_keys")
        if actions not in _ACTIONS:
            raise ValueError(f"actions is {actions!r}; choose from {', '.join(_ACTIONS)}")
        if not (reward is None or isinstance(reward, Mapping) or callable(reward)):
            raise TypeError(f"reward is a {type(reward).__name__}; give a dict of weights, or a function")
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds > 0):
            raise ValueError(f"seconds is {seconds!r}; give a positive number, or None for whole scenes")
        if isinstance(control, str) and control not in ("ego", "scored", "vehicles"):
            raise ValueError(f"control is {control!r}; choose from ego, scored and vehicles, or give a mask of tracks")
        is_ego = isinstance(control, str) and control == "ego"
        if is_ego and max_agents not in (None, 1):
            raise ValueError('max_agents needs more agents than the ego; add control="vehicles"')
        self.max_agents = as_count(
            "max_agents", (1 if is_ego else _USUAL_AGENTS) if max_agents is None else max_agents, 1
        )
        self.dataset, self._padded, self._ends_on = dataset, bool(padded), as_ends(ends_on)
        self._reward = reward if callable(reward) else as_weights(reward or {})
        self._dynamics, bounds = _ACTIONS[actions]
        self._shape = (count,) if is_ego else (count, self.max_agents)
        self._last_frames = np.zeros((count, self.max_agents), np.int64)  # Those that the agents last drove into.

        scenes, options = Scenes(dataset), rollout_options(options)
        scene_ids = np.unique(scenes.stretches.fitting(0, 2).scene_ids)
        if len(scene_ids) == 0:
            raise ValueError("the dataset selects no scene with two frames in a row to drive in; widen its selection")
        keys = _keys_of(scenes, observation_keys)
        self._own_keys = [name for name in keys if name in _OWN_KEYS]
        self._keys = {name: key for name, key in keys.items() if name not in _OWN_KEYS}
        simulator = Simulator(
            scenes,
            scenes.rollout(self._keys.values() or ["track_id"], **options),
            count,
            scene_ids,
            control=control if isinstance(control, str) else "mask",
            masks=[] if isinstance(control, str) else _masks_of(control),
            agents=self.max_agents,
            others=as_choice("others", others, _native.Others),
            start_at=as_choice("start", start, _native.StartAt).name,
            seconds=math.inf if seconds is None else float(seconds),
            terms=list(WEIGHTS),
            has_paths=True,
        )
        super().__init__(simulator, autoreset_mode, return_info, render_mode)

        simulator.reset(simulator.envs[:1])
        sample = {name: to_numpy(values[0]) for name, values in self._rows_of(simulator.envs[:1], False).items()}
        self.metadata["render_fps"] = max(round(1 / simulator["seconds"][0]), 1)
        simulator.native.undo()
        boxes: dict[str, Any] = {name: space_of(keys[name], value) for name, value in sample.items()}
        self.agent_observation_space, self.agent_action_space = spaces.Dict(boxes), spaces.Box(-bounds, bounds)
        self.single_observation_space = spaces.Dict({name: self._per_scene(box) for name, box in boxes.items()})
        self.single_action_space = self._per_scene(self.agent_action_space)
        self.observation_space = spaces.Dict({key: repeated(self._per_scene(box), count) for key, box in boxes.items()})
        self.action_space = repeated(self.single_action_space, count)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options` may have Gymnasium's "reset_mask", and "scene_id": one for all, or for each a number or None."""
        observations, info = super().reset(seed=seed, options=options)
        return observations, info | self._for_all({**self._states(), **self._presence()})

    def step(self, actions: Any) -> tuple[dict[str, Any], Array, Array, Array, dict[str, Any]]:
        """The actions of agents that `info["active"]` did not mark are ignored."""
        observations, rewards, terminated, truncated, info = super().step(actions)
        if "final_info" in info:  # The states must be those of the new episodes, as the observations are.
            info |= self._for_all({**self._states(), **self._presence()})
        return observations, rewards, terminated, truncated, info

    def expert_actions(self) -> Array:
        """The actions that follow the recording from where the agents are now. They know the future."""
        if not self._simulator["has_begun"].all():
            raise gymnasium.error.ResetNeeded("there has been no episode; call reset()")
        actions: Array = self._simulator.native.expert_actions(_native.Dynamics[self._dynamics])
        return actions.reshape(*self._shape, -1)

    def _advance(self, actions: Any) -> tuple[Array, Array, dict[str, Any]]:
        simulator, actions, shape = self._simulator, to_numpy(actions), self.action_space.shape
        if actions.shape != shape or actions.dtype.kind not in "iuf":
            raise ValueError(f"the actions are {actions.dtype} of shape {actions.shape}; give numbers of shape {shape}")
        simulator.step(actions, self._dynamics)
        acted = (simulator["active"] & simulator["has_stepped"][:, None]).reshape(self._shape)
        step = {name: simulator.term(name).reshape(self._shape) for name in WEIGHTS}
        sides = step["collision"].astype(np.int8)
        step |= {"goal": step["goal"] > 0, "collision": sides >= 0, "collision_side": sides, **self._states()}

        terminated = np.zeros(self._shape, bool)
        for name in self._ends_on:
            terminated |= amount_of(name, step) > 0
        if callable(self._reward):
            further = {"actions": actions, "acted": acted, "previous_poses": self._read("previous_poses")}
            seconds = simulator["last_seconds"].reshape(-1, *[1] * (acted.ndim - 1))
            result = self._reward({**step, **further, "seconds": seconds})
            rewards, ends, parts = checked_result(result, acted, step)
            terminated |= ends
            step |= parts
        else:
            rewards = np.zeros(self._shape)
            for name, weight in self._reward.items():
                rewards += weight * amount_of(name, step)

        simulator.retire(terminated)
        by_scene = acted.reshape(self.num_envs, -1)
        np.copyto(self._last_frames, simulator["frames"][:, None], where=by_scene)
        goes_on = by_scene & ~terminated.reshape(by_scene.shape)
        if len(self._shape) > 1:
            truncated = goes_on & simulator["is_truncated"][:, None]
            step |= {"rewards": rewards, "terminated": terminated, "truncated": truncated}
            rewards = rewards.sum(axis=1)
        all_have_ended = np.asarray(by_scene.any(axis=1) & ~goes_on.any(axis=1))
        return rewards, all_have_ended, self._for_all({**step, **self._presence()})

    def _observe(self, envs: Array) -> dict[str, Any]:
        return self._rows_of(envs, self._padded and len(self._shape) > 1)

    def _rows_of(self, envs: Array, padded: bool) -> dict[str, Any]:
        """The observations of these environments' agents, as flat rows or else with a place for every agent."""
        simulator, gpu = self._simulator, self._simulator.rollout._delivery.gpu
        observed = simulator["active"][envs].reshape(-1)
        rows = observations_of(simulator.draw(envs, padded), self._keys) if self._keys else {}
        if "extent" in rows:  # As in l5kit, the ego's is float64. One policy must fit every `control`.
            extent = rows["extent"]
            rows["extent"] = extent.float() if isinstance(extent, torch.Tensor) else extent.astype(np.float32)
        if padded and gpu >= 0:  # The simulator has padded only the arrays that stay on the CPU.
            places = torch.from_numpy(np.flatnonzero(observed)).to(f"cuda:{gpu}")
            rows |= {name: _padded(values, places, len(observed)) for name, values in rows.items() if values.is_cuda}
        for name in self._own_keys:
            values = simulator[_OWN_KEYS[name]][envs].astype(np.float32).reshape(len(observed), -1)
            rows[name] = values = np.where(observed[:, None], values, np.float32(0)) if padded else values[observed]
            if simulator.rollout._delivery._from_dlpack is not None:
                rows[name] = torch.from_numpy(values)
        if gpu >= 0:  # A batch leaves ids and most float64 on the CPU, but a policy reads all that it observes.
            rows = {name: values.to(f"cuda:{gpu}") for name, values in rows.items()}
        if not padded:
            return rows
        return {name: values.reshape(len(envs), self.max_agents, *values.shape[1:]) for name, values in rows.items()}

    def _final_observations(self, envs: Array) -> list[dict[str, Any]]:
        last = self._rows_of(envs, len(self._shape) > 1)
        return [dict(zip(last, values)) for values in zip(*last.values())]

    def _outputs_of(self, env: int) -> list[Any]:
        agents = zip(self._simulator["track_ids"][env].tolist(), self._last_frames[env].tolist())
        return [self._simulator.output(env, track, last_frame=frame) for track, frame in agents if track != -2]

    def _read(self, name: str) -> Array:
        values = self._simulator[name]
        return values.reshape(*self._shape, *values.shape[2:])

    def _states(self) -> dict[str, Array]:
        return {name: self._read(name) for name in _STATE_KEYS}

    def _presence(self) -> dict[str, Array]:
        if len(self._shape) == 1:
            return {}
        simulator = self._simulator
        observed = simulator["active"]
        return {
            "observed": observed,
            "active": observed & ~simulator["has_finished"] & ~simulator["has_ended"][:, None],
        }

    def _for_all(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """Adds Gymnasium's masks, which say that every environment has these keys."""
        return arrays | {f"_{name}": np.ones(self.num_envs, bool) for name in arrays}

    def _per_scene(self, box: spaces.Box) -> Any:
        return box if len(self._shape) == 1 else repeated(box, self.max_agents)


def _keys_of(scenes: Scenes, asked: Sequence[str] | None) -> dict[str, str]:
    if asked is not None:
        return observed_keys(scenes, asked, [*scenes.usual_keys, *_OWN_KEYS])
    keys = observed_keys(scenes, None, scenes.usual_keys)
    if (
        "past_positions" in scenes.ego_roles
    ):  # Beside an image, l5kit's other inputs are left out, but a scene's are not.
        keys |= observed_keys(scenes, None, [key for key in scenes.usual_keys if key != IMAGE])
    return keys | {name: name for name in _OWN_KEYS}


def _masks_of(control: Any) -> list[Array]:
    is_list = isinstance(control, (list, tuple)) and len(control) > 0 and np.ndim(control[0]) > 0
    masks = [np.asarray(mask) for mask in (control if is_list else [control])]
    for mask in masks:
        if mask.ndim != 1 or mask.dtype != bool:
            raise ValueError(
                f"control is {mask.dtype} of shape {mask.shape}; give a bool for each row of SceneTables.tracks"
            )
    return [np.ascontiguousarray(mask) for mask in masks]


def _padded(values: torch.Tensor, places: torch.Tensor, count: int) -> torch.Tensor:
    """Keeps the rows' strides, so that a channels-last image stays one."""
    shape = count, *values.shape[1:]
    return (
        values.new_empty_strided(shape, (values[0].numel(), *values.stride()[1:]))
        .zero_()
        .index_copy_(0, places, values)
    )
