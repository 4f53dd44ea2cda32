"""Kinematic models turn an action of steering and acceleration into the ego's next pose."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from ..simulation._arrays import Array
from ..simulation.unroll import TrajectoryStateIndices

__all__ = ["KinematicModel", "UnicycleModel"]

STEP_SECONDS = 0.1  # l5kit's.
_MOST_STEER = math.radians(45) * STEP_SECONDS


class KinematicModel(ABC):
    """A model's step lasts 0.1 s, on any data. Environments keep up its rates for the real time between two frames."""

    model_prefix: str

    @abstractmethod
    def reset(self, init_state: Array) -> None:
        """Begins an episode. The state is x, y and yaw, which are 0, and the speed in metres per step."""

    @abstractmethod
    def update(self, input_action: Array) -> dict[str, Array]:
        """The next pose in the ego's own frame, as "positions" (1, 1, 2) and "yaws" (1, 1, 1)."""


class UnicycleModel(KinematicModel):
    """Turns, changes its speed, and then moves straight ahead.

    All values are per step of 0.1 s. So the default limits, which are l5kit's, are 45 degrees a second and 60 m/s².
    """

    def __init__(
        self,
        model_prefix: str = "Unicycle",
        min_acc: float = -0.6,
        max_acc: float = 0.6,
        min_steer: float = -_MOST_STEER,
        max_steer: float = _MOST_STEER,
    ) -> None:
        self.model_prefix = model_prefix
        self.min_acc = min_acc
        self.max_acc = max_acc
        self.min_steer = min_steer
        self.max_steer = max_steer

    def reset(self, init_state: Array) -> None:
        self.old_x, self.old_y, self.old_r, self.old_v = init_state[: TrajectoryStateIndices.SPEED + 1]

    def update(self, input_action: Array) -> dict[str, Array]:
        moves, speeds = self.advance(np.array([self.old_v]), np.asarray(input_action)[np.newaxis])
        self.new_x, self.new_y, self.new_r = moves[0]
        self.old_v = self.new_v = speeds[0]
        return {"positions": moves[np.newaxis, :, :2], "yaws": moves[np.newaxis, :, 2:]}

    def advance(self, speeds: Array, actions: Array) -> tuple[Array, Array]:
        """One step of many vehicles: each one's x, y and yaw in its own frame, and its new speed.

        L5Env and L5VectorEnv both call this method, so a subclass that overrides it works in both.
        """
        turns = actions[:, 0].astype(float).clip(self.min_steer, self.max_steer)
        speeds = speeds + actions[:, 1].astype(float).clip(self.min_acc, self.max_acc)
        return np.column_stack([np.cos(turns) * speeds, np.sin(turns) * speeds, turns]), speeds
