"""Sorts the rows of a table of predictions into the groups that `score(by=...)` asks for."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns import as_array
from .._missing import is_missing
from ._measures import Table


def groups_in(table: Table, by: Any, samples: int) -> tuple[list[Any], NDArray[np.int64]]:
    """The labels in sorted order, and each row's place among them. A row whose label is missing gets -1."""
    given = _given_labels(table, by, samples)
    # Text is numbered by a dict, because a million labels in NumPy's fixed-width form would outweigh the predictions.
    numbers: dict[Any, int] = {}
    codes = np.fromiter((numbers.setdefault(label, len(numbers)) for label in given), np.int64, len(given))
    try:
        labels = sorted(label for label in numbers if not is_missing(label) and label == label)
    except TypeError:
        raise TypeError("by has labels that cannot be sorted; give only numbers, or only strings") from None
    places = np.full(len(numbers), -1)
    places[[numbers[label] for label in labels]] = np.arange(len(labels))
    return labels, places[codes]


def _given_labels(table: Table, by: Any, samples: int) -> list[Any]:
    """A label for each row."""
    indices = table["index"]
    if isinstance(by, str):
        if by not in table:
            raise ValueError(f"by is {by!r}; name a column of table(), which has {', '.join(table)}")
        return list(table[by].tolist())
    is_function = callable(by)
    given = by(table) if is_function else by
    # As objects, a list's numbers stay numbers beside its strings, and a masked value becomes None.
    array = given if isinstance(given, np.ndarray) else as_array("by", given) if hasattr(given, "detach") else None
    array = np.array(given, object) if array is None else array
    if array.shape == (len(indices),) and (is_function or len(indices) != samples):
        return list(array.tolist())
    if is_function or array.shape != (samples,):
        each_sample = "" if is_function else f"each of the dataset's {samples} samples, or for "
        raise ValueError(
            f"by gives labels of shape {array.shape}; give one label for {each_sample}each of the {len(indices)} rows "
            "of table()"
        )
    if len(indices) == samples and (indices != np.arange(samples)).any():
        raise ValueError(
            f"by has {samples} labels, which could be for the dataset's samples or for the rows of table(); give a "
            'function of the table, such as lambda table: labels[table["index"]]'
        )
    if (indices < 0).any():
        raise ValueError(
            "some predictions are for samples that this dataset lacks; give a label for each row of table()"
        )
    return list(array[indices].tolist())
