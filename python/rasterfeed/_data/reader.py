"""Makes single samples in the calling process."""

from __future__ import annotations

import contextlib
import threading
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .collate import remember_keys

_SEED_STEP = 0x9E3779B97F4A7C15  # Large and odd, so that no multiple of it leads to a seed that a person would choose.


class _Settings(NamedTuple):
    image_dtype: str = "float32"
    keys: tuple[str, ...] = ()
    augment: tuple[float, ...] = (0.0,) * 6


class BatchReads:
    """Gives each sample that is read for one of a DataLoader's batches its place in the epoch."""

    def __init__(self, seed: int, epoch: int, first_position: int, size: int, settings: _Settings) -> None:
        self.settings = settings
        self.count = 0
        self.host_keys: set[str] = set()
        """The keys of those samples that the native loader would leave on the CPU, whatever its device."""
        self._start, self._size, self._lock = (seed, epoch, first_position), size, threading.Lock()

    def next_place(self) -> tuple[int, int, int]:
        """The seed, the epoch and the position. A dataset that reads one sample for each gets the native loader's."""
        with self._lock:
            lap, row = divmod(self.count, self._size)
            self.count += 1
        seed, epoch, first_position = self._start
        # Further reads take another seed, because the positions that follow are the next batch's.
        return (seed + lap * _SEED_STEP) % 2**64, epoch, first_position + row


_PLAIN = _Settings()
# Its `batch` is the one that is being read. With num_workers=0, the trainer's other threads must not take part in it.
_current: Any = threading.local()


def share_batches_between_threads() -> None:
    """For a worker process, in which every thread that reads a sample does so for the batch."""
    global _current
    _current = types.SimpleNamespace()


@contextlib.contextmanager
def reading_batch(
    seed: int,
    epoch: int,
    first_position: int,
    size: int,
    *,
    augment: Sequence[float] = _PLAIN.augment,
    keys: Sequence[str] = (),
    image_dtype: str = _PLAIN.image_dtype,
) -> Iterator[BatchReads]:
    """Meanwhile, this thread's samples are made as a DataLoader's options say.

    `keys` only adds those that a dataset offers on request, since the user's code may need any of the usual ones.
    """
    outer = getattr(_current, "batch", None)
    _current.batch = BatchReads(seed, epoch, first_position, size, _Settings(image_dtype, tuple(keys), tuple(augment)))
    try:
        yield _current.batch
    finally:
        _current.batch = outer


class Reader:
    """A native dataset, and what is needed to make its samples. Threads may share it."""

    def __init__(self, dataset: _native.Dataset) -> None:
        self.dataset = dataset
        self._native: dict[_Settings, _native.SampleReader] = {}
        self.serves_batches = False
        """Whether samples are collected into batches, so that it pays to reuse a whole batch's memory."""
        self._host_keys = frozenset(_native.SampleReader.host_keys(dataset))
        remember_keys(dataset.config())

    def read(self, index: int, is_perturbed: bool) -> dict[str, Any]:
        batch: BatchReads | None = getattr(_current, "batch", None)
        if batch is not None:
            batch.host_keys |= self._host_keys
            return self._native_for(batch.settings).sample(index, *batch.next_place(), True)
        # Outside a DataLoader there is no epoch, so NumPy's global generator decides a perturbation, as in l5kit.
        seed = int(np.random.randint(2**63, dtype=np.int64)) if is_perturbed else 0
        return self._native_for(_PLAIN).sample(index, seed, 0, 0, self.serves_batches)

    def _native_for(self, settings: _Settings) -> _native.SampleReader:
        if (reader := self._native.get(settings)) is None:
            keys = _native.SampleReader.usual_keys_with(self.dataset, settings.keys)
            reader = _native.SampleReader.open(
                self.dataset, _native.DType[settings.image_dtype], keys, settings.augment
            )
            reader = self._native.setdefault(settings, reader)
        return reader
