"""Reads the targets of scene samples, and their true futures at the dataset's own steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._data.ground_truth import Futures, recorded_reader
from ..geometry import transform_points
from ._groups import RowFinder, slices_of

_SAMPLES_AT_ONCE = 64  # Each has all its agents' futures.


def targets_in(samples: _native.Dataset, indices: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """The sample's index, the track id and the class of each row that `is_target` marks."""
    read, found = _target_reader(samples, "classes"), []
    for first in range(0, len(indices), _SAMPLES_AT_ONCE):
        own = indices[first : first + _SAMPLES_AT_ONCE]
        rows = read(own)
        found.append((own[rows["sample"]], rows["track_ids"], rows["classes"]))
    return [np.concatenate(column).astype(np.int64) for column in zip(*found)]


def scene_futures(
    samples: _native.Dataset, indices: NDArray[np.int64], track_ids: NDArray[np.int64] | None
) -> Iterator[Futures]:
    """The futures of these tracks of these samples, in order. Without `track_ids`, those of the subjects."""
    read = _target_reader(samples, "future_positions", "future_valid")
    runs = np.cumsum(np.diff(indices, prepend=indices[0]) != 0)
    for tracks in slices_of(runs // _SAMPLES_AT_ONCE):
        own, places = np.unique(indices[tracks], return_inverse=True)
        rows = read(own)
        if track_ids is not None:
            places = RowFinder([rows["sample"], rows["track_ids"]]).find([places, track_ids[tracks]])
        poses = rows["world_from_agent"][places]
        origins = poses[:, :2, 2]
        offsets = transform_points(rows["future_positions"][places], poses) - origins[:, np.newaxis]
        yield Futures(origins, offsets, rows["future_valid"][places].astype(np.float32))


def _target_reader(samples: _native.Dataset, *agent_keys: str) -> Any:
    """A function that gives a row for each target of the samples at some indices. Agents may be padded or ragged."""
    keys = ["track_ids", *agent_keys]
    reader = recorded_reader(samples, [*keys, "is_target", "world_from_agent"])

    def read(indices: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        batch = reader.batch(indices)
        at = np.nonzero(batch["is_target"])
        owners = at[0] if len(at) == 2 else np.searchsorted(batch["agent_ptr"], at[0], "right") - 1
        return {
            "sample": owners,
            "world_from_agent": batch["world_from_agent"][owners],
            **{key: batch[key][at] for key in keys},
        }

    return read
