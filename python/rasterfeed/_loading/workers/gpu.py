"""Copies from pinned slots to a GPU, on a stream of their own."""

from __future__ import annotations

import contextlib
import functools
import os
import uuid
import weakref
from typing import Any

import numpy as np

from ... import _native
from .arrays import address_of
from .ring import Slot

_PORTABLE = 1  # cudaHostRegisterPortable


class Uploader:
    """It has no thread, so it cannot disturb the trainer's capture of a CUDA graph."""

    def __init__(self, torch: Any, gpu: int) -> None:
        self._torch, self._gpu = torch, gpu
        self.device = torch.device("cuda", gpu)
        self._stream = _copy_stream(torch, gpu)
        self.can_pin = True
        name = getattr(torch.cuda.get_device_properties(gpu), "uuid", None)  # An old torch does not tell it.
        self.uuid = b"" if name is None else uuid.UUID(str(name)[-36:]).bytes

    def start(self, slot: Slot, tensors: list[Any]) -> list[Any]:
        """Starts to copy these views of the slot. Each gets its own memory, so that keeping one keeps no other."""
        cuda = self._torch.cuda
        # Without the outer block, leaving the inner one would create a context on the current GPU.
        with cuda.device(self._gpu), cuda.stream(self._stream):
            if slot.unpin is None and self.can_pin:
                self._pin(slot)
            copies = [tensor.to(self.device, non_blocking=True) for tensor in tensors]
            copied = cuda.Event(blocking=True)
            copied.record(self._stream)
        slot.copied = copied
        return copies

    def hand_over(self, slot: Slot, copies: list[Any]) -> None:
        """Makes the copies ready on the current stream. The host does not wait."""
        stream = self._torch.cuda.current_stream(self._gpu)
        stream.wait_event(slot.copied)
        for tensor in copies:
            tensor.record_stream(stream)

    def _pin(self, slot: Slot) -> None:
        address = address_of(np.frombuffer(slot.memory, np.uint8))
        status = int(self._torch.cuda.cudart().cudaHostRegister(address, len(slot.memory), _PORTABLE))
        if status == 0:
            slot.unpin = weakref.finalize(slot, _unpin, self._torch, self._gpu, os.getpid(), address, slot.memory)
            slot.unpin.atexit = False
            return
        self.can_pin = False
        # CUDA keeps the error for the next kernel's check, which would raise it in the trainer's code.
        with contextlib.suppress(RuntimeError):
            self._torch.ones(1, device=self.device)
        _native.warn(f"CUDA refuses to pin the ring (error {status}), so copies to the GPU are slower")


@functools.cache
def _copy_stream(torch: Any, gpu: int) -> Any:
    """Loaders share one stream, because torch's allocator caches memory for each stream apart."""
    return torch.cuda.Stream(gpu)


def _unpin(torch: Any, gpu: int, process: int, address: int, memory: Any) -> None:
    """`memory` must stay mapped until here."""
    if os.getpid() == process:
        with torch.cuda.device(gpu):
            _copy_stream(torch, gpu).synchronize()
            torch.cuda.cudart().cudaHostUnregister(address)
