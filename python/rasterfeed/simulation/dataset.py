"""l5kit's SimulationConfig and SimulationDataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arguments import as_count, as_index
from .._data.datasets import Dataset
from .._rollout import Rollout
from ..data import PERCEPTION_LABEL_TO_INDEX
from ._arrays import Array, to_numpy
from ._episode import SceneDataset
from ._scenes import Scenes, name_scenes

__all__ = ["SimulationConfig", "SimulationDataset"]

CAR = PERCEPTION_LABEL_TO_INDEX["PERCEPTION_LABEL_CAR"]


@dataclass
class SimulationConfig:
    """Who is simulated, and over which frames.

    Args:
        use_ego_gt: replays the ego, so that it needs no model.
        use_agents_gt: replays the agents.
        disable_new_agents: removes all agents but the cars within `distance_th_close` in the first frame.
        distance_th_far: the agents' model stops controlling a car at this many metres from the ego.
        distance_th_close: the agents' model takes over a car that is nearer than this many metres.
        start_frame_index: the first frame. With 0, each scene begins at the first frame that the dataset selects.
        num_simulation_steps: the number of frames. By default, until the shortest scene's selected frames end.
        show_info: shows the progress of an unroll.
        hide_past: samples see nothing before the first frame, as in l5kit. By default they see the recorded past.
    """

    use_ego_gt: bool = False
    use_agents_gt: bool = False
    disable_new_agents: bool = False
    distance_th_far: float = 30.0
    distance_th_close: float = 15.0
    start_frame_index: int = 0
    num_simulation_steps: int | None = None
    show_info: bool = False
    hide_past: bool = False

    def _check_distances(self) -> None:
        for name in "distance_th_far", "distance_th_close":
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} is {getattr(self, name)}; give 0 or more metres")


class SimulationDataset:
    """Several scenes whose ego and agents can be moved, and then rendered.

    `scene_dataset_batch` maps the index of each scene to the dataset, which must be the same one for all, and
    must select those scenes. In a dataset that joins sources, these indices count through all of them.
    """

    def __init__(self, scene_dataset_batch: Mapping[int, Dataset], sim_cfg: SimulationConfig) -> None:
        datasets = {id(dataset): dataset for dataset in scene_dataset_batch.values()}
        if len(datasets) != 1:
            raise ValueError("give at least one scene, and take all scenes from one dataset")
        scenes = Scenes(*datasets.values())
        self._hold(scenes, _begin_episodes(scenes, list(scene_dataset_batch), sim_cfg), sim_cfg)

    @staticmethod
    def from_dataset_indices(
        dataset: Dataset, scene_indices: Sequence[int], sim_cfg: SimulationConfig, *, source: int | None = None
    ) -> SimulationDataset:
        """With `source`, the indices are that source's own."""
        scenes = Scenes(dataset)
        return SimulationDataset._of(scenes, _begin_episodes(scenes, scene_indices, sim_cfg, source), sim_cfg)

    def get_min_len(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return self._episodes[0].frames

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_episodes", "_renderer")}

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
        count = len(self._scene_ids)
        if positions.shape[::2] != (count, 2) or positions.ndim != 3 or yaws.shape[:1] != (count,) or yaws.ndim != 2:
            raise ValueError(
                f"{name_scenes(self._scene_ids)}, step {state_index}: ego_translations has shape {positions.shape} and "
                f"ego_yaws {yaws.shape}; give ({count}, T, 2) and ({count}, T)"
            )
        if not 0 <= state_index < len(self):
            raise ValueError(
                f"{name_scenes(self._scene_ids)}, step {state_index}: there are {len(self)} steps from 0 on"
            )
        positions, yaws = positions[:, output_index].astype(float), yaws[:, output_index].astype(float)
        with np.errstate(invalid="ignore"):  # The Rollout refuses what is not finite, and says where.
            yaws = np.arctan2(np.sin(yaws), np.cos(yaws))  # l5kit keeps the ego's yaw as a rotation matrix.
        self._edit(np.arange(count), state_index, -1, positions, yaws)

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

    @staticmethod
    def _of(
        scenes: Scenes, episodes: list[_native.Episode], sim_cfg: SimulationConfig, track_id: int = -1
    ) -> SimulationDataset:
        made = object.__new__(SimulationDataset)
        made._hold(scenes, episodes, sim_cfg, track_id)
        return made

    def _hold(
        self, scenes: Scenes, episodes: list[_native.Episode], sim_cfg: SimulationConfig, track_id: int = -1
    ) -> None:
        self.sim_cfg, self._scenes = sim_cfg, scenes
        ids = [scenes.id_of(episode) for episode in episodes]
        self._scene_ids, self._order = np.array(ids), np.argsort(ids)
        self._driven = {"episode": np.empty(0, np.int64), "track_id": np.empty(0, np.int64)}
        self.scene_dataset_batch, self.recorded_scene_dataset_batch = (
            {scene: SceneDataset(scenes, episode, track_id) for scene, episode in zip(ids, versions)}
            for versions in (episodes, [episode.without_moves() for episode in episodes])
        )

    @cached_property
    def _episodes(self) -> list[_native.Episode]:
        return [scene._episode for scene in self.scene_dataset_batch.values()]

    @cached_property
    def _renderer(self) -> Rollout:
        """A simulator puts its own here, whose renderers run already."""
        return self._scenes.rollout([*self._scenes.usual_keys, *self._scenes.pose_keys], numpy=True)

    def _rollout(self) -> Rollout:
        """The Rollout, in which scene i of this dataset is episode i."""
        self._renderer._native.set_episodes(self._episodes)
        return self._renderer

    def _set_agents(self, frame: int, scene_ids: Array, *columns: Any) -> None:
        """The columns are those of Rollout.set_agents, from the track ids on."""
        episodes = self._order[self._scene_ids[self._order[:-1]].searchsorted(scene_ids)]
        if len(unknown := scene_ids[self._scene_ids[episodes] != scene_ids]):
            raise ValueError(f"scene {unknown[0]}, step {frame}: that scene is not being simulated")
        self._edit(episodes, frame, *columns)

    def _edit(self, episodes: Array, frame: int, track_ids: Any, positions: Array, yaws: Array, *looks: Any) -> None:
        """As Rollout.set_agents, whose checks of each argument would take a tenth of a step."""
        count, (extents, classes, probabilities) = len(episodes), looks or (None, None, None)
        poses = np.empty((count, 3))
        poses[:, :2], poses[:, 2] = positions, yaws
        self._rollout()._native.edit(
            episodes,
            np.full(count, as_index("state_index", frame)),
            np.full(count, track_ids, np.int64),
            poses,
            None if extents is None else np.full((count, 3), extents, np.float32),
            None if classes is None else np.full(count, classes, np.int64),
            None if probabilities is None else np.full(count, probabilities, np.float32),
        )

    def _draw_ego(self, frame: int) -> dict[str, Any]:
        count = len(self._scene_ids)
        return self._draw(np.arange(count), frame, np.full(count, -1))

    def _draw_agents(self, frame: int, before_egos: bool = False) -> dict[str, Any] | None:
        close, far = self.sim_cfg.distance_th_close, self.sim_cfg.distance_th_far
        cars = _native.cars_to_drive(self._episodes, frame, close, far, *self._driven.values())
        batch = self._draw(cars["episode"], frame, cars["track_id"], before_egos) if len(cars["episode"]) else None
        self._driven = cars
        return batch

    def _draw(self, episodes: Array, frame: int, track_ids: Array, before_egos: bool = False) -> dict[str, Any]:
        rollout, frames = self._rollout(), np.full(len(episodes), as_index("state_index", frame))
        return rollout._native.draw(episodes, frames, track_ids, *rollout._delivery.native_arguments(), before_egos)


def _begin_episodes(
    scenes: Scenes, scene_indices: ArrayLike, sim_cfg: SimulationConfig, source: int | None = None
) -> list[_native.Episode]:
    scene_ids = scenes.ids_of(scene_indices, source)
    distinct, counts = np.unique(scene_ids, return_counts=True)
    if len(scene_ids) == 0:
        raise ValueError("scene_indices is empty; give at least one scene")
    if (counts > 1).any():
        raise ValueError(f"scene_indices repeats {name_scenes(distinct[counts > 1])}; give each scene once")
    sim_cfg._check_distances()
    start, steps = as_count("start_frame_index", sim_cfg.start_frame_index), sim_cfg.num_simulation_steps
    least = 1 if steps is None else as_count("num_simulation_steps", steps, 1)
    fitting = scenes.stretches.fitting(start, least)
    if len(unfit := scene_ids[~np.isin(scene_ids, fitting.scene_ids)]):
        scenes.refuse_scene(unfit[0], start, least)
    _, firsts, ends = fitting.take(np.searchsorted(fitting.scene_ids, scene_ids))
    frames = int((ends - firsts).min()) if steps is None else least

    numbers, (sources, own_numbers), viewer = np.arange(len(scene_ids)), scenes.locate(scene_ids), scenes.viewer
    with scenes.viewer_lock:
        viewer.reset(numbers, own_numbers, firsts, firsts + frames, sources, hide_past=sim_cfg.hide_past)
        yaws = viewer.ego(numbers.repeat(frames), np.tile(np.arange(frames), len(numbers)))["yaw"]
        episodes = [viewer._native.episode(number) for number in numbers.tolist()]
    if len(gaps := np.flatnonzero(np.isnan(yaws))):
        number, step = divmod(gaps[0], frames)
        raise ValueError(f"scene {scene_ids[number]}, step {step}: the recording has no ego; simulate other frames")
    for episode in episodes if sim_cfg.disable_new_agents else ():
        episode.keep_cars_within(sim_cfg.distance_th_close)
    return episodes


def _samples_of(batch: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Splits a batch into copies, so that holding one sample does not keep the whole batch in memory."""
    columns = {key: to_numpy(values) for key, values in batch.items()}
    return [{key: column[row].copy() for key, column in columns.items()} for row in range(len(batch["track_id"]))]
