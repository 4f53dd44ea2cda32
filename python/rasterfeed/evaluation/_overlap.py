"""Whether predicted boxes overlap other agents' true ones, by the rule of Waymo's overlap rate."""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._groups import pairs_within

BOX = np.dtype([("x", "f8"), ("y", "f8"), ("yaw", "f8"), ("length", "f4"), ("width", "f4")])

# Boxes that only touch do not overlap. This many metres allow for the rounding of their corners.
_TOUCHING = 1e-9
_LEAST_DOUBLED_AREA = 1e-10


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
        hit[row] = _walk_finds_overlap(first[row], second[row])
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


def _walk_finds_overlap(predicted: Any, true: Any) -> bool:
    """Waymo's result for two records of BOX, if a box has one negative side, as a few of the dataset's states do.

    Waymo intersects two boxes by O'Rourke's walk along their edges, which expects corners in counter-clockwise order.
    One negative side reverses that order, and the walk then finds only some of the true overlaps. The official score
    counts those, so this takes the same steps. Points are complex numbers.
    """
    outline = _common_outline(_corners(predicted), _corners(true))
    triangles = zip(outline[1:], outline[2:])
    return sum(_cross(one - outline[0], other - outline[0]) for one, other in triangles) > _LEAST_DOUBLED_AREA


def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


def _corners(box: Any) -> list[complex]:
    """The four corners, starting at the rear left."""
    x, y, yaw, length, width = box.item()
    signs = (-1, 1), (-1, -1), (1, -1), (1, 1)
    return [complex(x, y) + cmath.rect(0.5, yaw) * complex(ahead * length, left * width) for ahead, left in signs]


def _common_outline(first: list[complex], second: list[complex]) -> list[complex]:
    """Each box has a current edge. A step moves one of the two on, and notes the corners of the intersection."""
    outline: list[complex] = []
    boxes, edges, inner, steps_left = (first, second), [0, 0], None, 16

    def note(point: complex) -> None:
        if point not in outline[:1] + outline[-1:]:
            outline.append(point)

    while steps_left > 0:
        steps_left -= 1
        tails, heads = ([box[(edge + end) % 4] for box, edge in zip(boxes, edges)] for end in (0, 1))
        along = heads[0] - tails[0], heads[1] - tails[1]
        is_head_inside = [_cross(along[1 - own], heads[own] - tails[1 - own]) >= 0 for own in (0, 1)]
        turn, gap = _cross(*along), tails[1] - tails[0]
        if turn != 0 and all(0 <= _cross(gap, edge) / turn <= 1 for edge in along):
            crossing = tails[0] + along[0] * (_cross(gap, along[1]) / turn)
            if len(outline) > 2 and crossing == outline[0]:
                return outline
            if not outline:  # From the first crossing, one round of both boxes must close the outline.
                steps_left = 8
            note(crossing)
            inner = 0 if is_head_inside[0] else 1
        moves = int(is_head_inside[0] if turn <= 0 else not is_head_inside[1])
        if moves == inner:
            note(heads[moves])
        edges[moves] += 1

    enclosed = (box for box, other in (boxes, boxes[::-1]) if _encloses(other, box))
    return [] if outline else next(enclosed, [])


def _encloses(box: list[complex], points: list[complex]) -> bool:
    return all(_cross(head - tail, point - tail) >= 0 for tail, head in zip(box, box[1:] + box[:1]) for point in points)
