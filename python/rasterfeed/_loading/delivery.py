"""Where batches go: NumPy arrays, or torch's tensors on the CPU or a GPU."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arguments import as_choice


@functools.cache
def find_torch() -> Any:
    """The module, or None where it is not installed. A broken torch raises, rather than change the batches' type."""
    return importlib.import_module("torch") if importlib.util.find_spec("torch") else None


def as_image_dtype(dtype: Any) -> _native.DType:
    name = "float32" if dtype is None else getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    choice = as_choice("image_dtype", name, _native.DType)
    if choice is _native.DType.bfloat16 and find_torch() is None:
        raise ValueError("NumPy has no bfloat16; install torch, or choose another image_dtype")
    return choice


def as_device_name(device: Any) -> str:
    name = "cpu" if device is None else f"cuda:{device}" if isinstance(device, int) else str(device)
    if not re.fullmatch(r"cpu(:0)?|cuda(:[0-9]{1,3})?", name):
        raise ValueError(f"device is {name!r}; write cpu, cuda or cuda:N")
    if name.startswith("cuda") and find_torch() is None:
        raise ValueError(f"batches on {name} are torch's tensors; install torch, or use the device cpu")
    return name


def gpu_of(device_name: str) -> int:
    """Its CUDA number at this moment, or -1."""
    if device_name.startswith("cpu"):
        return -1
    cuda = find_torch().cuda
    if not cuda.is_available():
        raise RuntimeError(f"torch cannot use {device_name}; check nvidia-smi and torch's build, or use the device cpu")
    cuda.init()  # In a forked child this raises, with torch's advice.
    gpu = int(cuda.current_device() if device_name == "cuda" else device_name.removeprefix("cuda:"))
    if gpu >= cuda.device_count():
        raise ValueError(f"there is no {device_name}: CUDA sees {cuda.device_count()} GPUs, numbered from 0")
    return gpu


def next_batch(
    epoch: _native.Epoch,
    next_indices: Callable[[], NDArray[np.int64] | None] | None,
    gpu: int,
    timeout: float,
) -> dict[str, Any] | None:
    torch = find_torch()
    on_gpu: dict[str, Any] = {}

    def allocate(key: str, dtype: _native.DType, shape: list[int], strides: list[int]) -> int:
        on_gpu[key] = torch.empty_strided(shape, strides, dtype=getattr(torch, dtype.name), device=f"cuda:{gpu}")
        return int(on_gpu[key].data_ptr())

    batch = epoch.next(next_indices, allocate, torch.cuda.current_stream(gpu).cuda_stream if gpu >= 0 else 0, timeout)
    if batch is None or torch is None:
        return batch
    tensors = {key: on_gpu[key] if array is None else torch.from_numpy(array) for key, array in batch.items()}
    if "image" in tensors and tensors["image"].dtype == torch.int16:  # NumPy carries bfloat16 as this.
        tensors["image"] = tensors["image"].view(torch.bfloat16)
    return tensors
