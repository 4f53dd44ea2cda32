"""Trains a network to predict several futures for each agent, scores it, and writes the benchmark's submission file.

    python train_resnet.py --config lyft --data lyft --train scenes/train.zarr --validate scenes/validate.zarr
    python train_resnet.py --config argoverse --train av2/train --validate av2/val --test av2/test
    python train_resnet.py --config waymo --train waymo/training --validate waymo/validation

Without any data, try the generated town:

    rasterfeed demo --steps 0 --out town
    python train_resnet.py --config lyft --data town --train scenes/town.zarr --validate scenes/town.zarr --model small

The submission is for the test split if you give one, and otherwise for the validation split. Waymo's needs
--account-name and --method-name. Where there can be no submission, as for your own logs, the predictions go to
pred.npz. The script needs torch, and torchvision for the ResNets. It also runs under torchrun, and resumes from its
checkpoint on any number of ranks.
"""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn

import rasterfeed
from rasterfeed.evaluation import Predictions

FILE_NAMES = {"lyft": "pred.csv", "argoverse": "submission.parquet", "waymo": "submission.tar.gz"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", required=True, help="lyft, argoverse or waymo for a built-in config, or a file")
    parser.add_argument("--data", help="the folder that holds the splits; default: L5KIT_DATA_FOLDER")
    parser.add_argument("--train", default="scenes/train.zarr", help="any dataset's path")
    parser.add_argument("--validate", default="scenes/validate.zarr")
    parser.add_argument("--test", help="the split to write the submission for")
    parser.add_argument("--mask", help="the mask.npz that names the agents of Lyft's test split")
    parser.add_argument("--joint", action="store_true", help="Argoverse's multi-agent or Waymo's interaction task")
    parser.add_argument("--account-name", default="", help="for Waymo: the email address that you registered")
    parser.add_argument("--method-name", default="", help="for Waymo: the name to show on the leaderboard")
    parser.add_argument("--skip-broken", action="store_true", help="train without broken scenarios and missing shards")
    parser.add_argument("--partial", action="store_true", help="validate on the part of the split that is there")
    parser.add_argument("--model", default="resnet18", choices=["small", "resnet18", "resnet34", "resnet50"])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--validate-every", type=int, default=10_000, metavar="STEPS", help="0 is only at the end")
    parser.add_argument("--batch-size", type=int, default=64, help="for each rank")
    parser.add_argument("--renderer", default="auto", choices=["auto", "cpu", "gl", "cuda"])
    parser.add_argument("--out", type=Path, default=Path("run"), help="for the checkpoint, scores and submission")
    return parser.parse_args()


class Forecaster(nn.Module):
    """Returns futures of shape (batch, modes, steps, 2) in the agent's frame, and logits of shape (batch, modes)."""

    def __init__(self, name: str, channels: int, modes: int, steps: int) -> None:
        super().__init__()
        self.modes = modes
        outputs = modes * (1 + 2 * steps)
        if name == "small":  # It is quick enough to train on a CPU.
            self.network = nn.Sequential(
                *(nn.Conv2d(channels, 16, 4, stride=4), nn.BatchNorm2d(16), nn.ReLU()),
                *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
                *(nn.Conv2d(32, 32, 3, stride=2, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
                *(nn.AdaptiveMaxPool2d(7), nn.Flatten(), nn.Linear(32 * 7 * 7, 256), nn.ReLU()),
                nn.Linear(256, outputs),
            )
        else:
            import torchvision

            self.network = getattr(torchvision.models, name)(num_classes=outputs)
            self.network.conv1 = nn.Conv2d(channels, 64, kernel_size=7, stride=2, padding=3, bias=False)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.autocast(image.device.type, torch.bfloat16, enabled=image.dtype == torch.bfloat16):
            output = self.network(image).float().reshape(len(image), self.modes, -1)
        # The network predicts each step's move, which is near 1 m and so easier to learn than a far position.
        return output[..., 1:].unflatten(2, (-1, 2)).cumsum(dim=2), output[..., 0]


def loss_of(futures: torch.Tensor, logits: torch.Tensor, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """Moves only the mode that is nearest to the truth, and raises its confidence, so that the modes spread out."""
    known = batch["target_availabilities"].unsqueeze(1)
    distances = (futures - batch["target_positions"].unsqueeze(1)).norm(dim=3)
    error, nearest = ((distances * known).sum(dim=2) / known.sum(dim=2).clamp(min=1)).min(dim=1)
    return error.mean() + nn.functional.cross_entropy(logits, nearest)


def train(model: nn.Module, loader: rasterfeed.DataLoader, args: argparse.Namespace, rank: int) -> Iterator[int]:
    """Trains, and yields the step whenever validation is due, including at the end."""
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    checkpoint, step = args.out / "checkpoint.pt", 0
    run = f"--config {Path(args.config).name} --model {args.model}"
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        if saved.get("run", run) != run:
            raise SystemExit(f"{checkpoint} is of a run with {saved['run']}; give another --out, or delete it")
        step = saved["step"]
        if rank == 0:
            print(f"resuming from {checkpoint} at step {step}")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    parallel = nn.parallel.DistributedDataParallel(model) if distributed.is_initialized() else model

    since, samples = time.perf_counter(), 0
    while step < args.steps:
        for batch in loader:
            loss = loss_of(*parallel(batch["image"]), batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            samples += len(batch["image"])
            if rank == 0 and (step % 100 == 0 or step == args.steps):
                print(f"step {step}  loss {loss.item():.3f}  {samples / (time.perf_counter() - since):.0f} samples/s")
                unfinished = checkpoint.with_suffix(".tmp")
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"run": run, "step": step, **states}, unfinished)
                unfinished.replace(checkpoint)
                since, samples = time.perf_counter(), 0
            if step == args.steps:
                break
            if args.validate_every and step % args.validate_every == 0:
                yield step
    yield step


@torch.no_grad()
def predict(model: nn.Module, dataset: rasterfeed.AgentDataset, predictions: Predictions, options: dict) -> None:
    if distributed.is_initialized():  # Each rank's batch norms have seen other samples.
        for buffer in model.buffers():
            distributed.broadcast(buffer, 0)
    model.eval()
    predictions.clear()
    with rasterfeed.DataLoader(dataset, shard="eval", **options) as loader:
        for batch in loader:
            futures, logits = model(batch["image"])
            predictions.add(batch, futures, logits.softmax(dim=1))
    model.train()


def write(predictions: Predictions, model: nn.Module, args: argparse.Namespace, rank: int) -> Path:
    lacks_names = predictions.benchmark == "waymo" and not (args.account_name and args.method_name)
    benchmark = None if lacks_names or (args.partial and not args.test) else predictions.benchmark
    path = args.out / FILE_NAMES.get(benchmark, "pred.npz")
    if benchmark == "waymo":
        size = sum(parameter.numel() for parameter in model.parameters())
        names = {"account_name": args.account_name, "unique_method_name": args.method_name}
        predictions.write(path, num_model_parameters=size, **names)
    elif benchmark is not None:
        predictions.write(path)
    else:
        arrays = predictions.to_arrays()
        if rank == 0:
            np.savez(path, **arrays)
    return path


def main() -> None:
    args = parse_arguments()
    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    if on_gpu:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        torch.backends.cudnn.benchmark = True
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if on_gpu else "gloo")
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    args.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)

    # Every split is opened first, so that a wrong path shows before the training and not after it.
    config = rasterfeed.load_config_data(args.config)
    training = rasterfeed.AgentDataset(config, args.train, args.data, skip_broken=args.skip_broken)
    if len(training) == 0:
        raise SystemExit(f"{args.train} has no samples to train on")
    is_lyft = rasterfeed.tables.SceneTables.of(training).kind == "lyft"
    chop = 100 if is_lyft else None
    validation = rasterfeed.AgentDataset(config, args.validate, args.data, chop=chop, skip_broken=args.partial)
    validated = submitted = Predictions(validation, joint=args.joint)
    if args.config in FILE_NAMES and validated.benchmark not in (args.config, None):
        raise SystemExit(f"{args.validate} is not {args.config}'s data; give --config {validated.benchmark}")
    if args.test:
        if is_lyft and not args.mask:
            raise SystemExit("Lyft's test split comes with a mask.npz; give it as --mask")
        if validated.benchmark == "waymo" and not (args.account_name and args.method_name):
            raise SystemExit(
                "Waymo's server needs to know whose submission it is; give --account-name and --method-name"
            )
        mask = np.load(args.mask)["arr_0"] if args.mask else None
        test = rasterfeed.AgentDataset(config, args.test, args.data, agents_mask=mask)
        submitted = Predictions(test, joint=args.joint)

    has_bfloat16 = on_gpu and torch.cuda.get_device_capability() >= (8, 0)
    options = {
        "batch_size": args.batch_size,
        "device": device,
        "image_dtype": torch.bfloat16 if has_bfloat16 else torch.float32,
        "channels_last": True,
        "renderer": args.renderer,
    }
    steps = training.cfg["model_params"]["future_num_frames"]
    model = Forecaster(args.model, training.rasterizer.num_channels(), 3 if is_lyft else 6, steps)
    model.to(device, memory_format=torch.channels_last)
    for step in train(model, rasterfeed.DataLoader(training, shuffle=True, shard="train", **options), args, rank):
        predict(model, validation, validated, options)
        scores = validated.score(partial=args.partial)
        if rank == 0:  # Waymo's scores by type and horizon go only to the file.
            print(*(f"{name} {value:.3f}" for name, value in scores.items() if name.count("/") < 2), sep="\n")
            (args.out / "scores.json").write_text(json.dumps({"step": step, **scores}, indent=1))

    if args.test:
        predict(model, test, submitted, options)
    path = write(submitted, model, args, rank)
    if rank == 0:
        print(f"wrote {path}")
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
