"""Shows that a feed's memory, descriptors and threads stay flat.

One `rasterfeed serve` feeds one paced trainer throughout. In each period a second trainer of the same stream attaches
and is killed, a renderer is killed, and `rasterfeed stats` is called. The run fails if a figure is higher in its last
third than in its middle one.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from measure import PROGRAM
from trainers import Trainer, descendants, parser_with_feed, read_proc, send, start_serve, take

PERIODS = 60
MEMORY_SLACK_MIB = 1


def use_of(processes: list[int]) -> list[float]:
    """Private memory in MiB, descriptors and threads."""

    def total(key: str) -> int:
        return sum(int(read_proc(process, "status").partition(key)[2].split()[0]) for process in processes)

    return [
        total("RssAnon:") / 1024,
        sum(len(os.listdir(f"/proc/{process}/fd")) for process in processes),
        total("Threads:"),
    ]


def pace(trainers: list[Trainer], seconds: float, pause: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        first, *others = take(trainers, 1)
        if any(other != first for other in others):
            raise SystemExit("two trainers of one stream got different batches")
        time.sleep(pause)


def main() -> None:
    parser = parser_with_feed(__doc__)
    parser.set_defaults(seconds=1200)
    parser.add_argument("--pause", type=float, default=0.02, help="seconds after each batch")
    args = parser.parse_args()
    os.environ.setdefault("RASTERFEED_LOG", "off")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "serve"
        server = start_serve(args, folder)
        trainers = [Trainer(args, 0, folder)]
        try:
            print("minutes samples | MiB, descriptors, threads: launcher | renderers | trainer | MiB of cached samples")
            start = time.monotonic()
            for period in range(PERIODS):
                trainers.append(Trainer(args, 0, folder, trainers[0].position))
                pace(trainers, args.seconds / PERIODS / 2, args.pause)
                send(descendants(server.pid)[:1], signal.SIGKILL)
                trainers.pop().kill()
                stats = [PROGRAM, "stats", "--launcher", str(folder), "--count", "1", "--interval", "0.05"]
                pool = json.loads(subprocess.check_output([*stats, "--json"]))["pool_bytes"] / 2**20
                pace(trainers, args.seconds / PERIODS / 2, args.pause)
                uses = [use_of(group) for group in ([server.pid], descendants(server.pid), [trainers[0].process.pid])]
                rows.append([*(figure for use in uses for figure in use), pool])
                if period % 6 == 5:
                    minutes, samples = (time.monotonic() - start) / 60, trainers[0].position * args.batch_size
                    shown = " | ".join("{:6.1f} {:3} {:3}".format(*use) for use in uses)
                    print(f"{minutes:7.1f} {samples:7} | {shown} | {pool:.0f}", flush=True)
        finally:
            for trainer in trainers:
                trainer.kill()
            server.terminate()
            server.wait()
    for column, figures in enumerate(zip(*rows)):
        middle, last = max(figures[PERIODS // 3 : -PERIODS // 3]), max(figures[-PERIODS // 3 :])
        is_pool = column == len(rows[0]) - 1  # The pool's size varies with the scenes in it.
        if last > middle + (middle / 4 if is_pool else MEMORY_SLACK_MIB if column % 3 == 0 else 0):
            raise SystemExit(f"figure {column + 1} grew from {middle:g} to {last:g}")
    print("flat")


if __name__ == "__main__":
    main()
