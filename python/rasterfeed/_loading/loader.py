"""DataLoader."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arguments import as_choice, as_count
from .._data.wrappers import datasets_within
from .accelerate import CopiedAttribute, NumberedBatches
from .augment import as_augment
from .delivery import as_device_name, as_image_dtype, as_keys, as_numpy_switch, find_torch, gpu_of
from .iterator import BatchIterator
from .lightning import OrderArguments, after_rebuild, batch_sampler_of, is_being_rebuilt, stand_in_for, torch_class
from .order import Order
from .ranks import count_ranks_on_host, find_ranks, warn_of_no_shard
from .renderers import AutomaticWorkers, Renderers
from .sampling import Batches, knows_of_ranks

if TYPE_CHECKING:
    _TorchLoader = object
else:
    _TorchLoader = torch_class("DataLoader")

_Self = TypeVar("_Self", bound="DataLoader")
_FIXED = frozenset({"dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "num_workers"})
_MOST_PREFETCH = 1024


class DataLoader(_TorchLoader):
    """Batches of a rasterfeed dataset, as torch's DataLoader would collate l5kit's samples.

    torch's arguments have their place and meaning. Those that tune its worker processes or pin memory have no effect.
    Where torch is installed this is a subclass of its DataLoader, for the sake of trainer frameworks.

    Args:
        num_workers: renderer processes. None is one for each core, and 0 is one.
        prefetch_factor: at least this many batches are drawn ahead, and at most this many for each of `num_workers`.
        seed: decides every epoch's order and augmentation. None draws it from `generator`, or from torch's global one.
        shuffle_window: with shuffle, mixes only this many scenes at a time, for a store larger than memory.
        weights: one for each sample. An epoch then draws len(dataset) samples with replacement.
        shard: this rank's part. "train" gives all ranks as many batches, and "eval" gives each sample once.
        device: takes the image and the float32 and bool keys. "cuda" is torch's current GPU when iteration starts.
        image_dtype: uint8 (0 to 255), or float16, bfloat16 or float32 (0 to 1).
        channels_last: the image's memory format. Its shape stays (batch, channels, height, width).
        keys: gives only these. Without "image", nothing is drawn.
        transform: is called with each batch, on the caller's thread, and its result is given in the batch's place.
        renderer: the bytes are the same for each.
        render_gpus: the CUDA numbers of the GPUs that gl draws on. By default, the trainer's.
        launcher: the folder of a `rasterfeed serve`. By default the loader starts its own renderers.
        gl_direct: lets gl on the trainer's GPU draw straight into that GPU's memory.
        augment: any of mirror, rotate, shift, scale, drop_agents and drop_history: see docs/augmentation.md.
        numpy: gives NumPy's arrays also where torch is installed, as JAX and TensorFlow want them.
    """

    _numpy = False  # A pickle of an earlier release lacks it.
    dataset = CopiedAttribute()
    batch_sampler = CopiedAttribute()
    collate_fn = CopiedAttribute()
    num_workers = CopiedAttribute()
    prefetch_factor = CopiedAttribute()
    persistent_workers = CopiedAttribute()
    multiprocessing_context = CopiedAttribute()
    pin_memory = CopiedAttribute()
    timeout = CopiedAttribute()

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
        renderer: Literal["auto", "cpu", "gl", "cuda"] = "auto",
        render_gpus: Sequence[int] = (),
        launcher: str | os.PathLike[str] | None = None,
        gl_direct: bool = True,
        augment: Mapping[str, float] | None = None,
        numpy: bool = False,
    ) -> None:
        if collate_fn is not None:
            raise TypeError(
                "rasterfeed.DataLoader builds whole batches, so it takes no collate_fn; "
                "change each batch with transform=, or use torch.utils.data.DataLoader"
            )
        if is_being_rebuilt():
            given = OrderArguments(shuffle, sampler, shuffle_window, weights, shard)
            shuffle, sampler, shuffle_window, weights, shard = after_rebuild(given, seed)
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

        self._device = as_device_name(device)
        self._image_dtype = as_image_dtype(image_dtype).name
        self._numpy = as_numpy_switch(numpy, self._device, self._image_dtype)
        self._channels_last = bool(channels_last)
        self._keys = as_keys(keys)
        self._renderer = as_choice("renderer", renderer, _native.Renderer).name
        self._render_gpus = [as_count("a number in render_gpus", gpu) for gpu in render_gpus]
        self._launcher = None if launcher is None else Path(launcher).absolute()
        self._gl_direct = bool(gl_direct)
        self._augment = as_augment(augment)
        self._renderers = Renderers()
        size = as_count("batch_size", batch_size, 1)
        self._order = order = Order(
            dataset=dataset,
            batch_size=size,
            drop_last=bool(drop_last),
            shuffle=bool(shuffle),
            shuffle_window=0 if shuffle_window is None else as_count("shuffle_window", shuffle_window, 1),
            weights=_as_weights(weights, len(dataset)),
            shard=shard,
            sampled_batches=batch_sampler if sampler is None else Batches(sampler, size, bool(drop_last)),
            seed=None if seed is None else as_count("seed", seed, -(2**63), 2**64 - 1) % 2**64,
            generator=generator,
            augments=any(self._augment),
        )

        self.dataset = dataset
        self.batch_size = None if batch_sampler is not None else size
        self.drop_last = order.drop_last
        self.sampler = stand_in_for(order) if sampler is None else sampler
        self.batch_sampler = (
            batch_sampler_of(self.sampler, size, self.drop_last) if batch_sampler is None else batch_sampler
        )
        self._numbered_batches = NumberedBatches(order, self.sampler)
        self.num_workers = _as_workers(num_workers)
        self.prefetch_factor = None if prefetch_factor is None else as_count("prefetch_factor", prefetch_factor)
        self.timeout = float(timeout)
        self.generator = generator
        self.transform = transform
        # These are only for show, and for Lightning, which builds a loader again from its public attributes.
        vars(self).update(
            collate_fn=None,
            pin_memory=pin_memory,
            worker_init_fn=worker_init_fn,
            persistent_workers=persistent_workers,
            seed=order.seed,
            shuffle_window=shuffle_window,
            weights=None if weights is None else order.weights,
            shard=shard,
            device=device,
            image_dtype=self._image_dtype,
            channels_last=self._channels_last,
            keys=self._keys or None,
            renderer=self._renderer,
            render_gpus=self._render_gpus,
            launcher=self._launcher,
            gl_direct=self._gl_direct,
            augment=None if augment is None else dict(augment),
            numpy=self._numpy,
        )
        _native.Loader.size_for(order.samples, self._options())  # A mistake is raised at the line that made it.

    def __len__(self) -> int:
        """The batches of a whole epoch, for this rank."""
        return self._order.count_batches()

    def __repr__(self) -> str:
        order = self._order
        kind = "a sampler's order" if order.sampled_batches is not None else "order"
        how = "weighted" if len(order.weights) else "shuffled" if order.shuffle else f"in {kind}"
        size = "" if self.batch_size is None else f" of {self.batch_size}"
        shard = "" if order.shard is None else f", sharded for {order.shard}"
        arrays = "NumPy's arrays" if self._numpy or find_torch() is None else f"tensors on {self._device}"
        return f"<DataLoader: batches{size}, {how}{shard}, as {arrays}, of {self.dataset!r}>"

    def __iter__(self) -> BatchIterator:
        order = self._order
        if order.shard is None and not knows_of_ranks(order.sampled_batches) and find_ranks().world_size > 1:
            warn_of_no_shard()
        iterator = BatchIterator(self, gpu_of(self._device))
        self._renderers.passes.add(iterator)
        return iterator

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and name in self.__dict__:
            raise ValueError(f"a DataLoader's {name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the renderers and any pass under way. Batches and the state stay, and a later pass starts anew."""
        self._renderers.close()

    def set_epoch(self, epoch: int) -> None:
        """Numbers the next epoch, also for a sampler. A loaded state's place within that same epoch is kept."""
        self._order.set_epoch(epoch)
        self._order.user_chose_place = True

    def state_dict(self) -> dict[str, Any]:
        """Plain data that resumes at the first batch which the latest epoch has not given out."""
        return self._order.save()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The next iteration gives the rest of the saved epoch, or the following epoch if none of it is left.

        Raises ValueError if the state is of other samples, other weights or another kind of order.
        """
        self._order.load(state_dict)

    def stats(self) -> dict[str, Any]:
        """How fast the feed is and what limits it, as `rasterfeed stats --json` says. Empty while no renderer runs."""
        running = self._renderers.running
        return {} if running is None else dict(json.loads(running.stats()))

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate's `prepare` reads this. It must not divide the samples once more where the loader does."""
        sampler_divides = knows_of_ranks(self._order.sampled_batches) and find_ranks().world_size > 1
        return self._order.shard is not None or sampler_divides

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, prepared: bool) -> None:
        """`prepare` sets this on a loader that it returns as it is, and whose batches it therefore does not move."""
        device = sys.modules["accelerate"].PartialState().device
        if vars(self)["device"] is None and not self._numpy and device.type == "cuda":
            self._device = as_device_name(device)

    def _options(self, gpu: int = -1) -> _native.Options:
        options = self._order.options()
        options.image_dtype = _native.DType[self._image_dtype]
        options.channels_last = self._channels_last
        options.keys = self._keys
        options.gl_direct = self._gl_direct
        if self._launcher is not None:
            options.launcher = self._launcher
        options.set_augment(*self._augment)
        options.set_gpu(gpu)
        gpus = self._render_gpus
        torch = sys.modules.get("torch")
        if self._renderer in ("gl", "cuda") and not gpus and gpu < 0 and torch and torch.cuda.is_initialized():
            gpus = [torch.cuda.current_device()]  # Otherwise every rank would draw on GPU 0.
        workers = 0 if isinstance(self.num_workers, AutomaticWorkers) else max(self.num_workers, 1)
        options.set_renderers(_native.Renderer[self._renderer], workers, gpus)
        if self.prefetch_factor is not None:
            # The native depth also counts the batch that is being waited for.
            options.prefetch_batches = min(self.prefetch_factor + 1, _MOST_PREFETCH)
            options.prefetch_up_to = min(self.prefetch_factor * max(workers, 1) + 1, _MOST_PREFETCH)
        return options

    def _start(self, gpu: int) -> _native.Loader:
        """Each pass calls this as it begins."""
        for part in datasets_within(self._order.dataset):
            part._update_perturbation()

        def start() -> _native.Loader:
            options = self._options(gpu)
            options.ranks_on_host = count_ranks_on_host()
            return _native.Loader.start(self._order.samples, options, self._order.weights)

        return self._renderers.for_setting((os.getpid(), gpu, find_ranks()), start)

    def _planned_pass(self, gpu: int) -> _native.Pass:
        """A pass whose indices and augmentation its taker decides. It does not move the loader's state."""
        planned = _native.Pass()
        planned._begin_planned(self._start(gpu))
        self._renderers.passes.add(planned)
        return planned


def _as_workers(num_workers: int | None) -> int:
    if num_workers is None or isinstance(num_workers, AutomaticWorkers):
        return AutomaticWorkers(_native.cores_for_this_rank())
    return as_count("num_workers", num_workers)


def _as_weights(weights: ArrayLike | None, samples: int) -> NDArray[np.float64]:
    if weights is None:
        return np.empty(0)
    array = np.asarray(weights).astype(np.float64)
    if array.shape != (samples,):
        raise ValueError(f"weights has shape {array.shape}, and the dataset has {samples} samples; give one for each")
    return array
