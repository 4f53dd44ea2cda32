"""Pickles of the first release name this module."""

from __future__ import annotations

from typing import Any

from ._data import rasterizer


class Rasterizer(rasterizer.Rasterizer):
    """It held counts of channels, in the order other agents, subject, ground."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._channels, self._ends_in_colour = state["_channels"], state["_ends_in_colour"]
        boxes, others = state["_box_channels"], state["_box_channels"] - state["_box_steps"]
        self._others, self._subject = list(range(others)), list(range(others, boxes))
        self._ground = list(range(boxes, self._channels))[-3 if self._ends_in_colour else 0 :]
        object.__setattr__(self, "__class__", rasterizer.Rasterizer)
