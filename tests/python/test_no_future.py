"""Changing only a scene's future changes no input, whatever the source, the format and the way to the sample."""

import numpy as np
import pytest
from drives import COLOURS, FRAMES, PRESENT, TRACKS, WRITERS, Drive, origin_of, random_drive, write_drive
from layer_support import AUGMENT, RICH_LAYERS
from support import ZARR, as_numpy, small_config
from vector_support import config_of_both, vector_config

from rasterfeed import AgentDataset, AgentDatasetVectorized, DataLoader, EgoDataset, EgoDatasetVectorized, Rollout
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.random import UniformRandomGenerator

AGENT_ID = 2
SCENE_SPECS = {
    "scene": {"time": {"past": 0.6, "future": 0.5}, "agents": {"count": 5}, "map": {"count": 8}},
    "scene between frames": {
        "frame": "ego",
        "time": {"past": 0.35, "future": 0.35, "step": 0.07},
        "agents": {"count": 9, "order": "source"},
        "map": {"count": 16, "resample": None, "radius": 30},
    },
}
TARGETS = {
    "raster and vectors": {"target_positions", "target_image"},
    "mtr": {"center_gt_trajs"},
    **dict.fromkeys(SCENE_SPECS, {"future_positions"}),
}


def with_other_future(drive, other):
    """It is also shorter, and lacks the tracks and the lights that appear only in the future."""
    future = np.s_[PRESENT + 1 : FRAMES - 5]

    def joined(name):
        return np.concatenate([getattr(drive, name)[:, : PRESENT + 1], getattr(other, name)[:, future]], axis=1)

    tracks = [joined(name)[:-1] for name in ("positions", "yaws", "extents", "valid", "velocities")]
    changed = Drive(drive.seconds[: FRAMES - 5], *tracks, joined("lights"), PRESENT)
    changed.lights[-1] = 0
    return changed


@pytest.fixture(scope="module", params=WRITERS)
def pair(request, town, tmp_path_factory):
    """The kind of source, a drive, and the files of that drive and of one that has only its past."""
    seed, folder, origin = list(WRITERS).index(request.param), tmp_path_factory.mktemp(request.param), origin_of(town)
    drive = random_drive(seed, origin)
    drives = drive, with_other_future(drive, random_drive(seed + 100, origin))
    return (
        request.param,
        drive,
        [write_drive(request.param, one, folder / str(n), town) for n, one in enumerate(drives)],
    )


def config_of(form, has_attributes=False):
    if form == "mtr":
        sizes = {"HISTORY_NUM_FRAMES": 6, "FUTURE_NUM_FRAMES": 5, "NUM_OF_SRC_POLYLINES": 8, "MAX_OBJECTS": TRACKS}
        return {"DATA_CONFIG": sizes}
    if form in SCENE_SPECS:
        attributes = {"state": {"risk": "float32"}} if has_attributes else {}
        extra_keys = ["past_z", "past_sizes", "past_has_velocity", "map_has_stop_sign"]
        return {"scene": {**SCENE_SPECS[form], "route": True, "attributes": attributes, "extra_keys": extra_keys}}
    config = {**config_of_both(), "sample_params": {"inputs": ["raster", "vectors"]}}
    config["raster_params"]["layers"] = [
        *(layer for layer in RICH_LAYERS if has_attributes or "attribute" not in str(layer)),
        {"red_light": 255, "yellow_light": 170, "green_light": 85},
        {"agents.past": {"by": "speed"}},
        "route",
    ]
    if has_attributes:
        config["sample_params"]["attributes"] = {"state": {"risk": "float32"}}
    return config


def agents_of(config, source):
    """Only the one agent at the present frame."""
    dataset = AgentDataset(config, *source, min_frame_history=0, min_frame_future=0)
    info = dataset.sample_info()
    wanted = np.flatnonzero((info["frame_index"] == PRESENT) & (info["track_id"] == AGENT_ID))
    return AgentDataset(config, *source, min_frame_history=0, min_frame_future=0, indices=wanted)


# Each of these gives pairs of a sample's roles and its values.
def from_dataset(config, source, _):
    for dataset in EgoDataset(config, *source, indices=[PRESENT]), agents_of(config, source):
        with dataset:
            yield dataset.roles, dataset[0]


def from_loader(config, source, _):
    augment = {**AUGMENT, "drop_agents": 0.2, "drop_history": 0.5}
    for dataset in EgoDataset(config, *source, indices=[PRESENT]), agents_of(config, source):
        options = {"keys": list(dataset.roles), "augment": augment, "seed": 1, "num_workers": 1}
        with DataLoader(dataset, sampler=[0] * 4, batch_size=4, **options) as loader:
            yield dataset.roles, next(iter(loader))


def from_rollout(config, source, drive):
    egos, agents = EgoDataset(config, *source), agents_of(config, source)
    with Rollout(egos, num_workers=1) as rollout:
        rollout.reset(0, 0)
        rollout.set_ego(0, PRESENT - 1, drive.positions[0, PRESENT - 1] + 1, 0.5)
        yield egos.roles, rollout.draw(0, PRESENT)
        yield agents.roles, rollout.draw(0, PRESENT, [EGO, AGENT_ID])


def from_environment(config, source, _):
    pytest.importorskip("gymnasium")
    from rasterfeed.environment.envs.l5_env import L5Env, SimulationConfigGym

    dataset = EgoDataset(config, *source)
    settings = SimulationConfigGym(num_simulation_steps=PRESENT + 3)
    env = L5Env(dataset=dataset, sim_cfg=settings, randomize_start=False, rescale_action=False)
    first, info = env.reset(seed=0)
    steps = range(PRESENT - 1 - info["start_frame"])
    observations = [first, *(env.step(np.float32([0.7, 0.1, 0.05]))[0] for _ in steps)]
    env.close()
    for observation in observations:
        assert {dataset.roles[key] for key in observation} - {"goal"} == {"input"}
        yield dataset.roles, observation


def assert_same_inputs(first, second):
    """Returns the keys that differ."""
    differing = set()
    for (roles, one), (_, other) in zip(first, second, strict=True):
        changed = {key for key in one if as_numpy(one[key]).tobytes() != as_numpy(other[key]).tobytes()}
        assert not {key for key in changed if roles[key] == "input"}
        differing |= changed
    return differing


@pytest.mark.parametrize("form", TARGETS)
@pytest.mark.parametrize("samples_from", [from_dataset, from_loader, from_rollout, from_environment])
def test_another_future_changes_no_input(pair, form, samples_from):
    kind, drive, sources = pair
    config = config_of(form, has_attributes=kind == "logs")
    differing = assert_same_inputs(*([*samples_from(config, source, drive)] for source in sources))
    if samples_from is not from_environment:
        assert differing >= TARGETS[form]


@pytest.mark.parametrize("form", TARGETS)
def test_a_live_sample_knows_nothing_of_the_future_of_the_scene_whose_map_it_takes(pair, form):
    kind, drive, sources = pair

    def frame_at(frame):
        rows = np.flatnonzero(drive.valid[:, frame])
        lights = {lane: COLOURS[colour] for lane, colour in enumerate(drive.lights[:, frame]) if colour}
        return Frame(
            np.where(rows == 0, EGO, rows + 1),
            np.c_[drive.positions[rows, frame], np.zeros(len(rows))],
            *(values[rows, frame] for values in (drive.yaws, drive.extents)),
            velocities=drive.velocities[rows, frame],
            lights=() if kind in ("lyft", "argoverse") else lights,
            timestamp=int(drive.nanoseconds[frame]),
            routes={EGO: [], AGENT_ID: []},
        )

    frames = [frame_at(frame) for frame in range(PRESENT + 1)]
    datasets = [agents_of(config_of(form), source) for source in sources]
    batches = [[(dataset.roles, LiveSampler(dataset).batch(frames, [EGO, AGENT_ID]))] for dataset in datasets]
    assert not assert_same_inputs(*batches)


def test_speed_is_a_target_around_the_ego_and_comes_from_the_past_around_an_agent(town):
    egos, agents = (kind(vector_config(), ZARR, town) for kind in (EgoDatasetVectorized, AgentDatasetVectorized))
    assert (egos.roles["speed"], agents.roles["speed"]) == ("target", "input")
    for dataset, step in (egos, "target_velocities"), (agents, "history_velocities"):
        batch = next(
            iter(DataLoader(dataset, 64, shuffle=True, seed=0, numpy=True, num_workers=1, keys=["speed", step]))
        )
        np.testing.assert_allclose(batch["speed"], np.linalg.norm(batch[step][:, 0], axis=1), atol=1e-5)
        assert batch["speed"].max() > 5


def test_a_lane_has_a_light_only_once_a_signal_for_it_has_been_seen(town, tmp_path):
    drive = random_drive(0, origin_of(town))
    drive.lights = np.zeros((1, FRAMES), int)
    drive.lights[0, 5:7] = COLOURS.index("red")
    dataset = EgoDatasetVectorized(vector_config(), *write_drive("logs", drive, tmp_path / "drive", town))
    no_light, red, unknown = 4, 3, 0
    lights = [sample["lanes_mid"][0, 0, 2] for sample in dataset.__getitems__(range(3, 10))]
    assert lights == [no_light, no_light, red, red, unknown, unknown, unknown]


def test_a_batch_has_the_roles_that_its_dataset_names(town):
    dataset = EgoDataset(small_config(layers=["lane_area", "agents.future"]), ZARR, town)
    wanted = {"image": "input", "curr_speed": "input", "target_image": "target", "world_from_agent": "identity"}
    assert wanted.items() <= dataset.roles.items() and set(dataset[0]) < set(dataset.roles)


def test_a_perturbation_does_not_tell_that_the_scene_ends(town, tmp_path):
    source = write_drive("logs", random_drive(0, origin_of(town)), tmp_path / "drive", town)
    ahead = AckermanPerturbation(UniformRandomGenerator([0, 2, 0], [0, 2, 0]), 1)
    with (
        EgoDataset(small_config(), *source) as plain,
        EgoDataset(small_config(), *source, perturbation=ahead) as perturbed,
    ):
        for one, moved in zip(plain.__getitems__(range(FRAMES)), perturbed.__getitems__(range(FRAMES))):
            np.testing.assert_allclose(np.linalg.norm(moved["centroid"] - one["centroid"]), 2, atol=1e-3)
            assert moved["target_availabilities"].tolist() == one["target_availabilities"].tolist()
