"""torch's `default_collate` and `default_convert`, straight into a slot, and without need of torch."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Memory, Values, fits_torch, values_of

_CONTAINERS = (dict, list, tuple)
_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64}
_LEAST_EARLY_BYTES = 16 << 10
_MOST_SEARCHED_ITEMS = 256
_PAD = "pad it to one size in all samples, or give a collate_fn"


class _Stack:
    """One array of the batch. It stands in a sample for the row that it has taken from that sample."""

    def __init__(self, first: Any, values: Values, size: int, memory: Memory) -> None:
        self._type, self._dtype, self._shape = type(first), first.dtype, first.shape
        self.array, self.torch_dtype = memory.empty((size, *values.array.shape), values.array.dtype), values.torch_dtype

    def take(self, value: Any, row: int) -> Any:
        is_alike = type(value) is self._type and value.dtype == self._dtype and value.shape == self._shape
        if not is_alike or (values := values_of(value)) is None:
            return value
        self.array[row] = values.array
        return self

    def give_back(self, row: int) -> Any:
        if issubclass(self._type, np.ndarray):
            return self.array[row]
        return sys.modules["torch"].from_numpy(self.array[row, ...]).view(self._dtype)


class Collator:
    """Collates one batch. What is unusual in a sample is left to torch, so the result is always the same as torch's."""

    def __init__(self, memory: Memory, has_torch: bool) -> None:
        self._memory, self._has_torch = memory, has_torch
        self._stacks: Any = None

    def take_large_arrays(self, sample: Any, row: int, size: int) -> Any:
        """Moves a sample's large arrays into the batch at once, and returns the rest of the sample, for `collate`.

        The arrays are then still in the processor's cache, and the next sample uses their memory again.
        """
        if row == 0:
            self._stacks = self._make_stacks(sample, size)
        return sample if self._stacks is None else _take(sample, self._stacks, row)

    def give_back(self, samples: Any) -> Any:
        """The samples with their large arrays again, for another function to collate."""
        return samples if self._stacks is None else [_give_back(sample, row) for row, sample in enumerate(samples)]

    def collate(self, samples: Sequence[Any], name: str = "sample") -> Any:
        first = samples[0]
        kind = type(first)
        if kind is _Stack and all(sample is first for sample in samples):
            return self._memory.as_tensor(first.array, first.torch_dtype)
        if kind is dict:
            return {key: self.collate([sample[key] for sample in samples], f"{name}[{key!r}]") for key in first}
        if kind is list or kind is tuple:
            return self._collate_items(samples, name)
        if isinstance(first, (str, bytes)):
            return samples
        samples = self.give_back(samples)
        first = samples[0]
        if all(type(sample) is type(first) for sample in samples):
            if type(first) in _NUMBERS or (isinstance(first, np.generic) and fits_torch(first.dtype)):
                return self._memory.as_tensor(np.array(samples, _NUMBERS.get(type(first), type(first))))
            if (values := values_of(first)) is not None and not getattr(first, "requires_grad", False):
                stack = _Stack(first, values, len(samples), self._memory)
                if all(stack.take(sample, row) is stack for row, sample in enumerate(samples)):
                    return self._memory.as_tensor(stack.array, stack.torch_dtype)
                if len(shapes := {tuple(sample.shape) for sample in samples}) > 1:
                    raise RuntimeError(f"{name} has the shapes {min(shapes)} and {max(shapes)}; {_PAD}")
        return self._collate_unusual(samples, name)

    def convert(self, sample: Any) -> Any:
        """A sample as a batch, for `batch_size=None`."""
        if type(sample) is dict:
            return {key: self.convert(value) for key, value in sample.items()}
        if type(sample) is list or type(sample) is tuple:
            return [self.convert(item) for item in sample]
        if isinstance(sample, (np.ndarray, np.generic)) and fits_torch(sample.dtype):
            array = self._memory.empty(sample.shape, sample.dtype)
            array[...] = sample
            return self._memory.as_tensor(array)
        if self._has_torch and isinstance(sample, (Mapping, Sequence)) and not isinstance(sample, (str, bytes)):
            return importlib.import_module("torch.utils.data").default_convert(sample)
        return sample

    def _make_stacks(self, sample: Any, size: int) -> Any:
        """A stack for a large array, and for a container a dict of what lies within it. None if there is nothing."""
        if type(sample) in _CONTAINERS:
            if len(sample) > _MOST_SEARCHED_ITEMS:
                return None
            items = sample.items() if type(sample) is dict else enumerate(sample)
            return {key: found for key, item in items if (found := self._make_stacks(item, size))} or None
        values = values_of(sample)
        if values is None or values.array.nbytes < _LEAST_EARLY_BYTES or getattr(sample, "requires_grad", False):
            return None
        return _Stack(sample, values, size, self._memory)

    def _collate_items(self, samples: Sequence[Any], name: str) -> list[Any]:
        if len(lengths := {len(sample) for sample in samples}) > 1:
            raise RuntimeError(f"{name} has {min(lengths)} to {max(lengths)} items; {_PAD}")
        return [self.collate(column, f"{name}[{number}]") for number, column in enumerate(zip(*samples))]

    def _collate_unusual(self, samples: Sequence[Any], name: str) -> Any:
        if is_graph(first := samples[0]):
            return sys.modules["torch_geometric.data"].Batch.from_data_list(list(samples))
        if isinstance(first, np.ndarray) and not fits_torch(first.dtype):
            return np.stack(samples)
        if self._has_torch:
            return _collate_with_torch(samples)
        if isinstance(first, (np.ndarray, np.generic, int, float)):
            return np.stack(samples)
        if isinstance(first, Mapping):
            return self.collate([dict(sample) for sample in samples], name)
        if isinstance(first, Sequence):
            columns = self._collate_items(samples, name)
            return type(first)(*columns) if hasattr(first, "_fields") else columns
        raise TypeError(f"{name} is a {type(first).__name__}, which cannot be stacked; give a collate_fn")


def _collate_with_torch(samples: Sequence[Any]) -> Any:
    """In a worker torch would cast to the first sample's dtype, and elsewhere it promotes. So the worker is hidden."""
    torchs: Any = importlib.import_module("torch.utils.data._utils.worker")
    info, torchs._worker_info = torchs._worker_info, None
    try:
        return sys.modules["torch.utils.data"].default_collate(samples)
    finally:
        torchs._worker_info = info


def is_graph(sample: Any) -> bool:
    """Whether it is PyTorch Geometric's, whose own loader would join such samples."""
    graphs = sys.modules.get("torch_geometric.data")
    return graphs is not None and isinstance(sample, (graphs.Data, graphs.HeteroData, graphs.TemporalData))


def _take(sample: Any, stacks: Any, row: int) -> Any:
    if type(stacks) is _Stack:
        return stacks.take(sample, row)
    if type(sample) not in _CONTAINERS:
        return sample
    rest: Any = dict(sample) if type(sample) is dict else list(sample)  # The dataset may use its container again.
    for key, within in stacks.items():
        if key in (rest if type(rest) is dict else range(len(rest))):
            rest[key] = _take(rest[key], within, row)
    return rest


def _give_back(sample: Any, row: int) -> Any:
    if type(sample) is dict:
        return {key: _give_back(value, row) for key, value in sample.items()}
    if type(sample) is list:
        return [_give_back(item, row) for item in sample]
    return sample.give_back(row) if type(sample) is _Stack else sample
