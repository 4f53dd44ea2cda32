"""The true futures of a dataset's samples, and its gt.csv."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..geometry import transform_points

_AT_ONCE = 256


class Futures(NamedTuple):
    centroids: NDArray[np.float64]
    offsets: NDArray[np.float64]  # From the centroid, along the world's axes.
    availabilities: NDArray[np.float32]


def write_ground_truth(csv_path: str | os.PathLike[str], dataset: _native.Dataset) -> None:
    from ..evaluation.csv_files import write_gt_csv  # That package imports the datasets.

    if len(dataset) == 0:
        raise ValueError(f"cannot write {csv_path}: the dataset has no samples; lower chop or min_frame_future")
    dataset.require_unchanged()
    info = dataset.describe(0, len(dataset))
    ids = np.stack([info["timestamp"], info["track_id"], info["scene_index"], info["source"]], axis=1)
    if len(np.unique(ids[:, :2], axis=0)) < len(np.unique(ids, axis=0)):
        raise ValueError(
            f"cannot write {csv_path}: it names a row by timestamp and track_id, and those repeat between these "
            "scenes; score target_positions directly, with scenario_id and original_track_id"
        )
    _, offsets, availabilities = map(np.concatenate, zip(*true_futures(dataset, np.arange(len(dataset)))))
    write_gt_csv(csv_path, info["timestamp"], info["track_id"], offsets, availabilities)


def true_futures(dataset: _native.Dataset, indices: NDArray[Any]) -> Iterator[Futures]:
    """Yields the true futures of these samples in order, a few hundred at a time."""
    reader = recorded_reader(dataset, ["target_positions", "target_availabilities", "world_from_agent", "centroid"])
    for first in range(0, len(indices), _AT_ONCE):
        batch = reader.batch(indices[first : first + _AT_ONCE])
        offsets = transform_points(batch["target_positions"], batch["world_from_agent"]) - batch["centroid"][:, None]
        yield Futures(batch["centroid"].copy(), offsets, batch["target_availabilities"].copy())


def recorded_reader(dataset: _native.Dataset, keys: list[str]) -> _native.SampleReader:
    """Makes these keys of samples in this process, without augmentation or perturbation."""
    return _native.SampleReader.open(_native.Perturbation().apply(dataset), _native.DType.float32, keys, (0,) * 6)
