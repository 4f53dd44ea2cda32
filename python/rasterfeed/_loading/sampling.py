"""Batches of a user's sampler, and resuming among them."""

from __future__ import annotations

import base64
import dataclasses
import itertools
import json
import os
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
    batches = _without_batches_of_one(batches)
    return batches if hasattr(batches, "set_epoch") else getattr(batches, "sampler", batches)


def _without_batches_of_one(batches: Any) -> Any:
    """With `batch_size=None`, the sampler is often a batch sampler, whose batches the dataset takes as indices."""
    inner = batches.sampler if isinstance(batches, Batches) else None
    return inner if hasattr(inner, "sampler") and hasattr(inner, "batch_size") and batches.batch_size == 1 else batches


def knows_of_ranks(batches: Any) -> bool:
    names = "rank", "num_replicas", "world_size", "num_processes"
    batches = _without_batches_of_one(batches)
    return any(hasattr(sampler, name) for sampler in (batches, getattr(batches, "sampler", None)) for name in names)


def has_fixed_order(batches: Any) -> bool:
    """Whether these are surely the same batches each time. Any user-defined sampler is assumed random."""
    torch = find_torch()
    data = None if torch is None else torch.utils.data
    batches = _without_batches_of_one(batches)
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


def codes_of(indices: Any) -> NDArray[np.int64]:
    """A number for each index of any type, which is the same in every run. A whole number stands for itself."""
    indices = indices.tolist() if hasattr(indices, "tolist") else indices
    return np.array(
        [index if type(index) is int and abs(index) < 2**63 else _code_of(index) for index in indices], np.int64
    )


def _code_of(index: Any) -> int:
    if hasattr(index, "tolist"):
        index = index.tolist()
    if isinstance(index, int) and abs(index) < 2**63:
        return int(index)
    if dataclasses.is_dataclass(index):
        index = [getattr(index, field.name, None) for field in dataclasses.fields(index)]
    if isinstance(index, (list, tuple, dict)):
        return zlib.crc32(codes_of(index.items() if isinstance(index, dict) else index).data)
    # Another object's repr may hold its address, so only its class counts.
    is_value = isinstance(index, (str, bytes, int, float, slice, range, os.PathLike))
    return zlib.crc32(ascii(index if is_value else type(index).__name__).encode())


def state_of(batches: Any) -> _native.SamplerState:
    """The state of a sampler that is about to begin an epoch."""
    epoch = getattr(sampler_within(batches), "epoch", None)
    epoch = int(epoch) if isinstance(epoch, (int, np.integer)) else None
    return _native.SamplerState(_random_state_of(batches), epoch, *find_ranks())


class SamplerRun:
    """One pass over a batch sampler. The loader reads ahead, so each error is held until its batch is due."""

    def __init__(self, batches: Any, takes_any_index: bool = False) -> None:
        self._source, self._takes_any_index = batches, takes_any_index
        self.indices: dict[int, list[Any]] = {}
        """With `takes_any_index`, the batches as the sampler gave them, by their numbers. The loader removes them."""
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
            self.indices.clear()

    def _next_batch(self) -> NDArray[np.int64] | None:
        if self._batches is None:
            self._batches = iter(self._source)
        batch = next(self._batches, None)
        if batch is None:
            return None
        self._number += 1
        if self._takes_any_index:
            indices = self.indices[self._number - 1] = list(batch)
            return codes_of(indices)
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
