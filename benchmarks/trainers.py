"""Trainers and launchers that chaos.py, soak.py and sharing.py control. Run as a program, this is such a trainer."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import select
import signal
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from measure import PROGRAM, parser_with_input

HANG_SECONDS = 120
CYCLE = 200  # A stream repeats after this many batches, so that the fault-free run is short.


def parser_with_feed(description: str | None) -> argparse.ArgumentParser:
    parser = parser_with_input(description)
    parser.add_argument("--renderer", choices=["cpu", "gl", "cuda"], default="cpu")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-gl-direct", dest="gl_direct", action="store_false")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.set_defaults(check_images=True, argoverse=None, environment={})
    return parser


def wait_until(condition: Callable[[], object], what: str) -> float:
    """Returns the seconds that it waited."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > HANG_SECONDS:
            raise SystemExit(f"waited {HANG_SECONDS} s in vain until {what}")
        time.sleep(0.005)
    return time.monotonic() - start


def read_proc(process: int, name: str) -> str:
    try:
        return Path(f"/proc/{process}/{name}").read_text()
    except OSError:
        return ""


def status_of(process: int) -> list[str]:
    """/proc/PID/stat from the state on. Empty if the process has ended."""
    words = read_proc(process, "stat").rpartition(")")[2].split()
    return [] if words[:1] == ["Z"] else words


def descendants(process: int) -> list[int]:
    """The live descendants, each parent before its children."""
    parents = {int(name): status_of(int(name))[1:2] for name in os.listdir("/proc") if name.isdigit()}
    found = [process]
    for known in found:
        found += [child for child, parent in parents.items() if parent == [str(known)]]
    return found[1:]


def children(process: int) -> list[int]:
    """Quick enough to catch a process that lives for some milliseconds."""
    try:
        threads = os.listdir(f"/proc/{process}/task")
    except OSError:
        return []
    return [int(child) for thread in threads for child in read_proc(process, f"task/{thread}/children").split()]


def send(processes: Iterable[int], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


def start_serve(args: argparse.Namespace, folder: Path, *flags: str) -> subprocess.Popen[bytes]:
    renderers = ["--renderer", args.renderer, "--workers", str(args.workers)]
    return subprocess.Popen([PROGRAM, "serve", "--launcher", str(folder), *renderers, *flags])


class Trainer:
    """A process that returns checksums of a seeded stream's batches. Each request is an epoch, to stop prefetching."""

    def __init__(self, args: argparse.Namespace, seed: int, launcher: Path | None = None, position: int = 0) -> None:
        self.args, self.seed, self.position = args, seed, position
        settings = {**vars(args), "seed": seed, "launcher": launcher and str(launcher), "position": position}
        self.process = subprocess.Popen(
            [sys.executable, __file__, json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **args.environment},
        )

    def ask(self, batches: int) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"%d\n" % batches)

    def has_answered(self) -> bool:
        return bool(select.select([self.process.stdout], [], [], 0)[0])

    def answer(self) -> dict[int, int]:
        """The checksums, by place in the cycle."""
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], HANG_SECONDS)[0]:
            raise SystemExit(f"a trainer hangs after batch {self.position}")
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"a trainer failed after batch {self.position}")
        checksums = json.loads(line)
        self.position += len(checksums)
        return {place % CYCLE: value for place, value in enumerate(checksums, self.position - len(checksums))}

    def kill(self) -> None:
        with self.process:
            self.process.kill()


def take(trainers: list[Trainer], batches: int) -> list[dict[int, int]]:
    for trainer in trainers:
        trainer.ask(batches)
    return [trainer.answer() for trainer in trainers]


def train(args: argparse.Namespace) -> None:
    if args.device == "cpu":
        sys.modules["torch"] = None  # type: ignore[assignment]  # NumPy batches will do, and torch is slow to load.
    import numpy as np

    import rasterfeed

    kind = rasterfeed.AgentDataset if args.dataset == "agent" else rasterfeed.EgoDataset
    dataset = kind(args.config, [args.source, args.argoverse] if args.argoverse else args.source, args.data)

    def indices(position: int) -> list[int]:
        choice = random.Random(f"{args.seed} {position % CYCLE}")
        if args.argoverse:  # Its few samples are the last, and even chances would seldom reach them.
            return [len(dataset) - int(len(dataset) ** choice.random()) for _ in range(args.batch_size)]
        return [choice.randrange(len(dataset)) for _ in range(args.batch_size)]

    def checksum(batch: dict[str, Any]) -> int:
        crc = 0
        for key, value in batch.items():
            if key == "image" and not args.check_images:
                continue
            crc = zlib.crc32(np.ascontiguousarray(value.cpu() if hasattr(value, "cpu") else value), crc)
        return crc

    drawing = {"launcher": args.launcher} if args.launcher else {"renderer": args.renderer, "num_workers": args.workers}
    epoch: list[list[int]] = []
    loader = rasterfeed.DataLoader(
        dataset, batch_sampler=epoch, device=args.device, image_dtype="uint8", gl_direct=args.gl_direct, **drawing
    )
    position = args.position
    for line in sys.stdin:
        epoch[:] = map(indices, range(position, position + int(line)))
        position += len(epoch)
        print(json.dumps([checksum(batch) for batch in loader]), flush=True)


if __name__ == "__main__":
    train(argparse.Namespace(**json.loads(sys.argv[1])))
