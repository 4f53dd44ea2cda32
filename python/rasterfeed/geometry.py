"""Moves points between coordinate frames and compares angles, with l5kit's signatures and results."""

from __future__ import annotations

import math
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["angular_distance", "transform_point", "transform_points"]


def transform_points(points: ArrayLike, transf_matrix: ArrayLike) -> NDArray[Any]:
    """Applies an affine transform, such as a sample's `world_from_agent`, to 2D or 3D points.

    `points` is (..., N, D), with any leading axes. `transf_matrix` is (D + 1, D + 1), and its last row is not used. It
    may have leading axes too, which go with the *first* axes of `points`: (B, 3, 3) gives each member of a batch of
    shape (B, modes, N, 2) its own matrix. An axis of length 1 is broadcast. As in l5kit, a batch given as a CPU
    tensor comes back as a tensor, and anything else as an array.
    """
    source, matrix = np.asarray(points), np.asarray(transf_matrix)
    if source.ndim < 2 or source.shape[-1] not in (2, 3):
        raise ValueError(
            f"points has shape {source.shape}; pass (N, D) or (..., N, D) with D = 2 or 3, "
            "or use transform_point for a single point"
        )
    dims = source.shape[-1]
    square = (dims + 1, dims + 1)
    if not 2 <= matrix.ndim <= source.ndim or matrix.shape[-2:] != square:
        batched = f" or {(len(source), *square)}" if source.ndim > 2 else ""
        raise ValueError(
            f"transf_matrix has shape {matrix.shape}; for points of shape {source.shape}, pass {square}{batched}"
        )
    for axis, (matrices, members) in enumerate(zip(matrix.shape[:-2], source.shape)):
        if matrices != members and 1 not in (matrices, members):
            raise ValueError(
                f"transf_matrix holds {matrices} matrices for a batch of {members} on axis {axis}; "
                "pass one for each member of the batch, or one for all"
            )

    if matrix.ndim > 2:  # NumPy would pair the matrices with the last of the leading axes, which may be the modes.
        matrix = matrix.reshape(*matrix.shape[:-2], *[1] * (source.ndim - matrix.ndim), *square)
    linear, shift = matrix[..., :dims, :dims], matrix[..., np.newaxis, :dims, dims]
    moved: NDArray[Any] = source @ linear.swapaxes(-1, -2) + shift
    wrap = getattr(points, "__array_wrap__", None)
    if source.ndim > 2 and wrap is not None and not isinstance(points, np.ndarray):
        moved = wrap(moved)
    return moved


def transform_point(point: ArrayLike, transf_matrix: ArrayLike) -> NDArray[Any]:
    """Applies a (D + 1, D + 1) affine transform to one point of shape (D,), with D = 2 or 3."""
    source = np.asarray(point)
    if source.ndim not in (1, 2) or source.shape[-1] not in (2, 3):
        raise ValueError(f"point has shape {source.shape}; pass (2,) or (3,), or use transform_points for a batch")
    moved: NDArray[Any] = transform_points(source[np.newaxis], transf_matrix)[0]
    return moved


@overload
def angular_distance(angle_a: float, angle_b: float) -> float: ...
@overload
def angular_distance(angle_a: NDArray[Any], angle_b: float | NDArray[Any]) -> NDArray[Any]: ...
@overload
def angular_distance(angle_a: float, angle_b: NDArray[Any]) -> NDArray[Any]: ...
@overload
def angular_distance(angle_a: Any, angle_b: Any) -> Any: ...
def angular_distance(angle_a: Any, angle_b: Any) -> Any:
    """The signed turn from `angle_b` to `angle_a`, in radians within [-pi, pi). Takes numbers, arrays or tensors."""
    # Operators only, so that a tensor keeps its device and its gradient.
    turn = angle_a - angle_b
    return (turn + math.pi) % math.tau - math.pi
