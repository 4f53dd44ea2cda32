"""Reads l5kit's YAML configs, and finds those that come with the package."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from . import _native

__all__ = ["config_path", "load_config_data"]


def config_path(name: str) -> Path:
    """The file of the built-in config "scene", "lyft", "argoverse" or "waymo", to copy and edit."""
    files = _ready_configs()
    if name not in files:
        raise ValueError(f"there is no built-in config named {name!r}; choose from {', '.join(sorted(files))}")
    return files[name]


def load_config_data(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The sections of a YAML or JSON file, read as the commands read it. A dataset checks them when it is made.

    A built-in config's name, such as "scene" or "waymo", stands for it, unless the working folder has such a file.
    """
    name = os.fspath(path)
    if name.isalnum() and not os.path.isfile(name):  # A folder of data often has such a name.
        files = _ready_configs()
        if name not in files:
            raise FileNotFoundError(
                f"{name}: there is no such config; give a file or one of {', '.join(sorted(files))}"
            )
        path = files[name]
    with open(path, "rb") as file:
        config = _native.parse_yaml(file.read(), path)
    if not isinstance(config, dict):
        raise ValueError(f"{path}: it has no sections; give a scene spec, or an l5kit config with model_params")
    return config


def _ready_configs() -> dict[str, Path]:
    return {file.stem: file for file in Path(__file__).with_name("ready_configs").glob("*.yaml")}
