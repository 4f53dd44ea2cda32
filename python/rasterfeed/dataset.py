"""The datasets, under l5kit's module path."""

from ._data.datasets import AgentDataset, EgoDataset
from ._formats.vectors import AgentDatasetVectorized, EgoDatasetVectorized

__all__ = ["AgentDataset", "AgentDatasetVectorized", "EgoDataset", "EgoDatasetVectorized"]
