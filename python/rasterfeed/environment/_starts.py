"""Where episodes may begin. A recording may lack its ego in some frames, and no episode may have such a frame."""

from __future__ import annotations

import numpy as np

from ..simulation._episodes import Array, poses_of
from ..simulation._stage import Stage


def recorded_poses(stage: Stage, scene_ids: Array, first: int, ends: Array) -> Array:
    """The ego's poses in these scenes, one scene after the other. It resets the Stage's first episodes."""
    episodes = np.arange(len(scene_ids))
    stage.begin(episodes, scene_ids, first, ends)
    frames = np.concatenate([np.arange(end - first) for end in ends.tolist()])
    return poses_of(stage.rollout.ego(episodes.repeat(ends - first), frames))


class Starts:
    """Draws scenes and first frames. A scene is read when it is first drawn, since a dataset may have very many.

    Args:
        stage: its episodes are reset at will.
        scene_ids: those to draw from. They are long enough.
        first: the frame at which all episodes begin, or None for a random one.
        frames: an episode's length, or None for the rest of the scene, which needs a `first`.
    """

    def __init__(self, stage: Stage, scene_ids: Array, first: int | None, frames: int | None) -> None:
        self._stage, self._scene_ids, self._first, self._frames = stage, scene_ids, first, frames
        self._is_read, self._has_gaps, self._is_useless = np.zeros((3, len(stage.lengths)), bool)
        self._between_gaps: dict[int, Array] = {}

    def scenes(self, random: np.random.Generator, count: int) -> Array:
        scene_ids, rows = np.empty(count, np.int64), np.arange(count)
        while len(rows):
            scene_ids[rows] = random.choice(self._scene_ids, len(rows))
            self._read(scene_ids[rows])
            rows = rows[self._is_useless[scene_ids[rows]]]
            if len(rows) and self._is_useless[self._scene_ids].all():
                raise self._lacks_ego("no scene has")
        return scene_ids

    def first_frames(self, random: np.random.Generator, scene_ids: Array) -> Array:
        self._read(scene_ids)
        for scene_id in scene_ids[self._is_useless[scene_ids]][:1]:
            raise self._lacks_ego(f"scene {scene_id} does not have")
        if self._first is not None or self._frames is None:
            return np.full(len(scene_ids), self._first)
        firsts: Array = random.integers(self._stage.lengths[scene_ids] - self._frames, endpoint=True)
        for row in np.flatnonzero(self._has_gaps[scene_ids]):
            firsts[row] = random.choice(self._between_gaps[scene_ids[row]])
        return firsts

    def _read(self, scene_ids: Array) -> None:
        unread = np.unique(scene_ids[~self._is_read[scene_ids]])
        if len(unread) == 0:
            return
        lengths = self._stage.lengths[unread]
        is_missing = np.isnan(recorded_poses(self._stage, unread, 0, lengths)).any(axis=1)
        for scene_id, missing in zip(unread.tolist(), np.split(is_missing, lengths.cumsum()[:-1])):
            if missing.any():
                firsts = self._between_gaps[scene_id] = self._firsts_between(missing)
                self._has_gaps[scene_id], self._is_useless[scene_id] = True, len(firsts) == 0
        self._is_read[unread] = True

    def _firsts_between(self, is_missing: Array) -> Array:
        missing_before = np.append(0, is_missing.cumsum())
        firsts = (
            np.arange(len(is_missing) - (self._frames or 0) + 1) if self._first is None else np.array([self._first])
        )
        ends = len(is_missing) if self._frames is None else firsts + self._frames
        return np.asarray(firsts[missing_before[ends] == missing_before[firsts]])

    def _lacks_ego(self, who: str) -> ValueError:
        frames = "all frames" if self._frames is None else f"{self._frames} frames in a row"
        where = "" if self._first is None else f" from frame {self._first} on"
        return ValueError(f"{who} the ego in {frames}{where}; change start_frame_index or num_simulation_steps")
