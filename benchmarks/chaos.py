"""Kills, crashes and stops a feed's processes at random, and compares every batch's checksum with a calm run's.

The seed decides the faults and their order. Where each one lands depends on timing.
"""

from __future__ import annotations

import argparse
import collections
import os
import random
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from puppets import (
    CYCLE,
    Trainer,
    descendants,
    parser_with_feed,
    read_proc,
    send,
    start_serve,
    status_of,
    take,
    wait_until,
)

# Batches for each fault. So no sample is lost with three renderers, which is an error by design.
ROUND = 5


class Chaos:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.choice = random.Random(args.seed)
        self.folder = scratch / "serve" if args.serve else None
        self.server: subprocess.Popen[bytes] | None = None
        self.trainers: list[Trainer] = []
        self.calm: dict[int, dict[int, int]] = {}
        self.compared = 0
        self.slowest_clean_up = 0.0
        self.victims: list[int] = []

    def start(self) -> None:
        seeds = [0, 0, 1] if self.args.serve else [0]  # Two share their drawing.
        for seed in set(seeds):
            self.trainers = [Trainer(argparse.Namespace(**{**vars(self.args), "renderer": "cpu"}), seed)]
            (self.calm[seed],) = take(self.trainers, CYCLE)
            self.trainers.pop().kill()
        self.restart_server()
        self.trainers = [Trainer(self.args, seed, self.folder) for seed in seeds]
        take(self.trainers, ROUND)

    def restart_server(self) -> None:
        if self.folder:
            if self.server:
                self.server.wait()
            self.server = start_serve(self.args, self.folder)
            wait_until(self.renderers, "serve has started")

    def helpers(self) -> list[int]:
        return (
            [self.server.pid, *descendants(self.server.pid)]
            if self.server
            else descendants(self.trainers[0].process.pid)
        )

    def renderers(self) -> list[int]:
        return [
            process for process in self.helpers() if read_proc(process, "comm") == f"rasterfeed-{self.args.renderer}\n"
        ]

    def find_victims(self) -> bool:
        self.victims = self.renderers()
        return bool(self.victims)

    def a_renderer(self) -> list[int]:
        return [self.victims[int(self.choice.random() * len(self.victims))]]

    def replace_trainer(self, index: int) -> None:
        old = self.trainers[index]
        old.kill()
        self.trainers[index] = Trainer(self.args, old.seed, self.folder, old.position)
        self.trainers[index].ask(ROUND)

    def kill_a_renderer(self) -> None:
        send(self.a_renderer(), signal.SIGKILL)

    def crash_a_renderer(self) -> None:
        send(self.a_renderer(), signal.SIGSEGV)

    def kill_all_renderers(self) -> None:
        send(self.victims, signal.SIGKILL)

    def stop_a_renderer(self) -> None:
        send(self.a_renderer(), signal.SIGSTOP)

    def kill_the_launcher(self) -> None:
        send(self.helpers()[:1], signal.SIGKILL)
        self.restart_server()

    def kill_a_trainer(self) -> None:
        index = self.choice.randrange(len(self.trainers))
        own = descendants(self.trainers[index].process.pid)
        folders = [] if self.server else list(self.scratch.glob("rasterfeed-*"))
        self.trainers[index].process.kill()
        seconds = wait_until(
            lambda: not any(map(status_of, own)) and not any(map(Path.exists, folders)),
            "a killed trainer's feed has gone",
        )
        self.slowest_clean_up = max(self.slowest_clean_up, seconds)
        self.replace_trainer(index)

    def kill_everything(self) -> None:
        everything = [trainer.process.pid for trainer in self.trainers] + self.helpers()
        send(everything, signal.SIGSTOP)  # So that none cleans up after another.
        send(everything, signal.SIGKILL)
        self.restart_server()
        for index in range(len(self.trainers)):
            self.replace_trainer(index)

    def suspend_everything(self) -> None:
        everything = [trainer.process.pid for trainer in self.trainers] + self.helpers()
        send(everything, signal.SIGSTOP)
        time.sleep(0.2)
        send(everything, signal.SIGCONT)

    def play_round(self, fault: Callable[[], None]) -> None:
        # Found beforehand, because the search would take much of the round.
        wait_until(self.find_victims, "a renderer runs")
        for trainer in self.trainers:
            trainer.ask(ROUND)
        time.sleep(self.choice.uniform(0, self.args.longest_delay))
        fault()
        for trainer in self.trainers:
            for place, checksum in trainer.answer().items():
                if checksum != self.calm[trainer.seed][place]:
                    raise SystemExit(
                        f"batch {place} of seed {trainer.seed} differs from the calm run's, after {fault.__name__}"
                    )
                self.compared += 1

    def run(self) -> collections.Counter[str]:
        kills = {
            self.kill_a_renderer: 50,
            self.crash_a_renderer: 12,
            self.kill_all_renderers: 15,
            self.kill_the_launcher: 15,
            self.kill_a_trainer: 3,
            self.kill_everything: 1,
        }
        weights = {**kills, self.stop_a_renderer: 2, self.suspend_everything: 2}
        # Each kind once, so that a short run has them all.
        first = self.choice.sample(list(weights), len(weights))
        done: collections.Counter[str] = collections.Counter()
        while sum(done[kill.__name__] for kill in kills) < self.args.kills:
            fault = first.pop() if first else self.choice.choices(list(weights), list(weights.values()))[0]
            self.play_round(fault)
            done[fault.__name__] += 1
        self.play_round(lambda: None)
        return done

    def end(self) -> None:
        started = descendants(os.getpid())
        for trainer in self.trainers:
            trainer.kill()
        if self.server:
            self.server.terminate()
            self.server.wait()
        wait_until(lambda: not any(map(status_of, started)), "every process has gone")


def main() -> None:
    parser = parser_with_feed(__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--serve", action="store_true", help="three trainers at one launcher, not one with its own")
    parser.add_argument("--longest-delay", type=float, default=0.01, help="seconds from a round's start to its fault")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch
        os.environ.setdefault("RASTERFEED_LOG", "off")
        chaos = Chaos(args, Path(scratch))
        try:
            chaos.start()
            done = chaos.run()
        finally:
            chaos.end()
        if left := list(Path(scratch).rglob("rasterfeed*")):
            raise SystemExit(f"left behind: {left}")
    for name, count in done.most_common():
        print(f"{count:6} {name.replace('_', ' ')}")
    print(f"{chaos.compared} batches equal the calm run's, and nothing was left behind")
    if not args.serve:
        print(f"a killed trainer's processes and sockets were gone within {chaos.slowest_clean_up:.2f} s")


if __name__ == "__main__":
    main()
