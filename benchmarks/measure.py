"""What the benchmark scripts share: their arguments, and runs of `rasterfeed bench`."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

PROGRAM = os.environ.get("RASTERFEED", str(Path(__file__).resolve().parent.parent / "build/bin/rasterfeed"))


def parser_with_input(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--config", required=True, help="an l5kit YAML config")
    parser.add_argument("--data", required=True, help="the dataset's folder")
    parser.add_argument("--zarr", default="scenes/sample.zarr")
    parser.add_argument("--dataset", choices=["agent", "ego"], default="agent")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    return parser


def input_flags(args: argparse.Namespace) -> list[str]:
    return ["--config", args.config, "--data", args.data, "--zarr", args.zarr, "--dataset", args.dataset]


def start_bench(args: argparse.Namespace, flags: Sequence[str], cores: int | None = None) -> subprocess.Popen[str]:
    """With `cores`, the feed and all its processes run on only that many."""
    pin = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
    command = [*pin, PROGRAM, "bench", "--json", "--seconds", str(args.seconds), *input_flags(args), *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"RASTERFEED_LOG": "warning", **os.environ})


def result_of(bench: subprocess.Popen[str]) -> dict[str, float]:
    output, _ = bench.communicate()
    if bench.returncode != 0:
        raise SystemExit(bench.returncode)
    result: dict[str, float] = json.loads(output)
    return result


def count_gpus() -> int:
    try:
        return subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout.count("GPU ")
    except FileNotFoundError:
        return 0
