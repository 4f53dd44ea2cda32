"""Each operation against a plain loop over lines."""

import numpy as np
import pytest

from rasterfeed.polylines import Polylines


def random_lines(seed):
    """Some are empty, have one point, or repeat a point. They are shuffled, so they do not lie end to end."""
    random = np.random.default_rng(seed)
    counts = [0, 1, 2, *random.integers(0, 40, 12)]
    steps = random.normal(0.5, 1, (sum(counts), 3)) * (random.uniform(size=(sum(counts), 1)) < 0.9)
    lines = [part.cumsum(0) + random.uniform(-20, 20, 3) for part in np.split(steps, np.cumsum(counts)[:-1])]
    points, order = np.concatenate(lines), random.permutation(len(counts))
    return Polylines(points[:, :2], counts, points[:, 2])[order], [lines[i] for i in order]


def assert_lines(lines, wanted):
    assert lines.counts.tolist() == list(map(len, wanted))
    points = np.column_stack([lines.points, lines.z])[lines.rows()]
    np.testing.assert_allclose(points, np.concatenate([np.zeros((0, 3)), *wanted]), rtol=0, atol=1e-9)


def along(line, axes=2):
    return np.append(0, np.linalg.norm(np.diff(line[:, :axes], axis=0), axis=1).cumsum())


def points_at(line, places, axes):
    return np.column_stack([np.interp(places, along(line, axes), values) for values in line.T]) if len(line) else line


seeds = pytest.mark.parametrize("seed", range(5))


@seeds
@pytest.mark.parametrize("axes", [2, 3])
def test_resampling_interpolates_along_each_line(seed, axes):
    lines, plain = random_lines(seed)
    lengths, with_z = [along(line, axes)[-1] for line in plain], axes == 3
    np.testing.assert_allclose(lines.lengths(with_z=with_z), lengths)
    open_ended = [points_at(line, np.arange(0, length, 0.7), axes) for line, length in zip(plain, lengths)]
    assert_lines(lines.resample(step=0.7, end=False, with_z=with_z), open_ended)
    assert_lines(lines.resample(step=0.7, with_z=with_z), [np.vstack([a, b[-1:]]) for a, b in zip(open_ended, plain)])
    counts = np.resize([0, 2, 9], len(lines))
    even = [
        points_at(line, np.linspace(0, end, n), axes) if n else line for line, end, n in zip(plain, lengths, counts)
    ]
    assert_lines(lines.resample(count=counts, with_z=with_z), even)
    assert_lines(lines.resample(step=0, end=False), plain)


def test_rounding_decides_whether_a_line_gets_one_more_point():
    lines = Polylines([(0, 0), (1 + 1e-9, 0), (0, 0), (1, 0), (1, 1e-9)], [2, 3])
    counts = [lines.resample(step=0.5, end=False, rounding=one).counts.tolist() for one in ("none", "steps", "sums")]
    assert counts == [[3, 3], [2, 3], [2, 2]]


@seeds
def test_pieces_know_the_line_and_the_place_that_they_come_from(seed):
    lines, plain = random_lines(seed)

    def runs(line):
        inside = (np.abs(line[:, :2] - (5, 0)) < (15, 10)).all(1)
        edges = np.flatnonzero(np.diff(inside, prepend=False, append=False))
        return [line[first:end] for first, end in edges.reshape(-1, 2)]

    made = {
        lines.crop((-10, -10), (20, 10)): runs,
        lines.split(2): lambda line: np.split(line, np.flatnonzero(np.diff(along(line)) > 2) + 1),
        lines.cut(5, 2): lambda line: [line[first : first + 5] for first in range(0, max(len(line) - 2, 1), 3)],
        lines.trim(2): lambda line: [line[:-2]],
    }
    originals = dict(zip(lines.origins, plain))
    for pieces, cut in made.items():
        assert_lines(pieces, [piece for line in plain for piece in cut(line)])
        again = pieces.cut(2)
        assert_lines(again, [originals[i][at : at + n] for i, at, n in zip(again.origins, again.offsets, again.counts)])


@seeds
def test_lines_are_moved_turned_levelled_and_joined_and_the_old_ones_stay(seed):
    lines, plain = random_lines(seed)
    chosen = np.arange(len(lines)) % 3 == 0
    moved = lines.transform([[0, -1, 3], [1, 0, 4], [0, 0, 1]], -2)
    assert_lines(moved, [line[:, [1, 0, 2]] * (-1, 1, 1) + (3, 4, -2) for line in plain])
    assert (lines.transform(np.eye(3), rounded=True).points == lines.points.astype(np.float32)).all()
    assert_lines(lines.reverse(chosen), [line[::-1] if turns else line for line, turns in zip(plain, chosen)])
    assert_lines(lines.with_z(7, chosen), [np.where([0, 0, flat], 7, line) for line, flat in zip(plain, chosen)])
    joined = Polylines.concatenate([lines[::-2], lines.reverse()])
    assert_lines(joined, [*plain[::-2], *(line[::-1] for line in plain)])
    assert joined.origins.tolist() == [*lines.origins[::-2], *lines.origins]
    raised = moved.with_z(np.arange(lines.counts[chosen].sum()), chosen)
    assert raised.z[raised[chosen].rows()].tolist() == [*range(lines.counts[chosen].sum())]
    assert (raised.z[raised[~chosen].rows()] == lines.z[lines[~chosen].rows()] - 2).all()
    assert_lines(
        Polylines.concatenate([moved.resample(step=0)]),
        np.split(np.c_[moved.points, moved.z][moved.rows()], moved.counts.cumsum()[:-1]),
    )
    assert_lines(lines, plain)


@seeds
def test_the_nearest_lines_and_points(seed):
    lines, plain = random_lines(seed)
    filled = sorted(filter(len, plain), key=lambda line: np.linalg.norm(line[:, :2] - (3, 4), axis=1).mean())
    assert_lines(lines.nearest((3, 4), 6), filled[:6])
    places = np.random.default_rng(seed).uniform(-30, 30, (7, 2))
    distances = np.linalg.norm(places[:, None] - np.concatenate(plain[:8])[:, :2], axis=2)
    np.testing.assert_allclose(lines[:8].distances_to(places), distances.min(1))


@seeds
def test_vectors_thin_long_lines_and_keep_the_directions_of_the_uncut_line(seed):
    lines, plain = random_lines(seed)
    originals, pieces = dict(zip(lines.origins, plain)), Polylines.concatenate([lines.cut(23)])
    table, mask, centres = pieces.vectors(len(pieces) + 2, 8, pieces.origins % 4, 4)
    assert not table[~mask].any() and not mask[-2:].any() and not centres[~mask[:, 0]].any()
    for i in np.flatnonzero(pieces.counts):
        line = originals[pieces.origins[i]]
        steps = np.diff(line, axis=0, prepend=line[:1])
        rows = pieces.offsets[i] + np.linspace(0, pieces.counts[i] - 1, min(pieces.counts[i], 8), dtype=int)
        directions = steps[rows] / np.maximum(np.linalg.norm(steps[rows], axis=1, keepdims=True), 1e-6)
        labels = np.eye(4)[[pieces.origins[i] % 4] * len(rows)]
        wanted = np.hstack([line[rows], directions, line[[rows[0], *rows[:-1]]], labels])
        np.testing.assert_allclose(table[i, mask[i]], wanted, rtol=0, atol=1e-5)
        np.testing.assert_allclose(centres[i], line[rows].mean(0), rtol=0, atol=1e-5)
        assert pieces.mean_distances((0, 0), 8)[i] == pytest.approx(np.linalg.norm(line[rows, :2], axis=1).mean())


def test_every_operation_takes_no_lines():
    lines = Polylines.concatenate([]).resample(step=1).resample(count=[]).reverse().transform(np.eye(3)).with_z(1)
    lines = lines.crop((0, 0), (1, 1)).split(1).cut(3).trim(1).nearest((0, 0), 3)
    assert len(lines) == 0 and not lines.vectors(2, 3).table.any() and lines.distances_to([(0, 0)]) == np.inf


LINE = Polylines([(0, 0), (3, 4)], [2])


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("points has the shape", lambda: Polylines([(0, 0, 0)], [1])),
        ("counts adds up to 1", lambda: Polylines([(0, 0), (1, 1)], [1])),
        ("line 0 has 3 points from row 0", lambda: Polylines([(0, 0), (1, 1)], [3, -1])),
        ("z has 2 values", lambda: Polylines([(0, 0)], [1], [1, 2])),
        ("z has 3 values, and must have 2", lambda: LINE.with_z([1, 2, 3])),
        ("origins has 2 values", lambda: LINE.with_origins([1, 2])),
        ("read-only", lambda: LINE.starts.fill(1)),
        ("give its x and y", lambda: LINE.crop(0, 1)),
        ("line 0 has a point that is not finite", lambda: Polylines([(0, 0), (np.nan, 1)], [2]).resample(count=3)),
        ("give either step", lambda: LINE.resample()),
        ("step must be finite", lambda: LINE.resample(step=np.nan)),
        ("not negative", lambda: LINE.resample(count=-2)),
        ("give a whole number", lambda: LINE.resample(count=2.5)),
        ("of 2 or more", lambda: LINE.resample(count=1)),
        ("the limit is", lambda: LINE.resample(step=1e-200)),
        ("overlap is 3", lambda: LINE.cut(3, 3)),
        ("room for 0", lambda: LINE.vectors(0, 2)),
        ("has the label 4; give 0 to 3", lambda: LINE.vectors(1, 2, [4], 4)),
        ("labels has 2 values", lambda: LINE.vectors(1, 2, [1, 1], 4)),
        ("give a slice, a mask", lambda: LINE[0]),
    ],
)
def test_bad_input_is_named(message, call):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
