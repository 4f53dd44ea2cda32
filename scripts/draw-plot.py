"""Draws docs/plot.png from the generated town. The predictions come from a baseline that follows the lanes.

usage: draw-plot.py TOWN_FOLDER PICTURE
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np
from matplotlib import pyplot
from PIL import Image

import rasterfeed
from rasterfeed.geometry import transform_points
from rasterfeed.tables import SceneTables

SAMPLES = [1080, 12880]
SECONDS = np.arange(1, 51) / 10


def courses(lanes: dict, name: str, metres: float) -> Iterator[np.ndarray]:
    """The centre line of each way that leads on from a lane's start for this far."""
    line = (lanes[name].left + lanes[name].right)[:, :2] / 2
    metres -= np.hypot(*np.diff(line, axis=0).T).sum()
    following = lanes[name].linked("successor") if metres > 0 else []
    yield from [np.vstack([line, rest]) for other in following for rest in courses(lanes, other, metres)] or [line]


def predict(sample: dict, lanes: dict) -> tuple[np.ndarray, np.ndarray]:
    """Along each way ahead, the subject keeps its speed or changes it. The less it turns, the likelier that is."""

    def gap(name: str) -> float:
        return np.hypot(*(next(courses(lanes, name, 0)) - sample["centroid"]).T).min()

    modes, weights = [], []
    for course in courses(lanes, min(lanes, key=gap), 200):
        course = transform_points(course, sample["agent_from_world"])
        course = np.vstack([[0, 0], course[np.hypot(*course.T).argmin() + 1 :]])
        along = np.append(0, np.hypot(*np.diff(course, axis=0).T).cumsum())
        for change, weight in (0.0, 1.0), (-0.6, 0.35):
            travelled = np.maximum(sample["curr_speed"] + change * SECONDS, 0).cumsum() / 10
            mode = np.column_stack([np.interp(travelled, along, axis) for axis in course.T])
            if all(np.hypot(*(mode[-1] - other[-1])) > 3 for other in modes):
                modes.append(mode)
                weights.append(weight / (1 + abs(np.arctan2(*mode[-1, ::-1]))))
    return np.array(modes), np.array(weights)


def main(town: str, picture: str) -> None:
    dataset = rasterfeed.AgentDataset("lyft", "scenes/town.zarr", town)
    lanes = {feature.id: feature for feature in SceneTables.of(dataset).map(0) if feature.kind == "lane"}
    margins = {"left": 0.005, "right": 0.995, "bottom": 0.01, "top": 0.95, "wspace": 0.02}
    figure, axes = pyplot.subplots(1, len(SAMPLES), figsize=(11, 4.4), dpi=140, gridspec_kw=margins)
    for ax, index in zip(axes, SAMPLES):
        rasterfeed.plot(dataset, index, *predict(dataset[index], lanes), ax=ax, past=1.5, legend=ax is axes[-1])
    figure.savefig(picture)
    # A palette makes the file much smaller.
    Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=3).save(picture, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
