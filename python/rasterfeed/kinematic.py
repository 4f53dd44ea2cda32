"""l5kit's perturbation of the ego, and the fit of a drivable path that it is made of."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import as_offset

__all__ = ["AckermanPerturbation", "Perturbation", "fit_ackerman_model_exact"]

_MOST_STEER = math.pi / 4 * 0.1


class Perturbation(abc.ABC):
    """l5kit's base class. Datasets take only an AckermanPerturbation, because renderers run no Python."""

    @abc.abstractmethod
    def perturb(self, history_frames: NDArray[Any], future_frames: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Takes and returns arrays of FRAME_DTYPE. The history begins with the present, and goes back."""


class AckermanPerturbation(Perturbation):
    """Moves the ego's present pose, and replaces its future with a drivable way back to its path.

    Args:
        random_offset_generator: returns (lateral metres, longitudinal metres, radians): see rasterfeed.random.
        perturb_prob: the chance that a sample is perturbed. It may be changed between epochs.
        min_displacement: if the recorded future is shorter than this many metres, only the longitudinal offset is used.
    """

    def __init__(
        self, random_offset_generator: Callable[[], ArrayLike], perturb_prob: float, min_displacement: float = 0
    ) -> None:
        self.random_offset_generator = random_offset_generator
        self.perturb_prob = perturb_prob
        self.min_displacement = min_displacement

    def __repr__(self) -> str:
        generator = type(self.random_offset_generator).__name__
        return f"AckermanPerturbation(<{generator}>, {self.perturb_prob}, min_displacement={self.min_displacement})"

    def perturb(self, history_frames: NDArray[Any], future_frames: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Returns perturbed copies of l5kit's frames, with the same method that a renderer applies to a sample."""
        history, future = history_frames.copy(), future_frames.copy()
        if np.random.rand() >= self.perturb_prob:
            return history, future
        if len(history) == 0 or len(future) == 0:
            raise ValueError(f"got {len(history)} history and {len(future)} future frames; give at least one of each")
        frames = np.concatenate([history[:1], future])
        rotations = frames["ego_rotation"]
        path = np.column_stack([frames["ego_translation"][:, :2], np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])])
        if not np.isfinite(path).all():
            raise ValueError("a frame's ego_translation or ego_rotation is not finite; repair it")
        offset = as_offset("the generator's offset", self.random_offset_generator())
        x, y, yaw = np.array(_native.perturb_path(path, offset, self.min_displacement)).T
        frames["ego_translation"][:, :2] = np.column_stack([x, y])
        rotations[:] = np.eye(3)
        rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(yaw)
        rotations[:, 1, 0], rotations[:, 0, 1] = np.sin(yaw), -np.sin(yaw)
        history[0], future[:] = frames[0], frames[1:]
        return history, future


def fit_ackerman_model_exact(
    x0: float,
    y0: float,
    r0: float,
    v0: float,
    gx: ArrayLike,
    gy: ArrayLike,
    gr: ArrayLike,
    gv: ArrayLike,
    wgx: ArrayLike,
    wgy: ArrayLike,
    wgr: ArrayLike,
    wgv: ArrayLike,
    ws: float = 5.0,
    wa: float = 5.0,
    min_acc: float = -0.3,
    max_acc: float = 0.3,
    min_steer: float = -_MOST_STEER,
    max_steer: float = _MOST_STEER,
) -> tuple[NDArray[np.float64], ...]:
    """The drivable path from (x0, y0), with yaw r0 and speed v0, that comes nearest to the goals gx, gy, gr and gv.

    The `wg` arrays weigh each goal's error, and `ws` and `wa` the steering and the acceleration. Speeds, accelerations
    and steering are per step. The result is each step's x, y, yaw, speed, acceleration and steering.
    """
    start = [float(value) for value in (x0, y0, r0, v0)]
    columns = [np.asarray(values, np.float64) for values in (gx, gy, gr, gv, wgx, wgy, wgr, wgv)]
    if any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        raise ValueError(
            f"the goals and weights have shapes {[c.shape for c in columns]}; give one value for each step"
        )
    if not (np.isfinite(start).all() and np.isfinite(columns).all()):
        raise ValueError("the start, a goal or a weight is not finite; repair it")
    if not (0 < ws < math.inf and 0 < wa < math.inf):
        raise ValueError(f"ws is {ws} and wa is {wa}; give positive weights")
    if not (-math.inf < min_steer < 0 < max_steer < math.inf and -math.inf < min_acc < 0 < max_acc < math.inf):
        raise ValueError(
            "the limits of steering and acceleration must be finite, with 0 between each pair; change them"
        )
    steps = _native.fit_ackerman(start, np.column_stack(columns), (ws, wa), (min_steer, min_acc), (max_steer, max_acc))
    return tuple(np.array(steps).reshape(-1, 6).T.copy())
