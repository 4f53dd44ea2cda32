"""On a GPU, every renderer gives a closed loop the bytes that the cpu renderer gives it on the CPU."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support import ZARR, assert_same, descendants, small_config

from rasterfeed import DataLoader, EgoDataset, Rollout
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.random import GaussianRandomGenerator

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

CONFIG = small_config(raster_size=[112, 96], pixel_size=[0.5, 0.5])
RENDERERS = ["cpu", "gl", "cuda"]


def drive(dataset, kill_at=None, **options):
    """Each pose depends on the last image, so one wrong byte changes all that follows."""
    others, batches = descendants(), []
    with Rollout(dataset, num_workers=2, image_dtype="uint8", **options) as rollout:
        episodes = np.arange(70)
        rollout.reset(episodes, episodes % 2, episodes % 3)
        added = rollout.add_agents(episodes, 0, rollout.ego(episodes, 0)["position"] + 4, 1, (7, 2, 3), "bus")
        for step in range(8):
            own, bus = rollout.draw(episodes, step), rollout.draw(episodes, step, added)
            batches += [own, bus]
            turn = (own["image"].sum((1, 2, 3)) + bus["image"].sum((1, 2, 3))).cpu() % 64 / 64
            rollout.set_ego(episodes, step + 1, own["centroid"] + turn[:, None], own["yaw"] + turn / 4)
            rollout.set_agents(episodes, step + 1, added, bus["centroid"] - turn[:, None], bus["yaw"] - turn)
            if step == 3:
                rollout.keep_agents(5, [added[5]])
            if step == kill_at:
                names = {process: Path(f"/proc/{process}/comm").read_text() for process in descendants() - others}
                os.kill(next(process for process, name in names.items() if "laun" not in name), signal.SIGKILL)
    return batches


@pytest.mark.parametrize("renderer", RENDERERS)
def test_rollouts_equal_the_cpus(source, renderer):
    dataset = EgoDataset(CONFIG, *source)
    on_gpu = drive(dataset, 4 if source[0] == ZARR else None, device="cuda", renderer=renderer)
    assert on_gpu[0]["image"].is_cuda
    for got, want in zip(on_gpu, drive(dataset, renderer="cpu"), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("renderer", RENDERERS)
def test_environments_and_simulators_equal_the_cpus(town, renderer):
    pytest.importorskip("gymnasium")
    from rasterfeed.environment.envs.l5_vector_env import L5VectorEnv
    from rasterfeed.simulation.unroll import ClosedLoopSimulator, SimulationConfig

    def model(batch):
        moves = (batch["image"][:, -3:].sum((2, 3)).cpu() % 64 / 256)[:, None]
        return {"positions": moves[..., :2], "yaws": moves[..., 2:]}

    def run(device, **options):
        dataset, options, trace = EgoDataset(CONFIG, ZARR, town), {"image_dtype": "uint8", **options}, []
        envs = L5VectorEnv(300, dataset=dataset, device=device, max_episode_steps=3, **options)
        observations, _ = envs.reset(seed=0)
        for _ in range(9):
            observations, rewards, *_ = envs.step(observations["image"][:, -3:].sum((2, 3)) % 64 / 64)
            trace.append(rewards.tolist())
        envs.close()
        settings = SimulationConfig(num_simulation_steps=9, distance_th_close=30)
        with ClosedLoopSimulator(settings, dataset, device, model, model, **options) as simulator:
            return trace, [output.simulated_ego_states.tolist() for output in simulator.unroll(range(4))]

    assert run("cuda", renderer=renderer) == run("cpu", num_workers=1)


@pytest.mark.parametrize("renderer", RENDERERS)
def test_perturbed_batches_equal_the_cpus(town, renderer):
    perturbation = AckermanPerturbation(GaussianRandomGenerator(0, [1, 1, 0.3]), 0.7)
    dataset = EgoDataset(CONFIG, ZARR, town, every_nth_frame=4, perturbation=perturbation)
    options = {"batch_size": 64, "seed": 1, "shuffle": True, "augment": {"mirror": 0.5}, "num_workers": 2}
    on_gpu = DataLoader(dataset, device="cuda", renderer=renderer, **options)
    for got, want in zip(on_gpu, DataLoader(dataset, renderer="cpu", **options), strict=True):
        assert_same(got, want)
