"""Checks on the arrays that users give, and a way to say which file an error is about."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The competition's scorer checks the sum of confidences with numpy.allclose, which allows this much around 1.
_SUM_TOLERANCE = 1e-5 + 1e-8


@contextmanager
def errors_prefixed(prefix: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{prefix}: {error}") from None


def as_array(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has parts of unequal shape; join batches with numpy.concatenate") from error


def as_finite_array(name: str, values: ArrayLike) -> NDArray[Any]:
    """Keeps the dtype, which decides the digits in a CSV file and the precision of a metric."""
    array = as_array(name, values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} has dtype {array.dtype}; pass one array of real numbers")
    finite = np.isfinite(array)
    if not finite.all():
        index = [int(i) for i in np.unravel_index(finite.argmin(), array.shape)]
        raise ValueError(f"{name}{index} is {array[tuple(index)]}; replace NaN and infinity with finite numbers")
    return array


def require_shape(name: str, array: NDArray[Any], shape: tuple[int, ...], axes: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; pass {axes}, here {shape}")


def require_probabilities(name: str, confidences: NDArray[Any]) -> None:
    """`confidences` is (modes,) or (examples, modes)."""
    rows = np.atleast_2d(confidences)
    totals = rows.sum(axis=1)
    bad = (abs(totals - 1) > _SUM_TOLERANCE) | (rows < 0).any(axis=1)
    if bad.any():
        row = int(bad.argmax())
        where = f"{name}[{row}]" if confidences.ndim == 2 else name
        fault = "include a negative value" if (rows[row] < 0).any() else f"sum to {float(totals[row]):.7g}, not 1"
        raise ValueError(
            f"{where} = {rows[row].tolist()} {fault}; "
            "apply a softmax over the modes, in float32 or float64, and do not round the result"
        )
