"""Pickles whatever a dataset may hold, for a process that has not run the user's script."""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import functools
import importlib
import operator
import os
import re
import sys
import threading
import types
import warnings
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

import cloudpickle
import numpy as np

from ..._cached_functions import CACHED_FUNCTION, reduce_cached
from ..._data.datasets import Dataset
from .arrays import address_of, is_dense_on_cpu

ADVICE = 'give the DataLoader multiprocessing_context="fork" or num_workers=0'
_LOCKS = type(threading.Lock()), type(threading.RLock())
# The files behind torch's `share_memory_()` and multiprocessing's RawValue and RawArray. They are deleted, but open.
_SHARED_MEMORY = re.compile(r".*/(torch_\d|pym-\d)[^/]* \(deleted\)")


class Unsent:
    """Stands in a worker for an object that cannot be pickled. Many datasets hold one and never use it for a sample."""

    def __init__(self, problem: str) -> None:
        self._problem = problem

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(self._problem)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> NoReturn:
        found = [value for value in (*args, *(kwargs or {}).values()) if isinstance(value, cls)]
        raise TypeError(found[0]._problem if found else f"a tensor could not be sent to the workers; {ADVICE}")

    __call__ = __getitem__ = __setitem__ = __iter__ = __next__ = __len__ = __contains__ = _refuse
    __enter__ = __exit__ = __array__ = __index__ = __float__ = __add__ = __sub__ = __mul__ = __matmul__ = _refuse


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: BinaryIO, buffer_callback: Callable[[Any], bool] | None = None) -> None:
        super().__init__(file, 5, buffer_callback=buffer_callback)
        self.by_value: list[Any] = []
        """The classes and functions that no other process can import."""
        self.datasets: list[Dataset] = []
        self._storages: dict[int, Any] = {}
        self._files: dict[tuple[str, bool], _MappedFile] = {}
        self._checked_modules = {"__main__", "builtins"}
        self._registered = contextlib.ExitStack()
        # After `from random import choice`, a pickle would hold a copy of the generator, which nothing seeds.
        names = [name for name in ("random", "numpy", "torch") if sys.modules.get(name)]
        self._global_generators = {id(_global_generator(name)): name for name in names}

    def dump_with_classes(self, value: Any) -> None:
        """Writes three pickles: the value, and which of its objects are in `by_value` and in `datasets`."""
        with self._registered:
            self.dump(value)
            self.dump(list(self.by_value))
            self.dump(list(self.datasets))

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, type) and value.__base__ is ctypes.Array:  # No module has such a class by its name.
            return operator.mul, (value._type_, value._length_)
        if issubclass(kind, (ctypes._SimpleCData, ctypes.Array, ctypes.Structure)) and hasattr(value, "_wrapper"):
            return _ctypes_over, (kind, np.frombuffer(value, np.uint8))  # multiprocessing has made it.
        if issubclass(kind, (type, types.FunctionType)):
            self._check_module(getattr(value, "__module__", None))
            reduced = super().reducer_override(value)
            if reduced is not NotImplemented:
                self.by_value.append(value)
            return reduced
        if kind is np.ndarray or kind is np.memmap:
            return self._reduce_array(value)
        if (name := self._global_generators.get(id(value))) is not None:
            return _global_generator, (name,)
        if kind in _LOCKS:
            return _new_lock, (kind is _LOCKS[1],)
        if kind is threading.local:
            return threading.local, ()
        if kind is CACHED_FUNCTION and value.__module__ == "__main__":  # It would be pickled as its name.
            return reduce_cached(value)
        if kind is types.ModuleType:
            self._check_module(value.__name__)
        elif issubclass(kind, Dataset):
            self.datasets.append(value)
        elif (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
            if value.device.type not in ("cpu", "meta"):
                problem = f"the dataset holds a tensor on {value.device}, and workers use no GPU"
                return Unsent, (f"{problem}; move it to the CPU, or give the DataLoader num_workers=0",)
            if kind is torch.Tensor and is_dense_on_cpu(value) and value.numel() > 0 and _is_only_values(value):
                return self._reduce_tensor(value)
        try:
            reducer = self.dispatch_table.get(kind)
            return value.__reduce_ex__(5) if reducer is None else reducer(value)
        except (MemoryError, RecursionError):
            raise
        except Exception as error:
            problem = f"the dataset's {kind.__module__}.{kind.__qualname__} could not be sent to the workers ({error})"
            return Unsent, (f"{problem}; create it at its first use or in worker_init_fn, or {ADVICE}",)

    def _check_module(self, name: Any) -> None:
        """Sends a module's code itself if its name would not lead another process to it, as with a loaded file."""
        if not isinstance(name, str) or name in self._checked_modules or name not in sys.modules:
            return
        self._checked_modules.add(name)
        top = name.partition(".")[0]
        is_found = any(finder.find_spec(top, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
        if not is_found and name not in cloudpickle.list_registry_pickle_by_value():
            with contextlib.suppress(ValueError):
                module = sys.modules[name]
                cloudpickle.register_pickle_by_value(module)
                self._registered.callback(cloudpickle.unregister_pickle_by_value, module)

    def _reduce_tensor(self, tensor: Any) -> Any:
        """torch's own pickle would copy a storage once for each of its views, and for each worker."""
        storage = tensor.untyped_storage()
        if (raw := self._storages.get(storage.data_ptr())) is None or len(raw) < storage.nbytes():
            raw = self._storages[storage.data_ptr()] = np.asarray(_StorageBytes(storage))
        return _tensor_over, (raw, tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset())

    def _reduce_array(self, array: Any) -> Any:
        """An array in a mapped file is sent as its place there.

        The file may be larger than the memory, or the trainer may write to it while the workers run.
        """
        if array.flags.owndata or array.size == 0 or array.dtype.hasobject:
            return NotImplemented
        address = address_of(array)
        at = bisect.bisect(self._shared_mappings, (address + 1,)) - 1
        if at < 0 or address >= self._shared_mappings[at][1]:
            return NotImplemented
        start, _, offset, path, is_writable = self._shared_mappings[at]
        file = self._files.setdefault((path, is_writable), _MappedFile(path, is_writable))
        return _array_in_file, (type(array), array.shape, array.dtype, file, offset + address - start, array.strides)

    @functools.cached_property
    def _shared_mappings(self) -> list[tuple[int, int, int, str, bool]]:
        """Reading the kernel's list also finds the plain arrays and tensors that are views of a numpy.memmap."""
        mappings = []
        with open("/proc/self/maps", "rb") as lines:
            for line in lines:
                span, mode, offset, *rest = os.fsdecode(line).rstrip("\n").split(maxsplit=5)
                if mode[3] != "s" or len(rest) < 3:
                    continue
                path = self._open_files.get(rest[2], "") if _SHARED_MEMORY.fullmatch(rest[2]) else rest[2]
                if os.path.isfile(path):
                    start, end = (int(number, 16) for number in span.split("-"))
                    mappings.append((start, end, int(offset, 16), path, mode[1] == "w"))
        return mappings

    @functools.cached_property
    def _open_files(self) -> dict[str, str]:
        """For each file that this process has open, a path by which another process can open it too."""
        paths: dict[str, str] = {}
        for entry in os.scandir(f"/proc/{os.getpid()}/fd"):
            with contextlib.suppress(OSError):  # Another thread has closed it.
                paths.setdefault(os.readlink(entry.path), entry.path)
        return paths


class _MappedFile:
    def __init__(self, path: str, is_writable: bool) -> None:
        # With the inode, another file at the same path counts as a change of the dataset.
        self._arguments = path, "r+" if is_writable else "r", os.stat(path).st_ino

    def __reduce__(self) -> Any:
        return _map_file, self._arguments


def _map_file(path: str, mode: Any, inode: int) -> Any:
    if os.stat(path).st_ino != inode:
        raise RuntimeError(f"{path} is no longer the file that the dataset has mapped; close the loader, and go on")
    return np.memmap(path, np.uint8, mode)


class _StorageBytes:
    """Shows a storage to NumPy. Tensor.numpy() would forbid the trainer to resize that storage ever after."""

    def __init__(self, storage: Any) -> None:
        self._storage = storage
        self.__array_interface__ = dict(
            version=3, typestr="|u1", shape=(storage.nbytes(),), data=(storage.data_ptr(), False)
        )


def _is_only_values(tensor: Any) -> bool:
    return not (tensor.requires_grad or tensor.is_conj() or tensor.is_neg() or vars(tensor))


def _tensor_over(raw: Any, dtype: Any, shape: Any, strides: Any, offset: int) -> Any:
    torch = sys.modules["torch"]
    with contextlib.nullcontext() if raw.flags.writeable else warnings.catch_warnings():
        if not raw.flags.writeable:
            warnings.simplefilter("ignore")  # The trainer has had torch's warning about this read-only file.
        storage = torch.from_numpy(raw).untyped_storage()
    return torch.empty(0, dtype=dtype).set_(storage, offset, shape, strides)


def _global_generator(name: str) -> Any:
    module = importlib.import_module("numpy.random" if name == "numpy" else name)
    return module.default_generator if name == "torch" else module.shuffle.__self__


def _array_in_file(kind: Any, shape: Any, dtype: Any, file: Any, offset: int, strides: Any) -> Any:
    return np.ndarray(shape, dtype, file, offset, strides).view(kind)


def _ctypes_over(kind: Any, raw: Any) -> Any:
    return kind.from_buffer(raw)


def _new_lock(is_reentrant: bool) -> Any:
    return threading.RLock() if is_reentrant else threading.Lock()
