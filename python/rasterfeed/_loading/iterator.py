"""One pass over a DataLoader."""

from __future__ import annotations

import json
import os
import threading
from typing import TYPE_CHECKING, Any

from .. import _native
from .delivery import next_batch
from .sampling import SamplerEpoch

if TYPE_CHECKING:
    from .loader import DataLoader

_ODD = 0x9E3779B97F4A7C15  # Keeps the seeds of ranks apart from those that users count up.


class BatchIterator:
    """Its epoch begins with the first batch, so an iterator that is never used takes no epoch and no resume state."""

    def __init__(self, loader: DataLoader, gpu: int) -> None:
        self._loader = loader
        self._gpu = gpu
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._ended = False
        self._epoch: _native.Epoch | None = None
        self._sampled: SamplerEpoch | None = None

    def __iter__(self) -> BatchIterator:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if os.getpid() != self._process:
            raise RuntimeError("this iterator was made before a fork, and is the parent's; call iter(loader) again")
        with self._lock:
            batch = None if self._ended else self._take(self._epoch or self._begin())
        if batch is None:
            raise StopIteration
        return batch if self._loader.transform is None else self._loader.transform(batch)

    def _begin(self) -> _native.Epoch:
        loader = self._loader
        self._running = loader._start(self._gpu)
        loader._settle_seed()
        if loader._batches is not None:
            state, epoch_was_set = loader._progress.begin()
            self._sampled = SamplerEpoch(loader._batches, state, epoch_was_set)
            own_seed = (state.get("seed", 0) + state["rank"] * _ODD) % 2**64
            self._epoch = self._running.batches(own_seed, state["epoch"], state["position"])
        else:
            self._state, epoch_was_set = loader._progress.begin()
            self._epoch = self._running.resume(json.dumps(self._state), epoch_was_set, self._state["epoch"])
        return self._epoch

    def _take(self, epoch: _native.Epoch) -> dict[str, Any] | None:
        next_indices = None if self._sampled is None else self._sampled.next_indices
        try:
            batch = next_batch(epoch, next_indices, self._gpu, self._loader.timeout)
        except (ValueError, IndexError):  # A bad batch has had its turn.
            self._count_batch()
            raise
        self._count_batch()
        if batch is None:
            self._ended, self._epoch = True, None
            if self._sampled is not None:
                self._sampled.finish()
        return batch

    def _count_batch(self) -> None:
        if self._sampled is not None:
            self._sampled.count_batch()
        elif self._state is self._loader._progress.state:  # Else a later epoch has begun.
            self._state.update(json.loads(self._running.state()))
