"""Makes a batch of what a Packer has written."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import packing
from .arrays import tensor_of
from .gpu import Uploader
from .packing import NUMPY, TENSOR, Packed
from .ring import Ring, Slot

# A smaller array is copied out, so that a user who keeps only each batch's labels does not keep its images too.
_LEAST_LENT_BYTES = 256 << 10
_LEAST_LENT_SHARE = 1 / 64


class Unpacker:
    """Delivers batches as NumPy's arrays if `torch` is None, and else as tensors: on a GPU, pinned, or plain."""

    def __init__(self, ring: Ring, torch: Any, gpu: int, pins: bool) -> None:
        self.ring, self.torch, self.pins = ring, torch, pins
        self.uploader = None if gpu < 0 else Uploader(torch, gpu)


class Arrival:
    """A filled slot. The copies to a GPU start at once, which may be before the batch's turn."""

    def __init__(self, unpacker: Unpacker, slot: Slot, packed: Packed) -> None:
        self._unpacker, self._slot, self._used = unpacker, slot, packed.offset
        self._entries, self._objects = read(slot, packed)
        unpacker.ring.batch_bytes = packed.slot_bytes
        self._bytes = np.frombuffer(slot.memory, np.uint8)  # Every view refers to this array, and so keeps it alive.
        self._copies: list[Any] = []
        if unpacker.uploader is not None:
            sources = [self._tensor(self._view(entry), entry) for entry in self._entries if entry[0] == TENSOR]
            self._copies = unpacker.uploader.start(slot, sources)

    def batch(self, known: Sequence[Any]) -> Any:
        unpacker, uploader = self._unpacker, self._unpacker.uploader
        if uploader is not None:
            uploader.hand_over(self._slot, self._copies)
        copies, arrays, is_lent = iter(self._copies), [], None
        least_lent = max(_LEAST_LENT_BYTES, self._used * _LEAST_LENT_SHARE)
        for entry in self._entries:
            is_tensor = entry[0] != NUMPY
            if uploader is not None and entry[0] == TENSOR:
                arrays.append(next(copies))
            elif unpacker.pins and is_tensor:
                arrays.append(self._tensor(self._view(entry), entry).pin_memory())
            else:
                array = self._view(entry)
                # A pinned slot is never lent: the user's own copy from it might still run when the slot is refilled.
                may_lend = uploader is None and array.nbytes >= least_lent
                if may_lend and is_lent is None:
                    is_lent = unpacker.ring.lend(self._slot, self._bytes)
                if not (may_lend and is_lent):
                    array = array.copy(order="K")
                arrays.append(self._tensor(array, entry) if is_tensor else array)
        return loads(self._objects, known, arrays, None if uploader is None else uploader.device)

    def _view(self, entry: Any) -> Any:
        _, offset, shape, strides, dtype, _ = entry
        return np.ndarray(shape, dtype, self._bytes, offset, strides)

    def _tensor(self, array: Any, entry: Any) -> Any:
        torch_dtype = entry[-1]
        if self._unpacker.torch is not None:
            return tensor_of(self._unpacker.torch, array, torch_dtype)
        if torch_dtype is not None:
            raise ValueError(f"NumPy has no {torch_dtype}; leave out numpy, or give the samples another dtype")
        return array


def read(slot: Slot, packed: Packed) -> Any:
    slot.map(packed.slot_bytes)
    return pickle.loads(slot.memory[packed.offset : packed.offset + packed.size])


def loads(pickled: bytes, known: Sequence[Any], arrays: Sequence[Any] = (), device: Any = None) -> Any:
    unpickler = _Unpickler(io.BytesIO(pickled))
    unpickler.replacements = {
        "array_at": arrays.__getitem__,
        "known_object": known.__getitem__,
        "whole_tensor": pickle.loads if device is None else lambda whole: pickle.loads(whole).to(device),
    }
    return unpickler.load()


class _Unpickler(pickle.Unpickler):
    replacements: dict[str, Any]

    def find_class(self, module: str, name: str) -> Any:
        if module == packing.__name__ and name in self.replacements:
            return self.replacements[name]
        return super().find_class(module, name)
