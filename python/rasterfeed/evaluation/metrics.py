"""Scores for one agent's predicted future, with l5kit's signatures and results.

Every metric but the closed loop's two takes the same arguments, as arrays or CPU tensors:

    ground_truth  (steps, 2)         where the agent went, in metres
    pred          (modes, steps, 2)  the predicted trajectories
    confidences   (modes,)           their probabilities, which sum to 1
    avails        (steps,)           1 where the ground truth is known, 0 where it is not

An unavailable step counts as a step without error: it stays in the divisor of an average, and a final displacement
is 0 if the last step is unavailable. Modes of confidence 0 count in the `_mean` and `_oracle` metrics, and that
includes the all-zero modes with which `write_pred_csv` pads to three.
"""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..simulation._rules import collisions, columns_of
from ._checks import as_finite_array, require_probabilities, require_shape

if TYPE_CHECKING:
    import torch

__all__ = [
    "CollisionType",
    "average_displacement_error_mean",
    "average_displacement_error_oracle",
    "detect_collision",
    "distance_to_reference_trajectory",
    "final_displacement_error_mean",
    "final_displacement_error_oracle",
    "neg_multi_log_likelihood",
    "prob_true_mode",
    "rmse",
    "time_displace",
]


class _Errors:
    """How far each mode is from the ground truth at each step, from checked arguments."""

    def __init__(self, ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike) -> None:
        modes = as_finite_array("pred", pred)
        if modes.ndim != 3 or modes.size == 0:
            raise ValueError(
                f"pred has shape {modes.shape}; pass (modes, steps, 2) for one agent, or pred[None] for a single mode"
            )
        truth = as_finite_array("ground_truth", ground_truth)
        require_shape("ground_truth", truth, modes.shape[1:], "(steps, coordinates) as in pred")
        known = as_finite_array("avails", avails)
        require_shape("avails", known, modes.shape[1:2], "(steps,)")
        self._confidences = as_finite_array("confidences", confidences)
        require_shape("confidences", self._confidences, modes.shape[:1], "(modes,)")
        require_probabilities("confidences", self._confidences)

        self.steps: int = len(truth)
        self._squared: NDArray[Any] = np.square((modes - truth) * known[:, np.newaxis]).sum(axis=2)
        self.distances: NDArray[Any] = np.sqrt(self._squared)  # (modes, steps), in metres.

    def posterior(self) -> NDArray[Any]:
        likelihoods, _ = self._scaled_likelihoods()
        shares: NDArray[Any] = likelihoods / likelihoods.sum()
        return shares

    def neg_log_likelihood(self) -> np.floating[Any]:
        likelihoods, log_scale = self._scaled_likelihoods()
        loss: np.floating[Any] = -np.log(likelihoods.sum()) - log_scale
        return loss

    def _scaled_likelihoods(self) -> tuple[NDArray[Any], np.floating[Any]]:
        """Returns the modes' likelihoods, divided by the largest to avoid underflow, and the log of that largest."""
        with np.errstate(divide="ignore"):  # A confidence of 0 is valid.
            logs = np.log(self._confidences) - self._squared.sum(axis=1) / 2
        largest = logs.max()
        return np.exp(logs - largest), largest


def neg_multi_log_likelihood(
    ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike
) -> np.floating[Any]:
    """The competition's score: -log of the sum over modes of confidence * exp(-squared error / 2)."""
    return _Errors(ground_truth, pred, confidences, avails).neg_log_likelihood()


def rmse(ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike) -> np.floating[Any]:
    """sqrt(2 * neg_multi_log_likelihood / steps), which for one mode is the root mean square distance."""
    errors = _Errors(ground_truth, pred, confidences, avails)
    loss = errors.neg_log_likelihood()
    # Rounding can put the loss of a perfect prediction just under 0, where the root would be NaN.
    root: np.floating[Any] = np.sqrt(2 * np.maximum(loss, np.zeros_like(loss)) / errors.steps)
    return root


def prob_true_mode(ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike) -> NDArray[Any]:
    """(modes,): each mode's probability once the ground truth is known."""
    return _Errors(ground_truth, pred, confidences, avails).posterior()


def time_displace(ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike) -> NDArray[Any]:
    """(steps,): the distance at each step, with the modes weighted by `prob_true_mode`."""
    errors = _Errors(ground_truth, pred, confidences, avails)
    by_step: NDArray[Any] = (errors.distances * errors.posterior()[:, np.newaxis]).sum(axis=0)
    return by_step


def average_displacement_error_oracle(
    ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike
) -> np.floating[Any]:
    """The mean distance over the steps, for the mode where it is least."""
    error: np.floating[Any] = _Errors(ground_truth, pred, confidences, avails).distances.mean(axis=1).min()
    return error


def average_displacement_error_mean(
    ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike
) -> np.floating[Any]:
    """The mean distance over the steps and the modes, whatever their confidence."""
    error: np.floating[Any] = _Errors(ground_truth, pred, confidences, avails).distances.mean(axis=1).mean()
    return error


def final_displacement_error_oracle(
    ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike
) -> np.floating[Any]:
    """The distance at the last step, for the mode where it is least."""
    error: np.floating[Any] = _Errors(ground_truth, pred, confidences, avails).distances[:, -1].min()
    return error


def final_displacement_error_mean(
    ground_truth: ArrayLike, pred: ArrayLike, confidences: ArrayLike, avails: ArrayLike
) -> np.floating[Any]:
    """The mean distance at the last step over the modes, whatever their confidence."""
    error: np.floating[Any] = _Errors(ground_truth, pred, confidences, avails).distances[:, -1].mean()
    return error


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
