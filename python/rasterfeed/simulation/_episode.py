"""One episode, in the form of l5kit's dataset of one scene."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._arguments import as_index
from ..data import AGENT_DTYPE, FRAME_DTYPE
from ._arrays import Array
from ._recording import fill_in_recorded, recorded_faces
from ._scenes import Scenes


class RecordArrays(NamedTuple):
    """l5kit's record arrays. They are made from the store, so they are read-only."""

    frames: Array
    agents: Array
    tl_faces: Array


class SceneDataset:
    """A scene as it is simulated, or as it was recorded. Its frames count from the simulation's first.

    The agent with `track_id` takes the ego's place, so that metrics and animations serve every agent.
    """

    def __init__(self, scenes: Scenes, episode: _native.Episode, track_id: int = -1) -> None:
        self._scenes, self._track_id, self._saved = scenes, track_id, b""
        self._episode = episode
        self._tables: tuple[bytes, RecordArrays] | None = None

    def __getstate__(self) -> dict[str, Any]:
        saved = self._episode.save() if "_episode" in vars(self) else self._saved
        return {"_scenes": self._scenes, "_track_id": self._track_id, "_saved": saved, "_tables": None}

    @cached_property
    def _episode(self) -> _native.Episode:
        with self._scenes.viewer_lock:
            return self._scenes.viewer._native.restore(self._saved)

    def __len__(self) -> int:
        return self._episode.frames

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = as_index("index", index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no frame {index}: the simulation has {len(self)}")
        return self.get_frame(0, index % len(self))

    @property
    def cfg(self) -> Any:
        return self._scenes.by_source[self._episode.source].cfg

    @property
    def rasterizer(self) -> Any:
        return self._scenes.by_source[self._episode.source].rasterizer

    @property
    def dataset(self) -> RecordArrays:
        edits = self._episode.save()
        if self._tables is None or self._tables[0] != edits:
            self._tables = edits, self._read_tables()
            for table in self._tables[1]:
                table.flags.writeable = False
        return self._tables[1]

    def get_frame(self, scene_index: int, state_index: int, track_id: int | None = None) -> dict[str, Any]:
        """The sample of the ego or of an agent. This dataset's only scene is number 0."""
        if scene_index != 0:
            raise IndexError(f"there is no scene {scene_index}: a simulated scene is a dataset of its own, so give 0")
        with self._scenes.viewer_lock:
            self._scenes.viewer._native.set_episodes([self._episode])
            batch = self._scenes.viewer.draw([0], state_index, self._track_id if track_id is None else track_id)
        return {key: values[0] for key, values in batch.items()}

    @property
    def _threshold(self) -> float:
        return self._scenes.configs[self._episode.source].filter_agents_threshold

    def _ego(self) -> dict[str, Array]:
        return self._episode.states(self._track_id)

    def _agents(self) -> dict[str, Array]:
        return self._episode.others(self._track_id)

    def _test_rule(self, rule: str, poses: Array) -> dict[str, Array]:
        """The rule's "value" for these poses in the first frames, and for collisions the "track_id" that is hit."""
        return self._episode.test_rule(rule, self._track_id, np.ascontiguousarray(poses, float))

    def _read_tables(self) -> RecordArrays:
        ego, agents, episode = self._ego(), self._agents(), self._episode
        frames = np.zeros(len(self), FRAME_DTYPE)
        frames["timestamp"] = ego["timestamp"]
        frames["agent_index_interval"] = np.column_stack([agents["starts"][:-1], agents["starts"][1:]])
        frames["ego_translation"] = np.column_stack([ego["position"], ego["z"]])
        rotations = frames["ego_rotation"]
        rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(ego["yaw"])
        rotations[:, 1, 0] = np.sin(ego["yaw"])
        rotations[:, 0, 1] = -rotations[:, 1, 0]
        rotations[:, 2, 2] = 1

        rows = np.zeros(len(agents["yaw"]), AGENT_DTYPE)
        for field, key in {"centroid": "position", "extent": "extent", "yaw": "yaw", "track_id": "track_id"}.items():
            rows[field] = agents[key]
        probabilities = np.where(agents["is_moved"], agents["probability"], 1)
        rows["label_probabilities"][np.arange(len(rows)), agents["agent_class"]] = probabilities
        if not self._scenes.follows_l5kit[episode.source]:  # l5kit gives 0 for an agent that a model moved.
            rows["velocity"] = np.nan
        tables, first = self._scenes.tables(episode.source), episode.first_frame
        steps = np.arange(len(self)).repeat(np.diff(agents["starts"]))
        unmoved = np.flatnonzero(~agents["is_moved"] & (agents["track_id"] != -1))
        fill_in_recorded(tables, episode.scene, rows, unmoved, first + steps[unmoved])
        faces, starts = recorded_faces(tables, episode.scene, np.arange(first, first + len(self) + 1))
        frames["traffic_light_faces_index_interval"] = np.column_stack([starts[:-1], starts[1:]])
        return RecordArrays(frames, rows, faces)
