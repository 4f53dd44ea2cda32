"""Waymo's motion and interaction tasks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _waymo_file
from ._benchmark import Forecasts, SplitForecasts
from ._files import FilePath
from ._groups import starts_of
from ._measures import Measures
from ._overlap import BOX, boxes_along, overlaps
from ._scenarios import SCORED, ScenarioBenchmark, SceneChunk
from ._truth_sources import TruthSources
from ._waymo_metrics import STATE, TYPES, GroupMeasures, Truth, WaymoMeasures, measure

_STEPS, _FRAMES_A_STEP = 16, 5

# By the number of rasterfeed's agent class.
_TYPE_OF_CLASS = {0: "unset", 3: "vehicle", 12: "cyclist", 14: "pedestrian"}


class Waymo(ScenarioBenchmark):
    name = "waymo"
    suffixes = (*_waymo_file.ARCHIVE_SUFFIXES, _waymo_file.MESSAGE_SUFFIX)
    needs_probabilities = False
    point_type = np.float32  # The file holds these, and scores from memory must equal the file's.
    future_frames = _STEPS * _FRAMES_A_STEP
    frames_a_step = _FRAMES_A_STEP

    def __init__(self, data: TruthSources, joint: bool) -> None:
        super().__init__(data, joint, SCORED)
        counts = np.bincount(self.scenes)
        if joint and len(odd := np.flatnonzero((counts != 2) & (counts != 0))) > 0:
            raise ValueError(
                f"the interaction task predicts a pair, and scenario {self.scenario_ids[odd[0]]} marks "
                f"{counts[odd[0]]} to predict; give the split validation_interactive or testing_interactive"
            )

    def measure(self, forecasts: SplitForecasts) -> Measures:
        parts = [self._measure(part) for _, part in self.parts(forecasts)]
        if all(np.isnan(part.min_ade).all() for part in parts):
            raise ValueError("the data has no future to score against, like a test split; score a validation split")
        return WaymoMeasures(parts, self.groups[forecasts.rows])

    def write(self, path: FilePath, forecasts: SplitForecasts, about: Mapping[str, Any]) -> None:
        if len(splits := {tables._stores.shards.split for tables in self._data.tables}) > 1:
            raise ValueError(f"the data joins the shards {max(splits)} with other files; give only the split's shards")
        tracks = np.zeros(len(forecasts.rows), _waymo_file.TRACK)
        modes = forecasts.confidences.shape[1]
        tracks["scenario"], tracks["modes"] = self.scenes, modes
        tracks["object_id"] = [int(name) for name in self.track_names]
        tracks["confidences"][:, :modes] = forecasts.confidences
        for rows in forecasts.blocks():
            tracks["points"][rows, :modes] = forecasts.take(rows).points.swapaxes(2, 3)
        _waymo_file.write(path, _waymo_file.Submission(self.joint, self.scenario_ids, tracks), about)

    def forecasts_of(self, submission: _waymo_file.Submission, partial: bool) -> Forecasts:
        names, tracks = submission.scenario_ids, submission.tracks
        if len(set(names)) < len(names):
            name, count = Counter(names).most_common(1)[0]
            raise ValueError(f"scenario {name} has {count} entries; give one, with all its tracks")
        if not partial:
            self.require_all_of(names)
        scenario_ids = [names[number] for number in tracks["scenario"].tolist()]
        rows = self.rows_named(scenario_ids, [str(number) for number in tracks["object_id"].tolist()])

        def refuse(faulty: NDArray[Any], fault: str) -> None:
            if faulty.any():
                at = faulty.argmax()
                raise ValueError(f"track {tracks['object_id'][at]} of scenario {scenario_ids[at]} {fault}")

        known = set(self.scenario_ids)
        is_in_data = np.array([name in known for name in names], bool)[tracks["scenario"]]
        refuse(
            (rows < 0) & is_in_data, "is not among its tracks_to_predict; give exactly those, by id and not by index"
        )
        is_finite = np.isfinite(tracks["points"]).all(axis=(1, 2, 3)) & np.isfinite(tracks["total"])
        refuse(~is_finite, "has a position or a confidence that is NaN or infinite; give finite numbers")

        is_padding = np.arange(self.most_modes) >= tracks["modes"][:, np.newaxis]
        points = tracks["points"]
        for mode in range(1, self.most_modes):
            points[is_padding[:, mode], mode] = points[is_padding[:, mode], 0]
        confidences = np.where(is_padding, np.float32(np.nan), tracks["confidences"])
        return Forecasts(rows, points.swapaxes(2, 3), confidences, tracks["total"])

    def require_whole_split(self, advice: str) -> None:
        super().require_whole_split(advice)
        # One split's shards may be spread over several paths.
        missing: dict[str, set[int]] = {}
        for shards in (tables._stores.shards for tables in self._data.tables):
            if shards.split not in missing:
                missing[shards.split] = set(range(shards.total))
            missing[shards.split].difference_update(shards.numbers)
        for split, numbers in missing.items():
            if numbers:
                count, first = len(numbers), min(numbers)
                raise ValueError(f"the data lacks {count} of the shards {split}, from number {first}; {advice}")

    def _measure(self, part: SceneChunk) -> GroupMeasures:
        truth, true_boxes, own_rows, scenes = _read_truth(part)
        points = part.forecasts.points.astype(np.float64)
        confidences = part.forecasts.confidences.astype(np.float32)
        # Waymo's code takes the most confident mode after dividing by the sum, which may be 0 or negative.
        totals = part.forecasts.totals.astype(np.float32)[:, np.newaxis]
        shares = np.divide(confidences, totals, out=np.zeros_like(confidences), where=totals != 0)
        leading = points[np.arange(len(points)), np.nanargmax(shares, axis=1)]
        boxes = boxes_along(leading, truth.future["length"], truth.future["width"])
        hits = overlaps(boxes, own_rows, true_boxes, scenes)
        return measure(points, confidences, truth, hits, starts_of(self.groups[part.forecasts.rows]))


def _read_truth(part: SceneChunk) -> tuple[Truth, NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The predicted tracks' truth; all tracks' boxes; the predicted tracks' rows among those; and each row's scene."""
    tracks = part.tables.tracks(part.start, part.stop)
    scenes = tracks["scene"] - part.start
    first_rows = np.searchsorted(scenes, np.arange(part.stop - part.start))
    own_rows = first_rows[part.scenes] + part.tracks
    is_predicted = np.zeros(len(scenes), bool)
    is_predicted[own_rows] = True

    # The columns are the present, the 16 steps, and the last valid state.
    table = np.zeros((len(scenes), _STEPS + 2), STATE)
    valid = part.tables.states(part.start, part.stop)
    # These are the file's own values where rasterfeed's differ: boxes with a negative side, and states that are not
    # valid. Waymo's code takes a predicted box's size, and the present speed, from a state even if it is not valid.
    raw = part.tables.raw_states(part.start, part.stop)
    for states in valid, raw:
        scene = states["scene"] - part.start
        rows, ahead = first_rows[scene] + states["track"], states["frame"] - part.present[scene]
        is_future = (ahead > 0) & (ahead <= _STEPS * _FRAMES_A_STEP)
        at = np.flatnonzero((is_future | (ahead == 0)) & (ahead % _FRAMES_A_STEP == 0))
        table[rows[at], ahead[at] // _FRAMES_A_STEP] = _states_at(states, at)
        if states is valid:  # States are in frame order, so search backwards for each track's last.
            backwards = np.flatnonzero(is_future & is_predicted[rows])[::-1]
            ending_rows, places = np.unique(rows[backwards], return_index=True)
            table[ending_rows, -1] = _states_at(states, backwards[places])

    future = table[:, 1:-1]
    boxes = np.zeros(future.shape, BOX)
    is_obstacle = future["valid"] & table["valid"][:, :1]  # An agent that appears later is unavoidable.
    for name in "x", "y", "yaw", "length", "width":
        boxes[name] = np.where(is_obstacle, future[name], 0)
    types = [TYPES.index(_TYPE_OF_CLASS.get(number, "other")) for number in tracks["agent_class"][own_rows].tolist()]
    own = table[own_rows]
    return Truth(np.array(types), own[:, 0], own[:, 1:-1], own[:, -1]), boxes, own_rows, scenes


def _states_at(states: Mapping[str, NDArray[Any]], at: NDArray[Any]) -> NDArray[Any]:
    result = np.empty(len(at), STATE)
    is_valid = states["valid"][at] if "valid" in states else np.ones(len(at), bool)
    # The pose of a state that is not valid may be anything, and nothing reads it.
    result["x"], result["y"] = np.where(is_valid, states["position"][at].T, 0)
    result["yaw"] = np.where(is_valid, states["yaw"][at], 0)
    result["length"], result["width"] = states["extent"][at, :2].T
    result["speed"] = np.hypot(*states["velocity"][at].T)
    result["valid"] = is_valid
    return result
