"""The benchmarks that predict marked tracks from each scenario's present frame. Their truth comes from the store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._tables.stores import named
from ..importers._names import CLASSES
from ..tables import SceneTables
from ._benchmark import IF_PART_IS_SCORED, Benchmark, Forecasts, SplitForecasts
from ._groups import RowFinder, slices_of
from ._measures import Table, errors_by_mode, table_of
from ._truth_sources import TruthSources

SCORED, FOCAL = 1, 2

_MOST_SCENES_A_PART = 32
_LEAST_PARTS = 32  # The truth of a part takes several times the memory of its forecasts.
_SCENES_A_READ = 256
_FRAME_SECONDS = 0.1
_OR_UNOFFICIAL = "or pass official=False to Predictions for the usual metrics"


class SceneChunk(NamedTuple):
    """A few scenes of one source, and the forecasts for them."""

    tables: SceneTables
    start: int
    stop: int
    forecasts: Forecasts
    scenes: NDArray[Any]  # For each forecast, counted from `start`.
    tracks: NDArray[Any]  # For each forecast, its number in its scene.
    present: NDArray[Any]  # For each scene.


class ScenarioBenchmark(Benchmark):
    most_modes = 6
    future_frames: int
    frames_a_step: int

    def __init__(self, data: TruthSources, joint: bool, least_role: int) -> None:
        self.joint = joint
        self._data, self.sources = data, data.numbers
        self.identity = (self.name, *data.identity, joint)
        self.scenario_ids = [name for tables in data.tables for name in tables.ids]
        self._first_scenes = np.cumsum([0, *map(len, data.tables)])
        if len(set(self.scenario_ids)) < len(self.scenario_ids):
            name, count = Counter(self.scenario_ids).most_common(1)[0]
            raise ValueError(f"the data holds scenario {name} {count} times; give one split, with each scenario once")
        self._present = np.concatenate([tables.scenes(0, len(tables))["present_frame"] for tables in data.tables])

        chunks = list(self._list_tracks(least_role))
        if not any(len(chunk[0]) for chunk in chunks):
            raise ValueError(f"the data marks no track to predict; give a validation or test split, {_OR_UNOFFICIAL}")
        self.scenes, self._tracks, track_ids, self.track_names, self.roles = map(np.concatenate, zip(*chunks))
        self.groups = self.scenes if joint else np.arange(len(self.scenes))
        self._finder = RowFinder([self.scenes, track_ids.astype(np.int64)])

    def _list_tracks(self, least_role: int) -> Iterator[list[NDArray[Any]]]:
        for first, tables in zip(self._first_scenes, self._data.tables):
            for start in range(0, len(tables), _SCENES_A_READ):
                tracks = tables._track_names(start, min(start + _SCENES_A_READ, len(tables)))
                tracks["scene"] = tracks["scene"] + first
                wanted = (tracks["role"] >= least_role) & (self._present[tracks["scene"]] >= 0)
                yield [tracks[key][wanted] for key in ("scene", "track", "track_id", "id", "role")]

    def describe(self, row: int) -> str:
        return f"track {self.track_names[row]} of scenario {self.scenario_ids[self.scenes[row]]}"

    def rows_of(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        scenes, frames = self._scenes_of(ids), ids[:, 3]
        if len(elsewhere := np.flatnonzero(frames != self._present[scenes])) > 0:
            scene = scenes[elsewhere[0]]
            raise ValueError(
                f"the batch has a sample at frame {frames[elsewhere[0]]} of scenario {self.scenario_ids[scene]}, and "
                f"the benchmark predicts from frame {self._present[scene]}; take samples only at the source's present "
                f"frame, without every_frame or chop, {_OR_UNOFFICIAL}"
            )
        return self._finder.find([scenes, ids[:, 2]])

    def _scenes_of(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """Numbers the scenes through all of this benchmark's sources."""
        sources, scenes = np.searchsorted(self.sources, ids[:, 0]), ids[:, 1]
        if ((scenes < 0) | (scenes >= np.diff(self._first_scenes)[sources])).any():
            raise ValueError("the batch has a scene that this dataset lacks; give the dataset that the loader has")
        return np.asarray(scenes + self._first_scenes[sources])

    def rows_named(self, scenario_ids: Sequence[str], track_names: Sequence[str]) -> NDArray[np.int64]:
        """The row of each track, by the dataset's own ids, or -1."""
        names = zip(self.scenes.tolist(), self.track_names)
        rows = {(self.scenario_ids[scene], name): row for row, (scene, name) in enumerate(names)}
        return np.array([rows.get(key, -1) for key in zip(scenario_ids, track_names)], np.int64)

    def require_all_of(self, scenario_ids: Sequence[str]) -> None:
        self.require_whole_split(IF_PART_IS_SCORED)
        known = set(self.scenario_ids)
        if unknown := [name for name in scenario_ids if name not in known]:
            raise ValueError(
                f"the data lacks {len(unknown)} of its {len(scenario_ids)} scenarios, starting with {unknown[0]!r}; "
                "give the split that was predicted, or partial=True to score the scenarios that both have"
            )

    def steps_among(self, count: int) -> slice:
        own_steps, future = self.future_frames // self.frames_a_step, self._data.future
        if count == future.steps:
            frames_a_step = future.step if future.counts_frames else future.step / _FRAME_SECONDS
        else:
            frames_a_step = self.frames_a_step if count == own_steps else 1 if count == self.future_frames else np.inf
        stride = round(self.frames_a_step / frames_a_step)
        if stride == 0 or abs(stride * frames_a_step - self.frames_a_step) > 1e-6 or count < stride * own_steps:
            step, seconds = self.frames_a_step * _FRAME_SECONDS, self.future_frames * _FRAME_SECONDS
            has = f"the spec has a step of {future.step:g} s up to {future.steps * future.step:g} s"
            fix = f"time.future to {seconds:g} and time.step to {_FRAME_SECONDS:g}"
            if future.counts_frames:
                has = f"the config has future_num_frames {future.steps} and future_step_size {future.step}"
                fix = f"future_num_frames to {self.future_frames} and future_step_size to 1"
            raise ValueError(
                f"coords has {count} steps, {has}, and {str(self.name).capitalize()}'s benchmark needs a position "
                f"every {step:g} s up to {seconds:g} s; set {fix} and predict that many steps, {_OR_UNOFFICIAL}"
            )
        return slice(stride - 1, stride * own_steps, stride)

    def track_columns(self, ids: NDArray[np.int64], forecasts: SplitForecasts) -> Table:
        scenes = self._scenes_of(ids)
        order = np.argsort(scenes, kind="stable")

        def pieces() -> Iterator[tuple[Any, Table]]:
            for rows, part in self._chunks(forecasts.choose(order), scenes[order]):
                tracks = part.tables.tracks(part.start, part.stop, details=False)
                finder = RowFinder([tracks["scene"] - part.start, tracks["track_id"]])
                found = finder.find([part.scenes, ids[order[rows], 2]])
                is_ego = (found < 0) & (ids[order[rows], 2] == -1)  # Samples give the ego this id.
                egos = part.tables.scenes(part.start, part.stop)["ego_track"][part.scenes[is_ego]]
                found[is_ego] = np.searchsorted(tracks["scene"] - part.start, part.scenes[is_ego]) + egos
                if (found < 0).any():
                    raise ValueError(
                        "a batch had a track that this dataset lacks; give the dataset that the loader has"
                    )
                truth = self.true_positions(part._replace(tracks=tracks["track"][found]))
                average, final = errors_by_mode(part.forecasts.points, truth)
                classes = named(tracks["agent_class"][found].view(np.uint8), CLASSES)
                yield order[rows], {"class": classes, "min_ade": average.min(axis=1), "min_fde": final.min(axis=1)}

        return table_of(len(ids), pieces())

    def true_positions(self, part: SceneChunk) -> NDArray[np.float64]:
        """(forecasts, steps, 2), with NaN where a track has no state."""
        states = part.tables.states(part.start, part.stop, details=False)
        scenes = states["scene"] - part.start
        rows = np.full((part.stop - part.start, max(states["track"].max(initial=0), part.tracks.max()) + 1), -1)
        rows[part.scenes, part.tracks] = np.arange(len(part.tracks))
        ahead, own_rows = states["frame"] - part.present[scenes], rows[scenes, states["track"]]
        at = (own_rows >= 0) & (ahead > 0) & (ahead <= self.future_frames) & (ahead % self.frames_a_step == 0)
        truth = np.full((len(part.tracks), self.future_frames // self.frames_a_step, 2), np.nan)
        points = self.true_points(states["position"][at], states["yaw"][at], part.forecasts.rows[own_rows[at]])
        truth[own_rows[at], ahead[at] // self.frames_a_step - 1] = points
        return np.asarray(truth[rows[part.scenes, part.tracks]])  # Two forecasts may be for one track.

    def true_points(self, middles: NDArray[Any], yaws: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
        """As `own_points`, for true states. `rows` has each state's row in the list, or -1."""
        return middles

    def parts(self, forecasts: SplitForecasts) -> Iterator[tuple[slice, SceneChunk]]:
        """Cuts the forecasts that `in_order` returned into runs of whole scenes."""
        for rows, part in self._chunks(forecasts, self.scenes[forecasts.rows]):
            yield rows, part._replace(tracks=self._tracks[part.forecasts.rows])

    def _chunks(self, forecasts: SplitForecasts, scenes: NDArray[Any]) -> Iterator[tuple[slice, SceneChunk]]:
        """`scenes` must be in rising order. The caller fills in each chunk's `tracks`."""
        sources = np.searchsorted(self._first_scenes, scenes, "right") - 1
        scenes_a_part = min(len(self.scenario_ids) // _LEAST_PARTS + 1, _MOST_SCENES_A_PART)
        for rows in slices_of(scenes // scenes_a_part + sources):
            source, (first, last) = sources[rows.start], scenes[rows][[0, -1]].tolist()
            start, present = first - int(self._first_scenes[source]), self._present[first : last + 1]
            tables, own = self._data.tables[source], forecasts.take(rows)
            yield rows, SceneChunk(tables, start, start + len(present), own, scenes[rows] - first, np.empty(0), present)

    def require_whole_split(self, advice: str) -> None:
        if skipped := self._data.skipped:
            raise ValueError(
                f"skip_broken left out {len(skipped)} of the scenarios, starting with {skipped[0]}; {advice}"
            )
