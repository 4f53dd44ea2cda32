"""A junction whose routes can be worked out by hand, and drives through it.

Two lanes run east along y = 0 and y = 3.5, and one runs west along y = 7. At x = 0 the right lane may turn south.
"""

import numpy as np

from rasterfeed.logs import Lane, Scene, Shape, Track


def arc(centre, radius, first, last):
    angles = np.radians(np.linspace(first, last, 19))
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


TURN = arc((0, -10), 10, 90, 0)
LINES = {
    "turn": TURN,
    "south": [(10, -10), (10, -400)],
    "right": [(-200, 0), (0, 0)],
    "right across": [(0, 0), (20, 0)],
    "right after": [(20, 0), (400, 0)],
    "left": [(-200, 3.5), (0, 3.5)],
    "left across": [(0, 3.5), (20, 3.5)],
    "left after": [(20, 3.5), (400, 3.5)],
    "oncoming": [(400, 7), (-200, 7)],
}
SUCCESSORS = {
    "right": ["turn", "right across"],
    "turn": ["south"],
    "right across": ["right after"],
    "left": ["left across"],
    "left across": ["left after"],
}
LEFT_NEIGHBOURS = {"right": ["left"], "right after": ["left after"], "left": ["oncoming"]}
RIGHT_NEIGHBOURS = {"left": ["right"], "left after": ["right after"]}

STRAIGHT_ON = {"right", "right across", "right after"}
TURNING = {"right", "turn", "south"}
TURNING_PATH = [(-30, 0), *TURN, (10, -40)]


def map_of(form="centres", lines=LINES):
    """The arguments of a Scene. `form` is "centres", "boundaries" or "no links"."""
    lanes, shapes = [], []
    for name, line in lines.items():
        kinds = {"successors": SUCCESSORS, "left_neighbours": LEFT_NEIGHBOURS, "right_neighbours": RIGHT_NEIGHBOURS}
        links = {} if form == "no links" else {kind: targets.get(name, []) for kind, targets in kinds.items()}
        line = np.array(line, float)
        if form == "boundaries":
            along = np.gradient(line, axis=0)
            left = 1.75 * along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True)
            lanes.append(Lane(line + left, line - left, id=name, **links))
        else:
            shapes.append(Shape("lane_centre", line, id=name, **links))
    return {"lanes": lanes, "shapes": shapes}


def drive(path, speed=10.0, rate=10, seconds=10, kind="car", turned=0.0, id=1, **options):
    """A track that follows the path at one speed, and then stands at its end."""
    path = np.array(path, float)
    steps = np.diff(path[:, :2], axis=0)
    along = np.r_[0, np.linalg.norm(steps, axis=1).cumsum()]
    metres = np.minimum(np.arange(seconds * rate) * speed / rate, along[-1] - 1e-6)
    positions = np.column_stack([np.interp(metres, along, column) for column in path.T])
    step = steps[np.searchsorted(along, metres, "right") - 1]
    return Track(id, kind, positions, np.arctan2(step[:, 1], step[:, 0]) + turned, (4.5, 2, 1.5), **options)


def scene_of(*tracks, rate=10, ego=1, **options):
    """By default the first track is the ego, and the map is the junction's centre lines."""
    times = np.arange(len(tracks[0].yaws)) * (10**9 // rate)
    return Scene("junction", times, tracks, ego=ego, **(options if "shapes" in options else {**map_of(), **options}))


def distances(points, line):
    """From each point to a line."""
    points, line = np.asarray(points, float)[:, None, :2], np.asarray(line, float)[:, :2]
    starts, steps = line[:-1], np.diff(line, axis=0)
    shares = np.clip(((points - starts) * steps).sum(-1) / np.maximum((steps * steps).sum(-1), 1e-12), 0, 1)
    return np.linalg.norm(points - starts - shares[..., None] * steps, axis=-1).min(1)
