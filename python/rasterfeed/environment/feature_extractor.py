"""SimpleCNN_GN as a features extractor of Stable-Baselines3."""

from __future__ import annotations

from typing import Any

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from .models import SimpleCNN_GN

__all__ = ["CustomFeatureExtractor"]


class CustomFeatureExtractor(BaseFeaturesExtractor):
    """Encodes an observation's "image", whose sides may be any size from 16 pixels up."""

    def __init__(self, observation_space: Any, features_dim: int = 256, model_arch: str = "simple_gn") -> None:
        if model_arch != "simple_gn":
            raise NotImplementedError(f'model_arch is {model_arch!r}; the only one is "simple_gn"')
        super().__init__(observation_space, features_dim)
        channels, height, width = observation_space["image"].shape
        self.extractors = torch.nn.ModuleDict({"image": SimpleCNN_GN(channels, features_dim, (height, width))})

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        features: torch.Tensor = self.extractors["image"](observations["image"])
        return features
