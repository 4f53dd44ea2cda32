"""Reads l5kit's YAML configs, and finds those that come with the package."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from . import _native

__all__ = ["config_path", "load_config_data"]


def config_path(name: str) -> Path:
    """The file of the ready config for "lyft", "argoverse" or "waymo". A dataset takes it as its `cfg`."""
    files = _ready_configs()
    if name not in files:
        raise ValueError(f"there is no ready config named {name!r}; choose from {', '.join(sorted(files))}")
    return files[name]


def load_config_data(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The sections of a YAML or JSON file, read as the commands read it. A dataset checks them when it is made."""
    if isinstance(path, str) and not os.path.isfile(path) and path in _ready_configs():
        raise FileNotFoundError(
            f"there is no file {path}; for that ready config, give rasterfeed.configs.config_path({path!r})"
        )
    with open(path, "rb") as file:
        config = _native.parse_yaml(file.read(), path)
    if not isinstance(config, dict):
        raise ValueError(f"{path}: it has no sections; give an l5kit config, with model_params and raster_params")
    return config


def _ready_configs() -> dict[str, Path]:
    return {file.stem: file for file in Path(__file__).with_name("ready_configs").glob("*.yaml")}
