"""This process's place in a distributed run, and how the ranks of a process group agree on an order.

Ranks talk through the group's store, and never through a collective. A collective would hang a rank that iterates
alone, and under NCCL it would take GPU 0 before the user has chosen a GPU.
"""

from __future__ import annotations

import collections
import os
import sys
import time
from typing import Any, NamedTuple

from .. import _native

_SECONDS_TO_WAIT_FOR_RANK_0 = 10
_seeds_agreed: collections.Counter[str] = collections.Counter()
_keys_used: set[str] = set()


class Ranks(NamedTuple):
    rank: int
    world_size: int


def find_ranks() -> Ranks:
    """From torch's process group if there is one, and otherwise from the environment."""
    if group := _process_group():
        return Ranks(group.get_rank(), group.get_world_size())
    return Ranks(*_native.own_ranks())


def count_ranks_on_host() -> int:
    world_size, torch = find_ranks().world_size, sys.modules.get("torch")
    return _native.ranks_on_host(world_size, torch.cuda.device_count() if torch and world_size > 1 else 0)


def has_process_group() -> bool:
    return _process_group() is not None


def count_collectives() -> int | None:
    """How many collectives the process group has run, or None if there is no group or its backend does not count."""
    try:
        return int(_process_group().group.WORLD._get_sequence_number_for_group())
    except (AttributeError, RuntimeError):
        return None


def agree_on_seed(loader_name: str, own_seed: int) -> int:
    """Rank 0's seed. If rank 0 is late, as when another rank peeks at a batch, all use that other rank's seed."""
    _seeds_agreed[loader_name] += 1
    key = _key(loader_name, "seed", _seeds_agreed[loader_name])
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_RANK_0
    while find_ranks().rank > 0 and not _store().check([key]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return int(_store().compare_set(key, "", str(own_seed)))


class EpochCheck:
    """Detects, without blocking, that this rank is in a different epoch from the other ranks.

    All ranks run the same collectives in the same order, so the count of collectives is a clock that they share. A rank
    writes its epoch to the store under that count, and the others compare at the same count. That happens twice:
    as the pass begins, and after the pass's first collective, which is the first training step's.
    """

    def __init__(self, loader_name: str, epoch: str, compares_start: bool) -> None:
        self._loader_name, self._epoch = loader_name, epoch
        self._other_epoch = epoch
        self._count_at_start = count_collectives()
        if self._count_at_start is not None:
            self._compare("start", self._count_at_start, compares_start)

    def require_agreement(self) -> None:
        """Call this before each batch."""
        if self._count_at_start is not None and (count := count_collectives()) != self._count_at_start:
            self._count_at_start = None
            if count is not None and self._other_epoch == self._epoch:
                self._compare("step", count, True)
        if self._other_epoch != self._epoch:
            raise RuntimeError(
                f"rank {find_ranks().rank} is at {self._epoch}, and another rank is at {self._other_epoch}, so they "
                "would repeat and miss samples; give the DataLoader the same seed and state on every rank, and call "
                "its set_epoch on every rank before each epoch"
            )

    def _compare(self, moment: str, count: int, is_wanted: bool) -> None:
        key = _key(self._loader_name, moment, count)
        # Several passes may follow each other without a collective. Only the first of them is the same on all ranks.
        if key not in _keys_used and is_wanted:
            self._other_epoch = _store().compare_set(key, "", self._epoch).decode()
        _keys_used.add(key)


def _key(*parts: object) -> str:
    """Keys include the restart count, because torchrun's store outlives a restart of the ranks."""
    return "/".join(map(str, ("rasterfeed", os.environ.get("TORCHELASTIC_RESTART_COUNT"), *parts)))


def _store() -> Any:
    return _process_group().distributed_c10d._get_default_store()


def _process_group() -> Any:
    distributed = sys.modules.get("torch.distributed")
    return distributed if distributed and distributed.is_available() and distributed.is_initialized() else None
