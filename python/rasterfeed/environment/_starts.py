"""Chooses where episodes start. They use only frames that the dataset selects and in which the ego is recorded."""

from __future__ import annotations

import numpy as np

from ..simulation._backend import SimBackend, Stretches
from ..simulation._episodes import Array, poses_of

# An episode begins in frame 1, so that frame 0 gives the ego its speed. It needs one more frame to step into.
LEAST_FRAMES = 3


def recorded_poses(backend: SimBackend, scene_ids: Array, first: int, ends: Array) -> Array:
    """The ego's poses in these scenes, one scene after the other. This overwrites the backend's first episodes."""
    episodes = np.arange(len(scene_ids))
    backend.begin(episodes, scene_ids, first, ends)
    frames = np.concatenate([np.arange(end - first) for end in ends.tolist()])
    return poses_of(backend.rollout.ego(episodes.repeat(ends - first), frames))


class StartSampler:
    """Chooses scenes and first frames at random. Scenes are read on first use, since there may be very many.

    Args:
        backend: used to read scenes, which overwrites its episodes.
        stretches: where episodes may lie. Each is long enough for one.
        is_random: whether an episode begins anywhere in a stretch, or at the start of its scene's first stretch.
        frames: an episode's length, or None for a whole stretch.
    """

    def __init__(self, backend: SimBackend, stretches: Stretches, is_random: bool, frames: int | None) -> None:
        self._backend, self._is_random, self._frames = backend, is_random, frames
        self._stretches = stretches if is_random else stretches.first_of_each_scene()
        # A scene's stretches are the rows from its own entry up to the next scene's.
        self._first_rows = np.searchsorted(self._stretches.scene_ids, np.arange(len(backend.lengths) + 1))
        self.is_long_enough = np.diff(self._first_rows) > 0
        self._is_read, self._has_gaps, self._is_useless = np.zeros((3, len(backend.lengths)), bool)
        self._between_gaps: dict[int, Array] = {}  # For a scene with gaps, each possible episode's first and end frame.

    def scenes(self, random: np.random.Generator, candidates: Array, count: int) -> Array:
        scene_ids, rows = np.empty(count, np.int64), np.arange(count)
        while len(rows):
            scene_ids[rows] = random.choice(candidates, len(rows))
            self._read(scene_ids[rows])
            rows = rows[self._is_useless[scene_ids[rows]]]
            if len(rows) and self._is_useless[candidates].all():
                raise self._lacks_ego("no scene has")
        return scene_ids

    def frames(self, random: np.random.Generator, scene_ids: Array) -> tuple[Array, Array]:
        """The first and the end frame of an episode in each of these scenes, which are long enough."""
        self._read(scene_ids)
        if len(useless := scene_ids[self._is_useless[scene_ids]]):
            raise self._lacks_ego(f"scene {useless[0]} does not have")
        _, firsts, ends = self._stretches.take(self._first_rows[scene_ids])
        if self._frames is not None:
            firsts = random.integers(firsts, ends - self._frames, endpoint=True) if self._is_random else firsts
            ends = firsts + self._frames
        for row in np.flatnonzero(self._has_gaps[scene_ids]):
            firsts[row], ends[row] = random.choice(self._between_gaps[scene_ids[row]])
        return firsts, ends

    def _read(self, scene_ids: Array) -> None:
        unread = np.unique(scene_ids[~self._is_read[scene_ids]])
        if len(unread) == 0:
            return
        lengths = self._backend.lengths[unread]
        is_missing = np.isnan(recorded_poses(self._backend, unread, 0, lengths)).any(axis=1)
        for scene_id, missing in zip(unread.tolist(), np.split(is_missing, lengths.cumsum()[:-1])):
            rows = np.arange(*self._first_rows[scene_id : scene_id + 2])
            interpolated = self._backend.interpolated_frames(scene_id)
            if missing.any() or len(rows) > 1 or interpolated.any():
                stretches = self._stretches.take(rows)
                episodes = self._episodes_in(stretches, missing, interpolated)
                if len(episodes) == 0:  # The scene is too short to wait for a key frame.
                    episodes = self._episodes_in(stretches, missing, np.zeros_like(interpolated))
                self._between_gaps[scene_id] = episodes
                self._has_gaps[scene_id], self._is_useless[scene_id] = True, len(episodes) == 0
        self._is_read[unread] = True

    def _episodes_in(self, stretches: Stretches, is_missing: Array, is_interpolated: Array) -> Array:
        # The ego's first pose and speed are those of an episode's second frame. If that frame is interpolated, they
        # would leak the next key frame, and differ from what the first observation shows.
        possible = np.flatnonzero(~is_interpolated[1:])
        episodes = [np.empty((0, 2), np.int64)]
        for first, end in zip(stretches.firsts, stretches.ends):
            firsts = possible[(possible >= first) & (possible + (self._frames or LEAST_FRAMES) <= end)]
            firsts = firsts if self._is_random and self._frames is not None else firsts[:1]
            episodes.append(
                np.column_stack([firsts, np.full_like(firsts, end) if self._frames is None else firsts + self._frames])
            )
        found, missing_before = np.concatenate(episodes), np.append(0, is_missing.cumsum())
        return np.asarray(found[missing_before[found[:, 1]] == missing_before[found[:, 0]]])

    def _lacks_ego(self, who: str) -> ValueError:
        frames = "all frames" if self._frames is None else f"{self._frames} frames in a row"
        where = "" if self._is_random else " from start_frame_index on"
        return ValueError(f"{who} the ego in {frames}{where}; change start_frame_index or num_simulation_steps")
