"""l5kit's ClosedLoopSimulator, and its outputs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import torch

from .._data.datasets import Dataset
from .._formats.raster import IMAGE, IMAGE_KEYS, TARGET_IMAGE
from .._loading.delivery import as_image_dtype, as_keys
from .._rollout import Rollout
from ..geometry import transform_points
from ._arrays import Array, to_numpy
from ._outputs import (
    InsOuts,
    ModelCall,
    SimulationOutput,
    SimulationOutputCLE,
    TrajectoryStateIndices,
    UnrollInputOutput,
)
from ._scenes import Scenes, name_scenes
from .dataset import CAR, SimulationConfig, SimulationDataset, _begin_episodes

__all__ = [
    "ClosedLoopSimulator",
    "ClosedLoopSimulatorModes",
    "SimulationOutput",
    "SimulationOutputCLE",
    "TrajectoryStateIndices",
    "UnrollInputOutput",
]

Model = Callable[[dict[str, torch.Tensor]], Mapping[str, Any]]
Batch = Mapping[str, Any]
_ARRAYS = torch.Tensor, np.ndarray
_CPU = torch.device("cpu")


class ClosedLoopSimulatorModes(IntEnum):
    """Who moves the ego: the simulator's model, or an environment's actions."""

    L5KIT = 0
    GYM = 1


class _ModelBatch(dict[str, Any]):
    """A batch that does not list its targets, so that a model which iterates over its keys sees no future.

    l5kit's own models read the shape of a target even while they drive, so indexing by a target's name still works.
    """

    def __init__(self, batch: Batch, targets: Collection[str], device: torch.device | None) -> None:
        super().__init__({key: _moved(values, device) for key, values in batch.items() if key not in targets})
        self._targets, self._device = {key: batch[key] for key in targets}, device

    def __missing__(self, key: str) -> Any:
        return _moved(self._targets[key], self._device)


class ClosedLoopSimulator:
    """Lets models drive the ego and the cars around it through recorded scenes.

    A model maps a batch to "positions" (N, T, 2) and "yaws" (N, T, 1) in each subject's own frame. Their first
    step becomes the subject's pose in the next frame. Renderers start at the first unroll, and stay until close().

    The batch lists no key whose role is "target", unless the option `keys` names it.

    Args:
        dataset: only the scenes and frames that it selects can be simulated. Its perturbation is ignored.
        device: where the models run, and where batches are drawn.
        keys_to_exclude: the keys that an output's `ego_ins_outs` and `agents_ins_outs` leave out.
        options: those of Rollout, such as `renderer`, `num_workers`, `image_dtype` and `channels_last`.
    """

    def __init__(
        self,
        sim_cfg: SimulationConfig,
        dataset: Dataset,
        device: torch.device | str,
        model_ego: Model | None = None,
        model_agents: Model | None = None,
        keys_to_exclude: Collection[str] = (IMAGE,),
        mode: int = ClosedLoopSimulatorModes.L5KIT,
        **options: Any,
    ) -> None:
        if mode == ClosedLoopSimulatorModes.GYM:
            if sim_cfg.use_ego_gt or not sim_cfg.use_agents_gt:
                raise ValueError("an environment moves only the ego; set use_ego_gt=False and use_agents_gt=True")
        elif model_ego is None and not sim_cfg.use_ego_gt:
            raise ValueError("the ego has no model; give model_ego, or set use_ego_gt=True")
        elif model_agents is None and not sim_cfg.use_agents_gt:
            raise ValueError("the agents have no model; give model_agents, or set use_agents_gt=True")
        self.sim_cfg = sim_cfg
        self.dataset = dataset
        self.device = device
        self.model_ego, self.model_agents = (
            model.to(device) if isinstance(model, torch.nn.Module) else model for model in (model_ego, model_agents)
        )
        self.keys_to_exclude = {keys_to_exclude} if isinstance(keys_to_exclude, str) else set(keys_to_exclude)
        self._options = options
        self._open: tuple[Scenes, Rollout] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": None}

    def __enter__(self) -> ClosedLoopSimulator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the renderers. The next unroll starts new ones."""
        opened, self._open = self._open, None
        if opened is not None:
            opened[1].close()

    def unroll(self, scene_indices: Sequence[int], *, source: int | None = None) -> list[SimulationOutput]:
        """Simulates these scenes side by side. In a join they count through all sources, unless `source` names one."""
        if self._open is None or self._open[0].dataset is not self.dataset:
            self._open = self._open_dataset()
        episodes = _begin_episodes(self._open[0], scene_indices, self.sim_cfg, source)
        scenes = SimulationDataset._of(self._open[0], episodes, self.sim_cfg)
        scenes._renderer = self._open[1]
        if not (self.sim_cfg.use_ego_gt and self.sim_cfg.use_agents_gt):
            _require_steps_of_one_frame(scenes)
        ego, agents = InsOuts(of_ego=True), InsOuts(of_ego=False)
        for step in range(len(scenes)):
            batch = None if self.sim_cfg.use_agents_gt else scenes._draw_agents(step, not self.sim_cfg.use_ego_gt)
            if batch is not None:
                agents.calls.append(self._drive(self.model_agents, self.update_agents, scenes, step, batch))
            batch = None  # The next batch can then take its memory.
            if not self.sim_cfg.use_ego_gt:
                ego.calls.append(self._drive(self.model_ego, self.update_ego, scenes, step, scenes._draw_ego(step)))
            if self.sim_cfg.show_info:
                end = "\n" if step + 1 == len(scenes) else ""
                print(f"\rstep {step + 1} of {len(scenes)}", end=end, file=sys.stderr, flush=True)
        return [SimulationOutput(scene, scenes, ego, agents) for scene in scenes.scene_dataset_batch]

    def _open_dataset(self) -> tuple[Scenes, Rollout]:
        scenes, options, device = Scenes(self.dataset), dict(self._options), torch.device(self.device)
        keys = as_keys(options.pop("keys", None)) or [key for key in scenes.usual_keys if key != TARGET_IMAGE]
        drawn_on = device if device.type == "cuda" else "cpu"
        # Each step copies its batch to NumPy's arrays, and it is quicker to make tensors of those than the reverse.
        is_plain = drawn_on == "cpu" and as_image_dtype(options.get("image_dtype")).name != "bfloat16"
        options["numpy"] = options.get("numpy") or is_plain
        return scenes, scenes.rollout([*keys, *scenes.pose_keys], device=drawn_on, **options)

    def _drive(
        self, model: Model | None, update: Callable[..., None], scenes: SimulationDataset, step: int, batch: Batch
    ) -> ModelCall:
        # These are copies. A view would keep the batch's images alive, and a model may write into its tensors.
        inputs: dict[str, Any] = {
            key: to_numpy(values).copy() for key, values in batch.items() if key not in IMAGE_KEYS
        }
        for key in IMAGE_KEYS:
            if key in batch and self.keys_to_exclude.isdisjoint((key, IMAGE)):
                inputs[key] = [image.copy() for image in to_numpy(batch[key])]
        if model is None:
            raise ValueError("sim_cfg asks for a model that this simulator was not given")
        roles = scenes._scenes.ego_roles if inputs["track_id"][0] == -1 else scenes._scenes.agent_roles
        targets = [key for key in batch if roles[key] == "target"] if self._options.get("keys") is None else []
        answer = model(_ModelBatch(batch, targets, None if self._options.get("numpy") else torch.device(self.device)))
        if not isinstance(answer, Mapping):
            raise TypeError(
                f"{name_scenes(inputs['scene_index'])}, step {step}: the model gave a {type(answer).__name__}; "
                'give a dict with "positions" and "yaws"'
            )
        outputs = {key: to_numpy(values).copy() for key, values in answer.items() if isinstance(values, _ARRAYS)}
        if step + 1 < len(scenes):
            update(scenes, step + 1, inputs, outputs)
        for_each_sample = {key: rows for key, rows in outputs.items() if rows.shape[:1] == inputs["track_id"].shape}
        return ModelCall(inputs, for_each_sample, self.keys_to_exclude)

    @staticmethod
    def update_ego(dataset: SimulationDataset, frame_idx: int, input_dict: Batch, output_dict: Batch) -> None:
        """Moves each scene's ego, in frame `frame_idx`, to the first step of the model's output."""
        positions, yaws = _next_poses(dataset._scene_ids, frame_idx, input_dict, output_dict)
        dataset.set_ego(frame_idx, 0, positions[:, None], yaws[:, None])

    @staticmethod
    def update_agents(dataset: SimulationDataset, frame_idx: int, input_dict: Batch, output_dict: Batch) -> None:
        """Like `update_ego`, for the agents of a batch. They become cars, and keep their size."""
        scene_ids = np.asarray(input_dict["scene_index"])
        positions, yaws = _next_poses(scene_ids, frame_idx, input_dict, output_dict)
        extents = input_dict.get("extent")
        dataset._set_agents(frame_idx, scene_ids, input_dict["track_id"], positions, yaws, extents, CAR, 1)

    @staticmethod
    def get_agents_in_out(
        input_dict: Batch, output_dict: Batch, keys_to_exclude: Collection[str] | None = None
    ) -> dict[int, list[UnrollInputOutput]]:
        """Splits a batch and the model's output into samples, by scene."""
        call = ModelCall(input_dict, output_dict, keys_to_exclude)
        scene_ids = dict.fromkeys(np.asarray(call.inputs["scene_index"]).tolist())
        return {scene: call.samples_in(scene) for scene in scene_ids}

    @staticmethod
    def get_ego_in_out(
        input_dict: Batch, output_dict: Batch, keys_to_exclude: Collection[str] | None = None
    ) -> dict[int, UnrollInputOutput]:
        """Like `get_agents_in_out`, for a batch that has one sample of each scene."""
        by_scene = ClosedLoopSimulator.get_agents_in_out(input_dict, output_dict, keys_to_exclude)
        if repeated := [scene for scene, samples in by_scene.items() if len(samples) > 1]:
            raise ValueError(f"the batch has more than one ego in {name_scenes(repeated)}")
        return {scene: samples[0] for scene, samples in by_scene.items()}


def _require_steps_of_one_frame(scenes: SimulationDataset) -> None:
    for episode in {episode.source: episode for episode in scenes._episodes}.values():
        setting, stride = "future_step_size", float(scenes._scenes.configs[episode.source].future_step_size)
        value, spec = stride, getattr(scenes._scenes.by_source[episode.source], "spec", None)
        if spec is not None and episode.frames > 1:
            setting, value = "scene.time.step", spec["time"]["step"]
            stride = value / float(np.median(episode.seconds()))
        if not 0.8 < stride < 1.25:
            raise ValueError(
                f"{setting} is {value:g}, and the simulator takes a model's first step as the next frame, so it would "
                f"drive at {stride:.2g} times its speed; give the simulator a dataset with {value / stride:.2g} there, "
                "and a model whose first step is one frame ahead"
            )


def _moved(values: Any, device: torch.device | None) -> Any:
    """Without a device, and for text, the values stay as they are."""
    if device is None or (isinstance(values, np.ndarray) and values.dtype.kind in "SU"):
        return values
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    return tensor if device == _CPU else tensor.to(device)


def _next_poses(scene_ids: Array, step: int, inputs: Batch, outputs: Batch) -> tuple[Array, Array]:
    count = len(inputs["yaw"])
    for key, width in ("positions", 2), ("yaws", 1):
        shape = np.shape(outputs[key]) if key in outputs else None
        if shape is None or len(shape) != 3 or shape[::2] != (count, width) or shape[1] == 0:
            found = f'no "{key}" as a tensor' if shape is None else f'"{key}" of shape {tuple(shape)}'
            raise ValueError(
                f"{name_scenes(scene_ids)}, step {step}: the model gave {found}; give ({count}, T, {width}). "
                "A model in training mode often gives only its loss."
            )
    with np.errstate(invalid="ignore"):  # The Rollout refuses what is not finite, and says where.
        positions = transform_points(outputs["positions"][:, :1], inputs["world_from_agent"])[:, 0]
    return positions, inputs["yaw"] + outputs["yaws"][:, 0, 0]
