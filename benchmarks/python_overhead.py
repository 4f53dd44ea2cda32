"""Measures what the Python DataLoader costs against `rasterfeed bench`, taking turns so that both see the same machine.

python benchmarks/python_overhead.py --config FILE --data DIR --source PATH [--device cuda:0]
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import rasterfeed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag in ("--config", "--data", "--source"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--renderer", default="cpu")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def command_rate(args: argparse.Namespace) -> float:
    given = {name: value for name, value in vars(args).items() if name != "rounds" and value is not None}
    flags = [word for name, value in given.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    output = subprocess.check_output([sys.executable, "-m", "rasterfeed", "bench", "--json", *flags])
    return float(json.loads(output)["samples_per_second"])


def python_rate(args: argparse.Namespace) -> float:
    """Warms up and synchronises as the command does."""
    loader = rasterfeed.DataLoader(
        rasterfeed.AgentDataset(args.config, args.source, args.data),
        args.batch_size,
        shuffle=True,
        num_workers=args.workers,
        device=args.device,
        image_dtype=args.dtype,
        renderer=args.renderer,
    )

    def endless_sizes() -> Iterator[int]:
        while True:
            yield from map(lambda batch: len(batch["image"]), loader)

    def rate(seconds: float, least_batches: int) -> float:
        start, taken = time.perf_counter(), []
        while len(taken) < least_batches or time.perf_counter() - start < seconds:
            taken.append(next(sizes))
        if args.device.startswith("cuda"):
            sys.modules["torch"].cuda.synchronize(args.device)
        return sum(taken) / (time.perf_counter() - start)

    sizes = endless_sizes()
    rate(0, 1)
    rate(min(args.seconds / 2, 1), 4)
    return rate(args.seconds, 1)


def main() -> None:
    args = parse_arguments()
    rounds = []
    for _ in range(args.rounds):
        rounds.append((command_rate(args), python_rate(args)))
        print("bench {:.0f}, Python {:.0f} samples/s".format(*rounds[-1]), flush=True)
    command, python = map(statistics.median, zip(*rounds))
    print(f"medians: bench {command:.0f}, Python {python:.0f} samples/s; Python costs {1 - python / command:.1%}")


if __name__ == "__main__":
    main()
