"""The simulator's core, which is in consumer/simulator. Environments are thin adapters of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._rollout import Rollout
from ._arrays import Array
from ._outputs import EpisodeOutputGym
from ._scenes import Scenes
from .dataset import SimulationConfig, SimulationDataset

RANDOM_SCENE = -1


class Simulator:
    """Episodes that step side by side. `simulator[name]` copies one of their arrays.

    Of (episodes, agents, ...) are poses, previous_poses, recorded_poses, speeds, extents, track_ids, goals, active and
    has_finished. Of (episodes,) are scene_ids, next_scene_ids, start_frames, frames, seconds, last_seconds, has_begun,
    has_stepped, has_ended and is_truncated.

    Args:
        scene_ids: the scenes that are chosen from, ascending. Each must have a stretch that fits.
        start_frame: unless it is 0, no episode begins earlier, and a scene whose stretches lack this frame is unfit.
        settings: further members of the core's Settings.
    """

    def __init__(
        self,
        scenes: Scenes,
        rollout: Rollout,
        episodes: int,
        scene_ids: Array,
        *,
        control: str = "ego",
        start_at: str = "first",
        start_frame: int = 0,
        frames: int = 0,
        lead_in: int = 0,
        seconds: float = 0,
        masks: Sequence[Array] = (),
        terms: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        self.scenes, self.rollout, self.scene_ids, self.envs = scenes, rollout, scene_ids, np.arange(episodes)
        self._needed = start_frame, max(frames, lead_in + 2)
        stretches = scenes.stretches.fitting(*self._needed)
        self._fitting_ids = stretches.scene_ids
        native = _native.SimulatorSettings()
        for name, value in {"episodes": episodes, "control": _native.Control[control], **settings}.items():
            setattr(native, name, value)
        rows = np.column_stack([stretches.scene_ids, *scenes.locate(stretches.scene_ids), *stretches[1:]])
        native.set_starts(rows, scene_ids, _native.StartAt[start_at], frames, lead_in, seconds)
        for mask in masks:
            native.add_mask(mask)
        native.set_terms(terms)
        self.native = _native.Simulator(rollout._native, native)

    def __getitem__(self, name: str) -> Array:
        return self.native.read(name)  # type: ignore[no-any-return]

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block raises, or is interrupted, the episodes are as they were before it."""
        self.native.commit()
        try:
            yield
        except BaseException:
            self.native.undo()
            raise
        self.native.commit()

    def reset(self, envs: Array, scene_ids: ArrayLike = RANDOM_SCENE, seed: int | None = None) -> None:
        wanted = np.full(len(envs), scene_ids, np.int64)
        chosen = wanted[wanted != RANDOM_SCENE]
        if len(chosen) and len(unfit := chosen[~np.isin(self.scenes.ids_of(chosen), self._fitting_ids)]):
            self.scenes.refuse_scene(unfit[0], *self._needed)
        self.native.reset(envs, wanted, seed)

    def step(self, actions: Array, dynamics: str) -> None:
        """Resets the episodes that have ended, and applies the others' actions, which have (episodes, agents, ...)."""
        self.native.step(_native.Dynamics[dynamics], np.ascontiguousarray(actions, float).reshape(-1))

    def term(self, name: str) -> Array:
        """A term of the latest step. From its first use on, each step measures it on the way."""
        return self.native.term(name)  # type: ignore[no-any-return]

    def end(self, episodes: Array) -> None:
        self.native.end(np.ascontiguousarray(episodes, bool))

    def retire(self, agents: Array) -> None:
        self.native.retire(np.ascontiguousarray(agents, bool).reshape(-1))

    def draw(self, envs: Array, padded: bool = False) -> dict[str, Any]:
        """A batch with a row for each active agent of these episodes. `padded` affects only arrays on the CPU."""
        return self.native.draw(envs, padded, *self.rollout._delivery.native_arguments())

    def close(self) -> None:
        self.rollout._native.rest()

    def output(
        self,
        env: int,
        track_id: int = -1,
        steps: Sequence[Any] = (),
        whole: bool = False,
        last_frame: int | None = None,
    ) -> EpisodeOutputGym:
        """A copy of an episode as one agent drove it. It is `whole`, or ends at `last_frame` or else now."""
        episode = self.native.episode(env)
        frames = episode.frames if whole else (self.native.step_of(env) if last_frame is None else last_frame) + 1
        if whole and track_id != -1:  # An agent's recording may end before the episode does.
            frames = int(np.flatnonzero(np.isfinite(episode.states(track_id)["yaw"][:frames])).max(initial=0)) + 1
        scenes = SimulationDataset._of(self.scenes, [episode.copy(frames)], SimulationConfig(), track_id)
        (scene_id,) = scenes.scene_dataset_batch
        return EpisodeOutputGym(scene_id, scenes, {scene_id: list(steps)}, {scene_id: []})
