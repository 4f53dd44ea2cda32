"""Argoverse scores the ego by its rear axle, while samples have the middle of its box."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

# As in producer/sources/scenario/corrections.h.
_MIDDLE_AHEAD = 1.4


def axle_at(middles: NDArray[Any], yaws: NDArray[Any]) -> NDArray[np.float64]:
    yaws = np.asarray(yaws, np.float64)
    return np.asarray(middles - _MIDDLE_AHEAD * np.stack([np.cos(yaws), np.sin(yaws)], axis=-1))


def axle_along(paths: NDArray[Any], start: NDArray[Any], start_yaw: float) -> NDArray[np.float64]:
    """The axle's points while the middle goes from `start` along each of the (modes, steps, 2) paths.

    A prediction has no yaws. But rear wheels do not slide sideways, so the axle trails the middle on a tractrix.
    """
    moves = np.diff(paths, axis=1, prepend=np.broadcast_to(start, (len(paths), 1, 2)))
    courses = np.arctan2(moves[..., 1], moves[..., 0])
    kept = np.exp(-np.linalg.norm(moves, axis=-1) / _MIDDLE_AHEAD)
    yaws, yaw = np.empty(courses.shape), np.full(len(paths), start_yaw)
    for step in range(paths.shape[1]):
        half_slip = (yaw - courses[:, step]) / 2
        yaw = yaws[:, step] = courses[:, step] + 2 * np.arctan2(np.sin(half_slip) * kept[:, step], np.cos(half_slip))
    return axle_at(paths, yaws)
