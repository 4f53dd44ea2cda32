"""EgoDatasetVectorized and AgentDatasetVectorized."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._data.datasets import AgentDataset, EgoDataset
from .._plain_config import plain_config


def _with_vectors(cfg: Mapping[str, Any]) -> Mapping[str, Any]:
    """Adds vectors to the config's inputs. As in l5kit, `raster_params` alone does not add an image."""
    sections = plain_config(cfg)
    section = sections.get("sample_params") or {}
    if not isinstance(section, Mapping):
        return sections  # The C++ parser reports this mistake.
    inputs = section.get("inputs", [])
    named = inputs if isinstance(inputs, list) else [inputs]
    return {**sections, "sample_params": {**section, "inputs": [*named, "vectors"]}}


class EgoDatasetVectorized(EgoDataset):
    """l5kit's vectorised sample for each frame, centred on the ego. It takes EgoDataset's arguments.

    The config needs `data_generation_params`. With `sample_params: {inputs: [raster, vectors]}` a sample has its image
    too. docs/samples.md lists the keys.
    """

    _amended = staticmethod(_with_vectors)


class AgentDatasetVectorized(AgentDataset):
    """EgoDatasetVectorized's keys for each selected agent in each frame. It takes AgentDataset's arguments."""

    _amended = staticmethod(_with_vectors)
