"""Python's, NumPy's and torch's global generators, which each batch gets in a known state."""

from __future__ import annotations

import contextlib
import hashlib
import random
import struct
import sys
from collections.abc import Iterator

import numpy as np


def seed_generators(*numbers: int) -> int:
    """Seeds all three from these numbers, and returns torch's seed. Resumed runs rely on it, so it may never change."""
    digest = hashlib.blake2b(struct.pack(f"<{len(numbers)}Q", *numbers), digest_size=24).digest()
    # Python and NumPy use the same algorithm, so with one seed they would give the same numbers.
    random.seed(int.from_bytes(digest[:8], "little"))
    np.random.seed(struct.unpack("<2I", digest[8:16]))
    seed = int.from_bytes(digest[16:], "little") >> 1
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would also seed the trainer's GPUs.
    return seed


@contextlib.contextmanager
def restoring_generators() -> Iterator[None]:
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(legacy=False), torch and torch.default_generator.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.default_generator.set_state(states[2])
