"""Turns arguments that broadcast against each other into the columns of equal length that native calls take."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .importers._names import CLASSES


def as_array(name: str, values: Any) -> NDArray[Any]:
    """Also accepts torch's tensors, on any device and with gradients, since poses mostly come from a model."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None


def as_column(name: str, values: Any, rows: int, dtype: Any, width: int | None = None) -> NDArray[Any]:
    """`rows` values, or rows of `width` values. A single value or row is broadcast to all rows."""
    array = as_array(name, values)
    whole = dtype is np.int64
    one = () if width is None else (width,)
    if array.size > 0 and array.dtype.kind not in ("iu" if whole else "iuf"):
        raise TypeError(f"{name} has the dtype {array.dtype}; give {'whole numbers' if whole else 'numbers'}")
    if array.shape not in ((rows, *one), one, (1, *one)) and not (rows == 0 and array.shape == (0,)):
        raise ValueError(f"{name} has the shape {array.shape}; give {(rows, *one)}, or {one or 'one value'} for all")
    column = np.empty((rows, *one), dtype)
    with np.errstate(over="ignore"):  # A value that float32 cannot hold is refused later, with its scene and step.
        column[...] = array if rows > 0 else 0
    return column


def count_rows(**arguments: Any) -> int:
    """The common length of these arguments. A scalar, or an array of length 1, fits any length."""
    lengths = {name: len(array) for name, values in arguments.items() if (array := as_array(name, values)).ndim > 0}
    rows = {length for length in lengths.values() if length != 1}
    if len(rows) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"the numbers of values differ: {found}; give as many of each, or one for all")
    return rows.pop() if rows else 1


def as_classes(classes: Any, rows: int) -> NDArray[np.int64]:
    """Class numbers, from l5kit's labels as lower-case names, such as "car", or as numbers."""
    array = as_array("classes", classes)
    if array.dtype.kind in "UO":
        unknown = [name for name in array.flat if name not in CLASSES]
        if unknown:
            raise ValueError(f"classes has {str(unknown[0])!r}; choose from {', '.join(CLASSES)}")
        array = np.array([CLASSES.index(name) for name in array.flat], np.int64).reshape(array.shape)
    column = as_column("classes", array, rows, np.int64)
    if rows > 0 and not (column.min() >= 0 and column.max() < len(CLASSES)):
        raise ValueError(f"classes has a number outside 0 to {len(CLASSES) - 1}; give one of l5kit's labels")
    return column
