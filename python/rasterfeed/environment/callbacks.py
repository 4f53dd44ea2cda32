"""Scores a policy in closed loop while Stable-Baselines3 trains it."""

from __future__ import annotations

import csv
import math
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.vec_env import sync_envs_normalization, unwrap_vec_normalize

from .._data.datasets import FilePath
from ..cle.composite_metrics import CompositeMetricAggregator
from ..cle.metric_set import L5MetricSet
from ..cle.scene_type_agg import compute_cle_scene_type_aggregations
from ..cle.validators import ValidationCountingAggregator
from .gym_metric_set import _COLLISION_NAMES, CLEMetricSet

__all__ = ["L5KitEvalCallback"]


class L5KitEvalCallback(EvalCallback):
    """Every `eval_freq` calls, drives the first `n_eval_episodes` scenes that the environment's dataset selects.

    The scores are logged under `prefix`.

    Args:
        eval_env: an environment that was made with `return_info=True`.
        n_eval_envs: ignored, since the number is read from `eval_env`. It is there for l5kit's signature.
        metric_set: must have the displacement and the three collisions. By default, CLEMetricSet.
        scene_id_to_type_path: for `enable_scene_type_aggregation`, a CSV file with rows of scene id and type.
    """

    def __init__(
        self,
        eval_env: Any,
        eval_freq: int = 10000,
        n_eval_episodes: int = 10,
        n_eval_envs: int = 4,
        metric_set: L5MetricSet | None = None,
        enable_scene_type_aggregation: bool | None = False,
        scene_id_to_type_path: FilePath | None = None,
        prefix: str = "eval",
        verbose: int = 0,
    ) -> None:
        super().__init__(eval_env, n_eval_episodes=n_eval_episodes, eval_freq=eval_freq, verbose=verbose)
        self.n_eval_envs = self.eval_env.num_envs
        self.prefix = prefix
        self.metric_set = CLEMetricSet() if metric_set is None else metric_set
        for name in "displacement_error_l2", *_COLLISION_NAMES:
            if name not in self.metric_set.evaluation_plan.metrics_dict():
                raise RuntimeError(f"the metric set lacks {name!r}, which this callback logs; add it")
        if not all(self.eval_env.get_attr("return_info")):
            raise ValueError("eval_env gives no finished episodes; make it with return_info=True")
        self.scene_ids = self.eval_env.get_attr("scene_ids", [0])[0][:n_eval_episodes].tolist()
        self.enable_scene_type_aggregation = enable_scene_type_aggregation
        if enable_scene_type_aggregation:
            if scene_id_to_type_path is None:
                raise ValueError("enable_scene_type_aggregation needs scene_id_to_type_path")
            self.scene_ids_to_scene_types = _read_scene_types(scene_id_to_type_path, set(self.scene_ids))

    def evaluate_scenes(self) -> None:
        """Each environment takes an equal run of the scenes. The metric set gets their episodes."""
        run = math.ceil(len(self.scene_ids) / self.n_eval_envs)
        firsts = run * np.arange(self.n_eval_envs)
        left = np.clip(len(self.scene_ids) - firsts, 0, run)
        for env, first in enumerate(firsts[left > 0].tolist()):
            self.eval_env.env_method("set_reset_id", self.scene_ids[first], indices=[env])
        observations: Any = self.eval_env.reset()
        while left.any():
            actions, _ = self.model.predict(observations, deterministic=True)
            observations, _, done, infos = self.eval_env.step(actions)
            for env in np.flatnonzero(done & (left > 0)).tolist():
                self.metric_set.evaluate(infos[env]["sim_outs"])
                left[env] -= 1

    @staticmethod
    def compute_ade_fde(metric_set: L5MetricSet) -> tuple[float, float]:
        """The scenes' mean of the displacement from frame 1 on, and of that in the last frame."""
        errors = [results["displacement_error_l2"] for results in metric_set.evaluator.metric_results().values()]
        ade, fde = np.mean([(float(e[1:].mean()), float(e[-1])) for e in errors] or [(0, 0)], axis=0).tolist()
        return ade, fde

    def _init_callback(self) -> None:
        """The base class would make folders for a best model, which this callback does not save."""

    def _on_step(self) -> bool:
        if self.eval_freq <= 0 or self.n_calls % self.eval_freq != 0:
            return True
        if self.model.get_vec_normalize_env() is not None:
            if unwrap_vec_normalize(self.eval_env) is None:
                raise ValueError("the training environment is within a VecNormalize; wrap eval_env in the same way")
            sync_envs_normalization(self.training_env, self.eval_env)
        self.evaluate_scenes()
        evaluator = self.metric_set.evaluator
        scores = ValidationCountingAggregator().aggregate(evaluator.validation_results())
        scores["total_collision"] = sum(scores.get(name, 0) for name in _COLLISION_NAMES)
        scores |= CompositeMetricAggregator().aggregate(evaluator.composite_metric_results())
        scores["ade"], scores["fde"] = self.compute_ade_fde(self.metric_set)
        for name, score in scores.items():
            self.logger.record(f"{self.prefix}/{name}", np.asarray(score).item())
        if self.enable_scene_type_aggregation:
            for name, count in compute_cle_scene_type_aggregations(
                self.metric_set, self.scene_ids_to_scene_types, []
            ).items():
                self.logger.record(name, count)
        self.logger.record("time/total timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)
        self.metric_set.reset()
        return True


def _read_scene_types(path: FilePath, scene_ids: set[int]) -> list[list[str]]:
    """The rows may come in any order, and a scene may have several or none."""
    types: list[list[str]] = [[] for _ in range(max(scene_ids, default=-1) + 1)]
    try:
        rows = list(csv.reader(Path(path).read_text(encoding="utf-8-sig").splitlines()))
    except (UnicodeDecodeError, csv.Error):
        raise ValueError(f"{path}: this is not UTF-8 text; unpack the file, or save it as UTF-8 CSV") from None
    for line, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row]
        if not any(cells):
            continue
        if len(cells) < 2 or not cells[0].isdecimal():
            raise ValueError(
                f"{path}: line {line} is {','.join(row)!r}; write a scene's id, a comma and its type, as UTF-8"
            )
        if int(cells[0]) in scene_ids:
            types[int(cells[0])].append(cells[1])
    return types
