"""Small scenes on a straight street, whose right answers can be worked out by hand."""

from dataclasses import replace

import numpy as np
from sources import write_logs

from rasterfeed.logs import Lane, Scene, Shape, Track

FRAMES = 20
SIZE = (4.0, 2.0, 1.5)


def track(name, x, y=0.0, speed=0.0, kind="car", **options):
    positions = np.column_stack([x + speed * np.arange(FRAMES), np.full(FRAMES, y)])
    return Track(name, kind, positions, np.zeros(FRAMES), SIZE, **options)


def lane(start, end, lights=None):
    return Lane([(start, 2), (end, 2)], [(start, -2), (end, -2)], lights and [lights] * FRAMES)


EGO = track("ego", 0, speed=1)
STREET = Scene("street", np.arange(FRAMES) * 10**8, [EGO, track("parked", 30)], [lane(-50, 150)], ego="ego")


def write_streets(path, *changes):
    """One scene for each dict of changes to STREET."""
    return write_logs(path, *(replace(STREET, id=number, **change) for number, change in enumerate(changes)))


def road_of_lines(lights):
    """As in Waymo's maps, the road is on the left of each edge. The light's lane begins at x = 10.5."""
    edges = [Shape("road_edge", [(-50, -2), (150, -2)]), Shape("road_edge", [(150, 6), (-50, 6)])]
    centres = [
        Shape("lane_centre", [(-50, 0), (10.5, 0)]),
        Shape("lane_centre", [(10.5, 0), (150, 0)], [lights] * FRAMES),
    ]
    return {"lanes": [], "shapes": edges + centres}


class Steady:
    """A model that always makes the same move. It notes the batches' keys that say whose samples they are."""

    def __init__(self, ahead, aside=0.0, turn=0.0):
        self.move, self.seen = np.array([ahead, aside, turn], np.float32), []

    def __call__(self, batch):
        self.seen.append(list(zip(batch["scene_index"].tolist(), batch["track_id"].tolist())))
        moves = np.tile(self.move, (len(batch["track_id"]), 1, 1))
        return {"positions": moves[..., :2], "yaws": moves[..., 2:]}
