"""Lyft's competition, which scores every sample of a dataset against that sample's own targets.

Data that has no benchmark of its own, such as a user's logs, is scored in the same way.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._benchmark import Benchmark, Forecasts, IdsOf, refuse_details
from ._csv_rows import PREDICTIONS, read_rows
from ._files import FilePath
from ._groups import RowFinder
from .csv_files import write_pred_csv
from .metrics import average_displacement_error_oracle, final_displacement_error_oracle, neg_multi_log_likelihood

if TYPE_CHECKING:
    from .._data.datasets import Dataset
    from .._data.ground_truth import Futures

METRICS = (neg_multi_log_likelihood, average_displacement_error_oracle, final_displacement_error_oracle)


class Samples(Benchmark):
    needs_probabilities = True

    def __init__(self, dataset: Dataset, is_lyft: bool, steps: int) -> None:
        if len(dataset) == 0:
            raise ValueError("the dataset has no samples to predict; check its selection")
        self.name, self.most_modes = ("lyft", PREDICTIONS.modes) if is_lyft else (None, None)
        self._dataset, self._steps = dataset, steps
        info = dataset.sample_info()
        self._keys = ["scene_index", "frame_index", "track_id", *(["source"] if info["source"].any() else [])]
        self._indices = np.sort(RowFinder([info[key] for key in self._keys]).distinct_rows)
        self._info = {key: column[self._indices] for key, column in info.items()}
        self._finder = RowFinder([self._info[key] for key in self._keys])
        self.groups = np.arange(len(self._indices))

    def describe(self, row: int) -> str:
        scene, timestamp, track = (self._info[key][row] for key in ("scene_index", "timestamp", "track_id"))
        return f"track {track} at timestamp {timestamp} of scene {scene}"

    def rows_of(self, ids_of: IdsOf) -> NDArray[np.int64]:
        rows = self._finder.find([ids_of(key) for key in self._keys])
        if (rows < 0).any():
            raise ValueError("the batch has a sample that this dataset lacks; give the dataset that the loader has")
        return rows

    def steps_among(self, count: int) -> slice:
        if count != self._steps:
            raise ValueError(f"coords has {count} steps; predict the config's future_num_frames, {self._steps}")
        return slice(None)

    def score(self, forecasts: Forecasts) -> dict[str, float]:
        truth = self._true_futures(self._indices[forecasts.rows])
        if not truth.availabilities.any():
            raise ValueError(
                "the data has no future to score against, like a test set; score a validation set, or if l5kit "
                "chopped it, give its gt.csv to score_submission"
            )
        offsets, confidences = forecasts.points - truth.centroids[:, np.newaxis, np.newaxis], forecasts.confidences
        if self.most_modes is not None:  # The file pads with modes that stand still, and they count in two metrics.
            padding = (0, self.most_modes - confidences.shape[1])
            offsets = np.pad(offsets, [(0, 0), padding, (0, 0), (0, 0)])
            confidences = np.pad(confidences, [(0, 0), padding])

        # These are METRICS, for all samples at once.
        errors = np.linalg.norm(offsets - truth.offsets[:, np.newaxis], axis=3) * truth.availabilities[:, np.newaxis]
        with np.errstate(divide="ignore"):  # A confidence of 0 is valid.
            losses = -np.logaddexp.reduce(np.log(confidences) - (errors**2).sum(axis=2) / 2, axis=1)
        columns = losses, errors.mean(axis=2).min(axis=1), errors[..., -1].min(axis=1)
        return {metric.__name__: float(column.mean()) for metric, column in zip(METRICS, columns)}

    def write(self, path: FilePath, forecasts: Forecasts, about: Mapping[str, Any]) -> None:
        refuse_details(about)
        if self.name is None:
            raise ValueError("only Lyft, Argoverse 2 and Waymo have a submission file; save to_arrays() instead")
        self._finder_by_time()  # It refuses samples that the file could not tell apart.
        offsets = forecasts.points - self._true_futures(self._indices).centroids[:, np.newaxis, np.newaxis]
        write_pred_csv(path, self._info["timestamp"], self._info["track_id"], offsets, forecasts.confidences)

    def forecasts_in(self, path: FilePath, partial: bool) -> Forecasts:
        """Its errors name the file."""
        lines = list(read_rows(path, PREDICTIONS))
        keys = np.array([line.key if max(map(abs, line.key)) < 2**63 else (-2, -2) for line in lines], np.int64)
        rows = self._finder_by_time().find(list(keys.T))
        if lines[0].coords.shape[1] != self._steps:
            raise ValueError(
                f"{path} has {lines[0].coords.shape[1]} steps a trajectory, and the data has {self._steps}; give a "
                "dataset with that future_num_frames"
            )
        if not partial and (rows < 0).any():
            line = lines[int(rows.argmin())]
            raise ValueError(
                f"{path}, line {line.line}: the data has no sample of track {line.track_id} at timestamp "
                f"{line.timestamp}; give the dataset that was predicted, or partial=True to score what both have"
            )
        offsets, confidences = (np.array([getattr(line, name) for line in lines]) for name in ("coords", "weights"))
        known = Forecasts(rows, offsets, confidences, np.ones(len(rows))).take(rows >= 0)
        centroids = self._true_futures(self._indices).centroids[known.rows]
        return known._replace(points=known.points + centroids[:, np.newaxis, np.newaxis])

    def names(self, rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
        places = list(zip(*(self._info[key][rows].tolist() for key in ("source", "scene_index", "track_id"))))
        return {
            "scenario_id": np.array([self._dataset.scenario_id(scene, source=source) for source, scene, _ in places]),
            "track_id": np.array([self._dataset.original_track_id(*track, source=source) for source, *track in places]),
            "frame_index": self._info["frame_index"][rows],
        }

    def _true_futures(self, indices: NDArray[Any]) -> Futures:
        from .._data.ground_truth import true_futures  # That module imports this package.

        return true_futures(self._dataset._samples, indices)

    def _finder_by_time(self) -> RowFinder:
        finder = RowFinder([self._info["timestamp"], self._info["track_id"]])
        if len(finder.distinct_rows) < len(self.groups):
            row = np.setdiff1d(self.groups, finder.distinct_rows)[0]
            raise ValueError(
                f"Lyft's file names a row by timestamp and track, and {self.describe(row)} shares them with another "
                "sample; give a dataset that holds each scene once"
            )
        return finder
