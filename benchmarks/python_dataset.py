"""Measures a cheap Python dataset through our DataLoader, torch's, and SPDL and Grain where they are installed.

python benchmarks/python_dataset.py [--device cuda] [--workers N]

Each loader runs in a process of its own, one after another. CPU time and page faults are those of all its processes.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

LOADERS = {
    "torch": "torch",
    "rasterfeed": "rasterfeed",
    "rasterfeed-collate-fn": "rasterfeed",
    "spdl-threads": "spdl",
    "spdl-processes": "spdl",
    "grain-threads": "grain",
    "grain-processes": "grain",
}


class Cheap:
    """Each sample is a new array that takes one addition to make, so the loader's own cost shows."""

    def __init__(self, kib: int) -> None:
        self.base = np.random.default_rng(0).integers(0, 100, (4, kib * 64)).astype(np.float32)
        self.base[0, 0] = 0

    def __len__(self) -> int:
        return 2**20

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"image": self.base + np.float32(index), "label": index}


def own_collate(samples: list[dict[str, Any]]) -> Any:
    """A function of the user's, whose result rasterfeed must copy into the ring."""
    import torch

    return torch.utils.data.default_collate(samples)


def batches_of(name: str, args: argparse.Namespace) -> Iterable[dict[str, Any]]:
    """Each loader is set up as its manual advises for a GPU, or for the CPU."""
    import torch

    dataset, on_gpu = Cheap(args.kib), args.device != "cpu"
    usual = {"batch_size": args.batch_size, "num_workers": args.workers}
    if name == "torch":
        return torch.utils.data.DataLoader(dataset, **usual, pin_memory=on_gpu)
    if name.startswith("rasterfeed"):
        import rasterfeed

        collate_fn = own_collate if name == "rasterfeed-collate-fn" else None
        return rasterfeed.DataLoader(dataset, **usual, device=args.device, collate_fn=collate_fn)
    if name == "spdl-processes":
        from spdl.dataloader import get_pytorch_dataloader

        return get_pytorch_dataloader(dataset, **usual, pin_memory=on_gpu, in_order=True)
    if name == "spdl-threads":
        from spdl.pipeline import PipelineBuilder

        def make(indices: list[int]) -> dict[str, Any]:
            images = torch.empty((len(indices), *dataset.base.shape), pin_memory=on_gpu)
            np.stack([dataset[index]["image"] for index in indices], out=images.numpy())
            return {"image": images, "label": torch.tensor(indices)}

        steps = PipelineBuilder().add_source(range(len(dataset))).aggregate(args.batch_size)
        steps = steps.pipe(make, concurrency=args.workers, output_order="input").add_sink(2 * args.workers)
        return steps.build(num_threads=args.workers)
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    batches = grain.MapDataset.source(dataset).batch(args.batch_size)
    if name == "grain-threads":
        return batches.to_iter_dataset(grain.ReadOptions(args.workers, 2 * args.workers))
    options = grain.MultiprocessingOptions(args.workers, per_worker_buffer_size=2)
    return batches.to_iter_dataset(grain.ReadOptions(0, 0)).mp_prefetch(options)


def use_of_family() -> tuple[float, int]:
    """The CPU seconds and the page faults of this process and its descendants."""
    fields = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields[int(stat.parent.name)] = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
    family = {os.getpid()}
    while more := {process for process, own in fields.items() if int(own[1]) in family} - family:
        family |= more
    ticks = sum(int(fields[process][11]) + int(fields[process][12]) for process in family)
    return ticks / os.sysconf("SC_CLK_TCK"), sum(int(fields[process][7]) for process in family)


def measure(name: str, args: argparse.Namespace) -> dict[str, float]:
    import torch

    device = torch.device(args.device)
    wrong = torch.zeros((), device=device)

    def sizes(batches: Iterable[dict[str, Any]]) -> Iterator[int]:
        """Brings each batch to the device, checks each sample's first value, and on the CPU reads each page."""
        for batch in batches:
            images, labels = (torch.as_tensor(batch[key]).to(device, non_blocking=True) for key in ("image", "label"))
            wrong.add_((images[:, 0, 0] != labels).sum())
            if device.type == "cpu" and images.numpy().ravel()[::1024].min() < 0:
                wrong.add_(1)
            yield len(labels)

    def run(seconds: float, least_batches: int) -> tuple[int, float]:
        start, counts = time.perf_counter(), []
        while len(counts) < least_batches or time.perf_counter() - start < seconds:
            counts.append(next(taken))
        if wrong.item():  # This also waits for the GPU.
            raise SystemExit(f"{name} delivered wrong values")
        return sum(counts), time.perf_counter() - start

    def endless() -> Iterator[int]:
        while True:
            yield from sizes(loader)

    loader = batches_of(name, args)
    taken = endless()
    _, first_batch = run(0, 1)
    run(args.seconds / 3, 4 * args.workers)
    before = use_of_family()
    samples, seconds = run(args.seconds, 1)
    cpu_seconds, faults = (now - then for now, then in zip(use_of_family(), before))
    return {
        "rate": samples / seconds,
        "cpu_us": 1e6 * cpu_seconds / samples,
        "faults": faults / samples,
        "first_batch": first_batch,
    }


def run_alone(name: str) -> dict[str, float] | None:
    command = [sys.executable, __file__, *sys.argv[1:], "--measure", name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout is not None
        line = process.stdout.readline()
        try:
            process.wait(3)
        except subprocess.TimeoutExpired:  # A loader that is left in mid-epoch may wait for its threads for ever.
            os.killpg(process.pid, signal.SIGKILL)
    return json.loads(line) if line else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=min(len(os.sched_getaffinity(0)), 12))
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--kib", type=int, default=1024, help="a sample's size")
    parser.add_argument("--seconds", type=float, default=3, help="for each loader")
    parser.add_argument("--loaders", nargs="+", choices=LOADERS, default=list(LOADERS))
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return print(json.dumps(measure(args.measure, args)), flush=True)

    print(f"{args.kib} KiB a sample, batches of {args.batch_size}, {args.workers} workers, to {args.device}")
    print(f"{'loader':22} {'samples/s':>10} {'of torch':>9} {'CPU us':>8} {'faults':>8} {'first batch':>12}")
    torchs = float("nan")
    for name in args.loaders:
        if importlib.util.find_spec(LOADERS[name]) is None:
            print(f"{name:22} is not installed")
        elif (result := run_alone(name)) is None:
            print(f"{name:22} failed")
        else:
            torchs = result["rate"] if name == "torch" else torchs
            line = "{:22} {rate:10.0f} {:8.2f}x {cpu_us:8.0f} {faults:8.1f} {first_batch:10.2f} s"
            print(line.format(name, result["rate"] / torchs, **result), flush=True)


if __name__ == "__main__":
    main()
