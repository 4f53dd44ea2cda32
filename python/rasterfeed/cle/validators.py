"""Validators say in which frames a scene fails a metric. Aggregators sum that up over scenes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import torch

from ..simulation.unroll import SimulationOutputCLE, TrajectoryStateIndices
from . import metrics


class ValidatorOutput(NamedTuple):
    is_valid_scene: bool
    failed_frames: list[int]


_ByScene = Mapping[int, Mapping[str, ValidatorOutput]]


class SupportsMetricValidate(Protocol):
    """The interface of a validator. `validate` receives the results of the metrics that `requires_metric` names."""

    validator_name: str
    requires_metric: list[str]

    @abstractmethod
    def validate(
        self, metric_results: dict[str, torch.Tensor], simulation_output: SimulationOutputCLE
    ) -> ValidatorOutput:
        """Whether the scene passes, and the frames that do not."""


class DurationMode(IntEnum):
    """Whether all of a scene's violations add up, or only those that follow each other without a break."""

    TOTAL = 0
    CONTINUOUS = 1


class RangeValidator(SupportsMetricValidate):
    """Fails the frames in which a metric is below `min_value` or above `max_value`.

    With `violation_duration_s`, such a frame fails only once the violations have lasted longer than that. A scene
    whose metric is NaN throughout, because its source cannot test the rule, raises ValueError.
    """

    def __init__(
        self,
        validator_name: str,
        metric: type[metrics.SupportsMetricCompute],
        min_value: float | None = None,
        max_value: float | None = None,
        violation_duration_s: float = 0.0,
        duration_mode: DurationMode = DurationMode.TOTAL,
    ) -> None:
        if min_value is None and max_value is None:
            raise ValueError(f"validator {validator_name!r} has no range; give min_value, max_value or both")
        if min_value is not None and max_value is not None and not min_value < max_value:
            raise ValueError(f"validator {validator_name!r}: min_value, {min_value}, must be below {max_value}")
        self.validator_name = validator_name
        self.metric_name = metric.metric_name
        self.requires_metric = [self.metric_name]
        self.min_value = min_value
        self.max_value = max_value
        self.validation_duration_s = violation_duration_s
        self.duration_mode = DurationMode(duration_mode)

    @staticmethod
    def cumsum_with_reset(timestamp_diff: torch.Tensor, validation_mask: torch.Tensor) -> torch.Tensor:
        """The running sum of the differences, which falls back to 0 wherever the mask is false."""
        sums, total = torch.zeros_like(timestamp_diff), 0.0
        totals = []
        for seconds, counts in zip(timestamp_diff.tolist(), validation_mask.tolist()):
            total = total + seconds if counts else 0.0
            totals.append(total)
        sums[: len(totals)] = torch.tensor(totals, dtype=torch.float64)
        return sums

    def validate(
        self, metric_results: dict[str, torch.Tensor], simulation_output: SimulationOutputCLE
    ) -> ValidatorOutput:
        values = metric_results[self.metric_name]
        if values.numel() > 0 and values.isnan().all():
            raise ValueError(
                f"scene {getattr(simulation_output, 'scene_id', '')}: {self.metric_name} is NaN in every frame, so the "
                f"scene neither passes nor fails; leave out the validator {self.validator_name!r} for data that lacks "
                "the map or the lights which it needs"
            )
        fails = torch.zeros_like(values, dtype=torch.bool)
        if self.min_value is not None:
            fails |= values < self.min_value
        if self.max_value is not None:
            fails |= values > self.max_value
        if fails.dim() > 1:
            fails = fails.flatten(1).any(dim=1)

        if self.validation_duration_s > 0:
            times = simulation_output.simulated_ego_states[: len(fails), TrajectoryStateIndices.TIME]
            seconds = torch.diff(times.float(), prepend=torch.zeros(1, device=times.device))
            if self.duration_mode == DurationMode.TOTAL:
                lasted = (seconds * fails).cumsum(dim=0) * fails
            else:
                lasted = self.cumsum_with_reset(seconds, fails)
            fails = lasted > self.validation_duration_s
        frames = fails.nonzero()[:, 0].tolist()
        return ValidatorOutput(not frames, frames)


class SupportsValidationAggregation(Protocol):
    @abstractmethod
    def aggregate(self, scene_validation_results: _ByScene) -> dict[str, Any]:
        """A result for each validator, from an evaluator's `validation_results()`."""


class ValidationCountingAggregator(SupportsValidationAggregation):
    """Counts the scenes that fail each validator, or with `failed_frames` the frames."""

    def __init__(self, failed_frames: bool = False) -> None:
        self.failed_frames = failed_frames

    def aggregate_scenes(self, scene_validation_results: _ByScene) -> dict[str, Any]:
        counts: dict[str, int] = {}
        for results in scene_validation_results.values():
            for name, result in results.items():
                failures = len(result.failed_frames) if self.failed_frames else not result.is_valid_scene
                counts[name] = counts.get(name, 0) + failures
        return {name: torch.tensor(count) for name, count in counts.items()}

    def aggregate(self, scene_validation_results: _ByScene) -> dict[str, Any]:
        return self.aggregate_scenes(scene_validation_results)


class FailedFrame(NamedTuple):
    scene_id: int
    frame_index: int


class ValidationFailedFramesAggregator:
    """For each validator that failed, a tensor with a row of scene id and frame for each failure."""

    def aggregate_scenes(self, scene_validation_results: _ByScene) -> dict[str, Any]:
        failures: dict[str, list[FailedFrame]] = {}
        for scene_id, results in scene_validation_results.items():
            for name, result in results.items():
                for frame in result.failed_frames:
                    failures.setdefault(name, []).append(FailedFrame(scene_id, frame))
        return {name: torch.tensor(rows) for name, rows in failures.items()}

    def aggregate(self, scene_validation_results: _ByScene) -> dict[str, Any]:
        return self.aggregate_scenes(scene_validation_results)
