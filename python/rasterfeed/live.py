"""Samples of poses that are in no dataset, made in the caller's process."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import as_count, as_index, as_indices, as_source
from ._columns import as_array, as_classes, as_column
from ._data.collate import collate, remember_keys
from ._data.datasets import MappedDataset
from ._data.wrappers import unwrap
from ._formats.scene import SceneDataset
from ._loading.delivery import as_image_dtype, as_keys
from ._logs.maps import encode_map, route_of
from ._logs.scene import Lane, Shape
from ._missing import is_missing, split_missing
from ._plain_config import config_json
from .configs import load_config_data

__all__ = ["EGO", "Frame", "LiveSampler"]

EGO = -1
"""The ego's track id."""

# The states of own logs, with the numbers of LightColour. The samples show an arrow or a flashing light by its colour.
_LIT = 4
_COLOURS = {
    **{"none": 0, "green": 1, "yellow": 2, "red": 3, "unknown": 5},
    **{"green_arrow": 1, "yellow_arrow": 2, "red_arrow": 3, "flashing_yellow": 2, "flashing_red": 3},
}


class Frame:
    """What a car or a simulator knows at one time. The arguments are copied, so reuse a Frame in later samples.

    An agent whose id, position, yaw, extent, class or probability is masked or missing is left out.

    Args:
        track_ids: (N,) whole numbers, which stay the same from frame to frame. The ego is -1.
        positions: (N, 2), or (N, 3) with z: the boxes' centres in world metres.
        yaws: (N,), in radians, anticlockwise from the x axis.
        extents: (N, 3), length, width and height in metres. Zeros give the ego the dataset's size, or
            on your own map the size of Lyft's ego.
        classes: l5kit's labels, as lower-case names or as numbers. Here and above, one value may stand for all.
        probabilities: an agent is drawn only if this is above filter_agents_threshold.
        velocities: (N, 2), as measured. Only some layers and keys read them.
        lights: a state for each lane id, as a `Signal` of own logs has them. For Lyft's map, list the lit faces' ids.
        timestamp: whole nanoseconds. Frames without one are taken to come at the rate that training saw. Scene
            samples on your own map need it.
        ego_z: the ego's z in the world frame. On Lyft's map, the satellite image and MTR's samples need it.
        attributes: for each attribute that the config names, (N,) numbers or bools, or one for all.
        routes: for a track id, the ids of the lanes that it is to use, as a `Track` of own logs has them. If samples
            show a route, the present frame must have one for each subject. An empty list means no route.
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
        timestamp: int | None = None,
        ego_z: float | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
        routes: Mapping[int, Sequence[str | int]] | None = None,
    ) -> None:
        columns = _FrameColumns(_split_argument("track_ids", track_ids)[0].size)
        has_z = _split_argument("positions", positions)[0].shape[-1:] == (3,)
        points = columns.measured("positions", positions, np.float64, 3 if has_z else 2, needed=2)
        ids = columns.required("track_ids", track_ids, np.int64)
        headings = columns.required("yaws", yaws, np.float64)
        sizes = columns.required("extents", extents, np.float32, 3)
        labels = columns.classes(classes)
        chances = columns.required("probabilities", probabilities, np.float32)
        measured = columns.measured("velocities", velocities, np.float32, 2)
        colours, valid = _colours_of(lights), columns.valid_rows
        self._native = _native.LiveFrame.of(
            valid(ids),
            valid(points[:, :2]),
            valid(headings),
            valid(sizes),
            valid(labels),
            valid(chances),
            valid(measured),
            list(colours),
            list(colours.values()),
            None if is_missing(timestamp) else as_count("timestamp", timestamp, -(2**63), 2**63 - 1),
            np.nan if ego_z is None or is_missing(ego_z) else float(ego_z),
            valid(points[:, 2]) if has_z else np.zeros(0),
        )
        if not isinstance(attributes, (Mapping, type(None))):
            raise TypeError(f"attributes is a {type(attributes).__name__}; give a dict from names to values")
        for name, values in (attributes or {}).items():
            column = valid(columns.attribute(f"attributes[{name!r}]", values))
            add = self._native.add_whole_attribute if column.dtype == np.int64 else self._native.add_real_attribute
            add(str(name), column)
        if not isinstance(routes, (Mapping, type(None))):
            raise TypeError(f"routes is a {type(routes).__name__}; give a dict from track ids to lists of lane ids")
        for track, lanes in (routes or {}).items():
            self._native.add_route(as_index("a track id in routes", track), route_of(f"routes[{track}]", lanes))


class _FrameColumns:
    """Builds a frame's columns, and marks as invalid each agent that lacks a required value."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._invalid: NDArray[np.bool_] | None = None

    def required(self, name: str, values: Any, dtype: Any, width: int | None = None) -> NDArray[Any]:
        return self.measured(name, values, dtype, width, needed=width or 1)

    def measured(self, name: str, values: Any, dtype: Any, width: int | None = None, needed: int = 0) -> NDArray[Any]:
        """The first `needed` values of each row are required. The others become NaN where they are missing."""
        array, missing = _split_argument(name, values)
        column = as_column(name, array, self._rows, dtype, width)
        if missing is not None:
            self._note(missing, column.shape, needed)
            if column.dtype.kind == "f":
                column[np.broadcast_to(missing, column.shape)] = np.nan
        return column

    def classes(self, values: Any) -> NDArray[np.int64]:
        array, missing = _split_argument("classes", values)
        if missing is None:
            return as_classes(array, self._rows)
        column = as_classes(np.where(missing, "car" if array.dtype.kind in "UO" else 0, array), self._rows)
        self._note(missing, column.shape, 1)
        return column

    def attribute(self, name: str, values: Any) -> NDArray[Any]:
        array, missing = _split_argument(name, values)
        array = array.astype(np.int64) if array.dtype == bool else array
        if missing is None and array.dtype.kind in "iu":
            return as_column(name, array, self._rows, np.int64)
        return self.measured(name, np.ma.array(array, mask=False if missing is None else missing), np.float64)

    def valid_rows(self, column: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(column if self._invalid is None else column[~self._invalid])

    def _note(self, missing: NDArray[np.bool_], shape: tuple[int, ...], needed: int) -> None:
        spread = np.broadcast_to(missing, shape)
        lacking = spread[:, :needed].sum(axis=1) > 0 if spread.ndim == 2 else spread & (needed > 0)
        self._invalid = lacking if self._invalid is None else self._invalid | lacking


def _split_argument(name: str, values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    try:
        return split_missing(as_array(name, values) if hasattr(values, "detach") else values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None


def _colours_of(lights: Mapping[Any, str] | Iterable[str]) -> dict[str, int]:
    if isinstance(lights, str):
        raise TypeError(f"lights is {lights!r}; give a dict from lane ids to colours, or a list of face ids")
    if not isinstance(lights, Mapping):
        return {str(face): _LIT for face in lights if not is_missing(face)}
    states = {str(lane): "unknown" if is_missing(state) else state for lane, state in lights.items()}
    for lane, state in states.items():
        if not isinstance(state, str) or state not in _COLOURS:
            raise ValueError(f"the light of lane {lane} is {state!r}; choose from {', '.join(_COLOURS)}")
    return {lane: _COLOURS[state] for lane, state in states.items()}


class LiveSampler:
    """Makes samples of live frames with the renderers' own code, so the same poses give the bytes that training saw.

    A sampler renders in the calling process, and is thread-safe.

    Args:
        dataset: supplies the config, the map, and any functions given to `dataset.map`. For a map of your own, use
            `LiveSampler.on_map`.
        scene: the scene whose map is used, with `source` in a join. Optional if all share one map, as Lyft's do.

    The other arguments are those of DataLoader.
    """

    def __init__(
        self,
        dataset: Any,
        *,
        scene: int | None = None,
        source: int | None = None,
        image_dtype: Any = None,
        channels_last: bool = False,
        keys: Iterable[str] | None = None,
    ) -> None:
        place = None if scene is None else as_index("scene", scene), as_source(source)
        self._steps: list[MappedDataset] = []
        while isinstance(dataset, MappedDataset) and type(dataset).__getitem__ is MappedDataset.__getitem__:
            self._steps.insert(0, dataset)
            dataset = dataset.dataset
        samples = unwrap(dataset)
        self._native = _native.LiveSampler(samples, _options(image_dtype, channels_last, keys, *place))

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
        """A sampler on your own map, in the form of `rasterfeed.logs` but without `lights`. Samples match own logs'.

        `cfg` is a config or a scene spec, such as `dataset.spec`.
        """
        sections = cfg if isinstance(cfg, Mapping) else load_config_data(cfg)
        if not any(_native.is_config_section(str(name)) for name in sections):
            sections = SceneDataset._amended(sections)
        config = _native.parse_config(config_json(sections), "config")
        encoded = encode_map(lanes, shapes)
        if encoded.lights:
            raise ValueError("a lane of the map has lights; leave them out, and give each Frame its own")
        sampler = cls.__new__(cls)
        sampler._native = _native.LiveSampler.on_encoded_map(
            config, encoded.features, _options(image_dtype, channels_last, keys)
        )
        sampler._steps = []
        remember_keys(config)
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
        """One track's sample, as `dataset[i]` returns it. The frames are consecutive, and the last is the present.

        No future is known, so the targets are zeros, and are marked unavailable.
        """
        sample = self._native.sample(_native_frames(frames), as_index("track_id", track_id))
        for step in self._steps:
            sample = step._applied_to(sample)
        return sample

    def batch(self, frames: Iterable[Frame], track_ids: ArrayLike = (EGO,)) -> dict[str, NDArray[Any]]:
        """The samples of several tracks, stacked."""
        tracks = as_indices("track_ids", track_ids).tolist()
        if not self._steps:
            return self._native.batch(_native_frames(frames), tracks)
        held = list(frames) if isinstance(frames, Iterable) else frames
        batch: dict[str, NDArray[Any]] = collate([self.sample(held, track) for track in tracks], numpy=True)
        return batch


def _native_frames(frames: Iterable[Frame]) -> list[_native.LiveFrame]:
    held = list(frames) if isinstance(frames, Iterable) else [None]
    if not all(isinstance(frame, Frame) for frame in held):
        raise TypeError("frames must be a list of rasterfeed.live.Frame, with the present one last")
    return [frame._native for frame in held if frame is not None]


def _options(
    image_dtype: Any, channels_last: bool, keys: Iterable[str] | None, scene: int | None = None, source: int = 0
) -> _native.LiveOptions:
    dtype = as_image_dtype(image_dtype)
    if dtype is _native.DType.bfloat16:
        raise ValueError("live samples are NumPy's arrays, which have no bfloat16; choose another image_dtype")
    return _native.LiveOptions(dtype, bool(channels_last), as_keys(keys), scene, source)
