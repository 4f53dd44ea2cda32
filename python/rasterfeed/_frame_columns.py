"""The arguments of a live Frame as columns, without the agents that a mask hides."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import as_array, as_classes, as_column
from ._missing import split_missing


class FrameColumns:
    """Builds a frame's columns, and marks as invalid each agent that lacks a required value."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._invalid: NDArray[np.bool_] | None = None

    def required(self, name: str, values: Any, dtype: Any, width: int | None = None) -> NDArray[Any]:
        return self.measured(name, values, dtype, width, needed=width or 1)

    def measured(self, name: str, values: Any, dtype: Any, width: int | None = None, needed: int = 0) -> NDArray[Any]:
        """The first `needed` values of each row are required. The others become NaN where they are missing."""
        array, missing = split_argument(name, values)
        column = as_column(name, array, self._rows, dtype, width)
        if missing is not None:
            self._note(missing, column.shape, needed)
            if column.dtype.kind == "f":
                column[np.broadcast_to(missing, column.shape)] = np.nan
        return column

    def classes(self, values: Any) -> NDArray[np.int64]:
        array, missing = split_argument("classes", values)
        if missing is None:
            return as_classes(array, self._rows)
        column = as_classes(np.where(missing, "car" if array.dtype.kind in "UO" else 0, array), self._rows)
        self._note(missing, column.shape, 1)
        return column

    def attribute(self, name: str, values: Any) -> NDArray[Any]:
        array, missing = split_argument(name, values)
        array = array.astype(np.int64) if array.dtype == bool else array
        if missing is None and array.dtype.kind in "iu":
            return as_column(name, array, self._rows, np.int64)
        return self.measured(name, np.ma.array(array, mask=False if missing is None else missing), np.float64)

    def valid_rows(self, column: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(column if self._invalid is None else column[~self._invalid])

    def _note(self, missing: NDArray[np.bool_], shape: tuple[int, ...], needed: int) -> None:
        spread = np.broadcast_to(missing, shape)
        lacking = spread[:, :needed].sum(axis=1) > 0 if spread.ndim == 2 else spread & (needed > 0)
        self._invalid = lacking if self._invalid is None else self._invalid | lacking


def split_argument(name: str, values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    try:
        return split_missing(as_array(name, values) if hasattr(values, "detach") else values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
