"""l5kit's environment, with Gymnasium's interface."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from ..._arguments import as_count
from ..._data.datasets import FilePath
from ..._formats.raster import IMAGE_KEYS
from ...simulation._animation import pictures_of
from ...simulation._arrays import Array, to_numpy
from ...simulation._outputs import EpisodeOutputGym
from ...simulation._simulator import RANDOM_SCENE
from ...simulation.dataset import SimulationConfig, SimulationDataset
from ...simulation.unroll import ClosedLoopSimulator, UnrollInputOutput
from .._core import MAX_ACC, MAX_STEER, L5Core, SimulationConfigGym
from .._spaces import observations_of
from .._vector import as_render_mode, check_reset_options, seed_from
from ..kinematic_model import STEP_SECONDS, KinematicModel, UnicycleModel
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


class L5Env(L5Core, gymnasium.Env[dict[str, Any], Array]):
    """The policy drives the ego through a stretch of a recorded scene, whose agents are replayed.

    An action is the next x, y and yaw in the ego's own frame. With `use_kinematic` it is steering and acceleration, and
    its third value is not used. An episode is truncated at its last frame, and terminated only if the reward says so.
    A step that raises, or is interrupted, has changed nothing.

    Args:
        env_config_path: a config or its path. `train_data_loader.key` or `val_data_loader.key` names the scenes.
            Its `gym_params` may limit them, with `max_scene_id`, `max_val_scene_id`, or `overfit` and `overfit_id`.
        dmg: the data folder. By default, L5KIT_DATA_FOLDER.
        train: if false, the validation scenes are taken, from `start_frame_index` on.
        reward: a Reward, or a function of a Transition. By default, L2DisplacementYawReward.
        cle: if false, actions do not move the ego.
        rescale_action: makes 1 mean 40 m/s ahead, 4 m/s aside and 45°/s, or with `use_kinematic` 45°/s and 60 m/s².
            Otherwise actions are metres and radians.
        reset_scene_id: the scene of the next episode. Each reset moves on to the next of `scene_ids`.
        return_info: puts the finished episode into the last step's `info["sim_outs"]`.
        randomize_start: begins each training episode at a random frame.
        dataset: in place of the first two arguments. Episodes lie in the scenes and frames that it selects.
        observation_keys: the keys of a sample that the policy sees. By default the image, or else all inputs.
        options: those of Rollout. Observations are NumPy's arrays, and their images uint8. With `device` they are
            torch's tensors there, and their images float32.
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
        self.render_mode = as_render_mode(render_mode)
        if not (reward is None or isinstance(reward, Reward) or callable(reward)):
            raise TypeError(f"reward is a {type(reward).__name__}; give a Reward, or a function of a Transition")
        options = {"num_workers": 1, **options}
        self.observation_space, self.action_space = self._open(
            1, env_config_path, dmg, dataset, sim_cfg, train, randomize_start, observation_keys, options, 0, True
        )
        self.metadata = {**self.metadata, "render_fps": self._frames_a_second}
        self.reward = L2DisplacementYawReward() if reward is None else reward
        self.kin_model = UnicycleModel() if kin_model is None else kin_model
        self.cle, self.return_info = cle, return_info
        self.rescale_action, self.use_kinematic, self.reset_scene_id = rescale_action, use_kinematic, reset_scene_id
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
        simulator, wanted, next_id = self._simulator, RANDOM_SCENE, self.reset_scene_id
        if options and options["scene_id"] is not None:
            wanted = as_count("scene_id", options["scene_id"])
        elif next_id is not None:
            wanted = int(self.scene_ids[self.scene_ids[:-1].searchsorted(as_count("reset_scene_id", next_id))])
            next_id = wanted + 1
        with simulator.all_or_nothing():
            simulator.reset(_ONLY, wanted, seed_from(self.np_random))
            observation = self._observe()
        self.scene_index, self.frame_index, self.reset_scene_id = int(simulator["scene_ids"][0]), 1, next_id
        episode = simulator.native.episode(0)
        sim_cfg = replace(self.sim_cfg, start_frame_index=episode.first_frame, num_simulation_steps=episode.frames)
        self.sim_dataset = SimulationDataset._of(simulator.scenes, [episode], sim_cfg)
        self.sim_dataset._renderer = simulator.rollout
        self.ego_ins_outs: dict[int, list[UnrollInputOutput]] = defaultdict(list)
        self.agents_ins_outs: dict[int, list[list[UnrollInputOutput]]] = defaultdict(list)
        if isinstance(self.reward, Reward):
            self.reward.reset()
        self.kin_model.reset(np.array([0, 0, 0, simulator["speeds"].item() * STEP_SECONDS]))
        self._is_running = True
        return observation, {"scene_id": self.scene_index, "start_frame": episode.first_frame}

    def step(self, action: Array) -> GymStepOutput:
        if not self._is_running:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset()")
        simulator, actions, history = self._simulator, self._checked(action, (3,)), self.ego_ins_outs[self.scene_index]
        kin_state = copy.copy(vars(self.kin_model))
        try:
            with simulator.all_or_nothing():
                moves = self._move(actions)[np.newaxis]
                self.ego_output_dict = {"positions": moves[..., :2], "yaws": moves[..., 2:]}
                history += ClosedLoopSimulator.get_ego_in_out(self.ego_input_dict, self.ego_output_dict).values()
                step = Transition(simulator, _ONLY, actions)
                if isinstance(self.reward, Reward):
                    answer: Any = self.reward.get_reward(self.frame_index, list(self.get_episode_outputs()))
                else:
                    answer = self.reward(step)
                totals, ended, parts = _parse_reward(answer, step)
                observation = self._observe()
        except BaseException:
            del history[self.frame_index - 1 :]
            vars(self.kin_model).update(kin_state)
            raise

        self.frame_index, self._speeds = self.frame_index + 1, self._next_speeds
        terminated, truncated = bool(ended[0]), bool(simulator["is_truncated"][0])
        self._is_running = not (terminated or truncated)
        info: dict[str, Any] = {name: float(values[0]) for name, values in parts.items()}
        if self.return_info and not self._is_running:
            info["sim_outs"] = [simulator.output(0, steps=history)]
        return GymStepOutput(observation, float(totals[0]), terminated, truncated, info)

    def get_episode_outputs(self) -> list[EpisodeOutputGym]:
        """The episode so far. Beyond the present frame, the ego is still where it was recorded."""
        if self.sim_dataset is None:
            raise gymnasium.error.ResetNeeded("there has been no episode; call reset()")
        return [self._simulator.output(0, steps=self.ego_ins_outs[self.scene_index], whole=True)]

    def render(self) -> Any:
        """The present frame, as an animation shows it."""
        return self.render_mode and next(pictures_of(self.get_episode_outputs()[0], [self.frame_index]))

    def close(self) -> None:
        self._is_running = False
        self._simulator.close()

    def _observe(self) -> dict[str, Any]:
        batch = self._simulator.draw(_ONLY)
        self.ego_input_dict = {key: to_numpy(values).copy() for key, values in batch.items() if key not in IMAGE_KEYS}
        return {key: values[0] for key, values in observations_of(batch, self._keys).items()}
