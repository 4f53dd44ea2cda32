"""Draws the README's chart: against_l5kit.py ... | chart.py FILE.png"""

import csv
import sys

from matplotlib.figure import Figure


def main() -> None:
    rows = [row for row in csv.DictReader(sys.stdin) if not row["path"].endswith("on the CPU")]
    rates = [float(row["samples_per_second"]) for row in rows]
    figure = Figure(figsize=(7, 0.45 * len(rows) + 0.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row["path"].partition(":")[0] for row in rows], rates, color="#2b6cb0")
    axes.bar_label(bars, [f"{rate:,.0f}" for rate in rates], padding=4)
    axes.invert_yaxis()
    axes.set(xlabel="samples/s", xlim=(0, 1.15 * max(rates)))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], dpi=100)


if __name__ == "__main__":
    main()
