"""Typed attributes of scenes, tracks and states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._missing import split_missing
from ..importers import _names, _wire

Kinds = dict[str, tuple[str, str]]
"""The scope and the type of each attribute, by its name. Both are the same throughout one folder of logs."""

_MOST_ATTRIBUTES = 256
_MOST_NAME_BYTES = 255
_TYPE_OF_KIND = {"b": "bool", "i": "int", "u": "int", "f": "float", "U": "str"}


class Attributes:
    """Gathers one scene's attributes. Afterwards, `kinds` covers the earlier scenes and this one."""

    def __init__(self, earlier: Kinds) -> None:
        self.kinds = dict(earlier)
        self._earlier = earlier
        self._pieces: dict[str, list[tuple[NDArray[Any], NDArray[Any]]]] = {}

    def add_single(self, field: str, scope: str, given: Any, place: int) -> None:
        """Adds the attributes of a scene or a track, which have one value each."""
        for name, value in _items_of(field, given):
            array, known = _typed(f"{field}[{name!r}]", value, ())
            if known:
                self._add(f"{field}[{name!r}]", name, scope, np.array([place]), array.reshape(1))

    def add_states(self, field: str, given: Any, place: int, frames: int, valid_frames: NDArray[Any]) -> None:
        for name, values in _items_of(field, given):
            array, known = _typed(f"{field}[{name!r}]", values, (frames,))
            states = np.flatnonzero(known[valid_frames])
            if known.any():
                self._add(f"{field}[{name!r}]", name, "state", place + states, array[valid_frames[states]])

    def _add(self, field: str, name: str, scope: str, places: NDArray[Any], values: NDArray[Any]) -> None:
        given = _TYPE_OF_KIND[values.dtype.kind]
        known_scope, known = self.kinds.setdefault(name, (scope, given))
        if len(self.kinds) > _MOST_ATTRIBUTES:
            raise ValueError(f"{field} takes the logs past {_MOST_ATTRIBUTES} attributes, which is the limit")
        if known_scope != scope:
            raise ValueError(f"{field} has the name of an attribute of a {known_scope}, and needs its own")
        if (known, given) == ("int", "float") and name not in self._earlier:
            self.kinds[name] = scope, "float"
        elif known != given and (known, given) != ("float", "int"):
            raise ValueError(
                f"{field} is {given}, but this attribute's earlier values are {known}, and all need one type"
            )
        self._pieces.setdefault(name, []).append((places, values))

    def encode(self, tracks: int, states: int) -> list[bytes]:
        blocks = []
        for name, pieces in sorted(self._pieces.items()):
            scope, kind = self.kinds[name]
            stored = np.full({"scene": 1, "track": tracks, "state": states}[scope], _names.NO_VALUE, np.int64)
            words: dict[str, int] = {}
            for places, values in pieces:
                stored[places] = _stored(values, kind, words)
            blocks.append(_wire.attribute(name, scope, kind, stored, list(words)))
        return blocks


def _items_of(field: str, given: Any) -> list[tuple[str, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise ValueError(f"{field} is a {type(given).__name__}, and must be a dict")
    for name in given:
        if not isinstance(name, str) or not 0 < len(name.encode()) <= _MOST_NAME_BYTES:
            raise ValueError(
                f"{field} has the key {name!r}, and each must be a string of 1 to {_MOST_NAME_BYTES} bytes"
            )
    return list(given.items())


def _typed(field: str, values: Any, shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The values, and which of them are known."""
    try:
        array, missing = split_missing(values)
        # In a list that mixes strings and numbers, NumPy would turn the numbers into strings.
        if array.dtype.kind == "U" and isinstance(values, (list, tuple)):
            array, missing = split_missing(np.array(values, object))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{field} is not an array: {error}") from None
    if array.shape != shape or array.dtype.kind not in _TYPE_OF_KIND:
        wanted = f"{shape[0]} values of one type, which is" if shape else "one"
        raise ValueError(
            f"{field} is {array.dtype} of shape {array.shape}, and must be {wanted} bool, int, float or str"
        )
    known = np.ones(shape, bool) if missing is None else ~missing
    if (
        array.dtype.kind in "iu"
        and not _names.NO_VALUE < int(array[known].min(initial=0)) <= int(array[known].max(initial=0)) < 2**63
    ):
        raise ValueError(f"{field} has a number whose size is not below 2**63")
    return array, known


def _stored(values: NDArray[Any], kind: str, words: dict[str, int]) -> Sequence[int] | NDArray[Any]:
    if kind == "str":
        return [words.setdefault(word, len(words)) for word in values.tolist()]
    # The bits of -0.0 are the marker for an unknown value. Adding zero turns -0.0 into 0.0.
    return (values.astype(np.float64) + 0.0).view(np.int64) if kind == "float" else values
