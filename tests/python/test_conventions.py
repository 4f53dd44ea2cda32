"""What importers correct in their sources, and how the files' own values are kept."""

import pickle

import numpy as np
import pytest
from scenario_files import argoverse_rows, waymo_scenario, write_argoverse, write_tfrecord
from support import assert_same, small_config

from rasterfeed import AgentDataset, EgoDataset, MtrDataset, Rollout
from rasterfeed.evaluation import Predictions
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.tables import SceneTables

FRAMES = 21
WHITE = "ROAD_LINE_SOLID_SINGLE_WHITE"
CONFIG = small_config(layers=["agents.past", "subject.past", {"agents": {"by": "speed"}}])


def track(y, kind="VEHICLE", **columns):
    """It goes along x at 10 m/s, with its yaw to the north, so that a shift along the yaw shows in y."""
    constants = {"heading": np.pi / 2, "valid": 1, "length": 4, "width": 2, "height": 1.5}
    state = {key: np.full(FRAMES, value, float) for key, value in constants.items()}
    state["position"] = np.array([(frame, y, 0) for frame in range(FRAMES)], float)
    state["velocity"] = np.tile([10.0, 0], (FRAMES, 1))
    return {"type": kind, "state": {key: value for key, value in {**state, **columns}.items() if value is not None}}


def write(folder, dataset, tracks=None, features=(), lights=(), **metadata):
    scenario = {
        "id": "made up",
        "length": FRAMES,
        "tracks": tracks or {"ego": track(0), "1": track(5)},
        "map_features": dict(features),
        "dynamic_map_states": dict(lights),
        "metadata": {"dataset": dataset, "sdc_id": "ego", **metadata},
    }
    folder.mkdir(exist_ok=True)
    (folder / "sd_0.pkl").write_bytes(pickle.dumps(scenario))
    return folder


def lane(**more):
    return {"type": "LANE_SURFACE_STREET", "polyline": np.array([[2.0, 1], [30, 1]]), **more}


@pytest.mark.parametrize(
    ("dataset", "ahead", "z", "has_velocity"),
    [
        ("nuscenes", 1.37, [0.75, 0], [False, False]),
        ("vod", 0, [0, 0], [False, False]),
        ("nuplan", 0, [np.nan, np.nan], [False, True]),
        ("av2", 1.4, [np.nan, np.nan], [True, True]),
        ("waymo", 0, [0, 0], [True, True]),
        ("metadrive", 0, [0, 0], [True, True]),
    ],
)
def test_states_are_corrected_and_the_files_values_kept(tmp_path, dataset, ahead, z, has_velocity):
    tracks = {"ego": track(0), "1": track(5, valid=np.arange(FRAMES) != 7)}
    tables = SceneTables(write(tmp_path, dataset, tracks))
    states, raw = tables.states(0), tables.raw_states(0)
    np.testing.assert_allclose(states["position"][:2], [[0, ahead], [0, 5]], atol=1e-9)
    np.testing.assert_array_equal(states["z"][:2], z)
    assert np.isfinite(states["velocity"][:2, 0]).tolist() == has_velocity
    assert raw["frame"][~raw["valid"]].tolist() == [7]

    restored = np.full((2, FRAMES, 8), np.nan)
    for table in states, raw:
        columns = [table[key] for key in ("position", "z", "extent", "velocity")]
        restored[table["track"], table["frame"]] = np.column_stack(columns)
    keys = "position", "length", "width", "height", "velocity"
    np.testing.assert_array_equal(
        restored, [np.column_stack([t["state"][key] for key in keys]) for t in tracks.values()]
    )


def test_obstacles_without_a_size_get_one_and_vehicles_are_refused(tmp_path):
    bare = {"length": None, "width": None, "height": None}
    tracks = {"ego": track(0), "1": track(2, "TRAFFIC_CONE", **bare), "2": track(4, "TRAFFIC_BARRIER", **bare)}
    tracks["3"] = track(6, "OTHER", length=np.zeros(FRAMES), width=np.zeros(FRAMES))
    extents = SceneTables(write(tmp_path / "a", "metadrive", tracks)).states(0)["extent"]
    np.testing.assert_allclose(extents[1:4], [[0.4, 0.4, 0.7], [0.3, 2, 1], [1, 1, 1.5]])
    with pytest.raises(ValueError, match=r"track 'ego': state\.length must have"):
        SceneTables(write(tmp_path / "b", "metadrive", {"ego": track(0, **bare)}))


@pytest.mark.parametrize(("dataset", "kmh"), [("nuscenes", 100), ("vod", 100), ("av2", 136.794), ("metadrive", 1000)])
def test_a_filler_is_no_speed_limit(tmp_path, dataset, kmh):
    features = {"1": lane(speed_limit_kmh=kmh), "2": lane(speed_limit_kmh=36)}
    tables = SceneTables(write(tmp_path / "a", dataset, features=features))
    assert [one.speed_limit for one in tables.map(0)] == [None, 10]
    assert [one.speed_limit for one in tables.raw_map(0)] == pytest.approx([kmh / 3.6, 10])
    assert SceneTables(write(tmp_path / "b", "waymo", features=features)).map(0)[0].speed_limit is not None


@pytest.mark.parametrize(("dataset", "piece"), [("nuscenes", 99), ("nuplan", 99), ("av2", 4), ("av2", 3)])
@pytest.mark.parametrize("way", [1, -1])
def test_outlines_are_road_edges_with_the_road_on_their_left(tmp_path, dataset, piece, way):
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)], float)
    rings = [(10 * square)[::way], (3 * square)[::way]]
    features = {
        f"boundary_{number}{first}": {"type": WHITE, "polyline": ring[first : first + piece]}
        for number, ring in enumerate(rings)
        for first in range(0, len(ring), piece)
    }
    tables = SceneTables(write(tmp_path, dataset, features=features))
    assert {(one.kind, one.type) for one in tables.map(0)} == {("road_edge", "boundary")}
    x, y, next_x, next_y = np.concatenate([np.c_[one.line[:-1, :2], one.line[1:, :2]] for one in tables.map(0)]).T
    assert (x * next_y - y * next_x).sum() / 2 == 20**2 - 6**2
    for one, given in zip(tables.raw_map(0), features.values()):
        assert (one.kind, one.type, one.line[:, :2].tolist()) == (
            "road_line",
            "solid_white",
            given["polyline"].tolist(),
        )

    sample = EgoDataset(small_config(layers=["road_area"], ego_center=[0.5, 0.5]), tmp_path)[0]
    pixels = [np.rint(sample["raster_from_world"] @ (x, 0, 1)).astype(int) for x in (0, 6, 13)]
    assert [sample["image"][-1, row, column] > 0 for column, row, _ in pixels] == [False, True, False]


def test_nuplan_keeps_its_route_and_stops_before_the_junction(tmp_path):
    line = {"type": "ROAD_LINE_BROKEN_SINGLE_WHITE", "polyline": np.array([[0.0, 3], [30, 3]])}
    features = {"1": lane(is_sdc_route=True), "2": lane(is_sdc_route=False), "3": line}
    light = {"stop_point": [10.0, 1.0], "state": {"object_state": ["TRAFFIC_LIGHT_RED"]}}
    tables = SceneTables(write(tmp_path, "nuplan", features=features, lights={"1": light, "absent": light}))
    assert [one.on_route for one in tables.map(0)] == [True, False, False]
    assert (tables.map(0)[2].type, tables.raw_map(0)[2].type) == ("unknown", "broken_white")
    np.testing.assert_array_equal(tables.signals(0)["stop_point"][:, :2], [[2, 1], [np.nan, np.nan]])
    assert tables.signals(0)["raw_stop_point"][:, :2].tolist() == [[10, 1], [10, 1]]


def test_converted_argoverse_has_its_roles_a_level_map_and_no_empty_future(tmp_path):
    tracks = {name: track(4 * y, valid=np.arange(FRAMES) <= 10) for y, name in enumerate(["ego", "1", "2"])}
    features = {"5": lane(polyline=np.array([[0.0, 0, 23], [30, 0, 23]]), interpolating=True)}
    marks = {"current_time_index": 10, "tracks_to_predict": {"2": {}}, "objects_of_interest": ["1"]}
    tables = SceneTables(write(tmp_path, "av2", tracks, features, **marks))
    assert tables.tracks(0)["role"].tolist() == [0, 1, 2] and not tables.map(0)[0].interpolating
    assert tables.scenes(0)["frames"].tolist() == [11] and tables.attributes(0)["track_length"] == FRAMES
    sample = MtrDataset(tmp_path)[0]
    assert sample["map_polylines_mask"].any() and not sample["map_polylines"][..., 2].any()


def test_a_whole_drive_of_waymos_has_no_present(tmp_path):
    record = waymo_scenario(0)
    record.current_time_index = 0
    del record.tracks_to_predict[:]
    converted = write(tmp_path / "converted", "waymo", current_time_index=0, tracks_to_predict={})
    for path in write_tfrecord(tmp_path / "training_20s.tfrecord", record), converted:
        assert AgentDataset(small_config(), path).sample_info()["frame_index"].min() == 10
        tables = SceneTables(path)
        assert tables.scenes(0)["present_frame"] == -1 and tables.attributes(0)["current_time_index"] == 0
    with pytest.raises(ValueError, match="no track to predict"):
        Predictions(AgentDataset(small_config(), tmp_path / "training_20s.tfrecord"))


def test_argoverses_ego_is_centred_and_is_scored_by_its_rear_axle(tmp_path):
    yaws = 0.03 * np.arange(110)
    axle = 15 * np.c_[np.sin(yaws), -np.cos(yaws)]
    template = {**argoverse_rows(0)[0], "track_id": "AV", "num_timestamps": 110}
    rows = [
        {**template, "timestep": step, "observed": step < 50, "position_x": x, "position_y": y, "heading": yaws[step]}
        for step, (x, y) in enumerate(axle)
    ]
    write_argoverse(tmp_path, 0, rows)
    dataset = AgentDataset(small_config({"future_num_frames": 60}), tmp_path)
    tables = SceneTables.of(dataset)
    np.testing.assert_allclose(tables.states(0)["position"], axle + 1.4 * np.c_[np.cos(yaws), np.sin(yaws)])
    np.testing.assert_array_equal(tables.raw_states(0)["position"], axle)

    batch = {key: np.asarray(value)[None] for key, value in dataset[0].items()}
    predictions = Predictions(dataset)
    predictions.add(batch, batch["target_positions"])
    np.testing.assert_allclose(predictions.to_arrays()["positions"][0, 0], axle[50:], atol=0.01)
    assert max(predictions.score().values()) < 0.01


def interpolated(keys, valid):
    """A track as nuScenes' converter makes it. Each key frame has x, y, z, the yaw and the length."""
    frames = np.arange(FRAMES)
    values = np.column_stack([np.interp(frames, frames[::5], column) for column in keys.T])
    velocity = np.diff(values[:, :2], axis=0, append=values[-1:, :2]) * 10
    is_valid = valid[frames // 5] & valid[(frames + 4) // 5]
    return track(
        0, position=values[:, :3], heading=values[:, 3], length=values[:, 4], velocity=velocity, valid=is_valid
    )


def drive_with_future(folder, seed, last_same_key):
    """Whatever the seed, the key frames up to that one are the same. After it, tracks stray, end and begin."""
    past, future = np.random.default_rng(0), np.random.default_rng(seed)
    is_past = np.arange(5) <= last_same_key
    tracks = {}
    for number, name in enumerate(["1", "2", "3", "ego", "4", "5", "6"]):
        noise = np.where(is_past[:, None], past.uniform(0, 0.5, (5, 5)), future.uniform(0, 0.5, (5, 5)))
        valid = is_past | (future.random(5) < 0.5) if name not in ("ego", "6") else np.ones(5, bool)
        valid = valid & ~is_past if name == "5" else valid
        tracks[name] = interpolated(noise + np.array([(3 * key, 3 * number, 1, 0, 4) for key in range(5)]), valid)
    return write(folder, "nuscenes", tracks, {"9": lane()})


def inputs_at(path, frame):
    """The inputs of that frame's samples, from each kind of dataset and from a rollout."""
    ego = EgoDataset(CONFIG, path)
    moved = EgoDataset(CONFIG, path, perturbation=AckermanPerturbation(lambda: (1, 1, 0.1), 1))
    every = {"every_frame": True, "min_frame_history": 0, "min_frame_future": 0}
    found = [(ego, ego[frame]), (moved, moved[frame]), (ego, ego.get_frame(0, frame, 6))]
    for dataset in AgentDataset(CONFIG, path, **every), MtrDataset(path, **every):
        info = dataset.sample_info()
        found.append((dataset, dataset[np.flatnonzero((info["frame_index"] == frame) & (info["track_id"] == 6))[0]]))
    with Rollout(ego, numpy=True, num_workers=1) as rollout:
        rollout.reset([0, 1], 0, [0, frame])
        rollout.set_agents(0, frame, 1, (5, 5), 0.2, (4, 2, 1))
        found.append((ego, rollout.draw([0, 0, 1], [frame, frame, 0], [-1, 1, -1])))
    return [{key: one[key] for key in one if dataset.roles.get(key) == "input"} for dataset, one in found]


@pytest.mark.parametrize("frame", [2, 10, 11, 14])
def test_a_later_key_frame_changes_no_input(tmp_path, frame):
    first, second = (inputs_at(drive_with_future(tmp_path / str(seed), seed, frame // 5), frame) for seed in (1, 2))
    for one, other in zip(first, second):
        assert len(one) > 3
        assert_same(one, other)


def test_between_key_frames_a_track_goes_on_as_it_did_and_its_targets_are_the_files(tmp_path):
    keys = np.array([(x, 0, 0, 0, 4) for x in (0, 5, 10, 20, 30)], float)
    ends = interpolated(keys + (0, 5, 0, 0, 0), np.arange(5) <= 2)
    whole = np.ones(5, bool)
    write(
        tmp_path,
        "nuscenes",
        {"ego": interpolated(keys - (0, 9, 0, 0, 0), whole), "1": interpolated(keys, whole), "2": ends},
    )
    dataset = EgoDataset(small_config(), tmp_path)
    sample = dataset.get_frame(0, 13, 1)
    assert sample["centroid"].tolist() == [13, 0] and sample["curr_speed"] == pytest.approx(10)
    assert (sample["target_positions"][:, 0] + 13).tolist() == [18, 20, 22, 24, 26]
    assert np.flatnonzero(~SceneTables(tmp_path).frames(0)["interpolated"]).tolist() == [0, 5, 10, 15, 20]
    with Rollout(dataset, numpy=True, num_workers=1) as rollout:
        rollout.reset(0, 0)
        assert rollout.draw(0, 13, 2)["centroid"].tolist() == [[13, 5]]
        rollout.remove_agents(0, 2)
        with pytest.raises(ValueError, match="not in this frame"):
            rollout.draw(0, 13, 2)


@pytest.mark.parametrize("is_random", [False, True])
def test_an_environment_first_observes_a_key_frame(tmp_path, is_random):
    envs = pytest.importorskip("rasterfeed.environment.envs.l5_env")
    dataset = EgoDataset(small_config(), drive_with_future(tmp_path, 1, 0))
    with envs.L5Env(dataset=dataset, sim_cfg=envs.SimulationConfigGym(num_simulation_steps=6), train=is_random) as env:
        firsts = {env.reset(seed=seed)[1]["start_frame"] for seed in range(12)}
    assert firsts == ({4, 9, 14} if is_random else {4})
