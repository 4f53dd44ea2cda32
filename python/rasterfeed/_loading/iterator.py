"""One pass over a DataLoader."""

from __future__ import annotations

import threading
import time
from typing import Any

from .. import _native
from .delivery import Delivery, gpu_of
from .order import Order
from .ranks import EpochCheck, find_ranks
from .renderers import Renderers
from .sampling import SamplerRun, length_of, state_of
from .workers.errors import BatchError
from .workers.task import Request

_NOTHING = object()


class BatchIterator(_native.Pass):
    """The epoch begins at the first `next`, so an unused iterator consumes no epoch and no resume state.

    The native `__next__` calls `_prepare`, and counts a batch only as it returns that batch. Ctrl-C may arrive
    anywhere in the methods here, so each must be safe to call again.
    """

    _prepared: Any = _NOTHING
    _python_batches: Any = None
    """Makes the batches, if the loader runs the user's Python."""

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
        if batch is _NOTHING:
            error = None if self._run is None else self._run.error
            self._has_ended, self._python_batches = True, None
            self._end(error is None)
            raise StopIteration if error is None else error
        try:
            # After Ctrl-C in here the batch is made again, because the transform may have changed it in place.
            self._prepared = self._transform(batch)
        except Exception:
            self._count()
            raise

    def _transform(self, batch: Any) -> Any:
        transform = self._renderers.transform
        return batch if transform is None else transform(batch)

    def _close(self) -> None:
        super()._close()
        self._python_batches = None

    def _begin_epoch(self) -> None:
        order = self._order
        order.follow_length()
        order.settle_seed()
        running = self._start()
        order.has_unused_iterator = False
        was_counted = order.is_counting_epochs()
        if self._batches is not None:
            self._begin_sampled(running, order.progress, state_of(self._batches), length_of(self._batches))
        elif running is None:
            length, scenes, options, weights, others = order.plan_arguments()
            self._begin_in_python(order.progress, length, scenes, options, weights, others, self._skipped)
        else:
            self._begin(running, order.progress, order.other_ranks(), self._skipped)
        self._check = self._check or order.check_epoch(was_counted)

    def _start(self) -> _native.Loader | None:
        """The native loader, or None if Python makes the batches."""
        if not self._order.runs_python:
            return self._renderers.start(self._order, self._delivery.gpu)
        self._python_batches = self._renderers.start_python(self._order, self._delivery.gpu)
        return None

    def _take_batch(self) -> Any:
        if self._batches is not None and (self._run is None or self._sampler_threw):
            self._run = None
            self._run = self._run_sampler_to_place()
        next_indices = None if self._run is None else self._run.next_indices
        if self._order.runs_python:
            return self._take_from_python(next_indices)
        try:
            batch = self._take(next_indices, *self._delivery.native_arguments(), self._renderers.timeout)
            return _NOTHING if batch is None else batch
        except ValueError:
            if self._run is not None:
                position, _ = self._sampler_place()
                if (fault := self._run.bad_batches.pop(position - 1, None)) is not None:
                    raise fault from None
            raise

    def _take_from_python(self, next_indices: Any) -> Any:
        batches, timeout, started = self._python_batches, self._renderers.timeout, time.monotonic()
        self._refuse_if_closed()
        tickets = range(*self._look_ahead(next_indices, batches.depth))
        if not tickets:
            return _NOTHING
        if self._run is not None:
            self._run.indices.pop(self._sampler_place()[0] - 1, None)

        def keep_waiting() -> None:
            self._refuse_if_closed()
            if 0 < timeout < time.monotonic() - started:
                raise RuntimeError("the DataLoader timed out waiting for a batch; raise its timeout, or give 0")

        try:
            return batches.take(tickets, self._request_of, keep_waiting)
        except BatchError as fault:
            error = fault.error
        self._count()
        try:
            raise error
        finally:
            del error  # Its traceback holds this frame, and the cycle would keep the workers alive.

    def _request_of(self, ticket: int) -> tuple[Request, int]:
        indices, seed, epoch, first_position, position_after = self._planned(ticket)
        if self._run is not None:
            return Request(self._run.indices[position_after - 1], seed, epoch, first_position), position_after - 1
        step = self._order.batch_size * (find_ranks().world_size if self._order.shard else 1)
        return Request(indices, seed, epoch, first_position), first_position // step

    def _run_sampler_to_place(self) -> SamplerRun:
        """Runs the sampler again up to the current position. Both a resume and an interrupted sampler need that."""
        position, saved = self._sampler_place()
        run = SamplerRun(self._batches, self._order.runs_python)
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
            self._rewind(self._start())
        return run
