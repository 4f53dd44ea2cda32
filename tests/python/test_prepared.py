"""`rasterfeed prepare --out` writes a dataset that stands alone, and that every later release opens."""

import json
import os
import pickle
import shutil
import struct
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from random_scenarios import waymo_case
from scenario_files import write_tfrecord
from sources import KINDS, make_source, random_scene, write_logs
from store_support import all_of, bytes_read_by, files_in, prepare, read_pack, write_shards
from support import ZARR, assert_same, small_config
from test_parts import write_heavy_shards
from test_scenarionet import save, scenario
from test_waymo_scores import ABOUT, perfect, unpacked

from rasterfeed import AgentDataset, DataLoader, EgoDataset, MtrDataset, SceneDataset
from rasterfeed.tables import SceneTables

MANIFEST = "rasterfeed-dataset.json"
HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def prepared(tmp_path):
    write_shards(tmp_path / "data", range(3))
    assert "the dataset is ready, with 6 scenes" in prepare("--source", tmp_path / "data", "--out", tmp_path / "out")
    return tmp_path / "out"


def loader_of(dataset):
    return DataLoader(dataset, 3, shuffle=True, seed=5, num_workers=1)


def first_batch(dataset):
    with loader_of(dataset) as loader:
        return next(iter(loader))


@pytest.mark.parametrize("kind", [*KINDS, "scenarionet"])
def test_it_gives_all_that_its_source_gave_without_the_source_and_the_cache(kind, town, tmp_path, own_cache):
    def everything(path):
        batches = [first_batch(make(path)) for make in makers]
        tables = SceneTables(path)
        return batches, tables.kind, all_of(tables)

    download = tmp_path / "download"
    if kind == "lyft":
        source = shutil.copytree(town, download) / ZARR
    elif kind == "scenarionet":
        source = [save(download / f"sd_{seed}.pkl", scenario(seed)) for seed in range(2)][0].parent
    else:
        download.mkdir()
        (source,) = make_source(kind, town, download)
    few = {"min_frame_history": 2}
    makers = [
        lambda path: AgentDataset(small_config(filter_agents_threshold=0.3), path, **few),
        lambda path: EgoDataset(small_config(layers=["lane_centre.bike", "crosswalk_area"]), path),
        lambda path: AgentDataset(small_config(), path, chop=5, min_frame_future=1),
        lambda path: SceneDataset(path),
        lambda path: MtrDataset(path),
    ]
    prepare("--source", source, "--out", tmp_path / "out")
    batches, *rest = everything(source)
    with loader_of(makers[1](source)) as loader:
        stream = iter(loader)
        next(stream)
        state, following = loader.state_dict(), next(stream)
    shutil.rmtree(download)
    shutil.rmtree(own_cache)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    before = files_in(moved)

    got, *got_rest = everything(moved)
    for one, wanted in zip(got, batches):
        assert_same(one, wanted)
    assert got_rest == rest
    with loader_of(pickle.loads(pickle.dumps(makers[1](moved)))) as loader:
        loader.load_state_dict(state)
        assert_same(next(iter(loader)), following)
    assert files_in(moved) == before


def write_mask(zarr, threshold, reach):
    folder = zarr / f"agents_mask/{threshold}"
    folder.mkdir(parents=True)
    array = {"zarr_format": 2, "shape": reach.shape, "chunks": reach.shape, "dtype": "<u4", "order": "C"}
    (folder / ".zarray").write_text(json.dumps({**array, "compressor": None, "filters": None}))
    (folder / "0.0").write_bytes(reach.astype("<u4").tobytes())


def test_lyfts_stored_masks_go_with_it_and_an_absent_map_is_named(town, agent_rows, tmp_path):
    zarr = shutil.copytree(town / ZARR, tmp_path / "alone/a.zarr")
    reach = np.zeros((agent_rows, 2))
    reach[[5, 70, agent_rows - 1]] = 10, 1
    write_mask(zarr, 0.25, reach)
    boxes = small_config(map_type="box_debug", filter_agents_threshold=0.25)
    assert "no data folder is named" in prepare("--source", zarr, "--out", tmp_path / "out", fails=True)
    (tmp_path / "boxes.yaml").write_text(json.dumps(boxes))
    prepare("--source", zarr, "--out", tmp_path / "out", "--config", tmp_path / "boxes.yaml")
    wanted = AgentDataset(boxes, zarr).sample_info()
    assert len(wanted["track_id"]) == 3
    assert_same(AgentDataset(boxes, tmp_path / "out").sample_info(), wanted)
    with pytest.raises(ValueError, match="prepared without a map"):
        AgentDataset(small_config(), tmp_path / "out")
    with pytest.raises(ValueError, match="marks no tracks"):
        AgentDataset(boxes, tmp_path / "out", tracks="all")


def test_the_real_lyft_data_keeps_its_satellite_image_and_its_mask(shared, tmp_path):
    prepare("--data", shared / "data/lyft", "--source", "scenes/sample.zarr", "--out", tmp_path / "out")
    for make, case in (EgoDataset, "satellite"), (AgentDataset, "standard"):
        config = shared / f"cases/{case}.yaml"
        original = make(config, "scenes/sample.zarr", shared / "data/lyft")
        assert_same(first_batch(make(config, tmp_path / "out")), first_batch(original))


def test_the_first_own_logs_can_be_prepared(tmp_path):
    zipfile.ZipFile(HERE / "logs-v1.zip").extractall(tmp_path / "logs")
    prepare("--source", tmp_path / "logs", "--out", tmp_path / "out")
    for config in small_config(), small_config(layers=["lane_centre.unknown"]):
        logs, out = (AgentDataset(config, tmp_path / name, tracks="all") for name in ("logs", "out"))
        assert_same(first_batch(out), first_batch(logs))


def test_scores_and_submissions_know_what_the_split_lacked(tmp_path):
    config = small_config({"future_num_frames": 80})
    scenarios, _ = waymo_case(1, 3, joint=False, awkward=False)
    shards = [write_tfrecord(tmp_path / f"val/v.tfrecord-0000{n}-of-00003", scenarios[n]) for n in range(3)]
    prepare("--source", tmp_path / "val", "--out", tmp_path / "whole")
    original = perfect(AgentDataset(config, tmp_path / "val"))
    original.write(tmp_path / "original.tgz", **ABOUT)
    scores = original.score()
    shards[2].unlink()
    prepare("--source", tmp_path / "val", "--out", tmp_path / "short", "--skip-broken")
    write_tfrecord(shards[2], scenarios[2], b"\xff")
    assert "left out: 1" in prepare("--source", tmp_path / "val", "--out", tmp_path / "broken", "--skip-broken")
    shutil.rmtree(tmp_path / "val")

    predictions = perfect(AgentDataset(config, tmp_path / "whole"))
    predictions.write(tmp_path / "prepared.tgz", **ABOUT)
    np.testing.assert_equal(dict(predictions.score()), dict(scores))
    assert unpacked(tmp_path / "prepared.tgz") == unpacked(tmp_path / "original.tgz")
    for name, fault in ("short", "lacks 1 of the .*shards"), ("broken", "skip_broken left out 1"):
        with pytest.raises(ValueError, match=fault):
            perfect(AgentDataset(config, tmp_path / name)).write(tmp_path / "s.tgz", **ABOUT)
    (line,) = AgentDataset(config, tmp_path / "broken").skipped()
    assert line.startswith(f"{tmp_path}/broken: v.tfrecord-00002-of-00003: record 1: ")


def test_a_file_that_is_missing_cut_or_blank_is_named_when_the_dataset_opens(prepared):
    for name, sound in files_in(prepared).items():
        for content in None, sound[: len(sound) // 2], bytes(len(sound)):
            (prepared / name).unlink() if content is None else (prepared / name).write_bytes(content)
            with pytest.raises(RuntimeError, match=f"{name}: the prepared dataset is damaged or half-copied"):
                AgentDataset(small_config(), prepared)
        (prepared / name).write_bytes(sound)


def test_a_changed_byte_is_named_when_it_is_read_and_can_be_mended(prepared, tmp_path):
    sound = files_in(prepared)
    name = max((name for name in sound if "scenes/agent_yaw" in str(sound[name])), key=lambda name: len(sound[name]))
    (prepared / name).write_bytes(bytes([sound[name][0] ^ 1]) + sound[name][1:])
    fault = f"{name}: the prepared dataset is damaged"
    with pytest.raises(RuntimeError, match=fault):
        list(loader_of(EgoDataset(small_config(), prepared)))
    assert fault in prepare("--source", prepared, fails=True)
    assert fault in prepare("--source", prepared, "--out", tmp_path / "copy", fails=True)
    assert files_in(prepared).keys() == sound.keys()

    (prepared / name).unlink()
    prepare("--source", tmp_path / "data", "--out", prepared)
    prepare("--source", prepared)
    prepare("--source", prepared, "--out", tmp_path / "copy")
    assert files_in(prepared) == files_in(tmp_path / "copy") == sound


def test_it_is_the_same_from_any_copy_and_takes_what_the_cache_has(tmp_path, own_cache):
    size = write_heavy_shards(tmp_path / "data", 3)
    assert bytes_read_by(lambda: prepare("--source", tmp_path / "data", "--out", tmp_path / "first")) < 1.1 * size
    assert not list(own_cache.glob("*/v2-*"))
    (tmp_path / "elsewhere").mkdir()
    copy = (tmp_path / "data").rename(tmp_path / "elsewhere/data")
    prepare("--source", copy)
    assert bytes_read_by(lambda: prepare("--source", copy, "--out", tmp_path / "second")) < 0.1 * size
    assert files_in(tmp_path / "first") == files_in(tmp_path / "second")


def age_files(prepared):
    for part in (prepared / "parts").iterdir():
        os.utime(part, (time.time() - 31 * 86400,) * 2)


def test_it_grows_by_a_shard_while_a_job_reads_it(prepared, tmp_path):
    running = EgoDataset(small_config(), prepared)
    inodes = {part: part.stat().st_ino for part in (prepared / "parts").iterdir()}
    age_files(prepared)
    for shard, scenes in (3, 7), (6, 8):
        write_shards(tmp_path / "data", [shard])
        assert f"{scenes} scenes" in prepare("--source", tmp_path / "data", "--out", prepared)
    assert all_of(prepared) == all_of(tmp_path / "data")
    for shard in 3, 6:  # A refusal must not take the first version's files for its own.
        (tmp_path / f"data/0000{shard}.tfrecord").unlink()
    prepare("--source", tmp_path / "data", "--out", prepared, fails=True)
    assert inodes == {part: part.stat().st_ino for part in inodes}
    assert sum(len(batch["yaw"]) for batch in loader_of(running)) == 6 * 12

    age_files(prepared)
    write_shards(tmp_path / "data", [3, 6, 9])
    prepare("--source", tmp_path / "data", "--out", prepared)
    # Only the two indexes of the previous version stay.
    assert len(os.listdir(prepared / "parts")) == len(json.loads((prepared / MANIFEST).read_text())["files"]) + 2


@pytest.mark.parametrize("name", ["data", "out"])
def test_python_workers_get_the_version_that_their_trainer_has_open(prepared, tmp_path, name):
    running = EgoDataset(small_config(), tmp_path / name).map(dict)
    saved = pickle.dumps(running)
    write_shards(tmp_path / "data", [3])
    prepare("--source", tmp_path / "data", "--out", prepared)
    assert_same(first_batch(running), first_batch(running.dataset))
    for use in (lambda dataset: dataset[0]), first_batch:
        with pytest.raises(ValueError, match="the data has changed"):
            use(pickle.loads(saved))


def test_other_scenes_with_the_same_ids_replace_nothing(tmp_path):
    def logs(folder, *seeds):
        (tmp_path / folder).mkdir()
        return write_logs(
            tmp_path / folder / "logs", *(replace(random_scene(s), id=str(i)) for i, s in enumerate(seeds))
        )

    prepare("--source", logs("val", 1), "--out", tmp_path / "out")
    before = files_in(tmp_path / "out")
    prepare("--source", logs("train", 2, 3), "--out", tmp_path / "other")
    for source in tmp_path / "train/logs", tmp_path / "other":
        assert "has data that this source lacks" in prepare("--source", source, "--out", tmp_path / "out", fails=True)
        assert files_in(tmp_path / "out") == before
    assert "2 scenes" in prepare("--source", logs("grown", 1, 4), "--out", tmp_path / "out")


def test_a_damaged_manifest_does_not_cost_the_parts(prepared, tmp_path):
    manifest, wanted = (prepared / MANIFEST).read_text(), all_of(prepared)
    (prepared / MANIFEST).write_text(manifest[:99])
    write_shards(tmp_path / "other", [7])
    prepare("--source", tmp_path / "other", "--out", prepared)
    (prepared / MANIFEST).write_text(manifest)
    assert all_of(prepared) == wanted


def test_nothing_is_overwritten(prepared, tmp_path):
    data, before = tmp_path / "data", files_in(prepared)
    write_shards(tmp_path / "other", [7])
    assert "which is another source" in prepare("--source", tmp_path / "other", "--out", prepared, fails=True)
    (data / "00001.tfrecord").unlink()
    write_shards(data, [8])
    assert "has data that this source lacks" in prepare("--source", data, "--out", prepared, fails=True)
    assert files_in(prepared) == before
    assert "holds other files" in prepare("--source", data, "--out", tmp_path / "other", fails=True)
    shards = write_shards(tmp_path / "download/parts", [0])
    assert "such as parts/00000" in prepare("--source", shards[0].parent, "--out", tmp_path / "download", fails=True)
    new = tmp_path / "new"
    assert "this is the cache" in prepare("--source", data, "--out", new, fails=True, RASTERFEED_CACHE=f"{new}/")
    assert "this is a file" in prepare("--source", data, "--out", prepared / MANIFEST, fails=True)
    for source, out in (data, data / "new"), (prepared, prepared):
        assert "lies within the source" in prepare("--source", source, "--out", out, fails=True)


def test_later_versions_are_refused_and_other_revisions_and_new_keys_are_not(prepared):
    def open_with(**changes):
        (prepared / MANIFEST).write_text(json.dumps({**manifest, **changes}))
        return prepare("--source", prepared, "--config", "waymo", fails="version" in changes)

    manifest = json.loads((prepared / MANIFEST).read_text())
    assert "has format version 2, and this rasterfeed reads 1; upgrade" in open_with(version=2)
    assert "the importer has changed since" in open_with(revision=1)
    assert "has changed" not in open_with(revision=99, new_key=[1])


@pytest.fixture
def first_version(tmp_path):
    """The first release with prepared datasets wrote these. Never write them again."""
    zipfile.ZipFile(HERE / "prepared-v1.zip").extractall(tmp_path / "v1")
    return tmp_path / "v1"


def test_datasets_of_version_1_open(first_version):
    waymo = AgentDataset(small_config(layers=["road_edge.boundary", "red_light"]), first_version / "waymo")
    assert "7ab916bfcf7e7692" in DataLoader(waymo, seed=0).state_dict()["order"]
    assert [waymo.scenario_id(scene) for scene in range(6)] == [f"scenario-{n}" for n in (0, 4, 5, 6, 7, 8)]
    sample = waymo.get_frame(2, 4, 31)
    assert sample["centroid"].tolist() == [400_518.4, -300_005.792] and sample["image"][-2].any()
    tables = SceneTables.of(waymo)
    assert [len(tables.map(scene)) for scene in range(6)] == [1, 2, 3, 1, 2, 3]
    assert tables.kind == "waymo" and tables.signals(5)["state"][:3].tolist() == ["green", "red", "yellow"]
    assert len(first_batch(MtrDataset(first_version / "waymo"))["obj_trajs"]) == 3

    lyft = AgentDataset(small_config(map_type="box_debug", filter_agents_threshold=0.25), first_version / "lyft")
    assert lyft.sample_info()["frame_index"].tolist() == [1, 2] and lyft[1]["centroid"].tolist() == [2, -2]


def test_what_is_written_today_has_the_layout_of_version_1(prepared, first_version):
    def layout_of(dataset):
        """Every column's shape, also where an index says that its parts have the column."""
        manifest = json.loads((dataset / MANIFEST).read_text())
        layout = {(key, type(value)) for key, value in manifest.items()}
        for name, listed in manifest["files"].items():
            content = (dataset / "parts" / name).read_bytes()
            assert listed == {"bytes": len(content), "digest": content[:-9:-1].hex()}
            is_index = name in manifest["stores"].values()
            for column, ((row_bytes, is_offsets, rows), *_) in read_pack(content).items():
                layout.add((is_index, column, row_bytes, is_offsets))
                if column.endswith("_column"):
                    layout |= {(column, *row) for row in struct.iter_unpack("<48sII", rows)}
        return manifest["version"], layout

    (version, today), (_, first) = layout_of(prepared), layout_of(first_version / "waymo")
    assert version == 1 and len(first) > 150 and not first - today
