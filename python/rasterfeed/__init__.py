"""l5kit's datasets and a DataLoader for them, drawn by rasterfeed's renderers."""

from . import _native, configs, evaluation, geometry, logs, visualization
from ._data.datasets import AgentDataset, EgoDataset
from ._loading.loader import DataLoader
from .configs import load_config_data

__version__: str = _native.version
__all__ = [
    "AgentDataset",
    "DataLoader",
    "EgoDataset",
    "configs",
    "evaluation",
    "geometry",
    "load_config_data",
    "logs",
    "visualization",
]
