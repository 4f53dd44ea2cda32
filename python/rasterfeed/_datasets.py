"""Pickles of the first release name this module."""

from ._data.datasets import AgentDataset, EgoDataset

__all__ = ["AgentDataset", "EgoDataset"]
