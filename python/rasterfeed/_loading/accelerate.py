"""Keeps a DataLoader's speed and options when Accelerate builds it again.

`prepare` and `skip_first_batches` make a plain torch loader from the loader's attributes. Over the real dataset, that
would read samples one by one, and lose the keys, the dtype, the augmentation and the transform. Accelerate has no hook
for this, so the few attributes that it copies read differently from within its module. It is given no workers, a batch
sampler that numbers its batches, and a dataset that hands the indices on to a `collate_fn` which draws them with the
original loader. Accelerate then divides and skips batches, moves them and counts epochs as for any torch loader.

Where Accelerate neither divides nor skips batches, they come from the loader's ordinary iterator, so that its resume
state holds. Accelerate reads one batch ahead, so during such a pass the state is the one from before the latest batch.
"""

from __future__ import annotations

import collections
import copy
import functools
import itertools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native
from .._arguments import as_indices
from .delivery import Delivery, find_torch, gpu_of
from .lightning import ShuffledOrder, is_misleading_count
from .order import Order, draw_seed
from .ranks import find_ranks
from .sampling import Batches, knows_of_ranks

if TYPE_CHECKING:
    from .loader import DataLoader

_PLAIN = {
    "num_workers": 0,
    "prefetch_factor": None,
    "persistent_workers": False,
    "multiprocessing_context": None,
    "pin_memory": False,
    "timeout": 0,
}
_POSITIONS_A_BATCH = 2**16  # With a sampler, each batch has the positions of the largest one.
_BATCHES_REMEMBERED = 4096  # Accelerate reads ahead by one batch for each rank.
_LENT_METHODS = ("state_dict", "load_state_dict", "stats", "close")


class CopiedAttribute:
    """An ordinary attribute of a DataLoader to everyone but Accelerate."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, loader: DataLoader, value: Any) -> None:
        vars(loader)[self._name] = value

    def __get__(self, loader: DataLoader | None, owner: type) -> Any:
        if loader is None:
            return self
        if sys._getframe(1).f_globals.get("__name__") != "accelerate.data_loader":
            return vars(loader).get(self._name)
        if self._name == "dataset":
            return IndexPassingDataset(loader._order.dataset)
        if self._name == "collate_fn":
            _lend_methods_to_accelerate()
            return DrawBatch(loader)
        return loader._numbered_batches if self._name == "batch_sampler" else _PLAIN[self._name]


@functools.cache
def _lend_methods_to_accelerate() -> None:
    """From now on, a loader that Accelerate builds from one of ours has the original's methods."""
    adapter: Any = getattr(sys.modules["accelerate.data_loader"], "DataLoaderAdapter", None)
    if adapter is None:
        return
    build = adapter.__init__

    @functools.wraps(build)
    def build_and_lend(self: Any, *arguments: Any, **options: Any) -> None:
        build(self, *arguments, **options)
        draw = options.get("collate_fn")
        if isinstance(draw, DrawBatch) and not self.use_stateful_dataloader:
            vars(self).update({name: getattr(draw.loader, name) for name in _LENT_METHODS})

    adapter.__init__ = build_and_lend


class IndexPassingDataset:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Any:
        return self._dataset[index]

    def __getitems__(self, indices: list[int]) -> list[int]:
        return indices

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._dataset, name)


class Listed(NamedTuple):
    indices: list[int]
    first_position: int
    position_after: int


class NumberedBatch(list[int]):
    """Indices that know their place in an epoch. With `split_batches`, Accelerate takes the same slice of each."""

    def __init__(self, listing: Listing, number: int, whole: Listed, part: slice = slice(0, None)) -> None:
        super().__init__(whole.indices[part])
        self.listing, self.number, self.whole, self.part = listing, number, whole, part

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key.start is not None and self == self.whole.indices:
            return NumberedBatch(self.listing, self.number, self.whole, key)
        return super().__getitem__(key)


class NextOfIterator(list[int]):
    """Stands for the next batch of the loader's ordinary iterator, which the first `DrawBatch` of a pass makes."""

    iterator: Iterator[Any] | None = None


class NumberedBatches:
    """The loader's batch sampler, as Accelerate sees it. Each pass over it is an epoch."""

    def __init__(self, order: Order, sampler: Any) -> None:
        self._order = order
        self._sampler_epoch: int | None = None
        given, torch = order.sampled_batches, find_torch()
        # Accelerate's checkpoints hold torch's random state and no epoch. So where the user has fixed no seed, each
        # epoch's order must come from that state, as it does for torch's loader.
        is_plain_shuffle = isinstance(sampler, ShuffledOrder) and order.seed is None and len(order.dataset) > 0
        self._draws_like_torch = is_plain_shuffle and torch is not None
        if self._draws_like_torch:
            sampler = torch.utils.data.RandomSampler(order.dataset, generator=order.generator)
        self.sampler = sampler if given is None else getattr(given, "sampler", None)
        self.batch_size = order.batch_size if given is None else getattr(given, "batch_size", None)
        self.drop_last = order.drop_last if given is None else getattr(given, "drop_last", False)

    def __len__(self) -> int:
        return self._order.count_batches()

    def __iter__(self) -> Iterator[list[int]]:
        """The reader is torch's loader itself, unless Accelerate has put a divider or a skipper between the two."""
        order, reader = self._order, sys._getframe(1).f_globals.get("__name__")
        is_alone = find_ranks().world_size == 1
        if is_alone and reader == "torch.utils.data.dataloader" and self._has_loaders_order():
            if self._sampler_epoch is not None:  # Accelerate has told the sampler its own count of passes.
                order.set_sampler_epoch(self._sampler_epoch)
            yield from itertools.repeat(NextOfIterator())
        listing = self._begin_listing()
        for number in itertools.count():
            if (listed := listing.at(number)) is None:
                listing.finish()
                order.lacks_place = not is_alone  # The divider may still hold a step back.
                return
            order.lacks_place = not (is_alone and listing.keeps_place)
            listing.forget(number - _BATCHES_REMEMBERED)
            yield NumberedBatch(listing, number, listed)

    def set_epoch(self, epoch: int) -> None:
        order, self._sampler_epoch = self._order, None
        if not is_misleading_count(order):
            order.set_epoch(epoch)
        elif order.user_chose_place:
            self._sampler_epoch = order.next_sampler_epoch()
        else:
            order.set_sampler_epoch(epoch)

    def _has_loaders_order(self) -> bool:
        order, batches = self._order, self._order.sampled_batches
        if batches is None:
            return not (self._draws_like_torch and order.progress.seed is None)
        return getattr(batches, "sampler", None) is self.sampler  # Accelerate may have put in another sampler.

    def _begin_listing(self) -> Listing:
        order, batches = self._order, self._order.sampled_batches
        if batches is None and self._has_loaders_order():
            order.settle_seed(ranks_share_order=True)
            order.given_progress = None
            plan = order.progress.begin_plan(order.samples, order.options(), order.weights)
            own = (Listed(*batch) for batch in iter(plan.next, None) if batch)
            return Listing(own, order.progress.seed or 0, order.progress.epoch, plan)
        if batches is None or isinstance(batches, Batches):  # Accelerate may have put in another sampler.
            batches = Batches(self.sampler, order.batch_size, order.drop_last)
        seed, epoch = order.seed or 0, order.progress.epoch
        order.progress.set_epoch(epoch + 1)
        if order.changes_samples() and order.seed is None:
            seed, epoch = draw_seed(order.generator), 0
        if knows_of_ranks(batches):
            seed ^= find_ranks().rank << 32
        return Listing((Listed(list(batch), n * _POSITIONS_A_BATCH, 0) for n, batch in enumerate(batches)), seed, epoch)


class Listing:
    """One epoch's batches by their numbers, and the drawing of those that this rank is expected to ask for.

    A torch loader without workers asks for one batch at a time. To draw ahead all the same, this guesses that the next
    request lies as far beyond the last as that did beyond the one before. A wrong guess costs time, and nothing else.
    """

    def __init__(self, source: Iterator[Listed], seed: int, epoch: int, plan: _native.Plan | None = None) -> None:
        self._source, self.seed, self.epoch, self._plan = source, seed, epoch, plan
        self._known: dict[int, Listed] = {}
        self._count = 0
        self._error: Exception | None = None
        self._pass = _native.Pass()
        self._guesses: collections.deque[tuple[int, list[int]]] = collections.deque()
        self._last_asked: int | None = None
        self._next_guess, self._stride, self._part = 0, 1, slice(0, None)
        self._asked: tuple[int, list[int], int] | None = None
        self._end_position = 0

    @property
    def keeps_place(self) -> bool:
        return self._plan is not None

    def finish(self) -> None:
        """Accelerate gives out its last batch once it has found that there is no other."""
        if self._plan is not None and self._count > 0:
            self._end_position = self._known[self._count - 1].position_after
            self._plan.move_to(self._end_position)

    def at(self, number: int) -> Listed | None:
        """The sampler's error is raised here, in its turn, and not where a guess runs into it."""
        listed = self._read_up_to(number)
        if listed is None and self._error is not None:
            raise self._error
        return listed

    def forget(self, number: int) -> None:
        self._known.pop(number, None)

    def draw(self, batch: NumberedBatch, loader: DataLoader, delivery: Delivery) -> dict[str, Any] | None:
        listed, indices = batch.whole, list(batch)
        if not self._guesses or self._guesses[0] != (batch.number, indices):
            self._stride = 1 if self._last_asked is None else max(batch.number - self._last_asked, 1)
            self._next_guess, self._part = batch.number + self._stride, batch.part
            self._asked = batch.number, indices, listed.first_position + batch.part.start
            self._guesses.clear()
            self._pass = loader._planned_pass(delivery.gpu)
        for number in range(self._last_asked or batch.number, batch.number):
            self.forget(number)
        self._last_asked = batch.number
        try:
            drawn = delivery.take(self._pass, self._guess, loader.timeout)
        except BaseException:
            self._guesses.clear()
            raise
        self._pass._count()
        self._guesses.popleft()
        if self._plan is not None:
            self._plan.move_to(max(listed.first_position, self._end_position))  # Accelerate holds this batch back.
        return drawn

    def _guess(self) -> tuple[Any, int, int, int] | None:
        if self._asked is not None:
            (number, indices, position), self._asked = self._asked, None
        else:
            number, listed = self._next_guess, self._read_up_to(self._next_guess)
            if listed is None:
                return None
            indices, position = listed.indices[self._part], listed.first_position + self._part.start
            self._next_guess += self._stride
        self._guesses.append((number, indices))
        return as_indices("a sampler's batch", indices), self.seed, self.epoch, position

    def _read_up_to(self, number: int) -> Listed | None:
        try:
            for listed in itertools.islice(self._source, max(number + 1 - self._count, 0)):
                self._known[self._count] = listed
                self._count += 1
        except Exception as error:
            self._error = error
        return self._known.get(number)


class DrawBatch:
    """The `collate_fn` of Accelerate's loader."""

    def __init__(self, loader: DataLoader) -> None:
        self.loader = loader

    def __call__(self, indices: list[int]) -> Any:
        loader = self.loader
        if isinstance(indices, NextOfIterator):
            return self._next_of(indices)
        if not isinstance(indices, NumberedBatch):  # Accelerate made this batch, to even out the ranks' last step.
            progress = loader._order.progress
            alone = Listing(iter(()), progress.seed or 0, progress.epoch)
            indices = NumberedBatch(alone, 0, Listed(indices, len(loader.dataset), 0))
        batch = indices.listing.draw(indices, loader, Delivery(gpu_of(loader._device), loader._numpy))
        return batch if loader.transform is None or batch is None else loader.transform(batch)

    def _next_of(self, ticket: NextOfIterator) -> Any:
        """StopIteration passes through torch's loader, and ends Accelerate's pass."""
        order = self.loader._order
        if ticket.iterator is None:
            ticket.iterator = iter(self.loader)
        order.given_progress = None
        before = copy.copy(order.progress)
        batch = next(ticket.iterator)
        order.given_progress = before
        return batch
