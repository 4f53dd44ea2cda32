"""Measures the CPU time that the trainer's thread spends in next() for a batch that is already drawn.

python benchmarks/python_batch_cost.py --config FILE --data DIR --source PATH [--device cuda:0] [--keys image ...]
"""

from __future__ import annotations

import argparse
import statistics
import time

import rasterfeed

AHEAD = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag in ("--config", "--data", "--source"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keys", nargs="+")
    args = parser.parse_args()

    dataset = rasterfeed.AgentDataset(args.config, args.source, args.data)
    options = {"device": args.device, "keys": args.keys, "image_dtype": "uint8", "prefetch_factor": AHEAD}
    batches = iter(rasterfeed.DataLoader(dataset, args.batch_size, shuffle=True, **options))
    keys = len(next(batches))
    taking, freeing = [], []
    for _ in range(5):
        time.sleep(1)  # The renderers catch up.
        for _ in range(AHEAD):
            start = time.thread_time_ns()
            batch = next(batches)
            taken = time.thread_time_ns()
            del batch
            freeing.append((time.thread_time_ns() - taken) / 1000)
            taking.append((taken - start) / 1000)
    print(
        f"{keys} keys: {statistics.median(taking):.0f} us to take a batch, {statistics.median(freeing):.0f} to free it"
    )


if __name__ == "__main__":
    main()
