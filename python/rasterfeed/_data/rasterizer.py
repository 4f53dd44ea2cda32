"""What l5kit's users ask of `dataset.rasterizer`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from . import colouring


class Rasterizer:
    """Tells the channels of a dataset's images, and turns one into a picture. Only renderers draw the images."""

    _looks: tuple[colouring.Look, ...] = ()  # Pickles of earlier releases lack it.

    def __init__(self, config: _native.Config) -> None:
        def channels_of(chosen: Iterable[_native.ImageLayer]) -> list[int]:
            return [layer.first_channel + offset for layer in chosen for offset in range(layer.channels)]

        layers = config.image_layers()
        ground = [layer for layer in layers if not layer.shows_boxes() and layer.kind != _native.LayerKind.configured]
        if looks := config.layer_looks():
            self._looks = tuple(colouring.Look(*look) for look in looks)
        self._channels = len(channels_of(layers))
        self._others = channels_of(layer for layer in layers if layer.kind == _native.LayerKind.other_agents)
        self._subject = channels_of(layer for layer in layers if layer.kind == _native.LayerKind.subject)
        self._ends_in_colour = bool(ground) and ground[-1].channels == 3
        self._ground = channels_of(ground[-1:] if self._ends_in_colour else ground)

    def num_channels(self) -> int:
        return self._channels

    def future_channels(self) -> list[int]:
        """The channels of layers that show the future. They are targets, so keep them out of a model's input."""
        futures = (look for look in self._looks if look.is_future)
        return sorted(look.first_channel + offset for look in futures for offset in range(look.channels))

    def to_rgb(
        self, in_im: ArrayLike, *, agent_color: Sequence[float] = (0, 0, 1), ego_color: Sequence[float] = (0, 1, 0)
    ) -> NDArray[np.uint8]:
        """From (height, width, channels) to a (height, width, 3) picture in which older boxes are darker.

        Under them lies the photograph, or else the map. Each of the config's `layers` that has one channel gets a
        colour of its own. The image may be an array or a tensor, of floats from 0 to 1 or of integers from 0 to 255.
        """
        image = colouring.as_array(in_im)
        if image.ndim != 3 or image.shape[-1] != self._channels:
            raise ValueError(
                f"the image has shape {image.shape}; give (height, width, {self._channels}), "
                'such as sample["image"].transpose(1, 2, 0)'
            )
        picture = np.zeros((*image.shape[:2], 3), np.uint8)
        has_photo = bool(self._looks and self._ground)
        if self._ground:
            ground = colouring.as_bytes(image[..., self._ground])
            picture[:] = ground if self._ends_in_colour else ground.max(axis=-1, keepdims=True)
        elif self._looks and self._looks[0].channels == 3:
            picture[:] = self._looks[0].background
        under = [look for look in self._looks if not look.covers_boxes]
        colouring.paint_layers(picture, image, under, on_photo=has_photo)
        if self._subject:
            colouring.paint_boxes(picture, image[..., self._others], image[..., self._subject], agent_color, ego_color)
        colouring.paint_layers(picture, image, [look for look in self._looks if look.covers_boxes])
        return picture
