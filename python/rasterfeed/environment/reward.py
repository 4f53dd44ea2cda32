"""Rewards. Write your own as a function of a Transition. L5Env also accepts a subclass of l5kit's Reward."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike

from ..cle.metric_set import L5MetricSet
from ..simulation._arrays import Array, as_scored, to_numpy
from ..simulation._simulator import Simulator
from ..simulation.unroll import SimulationOutputCLE
from .gym_metric_set import L2DisplacementYawMetricSet

__all__ = ["L2DisplacementYawReward", "Reward", "Transition"]


class Transition:
    """One step of several environments, with a row for each. It is valid only during the call of the reward.

    `envs` are their numbers, `scene_ids` their scenes, and `frames` the frames that they have just reached. `actions`
    are as the policy gave them. Poses are x, y and yaw in the world. All else is computed when it is first read.
    A rule is NaN where the source cannot test it, because it has no map or records no lights.
    """

    def __init__(self, simulator: Simulator, envs: Array, actions: Array) -> None:
        self.envs, self.actions = envs.copy(), actions[envs]
        self.scene_ids, self.frames = simulator["scene_ids"][envs], simulator["frames"][envs]
        self._simulator, self._rows = simulator, slice(None) if len(envs) == len(actions) else envs

    @cached_property
    def poses(self) -> Array:
        return self._simulator["poses"][self._rows, 0]

    @cached_property
    def previous_poses(self) -> Array:
        return self._simulator["previous_poses"][self._rows, 0]

    @cached_property
    def recorded_poses(self) -> Array:
        return self._simulator["recorded_poses"][self._rows, 0]

    @cached_property
    def agents(self) -> dict[str, Array]:
        """The other agents that samples show, in the form in which Rollout.agents returns them."""
        return self._simulator.native.observed_agents(self.envs)

    @cached_property
    def collision(self) -> Array:
        """The CollisionType, or -1 for none. Only the agents that samples show can be hit."""
        return self._simulator.term("collision")[self._rows, 0].astype(np.int64)

    @cached_property
    def off_road(self) -> Array:
        """The ego's distance from the road in metres, as in OffRoadMetric."""
        return self._simulator.term("off_road")[self._rows, 0]

    @cached_property
    def red_light(self) -> Array:
        """1 where this step ran a red light and else 0, as in RedLightMetric."""
        return self._simulator.term("red_light")[self._rows, 0]


RewardFunction = Callable[[Transition], Union[ArrayLike, Mapping[str, ArrayLike]]]


class Reward(ABC):
    """l5kit's interface, which reads one episode's output. Only L5Env takes it."""

    reward_prefix: str

    @abstractmethod
    def reset(self) -> None:
        """Begins an episode."""

    @abstractmethod
    def get_reward(self, frame_index: int, simulated_outputs: list[SimulationOutputCLE]) -> dict[str, float]:
        """The reward for the step from this frame to the next, as "total", with any parts of it."""


class L2DisplacementYawReward(Reward):
    """Minus the distance from the recorded ego, and minus the angle to it. It is also a function of a Transition.

    Args:
        metric_set: must have DisplacementErrorL2Metric and YawErrorCAMetric.
        enable_clip: caps the distance at `rew_clip_thresh` metres.
        use_yaw: adds the angle, times `yaw_weight`.
    """

    def __init__(
        self,
        reward_prefix: str = "L2DisplacementYaw",
        metric_set: L5MetricSet | None = None,
        enable_clip: bool = True,
        rew_clip_thresh: float = 15.0,
        use_yaw: bool | None = True,
        yaw_weight: float = 1.0,
    ) -> None:
        self.reward_prefix = reward_prefix
        self.metric_set = L2DisplacementYawMetricSet() if metric_set is None else metric_set
        for name in "displacement_error_l2", "yaw_error_closest_angle":
            if name not in self.metric_set.evaluation_plan.metrics_dict():
                raise RuntimeError(f"the metric set lacks {name!r}, which this reward is made of; add it")
        self.enable_clip = enable_clip
        self.rew_clip_thresh = rew_clip_thresh
        self.use_yaw = use_yaw
        self.yaw_weight = yaw_weight

    def __call__(self, step: Transition) -> dict[str, Array]:
        recorded = step.recorded_poses
        x, y, yaw = (as_scored(step.poses, recorded) - as_scored(recorded, recorded)).astype(np.float32).T
        angles = np.abs(np.fmod(yaw, np.float32(math.tau)))
        return self._of_errors(np.sqrt(x * x + y * y), np.minimum(angles, np.float32(math.tau) - angles))

    def reset(self) -> None:
        self.metric_set.reset()

    @staticmethod
    def slice_simulated_output(index: int, simulated_outputs: list[SimulationOutputCLE]) -> list[SimulationOutputCLE]:
        """Cuts the first output's states down to one frame, in place."""
        output = simulated_outputs[0]
        output.simulated_ego_states = output.simulated_ego_states[index : index + 1]
        output.recorded_ego_states = output.recorded_ego_states[index : index + 1]
        return simulated_outputs

    def get_reward(self, frame_index: int, simulated_outputs: list[SimulationOutputCLE]) -> dict[str, float]:
        self.metric_set.evaluate(self.slice_simulated_output(frame_index + 1, simulated_outputs))
        errors = self.metric_set.evaluator.metric_results()[simulated_outputs[0].scene_id]
        parts = self._of_errors(to_numpy(errors["displacement_error_l2"]), to_numpy(errors["yaw_error_closest_angle"]))
        return {name: values.item() for name, values in parts.items()}

    def _of_errors(self, distances: Array, angles: Array) -> dict[str, Array]:
        distances, angles = distances.astype(float).ravel(), angles.astype(float).ravel()
        distance = -np.minimum(distances, self.rew_clip_thresh if self.enable_clip else np.inf)
        yaw = -angles * self.yaw_weight if self.use_yaw else np.zeros_like(angles)
        return {"total": distance + yaw, "distance": distance, "yaw": yaw}


def _parse_reward(answer: Any, step: Transition) -> tuple[Array, Array, dict[str, Array]]:
    """Splits a reward's return value into the totals, the terminated flags and the entries of `info`."""
    scene_ids, frames, parts = step.scene_ids, step.frames, {}
    where = f"scene {scene_ids[0]}, step {frames[0]}"
    for name, values in (answer if isinstance(answer, Mapping) else {"total": answer}).items():
        parts[name] = to_numpy(values)
        if parts[name].shape not in ((), frames.shape) or parts[name].dtype.kind not in "biuf":
            raise ValueError(
                f"{where}: the reward's {name!r} is {parts[name].dtype} of shape {parts[name].shape}; "
                f"give a number for each of the {len(frames)} environments that stepped"
            )
        parts[name] = np.broadcast_to(parts[name], frames.shape)
    if "total" not in parts:
        raise ValueError(f'{where}: the reward gave a dict without "total"; add it')
    if not (is_finite := np.isfinite(parts["total"])).all():
        row = is_finite.argmin()
        unknown = [rule for rule in ("off_road", "red_light") if rule in vars(step) and np.isnan(vars(step)[rule][row])]
        fix = f"this source cannot test {unknown[0]}, so leave it out or use np.nan_to_num" if unknown else "mend it"
        raise ValueError(f"scene {scene_ids[row]}, step {frames[row]}: the reward is {parts['total'][row]}; {fix}")
    terminated = parts.pop("terminated", np.zeros(len(frames))).astype(bool)
    short_names = {"total": "tot", "distance": "dist"}
    info = {f"reward_{short_names.get(name, name)}": values.astype(float) for name, values in parts.items()}
    return info["reward_tot"].copy(), terminated, info
