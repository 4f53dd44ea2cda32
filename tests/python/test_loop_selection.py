"""Closed loops drive only in the scenes and frames that their dataset selects."""

from types import SimpleNamespace

import numpy as np
import pytest
from streets import FRAMES, write_streets
from support import small_config

from rasterfeed import AgentDataset, EgoDataset, Rollout

torch = pytest.importorskip("torch")
pytest.importorskip("gymnasium")
from torch.utils.data import Subset  # noqa: E402

from rasterfeed.environment.envs.l5_env import L5Env, SimulationConfigGym  # noqa: E402
from rasterfeed.environment.envs.l5_vector_env import L5VectorEnv  # noqa: E402
from rasterfeed.simulation.dataset import SimulationConfig  # noqa: E402
from rasterfeed.simulation.unroll import ClosedLoopSimulator  # noqa: E402

SCENES = 5
SCENE, FRAME = np.divmod(np.arange(SCENES * FRAMES), FRAMES)
SHORT = {"sim_cfg": SimulationConfigGym(num_simulation_steps=4), "observation_keys": ["yaw"], "num_workers": 1}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_streets(tmp_path_factory.mktemp("logs") / "a", *[{}] * SCENES)


@pytest.fixture(scope="module")
def part(path):
    whole = EgoDataset(small_config(), path)
    return lambda is_chosen: Subset(whole, np.random.default_rng(0).permutation(np.flatnonzero(is_chosen)))


def stretches(dataset):
    found = Rollout(dataset).stretches()
    return list(zip(*(found[key].tolist() for key in ("scene", "first_frame", "end_frame"))))


@pytest.mark.parametrize(
    "is_chosen, frames",
    [
        (FRAME >= 0, [(0, FRAMES)]),
        (FRAME < 12, [(0, 12)]),
        ((FRAME < 6) | (FRAME >= 10), [(0, 6), (10, FRAMES)]),
        (FRAME % 3 == 1, [(0, FRAMES)]),
        ((FRAME % 3 == 1) & (FRAME < 12), [(0, 11)]),
        (FRAME == 7, [(0, FRAMES)]),
    ],
)
def test_indices_select_runs_of_frames_unless_they_only_thin(part, is_chosen, frames):
    wanted = [(scene, *run) for scene in (1, 4) for run in frames]
    assert stretches(part(is_chosen & np.isin(SCENE, [1, 4]))) == wanted


def test_only_indices_masks_and_chops_hold_frames_out(path):
    def of(kind, **selection):
        return [frames for scene, *frames in stretches(kind(small_config(), path, **selection)) if scene == 0]

    assert of(AgentDataset) == of(EgoDataset, every_nth_frame=6) == [[0, FRAMES]]
    assert of(AgentDataset, indices=range(2 * 9)) == [[0, FRAMES]]  # Two cars have samples in the frames 10 to 18.
    assert of(EgoDataset, every_nth_frame=4, indices=[2, 3, 4]) == [[8, FRAMES]]
    assert of(AgentDataset, agents_mask=FRAME.repeat(2) >= 5) == [[5, FRAMES]]
    assert of(AgentDataset, chop=8) == [[0, 8]]


def test_a_rollout_refuses_what_is_held_out(part):
    rollout = Rollout(part((SCENE == 1) & (FRAME < 12)) + part(SCENE == 3))
    rollout.reset([0, 1], [1, 3])
    assert rollout.ego(1, FRAMES - 1)["position"].tolist() == [[FRAMES - 1, 0]]
    with pytest.raises(IndexError, match="only the steps from 0 to 11"):
        rollout.ego(0, 12)
    with pytest.raises(ValueError, match="no sample in scene 2"):
        rollout.reset(0, 2)
    with pytest.raises(ValueError, match="selects those from 0 up to 12"):
        rollout.reset(0, 1, 4, 13)


def test_the_simulator_stays_within_the_selection(part):
    settings = SimulationConfig(use_ego_gt=True, use_agents_gt=True)
    simulator = ClosedLoopSimulator(settings, part(np.arange(len(SCENE)) >= 3 * FRAMES + 14), "cpu")
    late, whole = simulator.unroll([3, 4])
    assert late.recorded_ego_states[:, 0].tolist() == [*range(14, 20)] and late.recorded_ego["timestamp"][0] == 14e8
    assert whole.recorded_ego_states[:, 0].tolist() == [*range(6)]
    with pytest.raises(ValueError, match="does not select scene 2; choose from scenes 3, 4"):
        simulator.unroll([2])
    settings.start_frame_index = 5
    with pytest.raises(ValueError, match="only the frames 14 to 19 of scene 3"):
        simulator.unroll([3])


@pytest.mark.parametrize("train, starts", [(True, {2, 3, 4, 14, 15, 16}), (False, {2})])
def test_environments_stay_within_the_selection(part, train, starts):
    dataset = part(np.isin(SCENE, [1, 3]) & (FRAME >= 2) & ((FRAME < 8) | (FRAME >= 14)))
    envs = L5VectorEnv(100, dataset=dataset, train=train, **SHORT)
    info = envs.reset(seed=0)[1]
    assert set(info["scene_id"]) == {1, 3} and set(info["start_frame"]) == starts
    env = L5Env(dataset=dataset, train=train, reset_scene_id=0, **SHORT)
    assert [env.reset()[1]["scene_id"] for _ in range(3)] == [1, 3, 3]
    for one in env, envs:
        with pytest.raises(ValueError, match="does not select scene 2"):
            one.reset(options={"scene_id": 2})


def test_an_environment_without_a_scene_says_why(path):
    cfg = {**small_config(), "gym_params": {"max_scene_id": 2}}
    for indices, message in (
        (range(2 * FRAMES, 3 * FRAMES), "gym_params.max_scene_id allows none"),
        ([0, 1], "4 frames"),
    ):
        with pytest.raises(ValueError, match=message):
            L5Env(dataset=EgoDataset(cfg, path, indices=indices), **SHORT)


def test_the_callback_scores_the_first_selected_scenes(part):
    pytest.importorskip("stable_baselines3")
    from rasterfeed.environment.callbacks import L5KitEvalCallback
    from rasterfeed.environment.stable_baselines import L5VecEnv

    envs = L5VecEnv(2, dataset=part(SCENE != 1), train=False, return_info=True, **SHORT)
    for episodes, scenes in (3, {0, 2, 3}), (9, {0, 2, 3, 4}):
        callback = L5KitEvalCallback(envs, n_eval_episodes=episodes)
        callback.model = SimpleNamespace(predict=lambda *_, **__: (np.zeros((2, 3)), None))
        callback.evaluate_scenes()
        assert set(callback.metric_set.evaluator.metric_results()) == scenes
