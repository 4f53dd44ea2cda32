from __future__ import annotations

import math
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rasterfeed.visualization import TARGET_POINTS_COLOR, draw_trajectory


def sketch(position: tuple[float, float], **options: Any) -> str:
    """The rows of a 7 x 7 picture with one mark on it."""
    image = np.zeros((7, 7), np.uint8)
    draw_trajectory(image, [position], (1, 1, 1), **options)
    return " ".join("".join(".#"[value] for value in row) for row in image.tolist())


@pytest.mark.parametrize(
    ("position", "radius", "expected"),
    [
        ((4.9, 1.9), 0, "....... ....#.. ....... ....... ....... ....... ......."),
        ((-0.9, 1), 1, "#...... ##..... #...... ....... ....... ....... ......."),
        ((3, 3), 3, "...#... .#####. .#####. ####### .#####. .#####. ...#..."),
        ((-4, 3), 2, "....... ....... ....... ....... ....... ....... ......."),
        ((1e30, 3), 2, "....... ....... ....... ....... ....... ....... ......."),
    ],
)
def test_a_disc_lies_around_the_truncated_position(position: tuple[float, float], radius: int, expected: str) -> None:
    assert sketch(position, radius=radius) == expected


# Drawn by l5kit 1.5.0 with OpenCV 4.5.5.
@pytest.mark.parametrize(
    ("position", "yaw", "expected"),
    [
        ((3, 3), 0, "..#.... ...#... ....#.. ...###. ....#.. ...#... ..#...."),
        ((3, 3), math.pi / 2, "....... ....... #.....# .#.#.#. ..###.. ...#... ......."),
        ((3.5, 3.5), 2.5, "..#.... ..#.... .#..... .#.#... .###... ....##. ......."),
        ((0, 0), -0.6, "##..... .#..... .#..... ....... ....... ....... ......."),
        ((7, 5.5), 2.0, "....... ....... ....... .....#. .....#. ......# ......#"),
    ],
)
def test_an_arrow_has_the_pixels_of_l5kit(position: tuple[float, float], yaw: float, expected: str) -> None:
    assert sketch(position, yaws=[[yaw]]) == expected
    assert sketch(position, yaws=[yaw]) == expected


def test_marks_on_and_off_the_picture_equal_those_of_opencv() -> None:
    cv2 = pytest.importorskip("cv2")
    random = np.random.default_rng(0)
    for _ in range(500):
        x, y, yaw = random.uniform(-5, 14, 3).tolist()
        radius = int(random.integers(12))
        ours, theirs = np.zeros((2, 8, 10, 3), np.uint8)
        draw_trajectory(ours, [(x, y)], (1, 2, 3), radius)
        draw_trajectory(ours, [(x, y)], (4, 5, 6), yaws=[yaw])
        tail, tip = (int(x), int(y)), (int(x + 2 * math.cos(yaw)), int(y + 2 * math.sin(yaw)))
        cv2.circle(theirs, tail, radius, (1, 2, 3), -1)
        cv2.arrowedLine(theirs, tail, tip, (4, 5, 6), tipLength=1.8)
        assert_array_equal(ours, theirs)


def test_a_view_is_drawn_on_in_place() -> None:
    planes = np.zeros((3, 4, 5), np.uint8)
    draw_trajectory(planes.transpose(1, 2, 0), [(4, 1)], TARGET_POINTS_COLOR, radius=0)
    assert planes[:, 1, 4].tolist() == [255, 0, 255]
    assert np.count_nonzero(planes) == 2


def test_a_colour_is_rounded_clamped_and_padded() -> None:
    image = np.full((1, 1, 4), 9, np.uint8)
    draw_trajectory(image, [(0, 0)], (300, -5, 7.6))
    assert image[0, 0].tolist() == [255, 0, 8, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"on_image": np.zeros((3, 9, 9))}, "height, width, channels"),
        ({"positions": [1, 2]}, r"positions has shape \(2,\)"),
        ({"positions": [(1, 2), (math.nan, 2)]}, r"positions\[1\]"),
        ({"yaws": [0, 1]}, "2 yaws for 1 positions"),
        ({"radius": -1}, "radius is -1"),
        ({"radius": np.zeros((1, 1))}, "give yaws by name"),
        ({"rgb_color": "red"}, "rgb_color is 'red'"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_drawn(change: dict[str, Any], message: str) -> None:
    image = np.zeros((9, 9, 3), np.uint8)
    with pytest.raises(ValueError, match=message):
        draw_trajectory(**{"on_image": image, "positions": [(1, 2)], "rgb_color": (1, 2, 3), **change})
    assert not image.any()
