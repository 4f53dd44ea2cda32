"""Trains a small planner with perturbation and one without, and scores both in closed loop on scenes they did not see.

    rasterfeed demo --steps 0 --out town
    python train_planner.py --data town
    python train_planner.py --data lyft --scenes scenes/train.zarr --size 224 --width 64 --steps 50000

It needs torch, and matplotlib for the animations. The last third of the scenes, at most 100, are held out.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

import rasterfeed
from rasterfeed.cle import metrics
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.random import GaussianRandomGenerator
from rasterfeed.simulation.dataset import SimulationConfig
from rasterfeed.simulation.unroll import ClosedLoopSimulator, SimulationOutput
from rasterfeed.visualization import save_animation

FUTURE_STEPS = 12
DRIVE_STEPS = 60


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="default: L5KIT_DATA_FOLDER")
    parser.add_argument("--scenes", default="scenes/town.zarr", help="any dataset's path")
    parser.add_argument("--size", type=int, default=48, help="the image's side, in pixels; it shows 36 m")
    parser.add_argument("--width", type=int, default=16, help="the channels of the first convolution")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("run"), help="for the weights and the animations")
    return parser.parse_args()


def make_config(size: int) -> dict:
    """The planner sees no history. One that sees its own past learns to continue it, and to ignore the road."""
    config = rasterfeed.load_config_data(rasterfeed.configs.config_path("lyft"))
    config["model_params"].update(history_num_frames=0, future_num_frames=FUTURE_STEPS)
    config["raster_params"].update(raster_size=[size, size], pixel_size=[36 / size] * 2, ego_center=[0.25, 0.5])
    return config


class Planner(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for wider in width, 2 * width, 4 * width:
            layers += [nn.Conv2d(channels, wider, 3, stride=2, padding=1), nn.BatchNorm2d(wider), nn.ReLU()]
            channels = wider
        head = [nn.Linear(36 * channels, 8 * width), nn.ReLU(), nn.Linear(8 * width, 3 * FUTURE_STEPS)]
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(6), nn.Flatten(), *head)

    def forward(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        # Summing steps keeps the first one, which the simulator takes, as precise as the later ones.
        poses = self.layers(batch["image"]).reshape(-1, FUTURE_STEPS, 3).cumsum(dim=1)
        return {"positions": poses[..., :2], "yaws": poses[..., 2:] / 10}


def train(dataset: rasterfeed.EgoDataset, args: argparse.Namespace, device: str) -> Planner:
    torch.manual_seed(args.seed)
    model = Planner(dataset.rasterizer.num_channels(), args.width).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=args.steps)
    with rasterfeed.DataLoader(dataset, args.batch_size, shuffle=True, seed=args.seed, device=device) as loader:
        while schedule.last_epoch < args.steps:
            for batch, _ in zip(loader, range(args.steps - schedule.last_epoch)):
                plan = model(batch)
                errors = (plan["positions"] - batch["target_positions"]).abs().sum(dim=2)
                errors = errors + 10 * (plan["yaws"] - batch["target_yaws"]).abs().sum(dim=2)
                optimizer.zero_grad()
                (errors * batch["target_availabilities"]).mean().backward()
                optimizer.step()
                schedule.step()
    return model.eval()


@torch.no_grad()
def drive(model: Planner, dataset: rasterfeed.EgoDataset, scenes: list[int], device: str) -> list[SimulationOutput]:
    """Each scene is driven several times, from starts that are two seconds apart."""
    shortest = min(len(dataset.get_scene_indices(scene)) for scene in scenes)
    settings = SimulationConfig(use_agents_gt=True, num_simulation_steps=min(DRIVE_STEPS, shortest))
    outputs = []
    with ClosedLoopSimulator(settings, dataset, device, model_ego=model) as simulator:
        for start in range(0, shortest - settings.num_simulation_steps + 1, 20):
            settings.start_frame_index = start
            outputs += simulator.unroll(scenes)
    return outputs


def report(name: str, outputs: list[SimulationOutput], paths: dict[int, torch.Tensor]) -> None:
    def worst(metric: metrics.SupportsMetricCompute) -> np.ndarray:
        return np.array([float(metric.compute(output).max()) for output in outputs])

    # The whole recorded path counts, and not only the drive's stretch: a faster ego has not left the path.
    astray = np.array(
        [
            float(torch.cdist(output.simulated_ego_states[:, :2].double(), paths[output.scene_id]).amin(dim=1).max())
            for output in outputs
        ]
    )
    collided = sum(map(worst, (metrics.CollisionFrontMetric(), metrics.CollisionSideMetric()))) > 0
    miles = sum(float(metrics.SimulatedDrivenMilesMetric().compute(output).sum()) for output in outputs)
    print(
        f"{name}: of {len(outputs)} drives of {1609.344 * miles / len(outputs):.0f} m on average, "
        f"{(astray > 2).sum()} left the recorded path by over 2 m (the median drive by {np.median(astray):.2f} m), "
        f"{(worst(metrics.OffRoadMetric()) > 1).sum()} left the road by over 1 m, "
        f"{collided.sum()} hit something with the front or a side, "
        f"and {(worst(metrics.RedLightMetric()) > 0).sum()} ran a red light"
    )


def recorded_paths(dataset: rasterfeed.EgoDataset, scenes: list[int]) -> dict[int, torch.Tensor]:
    with rasterfeed.Rollout(dataset) as rollout:
        rollout.reset(range(len(scenes)), scenes)
        lengths = rollout.scene_lengths()
        return {
            scene: torch.from_numpy(rollout.ego(episode, range(lengths[scene]))["position"])
            for episode, scene in enumerate(scenes)
        }


def main() -> None:
    args = parse_arguments()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if any((args.out / f"{name}.pt").exists() for name in ("plain", "perturbed")):
        raise SystemExit(f"{args.out} has the weights of an earlier run; give another --out, or delete them")
    args.out.mkdir(parents=True, exist_ok=True)
    config = make_config(args.size)
    everything = rasterfeed.EgoDataset(config, args.scenes, args.data)
    scene_of_sample = everything.sample_info()["scene_index"]
    count = int(scene_of_sample.max()) + 1
    if count < 3:
        raise SystemExit(f"{args.scenes} has {count} scenes, and this needs 3")
    unseen = list(range(count - min(count // 3, 100), count))
    paths = recorded_paths(everything, unseen)

    offsets = GaussianRandomGenerator(mean=[0, 0, 0], std=[0.8, 1.0, 0.15])  # Lateral, longitudinal, yaw.
    for name, perturbation in ("plain", None), ("perturbed", AckermanPerturbation(offsets, perturb_prob=0.5)):
        indices = np.flatnonzero(scene_of_sample < unseen[0])
        seen = rasterfeed.EgoDataset(config, args.scenes, args.data, indices=indices, perturbation=perturbation)
        model = train(seen, args, device)
        torch.save(model.state_dict(), args.out / f"{name}.pt")
        outputs = drive(model, everything, unseen, device)
        report(name, outputs, paths)
        save_animation(outputs[0], args.out / f"{name}.gif")


if __name__ == "__main__":
    main()
