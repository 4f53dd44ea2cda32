"""Reads the folder of an Argoverse 2 scenario. A ValueError names the file and the field."""

from __future__ import annotations

import fnmatch
import math
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow
import pyarrow.parquet
from numpy.typing import NDArray

from . import _wire
from ._argoverse_map import encode_map
from ._channel import Kind, Message

_Content = TypeVar("_Content")

_MOST_BYTES = 1 << 28
_MOST_STATES = 4_000_000
_EGO_TRACK_ID = "AV"
_MIDDLE_AHEAD = 1.4  # As argoverse_middle_ahead in producer/sources/scenario/corrections.h.
_NAME_WITH_ID = re.compile(r"(?:scenario|log_map_archive)_([0-9a-f-]{36})\.(?:parquet|json)")
# The dataset has no sizes: these are length, width and height in metres.
_OBJECT_TYPES = {
    "vehicle": ("car", (4.6, 1.9, 1.7)),
    "bus": ("bus", (12.0, 2.8, 3.2)),
    "motorcyclist": ("motorcyclist", (2.1, 0.8, 1.6)),
    "cyclist": ("cyclist", (1.8, 0.7, 1.7)),
    "riderless_bicycle": ("bicycle", (1.7, 0.6, 1.1)),
    "pedestrian": ("pedestrian", (0.7, 0.7, 1.7)),
    "construction": ("unknown", (0.5, 0.5, 1.0)),
    "static": ("unknown", (1.0, 1.0, 1.0)),
    "background": ("unknown", (1.0, 1.0, 1.0)),
    "unknown": ("unknown", (1.0, 1.0, 1.0)),
}
_ROLES = {0: "context", 1: "context", 2: "scored", 3: "focal"}
_IS_OF_KIND = {
    "bools": pyarrow.types.is_boolean,
    "whole numbers": pyarrow.types.is_integer,
    "numbers": lambda kind: pyarrow.types.is_integer(kind) or pyarrow.types.is_floating(kind),
    "strings": lambda kind: pyarrow.types.is_string(kind) or pyarrow.types.is_large_string(kind),
}
_COLUMNS = {
    "observed": "bools",
    **dict.fromkeys(("object_category", "timestep", "num_timestamps"), "whole numbers"),
    **dict.fromkeys(("position_x", "position_y", "heading", "start_timestamp", "end_timestamp"), "numbers"),
    **dict.fromkeys(("track_id", "object_type", "scenario_id", "city"), "strings"),
}
_VELOCITY = ("velocity_x", "velocity_y")


class Reader:
    def __init__(self, side_files: list[str]) -> None:
        """Each scenario has its own map, so there are no side files."""

    def read(self, folder: str, lossless: bool) -> Iterator[Message]:
        yield Kind.SCENARIO, read_scenario(folder, lossless)


def read_scenario(folder: str, lossless: bool) -> bytes:
    names = os.listdir(folder)
    if len(ids := sorted({match[1] for match in map(_NAME_WITH_ID.fullmatch, names) if match})) > 1:
        raise ValueError(f"it has files of the scenarios {ids[0]} and {ids[1]}, and must have only its own")
    scene = _read_one(folder, names, "scenario_*.parquet", _scene_of)
    return scene + _read_one(folder, names, "log_map_archive_*.json", lambda content: encode_map(content, lossless))


def _read_one(folder: str, names: list[str], pattern: str, parse: Callable[[bytes], _Content]) -> _Content:
    found = fnmatch.filter(names, pattern)
    if len(found) != 1:
        raise ValueError(f"it has {len(found)} files named {pattern}, and must have one")
    path = os.path.join(folder, found[0])
    if not os.path.isfile(path) or os.path.getsize(path) > _MOST_BYTES:
        raise ValueError(f"{found[0]} must be a regular file of at most {_MOST_BYTES} bytes")
    with open(path, "rb") as file:
        content = file.read()
    try:
        return parse(content)
    except ValueError as error:
        raise ValueError(f"{found[0]}: {error}") from None


def _table_of(content: bytes) -> Any:
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content), pre_buffer=False)
        if not 0 < file.metadata.num_rows <= _MOST_STATES:
            raise ValueError(f"it has {file.metadata.num_rows} rows, and must have 1 to {_MOST_STATES}")
        table = file.read(list(_COLUMNS), use_threads=False)
        table.validate(full=True)
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"it is cut or no Parquet file ({str(error).strip()})") from None
    for name, kind in _COLUMNS.items():
        if table.column_names.count(name) != 1:
            raise ValueError(f"the column {name} is missing")
        table = table.set_column(table.column_names.index(name), name, _plain(table[name]))
        if not _IS_OF_KIND[kind](table[name].type) or table[name].null_count > 0:
            raise ValueError(
                f"the column {name} is {table[name].type} with {table[name].null_count} nulls, "
                f"and must be {kind} with none"
            )
    return table


def _plain(column: Any) -> Any:
    """Undoes the encodings that pandas and Polars give a column when they save a table again."""
    if pyarrow.types.is_dictionary(column.type) or str(column.type) == "string_view":
        # A cast would be quicker, but pyarrow lacks some of them, depending on its version.
        return pyarrow.chunked_array([pyarrow.array(column.to_pylist())])
    return column


def _velocities_of(content: bytes, rows: int) -> NDArray[np.float64] | None:
    """The velocities, or None if they are absent or unreadable. They can then be derived from positions."""
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content), pre_buffer=False)
        table = file.read(list(_VELOCITY), use_threads=False)
        return np.column_stack([table[name].cast("float64").to_numpy() for name in _VELOCITY]).reshape(rows, 2)
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError, KeyError, ValueError):
        return None


def _scene_of(content: bytes) -> bytes:
    table = _table_of(content)
    steps = table["timestep"].to_numpy().astype(np.int64)
    count = table["num_timestamps"][0].as_py()
    if not 0 <= steps.min() <= steps.max() < count:
        raise ValueError(f"timestep runs from {steps.min()} to {steps.max()}, but num_timestamps is {count}")
    observed = table["observed"].to_numpy()
    if not observed.any():
        raise ValueError("no row is observed, so there is no past")
    frames = int(steps.max()) + 1  # In a test split, fewer than num_timestamps.
    tracks, recorded = _tracks_of(table, steps, frames, _velocities_of(content, len(steps)))
    return _wire.scenario(
        name=table["scenario_id"][0].as_py(),
        host=table["city"][0].as_py(),
        timestamps=np.array(_timestamps_of(table, count, frames)),
        present=int(steps[observed].max()),
        ego_track=list(tracks).index(_EGO_TRACK_ID) if _EGO_TRACK_ID in tracks else None,
        tracks=list(tracks.values()),
        recorded_states=recorded,
    )


def _timestamps_of(table: Any, count: int, frames: int) -> list[int]:
    start, end = table["start_timestamp"][0].as_py(), table["end_timestamp"][0].as_py()
    if not 0 <= start <= end < 2**63:
        raise ValueError(f"start_timestamp is {start} and end_timestamp {end}, which is no span of nanoseconds")
    return [int(start) + (int(end) - int(start)) * frame // max(count - 1, 1) for frame in range(frames)]


def _tracks_of(
    table: Any, steps: NDArray[np.int64], frames: int, velocities: NDArray[np.float64] | None
) -> tuple[dict[str, bytes], list[NDArray[Any]]]:
    """The tracks by their ids, and the ego's states as the file has them."""
    tracks, recorded = {}, []
    encoded = table["track_id"].combine_chunks().dictionary_encode()
    ids, numbers = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    if len(ids) * frames > _MOST_STATES:
        raise ValueError(
            f"it has {len(ids)} tracks and {frames} timesteps, and their product's limit is {_MOST_STATES}"
        )
    rows = np.full((len(ids), frames), -1)
    rows[numbers, steps] = np.arange(len(steps))
    if np.count_nonzero(rows >= 0) != len(steps):
        raise ValueError("two rows have the same track_id and timestep")
    states = np.empty((len(steps), 6))
    for axis, name in enumerate(("position_x", "position_y", "heading")):
        states[:, axis] = table[name].to_numpy()
    types, categories = table["object_type"], table["object_category"].to_numpy()
    for number, first_row in enumerate(np.unique(numbers, return_index=True)[1].tolist()):
        object_type, category = types[first_row].as_py(), int(categories[first_row])
        agent_class, extent = _look_up("object_type", object_type, _OBJECT_TYPES)
        role = _look_up("object_category", category, _ROLES)
        (valid_frames,) = (rows[number] >= 0).nonzero()
        own_rows = rows[number, valid_frames]
        own_states = states[own_rows]
        own_states[:, 3:] = extent
        measured = None if velocities is None else velocities[own_rows]
        name = ids[number]
        if name == _EGO_TRACK_ID:
            recorded.append(_wire.raw_states(number, valid_frames, own_states, None, measured))
            _move_to_middle(own_states)
        labels = name, agent_class, role
        tracks[name] = _wire.track(*labels, valid_frames, own_states, None, measured, object_type, category)
    return tracks, recorded


def _move_to_middle(states: NDArray[np.float64]) -> None:
    """The dataset gives the ego by its rear axle, and every other track by its middle."""
    for row, yaw in enumerate(states[:, 2].tolist()):
        # A bad yaw leaves the position alone, so that the error about it shows the file's own values.
        if math.isfinite(yaw):
            # NumPy's sine depends on the processor, and every machine must store the same bytes.
            states[row, 0] += _MIDDLE_AHEAD * math.cos(yaw)
            states[row, 1] += _MIDDLE_AHEAD * math.sin(yaw)


def _look_up(column: str, value: Any, table: dict[Any, _Content]) -> _Content:
    if value not in table:
        raise ValueError(f"{column} has {value!r}, and must be one of {', '.join(map(str, table))}")
    return table[value]
