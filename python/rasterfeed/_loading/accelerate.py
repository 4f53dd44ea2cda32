"""Keeps a DataLoader's speed and options under Accelerate.

Where Accelerate need not divide the samples, `prepare` returns the loader itself, whose iterator then tells Accelerate
of each epoch's end. Otherwise `prepare` makes a plain torch loader from the loader's attributes, and so does
`skip_first_batches`. Such a loader would read samples one by one, and lose the keys, the dtype, the augmentation and
the transform. So a prepared loader exposes other attributes: no workers, a batch sampler that only sets the pace, and a
`collate_fn` that returns the next batch of one of our iterators.
"""

from __future__ import annotations

import dataclasses
import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

from .. import _native
from .iterator import BatchIterator
from .order import Order
from .ranks import EpochCheck, find_ranks
from .renderers import Renderers
from .sampling import Batches, knows_of_ranks, length_of, sampler_within

_NO_WORKERS = {
    "num_workers": 0,
    "prefetch_factor": None,
    "persistent_workers": False,
    "pin_memory": False,
    "timeout": 0,
}


def refuse_samples(samples: Any) -> NoReturn:
    """The `collate_fn` of a loader that is not prepared."""
    raise TypeError(
        "a torch DataLoader that is made from a rasterfeed.DataLoader's attributes would lose its options; "
        "with Accelerate, first call loader = accelerator.prepare(loader)"
    )


def prepare(order: Order, renderers: Renderers, attributes: dict[str, Any]) -> dict[str, Any]:
    """Prepares a loader for Accelerate, and returns the attributes that the loader exposes from then on."""
    state = _accelerate().PartialState()
    hidden: dict[str, Any] = dict(_NO_WORKERS)
    if not renderers.is_batched and hasattr(attributes["sampler"], "batch_size"):
        hidden["sampler"] = ()  # Accelerate would take it for the batch sampler, and use it in place of ours.
    if renderers.prefetch_factor == 0:  # Accelerate must know the last batch, which takes reading ahead.
        renderers.prefetch_factor = 1
    if state.num_processes > 1 and order.shard is None and not knows_of_ranks(order.sampled_batches):
        order.accelerate_divides = True
        divided = DividedBatches(order, renderers)
        shown = {"batch_sampler": divided, "collate_fn": divided.take, "dataset": UnreadDataset(order.dataset, divided)}
        return {**hidden, **shown, "_is_accelerate_prepared": False}
    ranks = find_ranks().world_size if order.shard or knows_of_ranks(order.sampled_batches) else 1
    if order.shard == "eval" and order.length % ranks:
        raise ValueError(
            f'shard="eval" cannot give {ranks} ranks equal parts of {order.length} samples, and Accelerate '
            "gathers only equal batches; leave out shard= to use gather_for_metrics, or do not prepare this loader"
        )
    if order.shard == "train":
        order.shard = "padded"
    if attributes["device"] is None and not renderers.numpy and state.device.type == "cuda":
        renderers.device = str(state.device)
    # Accelerate does not tell a loader whether `use_stateful_dataloader` was asked for. That option needs torchdata, so
    # wherever torchdata is installed, `save_state` and `load_state` include a loader that replaces Accelerate's own.
    is_stateful = state.num_processes == 1 and order.shard is None and importlib.util.find_spec("torchdata") is not None
    skippable = SkippableBatches(order, renderers, attributes["batch_sampler"])
    return {
        **hidden,
        "batch_sampler": skippable,
        "collate_fn": skippable.take,
        "_is_accelerate_prepared": True,
        "use_stateful_dataloader": is_stateful,
        "total_batch_size": order.batch_size * ranks,
        "total_dataset_length": order.length,
    }


class PreparedIterator(BatchIterator):
    """A pass over a loader that `prepare` did not wrap. Accelerate reads `end_of_dataloader` and `remainder`."""

    remainder = 0
    """How many samples in all ranks' last batches are not padding, or 0 if none is padding."""
    _gradient_state: Any = None

    def __init__(self, order: Order, renderers: Renderers, skipped: int = 0) -> None:
        super().__init__(order, renderers, skipped)
        # Without a shard the loader takes the place of Accelerate's own, which moves all keys and numbers the epochs.
        self._replaces_accelerates = order.shard is None and _accelerate().PartialState().num_processes == 1

    def __del__(self) -> None:
        self._leave_gradient_state()

    @property
    def end_of_dataloader(self) -> bool:
        return self._has_given_all

    def _begin_epoch(self) -> None:
        self._order.follow_length()
        order, progress = self._order, self._order.progress
        step = order.batch_size * (find_ranks().world_size if order.shard else 1)
        is_over = progress.sampler_has_finished
        if order.sampled_batches is None:
            is_over = order.length - progress.position < (step if order.drop_last else 1)
        if progress.epoch_was_chosen:
            order.make_seed_survive_restart()
        elif self._skipped and progress.has_begun and not is_over:
            order.set_epoch(progress.epoch, is_count=True)  # The skipped batches are those of the interrupted pass.
        elif self._replaces_accelerates and (progress.has_begun or is_over):
            is_seeded = order.is_random or (
                order.runs_python and not hasattr(sampler_within(order.sampled_batches), "set_epoch")
            )
            if is_seeded and order.seed is None and not order.seed_must_survive_restart:
                # Accelerate's checkpoints hold torch's random state and no epoch, so the order follows that state.
                order.progress = _native.Progress(order.name, order.length)
            elif hasattr(sampler_within(order.sampled_batches), "set_epoch"):
                order.set_epoch(progress.epoch + 1, is_count=True)
        super()._begin_epoch()
        if order.shard and not order.drop_last:
            self.remainder = (order.length - progress.position) % step
        self._gradient_state = _accelerate().state.GradientState()
        self._gradient_state._add_dataloader(self)

    def _transform(self, batch: Any) -> Any:
        result, accelerate = super()._transform(batch), _accelerate()
        if self._replaces_accelerates and (device := accelerate.PartialState().device).type != "cpu":
            return accelerate.utils.send_to_device(result, device)
        return result

    def _end(self, sampler_finished: bool) -> None:
        super()._end(sampler_finished)
        self._leave_gradient_state()

    def _leave_gradient_state(self) -> None:
        if self._gradient_state is not None and self._gradient_state.initialized:
            self._gradient_state._remove_dataloader(self)


class SkippableBatches:
    """The batch sampler of a loader that `prepare` did not wrap, for `skip_first_batches`.

    The batches are empty, so torch reads no sample. The first to reach `take` shows how many were skipped.
    """

    def __init__(self, order: Order, renderers: Renderers, batch_sampler: Any) -> None:
        self._order, self._renderers, self._batch_sampler = order, renderers, batch_sampler

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._batch_sampler, name)

    def __len__(self) -> int:
        return self._order.count_batches()

    def __iter__(self) -> Iterator[list[int]]:
        iterators: list[PreparedIterator] = []  # Empty until this pass takes its first batch.
        try:
            for number in itertools.islice(itertools.count(), length_of(self)):
                self._latest = number, iterators
                yield []
        finally:
            vars(self).pop("_latest", None)

    def take(self, samples: list[Any]) -> Any:
        number, iterators = self._latest
        if not iterators:
            self._order.require_division()
            iterators.append(PreparedIterator(self._order, self._renderers, number))
        return next(iterators[0])


class EpochRecorder:
    """Records the `set_epoch` calls that Accelerate makes on a batch sampler's `sampler`."""

    def __init__(self) -> None:
        self.epochs: list[int] = []

    def set_epoch(self, epoch: int) -> None:
        self.epochs.append(epoch)


class DividedBatches:
    """The batch sampler of a loader that Accelerate divides among the ranks.

    Accelerate wraps it in a batch sampler that picks this rank's part, and asks for one batch at a time. To prefetch,
    an iterator of ours runs that wrapper a second time, over a copy of the epoch's batches.
    """

    def __init__(self, order: Order, renderers: Renderers) -> None:
        self._order, self._renderers = order, renderers
        given = order.sampled_batches
        self._recorder = EpochRecorder()
        self.sampler = self._recorder if given is None else getattr(given, "sampler", None)
        self.batch_size = order.batch_size if given is None else getattr(given, "batch_size", None)
        self.drop_last = order.drop_last if given is None else getattr(given, "drop_last", False)
        self._copy: Iterator[Any] | None = None
        self.asking: DividedIterator | None = None
        """The iterator of the pass that asks for a batch at this moment."""

    def __len__(self) -> int:
        return self._order.count_batches()

    def __iter__(self) -> Iterator[list[int]]:
        copy, self._copy = self._copy, None
        if copy is not None:
            yield from map(list, copy)  # The wrapper changes the lists that it gets.
            return
        batches, iterator = self._begin_pass()
        for batch in batches:
            self.asking = iterator
            yield list(batch)
        iterator.use_up_epoch()
        self.asking = None if iterator._has_given_all else iterator  # The wrapper may still fill up a last step.

    def take(self, samples: list[Any]) -> Any:
        iterator, self.asking = self.asking, None
        return refuse_samples(samples) if iterator is None else next(iterator)

    def _begin_pass(self) -> tuple[Iterator[Any], DividedIterator]:
        order = self._order
        wrapper: Any = getattr(_accelerate().state.GradientState().active_dataloader, "batch_sampler", self)
        skipped, is_skipping = 0, hasattr(wrapper, "skip_batches")
        while hasattr(wrapper, "skip_batches"):
            skipped, wrapper = skipped + wrapper.skip_batches, wrapper.batch_sampler
        # Unless it skips, Accelerate sets its own count as a pass begins. That count omits interrupted passes.
        users_epochs, self._recorder.epochs = self._recorder.epochs[: None if is_skipping else -1], []
        if users_epochs:
            order.set_epoch(users_epochs[-1])
        if order.progress.epoch_was_chosen:
            order.make_seed_survive_restart()
        order.seed_is_agreed |= wrapper is self  # With dispatch_batches, only rank 0 reads.
        order.settle_seed()

        was_counted, plan, source = order.is_counting_epochs(), None, order.sampled_batches
        if source is None:
            plan = order.progress.begin_plan(*order.plan_arguments())
            source, epoch = iter(plan.next, None), order.progress.epoch
        else:
            epoch = order.progress.epoch
            order.progress.set_epoch(epoch + 1)
            if isinstance(source, Batches):  # Accelerate may have put in a sampler of its own.
                source = Batches(self.sampler, order.batch_size, order.drop_last)
        check = order.check_epoch(was_counted)
        batches, copy = itertools.tee(list(batch) for batch in source)

        def own_batches() -> Iterator[list[int]]:
            self._copy = copy
            yield from wrapper

        own = dataclasses.replace(order, sampled_batches=own_batches(), seed=order.progress.seed)
        own.set_epoch(epoch)
        return batches, DividedIterator(own, self._renderers, skipped, plan, check)


class DividedIterator(BatchIterator):
    """Yields this rank's part of an epoch. `plan` and `check` are the whole epoch's."""

    def __init__(
        self, own: Order, renderers: Renderers, skipped: int, plan: _native.Plan | None, check: EpochCheck | None
    ) -> None:
        super().__init__(own, renderers, skipped)
        self._plan, self._check, self._yielded = plan, check, skipped

    def use_up_epoch(self) -> None:
        if self._plan is not None:
            self._plan.move_to(self._order.length)

    def _transform(self, batch: Any) -> Any:
        self._yielded += 1
        if self._yielded > 2:  # Peeking at one batch takes two, because Accelerate reads ahead.
            self.use_up_epoch()
        return super()._transform(batch)


class UnreadDataset:
    """Stands for the dataset in Accelerate's own loader, and reads no samples for the batches that we make."""

    def __init__(self, dataset: Any, batches: DividedBatches) -> None:
        vars(self).update(_wrapped=dataset, _batches=batches)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._wrapped)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return UnreadDataset, (self._wrapped, self._batches)

    def __len__(self) -> int:
        return len(self._wrapped)

    def __getitem__(self, index: int) -> Any:
        return self._wrapped[index]

    def __getitems__(self, indices: list[int]) -> list[Any]:
        return [self._wrapped[index] for index in indices] if self._batches.asking is None else []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._wrapped, name, value)


def _accelerate() -> Any:
    return importlib.import_module("accelerate")
