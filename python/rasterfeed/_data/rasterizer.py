"""What l5kit's users ask of `dataset.rasterizer`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native

_FADE = 0.85


class Rasterizer:
    """Describes and shows a dataset's images. It draws none."""

    def __init__(self, config: _native.Config, channels: int) -> None:
        kind = config.map_type
        self._channels = channels
        has_boxes = kind not in (
            _native.MapType.semantic_debug,
            _native.MapType.satellite_debug,
            _native.MapType.stub_debug,
        )
        self._box_steps = (len(config.history_box_frames) or config.history_num_frames + 1) if has_boxes else 0
        self._box_channels = self._box_steps * (config.box_groups + 1)
        self._ends_in_colour = kind == _native.MapType.py_sem_sat or config.last_layer_channels == 3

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
        image, ground = image[..., : self._box_channels], image[..., self._box_channels :]
        if ground.size > 0:
            colours = ground[..., -3:] if self._ends_in_colour else ground.max(axis=-1, keepdims=True)
            picture[:] = colours if colours.dtype == np.uint8 else colours * 255
        if self._box_steps > 0:
            groups: Any = (image > 0).reshape(*image.shape[:2], -1, self._box_steps)
            light = _trails(groups[:, :, :-1].any(axis=2), agent_color) + _trails(groups[:, :, -1], ego_color)
            boxes = (light.clip(0, 1) * 255).astype(np.uint8)
            np.copyto(picture, boxes, where=boxes.any(axis=-1, keepdims=True))
        return picture


def _trails(covered: NDArray[Any], colour: Sequence[float]) -> NDArray[np.float32]:
    """Each pixel takes the shade of the first step that covers it."""
    factors = np.full((covered.shape[-1], 3), _FADE, np.float32)
    factors[0] = colour
    shades: NDArray[np.float32] = factors.cumprod(axis=0)[covered.argmax(axis=-1)] * covered.any(-1, keepdims=True)
    return shades
