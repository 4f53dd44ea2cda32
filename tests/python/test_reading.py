"""Single samples are made in the calling process."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import ZARR, assert_same, descendants, run_python, script_of, small_config
from vector_support import vector_config

from rasterfeed import AgentDataset, AgentDatasetVectorized, DataLoader, EgoDataset, MtrDataset, SceneDataset, collate
from rasterfeed._data.reader import reading_batch
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.logs import Scene, Track, Writer
from rasterfeed.random import GaussianRandomGenerator

AUGMENT = {"mirror": 0.5, "rotate": 20, "shift": 2, "scale": 0.2, "drop_agents": 0.3, "drop_history": 0.3}
FORMATS = {
    "raster": lambda town: AgentDataset(small_config(), [ZARR, ZARR], town, every_nth_frame=7),
    "vectors": lambda town: AgentDatasetVectorized(vector_config(), ZARR, town),
    "scene": lambda town: SceneDataset([ZARR, ZARR], {"route": True}, town),
    "mtr": lambda town: MtrDataset(ZARR, {"NUM_OF_SRC_POLYLINES": 16}, town),
}


@pytest.mark.parametrize("name", FORMATS)
def test_samples_are_the_loaders_and_start_no_process(town, name):
    dataset = FORMATS[name](town)
    indices = np.linspace(0, len(dataset) - 1, 5).astype(int)
    others = descendants()
    samples = [dataset[index] for index in indices]
    dataset.get_frame(0, 20)
    assert descendants() <= others
    (batch,) = DataLoader(dataset, batch_sampler=[indices], numpy=True, num_workers=1)
    assert_same(collate(samples, numpy=True), batch)


def test_a_satellite_image_is_the_loaders(shared):
    dataset = EgoDataset(shared / "cases/satellite.yaml", "scenes/sample.zarr", shared / "data/lyft", indices=[300])
    assert_same(collate([dataset[0]], numpy=True), next(iter(DataLoader(dataset, numpy=True, num_workers=1))))


def test_a_workers_samples_are_augmented_and_perturbed_as_the_native_loaders(town):
    perturbation = AckermanPerturbation(GaussianRandomGenerator(np.zeros(3), np.array([1, 1, 0.2])), 0.7)
    dataset = EgoDataset(small_config(), ZARR, town, indices=range(20, 28), perturbation=perturbation)
    keys = [*dataset[0], "index"]
    loader = DataLoader(dataset, 4, seed=5, augment=AUGMENT, keys=keys, image_dtype="uint8", numpy=True, num_workers=1)
    loader.set_epoch(3)
    options = {"augment": tuple(AUGMENT.values()), "keys": ["index", "own"], "image_dtype": "uint8"}
    for first, batch in zip((0, 4), loader):
        with reading_batch(5, 3, first, 4, **options) as reads:
            assert_same(collate(dataset.__getitems__(range(first, first + 4)), numpy=True), batch)
            assert not np.array_equal(dataset[first]["agent_from_world"], batch["agent_from_world"][0])
        assert reads.count == 5 and "track_id" in reads.host_keys and "image" not in reads.host_keys
    assert dataset[0]["image"].dtype == np.float32


@pytest.mark.parametrize("workers", [0, 1])
def test_another_thread_reads_for_the_batch_only_in_a_worker(frames, workers):
    plain = frames(1)

    def read_on_a_thread(sample):
        with ThreadPoolExecutor(1) as pool:
            return {"own": sample["image"], "threads": pool.submit(plain.__getitem__, 0).result()["image"]}

    (batch,) = DataLoader(plain.map(read_on_a_thread), image_dtype="uint8", num_workers=workers, numpy=True)
    assert batch["own"].dtype == np.uint8
    assert batch["threads"].dtype == (np.uint8 if workers else np.float32)


def test_a_sample_stays_as_it_is_while_others_are_read(town):
    dataset = EgoDataset(small_config(raster_size=[96, 96]), ZARR, town)
    held = dataset[30]
    copied = {key: np.copy(value) for key, value in held.items()}
    dataset.__getitems__(range(40, 44))
    dataset.close()
    assert_same(held, copied)


def test_threads_share_a_dataset_from_its_first_read_on(town, agents):
    dataset = AgentDataset(small_config(), ZARR, town)
    with ThreadPoolExecutor(6) as pool:
        samples = list(pool.map(dataset.__getitem__, range(0, 600, 5)))
    for index, sample in zip(range(0, 600, 5), samples):
        assert_same(sample, agents[index])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_reads_although_it_was_forked_while_other_threads_were_reading(agents):
    want, done = agents[7], threading.Event()

    def keep_reading():
        while not done.is_set():
            agents[3]
            agents.close()  # So that the threads are often opening stores, and hold locks.

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_reading) for _ in range(2)]
        try:
            for _ in range(5):
                child = multiprocessing.get_context("fork").Process(target=lambda: assert_same(agents[7], want))
                child.start()
                child.join(100)
                child.kill()
                assert child.exitcode == 0
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [None, None]


def write_logs(path, frames=3000):
    car = Track(1, "car", np.outer(np.arange(frames), [1, 0]), np.zeros(frames), (4, 2, 1))
    with Writer(path) as writer:
        writer.add(Scene("s", np.arange(frames) * 10**8, [car], ego=1))
    return path


def test_the_stores_of_very_many_datasets_are_not_all_held_open(tmp_path):
    def count_mappings():
        return Path("/proc/self/maps").read_text().count(str(tmp_path))

    whole = EgoDataset(small_config(), write_logs(tmp_path / "logs", 8))
    before = count_mappings()
    whole[0]
    of_one = count_mappings() - before
    copies = [shallow_copy(whole) for _ in range(500)]
    assert all(copy[3]["frame_index"] == 3 for copy in copies)
    assert count_mappings() - before <= 400 * of_one


def shallow_copy(dataset):
    """A dataset with a reader of its own, which costs no import."""
    copy = object.__new__(type(dataset))
    vars(copy).update(vars(dataset), _readers={"selected": type(dataset._reader())(dataset._samples)})
    return copy


@pytest.mark.parametrize("was_read", [False, True])
def test_a_deleted_cache_is_built_again(town, tmp_path, monkeypatch, frames, was_read):
    want = frames(9)[8]
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "cache"))
    dataset = frames(9)
    if was_read:
        dataset[0]
    shutil.rmtree(tmp_path / "cache")
    assert_same(dataset[8], want)


SHORTEN = """
import pathlib
def shorten(folder):
    for file in pathlib.Path(folder).rglob("*"):
        if file.is_file() and file.stat().st_size > 4096 and file.suffix != ".json":
            os.truncate(file, 0)
"""


def test_a_store_that_is_shortened_while_in_use_is_repaired(town, tmp_path):
    code = """
import faulthandler
dataset = frames(60)
want = dataset[50]
faulthandler.enable()  # It replaces the handler that the first read has set.
for _ in range(2):
    shorten(os.environ["RASTERFEED_CACHE"])
    assert_same(dataset[50], want)
agents = rasterfeed.AgentDataset(small_config(), ZARR, TOWN)
agents[0]
shorten(os.environ["RASTERFEED_CACHE"])
try:
    agents[0]
except RuntimeError as error:
    print(error)
"""
    script = script_of(town, SHORTEN + code, with_torch=False)
    assert "open the dataset again" in run_python("-c", script, env={**os.environ, "RASTERFEED_CACHE": tmp_path}).stdout


def test_own_logs_that_are_shortened_while_in_use_give_an_error(town, tmp_path):
    code = f"""
dataset = rasterfeed.EgoDataset(small_config(), {str(write_logs(tmp_path / "logs"))!r})
dataset[2000]
shorten({str(tmp_path)!r})
try:
    dataset[2000]
except (RuntimeError, ValueError) as error:
    print(error)
"""
    assert "logs are damaged" in run_python("-c", script_of(town, SHORTEN + code, with_torch=False)).stdout


@pytest.mark.parametrize("between", ["", "faulthandler.enable(); dataset[0]"])
def test_a_bus_error_of_the_users_own_still_ends_the_process(town, tmp_path, between):
    code = f"""
import faulthandler, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
dataset = frames(1)
dataset[0]
{between}
mapped = np.memmap("file", mode="w+", shape=8192)
os.truncate("file", 0)
print(mapped[5000])
"""
    script = script_of(town, code, with_torch=False)
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert run.returncode == -signal.SIGBUS
    assert ("Bus error" in run.stderr) == bool(between)
