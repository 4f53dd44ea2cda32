"""One simulated scene, in the form of l5kit's dataset of one scene."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._arguments import as_index
from .._data.datasets import Dataset
from ..data import AGENT_DTYPE, FRAME_DTYPE
from ._episodes import Array, Episodes, to_numpy


class RecordArrays(NamedTuple):
    """l5kit's record arrays. They are made from the store, so they are read-only."""

    frames: Array
    agents: Array
    tl_faces: Array


class SceneDataset:
    """A scene as it is simulated, or as it was recorded. Its frames count from the simulation's first."""

    def __init__(self, episodes: Episodes, episode: int, recorded: bool) -> None:
        self._episodes = episodes
        self._episode = episode
        self._recorded = recorded
        self._tables: tuple[int, RecordArrays] | None = None

    def __len__(self) -> int:
        return self._episodes.frames

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = as_index("index", index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no frame {index}: the simulation has {len(self)}")
        return self.get_frame(0, index % len(self))

    @property
    def cfg(self) -> Any:
        return self._source_dataset.cfg

    @property
    def rasterizer(self) -> Any:
        return self._source_dataset.rasterizer

    @property
    def _source_dataset(self) -> Dataset:
        part: Dataset = self._episodes.by_source[self._episodes.sources[self._episode]]
        return part

    @property
    def dataset(self) -> RecordArrays:
        edits = 0 if self._recorded else len(self._episodes.edits)
        if self._tables is None or self._tables[0] != edits:
            self._tables = edits, self._read_tables()
            for table in self._tables[1]:
                table.flags.writeable = False
        return self._tables[1]

    def get_frame(self, scene_index: int, state_index: int, track_id: int | None = None) -> dict[str, Any]:
        """The sample of the ego or of an agent. This dataset's only scene is number 0."""
        if scene_index != 0:
            raise IndexError(f"there is no scene {scene_index}: a simulated scene is a dataset of its own, so give 0")
        episodes, episode = self._episodes, self._episode
        if self._recorded:
            # The Rollout's next free episode shows the scene without the simulation's edits.
            first, spare = episodes.first_frames[episode], len(episodes.numbers)
            episodes.backend.begin(np.array([spare]), episodes.scene_ids[[episode]], first, first + len(self))
            if episode in episodes.kept_tracks:
                episodes.rollout.keep_agents(spare, episodes.kept_tracks[episode])
            episode = spare
        batch = episodes.rollout.draw([episode], state_index, -1 if track_id is None else track_id)
        return {key: to_numpy(values)[0] for key, values in batch.items()}

    def _ego(self) -> dict[str, Array]:
        return self._episodes.rollout.ego(self._episode, np.arange(len(self)), self._recorded)

    def _agents(self) -> dict[str, Array]:
        agents = self._episodes.rollout.agents(self._episode, np.arange(len(self)), self._recorded)
        kept = self._episodes.kept_tracks.get(self._episode)
        if not self._recorded or kept is None:
            return agents
        # In l5kit, disable_new_agents also applies to the recording.
        rows = np.flatnonzero(np.isin(agents["track_id"], kept))
        starts = np.searchsorted(rows, agents.pop("starts"))
        return {"starts": starts, **{key: column[rows] for key, column in agents.items()}}

    def _read_tables(self) -> RecordArrays:
        ego, agents = self._ego(), self._agents()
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
        rows["label_probabilities"][np.arange(len(rows)), agents["agent_class"]] = agents["probability"]
        episodes = self._episodes
        recording = episodes.backend.recording(int(episodes.scene_ids[self._episode]))
        steps = np.arange(len(self)).repeat(np.diff(agents["starts"]))
        unmoved = np.flatnonzero(~self._are_moved(agents))
        if not episodes.follows_l5kit[self._episode]:  # l5kit gives 0 for an agent that a model moved.
            rows["velocity"] = np.nan
        first = int(episodes.first_frames[self._episode])
        rows["label_probabilities"][unmoved, agents["agent_class"][unmoved]] = 1
        recording.fill_in(rows, unmoved, first + steps[unmoved])
        faces, starts = recording.faces(first, first + len(self))
        frames["traffic_light_faces_index_interval"] = np.column_stack([starts[:-1], starts[1:]])
        return RecordArrays(frames, rows, faces)

    def _are_moved(self, agents: dict[str, Array]) -> Array:
        moved = np.zeros(len(agents["track_id"]), bool)
        for step, pairs in () if self._recorded else self._episodes.moved.items():
            rows = slice(*agents["starts"][step : step + 2])
            moved[rows] = np.isin(agents["track_id"][rows], [track for of, track in pairs if of == self._episode])
        return moved
