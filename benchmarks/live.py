"""Times one live sample in Python, on real frames: through LiveSampler, and through l5kit's arguments.

With --l5kit it times l5kit's own rasterize() on the same arrays. Run that with a Python that has l5kit 1.5.0, after a
run without, which saves the arrays.
"""

from __future__ import annotations

import argparse
import pickle
import statistics
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import measure
import numpy as np
import yaml


def report(name: str, steps: int, work: Callable[[int], Any]) -> None:
    spans = []
    for step in range(steps):
        start = time.perf_counter()
        work(step)
        spans.append((time.perf_counter() - start) * 1e3)
    spans = sorted(spans[steps // 10 :])
    print(f"{name}: median {statistics.median(spans):.2f} ms, 99% within {spans[len(spans) * 99 // 100]:.2f} ms")


def time_rasterize(name: str, rasterizer: Any, records: list[tuple[Any, Any]], depth: int) -> None:
    faces = [np.zeros(0, [("face_id", "U16"), ("traffic_light_id", "U16"), ("traffic_light_face_status", "f4", 3)])]
    histories = [records[step : step + depth][::-1] for step in range(len(records) - depth)]
    calls = [(np.concatenate([f for f, _ in past]), [a for _, a in past], faces * depth) for past in histories]
    report(name, len(calls), lambda step: rasterizer.rasterize(*calls[step]))


def time_rasterfeed(args: argparse.Namespace, depth: int) -> None:
    import rasterfeed
    from rasterfeed.data import AGENT_DTYPE, FRAME_DTYPE
    from rasterfeed.live import EGO, Frame, LiveSampler

    dataset = rasterfeed.EgoDataset(args.config, args.source, args.data)
    rollout = rasterfeed.Rollout(dataset)
    rollout.reset(0, args.scene)
    tracks, records = [], []
    for step in range(rollout.scene_lengths()[args.scene]):
        ego, others = rollout.ego(0, step), rollout.agents(0, step)
        columns = [np.concatenate([ego[key], others[key]]) for key in ("position", "yaw", "extent")]
        ids, classes = np.append(EGO, others["track_id"]), np.append(3, others["agent_class"])
        tracks.append(((ids, *columns, classes), np.append(1, others["probability"])))

        frame, rows = np.zeros(1, FRAME_DTYPE), np.zeros(len(ids) - 1, AGENT_DTYPE)
        frame["ego_translation"][:, :2] = ego["position"]
        cosine, sine = np.cos(ego["yaw"][0]), np.sin(ego["yaw"][0])
        frame["ego_rotation"] = [[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]
        rows["centroid"] = others["position"]
        for key in ("yaw", "extent", "track_id"):
            rows[key] = others[key]
        rows["label_probabilities"][np.arange(len(rows)), others["agent_class"]] = others["probability"]
        records.append((frame, rows))
    args.arrays.write_bytes(
        pickle.dumps([(f.dtype.descr, f.tobytes(), a.dtype.descr, a.tobytes()) for f, a in records])
    )
    print(f"{np.mean([len(rows) for _, rows in records]):.0f} agents a frame")

    for dtype in ("float32", "uint8"):
        sampler = LiveSampler(dataset, scene=args.scene, image_dtype=dtype)
        frames: deque[Frame] = deque(maxlen=sampler.frames_needed)

        def tick(step: int, sampler: LiveSampler = sampler, frames: deque[Frame] = frames) -> None:
            columns, probabilities = tracks[step]
            frames.append(Frame(*columns, probabilities=probabilities))
            sampler.sample(frames)

        report(f"a new Frame and its {dtype} sample", len(tracks), tick)
    time_rasterize("rasterize", dataset.rasterizer, records, depth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    measure.add_config_flag(parser)
    parser.add_argument("--data", required=True, help="the Lyft dataset's folder")
    parser.add_argument("--source", default="scenes/sample.zarr")
    parser.add_argument("--scene", type=int, default=0)
    parser.add_argument("--arrays", type=Path, default=Path("build/live-arrays.pickle"))
    parser.add_argument("--l5kit", action="store_true")
    args = parser.parse_args()
    config = yaml.safe_load(Path(args.config).read_text())
    depth = config["model_params"]["history_num_frames"] + 1
    if not args.l5kit:
        return time_rasterfeed(args, depth)
    from l5kit.data import LocalDataManager
    from l5kit.rasterization import build_rasterizer

    saved = pickle.loads(args.arrays.read_bytes())
    records = [(np.frombuffer(frame, one), np.frombuffer(rows, other)) for one, frame, other, rows in saved]
    time_rasterize("l5kit's rasterize", build_rasterizer(config, LocalDataManager(args.data)), records, depth)


if __name__ == "__main__":
    main()
