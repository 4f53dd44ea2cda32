"""A metric set is a plan and its evaluator in one class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..simulation.unroll import SimulationOutputCLE
from .closed_loop_evaluator import ClosedLoopEvaluator, EvaluationPlan
from .composite_metrics import SupportsCompositeMetricCompute
from .metrics import SupportsMetricCompute
from .validators import SupportsMetricValidate, ValidationFailedFramesAggregator

__all__ = ["BaseMetricSet", "L5MetricSet"]


class BaseMetricSet(ABC):
    metric_prefix: str
    evaluator: ClosedLoopEvaluator

    @abstractmethod
    def evaluate(self, sim_outputs: Sequence[SimulationOutputCLE]) -> None:
        """Adds these scenes' results."""

    @abstractmethod
    def get_results(self) -> dict[str, Any]:
        """All results so far, summed up."""


class L5MetricSet(BaseMetricSet):
    """A subclass defines build_metrics(), and may define the other parts of the plan."""

    def __init__(self, metric_prefix: str = "L5") -> None:
        self.metric_prefix = metric_prefix
        self.evaluation_plan = EvaluationPlan(
            self.build_metrics(),
            self.build_validators(),
            self.build_composite_metrics(),
            self.get_validator_interventions(),
        )
        self.evaluator = ClosedLoopEvaluator(self.evaluation_plan)

    @abstractmethod
    def build_metrics(self) -> list[SupportsMetricCompute]:
        """The plan's metrics."""

    def build_validators(self) -> list[SupportsMetricValidate]:
        return []

    def build_composite_metrics(self) -> list[SupportsCompositeMetricCompute]:
        return []

    def get_validator_interventions(self) -> list[str]:
        return []

    def evaluate(self, sim_outputs: Sequence[SimulationOutputCLE]) -> None:
        self.evaluator.evaluate(sim_outputs)

    def reset(self) -> None:
        self.evaluator.reset()

    def get_results(self) -> dict[str, Any]:
        raise NotImplementedError("a subclass says how to sum its results up; `evaluator` has them for each scene")

    def aggregate_failed_frames(self) -> dict[str, Any]:
        """For each validator that failed, a tensor with a row of scene id and frame for each failure."""
        return ValidationFailedFramesAggregator().aggregate(self.evaluator.validation_results())
