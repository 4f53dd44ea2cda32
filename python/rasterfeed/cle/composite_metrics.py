"""Composite metrics compute one number for a scene, from the results of metrics and validators."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, Protocol

import torch

from ..simulation.unroll import SimulationOutputCLE
from .metrics import SimulatedDrivenMilesMetric, SupportsMetricCompute
from .validators import ValidatorOutput

_ByScene = Mapping[int, Mapping[str, float]]


class SupportsCompositeMetricCompute(Protocol):
    """The interface of a composite metric. `compute` receives the results that the two lists name."""

    composite_metric_name: str
    requires_metric: list[str]
    requires_validator: list[str]

    @abstractmethod
    def compute(
        self,
        metric_results: dict[str, torch.Tensor],
        validation_results: dict[str, ValidatorOutput],
        simulation_output: SimulationOutputCLE,
    ) -> float:
        """The metric's value for the scene."""


class PassedDrivenMilesCompositeMetric(SupportsCompositeMetricCompute):
    """The miles before the first frame that fails any of these validators.

    With `ignore_entire_scene`, a scene that has such a frame counts as 0 miles.
    """

    def __init__(
        self,
        composite_metric_name: str,
        intervention_validators: list[str],
        driven_miles_metric: type[SupportsMetricCompute] = SimulatedDrivenMilesMetric,
        ignore_entire_scene: bool = False,
    ) -> None:
        self.composite_metric_name = composite_metric_name
        self.requires_metric = [driven_miles_metric.metric_name]
        self.requires_validator = list(dict.fromkeys(intervention_validators))
        self.ignore_entire_scene = ignore_entire_scene

    def compute(
        self,
        metric_results: dict[str, torch.Tensor],
        validation_results: dict[str, ValidatorOutput],
        simulation_output: SimulationOutputCLE,
    ) -> float:
        failed = [frame for name in self.requires_validator for frame in validation_results[name].failed_frames]
        if failed and self.ignore_entire_scene:
            return 0.0
        return float(metric_results[self.requires_metric[0]][: min(failed, default=None)].sum())


class DrivenMilesCompositeMetric(PassedDrivenMilesCompositeMetric):
    """All of a scene's miles."""

    def __init__(
        self, composite_metric_name: str, driven_miles_metric: type[SupportsMetricCompute] = SimulatedDrivenMilesMetric
    ) -> None:
        super().__init__(composite_metric_name, [], driven_miles_metric)
        self.driven_miles_metric_name = driven_miles_metric.metric_name


class SupportsCompositeMetricAggregation(Protocol):
    @abstractmethod
    def aggregate(self, scene_composite_metric_results: _ByScene) -> dict[str, Any]:
        """A result for each composite metric, from an evaluator's `composite_metric_results()`."""


class ReduceMode(IntEnum):
    SUM = 0


class CompositeMetricAggregator(SupportsCompositeMetricAggregation):
    """Sums each composite metric over the scenes."""

    def __init__(self, reduce_mode: ReduceMode = ReduceMode.SUM) -> None:
        self.reduce_mode = ReduceMode(reduce_mode)

    def aggregate_scenes(self, scene_composite_metric_results: _ByScene) -> dict[str, Any]:
        sums: dict[str, float] = {}
        for results in scene_composite_metric_results.values():
            for name, value in results.items():
                sums[name] = sums.get(name, 0.0) + value
        return {name: torch.as_tensor(total) for name, total in sums.items()}

    def aggregate(self, scene_composite_metric_results: _ByScene) -> dict[str, Any]:
        return self.aggregate_scenes(scene_composite_metric_results)
