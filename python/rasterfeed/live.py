"""Samples of poses that are in no dataset, made in the caller's process."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import as_count, as_index, as_indices
from ._columns import as_array, as_classes, as_column
from ._data.reader import samples_in
from ._data.recipe import config_json
from ._data.wrappers import unwrap
from ._loading.delivery import as_image_dtype, as_keys
from ._logs.maps import encode_map
from ._logs.scene import Lane, Shape
from .configs import load_config_data

__all__ = ["EGO", "Frame", "LiveSampler"]

EGO = -1
"""The recording vehicle's track id."""

_COLOURS = ("none", "green", "yellow", "red")


class Frame:
    """What a car or a simulator knows at one time. It copies its arguments, so keep it for as long as samples see it.

    Args:
        track_ids: (N,) whole numbers, which stay the same from frame to frame. The recording vehicle is -1.
        positions: (N, 2), the boxes' centres in world metres.
        yaws: (N,), in radians, anticlockwise from the x axis.
        extents: (N, 3), length, width and height in metres. Zeros give the recording vehicle the size of Lyft's.
        classes: l5kit's labels, as lower-case names or as numbers. Here and above, one value may stand for all.
        probabilities: an agent is drawn only if this is above filter_agents_threshold.
        velocities: (N, 2), as measured. Only some layers and keys read them.
        lights: "green", "yellow", "red" or "none" for each lane id. For Lyft's map, list the ids of the lit faces.
        timestamp: a sample's `timestamp`.
        ego_z: the recording vehicle's height in the world. Only the photograph depends on it.
    """

    def __init__(
        self,
        track_ids: ArrayLike,
        positions: ArrayLike,
        yaws: ArrayLike,
        extents: ArrayLike,
        classes: ArrayLike = "car",
        *,
        probabilities: ArrayLike = 1,
        velocities: ArrayLike = (np.nan, np.nan),
        lights: Mapping[Any, str] | Iterable[str] = (),
        timestamp: int = 0,
        ego_z: float = 0,
    ) -> None:
        rows = as_array("track_ids", track_ids).size
        if isinstance(lights, str):
            raise TypeError(f"lights is {lights!r}; give a dict from lane ids to colours, or a list of face ids")
        colours = lights if isinstance(lights, Mapping) else dict.fromkeys(lights, "lit")
        for lane, colour in colours.items():
            if isinstance(lights, Mapping) and colour not in _COLOURS:
                raise ValueError(f"the light of lane {lane} is {colour!r}; choose from {', '.join(_COLOURS)}")
        self._native = _native.LiveFrame.of(
            as_column("track_ids", track_ids, rows, np.int64),
            as_column("positions", positions, rows, np.float64, 2),
            as_column("yaws", yaws, rows, np.float64),
            as_column("extents", extents, rows, np.float32, 3),
            as_classes(classes, rows),
            as_column("probabilities", probabilities, rows, np.float32),
            as_column("velocities", velocities, rows, np.float32, 2),
            [str(lane) for lane in colours],
            [(*_COLOURS, "lit").index(colour) for colour in colours.values()],
            as_count("timestamp", timestamp, -(2**63), 2**63 - 1),
            float(ego_z),
        )


class LiveSampler:
    """Makes samples of live frames with the renderers' own code, so the same poses give the bytes that training saw.

    It starts no process to draw, and threads may share it.

    Args:
        dataset: gives the config and the map. For a map of your own, use `LiveSampler.on_map`.
        scene: whose map is taken, with `source` in a join. It is needed unless all have the same, as Lyft's do.

    The other arguments are those of DataLoader.
    """

    def __init__(
        self,
        dataset: Any,
        *,
        scene: int | None = None,
        source: int = 0,
        image_dtype: Any = None,
        channels_last: bool = False,
        keys: Iterable[str] | None = None,
    ) -> None:
        place = None if scene is None else as_index("scene", scene), as_index("source", source)
        self._native = _native.LiveSampler(unwrap(dataset), _options(image_dtype, channels_last, keys, *place))

    @classmethod
    def on_map(
        cls,
        cfg: Mapping[str, Any] | str | os.PathLike[str],
        lanes: Sequence[Lane] = (),
        shapes: Sequence[Shape] = (),
        *,
        image_dtype: Any = None,
        channels_last: bool = False,
        keys: Iterable[str] | None = None,
    ) -> LiveSampler:
        """With a map as `rasterfeed.logs` takes it, but without `lights`. Samples are those of own logs on that map."""
        config = _native.parse_config(config_json(cfg if isinstance(cfg, Mapping) else load_config_data(cfg)), "config")
        encoded = encode_map(lanes, shapes)
        if encoded.lights:
            raise ValueError("a lane of the map has lights; leave them out, and give each Frame its own")
        sampler = cls.__new__(cls)
        sampler._native = _native.LiveSampler.on_encoded_map(
            config, encoded.features, _options(image_dtype, channels_last, keys)
        )
        return sampler

    def __repr__(self) -> str:
        return f"<LiveSampler that sees {self.frames_needed} frames>"

    def __reduce__(self) -> Any:
        raise TypeError("a LiveSampler cannot be pickled or copied; make one in each process")

    @property
    def frames_needed(self) -> int:
        """How many frames a sample can see. More do no harm, and fewer are like the start of a scene."""
        return self._native.frames_needed()

    def sample(self, frames: Iterable[Frame], track_id: int = EGO) -> dict[str, Any]:
        """One track's sample, as `dataset[i]` gives it. The frames are consecutive, and the last is the present.

        No future is known, so the targets are zeros, and are not available.
        """
        return samples_in(self._sample(frames, [as_index("track_id", track_id)]))[0]

    def batch(self, frames: Iterable[Frame], track_ids: ArrayLike = (EGO,)) -> dict[str, NDArray[Any]]:
        """The samples of several tracks, stacked."""
        return self._sample(frames, as_indices("track_ids", track_ids).tolist())

    def _sample(self, frames: Iterable[Frame], track_ids: list[int]) -> dict[str, NDArray[Any]]:
        held = list(frames) if isinstance(frames, Iterable) else [None]
        if not all(isinstance(frame, Frame) for frame in held):
            raise TypeError("frames must be a list of rasterfeed.live.Frame, with the present one last")
        return self._native.sample([frame._native for frame in held if frame is not None], track_ids)


def _options(
    image_dtype: Any, channels_last: bool, keys: Iterable[str] | None, scene: int | None = None, source: int = 0
) -> _native.LiveOptions:
    dtype = as_image_dtype(image_dtype)
    if dtype is _native.DType.bfloat16:
        raise ValueError("live samples are NumPy's arrays, which have no bfloat16; choose another image_dtype")
    return _native.LiveOptions(dtype, bool(channels_last), as_keys(keys), scene, source)
