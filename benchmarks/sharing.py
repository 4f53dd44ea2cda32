"""What trainers at one `rasterfeed serve` cost its renderers, by CPU time, over what one trainer costs."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from measure import PROGRAM
from puppets import CYCLE, Trainer, parser_with_feed, start_serve, take

TARGET = 1.3
STEP = 4  # Batches, after which the trainers wait for each other.


def cost_of(args: argparse.Namespace, seeds: list[int]) -> tuple[float, float]:
    """The renderers' CPU microseconds, and the samples drawn, for each sample of one trainer."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "serve"
        server = start_serve(args, folder)
        trainers = [Trainer(args, seed, folder) for seed in seeds]

        def run_cycle() -> tuple[float, int]:
            for _ in range(CYCLE // STEP):
                take(trainers, STEP)
            stats = [PROGRAM, "stats", "--launcher", str(folder), "--json", "--count", "1", "--interval", "0.2"]
            report = json.loads(subprocess.run(stats, check=True, capture_output=True).stdout)
            return report["renderer_cpu_seconds"], report["drawn"]

        try:
            (warm_seconds, warm_drawn), (seconds, drawn) = run_cycle(), run_cycle()
        finally:
            for trainer in trainers:
                trainer.kill()
            server.terminate()
            server.wait()
    samples = CYCLE * args.batch_size
    return 1e6 * (seconds - warm_seconds) / samples, (drawn - warm_drawn) / samples


def main() -> None:
    parser = parser_with_feed(__doc__)
    parser.set_defaults(batch_size=32, check_images=False)
    args = parser.parse_args()
    os.environ.setdefault("RASTERFEED_LOG", "warning")
    costs = {}
    for name, seeds in {"one trainer": [0], "four in step": [0] * 4, "two seeds": [0, 1]}.items():
        costs[name], drawn = cost_of(args, seeds)
        times = costs[name] / costs["one trainer"]
        print(f"{name:13} {drawn:5.2f} drawings and {costs[name]:5.0f} us a sample: {times:.2f} times", flush=True)
    if args.renderer == "cpu" and costs["four in step"] > TARGET * costs["one trainer"]:
        raise SystemExit(f"four in step should cost under {TARGET} times one")


if __name__ == "__main__":
    main()
