"""The look of a scene, which plots and animations share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..importers._names import CLASSES
from .lines import Points, box_corners, placed
from .road import Shapes

try:
    from matplotlib import colors, patheffects
    from matplotlib.axes import Axes
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.collections import LineCollection, PathCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.path import Path
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
except ImportError as error:
    raise ImportError("plots and animations need matplotlib; run `pip install matplotlib`") from error

Style = dict[str, Any]

GROUND, INK = "#f5f4f0", "#22272e"
SUBJECT, EGO, SIMULATED, COLLISION = "#1565d8", "#39424e", "#7fb0f5", "#e5281e"
VEHICLE, ROUTE = "#98a3b3", "#8fc2f7"
CONFIDENCE = colors.LinearSegmentedColormap.from_list("confidence", ["#ef9fd3", "#d6219c", "#86086b"])

# The map is pale, so that agents and paths stand out. Later styles lie on top.
_AREAS = {
    "sidewalk": "#e9e6de",
    "driveway": "#e5e5e3",
    "parking_zone": "#e0e3e8",
    "road": "#d6d9dd",
    "bus_lane": "#e0d3d3",
    "bike_lane": "#cde0d3",
    "keep_clear_zone": "#dcdcd5",
    "speed_bump": "#e3d3a4",
    "crosswalk": "#d6d9dd",
    "zebra": "#fbfbfb",
    "stop_sign": "#c8372d",
}
_LIGHTS = {"green": "#16a34a", "yellow": "#f2b300", "red": "#e5281e"}
_LINES = {  # The colour, and the width in points.
    "lane_centre": ("#c2c7ce", 0.5),
    "lane_arrow": ("#a9b0ba", 0.8),
    "white_line": ("#ffffff", 1.0),
    "yellow_line": ("#e2b93b", 0.8),
    "blue_line": ("#5b8fd6", 0.9),
    "stop_line": ("#ffffff", 2.0),
    "area_edge": ("#8a929d", 2.2),
    "road_edge": ("#8a929d", 0.9),
    **{f"{name}_lane": (colors.to_rgba(colour, 0.4), 1.2) for name, colour in _LIGHTS.items()},
    **{f"{name}_light": (colour, 2.8) for name, colour in _LIGHTS.items()},
}
_LOOKS = {  # The legend's name and the colour of each class.
    **dict.fromkeys(CLASSES, ("other", "#c4bdb0")),
    **dict.fromkeys(("car", "van", "tram", "bus", "truck", "emergency_vehicle", "other_vehicle"), ("vehicle", VEHICLE)),
    **dict.fromkeys(("bicycle", "motorcycle", "cyclist", "motorcyclist"), ("cyclist", "#12a5a0")),
    "pedestrian": ("pedestrian", "#f08c1d"),
}
_LEGEND_ORDER = (
    *("subject", "target", "route", "past", "truth", "prediction", "ego", "recorded ego", "simulated"),
    *("vehicle", "cyclist", "pedestrian", "other", "collision"),
)
_NOSE = np.array([[0.12, 0.3], [0.36, 0], [0.12, -0.3]])
_LABEL_OFFSETS = np.array([[2, 0], [-2, 0], [0, 1.2], [0, -1.3], [1.6, 1], [-1.6, 1], [1.6, -1.1], [-1.6, -1.1]])
_MOST_LABELS = 6
_USUAL_INCHES = 5
_MAP, _TRAILS, _BOXES, _PATHS, _TEXT = 1, 2, 3, 4, 5


def look_of(agent_class: int) -> tuple[str, str]:
    """The legend's name for a class, and its colour."""
    return _LOOKS[CLASSES[agent_class] if 0 <= agent_class < len(CLASSES) else "unknown"]


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7, 7), layout="constrained")[1]


def picture_axes(pixels: int) -> Axes:
    """Axes that fill a square picture. They are not pyplot's, so they need no display and are never shown."""
    figure = Figure((4, 4), dpi=pixels / 4)
    FigureCanvasAgg(figure)
    return figure.add_axes((0, 0, 1, 1))


class Drawing:
    """Draws on Axes whose coordinates are metres in the world frame."""

    def __init__(self, ax: Axes) -> None:
        if not isinstance(ax, Axes):
            raise TypeError(f"ax is a {type(ax).__name__}; give one matplotlib Axes, such as one of axes.flat")
        self._ax = ax
        self._artists: list[Any] = []
        self._legend: dict[str, Any] = {}
        room = np.divide(ax.get_position(original=True).transformed(ax.figure.transSubfigure).size, ax.figure.dpi)
        self.aspect, self._width_points = float(room[0] / room[1]), 72 * float(room[0])
        self._scale = float(np.clip(np.sqrt(room.min() / _USUAL_INCHES), 0.7, 1.3))  # Of lines and letters.
        self._font: dict[str, Any] = {"size": 8 * self._scale}
        self._halo = [patheffects.withStroke(linewidth=2.2 * self._scale, foreground="white")]
        ax.set(aspect="equal", facecolor=GROUND, xticks=[], yticks=[])
        ax.spines[:].set_color("#c9ccd1")

    def show(self, least: Points, most: Points) -> None:
        self._ax.set(xlim=(least[0], most[0]), ylim=(least[1], most[1]))

    def keep(self) -> None:
        """Makes what has been drawn so far the background, which `erase` leaves."""
        self._artists = []

    def erase(self) -> None:
        while self._artists:
            self._artists.pop().remove()

    def pixels(self) -> NDArray[np.uint8]:
        canvas: Any = self._ax.figure.canvas
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3].copy()

    def shapes(self, shapes: Shapes) -> None:
        for place, (style, colour) in enumerate(_AREAS.items()):
            if areas := shapes.areas.get(style):
                # The edge closes the seams that antialiasing leaves between neighbours.
                paths, width = [_path_of(rings) for rings in areas], 0 if style == "zebra" else 0.5
                order = _TRAILS if style == "stop_sign" else _MAP + place / 100
                self._add(PathCollection(paths, color=colour, linewidth=width, zorder=order), style)
        for place, (style, (ink, points)) in enumerate(_LINES.items()):
            if lines := shapes.lines.get(style):
                # Areas cover the inner half of their edges, and with it the edges between neighbouring areas.
                order = _MAP + (list(_AREAS).index("road") - 0.5 if style == "area_edge" else 50 + place) / 100
                width = points * self._scale
                self._add(LineCollection(lines, color=ink, linewidth=width, zorder=order), style)

    def boxes(self, poses: NDArray[Any], extents: NDArray[Any], looks: Sequence[tuple[str, str]]) -> None:
        """`poses` has x, y and yaw, and `looks` has each box's name in the legend and its colour."""
        for name, colour in dict.fromkeys(looks):
            rows = [row for row, look in enumerate(looks) if look == (name, colour)]
            edge, order = np.multiply(colors.to_rgb(colour), 0.6), _BOXES if colour != SUBJECT else _PATHS + 0.5
            corners = list(box_corners(poses[rows], extents[rows]))
            style: Style = {"facecolor": colour, "edgecolor": tuple(edge), "linewidth": 0.6 * self._scale}
            self._add(PolyCollection(corners, zorder=order, joinstyle="round", **style), name)
            long = [row for row in rows if extents[row, 0] > 1.5]
            noses = list(placed(_NOSE * extents[long, np.newaxis, :2], poses[long]))
            self._add(LineCollection(noses, color="white", linewidth=0.7 * self._scale, zorder=order), f"{name} fronts")
            self._legend.setdefault(name, Patch(**style))

    def outline(self, pose: NDArray[Any], extent: NDArray[Any], name: str) -> None:
        corners = list(box_corners(pose[np.newaxis], extent[np.newaxis]))
        style: Style = {"facecolor": "none", "edgecolor": INK, "linewidth": 1.1 * self._scale}
        self._add(PolyCollection(corners, zorder=_PATHS + 0.6, **style), name)
        self._legend.setdefault(name, Patch(**style))

    def trails(self, paths: Sequence[Points], colours: Sequence[str]) -> None:
        """Where the agents that are only context have been."""
        style: Style = {"linewidth": 1.1 * self._scale, "alpha": 0.6, "capstyle": "round"}
        self._add(LineCollection(paths, colors=colours, zorder=_TRAILS, **style), "trails")

    def route(self, path: Points) -> None:
        self._line(path, "route", color=ROUTE, linewidth=7 * self._scale, alpha=0.45, zorder=_TRAILS - 0.1)

    def past(self, path: Points, name: str | None = "past") -> None:
        self._line(path, name, color=SUBJECT, linewidth=2.4 * self._scale, alpha=0.55, zorder=_TRAILS + 0.5)

    def truth(self, path: Points, name: str | None = "truth") -> None:
        """NaN leaves a gap. A ring marks the last known step."""
        style: Style = {"color": INK, "linewidth": 1.3 * self._scale, "dashes": (3, 1.8), "gapcolor": "white"}
        ring: Style = {"marker": "o", "markersize": 5 * self._scale, "mfc": "white", "mec": INK}
        self._line(path, name, zorder=_PATHS + 0.3, **style)
        self._line(path[np.isfinite(path[:, 0])][-1:], None, zorder=_PATHS + 0.8, **ring)
        if name is not None:
            self._legend[name] = Line2D([], [], **style, **ring)

    def modes(self, paths: Sequence[Points], confidences: NDArray[Any]) -> None:
        """A more confident mode is darker and wider, and lies on top."""
        shares = confidences / confidences.max()
        for mode in np.argsort(confidences, kind="stable"):
            path, share = paths[mode], float(shares[mode])
            style: Style = {"color": CONFIDENCE(share), "linewidth": (1.1 + 1.5 * share) * self._scale}
            dot: Style = {"marker": "o", "markersize": (4.5 + 2.5 * share) * self._scale, "mec": "white", "mew": 0.6}
            self._line(path, "prediction", zorder=_PATHS, **style)
            self._line(path[-1:], None, zorder=_PATHS + 0.7, **style, **dot)
            self._legend["prediction"] = Line2D([], [], **style, **dot)

    def labels(self, ends: Points, confidences: NDArray[Any], avoid: Points) -> None:
        """Writes the greater confidences beside their modes' ends, on the side that is furthest from `avoid`."""
        metres = np.ptp(self._ax.get_xlim()) / self._width_points * self._font["size"]  # A letter's height.
        placed_ends, taken = np.full((1, 2), np.inf), avoid[np.isfinite(avoid[:, 0])]
        for mode in np.argsort(-confidences, kind="stable")[:_MOST_LABELS]:
            if np.hypot(*(placed_ends - ends[mode]).T).min() < 2.5 * metres:
                continue
            places = ends[mode] + metres * _LABEL_OFFSETS
            side = np.linalg.norm(places[:, np.newaxis] - taken, axis=2).min(axis=1).argmax()
            offset, text = _LABEL_OFFSETS[side] * self._font["size"], f"{confidences[mode]:.0%}"
            label = self._ax.annotate(text, ends[mode], offset, textcoords="offset points", **self._font)
            label.set(color=CONFIDENCE(0.85), ha="center", va="center", path_effects=self._halo)
            label.set(zorder=_TEXT, clip_on=True, in_layout=False)
            self._artists.append(label)
            placed_ends, taken = np.vstack([placed_ends, ends[mode]]), np.vstack([taken, places[side]])

    def crosses(self, points: Points) -> None:
        if len(points) > 0:
            style: Style = {"marker": "X", "markersize": 9 * self._scale, "mec": "white", "markeredgewidth": 0.6}
            self._line(points, None, color=COLLISION, linestyle="none", zorder=_TEXT, **style)

    def caption(self, text: str, is_alarm: bool = False) -> None:
        box = {"boxstyle": "round,pad=0.3", "facecolor": COLLISION if is_alarm else "white", "linewidth": 0}
        style: Style = {"color": "white" if is_alarm else INK, "va": "top", "bbox": box, "zorder": _TEXT, **self._font}
        self._artists.append(self._ax.text(0.025, 0.975, text, transform=self._ax.transAxes, **style))

    def title(self, text: str) -> None:
        # Ids are the user's text, in which a dollar sign begins no formula.
        self._ax.set_title(text, loc="left", pad=4, parse_math=False, size=9 * self._scale)

    def scale_bar(self) -> None:
        fifth = np.ptp(self._ax.get_xlim()) / 5
        metres = max(step * 10 ** np.floor(np.log10(fifth / step)) for step in (1, 2, 5))
        thickness = np.ptp(self._ax.get_ylim()) / 220
        style: Style = {"color": INK, "pad": 0.3, "label_top": True, "fontproperties": self._font, "borderpad": 0.5}
        bar = AnchoredSizeBar(
            self._ax.transData, metres, f"{metres:g} m", "lower left", size_vertical=thickness, **style
        )
        bar.patch.set(facecolor="white", edgecolor="none", alpha=0.75)
        bar.set(zorder=_TEXT, gid="scale")
        self._artists.append(self._ax.add_artist(bar))

    def legend(self, avoid: Points | None = None, with_classes: bool = True) -> None:
        """It goes into the free corner that is furthest from these points."""
        corners = {"lower right": (0.88, 0.14), "upper right": (0.88, 0.86), "upper left": (0.12, 0.86)}
        place: Any = "lower right"
        if avoid is not None and np.isfinite(avoid).any():
            shown = self._ax.transLimits.transform(avoid)
            place = max(corners, key=lambda name: min(np.nanmin(np.hypot(*(shown - corners[name]).T)), 0.3))
        style: Style = {
            "prop": self._font,
            "labelcolor": INK,
            "facecolor": "white",
            "edgecolor": "none",
            "framealpha": 0.88,
        }
        spacing: Style = {"handlelength": 1.7, "labelspacing": 0.3, "handletextpad": 0.6, "borderpad": 0.5}
        left_out = set() if with_classes else {name for name, _ in _LOOKS.values()}
        names = sorted(self._legend.keys() - left_out, key=_LEGEND_ORDER.index)
        if not names:
            return
        legend = self._ax.legend([self._legend[name] for name in names], names, loc=place, **style, **spacing)
        legend.set_zorder(_TEXT + 1)
        self._artists.append(legend)

    def _add(self, collection: Any, name: str) -> None:
        collection.set_gid(name)
        self._artists.append(self._ax.add_collection(collection, autolim=False))

    def _line(self, path: Points, name: str | None, **style: Any) -> None:
        line = Line2D(path[:, 0], path[:, 1], solid_capstyle="round", gid=name, **style)
        self._artists.append(self._ax.add_line(line))
        if name is not None:
            self._legend[name] = Line2D([], [], **style)


def _path_of(rings: Sequence[Points]) -> Path:
    """matplotlib leaves a hole empty only if it winds against the outline."""
    closed = []
    for number, ring in enumerate(rings):
        x, y = (ring - ring[0]).T
        is_anticlockwise = np.dot(x[:-1], y[1:]) > np.dot(x[1:], y[:-1])
        ring = ring if is_anticlockwise == (number == 0) else ring[::-1]
        closed.append(Path(np.vstack([ring, ring[:1]]), closed=True))
    return closed[0] if len(closed) == 1 else Path.make_compound_path(*closed)
