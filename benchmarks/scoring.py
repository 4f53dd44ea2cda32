"""Times the scoring of Waymo predictions, and works out what the 44,000 scenarios of the validation split would take.

The data is many copies of a shard's first scenario, each with its own id. The predictions are the targets with noise.
Times are CPU seconds of all processes, which other load disturbs less than the clock. Scoring uses one core.
"""

from __future__ import annotations

import argparse
import os
import struct
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from tfrecords import as_record, crc_after

import rasterfeed
from rasterfeed.evaluation import Predictions, score_submission

FULL_SPLIT = 44_000
RECORDS_A_SHARD = 100


def copy_scenario(shard: Path, folder: Path, count: int) -> None:
    with open(shard, "rb") as file:
        scenario = file.read(struct.unpack("<Q4x", file.read(12))[0])
    crc = crc_after(scenario)
    for number in range(count):
        new_id = b"\x2a\x10%016x" % number  # Of two scenario_id fields, the later one counts.
        with open(folder / f"{number // RECORDS_A_SHARD:05}.tfrecord", "ab") as file:
            file.write(as_record(scenario + new_id, crc_after(new_id, crc)))


@contextmanager
def timed(what: str, count: int) -> Iterator[None]:
    def cpu_seconds() -> float:
        return sum(os.times()[:4])

    cpu, wall = cpu_seconds(), time.perf_counter()
    yield
    cpu, wall = cpu_seconds() - cpu, time.perf_counter() - wall
    print(
        f"{what:40} {cpu:6.1f} CPU s, {wall:6.1f} s by the clock; {cpu * FULL_SPLIT / count:5.0f} CPU s for the split"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shard", type=Path, help="a TFRecord file of Waymo's validation split")
    parser.add_argument("--scenarios", type=int, default=FULL_SPLIT // 10)
    args = parser.parse_args()
    count, random = args.scenarios, np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as folder:
        split, file = Path(folder, "split"), Path(folder, "submission.tar.gz")
        os.environ["RASTERFEED_CACHE"] = os.path.join(folder, "cache")
        split.mkdir()
        copy_scenario(args.shard, split, count)
        with timed("the import, which training shares", count):
            dataset = rasterfeed.AgentDataset(rasterfeed.configs.config_path("waymo"), split)
        keys = ["scene_index", "frame_index", "track_id", "world_from_agent", "target_positions"]
        with rasterfeed.DataLoader(dataset, 256, keys=keys) as loader:
            batches = list(loader)
        print(f"{count} scenarios, with {len(dataset) / count:g} tracks to predict in each")

        with timed("Predictions and add(), with the noise", count):
            predictions = Predictions(dataset)
            for batch in batches:
                targets = np.asarray(batch["target_positions"])[:, np.newaxis]
                drift = random.normal(0, 3, (len(targets), 6, 1, 2)) * np.linspace(0, 1, 80)[:, np.newaxis]
                predictions.add(batch, targets + drift, random.dirichlet(np.ones(6), len(targets)))
        with timed("write()", count):
            predictions.write(file, account_name="a@example.org", unique_method_name="noise", num_model_parameters="1K")
        with timed("score(), the first time", count):
            predictions.score()
        with timed("score()", count):
            from_memory = predictions.score()
        with timed("score_submission()", count):
            from_file = score_submission(file, split)
        if from_file != from_memory:
            raise SystemExit("the file's scores differ from those in memory")
        print(f"soft mAP {from_file['soft_map']:.4f}")


if __name__ == "__main__":
    main()
