"""The parts of l5kit.evaluation.metrics that score a closed loop."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..simulation._rules import collisions, columns_of

if TYPE_CHECKING:
    import torch


class CollisionType(IntEnum):
    """The edge of the ego's box that the other agent covers most of."""

    FRONT = 0
    REAR = 1
    SIDE = 2


def detect_collision(
    pred_centroid: ArrayLike, pred_yaw: ArrayLike, pred_extent: ArrayLike, target_agents: NDArray[Any]
) -> tuple[CollisionType, int] | None:
    """The type of the collision with the first of these AGENT_DTYPE records that the box touches, and its track id."""
    pose = np.append(np.asarray(pred_centroid)[:2], pred_yaw)
    (side,), (row,) = collisions(pose[np.newaxis], pred_extent, columns_of(target_agents, [0, len(target_agents)]))
    return None if row < 0 else (CollisionType(side), target_agents["track_id"][row])


def distance_to_reference_trajectory(pred_centroid: torch.Tensor, ref_traj: torch.Tensor) -> torch.Tensor:
    """From each of N points (N, 2) to the nearest waypoint of its trajectory (N, T, 2), or of one for all (1, T, 2)."""
    from .error_functions import l2_error

    if pred_centroid.dim() != 2 or ref_traj.dim() != 3:
        raise ValueError(
            f"pred_centroid has shape {tuple(pred_centroid.shape)} and ref_traj {tuple(ref_traj.shape)}; "
            "give (N, 2) and (N, T, 2)"
        )
    return l2_error(pred_centroid[:, None], ref_traj).amin(dim=1)
