"""`rasterfeed stats`, loader.stats(), the trace, and a short run of the chaos script."""

import csv
import ctypes.util
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT, ZARR, descendants, eventually, run_python, script_of, small_config

import rasterfeed
from rasterfeed import DataLoader, EgoDataset

PROGRAM = str(Path(rasterfeed._native.__file__).parent / "bin/rasterfeed")

FAKE_NVML = """
#include <string.h>
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) { return 0; }
int nvmlDeviceGetName(void* device, char* name, unsigned size) { strcpy(name, "=Card"); return 0; }
int nvmlDeviceGetUtilizationRates(void* device, unsigned* percent) { percent[0] = 37; return 0; }
int nvmlDeviceGetMemoryInfo(void* device, long long* bytes) { bytes[0] = 8LL << 30; bytes[2] = 5LL << 30; return 0; }
"""


def stats(*flags, **variables):
    command = [PROGRAM, "stats", "--interval", "0.05", *map(str, flags)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env={**os.environ, **variables})


@pytest.fixture
def served(tmp_path):
    """The folder of a running launcher, with a name that is hard to print."""
    folder = tmp_path / os.fsdecode(b'a,"\x1b[2J\n\xff\xc3\xa9')
    with subprocess.Popen([PROGRAM, "serve", "--launcher", folder, "--workers", "1"]) as server:
        assert eventually(lambda: descendants(server.pid))
        yield folder
        server.terminate()


def test_stats_finds_a_trainers_own_launcher_in_any_tmpdir_and_agrees_with_the_loader(town, tmp_path):
    code = """
        import json
        loader = rasterfeed.DataLoader(frames(40), 4, num_workers=1)
        list(loader)
        print(json.dumps(loader.stats()), flush=True)
        sys.stdin.read()
    """
    command = [sys.executable, "-c", script_of(town, code, with_torch=False)]
    variables = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as trainer:
        own = json.loads(trainer.stdout.readline())
        first, second = map(json.loads, stats("--pid", trainer.pid, "--json", "--count", 2).stdout.splitlines())
    assert list(own) == list(first) and list(own["trainers"][0]) == list(first["trainers"][0])
    for report in (own, first, second):
        assert (report["version"], report["drawn"], report["renderers"]) == (1, 40, 1)
        assert Path(report["launcher"]).parent == tmp_path
        assert (report["trainers"][0]["pid"], report["trainers"][0]["samples"]) == (trainer.pid, 40)
    assert all(own["trainers"][0][key] > 0 for key in ("build_us", "draw_us", "drain_us", "waiting", "memory_bytes"))
    assert second["samples_per_second"] == 0 and "asked for no batch" in second["bottleneck"]


def stats_over(loader, step):
    """The loader's stats for a time in which the trainer only repeats `step`.

    Stats reach back to an earlier call that is at least a second old, so the first round leaves out what came before.
    """
    for _ in range(2):
        end = time.monotonic() + 1.05
        while time.monotonic() < end:
            step()
        figures = loader.stats()
    return figures


def test_the_feed_is_the_bottleneck_for_a_trainer_that_only_takes_batches(town):
    # Drawing such a batch takes hundreds of times as long as taking it, on any machine.
    dataset = EgoDataset(small_config(raster_size=[600, 600]), ZARR, town, indices=list(range(100)) * 1000)
    loader = DataLoader(dataset, 16, num_workers=1, image_dtype="uint8")
    batches = iter(loader)
    next(batches)
    figures = stats_over(loader, lambda: next(batches))
    assert figures["waiting"] > 0.5 and figures["samples_per_second"] > 0
    assert "(the trainer waits" in figures["bottleneck"] and not figures["bottleneck"].startswith("The trainer")


def test_the_trainer_is_the_bottleneck_if_its_batch_is_always_ready(frames):
    loader = DataLoader(frames(200), 1, num_workers=1, prefetch_factor=100)
    batches = iter(loader)
    next(batches)
    next(batches)  # The first started the feed. Only now does it know how far to prefetch.
    # These are more than it will take, so it never waits, however slow the renderer is.
    assert eventually(lambda: loader.stats()["trainers"][0]["ready_samples"] >= 50)

    def train():
        next(batches)
        time.sleep(0.1)

    assert stats_over(loader, train)["bottleneck"].startswith(
        "The trainer is the bottleneck: it waits for batches only"
    )


def test_stats_counts_restarts(frames):
    others = descendants()
    loader = DataLoader(frames(8), 4, num_workers=1, renderer="cpu")
    list(loader)
    (renderer,) = (pid for pid in descendants() - others if "cpu" in Path(f"/proc/{pid}/comm").read_text())
    os.kill(renderer, signal.SIGKILL)
    assert eventually(lambda: loader.stats()["renderer_restarts"] == 1)
    os.kill(loader.stats()["launcher_pid"], signal.SIGKILL)
    assert eventually(lambda: [trainer["launcher_restarts"] for trainer in loader.stats()["trainers"]] == [1])


def test_every_format_keeps_a_folders_name_text(served):
    shown = r'a,"\x1b[2J\x0a\xffé'
    flags = ["--launcher", served, "--count", 2]
    assert shown in stats(*flags).stdout and "no trainer is attached" in stats(*flags).stdout
    assert [json.loads(line)["launcher"][-len(shown) :] for line in stats(*flags, "--json").stdout.splitlines()] == [
        shown
    ] * 2
    rows = list(csv.DictReader(io.StringIO(stats(*flags, "--csv").stdout)))
    assert [(row["launcher"][-len(shown) :], row["trainer_pid"]) for row in rows] == [(shown, "")] * 2
    assert all(None not in row and None not in row.values() for row in rows)


def test_gpu_figures_come_from_nvml(served, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler for a stand-in of NVML")
    build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libnvidia-ml.so.1"]
    subprocess.run(build, input=FAKE_NVML, text=True, check=True)
    output = stats("--launcher", served, "--count", 1, "--csv", LD_LIBRARY_PATH=str(tmp_path)).stdout
    (row,) = csv.DictReader(io.StringIO(output))
    assert (row["gpu_name"], row["gpu_busy"], int(row["gpu_memory_bytes"])) == ("'=Card", "0.37", 5 << 30)


def test_absent_nvml_is_said(served):
    if ctypes.util.find_library("nvidia-ml"):
        pytest.skip("NVML is installed")
    assert "NVML (libnvidia-ml.so.1) is not installed" in stats("--launcher", served, "--count", 1).stdout


def test_stats_without_a_launcher_is_an_error(tmp_path):
    result = stats("--launcher", tmp_path / "absent")
    assert result.returncode == 1 and "absent: no launcher answers here" in result.stderr


TRACED = """
    import signal
    loader = rasterfeed.DataLoader(frames(200), 4, num_workers=1, renderer="cpu")
    for step, batch in enumerate(loader):
        if step == 2:
            os.kill(*(pid for pid in descendants() if "cpu" in Path(f"/proc/{pid}/comm").read_text()), signal.SIGKILL)
    list(loader)
    print("done", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def run_traced(town, path):
    command = [sys.executable, "-c", script_of(town, TRACED, with_torch=False)]
    result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "RASTERFEED_TRACE": str(path)})
    assert result.stdout == "done\n"
    return result.stderr


def test_the_trace_spans_all_processes_and_is_json_after_kills(town, tmp_path):
    path = tmp_path / "trace.json"
    run_traced(town, path)
    events = json.loads(path.read_text())
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert {"rasterfeed-launcher", "rasterfeed-cpu"} < set(names.values())
    assert len({event["pid"] for event in events if event["name"] == "rasterfeed draw"}) == 2
    assert sum(event["args"]["samples"] for event in events if event["name"] == "rasterfeed finish") > 300
    assert any("killed by signal 9" in event["name"] for event in events)

    path.write_text(path.read_text()[:-20])  # As if a kill had cut a write short.
    run_traced(town, path)
    assert json.loads(path.read_text())[: len(events) - 1] == events[:-1]


def test_the_trace_leaves_another_file_alone(town, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "it holds something else" in run_traced(town, tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("flags", [[], ["--serve"]], ids=["own", "serve"])
def test_chaos_changes_no_batch(town, tmp_path, flags):
    (tmp_path / "small.yaml").write_text(json.dumps(small_config()))
    feed = ["--config", tmp_path / "small.yaml", "--data", town, "--source", ZARR, "--longest-delay", 0.002]
    result = run_python(
        ROOT / "benchmarks/chaos.py", *feed, "--kills", 12, *flags, env={**os.environ, "RASTERFEED": PROGRAM}
    )
    assert "equal the fault-free run's" in result.stdout
