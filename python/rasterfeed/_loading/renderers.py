"""How a DataLoader makes its batches, and the processes that make them."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _native
from .._data.wrappers import datasets_within
from ..random import ReplayRandomGenerator
from .delivery import find_torch, gpus_for
from .order import Order
from .ranks import count_ranks_on_host, find_ranks
from .workers.batches import WorkerBatches
from .workers.local import LocalBatches
from .workers.pool import Pool
from .workers.ring import Ring
from .workers.snapshot import Snapshot
from .workers.task import Task
from .workers.unpacking import Unpacker

_MOST_PREFETCH = 1024
_MOST_AUTOMATIC_WORKERS = 32


@dataclass(eq=False, repr=False)
class Renderers:
    """The loader's checked options, its processes, and the passes that use those. A pickle has only the options."""

    device: str
    image_dtype: str | None
    numpy: bool
    channels_last: bool
    keys: list[str]
    augment: tuple[float, ...]
    renderer: str
    render_gpus: list[int]
    launcher: Path | None
    gl_direct: bool
    num_workers: int
    prefetch_factor: int | None
    collate_fn: Callable[[Any], Any] | None = None
    is_batched: bool = True
    pin_memory: bool = False
    persistent_workers: bool = False
    forks: bool = False
    timeout: float = 0
    transform: Callable[[Any], Any] | None = None
    worker_init_fn: Callable[[int], None] | None = None

    def __post_init__(self) -> None:
        self.running: _native.Loader | Pool | None = None
        self._snapshot: Snapshot | None = None
        self._local: Unpacker | None = None
        self._host_keys: set[str] = set()
        self.passes: weakref.WeakSet[_native.Pass] = weakref.WeakSet()
        self._setting: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderers, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def options(self, order: Order, gpu: int = -1) -> _native.Options:
        options = order.options()
        options.image_dtype = _native.DType[self.image_dtype or "float32"]
        options.channels_last = self.channels_last
        options.keys = self.keys
        options.gl_direct = self.gl_direct
        if self.launcher is not None:
            options.launcher = self.launcher
        options.set_augment(*self.augment)
        options.set_gpu(gpu)
        gpus = gpus_for(self.renderer, self.render_gpus, gpu)
        workers = 0 if isinstance(self.num_workers, AutomaticWorkers) else max(self.num_workers, 1)
        options.set_renderers(_native.Renderer[self.renderer], workers, gpus)
        if self.prefetch_factor is not None:
            # The native depth also counts the batch that is being waited for.
            options.prefetch_batches = min(self.prefetch_factor + 1, _MOST_PREFETCH)
            options.prefetch_up_to = min(self.prefetch_factor * max(workers, 1) + 1, _MOST_PREFETCH)
        return options

    def start(self, order: Order, gpu: int) -> _native.Loader:
        """Called as each pass begins. The processes are reused, unless the caller forked or its settings changed."""
        if self.worker_init_fn is not None and order.own_generators():
            raise ValueError(
                "the perturbation's generator runs in this process and not in a worker, so worker_init_fn cannot "
                "prepare it; leave out worker_init_fn, and seed the generator here"
            )
        for part in datasets_within(order.dataset):
            part._update_perturbation()
        running, setting = self.running, (os.getpid(), gpu, find_ranks(), order.shard, self.prefetch_factor)
        if not isinstance(running, _native.Loader) or self._setting != setting:
            options = self.options(order, gpu)
            options.ranks_on_host = count_ranks_on_host()
            running = _native.Loader.start(order.samples, options, order.weights)
            self.running, self._setting = running, setting
        return running

    def start_python(self, order: Order, gpu: int) -> WorkerBatches | LocalBatches:
        """Like `start`, for a loader that runs the user's Python. New workers take over if the dataset has changed."""
        task = Task(
            dataset=order.dataset,
            collate_fn=self.collate_fn,
            is_batched=self.is_batched,
            worker_init_fn=self.worker_init_fn,
            has_torch=find_torch() is not None,
            keys=self.keys,
            augment=self.augment,
            image_dtype=self.image_dtype,
            channels_last=self.channels_last,
            host_keys=self._host_keys,
        )
        torch = None if self.numpy else find_torch()
        pins = bool(self.pin_memory and gpu < 0 and torch is not None and torch.cuda.is_available())
        workers = self.num_workers
        if isinstance(workers, AutomaticWorkers):
            workers = min(_native.cores_for_one_of(count_ranks_on_host()), _MOST_AUTOMATIC_WORKERS)
        if (setting := (os.getpid(), gpu, pins, workers)) != self._setting:
            self.running = self._snapshot = self._local = None
            self._setting = setting
        if workers == 0:
            self._local = self._local or Unpacker(Ring(1), torch, gpu, pins)
            return LocalBatches(task, self._local)
        if any(isinstance(generator, ReplayRandomGenerator) for generator in order.own_generators()):
            raise ValueError("each worker would replay the ReplayRandomGenerator's same values; give num_workers=0")
        if not isinstance(self.running, Pool):
            self.running = Pool(workers, torch, gpu, pins)
        if self._snapshot is None or not self.persistent_workers:
            self._snapshot = Snapshot(task, None) if self.forks else Snapshot.of(task, self._snapshot)
        return WorkerBatches(self.running, self._snapshot, 2 if self.prefetch_factor is None else self.prefetch_factor)

    def close(self) -> None:
        for live in list(self.passes):
            live._close()
        running, self.running, self._snapshot, self._local = self.running, None, None, None
        if isinstance(running, Pool):
            running.close()


class AutomaticWorkers(int):
    """Stands for `num_workers=None`. Frameworks need a number there, and pass it back when they copy a loader."""
