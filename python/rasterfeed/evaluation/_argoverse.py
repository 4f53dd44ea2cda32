"""Argoverse 2's single-agent and multi-agent forecasting challenges."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _argoverse_file
from ._argoverse_metrics import PER_SCENARIO, measure
from ._benchmark import Forecasts, SplitForecasts, refuse_details
from ._files import FilePath
from ._measures import MeanMeasures, Measures, Table, table_of
from ._scenarios import FOCAL, SCORED, ScenarioBenchmark, SceneChunk
from ._truth_sources import TruthSources

# Argoverse scores the ego by its rear axle, while samples have the middle of its box. The distance between the two is
# as in producer/sources/scenario/corrections.h.
_MIDDLE_AHEAD = 1.4


class Argoverse(ScenarioBenchmark):
    name = "argoverse"
    suffixes = (".parquet",)
    needs_probabilities = True
    future_frames = _argoverse_file.STEPS
    frames_a_step = 1

    def __init__(self, data: TruthSources, joint: bool) -> None:
        super().__init__(data, joint, SCORED if joint else FOCAL)
        ego_tracks = np.concatenate([tables.scenes(0, len(tables))["ego_track"] for tables in data.tables])
        self._is_ego = self._tracks == ego_tracks[self.scenes]

    def own_points(self, forecasts: Forecasts) -> Forecasts:
        points = forecasts.points.copy()
        for place in np.flatnonzero(self._is_ego[forecasts.rows]):
            scene = self.scenes[forecasts.rows[place]]
            source = np.searchsorted(self._first_scenes, scene, "right") - 1
            frames, now = self._data.tables[source].frames(scene - self._first_scenes[source]), self._present[scene]
            points[place] = _axle_along(points[place], frames["ego_position"][now], frames["ego_yaw"][now])
        return forecasts._replace(points=points)

    def true_points(self, middles: NDArray[Any], yaws: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
        is_axle = (rows >= 0) & self._is_ego[rows]
        middles[is_axle] = _axle_at(middles[is_axle], yaws[is_axle])
        return middles

    def measure(self, forecasts: SplitForecasts) -> Measures:
        def pieces() -> Iterator[tuple[Any, Table]]:
            for rows, part in self.parts(forecasts):
                (points, confidences), truth = _most_probable_first(part.forecasts), self._whole_truth(part)
                if self.joint:
                    yield rows, measure(points, confidences, truth, part.scenes, joint=True)
                if len(focal := np.flatnonzero(self.roles[part.forecasts.rows] == FOCAL)) > 0:
                    yield rows.start + focal, measure(points[focal], confidences[focal], truth[focal], focal, False)

        table = table_of(len(forecasts.rows), pieces())
        return MeanMeasures(table, table, self.groups[forecasts.rows], PER_SCENARIO)

    def write(self, path: FilePath, forecasts: SplitForecasts, about: Mapping[str, Any]) -> None:
        refuse_details(about)
        _argoverse_file.write(path, (self._as_submission(forecasts.take(rows)) for rows in forecasts.blocks()))

    def _as_submission(self, forecasts: Forecasts) -> _argoverse_file.Submission:
        scenario_ids = [self.scenario_ids[scene] for scene in self.scenes[forecasts.rows].tolist()]
        track_ids = list(self.track_names[forecasts.rows])
        return _argoverse_file.Submission(scenario_ids, track_ids, *_most_probable_first(forecasts))

    def forecasts_of(self, submission: _argoverse_file.Submission, partial: bool) -> Forecasts:
        if not partial:
            self.require_all_of(list(dict.fromkeys(submission.scenario_ids)))
        rows = self.rows_named(submission.scenario_ids, submission.track_ids)
        return Forecasts(rows, submission.points, submission.probabilities, np.ones(len(rows)))

    def _whole_truth(self, part: SceneChunk) -> NDArray[np.float64]:
        truth = self.true_positions(part)
        if len(gaps := np.argwhere(np.isnan(truth[..., 0]))):
            row, step = gaps[0]
            track = self.describe(part.forecasts.rows[row])
            if np.isnan(truth[row]).all():
                raise ValueError(
                    f"{track} has no future to score against, as in a test split; score a validation split"
                )
            raise ValueError(
                f"{track} has no position {step + 1} steps after the present, and Argoverse's metrics need all "
                f"{self.future_frames}; download the scenario again"
            )
        return truth


def _most_probable_first(forecasts: Forecasts) -> tuple[NDArray[Any], NDArray[Any]]:
    order = np.argsort(-forecasts.confidences, axis=1, kind="stable")
    tracks = np.arange(len(order))[:, np.newaxis]
    return forecasts.points[tracks, order], forecasts.confidences[tracks, order]


def _axle_at(middles: NDArray[Any], yaws: NDArray[Any]) -> NDArray[np.float64]:
    yaws = np.asarray(yaws, np.float64)
    return np.asarray(middles - _MIDDLE_AHEAD * np.stack([np.cos(yaws), np.sin(yaws)], axis=-1))


def _axle_along(paths: NDArray[Any], start: NDArray[Any], start_yaw: float) -> NDArray[np.float64]:
    """The axle's points while the middle goes from `start` along each of the (modes, steps, 2) paths.

    A prediction has no yaws. But rear wheels do not slide sideways, so the axle trails the middle on a tractrix.
    """
    moves = np.diff(paths, axis=1, prepend=np.broadcast_to(start, (len(paths), 1, 2)))
    courses = np.arctan2(moves[..., 1], moves[..., 0])
    kept = np.exp(-np.linalg.norm(moves, axis=-1) / _MIDDLE_AHEAD)
    yaws, yaw = np.empty(courses.shape), np.full(len(paths), start_yaw)
    for step in range(paths.shape[1]):
        half_slip = (yaw - courses[:, step]) / 2
        yaw = yaws[:, step] = courses[:, step] + 2 * np.arctan2(np.sin(half_slip) * kept[:, step], np.cos(half_slip))
    return _axle_at(paths, yaws)
