"""The errors that closed-loop metrics are made of. They take and return torch's tensors."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch

__all__ = ["ErrorFunction", "closest_angle_error", "l2_error"]

ErrorFunction = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def l2_error(pred: torch.Tensor, gt: torch.Tensor) -> torch.Tensor:
    """The distance between points that lie along the last axis."""
    distances: torch.Tensor = torch.linalg.vector_norm(pred - gt, dim=-1)
    return distances


def closest_angle_error(angle_a: torch.Tensor, angle_b: torch.Tensor) -> torch.Tensor:
    """The smaller angle between two directions, from 0 to pi."""
    if angle_a.shape != angle_b.shape:
        raise ValueError(f"the angles have shapes {tuple(angle_a.shape)} and {tuple(angle_b.shape)}; give one shape")
    turn = torch.fmod(angle_b - angle_a, math.tau).abs()
    return torch.minimum(turn, math.tau - turn)
