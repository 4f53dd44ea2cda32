"""Writes a batch into a slot: its arrays and tensors as they are, and a pickle of the objects around them."""

from __future__ import annotations

import io
import mmap
import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from .arrays import Values, address_of, axes_in_memory, bytes_of, empty_with_axes, is_dense_on_cpu, values_of

_ALIGNMENT = 64
# An array is NumPy's, a tensor for the loader's device, or a tensor that stays on the CPU.
NUMPY, TENSOR, HOST_TENSOR = range(3)


class Packed(NamedTuple):
    """Where a slot's pickle lies. It is of the list of arrays, and of the pickle of the objects."""

    offset: int
    size: int
    slot_bytes: int


# The trainer's unpickler replaces these three functions.
def array_at(number: int) -> Any:
    raise NotImplementedError


def known_object(number: int) -> Any:
    raise NotImplementedError


def whole_tensor(pickled: bytes) -> Any:
    raise NotImplementedError


def tensor_as(tensor: Any, kind: type, requires_grad: bool, attributes: dict[str, Any]) -> Any:
    tensor = tensor if type(tensor) is kind else tensor.as_subclass(kind)
    vars(tensor).update(attributes)
    return tensor.requires_grad_() if requires_grad else tensor


def sparse_tensor(layout: str, parts: list[Any], shape: Any, is_coalesced: bool, requires_grad: bool) -> Any:
    """torch's own unpickling would add each sparse tensor to a list that only torch.load empties."""
    torch = sys.modules["torch"]
    if layout == "sparse_coo":
        tensor = torch.sparse_coo_tensor(*parts, shape, check_invariants=False)._coalesced_(is_coalesced)
    else:
        place = {"layout": getattr(torch, layout), "device": parts[0].device, "dtype": parts[-1].dtype}
        tensor = torch.sparse_compressed_tensor(*parts, shape, **place, check_invariants=False)
    return tensor.requires_grad_(requires_grad)


def _parts_of_sparse(tensor: Any) -> tuple[Any, ...]:
    layout, plain = str(tensor.layout).removeprefix("torch."), tensor.detach()
    if layout == "sparse_coo":
        parts = [plain._indices(), plain._values()]
    elif layout.endswith("r"):
        parts = [plain.crow_indices(), plain.col_indices(), plain.values()]
    else:
        parts = [plain.ccol_indices(), plain.row_indices(), plain.values()]
    return layout, parts, tuple(tensor.shape), layout == "sparse_coo" and plain.is_coalesced(), tensor.requires_grad


class SlotFile:
    """A slot as its writer sees it. The slot grows in place, so its arrays stay valid, in their older mapping."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.bytes: NDArray[np.uint8] = np.empty(0, np.uint8)
        self.address = 0

    def reserve(self, size: int) -> None:
        if size > len(self.bytes):
            if size > (length := os.fstat(self.fd).st_size):
                length = -(-(size + size // 8) // mmap.PAGESIZE) * mmap.PAGESIZE  # Later batches are often larger.
                os.posix_fallocate(self.fd, 0, length)
            self.bytes = np.frombuffer(mmap.mmap(self.fd, length), np.uint8)
            self.address = address_of(self.bytes)


class Packer:
    """The memory of one batch.

    `known` are objects that the trainer has too, and that are sent as their numbers. Such are the classes of a script,
    which the trainer must get back as its own, and not as copies.
    """

    def __init__(self, slot: SlotFile, known: Sequence[Any]) -> None:
        self._slot, self._used = slot, 0
        self._known = {id(value): number for number, value in enumerate(known)}
        self._mappings: dict[int, NDArray[np.uint8]] = {}  # By address.
        self._tensors: dict[int, Values] = {}  # Arrays that stand for tensors, by id.
        self._on_host: dict[int, Any] = {}
        self._arrays: list[tuple[Any, ...]] = []

    def empty(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        if np.dtype(dtype).hasobject:
            return np.empty(shape, dtype)
        offset = self._allocate(bytes_of(shape, dtype))
        return np.ndarray(shape, dtype, self._slot.bytes.data, offset)

    def as_tensor(self, array: NDArray[Any], torch_dtype: str | None = None) -> Any:
        self._tensors[id(array)] = Values(array, torch_dtype)
        return array

    def values_of(self, value: Any) -> tuple[Values, bool] | None:
        if (values := self._tensors.get(id(value))) is not None:
            return values, True
        values = values_of(value)
        return None if values is None else (values, not isinstance(value, np.ndarray))

    def keep_on_host(self, value: Any) -> None:
        self._on_host[id(value)] = value
        if type(value) is dict:
            for item in value.values():
                self.keep_on_host(item)

    def pack(self, batch: Any) -> Packed:
        return self.write((self._arrays, self.dumps(batch)))

    def dumps(self, value: Any) -> bytes:
        file = io.BytesIO()
        _Pickler(file, self).dump(value)
        return file.getvalue()

    def write(self, value: Any) -> Packed:
        pickled = pickle.dumps(value, 5)
        offset = self._allocate(len(pickled))
        self._slot.bytes.data[offset : offset + len(pickled)] = pickled
        return Packed(offset, len(pickled), len(self._slot.bytes))

    def reduce(self, value: Any) -> Any:
        if (number := self._known.get(id(value))) is not None:
            return known_object, (number,)
        if type(value) is np.ndarray or type(value) is np.memmap:
            if (values := self._tensors.get(id(value))) is not None:
                return self._add_array(values, HOST_TENSOR if id(value) in self._on_host else TENSOR)
            return NotImplemented if value.dtype.hasobject else self._add_array(Values(value), NUMPY)
        torch = sys.modules.get("torch")
        if torch is None:
            return NotImplemented
        if isinstance(value, torch.Tensor):
            return self._reduce_tensor(torch, value)
        # These objects leave some of their tensors on the CPU when they are moved to a GPU, and rely on that.
        if isinstance(value, torch.nn.utils.rnn.PackedSequence):
            self.keep_on_host(value.batch_sizes)
        elif type(value).__module__ == "torch_geometric.data.storage":
            self.keep_on_host(vars(value).get("_slice_dict"))
            self.keep_on_host(vars(value).get("_inc_dict"))
        return NotImplemented

    def _reduce_tensor(self, torch: Any, tensor: Any) -> Any:
        kind = type(tensor)
        if kind is torch.Tensor and not tensor.requires_grad and not vars(tensor) and (values := values_of(tensor)):
            return self._add_array(values, HOST_TENSOR if id(tensor) in self._on_host else TENSOR)
        if kind.__reduce_ex__ is not torch.Tensor.__reduce_ex__:
            return NotImplemented
        wraps_others = kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if is_dense_on_cpu(tensor) and not wraps_others:
            plain = tensor.as_subclass(torch.Tensor).detach()
            return tensor_as, (plain, kind, tensor.requires_grad, vars(tensor))
        if kind is torch.Tensor and str(tensor.layout).startswith("torch.sparse"):
            return sparse_tensor, _parts_of_sparse(tensor)
        return whole_tensor, (cloudpickle.dumps(tensor, 5),)

    def _add_array(self, values: Values, kind: int) -> Any:
        array = values.array
        axes = None if array.flags.c_contiguous else axes_in_memory(array)
        offset = self._offset_of(array) if array.flags.c_contiguous or axes else None
        if offset is None:
            if axes:  # A memory format such as channels_last is preserved.
                array = empty_with_axes(self, array.shape, array.dtype, axes)
            else:
                array = self.empty(array.shape, array.dtype)
            offset = self._used - array.nbytes
            array[...] = values.array
        dtype = array.dtype.str if array.dtype.kind in "biufc" else array.dtype
        self._arrays.append((kind, offset, array.shape, array.strides, dtype, values.torch_dtype))
        return array_at, (len(self._arrays) - 1,)

    def _allocate(self, size: int) -> int:
        offset = -(-self._used // _ALIGNMENT) * _ALIGNMENT
        self._used = offset + size
        self._slot.reserve(self._used + 1)
        self._mappings[self._slot.address] = self._slot.bytes
        return offset

    def _offset_of(self, array: NDArray[Any]) -> int | None:
        if array.flags.owndata:
            return None
        address = address_of(array)
        for start, mapping in self._mappings.items():
            if 0 <= address - start < len(mapping):
                return address - start
        return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, packer: Packer) -> None:
        super().__init__(file, 5)
        self._packer = packer

    def reducer_override(self, value: Any) -> Any:
        reduced = self._packer.reduce(value)
        return super().reducer_override(value) if reduced is NotImplemented else reduced
