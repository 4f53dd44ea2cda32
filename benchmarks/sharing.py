"""The renderers' CPU time for several trainers at one `rasterfeed serve`, relative to that for one trainer."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

from measure import PROGRAM
from trainers import CYCLE, Trainer, parser_with_feed, start_serve, take

TARGET = 1.3
STEP = 4  # Batches, after which the trainers wait for each other.
SEEDS = {"one trainer": [0], "four in step": [0] * 4, "two seeds": [0, 1]}


def totals_at(folder: Path) -> tuple[float, int]:
    """The renderers' CPU seconds, and the samples drawn."""
    stats = [PROGRAM, "stats", "--launcher", str(folder), "--json", "--count", "1", "--interval", "0.05"]
    report = json.loads(subprocess.run(stats, check=True, capture_output=True).stdout)
    return report["renderer_cpu_seconds"], report["drawn"]


def main() -> None:
    parser = parser_with_feed(__doc__)
    parser.set_defaults(batch_size=32, check_images=False)
    args = parser.parse_args()
    os.environ.setdefault("RASTERFEED_LOG", "warning")
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        groups = {}
        for name, seeds in SEEDS.items():
            stack.callback(stack.enter_context(start_serve(args, scratch / name)).terminate)
            groups[name] = [Trainer(args, seed, scratch / name) for seed in seeds]
            for trainer in groups[name]:
                stack.callback(trainer.kill)

        def run_cycle() -> dict[str, tuple[float, int]]:
            # The cases take turns, so that a host whose speed drifts slows them all alike.
            for _ in range(CYCLE // STEP):
                for trainers in groups.values():
                    take(trainers, STEP)
            return {name: totals_at(scratch / name) for name in groups}

        warm, end = run_cycle(), run_cycle()
    samples = CYCLE * args.batch_size
    costs = {name: 1e6 * (end[name][0] - warm[name][0]) / samples for name in SEEDS}
    for name, cost in costs.items():
        drawn = (end[name][1] - warm[name][1]) / samples
        print(f"{name:13} {drawn:5.2f} drawings and {cost:5.0f} us a sample: {cost / costs['one trainer']:.2f} times")
    if args.renderer == "cpu" and costs["four in step"] > TARGET * costs["one trainer"]:
        raise SystemExit(f"four in step should cost under {TARGET} times one")


if __name__ == "__main__":
    main()
