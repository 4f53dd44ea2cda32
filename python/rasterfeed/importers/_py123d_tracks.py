"""The ego and the boxes of one of py123d's logs, as tracks."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from py123d.api.scene.arrow.modalities.sync_utils import get_modality_table
from py123d.geometry import BoundingBoxSE3Index, EulerAnglesIndex
from py123d.geometry.utils.rotation_utils import get_euler_array_from_quaternion_array

from . import _names, _wire

EGO, BOXES = "ego_state_se3", "box_detections_se3"

# For other datasets py123d computes velocities from the next frame's positions, and writes 0 where it has none.
_MEASURES_EGO_VELOCITY = ("nuplan",)
_MEASURES_BOX_VELOCITY = ("nuplan", "wod-motion")
# In other datasets, one box holds a two-wheeler and its rider.
_HAS_BOXES_FOR_RIDERS = ("av2-sensor", "kitti360")
# For each of py123d's common labels: the classes that a word in the dataset's own label selects, then the default.
_CLASSES = {
    "VEHICLE": {
        **{"BUS": "bus", "EMERGENCY": "emergency_vehicle", "TRUCK": "truck"},
        **dict.fromkeys(("TRAILER", "CONSTRUCTION", "LARGE", "OTHER", "CARAVAN", "TOWED"), "other_vehicle"),
        "": "car",
    },
    "TRAIN": {"": "tram"},
    "TWO_WHEELER": {"MOTORCYCLE": "motorcyclist", "": "cyclist"},
    "PERSON": {"MOTORCYCLIST": "motorcyclist", "CYCLIST": "cyclist", "RIDER": "cyclist", "": "pedestrian"},
    "ANIMAL": {"": "animal"},
}


class States(NamedTuple):
    """The arrays have a row for each state, and are sorted by track and then by frame."""

    tracks: NDArray[np.int64]
    frames: NDArray[np.int64]
    boxes: NDArray[np.float64]  # In py123d's layout.
    velocities: NDArray[np.float64]  # In the world frame.
    labels: list[tuple[str, str, str]]  # Each track's id, class and type.
    are_velocities_measured: bool

    def within(self, start: int, stop: int) -> States:
        rows = (self.frames >= start) & (self.frames < stop)
        return self._replace(
            tracks=self.tracks[rows],
            frames=self.frames[rows] - start,
            boxes=self.boxes[rows],
            velocities=self.velocities[rows],
        )


def _no_states() -> States:
    none = np.zeros(0, np.int64)
    return States(none, none, np.zeros((0, len(BoundingBoxSE3Index))), np.zeros((0, 2)), [], False)


def read_ego(log: Any, iterations: NDArray[Any]) -> States:
    """py123d gives the ego's velocity at its IMU, in its own axes. The result has that of the middle of its box."""
    if log.get_ego_state_se3_metadata() is None or len(iterations) == 0:
        return _no_states()
    boxes = np.empty((len(iterations), len(BoundingBoxSE3Index)))
    imu_positions, imu_velocities, velocities = np.full((3, len(iterations), 3), np.nan)
    for frame, iteration in enumerate(iterations.tolist()):
        ego = log.get_ego_state_se3_at_iteration(iteration)
        boxes[frame], imu_positions[frame] = ego.bounding_box_se3.array, ego.imu_se3.point_3d.array
        if (motion := ego.dynamic_state_se3) is not None:
            rotation, lever = ego.imu_se3.rotation_matrix, ego.metadata.center_to_imu_se3.point_3d.array
            imu_velocities[frame] = rotation @ motion.velocity_3d.array
            velocities[frame] = imu_velocities[frame] + rotation @ np.cross(motion.angular_velocity.array, lever)
    tracks, frames = np.zeros(len(iterations), np.int64), np.arange(len(iterations))
    are_measured = log.dataset in _MEASURES_EGO_VELOCITY
    if are_measured:
        # The ego's poses have their own timestamps, which py123d's differences would use.
        own_times = [log.get_modality_column_at_iteration(i, "timestamp_us", EGO) for i in iterations.tolist()]
        are_measured = not _look_ahead(tracks, np.array(own_times) * 1000, imu_positions, imu_velocities, 1e-9)
    return States(tracks, frames, boxes, velocities[:, :2], [("ego", "car", "ego")], are_measured)


def read_boxes(log: Any, folder: str, sync: Any, iterations: NDArray[Any], times: NDArray[Any]) -> States:
    """It takes whole columns from py123d, whose call for one frame makes several objects of each box."""
    about = log.get_box_detections_se3_metadata()
    if about is None or BOXES not in sync.column_names:
        return _no_states()
    table = get_modality_table(Path(folder), BOXES).take(sync[BOXES].take(iterations))
    columns = [table[f"{BOXES}.{name}"].combine_chunks() for name in ("bounding_box_se3", "track_token", "label")]
    frames = np.repeat(np.arange(len(table)), columns[0].value_lengths().to_numpy())
    if len(frames) == 0:
        return _no_states()
    boxes = _matrix_of(columns[0].flatten())
    velocities = _matrix_of(table[f"{BOXES}.velocity_3d"].combine_chunks().flatten())
    tokens, own_labels = columns[1].flatten().dictionary_encode(), columns[2].flatten().to_numpy()
    tracks = tokens.indices.to_numpy().astype(np.int64)
    if not len(frames) == len(tracks) == len(own_labels) == len(velocities):
        raise ValueError(f"the columns of {BOXES}.arrow have different lengths")

    # A track keeps its first label, since a later one was not yet known.
    first_labels = map(about.box_detection_label_class, own_labels[np.unique(tracks, return_index=True)[1]].tolist())
    labels = [
        (token, _class_of(label, log.dataset), label.name.lower())
        for token, label in zip(tokens.dictionary.to_pylist(), first_labels)
    ]
    order = np.argsort(tracks, kind="stable")
    order = order[np.array([its_class != "ego" for _, its_class, _ in labels])[tracks[order]]]
    tracks, frames, boxes, velocities = tracks[order], frames[order], boxes[order], velocities[order]
    if (is_repeated := (np.diff(tracks) == 0) & (np.diff(frames) == 0)).any():
        row = is_repeated.argmax()
        raise ValueError(f"track {labels[tracks[row]][0]!r} has two boxes in frame {frames[row]}")
    # Here py123d subtracts seconds since 1970, which loses precision.
    are_measured = log.dataset in _MEASURES_BOX_VELOCITY and not _look_ahead(
        tracks, times[frames], boxes, velocities, 1e-5
    )
    return States(tracks, frames, boxes, velocities[:, :2], labels, are_measured)


def _matrix_of(rows: Any) -> NDArray[np.float64]:
    """An Arrow array of lists of one length. A row that is null becomes NaN."""
    matrix = np.full((len(rows), rows.type.list_size), np.nan)
    known = rows.drop_null().flatten().to_numpy(zero_copy_only=False)
    matrix[rows.is_valid().to_numpy(zero_copy_only=False)] = known.reshape(-1, rows.type.list_size)
    return matrix


def _look_ahead(
    tracks: NDArray[Any], times: NDArray[Any], positions: NDArray[Any], velocities: NDArray[Any], precision: float
) -> bool:
    """Whether py123d was told to replace measured velocities by its central differences, which a log does not state."""
    rows = np.flatnonzero(tracks[2:] == tracks[:-2]) + 1
    seconds = np.maximum(times[rows + 1] - times[rows - 1], 1) / 1e9
    central = (positions[rows + 1, :2] - positions[rows - 1, :2]) / seconds[:, None]
    moves = np.hypot(*central.T) > 1
    is_equal = np.isclose(velocities[rows, :2], central, rtol=precision, atol=0).all(axis=1)
    return bool(moves.any() and is_equal[moves].mean() > 0.9)


def _class_of(label: Any, dataset: str) -> str:
    common = label.to_default().name
    if common == "EGO":
        return "ego"
    if common == "TWO_WHEELER" and dataset in _HAS_BOXES_FOR_RIDERS:
        return "motorcycle" if "MOTORCYCLE" in label.name else "bicycle"
    return next(name for word, name in _CLASSES.get(common, {"": "unknown"}).items() if word in label.name)


def encode_tracks(
    ego: States, boxes: States, scored: set[str] | None, route: list[str]
) -> tuple[list[bytes], list[NDArray[Any]]]:
    """The tracks, and the recorded states of those whose velocities are left out. By default, road users are scored."""
    tracks: list[bytes] = []
    recorded = []
    for states in ego, boxes:
        yaws = get_euler_array_from_quaternion_array(states.boxes[:, BoundingBoxSE3Index.QUATERNION])
        extents, z = states.boxes[:, BoundingBoxSE3Index.EXTENT], states.boxes[:, BoundingBoxSE3Index.Z]
        table = np.column_stack([states.boxes[:, : BoundingBoxSE3Index.Z], yaws[:, EulerAnglesIndex.YAW], extents])
        numbers, starts = np.unique(states.tracks, return_index=True)
        for number, rows in zip(numbers.tolist(), map(slice, starts, [*starts[1:], None])):
            name, agent_class, its_type = states.labels[number]
            is_road_user = _names.CLASSES.index(agent_class) >= _names.CLASSES.index("car")
            role = "scored" if (is_road_user if scored is None else name in scored) else "context"
            frames, velocities = states.frames[rows], states.velocities[rows]
            if not states.are_velocities_measured:
                recorded.append(_wire.raw_states(len(tracks), frames, table[rows], z[rows], velocities))
            measured = velocities if states.are_velocities_measured else None
            lanes = route if route and states is ego else None
            tracks.append(
                _wire.track(name, agent_class, role, frames, table[rows], z[rows], measured, its_type, route=lanes)
            )
    return tracks, recorded
