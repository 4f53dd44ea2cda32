"""A task as it is at the start of an epoch, in a file in memory from which the launcher loads it."""

from __future__ import annotations

import contextlib
import io
import itertools
import mmap
import multiprocessing
import os
import pickle
import struct
import sys
import warnings
import weakref
from typing import Any, NamedTuple

from ... import _native
from .module_values import module_values, restore_module_values
from .sendable import ADVICE, Pickler
from .task import Task

_ONE_THREAD = ["OMP", "MKL", "OPENBLAS", "BLIS", "NUMEXPR", "NUMBA"]
_BINDINGS = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"
_LEAST_SHARED_BYTES = 4096
_ALIGNMENT = 64
_CHUNK = 96 << 10  # A larger one would be allocated with mmap, and cost page faults.
_numbers = itertools.count()


def worker_environment() -> dict[str, str]:
    """Workers see no GPU, use one thread each, and hash strings alike in every run."""
    environment = {name: value for name, value in os.environ.items() if name not in _BINDINGS}
    environment.update({f"{name}_NUM_THREADS": "1" for name in _ONE_THREAD}, CUDA_VISIBLE_DEVICES="")
    if not environment.get("PYTHONHASHSEED", "").isdigit():
        environment["PYTHONHASHSEED"] = "0"
    return environment


class Loaded(NamedTuple):
    task: Task
    known: list[Any]
    default_dtype: str | None = None


class Snapshot:
    """The file holds a header, the modules' values, the pickle, and the large arrays, which all workers share."""

    def __init__(self, task: Task, pickled: tuple[list[Any], list[Any]] | None) -> None:
        """Without `pickled`, the launcher must be a fork of this process, which has the task already."""
        self.number, self.task = next(_numbers), task
        self.fd: int | None = None
        self.known: list[Any] = []
        if pickled is None:
            return
        parts, self.known = pickled
        self.fd = _native.anonymous_memory("rasterfeed-dataset", 0)
        weakref.finalize(self, os.close, self.fd).atexit = False
        with open(self.fd, "wb", closefd=False) as file:
            for offset, part in _laid_out(parts):
                file.seek(offset)
                file.write(part)

    @staticmethod
    def of(task: Task, earlier: Snapshot | None) -> Snapshot:
        """Returns `earlier` if nothing has changed since, so that its workers stay."""
        parts, known = _pickled(task)
        return earlier if earlier is not None and earlier._holds(parts) else Snapshot(task, (parts, known))

    def _holds(self, parts: list[Any]) -> bool:
        return self.fd is not None and all(
            os.pread(self.fd, min(_CHUNK, len(part) - at), offset + at).startswith(memoryview(part)[at : at + _CHUNK])
            for offset, part in _laid_out(parts)
            for at in range(0, len(part), _CHUNK)
        )


def load(fd: int) -> Loaded:
    memory = memoryview(mmap.mmap(fd, 0, access=mmap.ACCESS_COPY))
    (count,) = struct.unpack_from("Q", memory)
    places = struct.unpack_from(f"{2 * count}Q", memory, 8)
    header, modules, body, *buffers = (
        memory[offset : offset + size] for offset, size in zip(places[::2], places[1::2])
    )
    sys.path[:], sys.argv[:], folder, environment, key, filters, default_dtype = pickle.loads(header)
    if folder is not None:
        os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.current_process().authkey = key  # A Manager's proxies need it.
    for action, message, category, module, line in reversed(filters):
        warnings.filterwarnings(
            action, getattr(message, "pattern", ""), category, getattr(module, "pattern", module or ""), line
        )
    unpickler = pickle.Unpickler(io.BytesIO(body), buffers=buffers)
    (task, collators), known, datasets = unpickler.load(), unpickler.load(), unpickler.load()
    restore_module_values(pickle.loads(modules))
    if collators:
        sys.modules["torch.utils.data._utils.collate"].default_collate_fn_map.update(collators[1])
    for dataset in datasets:
        with contextlib.suppress(Exception):  # If a sample needs this dataset, it gets the error.
            dataset._samples  # noqa: B018  This opens the dataset once, for all workers.
    return Loaded(task, known, default_dtype)


def _pickled(task: Task) -> tuple[list[Any], list[Any]]:
    buffers: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if len(raw := buffer.raw()) >= _LEAST_SHARED_BYTES:
            buffers.append(raw)
        return len(raw) < _LEAST_SHARED_BYTES

    body = io.BytesIO()
    pickler = Pickler(body, stays_in_pickle)
    try:
        pickler.dump_with_classes((task, _users_collators()))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(f"the dataset or collate_fn cannot be sent to the workers ({error}); {ADVICE}") from error
    return [pickle.dumps(_surroundings()), pickle.dumps(module_values()), body.getvalue(), *buffers], pickler.by_value


def _surroundings() -> tuple[Any, ...]:
    """The settings of this process that commonly decide what a dataset does."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        folder = None
    torch, key = sys.modules.get("torch"), bytes(multiprocessing.current_process().authkey)
    filters = [entry for entry in warnings.filters if entry[0] == "ignore" and entry[2].__module__ == "builtins"]
    default_dtype = torch and str(torch.get_default_dtype()).removeprefix("torch.")
    return list(map(str, sys.path)), sys.argv, folder, worker_environment(), key, filters, default_dtype


def _users_collators() -> Any:
    """The types that the user has taught to torch's default_collate, after the module that must be imported first."""
    module = sys.modules.get("torch.utils.data._utils.collate")
    entries = getattr(module, "default_collate_fn_map", {}).items()
    added = {kind: function for kind, function in entries if sys.modules.get(function.__module__) is not module}
    return (module, added) if added else None


def _laid_out(parts: list[Any]) -> list[tuple[int, Any]]:
    """The parts with their offsets, after a table of those."""
    offset, places = 8 + 16 * len(parts), []
    for part in parts:
        offset = -(-offset // _ALIGNMENT) * _ALIGNMENT
        places += [offset, len(part)]
        offset += len(part)
    return [(0, struct.pack(f"{len(places) + 1}Q", len(parts), *places)), *zip(places[::2], parts)]
