"""Collisions among l5kit's agent records, which belong to no episode. The rule is in consumer/rules."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from ._arrays import Array


def collisions(poses: ArrayLike, extents: ArrayLike, agents: dict[str, Array]) -> tuple[Array, Array]:
    """For each pose, the CollisionType and the row of the first agent that it touches, or -1 for both.

    `agents` is as Rollout.agents returns it, with one run of rows for each pose.
    """
    vehicles = np.empty((len(np.asarray(poses)), 5))
    vehicles[:, :3], vehicles[:, 3:] = poses, np.asarray(extents)[..., :2]
    sides, rows = np.empty(len(vehicles), np.int64), np.empty(len(vehicles), np.int64)
    columns = {"starts": np.int64, "position": np.float64, "yaw": np.float32, "extent": np.float32}
    starts, positions, yaws, sizes = (np.ascontiguousarray(agents[key], columns[key]) for key in columns)
    _native.find_collisions(vehicles, starts, positions, yaws, sizes, sides, rows)
    return sides, rows


def columns_of(records: Array, starts: ArrayLike) -> dict[str, Array]:
    """l5kit's agent records in the form that collisions() takes."""
    columns = {"position": records["centroid"], "yaw": records["yaw"], "extent": records["extent"]}
    return {"starts": np.asarray(starts), **columns}
