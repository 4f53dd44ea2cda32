"""Layers of boxes: headings, values, the past and the future."""

import numpy as np
import pytest
from layer_support import AUGMENT, layers_config, samples_of, values_at

from rasterfeed import AgentDataset, EgoDataset
from rasterfeed.logs import Scene, Track, Writer

FRAMES = np.arange(12)
BOX = (2, 1.5, 1.5)


def moving(name, agent_class, start, step, yaw=0.0, extent=BOX, **more):
    return Track(name, agent_class, np.add(start, FRAMES[:, None] * step), np.full(12, yaw), extent, **more)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The ego stands at the origin. At frame f the runner is at x = 3 f - 18, so its boxes do not touch."""
    tracks = [
        moving("ego", "car", (0, 0), (0, 0)),
        moving("runner", "car", (-18, 6), (3, 0), role="focal"),
        moving("slow", "bus", (0, -8), (0, -0.5), -np.pi / 2, (8, 3, 3)),
        moving("late", "pedestrian", (-10, 14), (1, 0), np.pi, (0.3, 0.3, 2), valid=FRAMES >= 6),
    ]
    path = tmp_path_factory.mktemp("logs") / "street"
    with Writer(path) as writer:
        writer.add(Scene("street", FRAMES * 10**8, tracks, ego="ego"))
    return path


def ego_samples(logs, layers, frames=(6,), model=(), **options):
    return samples_of(EgoDataset(layers_config(layers, model), logs, indices=frames), **options)


def along_runner(sample, frames, channel=0):
    return [values[channel] for values in values_at(sample, *((3 * frame - 18, 6) for frame in frames))]


def test_a_heading_mark_lies_in_the_front_half_of_its_box(logs):
    plain, *moved = ego_samples(logs, ["bus.heading"]) + ego_samples(logs, ["bus.heading"], [6] * 8, augment=AUGMENT)
    for sample in plain, *moved:
        front, back, beside = values_at(sample, (0, -13.5), (0, -8.5), (1.2, -13.5))
        assert front[0] > 128 and back == beside == [0]


def test_a_tiny_box_still_gets_a_mark_that_points_somewhere(logs):
    (sample,) = ego_samples(logs, ["pedestrian.heading"])
    ahead, behind = values_at(sample, (-4.5, 14), (-3.5, 14))
    assert ahead[0] > 128 and behind == [0]


def test_speed_comes_from_the_frame_before_if_none_was_measured(logs):
    layers = [{"agents": {"by": "speed", "range": [0, 20], "colours": [100, 200], "unknown": 40}}]
    first, later = ego_samples(logs, layers, [0, 6])
    assert values_at(first, (-18, 6), (0, -8)) == [[40], [40]]
    assert values_at(later, (0, 6), (0, -11), (-4, 14)) == [[200], [125], [40]]


def test_the_oldest_box_of_the_past_has_a_speed_too(logs):
    (sample,) = ego_samples(logs, [{"car.past": {"by": "speed", "range": [0, 60], "colours": [0, 200]}}])
    assert along_runner(sample, range(3, 8)) == [0, 100, 100, 100, 0]


def test_values_follow_an_augmentation_as_the_keys_do(logs):
    paints = [{"by": "speed", "range": [0, 51]}, {"by": "direction_x"}, {"by": "direction_y"}]
    config = layers_config([{"subject": {**paint, "colours": [0, 255]}} for paint in paints])
    dataset = AgentDataset(config, logs, tracks="focal", min_frame_history=2, indices=[3] * 12)
    for sample in samples_of(dataset, augment=AUGMENT):
        yaw = sample["history_yaws"][0, 0]
        wanted = [5 * sample["curr_speed"], 127.5 * (1 + np.cos(yaw)), 127.5 * (1 + np.sin(yaw))]
        np.testing.assert_allclose(values_at(sample, sample["centroid"])[0], wanted, atol=0.51)


def test_the_past_fades_to_the_background(logs):
    model = {"history_num_frames": 3}
    early, sample = ego_samples(logs, [{"car.past": 200}, {"background": 250, "car.past": 50}], [1, 6], model)
    assert along_runner(sample, range(2, 8)) == [0, 50, 100, 150, 200, 0]
    assert along_runner(sample, range(2, 8), 1) == [250, 200, 150, 100, 50, 250]
    assert along_runner(early, range(-1, 3)) == [0, 150, 200, 0]


def test_steps_are_the_configs_own(logs):
    layers = [{"car.past": {"by": "age", "range": [0, 1], "colours": [0, 250], "steps": [2, 1]}}, "car.future"]
    model = {"history_step_size": 2, "future_step_size": 3, "future_num_frames": 1}
    (sample,) = ego_samples(logs, layers, model=model)
    assert along_runner(sample, range(1, 7)) == [0, 100, 0, 50, 0, 0]
    assert along_runner(sample, range(6, 11), 1) == [0, 0, 0, 255, 0]


def test_a_past_is_left_out_where_the_box_channels_leave_it_out(logs):
    config = layers_config(["agents.past", "subject.past"], {"render_ego_history": False, "history_num_frames": 4})
    config["raster_params"]["map_type"] = "py_semantic"
    dataset = AgentDataset(config, logs, tracks="focal", min_frame_history=4, indices=[2] * 12)
    for sample in samples_of(dataset, augment={"drop_history": 0.7, "drop_agents": 0.4}):
        others, subject, (past, own_past) = np.split(sample["image"], [5, 10])
        assert np.array_equal(own_past, subject[0])
        assert not past[~others.any(axis=0)].any() and past[(others == 255).any(axis=0)].all()


def test_a_future_step_is_the_picture_of_that_frame(logs):
    layers = ["agents", *({"agents.future": {"steps": step}} for step in (1, 5)), "agents.future"]
    images = [sample["image"] for sample in ego_samples(logs, layers, range(12))]
    for frame, image in enumerate(images):
        later = [images[frame + step][0] if frame + step < 12 else 0 * image[0] for step in range(1, 6)]
        assert np.array_equal(image[1], later[0]) and np.array_equal(image[2], later[4])
        assert np.array_equal(image[3] > 0, np.any(later, axis=0))
    assert images[0][2].any()


def test_a_chopped_future_is_in_no_channel(logs):
    config = layers_config(["agents", "agents.future", {"subject.future": [1, 2, 3]}])
    dataset = AgentDataset(config, logs, chop=7, min_frame_future=1)
    assert dataset.rasterizer.future_channels() == [1, 2, 3, 4]
    for sample in samples_of(dataset):
        assert sample["image"][0].any() and not sample["image"][1:].any()
