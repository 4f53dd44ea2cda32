"""The batches of one pass, made in the trainer's own process."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

from .arrays import Values, tensor_of, values_of
from .batches import RequestOf
from .errors import BatchError, with_message
from .packing import Packer, SlotFile, known_object
from .seeding import restoring_generators, seed_generators
from .task import ALL_ROWS, PACKING, Request, Task
from .unpacking import Arrival, Unpacker

_lock = threading.RLock()  # All threads share the global generators.


class LocalBatches:
    """For `num_workers=0`. A batch is made in its turn, under the same conditions as in a worker."""

    depth = 2  # Listing one batch ahead shows which batch is the last.

    def __init__(self, task: Task, unpacker: Unpacker) -> None:
        self._task, self._unpacker = task, unpacker
        self._stage = ALL_ROWS
        self._files: weakref.WeakKeyDictionary[Any, SlotFile] = weakref.WeakKeyDictionary()

    def take(self, tickets: range, request_of: RequestOf, keep_waiting: Callable[[], None]) -> Any:
        request, _ = request_of(tickets[0])
        unpacker = self._unpacker
        if torch := sys.modules.get("torch"):
            torch.get_num_threads()  # At its first use in a thread, torch would undo the limit.
        # A sum over several threads is rounded differently.
        with _lock, restoring_generators(), _thread_pools(len(sys.modules)).limit(limits=1):
            seed_generators(*request[1:])
            try:
                converts_tensors = unpacker.torch is None and self._task.has_torch
                if unpacker.uploader is None and not unpacker.pins and not converts_tensors:
                    return self._task.make_batch(request, _Heap(unpacker.torch), self._enter)
                return self._make_in_slot(request)
            except Exception as error:
                stage = self._task.find_failing_row(request, error) if self._stage == ALL_ROWS else self._stage
                described = with_message(error, f"{request.describe(stage)}: {error}")
                raise BatchError(described.with_traceback(error.__traceback__)) from None

    def _make_in_slot(self, request: Request) -> Any:
        """Packing finds every tensor within a batch, to move it to the GPU, pin it or turn it into an array."""
        lease = _Heap(None)
        slot = self._unpacker.ring.take(0, lease)
        packer = _LocalPacker(self._files.setdefault(slot, SlotFile(slot.fd)), [])
        batch = self._task.make_batch(request, packer, self._enter)
        self._enter(PACKING)
        return Arrival(self._unpacker, slot, packer.pack(batch)).batch(packer.unchanged)

    def _enter(self, stage: int) -> None:
        self._stage = stage


class _Heap:
    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def empty(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        return np.empty(shape, dtype)

    def as_tensor(self, array: NDArray[Any], torch_dtype: str | None = None) -> Any:
        return array if self._torch is None else tensor_of(self._torch, array, torch_dtype)

    def values_of(self, value: Any) -> tuple[Values, bool] | None:
        values = values_of(value)
        return None if values is None else (values, not isinstance(value, np.ndarray))

    def keep_on_host(self, value: Any) -> None:
        """Everything on the heap stays on the host."""


class _LocalPacker(Packer):
    """Within one process, classes, GPU tensors and what cannot be pickled are simply passed on."""

    def __init__(self, slot: SlotFile, known: list[Any]) -> None:
        super().__init__(slot, known)
        self.unchanged = known

    def reduce(self, value: Any) -> Any:
        is_code, torch = isinstance(value, (type, types.FunctionType)), sys.modules.get("torch")
        if is_code and value.__module__ == Packer.__module__:
            return NotImplemented
        if not is_code and not (torch and isinstance(value, torch.Tensor) and value.device.type != "cpu"):
            with contextlib.suppress(TypeError):
                reduced = super().reduce(value)
                return value.__reduce_ex__(5) if reduced is NotImplemented else reduced
        self.unchanged.append(value)
        return known_object, (len(self.unchanged) - 1,)


@functools.lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """The libraries are searched again only after an import."""
    return threadpoolctl.ThreadpoolController()
