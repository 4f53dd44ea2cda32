"""Batches of a user's sampler, and resuming among them."""

from __future__ import annotations

import base64
import collections
import itertools
import warnings
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


class SamplerEpoch:
    """One pass over a batch sampler. The loader reads ahead, but `state` counts only what the trainer was given."""

    def __init__(self, batches: Iterable[Any], state: dict[str, Any], epoch_was_set: bool) -> None:
        self._state = state
        self._checksum = 0
        self._ahead: collections.deque[int] = collections.deque()
        self._error: Exception | None = None
        self._length = _length_of(batches)
        sampler = sampler_within(batches)
        rank, world_size = find_ranks()
        sampler_epoch = getattr(sampler, "epoch", None)
        sampler_epoch = int(sampler_epoch) if isinstance(sampler_epoch, (int, np.integer)) else None
        moved_on = sampler_epoch != state.get("sampler_epoch")
        if state["position"] > 0 and (moved_on or (state.get("finished") and not epoch_was_set)):
            state.update(epoch=state["epoch"] + 1, position=0)
        if state["position"] == 0:
            generator = _generator_of(sampler)
            saved = None if generator is None else base64.b64encode(generator.get_state().numpy().tobytes()).decode()
            state.update(generator=saved, sampler_epoch=sampler_epoch, checksum=0, finished=False)
            self._batches = iter(batches)
        elif state["world_size"] != world_size:
            raise ValueError(
                f"the resume state is of a sampler on {state['world_size']} ranks, and this run has {world_size}; "
                'resume on as many, or use shard="train" in place of a sampler'
            )
        else:
            self._replay(batches, _generator_of(sampler))
            if state["rank"] == rank and state["checksum"] != self._checksum:
                warnings.warn(
                    "the sampler's order is not what it was when the state was saved, so this epoch may repeat or miss "
                    "samples; seed the sampler, or use shuffle= or weights= in its place",
                    stacklevel=4,
                )
        state.update(rank=rank, world_size=world_size, checksum=self._checksum)

    def next_indices(self) -> NDArray[np.int64] | None:
        try:
            indices = self._take()
        except Exception as error:  # The batches before it come first.
            self._error = error
            return None
        if indices is not None:
            self._ahead.append(self._checksum)
        return indices

    def count_batch(self) -> None:
        if self._ahead:
            position = self._state["position"] + 1
            self._state.update(position=position, checksum=self._ahead.popleft(), finished=position == self._length)

    def finish(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error
        self._state["finished"] = True

    def _take(self) -> NDArray[np.int64] | None:
        batch = next(self._batches, None)
        if batch is None:
            return None
        indices = as_indices("a sampler's batch", list(batch) if isinstance(batch, (Iterator, set)) else batch)
        self._checksum = zlib.crc32(indices.data, self._checksum)
        return indices

    def _replay(self, batches: Iterable[Any], generator: Any) -> None:
        """Runs the sampler from the random state that it had at the epoch's start, past what was given."""
        torch = find_torch()
        restored = generator is not None and self._state.get("generator") is not None
        if restored:
            trainers = torch.get_rng_state()
            generator.set_state(
                torch.from_numpy(np.frombuffer(base64.b64decode(self._state["generator"]), "u1").copy())
            )
        try:
            self._batches = iter(batches)
            for _ in range(self._state["position"]):
                if self._take() is None:
                    break
        finally:
            if restored:
                torch.set_rng_state(trainers)


def _generator_of(sampler: Any) -> Any:
    """torch's random samplers have a `generator`, where None means the global one."""
    torch = find_torch()
    if torch is None or not hasattr(sampler, "generator"):
        return None
    generator = torch.default_generator if sampler.generator is None else sampler.generator
    return generator if isinstance(generator, torch.Generator) else None


def _length_of(batches: Any) -> int | None:
    try:
        return len(batches)
    except TypeError:
        return None
