"""Stored attributes as masked arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..importers import _names
from .stores import Stores


def read_attributes(stores: Stores, scene: int, scope: str) -> dict[str, np.ma.MaskedArray[Any, Any]]:
    if stores.count("details", "scene_blocks", np.int64) is None:
        return {}
    blocks = stores.starts("details", "scene_blocks", scene, scene + 1)
    value_starts = stores.starts_for("details", "block_values", blocks)
    attributes = {}
    for block, number in enumerate(stores.rows_for("details", "block_attribute", "<u4", blocks).tolist()):
        its_scope, its_type = stores.read("details", "attribute_kind", ("u1", 2), number, number + 1)[0]
        if its_scope != _names.SCOPES.index(scope):
            continue
        stored = stores.rows_for("details", "value", np.int64, value_starts[block : block + 2])
        is_unknown = stored == _names.NO_VALUE
        values = np.where(is_unknown, 0, stored)
        if _names.ATTRIBUTE_TYPES[its_type] == "str":
            rows = np.unique(stored[~is_unknown]).tolist()
            words = {row: stores.texts("details", "attribute_word", row, row + 1)[0] for row in rows}
            values = np.array([words.get(row, "") for row in stored.tolist()], object)
        elif _names.ATTRIBUTE_TYPES[its_type] == "float":
            values = np.where(is_unknown, np.nan, stored.view(np.float64))
        elif _names.ATTRIBUTE_TYPES[its_type] == "bool":
            values = values.astype(bool)
        name = stores.texts("details", "attribute_name", number, number + 1)[0]
        attributes[name] = np.ma.MaskedArray(values, is_unknown)
    return attributes
