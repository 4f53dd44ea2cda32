"""How a DataLoader makes its batches, and the processes that make them."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _native
from .._data.wrappers import datasets_within
from .order import Order
from .ranks import count_ranks_on_host, find_ranks

_MOST_PREFETCH = 1024


@dataclass(eq=False, repr=False)
class Renderers:
    """The loader's checked options, the native loader, and the passes that use it. A pickle has only the options."""

    device: str
    image_dtype: str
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
    timeout: float = 0
    transform: Callable[[dict[str, Any]], Any] | None = None
    has_worker_init_fn: bool = False

    def __post_init__(self) -> None:
        self.running: _native.Loader | None = None
        self.passes: weakref.WeakSet[_native.Pass] = weakref.WeakSet()
        self._setting: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderers, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def options(self, order: Order, gpu: int = -1) -> _native.Options:
        options = order.options()
        options.image_dtype = _native.DType[self.image_dtype]
        options.channels_last = self.channels_last
        options.keys = self.keys
        options.gl_direct = self.gl_direct
        if self.launcher is not None:
            options.launcher = self.launcher
        options.set_augment(*self.augment)
        options.set_gpu(gpu)
        gpus = self.render_gpus
        torch = sys.modules.get("torch")
        if self.renderer in ("gl", "cuda") and not gpus and gpu < 0 and torch and torch.cuda.is_initialized():
            gpus = [torch.cuda.current_device()]  # Otherwise every rank would draw on GPU 0.
        workers = 0 if isinstance(self.num_workers, AutomaticWorkers) else max(self.num_workers, 1)
        options.set_renderers(_native.Renderer[self.renderer], workers, gpus)
        if self.prefetch_factor is not None:
            # The native depth also counts the batch that is being waited for.
            options.prefetch_batches = min(self.prefetch_factor + 1, _MOST_PREFETCH)
            options.prefetch_up_to = min(self.prefetch_factor * max(workers, 1) + 1, _MOST_PREFETCH)
        return options

    def start(self, order: Order, gpu: int) -> _native.Loader:
        """Called as each pass begins. The processes are reused, unless the caller forked or its settings changed."""
        if self.has_worker_init_fn and order.own_generators():
            raise ValueError(
                "the perturbation's generator runs in this process and not in a worker, so worker_init_fn cannot "
                "prepare it; leave out worker_init_fn, and seed the generator here"
            )
        for part in datasets_within(order.dataset):
            part._update_perturbation()
        running, setting = self.running, (os.getpid(), gpu, find_ranks(), order.shard, self.prefetch_factor)
        if running is None or self._setting != setting:
            options = self.options(order, gpu)
            options.ranks_on_host = count_ranks_on_host()
            running = _native.Loader.start(order.samples, options, order.weights)
            self.running, self._setting = running, setting
        return running

    def close(self) -> None:
        for live in list(self.passes):
            live._close()
        self.running = None


class AutomaticWorkers(int):
    """Stands for `num_workers=None`. Frameworks need a number there, and pass it back when they copy a loader."""
