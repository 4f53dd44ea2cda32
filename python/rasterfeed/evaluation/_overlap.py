"""Whether predicted boxes overlap other agents' true ones, by the rule of Waymo's overlap rate."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._edge_walk import walk_finds_overlap
from ._groups import pairs_within

BOX = np.dtype([("x", "f8"), ("y", "f8"), ("yaw", "f8"), ("length", "f4"), ("width", "f4")])

# Boxes that only touch do not overlap. This many metres allow for the rounding of their corners.
_TOUCHING = 1e-9


def boxes_along(points: NDArray[np.float64], lengths: NDArray[Any], widths: NDArray[Any]) -> NDArray[Any]:
    """Boxes on trajectories of shape (tracks, steps, 2). Each faces midway between the moves before and after it."""
    moves = np.diff(points, axis=1)
    bearings = np.arctan2(moves[..., 1], moves[..., 0])
    sines, cosines = np.sin(bearings), np.cos(bearings)
    boxes = np.empty(points.shape[:2], BOX)
    boxes["x"], boxes["y"], boxes["length"], boxes["width"] = points[..., 0], points[..., 1], lengths, widths
    boxes["yaw"][:, [0, -1]] = bearings[:, [0, -1]]
    boxes["yaw"][:, 1:-1] = np.arctan2(sines[:, 1:] + sines[:, :-1], cosines[:, 1:] + cosines[:, :-1])
    return boxes


def overlaps(
    predicted: NDArray[Any], own_rows: NDArray[np.int64], true: NDArray[Any], scenes: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """For each predicted box, whether it overlaps the true box of another track of its scene at that step.

    Args:
        predicted: (predicted tracks, steps) boxes.
        own_rows: each predicted track's row in `true`.
        true: (tracks, steps) boxes. An absent box has a length of 0.
        scenes: the scene of each row of `true`, in rising order.
    """
    ours, theirs = pairs_within(scenes[own_rows], scenes)
    near = theirs != own_rows[ours]
    for axis in "xy":  # Most tracks never come near each other.
        (our_least, our_most), (their_least, their_most) = _span(predicted, axis), _span(true, axis)
        near &= (our_least[ours] <= their_most[theirs]) & (their_least[theirs] <= our_most[ours])
    ours, theirs = ours[near], theirs[near]

    reach = _reach(predicted)[ours] + _reach(true)[theirs]
    gap = np.maximum(*(abs(predicted[axis][ours] - true[axis][theirs]) for axis in "xy"))
    pair, step = np.nonzero(gap <= reach)
    first, second = predicted[ours[pair], step], true[theirs[pair], step]
    hit = _intersect(first, second)
    for row in np.flatnonzero(hit & ((_signed_area(first) < 0) | (_signed_area(second) < 0))):
        hit[row] = walk_finds_overlap(first[row], second[row])
    found = np.zeros(predicted.shape, bool)
    found[ours[pair[hit]], step[hit]] = True
    return found


def _signed_area(boxes: NDArray[Any]) -> NDArray[Any]:
    areas: NDArray[Any] = boxes["length"] * boxes["width"]
    return areas


def _reach(boxes: NDArray[Any]) -> NDArray[Any]:
    """No corner is further from the centre than this. It is minus infinity for a box without an area."""
    return np.where(_signed_area(boxes) != 0, (abs(boxes["length"]) + abs(boxes["width"])) / 2, -np.inf)


def _span(boxes: NDArray[Any], axis: str) -> tuple[NDArray[Any], NDArray[Any]]:
    reach = _reach(boxes)
    return (boxes[axis] - reach).min(axis=1), (boxes[axis] + reach).max(axis=1)


def _intersect(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    """Two rectangles intersect unless a line along one of their sides separates them."""
    dx, dy, turn = (second[name] - first[name] for name in ("x", "y", "yaw"))
    along, across = abs(np.cos(turn)), abs(np.sin(turn))
    result = np.ones(len(first), bool)
    for box, other in (first, second), (second, first):
        cosine, sine = np.cos(box["yaw"]), np.sin(box["yaw"])
        length, width = abs(other["length"]), abs(other["width"])
        room_ahead = (abs(box["length"]) + length * along + width * across) / 2
        room_aside = (abs(box["width"]) + length * across + width * along) / 2
        result &= abs(dx * cosine + dy * sine) < room_ahead - _TOUCHING
        result &= abs(dy * cosine - dx * sine) < room_aside - _TOUCHING
    return result
