"""RASTERFEED_INSTALL names a wheel, or a URL such as git+file://$PWD, to try in a clean environment."""

import collections
import os
import re
import shutil
import subprocess
import venv
import zipfile
from pathlib import Path

import pytest
from support import ROOT

TARGET = os.environ.get("RASTERFEED_INSTALL", "")
needs_wheel = pytest.mark.skipif("manylinux" not in TARGET, reason="RASTERFEED_INSTALL is not a repaired wheel")


def run(folder, program, *arguments):
    clean = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    command = [folder / "bin" / program, *arguments]
    result = subprocess.run(command, cwd=folder, env=clean, capture_output=True, text=True, timeout=3600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not TARGET:
        pytest.skip("RASTERFEED_INSTALL does not name a wheel or a git URL")
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True, symlinks=True)
    run(folder, "pip", "install", TARGET if "://" in TARGET else Path(TARGET).resolve())
    return folder


def test_the_demo_and_numpy_batches_need_nothing_else(installed):
    assert "step    2" in run(installed, "rasterfeed", "demo", "--steps", "2", "--out", "town")
    code = (
        "import rasterfeed; dataset = rasterfeed.AgentDataset('town/config.yaml', 'scenes/town.zarr', 'town');"
        "image = next(iter(rasterfeed.DataLoader(dataset, 2)))['image']; print(type(image).__name__, image.shape)"
    )
    assert run(installed, "python", "-c", code) == "ndarray (2, 25, 224, 224)\n"


def test_with_torch_it_matches_a_golden_file_and_trains_on_the_real_scenes(installed, torch, shared):
    pytest.importorskip("torchvision")
    borrowed = next(installed.glob("lib/python*/site-packages")) / "torch.pth"
    borrowed.write_text(f"{Path(torch.__file__).parents[1]}\n{Path(__file__).parent}\n")
    try:
        code = f"from support import *; check_golden(Path({str(shared)!r}), 'standard', 4); print(rasterfeed.__file__)"
        assert run(installed, "python", "-c", code).startswith(str(installed))
        flags = ["--config", shared / "cases/unflipped.yaml", "--data", shared / "data/lyft", "--steps", "2"]
        flags += ["--train", "scenes/sample.zarr", "--validate", "scenes/sample.zarr", "--batch-size", "8"]
        assert "neg_multi_log_likelihood" in run(installed, "python", ROOT / "examples/train_resnet.py", *flags)
    finally:
        borrowed.unlink()


@needs_wheel
def test_the_wheel_carries_its_libraries_but_not_the_drivers_or_torch():
    with zipfile.ZipFile(TARGET) as wheel:
        libraries = {Path(name).name.split("-")[0] for name in wheel.namelist() if name.startswith("rasterfeed.libs/")}
    assert {"libzmq", "libblosc"} <= libraries
    assert not libraries & {"libGL", "libEGL", "libOpenGL", "libGLX", "libGLdispatch", "libcuda", "libtorch", "libc10"}


# The folder of licences for each bundled library or included header whose own name is another.
LICENCE_FOLDERS = {
    "CLI": "cli11",
    "EGL": "libglvnd",
    "GL": "glew",
    "GLEW": "glew",
    "boost": "libboost-headers",
    "hwy": "highway",
    "lz4": "lz4-c",
    "nlohmann": "nlohmann_json",
    "nvtx3": "cuda-nvtx-dev",
    "png16": "libpng",
    "sodium": "libsodium",
    "yaml-cpp": "yaml-cpp-static",
    "zmq": "zeromq",
}
# What neither a bundled library's name nor a header's folder reveals, with words that its licence must have.
LICENCE_WORDS = [
    ("blosc", "FastLZ"),
    ("common", "GNU GENERAL PUBLIC LICENSE"),
    ("common", "GNU LESSER GENERAL PUBLIC LICENSE"),
    ("cppzmq", "Permission is hereby granted"),
    ("cuda-cudart-static", "NVIDIA"),
    ("libstdc++", "RUNTIME LIBRARY EXCEPTION"),
    ("nanobind", "Wenzel Jakob"),
    ("numpy", "NumPy Developers"),
    ("opencv", "Intel Corporation"),
    ("robin_map", "Permission is hereby granted"),
    ("zeromq", "GNU LESSER GENERAL PUBLIC LICENSE"),
    ("zlib", "Mark Adler"),
]


def included_libraries():
    """The first folders of the product's includes, such as fmt, but for the system's and those of users' torch."""
    others = ("tests", "benchmarks", "examples", "build", "dist", ".")
    folders = [folder for folder in ROOT.iterdir() if folder.is_dir() and not folder.name.startswith(others)]
    sources = [path for folder in folders for path in folder.rglob("*") if path.suffix in (".cpp", ".h", ".cu", ".cuh")]
    found = {name for path in sources for name in re.findall(r"#include <([\w-]+)/", path.read_text(encoding="utf-8"))}
    return found - {"rasterfeed", "sys", "linux", "torch", "ATen", "c10"}


@needs_wheel
def test_the_wheel_has_every_licence_that_it_owes():
    licences = collections.defaultdict(str)
    with zipfile.ZipFile(TARGET) as wheel:
        paths = [Path(name) for name in wheel.namelist() if not name.endswith("/")]
        for path in paths:
            if path.parts[:2] == ("rasterfeed", "licenses"):
                licences[path.parts[2]] += wheel.read(str(path)).decode(errors="replace")
    bundled = {path.name.split("-")[0].removeprefix("lib") for path in paths if path.parts[0] == "rasterfeed.libs"}
    included = included_libraries()
    assert "zmq" in bundled and "fmt" in included
    assert [name for name in sorted(bundled | included) if not licences[LICENCE_FOLDERS.get(name, name)]] == []
    assert [(name, words) for name, words in LICENCE_WORDS if words not in licences[name]] == []
    assert {"LICENSE", "NOTICE"} <= {path.name for path in paths if path.parts[0].endswith(".dist-info")}


@needs_wheel
def test_the_wheel_has_cuda_and_gl():
    with zipfile.ZipFile(TARGET) as wheel:
        assert {"rasterfeed-probe-cuda", "rasterfeed-gl"} <= {Path(name).name for name in wheel.namelist()}


@pytest.mark.skipif(not all(map(shutil.which, ["cmake", "c++", "pkg-config"])), reason="there are no build tools")
def test_a_source_build_gives_one_command_for_all_the_libraries_that_it_lacks(tmp_path):
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_spdlog=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_GLEW=ON"]
    without_pc_files = {**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    command = ["cmake", "-S", ROOT, "-B", tmp_path, *hidden]
    result = subprocess.run(command, env=without_pc_files, capture_output=True, text=True, timeout=300)
    assert result.returncode != 0
    (advice,) = (line.split() for line in result.stderr.splitlines() if "apt-get install" in line)
    assert {"libspdlog-dev", "libglew-dev", "libblosc-dev", "libzmq3-dev"} <= set(advice)
    if Path("/usr/include/protozero").exists():
        assert "libprotozero-dev" not in advice
