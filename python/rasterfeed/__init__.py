"""l5kit's datasets and a DataLoader for them, drawn by rasterfeed's renderers."""

from typing import TYPE_CHECKING

from . import _native, configs, data, evaluation, geometry, kinematic, live, logs, random, tables, visualization
from ._data.datasets import AgentDataset, EgoDataset
from ._data.mtr import MtrDataset
from ._data.vectorized import AgentDatasetVectorized, EgoDatasetVectorized
from ._rollout import Rollout
from .configs import load_config_data

if TYPE_CHECKING:
    from ._loading.loader import DataLoader
else:

    def __getattr__(name: str) -> type:
        """DataLoader derives from torch's. Importing that takes seconds, which the command and the importers save."""
        if name != "DataLoader":
            raise AttributeError(f"module 'rasterfeed' has no attribute {name!r}")
        from ._loading.loader import DataLoader

        return DataLoader

    def __dir__() -> list[str]:
        return sorted({*globals(), "DataLoader"})


__version__: str = _native.version
__all__ = [
    "AgentDataset",
    "AgentDatasetVectorized",
    "DataLoader",
    "EgoDataset",
    "EgoDatasetVectorized",
    "MtrDataset",
    "Rollout",
    "configs",
    "data",
    "evaluation",
    "geometry",
    "kinematic",
    "live",
    "load_config_data",
    "logs",
    "random",
    "tables",
    "visualization",
]
