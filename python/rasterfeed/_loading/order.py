"""Which samples a DataLoader gives when, and how far it has come."""

from __future__ import annotations

import copy
import json
import secrets
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arguments import as_count
from .._data.perturbing import repeats_on_resume
from .._data.wrappers import datasets_within, unwrap
from .delivery import find_torch
from .ranks import agree_on_seed, find_ranks, has_process_group
from .sampling import sampler_within


@dataclass(eq=False, repr=False)
class Order:
    """The rules for epochs and resuming are those of the native Progress. This adds the seed and the user's sampler.

    It starts no process and does not refer to its DataLoader, so the loader's samplers may hold it without a cycle.
    """

    dataset: Any
    batch_size: int
    drop_last: bool
    shuffle: bool
    shuffle_window: int
    weights: NDArray[np.float64]
    shard: str | None
    sampled_batches: Any
    """The user's batch sampler, or the batches of their sampler, or None for the loader's own order."""
    seed: int | None
    generator: Any
    augments: bool

    def __post_init__(self) -> None:
        self._samples: _native.Dataset | None = unwrap(self.dataset)
        self._fingerprint: str | None = None
        self._seed_is_agreed = False
        self.user_chose_place = False
        self.given_progress: _native.Progress | None = None
        """The progress to save while Accelerate holds back a batch that `progress` has counted."""
        self.lacks_place = False
        """Whether Accelerate has begun an epoch that `progress` does not follow."""
        weighted = len(self.weights) > 0
        name = _native.order_name(self.options(), weighted) if self.sampled_batches is None else "sampler"
        self.progress = _native.Progress(name, len(self.dataset))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_samples": None}

    @property
    def samples(self) -> _native.Dataset:
        if self._samples is None:
            self._samples = unwrap(self.dataset)
        return self._samples

    def options(self) -> _native.Options:
        """The native options that decide the order, for the ranks as they are at this moment."""
        options = _native.Options()
        options.batch_size = self.batch_size
        options.shuffle = self.shuffle
        options.shuffle_window = self.shuffle_window
        options.drop_last = self.drop_last
        if self.shard is not None:
            options.set_shard(_native.ShardMode[self.shard], *find_ranks())
        return options

    def changes_samples(self) -> bool:
        """Whether the seed decides what a sample shows, and not only when it comes."""
        return self.augments or any(part.perturbation is not None for part in datasets_within(self.dataset))

    def count_batches(self) -> int:
        if self.sampled_batches is not None:
            return len(self.sampled_batches)
        return _native.Loader.size_for(self.samples, self.options())

    def preview(self) -> _native.Plan:
        """The batches of the next epoch, with a short last one, without beginning that epoch."""
        self.settle_seed()
        options = self.options()
        options.drop_last = False
        return copy.copy(self.progress).begin_plan(self.samples, options, self.weights)

    def set_epoch(self, epoch: int) -> None:
        self.progress.set_epoch(as_count("epoch", epoch, 0, 2**63))
        self.set_sampler_epoch(int(epoch))
        self.given_progress, self.lacks_place = None, False

    def save(self) -> dict[str, Any]:
        if self.lacks_place:
            raise RuntimeError(
                "Accelerate decides this epoch's batches, so the loader has no state for it; give the DataLoader "
                'shard="train", or resume with accelerate.skip_first_batches'
            )
        self.settle_seed()
        progress = self.given_progress or self.progress
        return dict(json.loads(progress.save(self._known_fingerprint())))

    def load(self, state: Any) -> None:
        # A value that JSON lacks becomes a list, which no key takes, so that the refusal names the key.
        text = json.dumps(dict(state) if isinstance(state, Mapping) else None, default=lambda _: [], skipkeys=True)
        self.progress.load(text, self._known_fingerprint())
        self.user_chose_place = True
        self.given_progress, self.lacks_place = None, False
        if (epoch := self.progress.unfinished_sampler_epoch) is not None:
            self.set_sampler_epoch(epoch)
        if not all(repeats_on_resume(part.perturbation) for part in datasets_within(self.dataset)):
            warnings.warn(
                "the state does not hold the place of the perturbation's generator, so the resumed run gets other "
                "offsets; for the same ones, use a GaussianRandomGenerator or a UniformRandomGenerator",
                stacklevel=3,
            )

    def next_sampler_epoch(self) -> int:
        """The number that the user's sampler needs for the next pass: a loaded epoch's if any of it is left."""
        state = json.loads(self.progress.save(""))
        is_over = state["position"] > 0 and state.get("finished", False)
        unfinished = self.progress.unfinished_sampler_epoch
        return int(state["epoch"] + is_over) if is_over or unfinished is None else unfinished

    def settle_seed(self, ranks_share_order: bool = False) -> None:
        """Draws the seed if there is none yet. Ranks that divide one order among them all take rank 0's."""
        changes_samples = self.changes_samples()
        if self.sampled_batches is not None and not changes_samples:
            return
        is_random = self.shuffle or len(self.weights) > 0 or changes_samples
        is_shared = is_random and (self.shard is not None or ranks_share_order) and find_ranks().world_size > 1
        seed = self.progress.seed
        if seed is None:
            draws = is_random and self.seed is None and (has_process_group() or not is_shared)
            seed = draw_seed(self.generator) if draws else self.seed or 0
        # A look at one batch may have drawn the seed before there were ranks.
        if is_shared and has_process_group() and not self._seed_is_agreed:
            seed = agree_on_seed(seed, len(self.dataset))
            self._seed_is_agreed = True
        self.progress.set_seed(seed)

    def _known_fingerprint(self) -> str:
        if self._fingerprint is None:
            self._fingerprint = _native.fingerprint(self.samples, self.weights)
        return self._fingerprint

    def set_sampler_epoch(self, epoch: int) -> None:
        sampler = sampler_within(self.sampled_batches)
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)


def draw_seed(generator: Any) -> int:
    torch = find_torch()
    if torch is None:
        return secrets.randbits(63)
    device = "cpu" if generator is None else generator.device
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))
