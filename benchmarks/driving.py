"""Agent steps a second of DrivingEnv, with all vehicles under a trivial policy, all rules, and resets included.

Observations are scene samples of 32 agents and 128 polylines. The rows without them show the simulator's own cost.
"""

from __future__ import annotations

import argparse
import itertools
import os
import time
from pathlib import Path
from typing import Any

import torch

import rasterfeed
from rasterfeed.environment import DrivingEnv


def cpu_seconds(process: int) -> float:
    """Of a process and all its descendants."""
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = [
        child for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()
    ]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(int(child)) for child in children)


def measure(envs: DrivingEnv, seconds: float) -> str:
    observations, info = envs.reset(seed=0)
    for duration in seconds / 2, seconds:  # The first pass warms up, and lets the episodes drift out of step.
        start, used, steps, calls = time.perf_counter(), cpu_seconds(os.getpid()), 0, 0
        while time.perf_counter() - start < duration:
            # Reading an observation waits for it. The expert keeps the vehicles on the road, as a trained policy would.
            next(iter(observations.values())).flatten()[-1].item()
            steps, calls = steps + int(info["active"].sum()), calls + 1
            observations, _, _, _, info = envs.step(envs.expert_actions())
        elapsed, used = time.perf_counter() - start, cpu_seconds(os.getpid()) - used
    return (
        f"{steps / elapsed:,.0f} agent steps/s, {1e6 * used / steps:.1f} us of CPU each, {steps / calls:,.0f} a batch"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--envs", type=int, default=512)
    parser.add_argument("--others", nargs="+", default=["replay", "idm"])
    parser.add_argument("--layouts", nargs="+", default=["none", "flat", "padded"], choices=["none", "flat", "padded"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--past", type=float, default=1.0, help="seconds")
    parser.add_argument("--points", type=int, default=20, help="of a polyline")
    parser.add_argument("--keys", nargs="+", help="default: all inputs")
    parser.add_argument("--start", default="random")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()

    spec = {
        "subjects": "ego",
        "time": {"past": args.past, "future": 0},
        "agents": {"count": 32},
        "map": {"count": 128, "points": args.points, "links": False},
    }
    dataset = rasterfeed.SceneDataset(args.source, spec)
    for others, layout in itertools.product(args.others, args.layouts):
        options: dict[str, Any] = {"device": args.device, "num_workers": args.workers, "start": args.start}
        options |= {"observation_keys": ["own_speed"] if layout == "none" else args.keys, "padded": layout == "padded"}
        envs = DrivingEnv(dataset, args.envs, control="vehicles", others=others, **options)
        print(f"others {others}, observations {layout} on {args.device}: {measure(envs, args.seconds)}", flush=True)
        envs.close()


if __name__ == "__main__":
    main()
