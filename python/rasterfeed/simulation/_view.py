"""The dataset that loads the map's shapes, which the rules need even if the model's samples show no map."""

from __future__ import annotations

import json
from typing import Any

from .._data.datasets import Dataset, EgoDataset
from .._data.wrappers import datasets_within


def viewing_dataset(dataset: Any) -> Any:
    """The same sources with a config that draws the default map."""
    from torch.utils.data import ConcatDataset

    def view_of(part: Dataset, data_root: str, path: str) -> Any:
        own = json.loads(part._spec.config).get("raster_params") or {}
        kept = "semantic_map_key", "dataset_meta_key"
        raster = {
            **{key: own[key] for key in kept if key in own},
            "filter_agents_threshold": part._spec.parse_config().filter_agents_threshold,
            "raster_size": [64, 64],
            "pixel_size": [1, 1],
            "ego_center": [0.5, 0.5],
            "map_type": "box_debug" if own.get("map_type") in ("box_debug", "stub_debug") else "py_semantic",
            "disable_traffic_light_faces": False,
            "set_origin_to_bottom": True,
        }
        model = {"history_num_frames": 0, "future_num_frames": 1, "step_time": 0.1, "render_ego_history": True}
        cfg = {"model_params": model, "raster_params": raster}
        return EgoDataset(cfg, path, data_root, skip_broken=part._spec.skip_broken)

    return ConcatDataset([view_of(part, *at) for part in datasets_within(dataset) for at in part._spec.locations])
