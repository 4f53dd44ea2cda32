"""The benchmarks that predict marked tracks from each scenario's present frame. Their truth comes from the store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tables import SceneTables
from ._benchmark import IF_PART_IS_SCORED, Benchmark, Forecasts, IdsOf, SplitForecasts
from ._groups import RowFinder, slices_of

SCORED, FOCAL = 1, 2

_MOST_SCENES_A_PART = 32
_LEAST_PARTS = 32  # The truth of a part takes several times the memory of its forecasts.
_SCENES_A_READ = 2048
_FRAME_SECONDS = 0.1


class TruthSources(NamedTuple):
    """The sources that the truth comes from, and the future that their samples have."""

    tables: Sequence[SceneTables]
    skipped: Sequence[str] = ()
    future_steps: int = 0
    frames_a_step: int = 1

    @property
    def identity(self) -> tuple[int, ...]:
        return tuple(tables._stores.data_id for tables in self.tables)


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
        self._data = data
        self.identity = (*data.identity, joint)
        self.scenario_ids = [name for tables in data.tables for name in tables.ids]
        self._first_scenes = np.cumsum([0, *map(len, data.tables)])
        if len(set(self.scenario_ids)) < len(self.scenario_ids):
            name, count = Counter(self.scenario_ids).most_common(1)[0]
            raise ValueError(f"the data holds scenario {name} {count} times; give one split, with each scenario once")
        self._present = np.concatenate([tables.scenes(0, len(tables))["present_frame"] for tables in data.tables])

        chunks = list(self._list_tracks(least_role))
        if not any(len(chunk[0]) for chunk in chunks):
            raise ValueError("the data marks no track to predict; give a validation or test split")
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

    def rows_of(self, ids_of: IdsOf) -> NDArray[np.int64]:
        scenes, frames = ids_of("scene_index"), ids_of("frame_index")
        sources = ids_of("source") if len(self._data.tables) > 1 else np.zeros_like(scenes)
        counts = np.diff(self._first_scenes)
        if ((sources < 0) | (sources >= len(counts))).any() or ((scenes < 0) | (scenes >= counts[sources])).any():
            raise ValueError("the batch has a scene that this dataset lacks; give the dataset that the loader has")
        scenes = scenes + self._first_scenes[sources]
        if len(elsewhere := np.flatnonzero(frames != self._present[scenes])) > 0:
            scene = scenes[elsewhere[0]]
            raise ValueError(
                f"the batch has a sample at frame {frames[elsewhere[0]]} of scenario {self.scenario_ids[scene]}, and "
                f"the benchmark predicts from frame {self._present[scene]}; use an AgentDataset without every_frame "
                "or chop"
            )
        return self._finder.find([scenes, ids_of("track_id")])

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
        own_steps = self.future_frames // self.frames_a_step
        if count == self._data.future_steps:
            frames_a_step = self._data.frames_a_step
        else:
            frames_a_step = self.frames_a_step if count == own_steps else 1 if count == self.future_frames else 0
        if count * frames_a_step < self.future_frames or self.frames_a_step % frames_a_step != 0:
            raise ValueError(
                f"coords has {count} steps, the config has future_num_frames {self._data.future_steps} and "
                f"future_step_size {self._data.frames_a_step}, and the benchmark needs a position every "
                f"{self.frames_a_step * _FRAME_SECONDS:g} s up to {self.future_frames * _FRAME_SECONDS:g} s; set "
                f"future_num_frames to {self.future_frames} and future_step_size to 1, and predict that many steps"
            )
        stride = self.frames_a_step // frames_a_step
        return slice(stride - 1, stride * own_steps, stride)

    def parts(self, forecasts: SplitForecasts) -> Iterator[SceneChunk]:
        scenes = self.scenes[forecasts.rows]
        sources = np.searchsorted(self._first_scenes, scenes, "right") - 1
        scenes_a_part = min(len(self.scenario_ids) // _LEAST_PARTS + 1, _MOST_SCENES_A_PART)
        for rows in slices_of(scenes // scenes_a_part + sources):
            source, (first, last) = sources[rows.start], scenes[rows][[0, -1]].tolist()
            start, own = first - int(self._first_scenes[source]), forecasts.take(rows)
            yield SceneChunk(
                self._data.tables[source],
                start,
                start + last - first + 1,
                own,
                scenes[rows] - first,
                self._tracks[own.rows],
                self._present[first : last + 1],
            )

    def require_whole_split(self, advice: str) -> None:
        if skipped := self._data.skipped:
            raise ValueError(
                f"skip_broken left out {len(skipped)} of the scenarios, starting with {skipped[0]}; {advice}"
            )
