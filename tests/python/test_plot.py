"""rasterfeed.plot. The tests read what was drawn from the Axes' artists, by their ids, or from the pixels."""

import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from layer_support import layers_config
from sources import write_logs
from streets import EGO, FRAMES, lane, track, write_streets
from support import ROOT, ZARR, run_python, small_config
from vector_support import vector_config

import rasterfeed
from rasterfeed import AgentDataset, DataLoader, EgoDataset, plot
from rasterfeed.evaluation import Predictions
from rasterfeed.geometry import transform_points
from rasterfeed.logs import Scene, Shape, Track

pytest.importorskip("matplotlib").use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def lines_of(ax, name):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == name]


def shapes_of(ax, name):
    return [path.vertices for shapes in ax.collections if shapes.get_gid() == name for path in shapes.get_paths()]


def middles_of(ax, name):
    return np.array([corners[:4].mean(axis=0) for corners in shapes_of(ax, name)])


def colour_at(ax, x, y):
    ax.figure.canvas.draw()
    column, row = ax.transData.transform((x, y)).astype(int)
    return "#{:02x}{:02x}{:02x}".format(*np.asarray(ax.figure.canvas.buffer_rgba())[-1 - row, column, :3])


def in_world(sample, points):
    return transform_points(points, sample["world_from_agent"])


def off_by(dataset, metres):
    """Sample i's first mode is metres[i] to the left of the truth, and its second a metre more."""
    predictions, first = Predictions(dataset), 0
    for batch in DataLoader(dataset, 64, keys=[*dataset[0], "source", "frame_index"], numpy=True, num_workers=1):
        shifts = np.add.outer(metres[first : (first := first + len(batch["source"]))], [0, 1])[..., None, None] * [0, 1]
        predictions.add(batch, batch["target_positions"][:, None] + shifts, [[0.7, 0.3]] * len(shifts))
    return predictions


@pytest.mark.parametrize("kind", [AgentDataset, EgoDataset])
def test_the_subject_and_its_paths_are_where_the_sample_has_them(source, kind):
    dataset = kind(small_config(), *source)
    index = len(dataset) // 4 + 1
    sample, ax = dataset[index], plot(dataset, index, np.ones((3, 5, 2)), [1, 2, 1], past=0.2)
    np.testing.assert_allclose(middles_of(ax, "subject"), [sample["centroid"]], atol=1e-3, rtol=0)
    for name, key in ("truth", "target"), ("past", "history"):
        (drawn,) = lines_of(ax, name)
        drawn = drawn[1:] if name == "truth" else drawn[::-1]
        wanted = in_world(sample, sample[f"{key}_positions"][sample[f"{key}_availabilities"] > 0])
        np.testing.assert_allclose(drawn[np.isfinite(drawn[:, 0])], wanted, atol=1e-3, rtol=0)
    assert len(lines_of(ax, "prediction")) == 3 and [text.get_text() for text in ax.texts] == ["50%"]
    np.testing.assert_allclose(lines_of(ax, "prediction")[0][-1:], in_world(sample, [[1, 1]]), atol=1e-3, rtol=0)
    assert shapes_of(ax, "road") and ax.get_xlim()[0] < sample["centroid"][0] < ax.get_xlim()[1]
    assert [text.get_text() for text in ax.get_legend().texts][:4] == ["subject", "past", "truth", "prediction"]
    ax.figure.canvas.draw()


def test_the_manuals_five_lines_show_the_ten_worst_predictions(town, tmp_path, monkeypatch):
    pandas = pytest.importorskip("pandas")
    dataset = AgentDataset(small_config(), ZARR, town, indices=range(0, 4000, 100))
    metres = np.random.default_rng(0).permutation(40) / 4
    (code,) = re.findall(r"```python\n(worst = .*?)```", (ROOT / "docs/scoring.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(pyplot.rcParams, "savefig.dpi", 20)
    names = {"pandas": pandas, "pyplot": pyplot, "rasterfeed": rasterfeed, "dataset": dataset}
    names["predictions"] = off_by(dataset, metres)
    exec(code, names)

    assert len(code.splitlines()) == 5 and Path("worst.png").stat().st_size > 10_000
    for ax, index in zip(names["axes"].flat, np.argsort(-metres)):
        sample, (worse, better) = dataset[index], lines_of(ax, "prediction")  # The more confident one is on top.
        np.testing.assert_allclose(
            better[1:], in_world(sample, sample["target_positions"] + [0, metres[index]]), atol=1e-3
        )
        assert np.hypot(*(worse - better)[-1]) == pytest.approx(1)


def test_wrappers_joins_and_other_formats_lead_to_the_same_scene(torch, tmp_path):
    # The two sources have equal scene ids, frames and tracks, so only the source tells their predictions apart.
    paths = [write_streets(tmp_path / str(y), {"tracks": [EGO, track("car", 0, y, 1)]}) for y in (5, 9)]
    joined, second = AgentDataset(small_config(), paths), AgentDataset(small_config(), paths[1])
    index, predictions = len(joined) - 3, off_by(joined, np.arange(len(joined)) / 10)
    np.savez(tmp_path / "saved.npz", **predictions.to_arrays())
    data = torch.utils.data
    for dataset, place, given in [
        (joined, index, predictions),
        (joined, -3, np.load(tmp_path / "saved.npz")),
        (AgentDataset(small_config(), paths, indices=[3, index]), 1, predictions),
        (data.Subset(data.ConcatDataset([joined, second]), [0, len(joined) + len(second) - 3]), 1, predictions),
        (rasterfeed.AgentDatasetVectorized(vector_config(), paths), index, predictions),
        (rasterfeed.MtrDataset(paths), index, predictions),
    ]:
        ax = plot(dataset, place, given)
        np.testing.assert_allclose(middles_of(ax, "subject"), [[17, 9]])
        np.testing.assert_allclose(lines_of(ax, "prediction")[1][1], [18, 9 + index / 10])
        np.testing.assert_allclose(middles_of(ax, "ego"), [[17, 0]])


def test_the_map_and_its_lights_have_their_meaning(tmp_path):
    lit = lane(20, 50)
    lit = type(lit)(lit.left, lit.right, ["red"] * 5 + ["green"] * (FRAMES - 5))
    crossing = Shape("crosswalk", [(-10, -6), (-6, -6), (-6, 6), (-10, 6)])
    scenes = {"lanes": [lane(-50, 20), lit], "shapes": [crossing], "tracks": [EGO, track("a", 9, 9, kind="pedestrian")]}
    dataset = EgoDataset(small_config(), write_streets(tmp_path / "logs", scenes))
    red, green = plot(dataset, 4, radius=25), plot(dataset, 5, radius=25)
    assert (colour_at(red, 20, 0.6), colour_at(green, 20, 0.6)) == ("#e5281e", "#16a34a")
    assert not shapes_of(red, "green_light") and not shapes_of(green, "red_light")
    assert [colour_at(red, *place) for place in [(14, -1), (14, -9), (8, 9)]] == ["#d6d9dd", "#f5f4f0", "#f08c1d"]
    stripes = np.array(shapes_of(red, "zebra"))
    assert len(stripes) == 10 and np.allclose(np.ptp(stripes, axis=1), [4, 0.6])
    assert red.get_xlim() == pytest.approx((-21, 29), abs=1) and red.get_aspect() == 1
    (scale,) = (artist for artist in red.artists if artist.get_gid() == "scale")
    assert scale.txt_label.get_text() == "10 m" and scale.size_bar.get_children()[0].get_width() == 10


def test_the_route_is_drawn_if_the_samples_have_one(tmp_path):
    path, layers = write_streets(tmp_path / "logs", {"tracks": [track("ego", 0, 1, speed=1)]}), ["route", "lane"]
    for dataset in (
        rasterfeed.SceneDataset(path, {"subjects": "ego", "route": True}),
        EgoDataset(layers_config(layers), path),
    ):
        (route,) = lines_of(plot(dataset, 5), "route")
        np.testing.assert_allclose(route, np.c_[5 + 2 * np.arange(50), np.zeros(50)], atol=0.01)
    for dataset in rasterfeed.SceneDataset(path, {"subjects": "ego"}), EgoDataset(layers_config(layers[1:]), path):
        assert not lines_of(plot(dataset, 5), "route")


def test_lyfts_lights_are_those_of_its_rasters(town):
    config = small_config(raster_size=[200, 200], pixel_size=[0.5, 0.5], ego_center=[0.5, 0.5])
    dataset, bars = EgoDataset(config, ZARR, town), 0
    sample, ax = dataset[40], plot(dataset, 40, radius=20)
    for channel, name in enumerate(["red_lane", "green_lane"]):
        for line in shapes_of(ax, name):
            column, row = transform_points(line[:1], sample["raster_from_world"])[0].astype(int)
            around = sample["image"][-3:, row - 5 : row + 6, column - 5 : column + 6]
            assert (around[channel] - around[1 - channel]).max() > 0.5
            bars += 1
    assert bars > 8 and shapes_of(ax, "red_light") and shapes_of(ax, "green_light")


def test_odd_scenes_are_drawn(tmp_path, town):
    far = np.array([[4e5, 5e6]])
    crowd = [Track(n, "car", far + divmod(n, 100), [0], (0.5, 0.3, 1)) for n in range(10_000)]
    dataset = EgoDataset(small_config(), write_logs(tmp_path / "logs", Scene(r"$\no{$", [0], crowd, ego=0)))
    ax = plot(dataset, 0, [[0, 0], [1e9, 0]])  # One frame, no map, and a prediction that has diverged.
    ax.figure.canvas.draw()
    assert r"$\no{$" in ax.get_title("left") and not lines_of(ax, "truth") and np.ptp(ax.get_xlim()) < 100
    assert len(shapes_of(plot(dataset, 0, radius=200), "vehicle")) == 9999

    zipfile.ZipFile(Path(__file__).with_name("logs-v1.zip")).extractall(tmp_path / "old")
    assert shapes_of(plot(EgoDataset(small_config(), tmp_path / "old"), 3), "road")

    bare = shutil.copytree(town / ZARR, tmp_path / "bare.zarr")
    with pytest.warns(UserWarning, match="drawn without its map"):
        assert shapes_of(plot(EgoDataset(small_config(map_type="box_debug"), bare), 3), "subject")


@pytest.mark.filterwarnings("error")
def test_a_whole_scene_may_lack_targets_or_agents_and_its_shapes_any_size(tmp_path):
    dot = [(5, 5)] * 3
    shapes = [
        Shape("crosswalk", dot),
        Shape("lane_centre", dot, ["red"] * FRAMES),
        Shape("road_line", [(0, 9), (1e6, 9)]),
    ]
    context = {"tracks": [track("bystander", 40, role="context")], "ego": None, "shapes": shapes}
    path = write_streets(tmp_path / "logs", context, {"tracks": [], "ego": None, "lanes": []})
    dataset = rasterfeed.SceneDataset(path, {"subjects": "scene", "frame": "world"})
    without_targets, empty = plot(dataset, 0), plot(dataset, -1)
    assert colour_at(without_targets, 39, 0) == "#98a3b3" and colour_at(empty, 0, 0) == "#f5f4f0"


def test_bad_arguments_are_refused_before_a_figure_is_made(agents, town):
    elsewhere = off_by(AgentDataset(small_config(), ZARR, town, indices=[7]), np.zeros(1))
    for arguments, options, error, message in [
        (([1], 0), {}, TypeError, "give a rasterfeed dataset"),
        ((agents, len(agents)), {}, IndexError, "there is no sample"),
        ((agents, 0.0), {}, TypeError, "give a whole number"),
        ((agents, 0, elsewhere), {}, ValueError, "nothing for sample 0"),
        ((agents, 0, elsewhere.table()), {}, ValueError, "lacks confidences, positions"),
        ((agents, 0, np.zeros((2, 3, 5, 2))), {}, ValueError, "one sample's .modes, steps, 2."),
        ((agents, 0, np.zeros((2, 5, 2)), [1]), {}, ValueError, "confidences has shape"),
        ((agents, 0, np.zeros((2, 5, 2)), [1, -1]), {}, ValueError, "apply a softmax"),
        ((agents, 0, np.full((5, 2), np.nan)), {}, ValueError, "is nan"),
        ((agents, 0), {"radius": 0}, ValueError, "radius is 0"),
        ((agents, 0), {"past": np.nan}, ValueError, "past is nan"),
        ((agents, 0), {"track_id": 10**9}, ValueError, "no such track"),
        ((agents, 0), {"ax": np.zeros(2)}, TypeError, "give one matplotlib Axes"),
    ]:
        with pytest.raises(error, match=message):
            plot(*arguments, **options)
    assert not pyplot.get_fignums()


def test_matplotlib_is_needed_only_for_drawing():
    code = """
import sys, rasterfeed
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
try:
    rasterfeed.plot(None, 0)
except ImportError as error:
    print(error)
"""
    assert "pip install matplotlib" in run_python("-c", code).stdout


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("waymo", ["road_edge", "white_line", "zebra", "red_light", "stop_sign"]),
        ("av2", ["area_edge", "yellow_line", "bike_lane", "zebra"]),
        ("lyft/scenes/sample.zarr", ["white_line", "zebra", "lane_arrow"]),
        ("scenarionet/nuscenes-prediction", ["sidewalk", "road_edge", "zebra"]),
    ],
)
def test_real_scenes_show_what_their_maps_have(shared, path, names):
    ax = plot(AgentDataset(small_config(), shared / "data" / path), 0, radius=150)
    assert [name for name in [*names, "road", "vehicle", "ego"] if not shapes_of(ax, name)] == []
