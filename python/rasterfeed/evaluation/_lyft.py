"""Lyft's competition, which scores every sample of a dataset against that sample's own targets.

Data that has no benchmark of its own, such as a user's logs, gets scores of the same names, but without l5kit's quirk
of counting an unknown step as zero error.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.datasets import Dataset
from .._data.ground_truth import Futures, true_futures
from ._benchmark import Benchmark, Forecasts, IdsOf, SplitForecasts, refuse_details
from ._csv_rows import PREDICTIONS, read_rows
from ._files import FilePath
from ._groups import RowFinder
from ._scenarios import TruthSources
from .csv_files import write_pred_csv
from .metrics import average_displacement_error_oracle, final_displacement_error_oracle, neg_multi_log_likelihood

METRICS = (neg_multi_log_likelihood, average_displacement_error_oracle, final_displacement_error_oracle)

_LINES_A_PART = 512
_ROUNDS_TO_ZERO = 5e-6  # The file has five decimals.


def is_padding(offsets: NDArray[Any], confidences: NDArray[Any]) -> NDArray[np.bool_]:
    """Which modes only fill Lyft's file up to three. They stand still, and have no confidence."""
    padding: NDArray[np.bool_] = (confidences == 0) & (abs(offsets).max(axis=(-2, -1)) < _ROUNDS_TO_ZERO)
    return padding


class SampleBenchmark(Benchmark):
    needs_probabilities = True

    def __init__(self, dataset: Dataset, is_lyft: bool, data: TruthSources) -> None:
        if len(dataset) == 0:
            raise ValueError("the dataset has no samples to predict; check its selection")
        self.name, self.most_modes = ("lyft", PREDICTIONS.modes) if is_lyft else (None, None)
        self._dataset, self._steps = dataset, data.future_steps
        self.suffixes = (".csv",) if is_lyft else ()
        info = dataset.sample_info()
        self._keys = ["scene_index", "frame_index", "track_id", *(["source"] if info["source"].any() else [])]
        self._indices = np.sort(RowFinder([info[key] for key in self._keys]).distinct_rows)
        self._info = {key: column[self._indices] for key, column in info.items()}
        self._finder = RowFinder([self._info[key] for key in self._keys])
        self.groups = np.arange(len(self._indices))
        self.identity = (*data.identity, *(zlib.crc32(self._info[key].tobytes()) for key in self._keys))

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

    def score(self, forecasts: SplitForecasts) -> dict[str, float]:
        parts, first, has_future = [], 0, False
        for truth in true_futures(self._dataset._samples, self._indices[forecasts.rows]):
            parts.append(self._measure(forecasts.take(slice(first, first + len(truth.offsets))), truth))
            first += len(truth.offsets)
            has_future |= bool(truth.availabilities.any())
        if not has_future:
            raise ValueError(
                "the data has no future to score against, like a test set; score a validation set, or if l5kit "
                "chopped it, give its gt.csv to score_submission"
            )
        return {metric.__name__: float(column.mean()) for metric, column in zip(METRICS, np.hstack(parts))}

    def _measure(self, forecasts: Forecasts, truth: Futures) -> NDArray[np.float64]:
        """A row for each of METRICS, and a column for each sample that counts."""
        offsets, confidences = forecasts.points - truth.centroids[:, np.newaxis, np.newaxis], forecasts.confidences
        known = truth.availabilities > 0
        errors = np.linalg.norm(offsets - truth.offsets[:, np.newaxis], axis=3) * known[:, np.newaxis]
        with np.errstate(divide="ignore"):  # A confidence of 0 is valid.
            losses = -np.logaddexp.reduce(np.log(confidences) - (errors**2).sum(axis=2) / 2, axis=1)
        if self.name == "lyft":  # As in l5kit, every sample counts, and so does every step.
            is_mode, counts = ~is_padding(offsets, confidences), np.ones(len(known), bool)
            average, final = errors.mean(axis=2), errors[..., -1]
        else:
            is_mode, counts = confidences > 0, np.count_nonzero(known, axis=1) > 0
            average = errors.sum(axis=2) / np.maximum(known.sum(axis=1, keepdims=True), 1)
            final = errors[np.arange(len(known)), :, -1 - known[:, ::-1].argmax(axis=1)]
        least = [np.where(is_mode, by_mode, np.inf).min(axis=1) for by_mode in (average, final)]
        return np.stack([losses, *least])[:, counts]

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
            if lines[0].coords.shape[1] != self._steps:
                raise ValueError(
                    f"{path} has {lines[0].coords.shape[1]} steps a trajectory, and the data has {self._steps}; give "
                    "a dataset with that future_num_frames"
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
