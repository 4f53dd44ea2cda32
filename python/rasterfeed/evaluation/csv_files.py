"""The competition's CSV files of ground truth and predictions, written byte for byte as l5kit writes them.

A row is one agent at one frame, named by `timestamp` and `track_id`. Coordinates are offsets in metres from the
agent's position at that frame, along the world's axes, and are stored with five decimals.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import as_array, as_finite_array, errors_prefixed, require_probabilities, require_shape
from ._csv_rows import GROUND_TRUTH, PREDICTIONS, Layout, parse_id, read_rows
from ._files import FilePath, has_suffix, replacing

__all__ = ["read_gt_csv", "read_pred_csv", "write_gt_csv", "write_pred_csv"]

# l5kit accepts any file name, so we refuse only suffixes that promise another kind of file.
_OTHER_FORMATS = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".tar", ".zip", ".7z", ".parquet", ".npy", ".npz", ".json")


def write_gt_csv(
    csv_path: FilePath, timestamps: ArrayLike, track_ids: ArrayLike, coords: ArrayLike, avails: ArrayLike
) -> None:
    """Writes ground truth. If that fails, a file already at `csv_path` stays as it was.

    Args:
        csv_path: the file to write.
        timestamps: (examples,)
        track_ids: (examples,)
        coords: (examples, steps, 2)
        avails: (examples, steps), 1 for a step that is scored and 0 for one that is not.
    """
    with errors_prefixed(f"cannot write {csv_path}"):
        points = _as_coords(coords, (3,), "(examples, steps, 2)")
        known = as_finite_array("avails", avails)
        require_shape("avails", known, points.shape[:2], "(examples, steps)")
        ids = _as_id_column("timestamps", timestamps, len(points)), _as_id_column("track_ids", track_ids, len(points))
    _write(csv_path, GROUND_TRUTH, ids, known, points[:, np.newaxis])


def write_pred_csv(
    csv_path: FilePath,
    timestamps: ArrayLike,
    track_ids: ArrayLike,
    coords: ArrayLike,
    confs: ArrayLike | None = None,
) -> None:
    """Writes predictions, padded with zeros to three modes. If that fails, a file already there stays as it was.

    Args:
        csv_path: the file to write.
        timestamps: (examples,)
        track_ids: (examples,)
        coords: (examples, modes, steps, 2) with up to three modes, or (examples, steps, 2) for a single mode.
        confs: (examples, modes), each row summing to 1. None if `coords` has no axis of modes.
    """
    with errors_prefixed(f"cannot write {csv_path}"):
        points = _as_coords(coords, (3, 4), "(examples, modes, steps, 2) or (examples, steps, 2)")
        if points.ndim == 3:
            if confs is not None:
                raise ValueError(f"coords has shape {points.shape}, without modes; leave out confs, or add that axis")
            points, confs = points[:, np.newaxis], np.ones((len(points), 1))
        modes = points.shape[1]
        if modes > PREDICTIONS.modes:
            raise ValueError(
                f"coords has shape {points.shape}, with {modes} modes; "
                f"pass (examples, modes, steps, 2) with at most {PREDICTIONS.modes} modes"
            )
        if confs is None:
            raise ValueError(f"coords has an axis of modes; pass confs too, of shape {points.shape[:2]}")
        weights = as_finite_array("confs", confs)
        require_shape("confs", weights, points.shape[:2], "(examples, modes)")
        # The scorer sums in float64, where float16 values that sum to 1 in their own precision may not.
        require_probabilities("confs", weights.astype(np.float64))
        ids = _as_id_column("timestamps", timestamps, len(points)), _as_id_column("track_ids", track_ids, len(points))
    weights = np.pad(weights, ((0, 0), (0, PREDICTIONS.modes - modes)))
    _write(csv_path, PREDICTIONS, ids, weights, points)


def read_gt_csv(csv_path: FilePath) -> Iterator[dict[str, Any]]:
    """Yields a dict for each row: `track_id` and `timestamp` as strings, `coord` (steps, 2) and `avail` (steps,)."""
    for row in read_rows(csv_path, GROUND_TRUTH):
        yield {"track_id": row.track_id, "timestamp": row.timestamp, "coord": row.coords[0], "avail": row.weights}


def read_pred_csv(csv_path: FilePath) -> Iterator[dict[str, Any]]:
    """Yields a dict for each row: `track_id` and `timestamp` as strings, `coords` (3, steps, 2) and `conf` (3,)."""
    for row in read_rows(csv_path, PREDICTIONS):
        yield {"track_id": row.track_id, "timestamp": row.timestamp, "coords": row.coords, "conf": row.weights}


def _as_coords(coords: ArrayLike, ranks: tuple[int, ...], axes: str) -> NDArray[Any]:
    points = as_finite_array("coords", coords)
    if points.ndim not in ranks or points.shape[-1] != 2 or points.size == 0:
        raise ValueError(f"coords has shape {points.shape}; pass {axes}, with no empty axis")
    return points


def _as_id_column(name: str, ids: ArrayLike, count: int) -> list[str]:
    column = as_array(name, ids)
    require_shape(name, column, (count,), "(examples,)")
    texts = [str(value) for value in column]
    for index, text in enumerate(texts):
        parse_id(f"{name}[{index}]", text)
    return texts


def _write(path: FilePath, layout: Layout, ids: Iterable[Any], weights: NDArray[Any], coords: NDArray[Any]) -> None:
    if has_suffix(path, *_OTHER_FORMATS):
        raise ValueError(f"cannot write {path}: the file is plain CSV text; end its name in .csv")
    _, modes, steps, _ = coords.shape
    if weights.dtype.kind == "b":  # Bools would be written as "True", which no reader takes.
        weights = weights.astype(np.float64)
    coords_format = ",".join(["%.5f"] * (modes * steps * 2) + ["0.00000"] * ((layout.modes - modes) * steps * 2))
    with replacing(path) as file:
        file.write(",".join(layout.columns(steps)).encode() + b"\r\n")
        for row_ids, row_weights, row_coords in zip(zip(*ids), weights, coords):
            fields = [*row_ids, *map(str, row_weights), coords_format % tuple(row_coords.ravel().tolist())]
            file.write(",".join(fields).encode() + b"\r\n")
