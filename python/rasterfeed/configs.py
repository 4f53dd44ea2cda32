"""Reads l5kit's YAML configs, and finds those that come with the package."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml

from . import _native

__all__ = ["config_path", "load_config_data"]


class _Loader(yaml.SafeLoader):
    """Also reads the tuples that yaml.dump writes."""

    def construct_tuple(self, node: Any) -> tuple[Any, ...]:
        return tuple(self.construct_sequence(node))


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.construct_tuple)


def config_path(name: str) -> Path:
    """The file of the ready config for "lyft", "argoverse" or "waymo". A dataset takes it as its `cfg`."""
    files = _ready_configs()
    if name not in files:
        raise ValueError(f"there is no ready config named {name!r}; choose from {', '.join(sorted(files))}")
    return files[name]


def load_config_data(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Returns the file's sections as they are. A dataset checks them when it is made."""
    if isinstance(path, str) and not os.path.isfile(path) and path in _ready_configs():
        raise FileNotFoundError(
            f"there is no file {path}; for that ready config, give rasterfeed.configs.config_path({path!r})"
        )
    with open(path, "rb") as file:
        text = file.read()
    try:
        config = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        _native.refuse_pasted_marks(text, path, False)
        raise ValueError(f"{path}: {_describe(error)}; correct it") from None
    _native.refuse_pasted_marks(text, path, True)
    if not isinstance(config, dict):
        raise ValueError(f"{path}: it has no sections; give an l5kit config, with model_params and raster_params")
    return config


def _ready_configs() -> dict[str, Path]:
    return {file.stem: file for file in Path(__file__).with_name("ready_configs").glob("*.yaml")}


def _describe(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None:
        return f"line {error.problem_mark.line + 1} is not valid YAML ({error.problem})"
    return f"this is not valid YAML ({' '.join(str(error).split())})"
