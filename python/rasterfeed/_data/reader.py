"""Single samples, for dataset[i]."""

from __future__ import annotations

import os
import time
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native

_CHUNK = 256
_PYTHON_NUMBERS = ("scene_index", "yaw")  # l5kit returns these as Python numbers, and other scalars as NumPy's.
# Each running reader holds two processes, a ring and descriptors, and a ConcatDataset may read from a thousand.
_MOST_RUNNING = 32
_running: weakref.WeakValueDictionary[int, Reader] = weakref.WeakValueDictionary()


def samples_in(batch: dict[str, Any], ragged_keys: dict[str, tuple[str, str]]) -> list[dict[str, Any]]:
    """Splits a batch into samples. Ragged keys are cut into each sample's rows, and indices restart at 0."""
    columns = {key: column.tolist() if key in _PYTHON_NUMBERS else column for key, column in batch.items()}
    for key in ragged_keys.keys() & batch.keys():
        rows, indexed = ragged_keys[key]
        if rows == key:
            columns[key] = [np.array([0, length]) for length in np.diff(batch[key])]
        elif rows:
            columns[key] = np.split(batch[key], batch[rows][1:-1])
        if indexed:
            columns[key] = [own - first * (own >= 0) for own, first in zip(columns[key], batch[indexed])]
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


class Reader:
    """Reads samples through one cpu renderer, which the first read in each process starts. Threads may share it."""

    def __init__(self, dataset: _native.Dataset) -> None:
        self.dataset = dataset
        self._loaders: dict[int, _native.Loader] = {}  # By process id, since a forked child cannot use its parent's.
        self._last_used = 0.0
        self._ragged_keys = dataset.config().ragged_keys()

    def read(self, indices: NDArray[np.int64], seed: int = 0) -> list[dict[str, Any]]:
        chunks = (indices[first : first + _CHUNK] for first in range(0, len(indices), _CHUNK))
        epoch = self._loader().batches(seed)
        samples = []
        while batch := epoch.next(lambda: next(chunks, None)):
            samples += samples_in(batch, self._ragged_keys)
        return samples

    def _loader(self) -> _native.Loader:
        loader = self._loaders.get(os.getpid())
        self._last_used = time.monotonic()
        if loader is None:
            self._make_room()
            options = _native.Options()
            options.set_renderers(_native.Renderer.cpu, 1, [])
            loader = _native.Loader.start(self.dataset, options, np.empty(0))
            self._loaders = {os.getpid(): loader}
            _running[id(self)] = self
        return loader

    @staticmethod
    def _make_room() -> None:
        """Ends the least recently used renderers. A read in progress keeps its renderer until it is done."""
        readers = [reader for reference in _running.valuerefs() if (reader := reference()) is not None]
        readers.sort(key=lambda reader: reader._last_used, reverse=True)
        for reader in readers[_MOST_RUNNING - 1 :]:
            _running.pop(id(reader), None)
            reader._loaders = {}
