"""The metrics of Argoverse 2's two forecasting challenges, over plain arrays.

A *joint outcome* is one mode of all a group's tracks. The group is the focal track in the single-agent challenge,
and all scored tracks of a scenario in the multi-agent one. Every metric is that of the *best* outcome, the one with the
least mean final error, so min_ade need not be the least average error.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._groups import mean_by_group, pairs_within, spread, starts_of

_MISS_METRES = 2.0
_COLLISION_METRES = 1.0
_PAIRS_AT_ONCE = 1024

# The leaderboards' names for the measures of `_best_outcomes`.
_SINGLE_AGENT = {"min_ade": "ade", "min_fde": "fde", "miss_rate": "missed", "brier_min_fde": "brier_fde"}
_MULTI_AGENT = {
    "avg_min_ade": "ade",
    "avg_min_fde": "fde",
    "actor_miss_rate": "missed",
    "avg_brier_min_fde": "brier_fde",
    "actor_collision_rate": "collided",
}
# These are means over scenarios, and the other multi-agent scores are means over tracks.
PER_SCENARIO = {f"k{modes}/{name}" for modes in (6, 1) for name in _MULTI_AGENT if name.startswith("avg_")}


def measure(
    points: NDArray[Any], confidences: NDArray[Any], truth: NDArray[Any], scenes: NDArray[Any], joint: bool
) -> dict[str, NDArray[Any]]:
    """For each score, a value for each track. A scenario's tracks share the values that are not rates.

    Args:
        points: (tracks, modes, steps, 2), with the most probable mode first.
        confidences: (tracks, modes), the same for all tracks of a scenario.
        truth: (tracks, steps, 2)
        scenes: each track's scenario, in rising order.
        joint: whether to return the multi-agent scores. The single-agent ones take only focal tracks.
    """
    errors = np.linalg.norm(points - truth[:, np.newaxis], axis=3)
    names = _MULTI_AGENT if joint else _SINGLE_AGENT
    values = {}
    for modes in 6, 1:
        measures = _best_outcomes(points, errors[:, :modes], confidences, scenes)
        for name, source in names.items():
            if modes > 1 or source != "brier_fde":
                values[f"k{modes}/{name}"] = measures[source]
    return values


def _best_outcomes(
    points: NDArray[Any], errors: NDArray[Any], confidences: NDArray[Any], scenes: NDArray[Any]
) -> dict[str, NDArray[Any]]:
    starts, tracks = starts_of(scenes), np.arange(len(scenes))
    best = spread(mean_by_group(errors[..., -1], starts).argmin(axis=1), starts, len(scenes))
    chosen = errors[tracks, best]
    fde = spread(mean_by_group(chosen[:, -1], starts), starts, len(scenes))
    return {
        "ade": spread(mean_by_group(chosen.mean(axis=1), starts), starts, len(scenes)),
        "fde": fde,
        "brier_fde": fde + (1 - confidences[tracks, best]) ** 2,
        "missed": chosen[:, -1] > _MISS_METRES,
        "collided": _collides(points[tracks, best], scenes),
    }


def _collides(points: NDArray[Any], scenes: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each predicted track ever comes too near another predicted track of its scene."""
    first, second = pairs_within(scenes, scenes)
    first, second = first[first < second], second[first < second]
    collides = np.zeros(len(points), bool)
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        ours, theirs = first[start : start + _PAIRS_AT_ONCE], second[start : start + _PAIRS_AT_ONCE]
        near = (np.linalg.norm(points[ours] - points[theirs], axis=2) < _COLLISION_METRES).any(axis=1)
        collides[ours[near]] = collides[theirs[near]] = True
    return collides
