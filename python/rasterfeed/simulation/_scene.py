"""One simulated scene, in the form of l5kit's dataset of one scene."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._arguments import as_index
from .._data.datasets import Dataset
from ..data import AGENT_DTYPE, FRAME_DTYPE, PERCEPTION_LABEL_TO_INDEX, TL_FACE_DTYPE
from ._episodes import CAR, Array, Episodes, to_numpy

_ANIMAL = PERCEPTION_LABEL_TO_INDEX["PERCEPTION_LABEL_ANIMAL"]


class Tables(NamedTuple):
    """l5kit's record arrays. They are made from the store, so they are read-only, and there are no faces."""

    frames: Array
    agents: Array
    tl_faces: Array


class SceneDataset:
    """A scene as it is simulated, or as it was recorded. Its frames count from the simulation's first."""

    def __init__(self, episodes: Episodes, episode: int, recorded: bool) -> None:
        self._episodes = episodes
        self._episode = episode
        self._recorded = recorded
        self._tables: tuple[int, Tables] | None = None

    def __len__(self) -> int:
        return self._episodes.frames

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = as_index("index", index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no frame {index}: the simulation has {len(self)}")
        return self.get_frame(0, index % len(self))

    @property
    def cfg(self) -> Any:
        return self._whole.cfg

    @property
    def rasterizer(self) -> Any:
        return self._whole.rasterizer

    @property
    def _whole(self) -> Dataset:
        part: Dataset = self._episodes.by_source[self._episodes.sources[self._episode]]
        return part

    @property
    def dataset(self) -> Tables:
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
            first, spare = episodes.first_frame, len(episodes.numbers)
            episodes.stage.begin(np.array([spare]), episodes.scene_ids[[episode]], first, first + len(self))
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

    def _read_tables(self) -> Tables:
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
        rows["velocity"] = _velocities(agents, self._episodes.step_times[self._episode])
        # The store has the sum of the labels from car to animal. A row of another class gets what remains.
        classes, probabilities = agents["agent_class"], agents["probability"]
        is_agent = (classes >= CAR) & (classes <= _ANIMAL)
        rows["label_probabilities"][np.arange(len(rows)), classes] = np.where(
            is_agent, probabilities, 1 - probabilities
        )
        return Tables(frames, rows, np.zeros(0, TL_FACE_DTYPE))


def _velocities(agents: dict[str, Array], step_time: float) -> Array:
    """Each row's move since the frame before. A track's first row gets the move to its second."""
    frames = np.repeat(np.arange(len(agents["starts"]) - 1), np.diff(agents["starts"]))
    order = np.argsort(agents["track_id"], kind="stable")
    earlier, later = order[:-1], order[1:]
    follows = (agents["track_id"][earlier] == agents["track_id"][later]) & (frames[later] == frames[earlier] + 1)
    earlier, later = earlier[follows], later[follows]
    velocities = np.zeros_like(agents["position"])
    velocities[earlier] = velocities[later] = (agents["position"][later] - agents["position"][earlier]) / step_time
    return velocities
