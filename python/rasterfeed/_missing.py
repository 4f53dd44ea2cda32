"""Finds the values that a masked array, pandas or None marks as missing, which `numpy.asarray` takes for data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_missing(value: Any) -> bool:
    """For one value. pandas' NA and NaT are recognised by type name, so pandas need not be installed."""
    if isinstance(value, np.ma.MaskedArray):
        return value.ndim == 0 and bool(value.mask)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def split_missing(values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The values as an array, and a mask of the missing ones or None. Missing entries hold arbitrary values."""
    missing = None
    if isinstance(values, np.ma.MaskedArray):
        missing, values = np.ma.getmaskarray(values), values.data
    elif hasattr(values, "isna") and np.asarray(values.isna()).any():
        # pandas would turn whole numbers into floats to make room for NaN.
        missing, values = np.asarray(values.isna()), values.to_numpy(dtype=object)
    elif hasattr(values, "to_pylist") and hasattr(values, "null_count") and values.null_count:  # So would Arrow.
        values = values.to_pylist()
    elif isinstance(values, (list, tuple)):
        values = _with_none(values)
    array = np.asarray(values)
    if array.dtype == object:
        marked = np.array([is_missing(one) for one in array.flat], bool).reshape(array.shape)
        missing = marked if missing is None else missing | marked
        array = _typed(array, missing)
    return array, missing if missing is not None and missing.any() else None


def _with_none(values: Any) -> Any:
    """A list, with None for the masked values in it."""
    if isinstance(values, np.ma.MaskedArray):
        return values.tolist()
    if not isinstance(values, (list, tuple)) or {float, int, str}.issuperset(map(type, values)):
        return values
    return [_with_none(one) for one in values]


def _typed(objects: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """Converts to the known values' dtype. Mixed strings and numbers stay objects, or all would become strings."""
    known = objects[~missing].tolist()
    if not all(map(np.isscalar, known)) or len({isinstance(one, str) for one in known}) > 1:
        return objects
    typed = np.zeros(objects.shape, np.asarray(known).dtype)
    typed[~missing] = known
    return typed
