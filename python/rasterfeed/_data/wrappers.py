"""Unwraps torch's Subset and ConcatDataset into a native dataset."""

from __future__ import annotations

import sys
from typing import Any

from .. import _native
from .._arguments import as_indices
from .datasets import Dataset


def unwrap(dataset: Any) -> _native.Dataset:
    if isinstance(dataset, Dataset) and not dataset._changes_samples():
        samples = dataset._samples
    elif _acts_as(dataset, "Subset"):
        samples = unwrap(dataset.dataset).subset(as_indices("a Subset's indices", dataset.indices))
    elif _acts_as(dataset, "ConcatDataset"):
        samples = _native.Dataset.concat([unwrap(part) for part in dataset.datasets])
    else:
        raise TypeError(
            f"rasterfeed.DataLoader runs no Python for a sample, so it cannot take this {type(dataset).__name__}; give "
            "it a plain rasterfeed dataset, Subset or ConcatDataset and do the rest in transform=, or use "
            "torch.utils.data.DataLoader"
        )
    # A subclass may override __len__ alone, to use only the first samples. The native dataset is cut to match.
    return samples if len(dataset) == len(samples) else samples.subset(as_indices("indices", range(len(dataset))))


def datasets_within(dataset: Any) -> list[Dataset]:
    """The rasterfeed datasets inside any dataset that `unwrap` accepts."""
    if isinstance(dataset, Dataset):
        return [dataset]
    parts = dataset.datasets if _acts_as(dataset, "ConcatDataset") else [dataset.dataset]
    return [found for part in parts for found in datasets_within(part)]


def _acts_as(dataset: Any, name: str) -> bool:
    wrapper: Any = getattr(sys.modules.get("torch.utils.data"), name, None)
    if wrapper is None or not isinstance(dataset, wrapper):
        return False
    return all(
        getattr(type(dataset), get, None) is getattr(wrapper, get, None) for get in ("__getitem__", "__getitems__")
    )
