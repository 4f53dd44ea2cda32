"""`dataset.rasterizer`, with the methods of l5kit's rasterizers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _native
from ..._arguments import as_index, as_source
from ..._data.spec import DatasetSpec
from . import colouring
from .l5kit_records import active_faces, agent_bytes, frame_bytes


class Rasterizer:
    """Renders l5kit's record arrays with a dataset's config, and converts images to RGB pictures."""

    _live: tuple[object, _native.LiveSampler, _native.Config] | None = None

    def __init__(self, spec: DatasetSpec) -> None:
        def channels_of(chosen: Iterable[_native.ImageLayer]) -> list[int]:
            return [layer.first_channel + offset for layer in chosen for offset in range(layer.channels)]

        self._spec = spec
        config = spec.parse_config()
        layers = config.image_layers()
        ground = [layer for layer in layers if not layer.shows_boxes() and layer.kind != _native.LayerKind.configured]
        self._looks = tuple(colouring.LayerLook(*look) for look in config.layer_looks())
        self._channels = config.image_shape()[0]
        # An image may also have the channels of `goal_image`, or those and the ones of `target_image`.
        self._layer_ends = {self._channels, *(look.first_channel + look.channels for look in self._looks)}
        self._others = channels_of(layer for layer in layers if layer.kind == _native.LayerKind.other_agents)
        self._subject = channels_of(layer for layer in layers if layer.kind == _native.LayerKind.subject)
        self._ends_in_colour = bool(ground) and ground[-1].channels == 3
        self._ground = channels_of(ground[-1:] if self._ends_in_colour else ground)

    def __repr__(self) -> str:
        return f"<Rasterizer of {self._channels} channels>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_live": None}

    def rasterize(
        self,
        history_frames: NDArray[Any],
        history_agents: Sequence[NDArray[Any]],
        history_tl_faces: Sequence[NDArray[Any]],
        agent: Any = None,
        *,
        scene: int | None = None,
        source: int | None = None,
    ) -> NDArray[np.float32]:
        """A (height, width, channels) image of records of the types in rasterfeed.data, drawn in this process.

        The history begins with the present, and has an entry for each step back. The image is centred on `agent`, or
        else on the ego. `scene` and `source` select the map, as for rasterfeed.live.LiveSampler.
        """
        frames = frame_bytes("history_frames", history_frames)
        counts = np.size(history_frames), len(history_agents), len(history_tl_faces)
        if counts[0] != counts[1] or 0 in counts:
            raise ValueError(
                "got {} history_frames, {} history_agents and {} history_tl_faces; give one of each for each step, "
                "with the present first".format(*counts)
            )
        if agent is not None and np.size(agent) != 1:
            raise ValueError(f"agent has {np.size(agent)} rows; give one, or None for the ego")
        agents = [agent_bytes(f"history_agents[{step}]", rows) for step, rows in enumerate(history_agents)]
        faces = active_faces("history_tl_faces[0]", history_tl_faces[0])
        place, live = (None if scene is None else as_index("scene", scene), as_source(source)), self._live
        if live is None or live[0] != place:
            options = _native.LiveOptions(_native.DType.float32, False, ["image"], *place)
            self._live = live = place, _native.LiveSampler(self._spec.open(), options), self._spec.parse_config()
        _, sampler, config = live
        batch = sampler.rasterize(config, frames, agents, faces, None if agent is None else agent_bytes("agent", agent))
        image: NDArray[np.float32] = batch["image"][0].transpose(1, 2, 0)
        return image

    def num_channels(self) -> int:
        return self._channels

    def to_rgb(
        self, in_im: ArrayLike, *, agent_color: Sequence[float] = (0, 0, 1), ego_color: Sequence[float] = (0, 1, 0)
    ) -> NDArray[np.uint8]:
        """Converts (height, width, channels) to a (height, width, 3) picture in which older boxes are darker.

        They lie on the satellite image, or else the map. Each of the config's `layers` that has one channel gets a
        colour of its own. The image may be an array or a tensor, of floats from 0 to 1 or of integers from 0 to 255.
        To see the other layers too, append the channels of `goal_image` and then of `target_image` to those of `image`.
        """
        image = colouring.as_array(in_im)
        if image.ndim != 3 or image.shape[-1] < self._channels or image.shape[-1] not in self._layer_ends:
            raise ValueError(
                f"the image has shape {image.shape}; give (height, width, {self._channels}), "
                'such as sample["image"].transpose(1, 2, 0)'
            )
        picture = np.zeros((*image.shape[:2], 3), np.uint8)
        looks = [look for look in self._looks if look.first_channel < image.shape[-1]]
        has_satellite = bool(looks and self._ground)
        if self._ground:
            ground = colouring.as_bytes(image[..., self._ground])
            picture[:] = ground if self._ends_in_colour else ground.max(axis=-1, keepdims=True)
        elif looks and looks[0].channels == 3:
            picture[:] = looks[0].background
        under = [look for look in looks if not look.covers_boxes]
        colouring.paint_layers(picture, image, under, on_satellite=has_satellite)
        if self._subject:
            colouring.paint_boxes(picture, image[..., self._others], image[..., self._subject], agent_color, ego_color)
        colouring.paint_layers(picture, image, [look for look in looks if look.covers_boxes])
        return picture
