"""What an unroll returns for each scene."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from ._arrays import Array, as_scored, poses_of
from .dataset import SimulationDataset


class TrajectoryStateIndices(IntEnum):
    """The columns of an output's ego states. As in l5kit, speed, acceleration and curvature are left at 0."""

    X = 0
    Y = 1
    THETA = 2
    SPEED = 3
    ACCELERATION = 4
    CURVATURE = 5
    TIME = 6


class UnrollInputOutput(NamedTuple):
    """What a model saw of one agent or ego in one step, and what it returned."""

    track_id: int
    inputs: dict[str, Any]
    outputs: dict[str, Any]


class ModelCall:
    """One step's batch of inputs and outputs. It is split into samples only on request."""

    def __init__(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any], excluded: Collection[str] | None) -> None:
        self.inputs, self.outputs = (
            {key: values for key, values in batch.items() if key not in (excluded or ())} for batch in (inputs, outputs)
        )
        if not {"track_id", "scene_index"} <= self.inputs.keys():
            raise ValueError("the inputs need track_id and scene_index, so keys_to_exclude cannot name them")

    def samples_in(self, scene_id: int) -> list[UnrollInputOutput]:
        return [
            UnrollInputOutput(
                self.inputs["track_id"][row],
                {key: values[row] for key, values in self.inputs.items()},
                {key: values[row] for key, values in self.outputs.items()},
            )
            for row in np.flatnonzero(np.asarray(self.inputs["scene_index"]) == scene_id).tolist()
        ]


class InsOuts(dict[int, Any]):
    """Maps a scene id to its list of steps, as l5kit's defaultdict does. An ego's step is one sample, not a list."""

    def __init__(self, of_ego: bool) -> None:
        self.calls: list[ModelCall] = []
        self._of_ego = of_ego

    def __missing__(self, scene_id: int) -> list[Any]:
        steps = [call.samples_in(scene_id) for call in self.calls]
        return [step[0] for step in steps] if self._of_ego else steps


class SimulationOutputCLE:
    """One simulated scene, for metrics to read. It can be pickled, and stays valid when its simulator goes on.

    The ego's states are tensors of (frames, 7), with the columns of TrajectoryStateIndices. They are float32, or
    float64 if the scene is over 65 km from the origin. The record arrays and the lists of inputs and outputs are made
    at their first use. `scene_id` counts through all sources of a join, and `source` and `scene_index` are what the
    dataset's own methods take. `step_time` is the scene's usual time between two frames.

    An agent's velocity is NaN if the source has none, or if a model moved the agent. In Lyft's data a moved agent's
    velocity is 0, as in l5kit.
    """

    def __init__(
        self,
        scene_id: int,
        sim_dataset: SimulationDataset,
        ego_ins_outs: Mapping[int, list[UnrollInputOutput]],
        agents_ins_outs: Mapping[int, list[list[UnrollInputOutput]]],
    ) -> None:
        if scene_id not in sim_dataset.scene_dataset_batch:
            raise ValueError(f"scene {scene_id} is not among those that were simulated")
        self.scene_id = scene_id
        self.simulated_dataset = sim_dataset.scene_dataset_batch[scene_id]
        self.recorded_dataset = sim_dataset.recorded_scene_dataset_batch[scene_id]
        episode, scenes = self.simulated_dataset._episode, self.simulated_dataset._scenes
        self.source, self.scene_index = episode.source, episode.scene
        self._seconds = np.array(episode.seconds(), float)
        self.step_time = float(
            np.median(self._seconds) if episode.frames > 1 else scenes.configs[self.source].step_time
        )
        simulated, recorded = poses_of(self.simulated_dataset._ego()), poses_of(self.recorded_dataset._ego())
        self.simulated_ego_states = _states(as_scored(simulated, recorded), self._seconds)
        self.recorded_ego_states = _states(as_scored(recorded, recorded), self._seconds)
        self._ins_outs = ego_ins_outs, agents_ins_outs

    def __getstate__(self) -> dict[str, Any]:
        """A copy takes only its own scene's inputs and outputs."""
        own = {"ego_ins_outs": self.ego_ins_outs, "agents_ins_outs": self.agents_ins_outs}
        return {**self.__dict__, **own, "_ins_outs": None}

    def get_scene_id(self) -> int:
        return self.scene_id

    @cached_property
    def ego_ins_outs(self) -> list[UnrollInputOutput]:
        return self._ins_outs[0][self.scene_id]

    @cached_property
    def agents_ins_outs(self) -> list[list[UnrollInputOutput]]:
        """As in l5kit, a step in which no scene of the unroll had a simulated agent has no entry."""
        return self._ins_outs[1][self.scene_id]

    @cached_property
    def simulated_ego(self) -> Array:
        return self.simulated_dataset.dataset.frames

    @cached_property
    def recorded_ego(self) -> Array:
        return self.recorded_dataset.dataset.frames

    @cached_property
    def simulated_agents(self) -> Array:
        return self.simulated_dataset.dataset.agents

    @cached_property
    def recorded_agents(self) -> Array:
        return self.recorded_dataset.dataset.agents

    @staticmethod
    def build_trajectory_states(frames: Array) -> torch.Tensor:
        """The ego's states from records of FRAME_DTYPE. As in l5kit, frames at Lyft's rate are just 0.1 s apart."""
        rotations = frames["ego_rotation"]
        yaws = np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])
        poses = np.column_stack([frames["ego_translation"][:, :2], yaws])
        nanoseconds = np.diff(frames["timestamp"])
        seconds = np.where(nanoseconds > 0, nanoseconds / 1e9, 0.1)
        if np.allclose(seconds, 0.1, rtol=0.2, atol=0) and np.isclose(seconds.sum(), 0.1 * len(seconds), rtol=0.02):
            seconds[:] = 0.1
        return _states(as_scored(poses, poses), seconds)


class SimulationOutput(SimulationOutputCLE):
    """What ClosedLoopSimulator.unroll returns for each scene."""


class EpisodeOutputGym(SimulationOutputCLE):
    """An environment's episode, for metrics and for an animation."""

    @property
    def tls_frames(self) -> Array:
        return self.simulated_dataset.dataset.tl_faces

    @property
    def agents_th(self) -> float:
        return self.simulated_dataset._threshold


def _states(poses: Array, seconds: Array) -> torch.Tensor:
    """`seconds` has the time from each frame to the next."""
    states = np.zeros((len(poses), len(TrajectoryStateIndices)), poses.dtype)
    states[:, :3] = poses
    states[1:, TrajectoryStateIndices.TIME] = seconds.cumsum()
    return torch.from_numpy(states)
