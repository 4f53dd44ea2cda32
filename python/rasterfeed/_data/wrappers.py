"""Finds rasterfeed's datasets within torch's Subset and ConcatDataset."""

from __future__ import annotations

import bisect
import copy
import itertools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from .._arguments import as_indices
from .datasets import Dataset, MappedDataset
from .reader import Reader
from .spec import DatasetSpec


def is_plain(dataset: Any) -> bool:
    """Whether its samples are made without any Python of the user's."""
    if isinstance(dataset, Dataset):
        return not dataset._changes_samples()
    parts = _parts_of(dataset)
    return bool(parts) and all(map(is_plain, parts))


def unwrap(dataset: Any) -> _native.Dataset:
    """The native dataset that has the very same samples."""
    samples = samples_behind(dataset) if is_plain(dataset) else None
    if samples is None:
        raise TypeError(
            f"this {type(dataset).__name__} makes its samples in Python, which cannot be run here; give a plain "
            "rasterfeed dataset, or a Subset or ConcatDataset of such, and change the batches afterwards"
        )
    return samples


def samples_behind(dataset: Any) -> _native.Dataset | None:
    """The native samples from which the dataset's own are made, index for index. None if there are no such."""
    if isinstance(dataset, Dataset):
        samples = dataset._samples
    else:
        parts = [samples_behind(part) for part in _parts_of(dataset)]
        found = [part for part in parts if part is not None]
        if not parts or len(found) < len(parts):
            return None
        if _acts_as(dataset, "Subset"):
            samples = found[0].subset(as_indices("a Subset's indices", dataset.indices))
        else:
            try:
                samples = _native.Dataset.concat(found)
            except ValueError:
                if is_plain(dataset):
                    raise
                return None  # The user's functions may well make equal samples of different kinds of datasets.
    if len(dataset) == len(samples):
        return samples
    # A subclass may override __len__ alone, to use only the first samples. The native dataset is cut to match.
    return samples.subset(as_indices("indices", range(len(dataset)))) if is_plain(dataset) else None


def flattened(dataset: Any) -> Dataset | None:
    """The rasterfeed dataset that `indices` and a list of paths would give in place of the wrappers, without `map`.

    The result is None if anything within is not rasterfeed's.
    """
    while isinstance(dataset, MappedDataset):
        dataset = dataset.dataset
    if isinstance(dataset, Dataset):
        return dataset
    if not _has_only_ours(dataset):
        return None
    parts: list[Any] = list(map(flattened, _parts_of(dataset)))
    if _acts_as(dataset, "Subset"):
        indices, spec = as_indices("a Subset's indices", dataset.indices).copy(), parts[0]._spec
        samples = parts[0]._samples.subset(indices)
        indices[indices < 0] += len(parts[0])
        spec = replace(spec, indices=indices if spec.indices is None else spec.indices[indices])
    else:
        # torch's own loader would number each join's sources from 0, and nothing in its batches would reveal that.
        if len(parts) > 1 and any(len(found._spec.locations) > 1 for found in datasets_within(dataset)):
            raise ValueError("a part of the ConcatDataset is a join; give one dataset the list of all paths")
        spec = _joined([part._spec for part in parts])
        samples = _native.Dataset.concat([part._samples for part in parts])
    whole: Dataset = copy.copy(parts[0])
    whole._spec, whole._length, whole._data_version = spec, len(samples), samples.data_version()
    whole._readers = {"selected": Reader(samples)}
    return whole


def _joined(specs: list[DatasetSpec]) -> DatasetSpec:
    settings = {(replace(one, config_name="", locations=(), masks=(), indices=None), not one.masks) for one in specs}
    if len(settings) > 1:
        raise ValueError("the ConcatDataset's parts differ in their settings; make them alike, or score each alone")
    indices, start = [], 0
    if any(one.indices is not None for one in specs):
        for one in specs:
            own = np.arange(start, start := start + len(replace(one, indices=None).open()))
            indices.append(own if one.indices is None else own[one.indices])
    return replace(
        specs[0],
        locations=tuple(location for one in specs for location in one.locations),
        masks=tuple(mask for one in specs for mask in one.masks),
        indices=np.concatenate(indices) if indices else None,
    )


def datasets_within(dataset: Any) -> list[Dataset]:
    if isinstance(dataset, Dataset):
        return [dataset]
    return [found for part in _parts_of(dataset) for found in datasets_within(part)]


def source_numbering(dataset: Any) -> Callable[[Any, Any], Any] | None:
    """A function of an index and its sample, which numbers `source` through a ConcatDataset as the native loader does.

    Each part numbers only its own sources. The result is None where no datasets of ours are joined.
    """
    if len(datasets_within(dataset)) < 2 or not _has_only_ours(dataset):
        return None
    sources_at = _sources_by_index(dataset)

    def numbered(index: Any, sample: Any) -> Any:
        if type(sample) is not dict:
            return sample
        if "source" not in sample and "scene_index" not in sample:  # A model's own layout has them in an inner dict.
            return {
                key: numbered(index, inner) if type(inner) is dict and "scene_index" in inner else inner
                for key, inner in sample.items()
            }
        sources, scene = sources_at(int(index)), sample.get("scene_index", 0)
        own = sample.get("source", scene * 0 if hasattr(scene, "dtype") else np.int64(0))
        # The user's code may have made a tensor of our number, or have given the name a meaning of its own.
        is_ours = str(getattr(own, "dtype", "")).endswith("int64") and own.ndim == getattr(scene, "ndim", 0)
        is_ours = is_ours and (own < len(sources)).all()
        return {**sample, "source": own + sources.start} if is_ours else sample

    return numbered


def _sources_by_index(dataset: Any, first: int = 0) -> Callable[[int], range]:
    """For an index, the numbers of the sources of the rasterfeed dataset that has its sample."""
    parts = _parts_of(dataset)
    if not parts:
        return lambda _: range(first, first + len(dataset._spec.locations))
    counts = (sum(len(found._spec.locations) for found in datasets_within(part)) for part in parts)
    inner = list(map(_sources_by_index, parts, itertools.accumulate(counts, initial=first)))
    if _acts_as(dataset, "Subset"):
        return lambda index: inner[0](int(dataset.indices[index]))
    starts = [0, *dataset.cumulative_sizes]

    def sources_at(index: int) -> range:
        index %= starts[-1]
        part = bisect.bisect_right(starts, index) - 1
        return inner[part](index - starts[part])

    return sources_at


def _has_only_ours(dataset: Any) -> bool:
    parts = _parts_of(dataset)
    return all(map(_has_only_ours, parts)) if parts else isinstance(dataset, Dataset)


def _parts_of(dataset: Any) -> list[Any]:
    if _acts_as(dataset, "Subset"):
        return [dataset.dataset]
    return list(dataset.datasets) if _acts_as(dataset, "ConcatDataset") else []


def _acts_as(dataset: Any, name: str) -> bool:
    wrapper: Any = getattr(sys.modules.get("torch.utils.data"), name, None)
    if wrapper is None or not isinstance(dataset, wrapper):
        return False
    return all(
        getattr(type(dataset), get, None) is getattr(wrapper, get, None) for get in ("__getitem__", "__getitems__")
    )
