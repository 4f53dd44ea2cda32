"""The cache, as jobs on several nodes use it. A node is simulated by its name in SLURMD_NODENAME."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from scenario_files import waymo_scenario, write_argoverse, write_tfrecord
from support import ROOT, ZARR, assert_same, eventually, run_python, small_config

import rasterfeed
from rasterfeed import AgentDataset, DataLoader, EgoDataset
from rasterfeed.logs import Scene, Track, Writer

CONFIG = small_config()
PROGRAM = Path(rasterfeed.__file__).parent / "bin/rasterfeed"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RASTERFEED_LOG", "warning")
    monkeypatch.setenv("SLURMD_NODENAME", "here")
    return tmp_path / "cache"


def is_own(store):
    """Whether it is a folder or an index, and not a part that several may share."""
    return not store.parent.name.endswith("-parts")


def stores(cache, kind="scenes"):
    """Each with its inode, which tells a store from one that was built again in its place."""
    return {store: store.stat().st_ino for store in cache.glob(f"*/v[12]-*-{kind}") if is_own(store)}


def cache_command(*flags, node="here"):
    environment = {**os.environ, "SLURMD_NODENAME": node}
    return subprocess.check_output([PROGRAM, "cache", *map(str, flags)], env=environment, text=True, timeout=120)


def first_batch(dataset):
    return next(iter(DataLoader(dataset, 2, num_workers=1)))


def test_copies_share_one_store_whatever_their_paths_and_times(own_cache, town, tmp_path):
    shutil.copytree(town, tmp_path / "first")
    write_argoverse(tmp_path / "first/split", 0)
    write_argoverse(tmp_path / "first/split", 1)
    write_tfrecord(tmp_path / "first/a.tfrecord", waymo_scenario(0))
    first = AgentDataset(CONFIG, [ZARR, "split", "a.tfrecord"], tmp_path / "first")
    wanted, before = first_batch(first), {**stores(own_cache), **stores(own_cache, "maps")}
    assert len(before) == 4

    copy = shutil.copytree(tmp_path / "first", tmp_path / "second", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "first")
    for old, new in (ZARR, "scenes/x.zarr"), ("split", "y"), ("a.tfrecord", "z.tfrecord"):
        (copy / old).rename(copy / new)
    second = AgentDataset(CONFIG, ["scenes/x.zarr", "y", "z.tfrecord"], copy)
    assert {**stores(own_cache), **stores(own_cache, "maps")} == before
    assert_same(first_batch(second), wanted)
    assert_same(first_batch(first), wanted)


def test_other_bytes_get_another_store_even_with_the_same_size_and_times(own_cache, tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(1))
    old, status = AgentDataset(CONFIG, path), path.stat()
    write_tfrecord(path, waymo_scenario(2))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    new = AgentDataset(CONFIG, path)
    assert len(stores(own_cache)) == 2
    assert first_batch(new)["centroid"][0, 0] - first_batch(old)["centroid"][0, 0] == pytest.approx(100)


def test_a_known_copy_is_not_read_again(own_cache, tmp_path):
    def bytes_read_to_open():
        """The kernel adds a child's count to its parent's when the child is reaped."""
        before = int(Path("/proc/self/io").read_text().split()[1])
        AgentDataset(CONFIG, path.parent, skip_broken=True)
        return int(Path("/proc/self/io").read_text().split()[1]) - before

    if not Path("/proc/self/io").exists():
        pytest.skip("this kernel does not count the bytes that a process reads")
    path = write_tfrecord(tmp_path / "data/a.tfrecord", waymo_scenario(0))
    os.truncate(path, 50 << 20)
    assert bytes_read_to_open() > 50 << 20
    assert bytes_read_to_open() < 5 << 20
    for note in own_cache.glob("copies/*"):
        note.write_text(note.read_text()[:40])
    before = stores(own_cache)
    assert bytes_read_to_open() > 50 << 20 and stores(own_cache) == before


def test_messages_name_the_users_own_copy(tmp_path):
    for name in "first", "second":
        sound = waymo_scenario(0)
        sound.tracks[1].states[6].valid = False
        write_tfrecord(tmp_path / name / "a.tfrecord", sound)
        write_tfrecord(tmp_path / name / "b.tfrecord", waymo_scenario(1), b"\xff")
        dataset = EgoDataset(CONFIG, tmp_path / name, skip_broken=True)
        assert dataset.skipped()[0].startswith(f"{tmp_path}/{name}/b.tfrecord: record 1: ")
        with pytest.raises(ValueError, match=f"{tmp_path}/{name}: "):
            dataset[6]
        with pytest.raises(ValueError, match=f"{tmp_path}/{name}: no track is marked as focal"):
            AgentDataset(CONFIG, tmp_path / name, skip_broken=True, tracks="focal")


def test_an_edit_in_any_folder_of_a_large_split_is_noticed(tmp_path):
    def open_split():
        return AgentDataset(CONFIG, split, skip_broken=True)

    split = tmp_path / "split"
    for number in range(2000):
        (split / f"void-{number}").mkdir(parents=True)
        (split / f"void-{number}/scenario_.parquet").touch()
    write_argoverse(split, 0), write_argoverse(split, 2)
    table = write_argoverse(split, 1)[0]
    write_argoverse(split, 3)[0].write_text("cut")
    assert len(open_split()) == 6
    write_argoverse(split, 3)
    assert len(open_split()) == 8
    table.write_text("cut")
    assert len(open_split()) == 6


def test_a_file_in_the_wrong_folder_of_an_argoverse_split_is_refused(tmp_path):
    (table, map_file), _ = write_argoverse(tmp_path / "split", 0), write_argoverse(tmp_path / "split", 1)
    loose = [Path(shutil.copy(file, tmp_path / "split")) for file in (table, map_file)]
    with pytest.raises(ValueError, match="scenario_0.parquet lies among the scenarios' folders"):
        AgentDataset(CONFIG, tmp_path / "split")
    loose[0].unlink()
    table.rename(table.with_name(f"scenario_{uuid.UUID(int=1)}.parquet"))
    map_file.rename(table.with_name(f"log_map_archive_{uuid.UUID(int=2)}.json"))
    with pytest.raises(ValueError, match="scenario-0: it has files of the scenarios .*1 and .*2"):
        AgentDataset(CONFIG, tmp_path / "split")


def test_a_bad_sample_opens_no_store_and_a_lost_store_is_still_built_again(own_cache, tmp_path):
    with Writer(tmp_path / "logs") as writer:
        track = Track(1, "car", [[0, 0]] * 9, [0] * 9, (4, 2, 1), [frame != 4 for frame in range(9)])
        writer.add(Scene("s", [frame * 10**8 for frame in range(9)], [track], ego=1))
    dataset = EgoDataset(CONFIG, [tmp_path / "logs", write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))])
    shutil.rmtree(own_cache)
    with pytest.raises(ValueError, match="the ego is not valid"):
        dataset[4]
    assert not stores(own_cache)
    assert dataset[10]["frame_index"] == 1 and len(stores(own_cache)) == 1


class Job:
    """A process that opens an Argoverse split, says so, and keeps it open. Its importer starts once `go` exists."""

    def __init__(self, folder, node="here", **variables):
        self.go = folder / f"go-{node}"
        python = folder / f"python-{node}"
        python.write_text(
            f'#!/bin/sh\nwhile [ ! -e "{self.go}" ] && kill -0 $PPID; do sleep 0.02; done\nexec {sys.executable} "$@"\n'
        )
        python.chmod(0o755)
        code = (
            "import sys; sys.modules['torch'] = None; import rasterfeed\n"
            f"dataset = rasterfeed.AgentDataset({CONFIG!r}, {str(folder / 'split')!r})\n"
            "print(len(dataset), flush=True); sys.stdin.read()"
        )
        environment = {**os.environ, "SLURMD_NODENAME": node, "RASTERFEED_PYTHON": str(python), **variables}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **pipes)

    def helpers(self):
        """rasterfeed-prepare and its importer, once the build waits for that."""
        assert eventually(lambda: any(map(children, children(self.process.pid))))
        (prepare,) = children(self.process.pid)
        importer = children(prepare)[0]
        # Until its exec, the child is a copy of prepare, and a signal that stops it would hold up both.
        assert eventually(lambda: Path(f"/proc/{importer}/exe").resolve() != Path(f"/proc/{prepare}/exe").resolve())
        return prepare, importer

    def open(self):
        self.go.touch()
        assert self.process.stdout.readline() == "2\n", self.process.stderr.read()
        return self

    def end(self):
        """Returns what it wrote to the standard error."""
        return self.process.communicate(timeout=120)[1]


def children(process):
    try:
        return [int(n) for file in Path(f"/proc/{process}/task").glob("*/children") for n in file.read_text().split()]
    except OSError:
        return []


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.fixture
def start_job(tmp_path):
    write_argoverse(tmp_path / "split", 0)
    jobs = []

    def start(*arguments, **variables):
        jobs.append(Job(tmp_path, *arguments, **variables))
        return jobs[-1]

    yield start
    for job in jobs:
        with job.process:
            job.process.kill()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
@pytest.mark.parametrize("victim", [0, 1], ids=["prepare", "importer"])
def test_a_helper_that_is_killed_or_stopped_is_replaced(own_cache, start_job, victim, fault):
    job = start_job()
    helpers = job.helpers()
    os.kill(helpers[victim], fault)
    job.open().end()
    assert eventually(lambda: all(map(has_ended, helpers)))
    assert (
        not list(own_cache.glob("*.build-*"))
        and not list(own_cache.glob("*/claim-*"))
        and not list(own_cache.glob("*/lease-*"))
    )


def test_a_stopped_prepare_ends_with_its_trainer_and_leaves_no_build(own_cache, start_job):
    job = start_job()
    helpers = job.helpers()
    os.kill(helpers[0], signal.SIGSTOP)
    job.process.kill()
    assert eventually(lambda: all(map(has_ended, helpers)))
    assert not list(own_cache.glob("*.build-*"))


def test_an_importer_that_never_answers_is_an_error(start_job):
    assert re.search(r"Argoverse 2 \(process \d+\) gave no answer for 5 s", start_job(RASTERFEED_TIMEOUT="1").end())


def test_a_stalled_builder_on_another_node_is_named_and_both_end_with_one_store(own_cache, start_job):
    stalled = start_job("there")
    prepare = stalled.helpers()[0]
    for process in stalled.process.pid, prepare:
        os.kill(process, signal.SIGSTOP)
    errors = start_job(RASTERFEED_TIMEOUT="3").open().end()
    assert re.search(f"process {prepare} on there, which is to build .* no progress for 3 s; taking over", errors)
    before = stores(own_cache)
    assert f"being built by process {prepare} on there" in cache_command()
    for process in prepare, stalled.process.pid:
        os.kill(process, signal.SIGCONT)
    stalled.open().end()
    assert stores(own_cache) == before and not list(own_cache.glob("*.build-*"))


def test_a_builder_that_is_slow_is_waited_for(own_cache, start_job):
    slow = start_job("there")
    slow.helpers()
    waiting = start_job(RASTERFEED_TIMEOUT="2")
    assert eventually(lambda: children(waiting.process.pid))
    time.sleep(3)
    assert len(list(own_cache.glob("*.build-*"))) == 1
    slow.open()
    assert "taking over" not in waiting.open().end()


def test_a_cache_that_is_deleted_during_a_build_loses_only_time(own_cache, start_job):
    job = start_job()
    job.helpers()
    shutil.rmtree(own_cache)
    job.open()
    assert len(stores(own_cache)) == 1 and "in use by" in cache_command()


def test_pruning_keeps_what_any_node_uses(own_cache, tmp_path, start_job):
    assert "holds 0.0 MB" in cache_command("--prune") and not own_cache.exists()
    here, there = start_job().open(), start_job("there").open()
    used = stores(own_cache)
    AgentDataset(CONFIG, write_tfrecord(tmp_path / "unused.tfrecord", waymo_scenario(0)))
    assert f"{tmp_path}/unused.tfrecord" in cache_command() and len(stores(own_cache)) == 2
    cache_command("--prune", "--unused-days", 1)
    assert len(stores(own_cache)) == 2
    cache_command("--prune")
    assert stores(own_cache) == used

    # A killed job leaves its lease, and only its own node can tell that it has ended.
    for job in here, there:
        job.process.kill()
        job.process.wait()
    assert f"in use by process {there.process.pid} on there" in cache_command("--prune", "--longest-job-days", 1)
    assert f"in use by process {here.process.pid} on here" in cache_command("--prune", node="there")
    assert stores(own_cache) == used
    cache_command("--prune", "--longest-job-days", 0)
    assert [path.name for path in own_cache.rglob("*")] == ["copies"]


def test_a_damaged_store_that_another_node_has_mapped_is_only_moved(own_cache, tmp_path, start_job):
    there = start_job("there").open()
    (store,) = stores(own_cache)
    mark = Path(f"{store}.damaged")
    mark.touch()
    AgentDataset(CONFIG, tmp_path / "split")
    assert len(list(own_cache.glob("*/replaced-*"))) == 1 and not mark.exists()
    there.end()
    AgentDataset(CONFIG, tmp_path / "split")
    assert not list(own_cache.glob("*/replaced-*"))


def test_other_revisions_and_strangers_files_stay(own_cache, tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    AgentDataset(CONFIG, path)
    (store,) = stores(own_cache)
    other_revision = store.rename(store.with_name("v2-r999-scenes"))
    strangers = [own_cache / "notes.txt", own_cache / f"run-{'a' * 32}/weights", own_cache / f"run-{'a' * 16}/lock.txt"]
    for file in strangers:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    AgentDataset(CONFIG, path)
    assert set(stores(own_cache)) == {store, other_revision}
    cache_command("--prune")
    assert not stores(own_cache) and all(map(Path.exists, strangers))


def test_chaos_on_two_nodes_changes_no_batch(town, tmp_path):
    write_argoverse(tmp_path / "split", 0)
    (tmp_path / "small.yaml").write_text(json.dumps(CONFIG))
    data = ["--config", tmp_path / "small.yaml", "--data", town, "--source", ZARR]
    flags = ["--two-nodes", "--argoverse", tmp_path / "split", "--strikes", 20, "--longest-delay", 0.002]
    result = run_python(ROOT / "benchmarks/chaos.py", *data, *flags, env={**os.environ, "RASTERFEED": str(PROGRAM)})
    assert "equal the fault-free run's" in result.stdout
