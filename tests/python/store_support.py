"""What the tests of stores in parts and of prepared datasets share."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenario_files import waymo_scenario, write_tfrecord

import rasterfeed
from rasterfeed.tables import SceneTables

PROGRAM = Path(rasterfeed.__file__).parent / "bin/rasterfeed"


def start_prepare(*flags, **variables):
    environment = {**os.environ, "RASTERFEED_PYTHON": sys.executable, **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([PROGRAM, "prepare", *map(str, flags)], env=environment, text=True, **pipes)


def prepare(*flags, fails=False, **variables):
    """Returns what the command printed."""
    process = start_prepare(*flags, **variables)
    printed = process.communicate(timeout=300)[0]
    assert (process.returncode != 0) == fails, printed
    return printed


def lit_scenario(seed):
    """Its map, its lights and its number of tracks all depend on the seed."""
    scenario = waymo_scenario(seed)
    del scenario.tracks[5 - seed % 3 :]
    for number in range(seed % 3):
        line = [{"x": point.x, "y": point.y + 2 + number} for point in scenario.map_features[0].lane.polyline[:40]]
        scenario.map_features.add(id=7 + number, road_edge={"type": 1, "polyline": line})
    for frame in range(12):
        scenario.dynamic_map_states.add(lane_states=[{"lane": 5, "state": 4 + (seed + frame) % 3}])
    return scenario


def write_shards(folder, numbers):
    """Shard n has n % 3 + 1 scenarios."""
    return [
        write_tfrecord(folder / f"{n:05}.tfrecord", *(lit_scenario(3 * n + i + n % 2) for i in range(n % 3 + 1)))
        for n in numbers
    ]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def bytes_read_by(action):
    """The kernel adds a child's count to its parent's when the child is reaped."""
    counts = Path("/proc/self/io")
    if not counts.exists():
        pytest.skip("this kernel does not count the bytes that a process reads")
    before = int(counts.read_text().split()[1])
    action()
    return int(counts.read_text().split()[1]) - before


def all_of(tables):
    """Everything that the tables hold, as plain data. A NaN is written as text, so that it equals itself."""
    if not isinstance(tables, SceneTables):
        tables = SceneTables(tables)
    found = {}
    for name in "scenes", "frames", "tracks", "states", "raw_states", "mixed_labels", "signals":
        for key, column in getattr(tables, name)(0, len(tables)).items():
            found[name, key] = column.tolist() if column.dtype == object else np.ascontiguousarray(column).tobytes()
    with np.printoptions(threshold=sys.maxsize):
        for scene in {0, 1, len(tables) // 2, len(tables) - 1} & set(range(len(tables))):
            owners = "scene", "track", "state"
            found[scene] = repr([tables.raw_map(scene)[:50], *(tables.attributes(scene, owner) for owner in owners)])
    return found


def read_pack(content):
    """Each column's chunks, as (row_bytes, is_offsets, its rows). It follows docs/formats.md."""
    entries, version, magic, _ = struct.unpack("<QQ8sQ", content[-32:])
    assert (version, magic) == (1, b"rastfeed")
    columns = {}
    for name, row_bytes, is_offsets, rows, start, _, _ in struct.iter_unpack(
        "<48sIIQQQQ", content[-32 - 88 * entries : -32]
    ):
        assert start % 8 == 0
        chunk = row_bytes, is_offsets, content[start : start + rows * row_bytes]
        columns.setdefault(name.rstrip(b"\0").decode(), []).append(chunk)
    return columns
