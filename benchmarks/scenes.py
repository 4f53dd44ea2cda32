"""Measures the default scene sample of Waymo, beside a like sample that NumPy makes from the tables. Prints CSV.

The scenarios are copies of one, each with a map of its own. A core's rate divides by the CPU time of all processes,
the trainer's included. A process checks each block of a store when it first reads it, and in a large dataset nearly
every sample is such a first read, so that case has its own row.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import measure
import numpy as np
from scenarios import copy_waymo, feed, prepare

from rasterfeed import SceneDataset
from rasterfeed.tables import SceneTables


def by_hand(tables: SceneTables, scene: int) -> dict[str, np.ndarray]:
    """Only the agents' paths and the nearest polylines, around the first scored track."""
    states, subject = tables.states(scene), int(np.argmax(tables.tracks(scene, details=False)["role"]))
    paths = np.zeros((states["track"].max() + 1, 91, 6))
    columns = states["position"], states["yaw"], states["velocity"], np.ones(len(states["yaw"]))
    paths[states["track"], states["frame"]] = np.column_stack(columns)
    origin, yaw = paths[subject, 10, :2].copy(), paths[subject, 10, 2]
    turn = np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]])
    paths[..., :2], paths[..., 3:5] = (paths[..., :2] - origin) @ turn, paths[..., 3:5] @ turn
    nearest = np.argsort(np.linalg.norm(paths[:, 10, :2], axis=1))[:128]

    lines = [feature.line for feature in tables.map(scene) if feature.kind in ("lane", "road_edge")]
    pieces = np.concatenate([np.pad(line, ((0, -len(line) % 20), (0, 0)), "edge") for line in lines]).reshape(-1, 20, 3)
    pieces[..., :2] = (pieces[..., :2] - origin) @ turn
    chosen = np.argsort(np.linalg.norm(pieces[..., :2], axis=2).min(axis=1))[:256]
    return {"paths": paths[nearest].astype(np.float32), "polylines": pieces[chosen].astype(np.float32)}


def rate_of(make: Callable[[int], object], indices: Sequence[int]) -> float:
    start = time.process_time()
    for index in indices:
        make(index)
    return len(indices) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waymo", type=Path, required=True, help="a TFRecord file, whose first record is used")
    parser.add_argument("--copies", type=int, default=1000, help="few copies would stay in the processor's cache")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "copies"
        os.environ.update(RASTERFEED_CACHE=f"{folder}/cache", RASTERFEED_LOG="warning")
        source.mkdir()
        copy_waymo(args.waymo, source, args.copies)
        flags = ["--config", "scene", "--source", str(source)]
        prepare(flags)

        print("what,samples_per_second,samples_per_core_second")
        scenes = np.random.default_rng(0).permutation(args.copies).tolist()
        tables, dataset = SceneTables(source), SceneDataset(source)
        print(f"NumPy from the tables,,{rate_of(lambda scene: by_hand(tables, scene), scenes[:100]):.0f}")
        one_of_each = [scene * len(dataset) // args.copies for scene in scenes]
        print(f"dataset[i] of scenes that are new to the process,,{rate_of(dataset.__getitem__, one_of_each):.0f}")
        print(f"dataset[i],,{rate_of(dataset.__getitem__, one_of_each):.0f}", flush=True)
        for device, size in [("cpu", "32"), ("cuda:0", "256")][: 1 + bool(measure.count_gpus())]:
            runs = [feed([*flags, "--device", device, "--batch-size", size], args.seconds) for _ in range(args.runs)]
            rate, of_a_core = np.median(runs, axis=0)
            print(f"batches of {size} on {device},{rate:.0f},{of_a_core:.0f}", flush=True)


if __name__ == "__main__":
    main()
