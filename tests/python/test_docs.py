"""The manual's code is taken from its pages and run, so that the pages cannot fall behind."""

import re
import shlex
from pathlib import Path

import pytest
from support import ROOT, run_python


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
    assert names["from_file"] == pytest.approx(scores, rel=1e-3)
    for name in ("samples.png", "predictions.png"):
        with pictures.open(name) as picture:
            assert picture.width > 3 * 96


def test_the_readmes_code_gives_the_shapes_and_the_baseline_that_it_states(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("town").symlink_to(town)
    (config,) = blocks("README.md", "yaml")
    Path("config.yaml").write_text(config)
    code = "".join(blocks("README.md", "python"))
    printed = []
    names = {"print": printed.append}
    exec(compile(code, "README.md", "exec"), names)
    names["loader"].close()

    *shapes, scores = printed
    assert [str(tuple(shape)) for shape in shapes] == re.findall(r"shape\)  # (\(.*?\))", code)
    stated = re.findall(r"^\| `(\w+)` \|.*\| ([\d.]+)(?: m)? \|$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert scores == pytest.approx({name: float(value) for name, value in stated}, rel=0.04)
