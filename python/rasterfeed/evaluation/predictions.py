"""Collects a model's predictions, scores them, and writes the benchmark's submission file."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data.datasets import Dataset
from ..geometry import transform_points
from ._batches import checked_confidences, checked_coords, ids_in, poses_in
from ._benchmark import IF_PART_IS_SCORED, Benchmark, Forecasts, SplitForecasts
from ._checks import as_finite_array, errors_prefixed
from ._choice import as_dataset, benchmark_of
from ._files import FilePath, has_suffix
from ._groups import RowFinder, mean_by_group, spread, starts_of

__all__ = ["Predictions"]

_Result = TypeVar("_Result")

_IF_MISSING = "add every sample of the split, with drop_last=False and without a selection of your own"
_IF_REPEATED = (
    'add each sample once: call clear() before another pass, and on several ranks use shard="eval", '
    "since a DistributedSampler repeats samples"
)


class _AddedBatch(NamedTuple):
    """One batch's tracks: either those that the benchmark scores, or the rest."""

    identity: tuple[int, ...]  # The benchmark's, since the part may go to another process.
    is_scored: bool
    ids: NDArray[np.int64]  # For each track: source, scene_index, track_id and frame_index.
    forecasts: Forecasts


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
            and Waymo's interaction task. That future's confidence is the mean of those of its tracks.
        across_ranks: whether `score`, `write` and `to_arrays` join the predictions of all ranks of torch's process
            group. Every rank must then call them. Pass False if one rank validates alone.
    """

    _frames: tuple[RowFinder, NDArray[np.int64]] | None = None

    def __init__(self, dataset: Dataset, *, joint: bool = False, across_ranks: bool = True) -> None:
        self._dataset = as_dataset("dataset", dataset, "the rasterfeed dataset that the loader has")
        self._joint, self._across_ranks = bool(joint), bool(across_ranks)
        self._parts: list[_AddedBatch] = []
        self._opened: Benchmark | None = benchmark_of(self._dataset, self._joint)

    @property
    def benchmark(self) -> str | None:
        """One of "lyft", "argoverse" and "waymo", or None for other data."""
        return self._benchmark.name

    def __len__(self) -> int:
        """The number of tracks that this rank has added, without those that the benchmark does not ask for."""
        return sum(len(part.ids) for part in self._parts if part.is_scored)

    def __repr__(self) -> str:
        joint = " joint" if self._joint else ""
        return f"<Predictions for {len(self)} of {len(self._benchmark.groups)}{joint} tracks of {self._dataset!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_parts": list(self._parts), "_opened": None, "_frames": None}

    def add(self, batch: Mapping[str, Any], coords: ArrayLike, confidences: ArrayLike | None = None) -> None:
        """Adds one batch's predictions. They may be arrays, or tensors on any device. If it raises, none is added.

        Args:
            batch: as the loader yielded it, or as MtrDataset.batch_dict wrapped it. It needs scene_index, frame_index
                or timestamp, track_id and world_from_agent, and source if the dataset joins several. Samples
                that the benchmark does not ask for appear only in `to_arrays`.
            coords: (batch, modes, steps, 2), or (batch, steps, 2) for one mode. These are in the sample's own frame,
                and at the steps of its target_positions. For Waymo they may also be the 16 steps of a submission.
            confidences: (batch, modes). Each row sums to 1, as nearly as its dtype allows. For Waymo, they need only
                be 0 or more.
        """
        benchmark = self._benchmark
        if isinstance(batch, Mapping) and "world_from_agent" not in batch:  # A transform may have wrapped the batch.
            batch = next((inner for inner in batch.values() if isinstance(inner, Mapping)), batch)
        matrices = poses_in(batch)
        if "frame_index" not in batch and "timestamp" in batch:
            batch = {**batch, "frame_index": self._frames_of(batch, len(matrices))}
        points = checked_coords(benchmark, coords, matrices, confidences is not None)
        weights = checked_confidences(benchmark, confidences, points.shape[:2])
        if self._parts and weights.shape[1] != (modes := self._parts[0].forecasts.confidences.shape[1]):
            raise ValueError(
                f"coords has {weights.shape[1]} modes, and earlier batches had {modes}; keep to one number"
            )
        steps = benchmark.steps_among(points.shape[2])
        rows = benchmark.rows_of(lambda key: ids_in(batch, key, len(matrices)))
        with np.errstate(over="ignore"):
            in_world = transform_points(points[:, :, steps], matrices).astype(benchmark.point_type)
        as_finite_array("the world position of coords", in_world)
        size = len(matrices)
        sources = ids_in(batch, "source", size) if len(self._dataset._spec.locations) > 1 else np.zeros_like(rows)
        ids = np.column_stack(
            [sources, *(ids_in(batch, key, size) for key in ("scene_index", "track_id", "frame_index"))]
        )
        forecasts, is_scored = Forecasts(rows, in_world, weights, weights.sum(axis=1)), rows >= 0
        self._parts.append(
            _AddedBatch(benchmark.identity, True, ids[is_scored], benchmark.own_points(forecasts.take(is_scored)))
        )
        if not is_scored.all():
            self._parts.append(_AddedBatch(benchmark.identity, False, ids[~is_scored], forecasts.take(~is_scored)))

    def extend(self, other: Predictions) -> None:
        """Merges in another Predictions, such as one pickled by a process outside torch's process group."""
        if not isinstance(other, Predictions):
            raise TypeError(f"other is a {type(other).__name__}; give a Predictions, or call add() for a batch")
        self._require_alike(self._parts + other._parts, "the other predictions")
        self._parts += other._parts

    def clear(self) -> None:
        """Forgets what was added, for the next pass of validation."""
        self._parts = []

    def score(self, *, partial: bool = False) -> dict[str, float]:
        """The benchmark's scores, as `score_submission` would return them for the file. Every rank gets them.

        A track that is missing or repeated is an error, and so is a shard or a scenario that the data lacks. With
        `partial`, only the tracks that were added are scored, or for joint predictions, the scenarios whose tracks
        all were.
        """

        def score(parts: list[_AddedBatch]) -> dict[str, float]:
            if not partial:
                self._benchmark.require_whole_split(IF_PART_IS_SCORED)
            advice = f"{_IF_MISSING}, or score what there is with partial=True"
            return self._benchmark.score(self._in_order(parts, partial, advice))

        return self._with_all(score, only_scored=True)

    def write(self, path: FilePath, **about: Any) -> None:
        """Writes the benchmark's submission file, on rank 0. If that fails, a file already there stays as it was.

        A track that is missing or repeated is an error, and so is a shard or a scenario that the data lacks.

        Args:
            path: a .csv for Lyft, a .parquet for Argoverse, or a .tar.gz or .tgz for Waymo. A .binproto is the message
                that Waymo's archive holds. Any other name is refused.
            about: for Waymo, the fields of MotionChallengeSubmission. The archive needs account_name,
                unique_method_name and num_model_parameters. The three that start with uses_ are False by default.
        """

        def write(parts: list[_AddedBatch]) -> None:
            benchmark = self._benchmark
            with errors_prefixed(f"cannot write {path}"):
                if not benchmark.suffixes:
                    raise ValueError(
                        "only Lyft, Argoverse 2 and Waymo have a submission file; save to_arrays() instead"
                    )
                if not has_suffix(path, *benchmark.suffixes):
                    usual = benchmark.suffixes[0]
                    raise ValueError(f"this benchmark's submission is a {usual} file; end the name in {usual}")
                benchmark.require_whole_split("a submission needs the whole split, and to_arrays() gives any part")
                benchmark.write(path, self._in_order(parts, False, _IF_MISSING), about)

        self._with_all(write, only_scored=True)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Every track that was added: scenario_id, track_id, frame_index, scored, confidences and positions.

        The tracks that the benchmark scores come first, and `scored` marks them. The positions are in world
        coordinates, at the benchmark's steps.
        """

        def to_arrays(parts: list[_AddedBatch]) -> dict[str, NDArray[Any]]:
            forecasts, ids = self._collect(parts), np.concatenate([part.ids for part in parts])
            self._benchmark.count_once(forecasts.rows, _IF_REPEATED)
            order = np.lexsort((*ids.T[::-1], forecasts.rows, forecasts.rows < 0))
            rows, points, confidences, _ = forecasts.take(order)
            return {**self._names_of(ids[order]), "scored": rows >= 0, "confidences": confidences, "positions": points}

        return self._with_all(to_arrays, only_scored=False)

    @property
    def _benchmark(self) -> Benchmark:
        if self._opened is None:
            self._opened = benchmark_of(self._dataset, self._joint)
        return self._opened

    def _frames_of(self, batch: Mapping[str, Any], size: int) -> NDArray[np.int64]:
        """Finds frame indices by timestamp, because l5kit's vector samples have no frame_index."""
        keys = ["scene_index", "timestamp", *(["source"] if len(self._dataset._spec.locations) > 1 else [])]
        if self._frames is None:
            info = self._dataset.sample_info()
            self._frames = RowFinder([info[key] for key in keys]), info["frame_index"]
        finder, frames = self._frames
        rows = finder.find([ids_in(batch, key, size) for key in keys])
        if (rows < 0).any():
            raise ValueError("the batch has a sample that this dataset lacks; give the dataset that the loader has")
        return frames[rows]

    def _names_of(self, ids: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        tracks, places = np.unique(ids[:, :3], axis=0, return_inverse=True)
        dataset, listed = self._dataset, tracks.tolist()
        scenario_ids = np.array([dataset.scenario_id(scene, source=source) for source, scene, _ in listed])
        track_ids = np.array([dataset.original_track_id(*track, source=source) for source, *track in listed])
        return {
            "scenario_id": scenario_ids[places.ravel()],
            "track_id": track_ids[places.ravel()],
            "frame_index": ids[:, 3],
        }

    def _with_all(self, work: Callable[[list[_AddedBatch]], _Result], *, only_scored: bool) -> _Result:
        own = [part for part in self._parts if part.is_scored or not only_scored]
        return _on_first_rank(own, work) if self._across_ranks else work(own)

    def _require_alike(self, parts: list[_AddedBatch], whose: str) -> None:
        shapes = {part.forecasts.points.shape[1:] for part in parts}
        if len(shapes) > 1 or any(part.identity != self._benchmark.identity for part in parts):
            raise ValueError(
                f"{whose} differ in their data, selection, modes or joint; make each Predictions in the same way, "
                "from the whole dataset, and let the loaders divide the samples"
            )

    def _collect(self, parts: list[_AddedBatch]) -> SplitForecasts:
        if not parts:
            raise ValueError("there are no predictions; call add() for each batch first")
        self._require_alike(parts, "the ranks' predictions")
        return SplitForecasts.of([part.forecasts for part in parts])

    def _in_order(self, parts: list[_AddedBatch], partial: bool, if_missing: str) -> SplitForecasts:
        forecasts = self._benchmark.in_order(self._collect(parts), partial, if_missing, _IF_REPEATED)
        starts = starts_of(self._benchmark.groups[forecasts.rows])
        confidences = spread(mean_by_group(forecasts.confidences, starts), starts, len(forecasts.rows))
        # Waymo's code adds a file's confidences one by one, in float32.
        return forecasts._replace(confidences=confidences, totals=confidences.astype(np.float32).cumsum(axis=1)[:, -1])


def _on_first_rank(own: list[_AddedBatch], work: Callable[[list[_AddedBatch]], _Result]) -> _Result:
    """Runs `work` on all ranks' parts, on rank 0. Every rank gets its result or its error, so none is left waiting."""
    distributed: Any = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return work(own)
    gathered: Any = [None] * distributed.get_world_size() if distributed.get_rank() == 0 else None
    distributed.gather_object(own, gathered)
    outcome: list[Any] = [None, None]
    if gathered is not None:
        try:
            outcome[0] = work([part for parts in gathered for part in parts])
        except Exception as error:
            outcome[1] = error
    failure = outcome[1]  # Rank 0 keeps its own, which has the traceback.
    distributed.broadcast_object_list(outcome)
    if failure or outcome[1]:
        raise failure or outcome[1]
    result: _Result = outcome[0]
    return result
