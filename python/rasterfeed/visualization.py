"""Draws trajectories on pictures. The pixels are those that l5kit draws through OpenCV, which is not needed here."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .simulation._animation import save_animation

__all__ = ["PREDICTED_POINTS_COLOR", "REFERENCE_TRAJ_COLOR", "TARGET_POINTS_COLOR", "draw_trajectory", "save_animation"]

PREDICTED_POINTS_COLOR = (0, 255, 255)
TARGET_POINTS_COLOR = (255, 0, 255)
REFERENCE_TRAJ_COLOR = (255, 255, 0)

_SHAFT_PIXELS = 2
_BARB_TO_SHAFT_RATIO = 1.8

_Pixel = tuple[int, int]  # (x, y)


def draw_trajectory(
    on_image: NDArray[Any],
    positions: ArrayLike,
    rgb_color: Sequence[float],
    radius: int = 1,
    yaws: ArrayLike | None = None,
) -> None:
    """Marks each position on `on_image`, in place: with a disc, or with a small arrow if `yaws` is given.

    Args:
        on_image: (height, width, channels) or (height, width), such as the result of `rasterizer.to_rgb`.
        positions: (N, 2), x and y in pixels. Further columns are ignored, and marks are cut at the picture's edge.
        rgb_color: one value a channel. Channels without a value get 0.
        radius: of the discs, in pixels. Arrows have a fixed size.
        yaws: (N, 1) or (N,), in radians, turning from the picture's x axis towards its y axis.
    """
    canvas = _as_canvas(on_image)
    color = _as_pixel_value(rgb_color, canvas)
    points = _leading_columns("positions", np.asarray(positions), 2)
    if yaws is None:
        radius = _as_radius(radius)
        for x, y in points:
            _draw_disc(canvas, (int(x), int(y)), radius, color)
        return

    angles = np.asarray(yaws)
    headings = _leading_columns("yaws", angles[:, np.newaxis] if angles.ndim == 1 else angles, 1)
    if len(headings) != len(points):
        raise ValueError(f"there are {len(headings)} yaws for {len(points)} positions; pass one yaw a position")
    for (x, y), (yaw,) in zip(points, headings):
        _draw_arrow(canvas, x, y, yaw, color)


def _as_canvas(image: object) -> NDArray[Any]:
    """A (height, width, channels) view of the caller's picture."""
    if not isinstance(image, np.ndarray):
        raise TypeError(f"on_image is a {type(image).__name__}; pass a NumPy array, which is drawn on in place")
    canvas = image[..., np.newaxis] if image.ndim == 2 else image
    if canvas.ndim != 3 or not 1 <= canvas.shape[2] <= 4:
        raise ValueError(
            f"on_image has shape {image.shape}; pass (height, width, channels) with up to 4 channels, "
            "such as rasterizer.to_rgb(image.transpose(1, 2, 0))"
        )
    if not canvas.flags.writeable:
        raise ValueError("on_image is read-only; draw on a copy")
    return canvas


def _as_pixel_value(color: Sequence[float], canvas: NDArray[Any]) -> NDArray[Any]:
    given = np.atleast_1d(color)
    if given.dtype.kind not in "iuf" or given.ndim != 1 or not 1 <= len(given) <= 4 or not np.isfinite(given).all():
        raise ValueError(f"rgb_color is {color!r}; pass one number a channel, such as (255, 0, 255)")
    value = np.zeros(4)
    value[: len(given)] = given
    if canvas.dtype.kind in "iu":
        limits = np.iinfo(canvas.dtype)
        value[:] = np.clip(np.rint(value), limits.min, limits.max)
    return value[: canvas.shape[2]].astype(canvas.dtype)


def _as_radius(radius: int) -> int:
    try:
        pixels = operator.index(radius)
    except TypeError:
        pixels = -1
    if pixels < 0:
        raise ValueError(f"radius is {radius!r}; pass an int of 0 or more, and give yaws by name (yaws=...)")
    return pixels


def _leading_columns(name: str, table: NDArray[Any], count: int) -> list[list[float]]:
    if table.shape[:1] == (0,):
        return []
    if table.ndim != 2 or table.shape[1] < count:
        raise ValueError(f"{name} has shape {table.shape}; pass (N, {count}), one trajectory at a time")
    values = table[:, :count].astype(np.float64)
    bad_rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(bad_rows):
        raise ValueError(f"{name}[{bad_rows[0]}] is {table[bad_rows[0]]}; leave out points that are not finite")
    rows: list[list[float]] = values.tolist()
    return rows


def _draw_disc(canvas: NDArray[Any], centre: _Pixel, radius: int, color: NDArray[Any]) -> None:
    x, y = centre
    height, width = canvas.shape[:2]
    for row in range(max(y - radius, 0), min(y + radius + 1, height)):
        reach = math.isqrt(radius**2 - (row - y) ** 2)
        left, right = max(x - reach, 0), min(x + reach + 1, width)
        if left < right:
            canvas[row, left:right] = color


def _draw_arrow(canvas: NDArray[Any], x: float, y: float, yaw: float, color: NDArray[Any]) -> None:
    # l5kit passes the angle through degrees. Along an axis, that rounding decides which pixel the tip falls in.
    yaw = math.radians(math.degrees(yaw))
    tail = (int(x), int(y))
    tip = (int(x + _SHAFT_PIXELS * math.cos(yaw)), int(y + _SHAFT_PIXELS * math.sin(yaw)))
    _draw_line(canvas, tail, tip, color)

    back_x, back_y = tail[0] - tip[0], tail[1] - tip[1]
    barb_length = _BARB_TO_SHAFT_RATIO * math.hypot(back_x, back_y)
    for spread in (math.pi / 4, -math.pi / 4):
        angle = math.atan2(back_y, back_x) + spread
        barb = (round(tip[0] + barb_length * math.cos(angle)), round(tip[1] + barb_length * math.sin(angle)))
        _draw_line(canvas, barb, tip, color)


def _draw_line(canvas: NDArray[Any], start: _Pixel, end: _Pixel, color: NDArray[Any]) -> None:
    """An 8-connected line. Where it passes midway between two pixels, it takes the one on its left end's side."""
    visible = _clip_line(start, end, (canvas.shape[1], canvas.shape[0]))
    if visible is None:
        return
    (x0, y0), (x1, y1) = sorted(visible)
    run, rise = x1 - x0, abs(y1 - y0)
    y_direction = 1 if y1 >= y0 else -1
    steps = max(run, rise)
    canvas[y0, x0] = color
    for step in range(1, steps + 1):
        dx, dy = ((2 * span * step + steps - 1) // (2 * steps) for span in (run, rise))
        canvas[y0 + y_direction * dy, x0 + dx] = color


def _clip_line(start: _Pixel, end: _Pixel, size: tuple[int, int]) -> list[_Pixel] | None:
    """The ends of the part of a line that is on the picture, or None.

    OpenCV moves the ends to whole pixels on the edge before it draws, which bends the line a little. Skipping the
    pixels that lie outside would give another picture, and so would another order of axes or ends.
    """
    ends = [list(start), list(end)]

    def misses(axis: int) -> bool:
        return all(point[axis] < 0 for point in ends) or all(point[axis] >= size[axis] for point in ends)

    for axis, across in ((1, 0), (0, 1)):
        if misses(axis) or misses(across):
            return None
        for point, other in (ends, ends[::-1]):
            edge = min(max(point[axis], 0), size[axis] - 1)
            if edge != point[axis]:
                point[across] += int(
                    (edge - point[axis]) * (other[across] - point[across]) / (other[axis] - point[axis])
                )
                point[axis] = edge
    return [(x, y) for x, y in ends]
