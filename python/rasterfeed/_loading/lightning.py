"""What Lightning and Fabric need in order to treat a DataLoader as they treat torch's.

They call `set_epoch` only on `loader.sampler`, and infer from its class whether the loader shuffles and whether
it is divided among the ranks. So a loader with an order of its own exposes a stand-in sampler of the matching class. To
change the sampler, they call the loader's class again, with its old arguments, the new sampler and `shuffle=False`.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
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
    """Lists the indices that the loader will yield on this rank in its next epoch."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self._last_epoch = -1
        self.data_source = order.dataset

    def __iter__(self) -> Iterator[int]:
        batches = self._order.sampled_batches
        return itertools.chain.from_iterable(iter(self._order.preview().next, None) if batches is None else batches)

    def __len__(self) -> int:
        is_whole = not self._order.shard and self._order.sampled_batches is None
        return len(self.data_source) if is_whole else sum(1 for _ in self)

    def set_epoch(self, epoch: int) -> None:
        """Fabric passes a count from 0 in each run, which must not override a loaded state or the user's epoch.

        Lightning passes the true epoch. It is recognised by making its first iterator before it calls this.
        """
        order = self._order
        is_count = epoch in (0, self._last_epoch + 1) and not order.has_unused_iterator
        self._last_epoch = epoch
        if order.has_unused_iterator:
            order.make_seed_survive_restart()
        if not (is_count and order.user_chose_place):
            order.set_epoch(epoch, is_count)
            order.user_chose_place = False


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
    # Lightning drops a RandomSampler, and keeps any other inside its own, where `after_rebuild` finds it.
    if order.shuffle_window or len(order.weights) or (order.shuffle and order.seed is not None):
        return OrderSampler(order)
    return ShuffledOrder(order) if order.shuffle else SequentialOrder(order)


def batch_sampler_of(sampler: Any, batch_size: int, drop_last: bool) -> Any:
    """Uses torch's own class, because Lightning treats any other as the user's custom batch sampler."""
    return (Batches if find_torch() is None else torch_class("BatchSampler"))(sampler, batch_size, drop_last)


def is_lightnings(worker_init_fn: Any) -> bool:
    """`seed_everything(workers=True)` gives every loader this function, which only seeds torch's workers."""
    return getattr(getattr(worker_init_fn, "func", None), "__name__", "") == "pl_worker_init_function"


class OrderArguments(NamedTuple):
    shuffle: bool | None
    sampler: Any
    shuffle_window: int | None = None
    weights: Any = None
    shard: Any = None


def after_rebuild(given: OrderArguments, batch_sampler: Any) -> OrderArguments:
    """When Lightning rebuilds a loader with its own sampler, decides between that and the loader's options."""
    if given.shuffle is not False or not {"lightning", "lightning_fabric"} & sys.modules.keys():
        return given
    sampler = getattr(batch_sampler, "sampler", given.sampler)
    inner: Any = getattr(getattr(sampler, "dataset", None), "_sampler", sampler)
    if batch_sampler is not None:  # To predict, Lightning makes batches of the stand-in, which knows the options.
        return OrderArguments(False, given.sampler) if isinstance(inner, OrderSampler) else given
    has_own_order = given.shard or given.shuffle_window or given.weights is not None
    if type(sampler) is torch_class("SequentialSampler") and has_own_order:  # overfit_batches turns shuffling off.
        return OrderArguments(False, None, shard=given.shard)
    if inner is sampler:
        return given
    if type(inner) is not OrderSampler:  # The wrapper must not divide a rank's part once more.
        return given._replace(sampler=inner) if knows_of_ranks(inner) or given.shard is False else given
    order = inner._order
    if not has_own_order and order.seed is not None:
        divider = torch_class("DistributedSampler")
        return OrderArguments(
            False, divider(order.dataset, sampler.num_replicas, sampler.rank, seed=order.seed % 2**63)
        )
    if has_own_order and sampler.num_replicas == find_ranks().world_size:
        # The wrapper would shuffle the order again, and so scatter a window's scenes over the whole epoch.
        return given._replace(shuffle=order.shuffle, sampler=None, shard="train")
    return OrderArguments(False, sampler)
