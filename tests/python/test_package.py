import re

import pytest
import yaml
from support import ROOT, ZARR, run_python, small_config

import rasterfeed
from rasterfeed.evaluation import read_pred_csv


def test_the_resnet_example_trains_and_scores_its_submission(torch, town, tmp_path):
    pytest.importorskip("torchvision")
    config = tmp_path / "config.yaml"
    config.write_text(yaml.safe_dump(small_config()))
    flags = ["--config", config, "--data", town, "--train", ZARR, "--validate", ZARR, "--out", tmp_path]
    output = run_python(ROOT / "examples/train_resnet.py", *flags, "--steps", 2, "--batch-size", 16).stdout
    assert re.search(r"step 2  loss \d.*\nneg_multi_log_likelihood \d", output)
    assert len(list(read_pred_csv(tmp_path / "pred.csv"))) == len(rasterfeed.AgentDataset(config, ZARR, town, chop=100))


def test_the_package_the_module_and_the_command_have_one_version():
    assert f'\nversion = "{rasterfeed.__version__}"\n' in (ROOT / "pyproject.toml").read_text()
    assert rasterfeed.__version__ in run_python("-m", "rasterfeed", "--version").stdout
