"""Collisions, leaving the road and red lights, for many frames in one call. The rules are in consumer/rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native

if TYPE_CHECKING:
    from ._backend import SimBackend

Array = NDArray[Any]


def collisions(poses: ArrayLike, extents: ArrayLike, agents: dict[str, Array]) -> tuple[Array, Array]:
    """For each pose, the CollisionType and the row of the first agent that it touches, or -1 for both.

    `agents` is as Rollout.agents returns it, with one run of rows for each pose.
    """
    vehicles = _vehicles(np.asarray(poses), extents)
    sides, rows = np.empty(len(vehicles), np.int64), np.empty(len(vehicles), np.int64)
    columns = {"starts": np.int64, "position": np.float64, "yaw": np.float32, "extent": np.float32}
    starts, positions, yaws, sizes = (np.ascontiguousarray(agents[key], columns[key]) for key in columns)
    _native.find_collisions(vehicles, starts, positions, yaws, sizes, sides, rows)
    return sides, rows


def columns_of(records: Array, starts: ArrayLike) -> dict[str, Array]:
    """l5kit's agent records in the form that collisions() takes."""
    return {
        "starts": np.asarray(starts),
        "position": records["centroid"],
        "yaw": records["yaw"],
        "extent": records["extent"],
    }


def collisions_in(backend: SimBackend, episodes: Array, frames: Array, poses: Array, extents: Array) -> Array:
    """The CollisionType or -1 of each pose, against the agents that the backend has in these frames."""
    sides = np.empty(len(frames), np.int64)
    _native.find_collisions_in(backend.rollout._native, episodes, frames, _vehicles(poses, extents), sides)
    return sides


def distances_off_road(backend: SimBackend, episodes: Array, frames: Array, poses: Array, extents: Array) -> Array:
    """How far each box's furthest corner is from the road. It is NaN where the map does not say where the road is."""
    return _on_the_map(_native.find_distances_off_road, backend, episodes, frames, _vehicles(poses, extents))


def red_lights(backend: SimBackend, episodes: Array, frames: Array, poses: Array, previous_poses: Array) -> Array:
    """1 where the move into a frame ran a red light, and else 0. It is NaN where there is no map."""
    moves = np.hstack([previous_poses[:, :2], poses[:, :2]]).astype(float)
    return _on_the_map(_native.find_red_lights, backend, episodes, frames, moves)


def _on_the_map(rule: Callable[..., None], backend: SimBackend, episodes: Array, frames: Array, egos: Array) -> Array:
    results = np.empty(len(frames))
    rule(backend.rollout._native, episodes, frames, egos, results)
    rows = np.flatnonzero(np.isnan(results))
    if len(rows):  # A config that draws no map, as for vectors, has not loaded the map's shapes.
        view, in_view = backend.recorded_in_view(np.unique(episodes[rows])), np.empty(len(rows))
        rule(view._native, episodes[rows], frames[rows], egos[rows], in_view)
        results[rows] = in_view
    return results


def _vehicles(poses: Array, extents: ArrayLike) -> Array:
    vehicles = np.empty((len(poses), 5))
    vehicles[:, :3] = poses
    vehicles[:, 3:] = np.asarray(extents)[..., :2]
    return vehicles
