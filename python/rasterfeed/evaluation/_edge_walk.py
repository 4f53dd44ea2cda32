"""The result of Waymo's overlap test for a box with one negative side, which a few of the dataset's states have.

Waymo intersects two boxes by O'Rourke's walk along their edges, which expects corners in counter-clockwise order. One
negative side reverses that order, and the walk then finds only some of the true overlaps. The official score counts
those, so this takes the same steps. Points are complex numbers.
"""

from __future__ import annotations

import cmath
from typing import Any

_LEAST_DOUBLED_AREA = 1e-10


def walk_finds_overlap(predicted: Any, true: Any) -> bool:
    """Both arguments are one record of BOX."""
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
