"""Array operations on rows that are grouped, such as the tracks of each scene."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def starts_of(groups: NDArray[Any]) -> NDArray[np.int64]:
    """The first row of each run of equal numbers."""
    return np.flatnonzero(np.diff(groups, prepend=-1))


def mean_by_group(values: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[np.float64]:
    sizes = np.diff(starts, append=len(values)).reshape(-1, *[1] * (values.ndim - 1))
    means: NDArray[np.float64] = np.add.reduceat(values, starts, dtype=np.float64) / sizes
    return means


def spread(values: NDArray[Any], starts: NDArray[np.int64], rows: int) -> NDArray[Any]:
    """Gives each row its group's value."""
    return np.repeat(values, np.diff(starts, append=rows), axis=0)


def pairs_within(left: NDArray[Any], right: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """All the (i, j) for which left[i] == right[j], as two arrays. `right` is in rising order."""
    first = np.searchsorted(right, left)
    counts = np.searchsorted(right, left, "right") - first
    before = np.cumsum(counts) - counts
    return np.repeat(np.arange(len(left)), counts), np.arange(counts.sum()) + np.repeat(first - before, counts)


def slices_of(groups: NDArray[Any]) -> Iterator[slice]:
    """The rows of each run of equal numbers."""
    cuts = [*starts_of(groups).tolist(), len(groups)]
    return map(slice, cuts, cuts[1:])


class RowFinder:
    """Finds the rows of a table by the values in its columns of integers."""

    def __init__(self, columns: Sequence[NDArray[Any]]) -> None:
        self._values = [np.unique(column) for column in columns]
        codes, _ = self._encode(columns)
        # Of rows that are equal, the first is the one that is found.
        self._codes, self.distinct_rows = np.unique(codes, return_index=True)

    def find(self, columns: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
        """The row for each entry of `columns`, or -1."""
        if len(self._codes) == 0:
            return np.full(len(columns[0]), -1)
        codes, known = self._encode(columns)
        places = np.minimum(np.searchsorted(self._codes, codes), len(self._codes) - 1)
        return np.where(known & (self._codes[places] == codes), self.distinct_rows[places], -1)

    def _encode(self, columns: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        ranks = [np.minimum(np.searchsorted(v, column), len(v) - 1) for v, column in zip(self._values, columns)]
        known = np.all([v[rank] == column for v, rank, column in zip(self._values, ranks, columns)], axis=0)
        return np.asarray(np.ravel_multi_index(ranks, [max(len(v), 1) for v in self._values])), known
