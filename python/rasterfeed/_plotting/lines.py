"""The geometry of what is painted on a road. Everything is in metres, so that it keeps its size in any view."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Points = NDArray[Any]

_CORNERS = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2


def distances_along(line: Points) -> NDArray[Any]:
    return np.concatenate([[0], np.hypot(*np.diff(line, axis=0).T).cumsum()])


def points_at(line: Points, distances: Any) -> Points:
    along = distances_along(line)
    return np.stack([np.interp(distances, along, line[:, axis]) for axis in (0, 1)], axis=-1)


def between(line: Points, start: float, end: float) -> Points:
    along = distances_along(line)
    return points_at(line, np.concatenate([[start], along[(along > start) & (along < end)], [end]]))


def middle_of(left: Points, right: Points) -> Points:
    shares = np.linspace(0, 1, max(len(left), len(right)))
    return np.asarray(sum(points_at(side, shares * distances_along(side)[-1]) for side in (left, right)) / 2)


def moved_left(line: Points, metres: float) -> Points:
    along = distances_along(line)
    x, y = (points_at(line, along + 0.5) - points_at(line, along - 0.5)).T
    return np.asarray(line + metres * np.column_stack([-y, x]) / np.maximum(np.hypot(x, y), 1e-9)[:, np.newaxis])


def dashes(line: Points, period: float = 4.0, most: int = 2000) -> list[Points]:
    """The painted halves of a broken line."""
    length = distances_along(line)[-1]
    ends = np.linspace(0, length, min(max(round(length / period), 1), most) + 1)
    return list(points_at(line, ends[:-1, np.newaxis] + np.diff(ends)[:, np.newaxis] * [0.25, 0.5, 0.75]))


def pose_at(line: Points, distance: float) -> NDArray[Any]:
    """x, y and the line's direction."""
    behind, here, ahead = points_at(line, distance + np.array([-0.5, 0, 0.5]))
    return np.append(here, np.arctan2(*(ahead - behind)[::-1]))


def placed(shape: Points, poses: NDArray[Any]) -> Points:
    """Puts a shape, or a shape for each, at each x, y and yaw."""
    cosine, sine = np.cos(poses[..., 2:]), np.sin(poses[..., 2:])
    x, y = shape[..., 0], shape[..., 1]
    return np.stack([x * cosine - y * sine + poses[..., :1], x * sine + y * cosine + poses[..., 1:2]], axis=-1)


def box_corners(poses: NDArray[Any], extents: NDArray[Any]) -> Points:
    return placed(_CORNERS * extents[:, np.newaxis, :2], poses)


def zebra(outline: Points, period: float = 1.2, most: int = 200) -> list[Points]:
    """Stripes across a crosswalk, which is taken to run along its longest side."""
    sides = np.roll(outline, -1, axis=0) - outline
    yaw = np.arctan2(*sides[np.hypot(*sides.T).argmax()][::-1])
    x, y = placed(outline - outline[0], np.array([0, 0, -yaw])).T
    ends = np.linspace(x.min(), x.max(), min(max(round(np.ptp(x) / period), 1), most) + 1)
    cuts = (ends[:-1, np.newaxis] + np.diff(ends)[:, np.newaxis] * [0.25, 0.75])[..., np.newaxis]
    with np.errstate(divide="ignore", invalid="ignore"):  # A side along a cut does not cross it.
        shares = (cuts - x) / (np.roll(x, -1) - x)
        crossings = np.ma.MaskedArray(y + shares * (np.roll(y, -1) - y), ~((shares >= 0) & (shares <= 1)))
    low, high = crossings.min(axis=2).filled(0), crossings.max(axis=2).filled(0)
    stripes = np.stack([np.hstack([cuts[..., 0], cuts[:, ::-1, 0]]), np.hstack([low, high[:, ::-1]])], axis=-1)
    return list(placed(stripes, np.append(outline[0], yaw)))
