"""SceneDataset."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, ClassVar, cast

from numpy.typing import ArrayLike

from .. import _native
from .._arguments import as_count, check_path_is_first
from .._data.datasets import Dataset, FilePath
from ..importers import _names
from ..kinematic import AckermanPerturbation

_SECTIONS = ("scene", "sample_params", "model_params", "raster_params")


class SceneDataset(Dataset):
    """Agents over time, the map as polylines, and the lane graph. docs/scenes.md describes the spec and the keys.

    Args:
        path: any source, or a list of paths to join.
        spec: what a sample holds, as a dict or a file's path. Every key has a default. It may also be a whole config
            with the section `scene`, whose `raster_params` then add a raster.
        data_root: the data folder. By default, L5KIT_DATA_FOLDER.
        every_frame: takes samples at every frame, not only at a scenario's present one.
        min_frame_history: how many frames before a sample must have its subject: 10, or 0 at a present frame.
        min_frame_future: the same for the frames after it: 1, or 0 at a present frame.
        every_nth_frame: selects the samples whose frame_index is a multiple of this, and those at a present frame.
        indices: selects these among the remaining samples, in this order.
        skip_broken: leaves broken scenarios out, and lists them in `skipped()`.
        perturbation: moves the ego off its path, and fits a way back as its future.
    """

    names: ClassVar[Mapping[str, tuple[str, ...]]] = MappingProxyType(
        {
            "classes": _names.CLASSES,
            "roles": _names.ROLES,
            "map_kinds": _names.KINDS,
            "map_types": _names.TYPES,
            "map_parts": _names.PARTS,
            "map_lights": ("none", "unknown", "green", "yellow", "red"),
            "map_link_kinds": (*_names.LINKS[:4], "next_piece"),
        }
    )
    """For each key that holds a choice, the names of its numbers. The length is the size of an embedding."""

    def __init__(
        self,
        path: FilePath | Sequence[FilePath],
        spec: Mapping[str, Any] | FilePath | None = None,
        data_root: FilePath | None = None,
        *,
        every_frame: bool = False,
        min_frame_history: int | None = None,
        min_frame_future: int | None = None,
        every_nth_frame: int = 1,
        indices: ArrayLike | None = None,
        skip_broken: bool = False,
        perturbation: AckermanPerturbation | None = None,
    ) -> None:
        check_path_is_first(path, "SceneDataset", "spec")
        if spec is not None and not isinstance(spec, (Mapping, str, os.PathLike)):
            raise TypeError(f"spec is a {type(spec).__name__}; give a dict, such as {{'subjects': 'all'}}, or a path")
        cfg, opening = self._ego_spec(
            {} if spec is None else spec, path, data_root, every_nth_frame, indices, skip_broken
        )
        opening = replace(
            opening,
            ego=_settings_of(opening.parse_config())["subjects"] in ("ego", "scene"),
            by_scene_spec=True,
            min_frame_history=None if min_frame_history is None else as_count("min_frame_history", min_frame_history),
            min_frame_future=None if min_frame_future is None else as_count("min_frame_future", min_frame_future),
            every_frame=bool(every_frame),
        )
        super().__init__(self._amended(cfg), opening, perturbation)

    @property
    def spec(self) -> dict[str, Any]:
        """A copy of the spec, with every default filled in."""
        return {**(json.loads(self._spec.config)["scene"] or {}), **_settings_of(self._spec.parse_config())}

    @staticmethod
    def _amended(cfg: Mapping[str, Any]) -> Mapping[str, Any]:
        """Makes a whole config of a spec, and names its formats."""
        if not any(section in cfg for section in _SECTIONS):
            cfg = {"scene": cfg}
        for key in "recorded", "extra_keys":  # The config's reader knows the other keys by their values.
            if isinstance(cfg.get(key), (bool, Sequence)):
                raise ValueError(f"{key} stands at the config's top level, where it has no effect; move it to scene")
        own = cfg.get("sample_params") or {}
        if not isinstance(own, Mapping):
            return cfg
        raster = cfg.get("raster_params")
        has_raster = isinstance(raster, Mapping) and ("raster_size" in raster or "map_type" in raster)
        inputs = own.get("inputs", ["raster"] if has_raster else [])
        inputs = list(inputs) if isinstance(inputs, Sequence) and not isinstance(inputs, str) else [inputs]
        return {
            "scene": {},
            **cfg,
            "sample_params": {**own, "inputs": inputs if "scene" in inputs else [*inputs, "scene"]},
        }


def _settings_of(config: _native.Config) -> dict[str, Any]:
    return cast("dict[str, Any]", _native.parse_yaml(config.settings_text("scene").encode(), "the spec"))
