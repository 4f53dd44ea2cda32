"""Samples a second of ClosedLoopSimulator with a trivial model, first for the ego alone and then with agents too.

Run it with l5kit's Python and --kit l5kit for the same loops there.
"""

from __future__ import annotations

import argparse
import importlib
import time
from typing import Any

import measure
import torch
import yaml


class Straight(torch.nn.Module):
    samples = 0

    def forward(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        count = len(batch["track_id"])
        self.samples += count
        return {"positions": torch.tensor([0.75, 0]).expand(count, 1, 2), "yaws": torch.zeros(count, 1, 1)}


def open_dataset(args: argparse.Namespace) -> Any:
    if args.kit == "rasterfeed":
        import rasterfeed

        return rasterfeed.EgoDataset(args.config, args.source, args.data)
    from l5kit import data, dataset, rasterization

    with open(args.config) as file:
        config = yaml.safe_load(file)
    manager = data.LocalDataManager(args.data)
    rasterizer = rasterization.build_rasterizer(config, manager)
    return dataset.EgoDataset(config, data.ChunkedDataset(manager.require(args.source)).open(), rasterizer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    measure.add_config_flag(parser)
    parser.add_argument("--data", required=True, help="the dataset's folder")
    parser.add_argument("--source", default="scenes/sample.zarr")
    parser.add_argument("--kit", choices=["rasterfeed", "l5kit"], default="rasterfeed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=240, help="25 is enough for l5kit")
    args = parser.parse_args()
    settings, unroll = (importlib.import_module(f"{args.kit}.simulation.{name}") for name in ("dataset", "unroll"))
    dataset = open_dataset(args)

    for name, scenes, replay in ("the ego", 28, True), ("the ego and agents", 8, False):
        model, config = Straight(), settings.SimulationConfig(use_agents_gt=replay)
        simulator = unroll.ClosedLoopSimulator(config, dataset, torch.device(args.device), model, model)
        runs = []
        for steps in 2, 5, args.steps:
            config.num_simulation_steps, model.samples, start = steps, 0, time.perf_counter()
            simulator.unroll(list(range(scenes)))
            runs.append((model.samples, time.perf_counter() - start))
        # The first run warms up, and the difference of the other two leaves an unroll's fixed cost out.
        (few, short), (many, long) = runs[1:]
        print(f"{name}, {scenes} scenes: {(many - few) / (long - short):,.0f} samples/s")


if __name__ == "__main__":
    main()
