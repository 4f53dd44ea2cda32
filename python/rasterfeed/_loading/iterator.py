"""One pass over a DataLoader."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from .. import _native
from .delivery import Delivery
from .ranks import find_ranks
from .sampling import SamplerRun, length_of, state_of

if TYPE_CHECKING:
    from .loader import DataLoader

_NOTHING = object()


class BatchIterator(_native.Pass):
    """Its epoch begins with the first batch, so an iterator that is never used takes no epoch and no resume state.

    The native base has `__next__`. It calls `_prepare`, and counts the batch only as it returns it. Ctrl-C may strike
    anywhere in the methods here, so each is written to be called again.
    """

    _prepared: Any = _NOTHING

    def __init__(self, loader: DataLoader, gpu: int) -> None:
        super().__init__()
        self._loader = loader
        self._gpu = gpu
        self._delivery = Delivery(gpu, loader._numpy)
        self._lock = threading.Lock()
        self._batches = loader._order.sampled_batches
        self._run: SamplerRun | None = None
        self._has_ended = False

    def __iter__(self) -> BatchIterator:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def _prepare(self) -> None:
        if self._prepared is not _NOTHING:
            return
        if self._has_ended:
            raise StopIteration
        if not self._has_begun:
            self._begin_epoch()
        batch = self._delivery.take(self, None, self._loader.timeout) if self._batches is None else self._take_sampled()
        if batch is None:
            error = None if self._run is None else self._run.error
            self._has_ended = True
            self._end(error is None)
            raise StopIteration if error is None else error
        transform = self._loader.transform
        try:
            # After Ctrl-C in here the batch is drawn again, because the transform may have changed it in place.
            self._prepared = batch if transform is None else transform(batch)
        except Exception:
            self._count()
            raise

    def _begin_epoch(self) -> None:
        running, order = self._loader._start(self._gpu), self._loader._order
        order.settle_seed()
        order.given_progress, order.lacks_place = None, False
        if self._batches is None:
            self._begin(running, order.progress)
        else:
            self._begin_sampled(running, order.progress, state_of(self._batches), length_of(self._batches))

    def _take_sampled(self) -> dict[str, Any] | None:
        if self._run is None or self._sampler_threw:
            self._run = None
            self._run = self._run_sampler_to_place()
        try:
            return self._delivery.take(self, self._run.next_indices, self._loader.timeout)
        except ValueError:
            position, _ = self._sampler_place()
            if (fault := self._run.bad_batches.pop(position - 1, None)) is not None:
                raise fault from None
            raise

    def _run_sampler_to_place(self) -> SamplerRun:
        """An interrupt inside a sampler ends its generator. The cure is that of a resume: to run the sampler again."""
        position, saved = self._sampler_place()
        run = SamplerRun(self._batches)
        if position > 0 or self._sampler_threw:
            checksum = run.replay(position, saved.generator, was_interrupted=self._sampler_threw)
            if position > 0 and saved.rank == find_ranks().rank and saved.checksum != checksum:
                run.warn_of_another_order()
            self._set_checksum(checksum)
        if self._sampler_threw:
            self._rewind(self._loader._start(self._gpu))
        return run
