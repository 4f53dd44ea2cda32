"""What the benchmark scripts share: their arguments, and runs of `rasterfeed bench`."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("RASTERFEED", str(ROOT / "build/bin/rasterfeed"))


def config_file(given: str) -> str:
    """The file of a config that may be given by a built-in one's name. It works in l5kit's Python too."""
    built_in = ROOT / f"python/rasterfeed/ready_configs/{given}.yaml"
    return str(built_in) if built_in.is_file() and not Path(given).is_file() else given


def add_config_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, type=config_file, help="lyft, argoverse, waymo or a YAML file")


def parser_with_input(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add_config_flag(parser)
    parser.add_argument("--data", required=True, help="the dataset's folder")
    parser.add_argument("--source", default="scenes/sample.zarr")
    parser.add_argument("--dataset", choices=["agent", "ego"], default="agent")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    return parser


def input_flags(args: argparse.Namespace) -> list[str]:
    return ["--config", args.config, "--data", args.data, "--source", args.source, "--dataset", args.dataset]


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
