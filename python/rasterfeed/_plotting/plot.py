"""rasterfeed.plot."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import as_index
from ..tables import SceneTables
from .road import Road
from .sample import Modes, Sample, find_sample, modes_of
from .tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .drawing import Drawing

_LEAST_RADIUS = 28
_MOST_METRES_ASTRAY = 60  # The view grows by no more than this to show a prediction.
_MOST_LABELLED_TRACKS = 2
_MOST_ID_LETTERS = 24


def plot(
    dataset: Any,
    index: int,
    predictions: Any = None,
    confidences: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    track_id: int | None = None,
    radius: float | None = None,
    past: float = 3.0,
    legend: bool = True,
) -> Axes:
    """Draws a sample's scene as it was recorded, and returns the matplotlib Axes.

    It shows the map, the lights and the agents at the sample's frame, and the past, true future and predicted modes of
    the subject, or of a whole scene's targets. A sample that has a route shows it too. The Axes' coordinates are metres
    in the world frame.

    Args:
        dataset: any of rasterfeed's datasets or recipes, also after `map` or within torch's Subset and ConcatDataset.
        index: the sample's index, as in `dataset[index]` and in `predictions.table()`.
        predictions: a `Predictions`, the result of its `to_arrays()`, or the subject's (modes, steps, 2) positions in
            the sample's own frame.
        confidences: (modes,), if `predictions` is such positions. By default all are equal.
        ax: where to draw. By default, a new pyplot figure.
        track_id: shows the paths of only this track.
        radius: the metres from the middle to the nearer edges. By default the view fits the paths.
        past: the seconds of the past to show. The future is as long as the dataset's.
        legend: whether to draw a legend.
    """
    from .drawing import Drawing, new_axes

    if radius is not None and not (isinstance(radius, numbers.Real) and 0.1 <= float(radius) <= 1e5):
        raise ValueError(f"radius is {radius!r}; give 0.1 to 100,000 metres")
    if not (isinstance(past, numbers.Real) and float(past) >= 0):
        raise ValueError(f"past is {past!r}; give 0 or more seconds")
    sample = find_sample(dataset, index)
    tables = SceneTables.of(sample.dataset, sample.source)
    first, last = sample.frames_shown(tables, past)
    tracks = Tracks(tables, sample.scene, first, last, sample.dataset._spec.parse_config().filter_agents_threshold)
    modes = modes_of(dataset, index, sample, tables, predictions, confidences)
    targets = _targets(sample, tracks, modes, None if track_id is None else as_index("track_id", track_id))

    ax = new_axes() if ax is None else ax
    drawing = Drawing(ax)
    least, most = _view(sample, tracks, targets, radius, drawing.aspect)
    drawing.show(least, most)
    # The map reaches a little beyond the view, for those who then drag it.
    road = Road(tables, sample.scene, least - (most - least) / 2, most + (most - least) / 2)
    drawing.shapes(road.shapes())
    drawing.shapes(road.lights(sample.frame))
    if track_id in (None, sample.track_id) and len(route := sample.route()) > 1:
        drawing.route(route)
    _draw_agents(drawing, tracks, sample, targets, least, most)
    paths = [np.empty((0, 2))]
    for row, own in targets.items():
        paths += _draw_paths(drawing, tracks, row, sample.frame, last, own)
    predicted = [own for own in targets.values() if own is not None and len(own.confidences) > 1]
    for own in predicted if len(predicted) <= _MOST_LABELLED_TRACKS else ():
        drawing.labels(own.positions[:, -1], own.confidences, np.vstack(paths))
    drawing.scale_bar()
    if legend:
        drawing.legend(np.vstack(paths))
    drawing.title(_title(sample, tracks, targets))
    return ax


def _targets(sample: Sample, tracks: Tracks, modes: dict[int, Modes], only: int | None) -> dict[int, Modes | None]:
    """The rows whose paths are shown, each with its prediction."""
    if only is not None:
        if tracks.row_of(only) is None:
            raise ValueError(f"track_id is {only}, and this sample's scene has no such track at about its frame")
        ids = [only]
    elif sample.track_id is not None:
        ids = [sample.track_id]
    else:
        ids = list(modes) or sample.targets()
    rows = {tracks.row_of(track_id): modes.get(track_id) for track_id in ids}
    return {row: own for row, own in rows.items() if row is not None}


def _view(
    sample: Sample, tracks: Tracks, targets: dict[int, Modes | None], radius: float | None, aspect: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and the greatest x and y to show."""
    now, rows = sample.frame - tracks.first, list(targets)
    choices = [tracks.poses[rows, now]] if radius is not None else []
    for poses in (
        *choices,
        tracks.poses[rows],
        tracks.poses,
        np.zeros(3),
    ):  # A scene may have no targets, or no agents.
        points = poses.reshape(-1, 3)[:, :2]
        if len(points := points[np.isfinite(points).all(axis=1)]) > 0:
            break
    least, most = points.min(axis=0), points.max(axis=0)
    if radius is None:
        limits = least - _MOST_METRES_ASTRAY, most + _MOST_METRES_ASTRAY
        predicted = [own.positions.reshape(-1, 2).clip(*limits) for own in targets.values() if own is not None]
        points = np.vstack([points, *predicted])
        least, most = points.min(axis=0), points.max(axis=0)
    shape = np.array([aspect, 1]) / min(aspect, 1)
    half = shape * (radius or max(((most - least) / 2 / shape).max() * 1.15 + 8, _LEAST_RADIUS))
    return (least + most) / 2 - half, (least + most) / 2 + half


def _draw_agents(
    drawing: Drawing, tracks: Tracks, sample: Sample, targets: dict[int, Any], least: Any, most: Any
) -> None:
    from .drawing import EGO, SUBJECT, look_of

    now = sample.frame - tracks.first
    poses, is_target = tracks.poses[:, now], np.isin(np.arange(len(tracks.ids)), list(targets))
    is_near = (abs(poses[:, :2] - (least + most) / 2) < (most - least) / 2 + tracks.extents[:, now, :1] / 2).all(axis=1)
    rows = np.flatnonzero(is_near & (tracks.is_probable[:, now] | is_target))
    own_look = "subject" if sample.track_id is not None else "target", SUBJECT
    looks = [
        own_look if is_target[row] else ("ego", EGO) if row == tracks.ego else look_of(tracks.classes[row, now])
        for row in rows
    ]
    drawing.boxes(poses[rows], tracks.extents[rows, now], looks)
    others = [(tracks.poses[row, : now + 1, :2], colour) for row, (_, colour) in zip(rows, looks) if not is_target[row]]
    drawing.trails([path for path, _ in others], [colour for _, colour in others])


def _draw_paths(
    drawing: Drawing, tracks: Tracks, row: int, frame: int, last: int, modes: Modes | None
) -> list[NDArray[Any]]:
    """Returns the paths that it drew."""
    past, future = tracks.path(row, tracks.first, frame), tracks.path(row, frame, last)
    paths = [past, future]
    if np.isfinite(past[:-1]).any():
        drawing.past(past)
    if np.isfinite(future[1:]).any():
        drawing.truth(future)
    if modes is not None:
        paths += [np.vstack([future[:1], positions]) for positions in modes.positions]
        drawing.modes(paths[2:], modes.confidences)
    return paths


def _title(sample: Sample, tracks: Tracks, targets: dict[int, Any]) -> str:
    def short(name: str) -> str:
        half = _MOST_ID_LETTERS // 2
        return name if len(name) <= _MOST_ID_LETTERS else f"{name[:half]}…{name[1 - half :]}"

    scene = short(sample.dataset.scenario_id(sample.scene, source=sample.source))
    parts = [scene if scene.startswith("scene") else f"scene {scene}", f"frame {sample.frame}"]
    if len(targets) == 1:
        (row,) = targets
        name = sample.dataset.original_track_id(sample.scene, int(tracks.ids[row]), source=sample.source)
        parts.append("ego" if row == tracks.ego else f"track {short(name)}")
    return ", ".join(parts)
