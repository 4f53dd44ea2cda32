"""Rollout."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import as_choice, as_count, as_index, as_source
from ._columns import as_array, as_classes, as_column, count_rows
from ._data.wrappers import unwrap
from ._loading.delivery import Delivery, as_device_name, as_image_dtype, as_keys, as_numpy_switch, gpu_of, gpus_for
from ._loading.ranks import count_ranks_on_host

_Self = TypeVar("_Self", bound="Rollout")


class Rollout:
    """Scenes in which you move the agents, and then render samples. The store is never modified.

    An *episode* is one scene, or a stretch of one, with its edits. You number episodes from 0 to 65,535, and several
    may show the same scene. Frames, and a sample's frame_index, count from the episode's start. A rollout
    has no current frame: every call takes frame numbers.

    Each argument in the plural has a value for each row of the call, or one value for all. Positions are world metres
    and yaws are radians. A call that raises has changed nothing, so the rollout can go on.

    Args:
        dataset: episodes lie within the scenes and frames that it selects. Its perturbation is ignored.
        numpy: returns NumPy arrays even if torch is installed.

    The other arguments are those of DataLoader. The renderers start with the first `draw`.
    """

    def __init__(
        self,
        dataset: Any,
        *,
        device: Any = None,
        image_dtype: Any = None,
        channels_last: bool = False,
        keys: Iterable[str] | None = None,
        renderer: Literal["auto", "cpu", "gl", "cuda"] = "auto",
        num_workers: int | None = None,
        launcher: str | os.PathLike[str] | None = None,
        numpy: bool = False,
        render_gpus: Iterable[int] = (),
    ) -> None:
        self.dataset = dataset
        gpu = gpu_of(as_device_name(device))
        options = _native.Options()
        options.image_dtype = as_image_dtype(image_dtype)
        numpy = as_numpy_switch(numpy, as_device_name(device), options.image_dtype.name)
        options.channels_last = bool(channels_last)
        options.keys = as_keys(keys)
        options.set_gpu(gpu)
        workers = 0 if num_workers is None else max(as_count("num_workers", num_workers), 1)
        gpus = [as_count("a number in render_gpus", number) for number in render_gpus]
        options.set_renderers(as_choice("renderer", renderer, _native.Renderer), workers, gpus_for(renderer, gpus, gpu))
        options.ranks_on_host = count_ranks_on_host()
        if launcher is not None:
            options.launcher = os.path.abspath(launcher)
        self._delivery = Delivery(gpu, numpy)
        self._native = _native.Rollout(unwrap(dataset), options)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Rollout in the scenes of {self.dataset!r}>"

    def __reduce__(self) -> Any:
        raise TypeError("a Rollout cannot be pickled or copied; make one in each process, from a pickled dataset")

    def close(self) -> None:
        """Ends the renderers and forgets the episodes. Batches stay valid."""
        self._native.close()

    @property
    def sources(self) -> int:
        """How many sources the dataset joins. Each numbers its own scenes."""
        return self._native.sources()

    def scene_lengths(self, source: int | None = None) -> NDArray[np.int64]:
        """The number of frames of each scene, selected or not. A join of different sources needs `source`."""
        return np.array(self._native.scene_lengths(as_source(source)), np.int64)

    def stretches(self) -> dict[str, NDArray[np.int64]]:
        """The source, scene, first_frame and end_frame of each run of frames that the dataset selects."""
        return self._native.stretches()

    def reset(
        self,
        episodes: ArrayLike,
        scenes: ArrayLike,
        first_frames: ArrayLike = 0,
        end_frames: ArrayLike | None = None,
        sources: ArrayLike | None = None,
        *,
        hide_past: bool = False,
    ) -> None:
        """Resets episodes to the recording. Each has the frames from `first_frames` up to `end_frames`.

        Samples see no later frame. They see the recorded past before the episode, unless you set `hide_past`.
        By default an episode ends where the selected frames do. A join of different sources needs `sources`.
        """
        sources = _native.unstated_source if sources is None else sources
        given = {"episodes": episodes, "scenes": scenes, "first_frames": first_frames, "sources": sources}
        columns = _whole_columns(**given, **({} if end_frames is None else {"end_frames": end_frames}))
        ends = None if end_frames is None else columns[4]
        self._native.reset(columns[0], columns[1], columns[2], columns[3], ends, bool(hide_past))

    def set_ego(self, episodes: ArrayLike, frames: ArrayLike, positions: ArrayLike, yaws: ArrayLike) -> None:
        """Moves the ego. Each row changes one frame."""
        self._edit(episodes, frames, -1, positions, yaws, None, None, None)

    def set_agents(
        self,
        episodes: ArrayLike,
        frames: ArrayLike,
        track_ids: ArrayLike,
        positions: ArrayLike,
        yaws: ArrayLike,
        extents: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
    ) -> None:
        """Moves agents. Each row changes one frame, and an agent that is absent from that frame appears in it.

        By default an agent's extent and class stay as in this frame, or else in the nearest that has it. Its
        probability stays too, but becomes 1 if the agent is new to the frame or changes its class.
        """
        if track_ids is None:
            raise TypeError("track_ids is None; give ids from agents(), or make new tracks with add_agents()")
        self._edit(episodes, frames, track_ids, positions, yaws, extents, classes, probabilities)

    def add_agents(
        self,
        episodes: ArrayLike,
        frames: ArrayLike,
        positions: ArrayLike,
        yaws: ArrayLike,
        extents: ArrayLike,
        classes: ArrayLike = "car",
    ) -> NDArray[np.int64]:
        """Adds a track for each row, and returns the ids. A track has only that frame until set_agents adds more."""
        return np.array(self._edit(episodes, frames, None, positions, yaws, extents, classes, None), np.int64)

    def remove_agents(
        self,
        episodes: ArrayLike,
        track_ids: ArrayLike,
        first_frames: ArrayLike = 0,
        end_frames: ArrayLike | None = None,
    ) -> None:
        """Takes these tracks out of the frames from the first up to the end, which by default is the episode's."""
        given = {"episodes": episodes, "track_ids": track_ids, "first_frames": first_frames}
        columns = _whole_columns(**given, **({} if end_frames is None else {"end_frames": end_frames}))
        self._native.remove_agents(columns[0], columns[1], columns[2], None if end_frames is None else columns[3])

    def keep_agents(self, episode: int, track_ids: ArrayLike) -> None:
        """Removes all other agents from every frame of one episode, and from the past that its samples see."""
        self._native.keep_agents(as_index("episode", episode), _whole_columns(track_ids=track_ids)[0])

    def ego(self, episodes: ArrayLike, frames: ArrayLike, recorded: bool = False) -> dict[str, NDArray[Any]]:
        """The ego's position, z, yaw, extent and timestamp. With `recorded`, edits are ignored."""
        columns = _whole_columns(episodes=episodes, frames=frames)
        return self._native.ego(columns[0], columns[1], bool(recorded))

    def agents(self, episodes: ArrayLike, frames: ArrayLike, recorded: bool = False) -> dict[str, NDArray[Any]]:
        """The track_id, position, yaw, extent, agent_class and probability of all other agents in these frames.

        The agents for the call's row i run from `starts[i]` up to `starts[i + 1]`. With `recorded`, edits are ignored.
        """
        columns = _whole_columns(episodes=episodes, frames=frames)
        return self._native.agents(columns[0], columns[1], bool(recorded))

    def draw(self, episodes: ArrayLike, frames: ArrayLike, track_ids: ArrayLike = -1) -> dict[str, Any]:
        """A batch with a sample for each row. The track id -1 is the ego."""
        columns = _whole_columns(episodes=episodes, frames=frames, track_ids=track_ids)
        return self._native.draw(columns[0], columns[1], columns[2], *self._delivery.native_arguments())

    def _edit(
        self,
        episodes: Any,
        frames: Any,
        track_ids: Any,
        positions: Any,
        yaws: Any,
        extents: Any,
        classes: Any,
        probabilities: Any,
    ) -> list[int]:
        places = {"episodes": episodes, "frames": frames, "track_ids": 0 if track_ids is None else track_ids}
        positions, yaws = as_array("positions", positions), as_array("yaws", yaws)
        # New agents have no track ids to count, so their positions may decide the number of rows.
        told_by_poses = {"positions": positions} if track_ids is None and positions.ndim == 2 else {}
        rows = count_rows(**places, **told_by_poses)
        episodes, frames, ids = (as_column(name, values, rows, np.int64) for name, values in places.items())
        try:
            poses = np.empty((rows, 3))
            poses[:, :2] = as_column("positions", positions, rows, np.float64, 2)
            poses[:, 2] = as_column("yaws", yaws, rows, np.float64)
            extents = None if extents is None else as_column("extents", extents, rows, np.float32, 3)
            classes = None if classes is None else as_classes(classes, rows)
            if probabilities is not None:
                probabilities = as_column("probabilities", probabilities, rows, np.float32)
        except (TypeError, ValueError) as error:
            if rows == 0:
                raise
            others = f" and {rows - 1} more" if rows > 1 else ""
            raise type(error)(f"{self._native.describe(int(episodes[0]), int(frames[0]))}{others}: {error}") from None
        return self._native.edit(
            episodes, frames, None if track_ids is None else ids, poses, extents, classes, probabilities
        )


def _whole_columns(**arguments: Any) -> list[NDArray[np.int64]]:
    arrays = {name: as_array(name, values) for name, values in arguments.items()}
    rows = count_rows(**arrays)
    return [as_column(name, array, rows, np.int64) for name, array in arrays.items()]
