import pickle

import numpy as np
import pytest
from support import ZARR, assert_same, run_python, small_config

from rasterfeed import DataLoader, EgoDataset
from rasterfeed.data import FRAME_DTYPE
from rasterfeed.geometry import transform_points
from rasterfeed.kinematic import AckermanPerturbation, Perturbation, fit_ackerman_model_exact
from rasterfeed.random import (
    GaussianRandomGenerator,
    LambdaRandomGenerator,
    ReplayRandomGenerator,
    UniformRandomGenerator,
)

KEYS = ["image", "centroid", "yaw", "target_positions", "world_from_agent", "agent_from_world"]


def perturbed(town, generator, chance=1.0, count=200, **options):
    perturbation = generator and AckermanPerturbation(generator, chance, **options)
    return EgoDataset(small_config(), ZARR, town, indices=range(count), perturbation=perturbation)


def gaussian():
    return GaussianRandomGenerator([0.5, 0, 0], [1, 2, 0.1])


def epoch_of(loader):
    batches = list(loader)
    return {key: np.concatenate([np.asarray(batch[key]) for batch in batches]) for key in batches[0]}


def load(dataset, **options):
    return DataLoader(dataset, 50, **{"keys": KEYS, "num_workers": 1, "seed": 0, **options})


def offsets_between(moved, recorded):
    ahead, left = transform_points(moved["centroid"][:, None], recorded["agent_from_world"])[:, 0].T
    return np.column_stack([left, ahead, (moved["yaw"] - recorded["yaw"] + np.pi) % (2 * np.pi) - np.pi])


@pytest.fixture(scope="module")
def recorded(town):
    return epoch_of(load(perturbed(town, None)))


@pytest.mark.parametrize("case", ["perturbed", "from_arrays"])
def test_l5kits_cases_agree(shared, torch, case):
    run_python("-B", shared / "tools/l5kit_cases.py", "check", case)


def test_offsets_have_their_generators_distribution(town, recorded):
    offsets = offsets_between(epoch_of(load(perturbed(town, gaussian()))), recorded)
    assert (offsets.mean(0) - [0.5, 0, 0]) / [1, 2, 0.1] == pytest.approx(0, abs=0.25)
    assert offsets.std(0) == pytest.approx([1, 2, 0.1], rel=0.2)
    assert np.corrcoef(offsets.T) == pytest.approx(np.eye(3), abs=0.25)
    low, high = [-1, 2, -0.2], [0, 4, 0.3]
    offsets = offsets_between(epoch_of(load(perturbed(town, UniformRandomGenerator(low, high)))), recorded)
    assert offsets.min(0) == pytest.approx(low, abs=0.06)
    assert offsets.max(0) == pytest.approx(high, abs=0.06)


def test_seed_epoch_and_position_decide_and_a_resume_repeats(town):
    dataset = perturbed(town, gaussian(), 0.7)
    options = {"shuffle": True, "augment": {"mirror": 0.5, "rotate": 9}}
    loader = load(dataset, **options)
    first = epoch_of(loader)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), epoch_of(batches)
    resumed = load(pickle.loads(pickle.dumps(dataset)), num_workers=2, **options)
    resumed.load_state_dict(state)
    assert_same(epoch_of(resumed), rest)
    assert_same(epoch_of(load(dataset, renderer="gl", **options)), first)
    in_order = load(dataset)
    assert (epoch_of(in_order)["yaw"] != epoch_of(in_order)["yaw"]).mean() > 0.8


def test_the_chance_may_change_between_epochs_and_each_part_of_a_join_has_its_own(town, recorded):
    dataset = perturbed(town, gaussian())
    loader = load(dataset + perturbed(town, None), prefetch_factor=1)
    for chance in (1, 0.3, 0):
        dataset.perturbation.perturb_prob = chance
        batches = iter(loader)
        yaws = [next(batches)["yaw"]]
        dataset.perturbation.perturb_prob = 0.9
        moved = np.concatenate([*yaws, epoch_of(batches)["yaw"]]).reshape(2, -1) != recorded["yaw"]
        assert moved.mean(1) == pytest.approx([chance, 0], abs=0.1 if 0 < chance < 1 else 0)


def test_augmentation_leaves_the_perturbed_path_where_it_is_in_the_world(town):
    dataset = perturbed(town, gaussian())
    plain, changed = (epoch_of(load(dataset, augment=augment)) for augment in (None, {"mirror": 0.5, "scale": 0.3}))
    paths = [transform_points(batch["target_positions"], batch["world_from_agent"]) for batch in (plain, changed)]
    assert (plain["image"] != changed["image"]).any()
    np.testing.assert_allclose(*paths, atol=1e-3)


def test_replayed_offsets_come_in_order_and_their_end_in_its_turn(town, recorded):
    offsets = np.random.default_rng(0).uniform(-1, 1, (170, 3))
    batches = iter(load(perturbed(town, ReplayRandomGenerator(offsets))))
    moved = epoch_of(next(batches) for _ in range(3))
    first = {key: values[:150] for key, values in recorded.items()}
    np.testing.assert_allclose(offsets_between(moved, first), offsets[:150], atol=1e-3)
    with pytest.raises(IndexError, match="all 170 replayed values are used up"):
        next(batches)


def test_an_epoch_goes_on_with_the_generator_that_it_began_with(town, recorded):
    dataset = perturbed(town, LambdaRandomGenerator(lambda: [1, 0, 0]))
    batches = iter(load(dataset, prefetch_factor=1))
    first = next(batches)
    dataset.perturbation.random_offset_generator = LambdaRandomGenerator(lambda: [-2, 0, 0])
    next_epoch = epoch_of(load(dataset))
    assert offsets_between(epoch_of([first, *batches]), recorded)[:, 0] == pytest.approx(1, abs=1e-3)
    assert offsets_between(next_epoch, recorded)[:, 0] == pytest.approx(-2, abs=1e-3)


def test_a_resume_that_cannot_repeat_the_offsets_says_so(town):
    dataset = perturbed(town, ReplayRandomGenerator(np.zeros((200, 3))))
    loader = load(dataset)
    next(iter(loader))
    with pytest.raises(ValueError, match="replays the remaining values"):
        loader.load_state_dict(loader.state_dict())
    dataset.perturbation.random_offset_generator = lambda: np.random.rand(3)
    with pytest.warns(UserWarning, match="the resumed run gets other offsets"):
        loader.load_state_dict(loader.state_dict())


@pytest.mark.parametrize("resumes", [False, True])
def test_a_late_perturbation_follows_torchs_seed(torch, town, resumes):
    def yaws(seed, is_late):
        torch.manual_seed(seed)
        dataset = perturbed(town, None, count=8)
        loader = load(dataset, seed=None, keys=["yaw"])
        if is_late:
            list(loader)
            if resumes:
                state, loader = loader.state_dict(), load(dataset, seed=None, keys=["yaw"])
                loader.load_state_dict(state)
        else:
            loader.set_epoch(1)
        dataset.perturbation = AckermanPerturbation(gaussian(), 1)
        return epoch_of(loader)["yaw"].tolist()

    assert yaws(1, is_late=False) == yaws(1, is_late=True) != yaws(2, is_late=True)


def test_a_worker_init_fn_is_refused_where_it_was_meant_for_the_generator(town):
    dataset = perturbed(town, gaussian(), count=8)
    loader = load(dataset, worker_init_fn=np.random.seed)
    assert len(list(loader)) == 1
    dataset.perturbation.random_offset_generator = lambda: np.random.rand(3)
    with pytest.raises(ValueError, match="leave out worker_init_fn"):
        list(loader)


def test_every_source_is_perturbed_alike_and_only_lyfts_scenes_end_unperturbed(source):
    config = small_config({"future_num_frames": 8})
    plain = EgoDataset(config, *source)
    moved = EgoDataset(config, *source, perturbation=AckermanPerturbation(lambda: (1, 0, 0), 1))
    before, after = plain[1], moved[1]
    frames = np.zeros(9, FRAME_DTYPE)
    frames["ego_translation"][1:, :2] = before["target_positions"]
    yaws = np.append(0, before["target_yaws"])
    frames["ego_rotation"][:, 0, 0], frames["ego_rotation"][:, 1, 0] = np.cos(yaws), np.sin(yaws)
    _, future = moved.perturbation.perturb(frames[:1], frames[1:])
    path = np.vstack([(0, 0), after["target_positions"]])
    path = transform_points(path, before["agent_from_world"] @ after["world_from_agent"])
    np.testing.assert_allclose(path, np.vstack([(0, 1), future["ego_translation"][:, :2]]), atol=2e-3)
    last = plain.get_scene_indices(0)[-8]
    shift = np.linalg.norm(moved[last]["centroid"] - plain[last]["centroid"])
    assert shift == pytest.approx(0 if source[0] == ZARR else 1, abs=1e-3)


def test_a_short_future_takes_only_the_longitudinal_offset(town, recorded):
    dataset = perturbed(town, LambdaRandomGenerator(lambda: np.array([1, 2, 0.3])), min_displacement=1e3)
    np.testing.assert_allclose(offsets_between(epoch_of(load(dataset)), recorded), [[0, 2, 0]] * 200, atol=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_no_control_of_a_fit_can_be_bettered(seed):
    random = np.random.default_rng(seed)
    steps = random.integers(1, 40)
    start, weights = (
        [*random.normal(size=2), random.normal() / 3, random.uniform(0, 2)],
        random.uniform(0, 2, (4, steps)),
    )
    goals = np.array([np.arange(1, steps + 1) * start[3], *np.zeros((2, steps)), np.full(steps, start[3])])

    def drive(controls):
        yaw, speed = start[2] + controls[0].cumsum(), start[3] + controls[1].cumsum()
        x, y = start[0] + (np.cos(yaw) * speed).cumsum(), start[1] + (np.sin(yaw) * speed).cumsum()
        return np.array([x, y, yaw, speed])

    def cost(controls):
        return ((weights * (drive(controls) - goals)) ** 2).sum() + 25 * (controls**2).sum()

    *path, acceleration, steer = fit_ackerman_model_exact(*start, *goals, *weights)
    best, limits = np.array([steer, acceleration]), np.array([[np.pi / 40], [0.3]])
    np.testing.assert_allclose(path, drive(best), atol=1e-9)
    assert (np.abs(best) <= limits).all()
    for nudge in np.eye(best.size).reshape(-1, *best.shape) * 1e-3:
        assert min(cost((best + sign * nudge).clip(-limits, limits)) for sign in (1, -1)) > cost(best) * (1 - 1e-6)


def test_bad_perturbations_are_refused(town):
    class Own(Perturbation):
        def perturb(self, history_frames, future_frames):
            return history_frames, future_frames

    with pytest.raises(TypeError, match="renderers run no Python"):
        EgoDataset(small_config(), ZARR, town, perturbation=Own())
    with pytest.raises(ValueError, match="perturb_prob is 50"):
        perturbed(town, gaussian(), 50)
    with pytest.raises(ValueError, match="mean is .*three finite numbers"):
        perturbed(town, GaussianRandomGenerator([0, 0], 1))[0]
    with pytest.raises(ValueError, match="generator raised .*nan"):
        perturbed(town, lambda: (np.nan, 0, 0))[0]
    with pytest.raises(ValueError, match="gave the offset .*at most 10000"):
        perturbed(town, lambda: (1e30, 0, 0))[0]
    with pytest.raises(ValueError, match="future_num_frames is 0"):
        EgoDataset(
            small_config({"future_num_frames": 0}), ZARR, town, perturbation=AckermanPerturbation(gaussian(), 1)
        )[0]
