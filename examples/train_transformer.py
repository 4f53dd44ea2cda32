"""Trains a small transformer on scene samples, with one field of its own, and scores it on scenes that it did not see.

    rasterfeed demo --steps 0 --out town
    python train_transformer.py town/scenes/town.zarr
    python train_transformer.py waymo/training av2/train --validation waymo/validation av2/val --width 256

It needs torch. Without --validation, every fifth scene is held out.
"""

from __future__ import annotations

import argparse

import numpy as np
import torch
from torch import nn

import rasterfeed
from rasterfeed.evaluation import Predictions

# Times are seconds, so this one spec serves sources of any frame rate.
SPEC = {
    "time": {"past": 1.0, "future": 6.0, "step": 0.2},
    "agents": {"count": 16},
    "map": {"resample": 3.0, "points": 8, "count": 48, "links": False},
}
PAST_STEPS, FUTURE_STEPS, POINTS, MODES = 6, 30, 8, 6
METRES = 20  # Positions and speeds are divided by this, which brings them near 1.
Batch = dict[str, torch.Tensor]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("training", nargs="+", help="the paths of any datasets")
    parser.add_argument("--validation", nargs="+")
    parser.add_argument("--width", type=int, default=64, help="the features of a token, as a multiple of 16")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def with_closing_speeds(sample: dict) -> dict:
    """Adds how fast each agent nears the subject. The loader runs this in its worker processes."""
    positions, velocities = sample["past_positions"][:, -1], sample["past_velocities"][:, -1]
    towards_subject = -positions / np.maximum(np.linalg.norm(positions, axis=1, keepdims=True), 0.1)
    speeds = ((velocities - velocities[0]) * towards_subject).sum(axis=1)
    return {**sample, "agent_closing_speeds": speeds * sample["past_valid"][:, -1]}


def straight_on(batch: Batch) -> torch.Tensor:
    """Where the subject would be if it kept its velocity, as one mode."""
    return batch["past_velocities"][:, None, None, 0, -1] * batch["future_times"][:, None, :, None]


class Predictor(nn.Module):
    """Each agent and each polyline is a token. The subject's token, which is the first, gives the modes."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def two_layers(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(inputs, 2 * width), nn.ReLU(), nn.Linear(2 * width, outputs))

        names = rasterfeed.SceneDataset.names
        self.agents = two_layers(5 * PAST_STEPS + 1, width)
        self.polylines = two_layers(3 * POINTS, width)
        self.meanings = nn.ModuleDict(
            {key: nn.Embedding(len(names[key]), width) for key in ("classes", "map_kinds", "map_lights")}
        )
        layer = nn.TransformerEncoderLayer(width, width // 16, 2 * width, dropout=0, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = two_layers(width, MODES * (2 * FUTURE_STEPS + 1))

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        states = [batch["past_positions"] / METRES, batch["past_velocities"] / METRES, batch["past_valid"][..., None]]
        agents = torch.cat([torch.cat(states, 3).flatten(2), batch["agent_closing_speeds"][..., None] / METRES], 2)
        agents = self.agents(agents) + self.meanings["classes"](batch["classes"])

        polylines = self.polylines(
            torch.cat([batch["map_points"] / METRES, batch["map_valid"][..., None]], 3).flatten(2)
        )
        polylines = polylines + self.meanings["map_kinds"](batch["map_kinds"])
        polylines = polylines + self.meanings["map_lights"](batch["map_lights"][:, :, -1].long())

        padding = ~torch.cat([batch["agent_valid"], batch["map_valid"][:, :, 0]], 1)
        subject = self.encoder(torch.cat([agents, polylines], 1), src_key_padding_mask=padding)[:, 0]
        outputs = self.head(subject).unflatten(1, (MODES, -1))
        return straight_on(batch) + outputs[:, :, 1:].unflatten(2, (-1, 2)).cumsum(2), outputs[:, :, 0]


def loss_of(modes: torch.Tensor, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Only the best mode learns the path, and the logits learn which one that is."""
    known = batch["future_valid"][:, None, 0]
    errors = (modes - batch["future_positions"][:, None, 0]).abs().sum(3)
    best = ((errors * known).sum(2) / known.sum(2).clamp(min=1)).min(1)
    return (
        (best.values + nn.functional.cross_entropy(logits, best.indices, reduction="none")) * known.any(2)[:, 0]
    ).mean()


def open_splits(args: argparse.Namespace) -> tuple[rasterfeed.SceneDataset, rasterfeed.SceneDataset]:
    if args.validation:
        return rasterfeed.SceneDataset(args.training, SPEC), rasterfeed.SceneDataset(
            args.validation, SPEC, every_nth_frame=10
        )
    held_out = rasterfeed.SceneDataset(args.training, SPEC).sample_info()["scene_index"] % 5 == 0
    if held_out.all():
        raise SystemExit("there is only one scene in each source, so none can be held out; give --validation")
    training, validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    validation = validation[:: len(validation) // 2000 + 1]
    return rasterfeed.SceneDataset(args.training, SPEC, indices=training), rasterfeed.SceneDataset(
        args.training, SPEC, indices=validation
    )


def train(dataset: rasterfeed.SceneDataset, args: argparse.Namespace, device: str) -> Predictor:
    torch.manual_seed(args.seed)
    model = Predictor(args.width).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.128 / args.width, total_steps=args.steps)
    samples = dataset.map(with_closing_speeds)
    with rasterfeed.DataLoader(samples, args.batch_size, shuffle=True, seed=args.seed, device=device) as loader:
        while schedule.last_epoch < args.steps:
            for batch, _ in zip(loader, range(args.steps - schedule.last_epoch)):
                optimizer.zero_grad()
                loss_of(*model(batch), batch).backward()
                optimizer.step()
                schedule.step()
    return model.eval()


@torch.no_grad()
def score(model: Predictor, dataset: rasterfeed.SceneDataset, device: str) -> dict[str, Predictions]:
    # The spec's 6 s in steps of 0.2 s are no benchmark's own, so these are the field's usual metrics.
    predictions = {name: Predictions(dataset, official=False) for name in ("straight on", "transformer")}
    with rasterfeed.DataLoader(dataset.map(with_closing_speeds), 256, device=device) as loader:
        for batch in loader:
            modes, logits = model(batch)
            predictions["transformer"].add(batch, modes, logits.softmax(1))
            predictions["straight on"].add(batch, straight_on(batch), torch.ones(len(modes), 1))
    return predictions


def main() -> None:
    args = parse_arguments()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    training, validation = open_splits(args)
    paths = args.validation or args.training
    for name, predictions in score(train(training, args, device), validation, device).items():
        for source, scores in predictions.score(by="source").items():
            print(f"{name} on {paths[source]}:", ", ".join(f"{key} {value:.2f}" for key, value in scores.items()))


if __name__ == "__main__":
    main()
