"""Checks of single fields. Each raises a ValueError that names the field."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._missing import split_missing


def name_of(field: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, numbers.Integral)):
        raise ValueError(f"{field} is {value!r}, and must be a string or a whole number")
    return str(value)


def measured_array_of(field: str, values: Any, *shapes: tuple[int | None, ...]) -> NDArray[Any]:
    """Numbers, with NaN for those that are missing."""
    array, missing = array_and_missing(field, values, "iuf", "numbers", *shapes)
    return np.where(missing, np.nan, array) if missing.any() else array


def array_and_missing(
    field: str, values: Any, kinds: str, meaning: str, *shapes: tuple[int | None, ...]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    try:
        array, missing = split_missing(values)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{field} is not an array: {error}") from None
    has_kind = array.dtype.kind in kinds or (missing is not None and missing.all())
    if has_kind and array.ndim > 0 and (array.shape in shapes or (None, *array.shape[1:]) in shapes):
        return array, np.zeros(array.shape, bool) if missing is None else missing
    wanted = " or ".join(str(shape).replace("None", "N") for shape in shapes)
    raise ValueError(f"{field} is {array.dtype} of shape {array.shape}, and must be {meaning} of shape {wanted}")


def members_of(field: str, values: Any, kind: type) -> Sequence[Any]:
    if not isinstance(values, Sequence) or not all(isinstance(value, kind) for value in values):
        raise ValueError(f"{field} must be a list of {kind.__name__}")
    return values


def choice_of(field: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{field} is {value!r}, and must be one of {', '.join(choices)}")
    return value


def require_measured(field: str, values: NDArray[Any]) -> None:
    """Refuses absurdly large values. NaN is allowed, and means unknown."""
    if (np.abs(values) > 1e8).any():
        raise ValueError(
            f"{field} has {values[np.abs(values) > 1e8][0]}, which is too large; write NaN if it is not known"
        )
