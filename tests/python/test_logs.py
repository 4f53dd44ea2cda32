import gc
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset
from rasterfeed.logs import Lane, Scene, Shape, Track, Writer

FRAMES = 14
PATH = np.stack([np.arange(FRAMES) * 1.5, np.zeros(FRAMES)], axis=1)
CAR = Track("car é", "car", PATH, np.zeros(FRAMES), (4.5, 2, 1.5))
WALKER = Track(
    7, "pedestrian", PATH + (6, 8), np.ones(FRAMES), np.ones((FRAMES, 3)), np.arange(FRAMES) != 12, "context"
)
LANE = Lane([(-20, 2), (100, 2)], [(-20, -2), (100, -2)], ["green"] * 11 + ["red"] * 3)
CROSSING = Shape("crosswalk", [(25, -5), (29, -5), (29, 5), (25, 5)])
DRIVE = Scene("drive", np.arange(FRAMES) * 10**8, [CAR, WALKER], [LANE], [CROSSING], ego="car é", host="van 1")
SCENES = [DRIVE, replace(DRIVE, id=2, present_frame=3), replace(DRIVE, id="bare", lanes=[], shapes=[], present_frame=3)]


def write(path, scenes=SCENES):
    with Writer(path) as writer:
        for scene in scenes:
            writer.add(scene)
    return path


def test_logs_that_are_written_again_are_never_mixed_with_the_old_ones(tmp_path):
    def first_x(loader):
        return float(next(iter(loader))["centroid"][0, 0])

    path, launcher = write(tmp_path / "logs"), tmp_path / "launcher"
    server = subprocess.Popen([sys.executable, "-m", "rasterfeed", "serve", "--workers", "1", "--launcher", launcher])
    try:
        old = AgentDataset(small_config(), path)
        attached = DataLoader(old, 5, launcher=launcher)
        assert first_x(attached) == 15
        shutil.rmtree(path)
        write(path, [replace(scene, tracks=[replace(CAR, positions=PATH + 5000), WALKER]) for scene in SCENES])
        assert first_x(DataLoader(AgentDataset(small_config(), path), 5, launcher=launcher)) == 5015
        with pytest.raises(ValueError, match="the data has changed while it was in use"):
            first_x(DataLoader(old, num_workers=1))
    finally:
        server.terminate()
        server.wait()


def test_scenes_come_back_as_samples(tmp_path):
    dataset = AgentDataset(small_config(), write(tmp_path / "logs"))
    info = dataset.sample_info()
    assert list(zip(info["scene_index"], info["frame_index"])) == [(0, 10), (0, 11), (0, 12), (1, 3), (2, 3)]
    assert [dataset.scenario_id(scene) for scene in range(3)] == ["drive", "2", "bare"]
    assert dataset.original_track_id(0, dataset[0]["track_id"]) == "car é"
    assert dataset[0]["target_positions"][:, 0].tolist() == [1.5, 3, 4.5, 0, 0]
    assert dataset.get_frame(0, 10, 7)["target_availabilities"].tolist() == [1, 0, 1, 0, 0]
    assert len(EgoDataset(small_config(), tmp_path / "logs")) == 3 * FRAMES

    green, red, on_the_same_map, bare = (dataset[index]["image"][-3:] for index in (0, 1, 3, 4))
    assert (green[:, 14, 5] > 0.6).tolist() == [0, 1, 0] and (red[:, 14, 5] > 0.6).tolist() == [1, 0, 0]
    assert on_the_same_map[:, 16, 12].max() < 0.2 and bare.min() == 1


def test_a_lane_whose_boundaries_are_opposed_is_turned_with_one_warning(tmp_path):
    lanes = [replace(LANE, right=LANE.right[::-1]), replace(LANE, left=LANE.left[::-1])]
    with pytest.warns(UserWarning, match=r"scene 0: the boundaries of lanes\[0\] run against each other") as warned:
        write(tmp_path / "opposed", [replace(DRIVE, id=i, lanes=[lane]) for i, lane in enumerate(lanes)])
    assert len(warned) == 1
    opposed = AgentDataset(small_config(), tmp_path / "opposed")
    sound = AgentDataset(small_config(), write(tmp_path / "sound"))
    for index in 0, 3:
        np.testing.assert_array_equal(opposed[index]["image"], sound[0]["image"])


def test_logs_of_format_version_1_still_open(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / "logs-v1.zip").extractall(tmp_path / "old")
    old, new = (
        AgentDataset(small_config(), path, tracks="all") for path in (tmp_path / "old", write(tmp_path / "new"))
    )
    assert len(old) == len(new) == 8 and old.scenario_id(2) == "bare" and old.original_track_id(0, -1) == "car é"
    for index in range(len(old)):
        assert_same(old[index], new[index])


def test_a_wrong_scene_is_refused_by_its_field_and_the_writer_goes_on(tmp_path):
    def with_car(**changes):
        return {"tracks": [replace(CAR, **changes)]}

    faults = [
        ({"id": "drive"}, "an earlier scene has this id"),
        ({"id": "x" * 256}, "id has 256 bytes"),
        ({"timestamps": np.arange(FRAMES) / 10}, "timestamps is float64 of shape (14,), and must be whole nanoseconds"),
        ({"timestamps": np.zeros(FRAMES, int)}, "timestamps must rise"),
        ({"present_frame": FRAMES}, "present_frame is 14"),
        ({"ego": "nobody"}, "ego is 'nobody'"),
        ({"host": "h" * 71}, "host has 71 bytes"),
        ({"tracks": [CAR, CAR]}, "two tracks have the id 'car é'"),
        ({"tracks": CAR}, "tracks must be a list of Track"),
        (with_car(id=1.5), "tracks[0].id is 1.5"),
        (with_car(positions=PATH.T), "positions is float64 of shape (2, 14)"),
        (with_car(positions=[[1, 2], [3]]), "positions is"),
        (with_car(positions=PATH * np.nan), "has the position (nan, nan)"),
        (with_car(extent=(4, -2, 1)), "has the extent (4, -2, 1)"),
        (with_car(valid=np.arange(FRAMES)), "valid is int64"),
        (with_car(agent_class="lorry"), "agent_class is 'lorry'"),
        (with_car(role="hero"), "role is 'hero'"),
        ({"lanes": [replace(LANE, right=[(0, 0)])]}, "lanes[0] has 1 points"),
        ({"lanes": [replace(LANE, right=[(0, 0), (1e7, 0)])]}, "lanes[0] is 10000000 m long"),
        ({"lanes": [replace(LANE, lights=["blue"] * FRAMES)]}, "a light of lanes[0] is 'blue'"),
        ({"lanes": [replace(LANE, lights=["red"])]}, "lanes[0].lights is"),
        ({"shapes": [replace(CROSSING, lights=LANE.lights)]}, "crosswalk with lights"),
        ({"shapes": [Shape("driveway", np.arange(10_000).reshape(-1, 2))]}, "shapes[0] has 5000 points"),
    ]
    with Writer(tmp_path / "logs") as writer:
        writer.add(DRIVE)
        for changes, fault in faults:
            with pytest.raises(ValueError, match=f"logs: scene .*{re.escape(fault)}"):
                writer.add(replace(DRIVE, **{"id": "next", **changes}))
        unknown = np.where(WALKER.valid[:, None], PATH, np.nan)
        writer.add(replace(DRIVE, id="next", tracks=[replace(WALKER, positions=unknown, role="scored")], ego=None))
    dataset = AgentDataset(small_config(), tmp_path / "logs")
    assert dataset.sample_info()["scene_index"].tolist() == [0, 0, 0, 1] and dataset[3]["centroid"].tolist() == [15, 0]
    with pytest.raises(ValueError, match="scenario next names no recording vehicle"):
        EgoDataset(small_config(), tmp_path / "logs")


def test_the_folder_appears_whole_or_not_at_all_and_is_never_overwritten(tmp_path):
    with pytest.raises(KeyboardInterrupt), Writer(tmp_path / "logs") as writer:
        writer.add(DRIVE)
        assert not (tmp_path / "logs").exists()
        raise KeyboardInterrupt
    with pytest.raises(RuntimeError, match="closed, or has failed"):
        writer.close()
    with pytest.warns(UserWarning, match="was not written"):
        Writer(tmp_path / "logs").add(DRIVE)
        gc.collect()
    assert not os.listdir(tmp_path)

    late = Writer(tmp_path / "logs")
    late.add(DRIVE)
    write(tmp_path / "logs", [])
    with pytest.raises(FileExistsError):
        Writer(tmp_path / "logs")
    with pytest.raises(OSError, match="the logs are whole in") as refusal:
        late.close()
    assert len(AgentDataset(small_config(), tmp_path / "logs")) == 0
    assert len(AgentDataset(small_config(), re.search("whole in (.*),", str(refusal.value))[1])) == 3


def test_logs_are_only_read_and_may_be_replaced_or_moved(tmp_path):
    files = sorted(write(tmp_path / "logs").rglob("*"))
    assert len(AgentDataset(small_config(), tmp_path / "logs")) == 5
    assert sorted((tmp_path / "logs").rglob("*")) == files
    (tmp_path / "logs").rename(tmp_path / "moved")
    assert len(AgentDataset(small_config(), write(tmp_path / "logs", SCENES[:1]))) == 3
    assert len(AgentDataset(small_config(), tmp_path / "moved")) == 5


def test_logs_of_a_later_version_or_with_damage_are_refused_and_kept(tmp_path):
    later = shutil.copytree(write(tmp_path / "logs"), tmp_path / "later")
    (later / "rasterfeed-logs.json").write_text('{"format": "rasterfeed logs", "version": 3}')
    with pytest.raises(ValueError, match="format version 3.*upgrade"):
        AgentDataset(small_config(), later)
    column = tmp_path / "logs/scenes/agent_yaw"
    sound = column.read_bytes()
    for damaged in sound[:8], b"\1" + sound[1:]:
        column.write_bytes(damaged)
        with pytest.raises(RuntimeError, match="agent_yaw: the logs are damaged .*; restore their folder"):
            AgentDataset(small_config(), tmp_path / "logs")[0]
    column.write_bytes(sound)
    assert AgentDataset(small_config(), tmp_path / "logs")[0]["yaw"] == 0
