"""MtrDataset."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import check_path_is_first
from .._data.datasets import AgentDataset, FilePath
from .._plain_config import plain_config
from ..configs import load_config_data


class MtrDataset(AgentDataset):
    """The `input_dict` of the Motion Transformer (github.com/sshaoshuai/MTR), with one centre object in each sample.

    Objects and polylines are padded with zeros. docs/samples.md describes the keys and the settings.

    Args:
        path: Waymo's records or any other source, or a list of paths to join.
        dataset_cfg: MTR's DATA_CONFIG, its whole config or that file's path. By default, the settings of its paper.
        data_root: the data folder. By default, L5KIT_DATA_FOLDER.
        training: whether the "train" or the "test" value of SAMPLE_INTERVAL applies.
        max_objects: the length of the objects' axis. Of more objects, the nearest are used. By default no sample loses
            an object.
        fix_pedestrian_flag: sets the flag that MTR leaves 0, and that its checkpoints have therefore never seen.
        driveway_type: keeps driveways, with this number as their type. By default they are left out.
        history_num_frames: the past steps, without the present. By default 10.
        future_num_frames: by default 80.
        **selection: AgentDataset's other arguments, such as `tracks`, `indices` and `skip_broken`.
    """

    def __init__(
        self,
        path: FilePath | Sequence[FilePath],
        dataset_cfg: Mapping[str, Any] | FilePath | None = None,
        data_root: FilePath | None = None,
        *,
        training: bool = True,
        max_objects: int | None = None,
        fix_pedestrian_flag: bool | None = None,
        driveway_type: int | None = None,
        history_num_frames: int | None = None,
        future_num_frames: int | None = None,
        **selection: Any,
    ) -> None:
        check_path_is_first(path, "MtrDataset", "dataset_cfg")
        cfg = _sections_of(dataset_cfg)
        settings = cfg["DATA_CONFIG"]
        arguments = {
            "MAX_OBJECTS": max_objects,
            "FIX_PEDESTRIAN_FLAG": fix_pedestrian_flag,
            "DRIVEWAY_TYPE": driveway_type,
            "HISTORY_NUM_FRAMES": history_num_frames,
            "FUTURE_NUM_FRAMES": future_num_frames,
        }
        settings.update({key: value for key, value in arguments.items() if value is not None})
        interval, mode = settings.get("SAMPLE_INTERVAL"), "train" if training else "test"
        if isinstance(interval, Mapping):
            if mode not in interval:
                raise ValueError(f"DATA_CONFIG.SAMPLE_INTERVAL.{mode} is missing; add it, such as `{mode}: 1`")
            settings["SAMPLE_INTERVAL"] = interval[mode]
        super().__init__(cfg, path, data_root, **selection)

    @staticmethod
    def batch_dict(batch: Mapping[str, Any]) -> dict[str, Any]:
        """Wraps a batch as MTR's model takes it. Pass this to a DataLoader as `transform`.

        As in MTR's own batches, the objects' axis is trimmed to the fullest sample, and the ids are NumPy arrays.
        """
        import torch

        count = len(next(iter(batch.values())))
        # The types stay on the CPU, so counting by them does not wait for a GPU.
        objects = int((batch["obj_types"] != "").sum(axis=1).max()) if "obj_types" in batch else None
        inputs: dict[str, Any] = {}
        for key, values in batch.items():
            kept = values[:, :objects] if key.startswith("obj_") else values
            is_for_numpy = key in ("scenario_id", "obj_types", "obj_ids", "center_objects_type", "center_objects_id")
            inputs[key] = np.asarray(kept) if is_for_numpy else torch.as_tensor(kept).contiguous()
        return {"batch_size": count, "input_dict": inputs, "batch_sample_count": [1] * count}

    @staticmethod
    def collate_batch(batch_list: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Like `batch_dict`, for a list of samples. Pass this to torch's own DataLoader as `collate_fn`."""
        return MtrDataset.batch_dict({key: _stacked([sample[key] for sample in batch_list]) for key in batch_list[0]})


def _stacked(values: list[Any]) -> NDArray[Any]:
    """The datasets in one of torch's ConcatDatasets may differ in the length of the objects' axis."""
    if len({np.shape(value) for value in values}) == 1:
        return np.stack(values)
    stacked = np.zeros((len(values), max(map(len, values)), *values[0].shape[1:]), values[0].dtype)
    for row, value in zip(stacked, values):
        row[: len(value)] = value
    return stacked


def _sections_of(dataset_cfg: Any) -> dict[str, Any]:
    """A copy of the config with a DATA_CONFIG section, which the caller may modify."""
    given = load_config_data(dataset_cfg) if isinstance(dataset_cfg, (str, os.PathLike)) else dataset_cfg
    given = {} if given is None else given
    settings = given.get("DATA_CONFIG", given) if isinstance(given, Mapping) else given
    if not isinstance(settings, Mapping):
        raise TypeError(f"dataset_cfg holds a {type(settings).__name__}; give MTR's DATA_CONFIG as a dict, or a path")
    own = given.get("sample_params") or {}
    inputs = own.get("inputs") if isinstance(own, Mapping) else None
    if "model_params" in settings and inputs is None:
        raise ValueError("dataset_cfg is an l5kit config; give MTR's DATA_CONFIG, or leave it out")
    if inputs is not None and list(np.atleast_1d(inputs)) != ["mtr"]:
        raise ValueError(f"sample_params.inputs is {inputs!r}; give that config to AgentDataset, or write mtr there")
    if settings is given and "model_params" not in given:
        given = {"DATA_CONFIG": {key: value for key, value in given.items() if key != "sample_params"}}
    named = {**own, "inputs": "mtr"} if isinstance(own, Mapping) else own
    return plain_config({"DATA_CONFIG": {}, **given, "sample_params": named})
