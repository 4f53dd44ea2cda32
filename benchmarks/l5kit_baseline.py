"""Prints the samples/s of l5kit's own shuffled DataLoader. Run it with a Python that has l5kit 1.5.0."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import measure
import yaml
from l5kit import data, dataset, rasterization
from torch.utils.data import DataLoader, RandomSampler


def main() -> None:
    args = measure.parser_with_input(__doc__).parse_args()
    config = yaml.safe_load(Path(args.config).read_text())
    workers = len(os.sched_getaffinity(0))
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as scratch:
        # l5kit may write a mask into its zarr.
        zarr = shutil.copytree(Path(args.data, args.source), Path(scratch, "copy.zarr"), copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(zarr):
            os.chmod(folder, 0o700)
        kind = dataset.EgoDataset if args.dataset == "ego" else dataset.AgentDataset
        rasterizer = rasterization.build_rasterizer(config, data.LocalDataManager(args.data))
        samples = kind(config, data.ChunkedDataset(str(zarr)).open(), rasterizer)
        sampler = RandomSampler(samples, replacement=True, num_samples=10**7)
        batches = iter(DataLoader(samples, batch_size=16, sampler=sampler, num_workers=workers))
        for _ in range(4 * workers + 8):
            next(batches)
        start, count = time.perf_counter(), 0
        # Workers deliver in rounds, so the clock stops only after a whole one.
        while time.perf_counter() - start < args.seconds:
            count += sum(len(next(batches)["image"]) for _ in range(workers))
        print(count / (time.perf_counter() - start))


if __name__ == "__main__":
    main()
