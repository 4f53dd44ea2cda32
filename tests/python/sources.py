"""One small source of each kind, for tests that must hold for all."""

import numpy as np
import pytest
from scenario_files import waymo_scenario, write_argoverse, write_tfrecord
from support import ZARR

from rasterfeed.logs import Lane, Scene, Shape, Track, Writer

KINDS = ["lyft", "argoverse", "waymo", "logs"]
FRAMES = 16


def random_scene(seed, tracks=7):
    """Track 0 is the ego, and is in every frame. The others come and go."""
    random = np.random.default_rng(seed)
    lights = random.choice(["none", "green", "yellow", "red"], (2, FRAMES)).tolist()
    return Scene(
        id=seed,
        timestamps=np.arange(FRAMES) * 10**8,
        tracks=[
            Track(
                id=number,
                agent_class=str(random.choice(["car", "bus", "pedestrian"])),
                positions=random.uniform(-8, 8, 2) + random.uniform(0, 1, (FRAMES, 2)).cumsum(0) + (500, -300),
                yaws=random.uniform(-3, 3, FRAMES),
                extent=random.uniform(1, 5, (FRAMES, 3)),
                valid=random.uniform(size=FRAMES) < (0.8 if number else 1),
            )
            for number in range(tracks)
        ],
        lanes=[
            Lane([(480, -298), (540, -296)], [(480, -302), (540, -300)], lights[0]),
            Lane([(505, -320), (503, -270)], [(509, -320), (507, -270)]),
        ],
        shapes=[
            Shape("crosswalk", [(510, -305), (514, -305), (514, -290), (510, -290)]),
            Shape("lane_centre", [(490, -290), (520, -285), (530, -290)], lights[1]),
        ],
        ego=0,
    )


def write_logs(path, *scenes):
    with Writer(path) as writer:
        for scene in scenes:
            writer.add(scene)
    return path


def make_source(kind, town, folder):
    """The arguments of a dataset, after its config."""
    if kind == "lyft":
        return ZARR, town
    if kind == "waymo":
        return (write_tfrecord(folder / "a.tfrecord", waymo_scenario(0), waymo_scenario(1)),)
    if kind == "logs":
        return (write_logs(folder / "logs", random_scene(0), random_scene(1)),)
    pytest.importorskip("pyarrow")
    write_argoverse(folder / "val", 0)
    write_argoverse(folder / "val", 1)
    return (folder / "val",)
