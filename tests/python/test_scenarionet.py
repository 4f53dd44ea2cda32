"""ScenarioNet's folders, and pickles that are broken or would run code."""

import collections
import os
import pickle
import re

import numpy as np
import pytest
from scenario_files import assert_futures, place_of
from support import small_config

from rasterfeed import AgentDataset, EgoDataset
from rasterfeed.tables import SceneTables

FRAMES = 10
LINE = np.array([[0, 0, 1], [10, 0, 2], [20, 5, 3]], np.float32)


def scenario(seed, **metadata):
    """The present is frame 4. The cyclist has a gap in its future."""

    def track(number, kind, frames):
        state = {
            "position": np.array([(*place_of(seed, number, frame), 7 + number) for frame in range(FRAMES)]),
            "heading": np.full(FRAMES, 0.1 * number),
            "velocity": np.arange(2.0 * FRAMES).reshape(-1, 2),
            "valid": np.isin(np.arange(FRAMES), frames).astype(float),
            **{side: np.full((FRAMES, 1), size) for side, size in (("length", 4), ("width", 2), ("height", 1.5))},
        }
        return {"type": kind, "state": state, "metadata": {"type": kind.lower()}}

    neighbour = {"feature_id": "9", "self_start_index": "0", "self_end_index": "2"}
    lane = {"type": "LANE_BIKE_LANE", "polyline": LINE, "exit_lanes": [9], "left_neighbor": [neighbour]}
    signal = {"state": {"object_state": [None, "LANE_STATE_ARROW_GO", *["TRAFFIC_LIGHT_UNKNOWN"] * (FRAMES - 2)]}}
    return {
        "id": f"scenario-{seed}",
        "length": FRAMES,
        "tracks": {
            "ego": track(0, "VEHICLE", range(FRAMES)),
            "b": track(1, "CYCLIST", [3, 4, 5, 8]),
            "c": track(2, "TRAFFIC_CONE", range(FRAMES)),
        },
        "map_features": {
            "5": {**lane, "speed_limit_kmh": np.float64(36)},
            "6": {"type": "ROAD_EDGE_SIDEWALK", "polygon": [[0, 0], (1.5, 0), np.array([1, 1])]},
            "7": {"type": "STOP_SIGN", "position": LINE[1], "lane": [5]},
        },
        "dynamic_map_states": {"5": {**signal, "lane": 5, "stop_point": LINE[0]}},
        "metadata": {
            "ts": np.arange(FRAMES) / 10,
            "sdc_id": "ego",
            "dataset": "made up",
            "current_time_index": np.int64(4),
            "tracks_to_predict": {"b": {"difficulty": 2}, "ego": {}},
            "number_summary": {"types": {"VEHICLE"}, "each": collections.defaultdict(int, VEHICLE=1)},
            **metadata,
        },
    }


def save(path, value, protocol=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(value if isinstance(value, bytes) else pickle.dumps(value, protocol))
    return path


def futures_of(scenarios, present_of):
    futures = {}
    for one in scenarios:
        for name in one["metadata"]["tracks_to_predict"]:
            state, present = one["tracks"][name]["state"], present_of(one)
            steps = np.flatnonzero(state["valid"][present:])
            futures[one["id"], name] = {step: state["position"][present + step, :2] for step in steps}
    return futures


def test_every_protocol_and_layout_of_array_gives_the_files_values(tmp_path):
    scenarios = [scenario(seed) for seed in range(4)]
    for protocol, one in enumerate(scenarios, 2):
        state = one["tracks"]["ego"]["state"]
        state["position"] = np.asfortranarray(state["position"].astype("<>"[protocol % 2] + "f8"))
        state["valid"] = state["valid"].astype([bool, np.int16, np.float16, np.uint64][protocol - 2])
        state["steering"] = np.arange(FRAMES)
        signal = one["dynamic_map_states"]["5"]["state"]
        signal["object_state"] = np.array(signal["object_state"], object)
        save(tmp_path / f"sd_{protocol}.pkl", one, protocol)
    assert_futures(AgentDataset(small_config(), tmp_path), futures_of(scenarios, lambda _: 4))
    assert len(EgoDataset(small_config(), tmp_path)) == 4 * FRAMES

    tables = SceneTables(tmp_path)
    for scene in range(4):
        tracks, states, signals = tables.tracks(scene), tables.states(scene), tables.signals(scene)
        assert tracks["type"].tolist() == ["vehicle", "cyclist", "traffic_cone"]
        assert tracks["predict_order"].tolist() == [1, 0, -1] and tracks["difficulty"].tolist() == [-1, 2, -1]
        assert (states["z"] == 7 + states["track"]).all() and (states["velocity"][:, 0] == 2 * states["frame"]).all()
        steering = tables.attributes(scene, "state")["steering"]
        assert (steering.mask == (states["track"] != 0)).all() and steering.compressed().tolist() == [*range(FRAMES)]
        assert signals["state"].tolist() == ["green_arrow", *["unknown"] * (FRAMES - 2)]
        assert tables.attributes(scene) == {"dataset": "made up"}
        lane, sidewalk, sign = tables.map(scene)
        assert (lane.id, lane.type, lane.speed_limit, lane.linked("successor")) == ("5", "bike", 10, ["9"])
        assert (lane.line == LINE).all() and lane.links[1][:4] == ("left_neighbour", "9", 0, 2)
        assert sidewalk.outline[:, :2].tolist() == [[0, 0], [1.5, 0], [1, 1]] and sign.linked("controlled") == ["5"]


def test_the_maps_centre_is_kept_and_so_is_the_summary_of_a_file_without_tracks_to_predict(tmp_path):
    summary = {"b": {"moving_distance": np.float32(2.5), "valid_length": 4, "track_length": 10}, "gone": {}, "c": {}}
    save(tmp_path / "sd_0.pkl", scenario(0, object_summary=summary, map_center=np.array([1.0, -2, 3])))
    save(tmp_path / "sd_1.pkl", scenario(1, object_summary=summary, tracks_to_predict=None))
    tables = SceneTables(tmp_path)
    assert [tables.attributes(0)[f"map_center_{axis}"] for axis in "xyz"] == [1, -2, 3]
    found = tables.track_summaries(0, 2)
    assert found["scene"].tolist() == [1, 1] and (found["track_id"] == tables.tracks(1)["track_id"][1:]).all()
    np.testing.assert_equal([found["moving_distance"], found["valid_share"]], [[2.5, np.nan], [0.4, np.nan]])
    assert len(tables.track_summaries(0)["track"]) == 0


def test_a_nuscenes_sample_gets_its_present_and_its_converters_quirks_are_mended(tmp_path):
    task, whole = scenario(0, dataset="nuscenes"), scenario(1, dataset="nuscenes")
    for one in task, whole:
        del one["metadata"]["current_time_index"], one["metadata"]["ts"]
        one["length"] = 7 * FRAMES
        for track in one["tracks"].values():
            track["state"] = {key: values.repeat(7, axis=0) for key, values in track["state"].items()}
    del whole["metadata"]["tracks_to_predict"]
    for track in task["tracks"].values():
        track["state"]["width"] *= 3
    save(tmp_path / "0.pkl", task), save(tmp_path / "1.pkl", whole)
    tables = SceneTables(tmp_path)
    assert tables.scenes(0, 2)["present_frame"].tolist() == [9, -1]
    assert tables.states(0)["extent"][:2, :2].tolist() == [[6, 4], [4, 6]], "only the ego is turned"
    assert tables.tracks(1)["role"].tolist() == [1, 1, 0] and np.isnan(tables.map(0)[0].line[:, 2]).all()


@pytest.mark.parametrize("seed", range(3))
def test_what_the_outlines_of_nuscenes_enclose_is_drawn_as_drivable(tmp_path, seed):
    """An island lies in a hole of a jagged area, which is large enough to be cut many times."""
    random, one = np.random.default_rng(seed), scenario(0, dataset="nuscenes", tracks_to_predict={"ego": {}})
    centre, turns = np.array(place_of(0, 0, 4)), np.linspace(0, 2 * np.pi, 60, endpoint=False)
    rings = []
    for least, offset in (250, 0), (100, 0), (20, 0), (8, 200), (8, -200):
        radii = least * random.uniform(1, 1.6, (len(turns), 1))
        rings.append((centre + (offset, 0) + radii * np.c_[np.cos(turns), np.sin(turns)])[:: random.choice([1, -1])])
    lines = [{"type": "ROAD_LINE_SOLID_SINGLE_WHITE", "polyline": [*ring, ring[0]]} for ring in rings]
    one["map_features"] = {f"boundary_{number}": line for number, line in enumerate(lines)}
    config = small_config(raster_size=[200, 200], pixel_size=[4, 4], ego_center=[0.5, 0.5], layers=["drivable_area"])
    dataset = AgentDataset(config, save(tmp_path / "sd_0.pkl", one))
    sample = dataset[0]
    pixels = np.stack([*np.meshgrid(np.arange(200), np.arange(200)), np.ones((200, 200))], -1)
    x, y, _ = np.moveaxis(pixels @ np.linalg.inv(sample["raster_from_world"]).T, -1, 0)
    inside = np.zeros((200, 200), bool)
    for ring in rings:
        for (x0, y0), (x1, y1) in zip(ring, np.roll(ring, 1, axis=0)):
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (x1 - x0) * (y - y0) / (y1 - y0))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(inside, 3, "edge"), (7, 7))
    drawn = sample["image"][-1]
    assert drawn[around.all((2, 3))].min() > 0.99 and drawn[~around.any((2, 3))].max() == 0
    assert len(SceneTables.of(dataset).map(0)) == len(rings)


def test_the_summary_chooses_and_orders_and_the_mapping_locates(tmp_path, capfd):
    def ids_in(folder):
        return [int(name[-1]) for name in SceneTables(folder).ids]

    data = tmp_path / "data"
    for seed, folder in enumerate(["data_0", "data_1", "", "validation"]):
        save(data / folder / f"sd_{seed}.pkl", scenario(seed))
    save(data / "data_1/sd_0.pkl", scenario(0))
    assert ids_in(data) == [0, 1, 2] and ids_in(data / "sd_2.pkl") == [2]
    save(data / "dataset_summary.pkl", {f"sd_{seed}.pkl": scenario(seed)["metadata"] for seed in (2, 0)})
    assert ids_in(data) == [2, 0]
    assert "does not list them: 1. The first is data_1/sd_1.pkl" in capfd.readouterr().err
    merged = tmp_path / "merged"
    save(merged / "dataset_mapping.pkl", {"sd_3.pkl": "../data/validation", "sd_1.pkl": str(data / "data_1")})
    assert ids_in(merged) == [3, 1]
    # A summary of this size is listed once, and then found in the cache.
    save(merged / "dataset_summary.pkl", {"sd_1.pkl": {"padding": bytes(17 << 20)}})
    assert ids_in(merged) == ids_in(merged) == [1]

    for summary, fault in [
        ({"sd_8.pkl": {}}, "sd_8.pkl: it is listed in dataset_summary.pkl or dataset_mapping.pkl, but is not there"),
        ({}, "lists no scenarios"),
        ([], "dataset_summary.pkl: it holds no dict"),
        ({1: {}}, "dataset_summary.pkl: its key 0 is no name of a .pkl file"),
        (b"\x80\x04}(", "dataset_summary.pkl: it is cut"),
    ]:
        save(merged / "dataset_summary.pkl", summary)
        with pytest.raises(ValueError, match=fault):
            SceneTables(merged)
    with pytest.raises(ValueError, match="only lists scenarios; name its folder"):
        SceneTables(data / "dataset_summary.pkl")


def test_what_would_silently_change_the_samples_is_refused(tmp_path):
    for seed, folder in enumerate(["train_0", "train_1", "val_0"]):
        save(tmp_path / "splits" / folder / f"sd_{seed}.pkl", scenario(seed))
    with pytest.raises(ValueError, match="train_0 and val_0, which may be different splits"):
        SceneTables(tmp_path / "splits")
    for field, value in ("tracks_to_predict", ["1"]), ("current_time_index", "4"):
        save(tmp_path / field / "sd_0.pkl", scenario(0, **{field: value}))
        with pytest.raises(ValueError, match=f"sd_0.pkl: .*metadata.{field} must be"):
            SceneTables(tmp_path / field)


class Reduced:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def test_a_hostile_or_broken_pickle_is_named_and_runs_nothing(tmp_path):
    def with_state(**changes):
        one = scenario(0)
        one["tracks"]["b"]["state"].update(changes)
        return one

    def with_array(shape, dtype, data):
        make, arguments, _ = np.zeros(1).__reduce__()
        return with_state(heading=Reduced(make, arguments, (1, shape, np.dtype(dtype), False, data)))

    mark = tmp_path / "ran"
    makes_mark = Reduced(os.mkdir, (str(mark),))
    endless = []
    endless.append(endless)
    long_line = {"type": "ROAD_EDGE_MEDIAN", "polyline": np.zeros((0, 2)), "padding": None}
    long_line.update(dict.fromkeys(range(100_000)))
    faults = [
        (scenario(0, note=makes_mark), "it asks for posix.mkdir, but only NumPy's arrays and plain containers"),
        (pickle.dumps(makes_mark, 0), "it asks for posix.mkdir"),
        (Reduced(np.load, (str(mark),)), "it asks for numpy"),
        (Reduced(np.ndarray, ((1,), "O", bytes(8))), "it calls a type that may only be named"),
        (b"\x80\x04\x82\x01.", "byte 2 is the opcode 0x82"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "its memo has a gap"),
        (b"\x80\x04\x8e" + (2**60).to_bytes(8, "little"), "it is cut"),
        (b"\x80\x04})" + b"\x85" * 200_000 + b"Ns.", "it is no dict with tracks and metadata"),
        (pickle.dumps(scenario(0))[:-200], "it is cut"),
        (b"", "it is empty"),
        (pickle.dumps(scenario(0), 0), "One of protocol 0 or 1 must be saved again"),
        (with_array((10**9,), "f8", bytes(8)), "a NumPy array's bytes do not fit its shape"),
        (with_array((FRAMES,), "O", bytes(80)), "a NumPy array is cut"),
        (with_array((-1,), "f8", b""), "a side that is no length"),
        (with_state(heading=endless), "track 'b': state.heading must have 1 numbers for each of the 10 frames"),
        (with_state(position=np.zeros((FRAMES - 1, 3))), "state.position must have"),
        (with_state(position=np.full((FRAMES, 3), np.nan)), "track 'b' has the position (nan, nan)"),
        (
            {**scenario(0), "map_features": dict.fromkeys(range(5000), long_line)},
            "numbers and names, which is the limit",
        ),
        (
            {**scenario(0), "map_features": {1: {"type": "CROSSWALK", "polygon": "square"}}},
            "its polygon must be points",
        ),
        ({**scenario(0), "length": 0}, "length must be"),
        (scenario(0, ts=[0, 1]), "metadata.ts must have a time"),
        (scenario(0, sdc_id="nobody"), "metadata.sdc_id has 'nobody'"),
        (scenario(0, current_time_index=FRAMES), "current_time_index is 10"),
    ]
    save(tmp_path / "data/sd_sound.pkl", scenario(1))
    for number, (value, _) in enumerate(faults):
        save(tmp_path / f"data/sd_{number:02}.pkl", value)
    with pytest.raises(ValueError, match=f"sd_00.pkl: {faults[0][1]}.*skip_broken"):
        AgentDataset(small_config(), tmp_path / "data")
    dataset = AgentDataset(small_config(), tmp_path / "data", skip_broken=True)
    assert len(dataset) == 2 and len(dataset.skipped()) == len(faults) and not mark.exists()
    for number, (line, (_, fault)) in enumerate(zip(dataset.skipped(), faults)):
        assert re.search(f"sd_{number:02}.pkl: .*{re.escape(fault)}", line)


@pytest.mark.parametrize("folder", ["nuscenes-prediction", "nuscenes-scenes", "waymo"])
def test_real_targets_are_the_files_positions(shared, folder):
    path = shared / "data/scenarionet" / folder
    files = {one["id"]: one for one in (pickle.loads(file.read_bytes()) for file in path.glob("sd_*.pkl"))}
    dataset = AgentDataset(small_config({"future_num_frames": 80}, map_type="stub_debug"), path)
    samples = dataset.__getitems__(range(0, len(dataset), 1 + len(dataset) // 200))
    assert len(samples) >= len(files)
    for sample in samples:
        scene, frame, matrix = sample["scene_index"], sample["frame_index"], sample["world_from_agent"]
        name = dataset.original_track_id(scene, sample["track_id"])
        state = files[dataset.scenario_id(scene)]["tracks"][name]["state"]
        middles = (
            state["position"][:, :2]
            + 1.37 * (name == "ego") * np.c_[np.cos(state["heading"]), np.sin(state["heading"])]
        )
        steps = np.flatnonzero(sample["target_availabilities"])
        assert steps.tolist() == np.flatnonzero(state["valid"][frame + 1 : frame + 81]).tolist()
        in_world = sample["target_positions"][steps] @ matrix[:2, :2].T + matrix[:2, 2]
        np.testing.assert_allclose(in_world, middles[frame + 1 + steps], rtol=0, atol=1e-3)
