"""Environments for reinforcement learning. They need Gymnasium and torch.

Importing this registers "Driving-v0" and l5kit's "L5-CLE-v0", for gymnasium.make and gymnasium.make_vec.
"""

import importlib
from typing import TYPE_CHECKING

import gymnasium

if TYPE_CHECKING:
    from ._driving import DrivingEnv
    from ._driving_parallel import ParallelDrivingEnv
    from ._driving_single import SingleDrivingEnv
else:

    def __getattr__(name: str) -> type:
        """The environments are imported lazily: torch takes seconds, and PettingZoo is optional."""
        modules = {"DrivingEnv": "", "ParallelDrivingEnv": "_parallel", "SingleDrivingEnv": "_single"}
        if name not in modules:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"._driving{modules[name]}", __name__), name)


__all__ = ["DrivingEnv", "ParallelDrivingEnv", "SingleDrivingEnv"]

gymnasium.register(
    "Driving-v0",
    entry_point="rasterfeed.environment:SingleDrivingEnv",
    vector_entry_point="rasterfeed.environment:DrivingEnv",
    order_enforce=False,
    disable_env_checker=True,
)

# Gymnasium's wrappers are off, so `env.dataset` and `env.reset_scene_id = n` reach the environment, as in l5kit.
gymnasium.register(
    "L5-CLE-v0",
    entry_point="rasterfeed.environment.envs.l5_env:L5Env",
    vector_entry_point="rasterfeed.environment.envs.l5_vector_env:L5VectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
