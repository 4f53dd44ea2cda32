"""l5kit's SimulationConfig and SimulationDataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import as_count
from .._data.datasets import Dataset
from ._backend import SimBackend, name_scenes
from ._episodes import Array, Episodes, to_numpy, wrapped
from ._recording import CAR
from ._scene import SceneDataset

__all__ = ["SimulationConfig", "SimulationDataset"]


@dataclass
class SimulationConfig:
    """Who is simulated, and over which frames.

    Args:
        use_ego_gt: replays the ego, so that it needs no model.
        use_agents_gt: replays the agents.
        disable_new_agents: removes all agents but the cars within `distance_th_close` in the first frame.
        distance_th_far: the agents' model stops controlling a car at this many metres from the ego.
        distance_th_close: the agents' model takes over a car that is nearer than this many metres.
        start_frame_index: the first frame. Samples see nothing before it. With 0, each scene begins at the first frame
            that the dataset selects.
        num_simulation_steps: the number of frames. By default, until the shortest scene's selected frames end.
        show_info: shows the progress of an unroll.
    """

    use_ego_gt: bool = False
    use_agents_gt: bool = False
    disable_new_agents: bool = False
    distance_th_far: float = 30.0
    distance_th_close: float = 15.0
    start_frame_index: int = 0
    num_simulation_steps: int | None = None
    show_info: bool = False


class SimulationDataset:
    """Several scenes whose ego and agents can be moved, and then rendered.

    `scene_dataset_batch` maps the index of each scene to the dataset, which must be the same one for all, and
    must select those scenes. In a dataset that joins sources, these indices count through all of them.
    """

    def __init__(
        self,
        scene_dataset_batch: Mapping[int, Dataset],
        sim_cfg: SimulationConfig,
        *,
        _backend: SimBackend | None = None,
        _frames: tuple[Array, int] | None = None,
    ) -> None:
        datasets = {id(dataset): dataset for dataset in scene_dataset_batch.values()}
        if len(datasets) != 1:
            raise ValueError("give at least one scene, and take all scenes from one dataset")
        backend = _backend or SimBackend(next(iter(datasets.values())), numpy=True)
        scene_ids = backend.ids_of(list(scene_dataset_batch))
        self.sim_cfg = sim_cfg
        self._episodes = episodes = Episodes(backend, scene_ids, *(_frames or _frames_of(sim_cfg, scene_ids, backend)))
        self._episode_of = {scene: episode for episode, scene in enumerate(scene_ids.tolist())}
        self._agents_tracked: set[tuple[int, int]] = set()
        self.scene_dataset_batch, self.recorded_scene_dataset_batch = (
            {scene: SceneDataset(episodes, episode, recorded) for scene, episode in self._episode_of.items()}
            for recorded in (False, True)
        )
        for name in "distance_th_far", "distance_th_close":
            if not getattr(sim_cfg, name) >= 0:
                raise ValueError(f"{name} is {getattr(sim_cfg, name)}; give 0 or more metres")
        ego = backend.rollout.ego(episodes.numbers.repeat(len(self)), np.tile(np.arange(len(self)), len(scene_ids)))
        if len(gaps := np.argwhere(np.isnan(ego["yaw"]).reshape(len(scene_ids), -1))):
            episode, step = gaps[0]
            raise ValueError(
                f"scene {scene_ids[episode]}, step {step}: the recording has no ego; simulate other frames"
            )
        if sim_cfg.disable_new_agents:
            episodes.keep_only_cars_within(sim_cfg.distance_th_close)

    @staticmethod
    def from_dataset_indices(
        dataset: Dataset, scene_indices: Sequence[int], sim_cfg: SimulationConfig, *, source: int | None = None
    ) -> SimulationDataset:
        """With `source`, the indices are that source's own."""
        return _start_simulation(SimBackend(dataset, numpy=True), scene_indices, sim_cfg, source)

    def get_min_len(self) -> int:
        return self._episodes.frames

    def __len__(self) -> int:
        return self._episodes.frames

    def rasterise_frame_batch(self, state_index: int) -> list[dict[str, Any]]:
        """The ego's sample in each scene."""
        return _samples_of(self._draw_ego(state_index))

    def rasterise_agents_frame_batch(self, state_index: int) -> dict[tuple[int, int], dict[str, Any]]:
        """The samples of the cars that a model is to move, by scene and track id. Those cars are then tracked."""
        batch = self._draw_agents(state_index)
        samples = [] if batch is None else _samples_of(batch)
        return {(int(sample["scene_index"]), int(sample["track_id"])): sample for sample in samples}

    def set_ego(self, state_index: int, output_index: int, ego_translations: ArrayLike, ego_yaws: ArrayLike) -> None:
        """Puts each scene's ego at step `output_index` of its world positions (N, T, 2) and yaws (N, T)."""
        positions, yaws = to_numpy(ego_translations), to_numpy(ego_yaws)
        episodes = self._episodes
        count = len(episodes.numbers)
        where = f"{name_scenes(episodes.scene_ids)}, step {state_index}"
        if positions.shape[::2] != (count, 2) or positions.ndim != 3 or yaws.shape[:1] != (count,) or yaws.ndim != 2:
            raise ValueError(
                f"{where}: ego_translations has shape {positions.shape} and ego_yaws {yaws.shape}; "
                f"give ({count}, T, 2) and ({count}, T)"
            )
        if not 0 <= state_index < len(self):
            raise ValueError(f"{where}: the simulation has {len(self)} steps, numbered from 0")
        positions, yaws = positions[:, output_index].astype(float), yaws[:, output_index].astype(float)
        episodes.edit("set_ego", episodes.numbers, state_index, positions, wrapped(yaws))

    def set_agents(self, state_index: int, agents_infos: Mapping[tuple[int, int], Array]) -> None:
        """Puts agents into a frame, or moves them there. Each is one record of AGENT_DTYPE, by scene and track id."""
        if not agents_infos:
            return
        for (scene, track), agent in agents_infos.items():
            if np.size(agent) != 1 or "label_probabilities" not in (np.asarray(agent).dtype.names or ()):
                raise ValueError(f"scene {scene}, step {state_index}: give track {track} one record of AGENT_DTYPE")
        rows = np.concatenate([np.reshape(agent, 1) for agent in agents_infos.values()])
        labels = rows["label_probabilities"]
        self._set_agents(
            state_index,
            np.array([scene for scene, _ in agents_infos]),
            rows["track_id"].astype(np.int64),
            rows["centroid"],
            rows["yaw"],
            rows["extent"],
            labels.argmax(axis=1),
            labels[:, CAR:-1].sum(axis=1),
        )

    def _set_agents(self, frame: int, scene_ids: Array, *columns: ArrayLike) -> None:
        """The columns are those of Rollout.set_agents, from the track ids on."""
        try:
            episodes = np.array([self._episode_of[scene] for scene in scene_ids.tolist()])
        except KeyError as error:
            raise ValueError(f"scene {error.args[0]}, step {frame}: that scene is not being simulated") from None
        self._episodes.set_agents(episodes, frame, *(np.array(column) for column in columns))

    def _draw_ego(self, frame: int) -> dict[str, Any]:
        return self._draw(self._episodes.numbers, frame, -1)

    def _draw_agents(self, frame: int) -> dict[str, Any] | None:
        far, close = self.sim_cfg.distance_th_far, self.sim_cfg.distance_th_close
        moved = self._episodes.moved.get(frame, ())
        near = self._episodes.backend.cars_near_ego(self._episodes.numbers, frame, max(far, close), moved)
        # The two distances keep a car at the boundary from being taken over and let go again and again.
        chosen = {
            (episode, track): None
            for episode, track, distance in near
            if distance < (far if (episode, track) in self._agents_tracked else close)
        }
        batch = None
        if chosen:
            episodes, tracks = np.array(list(chosen)).T
            batch = self._draw(episodes, frame, tracks)
        self._agents_tracked = set(chosen)
        return batch

    def _draw(self, episodes: Array, frame: int, tracks: ArrayLike) -> dict[str, Any]:
        batch = self._episodes.rollout.draw(episodes, frame, tracks)
        to_numpy(batch["scene_index"])[:] = self._episodes.scene_ids[episodes]
        return batch


def _start_simulation(
    backend: SimBackend, scene_indices: ArrayLike, sim_cfg: SimulationConfig, source: int | None = None
) -> SimulationDataset:
    scene_ids = backend.ids_of(scene_indices, source)
    distinct, counts = np.unique(scene_ids, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"scene_indices repeats {name_scenes(distinct[counts > 1])}; give each scene once")
    return SimulationDataset(dict.fromkeys(scene_ids.tolist(), backend.dataset), sim_cfg, _backend=backend)


def _frames_of(sim_cfg: SimulationConfig, scene_ids: Array, backend: SimBackend) -> tuple[Array, int]:
    """Each scene's first frame, and the number of frames of all."""
    start, steps = as_count("start_frame_index", sim_cfg.start_frame_index), sim_cfg.num_simulation_steps
    least = 1 if steps is None else as_count("num_simulation_steps", steps, 1)
    fitting = backend.stretches.fitting(start, least)
    if len(unfit := scene_ids[~np.isin(scene_ids, fitting.scene_ids)]):
        backend.refuse_scene(unfit[0], start, least)
    _, firsts, ends = fitting.take(np.searchsorted(fitting.scene_ids, scene_ids))
    return firsts, int((ends - firsts).min()) if steps is None else least


def _samples_of(batch: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Splits a batch into copies, so that holding one sample does not keep the whole batch in memory."""
    columns = {key: to_numpy(values) for key, values in batch.items()}
    return [{key: column[row].copy() for key, column in columns.items()} for row in range(len(batch["track_id"]))]
