"""Argoverse 2's submission file: a Parquet table with a row for each mode of each track.

No column says which joint outcome ("world") a row belongs to. Argoverse's own reader sorts the rows by probability, and
takes each track's k-th row as outcome k.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._files import FilePath, replacing
from ._groups import spread, starts_of

STEPS = 60

_MOST_MODES = 6
_MOST_ROWS = 4_000_000
_AXES = ("predicted_trajectory_x", "predicted_trajectory_y")
_COLUMNS = ("scenario_id", "track_id", "probability", *_AXES)
_TIE_BREAK = 1e-12
_ROWS_A_READ = 2048


class Submission(NamedTuple):
    """A row for each track, with the most probable mode first. Padding is as in Forecasts."""

    scenario_ids: list[str]
    track_ids: list[str]
    points: NDArray[Any]
    probabilities: NDArray[Any]


def _pyarrow() -> Any:
    try:
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError("Argoverse's submission is a Parquet file; run `pip install pyarrow`") from error
    return pyarrow


def write(path: FilePath, parts: Iterable[Submission]) -> None:
    """Each part becomes a row group."""
    tables = map(_table_of, parts)
    first = next(tables)
    new_writer = _pyarrow().parquet.ParquetWriter
    with replacing(path) as file, new_writer(file, first.schema, use_dictionary=list(_COLUMNS[:2])) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _table_of(submission: Submission) -> Any:
    pyarrow = _pyarrow()
    probabilities = np.minimum(submission.probabilities, 1)
    tracks, modes = probabilities.shape
    # The sort in Argoverse's reader is not stable, so it would mix up the tracks of equally probable joint outcomes.
    for mode in reversed(range(modes - 1)):
        probabilities[:, mode] = np.maximum(probabilities[:, mode], probabilities[:, mode + 1] + _TIE_BREAK)
    each_mode = np.repeat(np.arange(tracks), modes)
    offsets = pyarrow.array(np.arange(tracks * modes + 1) * STEPS, pyarrow.int32())
    columns = [
        pyarrow.array(submission.scenario_ids).take(each_mode),
        pyarrow.array(submission.track_ids).take(each_mode),
        probabilities.ravel(),
        *(pyarrow.ListArray.from_arrays(offsets, submission.points[..., axis].ravel()) for axis in (0, 1)),
    ]
    return pyarrow.table(columns, names=_COLUMNS)


def read(path: FilePath) -> Submission:
    with _parquet_file(path) as file:
        table = file.read(list(_COLUMNS[:3]), use_threads=False)
        table.validate(full=True)
    scenario_ids, track_ids = (_ids(table, name) for name in _COLUMNS[:2])
    probabilities = _numbers(table["probability"], "probability")

    def refuse(faulty: NDArray[Any], fault: str) -> None:
        """Raises for the first of the table's rows in `faulty`, if there is one."""
        if len(faulty) > 0:
            raise ValueError(f"track {track_ids[faulty[0]]!r} of scenario {scenario_ids[faulty[0]]!r} {fault}")

    refuse(np.flatnonzero(~((probabilities >= 0) & (probabilities <= 1))), "has a probability that is not 0 to 1")
    scenes, tracks = _ranks(scenario_ids), _ranks(track_ids)
    order = np.lexsort((-probabilities, tracks, scenes))
    starts = starts_of((scenes * len(table) + tracks)[order])
    first_rows, modes = order[starts], np.diff(starts, append=len(order))
    refuse(first_rows[modes > _MOST_MODES], f"has over {_MOST_MODES} rows; give it once, with a row for each mode")

    # Argoverse's reader takes the probabilities of a scenario's last track, by id, for all of them.
    scene_starts = starts_of(scenes[first_rows])
    last_tracks = spread(np.append(scene_starts[1:], len(starts)) - 1, scene_starts, len(starts))
    is_mode = np.arange(modes.max()) < modes[:, np.newaxis]
    rows = order[starts[:, np.newaxis] + np.arange(modes.max()) * is_mode]
    own = np.where(is_mode, probabilities[rows], np.nan)
    refuse(
        first_rows[~np.isclose(1, np.nansum(own, axis=1)) & (last_tracks == np.arange(len(starts)))],
        "has probabilities that do not sum to 1; give it once, with a softmax over its modes",
    )
    refuse(first_rows[modes != modes[last_tracks]], "has another number of rows than others there; give a row a mode")

    # The trajectories are most of the file, so they are read a few at a time, straight to their places.
    points, places = np.empty((rows.size, STEPS, 2)), np.empty(len(table), np.int64)
    places[rows[is_mode]] = np.flatnonzero(is_mode)
    first = 0
    with _parquet_file(path) as file:
        for batch in file.iter_batches(_ROWS_A_READ, columns=list(_AXES), use_threads=False):
            batch.validate(full=True)
            for axis, name in enumerate(_AXES):
                lengths, values = _lists(batch, name)
                fault = f"has a {name} of another length than {STEPS}; give 6 s at 10 Hz"
                refuse(first + np.flatnonzero(lengths != STEPS), fault)
                refuse(
                    first + np.flatnonzero(~np.isfinite(values)) // STEPS,
                    "has a position that is NaN, null or infinite",
                )
                points[places[first : first + len(batch)], :, axis] = values.reshape(-1, STEPS)
            first += len(batch)
    if first != len(table):
        raise ValueError(f"it has {len(table)} rows, and only {first} trajectories; write it again")
    by_track = points.reshape(*rows.shape, STEPS, 2)
    for mode in range(1, modes.max()):
        by_track[modes <= mode, mode] = by_track[modes <= mode, 0]

    if not np.allclose(own, own[last_tracks], equal_nan=True):
        warnings.warn(
            f"{path} gives the tracks of one scenario different probabilities. Like Argoverse's reader, this takes "
            "each track's k-th most probable row as outcome k, with the last track's probability; give all the same",
            stacklevel=2,
        )
    elif (np.diff(own, axis=1) == 0).any() and len(scene_starts) < len(starts):
        warnings.warn(
            f"{path} has joint outcomes of equal probability. They are taken in row order here, but Argoverse's "
            "reader may mix up their tracks; make the probabilities differ",
            stacklevel=2,
        )
    names = [[ids[row] for row in first_rows.tolist()] for ids in (scenario_ids, track_ids)]
    return Submission(names[0], names[1], by_track, own[last_tracks])


@contextmanager
def _parquet_file(path: FilePath) -> Iterator[Any]:
    pyarrow = _pyarrow()
    with open(path, "rb") as opened:
        try:
            file = pyarrow.parquet.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False)
            for name in _COLUMNS:
                if file.schema_arrow.names.count(name) != 1:
                    raise ValueError(f"the column {name} is missing or repeated; give {', '.join(_COLUMNS)}")
            if not 0 < file.metadata.num_rows <= _MOST_ROWS:
                raise ValueError(f"it has {file.metadata.num_rows} rows, and must have 1 to {_MOST_ROWS}")
            yield file
        except MemoryError:
            raise
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"it is cut short or no Parquet file ({str(error).strip()}); write it again") from None


def _ids(table: Any, name: str) -> list[str]:
    """Whole numbers are taken too, since pandas makes them of ids such as "138951" that went through a CSV file."""
    values = table[name].to_pylist()
    if any(type(value) not in (str, int) for value in values):
        raise ValueError(f"the column {name} is {table[name].type} with {table[name].null_count} nulls; give strings")
    return [str(value) for value in values]


def _ranks(ids: list[str]) -> NDArray[np.int64]:
    ranks = {name: rank for rank, name in enumerate(sorted(set(ids)))}
    return np.array([ranks[name] for name in ids], np.int64)


def _lists(table: Any, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The length of each row's list, and all their numbers."""
    pyarrow, column = _pyarrow(), table[name]
    types = pyarrow.types
    if not (types.is_list(column.type) or types.is_large_list(column.type) or types.is_fixed_size_list(column.type)):
        raise ValueError(f"the column {name} is {column.type}; give a list of {STEPS} numbers in each row")
    return np.asarray(pyarrow.compute.list_value_length(column)), _numbers(pyarrow.compute.list_flatten(column), name)


def _numbers(column: Any, name: str) -> NDArray[np.float64]:
    """A null becomes NaN."""
    types = _pyarrow().types
    if not (types.is_floating(column.type) or types.is_integer(column.type)):
        raise ValueError(f"the column {name} holds {column.type}; give numbers")
    return np.asarray(column, np.float64)
