"""Copies a batch and the model's output for it to the CPU, and checks them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._benchmark import Benchmark
from ._checks import as_array, as_finite_array, require_probabilities, require_shape

# Beyond this, float32 rounds a position by 4 mm or more. UTM coordinates lie beyond it, and no benchmark's do.
_MOST_FLOAT32_METRES = 65_536

# No road user is this far from its present position one step later.
_STEP_METRES = 100

# Rounding each probability to bfloat16 moves their sum by at most 2**-8.
_SUM_TOLERANCE_OF_16_BITS = 2**-7


def identity_keys(batch: Any, needed: Sequence[str] = ("world_from_agent",)) -> Mapping[str, Any]:
    """The dict that says which samples these are: the batch itself, or one within it, as a model's own layout has."""
    pending = [batch]
    for value in pending:
        # PyTorch Geometric's batches are no dicts, but give one.
        keys = value.to_dict() if hasattr(type(value), "to_dict") else value
        if isinstance(keys, Mapping):
            if all(key in keys for key in needed):
                return keys
            pending += keys.values()
        elif isinstance(keys, tuple) or value is batch and isinstance(keys, list):
            pending += keys
    if isinstance(batch, Mapping) or hasattr(type(batch), "to_dict"):
        raise _lacks('" with "'.join(needed))
    raise TypeError(f"batch is a {type(batch).__name__}; call add(batch, coords, confidences), with the loader's batch")


def poses_in(batch: Mapping[str, Any]) -> NDArray[np.float64]:
    """Each sample's world_from_agent."""
    given = key_of(batch, "world_from_agent")
    if _has_16_bits(given):
        raise ValueError(
            "world_from_agent was cast to 16 bits, which moves it by metres; keep it as the loader gave it, "
            'and under Lightning use precision="bf16-mixed"'
        )
    matrices = as_finite_array("world_from_agent", on_host("world_from_agent", given))
    if matrices.shape[1:] != (3, 3):
        raise ValueError(f"world_from_agent has shape {matrices.shape}; pass a whole batch, with (batch, 3, 3)")
    if "float32" in _type_name(given) and (abs(matrices) >= _MOST_FLOAT32_METRES).any():
        raise ValueError(
            "world_from_agent was cast to float32, which is too coarse this far from the world's origin; give the "
            "batch as the loader gave it, before it went to JAX or through .float()"
        )
    return matrices.astype(np.float64)


def ids_in(batch: Mapping[str, Any], key: str, size: int) -> NDArray[np.int64]:
    ids = on_host(key, key_of(batch, key))
    if ids.dtype.kind not in "iu":
        raise ValueError(f"{key} has dtype {ids.dtype}; keep it as the loader gave it")
    require_shape(key, ids, (size,), "(batch,)")
    return ids.astype(np.int64)


def checked_coords(coords: Any, poses: NDArray[Any], has_confidences: bool) -> NDArray[Any]:
    """Returns the coordinates as (batch, modes, steps, 2)."""
    points, size = as_finite_array("coords", on_host("coords", coords)), len(poses)
    if points.ndim not in (3, 4) or len(points) != size or points.shape[-1] != 2 or 0 in points.shape[1:]:
        raise ValueError(
            f"coords has shape {points.shape}; pass the subjects' (batch, modes, steps, 2), for a batch of {size}, or "
            "to predict each agent row, use a SceneDataset whose subjects is scene"
        )
    points = points if points.ndim == 4 else points[:, np.newaxis]
    modes = points.shape[1]
    if modes > 1 and not has_confidences:
        raise ValueError(f"coords has {modes} modes; pass confidences too, of shape {points.shape[:2]}")
    _refuse_world_coordinates(points[:, 0, 0], poses[:, :2, 2])
    return points


def checked_confidences(benchmarks: Sequence[Benchmark], confidences: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    for benchmark in benchmarks:
        if benchmark.most_modes is not None and shape[1] > benchmark.most_modes:
            raise ValueError(
                f"coords has {shape[1]} modes; pass (batch, modes, steps, 2) with your best {benchmark.most_modes} "
                "modes or fewer, or pass official=False to Predictions for the usual metrics"
            )
    if confidences is None:
        return np.ones(shape)
    weights = as_finite_array("confidences", on_host("confidences", confidences)).astype(np.float64)
    require_shape("confidences", weights, shape, "(batch, modes)")
    if any(benchmark.needs_probabilities for benchmark in benchmarks):
        totals = weights.sum(axis=1, keepdims=True)
        if _has_16_bits(confidences) and (abs(totals - 1) <= _SUM_TOLERANCE_OF_16_BITS).all():
            weights /= totals
        require_probabilities("confidences", weights)
    elif ((weights < 0) | (weights > 1e30)).any():
        raise ValueError("confidences has a negative or huge value, as logits do; apply a softmax over the modes")
    return weights


def _refuse_world_coordinates(first_points: NDArray[Any], world_positions: NDArray[Any]) -> None:
    """World coordinates would be transformed twice, and a test split has no score that would reveal it."""
    is_telling = np.hypot(*world_positions.T) > 5 * _STEP_METRES
    gaps = np.hypot(*(first_points - world_positions)[is_telling].T)
    if is_telling.any() and (gaps < _STEP_METRES).all():
        raise ValueError(
            "coords starts at the subjects' positions in the world; give it in each sample's own frame, like "
            'target_positions, such as with transform_points(coords, batch["agent_from_world"])'
        )


def _type_name(values: Any) -> str:
    return str(getattr(values, "dtype", ""))


def _has_16_bits(values: Any) -> bool:
    """Whether it is float16 or bfloat16, in NumPy, torch or JAX."""
    return "float16" in _type_name(values)


def on_host(name: str, values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):  # NumPy has no bfloat16.
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    array = as_array(name, values)
    return array.astype(np.float64) if array.dtype.name == "bfloat16" else array


def key_of(batch: Mapping[str, Any], key: str) -> Any:
    if key not in batch:
        raise _lacks(key)
    return batch[key]


def _lacks(key: str) -> ValueError:
    fix = "name it among the keys of the DataLoader, and pass it on in any function of your own"
    if key == "source":
        fix += ", and for torch's own loader, join sources by a list of paths and not by a ConcatDataset"
    return ValueError(f'the batch lacks "{key}"; {fix}')
