"""Sources and prepared datasets in buckets. What does not depend on the server uses file://, which starts sooner."""

import contextlib
import json
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from s3_server import KEY, SECRET, Relay, S3Server, environment_for
from scenario_files import waymo_scenario, write_argoverse, write_tfrecord
from sources import random_scene, write_logs
from support import ZARR, assert_same, small_config
from test_own_importers import IMPORTER, define, drives

import rasterfeed
from rasterfeed import AgentDataset, DataLoader
from rasterfeed.importers import _registry
from rasterfeed.importers._transfer import Failure, _cleaned, _Server
from rasterfeed.tables import SceneTables

pytest.importorskip("fsspec")

CONFIG = small_config()
PROGRAM = Path(rasterfeed.__file__).parent / "bin/rasterfeed"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RASTERFEED_PYTHON", sys.executable)
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    pytest.importorskip("s3fs")
    if not (program := shutil.which("weed")):
        pytest.skip("SeaweedFS's program, weed, is not on the PATH")
    server = S3Server(program, tmp_path_factory.mktemp("s3"))
    server.relay = Relay(server.port)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in environment_for(server.relay.endpoint).items():
            patch.setenv(name, value)
        try:
            server.start()
            server.files.mkdir("data")
            yield server
        finally:
            server.relay.close()
            server.kill()


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """Three of Waymo's shards, of which the first is large enough to come in several blocks."""
    folder = tmp_path_factory.mktemp("waymo") / "training"
    folder.mkdir()
    for shard in range(3):
        write_tfrecord(folder / f"training-{shard}.tfrecord", *(waymo_scenario(3 * shard + i) for i in range(3)))
    first = folder / "training-0.tfrecord"
    first.write_bytes(first.read_bytes() * (9_000_000 // first.stat().st_size))
    return folder


def prepare(*arguments, status=0, **variables):
    command = [PROGRAM, "prepare", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables}, timeout=300)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def assert_same_samples(dataset, want):
    assert len(dataset) == len(want) > 0
    for index in 0, len(want) // 2, len(want) - 1:
        assert_same(dataset[index], want[index])


def traffic_of(server, action, direction="down"):
    before = server.relay.bytes[direction]
    action()
    return server.relay.bytes[direction] - before


def kill_after(server, direction, count):
    """Returns the thread that starts the server again."""
    restart = threading.Thread(target=server.start)
    server.relay.after(direction, count, lambda: (server.kill(), restart.start()))
    return restart


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


# This test is the first to write, so that the server's pause after each start is paid only once.
def test_a_dataset_is_prepared_into_a_bucket_although_the_server_dies(server, shards, tmp_path):
    prepare("--source", shards, "--out", tmp_path / "local")
    restart = kill_after(server, "up", 200_000)
    output = prepare("--source", shards, "--out", "s3://data/prepared/")
    restart.join()
    assert "s3://data/prepared/: the dataset is ready" in output
    in_bucket = {
        name.removeprefix("data/prepared/"): server.files.cat(name) for name in server.files.find("data/prepared")
    }
    assert in_bucket == files_in(tmp_path / "local")
    assert traffic_of(server, lambda: prepare("--source", shards, "--out", "s3://data/prepared"), "up") < 20_000


def test_ranks_share_the_download_of_a_prepared_dataset_and_train_from_it(server, shards, own_cache, tmp_path):
    prepare("--source", shards, "--out", "s3://data/prepared", RASTERFEED_CACHE=str(tmp_path / "elsewhere"))
    sizes = server.files.du("data/prepared", total=False)
    needed = sum(size for name, size in sizes.items() if not name.endswith("-details"))
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    command = [PROGRAM, "prepare", "--config", tmp_path / "config.yaml", "--source", "s3://data/prepared"]

    def start_ranks():
        assert [rank.wait() for rank in [subprocess.Popen(command), subprocess.Popen(command)]] == [0, 0]

    assert needed < traffic_of(server, start_ranks) < 1.1 * needed
    datasets = []
    assert traffic_of(server, lambda: datasets.append(AgentDataset(CONFIG, "s3://data/prepared"))) < 20_000
    with DataLoader(datasets[0], 8, shuffle=True, seed=1, num_workers=1) as remote:
        state = remote.state_dict()
        with DataLoader(AgentDataset(CONFIG, shards), 8, shuffle=True, seed=1, num_workers=1) as local:
            assert state == local.state_dict()
            assert_same(next(iter(remote)), next(iter(local)))
    assert_same(SceneTables.of(datasets[0]).states(0), SceneTables(shards).states(0))

    # A damaged file in the cache is fetched again.
    part = max(own_cache.glob("download-*/v*-scenes"), key=lambda file: file.stat().st_size)
    whole = part.read_bytes()
    part.unlink()
    part.write_bytes(whole[:-1])
    AgentDataset(CONFIG, "s3://data/prepared")
    assert part.read_bytes() == whole


def test_a_source_is_downloaded_once_although_the_server_dies(server, shards, own_cache, tmp_path, capfd):
    url, size = "s3://data/waymo/training", sum(file.stat().st_size for file in shards.iterdir())
    server.files.put(str(shards), "data/waymo/training", recursive=True)
    server.files.put_file(str(shards / "training-1.tfrecord"), "data/waymo/more/training-3.tfrecord")
    restart = kill_after(server, "down", size // 2)
    dataset = AgentDataset(CONFIG, url)
    restart.join()
    assert not list(own_cache.rglob("*.tfrecord"))
    parts = files_in(own_cache / "waymo-parts")
    prepare("--source", shards, RASTERFEED_CACHE=str(tmp_path / "local"))
    assert parts == files_in(tmp_path / "local/waymo-parts")

    assert traffic_of(server, lambda: SceneTables(url).states(0)) < 20_000
    assert_same_samples(dataset, AgentDataset(CONFIG, shards))
    both = [f"{url}/training-[1].*", Path("s3://data/waymo/more/training-3.tfrecord")]
    assert len(AgentDataset(CONFIG, both)) == 2 * len(AgentDataset(CONFIG, shards / "training-1.tfrecord"))
    assert SECRET not in capfd.readouterr().err and SECRET.encode() not in pickle.dumps(dataset)
    assert not any(word.encode() in content for content in files_in(own_cache).values() for word in (KEY, SECRET))


def test_wrong_credentials_and_endpoints_are_reported_without_secrets(server):
    output = prepare("--source", "s3://data/waymo", status=1, AWS_SECRET_ACCESS_KEY="hunter22")
    assert "s3://data/waymo: PermissionError" in output and "check the credentials" in output
    assert "hunter22" not in output and KEY not in output

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It does not listen.
        variables = environment_for(f"http://user:hunter22@127.0.0.1:{closed.getsockname()[1]}")
        variables.update(RASTERFEED_TIMEOUT="1", RASTERFEED_LOG="debug", AWS_MAX_ATTEMPTS="1")
        output = prepare("--source", "s3://data/waymo", status=1, **variables)
    assert "check the endpoint" in output and "hunter22" not in output


@pytest.mark.parametrize(
    "url",
    [
        "s3://user:hunter22@data/train",
        "s3://user:hun/hunter22@data/train",
        "s3:/user:hunter22@data/train",
        "gs://data/train?X-Goog-Signature=hunter22",
        "https://hunter22@127.0.0.1/train",
        "simplecache::s3://user:hunter22@data/train",
    ],
)
def test_a_url_with_a_secret_is_refused_and_not_shown(url, tmp_path):
    opens = lambda: AgentDataset(CONFIG, url), lambda: AgentDataset(CONFIG, "a", url), lambda: SceneTables(url)
    for open_it in opens:
        with pytest.raises(ValueError, match="a URL") as refusal:
            open_it()
        assert "hunter22" not in str(refusal.value)
    for flags in ("--source", url), ("--source", tmp_path, "--out", url):
        assert "hunter22" not in prepare(*flags, status=1)
    assert "hunter22" not in prepare("--source", tmp_path, status=1, RASTERFEED_CACHE=url)


def test_a_librarys_message_loses_its_secrets(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session-token")
    message = 'Bad session-token at "http://user:pass/word@127.0.0.1:9/data/a?X-Amz-Signature=abc" today'
    assert _cleaned(message) == 'Bad ... at "http://127.0.0.1:9/data/a today'


@pytest.mark.parametrize("recovers", [True, False])
def test_an_upload_that_failed_once_may_take_longer_than_the_time_out(recovers):
    class SlowFiles:
        protocol, tries, has_ended = "s3", 0, False

        def put_file(self, local, path, callback):
            self.tries += 1
            callback.set_size(4)
            if self.tries == 1 or not (recovers or self.has_ended):
                raise ConnectionResetError
            for _ in range(4):
                callback.relative_update(1)
                time.sleep(0.25)

    server = _Server()
    server._files, server._timeout = SlowFiles(), 0.5
    try:
        with contextlib.nullcontext() if recovers else pytest.raises(Failure, match="no transfer has succeeded"):
            list(server.upload("file", "data/file"))
    finally:
        server._files.has_ended = True


def test_a_url_as_the_cache_is_refused(shards, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RASTERFEED_CACHE", "memory://bucket/cache")
    with pytest.raises(ValueError, match="RASTERFEED_CACHE is a URL"):
        AgentDataset(CONFIG, shards)
    assert not os.listdir()


def test_every_kind_of_source_opens_by_its_url(source):
    assert_same_samples(AgentDataset(CONFIG, f"file://{Path(*source[::-1])}"), AgentDataset(CONFIG, *source))


def test_scenarionets_summary_is_fetched_for_its_list_of_scenarios(shared):
    (summary,) = (shared / "data/scenarionet").rglob("dataset_summary.pkl")
    assert SceneTables(f"file://{summary.parent}").ids == SceneTables(summary.parent).ids


def test_a_pattern_of_own_logs_downloads_each_folder_once(tmp_path, own_cache):
    for seed in range(2):
        write_logs(tmp_path / f"logs-{seed}", random_scene(seed))
        assert SceneTables(f"file://{tmp_path}/logs-*").ids == ["0", "1"][: seed + 1]
    assert len(list(own_cache.glob("download-*/*-files/logs-*"))) == 2


def test_lyft_finds_its_map_in_a_data_root_that_is_a_url(town, agents):
    assert_same_samples(AgentDataset(CONFIG, ZARR, f"file://{town}"), agents)


def test_a_users_importer_finds_its_side_files_and_reads_only_changed_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(_registry, "importers", {})
    for name in "train", "maps":
        (tmp_path / name).mkdir()
    np.save(tmp_path / "train/a.npy", drives(1, 2))
    define(IMPORTER.replace('path.parents[1] / "calls"', repr(str(tmp_path / "calls"))))
    for width in 4, 5:
        (tmp_path / "maps/city.json").write_text(json.dumps({"width": width}))
        for _ in range(2):
            assert SceneTables(f"file://{tmp_path}/train").map(1)[0].left[0, 1] == width
    assert (tmp_path / "calls").read_text().split() == ["a.npy"] * 2


def test_errors_name_the_url_and_no_scratch_file(tmp_path, own_cache):
    url = f"file://{tmp_path}/val"
    with pytest.raises(ValueError, match=f"^{url}: no file has this URL"):
        AgentDataset(CONFIG, url)
    write_argoverse(tmp_path / "val", 0)
    write_argoverse(tmp_path / "val", 1)[1].unlink()
    with pytest.raises(ValueError, match=f"^{url}/scenario-1: it has 0 files named log_map"):
        AgentDataset(CONFIG, url)
    (tmp_path / "waymo").mkdir()
    write_tfrecord(tmp_path / "waymo/training.tfrecord-00000-of-00002", waymo_scenario(0))
    with pytest.raises(ValueError, match=f"^file://{tmp_path}/waymo: it lacks 1 of the split's 2 shards"):
        AgentDataset(CONFIG, f"file://{tmp_path}/waymo")
    assert not list(own_cache.glob("*.build-*"))


def test_a_bucket_gains_shards_but_loses_no_data_and_its_damage_is_named(tmp_path):
    source, out = tmp_path / "training", tmp_path / "out"
    source.mkdir()
    flags = "--source", f"file://{source}", "--out", f"file://{out}"
    for shard in range(2):
        write_tfrecord(source / f"{shard}.tfrecord", waymo_scenario(shard))
        assert f"with {shard + 1} scenes" in prepare(*flags)
    before = files_in(out)
    (source / "0.tfrecord").unlink()
    assert "has data that this source lacks" in prepare(*flags, status=1)
    assert "holds other files" in prepare("--source", out, "--out", f"file://{source}", status=1)
    assert files_in(out) == before and len(SceneTables(out)) == 2

    part = out / "parts" / json.loads((out / "rasterfeed-dataset.json").read_text())["stores"]["scenes"]
    part.write_bytes(bytes([part.read_bytes()[0] ^ 1]) + part.read_bytes()[1:])
    output = prepare("--source", f"file://{out}", status=1, RASTERFEED_CACHE=str(tmp_path / "other cache"))
    assert re.search(f"file://{part}: the dataset is damaged .*checksum", output)
