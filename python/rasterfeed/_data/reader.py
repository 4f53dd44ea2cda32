"""Single samples, for dataset[i]."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native

_CHUNK = 256
_PYTHON_NUMBERS = ("scene_index", "yaw")  # As in l5kit. Its other scalars are NumPy's.


class Reader:
    """One cpu renderer, started by the first read in each process. Threads may share it."""

    def __init__(self, dataset: _native.Dataset) -> None:
        self.dataset = dataset
        self._loaders: dict[int, _native.Loader] = {}

    def read(self, indices: NDArray[np.int64]) -> list[dict[str, Any]]:
        chunks = (indices[first : first + _CHUNK] for first in range(0, len(indices), _CHUNK))
        epoch = self._loader().batches()
        samples = []
        while batch := epoch.next(lambda: next(chunks, None)):
            columns = [column.tolist() if key in _PYTHON_NUMBERS else column for key, column in batch.items()]
            samples += [dict(zip(batch, row)) for row in zip(*columns)]
        return samples

    def _loader(self) -> _native.Loader:
        loader = self._loaders.get(os.getpid())
        if loader is None:
            options = _native.Options()
            options.set_renderers(_native.Renderer.cpu, 1, [])
            loader = _native.Loader.start(self.dataset, options, np.empty(0))
            self._loaders = {os.getpid(): loader}
        return loader
