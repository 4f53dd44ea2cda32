"""What Lightning and Fabric need in order to treat a DataLoader as they treat torch's.

They tell the epoch only to `loader.sampler`, and read off that sampler's class whether the loader shuffles and whether
it is divided among the ranks. So a loader with an order of its own shows a stand-in sampler of the matching class. To
change the sampler, they call the loader's class again, with its public attributes as the arguments.
"""

from __future__ import annotations

import itertools
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from .delivery import find_torch
from .order import Order
from .ranks import find_ranks
from .sampling import Batches, knows_of_ranks


def torch_class(name: str) -> Any:
    """A class of torch.utils.data, or `object` where torch is not installed."""
    torch = find_torch()
    return object if torch is None else getattr(torch.utils.data, name)


class OrderSampler:
    """Lists the indices that the loader will give this rank in its next epoch."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self.data_source = order.dataset

    def __iter__(self) -> Iterator[int]:
        if self._order.sampled_batches is not None:
            return itertools.chain.from_iterable(self._order.sampled_batches)
        return itertools.chain.from_iterable(batch[0] for batch in iter(self._order.preview().next, None) if batch)

    def __len__(self) -> int:
        is_whole = self._order.shard is None and self._order.sampled_batches is None
        return len(self.data_source) if is_whole else sum(1 for _ in self)

    def set_epoch(self, epoch: int) -> None:
        if not is_misleading_count(self._order):
            self._order.set_epoch(epoch)


class SequentialOrder(OrderSampler, torch_class("SequentialSampler")):  # type: ignore[misc]
    pass


class ShuffledOrder(OrderSampler, torch_class("RandomSampler")):  # type: ignore[misc]
    replacement = False
    _num_samples = None


class ShardedOrder(OrderSampler, torch_class("DistributedSampler")):  # type: ignore[misc]
    @property
    def rank(self) -> int:
        return find_ranks().rank

    @property
    def num_replicas(self) -> int:
        return find_ranks().world_size


def stand_in_for(order: Order) -> Any:
    """The `sampler` of a loader that was given none."""
    if order.shard is not None or knows_of_ranks(order.sampled_batches):
        return ShardedOrder(order)
    if order.shuffle_window or len(order.weights):
        return OrderSampler(order)
    return ShuffledOrder(order) if order.shuffle else SequentialOrder(order)


def batch_sampler_of(sampler: Any, batch_size: int, drop_last: bool) -> Any:
    """Lightning takes any class but torch's own for a batch sampler of the user's."""
    return (Batches if find_torch() is None else torch_class("BatchSampler"))(sampler, batch_size, drop_last)


class OrderArguments(NamedTuple):
    shuffle: bool | None
    sampler: Any
    shuffle_window: int | None
    weights: Any
    shard: Any


def is_misleading_count(order: Order) -> bool:
    """Whether the caller of `set_epoch` is a framework that counts its passes worse than the loader does.

    Fabric and Accelerate count from 0 in each run, whatever state or epoch the user has set. Accelerate also leaves out
    a pass that was cut short or that skipped batches, so its count only serves to skip within an epoch that has begun.
    """
    if (caller := _caller("accelerate.data_loader", "__iter__")) is not None:
        return order.user_chose_place or not hasattr(caller.f_locals["self"].batch_sampler, "skip_batches")
    return order.user_chose_place and _caller("fabric.wrappers", "__iter__") is not None


def is_being_rebuilt() -> bool:
    return _caller("fabric.utilities.data", "_reinstantiate_wrapped_cls") is not None


def after_rebuild(given: OrderArguments, seed: int | None) -> OrderArguments:
    """Lightning has put a sampler beside the loader's own options for the order. This decides which of them holds."""
    sampler = given.sampler
    if type(sampler) is torch_class("SequentialSampler"):  # overfit_batches turns shuffling off.
        return OrderArguments(False, None, None, None, given.shard)
    wrapped: Any = getattr(getattr(sampler, "dataset", None), "_sampler", None)
    if type(wrapped) is OrderSampler and sampler.num_replicas == find_ranks().world_size:
        # The wrapper would shuffle the order again, and so scatter a window's scenes over the whole epoch.
        return OrderArguments(wrapped._order.shuffle, None, given.shuffle_window, given.weights, "train")
    if knows_of_ranks(wrapped):  # The wrapper would divide this rank's part once more.
        sampler = wrapped
    elif seed is not None and isinstance(sampler, torch_class("DistributedSampler")):
        sampler.seed = seed % 2**63
    return OrderArguments(False, sampler, None, None, None)


def _caller(module: str, function: str) -> FrameType | None:
    """The module's name ends alike in the packages lightning and lightning_fabric."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == function and frame.f_globals.get("__name__", "").endswith(module):
            return frame
    return None
