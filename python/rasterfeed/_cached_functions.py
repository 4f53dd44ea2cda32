"""Pickles the functions of functools' caches by value, for a process that cannot find them by name."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

CACHED_FUNCTION = type(functools.lru_cache(len))


def reduce_cached(function: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """A result for a pickler's `reducer_override`. The copy's cache is empty."""
    return _cached, (function.__wrapped__, function.cache_parameters())


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
