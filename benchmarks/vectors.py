"""Measures l5kit's vectors and MTR's samples, from Lyft's scenes and from copies of one Waymo scenario. Prints CSV.

The copies have different maps, so that a renderer cannot cache a map's polylines from one sample to the next. The rate
of a core divides by the CPU time of all processes, the trainer's included.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

from scenarios import copy_waymo, feed, prepare

URBAN_DRIVER = """
model_params: {history_num_frames_ego: 1, history_num_frames_agents: 3, future_num_frames: 12, step_time: 0.1}
raster_params: {filter_agents_threshold: 0.5}
data_generation_params:
  other_agents_num: 30
  max_agents_distance: 35
  lane_params:
    {max_num_lanes: 30, max_points_per_lane: 20, max_points_per_crosswalk: 20, max_retrieval_distance_m: 35,
     max_num_crosswalks: 20}
"""
MTR = "DATA_CONFIG: {NUM_OF_SRC_POLYLINES: 768}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of Lyft's dataset")
    parser.add_argument("--source", default="scenes/sample.zarr")
    parser.add_argument("--waymo", type=Path, required=True, help="a TFRecord file, whose first record is used")
    parser.add_argument("--copies", type=int, default=1000, help="few copies would mostly measure the start of epochs")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(RASTERFEED_CACHE=str(scratch / "cache"), RASTERFEED_LOG="warning")
        (scratch / "copies").mkdir()
        copy_waymo(args.waymo, scratch / "copies", args.copies)
        sources = {
            "Lyft": ["--data", args.data, "--source", args.source],
            "Waymo": ["--source", str(scratch / "copies")],
        }
        print("samples,source,samples_per_second,samples_per_core_second")
        for kind, text, subject in ("l5kit's vectors", URBAN_DRIVER, "ego"), ("MTR", MTR, "agent"):
            (scratch / "config.yaml").write_text(text)
            for name, source in sources.items():
                flags = ["--config", str(scratch / "config.yaml"), *source, "--dataset", subject]
                prepare(flags)
                rate, of_a_core = feed([*flags, "--batch-size", "32"], args.seconds)
                print(f"{kind},{name},{rate:.0f},{of_a_core:.0f}", flush=True)


if __name__ == "__main__":
    main()
