"""How one batch is made of the user's dataset, in a worker or in the trainer."""

from __future__ import annotations

import contextlib
import functools
import importlib
import reprlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._data.collate import collate, collate_arrays
from ..._data.datasets import Dataset
from ..._data.reader import reading_batch
from ..._data.wrappers import source_numbering
from .arrays import Memory, empty_with_axes, fits_torch, values_of
from .collating import Collator, is_graph
from .seeding import seed_generators

# What a worker is doing, where that is not one row of the batch.
STARTING, ALL_ROWS, COLLATING, PACKING = range(-4, 0)
_SHORT = reprlib.Repr()
_SHORT.maxlist, _SHORT.maxstring, _SHORT.maxother = 64, 200, 200


class Request(NamedTuple):
    """One batch. The three numbers decide all that is random in it."""

    indices: list[Any]
    seed: int
    epoch: int
    first_position: int

    def describe(self, stage: int) -> str:
        if stage == STARTING:
            return "worker_init_fn"
        indices = [int(index) if isinstance(index, np.integer) else index for index in self.indices]
        if stage >= 0 or (stage == ALL_ROWS and len(indices) == 1):
            return f"sample {_SHORT.repr(indices[max(stage, 0)])}"
        doing = {ALL_ROWS: "reading", COLLATING: "collating", PACKING: "sending the batch of"}[stage]
        return f"{doing} the samples {_SHORT.repr(indices)}"


@dataclass(eq=False, repr=False)
class Task:
    """All that a loader asks of its workers."""

    dataset: Any
    collate_fn: Callable[[Any], Any] | None
    is_batched: bool
    worker_init_fn: Callable[[int], None] | None
    has_torch: bool
    keys: list[str]
    augment: tuple[float, ...]
    image_dtype: str | None
    channels_last: bool
    host_keys: set[str]
    """Those of all rasterfeed samples that were read so far. A dataset with a cache may read none for a later batch."""

    @property
    def probably_uses_torch(self) -> bool:
        has_functions = self.worker_init_fn is not None or self.collate_fn not in (None, collate)
        return self.has_torch and (has_functions or self.image_dtype == "bfloat16")

    @functools.cached_property
    def _numbered(self) -> Callable[[Any, Any], Any]:
        return source_numbering(self.dataset) or (lambda _, sample: sample)

    def make_batch(self, request: Request, memory: Memory, enter: Callable[[int], None]) -> Any:
        """The generators must be seeded. `enter` is told of each row and stage as it begins."""
        collator = Collator(memory, self.has_torch)
        is_default = self.is_batched and self.collate_fn in (None, collate, _torchs_default())
        with self._reading(request) as reads:
            dataset, indices = _within_subsets(self.dataset, request.indices, enter)
            if self.is_batched and _reads_whole_batches(dataset):
                enter(ALL_ROWS)
                samples = dataset.__getitems__(indices)
            else:
                samples = []
                for row, index in enumerate(indices):
                    enter(row)
                    samples.append(self._numbered(request.indices[row], dataset[index]))
                    if is_default and not self._has_our_samples(reads):
                        samples[row] = collator.take_large_arrays(samples[row], row, len(indices))
            enter(COLLATING)
            if not self.is_batched:
                batch = (self.collate_fn or collator.convert)(samples[0])
            elif not is_default and self.collate_fn is not None:
                batch = self.collate_fn(samples)
            elif self._has_our_samples(reads):
                batch = _with_tensors(collate_arrays(collator.give_back(samples), memory.empty), collator, memory)
            else:
                batch = collator.collate(samples)
        return self._finish(batch, request, self._has_our_samples(reads), memory)

    def find_failing_row(self, request: Request, error: Exception) -> int:
        """`__getitems__` does not tell which sample failed, so this asks for the samples one by one."""
        seed_generators(*request[1:])
        with contextlib.suppress(Exception), self._reading(request):
            dataset, indices = _within_subsets(self.dataset, request.indices, lambda _: None)
            for row, index in enumerate(indices):
                try:
                    dataset.__getitems__([index])
                except Exception as again:
                    return row if type(again) is type(error) else ALL_ROWS
        return ALL_ROWS

    def _has_our_samples(self, reads: Any) -> bool:
        self.host_keys.update(reads.host_keys)
        return bool(reads.count or self.host_keys or self.collate_fn is collate)

    def _reading(self, request: Request) -> Any:
        dtype = "float32" if self.image_dtype in (None, "bfloat16") else self.image_dtype
        return reading_batch(
            *request[1:], len(request.indices), augment=self.augment, keys=self.keys, image_dtype=dtype
        )

    def _finish(self, batch: Any, request: Request, is_ours: bool, memory: Memory) -> Any:
        """Applies the loader's options that concern a whole batch."""
        if not is_ours and (any(self.augment) or self.image_dtype is not None):
            raise ValueError(
                "augment and image_dtype apply to rasterfeed's samples, and this batch has none; leave them out, and "
                "change the samples in the dataset"
            )
        if self.keys and type(batch) is dict:
            batch = self._choose_keys(batch, request, memory)
        elif self.keys and not is_ours:
            raise ValueError(f"keys chooses from a dict, and the batch is a {type(batch).__name__}; leave keys out")
        if self.channels_last or self.image_dtype == "bfloat16":
            batch = self._with_images(batch, not is_ours, memory)
        if is_ours:
            _keep_on_host(batch, self.host_keys | {"index"}, memory)
        return batch

    def _choose_keys(self, batch: dict[Any, Any], request: Request, memory: Memory) -> dict[Any, Any]:
        if "index" in self.keys and "index" not in batch:
            indices = np.array(request.indices if self.is_batched else request.indices[0], np.int64)
            batch = {**batch, "index": memory.as_tensor(np.asarray(indices % len(self.dataset)))}
        if missing := [key for key in self.keys if key not in batch]:
            raise ValueError(f"the batch has no key {missing[0]!r}; choose among {', '.join(map(str, batch))}")
        # A ragged key is of no use without the places of its samples' rows.
        return {key: value for key, value in batch.items() if key in self.keys or str(key).endswith("_ptr")}

    def _with_images(self, value: Any, is_image: bool, memory: Memory) -> Any:
        """Our samples name their images. In any other batch, each array with four axes counts as images."""
        if type(value) is dict:
            return {
                key: self._with_images(item, is_image or str(key).endswith("image"), memory)
                for key, item in value.items()
            }
        if type(value) is list or type(value) is tuple:
            return type(value)(self._with_images(item, is_image, memory) for item in value)
        if not is_image or (found := memory.values_of(value)) is None:
            return value
        values, is_tensor = found
        if self.image_dtype == "bfloat16" and values.array.dtype.kind == "f":
            torch = importlib.import_module("torch")
            values, is_tensor = values_of(torch.from_numpy(values.array).to(torch.bfloat16)) or values, True
        array = values.array
        if self.channels_last and array.ndim == 4:
            array = empty_with_axes(memory, array.shape, array.dtype, [0, 2, 3, 1])
            array[...] = values.array
        return memory.as_tensor(array, values.torch_dtype) if is_tensor else array


def _torchs_default() -> Any:
    return getattr(sys.modules.get("torch.utils.data"), "default_collate", None)


def _within_subsets(dataset: Any, indices: list[Any], enter: Callable[[int], None]) -> tuple[Any, list[Any]]:
    """Looks through torch's Subset, whose `__getitems__` would hide the failing sample, and take any inner one."""
    subset = getattr(sys.modules.get("torch.utils.data"), "Subset", None)
    while type(dataset) is subset and not any(isinstance(index, list) for index in indices):
        inner = []
        for row, index in enumerate(indices):
            enter(row)
            inner.append(dataset.indices[index])
        dataset, indices = dataset.dataset, inner
    return dataset, indices


def _reads_whole_batches(dataset: Any) -> bool:
    """Whether `__getitems__` may be used. One that is inherited or forwarded would bypass a newer `__getitem__`."""
    for members in (getattr(dataset, "__dict__", {}), *map(vars, type(dataset).__mro__)):
        if "__getitems__" in members:
            # Ours is only a loop, which would hide the sample that fails.
            return members["__getitems__"] not in (None, Dataset.__getitems__)
        if "__getitem__" in members:
            return False
    return False


def _with_tensors(batch: Any, collator: Collator, memory: Memory) -> Any:
    if type(batch) is np.ndarray:
        return memory.as_tensor(batch) if fits_torch(batch.dtype) else batch
    if type(batch) is list and batch and is_graph(batch[0]):
        return collator.collate(batch)
    if isinstance(batch, dict):
        batch.update({key: _with_tensors(value, collator, memory) for key, value in batch.items()})
    elif isinstance(batch, (list, tuple)):
        items = [_with_tensors(item, collator, memory) for item in batch]
        return type(batch)(*items) if hasattr(batch, "_fields") else type(batch)(items)
    return batch


def _keep_on_host(batch: Any, keys: set[str], memory: Memory) -> None:
    if isinstance(batch, dict):
        for key, value in batch.items():
            if key in keys:
                memory.keep_on_host(value)
            elif isinstance(value, (dict, list, tuple)):
                _keep_on_host(value, keys, memory)
    elif isinstance(batch, (list, tuple)):
        for item in batch:
            _keep_on_host(item, keys, memory)
