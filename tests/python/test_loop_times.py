"""Closed loops take their times from the timestamps, whatever the config's step_time is."""

import numpy as np
import pytest
from sources import write_logs
from streets import Steady
from support import small_config

from rasterfeed import EgoDataset
from rasterfeed.logs import Scene, Track

pytest.importorskip("torch")
pytest.importorskip("gymnasium")
from rasterfeed.cle.metrics import SimulatedVsRecordedEgoSpeedMetric  # noqa: E402
from rasterfeed.environment.envs.l5_env import L5Env, SimulationConfigGym  # noqa: E402
from rasterfeed.environment.envs.l5_vector_env import L5VectorEnv  # noqa: E402
from rasterfeed.simulation.dataset import SimulationConfig  # noqa: E402
from rasterfeed.simulation.unroll import ClosedLoopSimulator, TrajectoryStateIndices  # noqa: E402

SPEED = 8
STEPS = np.arange(8)
SECONDS = [STEPS / 2, STEPS / 10, STEPS / 20, np.delete(np.arange(11), [1, 4, 5]) / 10]


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    def drive(number, seconds):
        ego = Track("ego", "car", np.outer(seconds, [SPEED, 0]), 0 * seconds, (4, 2, 1.5))
        return Scene(number, np.round(seconds * 1e9).astype(np.int64), [ego], ego="ego")

    path = write_logs(tmp_path_factory.mktemp("logs") / "a", *map(drive, range(len(SECONDS)), SECONDS))
    return EgoDataset(small_config(), path)


def test_outputs_and_metrics_have_the_recorded_times(drives):
    with ClosedLoopSimulator(SimulationConfig(use_agents_gt=True), drives, "cpu", Steady(0), num_workers=1) as loop:
        outputs = loop.unroll(range(len(SECONDS)))
    assert [output.step_time for output in outputs] == [0.5, 0.1, 0.05, 0.1]
    for output, seconds in zip(outputs, SECONDS):
        for states in output.simulated_ego_states, output.build_trajectory_states(output.recorded_ego):
            np.testing.assert_allclose(states[:, TrajectoryStateIndices.TIME], seconds, rtol=1e-6)
        np.testing.assert_allclose(SimulatedVsRecordedEgoSpeedMetric().compute(output), -SPEED, rtol=1e-5)


@pytest.mark.parametrize("use_kinematic", [False, True])
def test_an_action_means_the_same_rates_at_any_frame_rate(drives, use_kinematic):
    rates = []

    def reward(step):
        moves = step.poses - step.previous_poses
        seconds = np.array([np.diff(SECONDS[scene])[frame - 1] for scene, frame in zip(step.scene_ids, step.frames)])
        rates.append((np.hypot(moves[:, 0], moves[:, 1]) / seconds, np.degrees(moves[:, 2]) / seconds))
        return 0

    settings = SimulationConfigGym(num_simulation_steps=len(STEPS))
    options = {"dataset": drives, "sim_cfg": settings, "use_kinematic": use_kinematic, "reward": reward}
    envs = L5VectorEnv(len(SECONDS), num_workers=1, **options)
    envs.reset(options={"scene_id": range(len(SECONDS))})
    for frame in STEPS[2:]:
        envs.step(np.tile([0.5, 0.9, 0] if use_kinematic else [0.25, 0, 0.5], (len(SECONDS), 1)))
        elapsed = np.array([seconds[frame] - seconds[1] for seconds in SECONDS])
        np.testing.assert_allclose(rates[-1][0], SPEED + 0.9 * 60 * elapsed if use_kinematic else 10)
        np.testing.assert_allclose(rates[-1][1], 22.5)


def test_a_kinematic_ego_that_keeps_its_speed_follows_the_recording(drives):
    settings = SimulationConfigGym(num_simulation_steps=len(STEPS))
    options = {"dataset": drives, "sim_cfg": settings, "use_kinematic": True, "num_workers": 1}
    envs, env = L5VectorEnv(len(SECONDS), **options), L5Env(**options)
    envs.reset(options={"scene_id": range(len(SECONDS))})
    env.reset(options={"scene_id": len(SECONDS) - 1})
    for _ in STEPS[2:]:
        rewards = [*envs.step(np.zeros((len(SECONDS), 3)))[1], env.step(np.zeros(3))[1]]
        np.testing.assert_allclose(rewards, 0, atol=1e-4)
