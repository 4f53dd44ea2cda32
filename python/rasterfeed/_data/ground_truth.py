"""A dataset's gt.csv."""

from __future__ import annotations

import os

import numpy as np

from .. import _native
from ..evaluation import write_gt_csv
from ..geometry import transform_points


def write_ground_truth(csv_path: str | os.PathLike[str], dataset: _native.Dataset) -> None:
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
    options = _native.Options()
    options.keys = [
        "timestamp",
        "track_id",
        "target_positions",
        "target_availabilities",
        "world_from_agent",
        "centroid",
    ]
    options.set_renderers(_native.Renderer.cpu, 0, [])
    chunks = iter(np.array_split(np.arange(len(dataset)), len(dataset) // 1024 + 1))
    epoch = _native.Loader.start(dataset, options, np.empty(0)).batches()
    parts = []
    while batch := epoch.next(lambda: next(chunks, None)):
        offsets = transform_points(batch["target_positions"], batch["world_from_agent"]) - batch["centroid"][:, None]
        parts.append((batch["timestamp"], batch["track_id"], offsets, batch["target_availabilities"]))
    write_gt_csv(csv_path, *(np.concatenate(column) for column in zip(*parts)))
