"""Training data for motion prediction and planning, exact and fast enough to keep a GPU busy.

    dataset = rasterfeed.SceneDataset("/data/waymo/training")
    for batch in rasterfeed.DataLoader(dataset, batch_size=256, shuffle=True, device="cuda"):
        ...

SceneDataset returns agents over time, map polylines and the lane graph, and `map` adds a step of your own.
AgentDataset and EgoDataset return l5kit's rasters, and the two classes that end in Vectorized its vectors.
MtrDataset returns the Motion Transformer's input. Each of them reads Lyft, Argoverse 2, Waymo Open Motion,
ScenarioNet's folders and your own logs. `rasterfeed demo` generates a town to try them on.

rasterfeed.evaluation scores predictions and writes submissions, and rasterfeed.plot draws them. Rollout,
rasterfeed.simulation and rasterfeed.environment close the loop, and rasterfeed.live makes samples in a car or
another simulator.
"""

import importlib
from typing import TYPE_CHECKING

from . import (
    _native,
    configs,
    data,
    evaluation,
    geometry,
    importers,
    kinematic,
    live,
    logs,
    polylines,
    random,
    tables,
    visualization,
)
from ._data.collate import collate
from ._data.datasets import AgentDataset, EgoDataset
from ._formats.mtr import MtrDataset
from ._formats.scene import SceneDataset
from ._formats.vectors import AgentDatasetVectorized, EgoDatasetVectorized
from ._plotting.plot import plot
from ._rollout import Rollout
from .configs import load_config_data

if TYPE_CHECKING:
    from ._loading.loader import DataLoader
else:

    def __getattr__(name: str) -> object:
        """DataLoader needs torch, whose import would cost every command seconds. The recipes import this package."""
        if name == "recipes":
            return importlib.import_module("rasterfeed.recipes")
        if name != "DataLoader":
            raise AttributeError(f"module 'rasterfeed' has no attribute {name!r}")
        from ._loading.loader import DataLoader

        return DataLoader

    def __dir__() -> list[str]:
        return sorted({*globals(), "DataLoader", "recipes"})


__version__: str = _native.version
__all__ = [
    "AgentDataset",
    "AgentDatasetVectorized",
    "DataLoader",
    "EgoDataset",
    "EgoDatasetVectorized",
    "MtrDataset",
    "Rollout",
    "SceneDataset",
    "collate",
    "configs",
    "data",
    "evaluation",
    "geometry",
    "importers",
    "kinematic",
    "live",
    "load_config_data",
    "logs",
    "plot",
    "polylines",
    "random",
    "recipes",
    "tables",
    "visualization",
]
