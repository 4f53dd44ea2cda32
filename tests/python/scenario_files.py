"""Small Argoverse 2 and Waymo files, and readers of them that share nothing with rasterfeed's."""

import json
import struct
from functools import cache

import numpy as np
import pytest

import rasterfeed

pyarrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
descriptor_pb2 = pytest.importorskip("google.protobuf.descriptor_pb2")
message_factory = pytest.importorskip("google.protobuf.message_factory")

START_NS = 315_984_387_860_012_500


def place_of(seed, track, frame):
    """Far from the origin, where float32 would lose centimetres."""
    return 400_000 + 100 * seed + 1.1 * frame + 7 * track, -300_000 + 0.013 * frame**2 - 3 * track


def argoverse_rows(seed, frames=12):
    """The present is timestep 4. Track 31 has a gap in its future, and 44 has left by then."""
    tracks = [
        ("17", "vehicle", 3, range(12)),
        ("AV", "vehicle", 1, range(12)),
        ("31", "bus", 2, [3, 4, 5, 8, 9]),
        ("44", "pedestrian", 0, range(3)),
        ("52", "riderless_bicycle", 0, range(2, 12)),
    ]
    return [
        {
            "observed": step < 5,
            "track_id": name,
            "object_type": kind,
            "object_category": category,
            "timestep": step,
            **dict(zip(("position_x", "position_y"), place_of(seed, number, step))),
            "heading": 0.1 * number + 0.02 * step,
            "scenario_id": f"scenario-{seed}",
            "start_timestamp": float(START_NS),
            "end_timestamp": float(START_NS + 1_100_000_000),
            "num_timestamps": 12,
            "city": "austin",
        }
        for number, (name, kind, category, steps) in enumerate(tracks)
        for step in steps
        if step < frames
    ]


def write_argoverse(split, seed, rows=None):
    """Returns the paths of the table and the map."""
    x, y = place_of(seed, 0, 4)

    def line(*points):
        return [{"x": x + dx, "y": y + dy, "z": 0.0} for dx, dy in points]

    archive = {
        "lane_segments": {
            "1": {"left_lane_boundary": line((-9, 2), (9, 2)), "right_lane_boundary": line((-9, -2), (9, -2))}
        },
        "drivable_areas": {"2": {"area_boundary": line((-10, -8), (20, -8), (20, 8), (-10, 8))}},
        "pedestrian_crossings": {"3": {"edge1": line((12, -5), (12, 5)), "edge2": line((16, -5), (16, 5))}},
    }
    folder = split / f"scenario-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    table, map_file = folder / f"scenario_{seed}.parquet", folder / f"log_map_archive_{seed}.json"
    parquet.write_table(pyarrow.Table.from_pylist(argoverse_rows(seed) if rows is None else rows), table)
    map_file.write_text(json.dumps(archive))
    return table, map_file


def argoverse_futures(split, categories):
    """For each scenario and track at the present: its positions, by the frames after the present."""
    futures = {}
    for table in split.glob("*/scenario_*.parquet"):
        rows = parquet.read_table(table).to_pylist()
        present = max(row["timestep"] for row in rows if row["observed"])
        for row in sorted(rows, key=lambda row: row["timestep"]):
            key, ahead = (row["scenario_id"], row["track_id"]), row["timestep"] - present
            if ahead == 0 and row["object_category"] in categories:
                futures[key] = {}
            if key in futures:
                to_middle = 1.4 * np.exp(1j * row["heading"]) * (row["track_id"] == "AV")
                futures[key][ahead] = row["position_x"] + to_middle.real, row["position_y"] + to_middle.imag
    return futures


# Fields by Waymo's scenario.proto, map.proto and motion_submission.proto, and TensorFlow's example.proto.
# A * marks a repeated one.
MESSAGES = {
    "Scenario": "timestamps_seconds 1 *double, tracks 2 *Track, scenario_id 5 string, sdc_track_index 6 int32, "
    "dynamic_map_states 7 *Signals, map_features 8 *Feature, current_time_index 10 int32, "
    "tracks_to_predict 11 *Wanted, objects_of_interest 4 *int32",
    "Track": "id 1 int32, object_type 2 int32, states 3 *State",
    "State": "center_x 2 double, center_y 3 double, length 5 float, width 6 float, height 7 float, heading 8 float, "
    "velocity_x 9 float, velocity_y 10 float, valid 11 bool, center_z 4 double",
    "Wanted": "track_index 1 int32, difficulty 2 int32",
    "Signals": "lane_states 1 *Signal",
    "Signal": "lane 1 int64, state 2 int32, stop_point 3 Point",
    "Feature": "id 1 int64, lane 3 Lane, road_line 4 Line, road_edge 5 Line, stop_sign 7 Sign, crosswalk 8 Polygon, "
    "speed_bump 9 Polygon, driveway 10 Polygon",
    "Lane": "speed_limit_mph 1 double, type 2 int32, interpolating 3 bool, polyline 8 *Point, entry_lanes 9 *int64, "
    "exit_lanes 10 *int64, left_neighbors 11 *Neighbor, right_boundaries 14 *Boundary",
    "Neighbor": "feature_id 1 int64, self_start_index 2 int32, self_end_index 3 int32, neighbor_end_index 5 int32",
    "Boundary": "lane_start_index 1 int32, lane_end_index 2 int32, boundary_feature_id 3 int64, boundary_type 4 int32",
    "Line": "polyline 2 *Point, type 1 int32",
    "Sign": "position 2 Point, lane 1 *int64",
    "Polygon": "polygon 1 *Point",
    "Point": "x 1 double, y 2 double, z 3 double",
    "Example": "features 1 Features",
    "Features": "feature 1 *Entry",
    "Entry": "key 1 string, value 2 bytes",
    "Submission": "scenario_predictions 1 *Predicted, submission_type 2 int32, account_name 3 string, "
    "unique_method_name 4 string, authors 5 *string, uses_lidar_data 9 bool, num_model_parameters 12 string",
    "Predicted": "scenario_id 1 string, single_predictions 2 Singles, joint_prediction 3 Joint",
    "Singles": "predictions 1 *Single",
    "Single": "object_id 1 int32, trajectories 2 *Mode",
    "Mode": "trajectory 1 Trajectory, confidence 2 float",
    "Joint": "joint_trajectories 1 *JointMode",
    "JointMode": "trajectories 2 *Member, confidence 3 float",
    "Member": "object_id 1 int32, trajectory 2 Trajectory",
    "Trajectory": "center_x 2 *float, center_y 3 *float",
}


@cache
def message_class(name):
    file = descriptor_pb2.FileDescriptorProto(name="waymo.proto", syntax="proto2")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for field_name, number, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=field_name, number=int(number), label=3 if kind[0] == "*" else 1)
            kind = kind.lstrip("*")
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])[name]


def waymo_scenario(seed, valid_frames=12):
    """The present is frame 4. Track 31 has a gap in its future, and 44 has left by then."""
    x, y = place_of(seed, 0, 4)
    scenario = message_class("Scenario")(
        scenario_id=f"scenario-{seed}",
        timestamps_seconds=[frame / 10 for frame in range(12)],
        current_time_index=4,
        sdc_track_index=1,
        tracks_to_predict=[{"track_index": 0}, {"track_index": 2}],
        map_features=[{"id": 5, "lane": {"polyline": [{"x": x + i / 2, "y": y} for i in range(-20, 200)]}}],
    )
    tracks = [(17, 1, range(12)), (0, 1, range(12)), (31, 3, [3, 4, 5, 8, 9]), (44, 2, range(3)), (52, 4, range(2, 12))]
    for number, (name, kind, frames) in enumerate(tracks):
        track = scenario.tracks.add(id=name, object_type=kind)
        for frame in range(12):
            if frame not in frames or frame >= valid_frames:
                track.states.add(center_x=-1, center_y=-1, length=-1, valid=False)
                continue
            x, y = place_of(seed, number, frame)
            track.states.add(center_x=x, center_y=y, length=4 + number, width=2, height=1.5, valid=True)
            track.states[-1].heading = 0.1 * number
    return scenario


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _crc_table()[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def _crc_table():
    table = list(range(256))
    for _ in range(8):
        table = [value >> 1 ^ 0x82F63B78 * (value & 1) for value in table]
    return table


def write_tfrecord(path, *messages):
    path.parent.mkdir(parents=True, exist_ok=True)
    records = [message if isinstance(message, bytes) else message.SerializeToString() for message in messages]
    parts = [part for record in records for part in (struct.pack("<Q", len(record)), record)]
    path.write_bytes(b"".join(part + masked_crc32c(part) for part in parts))
    return path


def waymo_futures(shards, only_to_predict):
    """As argoverse_futures."""
    futures = {}
    for shard in shards:
        rest = shard.read_bytes()
        while rest:
            (length,) = struct.unpack_from("<Q", rest)
            scenario, rest = message_class("Scenario").FromString(rest[12 : 12 + length]), rest[16 + length :]
            wanted = [scenario.tracks[required.track_index] for required in scenario.tracks_to_predict]
            for track in wanted if only_to_predict else scenario.tracks:
                states = track.states[scenario.current_time_index :]
                if states[0].valid:
                    future = {i: (state.center_x, state.center_y) for i, state in enumerate(states) if state.valid}
                    futures[scenario.scenario_id, str(track.id)] = future
    return futures


def assert_futures(dataset, futures):
    """The dataset has exactly these samples, and their targets, back in the world, are within 1 mm."""
    seen = []
    for sample in dataset.__getitems__(range(len(dataset))):
        scene = sample["scene_index"]
        seen.append((dataset.scenario_id(scene), dataset.original_track_id(scene, sample["track_id"])))
        future, matrix = futures[seen[-1]], sample["world_from_agent"]
        known = sample["target_availabilities"] > 0
        assert [0, *(np.flatnonzero(known) + 1)] == list(future)
        in_world = [sample["centroid"], *(sample["target_positions"][known] @ matrix[:2, :2].T + matrix[:2, 2])]
        np.testing.assert_allclose(in_world, list(future.values()), rtol=0, atol=1e-3)
    assert sorted(seen) == sorted(futures) and seen


def images_by(renderer, dataset):
    loader = rasterfeed.DataLoader(dataset, len(dataset), renderer=renderer, num_workers=1, image_dtype="uint8")
    return np.asarray(next(iter(loader))["image"])
