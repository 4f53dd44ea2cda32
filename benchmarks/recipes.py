"""Times the recipes on one core, beside the references whose checkouts are named. Prints CSV.

Times are CPU milliseconds a scenario, from warm files, and are the median of several rounds that alternate between the
two sides. A reference's preprocessing includes reading the source and writing its cache. `import` is our own first use
of the data. The columns that end in `batched` include collating. Give small folders, since a reference preprocesses the
whole folder in each round. A reference's own dependencies must be installed.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import references

# Each recipe's flag for the data, its flag for the checkout, and the reference.
CASES: dict[str, tuple[str, str, Callable[..., references.Loaded]]] = {
    "qcnet": ("av2", "qcnet", references.qcnet),
    "unitraj_wayformer": ("scenarionet", "unitraj", functools.partial(references.unitraj, method="wayformer")),
    "unitraj_autobot": ("scenarionet", "unitraj", functools.partial(references.unitraj, method="autobot")),
    "smart": ("waymo", "catk", references.smart),
    "forecast_mae": ("av2", "forecast_mae", references.forecast_mae),
}
COLUMNS = (
    *("samples", "import", "store_bytes", "ours", "ours_exact", "ours_batched"),
    *("preprocessing", "cache_bytes", "loader", "loader_batched", "times_preprocessing", "times_loader"),
)


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def milliseconds(work: Callable[[], Any], seconds: float) -> float:
    start, calls = cpu_seconds(), 0
    while calls == 0 or cpu_seconds() - start < seconds:
        work()
        calls += 1
    return (cpu_seconds() - start) / calls * 1000


def read_all(dataset: Any) -> None:
    for index in range(len(dataset)):
        dataset[index]


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def measure(name: str, data: Path, args: argparse.Namespace, scratch: Path) -> dict[str, float]:
    os.environ.update(RASTERFEED_CACHE=str(scratch / "store"), RASTERFEED_LOG="error")
    import torch

    from rasterfeed import recipes
    from rasterfeed.tables import SceneTables

    torch.set_num_threads(1)

    def batched(dataset: Any, collate: Callable[[list[Any]], Any]) -> float:
        indices = list(itertools.islice(itertools.cycle(range(len(dataset))), args.batch_size))
        return milliseconds(lambda: collate([dataset[i] for i in indices]), args.seconds) / len(indices) * len(dataset)

    totals = {"import": milliseconds(lambda: recipes.load(name, data), 0), "store_bytes": bytes_in(scratch / "store")}
    ours, exact = recipes.load(name, data), recipes.load(name, data, exact=True)
    _, flag, reference = CASES[name]
    rounds: list[dict[str, float]] = []
    for number in range(1 + args.rounds):
        times = {"ours": milliseconds(lambda: read_all(ours), args.seconds)}
        times["ours_exact"] = milliseconds(lambda: read_all(exact), args.seconds)
        times["ours_batched"] = batched(ours, ours.collate_fn)
        if checkout := getattr(args, flag):
            (cache := scratch / f"cache-{number}").mkdir()
            start = cpu_seconds()
            theirs, collate = reference(checkout.resolve(), data, cache)
            times["preprocessing"] = (cpu_seconds() - start) * 1000
            times["loader"] = milliseconds(functools.partial(read_all, theirs), args.seconds)
            times["loader_batched"] = batched(theirs, collate)
            totals["cache_bytes"] = bytes_in(cache)
        rounds.append(times)
    # The first round pays for importing modules.
    totals |= {key: statistics.median(times[key] for times in rounds[1:]) for key in rounds[0]}
    scenarios = len(SceneTables(data))
    row = {key: value / scenarios for key, value in {"samples": len(ours), **totals}.items()}
    slower = max(row["ours"], row["ours_exact"])
    return row | {f"times_{key}": row[key] / slower for key in ("preprocessing", "loader") if key in row}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, what in ("av2", "Argoverse 2"), ("waymo", "Waymo's records"), ("scenarionet", "ScenarioNet"):
        parser.add_argument(f"--{flag}", type=Path, nargs="+", default=[], help=f"folders of {what}")
    for flag, commit in ("qcnet", "55cacb4"), ("unitraj", "f861a05"), ("catk", "d238867"), ("forecast-mae", "cb86ea9"):
        parser.add_argument(f"--{flag}", type=Path, help=f"a checkout at the commit {commit}")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each measurement of a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--only", choices=CASES, help="measures one recipe, and prints no header")
    args = parser.parse_args()
    if args.only is None:
        print(",".join(["recipe", "data", *COLUMNS]), flush=True)
        for name, (flag, _, _) in CASES.items():
            if getattr(args, flag):
                subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)
        return
    for data in getattr(args, CASES[args.only][0]):
        with tempfile.TemporaryDirectory() as scratch:
            row = measure(args.only, data.resolve(), args, Path(scratch))
        cells = [f"{row[key]:.{0 if row[key] >= 100 else 2}f}" if key in row else "" for key in COLUMNS]
        print(",".join([args.only, data.name, *cells]), flush=True)


if __name__ == "__main__":
    main()
