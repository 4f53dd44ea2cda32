"""Datasets for the tests of Python workers. A worker imports this file, so it must not import torch or pytest."""

import os
import random
import signal
from pathlib import Path

import numpy as np


class Made:
    """Sample i is `function(i)`."""

    def __init__(self, function, length):
        self.function, self.length = function, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.function(index)


def noisy(index):
    return {"index": index, "python": random.random(), "numpy": np.random.rand(2)}


def large(index):
    return {"image": np.full((256, 512), index, np.float32), "label": index}


def process_id(_):
    return os.getpid()


def is_first_time(mark, times=1):
    """True for the first calls with this file, in all processes together."""
    with Path(mark).open("ab") as file:
        file.write(b".")
        return file.tell() <= times


def crash():
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), signal.SIGSEGV)


def plain(value):
    """A batch as lists and dicts, which compare with ==."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
