"""The manual's code is taken from its pages and run, so that the pages cannot fall behind."""

import re
import shlex
from pathlib import Path

import pytest
from scenario_files import waymo_scenario, write_tfrecord
from support import ROOT, run_python

import rasterfeed
from rasterfeed.evaluation import score_submission


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def one_thread(torch):
    """The network is so small that more threads only spin."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_the_tutorial_reaches_a_model_that_beats_going_straight_on(town, one_thread, tmp_path, monkeypatch):
    pictures = pytest.importorskip("PIL.Image")
    page = "docs/tutorial.md"
    monkeypatch.chdir(tmp_path)
    Path("town").symlink_to(town)
    (config,) = blocks(page, "yaml")
    Path("tutorial.yaml").write_text(config)
    (preview,) = (block for block in blocks(page, "sh") if block.startswith("rasterfeed preview"))
    run_python("-m", *shlex.split(preview))

    names = {}
    exec(compile("".join(blocks(page, "python")), page, "exec"), names)
    names["everything"].close()

    assert names["sample"]["image"].shape == (9, 64, 96)
    scores, baseline = names["scores"], names["baseline"]
    (shown,) = blocks(page, "text")
    assert re.findall(r"^(\w+):", shown, re.MULTILINE) == list(scores)
    assert all(scores[name] < baseline[name] for name in scores), (scores, baseline)
    assert scores["neg_multi_log_likelihood"] < 0.6 * baseline["neg_multi_log_likelihood"]
    assert score_submission("pred.csv", names["validation"]) == pytest.approx(scores, rel=1e-3)
    with pictures.open("samples.png") as samples, pictures.open("prediction.png") as prediction:
        assert samples.width > 3 * 96 and prediction.size == (96, 64)


def test_the_readmes_code_gives_the_shapes_that_it_states(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("town").symlink_to(town)
    code = "".join(blocks("README.md", "python"))
    shapes = []
    names = {"print": shapes.append}
    exec(compile(code, "README.md", "exec"), names)
    names["loader"].close()

    assert [str(tuple(shape)) for shape in shapes] == re.findall(r"shape\)  # (\(.*?\))", code)


def test_the_manuals_own_recipe_runs(tmp_path):
    (code,) = (block for block in blocks("docs/recipes.md", "python") if "class Lanes" in block)
    path = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    names = {"__name__": __name__}
    exec(compile(code.replace("/data/waymo/training", str(path)), "docs/recipes.md", "exec"), names)
    sample = names["dataset"][0]
    assert sample["lanes"].shape == (32, 10, 34) and sample["lane_mask"].any(1).sum() == 13


def test_the_manuals_own_log_opens_with_its_layers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (layers,) = (block for block in blocks("docs/samples.md", "yaml") if "layers:" in block)
    (config,) = blocks("docs/tutorial.md", "yaml")
    Path("config.yaml").write_text(config + layers[layers.index("  layers:") :])
    (code,) = (block for block in blocks("docs/datasets.md", "python") if "Writer(" in block)
    names = {}
    exec(compile(code, "docs/datasets.md", "exec"), names)

    with names["dataset"] as dataset:
        sample = dataset[0]
    assert sample["curr_speed"] == pytest.approx(8)
    assert sample["image"].shape == (6 + 8, 64, 96) and sample["target_image"].shape == (1, 64, 96)


def test_the_scene_page_states_the_defaults_and_its_code_runs(town, tmp_path):
    page = "docs/scenes.md"
    (tmp_path / "spec.yaml").write_text(*blocks(page, "yaml"))
    zarr = town / "scenes/town.zarr"
    assert rasterfeed.SceneDataset(zarr, tmp_path / "spec.yaml").spec == rasterfeed.SceneDataset(zarr).spec
    code, names = re.sub(r'"/data/[^"]*"', repr(str(zarr)), "".join(blocks(page, "python"))), {}
    exec(compile(code, page, "exec"), names)
    for key, shape in re.findall(r'batch\["(\w+)"\]\.shape  # (\(.*?\))', code):
        assert str(tuple(names["batch"][key].shape)) == shape
    with names["loader"] as loader:
        assert next(iter(loader))["agent_speeds"].shape == (64, 128)
