"""Pickles of the first release name this module."""

from __future__ import annotations

from typing import Any

from ._data import recipe
from ._data.recipe import Location, Mask

__all__ = ["Mask", "Recipe"]


class Recipe(recipe.Recipe):
    """It had one data folder for all its sources."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        data_root = state.pop("data_root")
        vars(self).update(locations=tuple(Location(data_root, path) for path in state.pop("zarrs")), **state)
        object.__setattr__(self, "__class__", recipe.Recipe)
