import os
import socket
import subprocess
import sys
import textwrap
import time
import zlib
from pathlib import Path

import numpy as np

import rasterfeed

ZARR = "scenes/town.zarr"
CASES = ["standard", "large", "wide", "unflipped", "planning", "satellite"]
ROOT = Path(__file__).resolve().parents[2]


def small_config(model=(), **raster):
    return {
        "model_params": {
            "history_num_frames": 2,
            "future_num_frames": 5,
            "step_time": 0.1,
            "render_ego_history": True,
            **dict(model),
        },
        "raster_params": {
            "raster_size": [48, 32],
            "pixel_size": [1.0, 1.0],
            "ego_center": [0.25, 0.5],
            "map_type": "py_semantic",
            "semantic_map_key": "semantic_map/semantic_map.pb",
            "dataset_meta_key": "meta.json",
            "filter_agents_threshold": 0.5,
            "disable_traffic_light_faces": False,
            "set_origin_to_bottom": True,
            **raster,
        },
    }


def order_of(batches):
    return [index for batch in batches for index in batch["frame_index"].tolist()]


def as_numpy(value):
    return np.asarray(value.cpu() if hasattr(value, "cpu") else value)


def assert_same(got, want):
    assert list(got) == list(want)
    for key in want:
        assert as_numpy(got[key]).dtype == as_numpy(want[key]).dtype, key
        np.testing.assert_array_equal(as_numpy(got[key]), as_numpy(want[key]), key)


def script_of(town, code, with_torch=True):
    """In it, `frames(count)` is as the fixture of that name."""
    return (
        f"import sys\nsys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        + ("" if with_torch else "sys.modules['torch'] = None\n")
        + "import os, rasterfeed\nfrom support import *\n"
        + f"TOWN = {str(town)!r}\n"
        + "def frames(count): return rasterfeed.EgoDataset(small_config(), ZARR, TOWN, indices=range(count))\n"
        + textwrap.dedent(code)
    )


def run_python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def torchrun(ranks, script, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return run_python("-m", "torch.distributed.run", *flags, script, *arguments, env=environment, cwd=script.parent)


def descendants(process=None):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except (OSError, IndexError):
            continue
    found = {process or os.getpid()}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {process or os.getpid()}


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def check_golden(shared, case, step, **options):
    """Checks every `step`-th image, and all keys of the samples that the golden file holds whole."""
    import torch

    golden = dict(np.load(shared / f"golden/{case}.npz"))
    cfg = rasterfeed.load_config_data(shared / f"cases/{case}.yaml")
    selection = dict(cfg["case"])
    kind = {"agent": rasterfeed.AgentDataset, "ego": rasterfeed.EgoDataset}[selection.pop("dataset")]
    dataset = kind(cfg, selection.pop("zarr"), shared / "data/lyft", **selection)
    assert len(dataset) == golden.pop("length")
    index, crc32, kept = (golden.pop(key) for key in ("index", "crc32", "kept"))

    loader = rasterfeed.DataLoader(dataset, 16, sampler=index[::step], image_dtype=torch.uint8, **options)
    got = [zlib.crc32(np.ascontiguousarray(image)) for batch in loader for image in as_numpy(batch["image"])]
    assert got == crc32[::step].tolist()

    kept = kept[::step]
    (batch,) = rasterfeed.DataLoader(dataset, batch_sampler=[index[kept]], **options)
    assert set(batch) == set(golden)
    for key, values in golden.items():
        want = values[::step].astype(np.float32) / 255 if key == "image" else values[::step]
        tolerance = 0 if key == "image" else {"float32": 1e-4, "float64": 1e-7}.get(want.dtype.name, 0)
        torch.testing.assert_close(
            batch[key].cpu(), torch.tensor(want), atol=tolerance, rtol=tolerance / 100, msg=lambda m, k=key: f"{k}: {m}"
        )
