"""Imports many copies of a few Argoverse 2 and Waymo scenarios, and feeds from them beside Lyft.

Each copy gets its own map in the store. Times are CPU seconds of all processes, which other load disturbs less than
the clock. It needs pyarrow, and takes its copies from the page cache, so a slow disk adds its own time.
"""

from __future__ import annotations

import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import measure
from tfrecords import as_record, crc_after

from rasterfeed.tables import SceneTables

FULL_SIZES = {"Argoverse 2": 250_000, "Waymo": 490_000}
RECORDS_A_SHARD = 50


def copy_argoverse(split: Path, folder: Path, count: int) -> None:
    scenarios = sorted(table.parent.resolve() for table in split.glob("*/scenario_*.parquet"))
    if len(scenarios) < 2:
        raise SystemExit(f"{split} needs two scenarios or more, since neighbours with one map would share it")
    for number in range(count):
        original, copy = scenarios[number % len(scenarios)], folder / f"{number:07}"
        copy.mkdir()
        for table in original.glob("scenario_*.parquet"):
            (copy / table.name).symlink_to(table)
        for archive in original.glob("log_map_archive_*.json"):
            # One id differs in each copy, so that its features are stored again.
            first_id = '"drivable_areas": {"'
            (copy / archive.name).write_text(archive.read_text().replace(first_id, f"{first_id}{number}-"))


def copy_waymo(shard: Path, folder: Path, count: int, records_a_shard: int = RECORDS_A_SHARD) -> None:
    with open(shard, "rb") as file:
        scenario = file.read(struct.unpack("<Q4x", file.read(12))[0])
    after_scenario = crc_after(scenario)
    for first in range(0, count, records_a_shard):
        with open(folder / f"{first:07}.tfrecord", "wb") as file:
            for number in range(first, min(first + records_a_shard, count)):
                line = road_line_to(number)
                file.write(as_record(scenario + line, crc_after(line, after_scenario)))


def road_line_to(x: float) -> bytes:
    """One more map feature, so that all maps differ."""

    def field(number: int, body: bytes) -> bytes:
        return bytes([number << 3 | 2, len(body)]) + body

    return field(8, field(4, field(2, b"") + field(2, b"\x09" + struct.pack("<d", x))))


def family_of(process: int) -> Iterator[int]:
    yield process
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family_of(int(child))


def resident_megabytes(process: int) -> float:
    try:
        pages = sum(int(Path(f"/proc/{member}/statm").read_text().split()[1]) for member in family_of(process))
    except OSError:
        return 0  # A member has just ended.
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(process: int) -> float:
    stats = (Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in family_of(process))
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def prepare(flags: list[str]) -> tuple[float, float]:
    """CPU seconds, and the most megabytes that all its processes held at once."""
    process = subprocess.Popen([measure.PROGRAM, "prepare", *flags], stdout=subprocess.DEVNULL)
    peak = 0.0
    while (ending := os.wait4(process.pid, os.WNOHANG))[0] == 0:
        peak = max(peak, resident_megabytes(process.pid))
        time.sleep(0.02)
    process.returncode = os.waitstatus_to_exitcode(ending[1])
    if process.returncode != 0:
        raise SystemExit(process.returncode)
    return ending[2].ru_utime + ending[2].ru_stime, peak


def feed(flags: list[str], seconds: float) -> tuple[float, float]:
    """Samples a second in all, and samples per CPU second."""
    command = [measure.PROGRAM, "bench", "--json", "--renderer", "cpu", "--dtype", "uint8", "--seconds", str(seconds)]
    bench = subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True)
    time.sleep(1.5)  # Its warm-up.
    start, used = time.perf_counter(), cpu_seconds(bench.pid)
    time.sleep(max(seconds - 1, 0.1))
    cores = (cpu_seconds(bench.pid) - used) / (time.perf_counter() - start)
    rate = measure.result_of(bench)["samples_per_second"]
    return rate, rate / cores


def stored_bytes(scratch: Path) -> int:
    return sum(path.stat().st_size for path in scratch.glob("cache/**/*") if path.is_file())


def import_details(name: str, folder: Path, count: int, scratch: Path) -> None:
    """Builds the stores that rasters do not need. That takes one more pass over the data."""
    start, before = os.times(), stored_bytes(scratch)
    SceneTables(folder).map(0)
    seconds = sum(os.times()[:4]) - sum(start[:4])
    size = (stored_bytes(scratch) - before) / count
    print(f"{name}, features and details of {count} scenarios: {seconds:.2f} CPU s, {size / 1e3:.0f} kB each")


def import_at_scale(name: str, copy: Callable[[Path, int], None], config: str, most: int, scratch: Path) -> list[str]:
    """Returns the flags that name the largest copy."""
    times = {}
    for count in most // 4, most // 2, most:
        folder = scratch / f"{name} {count}"
        folder.mkdir()
        copy(folder, count)
        flags = ["--config", config, "--source", str(folder)]
        shutil.rmtree(scratch / "cache")  # The smaller copy's parts would serve this one too.
        times[count], peak = prepare(flags)
        size = stored_bytes(scratch) / count
        print(f"{name}, {count} scenarios: {times[count]:.2f} CPU s, peak {peak:.0f} MB, {size / 1e3:.0f} kB each")
    each, full = (times[most] - times[most // 4]) / (most - most // 4), FULL_SIZES[name]
    print(
        f"{name}, {full} scenarios, at {each * 1e3:.2f} ms: {each * full / 60:.0f} CPU min, {size * full / 1e9:.0f} GB"
    )
    import_details(name, folder, most, scratch)
    return flags


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--argoverse", type=Path, required=True, help="a folder of scenario folders")
    parser.add_argument("--waymo", type=Path, required=True, help="a TFRecord file, whose first record is used")
    parser.add_argument("--scenarios", type=int, default=2000, help="a multiple of 200")
    args = parser.parse_args()
    if args.scenarios < 1 or args.scenarios % (4 * RECORDS_A_SHARD) != 0:
        parser.error("--scenarios must be a multiple of 200")
    copiers: dict[str, Callable[[Path, int], None]] = {
        "Argoverse 2": lambda folder, count: copy_argoverse(args.argoverse, folder, count),
        "Waymo": lambda folder, count: copy_waymo(args.waymo, folder, count),
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(RASTERFEED_CACHE=f"{scratch}/cache", RASTERFEED_LOG="warning")
        os.environ.setdefault("RASTERFEED_PYTHON", sys.executable)
        sources = {"Lyft": measure.input_flags(args)}
        prepare(sources["Lyft"])
        for name, copy in copiers.items():
            sources[name] = import_at_scale(name, copy, args.config, args.scenarios, Path(scratch))
        speeds = {name: feed(flags, args.seconds) for name, flags in sources.items()}
    for name, (rate, of_a_core) in speeds.items():
        print(f"{name}: {rate:.0f} samples/s, {of_a_core:.0f} a CPU s, {of_a_core / speeds['Lyft'][1]:.2f} of Lyft's")


if __name__ == "__main__":
    main()
