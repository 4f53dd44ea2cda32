"""Metrics of one simulated scene. Each returns a tensor with a value for each frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
import torch

from ..evaluation import error_functions
from ..evaluation.metrics import CollisionType, distance_to_reference_trajectory
from ..simulation import _rules
from ..simulation._arrays import Array
from ..simulation.unroll import SimulationOutputCLE, TrajectoryStateIndices

_LYFT_EGO_EXTENT = 4.87, 1.85


class SupportsMetricCompute(Protocol):
    """The interface of a metric. Your own metrics need not derive from this class."""

    metric_name: str

    @abstractmethod
    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        """A value for each frame."""


class CollisionMetricBase(ABC):
    """1 in each frame with a collision of this type, and else 0. Only the first agent that the ego touches counts.

    As in l5kit, every agent is tested, even one whose probability is too low for it to be drawn. In data with
    heights, an agent on a bridge does not touch one below it.
    """

    @abstractmethod
    def __init__(self, collision_type: CollisionType) -> None:
        self.collision_type = collision_type

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        return torch.from_numpy(_collisions_in(simulation_output) == self.collision_type).float()


class CollisionFrontMetric(CollisionMetricBase):
    metric_name = "collision_front"

    def __init__(self) -> None:
        super().__init__(CollisionType.FRONT)


class CollisionRearMetric(CollisionMetricBase):
    metric_name = "collision_rear"

    def __init__(self) -> None:
        super().__init__(CollisionType.REAR)


class CollisionSideMetric(CollisionMetricBase):
    metric_name = "collision_side"

    def __init__(self) -> None:
        super().__init__(CollisionType.SIDE)


class DisplacementErrorMetric(SupportsMetricCompute):
    """The error between the simulated and the recorded position of each frame."""

    metric_name = "displacement_error"

    def __init__(self, error_function: error_functions.ErrorFunction) -> None:
        self.error_function = error_function

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        simulated, recorded = _states_of(simulation_output)
        return self.error_function(simulated[:, :2], recorded[: len(simulated), :2])


class DisplacementErrorL2Metric(DisplacementErrorMetric):
    """The distance in metres between the simulated and the recorded position of each frame."""

    metric_name = "displacement_error_l2"

    def __init__(self) -> None:
        super().__init__(error_functions.l2_error)


class DistanceToRefTrajectoryMetric(SupportsMetricCompute):
    """The metres to the nearest recorded position of any frame.

    Only the first `scene_fraction` of the frames is scored, since a faster ego drives beyond the recording's end.
    """

    metric_name = "distance_to_reference_trajectory"

    def __init__(self, scene_fraction: float = 0.8) -> None:
        if not 0 <= scene_fraction <= 1:
            raise ValueError(f"scene_fraction is {scene_fraction}; give 0 to 1")
        self.scene_fraction = scene_fraction

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        simulated, recorded = _states_of(simulation_output)
        scored = simulated[: int(len(simulated) * self.scene_fraction), :2]
        return distance_to_reference_trajectory(scored, recorded[None, :, :2])


class SimulatedDrivenMilesMetric:
    """The miles that the simulated ego has driven since the frame before."""

    metric_name = "simulated_driven_miles"
    METER_TO_MILES = 0.000621371

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        return _metres_driven(simulation_output.simulated_ego_states) * self.METER_TO_MILES


class ReplayDrivenMilesMetric:
    """The miles that the recorded ego has driven since the frame before."""

    metric_name = "replay_driven_miles"
    METER_TO_MILES = SimulatedDrivenMilesMetric.METER_TO_MILES

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        return _metres_driven(simulation_output.recorded_ego_states) * self.METER_TO_MILES


class YawErrorMetric(SupportsMetricCompute):
    """The error between the simulated and the recorded yaw, of shape (frames, 1)."""

    metric_name = "yaw_error"

    def __init__(self, error_function: error_functions.ErrorFunction = error_functions.closest_angle_error) -> None:
        self.error_function = error_function

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        simulated, recorded = _states_of(simulation_output)
        return self.error_function(simulated[:, 2:3], recorded[: len(simulated), 2:3])


class YawErrorCAMetric(YawErrorMetric):
    """The smaller angle between the simulated and the recorded yaw."""

    metric_name = "yaw_error_closest_angle"

    def __init__(self) -> None:
        super().__init__(error_functions.closest_angle_error)


class SimulatedVsRecordedEgoSpeedMetric(SupportsMetricCompute):
    """The simulated ego's speed minus the recorded one, in m/s, for each frame but the last."""

    metric_name = "simulated_minus_recorded_ego_speed"

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        simulated, recorded = (
            error_functions.l2_error(states[1:, :2], states[:-1, :2]) for states in _states_of(simulation_output)
        )
        return (simulated - recorded) * (1 / _seconds_of(simulation_output)).to(simulated)


class OffRoadMetric(SupportsMetricCompute):
    """The metres from the road to the ego's corner that is furthest from it: 0 on the road, and at most 40.

    It is NaN if there is no map that shows the road.
    """

    metric_name = "off_road"

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        return torch.from_numpy(_test_rule("off_road", simulation_output)).float()


class RedLightMetric(SupportsMetricCompute):
    """1 in each frame in which the ego's centre crosses a stop line on red, and else 0.

    It is NaN if there is no map, or if the source records no lights.
    """

    metric_name = "red_light"

    def compute(self, simulation_output: SimulationOutputCLE) -> torch.Tensor:
        return torch.from_numpy(_test_rule("red_light", simulation_output)).float()


def _poses_of(output: SimulationOutputCLE) -> Array:
    """The poses come from the output's states, as in l5kit, since a caller may have changed those."""
    return output.simulated_ego_states[:, :3].cpu().numpy()


def _test_rule(rule: str, output: SimulationOutputCLE) -> Array:
    poses, frames = _poses_of(output), len(output.simulated_dataset)
    if len(poses) > frames:
        raise ValueError(f"the output has {len(poses)} simulated states, but only {frames} frames")
    return output.simulated_dataset._test_rule(rule, poses)["value"]


def _states_of(output: SimulationOutputCLE) -> tuple[torch.Tensor, torch.Tensor]:
    simulated, recorded = output.simulated_ego_states, output.recorded_ego_states
    if len(recorded) < len(simulated):
        raise ValueError(f"the output has {len(simulated)} simulated frames, but only {len(recorded)} recorded ones")
    return simulated, recorded


def _seconds_of(output: SimulationOutputCLE) -> torch.Tensor:
    """The time from each frame to the next. The states' times are a fallback: they are rounded, and may be 0."""
    states = output.simulated_ego_states
    if isinstance(output, SimulationOutputCLE) and len(output._seconds) == len(states) - 1:
        return torch.from_numpy(output._seconds)
    if states.shape[1] <= TrajectoryStateIndices.TIME:
        return torch.tensor(0.1, dtype=torch.float64)
    seconds = states[:, TrajectoryStateIndices.TIME].double().diff()
    return torch.where(seconds > 0, seconds, 0.1)


def _metres_driven(states: torch.Tensor) -> torch.Tensor:
    positions = states[:, :2].double()
    return error_functions.l2_error(positions, torch.cat([positions[:1], positions[:-1]]))


def _has_own_agents(output: SimulationOutputCLE) -> bool:
    """Whether the caller has left the record arrays alone. They are costly to build, so may not exist yet."""
    if not {"simulated_agents", "simulated_ego"} & vars(output).keys():
        return True
    frames, agents, _ = output.simulated_dataset.dataset
    return (output.simulated_ego.tobytes(), output.simulated_agents.tobytes()) == (frames.tobytes(), agents.tobytes())


def _collisions_in(output: SimulationOutputCLE) -> Array:
    is_simulated = isinstance(output, SimulationOutputCLE)
    if is_simulated and _has_own_agents(output):
        return _test_rule("collision", output)
    poses = _poses_of(output)
    extents = output.simulated_dataset._ego()["extent"][: len(poses)] if is_simulated else _LYFT_EGO_EXTENT
    runs = [output.simulated_agents[slice(*frame["agent_index_interval"])] for frame in output.simulated_ego]
    if len(runs) < len(poses):
        raise ValueError(f"the output has {len(poses)} simulated states, but only {len(runs)} frames")
    agents = _rules.columns_of(np.concatenate(runs), np.cumsum([0, *map(len, runs[: len(poses)])]))
    return _rules.collisions(poses, extents, agents)[0]
