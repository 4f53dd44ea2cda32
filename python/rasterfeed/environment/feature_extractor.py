"""SimpleCNN_GN as a features extractor of Stable-Baselines3."""

from __future__ import annotations

from typing import Any

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from .._formats.raster import GOAL_IMAGE, IMAGE
from .models import SimpleCNN_GN

__all__ = ["CustomFeatureExtractor"]


class CustomFeatureExtractor(BaseFeaturesExtractor):
    """Encodes an observation's "image", with its "goal_image" if it has one. A side needs 16 pixels or more."""

    def __init__(self, observation_space: Any, features_dim: int = 256, model_arch: str = "simple_gn") -> None:
        if model_arch != "simple_gn":
            raise NotImplementedError(f'model_arch is {model_arch!r}; the only one is "simple_gn"')
        super().__init__(observation_space, features_dim)
        self._keys = [key for key in (IMAGE, GOAL_IMAGE) if key == IMAGE or key in observation_space.spaces]
        channels = sum(observation_space[key].shape[0] for key in self._keys)
        _, height, width = observation_space[IMAGE].shape
        self.extractors = torch.nn.ModuleDict({"image": SimpleCNN_GN(channels, features_dim, (height, width))})

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        images = [observations[key] for key in self._keys]
        features: torch.Tensor = self.extractors["image"](torch.cat(images, dim=1) if len(images) > 1 else images[0])
        return features
