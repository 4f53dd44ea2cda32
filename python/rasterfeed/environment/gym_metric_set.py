"""l5kit's two metric sets for environments."""

from __future__ import annotations

from typing import Any

from ..cle import metrics
from ..cle.composite_metrics import (
    DrivenMilesCompositeMetric,
    PassedDrivenMilesCompositeMetric,
    SupportsCompositeMetricCompute,
)
from ..cle.metric_set import L5MetricSet
from ..cle.validators import DurationMode, RangeValidator, SupportsMetricValidate

__all__ = ["CLEMetricSet", "L2DisplacementYawMetricSet"]

_COLLISIONS = metrics.CollisionFrontMetric, metrics.CollisionRearMetric, metrics.CollisionSideMetric
_COLLISION_NAMES = [kind.metric_name for kind in _COLLISIONS]
_MILES: dict[str, type[metrics.SupportsMetricCompute]] = {
    "simulated": metrics.SimulatedDrivenMilesMetric,
    "replay": metrics.ReplayDrivenMilesMetric,
}


class L2DisplacementYawMetricSet(L5MetricSet):
    """The two errors that the default reward is made of."""

    def __init__(self, metric_prefix: str = "L2DisplacementYaw") -> None:
        super().__init__(metric_prefix)

    def build_metrics(self) -> list[metrics.SupportsMetricCompute]:
        return [metrics.DisplacementErrorL2Metric(), metrics.YawErrorCAMetric()]


class CLEMetricSet(L5MetricSet):
    """Drift, collisions, speed and miles.

    A scene fails at 30 m from the recorded ego, at 4 m from its path, at any collision, and when it is 5 m/s slower or
    faster than the recording for over 2.3 s.
    """

    def __init__(self, metric_prefix: str = "CLE") -> None:
        super().__init__(metric_prefix)

    def build_metrics(self) -> list[metrics.SupportsMetricCompute]:
        return [
            metrics.DisplacementErrorL2Metric(),
            metrics.DistanceToRefTrajectoryMetric(),
            *(kind() for kind in _COLLISIONS),
            metrics.SimulatedVsRecordedEgoSpeedMetric(),
            *(kind() for kind in _MILES.values()),
        ]

    def build_validators(self) -> list[SupportsMetricValidate]:
        lasting: dict[str, Any] = {"violation_duration_s": 2.3, "duration_mode": DurationMode.CONTINUOUS}
        return [
            RangeValidator("displacement_error_l2", metrics.DisplacementErrorL2Metric, max_value=30),
            RangeValidator("distance_ref_trajectory", metrics.DistanceToRefTrajectoryMetric, max_value=4),
            *(RangeValidator(kind.metric_name, kind, max_value=0) for kind in _COLLISIONS),
            RangeValidator("passive_ego", metrics.SimulatedVsRecordedEgoSpeedMetric, min_value=-5, **lasting),
            RangeValidator("aggressive_ego", metrics.SimulatedVsRecordedEgoSpeedMetric, max_value=5, **lasting),
        ]

    def get_validator_interventions(self) -> list[str]:
        return ["displacement_error_l2", "distance_ref_trajectory", *_COLLISION_NAMES]

    def build_composite_metrics(self) -> list[SupportsCompositeMetricCompute]:
        stops = [*_COLLISION_NAMES, "displacement_error_l2"]
        return [
            *(PassedDrivenMilesCompositeMetric(f"passed_driven_miles_{n}", stops, kind) for n, kind in _MILES.items()),
            *(DrivenMilesCompositeMetric(f"total_driven_miles_{name}", kind) for name, kind in _MILES.items()),
        ]
