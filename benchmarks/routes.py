"""Measures how well routes follow the recorded drives, and what they add to a scene sample's CPU time. Prints CSV.

A vehicle moves if it covers 5 m in the next 3 s. Distances run from those positions to the route's nearest point.
The time is taken on copies of one Waymo scenario, with so many tracks that hardly any route is cached.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from scenarios import copy_waymo, feed, prepare

from rasterfeed import SceneDataset

SPEC = {
    "subjects": "all",
    "time": {"past": 0, "future": 3, "step": 0.5},
    "agents": {"count": 1},
    "map": False,
    "route": {"points": 241, "resample": 0.5},
}
VEHICLES = range(3, 10)


def print_quality(source: str, most_samples: int) -> None:
    dataset = SceneDataset(source, SPEC, every_frame=True, min_frame_history=0, min_frame_future=0)
    vehicles = np.flatnonzero(np.isin(dataset.sample_info()["agent_class"], VEHICLES))
    moving, distances = 0, []
    for index in np.random.default_rng(0).permutation(vehicles)[:most_samples]:
        sample = dataset[index]
        future = sample["future_positions"][0, sample["future_valid"][0]]
        if len(future) == 0 or np.linalg.norm(future[-1]) < 5:
            continue
        moving += 1
        if len(line := sample["route_points"][sample["route_valid"]]):
            distances.append(np.linalg.norm(future[:, None] - line, axis=-1).min(axis=1))
    median, high = np.percentile(np.concatenate(distances), [50, 95]) if distances else (np.nan, np.nan)
    print(f"{source},{moving},{len(distances) / max(moving, 1):.3f},{median:.2f},{high:.2f}", flush=True)


def print_cost(record: Path, copies: int, seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["RASTERFEED_CACHE"] = str(scratch / "cache")
        (scratch / "copies").mkdir()
        copy_waymo(record, scratch / "copies", copies)
        print("route,samples_per_second,cpu_microseconds_a_sample")
        for route in "false", "true":
            (scratch / "config.yaml").write_text(f"scene: {{subjects: all, route: {route}}}")
            flags = ["--config", str(scratch / "config.yaml"), "--source", str(scratch / "copies")]
            prepare(flags)
            rate, of_a_core = feed([*flags, "--batch-size", "32"], seconds)
            print(f"{route},{rate:.0f},{1e6 / of_a_core:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="the datasets whose routes are checked")
    parser.add_argument("--samples", type=int, default=5000, help="of each source, standing vehicles included")
    parser.add_argument("--waymo", type=Path, help="a TFRecord file, whose first record is used for the time")
    parser.add_argument("--copies", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    args = parser.parse_args()
    os.environ["RASTERFEED_LOG"] = "warning"
    if args.sources:
        print("source,moving_vehicles,share_with_route,median_metres,95th_percentile_metres")
    for source in args.sources:
        print_quality(source, args.samples)
    if args.waymo:
        print_cost(args.waymo, args.copies, args.seconds)


if __name__ == "__main__":
    main()
