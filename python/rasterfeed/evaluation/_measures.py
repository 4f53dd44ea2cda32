"""What a benchmark measures of each track, from which it scores all tracks or any group of them."""

from __future__ import annotations

import abc
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._groups import starts_of

Table = dict[str, NDArray[Any]]


class Measures(abc.ABC):
    """The rows are those of the forecasts that were measured."""

    @abc.abstractmethod
    def scores(self, rows: NDArray[np.int64] | slice = slice(None)) -> dict[str, float]:
        """The benchmark's scores of these rows, which must be in rising order."""

    @abc.abstractmethod
    def columns(self) -> Table:
        """Each track's own metrics, or NaN. Tracks that are scored jointly share their values."""


class MeanMeasures(Measures):
    """For a benchmark in which each score is the mean of a column's known values.

    Args:
        names: the columns that are scores.
        groups: each row's group of jointly predicted tracks.
        per_group: the scores in which such a group counts once, however many tracks it has.
    """

    def __init__(
        self, table: Table, names: Iterable[str], groups: NDArray[Any], per_group: Collection[str] = ()
    ) -> None:
        self._table, self._names, self._groups, self._per_group = table, list(names), groups, per_group

    def scores(self, rows: NDArray[np.int64] | slice = slice(None)) -> dict[str, float]:
        scores, firsts = {}, starts_of(self._groups[rows])
        for name in self._names:
            values = self._table[name][rows][firsts if name in self._per_group else slice(None)]
            if len(known := values[~np.isnan(values)]) > 0:
                scores[name] = float(known.mean())
        return scores

    def columns(self) -> Table:
        return dict(self._table)


def table_of(rows: int, pieces: Iterable[tuple[Any, Mapping[str, NDArray[Any]]]]) -> Table:
    """Puts each piece's columns at its rows. What no piece gives is NaN, or None in a column of text."""
    table: Table = {}
    for places, columns in pieces:
        for name, values in columns.items():
            if name not in table:
                table[name] = np.full(rows, None if values.dtype == object else np.nan)
            table[name][places] = values
    return table


def errors_by_mode(points: NDArray[Any], truth: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each mode's mean distance over the known steps, and its distance at the last of them.

    `points` is (tracks, modes, steps, 2). `truth` is (tracks, steps, 2), with NaN at an unknown step. A track without a
    known step gets NaN.
    """
    known = ~np.isnan(truth[..., 0])
    errors = np.hypot(*np.moveaxis(points - truth[:, np.newaxis], 3, 0))
    with np.errstate(invalid="ignore"):
        average = np.nansum(errors, axis=2) / known.sum(axis=1, keepdims=True)
    return average, errors[np.arange(len(known)), :, -1 - known[:, ::-1].argmax(axis=1)]
