"""Finds where a dataset's sample lies in its source, and what was predicted for it."""

from __future__ import annotations

import bisect
import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arguments import as_index
from .._columns import as_array
from .._data.datasets import Dataset, MappedDataset
from .._data.ground_truth import recorded_reader
from .._formats.scene import SceneDataset
from .._plain_config import config_json
from ..evaluation import Predictions
from ..evaluation._batches import identity_keys
from ..evaluation._checks import as_finite_array, require_shape
from ..evaluation._scene_targets import targets_in
from ..evaluation._truth_sources import future_of, has_whole_scenes
from ..geometry import transform_points
from ..tables import SceneTables

_JITTER_SECONDS = 0.02


class Sample(NamedTuple):
    dataset: Dataset
    place: int  # The sample's index in this dataset.
    source: int
    scene: int
    frame: int
    track_id: int | None  # A whole scene has no subject.

    def targets(self) -> list[int]:
        return list(targets_in(self.dataset._samples, np.array([self.place]))[1].tolist())

    def route(self) -> NDArray[Any]:
        """The points of the subject's route in the world frame. There are none unless the sample has a route."""
        samples, spec, roles = self.dataset._samples, self.dataset._spec, self.dataset.roles
        if "route_points" not in roles:
            if "goal_image" not in roles:
                return np.empty((0, 2))
            # A raster has only the route's pixels, so the same samples are opened with its points too.
            config = dict(SceneDataset._amended(json.loads(spec.config)))
            config["scene"] = {**(config["scene"] or {}), "route": True}
            samples = replace(spec, config=config_json(config)).open()
        reader = recorded_reader(samples, ["route_points", "route_valid", "world_from_agent"])
        found = reader.batch(np.array([self.place]))
        points: NDArray[Any] = transform_points(found["route_points"], found["world_from_agent"])[found["route_valid"]]
        return points

    def frames_shown(self, tables: SceneTables, past: float) -> tuple[int, int]:
        """The first frame of the past, and the last of the future."""
        timestamps, future = tables.frames(self.scene)["timestamp"], future_of(self.dataset)
        seconds = (timestamps - timestamps[self.frame]) / 1e9
        first = self.frame - np.count_nonzero(seconds[: self.frame] >= -past - _JITTER_SECONDS)
        ahead = future.steps * future.step
        if not future.counts_frames:
            ahead = int(np.count_nonzero(seconds[self.frame + 1 :] <= ahead + _JITTER_SECONDS))
        return int(first), min(self.frame + int(ahead), len(seconds) - 1)


class Modes(NamedTuple):
    positions: NDArray[Any]  # (modes, steps, 2), in the world frame.
    confidences: NDArray[Any]  # They sum to 1.

    @staticmethod
    def of(positions: NDArray[Any], confidences: NDArray[Any]) -> Modes:
        """A join's arrays pad the steps with NaN, and Waymo's confidences may have any sum."""
        weights = confidences if confidences.sum() > 0 else np.ones(len(confidences))
        return Modes(positions[:, np.isfinite(positions[0, :, 0])].astype(np.float64), weights / weights.sum())


def find_sample(dataset: Any, index: Any) -> Sample:
    own, place = _locate(dataset, as_index("index", index))
    info = {key: int(column[0]) for key, column in own._samples.describe(place, place + 1).items()}
    track_id = None if has_whole_scenes(own) else info["track_id"]
    return Sample(own, place, info["source"], info["scene_index"], info["frame_index"], track_id)


def _locate(dataset: Any, index: int) -> tuple[Dataset, int]:
    """The rasterfeed dataset that has this sample of a wrapper's, and the sample's index there."""
    while isinstance(dataset, MappedDataset):
        dataset = dataset.dataset
    torch_data: Any = sys.modules.get("torch.utils.data")
    is_wrapper = torch_data is not None and isinstance(dataset, (torch_data.Subset, torch_data.ConcatDataset))
    if not is_wrapper and not (isinstance(dataset, Dataset) and len(dataset) == len(dataset._samples)):
        raise TypeError(
            f"it is not known which scenes this {type(dataset).__name__} shows; give a rasterfeed dataset, or a Subset "
            "or ConcatDataset of such, and change its samples with map()"
        )
    if not -len(dataset) <= index < len(dataset):
        raise IndexError(f"there is no sample {index}; the dataset has {len(dataset)}")
    index %= len(dataset)
    if not is_wrapper:
        return dataset, index
    if isinstance(dataset, torch_data.Subset):
        return _locate(dataset.dataset, int(dataset.indices[index]))
    part = bisect.bisect_right(dataset.cumulative_sizes, index)
    return _locate(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])


def modes_of(
    dataset: Any, index: int, sample: Sample, tables: SceneTables, predictions: Any, confidences: Any
) -> dict[int, Modes]:
    """What was predicted at the sample's frame, by track id."""
    are_positions = predictions is not None and not isinstance(predictions, (Predictions, Mapping))
    if confidences is not None and not are_positions:
        raise TypeError("confidences go only with an array of predicted positions; leave them out")
    if predictions is None:
        return {}
    if are_positions:
        if sample.track_id is None:
            raise TypeError("this sample is a whole scene, which has no subject; give a Predictions")
        return {sample.track_id: _from_positions(dataset, index, sample, predictions, confidences)}
    if isinstance(predictions, Predictions):
        added = predictions._added_at(tables._stores.data_id, sample.scene, sample.frame)
        modes = {track_id: Modes.of(*arrays) for track_id, *arrays in added}
    else:
        modes = _from_arrays(sample, tables, predictions)
    if sample.track_id is not None and sample.track_id not in modes or not modes:
        raise ValueError(
            f"predictions has nothing for sample {index}; give the dataset that was predicted, and if other ranks "
            "predicted a part of it, give predictions.to_arrays()"
        )
    return modes


def _from_positions(dataset: Any, index: int, sample: Sample, coords: Any, confidences: Any) -> Modes:
    if sample.dataset.perturbation is not None:
        raise ValueError("a perturbed sample has another frame each time it is read; give a Predictions")
    points = as_finite_array("predictions", as_array("predictions", coords))
    if points.ndim not in (2, 3) or points.shape[-1] != 2 or points.size == 0:
        raise ValueError(f"predictions has shape {points.shape}; give one sample's (modes, steps, 2), or a Predictions")
    points = points.reshape(-1, *points.shape[-2:])
    weights = np.ones(len(points)) if confidences is None else as_array("confidences", confidences)
    require_shape("confidences", as_finite_array("confidences", weights), points.shape[:1], "(modes,)")
    if (weights < 0).any():
        raise ValueError("confidences has a negative value, as logits do; apply a softmax over the modes")
    pose = as_array("world_from_agent", identity_keys(dataset[index])["world_from_agent"])
    return Modes.of(transform_points(points, pose), weights)


def _from_arrays(sample: Sample, tables: SceneTables, arrays: Mapping[str, Any]) -> dict[int, Modes]:
    if absent := {"source", "scenario_id", "track_id", "frame_index", "positions", "confidences"} - set(arrays):
        raise ValueError(f"predictions lacks {', '.join(sorted(absent))}; give the result of Predictions.to_arrays()")
    is_here = arrays["scenario_id"] == sample.dataset.scenario_id(sample.scene, source=sample.source)
    rows = np.flatnonzero(is_here & (arrays["frame_index"] == sample.frame))
    if len(np.unique(arrays["source"][rows])) > 1:  # Two sources may name their scenes alike.
        rows = rows[arrays["source"][rows] == sample.source]
    tracks = tables.tracks(sample.scene, details=False)
    ids = dict(zip(tracks["id"], tracks["track_id"].tolist()))
    if sample.track_id is not None:  # The ego's name may stand for its track, or for the id that its samples have.
        ids[sample.dataset.original_track_id(sample.scene, sample.track_id, source=sample.source)] = sample.track_id
    found = zip(arrays["track_id"][rows].tolist(), arrays["positions"][rows], arrays["confidences"][rows])
    return {ids[name]: Modes.of(positions, confidences) for name, positions, confidences in found if name in ids}
