"""The scenes under simulation, with their edits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._rollout import Rollout
from ._backend import SimBackend

Array = NDArray[Any]

_FLOAT32_METRES = 2**16  # Up to here, float32 is right to 2 mm. In UTM's coordinates it is off by up to half a metre.


def to_numpy(value: Any) -> Array:
    """A tensor from any device, or an array. The result may share its memory."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    return np.asarray(value)


def poses_of(ego: dict[str, Array]) -> Array:
    """The x, y and yaw of what Rollout.ego returned."""
    return np.column_stack([ego["position"], ego["yaw"]])


def as_scored(poses: Array, recorded: Array) -> Array:
    """l5kit scores poses in float32. Poses too far from the origin for float32 keep their precision."""
    is_far = (np.abs(recorded[:, :2]) > _FLOAT32_METRES).any(axis=1, keepdims=True)
    return np.where(is_far, poses, poses.astype(np.float32)) if is_far.any() else poses.astype(np.float32)


def wrapped(yaws: Array) -> Array:
    """l5kit keeps the ego's yaw as a rotation matrix, from which it comes back between -pi and pi."""
    with np.errstate(invalid="ignore"):  # The Rollout refuses what is not finite, and says where.
        return np.asarray(np.arctan2(np.sin(yaws), np.cos(yaws)))


class Episodes:
    """Scenes that are cut to the same length, with the edits made to them. Scene i of the list is episode i.

    A simulator reuses its backend for the next unroll, while this unroll's outputs live on. So the edits are also
    stored here. After release(), or in another process, they are replayed on a new backend when first needed.
    """

    def __init__(self, backend: SimBackend, scene_ids: Array, first_frames: Array, frames: int) -> None:
        self.dataset = backend.dataset
        self.scene_ids = scene_ids
        self.sources, self.scenes = backend.locate(scene_ids)
        self.numbers = np.arange(len(scene_ids))
        self.first_frames = first_frames
        self.frames = frames
        self.follows_l5kit = backend.follows_l5kit[self.sources]
        self.step_times = backend.step_times[self.sources]
        self.by_source = backend.by_source
        self.kept_tracks: dict[int, list[int]] = {}
        self.moved: dict[int, frozenset[tuple[int, int]]] = {}  # By frame, the episode and track id of edited rows.
        self.edits: list[tuple[str, tuple[Any, ...]]] = []
        self._backend: SimBackend | None = self._enter(backend)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_backend": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Episodes:
        """Shares the dataset, since Stable-Baselines3 copies every info and a copied dataset reopens its files."""
        twin = object.__new__(Episodes)
        twin.__dict__.update(self.__getstate__(), edits=list(self.edits), moved=dict(self.moved))
        return twin

    @property
    def backend(self) -> SimBackend:
        if self._backend is None:
            self._backend = self._enter(SimBackend(self.dataset, numpy=True))
        return self._backend

    @property
    def rollout(self) -> Rollout:
        return self.backend.rollout

    def release(self) -> None:
        self._backend = None

    def edit(self, method: str, *arguments: Any) -> None:
        """Calls a method of the Rollout and records the call, so the arguments must not be modified afterwards."""
        getattr(self.rollout, method)(*arguments)
        self.edits.append((method, arguments))

    def keep_only_cars_within(self, metres: float) -> None:
        """Removes all agents but the cars that are this near in the first frame."""
        self.kept_tracks = self.backend.tracks_of_cars_within(self.numbers, metres)
        for episode, tracks in self.kept_tracks.items():
            self.edit("keep_agents", episode, tracks)

    def set_agents(self, episodes: Array, frame: int, track_ids: Array, *columns: Array) -> None:
        self.edit("set_agents", episodes, frame, track_ids, *columns)
        self.moved[frame] = self.moved.get(frame, frozenset()).union(zip(episodes.tolist(), track_ids.tolist()))

    def _enter(self, backend: SimBackend) -> SimBackend:
        backend.begin(self.numbers, self.scene_ids, self.first_frames, self.first_frames + self.frames)
        for method, arguments in self.edits:
            getattr(backend.rollout, method)(*arguments)
        return backend
