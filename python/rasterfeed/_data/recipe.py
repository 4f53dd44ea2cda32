"""A dataset as plain data, so that it pickles, and can be opened again in another process."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native

_SECTIONS = ("model_params", "raster_params")
_DEEPEST_VALUE = 5  # A number, in a colour, in a layer, in layers, in its section.


def config_json(cfg: Mapping[str, Any]) -> str:
    """The other sections keep only their names, for "did you mean"."""
    return json.dumps({str(name): _plain(cfg[name]) if name in _SECTIONS else None for name in cfg}, ensure_ascii=False)


def _plain(value: Any, depth: int = 1) -> Any:
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if value is None or isinstance(value, (str, int, float)):
        return value
    if depth <= _DEEPEST_VALUE and isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if depth <= _DEEPEST_VALUE and isinstance(value, Sequence):
        return [_plain(item, depth + 1) for item in value]
    return os.fsdecode(value) if isinstance(value, os.PathLike) else f"a {type(value).__name__}"


@dataclass(frozen=True)
class Mask:
    """A bit a row, since Lyft's train has 320 M rows."""

    bits: NDArray[np.uint8]
    rows: int

    @staticmethod
    def of(values: Any) -> Mask:
        mask = np.asarray(values)
        if mask.ndim != 1 or mask.dtype.kind not in "biuf":
            raise ValueError(
                f"agents_mask is {mask.dtype} of shape {mask.shape}; give one bool for each agent row, "
                'such as numpy.load("mask.npz")["arr_0"]'
            )
        return Mask(np.packbits(mask.astype(bool, copy=False)), len(mask))


@dataclass(frozen=True)
class Recipe:
    config: str
    config_name: str
    data_root: str
    zarrs: tuple[str, ...]
    ego: bool
    masks: tuple[Mask, ...] = ()
    min_frame_history: int | None = None
    min_frame_future: int | None = None
    chop: int | None = None
    every_nth_frame: int = 1
    indices: NDArray[np.int64] | None = None
    tracks: str = "scored"
    every_frame: bool = False
    skip_broken: bool = False

    def parse_config(self) -> _native.Config:
        return _native.parse_config(self.config, self.config_name)

    def source(self, number: int) -> _native.Source:
        if not 0 <= number < len(self.zarrs):
            raise IndexError(f"there is no source {number}: they are numbered from 0, and there are {len(self.zarrs)}")
        python = os.environ.get("RASTERFEED_PYTHON") or sys.executable or ""
        return _native.Source(self.parse_config(), self.data_root, self.zarrs[number], self.skip_broken, python)

    def open(self, keep_future: bool = False) -> _native.Dataset:
        parts = [self._open_source(number, keep_future) for number in range(len(self.zarrs))]
        dataset = (parts[0] if len(parts) == 1 else _native.Dataset.concat(parts)).every_nth_frame(self.every_nth_frame)
        return dataset if self.indices is None else dataset.subset(self.indices)

    def _open_source(self, number: int, keep_future: bool) -> _native.Dataset:
        source = self.source(number)
        if self.ego:
            return _native.Dataset.ego(source)
        if self.masks:
            mask = self.masks[number]
            return _native.Dataset.masked_agents(source, np.unpackbits(mask.bits, count=mask.rows))
        tracks, history, future = _native.Tracks[self.tracks], self.min_frame_history, self.min_frame_future
        if self.chop is not None:
            return _native.Dataset.chopped_agents(source, self.chop, _given_or(future, 10), keep_future, tracks)
        selection = _native.AgentSelection(
            _given_or(history, 10), _given_or(future, 1), tracks, self.every_frame, history or 0, future or 0
        )
        return _native.Dataset.agents(source, selection)


def _given_or(count: int | None, default: int) -> int:
    return default if count is None else count
