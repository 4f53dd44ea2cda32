"""Joins the predictions of a distributed run."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def on_first_rank(own: list[_Item], work: Callable[[list[_Item]], _Result]) -> _Result:
    """Runs `work` on all ranks' items, on rank 0. Every rank gets its result or its error, so none is left waiting."""
    distributed: Any = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return work(own)
    gathered: Any = [None] * distributed.get_world_size() if distributed.get_rank() == 0 else None
    distributed.gather_object(own, gathered)
    outcome: list[Any] = [None, None]
    if gathered is not None:
        try:
            outcome[0] = work([item for items in gathered for item in items])
        except Exception as error:
            outcome[1] = error
    failure = outcome[1]  # Rank 0 keeps its own, which has the traceback.
    distributed.broadcast_object_list(outcome)
    if failure or outcome[1]:
        raise failure or outcome[1]
    result: _Result = outcome[0]
    return result
