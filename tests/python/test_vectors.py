import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import yaml
from support import ZARR, as_numpy, assert_same, small_config
from vector_support import FRAMES, config_of_both, rows_of, standing, to_world, vector_config, write_scene

from rasterfeed import AgentDataset, AgentDatasetVectorized, DataLoader, EgoDataset, EgoDatasetVectorized
from rasterfeed.logs import Lane, Shape, Track

MOVES = {"mirror": 0.5, "rotate": 120, "shift": 3, "scale": 0.3}


def first_batch(dataset, **options):
    return next(iter(DataLoader(dataset, 16, shuffle=True, seed=1, num_workers=1, **options)))


@pytest.fixture(scope="module")
def vectors(town):
    return EgoDatasetVectorized(vector_config(), ZARR, town)


@pytest.fixture(scope="module")
def batch(vectors):
    return first_batch(vectors)


def test_samples_equal_l5kits(shared):
    golden = np.load(shared / "golden/vectors.npz")
    dataset = EgoDatasetVectorized(shared / "cases/vectors.yaml", "scenes/sample.zarr", shared / "data/lyft")
    samples = dataset.__getitems__(np.linspace(0, len(dataset) - 1, 60).astype(int))
    assert set(samples[0]) == set(golden)
    for key, want in golden.items():
        got = np.stack([sample[key] for sample in samples])
        assert got.dtype == want.dtype, key
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * (want.dtype.kind == "f"), err_msg=key)


def test_present_agents_come_first_by_distance_and_then_those_of_the_history(tmp_path):
    tracks = [
        standing(1, 100, 50),
        standing(2, 120, 50),
        standing(3, 100, 52, frames=[2]),
        standing(4, 90, 50, frames=[4, 5, 7], agent_class="bus"),
        standing(5, 101, 50, frames=[0, 5]),  # It is never there within the history.
        standing(6, 135, 50),  # It is not nearer than the limit.
        standing(7, 100, 49, frames=[1]),
    ]
    path = write_scene(tmp_path / "logs", tracks)
    dataset = EgoDatasetVectorized(vector_config(), path, indices=[4])
    (sample,) = rows_of(first_batch(dataset, keys=[*dataset[0], "all_other_agents_track_ids"]))
    assert sample["all_other_agents_track_ids"].tolist() == [4, 2, 7, 3, -1]
    assert sample["all_other_agents_types"].tolist() == [6, 3, 3, 3, 0]
    past = [[1, 0, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert sample["all_other_agents_history_availability"].tolist() == past
    assert sample["all_other_agents_future_availability"][0].tolist() == [1, 0, 1, 0, 0]
    assert sample["other_agents_polyline"][0].tolist() == [[-10, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert sample["history_availabilities"].tolist() == [1, 1, 0, 0]

    around_the_bus = AgentDatasetVectorized(vector_config(data={"other_agents_num": 1}), path).get_frame(0, 4, 4)
    assert around_the_bus["type"] == 6
    assert around_the_bus["all_other_agents_history_positions"][0, 0].tolist() == [10, 0]


def test_agents_of_random_scenes_are_where_their_tracks_say(tmp_path):
    random = np.random.default_rng(0)
    positions = 5000 + random.uniform(-25, 25, (20, FRAMES, 2))
    yaws = random.uniform(-3, 3, (20, FRAMES))
    valid = random.random((20, FRAMES)) < 0.6
    tracks = [Track(i, "car", positions[i], yaws[i], (4, 2, 1), valid[i]) for i in range(20)]
    config = vector_config({"history_step_size": 2, "future_step_size": 3}, {"other_agents_num": 14})
    dataset = AgentDatasetVectorized(
        config, write_scene(tmp_path / "logs", tracks, present=None), min_frame_history=0, min_frame_future=0
    )
    keys = [*dataset[0], "frame_index", "all_other_agents_track_ids"]
    samples = rows_of(next(iter(DataLoader(dataset, len(dataset), keys=keys, num_workers=1))))
    assert len(samples) == valid.sum()
    for sample in samples:
        own, now = sample["track_id"], int(sample["frame_index"])
        distances = np.linalg.norm(positions - positions[own, now], axis=-1)
        near = [
            (frame != now, distances[track, frame], track)
            for frame in range(now, max(now - 7, -1), -2)
            for track in np.flatnonzero(valid[:, frame] & (distances[:, frame] < 35))
        ]
        taken = list(dict.fromkeys(track for *_, track in sorted(near) if track != own))[:14]
        assert sample["all_other_agents_track_ids"].tolist() == taken + [-1] * (14 - len(taken))
        for part, frames in ("history", now - 2 * np.arange(4)), ("future", now + 3 * np.arange(1, 6)):
            where = np.ix_(taken, frames % FRAMES)
            known = valid[where] & (frames >= 0) & (frames < FRAMES)
            got = {key: sample[f"all_other_agents_{part}_{key}"][: len(taken)] for key in ("positions", "yaws")}
            assert (sample[f"all_other_agents_{part}_availability"][: len(taken)] == known).all()
            np.testing.assert_allclose(
                to_world(got["positions"][known], sample), positions[where][known], atol=1e-4, rtol=0
            )
            turns = np.exp(1j * (got["yaws"][known][:, 0] + sample["yaw"] - yaws[where][known]))
            np.testing.assert_allclose(turns, 1, atol=1e-5)
            assert not got["positions"][~known].any()


def test_lanes_come_by_distance_with_their_lights_and_ties_keep_the_maps_order(tmp_path):
    def lane(y, lights=None):
        return Lane([[0, y + 1], [1, y + 1], [80, y + 1]], [[0, y - 1], [80, y - 1]], lights)

    def light(colour):
        return ["green"] * 4 + [colour] + ["green"] * 5

    lanes = [lane(9, light("red")), lane(4), lane(-4, light("yellow")), lane(37), lane(-9, light("none"))]
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
    shapes = [
        Shape("lane_centre", [[0, 1], [-8, 1]], light("green")),
        *(Shape("crosswalk", square + x) for x in (30, 50, 3)),
        Shape("road_edge", [[0, 0], [9, 0]]),
    ]
    path = write_scene(tmp_path / "logs", [standing(1, 0, 0)], lanes, shapes)
    sample = EgoDatasetVectorized(vector_config(), path)[4]
    assert sample["lanes_mid"][:, 0, 1:].tolist() == [[1, 1], [4, 4], [-4, 2], [9, 3], [-9, 0], [0, 0], [0, 0]]
    assert sample["lanes_mid"][:2, :, 0].tolist() == [[0, -2, -4, -6, -8], [0, 20, 40, 60, 80]]
    assert sample["lanes_mid_availabilities"].sum(axis=1).tolist() == [5, 2, 2, 2, 2, 0, 0]
    assert sample["lanes"][:4, 1].tolist() == [[0, 0, 0], [0, 0, 0], [20, 5, 0], [20, 3, 0]]
    assert sample["lanes_availabilities"].sum(axis=1).tolist() == [0, 0] + [2] * 8 + [0] * 4
    assert sample["crosswalks"][:, :, 0].tolist() == [[30, 32, 32], [3, 5, 5], [0, 0, 0]]
    assert sample["crosswalks_availabilities"].sum(axis=1).tolist() == [3, 3, 0]
    dark = EgoDatasetVectorized(vector_config(disable_traffic_light_faces=True), path)[4]
    assert dark["lanes_mid"][:5, 0, 2].tolist() == [0, 4, 0, 0, 0]


def test_any_few_keys_have_the_values_of_the_whole_sample(vectors, batch):
    assert as_numpy(batch["lanes_availabilities"]).any() and as_numpy(batch["all_other_agents_types"]).any()
    for keys in ["lanes_mid"], ["speed", "crosswalks"], ["all_other_agents_future_yaws", "track_id"]:
        assert_same(first_batch(vectors, keys=keys), {key: batch[key] for key in batch if key in keys})
    with pytest.raises(ValueError, match="no key 'image'"):
        DataLoader(vectors, keys=["image"])


def test_a_raster_and_vectors_in_one_batch_are_each_as_they_are_alone(town, vectors):
    config = config_of_both()
    rasters = EgoDataset(config, ZARR, town)
    assert "lanes" not in rasters[0] and "image" not in EgoDatasetVectorized(config, ZARR, town)[0]
    both = EgoDataset({**config, "sample_params": {"inputs": ["raster", "vectors"]}}, ZARR, town)
    together, alone = (first_batch(dataset, augment=MOVES) for dataset in (both, vectors))
    assert_same({key: together[key] for key in alone}, alone)
    pictured = first_batch(rasters, augment=MOVES, keys=["image", "raster_from_agent"])
    assert_same({key: together[key] for key in pictured}, pictured)


def test_augmented_vectors_go_back_to_the_same_places_and_left_stays_left(vectors, batch):
    mirrored = 0
    for plain, moved in zip(rows_of(batch), rows_of(first_batch(vectors, augment=MOVES))):
        scale = np.linalg.det(moved["agent_from_world"])
        if scale < 0:
            mirrored += 1
            for key in "lanes", "lanes_availabilities":
                moved[key] = moved[key][np.arange(14) ^ 1]
        for key, mask in (
            ("lanes", "lanes_availabilities"),
            ("lanes_mid", "lanes_mid_availabilities"),
            ("crosswalks", "crosswalks_availabilities"),
            ("agent_trajectory_polyline", "agent_polyline_availability"),
            ("other_agents_polyline", "other_agents_polyline_availability"),
            ("all_other_agents_future_positions", "all_other_agents_future_availability"),
        ):
            known = plain[mask]
            assert (moved[mask] == known).all()
            np.testing.assert_allclose(
                to_world(moved[key][known], moved), to_world(plain[key][known], plain), atol=1e-3, rtol=0
            )

        def noses(sample):
            known = sample["other_agents_polyline_availability"]
            poses, lengths = sample["other_agents_polyline"][known], sample["all_other_agents_history_extents"][known]
            return to_world(
                poses[:, :2] + lengths[:, :1] * np.stack([np.cos(poses[:, 2]), np.sin(poses[:, 2])], 1), sample
            )

        np.testing.assert_allclose(noses(moved), noses(plain), atol=1e-3, rtol=0)
        assert moved["speed"] == pytest.approx(plain["speed"] * abs(scale) ** 0.5, rel=1e-4)
    assert 0 < mirrored < 16


def test_dropped_agents_and_history_are_gone_from_the_vectors(vectors):
    assert not as_numpy(first_batch(vectors, augment={"drop_agents": 1})["other_agents_polyline_availability"]).any()
    kept = as_numpy(first_batch(vectors, augment={"drop_history": 1})["other_agents_polyline_availability"])
    assert kept[..., 1].any() and not kept[..., 3].any()


def test_a_pickled_dataset_resumes_an_augmented_stream_on_other_renderers(vectors):
    loader = DataLoader(vectors, 8, shuffle=True, augment=MOVES, num_workers=1)
    batches = iter(loader)
    next(batches)
    resumed = DataLoader(pickle.loads(pickle.dumps(vectors)), 8, shuffle=True, augment=MOVES, num_workers=2)
    resumed.load_state_dict(loader.state_dict())
    assert_same(next(iter(resumed)), next(batches))


def test_joined_sources_keep_their_own_maps(town, vectors, tmp_path):
    lanes = [Lane([[0, 2], [9, 2]], [[0, -2], [9, -2]])]
    logs = EgoDatasetVectorized(vector_config(), write_scene(tmp_path / "logs", [standing(1, 0, 0)], lanes))
    joined = EgoDatasetVectorized(vector_config(), [tmp_path / "logs", ZARR], town)
    got = joined.__getitems__([3, FRAMES + 50, 4, FRAMES + 51])
    for sample, want in zip(got, [logs[3], vectors[50], logs[4], vectors[51]]):
        del sample["source"]
        assert_same(sample, want)


def test_sizes_of_zero_give_empty_arrays(town):
    sizes = {"history_num_frames_ego": 0, "history_num_frames_agents": 0, "future_num_frames": 0}
    config = vector_config(sizes, {"other_agents_num": 0}, {"max_num_lanes": 0, "max_points_per_crosswalk": 0})
    sample = EgoDatasetVectorized(config, ZARR, town)[30]
    shapes = [sample[key].shape for key in ("lanes", "crosswalks", "all_other_agents_future_yaws", "history_yaws")]
    assert shapes == [(0, 5, 3), (3, 0, 3), (0, 0, 1), (1, 1)] and sample["speed"] == 0


def test_the_command_exports_vectors(town, vectors, tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(vector_config()))
    np.save(tmp_path / "indices.npy", [70])
    flags = [
        "--config",
        "config.yaml",
        "--data",
        town,
        "--source",
        ZARR,
        "--dataset",
        "ego",
        "--indices",
        "indices.npy",
    ]
    subprocess.run([sys.executable, "-m", "rasterfeed", "export", *flags, "--out", "out"], cwd=tmp_path, check=True)
    want = vectors[70]
    assert_same({key: np.load(tmp_path / f"out/{key}.npy")[0] for key in want}, want)


def without(config, *keys):
    config = section = copy.deepcopy(config)
    for key in keys[:-1]:
        section = section[key]
    del section[keys[-1]]
    return config


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (without(vector_config(), "data_generation_params"), "section data_generation_params is missing"),
        (without(vector_config(), "model_params", "history_num_frames_ego"), "history_num_frames_ego is missing"),
        (
            without(vector_config(), "data_generation_params", "lane_params", "max_num_lanes"),
            "lane_params.max_num_lanes is missing",
        ),
        (vector_config(data={"lane_params": 3}), "lane_params is '3'; write a mapping"),
        (vector_config(data={"other_agents_num": -1}), "other_agents_num is -1; write a value from 0"),
        (vector_config(lanes={"max_points_per_lane": 1}), "max_points_per_lane is 1; write a value from 2"),
        (vector_config(lanes={"max_num_lanes": 16000, "max_points_per_lane": 1000}), "the limit is 64; .* for lanes"),
        ({**vector_config(), "sample_params": {"inputs": ["rasters"]}}, "did you mean raster"),
        ({**vector_config(), "sample_params": {"inputs": "raster"}}, "history_num_frames is missing"),
        ({**vector_config(), "sample_params": {"attribute": {}}}, "did you mean attributes"),
        ({**vector_config(), "sample_params": {"attributes": ["rain"]}}, "write a mapping, such as"),
    ],
)
def test_a_mistake_in_the_config_is_named(town, config, message):
    with pytest.raises(ValueError, match=message):
        EgoDatasetVectorized(config, ZARR, town)


def test_a_raster_dataset_passes_over_the_settings_of_vectors(town):
    config = {**config_of_both(), "data_generation_params": {"lane_params": "mine"}, "sample_params": {"count": 3}}
    assert "image" in EgoDataset(config, ZARR, town)[0]


def test_formats_in_one_config_give_what_each_gives_alone(town):
    def batch_of(*inputs):
        lengths = {"history_num_frames_ego": 2, "history_num_frames_agents": 2} if "vectors" in inputs else {}
        config = {**small_config(lengths), "sample_params": {"inputs": list(inputs)}}
        if "vectors" in inputs:
            config["data_generation_params"] = vector_config()["data_generation_params"]
        return next(iter(DataLoader(AgentDataset(config, ZARR, town), 8, shuffle=True, seed=1, numpy=True)))

    for inputs in ("raster", "mtr"), ("vectors", "mtr"):
        together = batch_of(*inputs)
        for alone in map(batch_of, inputs):
            assert_same({key: together[key] for key in alone}, alone)
