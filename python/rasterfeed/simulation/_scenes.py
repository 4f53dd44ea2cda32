"""A dataset's scenes, as simulators and environments number them."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arguments import as_index, as_indices
from .._data.wrappers import datasets_within, unwrap
from .._rollout import Rollout
from ..tables import SceneTables
from ._arrays import Array

MOST_EPISODES = 65_536


def name_scenes(scene_ids: Sequence[int] | Array) -> str:
    distinct = list(dict.fromkeys(np.asarray(scene_ids).tolist()))
    listed = ", ".join(map(str, distinct[:8])) + (f" and {len(distinct) - 8} more" if len(distinct) > 8 else "")
    return f"scene {listed}" if len(distinct) == 1 else f"scenes {listed}"


class Stretches(NamedTuple):
    """Runs of selected frames, with a row for each, in ascending order."""

    scene_ids: Array
    firsts: Array
    ends: Array

    def take(self, rows: Array) -> Stretches:
        return Stretches(*(column[rows] for column in self))

    def fitting(self, start_frame: int, frames: int) -> Stretches:
        """The stretches with this many frames from `start_frame` on, cut to begin there. With 0, none is cut."""
        firsts = self.firsts if start_frame == 0 else np.full_like(self.firsts, start_frame)
        return self._replace(firsts=firsts).take((self.firsts <= firsts) & (firsts + frames <= self.ends))


class Scenes:
    """The scenes of a dataset. Their ids count through all sources, so that a join's scenes are told apart.

    Outputs hold one of these, so it starts no renderer unless they draw, and a pickle has only the dataset.
    """

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.follows_l5kit = unwrap(dataset).follows_l5kit()
        self._places = [(part, n) for part in datasets_within(dataset) for n in range(len(part._spec.locations))]
        self.by_source = [part for part, _ in self._places]
        self.configs = [part._spec.parse_config() for part in self.by_source]
        self.ego_roles, self.agent_roles = self.configs[0].roles(True), self.configs[0].roles(False)
        # `source` is not among them: batches hold ids that count through all sources, so the pair would be wrong.
        self.usual_keys = self.configs[0].usual_keys()
        # A pose in the world is made of these and a model's output. Not every format has an extent.
        pose_keys = "scene_index", "track_id", "world_from_agent", "yaw", "extent"
        self.pose_keys = [key for key in pose_keys if key in self.ego_roles]
        self.viewer_lock = threading.RLock()  # Its episodes are set before each use.
        self._tables: dict[int, SceneTables] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Scenes, (self.dataset,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Scenes:
        """Stable-Baselines3 copies every info, and a copied dataset would open its files again."""
        return self

    def rollout(self, keys: Iterable[str], **options: Any) -> Rollout:
        """A new Rollout with these keys, whose batches hold the scenes' ids."""
        keys, layouts = list(keys), self.configs[0].key_layouts()
        if ragged := sorted(key for key in keys if key in layouts and any(layouts[key][:2])):
            raise ValueError(
                f"{ragged[0]} is ragged, and simulators and environments keep one row for each agent; "
                "give `keys` of fixed shapes, or drive a Rollout"
            )
        return self._open(keys, **options)

    @cached_property
    def viewer(self) -> Rollout:
        """The Rollout in which outputs draw their samples."""
        return self._open([*self.usual_keys, *self.pose_keys], numpy=True, num_workers=1)

    @cached_property
    def lengths(self) -> Array:
        return np.concatenate(self._lengths_by_source)

    @cached_property
    def stretches(self) -> Stretches:
        """The runs of frames that the dataset selects. An episode must lie within one."""
        found = self.viewer.stretches()
        return Stretches(self._first_ids[found["source"]] + found["scene"], found["first_frame"], found["end_frame"])

    def refuse_scene(self, scene_id: int, start_frame: int, frames: int) -> NoReturn:
        """Raises an error that explains why no stretch of this scene fits the simulation."""
        _, firsts, ends = self.stretches.take(self.stretches.scene_ids == scene_id)
        if len(firsts) == 0:
            selected = np.unique(self.stretches.scene_ids)
            choice = f"choose from {name_scenes(selected)}" if len(selected) else "it has no samples at all"
            raise ValueError(f"the dataset does not select scene {scene_id}; {choice}")
        length = self.lengths[scene_id]
        if (ends - firsts).sum() == length:
            raise ValueError(
                f"scene {scene_id} has {length} frames, and the simulation needs {start_frame + frames}; "
                "lower start_frame_index or num_simulation_steps"
            )
        runs = ", ".join(f"{first} to {end - 1}" for first, end in zip(firsts[:4], ends))
        raise ValueError(
            f"the dataset selects only the frames {runs}{' and others' * (len(firsts) > 4)} of scene {scene_id}, and "
            f"the simulation needs {frames} in a row{f' from frame {start_frame} on' * (start_frame > 0)}; "
            "change start_frame_index or num_simulation_steps"
        )

    def ids_of(self, scene_indices: ArrayLike, source: int | None = None) -> Array:
        """Checks scene ids, or the numbers of one source's scenes."""
        scenes = as_indices("scene_indices", scene_indices)
        first, end = 0, len(self.lengths)
        if source is not None:
            if not 0 <= as_index("source", source) < len(self._first_ids) - 1:
                raise ValueError(f"there is no source {source}: the dataset has {len(self._first_ids) - 1}")
            first, end = self._first_ids[source : source + 2]
        outside = scenes[(scenes < 0) | (scenes >= end - first)]
        if len(outside):
            raise ValueError(f"there is no scene {outside[0]}: there are {end - first}, numbered from 0")
        return scenes + first

    def id_of(self, episode: _native.Episode) -> int:
        return int(self._first_ids[episode.source]) + episode.scene

    def locate(self, scene_ids: Array) -> tuple[Array, Array]:
        """Each scene's source, and its number there."""
        sources = np.searchsorted(self._first_ids, scene_ids, side="right") - 1
        return sources, scene_ids - self._first_ids[sources]

    def tables(self, source: int) -> SceneTables:
        if source not in self._tables:
            self._tables[source] = SceneTables.of(*self._places[source])
        return self._tables[source]

    @cached_property
    def _lengths_by_source(self) -> list[Array]:
        return [self.viewer.scene_lengths(source) for source in range(len(self.by_source))]

    @cached_property
    def _first_ids(self) -> Array:
        return np.cumsum([0, *map(len, self._lengths_by_source)])

    def _open(self, keys: list[str], **options: Any) -> Rollout:
        rollout = Rollout(self.dataset, keys=list(dict.fromkeys(keys)), **options)
        rollout._native.serve_loops([part._spec.locations[n].data_root for part, n in self._places])
        return rollout
