"""A hash of all that a function's behaviour depends on, so that an edit of an importer leads to a new store.

It covers the function's bytecode, and follows every global, closure, default and import that the code names, through
the user's other functions, classes and modules. It stops at installed libraries, of which it takes the version. Code
that the function cannot reach does not count, nor do comments, so the rest of a training script may change freely.
"""

from __future__ import annotations

import contextlib
import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

STANDARD_FOLDER = os.path.join(sysconfig.get_path("stdlib"), "")
PACKAGE_FOLDERS = tuple(os.path.join(folder, "") for folder in (*site.getsitepackages(), site.getusersitepackages()))

_PLAIN = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
# These members of a module or a class say where it lies or what it has cached, and not what it does.
_INCIDENTAL = frozenset(
    {"__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__", "__loader__", "__module__"}
    | {"__path__", "__slotnames__", "__spec__", "__warningregistry__", "__weakref__", "_abc_impl"}
)


def fingerprint_of(function: Any, module_name: str) -> str:
    """The package of `module_name` counts as the user's own code, even if it is installed."""
    return _Walk(module_name.partition(".")[0], {}).digest_of(function)


class _Walk:
    def __init__(self, own_package: str, seen: dict[int, tuple[int, Any]]) -> None:
        self._own_package = own_package
        self._seen = seen  # It holds each object too, or another could get the same id.
        self._hash = hashlib.blake2b(digest_size=16)

    def digest_of(self, value: Any) -> str:
        # A stack takes the place of recursion, because data such as a lane graph may be nested very deeply.
        stack = [value]
        while stack:
            value = stack.pop()
            if type(value) in _PLAIN or type(value) is bytes:
                data = value if type(value) is bytes else repr(value).encode(errors="backslashreplace")
                self._hash.update(b"%s %d " % (type(value).__name__.encode(), len(data)) + data)
            elif type(value) is not tuple and id(value) in self._seen:
                stack.append(("seen", self._seen[id(value)][0]))
            else:
                if type(value) is not tuple:
                    self._seen[id(value)] = len(self._seen), value
                members = list(self._members_of(value))
                self._hash.update(b"%s of %d " % (type(value).__name__.encode(), len(members)))
                stack.extend(reversed(members))
        return self._hash.hexdigest()

    def _members_of(self, value: Any) -> Iterator[Any]:
        if type(value) in (tuple, list):
            yield from value
        elif type(value) is dict:
            yield from value.items()
        elif type(value) in (set, frozenset):
            yield from sorted(_Walk(self._own_package, dict(self._seen)).digest_of(one) for one in value)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_freevars)
            yield from (value.co_argcount, value.co_kwonlyargcount, getattr(value, "co_exceptiontable", None))
        elif isinstance(value, FunctionType):
            yield from self._members_of_function(value)
        elif isinstance(value, ModuleType):
            yield self._version_of(value.__name__) or _behaviour_of(value)
        elif isinstance(value, type):
            yield value.__qualname__
            yield self._version_of(value.__module__) or (value.__bases__, _behaviour_of(value))
        elif isinstance(value, (staticmethod, classmethod)):
            yield value.__func__
        elif isinstance(value, property):
            yield from (value.fget, value.fset)
        else:
            yield type(value)
            yield from self._members_of_object(value)

    def _members_of_object(self, value: Any) -> Iterator[Any]:
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:  # pickle cannot store a lock, a struct.Struct or a read-only dict.
            yield dict(value) if hasattr(type(value), "keys") else getattr(value, "__dict__", None)
            yield getattr(value, "format", None) if type(value).__name__ == "Struct" else None
            return
        if isinstance(reduced, str):  # It is a global name, such as that of a compiled or cached function.
            yield from (reduced, self._version_of(getattr(value, "__module__", None) or "builtins"))
            yield getattr(value, "__wrapped__", None)
        else:
            yield from (*reduced[:3], *(list(items or ()) for items in reduced[3:5]))

    def _members_of_function(self, function: FunctionType) -> Iterator[Any]:
        version = self._version_of(function.__globals__.get("__name__") or "__main__")
        # A library's decorator holds the user's function in its closure.
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is empty.
                if version is None or callable(cell.cell_contents):
                    yield cell.cell_contents
        if version is not None:
            yield from (function.__qualname__, version, getattr(function, "__wrapped__", None))
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, function.__dict__)
        steps = [step for code in _codes_in(function.__code__) for step in dis.get_instructions(code)]
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        found = [function.__globals__[name] for name in sorted(used) if name in function.__globals__]
        found += self._imported_by(steps, function.__globals__.get("__package__"))
        names = sorted({name for code in _codes_in(function.__code__) for name in code.co_names})
        for value in found:  # The list grows, as a package leads to those of its modules that the code names.
            yield value
            if isinstance(value, ModuleType) and self._version_of(value.__name__) is None:
                inner = (vars(value).get(name) for name in names)
                found += [one for one in inner if isinstance(one, ModuleType) and not any(one is m for m in found)]

    def _imported_by(self, steps: list[dis.Instruction], package: str | None) -> Iterator[Any]:
        """The modules that a function imports when it runs, or their versions."""
        steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:]):
            if step.opname != "IMPORT_NAME":
                continue
            with contextlib.suppress(ImportError):  # The function may have a way to do without.
                name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                yield self._version_of(name) or __import__(name, fromlist=members.argval or ())

    def _version_of(self, module: str) -> str | None:
        """What stands for a module whose code is not followed. It is None for the user's own Python code."""
        package = module.partition(".")[0]
        if compiled := _compiled_file_of(module):
            return _library_version(package) or _hash_of_file(compiled)
        return None if package in ("__main__", self._own_package) else _library_version(package)


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _behaviour_of(owner: Any) -> tuple[Any, ...]:
    """A package's modules are left out, since it has whichever happen to be imported."""
    members = sorted(vars(owner).items(), key=lambda member: member[0])
    return tuple(one for one in members if one[0] not in _INCIDENTAL and not isinstance(one[1], ModuleType))


def _compiled_file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return file if isinstance(file, str) and file.endswith(".so") else None


@functools.cache
def _hash_of_file(path: str) -> str:
    return hashlib.blake2b(Path(path).read_bytes()).hexdigest()


@functools.cache
def _library_version(package: str) -> str | None:
    """None unless the package is installed. The stores' own revisions stand for rasterfeed's version."""
    if package == "rasterfeed":
        return package
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    if not place.startswith(PACKAGE_FOLDERS):
        return package if place in ("built-in", "frozen") or place.startswith(STANDARD_FOLDER) else None
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:  # It is installed under another name, as cv2 is.
        return f"{package} {_hash_of_file(place) if os.path.isfile(place) else ''}"
