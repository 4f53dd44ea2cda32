"""A config in a dict, as the plain data that the C++ reader takes. That reader alone decides what it means."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native

_DEEPEST = 16  # A colour in a layer lies 7 deep. The limit stops the recursion in a list that contains itself.


def config_json(cfg: Mapping[str, Any]) -> str:
    return json.dumps(plain_config(cfg), ensure_ascii=False)


def plain_config(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """The parts of a config that may be meant for rasterfeed. The rest may be huge, or hold any Python object."""
    return {
        str(name): _plain(value, (id(cfg),)) if _is_read(str(name)) else _settings_in(value, {id(cfg): cfg}, 1)
        for name, value in cfg.items()
    }


def _is_read(name: str) -> bool:
    return _native.is_config_section(name) or _resembles_a_setting(name)


@functools.lru_cache(maxsize=4096)
def _resembles_a_setting(name: str) -> bool:
    return _native.resembles_a_setting(name.encode(errors="replace").decode())


def _settings_in(value: Any, seen: dict[int, Any], depth: int) -> Any:
    """The keys in a user's own section that resemble our settings, with their nesting, or None."""
    is_list = isinstance(value, Sequence) and not isinstance(value, (str, bytes, range))
    if not (is_list or isinstance(value, Mapping)) or id(value) in seen or depth > _DEEPEST:
        return None
    seen[id(value)] = value  # The reference prevents Python from reusing the id.
    if is_list:
        return [found for item in value if (found := _settings_in(item, seen, depth + 1))] or None
    kept = {}
    for key in value:
        try:
            item = value[key]
        except Exception:  # OmegaConf raises for a value that is still missing, which is no error in a user's section.
            continue
        if isinstance(key, str) and _resembles_a_setting(key):
            kept[key] = _plain(item, tuple(seen)[:1])
        elif found := _settings_in(item, seen, depth + 1):
            kept[str(key)] = found
    return kept or None


def _plain(value: Any, outer: tuple[int, ...]) -> Any:
    """`outer` has the ids of the dicts and lists around the value."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if value is None or isinstance(value, (str, int, float)):
        return value
    if len(outer) <= _DEEPEST and id(value) not in outer:
        if isinstance(value, Mapping):
            return {str(key): _plain(item, (*outer, id(value))) for key, item in value.items()}
        if isinstance(value, Sequence):
            return [_plain(item, (*outer, id(value))) for item in value]
    return os.fsdecode(value) if isinstance(value, os.PathLike) else f"a {type(value).__name__}"
