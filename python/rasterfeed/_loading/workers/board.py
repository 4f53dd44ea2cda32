"""Counts in shared memory. Each has one writer, and reading them costs no message."""

from __future__ import annotations

import mmap
import os
import time
import weakref

from ... import _native

# The trainer's counts. Workers skip the jobs whose tickets are below OLDEST_WANTED.
_TRAINERS = [
    "oldest_wanted",
    "samples",
    "waited_ns",
    "waiting_since",
    "unpack_ns",
    "ready_samples",
    "restarts",
    "launcher_restarts",
    "pinned",
    "ring_bytes",
    "slots",
    "free_slots",
]
OLDEST_WANTED, SAMPLES, WAITED_NS, WAITING_SINCE, UNPACK_NS, READY_SAMPLES = range(6)
RESTARTS, LAUNCHER_RESTARTS, PINNED, RING_BYTES, SLOTS, FREE_SLOTS = range(6, 12)
# A worker's counts. STAGE is a row of the batch, or one of the stages in task.py.
TICKET, STAGE, MADE, BUSY_NS = range(4)
_ROW = 16


class Board:
    def __init__(self, workers: int, fd: int | None = None) -> None:
        size = 8 * _ROW * (workers + 1)
        self.fd = _native.anonymous_memory("rasterfeed-board", size) if fd is None else fd
        weakref.finalize(self, os.close, self.fd).atexit = False
        counts = memoryview(mmap.mmap(self.fd, size)).cast("q")
        self.trainer, *self.workers = (counts[row * _ROW : (row + 1) * _ROW] for row in range(workers + 1))

    def figures(self) -> dict[str, int]:
        """For stats."""
        figures = dict(zip(_TRAINERS, self.trainer))
        if since := figures["waiting_since"]:
            figures["waited_ns"] += max(time.monotonic_ns() - since, 0)
        figures["made"] = sum(worker[MADE] for worker in self.workers)
        figures["busy_ns"] = sum(worker[BUSY_NS] for worker in self.workers)
        return figures
