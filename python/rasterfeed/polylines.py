"""Operations on many polylines at once, so that a sample's function needs no loop over lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import as_choice, as_count, as_indices

__all__ = ["Polylines", "Vectors"]

_MOST_POINTS = 100_000_000

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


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
    """Lines with different numbers of points. Each method returns new lines, and leaves these as they are.

    Indexing with a slice, a mask or numbers chooses lines. That, `crop`, `split`, `cut` and `trim` copy no points, so
    `points` may have rows that belong to no line. `points[lines.rows()]` gives the lines' own.

    Args:
        points: (N, 2), the lines' points end to end.
        counts: each line's number of points.
        z: (N,), by default zeros.
        origins: a number for each line, by default its place.

    Attributes:
        starts: each line's first row in `points` and `z`.
        origins: each line keeps the number of the line that it was made from. So `types[lines.origins]` gives the types
            of the pieces.
        offsets: how many points come before each piece in the line that it was cut from.
    """

    __slots__ = ("counts", "offsets", "origins", "points", "starts", "z")

    points: Floats
    z: Floats
    starts: Integers
    counts: Integers
    origins: Integers
    offsets: Integers

    def __init__(
        self, points: ArrayLike, counts: ArrayLike, z: ArrayLike | None = None, origins: ArrayLike | None = None
    ) -> None:
        self.points = _as_points("points", points)
        self.z = np.zeros(len(self.points)) if z is None else np.ascontiguousarray(z, np.float64)
        self.counts = as_indices("counts", counts)
        self.starts = self.counts.cumsum() - self.counts
        self.origins = np.arange(len(self.counts)) if origins is None else as_indices("origins", origins)
        self.offsets = np.zeros(len(self.counts), np.int64)
        if self.z.shape != self.points.shape[:1]:
            raise ValueError(
                f"z has the shape {self.z.shape}; give one number for each of the {len(self.points)} points"
            )
        if len(self.origins) != len(self):
            raise ValueError(f"there are {len(self.origins)} origins; give one for each of the {len(self)} lines")
        if (total := self._checked().total) != len(self.points):
            raise ValueError(f"counts adds up to {total}, but there are {len(self.points)} points")

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"<{len(self)} Polylines with {self.counts.sum()} points>"

    def __getitem__(self, which: slice | ArrayLike) -> Polylines:
        index: Any = which
        if (starts := self.starts[index]).ndim != 1:
            raise TypeError(f"got {which!r} as an index; give a slice, a mask or a list of numbers")
        return _lines(self.points, self.z, starts, self.counts[index], self.origins[index], self.offsets[index])

    @staticmethod
    def concatenate(parts: Sequence[Polylines]) -> Polylines:
        """The lines of one part after those of another."""
        first_rows = np.cumsum([0, *(len(part.points) for part in parts)])
        columns = [
            (part.points, part.z, part.starts + first, part.counts, part.origins, part.offsets)
            for part, first in zip(parts, first_rows)
        ]
        return _lines(*map(np.concatenate, zip(*columns))) if parts else Polylines(np.zeros((0, 2)), [])

    def rows(self) -> Integers:
        """The rows of `points` and `z` that hold the first line's points, then the second's, and so on."""
        lines = self._checked()
        lines.list_rows(rows := np.empty(lines.total, np.int64))
        return rows

    def lengths(self, *, with_z: bool = False) -> Floats:
        """In the plane, or `with_z` in space."""
        return _measure(self._checked(), len(self), with_z, "none")[1]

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
        if (step is None) == (count is None):
            raise TypeError("give either step or count")
        lines = self._checked()
        along, lengths = _measure(lines, len(self), with_z, rounding)
        if count is None:
            steps = self._for_each_line("step", step, "iuf")
            keeps = (steps == 0) | (self.counts == 0)
            wanted = np.ceil(lengths / np.where(keeps, 1, steps)) + bool(end)
        else:
            wanted = self._for_each_line("count", count, "iu")
            keeps = (wanted == 0) | (self.counts == 0)
            if not end or (wanted == 1).any():
                raise ValueError("a count of points includes both ends of a line; give 2 or more, and leave out end")
            steps = lengths / (wanted - 1)
        wanted = np.where(keeps, self.counts, wanted)
        if (total := wanted.sum()) > _MOST_POINTS:
            raise ValueError(f"that would make {total:.0f} points, and the limit is {_MOST_POINTS}; ask for fewer")
        counts, points, z = wanted.astype(np.int64), np.empty((int(total), 2)), np.empty(int(total))
        lines.resample(along, np.where(keeps, -1.0, steps), counts, bool(end), points, z)
        return _lines(points, z, counts.cumsum() - counts, counts, self.origins, np.zeros(len(self), np.int64))

    def reverse(self, where: ArrayLike = True) -> Polylines:
        """Turns all lines round, or those of a mask. The result has only its own points."""
        rows = self.rows()
        turns = np.broadcast_to(np.asarray(where, bool), len(self)).repeat(self.counts)
        rows = np.where(turns, (2 * self.starts + self.counts - 1).repeat(self.counts) - rows, rows)
        return Polylines(self.points.take(rows, 0), self.counts, self.z[rows], self.origins)

    def transform(self, matrix: ArrayLike, rise: float = 0, *, rounded: bool = False) -> Polylines:
        """Applies a (3, 3) affine transform, and adds `rise` to z. `rounded` first rounds x and y to float32."""
        matrix = np.asarray(matrix, np.float64)
        if matrix.shape != (3, 3):
            raise ValueError(f"matrix has the shape {matrix.shape}; give (3, 3), as world_from_agent has")
        _native.transform_points(
            self.points, matrix[:2].ravel().tolist(), rounded, points := np.empty(self.points.shape)
        )
        return _lines(points, self.z + rise if rise else self.z, self.starts, self.counts, self.origins, self.offsets)

    def level(self, height: float, where: slice | ArrayLike = slice(None)) -> Polylines:
        """Gives all lines one height, or those that `where` chooses. Lines that share their points share it too."""
        self[where]._checked().level(height, z := self.z.copy())
        return _lines(self.points, z, self.starts, self.counts, self.origins, self.offsets)

    def crop(self, low: ArrayLike, high: ArrayLike) -> Polylines:
        """Each unbroken run of points that lie strictly between two corners of a box becomes a line."""
        return self._from_pieces(self._checked().crop(_as_place("low", low), _as_place("high", high)))

    def split(self, gap: float) -> Polylines:
        """Breaks lines wherever a step in the plane is longer than `gap`."""
        if not gap >= 0:
            raise ValueError(f"gap is {gap}; give a length of 0 or more")
        return self._from_pieces(self._checked().split(gap))

    def cut(self, points: int, overlap: int = 0) -> Polylines:
        """Cuts lines into pieces of `points`, of which neighbours share `overlap`. A last piece may be shorter."""
        stride = as_count("points", points, 1) - as_count("overlap", overlap, 0, points - 1)
        pieces = np.maximum((self.counts - overlap + stride - 1) // stride, 1)
        owners = np.arange(len(self)).repeat(pieces)
        firsts = (np.arange(len(owners)) - (pieces.cumsum() - pieces)[owners]) * stride
        return self._pieces(owners, firsts, np.minimum(self.counts[owners] - firsts, points))

    def trim(self, points: int) -> Polylines:
        """Drops each line's last `points`."""
        counts = np.maximum(self.counts - as_count("points", points), 0)
        return _lines(self.points, self.z, self.starts, counts, self.origins, self.offsets)

    def mean_distances(self, point: ArrayLike, most: int | None = None) -> Floats:
        """The mean distance of each line's points from `point`. With `most`, of those that `vectors` would take."""
        most = _MOST_POINTS if most is None else as_count("most", most, 1)
        self._checked().mean_distances(_as_place("point", point), most, distances := np.empty(len(self)))
        return distances

    def nearest(self, point: ArrayLike, count: int) -> Polylines:
        """At most `count` lines, in rising order of `mean_distances`. Lines that tie keep their order."""
        return self[self.mean_distances(point).argsort(kind="stable")[: as_count("count", count)]]

    def distances_to(self, places: ArrayLike) -> Floats:
        """For each of (M, 2) places, the distance to the nearest point of any line. It is infinite if there is none."""
        places = _as_points("places", places)
        self._checked().distances_to(places, distances := np.empty(len(places)))
        return distances

    def vectors(self, lines: int, points: int, labels: ArrayLike | None = None, classes: int = 0) -> Vectors:
        """The padded input that most polyline encoders take, with room for so many lines and points.

        A longer line gives the points at `numpy.linspace(0, count - 1, points, dtype=int)`. `labels` has a number below
        `classes` for each line.
        """
        shape = as_count("lines", lines), as_count("points", points, 1)
        if (labels is None) != (as_count("classes", classes) == 0):
            raise TypeError("give both labels and classes, or neither")
        if lines * points * (9 + classes) > 10 * _MOST_POINTS:
            raise ValueError(f"the table would have over {10 * _MOST_POINTS} values; ask for fewer lines or points")
        labels = np.zeros(len(self), np.int64) if labels is None else as_indices("labels", labels)
        table, centres = np.empty((*shape, 9 + classes), np.float32), np.empty((lines, 3), np.float32)
        made = Vectors(table, np.empty(shape, bool), centres)
        self._checked().write_vectors(self.offsets, labels, points, classes, *made)
        return made

    def _checked(self) -> _native.Lines:
        """The attributes are public, so every call that reads points checks them anew."""
        return _native.Lines(self.points, self.z, self.starts, self.counts)

    def _for_each_line(self, name: str, given: Any, kinds: str) -> Floats:
        values = np.asarray(given)
        if (values.size and values.dtype.kind not in kinds) or values.shape not in ((), (len(self),)):
            what = "number" if "f" in kinds else "whole number"
            raise ValueError(f"{name} is {values.dtype} of shape {values.shape}; give a {what}, or one for each line")
        if not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
            raise ValueError(f"{name} must be finite, and not negative")
        return values.astype(np.float64)

    def _from_pieces(self, content: bytearray) -> Polylines:
        return self._pieces(*np.frombuffer(content, np.int64).reshape(-1, 3).T.copy())

    def _pieces(self, owners: Integers, firsts: Integers, counts: Integers) -> Polylines:
        starts, offsets = self.starts[owners] + firsts, self.offsets[owners] + firsts
        return _lines(self.points, self.z, starts, counts, self.origins[owners], offsets)


def _lines(*columns: NDArray[Any]) -> Polylines:
    """Skips the constructor, whose lines must lie end to end."""
    lines = Polylines.__new__(Polylines)
    lines.points, lines.z, lines.starts, lines.counts, lines.origins, lines.offsets = columns
    return lines


def _measure(lines: _native.Lines, count: int, with_z: bool, rounding: str) -> tuple[Floats, Floats]:
    along, lengths = np.empty(lines.total), np.empty(count)
    lines.measure(bool(with_z), as_choice("rounding", rounding, _native.Rounding), along, lengths)
    return along, lengths


def _as_points(name: str, values: ArrayLike) -> Floats:
    points = np.ascontiguousarray(values, np.float64)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"{name} has the shape {points.shape}; give (N, 2)")
    return points


def _as_place(name: str, values: ArrayLike) -> list[float]:
    place = np.asarray(values, np.float64)
    if place.shape != (2,) or np.isnan(place[0]) or np.isnan(place[1]):
        raise ValueError(f"{name} is {values!r}; give its x and y")
    return [float(place[0]), float(place[1])]
