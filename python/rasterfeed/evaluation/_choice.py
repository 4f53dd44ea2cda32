"""Chooses the benchmarks that go with a dataset."""

from __future__ import annotations

from typing import Any

from .._data.datasets import Dataset
from .._data.wrappers import flattened
from ..tables import SceneTables
from ._argoverse import Argoverse
from ._benchmark import Benchmark
from ._lyft import Lyft
from ._samples import SampleBenchmark
from ._truth_sources import TruthSources, future_of
from ._waymo import Waymo


def as_dataset(name: str, value: Any, wanted: str) -> Dataset:
    """Without the user's functions, which change no sample's identity, and which pickle may refuse."""
    if (dataset := flattened(value)) is None:
        if hasattr(value, "datasets"):
            wanted += ", and to join sources, give one dataset a list of paths"
        elif hasattr(value, "dataset"):
            wanted = "its .dataset, and if it has only some of those samples, score with partial=True"
        raise TypeError(f"{name} is a {type(value).__name__}; give {wanted}")
    return dataset


def kind_of(data: TruthSources) -> str:
    if len(kinds := sorted({source.kind for source in data.tables})) > 1:
        raise ValueError(f"the data joins {' and '.join(kinds)}, which are scored apart; give one of them")
    return kinds[0]


def data_of(dataset: Dataset) -> TruthSources:
    numbers = range(len(dataset._spec.locations))
    tables = [SceneTables.of(dataset, source) for source in numbers]
    return TruthSources(tables, numbers, dataset.skipped(), future_of(dataset))


def benchmarks_of(dataset: Dataset, joint: bool, official: bool) -> list[Benchmark]:
    """One for each kind of source that has a benchmark, and one for all the other sources."""
    data = data_of(dataset)
    # Lyft's competition is defined by l5kit's samples.
    kinds = ("argoverse", "waymo", *(["lyft"] if data.future.counts_frames else [])) if official else ()
    sources: dict[str | None, list[int]] = {}
    for number, tables in enumerate(data.tables):
        sources.setdefault(tables.kind if tables.kind in kinds else None, []).append(number)

    def benchmark_of(kind: str | None, own: TruthSources) -> Benchmark:
        if kind in ("argoverse", "waymo"):
            return (Argoverse if kind == "argoverse" else Waymo)(own, joint)
        if joint:
            raise ValueError("only the benchmarks of Argoverse 2 and Waymo score joint predictions; leave out joint")
        return (Lyft if kind == "lyft" else SampleBenchmark)(dataset, own)

    return [benchmark_of(kind, data.only(numbers)) for kind, numbers in sources.items()]
