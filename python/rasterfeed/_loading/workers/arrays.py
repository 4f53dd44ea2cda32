"""NumPy's arrays as the common form of arrays and tensors."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

_INTEGERS = {1: "int8", 2: "int16", 4: "int32", 8: "int64"}
_IN_BOTH = frozenset(
    ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex64", "complex128"]
)


class Values(NamedTuple):
    array: NDArray[Any]
    torch_dtype: str | None = None
    """For a dtype that NumPy lacks, such as bfloat16. `array` then holds its bits as integers."""


class Memory(Protocol):
    """Where a batch's arrays are made: a slot of the ring, or the heap."""

    def empty(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]: ...

    def as_tensor(self, array: NDArray[Any], torch_dtype: str | None = None) -> Any:
        """What stands in a batch for the tensor with these values."""

    def values_of(self, value: Any) -> tuple[Values, bool] | None:
        """The values of an array or tensor in a batch, and whether it is a tensor."""

    def keep_on_host(self, value: Any) -> None: ...


def values_of(value: Any) -> Values | None:
    """A view of an array of numbers, or of an ordinary CPU tensor. None for anything else."""
    if type(value) is np.ndarray or type(value) is np.memmap:
        return Values(value) if fits_torch(value.dtype) else None
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not torch.Tensor or not is_dense_on_cpu(value):
        return None
    if value.requires_grad or value.is_conj() or value.is_neg():
        value = value.detach().resolve_conj().resolve_neg()
    name = str(value.dtype).removeprefix("torch.")
    if name in _IN_BOTH:
        return Values(value.numpy())
    return Values(value.view(getattr(torch, _INTEGERS[value.element_size()])).numpy(), name)


def tensor_of(torch: Any, array: NDArray[Any], torch_dtype: str | None) -> Any:
    tensor = torch.from_numpy(array)
    return tensor if torch_dtype is None else tensor.view(getattr(torch, torch_dtype))


def fits_torch(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "?bBhHiIlLqQefdFD" and dtype.isnative


def is_dense_on_cpu(tensor: Any) -> bool:
    is_strided = tensor.layout is sys.modules["torch"].strided
    return bool(is_strided and tensor.device.type == "cpu" and not tensor.is_quantized and not tensor.is_nested)


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def axes_in_memory(array: NDArray[Any]) -> list[int] | None:
    """The order of the axes in which an array without gaps is contiguous. None for an array with gaps or overlaps."""
    axes = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    return axes if array.transpose(axes).flags.c_contiguous else None


def empty_with_axes(memory: Memory, shape: tuple[int, ...], dtype: Any, axes: list[int]) -> NDArray[Any]:
    """An array of this shape, whose axes lie in memory in this order."""
    array = memory.empty(tuple(shape[axis] for axis in axes), dtype)
    return array.transpose(sorted(range(len(axes)), key=axes.__getitem__))


def bytes_of(shape: tuple[int, ...], dtype: Any) -> int:
    return int(math.prod(shape)) * int(np.dtype(dtype).itemsize)
