"""A plan names metrics, validators and composite metrics. An evaluator runs it, and stores each scene's results."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch

from ..simulation.unroll import SimulationOutputCLE
from .composite_metrics import SupportsCompositeMetricCompute
from .metrics import SupportsMetricCompute
from .validators import SupportsMetricValidate, ValidatorOutput

__all__ = ["ClosedLoopEvaluator", "EvaluationPlan"]


class EvaluationPlan:
    """What to compute for each scene. A name that is repeated or missing raises RuntimeError.

    `intervention_validators` names the failures at which a driver would have taken over. In a scene that has any, the
    validator that fails first keeps its result, and all others pass.
    """

    def __init__(
        self,
        metrics: Iterable[SupportsMetricCompute],
        validators: Iterable[SupportsMetricValidate] | None = None,
        composite_metrics: Iterable[SupportsCompositeMetricCompute] | None = None,
        intervention_validators: list[str] | None = None,
    ) -> None:
        self.metrics = list(metrics)
        self.validators = list(validators or ())
        self.composite_metrics = list(composite_metrics or ())
        self.intervention_validators = list(intervention_validators or ())

        metric_names = _distinct("metric", [metric.metric_name for metric in self.metrics])
        validator_names = _distinct("validator", [validator.validator_name for validator in self.validators])
        _distinct("composite metric", [composite.composite_metric_name for composite in self.composite_metrics])
        _require("intervention_validators", "validator", self.intervention_validators, validator_names)
        for validator in self.validators:
            _require(f"validator {validator.validator_name!r}", "metric", validator.requires_metric, metric_names)
        for composite in self.composite_metrics:
            who = f"composite metric {composite.composite_metric_name!r}"
            _require(who, "metric", composite.requires_metric, metric_names)
            _require(who, "validator", composite.requires_validator, validator_names)

    def metrics_dict(self) -> dict[str, SupportsMetricCompute]:
        return {metric.metric_name: metric for metric in self.metrics}

    def validators_dict(self) -> dict[str, SupportsMetricValidate]:
        return {validator.validator_name: validator for validator in self.validators}

    def composite_metrics_dict(self) -> dict[str, SupportsCompositeMetricCompute]:
        return {composite.composite_metric_name: composite for composite in self.composite_metrics}

    def evaluate(self, simulation_output: SimulationOutputCLE) -> dict[str, torch.Tensor]:
        return {metric.metric_name: metric.compute(simulation_output) for metric in self.metrics}

    def validate(
        self, scene_metrics: dict[str, torch.Tensor], simulation_output: SimulationOutputCLE
    ) -> dict[str, ValidatorOutput]:
        results = {
            validator.validator_name: validator.validate(
                {name: scene_metrics[name] for name in validator.requires_metric}, simulation_output
            )
            for validator in self.validators
        }
        return self.process_interventions(results)

    def process_interventions(self, results: dict[str, ValidatorOutput]) -> dict[str, ValidatorOutput]:
        """Of interventions in the same frame, the one that the plan lists first counts."""
        failed = [name for name in self.intervention_validators if results[name].failed_frames]
        if not failed:
            return results
        first = min(failed, key=lambda name: min(results[name].failed_frames))
        return {name: result if name == first else ValidatorOutput(True, []) for name, result in results.items()}

    def evaluate_composite(
        self,
        simulation_output: SimulationOutputCLE,
        scene_metrics: dict[str, torch.Tensor],
        scene_validation: dict[str, ValidatorOutput],
    ) -> dict[str, float]:
        return {
            composite.composite_metric_name: composite.compute(
                {name: scene_metrics[name] for name in composite.requires_metric},
                {name: scene_validation[name] for name in composite.requires_validator},
                simulation_output,
            )
            for composite in self.composite_metrics
        }


class ClosedLoopEvaluator:
    """Runs a plan, and stores results by scene id and name. Evaluating a scene again replaces its results."""

    def __init__(self, evaluation_plan: EvaluationPlan) -> None:
        self.evaluation_plan = evaluation_plan
        ClosedLoopEvaluator.reset(self)

    def reset(self) -> None:
        self.scene_metric_results: dict[int, dict[str, torch.Tensor]] = {}
        self.scene_validation_results: dict[int, dict[str, ValidatorOutput]] = {}
        self.scene_composite_metric_results: dict[int, dict[str, float]] = {}

    def evaluate(self, simulation_outputs: Sequence[SimulationOutputCLE]) -> None:
        plan = self.evaluation_plan
        for output in simulation_outputs:
            scene = output.get_scene_id()
            values = self.scene_metric_results[scene] = plan.evaluate(output)
            verdicts = self.scene_validation_results[scene] = plan.validate(values, output)
            self.scene_composite_metric_results[scene] = plan.evaluate_composite(output, values, verdicts)

    def metric_results(self) -> dict[int, dict[str, torch.Tensor]]:
        return self.scene_metric_results

    def validation_results(self) -> dict[int, dict[str, ValidatorOutput]]:
        return self.scene_validation_results

    def composite_metric_results(self) -> dict[int, dict[str, float]]:
        return self.scene_composite_metric_results


def _distinct(kind: str, names: list[str]) -> list[str]:
    for name in names:
        if names.count(name) > 1:
            raise RuntimeError(f"the plan has the repeated {kind} name {name!r}; give each its own")
    return names


def _require(who: str, kind: str, needed: Iterable[str], present: list[str]) -> None:
    for name in needed:
        if name not in present:
            raise RuntimeError(f"the {kind} {name!r}, required by {who}, is not found in the plan; add it")
