"""Teaches a policy to drive with Stable-Baselines3's PPO, and scores it before and after.

    rasterfeed demo --steps 0 --out town
    python train_ppo.py --data town

It needs stable-baselines3 and matplotlib. The policy steers and accelerates. It is rewarded for going 6 m/s, and pays
for leaving the road, for collisions and for red lights. Without `reward=`, it would learn to follow the recorded ego.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

import rasterfeed
from rasterfeed.environment.envs.l5_env import L5Env
from rasterfeed.environment.reward import Transition
from rasterfeed.environment.stable_baselines import L5VecEnv
from rasterfeed.visualization import save_animation

CRUISE = 0.6  # Metres a step.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="default: L5KIT_DATA_FOLDER")
    parser.add_argument("--scenes", default="scenes/town.zarr", help="any dataset's path")
    parser.add_argument("--size", type=int, default=36, help="the image's side, 36 pixels or more; it shows 24 m")
    parser.add_argument("--envs", type=int, default=32)
    parser.add_argument("--steps", type=int, default=30_000, help="of all environments together")
    parser.add_argument("--episodes", type=int, default=20, help="for the scores")
    parser.add_argument("--out", type=Path, default=Path("run"), help="for the policy and an animation")
    return parser.parse_args()


def reward(step: Transition) -> np.ndarray:
    moves, yaws = step.poses - step.previous_poses, step.poses[:, 2]
    ahead = moves[:, 0] * np.cos(yaws) + moves[:, 1] * np.sin(yaws)
    red_light = np.nan_to_num(step.red_light)  # Some datasets record no lights.
    costs = np.abs(ahead - CRUISE) + np.minimum(step.off_road, 1) + (step.collision >= 0) + 5 * red_light
    return (1 - costs) / 10


def score(model: PPO, env: L5Env, episodes: int) -> str:
    """The seeds give the same episodes each time."""
    rewards = []
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        has_ended = False
        while not has_ended:
            action, _ = model.predict(observation, deterministic=True)
            observation, earned, terminated, truncated, _ = env.step(action)
            rewards.append(earned)
            has_ended = terminated or truncated
    return f"an episode earns {sum(rewards) / episodes:.2f} of at most {len(rewards) / episodes / 10:.2f}"


def main() -> None:
    args = parse_arguments()
    if (args.out / "ppo.zip").exists():
        raise SystemExit(f"{args.out} has the policy of an earlier run; give another --out, or delete it")
    args.out.mkdir(parents=True, exist_ok=True)
    config = rasterfeed.load_config_data(rasterfeed.configs.config_path("lyft"))
    config["model_params"].update(history_num_frames=1, future_num_frames=1)
    config["raster_params"].update(raster_size=[args.size] * 2, pixel_size=[24 / args.size] * 2, ego_center=[0.25, 0.5])
    dataset = rasterfeed.EgoDataset(config, args.scenes, args.data)
    options = {"dataset": dataset, "use_kinematic": True, "reward": reward, "observation_keys": ["image", "curr_speed"]}

    envs = VecMonitor(L5VecEnv(args.envs, **options))
    policy = {"features_extractor_kwargs": {"cnn_output_dim": 32}, "log_std_init": -1}
    model = PPO(
        "MultiInputPolicy", envs, 1e-3, n_steps=32, batch_size=128, n_epochs=4, gamma=0.9, policy_kwargs=policy, seed=0
    )
    with L5Env(**options) as env:
        print("before training,", score(model, env, args.episodes))
        model.learn(args.steps)
        print("after training,", score(model, env, args.episodes))
        save_animation(env.get_episode_outputs()[0], args.out / "ppo.gif")
    model.save(args.out / "ppo.zip")
    envs.close()


if __name__ == "__main__":
    main()
