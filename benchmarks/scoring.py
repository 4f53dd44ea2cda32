"""Measures the memory and the time that scoring takes, for each benchmark, on generated data.

The predictions' own memory is that of their positions at the benchmark's steps, and their confidences, in float32. The
peak is all the private memory that the process gains from making the Predictions on, so it includes their stored
copy. Pages of the store are mapped from its files, and do not count. The script fails if a peak reaches three times
the predictions' own memory. Times are CPU seconds of this process. Each benchmark has a process of its own.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tfrecords import as_record, crc_after

import rasterfeed
from rasterfeed.evaluation import Predictions
from rasterfeed.logs import Scene, Track, Writer

TRACKS_A_SCENARIO = 40
BATCH = 256
MOST_TIMES_OWN = 3


def dataset_of(path: object, steps: int, **selection: object) -> rasterfeed.AgentDataset:
    config = rasterfeed.load_config_data("lyft")
    config["model_params"].update(history_num_frames=0, future_num_frames=steps)
    config["raster_params"]["map_type"] = "box_debug"
    return rasterfeed.AgentDataset(config, path, **selection)


def lyft(folder: Path, count: int) -> rasterfeed.AgentDataset:
    command = [sys.executable, "-m", "rasterfeed", "demo", "--steps", "0", "--renderer", "cpu", "--out", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    town = folder / "scenes/town.zarr"
    return dataset_of([town] * -(-count // len(dataset_of(town, 50))), 50, indices=range(count))


def logs(folder: Path, count: int) -> rasterfeed.AgentDataset:
    frames = np.arange(111)  # Each track has a sample in 100 of them.
    tracks = [Track(n, "car", np.c_[frames, 0 * frames + 4 * n], 0 * frames, (4, 2, 1)) for n in range(100)]
    with Writer(folder / "logs") as writer:
        for scene in range(-(-count // 10_000)):
            writer.add(Scene(scene, frames * 10**8, tracks))
    return dataset_of(folder / "logs", 60, indices=range(count))


def waymo(folder: Path, count: int) -> rasterfeed.AgentDataset:
    def field(number: int, content: bytes) -> bytes:
        size = len(content)
        return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content

    def state(track: int, frame: int) -> bytes:
        """Only the frames that Waymo scores are valid, to keep the files small."""
        values = struct.pack("<BdBdBfBfBB", 0x11, frame, 0x19, 4 * track, 0x2D, 4, 0x35, 2, 0x58, 1)
        return field(3, values if frame >= 10 and frame % 5 == 0 else b"")

    scenario = b"".join(struct.pack("<Bd", 0x09, frame / 10) for frame in range(91)) + b"\x50\x0a"
    for track in range(TRACKS_A_SCENARIO):
        states = b"".join(state(track, frame) for frame in range(91))
        scenario += field(2, bytes([0x08, track, 0x10, 1 + track % 3]) + states) + field(11, bytes([0x08, track]))
    crc = crc_after(scenario)
    for number in range(-(-count // TRACKS_A_SCENARIO)):
        name = field(5, b"%016x" % number)
        with open(folder / f"{number // 500:05}.tfrecord", "ab") as file:
            file.write(as_record(scenario + name, crc_after(name, crc)))
    return dataset_of(folder, 80)


def argoverse(folder: Path, count: int) -> rasterfeed.AgentDataset:
    import pyarrow.parquet

    tracks, steps = (axis.ravel() for axis in np.mgrid[:TRACKS_A_SCENARIO, 49:110])
    columns = {"track_id": tracks.astype(str), "object_category": np.where(tracks == 0, 3, 2), "timestep": steps}
    columns.update(observed=steps < 50, position_x=steps, position_y=4 * tracks, velocity_x=0 * steps + 10)
    constants = {"object_type": "vehicle", "city": "austin", "num_timestamps": 110, "heading": 0, "velocity_y": 0}
    constants.update(start_timestamp=0, end_timestamp=10_900_000_000)
    table = pyarrow.table({**columns, **{name: [value] * len(steps) for name, value in constants.items()}})
    empty_map = json.dumps({"lane_segments": {}, "drivable_areas": {}, "pedestrian_crossings": {}})
    for number in range(-(-count // TRACKS_A_SCENARIO)):
        (scenario := folder / f"{number:036}").mkdir()
        named = table.append_column("scenario_id", pyarrow.repeat(scenario.name, len(steps)))
        pyarrow.parquet.write_table(named, scenario / "scenario_0.parquet")
        (scenario / "log_map_archive_0.json").write_text(empty_map)
    return dataset_of(folder, 60)


# How to make the data, the modes and the steps. Argoverse's predictions are joint, so that all its tracks are scored.
CASES = {"waymo": (waymo, 6, 16), "argoverse": (argoverse, 6, 60), "lyft": (lyft, 3, 50), "logs": (logs, 6, 60)}


class PeakMemory(threading.Thread):
    """The kernel's own high-water mark would count the store's mapped pages, so this looks every millisecond."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._start = self._most = self._private_bytes()
        self.start()

    def run(self) -> None:
        while True:
            self._most = max(self._most, self._private_bytes())
            time.sleep(0.001)

    def take(self) -> int:
        """The largest gain over the start, since the last call."""
        most, self._most = max(self._most, self._private_bytes()), 0
        return most - self._start

    @staticmethod
    def _private_bytes() -> int:
        _, resident, of_files, *_ = Path("/proc/self/statm").read_text().split()
        return (int(resident) - int(of_files)) * os.sysconf("SC_PAGE_SIZE")


def measure(name: str, count: int) -> tuple[str, float]:
    """A report, and the highest peak as a multiple of the predictions' own memory."""
    make, modes, steps = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(RASTERFEED_CACHE=os.path.join(folder, "cache"), RASTERFEED_LOG="error")
        Path(folder, "data").mkdir()
        dataset = make(Path(folder, "data"), count)
        info, random = dataset.sample_info(), np.random.default_rng(0)
        coords = random.normal(0, 2, (BATCH, modes, steps, 2)).cumsum(axis=2).astype(np.float32)
        own = len(dataset) * (coords[0].nbytes + 4 * modes)
        lines, peaks = [f"{name}: {len(dataset):,} predictions of {own / 2**20:.0f} MiB"], []

        def add() -> Predictions:
            predictions = Predictions(dataset, joint=name == "argoverse")
            for first in range(0, len(dataset), BATCH):
                batch = {key: column[first : first + BATCH] for key, column in info.items()}
                size = len(batch["track_id"])
                batch["world_from_agent"] = np.broadcast_to(np.eye(3), (size, 3, 3))
                predictions.add(batch, coords[:size], random.dirichlet(np.ones(modes), size))
            return predictions

        def timed(what: str, work):
            start = time.thread_time()
            result = work()
            peaks.append(memory.take() / own)
            lines.append(f"  {what:18} peak {peaks[-1]:.2f} x own, {time.thread_time() - start:6.1f} CPU s")
            return result

        memory = PeakMemory()
        predictions = timed("add()", add)
        timed("score()", predictions.score)
        timed("table()", predictions.table)
        timed('score(by="class")', lambda: predictions.score(by="class"))
    return "\n".join(lines), max(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--benchmarks", nargs="+", choices=list(CASES), default=list(CASES))
    args = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    pools = [ProcessPoolExecutor(1, spawn) for _ in args.benchmarks]
    runs = [pool.submit(measure, name, args.samples) for pool, name in zip(pools, args.benchmarks)]
    for run in runs:
        print(run.result()[0], flush=True)
    if (highest := max(run.result()[1] for run in runs)) >= MOST_TIMES_OWN:
        raise SystemExit(f"a peak is {highest:.2f} times the predictions' own memory")


if __name__ == "__main__":
    main()
