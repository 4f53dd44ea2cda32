"""One drive, as plain arrays, and the same drive in the files of every source."""

import json
import pickle
from dataclasses import dataclass

import numpy as np
from scenario_files import START_NS, message_class, write_argoverse, write_tfrecord
from support import ZARR

from rasterfeed import data
from rasterfeed.logs import Lane, Scene, Signal, Track, Writer
from rasterfeed.tables import SceneTables

COLOURS = ["none", "green", "yellow", "red"]
PRESENT = 8  # It lies between two of nuScenes' key frames.
TRACKS, FRAMES = 8, 21


@dataclass
class Drive:
    """Arrays are tracks by frames. Track 0 is the ego, and track t has the id t + 1."""

    seconds: np.ndarray
    positions: np.ndarray
    yaws: np.ndarray
    extents: np.ndarray
    valid: np.ndarray
    velocities: np.ndarray  # As measured.
    lights: np.ndarray  # Lanes by frames, as places in COLOURS.
    present: int

    @property
    def nanoseconds(self):
        return np.rint(self.seconds * 1e9).astype(np.int64)


def random_drive(seed, origin):
    """The first two tracks are in every frame. The last track, and the last lane's light, appear only in the future."""
    random = np.random.default_rng(seed)
    valid = random.uniform(size=(TRACKS, FRAMES)) < 0.8
    valid[:2], valid[-1, : PRESENT + 1] = True, False
    lights = random.integers(4, size=(3, FRAMES))
    lights[-1, : PRESENT + 1] = 0
    return Drive(
        seconds=np.arange(FRAMES) / 10,
        positions=origin + random.uniform(-8, 8, (TRACKS, 1, 2)) + random.uniform(0, 1, (TRACKS, FRAMES, 2)).cumsum(1),
        yaws=random.uniform(-1, 1, (TRACKS, FRAMES)),
        extents=random.uniform(1, 5, (TRACKS, FRAMES, 3)),
        valid=valid,
        velocities=random.uniform(-9, 9, (TRACKS, FRAMES, 2)),
        lights=lights,
        present=PRESENT,
    )


def origin_of(town):
    """Drives begin where the town's does, so that they lie on its map."""
    return SceneTables(ZARR, town).frames(0)["ego_position"][0, :2]


def lane_line(origin, lane, side=0):
    return origin + np.array([(x, 4 * lane + side) for x in range(-20, 41, 5)], float)


def as_logs(drive, folder, town):
    tracks = [
        Track(
            number + 1,
            "car",
            drive.positions[number],
            drive.yaws[number],
            drive.extents[number],
            drive.valid[number],
            velocities=drive.velocities[number],
            state_attributes={"risk": drive.yaws[number] % 1},
        )
        for number in range(len(drive.valid))
    ]
    origin = origin_of(town)
    lanes = [Lane(lane_line(origin, n, 2), lane_line(origin, n, -2), id=n) for n in range(len(drive.lights))]
    signals = [Signal(lane, [COLOURS[colour] for colour in colours]) for lane, colours in enumerate(drive.lights)]
    with Writer(folder / "logs") as writer:
        writer.add(Scene("s", drive.nanoseconds, tracks, lanes, ego=1, present_frame=drive.present, signals=signals))
    return (folder / "logs",)


def as_waymo(drive, folder, town):
    scenario = message_class("Scenario")(
        scenario_id="s", timestamps_seconds=drive.seconds, current_time_index=drive.present, sdc_track_index=0
    )
    for number, valid in enumerate(drive.valid):
        track = scenario.tracks.add(id=number + 1, object_type=1)
        scenario.tracks_to_predict.add(track_index=number)
        for frame in range(len(valid)):
            state = track.states.add(valid=bool(valid[frame]))
            if valid[frame]:
                (state.center_x, state.center_y), state.heading = (
                    drive.positions[number, frame],
                    drive.yaws[number, frame],
                )
                state.length, state.width, state.height = drive.extents[number, frame]
                state.velocity_x, state.velocity_y = drive.velocities[number, frame]
    for lane in range(len(drive.lights)):
        points = [{"x": x, "y": y} for x, y in lane_line(origin_of(town), lane)]
        scenario.map_features.add(id=lane, lane={"polyline": points})
    for colours in drive.lights.T:
        states = [{"lane": lane, "state": 7 - colour} for lane, colour in enumerate(colours) if colour]
        scenario.dynamic_map_states.add(lane_states=states)
    return (write_tfrecord(folder / "drive.tfrecord", scenario),)


def as_argoverse(drive, folder, _):
    """Its files give only the first and the last time, so the frames must be evenly spaced."""
    rows = [
        {
            "observed": bool(frame <= drive.present),
            "track_id": str(number + 1) if number else "AV",
            "object_type": "vehicle",
            "object_category": 2,
            "timestep": frame,
            **dict(zip(("position_x", "position_y"), drive.positions[number, frame])),
            **dict(zip(("velocity_x", "velocity_y"), drive.velocities[number, frame])),
            "heading": drive.yaws[number, frame],
            "scenario_id": "s",
            "start_timestamp": START_NS,
            "end_timestamp": START_NS + int(drive.nanoseconds[-1]),
            "num_timestamps": len(drive.seconds),
            "city": "austin",
        }
        for number, frame in np.argwhere(drive.valid).tolist()
    ]
    write_argoverse(folder / "val", 0, rows)
    return (folder / "val",)


def as_scenarionet(drive, folder, town, **metadata):
    def track(number):
        seen = drive.valid[number]
        state = {
            "position": np.pad(drive.positions[number], [(0, 0), (0, 1)]) * seen[:, None],
            "heading": drive.yaws[number] * seen,
            "velocity": drive.velocities[number] * seen[:, None],
            "valid": seen,
            **dict(zip(("length", "width", "height"), drive.extents[number].T * seen)),
        }
        return {"type": "VEHICLE", "state": state}

    def light(lane):
        states = [f"TRAFFIC_LIGHT_{COLOURS[colour].upper()}" if colour else None for colour in drive.lights[lane]]
        return {"lane": lane, "state": {"object_state": states}}

    lanes = range(len(drive.lights))
    scenario = {
        "id": "s",
        "length": len(drive.seconds),
        "tracks": {str(number + 1): track(number) for number in range(len(drive.valid))},
        "map_features": {
            str(lane): {"type": "LANE_SURFACE_STREET", "polyline": lane_line(origin_of(town), lane)} for lane in lanes
        },
        "dynamic_map_states": {str(lane): light(lane) for lane in lanes},
        "metadata": {"ts": drive.seconds, "sdc_id": "1", "current_time_index": drive.present, **metadata},
    }
    (folder / "sd_s.pkl").write_bytes(pickle.dumps(scenario, 4))
    return (folder / "sd_s.pkl",)


def as_nuscenes(drive, folder, town):
    """As ScenarioNet converts it: every fifth frame is recorded, and a velocity is the step to the next position."""
    frames = np.arange((len(drive.seconds) - 1) // 5 * 5 + 1)
    before, after, share = frames // 5 * 5, (frames + 4) // 5 * 5, frames % 5 / 5

    def between(values):
        weights = share.reshape(-1, *[1] * (values.ndim - 2))
        return values[:, before] + (values[:, after] - values[:, before]) * weights

    positions, valid = between(drive.positions), drive.valid[:, before] & drive.valid[:, after]
    velocities = np.diff(positions, axis=1, append=positions[:, -1:]) * 10
    values = positions, between(drive.yaws), between(drive.extents), valid, velocities
    converted = Drive(frames / 10, *values, drive.lights[:, before], drive.present)
    return as_scenarionet(converted, folder, town, dataset="nuscenes")


def as_lyft(drive, folder, town):
    """A lane's colour chooses one of the town's faces to be lit."""
    frame_of, track_of = np.nonzero(drive.valid[1:].T)
    track_of += 1
    agents = np.zeros(len(frame_of), data.AGENT_DTYPE)
    columns = {"centroid": drive.positions, "extent": drive.extents, "yaw": drive.yaws, "velocity": drive.velocities}
    for name, values in columns.items():
        agents[name] = values[track_of, frame_of]
    agents["track_id"] = track_of + 1
    agents["label_probabilities"][:, data.PERCEPTION_LABEL_TO_INDEX["PERCEPTION_LABEL_CAR"]] = 1

    face_ids = np.unique(SceneTables(ZARR, town).signals(0)["feature"])
    faces = np.zeros(drive.lights.size, data.TL_FACE_DTYPE)
    faces["face_id"] = face_ids[(drive.lights.T + 4 * np.arange(len(drive.lights))).ravel() % len(face_ids)]
    faces["traffic_light_face_status"][:, 0] = 1

    frames = np.zeros(len(drive.seconds), data.FRAME_DTYPE)
    ends = np.arange(len(frames))[:, None] + [0, 1]
    frames["timestamp"] = drive.nanoseconds
    frames["agent_index_interval"] = np.searchsorted(frame_of, ends)
    frames["traffic_light_faces_index_interval"] = ends * len(drive.lights)
    frames["ego_translation"][:, :2] = drive.positions[0]
    frames["ego_rotation"] = [
        [[c, -s, 0], [s, c, 0], [0, 0, 1]] for c, s in zip(np.cos(drive.yaws[0]), np.sin(drive.yaws[0]))
    ]

    scene_dtype = [("frame_index_interval", "<i8", (2,)), ("host", "<U16"), ("start_time", "<i8"), ("end_time", "<i8")]
    scenes = np.array([((0, len(frames)), "host", 0, frames["timestamp"][-1])], scene_dtype)
    zarr = folder / "drive.zarr"
    for name, rows in {"scenes": scenes, "frames": frames, "agents": agents, "traffic_light_faces": faces}.items():
        (zarr / name).mkdir(parents=True)
        (zarr / name / "0").write_bytes(rows.tobytes())
        layout = {"shape": [len(rows)], "chunks": [len(rows)], "dtype": rows.dtype.descr, "order": "C"}
        plain = {"zarr_format": 2, "compressor": None, "filters": None, "fill_value": None}
        (zarr / name / ".zarray").write_text(json.dumps({**layout, **plain}))
    (zarr / ".zgroup").write_text('{"zarr_format": 2}')
    return zarr, town


WRITERS = {
    "logs": as_logs,
    "waymo": as_waymo,
    "argoverse": as_argoverse,
    "scenarionet": as_scenarionet,
    "nuscenes": as_nuscenes,
    "lyft": as_lyft,
}


def write_drive(kind, drive, folder, town):
    """Returns the arguments of a dataset, after its config."""
    folder.mkdir()
    return WRITERS[kind](drive, folder, town)
