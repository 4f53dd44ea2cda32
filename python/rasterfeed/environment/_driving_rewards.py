"""The terms of DrivingEnv's steps, and the rewards and ends that follow from them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike

from ..simulation._arrays import Array, to_numpy

DrivingReward = Callable[[Mapping[str, Array]], Union[ArrayLike, Mapping[str, ArrayLike]]]

WEIGHTS = {
    "progress": 0.02,
    "goal": 1.0,
    "collision": -1.0,
    "off_road": -1.0,
    "wrong_way": -0.04,
    "red_light": -0.5,
    "comfort": -0.01,
}
ENDS = "goal", "collision", "off_road", "wrong_way", "red_light"
OFF_ROAD_METRES = 1  # Lanes do not cover all asphalt, so a corner may be this far outside them.


def as_weights(given: Mapping[str, float]) -> dict[str, float]:
    for name, weight in given.items():
        if name not in WEIGHTS:
            raise ValueError(f"reward has the term {name!r}; choose from {', '.join(WEIGHTS)}")
        if not isinstance(weight, numbers.Real) or not math.isfinite(weight):
            raise ValueError(f"reward gives {name} the weight {weight!r}; give a finite number")
    return {**WEIGHTS, **given}


def as_ends(given: str | Iterable[str]) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given)
    if unknown := [name for name in names if name not in ENDS]:
        raise ValueError(f"ends_on has {unknown[0]!r}; choose from {', '.join(ENDS)}")
    return names


def amount_of(name: str, terms: Mapping[str, Array]) -> Array:
    """What a term's weight multiplies. A rule that the source cannot test counts as obeyed."""
    values = terms[name]
    if name in ("off_road", "red_light"):
        return np.greater(values, OFF_ROAD_METRES if name == "off_road" else 0)
    return np.fmax(values, 0) if name == "wrong_way" else values


def checked_result(result: Any, acted: Array, step: Mapping[str, Array]) -> tuple[Array, Array, dict[str, Array]]:
    """The rewards, the ends and the further parts that a user's function returned, with zeros where no agent acted."""
    parts = dict(result) if isinstance(result, Mapping) else {"total": result}
    if "total" not in parts:
        raise ValueError(f'the reward returned the keys {list(parts)}; add "total"')
    for name, given in parts.items():
        values = to_numpy(given)
        if values.shape not in (acted.shape, ()) or values.dtype.kind not in "biuf":
            raise ValueError(
                f"the reward's {name} is {values.dtype} of shape {values.shape}; give numbers of shape {acted.shape}"
            )
        if name in step or name in ("rewards", "truncated", "active", "observed"):
            raise ValueError(f"the reward returned {name!r}, which info already has; give it another name")
        parts[name] = np.where(acted, values, values.dtype.type(0))
    total, terminated = parts.pop("total").astype(float), parts.pop("terminated", np.False_)
    if not np.isfinite(total).all():
        place = tuple(np.argwhere(~np.isfinite(total))[0])
        raise ValueError(
            f"the reward of environment {place[0]} is {total[place]}; give finite numbers. A rule is NaN where the "
            "source cannot test it, and numpy.nan_to_num makes that 0"
        )
    return total, terminated.astype(bool), parts
