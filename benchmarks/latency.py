"""The time from asking for one batch of random samples until it is ready on the GPU, with nothing prefetched."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Iterator

import measure
import torch

import rasterfeed


class OneRandomBatch:
    """Each epoch is one batch, so that the loader cannot begin before it is asked."""

    def __init__(self, samples: int, size: int) -> None:
        self.batches = iter([random.choices(range(samples), k=size) for _ in range(2000)])

    def __iter__(self) -> Iterator[list[int]]:
        yield next(self.batches)


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--renderers", nargs="+", default=["cuda", "gl"])
    parser.add_argument("--batch-size", type=int, default=256)
    args = parser.parse_args()
    kind = rasterfeed.EgoDataset if args.dataset == "ego" else rasterfeed.AgentDataset
    dataset = kind(args.config, args.source, data_root=args.data)
    for renderer in args.renderers:
        loader = rasterfeed.DataLoader(
            dataset, batch_sampler=OneRandomBatch(len(dataset), args.batch_size), renderer=renderer,
            device="cuda", image_dtype=torch.bfloat16, channels_last=True,
        )  # fmt: skip
        times = []
        for _ in range(2000):
            start = time.perf_counter()
            next(iter(loader))
            torch.cuda.synchronize()
            times.append(1e3 * (time.perf_counter() - start))
        # Each renderer checks a block of the store when it first reads it, so most batches only warm up.
        deciles = statistics.quantiles(times[1500:], n=10)
        print(f"{renderer}: the median is {deciles[4]:.2f} ms, and nine in ten take under {deciles[8]:.2f} ms")


if __name__ == "__main__":
    main()
