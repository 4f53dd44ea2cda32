"""l5kit's environment, with Gymnasium's interface."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from ..._arguments import as_count
from ..._data.datasets import FilePath
from ..._formats.raster import IMAGE_KEYS
from ...simulation._animation import pictures_of
from ...simulation._episodes import Array, to_numpy
from ...simulation.dataset import SimulationConfig, SimulationDataset
from ...simulation.unroll import ClosedLoopSimulator, UnrollInputOutput
from .._core import (
    MAX_ACC,
    MAX_STEER,
    RANDOM_SCENE,
    EnvCore,
    EpisodeOutputGym,
    SimulationConfigGym,
    check_reset_options,
    checked_actions,
    rescaled,
)
from ..kinematic_model import KinematicModel, UnicycleModel
from ..reward import L2DisplacementYawReward, Reward, RewardFunction, Transition, _parse_reward

__all__ = ["MAX_ACC", "MAX_STEER", "EpisodeOutputGym", "GymStepOutput", "L5Env", "SimulationConfigGym"]

_ONLY = np.arange(1)


class GymStepOutput(NamedTuple):
    """l5kit's `done` is `terminated or truncated`."""

    obs: dict[str, Any]
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class L5Env(gymnasium.Env[dict[str, Any], Array]):
    """The policy drives the ego through a stretch of a recorded scene, whose agents are replayed.

    An action is the next x, y and yaw in the ego's own frame. With `use_kinematic` it is steering and acceleration, and
    its third value is not used. An episode is truncated at its last frame, and terminated only if the reward says so.
    A step that raises has changed nothing.

    Args:
        env_config_path: a config or its path. `train_data_loader.key` or `val_data_loader.key` names the scenes.
            Its `gym_params` may limit them, with `max_scene_id`, `max_val_scene_id`, or `overfit` and `overfit_id`.
        dmg: the data folder. By default, L5KIT_DATA_FOLDER.
        train: if false, the validation scenes are taken, from `start_frame_index` on.
        reward: a Reward, or a function of a Transition. By default, L2DisplacementYawReward.
        cle: if false, actions do not move the ego.
        rescale_action: scales actions from -1 to 1 up to the vehicle's range. Otherwise they are metres and radians.
        reset_scene_id: the scene of the next episode. Each reset moves on to the next of `scene_ids`.
        return_info: puts the finished episode into the last step's `info["sim_outs"]`.
        randomize_start: begins each training episode at a random frame.
        dataset: in place of the first two arguments. Episodes lie in the scenes and frames that it selects.
        observation_keys: the keys of a sample that the policy sees. By default the image, or else all inputs.
        options: those of Rollout. With `device`, observations are torch's tensors there.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(
        self,
        env_config_path: FilePath | Mapping[str, Any] | None = None,
        dmg: Any = None,
        sim_cfg: SimulationConfig | None = None,
        train: bool = True,
        reward: Reward | RewardFunction | None = None,
        cle: bool = True,
        rescale_action: bool = True,
        use_kinematic: bool = False,
        kin_model: KinematicModel | None = None,
        reset_scene_id: int | None = None,
        return_info: bool = False,
        randomize_start: bool = True,
        *,
        dataset: Any = None,
        observation_keys: Sequence[str] | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f'render_mode is {render_mode!r}; give "rgb_array" or None')
        if not (reward is None or isinstance(reward, Reward) or callable(reward)):
            raise TypeError(f"reward is a {type(reward).__name__}; give a Reward, or a function of a Transition")
        options = {"num_workers": 1, **options}
        self._core = core = EnvCore(
            env_config_path, dmg, dataset, sim_cfg, train, randomize_start, observation_keys, options, False
        )
        self.dataset, self.sim_cfg, self.step_time = core.dataset, core.sim_cfg, core.step_time
        self.observation_space, self.action_space = core.observation_space, core.action_space
        self.max_scene_id, self.scene_ids = core.max_scene_id, core.scene_ids
        self.metadata = {**self.metadata, "render_fps": core.frames_a_second}
        self.reward = L2DisplacementYawReward() if reward is None else reward
        self.train, self.cle, self.return_info, self.render_mode = train, cle, return_info, render_mode
        self.rescale_action, self.use_kinematic, self.reset_scene_id = rescale_action, use_kinematic, reset_scene_id
        if use_kinematic:
            self.kin_model = UnicycleModel() if kin_model is None else kin_model
            self.kin_rescale = core.kin_rescale()
        else:
            self.non_kin_rescale = core.non_kin_rescale()
        self.sim_dataset: SimulationDataset | None = None
        self._is_running = False

    def set_reset_id(self, reset_id: int | None = None) -> None:
        self.reset_scene_id = reset_id

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options={"scene_id": n}` chooses this episode's scene."""
        super().reset(seed=seed)
        check_reset_options(options or {}, "scene_id")
        wanted = RANDOM_SCENE
        if options:
            wanted = as_count("scene_id", options["scene_id"])
        elif self.reset_scene_id is not None:
            wanted = int(self._core.next_scenes(as_count("reset_scene_id", self.reset_scene_id)))
            self.reset_scene_id = wanted + 1
        self._is_running = False
        if self.sim_dataset is not None:
            self.sim_dataset._episodes.release()
        scene_id, first, end = (int(one[0]) for one in self._core.begin(self.np_random, _ONLY, np.array([wanted])))
        self.scene_index = scene_id
        self.sim_dataset = self._core.simulation(scene_id, first, end, self._core.backend)
        self.ego_ins_outs: dict[int, list[UnrollInputOutput]] = defaultdict(list)
        self.agents_ins_outs: dict[int, list[list[UnrollInputOutput]]] = defaultdict(list)
        if isinstance(self.reward, Reward):
            self.reward.reset()
        if self.use_kinematic:
            self.kin_model.reset(np.array([0, 0, 0, *self._core.first_speeds(_ONLY, np.array([scene_id]))]))
        self.frame_index = 1
        observation = self._observe(self.sim_dataset, 1)
        self._is_running = True
        return observation, {"scene_id": scene_id, "start_frame": first}

    def step(self, action: Array) -> GymStepOutput:
        scenes = self.sim_dataset
        if scenes is None or not self._is_running:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset()")
        scene_ids, frames = np.array([self.scene_index]), np.array([self.frame_index + 1])
        actions = checked_actions(action, (3,), scene_ids, frames, _ONLY)
        history = self.ego_ins_outs[self.scene_index]
        kin_state = copy.copy(vars(self.kin_model)) if self.use_kinematic else {}
        unmoved = scenes._episodes.rollout.ego(_ONLY, frames)
        try:
            self.ego_output_dict = self._next_pose(actions, scene_ids, frames)
            if self.cle:
                ClosedLoopSimulator.update_ego(scenes, int(frames[0]), self.ego_input_dict, self.ego_output_dict)
            history += ClosedLoopSimulator.get_ego_in_out(self.ego_input_dict, self.ego_output_dict).values()
            if isinstance(self.reward, Reward):
                answer: Any = self.reward.get_reward(self.frame_index, list(self.get_episode_outputs()))
            else:
                answer = self.reward(Transition(self._core.backend, _ONLY, scene_ids, frames, actions))
            totals, ended, parts = _parse_reward(answer, scene_ids, frames)
            observation = self._observe(scenes, self.frame_index + 1)
        except BaseException:
            del history[self.frame_index - 1 :]
            scenes._episodes.edit("set_ego", _ONLY, frames, unmoved["position"], unmoved["yaw"])
            if self.use_kinematic:
                vars(self.kin_model).update(kin_state)
            raise

        self.frame_index += 1
        terminated, truncated = bool(ended[0]), self.frame_index == len(scenes) - 1
        self._is_running = not (terminated or truncated)
        info: dict[str, Any] = {name: float(values[0]) for name, values in parts.items()}
        if self.return_info and not self._is_running:
            first = scenes.sim_cfg.start_frame_index
            info["sim_outs"] = [self._core.output(0, self.scene_index, first, self.frame_index + 1, history)]
        return GymStepOutput(observation, float(totals[0]), terminated, truncated, info)

    def get_episode_outputs(self) -> list[EpisodeOutputGym]:
        """The episode so far. Beyond the present frame, the ego is still where it was recorded."""
        if self.sim_dataset is None:
            raise gymnasium.error.ResetNeeded("there has been no episode; call reset()")
        return [EpisodeOutputGym(self.scene_index, self.sim_dataset, self.ego_ins_outs, self.agents_ins_outs)]

    def render(self) -> Any:
        """The present frame, as an animation shows it."""
        if self.render_mode is None:
            return None
        episodes = self.get_episode_outputs()[0]._episodes
        return next(pictures_of(episodes, 0, [self.frame_index]))

    def close(self) -> None:
        self._is_running = False
        if self.sim_dataset is not None:
            self.sim_dataset._episodes.release()
        self._core.backend.close()

    def _next_pose(self, actions: Array, scene_ids: Array, frames: Array) -> dict[str, Array]:
        if self.rescale_action:
            actions = rescaled(actions, self.kin_rescale if self.use_kinematic else self.non_kin_rescale)
        if self.use_kinematic:
            move = self.kin_model.update(actions[0, :2])
            length = float(self._core.step_lengths(_ONLY, scene_ids, frames)[0])
            return {**move, "positions": move["positions"] * length, "yaws": move["yaws"] * length}
        return {"positions": actions[np.newaxis, :, :2], "yaws": actions[np.newaxis, :, 2:]}

    def _observe(self, scenes: SimulationDataset, frame: int) -> dict[str, Any]:
        batch = scenes._draw_ego(frame)
        self.ego_input_dict = {key: to_numpy(values).copy() for key, values in batch.items() if key not in IMAGE_KEYS}
        return {key: values[0] for key, values in self._core.observations(batch).items()}
