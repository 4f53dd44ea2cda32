"""What the benchmarks share: a numbered list of the tracks to predict, and the rule that each is predicted once."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._files import FilePath

# Gives one of a batch's keys as an array of whole numbers.
IdsOf = Callable[[str], NDArray[np.int64]]


class Forecasts(NamedTuple):
    """A row for each predicted track."""

    rows: NDArray[Any]  # Its number in the benchmark's list.
    points: NDArray[Any]  # (tracks, modes, steps, 2) in world metres, at the benchmark's own steps.
    confidences: NDArray[Any]  # (tracks, modes). A track with fewer modes repeats its first, with NaN here.
    totals: NDArray[Any]  # The sum of the confidences, with those of any modes that were too many to keep.

    @staticmethod
    def join(parts: Sequence[Forecasts]) -> Forecasts:
        return Forecasts(*(np.concatenate(column) for column in zip(*parts)))

    def take(self, which: Any) -> Forecasts:
        return Forecasts(*(column[which] for column in self))


class Benchmark(abc.ABC):
    name: str | None
    most_modes: int | None
    needs_probabilities: bool
    point_type: type[np.floating[Any]] = np.float64

    # For each track to predict, the number of its group, in rising order. A group's tracks are predicted jointly.
    groups: NDArray[Any]

    @abc.abstractmethod
    def rows_of(self, ids_of: IdsOf) -> NDArray[np.int64]:
        """Each sample's row in the list, or -1 if the benchmark does not ask for it."""

    @abc.abstractmethod
    def steps_among(self, count: int) -> slice:
        """Which of a model's `count` steps the benchmark takes."""

    @abc.abstractmethod
    def describe(self, row: int) -> str: ...

    @abc.abstractmethod
    def names(self, rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The scenario_id and track_id that the dataset itself has for each row, and the frame_index."""

    @abc.abstractmethod
    def score(self, forecasts: Forecasts) -> dict[str, float]:
        """It takes what `in_order` gave."""

    @abc.abstractmethod
    def write(self, path: FilePath, forecasts: Forecasts, about: Mapping[str, Any]) -> None: ...

    def own_points(self, forecasts: Forecasts) -> Forecasts:
        """Takes predictions of samples' targets to the points of the tracks that the benchmark scores."""
        return forecasts

    def in_order(self, forecasts: Forecasts, partial: bool, if_missing: str, if_repeated: str) -> Forecasts:
        """Sorts by row, and refuses a track that is repeated or missing. The last two arguments are advice.

        With `partial`, a group that misses a track is left out instead.
        """
        counts = np.bincount(forecasts.rows, minlength=len(self.groups))
        repeated, missing = np.flatnonzero(counts > 1), np.flatnonzero(counts == 0)
        if len(repeated) > 0:
            others = f", and {len(repeated) - 1} more tracks repeat" if len(repeated) > 1 else ""
            raise ValueError(
                f"{self.describe(repeated[0])} is predicted {counts[repeated[0]]} times{others}; {if_repeated}"
            )
        if len(missing) > 0 and not partial:
            others = f", and so are {len(missing) - 1} more of the {len(counts)} tracks" if len(missing) > 1 else ""
            raise ValueError(f"{self.describe(missing[0])} is missing{others}; {if_missing}")
        order = np.argsort(forecasts.rows)
        order = order[~np.isin(self.groups[forecasts.rows[order]], self.groups[missing])]
        if len(order) == 0:
            raise ValueError(
                f"nothing that the benchmark scores is predicted, such as {self.describe(missing[0])}; give the split "
                "that was predicted, and for joint predictions, all the tracks of a scenario"
            )
        return forecasts.take(order)


def refuse_details(about: Mapping[str, Any]) -> None:
    if about:
        raise TypeError(f"only Waymo's submission has a place for details such as {next(iter(about))}; leave them out")
