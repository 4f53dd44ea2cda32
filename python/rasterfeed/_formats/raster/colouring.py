"""Turns an image's channels into a picture for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FADE = 0.85
_LAYER_OPACITY = 0.85  # What lies under a one-channel layer still shows a little.
_OPACITY_ON_SATELLITE = 0.55


class LayerLook(NamedTuple):
    """How one of the config's `layers` is shown. common/config/layer_looks.h explains the fields."""

    first_channel: int
    channels: int
    background: tuple[int, ...]
    tint: tuple[int, ...]
    covers_boxes: bool


def as_array(image: Any) -> NDArray[Any]:
    """NumPy cannot take a torch tensor that is on a GPU, needs a gradient or is of bfloat16."""
    if hasattr(image, "detach"):
        image = image.detach().cpu()
        if image.is_floating_point() and image.element_size() < 4:
            return _rounded_bytes(image.float().numpy())
    array = np.asarray(image)
    # JAX's bfloat16 is of NumPy's kind "V".
    if array.dtype == np.float16 or array.dtype.name == "bfloat16":
        return _rounded_bytes(array.astype(np.float32))
    if array.dtype.kind not in "buif":
        raise TypeError(f"the image has dtype {array.dtype}; give floats from 0 to 1, or integers from 0 to 255")
    return array


def _rounded_bytes(shares: NDArray[Any]) -> NDArray[np.uint8]:
    """16-bit floats can lie well below k / 255, so they are rounded and not truncated."""
    return as_bytes(np.rint(np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8))


def as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Floats and bools run from 0 to 1, and integers from 0 to 255. As in l5kit, fractions are truncated."""
    scaled = values if values.dtype.kind in "ui" else np.nan_to_num(values * np.float32(255))
    picture: NDArray[np.uint8] = scaled.astype(np.float64).clip(0, 255).astype(np.uint8)
    return picture


def paint_layers(
    picture: NDArray[np.uint8], image: NDArray[Any], looks: Sequence[LayerLook], *, on_satellite: bool = False
) -> None:
    """A pixel is as opaque as it is different from its layer's background, so antialiased edges blend in."""
    for look in looks:
        background = np.array(look.background[: look.channels])
        change = as_bytes(image[..., look.first_channel : look.first_channel + look.channels]) - background
        room = np.maximum(np.where(change > 0, 255 - background, background), 1)
        cover = (np.abs(change) / room).max(axis=-1, keepdims=True)
        if look.channels == 3:
            colour = background + change / np.maximum(cover, 1e-9)
        else:
            colour, cover = np.array(look.tint), cover * _LAYER_OPACITY
        cover *= _OPACITY_ON_SATELLITE if on_satellite else 1
        picture[:] = np.rint(picture * (1 - cover) + colour * cover)


def paint_boxes(
    picture: NDArray[np.uint8],
    others: NDArray[Any],
    subject: NDArray[Any],
    agent_color: Sequence[float],
    ego_color: Sequence[float],
) -> None:
    """Each group of other agents has a channel for each step, as the subject has."""
    groups: Any = (others > 0).reshape(*picture.shape[:2], -1, subject.shape[-1])
    light = _trails(groups.any(axis=2), agent_color) + _trails(subject > 0, ego_color)
    boxes = (light.clip(0, 1) * 255).astype(np.uint8)
    np.copyto(picture, boxes, where=boxes.any(axis=-1, keepdims=True))


def _trails(covered: NDArray[Any], colour: Sequence[float]) -> NDArray[np.float32]:
    """Each pixel takes the shade of the first step that covers it."""
    factors = np.full((covered.shape[-1], 3), _FADE, np.float32)
    factors[0] = colour
    shades: NDArray[np.float32] = factors.cumprod(axis=0)[covered.argmax(axis=-1)] * covered.any(-1, keepdims=True)
    return shades
