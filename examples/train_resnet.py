"""Trains a ResNet to predict agents' motion, writes its predictions for the validation set, and scores them.

    rasterfeed demo --steps 0 --out town
    python train_resnet.py --config town/config.yaml --data town --train scenes/town.zarr --validate scenes/town.zarr
    python train_resnet.py --config argoverse.yaml --train av2/train --validate av2/val

A Lyft zarr is chopped, and gets the competition's CSV. Any other dataset gets pred.npz, with its own ids.
It needs torch and torchvision. It also runs under torchrun, and resumes from its checkpoint on any number of ranks.
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import distributed, nn

import rasterfeed
from rasterfeed.evaluation import compute_metrics_csv, write_pred_csv
from rasterfeed.evaluation.metrics import neg_multi_log_likelihood, time_displace
from rasterfeed.geometry import transform_points


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", required=True)
    parser.add_argument("--data", help="default: L5KIT_DATA_FOLDER")
    parser.add_argument("--train", default="scenes/train.zarr", help="any dataset's path")
    parser.add_argument("--validate", default="scenes/validate.zarr")
    parser.add_argument("--skip-broken", action="store_true", help="leave broken scenarios out")
    parser.add_argument("--model", default="resnet18", choices=["resnet18", "resnet34", "resnet50"])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=64, help="for each rank")
    parser.add_argument("--renderer", default="auto", choices=["auto", "cpu", "gl", "cuda"])
    parser.add_argument("--out", type=Path, default=Path("run"), help="for the checkpoint and the predictions")
    return parser.parse_args()


def make_model(name: str, dataset: rasterfeed.AgentDataset) -> nn.Module:
    model = getattr(torchvision.models, name)(num_classes=2 * dataset.cfg["model_params"]["future_num_frames"])
    model.conv1 = nn.Conv2d(dataset.rasterizer.num_channels(), 64, kernel_size=7, stride=2, padding=3, bias=False)
    return model


def predict(model: nn.Module, image: torch.Tensor) -> torch.Tensor:
    with torch.autocast(image.device.type, torch.bfloat16, enabled=image.dtype == torch.bfloat16):
        return model(image).float().reshape(len(image), -1, 2)


def train(model: nn.Module, loader: rasterfeed.DataLoader, steps: int, checkpoint: Path, rank: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    step = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    parallel = nn.parallel.DistributedDataParallel(model) if distributed.is_initialized() else model

    since, samples = time.perf_counter(), 0
    while step < steps:
        for batch in loader:
            errors = (predict(parallel, batch["image"]) - batch["target_positions"]) ** 2
            loss = (errors * batch["target_availabilities"].unsqueeze(-1)).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            samples += len(errors)
            if rank == 0 and (step % 100 == 0 or step == steps):
                print(f"step {step}  loss {loss.item():.3f}  {samples / (time.perf_counter() - since):.0f} samples/s")
                unfinished = checkpoint.with_suffix(".tmp")
                torch.save({"step": step, **{name: part.state_dict() for name, part in parts.items()}}, unfinished)
                unfinished.replace(checkpoint)
                since, samples = time.perf_counter(), 0
            if step == steps:
                break


@torch.no_grad()
def forecast(model: nn.Module, loader: rasterfeed.DataLoader) -> dict[str, np.ndarray]:
    """Every rank's predictions and targets in world coordinates, with the keys that say whose they are."""
    model.eval()
    parts = []
    for batch in loader:
        keys = "scene_index", "frame_index", "timestamp", "track_id", "centroid", "target_availabilities"
        part = {key: batch[key].cpu().numpy() for key in keys}
        for key, points in ("predicted", predict(model, batch["image"])), ("true", batch["target_positions"]):
            part[key] = transform_points(points.cpu().numpy(), batch["world_from_agent"].numpy())
        parts.append(part)
    if distributed.is_initialized():
        gathered = [[] for _ in range(distributed.get_world_size())]
        distributed.all_gather_object(gathered, parts)
        parts = [part for of_rank in gathered for part in of_rank]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def score_lyft(dataset: rasterfeed.AgentDataset, rows: dict[str, np.ndarray], out: Path) -> None:
    offsets = rows["predicted"] - rows["centroid"][:, None]
    write_pred_csv(out / "pred.csv", rows["timestamp"], rows["track_id"], offsets)
    dataset.write_gt_csv(out / "gt.csv")
    scores = compute_metrics_csv(out / "gt.csv", out / "pred.csv", [neg_multi_log_likelihood, time_displace])
    print(f"neg_multi_log_likelihood {scores['neg_multi_log_likelihood']:.2f}")
    print(f"mean displacement {scores['time_displace'].mean():.2f} m")


def score_scenarios(dataset: rasterfeed.AgentDataset, rows: dict[str, np.ndarray], out: Path) -> None:
    np.savez(
        out / "pred.npz",
        scenario_id=[dataset.scenario_id(scene) for scene in rows["scene_index"]],
        track_id=[dataset.original_track_id(*track) for track in zip(rows["scene_index"], rows["track_id"])],
        frame_index=rows["frame_index"],
        positions=rows["predicted"],
    )
    errors = np.linalg.norm(rows["predicted"] - rows["true"], axis=-1)[rows["target_availabilities"] > 0]
    print(f"mean displacement {errors.mean():.2f} m" if len(errors) else "there is no future to score against")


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

    has_bfloat16 = on_gpu and torch.cuda.get_device_capability() >= (8, 0)
    options = {
        "batch_size": args.batch_size,
        "device": device,
        "image_dtype": torch.bfloat16 if has_bfloat16 else torch.float32,
        "channels_last": True,
        "renderer": args.renderer,
    }
    training = rasterfeed.AgentDataset(args.config, args.train, data_root=args.data, skip_broken=args.skip_broken)
    if len(training) == 0:
        raise SystemExit(f"{args.train} has no samples to train on")
    model = make_model(args.model, training).to(device, memory_format=torch.channels_last)
    loader = rasterfeed.DataLoader(training, shuffle=True, shard="train", **options)
    train(model, loader, args.steps, args.out / "checkpoint.pt", rank)

    folder = Path(args.data or os.environ.get("L5KIT_DATA_FOLDER", ""), args.validate)
    is_lyft = folder.suffix == ".zarr" or (folder / "agents/.zarray").exists()
    validation = rasterfeed.AgentDataset(
        args.config, args.validate, data_root=args.data, chop=100 if is_lyft else None, skip_broken=args.skip_broken
    )
    if len(validation) == 0:
        raise SystemExit(f"{args.validate} has no samples to predict")
    rows = forecast(model, rasterfeed.DataLoader(validation, shard="eval", **options))
    if rank == 0:
        (score_lyft if is_lyft else score_scenarios)(validation, rows, args.out)
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
