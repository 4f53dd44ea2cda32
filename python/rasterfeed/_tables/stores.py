"""The columns of one source's stores. docs/formats.md describes each."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from ..importers import _names


class Stores:
    """Reads columns from a source's "scenes", "features" and "details" stores. It is thread-safe."""

    def __init__(self, columns: _native.SourceColumns, data_root: str) -> None:
        self._columns = columns
        self._data_root = data_root
        self._lock = threading.Lock()
        self.importer = columns.importer()
        self.data_id = columns.data_id()
        self.shards = columns.shards()

    def need(self, features: bool = False, details: bool = False) -> None:
        with self._lock:
            self._columns.add_stores(features, details, self._data_root)

    def count(self, store: str, column: str, dtype: DTypeLike) -> int | None:
        """The number of rows, or None if the source has no such column."""
        with self._lock:
            return self._columns.rows(store, column, np.dtype(dtype).itemsize)

    def read(self, store: str, column: str, dtype: DTypeLike, begin: int, end: int) -> NDArray[Any]:
        with self._lock:
            return np.frombuffer(self._columns.read(store, column, np.dtype(dtype).itemsize, begin, end), dtype)

    def rows_for(self, store: str, column: str, dtype: DTypeLike, starts: NDArray[np.int64]) -> NDArray[Any]:
        return self.read(store, column, dtype, int(starts[0]), int(starts[-1]))

    def starts(self, store: str, column: str, begin: int, end: int) -> NDArray[np.int64]:
        """The offsets of these rows, and the end of the last."""
        return self.read(store, column, np.int64, begin, end + 1)

    def starts_for(self, store: str, column: str, starts: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.starts(store, column, int(starts[0]), int(starts[-1]))

    def optional_runs(
        self, store: str, column: str, dtype: DTypeLike, start: int, stop: int
    ) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """These scenes' offsets `scene_COLUMNs`, and their rows. A source without that column has no rows."""
        if self.count(store, f"scene_{column}s", np.int64) is None:
            return np.zeros(stop - start + 1, np.int64), np.zeros(0, dtype)
        starts = self.starts(store, f"scene_{column}s", start, stop)
        return starts, self.rows_for(store, column, dtype, starts)

    def texts(self, store: str, column: str, begin: int, end: int) -> NDArray[np.object_]:
        starts = self.starts(store, column, begin, end)
        content = self.rows_for(store, f"{column}_text", np.uint8, starts).tobytes()
        ends = (starts - starts[0]).tolist()
        return np.array([content[a:b].decode(errors="backslashreplace") for a, b in zip(ends, ends[1:])], object)

    def texts_for(self, store: str, column: str, starts: NDArray[np.int64]) -> NDArray[np.object_]:
        return self.texts(store, column, int(starts[0]), int(starts[-1]))


def owners_of(starts: NDArray[np.int64], first: int = 0) -> NDArray[np.int64]:
    """For each row that the offsets refer to, the number of the row that owns it, counted from `first`."""
    return np.repeat(np.arange(first, first + len(starts) - 1), np.diff(starts))


def places_in(starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each row that the offsets refer to, its place among its owner's rows."""
    return np.arange(starts[0], starts[-1]) - np.repeat(starts[:-1], np.diff(starts))


def named(numbers: NDArray[Any], names: tuple[str, ...]) -> NDArray[np.object_]:
    """Each number's name. A later release may store numbers that have none here, and they become "unknown"."""
    return np.asarray(np.array([*names, "unknown"], object)[np.minimum(numbers, len(names))], object)


def read_attributes(stores: Stores, scene: int, scope: str) -> dict[str, np.ma.MaskedArray[Any, Any]]:
    if stores.count("details", "scene_blocks", np.int64) is None:
        return {}
    blocks = stores.starts("details", "scene_blocks", scene, scene + 1)
    value_starts = stores.starts_for("details", "block_values", blocks)
    attributes = {}
    for block, number in enumerate(stores.rows_for("details", "block_attribute", "<u4", blocks).tolist()):
        its_scope, its_type = stores.read("details", "attribute_kind", ("u1", 2), number, number + 1)[0]
        if its_scope != _names.SCOPES.index(scope):
            continue
        stored = stores.rows_for("details", "value", np.int64, value_starts[block : block + 2])
        is_unknown = stored == _names.NO_VALUE
        values = np.where(is_unknown, 0, stored)
        if _names.ATTRIBUTE_TYPES[its_type] == "str":
            rows = np.unique(stored[~is_unknown]).tolist()
            first = 0  # In a store of several parts, each part numbers its own words.
            if stores.count("details", "scene_first_word", np.int64) is not None:
                first = int(stores.read("details", "scene_first_word", np.int64, scene, scene + 1)[0])
            words = {row: stores.texts("details", "attribute_word", first + row, first + row + 1)[0] for row in rows}
            values = np.array([words.get(row, "") for row in stored.tolist()], object)
        elif _names.ATTRIBUTE_TYPES[its_type] == "float":
            values = np.where(is_unknown, np.nan, stored.view(np.float64))
        elif _names.ATTRIBUTE_TYPES[its_type] == "bool":
            values = values.astype(bool)
        name = stores.texts("details", "attribute_name", number, number + 1)[0]
        attributes[name] = np.ma.MaskedArray(values, is_unknown)
    return attributes
