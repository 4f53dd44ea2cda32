"""Lyft's competition, with l5kit's quirk of counting an unknown step as zero error."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.datasets import Dataset
from .._data.ground_truth import Futures, true_futures
from ._benchmark import Forecasts, SplitForecasts, refuse_details
from ._csv_rows import PREDICTIONS, read_rows
from ._files import FilePath
from ._groups import RowFinder
from ._measures import Table, errors_by_mode
from ._samples import L5KIT_SCORES, SampleBenchmark, known_errors, losses_of
from ._truth_sources import TruthSources
from .csv_files import write_pred_csv
from .metrics import average_displacement_error_oracle, final_displacement_error_oracle, neg_multi_log_likelihood

METRICS = (neg_multi_log_likelihood, average_displacement_error_oracle, final_displacement_error_oracle)

_LINES_A_PART = 512
_ROUNDS_TO_ZERO = 5e-6  # The file has five decimals.


def is_padding(offsets: NDArray[Any], confidences: NDArray[Any]) -> NDArray[np.bool_]:
    """Which modes only fill Lyft's file up to three. They stand still, and have no confidence."""
    padding: NDArray[np.bool_] = (confidences == 0) & (abs(offsets).max(axis=(-2, -1)) < _ROUNDS_TO_ZERO)
    return padding


class Lyft(SampleBenchmark):
    name = "lyft"
    suffixes = (".csv",)
    most_modes = PREDICTIONS.modes

    def __init__(self, dataset: Dataset, data: TruthSources) -> None:
        super().__init__(dataset, data)
        self._scores = L5KIT_SCORES

    def _measure(self, forecasts: Forecasts, truth: Futures) -> Table:
        offsets, confidences = forecasts.points - truth.centroids[:, np.newaxis, np.newaxis], forecasts.confidences
        errors, is_mode = known_errors(offsets, truth), ~is_padding(offsets, confidences)
        known_offsets = np.where(truth.availabilities[..., np.newaxis] > 0, truth.offsets, np.nan)
        by_mode = errors.mean(axis=2), errors[..., -1], *errors_by_mode(offsets, known_offsets)
        least = [np.where(is_mode, values, np.inf).min(axis=1) for values in by_mode]
        return dict(zip((*L5KIT_SCORES, "min_ade", "min_fde"), (losses_of(errors, confidences), *least)))

    def write(self, path: FilePath, forecasts: SplitForecasts, about: Mapping[str, Any]) -> None:
        refuse_details(about)
        self._finder_by_time()  # Raises for samples that the file could not tell apart.
        offsets = forecasts.take(slice(None)).points
        offsets -= self._centroids()[:, np.newaxis, np.newaxis]
        write_pred_csv(path, self._info["timestamp"], self._info["track_id"], offsets, forecasts.confidences)

    def forecasts_in(self, path: FilePath, partial: bool) -> list[Forecasts]:
        """Reads a submission's CSV file. Errors name the file."""
        finder, centroids = self._finder_by_time(), self._centroids()
        unread, parts = read_rows(path, PREDICTIONS), []
        while lines := list(itertools.islice(unread, _LINES_A_PART)):
            keys = np.array([line.key if max(map(abs, line.key)) < 2**63 else (-2, -2) for line in lines], np.int64)
            rows = finder.find(list(keys.T))
            if lines[0].coords.shape[1] != self._future.steps:
                raise ValueError(
                    f"{path} has {lines[0].coords.shape[1]} steps a trajectory, and the data has {self._future.steps}; "
                    "give a dataset with that future_num_frames"
                )
            if not partial and (rows < 0).any():
                line = lines[int(rows.argmin())]
                raise ValueError(
                    f"{path}, line {line.line}: the data has no sample of track {line.track_id} at timestamp "
                    f"{line.timestamp}; give the dataset that was predicted, or partial=True to score what both have"
                )
            points = np.array([line.coords for line in lines]) + centroids[rows, np.newaxis, np.newaxis]
            parts.append(Forecasts(rows, points, np.array([line.weights for line in lines]), np.ones(len(rows))))
        return parts

    def _centroids(self) -> NDArray[np.float64]:
        return np.concatenate([truth.centroids for truth in true_futures(self._dataset._samples, self._indices)])

    def _finder_by_time(self) -> RowFinder:
        finder = RowFinder([self._info["timestamp"], self._info["track_id"]])
        if len(finder.distinct_rows) < len(self.groups):
            row = np.setdiff1d(self.groups, finder.distinct_rows)[0]
            raise ValueError(
                f"Lyft's file names a row by timestamp and track, and {self.describe(row)} shares them with another "
                "sample; give a dataset that holds each scene once"
            )
        return finder
