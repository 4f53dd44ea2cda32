"""Collects a model's predictions, scores them, and writes the benchmark's submission file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import transform_points
from ._batches import checked_confidences, checked_coords, ids_in, poses_in
from ._benchmark import Benchmark, Forecasts
from ._checks import as_finite_array, errors_prefixed
from ._choice import as_dataset, benchmark_of
from ._files import FilePath
from ._groups import RowFinder, mean_by_group, spread, starts_of
from ._ranks import on_first_rank

if TYPE_CHECKING:
    from .._data.datasets import Dataset

__all__ = ["Predictions"]

_Result = TypeVar("_Result")

_IF_MISSING = "add every sample of the split, with drop_last=False and without a selection of your own"
_IF_REPEATED = (
    'add each sample once: call clear() before another pass, and on several ranks use shard="eval", '
    "since a DistributedSampler repeats samples"
)


class Predictions:
    """A model's predictions for a validation or test set.

        predictions = Predictions(dataset)
        for batch in loader:
            predictions.add(batch, *model(batch["image"]))
        scores = predictions.score()
        predictions.write("submission.parquet")

    Args:
        dataset: the dataset that the loader has. Its kind decides the benchmark.
        joint: whether mode k of all the tracks of a scenario is one future. That is Argoverse's multi-agent challenge,
            and Waymo's interaction task. That future's confidence is the mean of those that its tracks are given.
        across_ranks: whether `score`, `write` and `to_arrays` join the predictions of all ranks of torch's process
            group. Every rank must then call them. Give False if one rank validates alone.
    """

    _frames: tuple[RowFinder, NDArray[np.int64]] | None = None

    def __init__(self, dataset: Dataset, *, joint: bool = False, across_ranks: bool = True) -> None:
        self._dataset = as_dataset("dataset", dataset, "the rasterfeed dataset that the loader has")
        self._joint, self._across_ranks = bool(joint), bool(across_ranks)
        self._parts: list[Forecasts] = []
        self._opened: Benchmark | None = benchmark_of(self._dataset, self._joint)

    @property
    def benchmark(self) -> str | None:
        """One of "lyft", "argoverse" and "waymo", or None for other data."""
        return self._benchmark.name

    def __len__(self) -> int:
        """The number of tracks that this rank has added, without those that the benchmark does not ask for."""
        return sum(len(part.rows) for part in self._parts)

    def __repr__(self) -> str:
        joint = " joint" if self._joint else ""
        return f"<Predictions for {len(self)} of {len(self._benchmark.groups)}{joint} tracks of {self._dataset!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None, "_frames": None}

    def add(self, batch: Mapping[str, Any], coords: ArrayLike, confidences: ArrayLike | None = None) -> None:
        """Adds one batch's predictions. They may be arrays, or tensors on any device. If it raises, none is added.

        Args:
            batch: as the loader gave it, or as MtrDataset.batch_dict wrapped it. It needs scene_index, frame_index or
                timestamp, track_id and world_from_agent, and source if the dataset joins several. Samples that the
                benchmark does not ask for are passed over.
            coords: (batch, modes, steps, 2), or (batch, steps, 2) for one mode. These are in the sample's own frame,
                and at the steps of its target_positions. For Waymo they may also be the 16 steps of a submission.
            confidences: (batch, modes). Each row sums to 1, as nearly as its dtype allows. For Waymo, they need only
                be 0 or more.
        """
        benchmark = self._benchmark
        batch = batch.get("input_dict", batch) if isinstance(batch, Mapping) else batch
        matrices = poses_in(batch)
        if "frame_index" not in batch and "timestamp" in batch:
            batch = {**batch, "frame_index": self._frames_of(batch, len(matrices))}
        points = checked_coords(benchmark, coords, matrices, confidences is not None)
        weights = checked_confidences(benchmark, confidences, points.shape[:2])
        if self._parts and weights.shape[1] != (modes := self._parts[0].confidences.shape[1]):
            raise ValueError(
                f"coords has {weights.shape[1]} modes, and earlier batches had {modes}; keep to one number"
            )
        steps = benchmark.steps_among(points.shape[2])
        rows = benchmark.rows_of(lambda key: ids_in(batch, key, len(matrices)))
        with np.errstate(over="ignore"):
            in_world = transform_points(points[:, :, steps], matrices).astype(benchmark.point_type)
        as_finite_array("the world position of coords", in_world)
        forecasts = Forecasts(rows, in_world, weights, weights.sum(axis=1)).take(rows >= 0)
        self._parts.append(benchmark.own_points(forecasts))

    def extend(self, other: Predictions) -> None:
        """Adds another's predictions, such as those that a process outside torch's process group has pickled."""
        if not isinstance(other, Predictions):
            raise TypeError(f"other is a {type(other).__name__}; give a Predictions, or call add() for a batch")
        ours, theirs = (
            (each._joint, len(each._benchmark.groups), each._benchmark.describe(-1)) for each in (self, other)
        )
        if ours != theirs or len({part.points.shape[1:] for part in self._parts + other._parts}) > 1:
            raise ValueError("the other predictions differ in their data, modes or joint; make both in the same way")
        self._parts += other._parts

    def clear(self) -> None:
        """Forgets what was added, for the next pass of validation."""
        self._parts = []

    def score(self, *, partial: bool = False) -> dict[str, float]:
        """The benchmark's scores, as `score_submission` would give them for the file. Every rank gets them.

        A track that is missing or repeated is an error. With `partial`, only the tracks that were added are scored,
        or for joint predictions, the scenarios whose tracks all were.
        """
        advice = f"{_IF_MISSING}, or score what there is with partial=True"
        return self._with_all(lambda parts: self._benchmark.score(self._in_order(parts, partial, advice)))

    def write(self, path: FilePath, **about: Any) -> None:
        """Writes the benchmark's submission file, on rank 0. If that fails, a file already there stays as it was.

        A track that is missing or repeated is an error.

        Args:
            path: a .csv for Lyft, a .parquet for Argoverse, or a .tar.gz for Waymo. Any other name gets Waymo's bare
                message, which its server does not take.
            about: for Waymo, the fields of MotionChallengeSubmission. Its server needs account_name,
                unique_method_name and num_model_parameters. The three that start with uses_ are False by default.
        """

        def write(parts: list[Forecasts]) -> None:
            with errors_prefixed(f"cannot write {path}"):
                self._benchmark.write(path, self._in_order(parts, False, _IF_MISSING), about)

        self._with_all(write)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All that was added: scenario_id, track_id, frame_index, confidences, and positions in world coordinates."""

        def to_arrays(parts: list[Forecasts]) -> dict[str, NDArray[Any]]:
            rows, points, confidences, _ = self._in_order(parts, True, _IF_MISSING)
            return {**self._benchmark.names(rows), "confidences": confidences, "positions": points}

        return self._with_all(to_arrays)

    @property
    def _benchmark(self) -> Benchmark:
        if self._opened is None:
            self._opened = benchmark_of(self._dataset, self._joint)
        return self._opened

    def _frames_of(self, batch: Mapping[str, Any], size: int) -> NDArray[np.int64]:
        """Vector samples have l5kit's keys, which name a frame only by its time."""
        keys = ["scene_index", "timestamp", *(["source"] if len(self._dataset._recipe.locations) > 1 else [])]
        if self._frames is None:
            info = self._dataset.sample_info()
            self._frames = RowFinder([info[key] for key in keys]), info["frame_index"]
        finder, frames = self._frames
        rows = finder.find([ids_in(batch, key, size) for key in keys])
        if (rows < 0).any():
            raise ValueError("the batch has a sample that this dataset lacks; give the dataset that the loader has")
        return frames[rows]

    def _with_all(self, work: Callable[[list[Forecasts]], _Result]) -> _Result:
        return on_first_rank(self._parts, work) if self._across_ranks else work(self._parts)

    def _in_order(self, parts: list[Forecasts], partial: bool, if_missing: str) -> Forecasts:
        if not parts:
            raise ValueError("there are no predictions; call add() for each batch first")
        forecasts = self._benchmark.in_order(Forecasts.join(parts), partial, if_missing, _IF_REPEATED)
        starts = starts_of(self._benchmark.groups[forecasts.rows])
        confidences = spread(mean_by_group(forecasts.confidences, starts), starts, len(forecasts.rows))
        # Waymo's code adds a file's confidences one by one, in float32.
        return forecasts._replace(confidences=confidences, totals=confidences.astype(np.float32).cumsum(axis=1)[:, -1])
