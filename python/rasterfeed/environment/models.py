"""The small image encoder of l5kit's policies."""

from __future__ import annotations

from torch import nn

__all__ = ["SimpleCNN_GN"]


def SimpleCNN_GN(num_input_channels: int, features_dim: int, image_size: tuple[int, int] = (112, 112)) -> nn.Module:
    """Two convolutions with group norm, and a linear layer. Weights saved from l5kit's network load into it."""
    layers: list[nn.Module] = []
    channels, (height, width) = num_input_channels, image_size
    for wider in 64, 32:
        convolution = nn.Conv2d(channels, wider, 7, stride=2, padding=3, bias=False)
        layers += [convolution, nn.GroupNorm(wider // 16, wider), nn.ReLU(), nn.MaxPool2d(2)]
        channels, height, width = wider, (height + 1) // 4, (width + 1) // 4
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * height * width, features_dim))
