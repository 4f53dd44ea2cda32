from __future__ import annotations

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rasterfeed.geometry import angular_distance, transform_point, transform_points

QUARTER_TURN_AND_SHIFT = np.array([[0.0, -1, 10], [1, 0, 20], [0, 0, 1]])
POINTS = np.array([[1.0, 0], [2, 3]])
MOVED = np.array([[10.0, 21], [7, 22]])


def test_points_are_turned_and_then_shifted() -> None:
    assert_array_equal(transform_points(POINTS, QUARTER_TURN_AND_SHIFT), MOVED)


def test_a_batch_takes_one_matrix_for_all_or_one_each() -> None:
    batch = np.stack([POINTS, POINTS])
    assert_array_equal(transform_points(batch, QUARTER_TURN_AND_SHIFT), [MOVED, MOVED])
    assert_array_equal(transform_points(batch, np.stack([QUARTER_TURN_AND_SHIFT, np.eye(3)])), [MOVED, POINTS])


@pytest.mark.parametrize("leading", [(), (1,), (3,), (3, 1), (1, 3), (3, 3), (3, 3, 2)])
def test_matrices_go_with_the_first_axes_of_the_points(leading: tuple[int, ...]) -> None:
    random = np.random.default_rng(0)
    points, matrices = random.normal(size=(3, 3, 2, 5, 2)), random.normal(size=(*leading, 3, 3))
    moved = transform_points(points, matrices)
    for index in np.ndindex(3, 3, 2):
        own = matrices[tuple(place % length for place, length in zip(index, leading))]
        assert_allclose(moved[index], transform_points(points[index], own))


def test_the_last_row_of_the_matrix_is_not_used() -> None:
    assert transform_point([1, 1, 1], np.diag([2, 3, 4, 5])).tolist() == [2, 3, 4]


def test_float32_stays_float32() -> None:
    assert transform_points(POINTS.astype(np.float32), np.eye(3, dtype=np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    ("points", "matrix", "message"),
    [
        ((2,), (3, 3), "use transform_point"),
        ((5, 4), (5, 5), "D = 2 or 3"),
        ((5, 2), (4, 4), r"pass \(3, 3\)"),
        ((5, 2), (5, 3, 3), r"pass \(3, 3\)"),
        ((4, 5, 2), (3, 3, 3), "3 matrices for a batch of 4"),
        ((4, 6, 5, 2), (6, 3, 3), "6 matrices for a batch of 4 on axis 0"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(points: tuple[int, ...], matrix: tuple[int, ...], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        transform_points(np.zeros(points), np.zeros(matrix))


def test_angular_distance_goes_the_short_way_round() -> None:
    assert_allclose(
        angular_distance(np.radians([170, -170, 730]), np.radians([-170, 170, 0])), np.radians([-20, 20, 10])
    )


def test_half_a_turn_is_negative() -> None:
    assert angular_distance(math.pi, 0.0) == -math.pi


def test_only_batches_and_angles_stay_tensors() -> None:
    torch = pytest.importorskip("torch")
    points, matrix = torch.tensor(POINTS), torch.tensor(QUARTER_TURN_AND_SHIFT)
    assert isinstance(transform_points(points, matrix), np.ndarray)
    assert torch.equal(transform_points(points[None], matrix[None]), torch.tensor(MOVED)[None])
    assert angular_distance(torch.ones(2, requires_grad=True), 0.5).requires_grad
