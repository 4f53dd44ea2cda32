"""Compares dataset[i] with the loader's cost for a sample, for each format. Prints CSV, in CPU microseconds a sample.

The loader's time is that of all its processes, for NumPy batches of the same shuffled samples. `collated` reads the
same batches with `__getitems__` and `rasterfeed.collate`, as a worker does for a mapped dataset. The Waymo scenarios
are copies of one, with different maps.
"""

from __future__ import annotations

import argparse
import itertools
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scenarios import copy_waymo, cpu_seconds
from vectors import URBAN_DRIVER

import rasterfeed

BATCH_SIZE = 32
RAGGED = {"agents": {"count": None}, "map": {"count": None}}


def cost_of(step: Callable[[], Any], seconds: float) -> tuple[float, float]:
    """The CPU microseconds of one step in all processes, and its page faults in this one, after a warm-up."""
    for duration in seconds / 2, seconds:
        used, faults = cpu_seconds(os.getpid()), resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        count, end = 0, time.perf_counter() + duration
        while time.perf_counter() < end:
            step()
            count += 1
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
    return (cpu_seconds(os.getpid()) - used) / count * 1e6, faults / count


def compare(name: str, dataset: Any, seconds: float) -> None:
    order = np.random.default_rng(0).integers(len(dataset), size=(1000, BATCH_SIZE)).tolist()

    def batches() -> Iterator[list[int]]:
        return itertools.cycle(order)

    indices = itertools.chain.from_iterable(batches())
    single, faults = cost_of(lambda: dataset[next(indices)], seconds)
    lists = batches()
    collated, _ = cost_of(lambda: rasterfeed.collate(dataset.__getitems__(next(lists)), numpy=True), seconds)
    with rasterfeed.DataLoader(dataset, batch_sampler=order * 1000, num_workers=1, numpy=True) as loader:
        running = iter(loader)
        next(running)
        loaded = cost_of(running.__next__, seconds)[0] / BATCH_SIZE
    print(
        f"{name},{loaded:.0f},{single:.0f},{single - loaded:.0f},{faults:.2f},{collated / BATCH_SIZE:.0f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of Lyft's dataset")
    parser.add_argument("--source", default="scenes/sample.zarr")
    parser.add_argument("--waymo", type=Path, required=True, help="a TFRecord file, whose first record is used")
    parser.add_argument("--copies", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each measurement")
    parser.add_argument("--only", default="", help="measures the cases whose names contain this")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        waymo = Path(folder, "copies")
        os.environ.update(RASTERFEED_CACHE=str(Path(folder, "cache")), RASTERFEED_LOG="warning")
        waymo.mkdir()
        copy_waymo(args.waymo, waymo, args.copies)
        vectors = yaml.safe_load(URBAN_DRIVER)
        cases: dict[str, Callable[[], Any]] = {
            "scene of Waymo": lambda: rasterfeed.SceneDataset(waymo),
            "ragged scene of Waymo": lambda: rasterfeed.SceneDataset(waymo, RAGGED),
            "MTR of Waymo": lambda: rasterfeed.MtrDataset(waymo),
            "vectors of Lyft": lambda: rasterfeed.EgoDatasetVectorized(vectors, args.source, args.data),
            "raster of Lyft": lambda: rasterfeed.AgentDataset("lyft", args.source, args.data),
        }
        print("samples,loader,single,difference,page_faults,collated")
        for name, make in cases.items():
            if args.only in name:
                with make() as dataset:
                    compare(name, dataset, args.seconds)


if __name__ == "__main__":
    main()
