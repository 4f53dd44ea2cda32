"""What l5kit's users ask of `dataset.rasterizer`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native

_FADE = 0.85


class Rasterizer:
    """Tells the channels of a dataset's images, and turns one into a picture. Only renderers draw the images."""

    def __init__(self, layers: Sequence[_native.ImageLayer]) -> None:
        def channels_of(chosen: Iterable[_native.ImageLayer]) -> list[int]:
            return [layer.first_channel + offset for layer in chosen for offset in range(layer.channels)]

        ground = [layer for layer in layers if not layer.shows_boxes()]
        self._channels = len(channels_of(layers))
        self._others = channels_of(layer for layer in layers if layer.kind == _native.LayerKind.other_agents)
        self._subject = channels_of(layer for layer in layers if layer.kind == _native.LayerKind.subject)
        self._ends_in_colour = bool(ground) and ground[-1].channels == 3
        self._ground = channels_of(ground[-1:] if self._ends_in_colour else ground)

    def num_channels(self) -> int:
        return self._channels

    def to_rgb(
        self, in_im: ArrayLike, *, agent_color: Sequence[float] = (0, 0, 1), ego_color: Sequence[float] = (0, 1, 0)
    ) -> NDArray[np.uint8]:
        """From (height, width, channels) to a (height, width, 3) picture in which older boxes are darker.

        Under them lie the last three channels if those are a colour picture, and otherwise all layers in grey.
        """
        image = np.asarray(in_im)
        if image.ndim != 3 or image.shape[-1] != self._channels:
            raise ValueError(
                f"the image has shape {image.shape}; give (height, width, {self._channels}), "
                'such as sample["image"].transpose(1, 2, 0)'
            )
        picture = np.zeros((*image.shape[:2], 3), np.uint8)
        if self._ground:
            ground = image[..., self._ground]
            colours = ground if self._ends_in_colour else ground.max(axis=-1, keepdims=True)
            picture[:] = colours if colours.dtype == np.uint8 else colours * 255
        if self._subject:
            # Each group of other agents has a channel for each step, as the subject has.
            groups: Any = (image[..., self._others] > 0).reshape(*image.shape[:2], -1, len(self._subject))
            light = _trails(groups.any(axis=2), agent_color) + _trails(image[..., self._subject] > 0, ego_color)
            boxes = (light.clip(0, 1) * 255).astype(np.uint8)
            np.copyto(picture, boxes, where=boxes.any(axis=-1, keepdims=True))
        return picture


def _trails(covered: NDArray[Any], colour: Sequence[float]) -> NDArray[np.float32]:
    """Each pixel takes the shade of the first step that covers it."""
    factors = np.full((covered.shape[-1], 3), _FADE, np.float32)
    factors[0] = colour
    shades: NDArray[np.float32] = factors.cumprod(axis=0)[covered.argmax(axis=-1)] * covered.any(-1, keepdims=True)
    return shades
