"""How closely DrivingEnv's expert retraces the recordings, and what the rules charge the recorded drivers with.

A charge against a recorded driver mostly shows a fault in a rule or in the data, so --plots draws such cases.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import rasterfeed
from rasterfeed.cle.metrics import OffRoadMetric
from rasterfeed.environment import DrivingEnv

# A driver is charged above these values. off_map is OffRoadMetric, which knows nothing of the recorded path.
RULES = {"collision": 0, "off_road": 1, "off_map": 1, "wrong_way": 0, "red_light": 0}
ALL_FRAMES = {"min_frame_history": 0, "min_frame_future": 0}


def drive(dataset: Any, args: argparse.Namespace, **options: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """One episode in each scene. The arrays are of (steps, scenes, agents), and NaN after an agent's recording."""
    scenes = np.unique(dataset.sample_info()["scene_index"])[: args.scenes]
    envs = DrivingEnv(dataset, len(scenes), ends_on="goal", start="first", observation_keys=["own_speed"], **options)
    _, first = envs.reset(seed=0, options={"scene_id": scenes})
    steps, is_running = defaultdict(list), np.ones(len(scenes), bool)
    while is_running.any():
        _, _, terminated, truncated, info = envs.step(envs.expert_actions())
        info["error"] = np.linalg.norm((info["poses"] - info["recorded_poses"])[..., :2], axis=-1)
        info["x"], info["y"] = info["poses"][..., 0], info["poses"][..., 1]
        info["off_map"] = np.zeros_like(info["off_road"])
        counts = is_running[:, None] & info.get("observed", True) & np.isfinite(info["error"].reshape(len(scenes), -1))
        for name in *RULES, "comfort", "error", "x", "y":
            steps[name].append(np.where(counts, info[name].reshape(counts.shape), np.nan))
        for env in np.flatnonzero(is_running & (terminated | truncated)) if "sim_outs" in info else ():
            for agent, output in enumerate(info["sim_outs"][env]):
                for step, metres in zip(steps["off_map"], OffRoadMetric().compute(output)[1:].tolist()):
                    step[env, agent] += metres
        is_running &= ~(terminated | truncated)
    envs.close()
    first["track_ids"] = first["track_ids"].reshape(len(scenes), -1)
    return first, {name: np.array(values) for name, values in steps.items()}


def draw_cases(dataset: Any, first: dict[str, Any], steps: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    cases, samples = [], dataset.sample_info()
    for rule, most in RULES.items():
        places = np.argwhere((steps[rule] > most).any(axis=0))
        cases += [(rule, *place) for place in np.random.default_rng(0).permutation(places)[:4]]
    if not cases:
        return
    figure = Figure(figsize=(18, 4.5 * -(-len(cases) // 4)), layout="tight")
    for number, (rule, env, agent) in enumerate(cases):
        charged = np.flatnonzero(steps[rule][:, env, agent] > RULES[rule])
        scene, track = int(first["scene_id"][env]), int(first["track_ids"][env, agent])
        frame = int(first["start_frame"][env] + charged[len(charged) // 2] + 1)
        ax = figure.add_subplot(-(-len(cases) // 4), 4, number + 1)
        (index,) = np.flatnonzero((samples["scene_index"] == scene) & (samples["frame_index"] == frame))
        rasterfeed.plot(dataset, index, ax=ax, track_id=None if track < 0 else track, legend=False, past=1)
        x, y = steps["x"][charged[len(charged) // 2], env, agent], steps["y"][charged[len(charged) // 2], env, agent]
        ax.plot(x, y, "rx")
        ax.set(xlim=(x - 18, x + 18), ylim=(y - 18, y + 18))
        ax.set_title(f"{rule} in {len(charged)} steps:\nscene {scene}, frame {frame}, track {track}", loc="left")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--scenes", type=int, default=256, help="of each source")
    parser.add_argument("--others", default="replay")
    parser.add_argument("--plots", type=Path, help="a folder for pictures of the charges")
    args = parser.parse_args()

    for source in args.sources:
        dataset = rasterfeed.SceneDataset(
            source, {"subjects": "ego", "time": {"future": 2}}, every_frame=True, **ALL_FRAMES
        )
        for control in "ego", "vehicles":
            _, steered = drive(dataset, args, control=control, others=args.others)
            errors = steered["error"]
            first, steps = drive(dataset, args, control=control, others=args.others, actions="pose", return_info=True)
            drivers = np.isfinite(steps["error"]).any(axis=0).sum()
            charges = ", ".join(
                f"{rule} {'untested' if np.isnan(steps[rule]).all() else (steps[rule] > most).any(axis=0).sum()}"
                for rule, most in RULES.items()
            )
            print(
                f"{source}, {control}: {drivers} drivers. The bicycle is {np.nanmean(errors):.3f} m off on average, "
                f"and {np.nanpercentile(errors, 99):.2f} m at the 99th percentile. "
                f"Charged: {charges}, comfort {np.nansum(steered['comfort']) / drivers:.1f} m/s each on the bicycle",
                flush=True,
            )
        if args.plots:
            args.plots.mkdir(parents=True, exist_ok=True)
            draw_cases(dataset, first, steps, args.plots / f"{'-'.join(Path(source).parts[-2:])}.png")


if __name__ == "__main__":
    main()
