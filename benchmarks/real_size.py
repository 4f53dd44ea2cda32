"""Builds the store of a large zarr in a temporary cache, then feeds from it. Prints speed, size and memory."""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import measure


def private_megabytes(process: int) -> dict[str, float]:
    """The most anonymous memory of any descendant of `process`, by program."""
    found: dict[str, float] = {}
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            status = dict(line.split(":", 1) for line in Path(f"/proc/{child}/status").read_text().splitlines())
            own = {status["Name"].strip(): int(status["RssAnon"].split()[0]) / 1e3}
            for name, size in {**own, **private_megabytes(child)}.items():
                found[name] = max(found.get(name, 0), size)
    return found


def evict(cache: Path) -> None:
    for file in (path for path in cache.rglob("*") if path.is_file()):
        with open(file) as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def feed(args: argparse.Namespace, title: str, *flags: str) -> None:
    blocks = resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
    bench = measure.start_bench(args, ["--renderer", "cpu", *flags])
    time.sleep(args.seconds)
    memory = private_megabytes(bench.pid)
    result = measure.result_of(bench)
    read = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock - blocks) * 512 / 1e6
    print(
        f"{title}: {result['samples_per_second']:.0f} samples/s, first batch {result['first_batch_seconds']:.2f} s, "
        f"{read:.0f} MB read from disk, a renderer's private memory {memory.get('rasterfeed-cpu', 0):.0f} MB"
    )


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--window", default="16", help="scenes in the shuffle's window")
    args = parser.parse_args()
    rows = json.loads(Path(args.data, args.source, "agents/.zarray").read_text())["shape"][0]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RASTERFEED_CACHE"] = folder
        start = time.perf_counter()
        subprocess.run([measure.PROGRAM, "prepare", *measure.input_flags(args)], check=True)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        size = sum(path.stat().st_size for path in Path(folder).rglob("*"))
        print(
            f"prepare: {rows} agent rows, {rows / seconds / 1e6:.1f} M/s, peak {peak:.0f} MB, {size / rows:.1f} B a row"
        )
        feed(args, "warm")
        evict(Path(folder))
        feed(args, "cold")
        evict(Path(folder))
        feed(args, f"cold, window of {args.window}", "--shuffle-window", args.window)


if __name__ == "__main__":
    main()
