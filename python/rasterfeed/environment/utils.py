"""How an action from -1 to 1 is scaled to metres and radians."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..geometry import angular_distance
from ..simulation._arrays import Array, poses_of
from ..simulation.dataset import SimulationDataset
from .kinematic_model import STEP_SECONDS

__all__ = ["KinematicActionRescaleParams", "NonKinematicActionRescaleParams", "calculate_non_kinematic_rescale_params"]


class NonKinematicActionRescaleParams(NamedTuple):
    """Each of x, y and yaw is `mu + scale * action` in 0.1 s."""

    x_mu: float
    x_scale: float
    y_mu: float
    y_scale: float
    yaw_mu: float
    yaw_scale: float


class KinematicActionRescaleParams(NamedTuple):
    """Steering and acceleration are `scale * action`."""

    steer_scale: float
    acc_scale: float


def calculate_non_kinematic_rescale_params(sim_dataset: SimulationDataset) -> NonKinematicActionRescaleParams:
    """The mean of the ego's moves from frame 1 on, and ten times their standard deviation.

    This is how l5kit scales actions. For a policy that learnt so, make the result an environment's `non_kin_rescale`.
    """
    scenes = sim_dataset.scene_dataset_batch.values()
    poses = np.stack([poses_of(scene._ego()) for scene in scenes], axis=1)
    moves = _seen_from(poses[1:-1].reshape(-1, 3), poses[2:].reshape(-1, 3))
    seconds = np.stack([scene._episode.seconds()[1:] for scene in scenes], axis=1)
    moves *= STEP_SECONDS / seconds.reshape(-1, 1)
    if len(moves) == 0:
        raise ValueError("the scenes have no move of the ego to scale actions by; simulate at least 3 frames")
    return NonKinematicActionRescaleParams(
        *(value for axis in moves.T.copy() for value in (float(axis.mean()), 10 * float(axis.std())))
    )


def _seen_from(origins: Array, poses: Array) -> Array:
    """Each pose in the frame of its origin, in float32, as a sample has it."""
    x, y = (poses[:, :2] - origins[:, :2]).T
    cos, sin = np.cos(origins[:, 2]), np.sin(origins[:, 2])
    turns = angular_distance(poses[:, 2].astype(np.float32), origins[:, 2].astype(np.float32))
    return np.column_stack([cos * x + sin * y, cos * y - sin * x, turns]).astype(np.float32)
