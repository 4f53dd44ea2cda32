"""What the benchmarks share: a numbered list of the tracks to predict, and the rule that each is predicted once."""

from __future__ import annotations

import abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._files import FilePath
from ._groups import slices_of
from ._measures import Measures, Table

# The columns of an array of `ids`, which has a row for each predicted track.
ID_KEYS = ("source", "scene_index", "track_id", "frame_index")

IF_PART_IS_SCORED = "give the whole split, or score this part of it with partial=True"

_TRACKS_A_BLOCK = 512


class Forecasts(NamedTuple):
    """A row for each predicted track."""

    rows: NDArray[Any]  # Its number in the benchmark's list, or -1 if the benchmark does not ask for it.
    points: NDArray[Any]  # (tracks, modes, steps, 2) in world metres, at the benchmark's own steps.
    confidences: NDArray[Any]  # (tracks, modes). A track with fewer modes repeats its first, with NaN here.
    totals: NDArray[Any]  # The sum of the confidences, with those of any modes that were too many to keep.

    def take(self, which: Any) -> Forecasts:
        return Forecasts(*(column[which] for column in self))


class SplitForecasts(NamedTuple):
    """A whole split's forecasts. Their points may take gigabytes, so they stay in the arrays that they came in."""

    rows: NDArray[Any]
    confidences: NDArray[Any]
    totals: NDArray[Any]
    array_numbers: NDArray[Any]  # For each track, the array that holds its points.
    places: NDArray[Any]  # For each track, its place in that array.
    arrays: Sequence[NDArray[Any]]

    @staticmethod
    def of(parts: Sequence[Forecasts]) -> SplitForecasts:
        rows, arrays, confidences, totals = zip(*parts)
        sizes = list(map(len, rows))
        numbers, places = np.repeat(np.arange(len(sizes)), sizes), np.concatenate(list(map(np.arange, sizes)))
        return SplitForecasts(
            np.concatenate(rows), np.concatenate(confidences), np.concatenate(totals), numbers, places, arrays
        )

    def choose(self, which: Any) -> SplitForecasts:
        """Selects tracks without copying their points."""
        return SplitForecasts._make([*(column[which] for column in self[:-1]), self.arrays])

    def take(self, which: Any) -> Forecasts:
        """A copy of these tracks, with their points in one array."""
        own = self.choose(which)
        points = np.empty((len(own.rows), *self.arrays[0].shape[1:]), self.arrays[0].dtype)
        by_array = np.argsort(own.array_numbers)
        for run in slices_of(own.array_numbers[by_array]):
            at = by_array[run]
            points[at] = self.arrays[own.array_numbers[at[0]]][own.places[at]]
        return Forecasts(own.rows, points, own.confidences, own.totals)

    def blocks(self) -> Iterator[slice]:
        return (slice(first, first + _TRACKS_A_BLOCK) for first in range(0, len(self.rows), _TRACKS_A_BLOCK))


class Benchmark(abc.ABC):
    name: str | None
    suffixes: tuple[str, ...]  # What its submission's name may end in. The first is the usual one.
    most_modes: int | None
    needs_probabilities: bool
    point_type: type[np.floating[Any]] = np.float64

    # The numbers of the dataset's sources that this benchmark scores. A join may have others.
    sources: Sequence[int]
    # For each track to predict, the number of its group, in rising order. A group's tracks are predicted jointly.
    groups: NDArray[Any]
    # If this is equal for two benchmarks, even in different processes, they number their tracks alike.
    identity: tuple[Any, ...]

    @abc.abstractmethod
    def rows_of(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each track's row in the list, or -1 if the benchmark does not ask for it."""

    @abc.abstractmethod
    def steps_among(self, count: int) -> slice:
        """Which of a model's `count` steps the benchmark takes."""

    @abc.abstractmethod
    def describe(self, row: int) -> str: ...

    @abc.abstractmethod
    def measure(self, forecasts: SplitForecasts) -> Measures:
        """Measures the forecasts that `in_order` returned."""

    @abc.abstractmethod
    def track_columns(self, ids: NDArray[np.int64], forecasts: SplitForecasts) -> Table:
        """Each track's `class`, and any of `min_ade` and `min_fde` that `measure` does not give for it."""

    @abc.abstractmethod
    def write(self, path: FilePath, forecasts: SplitForecasts, about: Mapping[str, Any]) -> None: ...

    def own_points(self, forecasts: Forecasts) -> Forecasts:
        """Converts predicted box centres to the reference point that the benchmark scores, such as a rear axle."""
        return forecasts

    def require_whole_split(self, advice: str) -> None:  # noqa: B027
        """Raises if the data is known to lack a part of its split."""

    def count_once(self, rows: NDArray[Any], if_repeated: str) -> NDArray[np.int64]:
        """For each track of the list, 1 if `rows` has it and otherwise 0. A repeated track is an error."""
        counts = np.bincount(rows[rows >= 0], minlength=len(self.groups))
        repeated = np.flatnonzero(counts > 1)
        if len(repeated) > 0:
            others = f", and {len(repeated) - 1} more tracks repeat" if len(repeated) > 1 else ""
            raise ValueError(
                f"{self.describe(repeated[0])} is predicted {counts[repeated[0]]} times{others}; {if_repeated}"
            )
        return counts

    def in_order(self, forecasts: SplitForecasts, partial: bool, if_missing: str, if_repeated: str) -> SplitForecasts:
        """The listed tracks, sorted by row. A repeated or missing track raises, with the matching advice.

        With `partial`, a group that misses a track is left out instead.
        """
        counts = self.count_once(forecasts.rows, if_repeated)
        missing = np.flatnonzero(counts == 0)
        if len(missing) > 0 and not partial:
            others = f", and so are {len(missing) - 1} more of the {len(counts)} tracks" if len(missing) > 1 else ""
            raise ValueError(f"{self.describe(missing[0])} is missing{others}; {if_missing}")
        order = np.argsort(forecasts.rows)[np.count_nonzero(forecasts.rows < 0) :]
        order = order[~np.isin(self.groups[forecasts.rows[order]], self.groups[missing])]
        if len(order) == 0:
            raise ValueError(
                f"nothing that the benchmark scores is predicted, such as {self.describe(missing[0])}; give the split "
                "that was predicted, and for joint predictions, all the tracks of a scenario"
            )
        return forecasts.choose(order)


def refuse_details(about: Mapping[str, Any]) -> None:
    if about:
        raise TypeError(f"only Waymo's submission has a place for details such as {next(iter(about))}; leave them out")
