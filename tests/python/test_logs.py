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
from rasterfeed.logs import Lane, Scene, Shape, Signal, Track, Writer
from rasterfeed.tables import SceneTables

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
    with pytest.raises(ValueError, match="scenario next names no ego"):
        EgoDataset(small_config(), tmp_path / "logs")


def test_the_folder_appears_whole_or_not_at_all_and_is_never_overwritten(tmp_path):
    writer = Writer(tmp_path / "logs")
    with pytest.warns(UserWarning, match="was not written") as warned, pytest.raises(KeyboardInterrupt), writer:
        writer.add(DRIVE)
        raise KeyboardInterrupt
    with pytest.raises(RuntimeError, match="closed, or has failed"):
        writer.close()
    assert not (tmp_path / "logs").exists()
    assert len(SceneTables(re.search("whole in (.*),", str(warned[0].message))[1])) == 1
    Writer(tmp_path / "empty")
    assert len(os.listdir(tmp_path)) == 1

    late = Writer(tmp_path / "logs")
    late.add(DRIVE)
    write(tmp_path / "logs", [])
    with pytest.raises(FileExistsError):
        Writer(tmp_path / "logs")
    with pytest.raises(OSError, match="the logs are whole in") as refusal:
        late.close()
    assert len(AgentDataset(small_config(), tmp_path / "logs")) == 0
    assert len(AgentDataset(small_config(), re.search("whole in (.*),", str(refusal.value))[1])) == 3
    shutil.rmtree(tmp_path / "logs")
    late.close()
    assert len(AgentDataset(small_config(), tmp_path / "logs")) == 3


def test_a_writer_that_is_never_closed_keeps_its_scenes(tmp_path):
    script = """if True:
        import multiprocessing, os, sys
        from rasterfeed.logs import Scene, Writer

        def start(name, scenes, fails=False):
            kept.append(Writer(os.path.join(sys.argv[1], name, "logs")))
            for number in range(scenes):
                kept[-1].add(Scene(number, [0, 10**8], []))
            assert not fails

        kept = []
        start("collected", 1)
        kept.clear()
        start("ended", 2)
        if os.fork() == 0:
            sys.exit()
        os.wait()
        kept[0].add(Scene("after the fork", [0, 10**8], []))
        for arguments in ("worker", 4), ("failed worker", 5, True):
            worker = multiprocessing.get_context("fork").Process(target=start, args=arguments)
            worker.start()
            worker.join()
        assert len(sys.argv) == 2
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "sound"], check=True, capture_output=True)
    crash = subprocess.run([sys.executable, "-c", script, tmp_path / "crash", "now"], capture_output=True, text=True)
    assert "the 3 scenes before it are whole in" in crash.stderr
    for run, name, scenes, is_named in [
        ("sound", "collected", 1, True),
        ("sound", "ended", 3, True),
        ("sound", "worker", 4, True),
        ("sound", "failed worker", 5, False),
        ("crash", "ended", 3, False),
    ]:
        (folder,) = (tmp_path / run / name).iterdir()
        assert (len(SceneTables(folder)), folder.name == "logs") == (scenes, is_named)


def hidden(values, *places):
    """A masked array with nonsense under its mask."""
    array = np.ma.array(values, copy=True)
    for place in places:
        array[place] = "blue" if array.dtype.kind == "U" else 77
        array[place] = np.ma.masked
    return array


@pytest.mark.parametrize("form", [lambda array: array, list, np.ma.MaskedArray.tolist], ids=["array", "rows", "None"])
def test_masked_values_give_the_logs_that_leaving_them_out_gives(tmp_path, form):
    def write_all(name, track, **more):
        write(tmp_path / name, [replace(DRIVE, tracks=[track], **more)])
        return {file.relative_to(tmp_path / name): file.read_bytes() for file in (tmp_path / name).glob("*/[!m]*")}

    frames, points, speeds = np.arange(FRAMES), np.c_[PATH, np.ones(FRAMES)], np.ones((FRAMES, 2))
    line, states = np.array([(-20, 2, 0.0), (0, 9, 0), (100, 2, 0)]), np.array(LANE.lights)
    masked = write_all(
        "masked",
        replace(
            CAR,
            positions=form(hidden(points, (1, 0), (5, 2))),
            yaws=form(hidden(CAR.yaws, 2)),
            extent=form(hidden(np.tile(CAR.extent, (FRAMES, 1)), (3, 1))),
            valid=form(hidden(frames >= 0, 4)),
            velocities=form(hidden(speeds, 6)),
            attributes={"mass": np.ma.masked, "b": 1, "a": 2},
            state_attributes={"gear": form(hidden(frames, 1))},
        ),
        lanes=[
            Lane(
                form(hidden(line, (1, 0), (2, 2))),
                LANE.right,
                id="a",
                speed_limit=np.ma.masked,
                successors=form(hidden([5, 6], 1)),
            )
        ],
        signals=[Signal("a", form(hidden(states, 7)), form(hidden([1.0, 2, 3], 2)))],
    )
    points[5, 2] = speeds[6] = line[2, 2] = np.nan
    plain = write_all(
        "plain",
        replace(
            CAR,
            positions=points,
            valid=(frames < 1) | (frames > 4),
            velocities=speeds,
            attributes={"a": 2, "b": 1},
            state_attributes={"gear": frames},
        ),
        lanes=[Lane(line[[0, 2]], LANE.right, id="a", successors=[5])],
        signals=[Signal("a", np.where(frames == 7, "unknown", states), (1, 2))],
    )
    assert len(plain) > 30 and [name for name in plain if masked[name] != plain[name]] == []
    with pytest.raises(ValueError, match="timestamps has a masked or missing value"):
        write(tmp_path / "timeless", [replace(DRIVE, timestamps=form(hidden(DRIVE.timestamps, 3)))])


def test_a_masked_attribute_is_not_known(tmp_path):
    car = replace(CAR, state_attributes={"gear": hidden(np.arange(FRAMES), 9)})
    cfg = {**small_config(), "sample_params": {"attributes": {"state": {"gear": "int64"}}}}
    sample = AgentDataset(cfg, write(tmp_path / "logs", [replace(DRIVE, tracks=[car])]))[0]
    assert sample["history_gear"].tolist() == [10, -1, 8]


@pytest.mark.parametrize("hertz", [1, 10, 100, 1000])
def test_other_units_are_refused_by_name_and_honest_data_is_not(tmp_path, hertz):
    def scene(name, yaws, path, tick=10**9 // hertz, start=0):
        return Scene(name, start + np.arange(len(yaws)) * tick, [Track(1, "car", path, yaws, (4, 2, 1.5))])

    seconds = np.arange(20 * hertz) / hertz
    angles, level = seconds / 2, np.ones_like(seconds)
    circle = np.c_[20 * np.sin(angles), -20 * np.cos(angles)]
    circle += np.random.default_rng(0).normal(0, 0.02, circle.shape)
    north, parked = np.c_[0 * seconds, 9 * seconds], 0 * circle
    refused = [
        ("degrees", scene(0, np.degrees(angles), circle)),
        ("degrees", scene(0, (np.degrees(angles) + 180) % 360 - 180, circle)),
        ("degrees", scene(0, (90 - np.degrees(angles)) % 360, circle)),
        ("degrees", scene(0, 89.7 * level, north)),
        ("degrees", scene(0, -135.5 * level, parked)),
        ("(milli|)seconds", scene(0, angles, circle, tick=1000 // hertz, start=17 * 10**11)),
        ("(micro|milli)seconds", scene(0, angles, circle, tick=10**6 // hertz)),
    ]
    with Writer(tmp_path / "logs") as writer:
        for unit, wrong in refused:
            with pytest.raises(ValueError, match=f"(like|were) {unit}"):
                writer.add(wrong)
        for turns in 0, 1, 9, -30:
            writer.add(scene(turns, angles + 2 * np.pi * turns, circle, start=17 * 10**17))
            writer.add(scene(f"reversing {turns}", angles + np.pi * (2 * turns + 1), circle))
        writer.add(scene("spinning", seconds, parked))
        for path in parked, north:  # Some of these yaws are round numbers, or fit the path as degrees.
            tracks = [Track(n, "car", path[:20], np.full(20, n), (4, 2, 1)) for n in range(400)]
            writer.add(Scene(f"crowd {path.any()}", np.arange(20) * 10**9 // hertz, tracks))
    assert len(SceneTables(tmp_path / "logs")) == 11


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
