"""Makes a batch of samples in Python, as the native loader would.

What happens to a key depends only on names, and never on the shapes in one batch. Shapes cannot tell a key with a row
for each agent from one that happens to be as long, so a guess would be right in one batch and wrong in the next.
"""

from __future__ import annotations

import contextlib
import functools
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._loading.delivery import find_torch

_PTR = "_ptr"
_NUMBERS = "biufc"  # The kinds of dtype that a tensor can have.


class _Key(NamedTuple):
    rows: str = ""  # The ragged axis that its rows lie on.
    indexes: str = ""  # The ragged axis whose rows its values name.
    is_ragged_last: bool = False
    text_length: int = 0


class _Output(NamedTuple):
    torch: Any  # None for NumPy's arrays.
    empty: Callable[..., NDArray[Any]]

    def joined(self, arrays: list[Any], axis: int) -> Any:
        if _is_tensor(arrays[0]):
            return sys.modules["torch"].cat(arrays, axis)
        dtype = np.result_type(*{array.dtype for array in arrays})
        shape = list(arrays[0].shape)
        shape[axis] = sum(array.shape[axis] for array in arrays)
        return np.concatenate(arrays, axis, (self.empty if dtype.kind in _NUMBERS else np.empty)(tuple(shape), dtype))

    def delivered(self, array: Any) -> Any:
        if self.torch is None:
            return np.asarray(array)
        is_numbers = isinstance(array, np.ndarray) and array.dtype.kind in _NUMBERS
        return self.torch.from_numpy(array) if is_numbers else array


# How formats have declared their keys, for each set of ragged axes that a config has had. A sample cannot carry this
# itself, because it is a plain dict, which users copy and rebuild.
_declared: dict[frozenset[str], dict[str, _Key]] = {}


def remember_keys(config: _native.Config) -> None:
    keys = {name: _Key(*facts) for name, facts in config.key_layouts().items()}
    _declared.setdefault(frozenset(key.rows for key in keys.values() if key.rows), {}).update(keys)


@functools.cache
def _remember_built_in_keys() -> None:
    """For samples that come from a file or from another process, while this one has opened no such dataset."""
    configs: list[Any] = [{"sample_params": {"inputs": name}} for name in _native.formats]
    for lines in {"count": None}, {"count": None, "points": None}:
        configs.append({"sample_params": {"inputs": "scene"}, "scene": {"agents": {"count": None}, "map": lines}})
    for config in configs:
        with contextlib.suppress(ValueError):  # This format has no defaults.
            remember_keys(_native.parse_config(json.dumps(config), "config"))


def collate(samples: Sequence[Any], *, numpy: bool = False) -> Any:
    """Makes a batch of samples, as DataLoader does. It also serves as the `collate_fn` of torch's own DataLoader.

    Keys are stacked, except that ragged ones are joined end to end, and those that index a ragged axis are shifted to
    match. For a key of your own, the name decides. In a sample that has `agent_ptr`, `agent_speed` is joined, and
    `leader_agent_index` is shifted. You may add an axis too, such as `edge_ptr = [0, number_of_edges]`.

    Args:
        samples: dicts with the same keys, or any nesting of dicts, tuples and lists.
        numpy: returns NumPy arrays even if torch is installed.
    """
    samples = list(samples)
    if not samples:
        raise ValueError("there are no samples to collate; give at least one")
    return _collated(samples, "the sample", _Output(None if numpy else find_torch(), np.empty))


def collate_arrays(samples: Sequence[Any], empty: Callable[..., NDArray[Any]] = np.empty) -> Any:
    """Like `collate` with NumPy's arrays. `empty(shape, dtype)` provides their memory, unless they are tiny."""
    return _collated(list(samples), "the sample", _Output(None, empty))


def _collated(values: list[Any], name: str, out: _Output) -> Any:
    first = values[0]
    if isinstance(first, Mapping):
        return _collated_dicts(values, name, out)
    if isinstance(first, (np.ndarray, np.generic, int, float)) or _is_tensor(first):
        return out.delivered(_stacked(values, name, (), out))
    if isinstance(first, (tuple, list)):
        if len({len(value) for value in values}) > 1:
            raise ValueError(f"{name} differs in length between samples; pad it, or make it an array on a ragged axis")
        parts = [_collated(list(part), f"item {i} of {name}", out) for i, part in enumerate(zip(*values))]
        return type(first)(*parts) if hasattr(first, "_fields") else parts
    return values


def _collated_dicts(samples: list[Any], owner: str, out: _Output) -> dict[Any, Any]:
    names = samples[0].keys()
    for sample in samples:
        if not isinstance(sample, Mapping) or sample.keys() != names:
            odd = sorted(map(str, names ^ sample.keys()))[0] if isinstance(sample, Mapping) else "a dict"
            raise ValueError(f"only some of a batch's samples have {odd} in {owner}; give all the same keys")
    ptrs = [name for name in names if isinstance(name, str) and name.endswith(_PTR)]
    starts = {name.removesuffix(_PTR): _starts([sample[name] for sample in samples], name) for name in ptrs}
    declared = _declared_keys(starts)
    batch = {}
    for name in names:
        values = [sample[name] for sample in samples]
        key = declared.get(name) or _key_by_name(name, values[0], starts)
        if name in ptrs:
            batch[name] = out.delivered(starts[name.removesuffix(_PTR)])
        elif key.rows in starts or key.indexes in starts:
            batch[name] = out.delivered(_on_axes(values, name, key, starts, out))
        elif isinstance(values[0], np.ndarray):
            batch[name] = out.delivered(_stacked(values, name, starts, out))
        else:
            batch[name] = _collated(values, str(name), out)
        if key.text_length and isinstance(text := batch[name], np.ndarray) and text.dtype.kind == "U":
            batch[name] = text.astype(np.promote_types(text.dtype, f"U{key.text_length}"), copy=False)
    return batch


def _declared_keys(axes: Iterable[str]) -> dict[str, _Key]:
    """One key may be ragged in one config and padded in another, so the config with the most of these axes decides."""
    present = set(axes)
    if present.difference(*list(_declared)):
        _remember_built_in_keys()
    best = min(list(_declared), key=lambda known: (-len(known & present), len(known)), default=frozenset())
    return _declared.get(best, {})


def _key_by_name(name: Any, value: Any, axes: Iterable[str]) -> _Key:
    if not isinstance(name, str) or isinstance(value, Mapping):
        return _Key()
    indexes = max((axis for axis in axes if f"_{name}".endswith(f"_{axis}_index")), key=len, default="")
    rest = name.removesuffix(f"{indexes}_index") if indexes else name
    has_rows = isinstance(value, (list, tuple)) or np.ndim(value) > 0
    return _Key(max((axis for axis in axes if has_rows and rest.startswith(f"{axis}_")), key=len, default=""), indexes)


def _starts(ptrs: list[Any], name: str) -> NDArray[np.int64]:
    for ptr in map(np.asarray, ptrs):
        if ptr.shape != (2,) or ptr.dtype.kind not in "iu" or ptr[0] != 0 or ptr[1] < 0:
            raise ValueError(
                f"a sample's {name} is {np.array2string(ptr, threshold=6)}, and a key that ends in _ptr declares a "
                "ragged axis; give [0, the number of rows], or rename the key"
            )
    return np.cumsum([0, *(int(ptr[1]) for ptr in ptrs)], dtype=np.int64)


def _on_axes(values: list[Any], name: str, key: _Key, starts: Mapping[str, NDArray[np.int64]], out: _Output) -> Any:
    arrays = [value if _is_tensor(value) and not key.indexes else np.asarray(value) for value in values]
    if key.indexes:
        if key.indexes not in starts:
            raise ValueError(f"{name} holds rows of the axis {key.indexes}; keep {key.indexes}_ptr in the samples")
        bounds = starts[key.indexes].tolist()
        arrays = [_shifted(array, name, key.indexes, *span) for array, span in zip(arrays, zip(bounds, bounds[1:]))]
    if key.rows not in starts:
        return _stacked(arrays, name, starts, out)
    along = -1 if key.is_ragged_last else 0
    for array, length in zip(arrays, np.diff(starts[key.rows]).tolist()):
        if array.ndim == 0 or array.shape[along] != length:
            raise ValueError(
                f"{name} has the shape {tuple(array.shape)} in a sample whose {key.rows}_ptr says {length} rows; give "
                f"all keys of that axis as many rows as {key.rows}_ptr says, or rename a key that is not of that axis"
            )
    # NumPy makes an empty list float64 and flat, which must not decide a batch's dtype.
    filled = [array for array in arrays if array.shape[along] > 0] or arrays[:1]
    if len(shapes := {tuple(array.shape[:-1] if along else array.shape[1:]) for array in filled}) > 1:
        raise ValueError(f"the rows of {name} have the shapes {min(shapes)} and {max(shapes)}; pad them to one shape")
    return out.joined(filled, along)


def _shifted(indices: NDArray[Any], name: str, axis: str, first: int, end: int) -> NDArray[np.int64]:
    if indices.size > 0 and (indices.dtype.kind not in "iu" or indices.max() >= end - first):
        raise ValueError(
            f"{name} has {indices.max()} as {indices.dtype}, and its sample has {end - first} rows of the axis {axis}; "
            "give whole numbers that count within the sample, or -1 for none"
        )
    wide = indices.astype(np.int64, copy=False)
    return np.where(wide < 0, wide, wide + first)


def _stacked(values: list[Any], name: str, axes: Iterable[str], out: _Output) -> Any:
    if len(shapes := {tuple(getattr(value, "shape", ())) for value in values}) > 1:
        named = " or ".join(f"{axis}_{name}" for axis in axes)
        fix = f"name it {named} if it has a row for each of those" if named else "keep its AXIS_ptr key if it is ragged"
        raise ValueError(f"{name} has the shapes {min(shapes)} and {max(shapes)} in one batch; {fix}, or pad it")
    if shapes == {()} and not _is_tensor(values[0]):
        return np.array(values)
    return out.joined([value[None] for value in values], 0)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
