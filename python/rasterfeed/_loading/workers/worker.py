"""A worker process, which makes one batch after another."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import io
import os
import pickle
import sys
import time
from typing import Any

from ..._data.datasets import share_trainers_stores
from ..._data.reader import share_batches_between_threads
from . import board
from .board import Board
from .channel import Channel
from .errors import Failure
from .packing import Packed, Packer, SlotFile
from .seeding import seed_generators
from .snapshot import Loaded
from .task import ALL_ROWS, PACKING, STARTING, Request

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


class _Unwanted(BaseException):
    """The trainer has abandoned the epoch of this batch."""


class Worker:
    def __init__(self, loaded: Loaded, number: int, channel: Channel, counts: Board) -> None:
        share_batches_between_threads()
        share_trainers_stores()
        self._loaded, self._task, self._number, self._channel = loaded, loaded.task, number, channel
        self._workers, self._trainers_counts, self._counts = len(counts.workers), counts.trainer, counts.workers[number]
        self._slots: dict[int, SlotFile] = {}
        self._torch: Any = None
        self._is_started = False

    def run(self) -> None:
        # By default glibc returns each large array to the kernel, and the next pays a page fault for every page.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        with contextlib.suppress(EOFError):
            while message := self._channel.receive(wait=True):
                ticket, slot_number, request_bytes, *fd = message
                if fd:
                    self._add_slot(slot_number, fd[0])
                started = time.monotonic_ns()
                self._counts[board.TICKET] = ticket
                try:
                    kind, packed = self._answer(self._slots[slot_number], request_bytes)
                except _Unwanted:
                    kind, packed = "skipped", Packed(0, 0, 0)
                self._counts[board.BUSY_NS] += time.monotonic_ns() - started
                flush_output()
                self._channel.send(ticket, kind, *packed)

    def _add_slot(self, number: int, fd: int) -> None:
        for old, slot in list(self._slots.items()):
            if os.fstat(slot.fd).st_size == 0:  # The trainer has discarded it.
                os.close(self._slots.pop(old).fd)
        self._slots[number] = SlotFile(fd)

    def _answer(self, slot: SlotFile, request_bytes: int) -> tuple[str, Packed]:
        self._enter(ALL_ROWS if self._is_started else STARTING)
        request, known = Request([], 0, 0, 0), self._loaded.known
        try:
            unpickler = pickle.Unpickler(io.BytesIO(os.pread(slot.fd, request_bytes, 0)))
            request = Request(*unpickler.load())
            known = known + unpickler.load()
            if not self._is_started:
                self._start(request)
            packed = self._make(request, slot, known)
            self._counts[board.MADE] += len(request.indices)
            return "batch", packed
        except Exception as error:
            stage = self._counts[board.STAGE]
            if stage == ALL_ROWS:
                stage = self._task.find_failing_row(request, error)
            packer, pickles = Packer(slot, known), []
            for value in error, type(error):
                try:
                    pickles.append(packer.dumps(value))
                except Exception:
                    pickles.append(b"")
            failure = Failure.of(request.describe(stage), error, *pickles)
            return "error" if self._is_started else "unstarted", packer.write(failure)

    def _start(self, request: Request) -> None:
        if self._task.worker_init_fn is not None:
            self._seed(*request[1:], self._number)
            self._task.worker_init_fn(self._number)
        self._is_started = True

    def _make(self, request: Request, slot: SlotFile, known: list[Any]) -> Packed:
        """If the user's code first imports torch during a batch, torch was not seeded, so the batch is made again."""
        self._seed(*request[1:])
        packer = Packer(slot, known)
        try:
            batch = self._task.make_batch(request, packer, self._enter)
        except Exception:
            if self._torch is sys.modules.get("torch"):
                raise
        if self._torch is not sys.modules.get("torch"):
            return self._make(request, slot, known)
        self._enter(PACKING)
        return packer.pack(batch)

    def _seed(self, *numbers: int) -> None:
        if self._torch is not sys.modules.get("torch"):
            self._torch = sys.modules["torch"]
            _adapt(self._torch, self._loaded.default_dtype)
        seed = seed_generators(*numbers)
        if self._torch is not None:
            torchs: Any = importlib.import_module("torch.utils.data._utils.worker")
            info = dict(id=self._number, num_workers=self._workers, seed=seed, dataset=self._task.dataset)
            torchs._worker_info = torchs.WorkerInfo(**info)

    def _enter(self, stage: int) -> None:
        if self._counts[board.TICKET] < self._trainers_counts[board.OLDEST_WANTED]:
            raise _Unwanted
        self._counts[board.STAGE] = stage


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _adapt(torch: Any, default_dtype: str | None) -> None:
    torch.set_num_threads(1)
    if default_dtype is not None:
        torch.set_default_dtype(getattr(torch, default_dtype))
    # In a worker, torch's and PyTorch Geometric's collate functions make a new file in /dev/shm for each tensor. That
    # serves only torch's own loader, costs a page fault for each page, and fails in a container's small /dev/shm.
    torch.UntypedStorage._new_shared = classmethod(lambda kind, size, *, device="cpu": kind(size, device=device))
