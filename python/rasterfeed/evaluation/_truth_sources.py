"""The sources that a benchmark's truth comes from, and the future that their samples have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._data.datasets import Dataset
from .._formats.scene import SceneDataset
from ..tables import SceneTables


class Future(NamedTuple):
    steps: int = 0
    step: float = 1  # In frames or in seconds.
    counts_frames: bool = True


def future_of(dataset: Dataset) -> Future:
    if isinstance(dataset, SceneDataset):
        time = dataset.spec["time"]
        steps = int(time["future"] / time["step"] + 0.1)  # As Settings::steps_in counts them.
        return Future(steps, time["step"], counts_frames=False)
    config = dataset._spec.parse_config()
    return Future(config.future_num_frames, config.future_step_size)


def has_whole_scenes(dataset: Dataset) -> bool:
    return isinstance(dataset, SceneDataset) and dataset.spec["subjects"] == "scene"


class TruthSources(NamedTuple):
    tables: Sequence[SceneTables]
    numbers: Sequence[int]  # Each table's `source` in the dataset, in rising order.
    skipped: Sequence[str] = ()
    future: Future = Future()

    @property
    def identity(self) -> tuple[Any, ...]:
        return tuple(zip(self.numbers, (tables._stores.data_id for tables in self.tables)))

    def only(self, numbers: Sequence[int]) -> TruthSources:
        return self._replace(tables=[self.tables[self.numbers.index(number)] for number in numbers], numbers=numbers)
