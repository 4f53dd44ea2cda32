"""Predictions track by track: their table of errors, the scores of groups of its rows, and their arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.datasets import Dataset
from ._added import IF_REPEATED, Share
from ._benchmark import ID_KEYS
from ._groups import RowFinder, slices_of
from ._measures import Measures, Table, table_of
from ._truth_sources import has_whole_scenes

_ON_ANY_DATA = ("min_ade", "min_fde")
_NAMES_AT_ONCE = 4096


class Measured(NamedTuple):
    prefix: str
    measures: Measures
    table_rows: NDArray[np.int64]  # For each track that was measured.


def measure_tracks(dataset: Dataset, shares: Sequence[Share]) -> tuple[Table, list[Measured]]:
    """The table, and the measures of each benchmark that scores any of its rows."""
    table, table_rows = _id_columns(dataset, shares)
    table.update({"class": np.empty(len(table_rows), object), "scored": np.zeros(len(table_rows), bool)})
    measured = []

    def pieces() -> Iterator[tuple[Any, Table]]:
        ends = np.cumsum([sum(len(part.ids) for part in share.parts) for share in shares])
        for share, places in zip(shares, np.split(table_rows, ends)):
            if share.parts:
                ids = np.concatenate([part.ids for part in share.parts])
                yield places, share.benchmark.track_columns(ids, share.forecasts())
                del ids
            if share.has_scored():
                measured.append(own := _measure(share, places))
                table["scored"][own.table_rows] = True
                columns = own.measures.columns()
                yield own.table_rows, {name: columns.pop(name) for name in _ON_ANY_DATA if name in columns}
                while columns:  # One at a time, so that no column is held twice for long.
                    name = next(iter(columns))
                    yield own.table_rows, {own.prefix + name: columns.pop(name)}

    table.update(table_of(len(table_rows), pieces()))
    return table, measured


def scores_by_group(measured: Sequence[Measured], labels: list[Any], groups: NDArray[Any]) -> dict[Any, Any]:
    """`groups` has each table row's place in `labels`, or -1. A label without a scored track is left out."""
    scores: list[dict[str, float]] = [{} for _ in labels]
    for prefix, measures, table_rows in measured:
        own = groups[table_rows]
        order = np.argsort(own, kind="stable")[np.count_nonzero(own < 0) :]
        for run in slices_of(own[order]):
            found = measures.scores(order[run])
            scores[own[order[run.start]]].update({prefix + name: value for name, value in found.items()})
    return {label: own for label, own in zip(labels, scores) if own}


def arrays_of(dataset: Dataset, shares: Sequence[Share]) -> Table:
    parts = [part for share in shares for part in share.parts]
    ids, rows = np.concatenate([part.ids for part in parts]), np.concatenate([part.forecasts.rows for part in parts])
    benchmarks = np.repeat(np.arange(len(shares)), [sum(len(part.ids) for part in share.parts) for share in shares])
    for number, share in enumerate(shares):
        share.benchmark.count_once(rows[benchmarks == number], IF_REPEATED)
    order = np.lexsort((*ids.T[::-1], rows, benchmarks, rows < 0))
    ids, arrays = ids[order], [part.forecasts.points for part in parts]
    shape = len(order), arrays[0].shape[1], max(points.shape[2] for points in arrays), 2
    positions = np.full(shape, np.nan, np.result_type(*{points.dtype for points in arrays}))
    for points, places in zip(arrays, np.split(np.argsort(order), np.cumsum([len(points) for points in arrays]))):
        positions[places, :, : points.shape[2]] = points
    scenario_ids, track_ids = _original_ids(dataset, ids)
    return {
        "source": ids[:, 0],
        "scenario_id": scenario_ids.astype(str),
        "track_id": track_ids.astype(str),
        "frame_index": ids[:, 3],
        "scored": rows[order] >= 0,
        "confidences": np.concatenate([part.forecasts.confidences for part in parts])[order],
        "positions": positions,
    }


def _id_columns(dataset: Dataset, shares: Sequence[Share]) -> tuple[Table, NDArray[np.int64]]:
    """The table's first columns, and the row of each track that was added."""
    ids = np.concatenate([part.ids for share in shares for part in share.parts])
    info = dataset.sample_info()
    keys = [key for key in ID_KEYS if key != "track_id" or not has_whole_scenes(dataset)]
    indices = RowFinder([info.pop(key) for key in keys]).find([ids[:, ID_KEYS.index(key)] for key in keys])
    del info
    order = np.lexsort((ids[:, 2], indices))
    ids, table = ids[order], {"index": indices[order]}
    table.update({key: ids[:, ID_KEYS.index(key)] for key in ("source", "scene_index", "frame_index", "track_id")})
    table["scenario_id"], table["original_track_id"] = _original_ids(dataset, ids)
    return table, np.argsort(order)


def _measure(share: Share, table_rows: NDArray[np.int64]) -> Measured:
    """`table_rows` is for all of the share's tracks, in the order in which they were added."""
    forecasts, rows = (
        share.in_order(partial=True, if_missing=""),
        np.concatenate([p.forecasts.rows for p in share.parts]),
    )
    row_in_table = np.empty(len(share.benchmark.groups), np.int64)
    row_in_table[rows[rows >= 0]] = table_rows[rows >= 0]
    return Measured(share.prefix, share.benchmark.measure(forecasts), row_in_table[forecasts.rows])


def _original_ids(dataset: Dataset, ids: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The source's own names for the scenarios and the tracks."""
    return (
        _texts(ids[:, :2], lambda source, scene: dataset.scenario_id(scene, source=source)),
        _texts(ids[:, :3], lambda source, scene, track: dataset.original_track_id(scene, track, source=source)),
    )


def _texts(places: NDArray[np.int64], text_of: Callable[..., str]) -> NDArray[Any]:
    """Equal strings are one object, since a million of them would outweigh the numbers."""
    finder, texts = RowFinder(list(places.T)), np.empty(len(places), object)
    for rows in np.array_split(finder.distinct_rows, len(places) // _NAMES_AT_ONCE + 1):
        texts[rows] = [sys.intern(text_of(*place)) for place in places[rows].tolist()]
    return texts[finder.find(list(places.T))]
