"""Steps a second of L5VectorEnv with a trivial policy, resets included, and where a step's time goes."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import torch

import rasterfeed
from rasterfeed.environment.envs.l5_vector_env import L5VectorEnv
from rasterfeed.environment.reward import L2DisplacementYawReward, Transition

imitation = L2DisplacementYawReward()


def with_rules(step: Transition) -> object:
    return imitation(step)["total"] - (step.collision >= 0) - step.off_road - step.red_light


def measure(envs: L5VectorEnv, seconds: float) -> tuple[float, dict[str, float]]:
    """The steps a second, without those that only reset, and the shares of the time that the parts of a step take."""
    simulator, spent = envs._simulator, {"draw": 0.0, "step": 0.0}

    def timed(name: str) -> Callable[..., object]:
        method = getattr(simulator, name)

        def call(*arguments: object) -> object:
            start = time.perf_counter()
            result = method(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return call

    simulator.draw, simulator.step = timed("draw"), timed("step")
    observations, _ = envs.reset(seed=0)
    for duration in seconds / 3, seconds:  # The first pass warms up.
        start, steps = time.perf_counter(), 0
        spent.update(draw=0, step=0)
        while time.perf_counter() - start < duration:
            # The actions depend on the images, so no step can begin before the last one's are drawn.
            actions = observations["image"][:, -3:, 56, 56].float() / 5000
            observations, _, _, _, info = envs.step(actions)
            steps += int(info["_reward_tot"].sum()) if "reward_tot" in info else 0
        elapsed = time.perf_counter() - start
    return steps / elapsed, {name: part / elapsed for name, part in spent.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the dataset's folder")
    parser.add_argument("--source", default="scenes/sample.zarr")
    parser.add_argument("--envs", type=int, nargs="+", default=[1024])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--renderers", nargs="+", default=["auto"])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--image-dtype", default="float32")
    parser.add_argument("--rules", action="store_true", help="also reward collisions, off-road and red lights")
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()

    config = rasterfeed.load_config_data(rasterfeed.configs.config_path("lyft"))
    config["model_params"].update(history_num_frames=1, future_num_frames=1)
    config["raster_params"].update(raster_size=[112, 112], pixel_size=[0.5, 0.5], ego_center=[0.25, 0.5])
    dataset = rasterfeed.EgoDataset(config, args.source, args.data)
    for renderer in args.renderers:
        for count in args.envs:
            envs = L5VectorEnv(
                count, dataset=dataset, use_kinematic=True, reward=with_rules if args.rules else None,
                device=args.device, renderer=renderer, num_workers=args.workers, image_dtype=args.image_dtype,
            )  # fmt: skip
            speed, shares = measure(envs, args.seconds)
            shape = " x ".join(map(str, envs.observation_space["image"].shape))
            parts = f"{shares['draw']:.0%} of the time drawing, {shares['step']:.0%} in the core's step"
            print(f"{renderer}, {shape} on {args.device}: {speed:,.0f} steps/s, {parts}")
            envs.close()


if __name__ == "__main__":
    main()
