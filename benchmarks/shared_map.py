"""Writes few and many scenes on one made-up city's map as own logs, and compares their size and their speed."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from scenarios import feed

from rasterfeed.logs import Lane, Map, Scene, Signal, Track, Writer

BLOCKS = 50
BLOCK_METRES = 60
FRAMES = 30
TRACKS = 30


def city(number: int) -> Map:
    """Two-way streets in a grid: 10,000 lanes."""
    lanes = []
    for corner in np.ndindex(BLOCKS, BLOCKS):
        for step in (1, 0), (0, 1), (-1, 0), (0, -1):
            middle = (np.array([corner, np.add(corner, step)]) * BLOCK_METRES).astype(float) + number
            lanes.append(Lane(middle, middle + 3.5 * np.array([step[1], -step[0]]), id=len(lanes)))
    return Map(lanes)


def scene(number: int, cities: list[Map]) -> Scene:
    random = np.random.default_rng(number)
    corner = random.integers(3, BLOCKS - 3, 2)
    starts = corner * BLOCK_METRES + random.uniform(-50, 50, (TRACKS, 1, 2))
    paths = starts + random.uniform(-1, 1, (TRACKS, 1, 2)) * np.arange(FRAMES)[:, None]
    tracks = [Track(i, "car", path, np.full(FRAMES, i), (4.5, 2, 1.5)) for i, path in enumerate(paths)]
    signals = [Signal(int(4 * (corner[0] * BLOCKS + corner[1]) + way), ["red"] * FRAMES) for way in range(4)]
    return Scene(number, np.arange(FRAMES) * 10**8, tracks, map=cities[number % len(cities)], signals=signals)


def megabytes(*folders: Path) -> float:
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", required=True, help="lyft, argoverse, waymo or a YAML file")
    parser.add_argument("--cities", type=int, default=1, help="the scenes take turns on this many maps")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    args = parser.parse_args()
    cities = [city(number) for number in range(args.cities)]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(RASTERFEED_CACHE=f"{scratch}/cache", RASTERFEED_LOG="warning")
        for count in 10, 2000:
            folder, start = Path(scratch) / f"{count} scenes", time.process_time()
            with Writer(folder) as writer:
                for number in range(count):
                    writer.add(scene(number, cities))
            writing = time.process_time() - start
            _, rate = feed(["--config", args.config, "--source", str(folder)], args.seconds)
            maps = megabytes(folder / "maps", folder / "features")
            print(f"{count} scenes: written in {writing:.1f} CPU s, maps {maps:.1f} MB, {rate:.0f} samples a CPU s")


if __name__ == "__main__":
    main()
