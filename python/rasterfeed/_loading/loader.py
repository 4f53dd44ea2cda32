"""DataLoader."""

from __future__ import annotations

import json
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arguments import as_choice, as_count
from .._data.wrappers import unwrap
from .augment import as_augment
from .delivery import as_device_name, as_image_dtype, find_torch, gpu_of
from .iterator import BatchIterator
from .progress import Progress
from .ranks import agree_on_seed, can_talk, find_ranks, guess_ranks_on_host, warn_of_no_shard
from .sampling import Batches, knows_of_ranks, sampler_within

_FIXED = frozenset({"dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "num_workers"})


class DataLoader:
    """Batches of a rasterfeed dataset, as torch's DataLoader would collate l5kit's samples.

    torch's arguments have their place and meaning. Those that tune its worker processes or pin memory have no effect.

    Args:
        num_workers: renderer processes. None is one for each core, and 0 is one.
        seed: decides every epoch's order and augmentation. None draws it from `generator`, or from torch's global one.
        shuffle_window: with shuffle, mixes only this many scenes at a time, for a store larger than memory.
        weights: one for each sample. An epoch then draws len(dataset) samples with replacement.
        shard: this rank's part. "train" gives all ranks as many batches, and "eval" gives each sample once.
        device: takes the image and the float32 keys. "cuda" is torch's current GPU when iteration starts.
        image_dtype: uint8 (0 to 255), or float16, bfloat16 or float32 (0 to 1).
        channels_last: the image's memory format. Its shape stays (batch, channels, height, width).
        keys: gives only these. Without "image", nothing is drawn.
        transform: is called with each batch, on the caller's thread, and its result is given in the batch's place.
        renderer: the bytes are the same for each.
        render_gpus: the CUDA numbers of the GPUs that gl draws on. By default, the trainer's.
        launcher: the folder of a `rasterfeed serve`. By default the loader starts its own renderers.
        gl_direct: lets gl on the trainer's GPU draw straight into that GPU's memory.
        augment: any of mirror, rotate, shift, scale, drop_agents and drop_history: see docs/augmentation.md.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int | None = None,
        collate_fn: None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        shuffle_window: int | None = None,
        weights: ArrayLike | None = None,
        shard: Literal["train", "eval"] | None = None,
        device: Any = None,
        image_dtype: Any = None,
        channels_last: bool = False,
        keys: Iterable[str] | None = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        renderer: Literal["auto", "cpu", "gl"] = "auto",
        render_gpus: Sequence[int] = (),
        launcher: str | os.PathLike[str] | None = None,
        gl_direct: bool = True,
        augment: Mapping[str, float] | None = None,
    ) -> None:
        if collate_fn is not None:
            raise TypeError(
                "rasterfeed.DataLoader builds whole batches, so it takes no collate_fn; "
                "change each batch with transform=, or use torch.utils.data.DataLoader"
            )
        if batch_size is None:
            raise ValueError("batch_size is None; give a size, or read single samples with dataset[i]")
        if batch_sampler is not None and (sampler is not None or batch_size != 1 or drop_last):
            raise ValueError("a batch_sampler makes the batches; leave out sampler, batch_size and drop_last")
        sampled = sampler is not None or batch_sampler is not None
        if sampled and (shuffle or weights is not None or shard is not None):
            raise ValueError("a sampler decides the order and each rank's part; leave out shuffle, weights and shard")
        if shuffle_window is not None and (not shuffle or weights is not None):
            raise ValueError("shuffle_window needs shuffle, and no weights; change those, or leave it out")
        if shard not in (None, "train", "eval"):
            raise ValueError(f'shard is {shard!r}; choose "train" or "eval"')
        if shard == "eval" and weights is not None:
            raise ValueError("an eval shard gives every sample once; leave out weights")
        if not timeout >= 0:
            raise ValueError(f"timeout is {timeout}; give seconds, or 0 for no limit")
        if transform is not None and not callable(transform):
            raise TypeError(f"transform is a {type(transform).__name__}; give a function that takes a batch")

        self.dataset = dataset
        self.batch_size = None if batch_sampler is not None else as_count("batch_size", batch_size, 1)
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.drop_last = bool(drop_last)
        self.num_workers = None if num_workers is None else as_count("num_workers", num_workers)
        self.timeout = float(timeout)
        self.generator = generator
        self.transform = transform

        self._unwrapped: _native.Dataset | None = unwrap(dataset)
        self._running: tuple[object, _native.Loader] | None = None
        self._batches = batch_sampler if sampler is None else Batches(sampler, batch_size, self.drop_last)
        self._shuffle = bool(shuffle)
        self._shuffle_window = 0 if shuffle_window is None else as_count("shuffle_window", shuffle_window, 1)
        self._seed = None if seed is None else as_count("seed", seed, -(2**63), 2**64 - 1) % 2**64
        self._seed_is_agreed = False
        self._weights = _as_weights(weights, len(dataset))
        self._shard = shard
        self._device = as_device_name(device)
        self._image_dtype = as_image_dtype(image_dtype).name
        self._channels_last = bool(channels_last)
        self._keys = _as_keys(keys)
        self._renderer = as_choice("renderer", renderer, _native.Renderer).name
        self._render_gpus = [as_count("a number in render_gpus", gpu) for gpu in render_gpus]
        self._launcher = None if launcher is None else Path(launcher).absolute()
        self._gl_direct = bool(gl_direct)
        self._augment = as_augment(augment)
        order = "sampler" if sampled else "weighted" if len(self._weights) else "shuffled" if shuffle else "in order"
        if self._shuffle_window:
            order = f"shuffled in windows of {self._shuffle_window} scenes"
        self._progress = Progress(order, len(dataset))
        _native.Loader.size_for(self._samples, self._options())  # A mistake is raised at the line that made it.

    def __len__(self) -> int:
        """The batches of a whole epoch, for this rank."""
        batches: Any = self._batches
        return _native.Loader.size_for(self._samples, self._options()) if batches is None else len(batches)

    def __iter__(self) -> BatchIterator:
        if self._shard is None and not knows_of_ranks(self._batches) and find_ranks().world_size > 1:
            warn_of_no_shard()
        return BatchIterator(self, gpu_of(self._device))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and name in self.__dict__:
            raise ValueError(f"a DataLoader's {name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_unwrapped": None, "_running": None}

    def set_epoch(self, epoch: int) -> None:
        """Numbers the next epoch, also for a sampler. A loaded state's place within that same epoch is kept."""
        self._progress.set_epoch(as_count("epoch", epoch, 0, 2**63))
        self._set_sampler_epoch(int(epoch))

    def state_dict(self) -> dict[str, Any]:
        """Plain data that resumes at the first batch which the latest epoch has not given out."""
        self._settle_seed()
        return dict(self._progress.state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The next iteration gives the rest of the saved epoch, or the following epoch if none of it is left."""
        self._progress.load(state_dict)
        if (
            state_dict["position"] > 0
            and not state_dict.get("finished")
            and state_dict.get("sampler_epoch") is not None
        ):
            self._set_sampler_epoch(state_dict["sampler_epoch"])

    def stats(self) -> dict[str, Any]:
        """How fast the feed is and what limits it, as `rasterfeed stats --json` says. Empty before the first epoch."""
        return {} if self._running is None else dict(json.loads(self._running[1].stats()))

    @property
    def _samples(self) -> _native.Dataset:
        if self._unwrapped is None:
            self._unwrapped = unwrap(self.dataset)
        return self._unwrapped

    def _set_sampler_epoch(self, epoch: int) -> None:
        sampler = sampler_within(self._batches)
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)

    def _settle_seed(self) -> None:
        state = self._progress.state
        if self._batches is not None and not any(self._augment):
            return
        is_random = state["order"] != "in order" or any(self._augment)
        is_shared = is_random and self._shard is not None and find_ranks().world_size > 1
        if "seed" not in state:
            draws = is_random and self._seed is None and (can_talk() or not is_shared)
            state["seed"] = _draw_seed(self.generator) if draws else self._seed or 0
        # A look at one batch may have drawn the seed before there were ranks.
        if is_shared and can_talk() and not self._seed_is_agreed:
            state["seed"] = agree_on_seed(state["seed"], state["samples"])
            self._seed_is_agreed = True

    def _options(self, gpu: int = -1) -> _native.Options:
        options = _native.Options()
        options.batch_size = self.batch_size or 1
        options.shuffle = self._shuffle
        options.shuffle_window = self._shuffle_window
        options.drop_last = self.drop_last
        options.image_dtype = _native.DType[self._image_dtype]
        options.channels_last = self._channels_last
        options.keys = self._keys
        options.gl_direct = self._gl_direct
        if self._launcher is not None:
            options.launcher = self._launcher
        if self._shard is not None:
            options.set_shard(_native.ShardMode[self._shard], *find_ranks())
        options.set_augment(*self._augment)
        options.set_gpu(gpu)
        gpus = self._render_gpus
        torch = sys.modules.get("torch")
        if self._renderer == "gl" and not gpus and gpu < 0 and torch and torch.cuda.is_initialized():
            gpus = [torch.cuda.current_device()]  # Else every rank would draw on GPU 0.
        workers = 0 if self.num_workers is None else max(self.num_workers, 1)
        options.set_renderers(_native.Renderer[self._renderer], workers, gpus)
        return options

    def _start(self, gpu: int) -> _native.Loader:
        """Renderers stay from epoch to epoch, unless the process, the GPU or the ranks have changed."""
        setting = os.getpid(), gpu, find_ranks()
        if self._running is None or self._running[0] != setting:
            options = self._options(gpu)
            options.ranks_on_host = guess_ranks_on_host()
            self._running = setting, _native.Loader.start(self._samples, options, self._weights)
        return self._running[1]


def _draw_seed(generator: Any) -> int:
    torch = find_torch()
    if torch is None:
        return secrets.randbits(63)
    device = "cpu" if generator is None else generator.device
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))


def _as_weights(weights: ArrayLike | None, samples: int) -> NDArray[np.float64]:
    if weights is None:
        return np.empty(0)
    array = np.asarray(weights).astype(np.float64)
    if array.shape != (samples,):
        raise ValueError(f"weights has shape {array.shape}, and the dataset has {samples} samples; give one for each")
    return array


def _as_keys(keys: Iterable[str] | None) -> list[str]:
    if keys is None:
        return []
    names = [keys] if isinstance(keys, str) else [str(key) for key in keys]
    if not names:
        raise ValueError("keys is empty; name at least one, or leave it out for all")
    return names
