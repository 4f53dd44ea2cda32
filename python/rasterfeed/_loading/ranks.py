"""This process's place in a distributed run."""

from __future__ import annotations

import collections
import functools
import os
import sys
import warnings
from typing import Any, NamedTuple

from .. import _native

_agreements: collections.Counter[int] = collections.Counter()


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


def agree_on_seed(own_seed: int, samples: int) -> int:
    """Rank 0's seed. Each rank calls this once for each loader, and only waits for rank 0."""
    group = _process_group()
    # The seed goes through the group's store. Under NCCL a collective would take GPU 0 before the user chooses a GPU.
    store = group.distributed_c10d._get_default_store()
    _agreements[samples] += 1
    key = f"rasterfeed/seed/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{samples}/{_agreements[samples]}"
    if group.get_rank() == 0:
        store.set(key, str(own_seed))
    return int(store.get(key))


@functools.cache
def warn_of_no_shard() -> None:
    warnings.warn(
        "this run has several ranks, and the DataLoader does not divide the samples among them; "
        'give it shard="train", shard="eval" or a DistributedSampler',
        stacklevel=3,
    )


def _process_group() -> Any:
    distributed = sys.modules.get("torch.distributed")
    return distributed if distributed and distributed.is_available() and distributed.is_initialized() else None
