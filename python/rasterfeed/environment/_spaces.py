"""What a policy observes, and Gymnasium's spaces for it."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from .._formats.raster import IMAGE, IMAGE_KEYS
from ..simulation._arrays import Array
from ..simulation._scenes import Scenes


def rollout_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Without a device, observations are NumPy's arrays. Their images are then bytes, by which Gymnasium's wrappers
    and Stable-Baselines3 tell an image from other numbers."""
    options = {"numpy": options.get("device") is None, **options}
    if options["numpy"] and options.get("image_dtype") is None:
        options["image_dtype"] = "uint8"
    return options


def observed_keys(scenes: Scenes, asked: Sequence[str] | None, offered: Sequence[str]) -> dict[str, str]:
    """Maps each name in an observation to its key in a batch. By default they are chosen from the `offered` keys."""
    if asked is not None:
        if not (keys := [asked] if isinstance(asked, str) else list(asked)):
            raise ValueError(f"observation_keys is empty; choose from {', '.join(offered)}")
        return dict(zip(keys, keys))
    # A Gymnasium space cannot hold text. As in l5kit, a policy that has an image sees no other input.
    layouts = scenes.configs[0].key_layouts()
    roles = {key: scenes.ego_roles.get(key) for key in offered if key not in layouts or not layouts[key][3]}
    inputs = [IMAGE] if IMAGE in roles else [key for key in roles if roles[key] == "input"]
    # Policies keep a network for each key in a ModuleDict, which refuses the name of one of its attributes.
    taken = torch.nn.ModuleDict()
    return {key + "_" * hasattr(taken, key): key for key in [*inputs, *(key for key in roles if roles[key] == "goal")]}


def observations_of(batch: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    """Stable-Baselines3 cannot batch a Box of no dimensions, so a single number gets an axis."""
    return {name: batch[key] if batch[key].ndim > 1 else batch[key][:, None] for name, key in keys.items()}


def space_of(key: str, value: Array) -> spaces.Box:
    low, high = -math.inf, math.inf
    if value.dtype.kind in "iu":
        low, high = np.iinfo(value.dtype).min, np.iinfo(value.dtype).max
    elif key in IMAGE_KEYS or value.dtype.kind == "b":
        low, high = 0, 1
    return spaces.Box(low, high, value.shape, value.dtype)


def repeated(box: Any, count: int) -> Any:
    """Batches a Box with broadcast bounds. Gymnasium would copy them, which for 1,024 images takes 900 MB."""
    batch = copy.deepcopy(box)
    batch._shape = (count, *box.shape)
    for name in "low", "high", "bounded_below", "bounded_above":
        setattr(batch, name, np.broadcast_to(getattr(box, name), batch.shape))
    return batch
