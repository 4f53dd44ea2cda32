"""A store in parts equals one in a single piece, costs only the shards that are new, and is shared among ranks."""

import contextlib
import os
import pickle
import random
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenario_files import masked_crc32c
from sources import random_scene, write_logs
from store_support import all_of, bytes_read_by, files_in, lit_scenario, prepare, read_pack, start_prepare, write_shards
from support import assert_same, descendants, small_config
from test_scenarionet import scenario as pickled_scenario

from rasterfeed import AgentDataset, DataLoader, EgoDataset, MtrDataset
from rasterfeed.logs import Scene, Track
from rasterfeed.tables import SceneTables

CONFIG = small_config(layers=["lane_centre", "road_edge.boundary", {"red_light": 255, "green_light": 85}])


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def parts(cache, kind="scenes"):
    """Each with its time, which tells a part from one that was built again in its place."""
    return {part.name: part.stat().st_mtime_ns for part in cache.glob(f"*-parts/v2-*-{kind}")}


def whole_batch(dataset, **options):
    with DataLoader(dataset, len(dataset), num_workers=1, **options) as loader:
        return next(iter(loader))


def in_one_file(shards, path):
    path.write_bytes(b"".join(shard.read_bytes() for shard in shards))
    return path


def test_samples_and_tables_are_those_of_one_part(own_cache, tmp_path):
    shards = write_shards(tmp_path / "many", range(7))
    # These have the same maps as a part before them, and no scenario at all.
    shards.append(Path(shutil.copy(shards[2], tmp_path / "many/00007.tfrecord")))
    broken = tmp_path / "many/00003b.tfrecord"
    broken.write_bytes(shards[0].read_bytes()[:-1])
    one = in_one_file(shards, tmp_path / "one.tfrecord")
    many = tmp_path / "many"
    for make in (
        lambda path: AgentDataset(CONFIG, path, tracks="all", every_frame=True, min_frame_history=1, skip_broken=True),
        lambda path: EgoDataset(small_config(), path, skip_broken=True),
        lambda path: MtrDataset(path, skip_broken=True),
    ):
        assert_same(whole_batch(make(many)), whole_batch(make(one)))
    assert len(parts(own_cache)) == 7 + 1 + 1
    windows = {"shuffle": True, "shuffle_window": 3, "seed": 1}
    dataset = AgentDataset(CONFIG, many, skip_broken=True)
    assert_same(whole_batch(dataset, **windows), whole_batch(AgentDataset(CONFIG, one), **windows))
    assert all_of(SceneTables.of(dataset)) == all_of(one)
    (line,) = dataset.skipped()
    assert line.startswith(f"{broken}: record 0: ")


def test_a_column_that_is_cut_into_chunks_reads_as_one(own_cache, tmp_path):
    def long_scenario(seed):
        count = 30_000 + seed
        state = {"position": np.arange(3.0 * count).reshape(-1, 3) / 9, "heading": np.zeros(count)}
        state |= {"valid": np.ones(count), **dict.fromkeys(("length", "width", "height"), np.full(count, 2.0))}
        tracks = {name: {"type": "VEHICLE", "state": state} for name in ("ego", "b", "c")}
        metadata = {"ts": np.arange(count) / 10, "sdc_id": "ego", "current_time_index": 4, "dataset": "made up"}
        return {**pickled_scenario(seed), "length": count, "tracks": tracks, "metadata": metadata}

    (tmp_path / "long").mkdir()
    files = [tmp_path / f"long/{seed}.pkl" for seed in range(5)]
    for seed, file in enumerate(files):
        file.write_bytes(pickle.dumps({**long_scenario(seed), "dynamic_map_states": {}}))
    dataset = AgentDataset(small_config(), tmp_path / "long")
    (part,) = own_cache.glob("*-parts/*-scenes")
    columns = read_pack(part.read_bytes())
    assert len(columns["scenes/frame_agents"]) == len(columns["scenes/agent_centroid"]) == 2
    assert len(columns["scenes/scene_host"]) == 1

    tables, batch = SceneTables.of(dataset), whole_batch(dataset)
    states = tables.states(0, 5, details=False)
    assert np.bincount(states["scene"]).tolist() == [3 * (30_000 + seed) for seed in range(5)]
    np.testing.assert_array_equal(states["position"][:, 0], 3 * states["frame"] / 9)
    assert len(dataset) == 15 and (np.asarray(batch["centroid"])[:, 0] == 12 / 9).all()


def test_a_resume_state_names_the_same_data_as_before_stores_had_parts(tmp_path):
    write_shards(tmp_path / "waymo", range(3))
    assert (
        "7ab916bfcf7e7692" in DataLoader(AgentDataset(small_config(), tmp_path / "waymo"), seed=0).state_dict()["order"]
    )


def write_heavy_shards(folder, count, megabytes=2):
    """Each record ends with a large field that the importer skips. Only its length and checksum are computed here."""
    padding = b"\xfa\x01" + bytes([0x80, 0x80, 0x04]) + bytes(1 << 16)
    folder.mkdir()
    for number in range(count):
        record = lit_scenario(number).SerializeToString() + padding
        length = len(record).to_bytes(8, "little")
        framed = length + masked_crc32c(length) + record + masked_crc32c(record)
        (folder / f"{number:05}.tfrecord").write_bytes(framed * (16 * megabytes))
    return sum(file.stat().st_size for file in folder.iterdir())


def test_a_source_is_read_once_and_a_copy_of_it_is_not_imported_again(own_cache, tmp_path):
    size = write_heavy_shards(tmp_path / "first", 4)
    assert size < bytes_read_by(lambda: prepare("--source", tmp_path / "first")) < 1.1 * size
    before = parts(own_cache), parts(own_cache, "details")
    assert bytes_read_by(lambda: MtrDataset(tmp_path / "first")) < 0.1 * size
    assert bytes_read_by(lambda: MtrDataset(sorted((tmp_path / "first").iterdir()))) < 0.1 * size
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert size < bytes_read_by(lambda: MtrDataset(tmp_path / "copy")) < 1.1 * size
    assert (parts(own_cache), parts(own_cache, "details")) == before


def test_a_mended_or_new_shard_costs_one_part(own_cache, tmp_path):
    last = write_shards(tmp_path / "data", range(5))[-1]
    whole = last.read_bytes()
    last.write_bytes(whole[:-9])
    with pytest.raises(ValueError, match="00004.tfrecord: record 1: the file is cut"):
        AgentDataset(small_config(), tmp_path / "data")
    before = parts(own_cache)
    last.write_bytes(whole)
    write_shards(tmp_path / "data", [9])
    assert len(SceneTables(tmp_path / "data")) == 1 + 2 + 3 + 1 + 2 + 1
    assert len(before) == 4 and len(parts(own_cache)) == 6 and before.items() <= parts(own_cache).items()


def test_a_file_that_joins_thousands_costs_the_part_that_it_falls_in(own_cache, tmp_path):
    def write(number):
        content = pickled_scenario(number % 2, city=f"city {number // 700}", **{f"key_{number // 1500}": number})
        (tmp_path / f"data/sd_{number:05}.pkl").write_bytes(pickle.dumps({**content, "id": str(number)}))

    (tmp_path / "data").mkdir()
    for number in range(1, 2500):
        write(number)
    tables, before = SceneTables(tmp_path / "data"), parts(own_cache)
    assert len(before) > 1
    for number in 1, 699, 700, 1499, 1500, 2499:
        found = tables.attributes(number - 1)
        assert (found["city"], found[f"key_{number // 1500}"]) == (f"city {number // 700}", number)
    write(0)
    assert SceneTables(tmp_path / "data").ids == list(map(str, range(2500)))
    assert len(parts(own_cache)) == len(before) + 1


@pytest.mark.parametrize("place", [0, -200, -1, None], ids=["rows", "entries", "end", "gone"])
def test_a_damaged_part_is_built_again_alone_under_a_running_trainer(own_cache, tmp_path, place):
    write_shards(tmp_path / "data", range(3))
    dataset = EgoDataset(small_config(), tmp_path / "data")
    wanted, before = whole_batch(dataset), parts(own_cache)
    part = own_cache / "waymo-parts" / min(before)
    sound = part.read_bytes()
    part.unlink()
    if place is not None:
        content = bytearray(sound)
        content[place] ^= 1
        part.write_bytes(content)
    assert_same(whole_batch(dataset), wanted)
    assert part.read_bytes() == sound and len(before.items() & parts(own_cache).items()) == 2
    assert sorted(path.name for path in part.parent.iterdir()) == sorted(before)


def test_a_process_maps_each_part_once_and_only_when_it_is_read(own_cache, tmp_path):
    def mapped():
        return Path("/proc/self/maps").read_text().count(f"{own_cache}/waymo-parts/")

    write_shards(tmp_path / "data", range(6))
    datasets = [AgentDataset(small_config(), tmp_path / "data") for _ in range(3)]
    assert mapped() == 0
    for dataset in datasets:
        dataset.sample_info()
    assert mapped() == 6


def test_a_store_of_the_earlier_format_is_removed_unless_a_job_has_it(own_cache, tmp_path):
    def make_earlier():
        for index in folder.glob("v2-*"):
            index.unlink()
        (folder / "v1-r1-scenes/maps").mkdir(parents=True, exist_ok=True)

    write_shards(tmp_path / "data", range(2))
    job = AgentDataset(small_config(), tmp_path / "data")
    (folder,) = (index.parent for index in own_cache.glob("*/v2-r?-scenes"))
    make_earlier()
    AgentDataset(small_config(), tmp_path / "data").close()
    assert (folder / "v1-r1-scenes").exists()
    job.close()
    make_earlier()
    AgentDataset(small_config(), tmp_path / "data")
    assert not (folder / "v1-r1-scenes").exists()


def test_pruning_removes_the_parts_that_no_dataset_in_use_lists(own_cache, tmp_path):
    from test_cache import cache_command

    shards = write_shards(tmp_path / "data", range(4))
    AgentDataset(small_config(), tmp_path / "data").close()
    in_use = AgentDataset(small_config(), tmp_path / "data/*[01].tfrecord")
    write_shards(tmp_path / "cut", [5, 6])[1].write_bytes(shards[0].read_bytes()[:99])
    prepare("--source", tmp_path / "cut", "--config", "waymo", fails=True)
    assert len(parts(own_cache)) == 5 and "parts that no dataset lists" in cache_command()
    cache_command("--prune", "--unused-days", 1)
    assert len(parts(own_cache)) == 5
    cache_command("--prune")
    before = parts(own_cache)
    whole_batch(in_use)
    assert len(before) == 2 and parts(own_cache) == before
    in_use.close()
    cache_command("--prune")
    assert [path.name for path in own_cache.rglob("*")] == ["copies"]


def test_a_long_list_keeps_its_order_and_names_its_first_fault(tmp_path):
    shards = write_shards(tmp_path / "data", range(3))
    numbers = random.Random(0).choices(range(3), k=130)
    paths = [tmp_path / f"{place}.tfrecord" for place in range(len(numbers))]
    for path, number in zip(paths, numbers):
        path.symlink_to(shards[number])
    dataset = EgoDataset(small_config(), paths)
    assert np.bincount(dataset.sample_info()["source"]).tolist() == [12 * (number + 1) for number in numbers]
    for path in paths[70:]:
        path.unlink()
    with pytest.raises(ValueError, match="/70.tfrecord: there is no such"):
        EgoDataset(small_config(), paths)


def test_a_pattern_of_scenarionets_files_is_one_source(tmp_path):
    for name in "train/sd_a1", "train/sd_a2", "train/sd_b", "train/dataset_summary", "val/sd_c":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps({**pickled_scenario(0), "id": name}))
    assert SceneTables(tmp_path / "train/*a*.pkl").ids == ["train/sd_a1", "train/sd_a2"]
    with pytest.raises(ValueError, match="may be different splits"):
        SceneTables(tmp_path / "*/*.pkl")


def test_a_pattern_of_own_logs_is_one_source(tmp_path):
    scenes = [replace(random_scene(seed), attributes={"town": f"town {seed // 2}"}) for seed in range(5)]
    for number, some in enumerate([scenes[:2], scenes[2:3], scenes[3:]]):
        write_logs(tmp_path / f"logs-{number}", *some)
    one = write_logs(tmp_path / "one", *scenes)
    assert all_of(tmp_path / "logs-*") == all_of(one)
    assert_same(whole_batch(EgoDataset(CONFIG, tmp_path / "logs-*")), whole_batch(EgoDataset(CONFIG, one)))

    shutil.rmtree(tmp_path / "logs-1")
    write_logs(tmp_path / "logs-1", Scene("other", [0, 10**8], [Track(1, "car", [[0, 0]] * 2, [0] * 2, (4, 2, 1))]))
    assert SceneTables(tmp_path / "logs-*").ids == ["0", "1", "other", "3", "4"]
    (tmp_path / "logs-old").mkdir()
    with pytest.raises(ValueError, match="matches .*logs-old, which holds no logs"):
        SceneTables(tmp_path / "logs-*")


def test_a_rank_takes_the_parts_that_are_free_and_then_those_of_a_dead_node(own_cache, tmp_path):
    write_heavy_shards(tmp_path / "data", 24, megabytes=1)
    flags = "--source", tmp_path / "data"
    dying = start_prepare(*flags, SLURMD_NODENAME="there")
    while not parts(own_cache):
        assert dying.poll() is None
    family = [dying.pid, *descendants(dying.pid)]
    while True:  # Until it stands still with a claim on a part that it has yet to build.
        for process in family:
            os.kill(process, signal.SIGSTOP)
        time.sleep(0.01)
        if any(own_cache.glob("*.build-*/unfinished/*-scenes")):
            break
        for process in family:
            os.kill(process, signal.SIGCONT)
    kill(dying)
    before = parts(own_cache)
    assert "on there, which is to build the store of" in prepare(*flags, RASTERFEED_TIMEOUT="1")
    assert len(parts(own_cache)) == 24 and before.items() <= parts(own_cache).items()


def kill(job):
    for process in job.pid, *descendants(job.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    job.communicate()


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("with_out", [False, True], ids=["cache", "out"])
def test_kills_at_random_moments_end_in_the_same_bytes(tmp_path, ranks, with_out):
    def start(name):
        out = ["--out", tmp_path / name / "out"] if with_out else []
        cache = str(tmp_path / name / "cache")
        return start_prepare("--source", tmp_path / "data", *out, RASTERFEED_CACHE=cache, RASTERFEED_TIMEOUT="2")

    def finish(jobs, name):
        for job in jobs:
            printed = job.communicate(timeout=120)[0]
            assert job.returncode == 0, printed
        stored = files_in(tmp_path / name / ("out" if with_out else "cache"))
        return {path: content for path, content in stored.items() if with_out or "/v2-" in path}

    write_shards(tmp_path / "data", range(40))
    began = time.monotonic()
    wanted = finish([start("undisturbed")], "undisturbed")
    seconds, choice = time.monotonic() - began, random.Random(ranks)
    assert len(wanted) >= 2 * 41
    for trial in map(str, range(2)):
        jobs = [start(trial) for _ in range(ranks)]
        for _ in range(4):
            time.sleep(choice.uniform(0, seconds / 2))
            victim = choice.randrange(ranks)
            kill(jobs[victim])
            jobs[victim] = start(trial)
        assert finish(jobs, trial) == wanted
