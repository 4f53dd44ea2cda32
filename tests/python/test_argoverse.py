import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from scenario_files import (
    START_NS,
    argoverse_futures,
    argoverse_rows,
    assert_futures,
    images_by,
    parquet,
    pyarrow,
    write_argoverse,
)
from support import assert_same, small_config

import rasterfeed
from rasterfeed import AgentDataset, EgoDataset

CONFIG = small_config({"future_num_frames": 60})
CATEGORIES = {"focal": {3}, "scored": {2, 3}, "all": {0, 1, 2, 3}}


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("argoverse") / "my val {0} é"
    write_argoverse(folder, 0)
    write_argoverse(folder, 1, argoverse_rows(1)[::-1])
    write_argoverse(folder, 2, argoverse_rows(2, frames=5))  # As in the test split.
    (folder / "README.txt").write_text("stray")
    return folder


@pytest.mark.parametrize("tracks", CATEGORIES)
def test_targets_equal_the_tables(split, tracks):
    assert_futures(AgentDataset(CONFIG, split, tracks=tracks), argoverse_futures(split, CATEGORIES[tracks]))


def test_real_targets_equal_the_tables_and_both_renderers_agree(shared):
    split = shared / "data/av2"
    for tracks, categories in CATEGORIES.items():
        assert_futures(AgentDataset(CONFIG, split, tracks=tracks), argoverse_futures(split, categories))
    dataset = AgentDataset(shared / "cases/standard.yaml", split, tracks="focal")
    np.testing.assert_array_equal(images_by("gl", dataset), images_by("cpu", dataset))


def test_a_sample_has_lyfts_keys_its_classes_size_and_its_own_map(split, agents):
    dataset = AgentDataset(small_config(), split)
    focal, bus = dataset[0], dataset[1]
    assert {key: np.shape(value) for key, value in bus.items()} == {k: np.shape(v) for k, v in agents[0].items()}
    assert bus["frame_index"] == 4 and bus["timestamp"] == pytest.approx(START_NS + 400_000_000, abs=100, rel=0)
    assert bus["extent"].tolist() == pytest.approx([12, 2.8, 3.2]) and bus["yaw"] == pytest.approx(0.28)
    assert bytes(bus["host_id"]).rstrip(b"\0") == b"austin"
    assert dataset.sample_info()["agent_class"][:2].tolist() == [3, 6]
    for sample in focal, dataset.get_frame(2, 4, 17):
        assert (sample["image"][-3:, 16, 12] * 255).round().tolist() == [17, 17, 31]


def test_the_recording_vehicle_is_a_track_and_the_ego(split):
    ego = EgoDataset(CONFIG, split)
    assert len(ego) == 12 + 12 + 5
    assert ego.original_track_id(0, -1) == ego.original_track_id(0, 53) == "AV"
    np.testing.assert_array_equal(ego[4]["centroid"], ego.get_frame(0, 4, 53)["centroid"])


def test_one_scenarios_folder_is_a_dataset_and_the_folder_of_splits_is_not(split):
    assert AgentDataset(CONFIG, split / "scenario-1").scenario_id(0) == "scenario-1"
    with pytest.raises(ValueError, match=re.escape(f"such as '{split}'")):
        AgentDataset(CONFIG, split.parent)


def test_a_map_may_lack_crossings_and_a_boundary_may_be_one_point(tmp_path):
    file = write_argoverse(tmp_path, 0)[1]
    archive = json.loads(file.read_text())
    del archive["pedestrian_crossings"], archive["lane_segments"]["1"]["left_lane_boundary"][1]
    file.write_text(json.dumps(archive))
    image = AgentDataset(small_config(map_type="semantic_debug", layers=["lane_area", "crosswalk"]), tmp_path)[0][
        "image"
    ]
    assert image[0].sum() > 30 and image[1].sum() == 0


@pytest.mark.parametrize("encoding", ["categories", "string views"])
def test_columns_that_were_saved_again_in_another_encoding_give_the_same_samples(split, tmp_path, encoding):
    file = write_argoverse(tmp_path, 0)[0]
    table = parquet.read_table(file)
    for place, column in enumerate(table.schema):
        values = table[place].to_pylist()
        if encoding == "categories" and column.name in ("track_id", "object_type", "city", "object_category"):
            # As in pandas, the categories are sorted, and one is not used.
            categories = sorted({*values, values[0] * 9})
            codes = pyarrow.array(map(categories.index, values), "int8")
            table = table.set_column(place, column.name, pyarrow.DictionaryArray.from_arrays(codes, categories))
        elif encoding == "string views" and column.type == "string":
            table = table.set_column(place, column.name, pyarrow.array(values, pyarrow.string_view()))
    parquet.write_table(table, file, row_group_size=7)
    assert parquet.read_schema(file).field("track_id").type != "string"
    again, original = (AgentDataset(CONFIG, path, tracks="all") for path in (tmp_path, split / "scenario-0"))
    assert len(again) == len(original) == 4
    for index in range(4):
        assert_same(again[index], original[index])


def test_a_lane_whose_boundaries_are_opposed_is_turned_with_a_warning(split, tmp_path, capfd):
    file = write_argoverse(tmp_path, 0)[1]
    archive = json.loads(file.read_text())
    archive["lane_segments"]["1"]["left_lane_boundary"].reverse()
    file.write_text(json.dumps(archive))
    assert_same(AgentDataset(CONFIG, tmp_path)[0], AgentDataset(CONFIG, split)[0])
    assert f"turned round: 1. The first is {file.parent}: lanes[0]" in capfd.readouterr().err


def test_broken_scenarios_stop_the_import_or_are_listed_until_they_are_repaired(tmp_path):
    def with_rows(change):
        return lambda seed: write_argoverse(tmp_path, seed, change(argoverse_rows(seed)))

    def with_first(**values):
        return with_rows(lambda rows: [{**rows[0], **values}, *rows[1:]])

    def with_file(which, change):
        def write(seed):
            file = write_argoverse(tmp_path, seed)[which]
            file.write_bytes(change(file.read_bytes()))

        return write

    faults = [
        ("scenario_10.parquet: it is cut", with_file(0, lambda content: content[:-9])),
        ("it is cut or not JSON", with_file(1, lambda content: content[:-9])),
        ("it is cut or not JSON", with_file(1, lambda content: b"[" * 100_000)),
        ("drivable_areas '2' must have area_boundary", with_file(1, lambda c: c.replace(b"area_boundary", b"a"))),
        (
            "lane_segments '1' must have",
            with_file(1, lambda content: content.replace(b'"x": ', b'"x": null, "w": ', 1)),
        ),
        ("lanes[0] has the point (nan", with_file(1, lambda content: content.replace(b'"x": ', b'"x": NaN, "w": ', 1))),
        ("0 files named log_map_archive_*.json", lambda seed: write_argoverse(tmp_path, seed)[1].unlink()),
        ("track '17' has the position (nan", with_first(position_x=np.nan)),
        ("the column heading is double with 1 nulls", with_first(heading=None)),
        ("timestep runs from 0 to 99", with_first(timestep=99)),
        ("same track_id and timestep", with_first(timestep=1)),
        ("object_type has 'zeppelin'", with_first(object_type="zeppelin")),
        ("the column city is missing", with_rows(lambda rows: [{k: r[k] for k in r if k != "city"} for r in rows])),
        ("no row is observed", with_rows(lambda rows: [{**row, "observed": False} for row in rows])),
    ]
    write_argoverse(tmp_path, 0)
    for seed, (_, write) in enumerate(faults, 10):
        write(seed)
    with pytest.raises(ValueError, match="scenario-10: scenario_10.parquet: it is cut .* skip_broken"):
        AgentDataset(CONFIG, tmp_path)
    dataset = AgentDataset(CONFIG, tmp_path, skip_broken=True)
    assert len(dataset) == 2 and len(dataset.skipped()) == len(faults)
    for seed, ((fault, _), line) in enumerate(zip(faults, dataset.skipped()), 10):
        assert line.startswith(f"{tmp_path}/scenario-{seed}: ") and fault in line
    with pytest.raises(ValueError, match="scenario-10"):
        AgentDataset(CONFIG, tmp_path)
    write_argoverse(tmp_path, 10)
    assert len(AgentDataset(CONFIG, tmp_path, skip_broken=True)) == 4


def test_the_program_finds_a_python_or_names_the_fix(tmp_path):
    write_argoverse(tmp_path / "val", 77)  # No other test has imported this one.
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    (tmp_path / "lacking").mkdir()
    (tmp_path / "lacking/pyarrow.py").write_text("raise ImportError('absent')")
    (tmp_path / "numpy.py").write_text("raise ImportError('the working folder is on the path')")

    def prepare(**variables):
        command = [Path(rasterfeed.__file__).parent / "bin/rasterfeed", "prepare", "--config", "config.yaml"]
        environment = {"RASTERFEED_CACHE": os.environ["RASTERFEED_CACHE"], "PATH": str(tmp_path), **variables}
        command += ["--source", "val", "--skip-broken"]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        return result.returncode, result.stdout + result.stderr

    for variables, fix in [
        ({}, "python3 is not found"),
        ({"RASTERFEED_PYTHON": shutil.which("false")}, "exited with status 1; name a Python"),
        ({"RASTERFEED_PYTHON": sys.executable, "PYTHONPATH": "lacking"}, "pip install pyarrow numpy"),
    ]:
        status, output = prepare(**variables)
        assert status == 1 and fix in output
    for variables in {"RASTERFEED_PYTHON": sys.executable}, {}:  # Once it is imported, no Python is needed.
        status, output = prepare(**variables)
        assert status == 0 and "with 2 samples" in output
