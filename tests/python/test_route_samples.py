"""How routes reach a model: as a layer and as keys, from datasets, loaders, loops and live frames."""

from dataclasses import replace

import numpy as np
import pytest
from junction import TURNING_PATH, arc, distances, drive, map_of, scene_of
from layer_support import AUGMENT, layers_config, pixels_of, samples_of
from sources import write_logs
from support import ZARR, as_numpy, run_python, small_config

from rasterfeed import DataLoader, EgoDataset, Rollout, SceneDataset
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.random import UniformRandomGenerator
from rasterfeed.tables import SceneTables

CONFIG = layers_config(["agents.future", "route", "lane"])
KEYS = {"subjects": "ego", "frame": "world", "route": {"points": 61, "resample": 1}}
WHOLE_TURN = [(-200, 0), *TURNING_PATH, (10, -400)]
STATED = ["right", "turn", "south"]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The ego turns in scene 0, and goes straight on in scene 1. In scene 2 it is told to turn."""
    straight = [(-30, 0), (90, 0)]
    egos = drive(TURNING_PATH), drive(straight), drive(straight, route=STATED)
    other = drive([(-25, 3.5), (90, 3.5)], id=2)
    scenes = (replace(scene_of(ego, other), id=number) for number, ego in enumerate(egos))
    return write_logs(tmp_path_factory.mktemp("routes") / "logs", *scenes)


def route_at(sample, *points):
    columns, rows = pixels_of(sample["raster_from_world"], points)
    return (as_numpy(sample["goal_image"])[0, rows, columns] > 0).tolist()


def line_of(sample):
    return as_numpy(sample["route_points"])[as_numpy(sample["route_valid"])]


def test_the_layer_shows_the_route_ahead_in_an_image_of_its_own(logs):
    dataset = EgoDataset(CONFIG, logs)
    assert [dataset.roles[key] for key in ("image", "goal_image", "target_image")] == ["input", "goal", "target"]
    turning, straight = dataset[20], dataset[120]
    places = (-14, 0), (-5, 1), (-5, 3.5), (10, -15), (15, 0)
    assert route_at(turning, *places) == [False, True, False, True, False]
    assert route_at(straight, *places) == [False, True, False, False, True]
    assert turning["image"].tobytes() == straight["image"].tobytes()
    for key in "image", "goal_image", "target_image":
        alone = next(iter(DataLoader(dataset, 1, sampler=[20], keys=[key], numpy=True, num_workers=1)))
        assert list(alone) == [key] and alone[key][0].tobytes() == turning[key].tobytes() and alone[key].any()
    both = np.concatenate([turning["image"], turning["goal_image"]]).transpose(1, 2, 0)
    assert (dataset.rasterizer.to_rgb(both) != dataset.rasterizer.to_rgb(both[..., :1])).any()


def test_a_layer_with_a_route_is_a_goal_as_a_whole_and_cannot_show_the_future(logs):
    sample = EgoDataset(layers_config([{"route": [0, 0, 255], "lane": [255, 0, 0]}]), logs)[20]
    columns, rows = pixels_of(sample["raster_from_world"], [(-5, 0), (-5, 3.5)])
    assert "image" not in sample and sample["goal_image"][:, rows, columns].T.tolist() == [[0, 0, 1], [1, 0, 0]]
    with pytest.raises(ValueError, match="mixes the future"):
        EgoDataset(layers_config([["route", "agents.future"]]), logs)
    with pytest.raises(ValueError, match="only boxes and lanes have values"):
        EgoDataset(layers_config([{"route": {"by": "speed"}}]), logs)


def test_the_band_has_no_hole_where_it_crosses_itself(tmp_path):
    loop = [(-20, 0), *arc((0, 8), 8, -90, 180), (-8, -60)]
    path = write_logs(tmp_path / "logs", scene_of(drive(loop), **map_of(lines={"loop": loop})))
    assert all(route_at(EgoDataset(CONFIG, path)[5], (-8, 0), (8, 8), (-8, -9)))


def test_augmentation_moves_the_route_with_the_picture(logs):
    config = {**CONFIG, "scene": {"subjects": "ego", "route": True}, "sample_params": {"inputs": ["raster", "scene"]}}
    for sample in samples_of(EgoDataset(config, logs, indices=[25] * 8), augment=AUGMENT, seed=0):
        assert route_at(sample, (0, 0), (7, -3), (6, 3.5), (-9, 0)) == [True, True, False, False]
        world_from_agent = sample["world_from_agent"]
        assert distances(line_of(sample) @ world_from_agent[:2, :2].T + world_from_agent[:2, 2], WHOLE_TURN).max() < 0.1


def test_a_route_is_the_same_whatever_was_sampled_before(town):
    dataset = EgoDataset(small_config(layers=["route"]), ZARR, town, every_nth_frame=20)
    with DataLoader(dataset, 7, shuffle=True, keys=["goal_image", "index"], numpy=True, num_workers=2) as loader:
        for batch in loader:
            for index, image in zip(batch["index"], batch["goal_image"]):
                assert image.any() and image.tobytes() == dataset[index]["goal_image"].tobytes()


def test_a_perturbed_ego_keeps_its_route(logs):
    aside = AckermanPerturbation(UniformRandomGenerator([3.5, 0, 0], [3.5, 0, 0]), 1)
    sample = SceneDataset(logs, KEYS, perturbation=aside)[5]
    assert abs(sample["past_positions"][0, -1, 1]) == pytest.approx(3.5)
    np.testing.assert_allclose(line_of(sample), line_of(SceneDataset(logs, KEYS)[5]), atol=1e-6)


def test_a_rollout_keeps_the_recorded_route_whatever_the_policy_does(logs):
    with Rollout(SceneDataset(logs, KEYS), num_workers=1, numpy=True) as rollout:

        def line_at(step, position, yaw=0.0, track=EGO):
            rollout.set_ego(0, step, position, yaw)
            return line_of({key: values[0] for key, values in rollout.draw(0, step, track).items()})

        # The episode ends before the recorded turn.
        rollout.reset(0, 0, first_frames=3, end_frames=15)
        beside = {(-20, 3.5): (-20, 0), (-90, 0): (-90, 0), (-60, 40): (-60, 0), (13, -200): (10, -200)}
        for step, (position, start) in enumerate(beside.items(), 5):
            line = line_at(step, position, -1.0)
            assert len(line) == 61 and line[0].tolist() == pytest.approx(start)
            assert distances(line, WHOLE_TURN).max() < 0.1
        assert distances(line_at(10, (40, 0)), WHOLE_TURN).max() < 0.1
        assert line_at(10, (40, 0), track=2)[:, 1].tolist() == [3.5] * 61
        (added,) = rollout.add_agents(0, 11, (-10, 0), 0.0, extents=(4.5, 2, 1.5))
        assert len(line_at(11, (0, 0), track=added)) == 0


def test_a_policy_observes_the_route(logs):
    pytest.importorskip("gymnasium")
    from rasterfeed.environment.envs.l5_env import L5Env

    env = L5Env(dataset=EgoDataset(CONFIG, logs), randomize_start=False, rescale_action=False)
    observation, _ = env.reset(seed=0)
    env.close()
    assert set(observation) == {"image", "goal_image"} and observation["goal_image"].any()
    assert env.observation_space.contains(observation) and env.observation_space["goal_image"].high.max() == 255

    pytest.importorskip("stable_baselines3")
    import torch

    from rasterfeed.environment.feature_extractor import CustomFeatureExtractor

    extract = CustomFeatureExtractor(env.observation_space)
    seen = {key: torch.tensor(values[None]) / 255 for key, values in observation.items()}
    assert not torch.equal(extract(seen), extract({**seen, "goal_image": seen["goal_image"] * 0}))


def frame_of(position=(-10, 0), **options):
    return Frame([EGO, 2], [position, (-5, 3.5)], 0, (4.5, 2, 1.5), **options)


def test_live_frames_with_a_stated_route_give_the_stored_bytes(logs):
    frames = [frame_of(routes={EGO: STATED, 2: [], 77: ["left"]})]
    stored = EgoDataset(CONFIG, logs)
    for sampler in LiveSampler(stored, scene=0), LiveSampler.on_map(CONFIG, **map_of()):
        ego, other = sampler.batch(frames, [EGO, 2])["goal_image"]
        assert ego.any() and ego.tobytes() == stored[220]["goal_image"].tobytes() and not other.any()
    stored = SceneDataset(logs, KEYS)
    live = LiveSampler(stored, scene=0).sample(frames)
    assert live["route_valid"].all() and live["route_points"].tobytes() == stored[220]["route_points"].tobytes()


def test_a_live_route_on_lyfts_map_equals_the_matched_one(town):
    stored = SceneDataset(town / ZARR, {**KEYS, "map": {"kinds": ["lane"], "count": None}})
    sample, features = stored[0], SceneTables(ZARR, town).map(0)
    lanes = dict.fromkeys(features[row].id for row in sample["map_features"][sample["map_on_route"]])
    pose = sample["past_positions"][:1, -1], sample["past_yaws"][:1, -1]
    live = LiveSampler(stored).sample([Frame([EGO], *pose, (0, 0, 0), routes={EGO: list(lanes)})])
    assert sample["route_valid"].all()
    np.testing.assert_allclose(line_of(live)[:60], line_of(sample)[:60], atol=1e-6)


def test_a_live_sample_never_guesses_its_route(logs):
    sampler = LiveSampler.on_map(CONFIG, **map_of())
    for routes, message in [
        ({2: ["left"]}, "the last frame has none for the ego"),
        ({EGO: ["right", "nowhere"]}, "the lane 'nowhere', which the map lacks"),
        ({EGO: ["right", "right"]}, "'right' 2 times"),
        ({EGO: "right"}, "must be a list of ids"),
    ]:
        with pytest.raises(ValueError, match=message):
            sampler.sample([frame_of(routes=routes)])
    with pytest.raises(TypeError, match="give a dict from track ids"):
        frame_of(routes=STATED)
    assert LiveSampler.on_map(CONFIG, **map_of(), keys=["image"]).sample([frame_of()])["image"].any()


def test_a_preview_shows_the_route(logs, tmp_path):
    yaml, image = pytest.importorskip("yaml"), pytest.importorskip("PIL.Image")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(layers_config(["lane", {"route": [0, 0, 255]}])))
    flags = "--config", tmp_path / "config.yaml", "--source", logs, "--count", "1", "--out", tmp_path / "a.png"
    run_python("-m", "rasterfeed", "preview", *flags)
    # The legend has that colour too, on a few pixels.
    assert (np.array(image.open(tmp_path / "a.png").convert("RGB")) == (0, 0, 255)).all(-1).sum() > 1000
