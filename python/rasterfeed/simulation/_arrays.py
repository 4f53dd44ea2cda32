"""Small conversions that simulators, environments and metrics share."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_FLOAT32_METRES = 2**16  # Up to here, float32 is right to 2 mm. In UTM's coordinates it is off by up to half a metre.


def to_numpy(value: Any) -> Array:
    """A tensor from any device, or an array. The result may share its memory."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "detach"):
        if value.requires_grad or not value.is_cpu:
            value = value.detach().cpu()
        value = (value.float() if value.dtype is sys.modules["torch"].bfloat16 else value).numpy()
    return np.asarray(value)


def poses_of(table: dict[str, Array]) -> Array:
    """The x, y and yaw of what Rollout.ego or Rollout.agents returned."""
    return np.column_stack([table["position"], table["yaw"]])


def as_scored(poses: Array, recorded: Array) -> Array:
    """l5kit scores poses in float32. Poses too far from the origin for float32 keep their precision."""
    is_far = np.abs(recorded[:, :2]) > _FLOAT32_METRES
    if not is_far.any():
        return poses.astype(np.float32)
    return np.where(is_far.any(axis=1, keepdims=True), poses, poses.astype(np.float32))
