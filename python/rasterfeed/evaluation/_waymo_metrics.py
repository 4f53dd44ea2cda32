"""Waymo's motion metrics, with the challenge's settings, over plain arrays.

The unit that is scored is a *group*: one track in the motion task, and a scenario's pair in the interaction task.
Waymo's code keeps its thresholds, speeds and headings as float32. So does this, because a value that lies on a
threshold must fall on the same side.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._groups import mean_by_group
from ._measures import Measures, Table

STATE = np.dtype(
    [("x", "f8"), ("y", "f8"), ("yaw", "f4"), ("length", "f4"), ("width", "f4"), ("speed", "f4"), ("valid", "?")],
    align=True,
)

# A pair counts under whichever of its two types comes later in this list.
TYPES = ("unset", "other", "vehicle", "pedestrian", "cyclist")
_RANKED_TYPES = TYPES[2:]
_METRICS = ("min_ade", "min_fde", "miss_rate", "overlap_rate", "map", "soft_map")

_HORIZONS = ("3s", "5s", "8s")
_HORIZON_STEPS = [5, 9, 15]
_LATERAL_LIMITS = np.array([1.0, 1.8, 3.0], np.float32)
_LONGITUDINAL_LIMITS = np.array([2.0, 3.6, 6.0], np.float32)
_SLOW, _FAST = np.float32(1.4), np.float32(11.0)  # Between these speeds, the limits grow from half to whole.

# The shapes of a true future, by which mAP is bucketed. A pair counts under its higher-numbered shape.
_UNKNOWN = -1
_STILL, _STRAIGHT, _BEARS_RIGHT, _BEARS_LEFT, _TURNS_RIGHT, _TURNS_LEFT, _U_TURN_LEFT, _U_TURN_RIGHT = range(8)
_SHAPES = ("stationary", "straight", "straight_right", "straight_left", "right_turn", "left_turn", "left_u_turn", None)


class Truth(NamedTuple):
    """A row for each predicted track."""

    types: NDArray[Any]  # Indices into TYPES.
    present: NDArray[Any]  # A STATE.
    future: NDArray[Any]  # A STATE for each of the 16 predicted steps.
    last: NDArray[Any]  # The last valid STATE after the present, at any frame.


class GroupMeasures(NamedTuple):
    """A row for each group, and where there is a second axis, a column for each horizon. NaN means not measured."""

    types: NDArray[Any]
    shapes: NDArray[Any]
    min_ade: NDArray[Any]
    min_fde: NDArray[Any]
    overlaps: NDArray[Any]
    matches: NDArray[Any]  # (groups, horizons, modes)
    confidences: NDArray[Any]  # (groups, modes). NaN marks a mode that is only padding.

    def take(self, which: Any) -> GroupMeasures:
        return GroupMeasures(*(column[which] for column in self))


def measure(
    points: NDArray[np.float64],
    confidences: NDArray[Any],
    truth: Truth,
    overlaps: NDArray[np.bool_],
    starts: NDArray[np.int64],
) -> GroupMeasures:
    """`points` is (tracks, modes, 16, 2), `overlaps` is (tracks, 16), and `starts` are the groups' first tracks."""
    future = truth.future[:, np.newaxis]
    dx, dy = points[..., 0] - future["x"], points[..., 1] - future["y"]
    distances = np.where(future["valid"], np.hypot(dx, dy), 0)
    with np.errstate(invalid="ignore"):  # A track without a valid step has no average.
        ade = distances.cumsum(axis=2)[..., _HORIZON_STEPS] / future["valid"].cumsum(axis=2)[..., _HORIZON_STEPS]
    final = future[..., _HORIZON_STEPS]
    fde = np.where(final["valid"], distances[..., _HORIZON_STEPS], np.nan)

    ahead, aside = _along_and_across(dx[..., _HORIZON_STEPS], dy[..., _HORIZON_STEPS], final["yaw"])
    speed = truth.present["speed"].astype(np.float64)
    scale = (0.5 + 0.5 * np.clip((speed - float(_SLOW)) / float(_FAST - _SLOW), 0, 1))[:, np.newaxis, np.newaxis]
    matches = final["valid"] & (abs(aside / scale) <= _LATERAL_LIMITS) & (abs(ahead / scale) <= _LONGITUDINAL_LIMITS)

    shapes = np.maximum.reduceat(_shapes_of(truth.present, truth.last), starts)
    return GroupMeasures(
        types=np.maximum.reduceat(truth.types, starts),
        shapes=np.where(shapes == _U_TURN_RIGHT, _TURNS_RIGHT, shapes),
        min_ade=mean_by_group(ade, starts).min(axis=1),
        min_fde=mean_by_group(fde, starts).min(axis=1),
        overlaps=np.logical_or.reduceat(overlaps.cumsum(axis=1)[:, _HORIZON_STEPS] > 0, starts),
        matches=np.logical_and.reduceat(matches, starts).swapaxes(1, 2),
        confidences=confidences[starts],
    )


class WaymoMeasures(Measures):
    """`groups` has a number for each track, which is equal for the two tracks of a pair."""

    def __init__(self, parts: Sequence[GroupMeasures], groups: NDArray[Any]) -> None:
        self._measures = GroupMeasures(*(np.concatenate(column) for column in zip(*parts)))
        self._group_of_track = np.cumsum(np.diff(groups, prepend=groups[0]) != 0)

    def scores(self, rows: NDArray[np.int64] | slice = slice(None)) -> dict[str, float]:
        return _summarise(self._measures, np.unique(self._group_of_track[rows]))

    def columns(self) -> Table:
        own = self._measures
        table = {"shape": np.array(_SHAPES, object)[own.shapes][self._group_of_track]}
        misses = np.where(np.isnan(own.min_fde), np.nan, ~own.matches.any(axis=2))
        for column, horizon in enumerate(_HORIZONS):
            for metric, values in zip(_METRICS, (own.min_ade, own.min_fde, misses, own.overlaps)):
                table[f"{horizon}/{metric}"] = values[self._group_of_track, column].astype(np.float64, copy=False)
        return table


def _summarise(measures: GroupMeasures, groups: NDArray[Any]) -> dict[str, float]:
    """The leaderboard's means, and then each metric by type and horizon, such as "cyclist/5s/soft_map"."""
    table, types = {}, measures.types[groups]
    for name in (*_RANKED_TYPES, "other", "unset"):
        own = measures.take(groups[types == TYPES.index(name)])
        if len(own.types) > 0:
            for column, horizon in enumerate(_HORIZONS):
                table[name, horizon] = _metrics_at(own, column)
    ranked = [row for (name, _), row in table.items() if name in _RANKED_TYPES]
    scores = dict(zip(_METRICS, np.mean(ranked, axis=0).tolist())) if ranked else {}
    for (name, horizon), row in table.items():
        scores.update({f"{name}/{horizon}/{metric}": value for metric, value in zip(_METRICS, row)})
    return scores


def _along_and_across(dx: NDArray[Any], dy: NDArray[Any], yaws: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    cosine, sine = np.cos(yaws, dtype=np.float64), np.sin(yaws, dtype=np.float64)
    return dx * cosine + dy * sine, dy * cosine - dx * sine


def _shapes_of(start: NDArray[Any], end: NDArray[Any]) -> NDArray[Any]:
    dx, dy = end["x"] - start["x"], end["y"] - start["y"]
    ahead, aside = _along_and_across(dx, dy, start["yaw"])
    half_turn = np.float32(np.pi)
    turn = (end["yaw"] - start["yaw"] + half_turn) % (half_turn + half_turn) - half_turn
    keeps_heading = abs(turn) < np.float32(np.pi / 6)
    rules = [
        (~(start["valid"] & end["valid"]), _UNKNOWN),
        ((np.maximum(start["speed"], end["speed"]) < 2) & (np.hypot(dx, dy) < 3), _STILL),
        (keeps_heading & (abs(aside) < 2.5), _STRAIGHT),
        (keeps_heading & (aside < 0), _BEARS_RIGHT),
        (keeps_heading, _BEARS_LEFT),
        ((aside < 0) & (ahead < 0), _U_TURN_RIGHT),
        (aside < 0, _TURNS_RIGHT),
        (ahead < 0, _U_TURN_LEFT),
    ]
    return np.select([holds for holds, _ in rules], [shape for _, shape in rules], _TURNS_LEFT)


def _metrics_at(measures: GroupMeasures, column: int) -> list[float]:
    """In the order of _METRICS."""
    is_measured = ~np.isnan(measures.min_fde[:, column])
    matches, confidences = measures.matches[is_measured, column], measures.confidences[is_measured]
    shapes = measures.shapes[is_measured]
    precisions = [
        _average_precisions(matches[shapes == shape], confidences[shapes == shape])
        for shape in np.unique(shapes[shapes != _UNKNOWN])
    ]
    return [
        _mean(measures.min_ade[:, column]),
        _mean(measures.min_fde[:, column]),
        _mean(~matches.any(axis=1)),
        _mean(measures.overlaps[:, column]),
        _mean(np.array([hard for hard, _ in precisions])),
        _mean(np.array([soft for _, soft in precisions])),
    ]


def _mean(values: NDArray[Any]) -> float:
    """As in Waymo's code, the mean of no measurements is 0."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else 0.0


def _average_precisions(matches: NDArray[np.bool_], confidences: NDArray[Any]) -> tuple[float, float]:
    """The plain and the soft average precision of one bucket. Both arguments are (groups, modes).

    A group's most confident match is its true positive. Its other matches are false positives for the plain measure,
    and the soft one leaves them out.
    """
    is_mode = ~np.isnan(confidences)
    best = np.where(matches & is_mode, confidences, -np.inf).argmax(axis=1)
    is_positive = matches & (np.arange(matches.shape[1]) == best[:, np.newaxis])
    positives = np.sort(confidences[is_positive])[::-1]
    found = np.arange(1, len(positives) + 1)

    def area(is_negative: NDArray[np.bool_]) -> float:
        negatives = np.sort(confidences[is_negative & is_mode])
        # At equal confidence, the false positives come first.
        precisions = found / (found + len(negatives) - np.searchsorted(negatives, positives))
        return float(np.maximum.accumulate(precisions[::-1]).sum() / len(matches))

    return area(~is_positive), area(~matches)
