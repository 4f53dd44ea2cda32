"""Measures stores in parts, on copies of one Waymo scenario that each have a map of their own.

import   the bytes read and the time, also beside the program of an earlier release
ranks    two ranks against one, each on its own cores
open     the time to open the shards as a folder, a pattern, a list and a prepared dataset
feed     the shards' parts against the same scenarios in one part
memory   shuffle_window from a store of three times the memory that the feed may use. It makes a cgroup, and the
         batches count against that too, so give a store of several GB or a config with a small image.
kills    kills at seeded random moments, by one rank and by two, must end in the same bytes

The source comes from the page cache, so a slow disk adds its own time.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import measure
from scenarios import copy_waymo, family_of

import rasterfeed

CORES = sorted(os.sched_getaffinity(0))


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def bytes_read() -> int:
    """By this process and its ended children."""
    return int(Path("/proc/self/io").read_text().split()[1])


def finish(process: subprocess.Popen[str]) -> None:
    if process.wait() != 0:
        raise SystemExit(process.returncode)


class Trials:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.source, self.cache = scratch / "training", scratch / "cache"
        self.source.mkdir()
        copy_waymo(args.waymo, self.source, args.shards * args.records, args.records)
        os.environ.update(RASTERFEED_CACHE=str(self.cache), RASTERFEED_LOG="warning")
        self.for_config = ["--config", args.config]

    def start_import(
        self, flags: Sequence[str], cores: Sequence[int] = CORES, program: str = measure.PROGRAM
    ) -> subprocess.Popen[str]:
        command = ["taskset", "-c", ",".join(map(str, cores)), program, "prepare", "--source", str(self.source), *flags]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, text=True)

    def time_imports(self, start: Callable[[], list[subprocess.Popen[str]]]) -> tuple[float, float, int]:
        """Seconds, CPU seconds and bytes read, from an empty cache."""
        shutil.rmtree(self.cache, ignore_errors=True)
        os.sync()
        read, used, began = bytes_read(), sum(os.times()[2:4]), time.perf_counter()
        for process in start():
            finish(process)
        return time.perf_counter() - began, sum(os.times()[2:4]) - used, bytes_read() - read

    def compare_imports(self, starts: dict[str, Callable[[], list[subprocess.Popen[str]]]]) -> dict[str, float]:
        """Takes turns, so that all meet the same noise. Returns each one's median seconds."""
        rounds = [{name: self.time_imports(start) for name, start in starts.items()} for _ in range(self.args.rounds)]
        medians = {}
        for name in starts:
            medians[name], cpu, read = map(statistics.median, zip(*(one[name] for one in rounds)))
            times = read / bytes_in(self.source)
            print(f"{name}: {medians[name]:.2f} s, {cpu:.2f} CPU s, the source read {times:.2f} times")
        return medians

    def run_import(self) -> None:
        starts = {"import for the config": lambda: [self.start_import(self.for_config)]}
        if earlier := self.args.earlier:
            starts["the same by the earlier release"] = lambda: [self.start_import(self.for_config, program=earlier)]
        starts["import of everything"] = lambda: [self.start_import([])]
        self.compare_imports(starts)
        last = max(self.source.iterdir())
        held_back = last.rename(self.scratch / last.name)
        self.time_imports(lambda: [self.start_import(self.for_config)])
        held_back.rename(last)
        began = time.perf_counter()
        finish(self.start_import(self.for_config))
        print(f"one more shard: {time.perf_counter() - began:.2f} s")

    def run_ranks(self) -> None:
        count = min(self.args.cores_a_rank, len(CORES) // 2)
        halves = CORES[:count], CORES[len(CORES) // 2 :][:count]
        one, two = self.compare_imports(
            {
                f"one rank of {count} cores": lambda: [self.start_import(self.for_config, halves[0])],
                "two such ranks": lambda: [self.start_import(self.for_config, cores) for cores in halves],
            }
        ).values()
        print(f"two ranks take {two / one:.2f} of one's time")

    def run_open(self) -> None:
        out = self.scratch / "prepared"
        finish(self.start_import(["--out", str(out)]))
        paths = {
            "a folder": self.source,
            "a pattern": self.source / "*.tfrecord",
            "a list": sorted(self.source.iterdir()),
            "a prepared dataset": out,
        }
        for name, path in paths.items():
            seconds = []
            for _ in range(1 + self.args.rounds):
                began = time.perf_counter()
                with rasterfeed.AgentDataset(self.args.config, path):
                    seconds.append(time.perf_counter() - began)
            print(f"opening {name}: {statistics.median(seconds[1:]):.3f} s, and {seconds[0]:.2f} s the first time")
        shutil.rmtree(out)

    def bench(self, source: Path, flags: Sequence[str] = (), before: Sequence[str] = ()) -> dict[str, float]:
        command = [*before, measure.PROGRAM, "bench", "--json", "--seconds", str(self.args.seconds), *self.for_config]
        command += ["--source", str(source), "--tracks", "all", *self.args.bench.split(), *flags]
        return measure.result_of(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))

    def run_feed(self) -> None:
        one = self.scratch / "one.tfrecord"
        with open(one, "wb") as file:
            for shard in sorted(self.source.iterdir()):
                file.write(shard.read_bytes())
        for source in one, self.source:
            finish(subprocess.Popen([measure.PROGRAM, "prepare", "--source", source, *self.for_config], text=True))
        os.sync()
        rounds = [(self.bench(one), self.bench(self.source)) for _ in range(self.args.rounds)]
        rates = []
        for name, results in zip(("one part", f"{self.args.shards} parts"), zip(*rounds)):
            rate, first = (
                statistics.median(r[key] for r in results) for key in ("samples_per_second", "first_batch_seconds")
            )
            print(f"feed from {name}: {rate:.0f} samples/s, the first batch after {first:.2f} s")
            rates.append(rate)
        print(f"the parts have {rates[1] / rates[0]:.3f} of one part's speed")
        one.unlink()

    def run_memory(self) -> None:
        self.time_imports(lambda: [self.start_import(self.for_config)])
        stored = bytes_in(self.cache)
        flags = ["--shuffle-window", str(self.args.window)]
        in_memory = self.bench(self.source, flags)["samples_per_second"]
        print(f"a store of {stored / 1e6:.0f} MB in memory: {in_memory:.0f} samples/s")
        with memory_limit(stored // 3) as joined:
            for name, order in {f"windows of {self.args.window} scenes": flags, "a full shuffle": []}.items():
                drop_from_memory(self.cache)
                rate = self.bench(self.source, order, joined)["samples_per_second"]
                print(f"with {stored / 3e6:.0f} MB and {name}: {rate:.0f} samples/s, {rate / in_memory:.2f} of that")

    def run_kills(self) -> None:
        out = self.scratch / "prepared"
        os.environ["RASTERFEED_TIMEOUT"] = "5"  # A claim that a kill leaves empty is waited for this long.
        seconds = self.time_imports(lambda: [self.start_import(["--out", str(out)])])[0]
        wanted, choice = digest_of(out), random.Random(self.args.seed)
        for ranks in 1, 2:
            for _ in range(self.args.rounds):
                shutil.rmtree(out), shutil.rmtree(self.cache)
                jobs = [self.start_import(["--out", str(out)]) for _ in range(ranks)]
                for _ in range(self.args.kills):
                    time.sleep(choice.uniform(0, 2 * seconds / self.args.kills))
                    victim = choice.randrange(ranks)
                    kill(jobs[victim])
                    jobs[victim] = self.start_import(["--out", str(out)])
                for job in jobs:
                    finish(job)
                if digest_of(out) != wanted:
                    raise SystemExit(f"after kills of {ranks} ranks, the dataset has other bytes")
            print(f"{self.args.rounds} times {self.args.kills} kills of {ranks} ranks: the same bytes")
        shutil.rmtree(out)


def kill(job: subprocess.Popen[str]) -> None:
    with contextlib.suppress(OSError):  # A process may end meanwhile.
        for process in list(family_of(job.pid)):
            os.kill(process, signal.SIGKILL)
    job.kill()
    job.wait()


def digest_of(folder: Path) -> bytes:
    digest = hashlib.sha1()
    for path in sorted(folder.rglob("*")):
        digest.update(bytes(path.relative_to(folder)) + (path.read_bytes() if path.is_file() else b""))
    return digest.digest()


def drop_from_memory(folder: Path) -> None:
    """Pages count against the cgroup that first reads them, so none may be left from before."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def memory_limit(most_bytes: int) -> Iterator[list[str]]:
    """Makes a cgroup within this process's own, and yields the words that run a command in it."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent, limit = (f"memory{own['memory']}", "memory.limit_in_bytes") if "memory" in own else (own[""], "memory.max")
    group = Path(f"/sys/fs/cgroup/{parent}/rasterfeed-benchmark-{os.getpid()}")
    try:
        group.mkdir()
        (group / limit).write_text(str(most_bytes))
        yield ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]
    except OSError as error:
        raise SystemExit(f"cannot limit the feed's memory with the cgroup {group} ({error.strerror})") from None
    finally:
        time.sleep(0.5)  # Until the renderers have ended.
        with contextlib.suppress(OSError):
            group.rmdir()


def main() -> None:
    names = [name.removeprefix("run_") for name in vars(Trials) if name.startswith("run_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="+", choices=names)
    measure.add_config_flag(parser)
    parser.add_argument("--waymo", type=Path, required=True, help="a TFRecord file, whose first record is used")
    parser.add_argument("--shards", type=int, default=1000)
    parser.add_argument("--records", type=int, default=2, help="in each shard; Waymo's training shards have about 490")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--earlier", help="the `rasterfeed` program of an earlier release")
    parser.add_argument("--cores-a-rank", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=3, help="for each feed")
    parser.add_argument("--bench", default="--renderer cpu", help="further flags for `rasterfeed bench`, as one word")
    parser.add_argument("--window", type=int, default=64, help="the scenes in a shuffle window")
    parser.add_argument("--kills", type=int, default=20, help="in each round")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(args, Path(scratch))
        print(f"{args.shards} shards of {args.records} scenarios, {bytes_in(trials.source) / 1e6:.0f} MB")
        for name in args.trials:
            getattr(trials, f"run_{name}")()


if __name__ == "__main__":
    main()
