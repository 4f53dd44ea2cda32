"""One pass over a DataLoader."""

from __future__ import annotations

import threading
from typing import Any

from .. import _native
from .delivery import Delivery, gpu_of
from .order import Order
from .ranks import EpochCheck, find_ranks
from .renderers import Renderers
from .sampling import SamplerRun, length_of, state_of

_NOTHING = object()


class BatchIterator(_native.Pass):
    """The epoch begins at the first `next`, so an unused iterator consumes no epoch and no resume state.

    The native `__next__` calls `_prepare`, and counts a batch only as it returns that batch. Ctrl-C may arrive
    anywhere in the methods here, so each must be safe to call again.
    """

    _prepared: Any = _NOTHING

    def __init__(self, order: Order, renderers: Renderers, skipped: int = 0) -> None:
        """The epoch's first `skipped` batches are left out."""
        super().__init__()
        self._order, self._renderers, self._skipped = order, renderers, skipped
        self._delivery = Delivery(gpu_of(renderers.device), renderers.numpy)
        self._lock = threading.Lock()
        self._batches = order.sampled_batches
        self._run: SamplerRun | None = None
        self._check: EpochCheck | None = None
        self._has_ended = False
        order.has_unused_iterator = True
        renderers.passes.add(self)

    def __iter__(self) -> BatchIterator:
        return self

    def __len__(self) -> int:
        return self._order.count_batches()

    def _prepare(self) -> None:
        if self._prepared is not _NOTHING:
            return
        if self._has_ended:
            raise StopIteration
        if not self._has_begun:
            self._begin_epoch()
        if self._check is not None:
            self._check.require_agreement()
        batch = self._take_batch()
        if batch is None:
            error = None if self._run is None else self._run.error
            self._has_ended = True
            self._end(error is None)
            raise StopIteration if error is None else error
        try:
            # After Ctrl-C in here the batch is made again, because the transform may have changed it in place.
            self._prepared = self._transform(batch)
        except Exception:
            self._count()
            raise

    def _transform(self, batch: dict[str, Any]) -> Any:
        transform = self._renderers.transform
        return batch if transform is None else transform(batch)

    def _begin_epoch(self) -> None:
        order = self._order
        order.settle_seed()
        running = self._renderers.start(order, self._delivery.gpu)
        order.has_unused_iterator = False
        was_counted = order.is_counting_epochs()
        if self._batches is None:
            self._begin(running, order.progress, order.other_ranks(), self._skipped)
        else:
            self._begin_sampled(running, order.progress, state_of(self._batches), length_of(self._batches))
        self._check = self._check or order.check_epoch(was_counted)

    def _take_batch(self) -> dict[str, Any] | None:
        if self._batches is None:
            return self._take(None, *self._delivery.native_arguments(), self._renderers.timeout)
        if self._run is None or self._sampler_threw:
            self._run = None
            self._run = self._run_sampler_to_place()
        try:
            return self._take(self._run.next_indices, *self._delivery.native_arguments(), self._renderers.timeout)
        except ValueError:
            position, _ = self._sampler_place()
            if (fault := self._run.bad_batches.pop(position - 1, None)) is not None:
                raise fault from None
            raise

    def _run_sampler_to_place(self) -> SamplerRun:
        """Runs the sampler again up to the current position. Both a resume and an interrupted sampler need that."""
        position, saved = self._sampler_place()
        run = SamplerRun(self._batches)
        if position > 0 or self._sampler_threw:
            run.replay(position, saved, was_interrupted=self._sampler_threw)
            if position > 0 and saved.rank == find_ranks().rank and saved.checksum != run.checksum:
                raise ValueError(
                    "the sampler's order is not what it was when this epoch began, so the rest of the epoch would "
                    "repeat and miss samples; seed the sampler from the number that its set_epoch gets, or use "
                    f"shuffle= or weights=, or go on with loader.set_epoch({self._order.progress.epoch + 1})"
                )
        position = max(position, self._skipped)
        if position > 0 or self._sampler_threw:
            run.skip_to(position)
            self._move_sampler_to(position, run.checksum)
            self._rewind(self._renderers.start(self._order, self._delivery.gpu))
        return run
