"""The order in which a DataLoader yields samples, and its position in that order."""

from __future__ import annotations

import functools
import json
import secrets
import sys
import warnings
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arguments import as_count
from .._data.perturbing import own_generator_of
from .._data.wrappers import datasets_within, samples_behind, unwrap
from ..random import ReplayRandomGenerator
from .delivery import find_torch
from .ranks import EpochCheck, agree_on_seed, count_collectives, find_ranks, has_process_group
from .sampling import codes_of, has_fixed_order, knows_of_ranks, length_of, sampler_within

_LEAST_UNSET_SEED = 2**48  # An unseeded torch has 64 random bits, and people choose much smaller seeds.


@dataclass(eq=False, repr=False)
class Order:
    """Adds the seed and the user's sampler to the native Progress, which has the rules for epochs and resuming.

    An Order starts no process and does not refer to its DataLoader, so samplers may hold it without a cycle.
    """

    dataset: Any
    batch_size: int
    drop_last: bool
    shuffle: bool
    shuffle_window: int
    weights: NDArray[np.float64]
    shard: Literal["train", "eval", "padded", False, None]
    sampled_batches: Any
    """The user's batch sampler, or the batches of their sampler, or None for the loader's own order."""
    seed: int | None
    generator: Any
    augments: bool
    runs_python: bool = False
    """Whether the user's Python makes the batches. The dataset may then be any, and with a sampler have no length."""

    def __post_init__(self) -> None:
        self._samples: _native.Dataset | None = None if self.runs_python else unwrap(self.dataset)
        self.length = length_of(self.dataset) or 0
        self._fingerprint: str | None = None
        self._epoch_is_count = False
        self.seed_is_agreed = False
        self._seed_is_in_a_state = False
        self._seed_is_provisional = False
        """Whether the progress's seed is a placeholder, such as the 0 that it holds while nothing is random."""
        self.seed_must_survive_restart = hasattr(sampler_within(self.sampled_batches), "set_epoch")
        """Whether a resumed run may get only `set_epoch`, and so must arrive at the same seed without a state."""
        self.user_chose_place = False
        self.has_unused_iterator = False
        self.accelerate_divides = False
        self.name = "sampler"
        if self.sampled_batches is None:
            self.name = _native.order_name(self.options(), len(self.weights) > 0)
        self.progress = _native.Progress(self.name, self.length)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_samples": None}

    @property
    def samples(self) -> _native.Dataset:
        """The native samples of a dataset that runs no Python."""
        if self._samples is None:
            self._samples = unwrap(self.dataset)
        return self._samples

    def follow_length(self) -> None:
        """The user's dataset may grow or shrink between epochs, as under torch's loader."""
        if self.runs_python and (length := length_of(self.dataset) or 0) != self.length:
            self.progress.resize(length)
            self.length, self._fingerprint = length, None

    def plan_arguments(self, drop_last: bool | None = None) -> tuple[Any, ...]:
        """What the native code needs to list an epoch in the loader's own order."""
        self.follow_length()
        options = self.options()
        options.drop_last = self.drop_last if drop_last is None else drop_last
        scenes = None
        if self.shuffle_window:
            scenes = samples_behind(self.dataset) if self.runs_python else self.samples
            if scenes is None or len(scenes) != self.length:
                raise ValueError(
                    f"shuffle_window needs to know each sample's scene, which a {type(self.dataset).__name__} does not "
                    "tell; change a rasterfeed dataset's samples with dataset.map, or leave out shuffle_window"
                )
        return self.length, scenes, options, self.weights, self.other_ranks()

    @property
    def is_random(self) -> bool:
        """Whether the seed decides the order."""
        return self.shuffle or len(self.weights) > 0

    def options(self) -> _native.Options:
        """The native options that decide the order, for the ranks as they are at this moment."""
        options = _native.Options()
        options.batch_size = self.batch_size
        options.shuffle = self.shuffle
        options.shuffle_window = self.shuffle_window
        options.drop_last = self.drop_last
        if self.shard:
            options.set_shard(_native.ShardMode[self.shard], *find_ranks())
        return options

    def own_generators(self) -> list[Any]:
        """The perturbations' generators that are Python code, and do not follow the seed."""
        generators = (own_generator_of(part.perturbation) for part in datasets_within(self.dataset))
        return [generator for generator in generators if generator is not None]

    def count_batches(self) -> int:
        if self.sampled_batches is not None:
            return len(self.sampled_batches)
        return _native.count_batches(len(self.dataset) if self.runs_python else self.length, self.options())

    def preview(self) -> _native.Plan:
        """The batches of the next epoch, with a short last one, without beginning that epoch."""
        self.settle_seed()
        arguments = self.plan_arguments(drop_last=False)
        return self.progress.copy().begin_plan(*arguments)

    def is_counting_epochs(self) -> bool:
        """Whether the next epoch's number is a count of passes, which drifts if one rank iterates alone."""
        if self.progress.epoch_was_chosen:
            return self._epoch_is_count
        return self.progress.has_begun or not self.user_chose_place

    def set_epoch(self, epoch: int, is_count: bool = False) -> None:
        self.progress.set_epoch(as_count("epoch", epoch, 0, 2**63))
        self._epoch_is_count = is_count
        self._set_sampler_epoch(int(epoch))

    def save(self) -> dict[str, Any]:
        if self.accelerate_divides:
            raise RuntimeError(
                "Accelerate divides this loader's batches, so the loader has no state for them; give the DataLoader "
                'shard="train", or resume with set_epoch and accelerate.skip_first_batches'
            )
        self.settle_seed()
        self._seed_is_in_a_state = True
        return dict(json.loads(self.progress.save(self._known_fingerprint())))

    def load(self, state: Any) -> None:
        # A value that JSON cannot hold becomes a list. No key accepts a list, so the error names the key.
        text = json.dumps(dict(state) if isinstance(state, Mapping) else None, default=lambda _: [], skipkeys=True)
        self.follow_length()
        loaded = self.progress.copy()
        loaded.load(text, self._known_fingerprint())
        if (loaded.epoch > 0 or loaded.position > 0) and not self.runs_python and (generators := self.own_generators()):
            if any(isinstance(generator, ReplayRandomGenerator) for generator in generators):
                raise ValueError(
                    "a state does not say how many of a ReplayRandomGenerator's values were used; load it first, and "
                    "then set dataset.perturbation to one that replays the remaining values"
                )
            warnings.warn(
                "the state does not hold the place of the perturbation's generator, so the resumed run gets other "
                "offsets; for the same ones, use a GaussianRandomGenerator or a UniformRandomGenerator",
                stacklevel=3,
            )
        self.progress, self._seed_is_in_a_state = loaded, True
        self._seed_is_provisional = loaded.seed == 0 and not self._uses_seed()
        if (epoch := loaded.unfinished_sampler_epoch) is not None:
            self._set_sampler_epoch(epoch)

    def make_seed_survive_restart(self) -> None:
        """Asks for a reproducible seed. A seed used only to peek at one batch is replaced, unless saved or shared."""
        is_in_use = self.progress.epoch > 0 or self.progress.position > self.batch_size * find_ranks().world_size
        if not (is_in_use or self.seed_must_survive_restart or self._seed_is_in_a_state or self.seed_is_agreed):
            self._seed_is_provisional = True
        self.seed_must_survive_restart = True

    def settle_seed(self) -> None:
        """Chooses the seed once anything is random. Ranks that divide the samples all get the same seed."""
        seed = None if self._seed_is_provisional else self.progress.seed
        if not self._uses_seed():
            if seed is None and self.sampled_batches is None:
                self._seed_is_provisional = True
                self.progress.set_seed(self.seed or 0)
            return
        is_shared = self._is_divided()
        if seed is None:
            seed = self.seed
        if seed is None and is_shared and self.is_random and not has_process_group():
            if self.generator is not None:
                raise ValueError(
                    "without a process group, the ranks cannot agree on a seed that comes from `generator`; "
                    "give the same seed= on every rank in its place"
                )
            seed = 0
        if seed is None:
            seed = self._choose_seed()
        # Peeking at a batch may have chosen the seed before the process group existed.
        if is_shared and has_process_group() and not self.seed_is_agreed:
            seed = agree_on_seed(f"{self._name_among_ranks()} {self.seed is None}", seed)
            self.seed_is_agreed = True
        self.progress.set_seed(seed)
        self._seed_is_provisional = False

    def require_division(self) -> None:
        """Refuses to give every rank the same random batches."""
        rank, world_size = find_ranks()
        if world_size == 1 or self.shard is not None or knows_of_ranks(self.sampled_batches):
            return
        if self.is_random or not has_fixed_order(self.sampled_batches):
            divider = 'shard="train" or shard="eval"' if self.sampled_batches is None else "a DistributedSampler"
            raise ValueError(
                f"this is rank {rank} of {world_size}, and the DataLoader does not divide the samples among the ranks; "
                f"give it {divider}, or shard=False if this rank is to get all that the loader has"
            )
        _warn_of_no_shard()

    def other_ranks(self) -> _native.OtherRanks:
        if not (self.is_random and self._is_divided()):
            return _native.OtherRanks.none
        return _native.OtherRanks.unchecked if count_collectives() is None else _native.OtherRanks.checked

    def check_epoch(self, was_counted: bool) -> EpochCheck | None:
        """Starts a check that all ranks are in the same epoch, if they divide a random order among them.

        `was_counted` says that the epoch's number is a count of passes. An epoch that the user has set is not compared
        at its start, since another rank may have peeked at a batch of any epoch just before.
        """
        if self.sampled_batches is None and self.other_ranks() is _native.OtherRanks.checked:
            progress = self.progress
            epoch = f"sample {progress.position} of epoch {progress.epoch} with the seed {progress.seed}"
            return EpochCheck(self._name_among_ranks(), epoch, was_counted)
        sampler_epoch = getattr(sampler_within(self.sampled_batches), "epoch", None)
        if sampler_epoch is not None and knows_of_ranks(self.sampled_batches) and find_ranks().world_size > 1:
            return EpochCheck(self._name_among_ranks(), f"its sampler's epoch {sampler_epoch}", False)
        return None

    def _choose_seed(self) -> int:
        torch = find_torch()
        if torch is None:
            return secrets.randbits(63)
        if not self.seed_must_survive_restart:
            device = "cpu" if self.generator is None else self.generator.device
            return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=self.generator))
        if self.generator is not None:
            return int(self.generator.initial_seed())
        return int(torch.initial_seed()) if torch.initial_seed() < _LEAST_UNSET_SEED else 0

    def _uses_seed(self) -> bool:
        perturbs = any(part.perturbation is not None for part in datasets_within(self.dataset))
        return self.is_random or self.augments or perturbs or self.runs_python

    def _is_divided(self) -> bool:
        is_divided = bool(self.shard) or (self.accelerate_divides and self.sampled_batches is None)
        return is_divided and find_ranks().world_size > 1

    def _name_among_ranks(self) -> str:
        return f"{self.length} {self.name} {self.batch_size} {self.shard == 'eval'}"

    def _known_fingerprint(self) -> str:
        if self._fingerprint is None:
            samples = samples_behind(self.dataset) if self.runs_python else self.samples
            if samples is None:
                self._fingerprint = _native.fingerprint(_hash_of_subsets(self.dataset), self.weights)
            else:
                self._fingerprint = _native.fingerprint(samples, self.weights)
        return self._fingerprint

    def _set_sampler_epoch(self, epoch: int) -> None:
        sampler = sampler_within(self.sampled_batches)
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)


def _hash_of_subsets(dataset: Any) -> int:
    """Of a user's dataset, only the choice that `random_split` has made is known. A resumed run must make the same."""
    checksum, subset = 0, getattr(sys.modules.get("torch.utils.data"), "Subset", ())
    while isinstance(dataset, subset):
        checksum, dataset = zlib.crc32(codes_of(dataset.indices).data, checksum), dataset.dataset
    return checksum


@functools.cache
def _warn_of_no_shard() -> None:
    warnings.warn(
        "this run has several ranks, and the DataLoader does not divide the samples among them; "
        'give it shard="train" or shard="eval", or shard=False if this rank is to get all samples',
        stacklevel=4,
    )
