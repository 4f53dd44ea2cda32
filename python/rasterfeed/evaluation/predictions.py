"""Collects a model's predictions, scores them, and writes the benchmark's submission file."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, Union, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data.datasets import Dataset
from ..geometry import transform_points
from ..tables import SceneTables
from ._added import AddedBatch, Share
from ._agent_rows import AgentRows
from ._batches import checked_confidences, checked_coords, identity_keys, ids_in, poses_in
from ._benchmark import ID_KEYS, IF_PART_IS_SCORED, Benchmark, Forecasts
from ._by_track import arrays_of, measure_tracks, scores_by_group
from ._checks import as_finite_array, errors_prefixed
from ._choice import as_dataset, benchmarks_of
from ._files import FilePath, has_suffix
from ._groups import RowFinder
from ._labels import groups_in
from ._measures import Table
from ._truth_sources import has_whole_scenes

__all__ = ["Predictions"]

_Result = TypeVar("_Result")
Labels = Union[str, ArrayLike, Callable[[Table], ArrayLike]]

_IF_MISSING = "add every sample of the split, with drop_last=False and without a selection of your own"
_IF_CUT = ", and with room for all scored tracks in the spec's agents.count and agents.radius"


class Predictions:
    """A model's predictions for a validation or test set.

        predictions = Predictions(dataset)
        for batch in loader:
            predictions.add(batch, *model(batch["image"]))
        scores = predictions.score()
        predictions.write("submission.parquet")

    Args:
        dataset: the dataset that the loader has. Its kind decides the benchmark, and a join may have several. It may be
            within torch's Subset and ConcatDataset.
        joint: whether mode k of all the tracks of a scenario is one future. That is Argoverse's multi-agent challenge,
            and Waymo's interaction task. That future's confidence is the mean of those of its tracks.
        official: whether a source that has a benchmark is scored by its rules. With False, all sources get the usual
            metrics together, at the dataset's own steps and frames.
        across_ranks: whether `score`, `table`, `write` and `to_arrays` join the predictions of all ranks of torch's
            process group. Every rank must then call them. Pass False if one rank validates alone.
    """

    _frames: tuple[RowFinder, NDArray[np.int64]] | None = None

    def __init__(self, dataset: Any, *, joint: bool = False, official: bool = True, across_ranks: bool = True) -> None:
        self._dataset: Dataset = as_dataset("dataset", dataset, "the rasterfeed dataset that the loader has")
        self._joint, self._official, self._across_ranks = bool(joint), bool(official), bool(across_ranks)
        self._has_whole_scenes = has_whole_scenes(self._dataset)
        self._parts: list[AddedBatch] = []
        self._opened: list[Benchmark] | None = benchmarks_of(self._dataset, self._joint, self._official)

    @property
    def benchmark(self) -> str | None:
        """One of "lyft", "argoverse" and "waymo". It is None for other data, and for a join of different kinds."""
        return self._benchmarks[0].name if len(self._benchmarks) == 1 else None

    def __len__(self) -> int:
        """The number of tracks that this rank has added, without those that the benchmark does not ask for."""
        return sum(len(part.ids) for part in self._parts if part.is_scored)

    def __repr__(self) -> str:
        joint, wanted = " joint" if self._joint else "", sum(len(benchmark.groups) for benchmark in self._benchmarks)
        return f"<Predictions for {len(self)} of {wanted}{joint} tracks of {self._dataset!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_parts": list(self._parts), "_opened": None, "_frames": None}

    def add(self, batch: Any, coords: ArrayLike, confidences: ArrayLike | None = None) -> None:
        """Adds one batch's predictions. They may be arrays, or tensors on any device. If it raises, none is added.

        Args:
            batch: as the loader yielded it. It needs scene_index, frame_index or timestamp, track_id and
                world_from_agent, and source if the dataset joins several. These keys may also be in a dict within
                the batch. Samples that the benchmark does not ask for appear only in `table` and `to_arrays`.
            coords: (batch, modes, steps, 2), or (batch, steps, 2) for one mode. These are in the sample's own frame,
                and at the steps of its future. For Waymo they may also be the 16 steps of a submission.
            confidences: (batch, modes). Each row sums to 1, as nearly as its dtype allows. For Waymo, they need only
                be 0 or more.

        If the samples are whole scenes, the batch needs track_ids in place of track_id, and `coords` and `confidences`
        begin with its axes in place of the batch's. Rows that are not scored are passed over.
        """
        if isinstance(coords, tuple) and confidences is None:
            raise TypeError("coords is a tuple; if it holds the confidences too, unpack it: add(batch, *output)")
        if self._has_whole_scenes:
            keys, coords, confidences = self._targets_in(batch, coords, confidences)
        else:
            keys = identity_keys(batch)
        matrices = poses_in(keys)
        points = checked_coords(coords, matrices, confidences is not None)
        weights = checked_confidences(self._benchmarks, confidences, points.shape[:2])
        ids = self._ids_in(keys, len(matrices))
        if self._parts and weights.shape[1] != (modes := self._parts[0].forecasts.confidences.shape[1]):
            raise ValueError(
                f"coords has {weights.shape[1]} modes, and earlier batches had {modes}; keep to one number"
            )
        parts = []
        for benchmark in self._benchmarks:
            steps, own = benchmark.steps_among(points.shape[2]), np.isin(ids[:, 0], benchmark.sources)
            rows = benchmark.rows_of(ids[own])
            with np.errstate(over="ignore"):
                in_world = transform_points(points[own, :, steps], matrices[own]).astype(benchmark.point_type)
            as_finite_array("the world position of coords", in_world)
            forecasts, is_scored = Forecasts(rows, in_world, weights[own], weights[own].sum(axis=1)), rows >= 0
            scored = benchmark.own_points(forecasts.take(is_scored))
            parts.append(AddedBatch(benchmark.identity, True, ids[own][is_scored], scored))
            parts.append(AddedBatch(benchmark.identity, False, ids[own][~is_scored], forecasts.take(~is_scored)))
        self._parts += [part for part in parts if len(part.ids) > 0]

    def extend(self, other: Predictions) -> None:
        """Merges in another Predictions, such as one pickled by a process outside torch's process group."""
        if not isinstance(other, Predictions):
            raise TypeError(f"other is a {type(other).__name__}; give a Predictions, or call add() for a batch")
        self._require_alike(self._parts + other._parts, "the other predictions")
        self._parts += other._parts

    def clear(self) -> None:
        """Forgets what was added, for the next pass of validation."""
        self._parts = []

    @overload
    def score(self, *, by: None = None, partial: bool = False) -> dict[str, float]: ...
    @overload
    def score(self, *, by: Labels, partial: bool = False) -> dict[Any, dict[str, float]]: ...
    def score(self, *, by: Labels | None = None, partial: bool = False) -> dict[Any, Any]:
        """The benchmark's scores, as `score_submission` would return them for the file. Every rank gets them.

        If a join has several benchmarks, each one's scores begin with its name, as in "waymo/soft_map".

        Args:
            by: returns a dict of scores for each label, by the benchmark's own definitions. It is the name of a column
                of `table()`, such as "class" or "source"; or a label for each sample of the dataset, or for each row
                of the table; or a function that takes the table and returns a label for each row. Rows whose label is
                None or NaN are left out.
            partial: scores only the tracks that were added, or for joint predictions, the scenarios whose tracks all
                were. By default a track that is missing is an error, and so is a shard or a scenario that the data
                lacks.
        """

        def score(parts: list[AddedBatch]) -> dict[Any, Any]:
            shares = self._shares(parts)
            # A part of a join may lack all of one benchmark's tracks.
            scored = [share for share in shares if share.has_scored() or not partial] or shares
            advice, scores = f"{self._if_missing}, or score what there is with partial=True", {}
            for share in scored:
                if not partial:
                    share.benchmark.require_whole_split(IF_PART_IS_SCORED)
                if by is None:
                    found = share.benchmark.measure(share.in_order(partial, advice)).scores()
                    scores.update({share.prefix + name: value for name, value in found.items()})
                else:
                    share.in_order(partial, advice)  # The table takes any part, so this finds what is missing.
            if by is None:
                return scores
            table, measured = measure_tracks(self._dataset, shares)
            labels, groups = groups_in(table, by, len(self._dataset))
            del table
            return scores_by_group(measured, labels, groups)

        return self._with_all(score, only_scored=by is None)

    def table(self) -> dict[str, NDArray[Any]]:
        """A row for each track that was added, in the order of the samples. pandas.DataFrame takes it.

        `index` is the sample's index in the dataset, as `rasterfeed.plot` takes it. The other ids are source,
        scene_index, frame_index, track_id, scenario_id, original_track_id and class. `min_ade` and `min_fde` are the
        least mean and final distance over the track's known steps, on any data. The benchmark's own metrics follow,
        and are NaN unless the row is `scored`.
        """
        return self._with_all(lambda parts: measure_tracks(self._dataset, self._shares(parts))[0], only_scored=False)

    def write(self, path: FilePath, **about: Any) -> None:
        """Writes the benchmark's submission file, on rank 0. If that fails, a file already there stays as it was.

        A track that is missing or repeated is an error, and so is a shard or a scenario that the data lacks.

        Args:
            path: a .csv for Lyft, a .parquet for Argoverse, or a .tar.gz or .tgz for Waymo. A .binproto is the message
                that Waymo's archive holds. Any other name is refused.
            about: for Waymo, the fields of MotionChallengeSubmission. The archive needs account_name,
                unique_method_name and num_model_parameters. The three that start with uses_ are False by default.
        """

        def write(parts: list[AddedBatch]) -> None:
            benchmark, *others = self._benchmarks
            with errors_prefixed(f"cannot write {path}"):
                if others:
                    raise ValueError("the dataset joins different kinds of data; predict the benchmark's split alone")
                if not benchmark.suffixes:
                    raise ValueError(
                        "only the benchmarks of Lyft, Argoverse 2 and Waymo have a submission file, and these "
                        "predictions belong to none; save to_arrays() instead"
                    )
                if not has_suffix(path, *benchmark.suffixes):
                    usual = benchmark.suffixes[0]
                    raise ValueError(f"this benchmark's submission is a {usual} file; end the name in {usual}")
                benchmark.require_whole_split("a submission needs the whole split, and to_arrays() gives any part")
                benchmark.write(path, self._shares(parts)[0].in_order(False, self._if_missing), about)

        self._with_all(write, only_scored=True)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Every track that was added: source, scenario_id, track_id, frame_index, scored, confidences and positions.

        The tracks that the benchmark scores come first, and `scored` marks them. The positions are in world
        coordinates, at the benchmark's steps. In a join, a benchmark that has fewer steps than another ends in NaN.
        """
        return self._with_all(lambda parts: arrays_of(self._dataset, self._shares(parts)), only_scored=False)

    def _added_at(self, data_id: int, scene: int, frame: int) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
        """For rasterfeed.plot: the track id, world positions and confidences of this rank's tracks in one frame."""
        sources = [source for source, its_id in enumerate(self._data_ids) if its_id == data_id]
        for part in self._parts:
            for row in np.flatnonzero((part.ids[:, 1] == scene) & (part.ids[:, 3] == frame)):
                if part.ids[row, 0] in sources:
                    yield int(part.ids[row, 2]), part.forecasts.points[row], part.forecasts.confidences[row]

    @property
    def _data_ids(self) -> list[int]:
        return [SceneTables.of(self._dataset, n)._stores.data_id for n in range(len(self._dataset._spec.locations))]

    @property
    def _if_missing(self) -> str:
        return _IF_MISSING + _IF_CUT * self._has_whole_scenes

    @property
    def _benchmarks(self) -> list[Benchmark]:
        if self._opened is None:
            self._opened = benchmarks_of(self._dataset, self._joint, self._official)
        return self._opened

    def _targets_in(self, batch: Any, coords: Any, confidences: Any) -> tuple[Mapping[str, Any], Any, Any]:
        """The agent rows that are scored. All the others together would take many times their memory."""
        agents = AgentRows(identity_keys(batch, ("track_ids", "world_from_agent")))
        rows = agents.real()
        ids, is_scored = self._ids_in(agents.keys_of(rows), len(rows)), np.zeros(len(rows), bool)
        for benchmark in self._benchmarks:
            own = np.isin(ids[:, 0], benchmark.sources)
            is_scored[own] = benchmark.rows_of(ids[own]) >= 0
        return agents.keys_of(rows[is_scored]), *agents.outputs_of(rows[is_scored], coords, confidences)

    def _ids_in(self, keys: Mapping[str, Any], size: int) -> NDArray[np.int64]:
        sources = len(self._dataset._spec.locations)
        keys = {**keys, **({} if sources > 1 else {"source": np.zeros(size, np.int64)})}
        if "frame_index" not in keys and "timestamp" in keys:
            keys["frame_index"] = self._frames_of(keys, size)
        ids = np.column_stack([ids_in(keys, key, size) for key in ID_KEYS])
        if ((ids[:, 0] < 0) | (ids[:, 0] >= sources)).any():
            raise ValueError("the batch has a source that this dataset lacks; give the dataset that the loader has")
        return ids

    def _frames_of(self, batch: Mapping[str, Any], size: int) -> NDArray[np.int64]:
        """Finds frame indices by timestamp, because l5kit's vector samples have no frame_index."""
        keys = "source", "scene_index", "timestamp"
        if self._frames is None:
            info = self._dataset.sample_info()
            self._frames = RowFinder([info[key] for key in keys]), info["frame_index"]
        finder, frames = self._frames
        rows = finder.find([ids_in(batch, key, size) for key in keys])
        if (rows < 0).any():
            raise ValueError("the batch has a sample that this dataset lacks; give the dataset that the loader has")
        return frames[rows]

    def _with_all(self, work: Callable[[list[AddedBatch]], _Result], *, only_scored: bool) -> _Result:
        own = [part for part in self._parts if part.is_scored or not only_scored]
        if self._parts and not own:  # An empty part tells "nothing scored" from "nothing added".
            first = self._parts[0]
            own = [AddedBatch(first.identity, True, first.ids[:0], first.forecasts.take(slice(0)))]
        return _on_first_rank(own, work) if self._across_ranks else work(own)

    def _require_alike(self, parts: list[AddedBatch], whose: str) -> None:
        identities = {benchmark.identity for benchmark in self._benchmarks}
        modes = {part.forecasts.points.shape[1] for part in parts}
        if len(modes) > 1 or any(part.identity not in identities for part in parts):
            raise ValueError(
                f"{whose} differ in their data, selection, modes or joint; make each Predictions in the same way, "
                "from the whole dataset, and let the loaders divide the samples"
            )

    def _shares(self, parts: list[AddedBatch]) -> list[Share]:
        if not parts:
            raise ValueError("there are no predictions; call add() for each batch first")
        self._require_alike(parts, "the ranks' predictions")
        shares = []
        for benchmark in self._benchmarks:
            prefix = f"{benchmark.name or 'other'}/" if len(self._benchmarks) > 1 else ""
            shares.append(Share(benchmark, prefix, [part for part in parts if part.identity == benchmark.identity]))
        return shares


def _on_first_rank(own: list[AddedBatch], work: Callable[[list[AddedBatch]], _Result]) -> _Result:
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
