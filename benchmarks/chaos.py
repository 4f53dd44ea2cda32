"""Kills, crashes and stops a feed's processes at random, and compares every batch's checksum with a fault-free run's.

With --two-nodes it also damages the cache and the processes that fill it. The seed decides the faults and their order.
Where each fault hits depends on timing.
"""

from __future__ import annotations

import argparse
import collections
import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measure import PROGRAM
from trainers import (
    CYCLE,
    Trainer,
    children,
    descendants,
    parser_with_feed,
    read_proc,
    send,
    start_serve,
    status_of,
    take,
    wait_until,
)

# Batches between faults. With fewer, one sample could be lost with three renderers, which is an error by design.
ROUND = 5

Fault = Callable[[], None]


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
        self.struck = 0  # The trainer whose helpers this round's fault hits.
        self.missed = False

    def start(self) -> None:
        setups = self.setups()
        for seed in {seed for _, seed in setups}:
            self.trainers = [Trainer(argparse.Namespace(**{**vars(self.args), "renderer": "cpu"}), seed)]
            (self.calm[seed],) = take(self.trainers, CYCLE)
            self.trainers.pop().kill()
        self.restart_server()
        self.trainers = [Trainer(args, seed, self.folder) for args, seed in setups]
        take(self.trainers, ROUND)

    def setups(self) -> list[tuple[argparse.Namespace, int]]:
        """Each trainer's arguments and seed."""
        seeds = [0, 0, 1] if self.args.serve else [0]  # The two with one seed share their rendering.
        return [(self.args, seed) for seed in seeds]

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
            else descendants(self.trainers[self.struck].process.pid)
        )

    def renderers(self) -> list[int]:
        return list(filter(self.is_renderer, self.helpers()))

    def is_renderer(self, process: int) -> bool:
        return read_proc(process, "comm") == ("rasterfeed-gl\n" if self.args.renderer == "gl" else "rasterfeed-cpu\n")

    def find_victims(self) -> bool:
        self.victims = self.renderers()
        return bool(self.victims)

    def a_renderer(self) -> list[int]:
        return [self.victims[int(self.choice.random() * len(self.victims))]]

    def replace_trainer(self, index: int) -> None:
        old = self.trainers[index]
        old.kill()
        self.trainers[index] = Trainer(old.args, old.seed, self.folder, old.position)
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
        folders = [] if len(self.trainers) > 1 else list(self.scratch.glob("rasterfeed-*"))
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

    def strike(self, fault: Fault) -> None:
        # The victims are found beforehand, because the search would take much of the round.
        wait_until(self.find_victims, "a renderer runs")
        self.ask_all()
        time.sleep(self.choice.uniform(0, self.args.longest_delay))
        fault()

    def ask_all(self) -> None:
        for trainer in self.trainers:
            trainer.ask(ROUND)

    def play_round(self, fault: Fault) -> None:
        self.struck, self.missed = self.choice.randrange(len(self.trainers)), False
        self.strike(fault)
        self.compare(fault)

    def compare(self, fault: Fault) -> None:
        for trainer in self.trainers:
            for place, checksum in trainer.answer().items():
                if checksum != self.calm[trainer.seed][place]:
                    raise SystemExit(
                        f"batch {place} of seed {trainer.seed} differs from the fault-free run, after {fault.__name__}"
                    )
                self.compared += 1

    def kills(self) -> dict[Fault, float]:
        return {
            self.kill_a_renderer: 50,
            self.crash_a_renderer: 12,
            self.kill_all_renderers: 15,
            self.kill_the_launcher: 15,
            self.kill_a_trainer: 3,
            self.kill_everything: 1,
        }

    def weights(self) -> dict[Fault, float]:
        return {**self.kills(), self.stop_a_renderer: 2, self.suspend_everything: 2}

    def run(self) -> collections.Counter[str]:
        weights = self.weights()
        counted = weights if self.args.strikes else self.kills()
        # Each kind once, so that a short run has them all.
        first = self.choice.sample(list(weights), len(weights))
        done: collections.Counter[str] = collections.Counter()
        while sum(done[fault.__name__] for fault in counted) < (self.args.strikes or self.args.kills):
            fault = first.pop() if first else self.choice.choices(list(weights), list(weights.values()))[0]
            self.play_round(fault)
            done["came too late, and are not counted" if self.missed else fault.__name__] += 1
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


class TwoNodeChaos(Chaos):
    """Two trainers share a cache as if from two nodes. Each has its own copy of the data, and its own node name, so
    each takes the other's processes for ones that it cannot see. The fault-free run has its own cache.
    """

    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        super().__init__(args, scratch)
        self.cache = scratch / "cache"
        os.environ["RASTERFEED_CACHE"] = str(scratch / "calm-cache")

    def setups(self) -> list[tuple[argparse.Namespace, int]]:
        return [(self.copy_data_for(f"node-{seed}"), seed) for seed in (0, 1)]

    def copy_data_for(self, node: str) -> argparse.Namespace:
        def copy(source: str, name: str) -> str:
            return shutil.copytree(source, str(self.scratch / node / name), copy_function=shutil.copyfile)

        changes = {
            "data": copy(self.args.data, "data"),
            "argoverse": self.args.argoverse and copy(self.args.argoverse, "argoverse"),
            "environment": {"SLURMD_NODENAME": node, "RASTERFEED_CACHE": str(self.cache)},
        }
        return argparse.Namespace(**{**vars(self.args), **changes})

    def store_weights(self) -> dict[Fault, float]:
        importer: dict[Fault, float] = {
            self.kill_an_importer: 1.5,
            self.stop_an_importer: 0.5,
            self.kill_prepare_under_a_stopped_importer: 0.5,
        }
        return {
            self.delete_the_cache: 1,
            self.delete_a_store: 3,
            self.damage_a_store: 4,
            self.prune_the_cache: 4,
            self.touch_the_data: 2,
            self.kill_prepare: 5,
            self.stop_prepare: 0.7,
            self.delete_the_cache_under_prepare: 1,
            self.kill_the_trainer_of_a_stopped_prepare: 0.7,
            **(importer if self.args.argoverse else {}),
        }

    def weights(self) -> dict[Fault, float]:
        return {**super().weights(), **self.store_weights()}

    def strike(self, fault: Fault) -> None:
        if fault in self.store_weights():
            fault()  # These ask for the round's batches themselves.
        else:
            super().strike(fault)

    def reopen_the_stores(self) -> None:
        """Kills the renderers. They keep their mapped files, so only new ones notice a change to the cache."""
        helpers = [process for trainer in self.trainers for process in descendants(trainer.process.pid)]
        send(filter(self.is_renderer, helpers), signal.SIGKILL)
        self.ask_all()

    def stores(self, importer: str = "*") -> list[Path]:
        """Each is a folder, or the file of a part."""
        kinds = "v1-*-scenes", "v1-*-maps", "v2-*-*-scenes"
        return sorted(store for kind in kinds for store in self.cache.glob(f"{importer}-*/{kind}"))

    def lose_a_store(self, importer: str) -> None:
        store = self.choice.choice(self.stores(importer))
        shutil.rmtree(store) if store.is_dir() else store.unlink()
        self.reopen_the_stores()

    def catch(self, find: Callable[[], list[int]]) -> list[int]:
        """Waits for one of the processes to exist. If the round ends first, returns none and records a miss."""
        found: list[int] = []

        def is_over() -> bool:
            found[:] = [process for process in find() if status_of(process)]
            return bool(found) or all(trainer.has_answered() for trainer in self.trainers)

        wait_until(is_over, "a store is built again")
        self.missed = not found
        return self.choice.sample(found, min(len(found), 1))

    def prepares(self) -> list[int]:
        own = [child for trainer in self.trainers for child in children(trainer.process.pid)]
        started = [child for child in own if "rasterfeed-prepare" in read_proc(child, "cmdline")]
        return [child for child in started if "Threads:\t1\n" not in read_proc(child, "status")]

    def importers(self) -> list[int]:
        own = [child for prepare in self.prepares() for child in children(prepare)]
        return [child for child in own if "numpy" in read_proc(child, "maps")]

    def catch_prepare(self) -> list[int]:
        self.lose_a_store("lyft")
        self.catch(self.prepares)
        time.sleep(self.choice.uniform(0, 10 * self.args.longest_delay))
        return self.catch(self.prepares)

    def catch_an_importer(self) -> list[int]:
        self.lose_a_store("argoverse")
        return self.catch(self.importers)

    def delete_the_cache(self) -> None:
        shutil.rmtree(self.cache)
        self.reopen_the_stores()

    def delete_a_store(self) -> None:
        self.lose_a_store("lyft")

    def damage_a_store(self) -> None:
        store = self.choice.choice(self.stores())
        files = sorted(file for file in store.rglob("*") if file.is_file()) or [store]
        file = self.choice.choice([file for file in files if file.stat().st_size > 0])
        content = bytearray(file.read_bytes())
        if file.name == "manifest.json" or self.choice.random() < 0.5:
            del content[len(content) // 2 :]
        else:
            content[:: 1 << 16] = bytes(byte ^ 1 for byte in content[:: 1 << 16])
        # A block is verified only when a process first reads it, so the mapped file itself must stay as it is.
        (self.scratch / "damaged").write_bytes(content)
        (self.scratch / "damaged").replace(file)
        self.reopen_the_stores()

    def prune_the_cache(self) -> None:
        self.ask_all()
        environment = {**os.environ, **self.trainers[self.struck].args.environment}
        report = subprocess.check_output([PROGRAM, "cache", "--prune"], env=environment, text=True)
        if "removed: unused" in report:
            raise SystemExit(f"pruning removed a store that is in use:\n{report}")

    def touch_the_data(self) -> None:
        for file in Path(self.trainers[self.struck].args.data).rglob("*"):
            os.utime(file)
        self.lose_a_store("lyft")

    def kill_prepare(self) -> None:
        send(self.catch_prepare(), signal.SIGKILL)

    def stop_prepare(self) -> None:
        send(self.catch_prepare(), signal.SIGSTOP)

    def delete_the_cache_under_prepare(self) -> None:
        self.catch_prepare()
        shutil.rmtree(self.cache, ignore_errors=True)
        # One node may have ended its round before that, so both must notice the loss before the next fault.
        self.compare(self.delete_the_cache_under_prepare)
        self.reopen_the_stores()

    def kill_the_trainer_of_a_stopped_prepare(self) -> None:
        caught = self.catch_prepare()
        send(caught, signal.SIGSTOP)
        for index, trainer in enumerate(self.trainers):
            if set(caught) & set(children(trainer.process.pid)):
                self.replace_trainer(index)
        wait_until(lambda: not any(map(status_of, caught)), "a killed trainer's stopped prepare has gone")

    def kill_an_importer(self) -> None:
        send(self.catch_an_importer(), signal.SIGKILL)

    def stop_an_importer(self) -> None:
        send(self.catch_an_importer(), signal.SIGSTOP)

    def kill_prepare_under_a_stopped_importer(self) -> None:
        caught = self.catch_an_importer()
        send(caught, signal.SIGSTOP)
        send([prepare for prepare in self.prepares() if set(caught) & set(children(prepare))], signal.SIGKILL)
        wait_until(lambda: not any(map(status_of, caught)), "a killed prepare's stopped importer has gone")

    def run(self) -> collections.Counter[str]:
        done = super().run()
        wanted = 3 if self.args.argoverse else 2
        if len(self.stores()) != wanted:
            raise SystemExit(f"two copies of the data should have {wanted} stores, and have {self.stores()}")
        return done


def main() -> None:
    parser = parser_with_feed(__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--strikes", type=int, help="end after this many faults of any kind, and not after --kills")
    parser.add_argument("--seed", type=int, default=0)
    setups = parser.add_mutually_exclusive_group()
    setups.add_argument("--serve", action="store_true", help="three trainers at one launcher, not one with its own")
    setups.add_argument("--two-nodes", action="store_true", help="two trainers on one cache; each copies the data")
    parser.add_argument("--argoverse", help="a small Argoverse 2 split, to be joined to the zarr")
    parser.add_argument("--longest-delay", type=float, default=0.01, help="seconds from a round's start to its fault")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch
        os.environ.setdefault("RASTERFEED_LOG", "off")
        chaos = (TwoNodeChaos if args.two_nodes else Chaos)(args, Path(scratch))
        try:
            chaos.start()
            done = chaos.run()
        finally:
            chaos.end()
        if left := list(Path(scratch).rglob("rasterfeed*")):
            raise SystemExit(f"left behind: {left}")
    for name, count in done.most_common():
        print(f"{count:6} {name.replace('_', ' ')}")
    print(f"{chaos.compared} batches equal the fault-free run's, and nothing was left behind")
    if not args.serve and not args.two_nodes:
        print(f"a killed trainer's processes and sockets were gone within {chaos.slowest_clean_up:.2f} s")


if __name__ == "__main__":
    main()
