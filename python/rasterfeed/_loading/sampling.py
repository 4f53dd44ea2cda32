"""Batches of a user's sampler, and resuming among them."""

from __future__ import annotations

import base64
import itertools
import json
import random
import zlib
from collections.abc import Iterator, Sequence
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
    names = "rank", "num_replicas", "world_size", "num_processes"
    return any(hasattr(sampler, name) for sampler in (batches, getattr(batches, "sampler", None)) for name in names)


def has_fixed_order(batches: Any) -> bool:
    """Whether these are surely the same batches each time. Any user-defined sampler is assumed random."""
    torch = find_torch()
    data = None if torch is None else torch.utils.data
    if isinstance(batches, Batches) or (data is not None and type(batches) is data.BatchSampler):
        batches = batches.sampler
    if batches is None or isinstance(batches, (Sequence, np.ndarray)):
        return True
    return data is not None and isinstance(batches, (torch.Tensor, data.SequentialSampler))


def length_of(batches: Any) -> int | None:
    try:
        return len(batches)
    except TypeError:
        return None


def state_of(batches: Any) -> _native.SamplerState:
    """The state of a sampler that is about to begin an epoch."""
    epoch = getattr(sampler_within(batches), "epoch", None)
    epoch = int(epoch) if isinstance(epoch, (int, np.integer)) else None
    return _native.SamplerState(_random_state_of(batches), epoch, *find_ranks())


class SamplerRun:
    """One pass over a batch sampler. The loader reads ahead, so each error is held until its batch is due."""

    def __init__(self, batches: Any) -> None:
        self._source = batches
        self._batches: Iterator[Any] | None = None
        self._number = 0
        self.checksum = 0
        """The CRC-32 of the batches that were skipped."""
        self.error: Exception | None = None
        """What the sampler raised in place of its next batch."""
        self.bad_batches: dict[int, Exception] = {}
        """By their numbers, the errors of batches that were not lists of indices."""

    def next_indices(self) -> NDArray[np.int64] | None:
        try:
            return self._next_batch()
        except Exception as error:
            self.error = error
            return None

    def replay(self, count: int, saved: _native.SamplerState, was_interrupted: bool) -> None:
        """Runs the sampler from its random state at the epoch's start, past `count` batches."""
        sampler = sampler_within(self._source)
        if was_interrupted and (isinstance(self._source, Iterator) or isinstance(sampler, Iterator)):
            raise RuntimeError(
                "the sampler was interrupted, and an iterator cannot run again; begin a new epoch, or give a sampler "
                "that has __iter__"
            )
        trainers_state = _global_random_state()
        try:
            is_restored = _set_random_state(sampler, saved)
            if count == 0:  # Samplers shuffle at their first index, so fetch it under the restored state.
                batches = iter(self._source)
                self._batches = itertools.chain(list(itertools.islice(batches, 1)), batches)
            self.skip_to(count)
            if not is_restored and _global_random_state() != trainers_state:
                raise ValueError(
                    f"the sampler uses a global generator, and the state holds only rank {saved.rank}'s; "
                    "load each rank's own state, or seed the sampler from the number that its set_epoch gets"
                )
        finally:
            _set_global_random_state(trainers_state)

    def skip_to(self, count: int) -> None:
        while self._number < count and (indices := self._next_batch()) is not None:
            self.checksum = zlib.crc32(indices.data, self.checksum)

    def _next_batch(self) -> NDArray[np.int64] | None:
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
            return np.empty(0, np.int64)  # The loader raises when this empty batch is due, and then goes on.


def _generator_of(sampler: Any) -> Any:
    """torch's random samplers have a `generator`, where None means the global one."""
    torch = find_torch()
    if torch is None or not hasattr(sampler, "generator"):
        return None
    generator = torch.default_generator if sampler.generator is None else sampler.generator
    return generator if isinstance(generator, torch.Generator) else None


def _random_state_of(batches: Any) -> str | None:
    """The state of the sampler's own torch generator. A sampler that has none may use any of the global ones."""
    torch, sampler = find_torch(), sampler_within(batches)
    if (generator := _generator_of(sampler)) is not None:
        return _text_of(generator)
    if has_fixed_order(batches) or (torch is not None and type(sampler) is torch.utils.data.DistributedSampler):
        return None
    return _global_random_state()


def _set_random_state(sampler: Any, saved: _native.SamplerState) -> bool:
    """Returns False, and restores nothing, for another rank's global generators: they would repeat its order."""
    state, torch = saved.generator, find_torch()
    if state is not None and state.startswith("{"):
        divides_one_order = torch is not None and isinstance(sampler, torch.utils.data.DistributedSampler)
        if saved.rank != find_ranks().rank and not divides_one_order:
            return False
        _set_global_random_state(state)
    elif state is not None and (generator := _generator_of(sampler)) is not None:
        _set_from_text(generator, state)
    return True


def _global_random_state() -> str:
    torch = find_torch()
    states = {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": None if torch is None else _text_of(torch.default_generator),
    }
    return json.dumps(states, default=np.ndarray.tolist, separators=(",", ":"))


def _set_global_random_state(text: str) -> None:
    torch, states = find_torch(), json.loads(text)
    version, words, next_gauss = states["python"]
    random.setstate((version, tuple(words), next_gauss))
    np.random.set_state(states["numpy"])
    if torch is not None and states["torch"] is not None:
        _set_from_text(torch.default_generator, states["torch"])


def _text_of(generator: Any) -> str:
    return base64.b64encode(generator.get_state().numpy().tobytes()).decode()


def _set_from_text(generator: Any, text: str) -> None:
    generator.set_state(find_torch().from_numpy(np.frombuffer(base64.b64decode(text), np.uint8).copy()))
