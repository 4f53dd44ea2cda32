import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sources import FRAMES, random_scene, write_logs
from support import ZARR, assert_same, descendants, small_config
from vector_support import vector_config

from rasterfeed import AgentDataset, EgoDataset, Rollout
from rasterfeed.data import AGENT_DTYPE, FRAME_DTYPE, TL_FACE_DTYPE
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.logs import Lane, Scene, Signal, Track, Writer

NOT_LIVE = ("target", "future", "frame_index", "scene_index", "host_id")
LANES = {"max_num_lanes": 3, "max_points_per_lane": 5, "max_points_per_crosswalk": 5, "max_num_crosswalks": 2}
RICH = {
    **small_config(
        {"history_num_frames_ego": 1, "history_num_frames_agents": 3},
        layers=["lane_area", "red_light", "green_light", "lane_direction"],
    ),
    "data_generation_params": {
        "other_agents_num": 4,
        "max_agents_distance": 30,
        "lane_params": {**LANES, "max_retrieval_distance_m": 30},
    },
    "sample_params": {"inputs": ["raster", "vectors"]},
}


def assert_same_past(got, want):
    assert list(got) == list(want)
    keys = [key for key in want if not any(word in key for word in NOT_LIVE) and key != "speed"]
    assert_same({key: got[key] for key in keys}, {key: want[key] for key in keys})
    assert not got["target_availabilities"].any()


def frames_of(scene):
    parts = [*scene.lanes, *scene.shapes]
    frames = []
    for step in range(FRAMES):
        tracks = [track for track in scene.tracks if track.valid[step]]
        columns = ([getattr(track, name)[step] for track in tracks] for name in ("positions", "yaws", "extent"))
        lights = {part.id: part.lights[step] for part in parts if part.lights}
        ids, classes = [track.id or EGO for track in tracks], [track.agent_class for track in tracks]
        frames.append(Frame(ids, *columns, classes, lights=lights, timestamp=scene.timestamps[step]))
    return frames


def named(scene):
    return replace(
        scene,
        lanes=[replace(lane, id=f"lane {i}") for i, lane in enumerate(scene.lanes)],
        shapes=[replace(shape, id=i) for i, shape in enumerate(scene.shapes)],
    )


@pytest.mark.parametrize("config", [small_config({"history_step_size": 2}), RICH], ids=["plain", "rich"])
def test_own_lanes_and_a_datasets_map_give_the_sample_that_training_saw(tmp_path, config):
    scene = named(random_scene(4))
    dark = {name: [replace(part, lights=None) for part in getattr(scene, name)] for name in ("lanes", "shapes")}
    dataset = EgoDataset(config, write_logs(tmp_path / "logs", scene, replace(scene, id="dark", **dark)))
    samplers = [LiveSampler.on_map(config, **dark), LiveSampler(dataset, scene=0), LiveSampler(dataset, scene=1)]
    frames = frames_of(scene)
    for step in range(FRAMES):
        for track in [track.id or EGO for track in scene.tracks if track.valid[step]]:
            for sampler in samplers:
                assert_same_past(sampler.sample(frames[: step + 1], track), dataset.get_frame(0, step, track))


def test_every_source_gives_its_own_sample_and_starts_no_process(source):
    dataset = EgoDataset(small_config(disable_traffic_light_faces=True), *source)
    rollout, sampler = Rollout(dataset), LiveSampler(dataset, scene=1)
    rollout.reset(0, 1)
    frames = []
    for step in range(9):
        own, others = rollout.ego(0, step), rollout.agents(0, step)
        columns = (np.concatenate([own[key], others[key]]) for key in ("position", "yaw", "extent"))
        frames.append(
            Frame(
                np.append(EGO, others["track_id"]),
                *columns,
                np.append(3, others["agent_class"]),
                probabilities=np.append(1, others["probability"]),
                timestamp=own["timestamp"][0],
            )
        )
    before = descendants()
    with ThreadPoolExecutor(3) as threads:
        samples = list(threads.map(sampler.sample, [frames, frames[-sampler.frames_needed :]] * 9))
    assert descendants() <= before
    for sample in samples:
        assert_same_past(sample, dataset.get_frame(1, 8))


@pytest.mark.parametrize("step_size", [1, 3])
def test_rasterize_takes_l5kits_arguments(town, step_size):
    config = small_config({"history_step_size": step_size}, disable_traffic_light_faces=True)
    dataset = EgoDataset(config, ZARR, town)
    rollout = Rollout(dataset)
    rollout.reset(0, 0)
    steps = 30 - step_size * np.arange(3)
    own, frames, agents = rollout.ego(0, steps), np.zeros(3, FRAME_DTYPE), []
    frames["ego_translation"][:, :2] = own["position"]
    frames["ego_rotation"][:, 0, 0], frames["ego_rotation"][:, 1, 0] = np.cos(own["yaw"]), np.sin(own["yaw"])
    for others in (rollout.agents(0, step) for step in steps):
        rows = np.zeros(len(others["yaw"]), AGENT_DTYPE)
        rows["centroid"] = others["position"]
        for key in ("yaw", "extent", "track_id"):
            rows[key] = others[key]
        rows["label_probabilities"][np.arange(len(rows)), others["agent_class"]] = others["probability"]
        agents.append(rows)
    faces = [np.zeros(0, TL_FACE_DTYPE)] * 3
    agent = agents[0][agents[0]["label_probabilities"][:, 3] > 0.5][0]
    rasterizer = pickle.loads(pickle.dumps(dataset.rasterizer))
    for centre, track in ((None, EGO), (agent, agent["track_id"])):
        want = dataset.get_frame(0, 30, track)["image"].transpose(1, 2, 0)
        np.testing.assert_array_equal(rasterizer.rasterize(frames, agents, faces, centre), want)
    other_order = [rows.astype(AGENT_DTYPE)[list(reversed(rows.dtype.names))] for rows in agents]
    np.testing.assert_array_equal(rasterizer.rasterize(frames, other_order, faces, agent), want)

    stranger = agent.copy()
    stranger["track_id"] = 10**9
    assert not rasterizer.rasterize(frames, agents, faces, stranger)[..., 3:6].any()
    with pytest.raises(ValueError, match="3 history_frames, 2 history_agents"):
        rasterizer.rasterize(frames, agents[:2], faces)
    with pytest.raises(TypeError, match=r"history_agents\[0\] lacks the field centroid"):
        rasterizer.rasterize(frames, [np.zeros(2)] * 3, faces)


def timed(*timestamps):
    return [Frame([EGO], (0, 0), 0, (4, 2, 2), timestamp=int(timestamp)) for timestamp in timestamps]


def test_bad_frames_are_refused_with_their_place():
    scene = named(random_scene(0))
    sampler = LiveSampler.on_map(small_config(), [replace(lane, lights=None) for lane in scene.lanes])
    sound = Frame([EGO, 5], [(500, -300), (505, -300)], 0, (4, 2, 2))
    refused = {
        r"frame 1: track 5 has the position \(nan": [sound, Frame([EGO, 5], [(0, 0), (np.nan, 0)], 0, (4, 2, 2))],
        "frame 0 lacks the ego": [Frame([5], (0, 0), 0, (4, 2, 2)), sound],
        "frame 0 has the ego twice": [Frame([EGO, EGO], (0, 0), 0, (4, 2, 2))],
        "the lane 7, which the map lacks": [Frame([EGO], (0, 0), 0, (4, 2, 2), lights={7: "red"})],
        "lane 0 has no colour": [Frame([EGO], (0, 0), 0, (4, 2, 2), lights=["lane 0"])],
        "frame 0 has the track 4 twice": [Frame([EGO, 4, 4], (0, 0), 0, (4, 2, 2))],
        "track 4 has yaws that look like degrees": [Frame([EGO, 4], (0, 0), [0, 90], (4, 2, 2))],
        "the oldest first": timed(2e8, 1e8, 0),
        "give each frame once": timed(0, 1e8, 1e8),
        "frame 0 has no timestamp": [sound, *timed(1e8)],
        "are 0.5 s apart, and training's were 0.1 s": timed(0, 5e8, 10e8),
        "are 0.05 s apart": timed(0, 5e7, 10e7),
        "as if they were microseconds": timed(0, 1e5),
        "there are no frames": [],
    }
    for words, frames in refused.items():
        with pytest.raises(ValueError, match=words):
            sampler.sample(frames)
    with pytest.raises(ValueError, match="the last frame has no track 6"):
        sampler.sample([sound], 6)
    with pytest.raises(ValueError, match=r"positions has the shape \(3, 2\); give \(2, 2\)"):
        Frame([EGO, 5], np.zeros((3, 2)), 0, (4, 2, 2))
    with pytest.raises(ValueError, match="is 'blue'"):
        Frame([EGO], (0, 0), 0, (4, 2, 2), lights={"lane 0": "blue"})
    with pytest.raises(TypeError, match="list of rasterfeed.live.Frame"):
        sampler.sample(sound)
    with pytest.raises(ValueError, match="give each Frame its own"):
        LiveSampler.on_map(small_config(), scene.lanes)
    assert sampler.batch([sound], [5, EGO])["centroid"].tolist() == [[505, -300], [500, -300]]
    assert sampler.sample(timed(0, 1.1e8, 4e8, 4.9e8))["timestamp"] == 4.9e8  # Frames may be late, or dropped.


STEPS = np.arange(30)
ROAD = [Lane([(-50, 2, 0), (90, 2, 3)], [(-50, -2, 0), (90, -2, 3)], id="main")]
LIGHTS = ["none"] * 2 + ["red_arrow", "unknown", "flashing_yellow"] + ["none"] * 25
MEASURED = {
    "mtr": {"DATA_CONFIG": {"NUM_OF_SRC_POLYLINES": 4, "MAX_OBJECTS": 4}},
    "rich": {
        **RICH,
        "raster_params": {
            **RICH["raster_params"],
            "layers": [{"agents.past": {"by": "attribute.risk"}}, {"car": {"by": "speed"}}, "red_light"],
        },
        "sample_params": {
            **RICH["sample_params"],
            "attributes": {"scene": {"rain": "bool"}, "track": {"serial": "int64"}, "state": {"risk": "float32"}},
        },
    },
}


def drive(hertz, measured=True):
    """The first track comes late and has a gap, so the order of first appearance is not that of the scene."""
    random = np.random.default_rng(0)
    tracks = [
        Track(
            number,
            "car",
            np.c_[STEPS * 0.3 * number, STEPS * 0 + 3.0 * number, random.normal(size=30)][:, : 3 if measured else 2],
            STEPS * 0.01,
            (5, 2, 2),
            valid=(STEPS > 4) & (STEPS != 12) | (number != 3),
            velocities=random.normal(5, 3, (30, 2)) if measured else None,
            attributes={"serial": 2**60 + number},
            state_attributes={"risk": (STEPS * 0.37 + number / 7) % 1},
        )
        for number in (3, 1, 2)
    ]
    signals = [Signal("main", LIGHTS)]
    return Scene("drive", STEPS * 10**9 // hertz, tracks, ROAD, ego=1, signals=signals, attributes={"rain": True})


def measured_frames(scene, **changes):
    """Every frame lists all tracks, and a mask hides those that are not valid."""
    frames = []
    for step in STEPS:
        lost = np.array([not track.valid[step] for track in scene.tracks])
        arguments = {
            "positions": np.ma.array([track.positions[step] for track in scene.tracks], mask=np.outer(lost, [1, 1, 1])),
            "velocities": [track.velocities[step] for track in scene.tracks],
            "timestamp": scene.timestamps[step],
            "attributes": {
                "rain": True,
                "serial": [track.attributes["serial"] for track in scene.tracks],
                "risk": [track.state_attributes["risk"][step] for track in scene.tracks],
            },
            **changes,
        }
        frames.append(
            Frame([3, EGO, 2], yaws=step * 0.01, extents=(5, 2, 2), lights={"main": LIGHTS[step]}, **arguments)
        )
    return frames


@pytest.mark.parametrize("measured", [True, False], ids=["measured", "poses alone"])
@pytest.mark.parametrize("name", MEASURED)
def test_every_input_equals_trainings_with_and_without_timestamps(tmp_path, name, measured):
    dataset = EgoDataset(MEASURED[name], write_logs(tmp_path / "logs", drive(2, measured)))
    sampler = LiveSampler(dataset)
    roles = dataset._spec.parse_config().roles(False)
    for frames in measured_frames(drive(2)), measured_frames(drive(2), timestamp=None):
        for step, track in (0, 2), (3, EGO), (5, 3), (13, 3), (23, 2), (29, EGO):
            got, want = sampler.sample(frames[: step + 1], track), dataset.get_frame(0, step, track)
            inputs = [key for key in want if roles[key] == "input" and (key, track) != ("speed", EGO)]
            assert_same({key: got[key] for key in inputs}, {key: want[key] for key in inputs})


def test_frames_that_lack_what_training_had_are_refused(tmp_path):
    logs = write_logs(tmp_path / "logs", drive(10))
    for name, changes, words in [
        ("mtr", {"positions": (0, 0)}, "no heights"),
        ("mtr", {"velocities": (np.nan, np.nan)}, "no velocities"),
        ("rich", {"velocities": (np.nan, np.nan)}, "no velocities"),
        ("rich", {"attributes": {"rain": True, "serial": 1}}, "lacks the attribute risk"),
        ("rich", {"attributes": {"rain": True, "serial": 0.5, "risk": 0}}, "serial is 0.5"),
    ]:
        with pytest.raises(ValueError, match=words):
            LiveSampler(EgoDataset(MEASURED[name], logs)).sample(measured_frames(drive(10), **changes))
    bare = measured_frames(drive(10), attributes=None, velocities=(np.nan, np.nan))
    assert LiveSampler(EgoDataset(MEASURED["rich"], logs), keys=["lanes"]).sample(bare)["lanes"].any()


def test_a_subject_that_has_just_appeared_needs_the_velocity_that_training_had(tmp_path):
    car = Track(4, "car", np.zeros((2, 2)), np.zeros(2), (4, 2, 1), velocities=[(3, 4)] * 2)
    with Writer(tmp_path / "logs") as writer:
        writer.add(Scene("s", [0, 10**8], [car], present_frame=0))
    dataset = AgentDataset(small_config(), tmp_path / "logs")
    frame = Frame([4], [(0, 0)], 0, (4, 2, 1))
    for count in 1, 2:
        with pytest.raises(ValueError, match="track 4 has just appeared"):
            LiveSampler(dataset).sample([frame] * count, 4)
    assert LiveSampler(dataset).sample([frame] * 3, 4)["curr_speed"] == 0
    assert LiveSampler(dataset, keys=["image"]).sample([frame], 4)["image"].any()
    measured = Frame([4], [(0, 0)], 0, (4, 2, 1), velocities=(3, 4))
    assert LiveSampler(dataset).sample([measured], 4)["curr_speed"] == dataset[0]["curr_speed"] == 5


def test_vectors_on_your_own_map_obey_the_threshold():
    config = vector_config()
    config["raster_params"]["filter_agents_threshold"] = 0.8
    frame = Frame([EGO, 4, 5], [(0, 0), (5, 0), (9, 0)], 0, (4, 2, 1), probabilities=[1, 0.7, 0.9])
    sample = LiveSampler.on_map(config, keys=["all_other_agents_track_ids"]).sample([frame])
    assert sample["all_other_agents_track_ids"][:2].tolist() == [5, -1]


def test_rasterize_gives_the_ego_its_speed_at_any_step_size(town):
    layers = [{"subject": {"by": "speed", "range": [0, 51], "colours": [0, 255]}}]
    rasterizer = EgoDataset(small_config({"history_step_size": 3}, layers=layers), ZARR, town).rasterizer
    frames = np.zeros(3, FRAME_DTYPE)
    frames["ego_translation"][:, 0], frames["ego_rotation"] = [6, 3, 0], np.eye(3)
    image = rasterizer.rasterize(frames, [np.zeros(0, AGENT_DTYPE)] * 3, [np.zeros(0, TL_FACE_DTYPE)] * 3)
    assert image[..., -1].max() * 51 == pytest.approx(10, abs=0.1)
