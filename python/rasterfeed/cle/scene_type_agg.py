"""Failures by type of scene."""

from __future__ import annotations

from collections.abc import Sequence

from .metric_set import L5MetricSet

__all__ = ["compute_cle_scene_type_aggregations"]


def compute_cle_scene_type_aggregations(
    mset: L5MetricSet, scene_ids_to_scene_types: Sequence[Sequence[str]], list_validator_table_to_publish: Sequence[str]
) -> dict[str, int]:
    """The number of scenes that fail, by "type/validator". As in l5kit, the last argument has no effect."""
    types = dict.fromkeys(kind for kinds in scene_ids_to_scene_types for kind in kinds)
    counts = {f"{kind}/{name}": 0 for kind in types for name in mset.evaluation_plan.validators_dict()}
    for name, failures in mset.aggregate_failed_frames().items():
        for scene in set(failures[:, 0].tolist()):
            for kind in set(scene_ids_to_scene_types[scene]):
                counts[f"{kind}/{name}"] += 1
    return counts
