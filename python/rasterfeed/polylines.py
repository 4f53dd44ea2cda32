"""Operations on many polylines at once, so that a sample's function needs no loop over lines."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import as_choice, as_count, as_indices

__all__ = ["Polylines", "Vectors"]

_MOST_VALUES = 1_000_000_000

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Choice = Union[slice, ArrayLike]


class Vectors(NamedTuple):
    """Polylines as padded arrays. Padding is zeros.

    Attributes:
        table: (lines, points, 9 + classes) float32. A point has its x, y and z, the unit vector to it from the point
            before it in the uncut line, the previous point in the table, and its line's label as a one-hot. The first
            point of an uncut line has no direction, and the first in the table is its own previous point.
        mask: (lines, points), true for real points.
        centres: (lines, 3) float32, the mean of each line's points in the table.
    """

    table: NDArray[np.float32]
    mask: NDArray[np.bool_]
    centres: NDArray[np.float32]


class Polylines:
    """Lines with different numbers of points. They never change: each method returns new lines.

    Indexing with a slice, a mask or numbers chooses lines. That, `crop`, `split`, `cut` and `trim` copy no points, so
    `points` may have rows that belong to no line. `points[lines.rows()]` gives the lines' own.

    Args:
        points: (N, 2), the lines' points end to end. A float64 array is shared, not copied.
        counts: each line's number of points.
        z: (N,), by default zeros.
    """

    __slots__ = ("_lines", "_runs")

    def __init__(self, points: ArrayLike, counts: ArrayLike, z: ArrayLike | None = None) -> None:
        _reuse_freed_memory()
        points = _as_points("points", points)
        z = np.zeros(len(points)) if z is None else _as_floats("z", z)
        self._lines = _native.Lines(points, z, as_indices("counts", counts))
        self._runs: Integers | None = None

    def __len__(self) -> int:
        return len(self._lines)

    def __repr__(self) -> str:
        return f"<{len(self)} Polylines with {self._lines.total()} points>"

    def __getitem__(self, which: Choice) -> Polylines:
        return _of(self._lines.take(self._chosen(which)))

    @property
    def points(self) -> Floats:
        return self._lines.points()

    @property
    def z(self) -> Floats:
        """A copy of the heights of `points`."""
        self._lines.write_z(z := np.empty(self._lines.point_rows()))
        return z

    @property
    def starts(self) -> Integers:
        """Each line's first row in `points`."""
        return self._column(0)

    @property
    def counts(self) -> Integers:
        """Each line's number of points."""
        return self._column(1)

    @property
    def origins(self) -> Integers:
        """The place of the line that each was made from. So `types[pieces.origins]` gives the types of the pieces."""
        return self._column(2)

    @property
    def offsets(self) -> Integers:
        """How many points come before each piece in the line that it was cut from."""
        return self._column(3)

    @staticmethod
    def concatenate(parts: Sequence[Polylines]) -> Polylines:
        """The lines of one part after those of another."""
        return _of(_native.Lines.concatenate([part._lines for part in parts]))

    def rows(self) -> Integers:
        """The rows of `points` and `z` that hold the first line's points, then the second's, and so on."""
        self._lines.write_rows(rows := np.empty(self._lines.total(), np.int64))
        return rows

    def lengths(self, *, with_z: bool = False) -> Floats:
        """In the plane, or `with_z` in space."""
        self._lines.write_lengths(bool(with_z), lengths := np.empty(len(self)))
        return lengths

    def resample(
        self,
        *,
        step: ArrayLike | None = None,
        count: ArrayLike | None = None,
        end: bool = True,
        with_z: bool = False,
        rounding: Literal["none", "steps", "sums"] = "none",
    ) -> Polylines:
        """Gives each line evenly spaced points. The result has only its own points, and at most 100 million.

        Args:
            step: takes the points at 0, `step`, 2 `step` and so on that lie before the line's end.
            count: takes this many points, from the line's start to its end. This and `step` may have a value for each
                line, and 0 leaves a line as it is.
            end: with `step`, adds the line's last point.
            with_z: measures lengths in space. Heights are interpolated either way.
            rounding: measures the "steps" in float32, or also their "sums". Rounding decides whether a line gets one
                more point, so this is for matching another program.
        """
        if (step is None) == (count is None) or (count is not None and not end):
            raise TypeError("give either step, perhaps with end, or count")
        values = _as_floats("step", step) if count is None else _as_floats("count", count)
        rounds = as_choice("rounding", rounding, _native.Rounding)
        return _of(self._lines.resample(values, count is not None, bool(end), bool(with_z), rounds))

    def reverse(self, where: Choice = slice(None)) -> Polylines:
        """Turns all lines round, or those that `where` chooses. The result has only its own points."""
        return _of(self._lines.reverse(self._chosen(where)))

    def transform(self, matrix: ArrayLike, rise: float = 0, *, rounded: bool = False) -> Polylines:
        """Applies a (3, 3) affine transform, and adds `rise` to z. `rounded` first rounds x and y to float32."""
        matrix = np.asarray(matrix, np.float64)
        if matrix.shape != (3, 3):
            raise ValueError(f"matrix has the shape {matrix.shape}; give (3, 3), as world_from_agent has")
        return _of(self._lines.transform(matrix.ravel().tolist()[:6], float(rise), bool(rounded)))

    def with_z(self, z: ArrayLike, where: Choice = slice(None)) -> Polylines:
        """Sets the heights of all lines, or those that `where` chooses. Give one, or one for each of their points."""
        return _of(self._lines.with_z(_as_floats("z", z), self._chosen(where)))

    def with_origins(self, origins: ArrayLike) -> Polylines:
        """Gives the lines numbers of your own as their `origins`."""
        return _of(self._lines.with_origins(as_indices("origins", origins)))

    def crop(self, low: ArrayLike, high: ArrayLike) -> Polylines:
        """Each unbroken run of points that lie strictly between two corners of a box becomes a line."""
        return _of(self._lines.crop(_as_place("low", low), _as_place("high", high)))

    def split(self, gap: float) -> Polylines:
        """Breaks lines wherever a step in the plane is longer than `gap`."""
        return _of(self._lines.split(float(gap)))

    def cut(self, points: int, overlap: int = 0) -> Polylines:
        """Cuts lines into pieces of `points`, of which neighbours share `overlap`. A last piece may be shorter."""
        return _of(self._lines.cut(as_count("points", points), as_count("overlap", overlap)))

    def trim(self, points: int) -> Polylines:
        """Drops each line's last `points`."""
        return _of(self._lines.trim(as_count("points", points)))

    def mean_distances(self, point: ArrayLike, most: int | None = None) -> Floats:
        """The mean distance of each line's points from `point`. With `most`, of those that `vectors` would take."""
        most = _MOST_VALUES if most is None else as_count("most", most)
        self._lines.write_mean_distances(_as_place("point", point), most, distances := np.empty(len(self)))
        return distances

    def nearest(self, point: ArrayLike, count: int) -> Polylines:
        """At most `count` lines, in rising order of `mean_distances`. Lines that tie keep their order."""
        return self[self.mean_distances(point).argsort(kind="stable")[: as_count("count", count)]]

    def distances_to(self, places: ArrayLike) -> Floats:
        """For each of (M, 2) places, the distance to the nearest point of any line. It is infinite if there is none."""
        places = _as_points("places", places)
        self._lines.write_distances_to(places, distances := np.empty(len(places)))
        return distances

    def vectors(self, lines: int, points: int, labels: ArrayLike | None = None, classes: int = 0) -> Vectors:
        """The padded input that most polyline encoders take, with room for so many lines and points.

        A longer line gives the points at `numpy.linspace(0, count - 1, points, dtype=int)`. `labels` has a number below
        `classes` for each line.
        """
        shape = as_count("lines", lines), as_count("points", points, 1)
        if (labels is None) != (as_count("classes", classes) == 0):
            raise TypeError("give both labels and classes, or neither")
        if shape[0] * shape[1] * (9 + int(classes)) > _MOST_VALUES:
            raise ValueError(f"the table would have over {_MOST_VALUES} values; ask for fewer lines or points")
        labels = np.zeros(len(self), np.int64) if labels is None else as_indices("labels", labels)
        table, centres = np.empty((*shape, 9 + classes), np.float32), np.empty((lines, 3), np.float32)
        made = Vectors(table, np.empty(shape, bool), centres)
        self._lines.write_vectors(labels, points, classes, *made)
        return made

    def _column(self, number: int) -> Integers:
        if self._runs is None:
            self._runs = np.frombuffer(self._lines.runs(), np.int64)
        return self._runs[number::4]

    def _chosen(self, which: Any) -> Integers:
        chosen: Integers = np.arange(len(self._lines))[which]
        if chosen.ndim != 1:
            raise TypeError(f"got {which!r} to choose lines; give a slice, a mask or a list of numbers")
        return chosen


def _of(lines: _native.Lines) -> Polylines:
    made = Polylines.__new__(Polylines)
    made._lines, made._runs = lines, None
    return made


@functools.cache
def _reuse_freed_memory() -> None:
    """Makes malloc reuse the memory of one sample's arrays for the next sample.

    At first, glibc returns large freed blocks to the kernel. Each sample then pays a page fault for every page of its
    arrays, which takes longer than making the sample. Once a program has freed a block of up to 32 MiB, glibc reuses
    all smaller ones (see M_MMAP_THRESHOLD in `man mallopt`), so this frees one. It is never written, and so takes no
    memory. Calling mallopt would instead override the limits of a program that has chosen its own.
    """
    np.empty(30 << 20, np.uint8)


def _as_floats(name: str, values: Any) -> Floats:
    floats = np.ascontiguousarray(values, np.float64)
    if floats.ndim != 1:
        raise ValueError(f"{name} has the shape {floats.shape}; give a number, or a flat list of them")
    return floats


def _as_points(name: str, values: ArrayLike) -> Floats:
    points = np.ascontiguousarray(values, np.float64)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"{name} has the shape {points.shape}; give (N, 2)")
    return points


def _as_place(name: str, values: Any) -> tuple[float, float]:
    try:
        x, y = values
        return float(x), float(y)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {values!r}; give its x and y") from None
