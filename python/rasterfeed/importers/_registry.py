"""The importers that users have added in this process, and the form in which they reach the processes that run them."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, Union

from .._cached_functions import CACHED_FUNCTION, reduce_cached
from .._loading.workers.module_values import module_values
from .._logs.scene import Scene
from ._channel import encode_texts

_Read = TypeVar("_Read", bound=Callable[[Path], Union[Scene, Iterable[Scene]]])

_IMPORTERS_IN_CPP = ("logs", "lyft", "prepared", "scenarionet", "waymo")


class _Importer(NamedTuple):
    pattern: str
    side_files: tuple[str, ...]
    read: Callable[[Path], Any]


importers: dict[str, _Importer] = {}
is_importing = False
"""Whether this process runs an importer. A dataset that is opened here must not start that importer again."""


def register(name: str, pattern: str, *, side_files: Iterable[str | os.PathLike[str]] = ()) -> Callable[[_Read], _Read]:
    """Makes the decorated function the importer of files that match a pattern.

    The function gets the `pathlib.Path` of one shard, and returns or yields its `rasterfeed.logs.Scene`s. It raises
    ValueError if the shard is broken. It runs in other processes, and again whenever its code has changed, or a value
    that the code uses. Your importers are tried before the built-in ones, the latest first.

    Args:
        name: a word in lower case, for messages and the cache. Registering a name again replaces its importer.
        pattern: such as "*.npz", which makes each such file of a folder a shard. With "*/poses.csv", each folder that
            holds such a file is a shard.
        side_files: patterns of all other files that the function reads, such as "../maps/*.json". A relative one
            starts at the folder that holds the shards.
    """
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_]{0,39}", name):
        raise ValueError(f"name is {name!r}, and must be up to 40 lower-case letters, digits and underscores")
    if name in (*_IMPORTERS_IN_CPP, *json.loads(Path(__file__).with_name("table.json").read_text())):
        raise ValueError(f"{name} is one of rasterfeed's own importers; choose another name")
    if not isinstance(pattern, str) or not re.fullmatch(r"(\*/)?[^/\0]+", pattern):
        raise ValueError(f'pattern is {pattern!r}; give one such as "*.npz" for files, or "*/poses.csv" for folders')
    if isinstance(side_files, (str, os.PathLike)):
        side_files = [side_files]
    patterns = tuple(os.path.expanduser(one) for one in side_files)

    def add(read: _Read) -> _Read:
        if not callable(read):
            raise TypeError(f"got a {type(read).__name__}; give a function that reads one shard")
        importers.pop(name, None)
        importers[name] = _Importer(pattern, patterns, read)
        return read

    return add


def encode_importers() -> bytes:
    """The importers as they are now, latest first, as producer/sources/python/importer_table.cpp decodes them."""
    if not importers or is_importing:
        return b""
    rows = [
        encode_texts([name.encode(), os.fsencode(pattern), _code_of(name, read), *map(os.fsencode, side_files)])
        for name, (pattern, side_files, read) in reversed(importers.items())
    ]
    return len(rows).to_bytes(8, "little") + b"".join(rows)


def _code_of(name: str, read: Callable[[Path], Any]) -> bytes:
    """Two pickles: the surroundings in which the second can be loaded, and then the function."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            # pickle stores a cached function by its name, which another process cannot find in a script.
            if isinstance(value, CACHED_FUNCTION) and value.__module__ in ("__main__", module_name):
                return reduce_cached(value)
            return super().reducer_override(value)

    module_name = getattr(getattr(read, "func", read), "__module__", None) or "__main__"
    # By value, the function runs as it is in this process, and its module's top level is not run again.
    is_listed = module_name in cloudpickle.list_registry_pickle_by_value()
    modules: Sequence[Any] = [] if is_listed or module_name not in sys.modules else [sys.modules[module_name]]
    code = io.BytesIO()
    Pickler(code).dump((os.getcwd(), [os.path.abspath(folder) for folder in sys.path], module_name, module_values()))
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        Pickler(code).dump(read)
    except Exception as error:
        raise TypeError(
            f"the importer {name} cannot be sent to another process ({error}); make such objects within the function"
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return code.getvalue()
