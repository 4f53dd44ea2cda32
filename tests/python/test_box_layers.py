"""Layers of boxes: headings, values, the past and the future."""

import numpy as np
import pytest
from layer_support import AUGMENT, RICH_LAYERS, layers_config, picture_of, pixels_of, samples_of, values_at
from support import ZARR

from rasterfeed import AgentDataset, DataLoader, EgoDataset, Rollout
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.logs import Lane, Scene, Shape, Track, Writer
from rasterfeed.random import UniformRandomGenerator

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


def write_told(path):
    risks = np.where(FRAMES == 5, np.nan, FRAMES / 10)
    told = {"velocities": np.tile([6, 8], (12, 1)), "attributes": {"braking": True, "driver": "Ann"}}
    tracks = [
        moving("ego", "car", (0, 0), (0, 0), velocities=np.tile([2, 0], (12, 1)), attributes={"braking": False}),
        moving("runner", "car", (-18, 6), (3, 0), state_attributes={"risk": risks}, **told),
    ]
    with Writer(path) as writer:
        writer.add(Scene("told", FRAMES * 10**8, tracks, ego="ego", attributes={"rain": 1}))
    return path


def test_boxes_are_coloured_by_measured_speeds_and_by_attributes(tmp_path):
    def by(value, most):
        paint = {"by": value, "range": [0, most], "colours": [100, 200], "unknown": 9}
        return {"agents.past": paint, "subject": paint}

    path = write_told(tmp_path / "logs")
    layers = [by("speed", 20), by("attribute.risk", 1), by("attribute.braking", 1), by("attribute.rain", 4)]
    (sample,) = ego_samples(path, layers)
    wanted = [[150, 140, 200, 125], [150, 9, 200, 125], [150, 160, 200, 125], [110, 9, 100, 125]]
    assert values_at(sample, (-6, 6), (-3, 6), (0, 6), (0, 0)) == wanted
    with pytest.raises(ValueError, match="the attribute driver is text"):
        ego_samples(path, [by("attribute.driver", 1)])

    # An edited state has no measurement of its own, but still belongs to its track and its scene.
    with Rollout(EgoDataset(layers_config(layers), path), image_dtype="uint8", num_workers=1, numpy=True) as rollout:
        rollout.reset(0, 0)
        rollout.set_agents(0, 6, rollout.agents(0, 6)["track_id"], (-3, 7.6), 0)
        sample = {key: values[0] for key, values in rollout.draw(0, 6).items()}
    assert values_at(sample, (-3, 7.9), (-6, 6)) == [[180, 9, 200, 125], wanted[0]]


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
    images = [picture_of(sample) for sample in ego_samples(logs, layers, range(12))]
    for frame, image in enumerate(images):
        later = [images[frame + step][0] if frame + step < 12 else 0 * image[0] for step in range(1, 6)]
        assert np.array_equal(image[1], later[0]) and np.array_equal(image[2], later[4])
        assert np.array_equal(image[3] > 0, np.any(later, axis=0))
    assert images[0][2].any()


@pytest.mark.parametrize("channels_last", [False, True])
def test_layers_of_the_future_have_a_key_of_their_own(logs, channels_last):
    seen, future = ["agents", "car.past"], ["agents.future", {"subject.future": [1, 2, 3]}]
    mixed = [future[0], seen[0], future[1], seen[1]]
    (sample,) = ego_samples(logs, mixed, channels_last=channels_last)
    (only_seen,), (only_future,) = ego_samples(logs, seen), ego_samples(logs, future)
    assert "target_image" not in only_seen and "image" not in only_future
    assert sample["target_image"].any(axis=(1, 2)).tolist() == [True] * 4
    for key, alone in ("image", only_seen), ("target_image", only_future):
        np.testing.assert_array_equal(sample[key], alone[key])
        np.testing.assert_array_equal(ego_samples(logs, mixed, keys=[key])[0][key], alone[key])

    rasterizer = EgoDataset(layers_config(mixed), logs).rasterizer
    assert rasterizer.num_channels() == 2
    without, whole = (rasterizer.to_rgb(image.transpose(1, 2, 0)) for image in (sample["image"], picture_of(sample)))
    assert (without != whole).any()


def test_a_rollout_shows_its_edits_in_every_time_and_nothing_past_its_end(logs):
    speed = {"by": "speed", "range": [0, 100], "colours": [50, 250]}
    config = layers_config([{"bus.past": speed}, {"bus.future": speed}, "car.future"])
    with Rollout(EgoDataset(config, logs), image_dtype="uint8", num_workers=1, renderer="cpu", numpy=True) as rollout:
        rollout.reset(0, 0, first_frames=2, end_frames=8)
        (bus,) = rollout.add_agents(0, 2, (10, -20), 0, BOX, "bus")
        rollout.set_agents(0, [3, 4], bus, [(14, -20), (19, -20)], 0)
        sample = {key: values[0] for key, values in rollout.draw(0, 3).items()}
    assert values_at(sample, (10, -20), (14, -20), (19, -20)) == [[50, 0, 0], [130, 0, 0], [0, 150, 0]]
    assert along_runner(sample, range(5, 10), 2) == [0, 255, 255, 0, 0]


def test_a_rollout_without_edits_has_the_datasets_layers(source):
    dataset = EgoDataset(layers_config(RICH_LAYERS, raster_size=[96, 64], pixel_size=[1, 1]), *source)
    with Rollout(dataset, image_dtype="uint8", num_workers=1, renderer="cpu", numpy=True) as rollout:
        rollout.reset(0, 0)
        (want,) = DataLoader(dataset, batch_sampler=[[0, 4]], image_dtype="uint8", numpy=True)
        np.testing.assert_array_equal(picture_of(rollout.draw(0, [0, 4])), picture_of(want))


def test_the_subjects_future_is_its_perturbed_path(town):
    config = layers_config([{"subject.future": {"steps": 3}}], {"future_num_frames": 20})
    offsets = UniformRandomGenerator([0, 3, 0], [0, 4, 0])
    dataset = EgoDataset(config, ZARR, town, indices=[60, 120], perturbation=AckermanPerturbation(offsets, 1))
    for sample, recorded in zip(samples_of(dataset), samples_of(EgoDataset(config, ZARR, town, indices=[60, 120]))):
        assert np.hypot(*sample["centroid"] - recorded["centroid"]) > 2.9
        rows, columns = np.nonzero(sample["target_image"][0] > 128)
        wanted = pixels_of(sample["raster_from_agent"], sample["target_positions"][2:3]).ravel()
        np.testing.assert_allclose([columns.mean(), rows.mean()], wanted, atol=1)


def test_live_poses_on_a_map_in_memory_get_the_layers_of_the_same_logs(tmp_path):
    lanes = [Lane([(-9, 2), (0, 2), (9, 8)], [(-9, -2), (1, -2), (11, 4)], speed_limit=9, left_marking="solid_white")]
    shapes = [Shape("lane_centre", [(-9, -9), (9, -7)], type="bike"), Shape("road_edge", [(9, 12), (-9, 12)])]
    tracks = [moving("ego", "car", (-4, 0), (0.5, 0)), moving("runner", "car", (-18, 6), (3, 0), 0.3)]
    with Writer(tmp_path / "logs") as writer:
        writer.add(Scene("road", FRAMES * 10**8, tracks, lanes, shapes, ego="ego"))
    config = layers_config([*RICH_LAYERS[:-1], {"car.past": {"by": "speed"}}, RICH_LAYERS[-1]])
    (stored,) = samples_of(EgoDataset(config, tmp_path / "logs", indices=[6]))
    sampler = LiveSampler.on_map(config, lanes, shapes, image_dtype="uint8")
    places = [[track.positions[frame] for track in tracks] for frame in range(7)]
    frames = [Frame([EGO, 1], positions, [0, 0.3], BOX, attributes={"risk": np.nan}) for positions in places]
    live = sampler.sample(frames[-sampler.frames_needed :])
    np.testing.assert_array_equal(live["image"], stored["image"])
    assert stored["target_image"].any() and not live["target_image"].any()


def test_too_many_boxes_are_refused_before_they_fill_the_memory(tmp_path):
    tracks = [moving(number, "car", (0, 0), (0, 0)) for number in range(2000)]
    with Writer(tmp_path / "logs") as writer:
        writer.add(Scene("jam", FRAMES * 10**8, tracks, ego=0))
    with pytest.raises(ValueError, match="points to draw; lower the history, the layers' steps"):
        ego_samples(tmp_path / "logs", [["agents.future"] * 1000])


def test_each_part_of_a_join_keeps_its_own_layers(logs, torch):
    parts = [EgoDataset(layers_config([name]), logs, indices=[6]) for name in ("car", "car.past", "car.future")]
    present, past = samples_of(torch.utils.data.ConcatDataset(parts[:2]))
    assert along_runner(present, [5, 6]) == [0, 255] and along_runner(past, [5, 6]) == [170, 255]
    with pytest.raises(ValueError, match="samples of one shape"):
        samples_of(torch.utils.data.ConcatDataset(parts))
