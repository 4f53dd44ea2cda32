"""DataLoader."""

from __future__ import annotations

import json
import multiprocessing
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arguments import as_choice, as_count
from .._data.wrappers import datasets_within, is_plain
from . import accelerate
from .augment import FrozenAugment, as_augment
from .delivery import as_device_name, as_image_dtype, as_keys, as_numpy_switch, find_torch
from .iterator import BatchIterator
from .lightning import OrderArguments, after_rebuild, batch_sampler_of, is_lightnings, stand_in_for, torch_class
from .order import Order
from .renderers import AutomaticWorkers, Renderers
from .sampling import Batches, length_of

if TYPE_CHECKING:
    _TorchLoader = object
else:
    _TorchLoader = torch_class("DataLoader")

_Self = TypeVar("_Self", bound="DataLoader")


class DataLoader(_TorchLoader):
    """Batches of any map-style dataset. torch's arguments keep their position and meaning.

    A rasterfeed dataset without Python of yours is rendered by native processes. Any other dataset, and any
    `collate_fn`, runs in Python workers, which seed the global generators before each batch.
    Where torch is installed this is a subclass of its DataLoader, for the sake of trainer frameworks.

    Args:
        num_workers: the number of processes. None starts one for each core. 0 runs your Python in this process, and
            otherwise starts one renderer.
        pin_memory: pins the CPU batches of Python workers. `device` is faster.
        multiprocessing_context: "fork" lets Python workers inherit the dataset. By default it is pickled for them.
        prefetch_factor: each worker prepares at most this many batches ahead, and all together at least this many.
        persistent_workers: sends the dataset to Python workers only once, so they do not see later changes to it.
        seed: decides every epoch's order, augmentation and random numbers. None takes it from `generator`, or from
            torch's global one.
        shuffle_window: with shuffle, mixes only this many scenes at a time, for a store larger than memory.
        weights: one for each sample. An epoch then chooses len(dataset) samples at random, with replacement.
        shard: divides the samples among ranks. "train" evens out the batch counts; "eval" yields each sample once.
            False gives every rank all samples. On several ranks, a random order needs one of the three.
        device: where a batch's tensors go, except our own ids and float64. "cuda" is torch's current GPU as iteration
            starts.
        image_dtype: uint8 (0 to 255), or float16, bfloat16 or float32 (0 to 1).
        channels_last: the image's memory format. Its shape stays (batch, channels, height, width).
        keys: the keys that a batch has. Without "image", nothing is rendered.
        transform: is called with each batch, on the caller's thread, and its result is yielded instead.
        renderer: which renderer draws the images. All produce the same bytes.
        render_gpus: the CUDA numbers of the GPUs that gl draws on. By default, the trainer's.
        launcher: the folder of a `rasterfeed serve`. By default the loader starts its own renderers.
        gl_direct: lets gl on the trainer's GPU draw straight into that GPU's memory.
        augment: any of mirror, rotate, shift, scale, drop_agents and drop_history: see docs/samples.md.
        numpy: yields NumPy arrays even if torch is installed, as JAX and TensorFlow need.
    """

    multiprocessing_context = None  # This overrides a property of torch's class.

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[Any], Any] | None = None,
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
        shard: Literal["train", "eval", False] | None = None,
        device: Any = None,
        image_dtype: Any = None,
        channels_last: bool = False,
        keys: Iterable[str] | None = None,
        transform: Callable[[Any], Any] | None = None,
        renderer: Literal["auto", "cpu", "gl", "cuda"] = "auto",
        render_gpus: Sequence[int] = (),
        launcher: str | os.PathLike[str] | None = None,
        gl_direct: bool = True,
        augment: Mapping[str, float] | None = None,
        numpy: bool = False,
    ) -> None:
        if collate_fn is accelerate.refuse_samples:  # A framework is making a copy of a loader.
            collate_fn = None
        for name, function in ("collate_fn", collate_fn), ("worker_init_fn", worker_init_fn):
            if function is not None and not callable(function):
                raise TypeError(f"{name} is a {type(function).__name__}; give a function")
        given = OrderArguments(shuffle, sampler, shuffle_window, weights, shard)
        shuffle, sampler, shuffle_window, weights, shard = after_rebuild(given, batch_sampler)
        if batch_size is None and drop_last:
            raise ValueError("batch_size=None yields single samples; leave out drop_last")
        if batch_sampler is not None and (sampler is not None or batch_size != 1 or drop_last):
            raise ValueError("a batch_sampler makes the batches; leave out sampler, batch_size and drop_last")
        sampled = sampler is not None or batch_sampler is not None
        if sampled and (shuffle or weights is not None or shard):
            raise ValueError("a sampler decides the order and each rank's part; leave out shuffle, weights and shard")
        if shuffle_window is not None and (not shuffle or weights is not None):
            raise ValueError("shuffle_window needs shuffle, and no weights; change those, or leave it out")
        if shard is not False and shard not in (None, "train", "eval"):
            raise ValueError(f'shard is {shard!r}; choose "train", "eval" or False')
        if shard == "eval" and weights is not None:
            raise ValueError("an eval shard gives every sample once; leave out weights")

        runs_python = collate_fn is not None or batch_size is None or not is_plain(dataset)
        if runs_python:
            _check_for_python(dataset, sampled, renderer, render_gpus, launcher)
            if collate_fn is None and batch_size is not None:
                collate_fn = _own_collate_fn(dataset)

        device_name, dtype_name = as_device_name(device), as_image_dtype(image_dtype).name
        renderers = Renderers(
            device=device_name,
            image_dtype=None if runs_python and image_dtype is None else dtype_name,
            numpy=as_numpy_switch(numpy, device_name, dtype_name),
            channels_last=bool(channels_last),
            keys=as_keys(keys),
            augment=as_augment(augment),
            renderer=as_choice("renderer", renderer, _native.Renderer).name,
            render_gpus=[as_count("a number in render_gpus", gpu) for gpu in render_gpus],
            launcher=None if launcher is None else Path(launcher).absolute(),
            gl_direct=bool(gl_direct),
            num_workers=_as_workers(num_workers),
            prefetch_factor=None if prefetch_factor is None else as_count("prefetch_factor", prefetch_factor),
            collate_fn=collate_fn,
            is_batched=batch_size is not None,
            forks=_is_fork(multiprocessing_context),
        )
        size = 1 if batch_size is None else as_count("batch_size", batch_size, 1)
        order = Order(
            dataset=dataset,
            batch_size=size,
            drop_last=bool(drop_last),
            shuffle=bool(shuffle),
            shuffle_window=0 if shuffle_window is None else as_count("shuffle_window", shuffle_window, 1),
            weights=_as_weights(weights, length_of(dataset) or 0),
            shard=shard,
            sampled_batches=batch_sampler if sampler is None else Batches(sampler, size, bool(drop_last)),
            seed=None if seed is None else as_count("seed", seed, -(2**63), 2**64 - 1) % 2**64,
            generator=generator,
            augments=any(renderers.augment),
            runs_python=runs_python,
        )
        # This checks the options now, so that an error points to the user's call.
        if not runs_python:
            _native.Loader.size_for(order.samples, renderers.options(order))
        else:
            for part in datasets_within(dataset)[:1]:
                _native.Loader.size_for(part._samples, replace(renderers, keys=[]).options(order))
            if not sampled:
                order.plan_arguments()
                order.count_batches()

        shown_sampler = stand_in_for(order) if sampler is None else sampler
        has_own_batches = batch_sampler is None and batch_size is not None
        # The loader never reads these. They are for users, and for frameworks, which rebuild a loader from them.
        fixed = dict(
            dataset=dataset,
            batch_size=size if has_own_batches else None,
            shuffle=order.shuffle,
            sampler=shown_sampler,
            batch_sampler=batch_sampler_of(shown_sampler, size, order.drop_last) if has_own_batches else batch_sampler,
            num_workers=renderers.num_workers,
            collate_fn=accelerate.refuse_samples if collate_fn is None else collate_fn,
            drop_last=order.drop_last,
            generator=generator,
            prefetch_factor=renderers.prefetch_factor,
            seed=order.seed,
            shuffle_window=shuffle_window,
            weights=None if weights is None else order.weights,
            shard=shard,
            device=device,
            image_dtype=renderers.image_dtype,
            channels_last=renderers.channels_last,
            keys=tuple(renderers.keys) or None,
            renderer=renderers.renderer,
            render_gpus=tuple(renderers.render_gpus),
            launcher=renderers.launcher,
            gl_direct=renderers.gl_direct,
            augment=None if augment is None else FrozenAugment(augment),
            numpy=renderers.numpy,
        )
        if isinstance(multiprocessing_context, str):  # Lightning expects the object, which torch's loader would hold.
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        vars(self).update(fixed, multiprocessing_context=multiprocessing_context)
        self._order, self._fixed_names, self._renderers = order, frozenset(fixed), renderers
        self.timeout, self.transform, self.worker_init_fn = timeout, transform, worker_init_fn
        self.pin_memory, self.persistent_workers = pin_memory, persistent_workers

    def __len__(self) -> int:
        """The number of batches in a whole epoch, on this rank."""
        return self._order.count_batches()

    def __repr__(self) -> str:
        order = self._order
        kind = "a sampler's order" if order.sampled_batches is not None else "order"
        how = "weighted" if len(order.weights) else "shuffled" if order.shuffle else f"in {kind}"
        size = "" if self.batch_size is None else f" of {self.batch_size}"
        shard = f", sharded for {vars(self)['shard']}" if order.shard else ""
        is_numpy = self._renderers.numpy or find_torch() is None
        arrays = "NumPy's arrays" if is_numpy else f"tensors on {self._renderers.device}"
        return f"<DataLoader: batches{size}, {how}{shard}, as {arrays}, of {order.dataset!r}>"

    def __iter__(self) -> BatchIterator:
        self._order.require_division()
        is_prepared = vars(self).get("_is_accelerate_prepared")
        return (accelerate.PreparedIterator if is_prepared else BatchIterator)(self._order, self._renderers)

    def __getattr__(self, name: str) -> Any:
        """Prepares the loader when Accelerate's `prepare` asks whether it is prepared, which is the only hook.

        A property would also be triggered by debuggers, and by anything else that lists an object's attributes.
        """
        if name != "_is_accelerate_prepared":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        vars(self).update(accelerate.prepare(self._order, self._renderers, vars(self)))
        return vars(self)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        renderers = vars(self).get("_renderers")
        if renderers is None:  # A subclass may set any attribute before it calls __init__.
            pass
        elif name in self._fixed_names:
            current = vars(self)[name]
            if value is not current and not (isinstance(current, (int, str)) and value == current):
                raise ValueError(f"a DataLoader's {name} cannot be changed; make a new DataLoader")
        elif name == "timeout":
            if not value >= 0:
                raise ValueError(f"timeout is {value}; give seconds, or 0 for no limit")
            renderers.timeout = float(value)
            if "_is_accelerate_prepared" in vars(self):  # Accelerate would give it to a torch loader, which refuses it.
                return
        elif name == "transform":
            if value is not None and not callable(value):
                raise TypeError(f"transform is a {type(value).__name__}; give a function that takes a batch")
            renderers.transform = value
        elif name == "worker_init_fn":
            renderers.worker_init_fn = None if is_lightnings(value) else value
        elif name in ("pin_memory", "persistent_workers"):
            setattr(renderers, name, bool(value))
        object.__setattr__(self, name, value)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends any running pass, and the worker processes until the next pass. Batches and the state stay valid."""
        self._renderers.close()

    def set_epoch(self, epoch: int) -> None:
        """Sets the next epoch's number, also on a sampler. A loaded state of that same epoch keeps its position."""
        self._order.set_epoch(epoch)
        self._order.user_chose_place, self._order.has_unused_iterator = True, False

    def state_dict(self) -> dict[str, Any]:
        """Plain data that resumes at the first batch which the latest epoch has not yielded."""
        return self._order.save()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The next iteration yields the rest of the saved epoch, or the following epoch if none of it is left.

        Raises ValueError if the state is of other samples, other weights or another kind of order.
        """
        self._order.load(state_dict)
        self._order.user_chose_place, self._order.has_unused_iterator = True, False

    def stats(self) -> dict[str, Any]:
        """How fast the feed is and what limits it, as `rasterfeed stats --json` says. Empty while no worker runs."""
        running = self._renderers.running
        return {} if running is None else dict(json.loads(running.stats()))


def _check_for_python(dataset: Any, sampled: bool, renderer: Any, render_gpus: Sequence[int], launcher: Any) -> None:
    name, torch = type(dataset).__name__, find_torch()
    if not hasattr(dataset, "__getitem__") or (torch and isinstance(dataset, torch.utils.data.IterableDataset)):
        raise TypeError(
            f"this {name} has no sample at each index, which order and resuming need; give a dataset with __getitem__ "
            "and __len__, or use torch.utils.data.DataLoader"
        )
    if not sampled and length_of(dataset) is None:
        raise TypeError(f"this {name} has no length; give it __len__, or give the DataLoader a sampler")
    if launcher is not None:
        raise ValueError(
            "`rasterfeed serve` runs no Python of yours, and this dataset or collate_fn needs it; leave out launcher, "
            "or give a plain rasterfeed dataset and do the rest in transform="
        )
    if renderer not in ("auto", "cpu") or render_gpus:
        raise ValueError(
            "Python workers render on the CPU; leave out renderer and render_gpus, or give a plain rasterfeed dataset "
            "and do the rest in transform="
        )


def _own_collate_fn(dataset: Any) -> Any:
    """A rasterfeed dataset, such as a recipe's, may bring a `collate_fn`. Another dataset's is ignored, as by torch."""
    first, *others = [getattr(part, "collate_fn", None) for part in datasets_within(dataset)] or [None]
    # Two datasets may each have their own bound method of one function.
    if any(getattr(other, "__func__", other) != getattr(first, "__func__", first) for other in others):
        raise ValueError("the joined datasets differ in their collate_fn; give the DataLoader the one to use")
    return first


def _is_fork(context: Any) -> bool:
    method = context.get_start_method() if hasattr(context, "get_start_method") else context
    if method not in (None, "fork", "spawn", "forkserver"):
        raise ValueError(f'multiprocessing_context is {context!r}; give "fork", or leave it out')
    return bool(method == "fork")


def _as_workers(num_workers: int | None) -> int:
    if num_workers is None or isinstance(num_workers, AutomaticWorkers):
        return AutomaticWorkers(_native.cores_for_this_rank())
    return as_count("num_workers", num_workers, 0, 1024)


def _as_weights(weights: ArrayLike | None, samples: int) -> NDArray[np.float64]:
    if weights is None:
        return np.empty(0)
    array = np.asarray(weights).astype(np.float64)
    if array.shape != (samples,):
        raise ValueError(f"weights has shape {array.shape}, and the dataset has {samples} samples; give one for each")
    array.flags.writeable = False  # A change to `loader.weights` would reach no running loader.
    return array
