"""The same drive gives the same speeds at 2, 10 and 20 Hz, with dropped frames and after gaps."""

import numpy as np
import pytest
from drives import Drive, origin_of, write_drive
from layer_support import layers_config, samples_of, values_at
from support import small_config
from vector_support import config_of_both, to_world

from rasterfeed import AgentDataset, EgoDataset, MtrDataset
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.logs import Scene, Track, Writer
from rasterfeed.random import UniformRandomGenerator

TRACKS, FRAMES, PRESENT = 6, 24, 12
RATES = ["2 Hz", "10 Hz", "20 Hz", "dropped frames"]


def seconds_at(rate, random, frames=FRAMES):
    if rate == "dropped frames":
        return np.cumsum([0, *random.choice([0.1, 0.1, 0.2, 0.3], frames - 1)])
    return np.arange(frames) / int(rate.split()[0])


def steady_drive(seed, rate, origin):
    """Each track keeps one velocity, which is not measured. The agents have gaps, also just before the present."""
    velocities = np.random.default_rng(seed).uniform(-12, 12, (TRACKS, 1, 2))
    random = np.random.default_rng([seed, RATES.index(rate)])
    seconds = seconds_at(rate, random)
    valid = random.uniform(size=(TRACKS, FRAMES)) < 0.7
    valid[:, [0, PRESENT]], valid[1, PRESENT - 1], valid[2, 1:PRESENT], valid[0] = True, False, False, True
    places = origin + 7 * np.arange(TRACKS)[:, None, None] + velocities * (seconds - seconds[PRESENT])[:, None]
    yaws, extents = np.full(valid.shape, 0.4), np.full((*valid.shape, 3), 3.0)
    unknown = np.full(places.shape, np.nan)
    return Drive(seconds, places, yaws, extents, valid, unknown, np.zeros((1, FRAMES), int), PRESENT), velocities[:, 0]


def in_world(vectors, sample):
    return vectors @ sample["world_from_agent"][:2, :2].T


CASES = [
    (kind, rate)
    for kind in ("logs", "waymo", "scenarionet", "argoverse", "lyft")
    for rate in RATES
    if (kind, rate) != ("argoverse", "dropped frames")  # Its files cannot say that.
]


@pytest.mark.parametrize(("kind", "rate"), CASES)
def test_velocities_are_those_of_the_drive(kind, rate, town, tmp_path):
    drive, velocities = steady_drive(len(kind), rate, origin_of(town))
    source = write_drive(kind, drive, tmp_path / "drive", town)
    stride = 2 if kind == "lyft" else 1  # At a step size of 1, Lyft's zarr has l5kit's values.
    config = {**config_of_both(), "sample_params": {"inputs": ["raster", "vectors"]}}
    config["model_params"].update(history_num_frames_ego=3, history_step_size=stride, future_step_size=stride)
    mtr_config = {"DATA_CONFIG": {"HISTORY_NUM_FRAMES": 4, "FUTURE_NUM_FRAMES": 5, "WITHOUT_HDMAP": True}}
    by_speed = layers_config([{"subject": {"by": "speed", "range": [0, 25.5], "colours": [0, 255]}}])

    with (
        EgoDataset(config, *source) as both,
        EgoDataset(mtr_config, *source) as mtr,
        EgoDataset(by_speed, *source) as drawn,
    ):
        for number, velocity in enumerate(velocities):
            place, speed = (0, PRESENT, number + 1 if number else None), np.linalg.norm(velocity)
            sample = both.get_frame(*place)
            np.testing.assert_allclose([sample["curr_speed"], sample["speed"]], speed, atol=1e-3)
            for time in "history", "target":
                found = sample[f"{time}_velocities"]
                known = sample[f"{time}_availabilities"][: len(found)]
                np.testing.assert_allclose(in_world(found, sample), np.outer(known, velocity), atol=1e-3)

            sample = mtr.get_frame(*place)
            states = sample["center_gt_trajs_src"]
            np.testing.assert_allclose(states[:, 7:9], np.outer(states[:, 9], velocity), atol=1e-3)
            if kind != "waymo":  # There, MTR takes a missing velocity for 0.
                np.testing.assert_allclose(sample["obj_trajs"][..., -2:], 0, atol=0.01)

            sample = drawn.get_frame(*place)
            assert abs(values_at(sample, sample["centroid"])[0][0] * 25.5 - speed) < 0.06


def test_each_scene_has_its_own_rate(tmp_path):
    with Writer(tmp_path / "logs") as writer:
        for rate in RATES:
            seconds = seconds_at(rate, np.random.default_rng(0))
            path, velocities = np.outer(1.5 * seconds**2, [1, 0]), np.outer(3 * seconds, [1, 0])
            car = Track(1, "car", path, 0 * seconds, (4, 2, 1.5), np.arange(FRAMES) != 7, velocities=velocities)
            writer.add(Scene(rate, np.rint(seconds * 1e9).astype(np.int64), [car], present_frame=PRESENT))
    for sample in samples_of(MtrDataset(tmp_path / "logs", {"WITHOUT_HDMAP": True})):
        np.testing.assert_allclose(sample["obj_trajs"][0, :, -2], 3 * sample["obj_trajs_mask"][0], atol=1e-3)


def test_lyfts_zarr_keeps_l5kits_velocities_at_a_step_size_of_one(town, tmp_path):
    drive, velocities = steady_drive(0, "20 Hz", origin_of(town))
    with EgoDataset(small_config(), *write_drive("lyft", drive, tmp_path / "drive", town)) as dataset:
        np.testing.assert_allclose(dataset[PRESENT]["curr_speed"], np.linalg.norm(velocities[0]) / 2, atol=1e-3)
        assert dataset.get_frame(0, PRESENT, 2)["curr_speed"] < 1e-6


@pytest.mark.parametrize("kind", ["logs", "waymo", "argoverse", "scenarionet"])
def test_an_agent_without_a_past_has_its_measured_speed(kind, town, tmp_path):
    drive, _ = steady_drive(0, "10 Hz", origin_of(town))
    drive.valid[1, :PRESENT], drive.velocities[:] = False, (3, 4)
    with EgoDataset(small_config(), *write_drive(kind, drive, tmp_path / "drive", town)) as dataset:
        for sample in dataset.get_frame(0, PRESENT, 2), dataset[0]:
            assert sample["history_availabilities"].tolist() == [1, 0, 0]
            np.testing.assert_allclose(in_world(sample["history_velocities"], sample), [(3, 4), (0, 0)], atol=1e-5)


def test_frames_that_lack_the_ego_are_not_available(town, tmp_path):
    drive, velocities = steady_drive(0, "10 Hz", origin_of(town))
    drive.valid[0, PRESENT - 1] = drive.valid[0, PRESENT + 4 :] = False
    source = write_drive("logs", drive, tmp_path / "drive", town)
    by_nothing = AckermanPerturbation(UniformRandomGenerator([0, 0, 0], [0, 0, 0]), 1)
    for perturbation in None, by_nothing:
        (sample,) = samples_of(EgoDataset(small_config(), *source, indices=[PRESENT], perturbation=perturbation))
        assert sample["history_availabilities"].tolist() == [1, 0, 1]
        assert sample["target_availabilities"].tolist() == [1, 1, 1, 0, 0]
        assert sample["image"][3:6].any(axis=(1, 2)).tolist() == [True, False, True]
        np.testing.assert_allclose(sample["curr_speed"], np.linalg.norm(velocities[0]), atol=1e-3)
    with pytest.raises(ValueError, match=f"the ego is not valid in frame {PRESENT - 1}"):
        EgoDataset(small_config(), *source)[PRESENT - 3]


def test_a_perturbation_adds_nothing_to_the_speed(town, tmp_path):
    drive, velocities = steady_drive(0, "10 Hz", origin_of(town))
    source = write_drive("logs", drive, tmp_path / "drive", town)
    moved = AckermanPerturbation(UniformRandomGenerator([1, 2, 0.3], [1, 2, 0.3]), 1, min_displacement=0)
    for config in small_config(), {"DATA_CONFIG": {"FUTURE_NUM_FRAMES": 5, "WITHOUT_HDMAP": True}}:
        datasets = (EgoDataset(config, *source, indices=[PRESENT], perturbation=one) for one in (None, moved))
        (plain,), (perturbed,) = map(samples_of, datasets)
        assert np.abs(plain["world_from_agent"] - perturbed["world_from_agent"]).max() > 1
        for sample in plain, perturbed:
            found = sample["obj_trajs"][0, -1, -4:-2] if "obj_trajs" in sample else sample["history_velocities"][0]
            np.testing.assert_allclose(in_world(found, plain), velocities[0], atol=1e-3)


def test_an_age_with_a_range_is_in_seconds(town, tmp_path):
    drive, _ = steady_drive(0, "2 Hz", origin_of(town))
    config = layers_config([{"subject.past": {"by": "age", "steps": 2, "range": [0, 2], "colours": [0, 200]}}])
    source = write_drive("logs", drive, tmp_path / "drive", town)
    (sample,) = samples_of(AgentDataset(config, *source, indices=[0]))
    assert values_at(sample, drive.positions[0, PRESENT - 2]) == [[100]]


def test_a_perturbed_turn_is_the_same_at_any_rate(tmp_path):
    offsets = UniformRandomGenerator([1, 0.5, 0.2], [1, 0.5, 0.2])
    tenths = np.arange(41)
    paths = []
    for number, (seconds, stride) in enumerate(
        [
            (tenths / 10, 1),
            (tenths[::5] / 10, 1),
            (tenths / 10, 5),
            (np.arange(81) / 20, 1),
            (np.delete(tenths, [3, 7, 8]) / 10, 1),
        ]
    ):
        yaws = seconds * 5 / 12
        car = Track(1, "car", 12 * np.c_[np.sin(yaws), 1 - np.cos(yaws)], yaws, (4, 2, 1.5))
        with Writer(tmp_path / str(number)) as writer:
            writer.add(Scene("s", np.rint(seconds * 1e9).astype(np.int64), [car], ego=1))
        config = small_config({"future_num_frames": (len(seconds) - 1) // stride, "future_step_size": stride})
        perturbation = AckermanPerturbation(offsets, 1)
        (sample,) = samples_of(EgoDataset(config, tmp_path / str(number), indices=[0], perturbation=perturbation))
        half_seconds = np.isclose(seconds[stride::stride] * 2 % 1, 0)
        paths.append(to_world(sample["target_positions"][half_seconds], sample))
        assert np.linalg.norm(sample["centroid"]) > 1 and np.linalg.norm(paths[-1][-1] - car.positions[-1]) < 0.2
    np.testing.assert_allclose(paths, [paths[0]] * len(paths), atol=0.08)
