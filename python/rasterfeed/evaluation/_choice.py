"""Chooses the benchmark that goes with a dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._argoverse import Argoverse
from ._benchmark import Benchmark
from ._lyft import Samples
from ._scenarios import Data
from ._waymo import Waymo

if TYPE_CHECKING:
    from .._data.datasets import Dataset


def as_dataset(name: str, value: Any) -> Dataset:
    from .._data.datasets import Dataset  # That module imports this package.

    if not isinstance(value, Dataset):
        raise TypeError(
            f"{name} is a {type(value).__name__}; give the rasterfeed dataset itself. For a Subset, give its .dataset "
            "and score with partial=True, and to join sources, give the dataset a list of paths"
        )
    return value


def data_of(dataset: Dataset) -> Data:
    from ..tables import SceneTables

    tables = [SceneTables.of(dataset, source) for source in range(len(dataset._recipe.locations))]
    if len(kinds := sorted({source.kind for source in tables})) > 1:
        raise ValueError(f"the dataset joins {' and '.join(kinds)}, which are scored apart; give one of them")
    config = dataset._recipe.parse_config()
    return Data(tables, dataset.skipped(), config.future_num_frames, config.future_step_size)


def benchmark_of(dataset: Dataset, joint: bool) -> Benchmark:
    data = data_of(dataset)
    kind = data.tables[0].kind
    if kind in ("argoverse", "waymo"):
        return (Argoverse if kind == "argoverse" else Waymo)(data, joint)
    if joint:
        raise ValueError("only Argoverse 2 and Waymo score joint predictions; leave out joint")
    return Samples(dataset, kind == "lyft", data.future_steps)
