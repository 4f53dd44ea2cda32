"""Chooses the benchmark that goes with a dataset."""

from __future__ import annotations

from typing import Any

from .._data.datasets import Dataset
from ..tables import SceneTables
from ._argoverse import Argoverse
from ._benchmark import Benchmark
from ._lyft import SampleBenchmark
from ._scenarios import TruthSources
from ._waymo import Waymo


def as_dataset(name: str, value: Any, wanted: str) -> Dataset:
    if not isinstance(value, Dataset):
        if hasattr(value, "datasets"):
            wanted += ", and to join sources, give one dataset a list of paths"
        elif hasattr(value, "dataset"):
            wanted = "its .dataset, and if it has only some of those samples, score with partial=True"
        raise TypeError(f"{name} is a {type(value).__name__}; give {wanted}")
    return value


def kind_of(data: TruthSources) -> str:
    if len(kinds := sorted({source.kind for source in data.tables})) > 1:
        raise ValueError(f"the data joins {' and '.join(kinds)}, which are scored apart; give one of them")
    return kinds[0]


def data_of(dataset: Dataset) -> TruthSources:
    tables = [SceneTables.of(dataset, source) for source in range(len(dataset._spec.locations))]
    config = dataset._spec.parse_config()
    return TruthSources(tables, dataset.skipped(), config.future_num_frames, config.future_step_size)


def benchmark_of(dataset: Dataset, joint: bool) -> Benchmark:
    data = data_of(dataset)
    kind = kind_of(data)
    if kind in ("argoverse", "waymo"):
        return (Argoverse if kind == "argoverse" else Waymo)(data, joint)
    if joint:
        raise ValueError("only Argoverse 2 and Waymo score joint predictions; leave out joint")
    return SampleBenchmark(dataset, kind == "lyft", data)
