"""The shared memory through which batches come, as the trainer sees it."""

from __future__ import annotations

import contextlib
import itertools
import mmap
import os
import weakref
from typing import Any

from ... import _native

_MAP_POPULATE = 0x8000  # The mmap module has this name only from Python 3.10.
_MOST_LENT = 16
_numbers = itertools.count()


def _nobody() -> None:
    return None


class Slot:
    """A file in memory, with room for one batch. Its worker enlarges it as needed. It lies outside /dev/shm.

    A slot is busy for as long as its job lives, or an array that was lent from it, or a copy to the GPU runs. The first
    two are weak references, so no exception and no abandoned iterator can lose a slot.
    """

    def __init__(self) -> None:
        self.number = next(_numbers)
        self.fd = _native.anonymous_memory("rasterfeed-slot", 0)
        weakref.finalize(self, os.close, self.fd).atexit = False
        self.memory: Any = b""
        self.job: Any = _nobody
        self.lent: Any = _nobody
        self.copied: Any = None
        """The CUDA event after the latest copy from this slot."""
        self.unpin: Any = None

    @property
    def is_free(self) -> bool:
        return self.job() is None and self.lent() is None

    def map(self, size: int) -> None:
        if size > len(self.memory):
            self._end_pinning()
            self.memory = mmap.mmap(self.fd, size, mmap.MAP_SHARED | _MAP_POPULATE)

    def finish_copy(self) -> None:
        if self.copied is not None:
            self.copied.synchronize()
            self.copied = None

    def unmap(self) -> None:
        self.finish_copy()
        self._end_pinning()
        self.memory = b""

    def truncate(self) -> None:
        """Frees the pages at once, though a worker may have them mapped. Touching them would then be a bus error."""
        with contextlib.suppress(OSError):
            os.ftruncate(self.fd, 0)

    def _end_pinning(self) -> None:
        unpin, self.unpin = self.unpin, None
        if unpin is not None:
            unpin()


class Ring:
    """Each worker has slots of its own, because a process pays a page fault for each page that it first touches."""

    def __init__(self, workers: int) -> None:
        self._slots: list[list[Slot]] = [[] for _ in range(workers)]
        self._budget = _native.memory_limit() // 4
        self._lent: list[weakref.ref[Any]] = []
        self.batch_bytes = 0
        """The size of the slot that was filled last."""

    def take(self, worker: int, job: object) -> Slot:
        free = [slot for slot in self._slots[worker] if slot.is_free]
        if self.batch_bytes * self.count() > self._budget:
            for spare in [slot for slot in self.all() if slot.is_free and slot not in free[:1]]:
                self.discard(spare)
                spare.truncate()
        slot = free[0] if free else Slot()
        slot.finish_copy()
        slot.job = weakref.ref(job)
        if not free:
            self._slots[worker].append(slot)
        return slot

    def discard(self, slot: Slot) -> None:
        """The pages stay for as long as a worker has them, since one that is being ended may still write."""
        for slots in self._slots:
            if slot in slots:
                slots.remove(slot)
        slot.unmap()

    def lend(self, slot: Slot, borrower: object) -> bool:
        """Keeps the slot while `borrower` lives. Refuses if the user holds many slots, as `list(loader)` would."""
        self._lent = [reference for reference in self._lent if reference() is not None]
        if len(self._lent) >= _MOST_LENT:
            return False
        slot.lent = weakref.ref(borrower)
        self._lent.append(slot.lent)
        return True

    def most_batches(self) -> int:
        """How many batches may be under way, within a quarter of the memory."""
        return max(self._budget // max(self.batch_bytes, 1), 2)

    def count(self) -> int:
        return sum(map(len, self._slots))

    def all(self) -> list[Slot]:
        return list(itertools.chain.from_iterable(self._slots))
