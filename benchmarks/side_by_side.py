"""Compares two feeds that run at the same time on the same cores, so that a host whose speed drifts slows both alike.

The second has the first's flags, but for --other-source and --augment.
"""

from __future__ import annotations

import argparse
import statistics

import measure


def main() -> None:
    parser = measure.parser_with_input(__doc__)
    parser.add_argument("--other-source")
    parser.add_argument("--augment")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    other = argparse.Namespace(**{**vars(args), "source": args.other_source or args.source})
    flags = ["--renderer", "cpu"]
    other_flags = [*flags, "--augment", args.augment] if args.augment else flags
    ratios = []
    for _ in range(args.rounds):
        benches = measure.start_bench(args, flags), measure.start_bench(other, other_flags)
        first, second = (measure.result_of(bench)["samples_per_second"] for bench in benches)
        ratios.append(second / first)
    print(
        f"the second has {statistics.median(ratios):.1%} of the first's speed ({min(ratios):.1%} to {max(ratios):.1%})"
    )


if __name__ == "__main__":
    main()
