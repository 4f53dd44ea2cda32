"""This process's place in a distributed run."""

from __future__ import annotations

import collections
import functools
import os
import sys
import warnings
from typing import Any, NamedTuple

# Slurm sets its step's count only under srun. SLURM_NTASKS is also there for a lone process in a batch script.
_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_agreements: collections.Counter[int] = collections.Counter()


class Ranks(NamedTuple):
    rank: int
    world_size: int


def find_ranks() -> Ranks:
    if group := _process_group():
        return Ranks(group.get_rank(), group.get_world_size())
    for names in _VARIABLES:
        values = [os.environ.get(name, "") for name in names]
        if all(value.isdecimal() for value in values):
            return Ranks(*map(int, values))
    return Ranks(0, 1)


def guess_ranks_on_host() -> int:
    """0 where a launcher says it. Lightning and torch.multiprocessing do not, and run a rank for each GPU."""
    told = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_NUM_TASKS")
    world_size = find_ranks().world_size
    if world_size == 1 or any(name in os.environ for name in told):
        return 0
    torch = sys.modules.get("torch")
    gpus = torch.cuda.device_count() if torch else 0
    return min(world_size, gpus or world_size)


def can_talk() -> bool:
    return _process_group() is not None


def agree_on_seed(own_seed: int, samples: int) -> int:
    """Rank 0's seed. Each rank calls this once for each loader, and only waits for rank 0."""
    group = _process_group()
    # The store, because a collective needs a GPU under NCCL, and would take GPU 0 before the user has chosen one.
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
