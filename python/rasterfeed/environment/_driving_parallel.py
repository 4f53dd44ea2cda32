"""One scene of a DrivingEnv, as a PettingZoo parallel environment."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv  # type: ignore[import-untyped]

from ..simulation._arrays import Array, to_numpy
from ._driving_single import first_of, open_one_scene

_ByAgent = dict[str, Any]
_OF_THE_SCENE = "scene_id", "start_frame"


class ParallelDrivingEnv(ParallelEnv):  # type: ignore[misc]
    """A DrivingEnv of one scene, with PettingZoo's dicts of agents. It needs PettingZoo.

    It takes DrivingEnv's arguments, but `control` is "vehicles" by default. The agents are called "agent_0", "agent_1"
    and so on, and an episode has as many of them as its scene has. Each one's info has its `track_ids`.
    """

    def __init__(self, dataset: Any, *, control: Any = "vehicles", **options: Any) -> None:
        self._envs = envs = open_one_scene(dataset, {"control": control, **options})
        self._has_agent_axis = envs.single_action_space.shape != envs.agent_action_space.shape
        self.render_mode = envs.render_mode
        self.metadata = {"name": "driving_v0", "render_modes": ["rgb_array"], "render_fps": envs.metadata["render_fps"]}
        self.possible_agents = [f"agent_{place}" for place in range(envs.max_agents)]
        self.agents: list[str] = []
        self._places = {agent: place for place, agent in enumerate(self.possible_agents)}
        self.observation_spaces = dict.fromkeys(self.possible_agents, envs.agent_observation_space)
        self.action_spaces = {agent: copy.deepcopy(envs.agent_action_space) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[_ByAgent, _ByAgent]:
        """`options` may have "scene_id"."""
        options = options or {}
        if unknown := set(options) - {"scene_id"}:  # PettingZoo requires that any option be accepted.
            warnings.warn(f"reset() ignores the option {unknown.pop()!r}; it takes scene_id", stacklevel=2)
        observations, info = self._envs.reset(seed=seed, options={"scene_id": options.get("scene_id")})
        self.agents = self.possible_agents[: int(info["active"].sum()) if self._has_agent_axis else 1]
        return self._by_agent(observations), self._by_agent(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent, _ByAgent, _ByAgent, _ByAgent]:
        """Every agent of `agents` needs an action."""
        if unknown := set(actions) - set(self._places):
            raise ValueError(f"there is no agent {unknown.pop()!r}; give actions for those in `agents`")
        shape = self._envs.agent_action_space.shape
        rows = np.zeros((self._envs.max_agents, *shape))
        for agent in self.agents:
            if agent not in actions or (action := to_numpy(actions[agent])).shape != shape:
                raise ValueError(f"{agent} needs an action of shape {shape}")
            rows[self._places[agent]] = action
        observations, *ends, info = self._envs.step(rows[np.newaxis] if self._has_agent_axis else rows)
        if self._has_agent_axis:
            ends = [info[key][0] for key in ("rewards", "terminated", "truncated")]
        rewards, terminated, truncated = ({one: end[self._places[one]].item() for one in self.agents} for end in ends)
        results = self._by_agent(observations), rewards, terminated, truncated, self._by_agent(info)
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return results

    def expert_actions(self) -> dict[str, Array]:
        """As DrivingEnv's, for each agent of `agents`."""
        rows = self._envs.expert_actions().reshape(self._envs.max_agents, -1)
        return {agent: rows[self._places[agent]] for agent in self.agents}

    def render(self) -> Any:
        return None if self.render_mode is None else self._envs.render()[0]

    def close(self) -> None:
        self._envs.close()

    def _by_agent(self, batch: Mapping[str, Any]) -> _ByAgent:
        scene = first_of(batch)
        shared = {key: scene[key] for key in scene if key in _OF_THE_SCENE or not self._has_agent_axis}
        own = {key: values for key, values in scene.items() if key not in shared and key != "sim_outs"}
        found = {}
        for agent in self.agents:
            place = self._places[agent]
            found[agent] = {**shared, **{key: values[place] for key, values in own.items()}}
            if "sim_outs" in scene:
                found[agent]["sim_outs"] = [scene["sim_outs"][place]]
        return found
