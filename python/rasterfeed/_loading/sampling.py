"""Batches of a user's sampler, and resuming among them."""

from __future__ import annotations

import base64
import itertools
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arguments import as_indices
from .delivery import find_torch
from .ranks import find_ranks


class Batches:
    """What torch's BatchSampler does, where torch may be absent."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        indices = iter(self.sampler)
        least = self.batch_size if self.drop_last else 1
        while len(batch := list(itertools.islice(indices, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size


def sampler_within(batches: Any) -> Any:
    """The object that holds the epoch or the generator."""
    return batches if hasattr(batches, "set_epoch") else getattr(batches, "sampler", batches)


def knows_of_ranks(batches: Any) -> bool:
    samplers = batches, getattr(batches, "sampler", None)
    return any(hasattr(sampler, name) for sampler in samplers for name in ("rank", "num_replicas", "world_size"))


def length_of(batches: Any) -> int | None:
    try:
        return len(batches)
    except TypeError:
        return None


def state_of(batches: Any) -> _native.SamplerState:
    """The state of a sampler that is about to begin an epoch."""
    sampler = sampler_within(batches)
    generator, epoch = _generator_of(sampler), getattr(sampler, "epoch", None)
    random_state = None if generator is None else base64.b64encode(generator.get_state().numpy().tobytes()).decode()
    return _native.SamplerState(
        random_state, int(epoch) if isinstance(epoch, (int, np.integer)) else None, *find_ranks()
    )


class SamplerRun:
    """One pass over a batch sampler. The loader reads it ahead of need, so errors are kept until their turn."""

    def __init__(self, batches: Any) -> None:
        self._source = batches
        self._batches: Iterator[Any] | None = None
        self._number = 0
        self.error: Exception | None = None
        """What the sampler raised in place of its next batch."""
        self.bad_batches: dict[int, Exception] = {}
        """By their numbers, the faults of batches that were no lists of indices."""

    def next_indices(self) -> NDArray[np.int64] | None:
        try:
            return self._draw()
        except Exception as error:
            self.error = error
            return None

    def replay(self, count: int, random_state: str | None, was_interrupted: bool) -> int:
        """Runs the sampler from its random state at the epoch's start, past `count` batches. Gives their checksum."""
        sampler = sampler_within(self._source)
        if was_interrupted and (isinstance(self._source, Iterator) or isinstance(sampler, Iterator)):
            raise RuntimeError(
                "the sampler was interrupted, and an iterator cannot run again; begin a new epoch, or give a sampler "
                "that has __iter__"
            )
        torch, generator = find_torch(), _generator_of(sampler)
        if generator is None or random_state is None:
            return self._skip(count)
        trainers_state = torch.get_rng_state()
        try:
            generator.set_state(torch.from_numpy(np.frombuffer(base64.b64decode(random_state), np.uint8).copy()))
            if count == 0:  # torch's samplers draw their order with the first index, which must happen in here.
                batches = iter(self._source)
                self._batches = itertools.chain(list(itertools.islice(batches, 1)), batches)
            return self._skip(count)
        finally:
            torch.set_rng_state(trainers_state)

    @staticmethod
    def warn_of_another_order() -> None:
        warnings.warn(
            "the sampler's order is not what it was when this epoch began, so the epoch may repeat or miss samples; "
            "seed the sampler, or use shuffle= or weights= in its place",
            stacklevel=5,
        )

    def _skip(self, count: int) -> int:
        checksum = 0
        while self._number < count and (indices := self._draw()) is not None:
            checksum = zlib.crc32(indices.data, checksum)
        return checksum

    def _draw(self) -> NDArray[np.int64] | None:
        if self._batches is None:
            self._batches = iter(self._source)
        batch = next(self._batches, None)
        if batch is None:
            return None
        self._number += 1
        try:
            return as_indices("a sampler's batch", list(batch) if isinstance(batch, (Iterator, set)) else batch)
        except (TypeError, ValueError, IndexError) as fault:
            self.bad_batches[self._number - 1] = fault
            return np.empty(0, np.int64)  # The loader refuses an empty batch in its turn, and goes on after it.


def _generator_of(sampler: Any) -> Any:
    """torch's random samplers have a `generator`, where None means the global one."""
    torch = find_torch()
    if torch is None or not hasattr(sampler, "generator"):
        return None
    generator = torch.default_generator if sampler.generator is None else sampler.generator
    return generator if isinstance(generator, torch.Generator) else None
