"""The predictions that were added, batch by batch, and their division among the benchmarks of a join."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._benchmark import Benchmark, Forecasts, SplitForecasts
from ._groups import mean_by_group, spread, starts_of

IF_REPEATED = (
    'add each sample once: call clear() before another pass, and on several ranks use shard="eval", '
    "since a DistributedSampler repeats samples"
)


class AddedBatch(NamedTuple):
    """One batch's tracks for one benchmark: either those that it scores, or the rest."""

    identity: tuple[Any, ...]  # The benchmark's, since the part may go to another process.
    is_scored: bool
    ids: NDArray[np.int64]
    forecasts: Forecasts


class Share(NamedTuple):
    """All that was added for one benchmark."""

    benchmark: Benchmark
    prefix: str  # Tells this benchmark's scores from the others' in a join.
    parts: list[AddedBatch]

    def has_scored(self) -> bool:
        return any(part.is_scored and len(part.ids) > 0 for part in self.parts)

    def forecasts(self) -> SplitForecasts:
        return SplitForecasts.of([part.forecasts for part in self.parts])

    def in_order(self, partial: bool, if_missing: str) -> SplitForecasts:
        """The forecasts that the benchmark scores. Joint tracks get their joint outcomes' confidences."""
        if not self.parts:
            raise ValueError(f"{self.benchmark.describe(0)} is missing, and so is all of its source; {if_missing}")
        forecasts = self.benchmark.in_order(self.forecasts(), partial, if_missing, IF_REPEATED)
        confidences, starts = forecasts.confidences, starts_of(self.benchmark.groups[forecasts.rows])
        if len(starts) < len(confidences):
            confidences = spread(mean_by_group(confidences, starts), starts, len(confidences))
        # Waymo's code adds a file's confidences one by one, in float32.
        totals = confidences.astype(np.float32).cumsum(axis=1)[:, -1].copy()
        return forecasts._replace(confidences=confidences, totals=totals)
