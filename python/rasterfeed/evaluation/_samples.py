"""Scores every sample of a dataset against that sample's own targets, with the field's usual metrics."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.datasets import Dataset
from .._data.ground_truth import Futures, true_futures
from .._tables.stores import named
from ..importers._names import CLASSES
from ._benchmark import ID_KEYS, Benchmark, Forecasts, SplitForecasts
from ._files import FilePath
from ._groups import RowFinder
from ._measures import MeanMeasures, Measures, Table, errors_by_mode, table_of
from ._scene_targets import scene_futures, targets_in
from ._truth_sources import TruthSources, has_whole_scenes

L5KIT_SCORES = ("neg_multi_log_likelihood", "average_displacement_error_oracle", "final_displacement_error_oracle")
_USUAL_SCORES = ("min_ade", "min_fde", "miss_rate", "brier_min_fde")
_MISS_METRES = 2.0


class SampleBenchmark(Benchmark):
    name: str | None = None
    suffixes: tuple[str, ...] = ()
    most_modes: int | None = None
    needs_probabilities = True

    def __init__(self, dataset: Dataset, data: TruthSources) -> None:
        self._dataset, self._future, self.sources = dataset, data.future, data.numbers
        self._has_whole_scenes = has_whole_scenes(dataset)
        info = dataset.sample_info()
        own = np.flatnonzero(np.isin(info["source"], self.sources))
        # For each track to predict, its sample.
        self._indices = own[np.sort(RowFinder([info[key][own] for key in ID_KEYS]).distinct_rows)]
        targets = {}
        if self._has_whole_scenes and len(own) > 0:
            self._indices, targets["track_id"], targets["agent_class"] = targets_in(dataset._samples, self._indices)
        if len(self._indices) == 0:
            raise ValueError("the dataset has no samples to predict; check its selection")
        self._info = {**{key: info.pop(key)[self._indices] for key in list(info)}, **targets}
        self._finder = RowFinder([self._info[key] for key in ID_KEYS])
        self.groups = np.arange(len(self._indices))
        self.identity = (self.name, data.future, *data.identity, *(zlib.crc32(self._info[key].data) for key in ID_KEYS))
        # Samples in l5kit's terms also get l5kit's scores, so that they can be compared with Lyft's.
        self._scores = (*(L5KIT_SCORES if data.future.counts_frames else ()), *_USUAL_SCORES)

    def describe(self, row: int) -> str:
        scene, timestamp, track = (self._info[key][row] for key in ("scene_index", "timestamp", "track_id"))
        return f"track {track} at timestamp {timestamp} of scene {scene}"

    def rows_of(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        rows = self._finder.find(list(ids.T))
        if (rows < 0).any() and not self._has_whole_scenes:
            raise ValueError("the batch has a sample that this dataset lacks; give the dataset that the loader has")
        return rows

    def steps_among(self, count: int) -> slice:
        if count != self._future.steps:
            whose = "the config's future_num_frames" if self._future.counts_frames else "the spec's future steps"
            raise ValueError(f"coords has {count} steps; predict {whose}, {self._future.steps}")
        return slice(None)

    def measure(self, forecasts: SplitForecasts) -> Measures:
        def pieces() -> Iterator[tuple[slice, Table]]:
            rows = slice(0, 0)
            for truth in self._futures(forecasts.rows):
                rows = slice(rows.stop, rows.stop + len(truth.offsets))
                yield rows, self._measure(forecasts.take(rows), truth)

        table = table_of(len(forecasts.rows), pieces())
        if np.isnan(table["min_ade"]).all():
            raise ValueError(
                "the data has no future to score against, like a test set; score a validation set, or if l5kit "
                "chopped it, give its gt.csv to score_submission"
            )
        return MeanMeasures(table, self._scores, forecasts.rows)

    def track_columns(self, ids: NDArray[np.int64], forecasts: SplitForecasts) -> Table:
        return {"class": named(self._info["agent_class"][forecasts.rows], CLASSES)}

    def write(self, path: FilePath, forecasts: SplitForecasts, about: Mapping[str, Any]) -> None:
        raise TypeError("these predictions belong to no benchmark, and have no submission file")

    def _futures(self, rows: NDArray[Any]) -> Iterator[Futures]:
        samples, indices = self._dataset._samples, self._indices[rows]
        if self._future.counts_frames:
            return true_futures(samples, indices)
        return scene_futures(samples, indices, self._info["track_id"][rows] if self._has_whole_scenes else None)

    def _measure(self, forecasts: Forecasts, truth: Futures) -> Table:
        offsets, confidences = forecasts.points - truth.centroids[:, np.newaxis, np.newaxis], forecasts.confidences
        known_offsets = np.where(truth.availabilities[..., np.newaxis] > 0, truth.offsets, np.nan)
        average, final = (np.where(confidences > 0, e, np.inf) for e in errors_by_mode(offsets, known_offsets))
        least, best = final.min(axis=1), final.argmin(axis=1)
        columns = {
            "min_ade": average.min(axis=1),
            "min_fde": least,
            "miss_rate": np.where(np.isnan(least), np.nan, least > _MISS_METRES),
            "brier_min_fde": least + (1 - confidences[np.arange(len(best)), best]) ** 2,
        }
        if self._future.counts_frames:
            losses = np.where(np.isnan(least), np.nan, losses_of(known_errors(offsets, truth), confidences))
            columns.update(zip(L5KIT_SCORES, (losses, columns["min_ade"], least)))
        return columns


def known_errors(offsets: NDArray[Any], truth: Futures) -> NDArray[Any]:
    """(tracks, modes, steps) distances, which are 0 at an unknown step."""
    errors = np.linalg.norm(offsets - truth.offsets[:, np.newaxis], axis=3)
    return np.asarray(errors * (truth.availabilities > 0)[:, np.newaxis])


def losses_of(errors: NDArray[Any], confidences: NDArray[Any]) -> NDArray[Any]:
    """Each track's neg_multi_log_likelihood."""
    with np.errstate(divide="ignore"):  # A confidence of 0 is valid.
        return np.asarray(-np.logaddexp.reduce(np.log(confidences) - (errors**2).sum(axis=2) / 2, axis=1))
