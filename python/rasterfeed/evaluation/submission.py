"""Scores a benchmark's own submission file."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.datasets import AgentDataset, Dataset
from ..configs import config_path, load_config_data
from ..tables import SceneTables
from . import _argoverse_file, _waymo_file
from ._argoverse import Argoverse
from ._benchmark import Benchmark, Forecasts, SplitForecasts
from ._checks import errors_prefixed
from ._choice import as_dataset, data_of, kind_of
from ._files import FilePath
from ._lyft import METRICS, Lyft, is_padding
from ._scenarios import FOCAL
from ._truth_sources import TruthSources
from ._waymo import Waymo
from .scoring import compute_metrics_csv

__all__ = ["score_submission"]

_LYFT_CHOP = 100
_PARQUET_START, _ZIP_START = b"PAR1", b"PK\3\4"
_FORMATS = {
    "argoverse": "Argoverse's; give a Parquet file",
    "waymo": "Waymo's; give a binary MotionChallengeSubmission, or a .tar.gz of them",
    "lyft": "Lyft's; give a CSV file",
}


def score_submission(
    file: FilePath, data: FilePath | Sequence[FilePath] | Dataset, *, partial: bool = False
) -> dict[str, float]:
    """The official scores of a submission for a validation split, by name.

    Args:
        file: Waymo's MotionChallengeSubmission, bare or as a .tar.gz; Argoverse 2's Parquet file; or Lyft's CSV file.
            The file shows whether its predictions are joint.
        data: the split's path, a list of paths, or a dataset that is open. A Lyft zarr is chopped at frame 100, as
            the competition's was. For another choice of agents, give the dataset or its gt.csv.
        partial: scores the tracks that are in both the file and the data. By default any other is an error, as is
            a shard that is missing or a scenario that is broken.
    """
    if not isinstance(file, (str, os.PathLike)):
        raise TypeError(f"file is a {type(file).__name__}; give the submission's path, or call Predictions.score()")
    with open(file, "rb") as opened:  # A wrong path should not have to wait for the data's import.
        start = opened.read(4)
    if isinstance(data, (str, os.PathLike)) and os.fspath(data).lower().endswith(".csv"):
        if partial:
            raise ValueError("a gt.csv is scored whole; leave out partial, or give the dataset")
        scores = compute_metrics_csv(data, file, map(_without_padding, METRICS))
        return {name: float(value) for name, value in scores.items()}

    dataset, truth = _open(data, partial)
    kind = kind_of(truth)
    if kind not in _FORMATS:
        raise ValueError(f"{data} is of no benchmark that has a submission file; score it with Predictions")
    if (start == _PARQUET_START) != (kind == "argoverse") or start == _ZIP_START:
        raise ValueError(f"{file} is the wrong kind of file for this data, which is {_FORMATS[kind]}")

    benchmark: Benchmark
    if dataset is not None and kind == "lyft":
        benchmark = Lyft(dataset, truth)
        parts = benchmark.forecasts_in(file, partial)
    else:
        with errors_prefixed(file):
            benchmark, forecasts = (_read_waymo if kind == "waymo" else _read_argoverse)(file, truth, partial)
        parts = [forecasts]
    with errors_prefixed(file):
        if_missing = "predict every track of this split, or score those that the file has with partial=True"
        in_order = benchmark.in_order(SplitForecasts.of(parts), partial, if_missing, "give each track once")
    return benchmark.measure(in_order).scores()


def _without_padding(metric: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(metric)
    def measure(truth: NDArray[Any], modes: NDArray[Any], confidences: NDArray[Any], known: NDArray[Any]) -> Any:
        predicted = ~is_padding(modes, confidences)
        return metric(truth, modes[predicted], confidences[predicted], known)

    return measure


def _open(data: Any, partial: bool) -> tuple[Dataset | None, TruthSources]:
    paths = data if isinstance(data, (list, tuple)) else [data]
    if not paths or not all(isinstance(path, (str, os.PathLike)) for path in paths):
        dataset = as_dataset("data", data, "a path, a list of one path or more, or a rasterfeed dataset")
        return dataset, data_of(dataset)
    truth = TruthSources([SceneTables(path, skip_broken=partial) for path in paths], range(len(paths)))
    if kind_of(truth) != "lyft":
        return None, truth
    config = load_config_data(config_path("lyft"))
    config["raster_params"]["map_type"] = "box_debug"  # Scores need no map.
    dataset = AgentDataset(config, paths, chop=_LYFT_CHOP)
    return dataset, data_of(dataset)


def _read_waymo(file: FilePath, data: TruthSources, partial: bool) -> tuple[Benchmark, Forecasts]:
    submission = _waymo_file.read(file)
    benchmark = Waymo(data, submission.joint)
    return benchmark, benchmark.forecasts_of(submission, partial)


def _read_argoverse(file: FilePath, data: TruthSources, partial: bool) -> tuple[Benchmark, Forecasts]:
    submission = _argoverse_file.read(file)
    benchmark = Argoverse(data, joint=True)
    forecasts = benchmark.forecasts_of(submission, partial)
    # A file that has only focal tracks is for the single-agent challenge, unless those are all that are scored.
    if np.all(benchmark.roles[forecasts.rows[forecasts.rows >= 0]] == FOCAL) and np.any(benchmark.roles != FOCAL):
        benchmark = Argoverse(data, joint=False)
        forecasts = benchmark.forecasts_of(submission, partial)
    return benchmark, forecasts
