"""Turns what users pass into what the C++ consumer takes."""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native

_Choice = TypeVar("_Choice", bound=enum.Enum)
_INT64_MAX = 2**63 - 1


def as_count(name: str, value: Any, least: int = 0, most: int = 2**31 - 1) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; give a whole number") from None
    if not least <= count <= most:
        raise ValueError(f"{name} is {count}; give {least} to {most}")
    return count


def as_index(name: str, value: Any) -> int:
    index = as_count(name, value, -(2**1000), 2**1000)
    if abs(index) > _INT64_MAX:
        raise IndexError(f"{name} {index} is outside the dataset")
    return index


def as_indices(name: str, values: Any) -> NDArray[np.int64]:
    array = np.arange(values.start, values.stop, values.step) if isinstance(values, range) else np.asarray(values)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        fix = "numpy.flatnonzero(mask)" if array.dtype.kind == "b" else "a flat list of whole numbers"
        raise TypeError(f"{name}: got {array.dtype} of shape {array.shape}; give {fix}")
    if array.dtype == np.uint64:
        as_index("index", array.max(initial=0))
    return np.ascontiguousarray(array, np.int64)


def as_choice(name: str, value: Any, choices: type[_Choice]) -> _Choice:
    if not isinstance(value, str) or value not in choices.__members__:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(choices.__members__)}")
    return choices[value]


def as_offset(name: str, values: Any) -> list[float]:
    """A single number is broadcast to all three values, as in NumPy's generators."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.shape not in ((), (3,)) or not np.isfinite(array).all():
        raise ValueError(
            f"{name} is {values!r}; give three finite numbers: lateral and longitudinal metres, and radians"
        )
    return [float(value) for value in np.broadcast_to(array, 3)]


def check_path_is_first(path: Any, dataset: str, settings: str) -> None:
    """Some datasets take their config before their path, so users mix the two up."""
    is_config_file = isinstance(path, (str, os.PathLike)) and os.fspath(path).endswith((".yaml", ".yml"))
    if isinstance(path, Mapping) or is_config_file:
        raise TypeError(f"{dataset} takes the data's path first; write {dataset}(path, {settings})")


def as_source(source: int | None) -> int:
    """None becomes a marker, for which a native lookup raises if the dataset joins different sources."""
    return _native.unstated_source if source is None else as_index("source", source)
