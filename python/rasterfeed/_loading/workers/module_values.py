"""Gives workers the values that the trainer has set in the user's own modules, such as a global config.

A worker imports those modules anew, and so would silently use their defaults, where torch's forked workers do not.
Installed packages are left alone. So is a module with a changed value that cannot be sent, such as an open file,
because its other values may say that the file is open.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import glob
import io
import os
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_MOST_BYTES = 1 << 20
_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# The packages whose objects are only data.
_OF_DATA = {"argparse", "collections", "datetime", "numpy", "omegaconf", "pathlib", "types"}
_CODE = types.ModuleType, types.FunctionType, types.BuiltinFunctionType


class Value(NamedTuple):
    pickled: bytes | None
    kind: str = ""
    """Without a pickle, its class and its length, which tell whether it has changed since the import."""


ModuleValues = dict[str, dict[tuple[str, str], Value]]
"""By module, and then by the name of a class or "", and the value's own name."""


def module_values() -> ModuleValues:
    return {name: _values_in(module) for name, module in sorted(sys.modules.copy().items()) if _is_users(module)}


def restore_module_values(modules: ModuleValues) -> None:
    """Changes only modules that are imported already, and only values that differ."""
    changes = [
        change
        for name, values in modules.items()
        if _is_users(module := sys.modules.get(name))
        for change in _changes_of(module, values)
    ]
    # After `from config import cfg`, two modules hold one object, and so they do afterwards.
    loaded: dict[tuple[int, bytes], Any] = {}
    for owner, name, old, pickled, is_whole in sorted(changes, key=lambda change: not change.is_whole):
        place = id(old), pickled
        is_object = isinstance(old, (dict, list)) or hasattr(old, "__dict__")
        with contextlib.suppress(AttributeError, ImportError):  # The trainer has made a class that no import makes.
            if is_object and place in loaded:
                setattr(owner, name, loaded[place])
            elif is_whole:
                loaded[place] = pickle.loads(pickled)
                setattr(owner, name, loaded[place])


class _Change(NamedTuple):
    owner: Any
    name: str
    old: Any
    pickled: bytes
    is_whole: bool
    """Whether all of its module's changes could be sent."""


def _changes_of(module: Any, values: dict[tuple[str, str], Value]) -> Iterator[_Change]:
    own = _values_in(module)
    changed = {place: value.pickled for place, value in values.items() if own.get(place) != value}
    is_whole = None not in changed.values()
    for (class_name, name), pickled in changed.items():
        owner = vars(module).get(class_name) if class_name else module
        if pickled is not None and hasattr(owner, "__dict__"):
            yield _Change(owner, name, vars(owner).get(name), pickled, is_whole)


def _is_users(module: Any) -> bool:
    members = vars(module) if type(module) is types.ModuleType else {}
    name, file = members.get("__name__"), members.get("__file__")
    return isinstance(name, str) and isinstance(file, str) and _is_users_file(name, file)


@functools.cache
def _is_users_file(name: str, file: str) -> bool:
    if name.partition(".")[0] in ("rasterfeed", "__main__", "__mp_main__"):
        return False
    if not os.path.isabs(file) or not file.endswith(".py") or file.startswith(_STANDARD_LIBRARY):
        return False
    depth = name.count(".") + 1 + file.endswith("__init__.py")
    return _INSTALLED.isdisjoint(file.split(os.sep)) and not _holds_installed_packages(file.rsplit(os.sep, depth)[0])


@functools.cache
def _holds_installed_packages(folder: str) -> bool:
    """Such as a folder that `pip install --target` has filled."""
    return bool(glob.glob(os.path.join(glob.escape(folder), "*.dist-info")))


def _values_in(module: Any) -> dict[tuple[str, str], Value]:
    values = {}
    for name, value in _members_of(module):
        values["", name] = _value_of(value)
        is_own_class = issubclass(type(value), type) and value.__module__ == module.__name__
        if is_own_class and not issubclass(value, enum.Enum):
            values.update({(name, key): _value_of(member) for key, member in _members_of(value)})
    return values


def _members_of(owner: Any) -> Iterator[tuple[str, Any]]:
    """Without a package's modules, of which a worker may import fewer."""
    for name, value in list(vars(owner).items()):
        if not name.startswith("__") and f"{owner.__name__}.{name}" not in sys.modules:
            yield name, value


def _value_of(value: Any) -> Value:
    if issubclass(type(value), _CODE):  # Most members are code, and this is quicker than a pickle.
        return Value(None, "code")
    file = _SmallFile()
    try:
        _DataPickler(file, 5).dump(value)
    except Exception:
        kind = type(value)
        is_container = issubclass(kind, (dict, list, set))
        return Value(None, f"{kind.__qualname__} {len(value) if is_container else ''}")
    return Value(file.getvalue())


class _SmallFile(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise pickle.PicklingError("the value is too large")
        return super().write(data)


class _DataPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, (type, *_CODE)):
            is_data = getattr(value, "__module__", None) != "__main__"
        else:
            is_data = (
                issubclass(kind, (dict, list, tuple, enum.Enum))
                or kind.__module__.partition(".")[0] in _OF_DATA
                or _is_users(sys.modules.get(kind.__module__))
            )
        if not is_data:
            raise pickle.PicklingError("the value is more than data")
        return NotImplemented
