"""A dataset's arguments as plain data, from which it is opened again after pickling or closing."""

from __future__ import annotations

import collections
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native

_SOURCES_A_THREAD, _MOST_THREADS = 64, 4


@dataclass(frozen=True)
class Mask:
    """An agents_mask, packed to one bit a row, because Lyft's train has 320 M rows."""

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

    def unpacked(self) -> NDArray[np.uint8]:
        return np.unpackbits(self.bits, count=self.rows)


class Location(NamedTuple):
    """The location of one source. Its paths are absolute or URLs, since a copy may have another working folder."""

    data_root: str
    path: str

    @staticmethod
    def of(config: _native.Config, data_root: str, path: str) -> Location:
        given = _native.Source(config, os.path.expanduser(data_root), os.path.expanduser(path), False, "", b"")
        return Location(*map(os.fsdecode, given.absolute_paths()))


@dataclass(frozen=True)
class DatasetSpec:
    config: str
    config_name: str
    locations: tuple[Location, ...]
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
    by_scene_spec: bool = False  # The config's section `scene` chooses the samples.
    importers: bytes = b""  # The user's, as they were when the dataset was made.

    def parse_config(self) -> _native.Config:
        return _native.parse_config(self.config, self.config_name)

    def open(self, stores: dict[int, bytes] | None = None) -> _native.Dataset:
        """`stores` is filled with what was found. What it held is opened again, even if its source has changed."""
        stores = {} if stores is None else stores
        config = self.parse_config()
        python = os.environ.get("RASTERFEED_PYTHON") or sys.executable or ""
        options = self.skip_broken, python, self.importers
        sources = {where: _native.Source(config, where.data_root, where.path, *options) for where in self.locations}
        if self.masks:
            masked = list(zip(self.locations, self.masks))
            parts = _open_each(
                masked, lambda where, mask: _native.Dataset.masked_agents(sources[where], mask.unpacked()), stores
            )
        else:  # A source that is listed several times is opened once.
            calls = [(source,) for source in sources.values()]
            opened = dict(zip(sources, _open_each(calls, self._open_source, stores)))
            parts = [opened[where] for where in self.locations]
        dataset = (parts[0] if len(parts) == 1 else _native.Dataset.concat(parts)).every_nth_frame(self.every_nth_frame)
        return dataset if self.indices is None else dataset.subset(self.indices)

    def _open_source(self, source: _native.Source) -> _native.Dataset:
        minimums = self.min_frame_history, self.min_frame_future
        if self.by_scene_spec:
            return _native.Dataset.scenes(source, self.every_frame, *minimums)
        if self.ego:
            return _native.Dataset.ego(source)
        return _native.Dataset.agents(source, _native.Tracks[self.tracks], self.every_frame, self.chop, *minimums)


def _open_each(
    calls: Sequence[tuple[Any, ...]], open_one: Callable[..., _native.Dataset], stores: dict[int, bytes]
) -> list[_native.Dataset]:
    """Each rank starts at its own place in the list, so that ranks share the imports and do not wait for each other."""
    rank, world_size = _native.own_ranks()
    first = min(len(calls) * rank // world_size, len(calls))
    waiting: collections.deque[int] = collections.deque([*range(first, len(calls)), *range(first)])
    opened: dict[int, _native.Dataset] = {}
    failures: dict[int, Exception] = {}

    def take() -> int | None:
        try:
            return waiting.popleft()
        except IndexError:
            return None

    def open_some() -> None:
        for number in iter(take, None):
            try:
                opened[number] = open_one(*calls[number])
            except Exception as error:
                failures[number] = error
                waiting.clear()

    def take_part() -> None:
        stores.update(_native.open_many(open_some, known))

    known = dict(stores)
    # Opening a stored source is mostly waiting for the file system, so a long list is worth some more threads.
    helpers = [
        threading.Thread(target=take_part) for _ in range(min(len(calls) // _SOURCES_A_THREAD, _MOST_THREADS) - 1)
    ]
    try:
        for helper in helpers:
            with contextlib.suppress(RuntimeError):  # Fewer threads do the same work.
                helper.start()
        take_part()
    finally:
        waiting.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if failures:
        raise failures.pop(min(failures))
    return [opened[number] for number in range(len(calls))]
