"""The package comes from the environment, or from a build tree: PYTHONPATH=BUILD/python, by default build/python."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

if importlib.util.find_spec("rasterfeed") is None:
    built = str(Path(__file__).resolve().parents[2] / "build" / "python")
    sys.path.insert(0, built)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [built, os.environ.get("PYTHONPATH")]))
    if importlib.util.find_spec("rasterfeed") is None:
        raise pytest.UsageError("rasterfeed is not built; configure with -DRASTERFEED_PYTHON=ON, or pip install it")

pytest.register_assert_rewrite("support", "scenario_files")
from sources import KINDS, make_source  # noqa: E402
from support import ZARR, small_config  # noqa: E402

from rasterfeed import AgentDataset, EgoDataset  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RASTERFEED_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RASTERFEED_LOG", "warning")
        yield


@pytest.fixture(scope="session")
def town(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("town")
    command = [sys.executable, "-m", "rasterfeed", "demo", "--steps", "0", "--renderer", "cpu", "--out", folder]
    subprocess.run(command, check=True, timeout=300)
    return folder


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("RASTERFEED_SHARED"):
        pytest.skip("RASTERFEED_SHARED does not name the folder with the real scenes and golden files")
    return Path(os.environ["RASTERFEED_SHARED"]).resolve()


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def agents(town):
    return AgentDataset(small_config(), ZARR, town)


@pytest.fixture(scope="session")
def frames(town):
    """Makes a dataset whose sample i has the frame_index i, so that a test can read the order off its batches."""
    return lambda count: EgoDataset(small_config(), ZARR, town, indices=range(count))


@pytest.fixture(scope="session")
def agent_rows(town):
    return json.loads((town / ZARR / "agents/.zarray").read_text())["shape"][0]


@pytest.fixture(scope="session", params=KINDS)
def source(request, town, tmp_path_factory):
    return make_source(request.param, town, tmp_path_factory.mktemp(request.param))
