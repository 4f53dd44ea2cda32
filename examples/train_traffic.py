"""Trains one policy for all vehicles by PPO, scores it before and after, and animates the result.

    rasterfeed demo --steps 0 --out town
    python train_traffic.py town/scenes/town.zarr

It needs Gymnasium and matplotlib. Each vehicle is to drive to where its recording ends, among the others. It sees its
route and its nearest neighbours. The last quarter of the scenes is held out for the scores. On one machine, the same
seed and flags give the same policy.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import rasterfeed
from rasterfeed.environment import DrivingEnv
from rasterfeed.visualization import save_animation

ROUTE_POINTS = 8
SPEC = {
    "subjects": "ego",  # This selects the frames. Each controlled vehicle is the subject of its own observation.
    "time": {"past": 0.1, "future": 0.0},
    "agents": {"seen": "present", "count": 9, "radius": 40},
    "map": False,
    "route": {"points": ROUTE_POINTS, "resample": 3.0},
}
KEYS = [
    *("own_speed", "goal_position", "route_points", "route_valid"),
    *("past_positions", "past_yaws", "past_velocities", "sizes", "agent_valid"),
]
REWARD = {"collision": -2.0, "red_light": 0.0}  # The policy does not see the lights.
DISCOUNT, TRACE, CLIP = 0.97, 0.9, 0.2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="any dataset's path")
    parser.add_argument("--envs", type=int, default=32, help="scenes at a time")
    parser.add_argument("--horizon", type=int, default=16, help="steps between two updates")
    parser.add_argument("--steps", type=int, default=1_000_000, help="of all vehicles together")
    parser.add_argument("--episodes", type=int, default=64, help="for the scores")
    parser.add_argument("--threads", type=int, default=4, help="of torch; the policy is too small for more")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("run"), help="for the policy and an animation")
    return parser.parse_args()


def features_of(seen: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A vehicle's own features, and those of each neighbour. All are of about unit size, and padding is zeros."""
    route, goal, sizes = seen["route_points"], seen["goal_position"], seen["sizes"][:, :, :2]
    distance = goal.norm(dim=1, keepdim=True)
    # Steering depends on small offsets to the side, so those get a finer scale too.
    offsets = route[..., 1] / (2 + 0.2 * route[..., 0].abs())
    own = [seen["own_speed"] / 5 - 1, sizes[:, 0] / 5, goal / (distance + 1), distance.clamp(max=40) / 20]
    own += [route.flatten(1) / 15, offsets.clamp(-2, 2), seen["route_valid"][:, -1:]]

    places, yaws, velocities = (seen[f"past_{key}"][:, 1:, -1] for key in ("positions", "yaws", "velocities"))
    closing = velocities - seen["past_velocities"][:, :1, -1]
    from_route = (places[:, :, None] - route[:, None]).norm(dim=3).amin(dim=2, keepdim=True)
    nearness = (-places.norm(dim=2, keepdim=True) / 8).exp()
    others = [places / 15, (places[..., 1:] / 2).tanh(), (from_route / 3).tanh(), 2 * nearness, closing / 5]
    others += [velocities / 8, torch.stack([yaws.cos(), yaws.sin()], 2), sizes[:, 1:] / 5, torch.ones_like(nearness)]
    return torch.cat(own, 1), torch.cat(others, 2) * seen["agent_valid"][:, 1:, None]


class Network(nn.Module):
    """Encodes each neighbour alone, and takes the greatest value of each channel, so their order does not matter."""

    def __init__(self, outputs: int, gain: float) -> None:
        super().__init__()
        self.neighbour = nn.Sequential(nn.Linear(14, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
        last = nn.Linear(64, outputs)
        self.head = nn.Sequential(
            nn.Linear(7 + 3 * ROUTE_POINTS + 32, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), last
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.orthogonal_(layer.weight, gain if layer is last else 1)
                nn.init.zeros_(layer.bias)

    def forward(self, own: Tensor, others: Tensor) -> Tensor:
        pooled = (self.neighbour(others) * others[..., -1:]).max(dim=1).values
        return self.head(torch.cat([own, pooled], 1))


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.actor, self.critic = Network(2, 0.01), Network(1, 0.3)
        self.log_spread = nn.Parameter(torch.full((2,), -0.5))

    def forward(self, own: Tensor, others: Tensor) -> torch.distributions.Normal:
        return torch.distributions.Normal(self.actor(own, others), self.log_spread.exp(), validate_args=False)


def placed(rows: Tensor, mask: Any) -> Tensor:
    """Spreads a row for each observed vehicle over all places of (scenes, vehicles)."""
    places = rows.new_zeros(*mask.shape, *rows.shape[1:])
    places[torch.as_tensor(mask)] = rows
    return places


def actions_of(choices: Tensor, info: dict[str, Any]) -> Tensor:
    """Driving seldom needs the whole range of acceleration, and still less that of steering."""
    return placed(choices * torch.tensor([0.5, 0.3]), info["observed"])


class Experience(NamedTuple):
    own: Tensor
    others: Tensor
    choices: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


class Collector:
    def __init__(self, envs: DrivingEnv, policy: Policy, seed: int) -> None:
        self.envs, self.policy = envs, policy
        self.look(*envs.reset(seed=seed))

    @torch.no_grad()
    def look(self, seen: dict[str, Tensor], info: dict[str, Any]) -> None:
        self.features, self.info = features_of(seen), info
        self.values = placed(self.policy.critic(*self.features)[:, 0], info["observed"])

    @torch.no_grad()
    def collect(self, horizon: int) -> Experience:
        rows, steps = [], []
        for _ in range(horizon):
            features, values, active = self.features, self.values, torch.as_tensor(self.info["active"])
            acts = active[torch.as_tensor(self.info["observed"])]
            distribution = self.policy(*features)
            choices = distribution.sample()
            rows.append([column[acts] for column in (*features, choices, distribution.log_prob(choices).sum(1))])
            seen, *_, info = self.envs.step(actions_of(choices, self.info))
            self.look(seen, info)
            # A vehicle whose time ran out could have gone on, so its last observation's value counts.
            ahead = DISCOUNT * self.values * torch.as_tensor(~info["terminated"])
            surprise = torch.as_tensor(info["rewards"]).float() + ahead - values
            steps.append((active, values, surprise, torch.as_tensor(info["active"])))

        advantage, estimates = torch.zeros_like(self.values), []
        for active, values, surprise, goes_on in reversed(steps):
            advantage = (surprise + DISCOUNT * TRACE * advantage * goes_on) * active
            estimates.append([advantage[active], (advantage + values)[active]])
        return Experience(*map(torch.cat, zip(*rows)), *map(torch.cat, zip(*reversed(estimates))))


def update(policy: Policy, optimiser: torch.optim.Optimizer, experience: Experience) -> None:
    advantages = experience.advantages
    experience = experience._replace(advantages=(advantages - advantages.mean()) / (advantages.std() + 1e-6))
    for _ in range(3):
        for rows in torch.randperm(len(advantages)).chunk(4):
            batch = Experience(*(column[rows] for column in experience))
            ratios = (policy(batch.own, batch.others).log_prob(batch.choices).sum(1) - batch.log_probabilities).exp()
            gain = torch.min(ratios * batch.advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * batch.advantages).mean()
            error = (policy.critic(batch.own, batch.others)[:, 0] - batch.returns).square().mean()
            optimiser.zero_grad()
            (error - gain).backward()
            nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
            optimiser.step()


@torch.no_grad()
def score(envs: DrivingEnv, act: Callable[[dict[str, Tensor], dict[str, Any]], Any]) -> str:
    """Plays one episode in each environment. The seed gives the same episodes each time."""
    seen, info = envs.reset(seed=0)
    vehicles, is_running = info["active"].sum(), np.ones(envs.num_envs, bool)
    counts = {"goal": 0, "collision": 0, "off_road": 0}
    while is_running.any():
        seen, _, terminated, truncated, info = envs.step(act(seen, info))
        ends = info["terminated"] & is_running[:, None]
        crashes = ends & info["collision"]
        counts["collision"] += crashes.sum()
        counts["goal"] += (ends & ~crashes & info["goal"]).sum()
        counts["off_road"] += (ends & ~crashes & ~info["goal"]).sum()
        is_running &= ~(terminated | truncated)
    goal, collision, off_road = (count / vehicles for count in counts.values())
    return (
        f"of {vehicles} vehicles, {goal:.1%} reach their goals, {collision:.1%} collide, {off_road:.1%} leave the road"
    )


def main() -> None:
    args = parse_arguments()
    if (args.out / "traffic.pt").exists():
        raise SystemExit(f"{args.out} has the policy of an earlier run; give another --out, or delete it")
    args.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(args.seed)
    torch.set_num_threads(args.threads)
    scenes = rasterfeed.SceneDataset(args.source, SPEC).sample_info()["scene_index"]
    is_held_out = scenes >= max(0.75 * (scenes.max() + 1), 1)

    def open_envs(chosen: np.ndarray, count: int, **options: Any) -> DrivingEnv:
        dataset = rasterfeed.SceneDataset(args.source, SPEC, indices=np.flatnonzero(chosen) if chosen.any() else None)
        options |= {"observation_keys": KEYS, "padded": False, "device": "cpu"}
        return DrivingEnv(dataset, count, control="vehicles", others="idm", reward=REWARD, **options)

    policy = Policy()
    optimiser = torch.optim.Adam(policy.parameters(), eps=1e-5)

    def act(seen: dict[str, Tensor], info: dict[str, Any]) -> Tensor:
        return actions_of(policy(*features_of(seen)).mean, info)

    training, held_out = open_envs(~is_held_out, args.envs), open_envs(is_held_out, args.episodes)
    print("the expert:", score(held_out, lambda *_: held_out.expert_actions()))
    print("before training:", score(held_out, act), flush=True)
    collector, done, reported, start = Collector(training, policy, args.seed), 0, 0, time.perf_counter()
    while done < args.steps:
        optimiser.param_groups[0]["lr"] = 2e-3 * (1 - done / args.steps)
        experience = collector.collect(args.horizon)
        update(policy, optimiser, experience)
        done += len(experience.returns)
        if reported < (reported := 4 * done // args.steps) < 4:
            print(f"after {done:,} steps:", score(held_out, act), flush=True)
    print(f"after training for {done:,} steps, in {time.perf_counter() - start:.0f} s:", score(held_out, act))
    torch.save(policy.state_dict(), args.out / "traffic.pt")
    training.close()
    held_out.close()

    shown = open_envs(is_held_out, 1, return_info=True)
    seen, info = shown.reset(seed=args.seed)
    with torch.no_grad():
        while "sim_outs" not in info:
            seen, *_, info = shown.step(act(seen, info))
    save_animation(info["sim_outs"][0][0], args.out / "traffic.gif")
    shown.close()


if __name__ == "__main__":
    main()
