"""Measures how the feed scales with cores, renderers, GPUs and trainers. Writes scaling.csv and scaling.png."""

from __future__ import annotations

import argparse
import csv
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measure

Row = tuple[str, int, float]


def doublings(most: int) -> list[int]:
    return sorted({2**power for power in range(most.bit_length())} | {most})


def device_flags(gpu: int | None) -> list[str]:
    return [] if gpu is None else ["--device", f"cuda:{gpu}", "--dtype", "bfloat16", "--batch-size", "256"]


def shared_launcher_rate(args: argparse.Namespace, trainers: int, gpus: int, one_stream: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        launcher = subprocess.Popen([measure.PROGRAM, "serve", "--renderer", "cpu", "--launcher", folder])
        try:
            flags = [["--launcher", folder, *device_flags(i % gpus if gpus else None)] for i in range(trainers)]
            benches = [
                measure.start_bench(args, [*own, "--seed", str(0 if one_stream else i)]) for i, own in enumerate(flags)
            ]
            return sum(measure.result_of(bench)["samples_per_second"] for bench in benches)
        finally:
            launcher.terminate()
            launcher.wait()


def run_all(args: argparse.Namespace) -> Iterator[Row]:
    cores, gpus = len(os.sched_getaffinity(0)), measure.count_gpus()
    device = device_flags(0) if gpus else []

    def rate(*flags: str, cores: int | None = None) -> float:
        return measure.result_of(measure.start_bench(args, [*device, *flags], cores))["samples_per_second"]

    for count in doublings(cores):
        yield "cpu renderers, one a core", count, rate("--renderer", "cpu", cores=count)
    for count in doublings(cores) if gpus else []:
        yield "cuda renderers, one a core", count, rate("--renderer", "cuda", cores=count)
    for count in doublings(cores) if gpus else []:
        yield "cores for one gl renderer", count, rate("--renderer", "gl", cores=count)
    for count in doublings(min(cores, 4)):
        flags = ["--renderer", "gl", "--workers", str(count)]
        if gpus:
            yield "gl processes on one GPU", count, rate(*flags)
        else:
            yield "llvmpipe instances, one a core", count, rate(*flags, "--batch-size", "2", cores=count)
    for count in doublings(gpus) if gpus > 1 else []:
        yield "GPUs that draw for one trainer", count, rate("--render-gpus", ",".join(map(str, range(count))))
    for series, one_stream in (
        ("trainers of one stream, together", True),
        ("trainers with own seeds, together", False),
    ):
        for count in doublings(max(gpus, min(cores, 4))):
            yield series, count, round(shared_launcher_rate(args, count, gpus, one_stream), 1)


def plot(rows: list[Row], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for series in dict.fromkeys(row[0] for row in rows):
        own = [row for row in rows if row[0] == series]
        axes.plot([row[1] for row in own], [row[2] for row in own], marker="o", label=series)
    axes.set(xscale="log", yscale="log", xlabel="count", ylabel="samples/s")
    counts = sorted({row[1] for row in rows})
    axes.set_xticks(counts, [str(count) for count in counts])
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--out", type=Path, default=Path("."))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rows = []
    with open(args.out / "scaling.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["series", "count", "samples_per_second"])
        for row in run_all(args):
            print(*row, sep=", ", flush=True)
            table.writerow(row)
            rows.append(row)
    plot(rows, args.out / "scaling.png")


if __name__ == "__main__":
    main()
