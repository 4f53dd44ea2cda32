"""The dataset whose images show the map in animations."""

from __future__ import annotations

import json
from typing import Any

from .._arguments import as_count
from .._data.datasets import Dataset, EgoDataset
from .._data.wrappers import datasets_within

SIZE = 448
PIXEL_SIZE = 0.2


def viewing_dataset(dataset: Any, size: int = SIZE, pixel_size: float = PIXEL_SIZE) -> Any:
    """The same sources with a config for viewing, since the model's config may draw a tiny picture, or none."""
    from torch.utils.data import ConcatDataset

    def view_of(part: Dataset, data_root: str, path: str) -> Any:
        own = json.loads(part._spec.config).get("raster_params") or {}
        kept = "semantic_map_key", "dataset_meta_key"
        raster = {
            **{key: own[key] for key in kept if key in own},
            "filter_agents_threshold": part._spec.parse_config().filter_agents_threshold,
            "raster_size": [as_count("size", size, 64)] * 2,
            "pixel_size": [pixel_size] * 2,
            "ego_center": [0.5, 0.5],
            "map_type": "box_debug" if own.get("map_type") in ("box_debug", "stub_debug") else "py_semantic",
            "disable_traffic_light_faces": False,
            "set_origin_to_bottom": True,
        }
        model = {"history_num_frames": 0, "future_num_frames": 1, "step_time": 0.1, "render_ego_history": True}
        cfg = {"model_params": model, "raster_params": raster}
        return EgoDataset(cfg, path, data_root, skip_broken=part._spec.skip_broken)

    return ConcatDataset([view_of(part, *at) for part in datasets_within(dataset) for at in part._spec.locations])
