"""Where batches go: NumPy arrays, or torch's tensors on the CPU or a GPU."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

from .. import _native
from .._arguments import as_choice


@functools.cache
def find_torch() -> Any:
    """The torch module, or None if it is not installed. A broken torch raises, rather than change the batches' type."""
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


def as_numpy_switch(numpy: bool, device_name: str, dtype_name: str) -> bool:
    if numpy and (device_name.startswith("cuda") or dtype_name == "bfloat16"):
        raise ValueError("NumPy has no GPU arrays and no bfloat16; leave out numpy, or device and image_dtype")
    return bool(numpy)


def as_keys(keys: Iterable[str] | None) -> list[str]:
    if keys is None:
        return []
    names = [keys] if isinstance(keys, str) else [str(key) for key in keys]
    if not names:
        raise ValueError("keys is empty; name at least one, or leave it out for all")
    return names


def gpu_of(device_name: str) -> int:
    """The CUDA number that the name means at this moment, or -1 for the CPU."""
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


def gpus_for(renderer: str, render_gpus: list[int], gpu: int) -> list[int]:
    """The GPUs to draw on, if batches go to `gpu`. Empty means that one, or else GPU 0."""
    torch = sys.modules.get("torch")
    if renderer in ("gl", "cuda") and not render_gpus and gpu < 0 and torch and torch.cuda.is_initialized():
        return [torch.cuda.current_device()]  # Otherwise every rank would draw on GPU 0.
    return render_gpus


class Delivery:
    """Delivers a pass's batches to one device. The torch functions are looked up once, not for each batch."""

    def __init__(self, gpu: int, numpy: bool = False) -> None:
        torch: Any = None if numpy else find_torch()
        self.gpu = gpu
        self._from_dlpack = None if torch is None else torch.utils.dlpack.from_dlpack
        self._allocate = None if gpu < 0 else _allocator_for(gpu)
        self._current_stream = None if gpu < 0 else torch.cuda.current_stream

    def native_arguments(self) -> tuple[Any, Any, int]:
        """What the native code needs for one batch: how to make tensors on the CPU and on the GPU, and the stream."""
        stream = 0 if self._current_stream is None else self._current_stream(self.gpu).cuda_stream
        return self._from_dlpack, self._allocate, stream


@functools.cache
def _allocator_for(gpu: int) -> Callable[[str, list[int], list[int]], Any]:
    torch = find_torch()
    device = torch.device("cuda", gpu)
    return lambda dtype, shape, strides: torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device=device)
