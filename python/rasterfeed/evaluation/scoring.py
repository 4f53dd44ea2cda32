"""Scores a file of predictions against a file of ground truth."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._csv_rows import GROUND_TRUTH, PREDICTIONS, Layout, Row, read_rows
from ._files import FilePath

__all__ = ["compute_metrics_csv"]

_Metric = Callable[[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]], Any]
_Rows = dict[tuple[int, int], Row]


def compute_metrics_csv(
    ground_truth_path: FilePath, inference_output_path: FilePath, metrics: Iterable[_Metric]
) -> dict[str, Any]:
    """Returns each metric's mean over the rows, under the metric's name.

    Args:
        ground_truth_path: a file as `write_gt_csv` writes it.
        inference_output_path: a file as `write_pred_csv` writes it, with each row of the ground truth once, in any
            order.
        metrics: functions of (ground_truth, pred, confidences, avails), such as those in `.metrics`.
    """
    named = _by_name(metrics)
    truths = _read_by_key(ground_truth_path, GROUND_TRUTH)
    predictions = _read_by_key(inference_output_path, PREDICTIONS)

    true_steps, predicted_steps = (next(iter(rows.values())).coords.shape[1] for rows in (truths, predictions))
    if predicted_steps != true_steps:
        raise ValueError(
            f"{inference_output_path} has {predicted_steps} steps a trajectory and {ground_truth_path} has "
            f"{true_steps}; make both with the same future_num_frames"
        )
    faults = [
        *_unmatched(truths, ground_truth_path, predictions, inference_output_path),
        *_unmatched(predictions, inference_output_path, truths, ground_truth_path),
    ]
    if faults:
        raise ValueError(
            f"{'; '.join(faults)}; predict exactly the agents of the ground truth: "
            "use the agents_mask that was made with it, and drop_last=False"
        )

    scores: dict[str, list[Any]] = {name: [] for name in named}
    for key, truth in truths.items():
        prediction = predictions[key]
        for name, metric in named.items():
            scores[name].append(metric(truth.coords[0], prediction.coords, prediction.weights, truth.weights))
    return {name: np.mean(values, axis=0) for name, values in scores.items()}


def _by_name(metrics: Iterable[_Metric]) -> dict[str, _Metric]:
    example = "such as [neg_multi_log_likelihood] from rasterfeed.evaluation.metrics"
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        raise TypeError(f"metrics is {metrics!r}; pass a list of functions, {example}")
    named: dict[str, _Metric] = {}
    for metric in metrics:
        name = getattr(metric, "__name__", None)
        if name is None or not callable(metric):
            raise ValueError(f"metrics holds {metric!r}; pass functions that have a __name__, {example}")
        if named.setdefault(name, metric) != metric:
            raise ValueError(f"two metrics are named {name}; give each its own __name__, the key of its result")
    if not named:
        raise ValueError(f"metrics is empty; pass at least one function, {example}")
    return named


def _read_by_key(path: FilePath, layout: Layout) -> _Rows:
    rows: _Rows = {}
    for row in read_rows(path, layout):
        first = rows.setdefault(row.key, row)
        if first is not row:
            raise ValueError(
                f"{path}, line {row.line}: {_describe(row)} repeats line {first.line}; keep one row an agent and frame "
                '(a DistributedSampler repeats samples to even out the ranks, and shard="eval" does not)'
            )
    return rows


def _unmatched(rows: _Rows, path: FilePath, others: _Rows, other_path: FilePath) -> list[str]:
    """A sentence about the rows that the other file lacks, if there are any."""
    lone = [row for key, row in rows.items() if key not in others]
    if not lone:
        return []
    first = f"line {lone[0].line} ({_describe(lone[0])})"
    return [f"{other_path} lacks {len(lone)} of the {len(rows)} rows of {path}, starting with {first}"]


def _describe(row: Row) -> str:
    return f"timestamp {row.timestamp}, track_id {row.track_id}"
