"""The sheets that `rasterfeed preview` writes."""

import subprocess
import sys

import numpy as np
import pytest
import yaml
from layer_support import layers_config, samples_of
from support import small_config
from vector_support import config_of_both

from rasterfeed import AgentDataset
from rasterfeed.logs import Lane, Scene, Shape, Track, Writer

Image = pytest.importorskip("PIL.Image")

GAP, CAPTION = 6, 25
SUBJECT, OTHERS, TARGET, CROSSWALK = (0, 230, 80), (60, 130, 255), (255, 60, 220), (255, 117, 69)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The subject drives north along a lane at 1 m a frame. Another car is 10 m ahead of it and 6 m to its left."""
    path = tmp_path_factory.mktemp("logs") / "road"
    north, yaws = np.arange(-10, 81)[:, None] * [0, 1], np.full(91, np.pi / 2)
    lanes = [Lane([(-2, -30), (-2, 30)], [(2, -30), (2, 30)])]
    shapes = [Shape("crosswalk", [(4, 12), (9, 12), (9, 16), (4, 16)])]
    with Writer(path) as writer:
        for scene, track in [("a", "one"), ("b", "one"), ("c", "two")]:
            tracks = [Track(track, "car", north, yaws, (4, 2, 1.5))]
            tracks.append(Track("other", "car", np.add(north, (-6, 10)), yaws, (4, 2, 1.5), role="context"))
            writer.add(Scene(scene, np.arange(91) * 10**8, tracks, lanes, shapes, ego=track, present_frame=10))
    return path


def preview(logs, folder, config, indices, *flags):
    (folder / "config.yaml").write_text(yaml.dump(config, sort_keys=False))
    np.save(folder / "indices.npy", indices)
    files = ["--config", folder / "config.yaml", "--source", logs, "--indices", folder / "indices.npy"]
    command = [sys.executable, "-m", "rasterfeed", "preview", *files, "--out", folder / "a.png", "--workers", "1"]
    subprocess.run([*command, *flags], check=True, timeout=120)
    return np.asarray(Image.open(folder / "a.png")).astype(int)


def cell(sheet, column, width, top, height):
    left = GAP + column * (width + GAP)
    return sheet[GAP + top : GAP + top + height, left : left + width]


def front_of(picture, colour):
    """The rightmost column and the middle row of the pixels that have this colour, or a darker shade of it."""
    shades = picture * max(colour) / np.maximum(picture.max(axis=-1, keepdims=True), 100)
    rows, columns = np.nonzero(np.abs(shades - colour).sum(axis=-1) < 45)
    return columns.max(), (rows.min() + rows.max()) / 2


def test_a_sheet_has_ids_a_true_scale_and_a_legend(logs, tmp_path):
    sheet = preview(logs, tmp_path, small_config(raster_size=[224, 100], pixel_size=[0.2, 0.2]), [0, 0, 1, 2])
    captions = [cell(sheet, column, 448, 200, CAPTION) for column in range(4)]
    assert [np.array_equal(captions[0], caption) for caption in captions] == [True, True, False, False]
    # The other car is 10 m ahead, and the bar is 5 m long.
    subject, other = (front_of(cell(sheet, 0, 448, 0, 200), colour) for colour in (SUBJECT, OTHERS))
    bar = (captions[0][17, ::-1, 0] < 128).argmin()
    assert bar == 50 and abs(other[0] - subject[0] - 2 * bar) <= 2
    legend = {tuple(pixel) for pixel in sheet[GAP + 200 + CAPTION :].reshape(-1, 3).tolist()}
    assert {SUBJECT, OTHERS, TARGET, (17, 17, 31), CROSSWALK} <= legend


def test_layers_are_shown_together_as_by_to_rgb_and_each_alone(logs, tmp_path):
    layers = ["lane_direction", "road_area", {"agents": {"by": "speed"}}]
    config = layers_config(layers, {"future_num_frames": 0}, raster_size=[256, 192])
    sheet = preview(logs, tmp_path, config, [0], "--layers")
    dataset = AgentDataset(config, logs, indices=[0])
    image = samples_of(dataset)[0]["image"].transpose(1, 2, 0)
    together, direction, road, speed = (cell(sheet, column, 256, 0, 192) for column in range(4))
    assert np.abs(together - dataset.rasterizer.to_rgb(image)).max() <= 2
    assert np.array_equal(direction, image[..., :3])
    for panel, channel in (road, 3), (speed, 4):
        assert np.corrcoef(panel.sum(axis=-1).flat, image[..., channel].flat)[0, 1] > 0.999


def test_vectors_lie_where_the_raster_beside_them_has_the_same_things(logs, tmp_path):
    config = {**config_of_both(), "sample_params": {"inputs": ["raster", "vectors"]}}
    config["raster_params"].update(raster_size=[224, 100], pixel_size=[0.2, 0.2])
    config["data_generation_params"]["lane_params"]["max_points_per_crosswalk"] = 5
    sheet = preview(logs, tmp_path, config, [0])
    raster, vectors = (cell(sheet, column, 448, 0, 200) for column in range(2))
    for colour in SUBJECT, OTHERS, TARGET, CROSSWALK:
        np.testing.assert_allclose(front_of(vectors, colour), front_of(raster, colour), atol=3)


def test_mtrs_samples_are_drawn_with_the_subject_facing_right(logs, tmp_path):
    picture = cell(preview(logs, tmp_path, {"DATA_CONFIG": {}}, [0]), 0, 448, 0, 448)
    metre = 448 / 160
    subject, other, target, crosswalk = (
        np.array(front_of(picture, colour)) / metre for colour in (SUBJECT, OTHERS, TARGET, CROSSWALK)
    )
    np.testing.assert_allclose([other - subject, target - subject], [(10, -6), (78, 0)], atol=1)
    np.testing.assert_allclose(crosswalk - subject, (14, 6.5), atol=1)


def test_an_animation_runs_at_the_rate_of_its_scene(tmp_path):
    with Writer(tmp_path / "logs") as writer:
        writer.add(Scene("s", np.arange(3) * 5 * 10**8, [Track(1, "car", np.zeros((3, 2)), np.zeros(3), (4, 2, 1))]))
    (tmp_path / "config.yaml").write_text(yaml.dump(small_config()))
    flags = ["--config", "config.yaml", "--source", "logs", "--scene", "0", "--workers", "1"]
    subprocess.run([sys.executable, "-m", "rasterfeed", "preview", *flags], cwd=tmp_path, check=True)
    assert Image.open(tmp_path / "preview.png").info["duration"] == 500


def test_an_export_does_not_mix_with_an_earlier_one(logs, tmp_path):
    def export(config):
        (tmp_path / "config.yaml").write_text(yaml.dump(config))
        flags = [
            "--config",
            "config.yaml",
            "--source",
            logs,
            "--indices",
            "indices.npy",
            "--out",
            ".",
            "--workers",
            "1",
        ]
        command = [sys.executable, "-m", "rasterfeed", "export", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    np.save(tmp_path / "indices.npy", [0])
    assert export(small_config()).returncode == 0
    assert export(layers_config(["agents", "agents.future"])).returncode == 0
    assert "target_image.npy: its folder holds an earlier export" in export(small_config()).stderr
