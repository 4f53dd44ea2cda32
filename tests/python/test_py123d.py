"""py123d takes seconds to load, so these tests share one import, and the last ones call the reader in this process."""

import shutil

import numpy as np
import pytest
from support import run_python, small_config

from rasterfeed import EgoDataset
from rasterfeed.data import PERCEPTION_LABELS
from rasterfeed.importers._channel import Failure, Kind
from rasterfeed.tables import SceneTables

pytest.importorskip("py123d")
from py123d.api.scene.arrow.arrow_scene_api import ArrowSceneAPI  # noqa: E402
from py123d_logs import FRAMES, MIDDLE_AHEAD, ORIGIN, RADIUS, SPEED, START_US, write_log, write_map  # noqa: E402

from rasterfeed.importers import _py123d  # noqa: E402

NAMES = ["a vegas", "b boston", "c inferred", "d slow boxes", "e nuscenes"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """The logs of several datasets, moved into one folder. Those whose names start with x are broken."""
    root = tmp_path_factory.mktemp("py123d")
    write_map(root, "nuplan", "vegas")
    write_map(root, "nuplan", "boston", speed_limit=9)
    write_map(root, "nuscenes", "seaport")
    split = write_log(root, "nuplan_val", NAMES[0], "vegas").parent
    write_log(root, "nuplan_val", NAMES[1], "boston")
    write_log(root, "nuplan_val", NAMES[2], "vegas", infers=True)
    write_log(root, "nuplan_val", NAMES[3], "vegas", boxes_every=2)
    write_log(root, "nuscenes_val", NAMES[4], "seaport", step_us=500_000, infers=True).rename(split / NAMES[4])
    (split / NAMES[0] / "camera.pcam_f0.arrow").write_bytes(b"never read")
    for name, file, keep in ("x1", "box_detections_se3", 0.5), ("x2", "ego_state_se3", 0), ("x3", "sync", 0.5):
        path = shutil.copytree(split / NAMES[0], split / name) / f"{file}.arrow"
        content = path.read_bytes()
        path.unlink()
        if keep:
            path.write_bytes(content[: int(keep * len(content))])
    return split


@pytest.fixture(scope="module")
def tables(split):
    run_python("-m", "rasterfeed", "prepare", "--source", split, "--skip-broken")  # One pass stores everything.
    return SceneTables(split, skip_broken=True)


def states_of(tables, scene, track):
    states = tables.states(scene)
    rows = states["track"] == tables.tracks(scene)["id"].tolist().index(track)
    return {key: values[rows] for key, values in states.items()}


@pytest.mark.parametrize("scene", [0, 4])
def test_every_state_equals_that_of_py123ds_own_api(split, tables, scene):
    log, states, ids = ArrowSceneAPI(split / NAMES[scene]), tables.states(scene), tables.tracks(scene)["id"]
    assert (tables.kind, tables.ids) == ("py123d", NAMES)
    assert tables.frames(scene)["timestamp"].tolist() == [one.time_ns for one in log.get_all_iteration_timestamps()]
    for frame in range(FRAMES):
        boxes = {one.attributes.track_token: one for one in log.get_box_detections_se3_at_iteration(frame)}
        boxes["ego"] = log.get_ego_state_se3_at_iteration(frame)
        (rows,) = (states["frame"] == frame).nonzero()
        assert sorted(ids[states["track"][rows]]) == sorted(boxes)
        for row in rows:
            box = boxes[ids[states["track"][row]]].bounding_box_se3
            assert [*states["position"][row], states["z"][row]] == box.center_se3.point_3d.array.tolist()
            want = box.center_se3.yaw, box.length, box.width, box.height
            assert (states["yaw"][row], *states["extent"][row]) == pytest.approx(want, abs=1e-6)


def test_the_ego_is_the_middle_of_its_box_and_moves_as_that_point_does(tables):
    ego = states_of(tables, 0, "ego")
    assert (ego["position"][0] - ORIGIN).tolist() == pytest.approx([MIDDLE_AHEAD, 0])
    assert ego["velocity"][0].tolist() == pytest.approx([SPEED, MIDDLE_AHEAD * SPEED / RADIUS])
    np.testing.assert_allclose(ego["velocity"][1:-1], (ego["position"][2:] - ego["position"][:-2]) / 0.2, atol=1e-4)


def test_velocities_that_py123d_took_from_the_next_frame_are_unknown_but_recorded(tables):
    assert states_of(tables, 0, "a1")["velocity"][0].tolist() == [3.25, 0]
    assert np.isnan(states_of(tables, 0, "b2")["velocity"]).all()
    for scene in 2, 4:
        states, recorded = tables.states(scene), tables.raw_states(scene)
        assert np.isnan(states["velocity"]).all() and len(recorded["frame"]) == len(states["frame"])
        assert np.isfinite(recorded["velocity"]).all()


def test_a_track_keeps_its_first_class_and_only_road_users_are_scored(tables):
    for scene, classes in (0, ["car", "car", "unknown", "cyclist"]), (4, ["car", "bus", "unknown", "pedestrian"]):
        tracks = tables.tracks(scene)
        assert tracks["id"].tolist() == ["ego", "a1", "c3", "b2"] and tracks["role"].tolist() == [1, 1, 0, 1]
        assert [PERCEPTION_LABELS[one].lower().split("_")[-1] for one in tracks["agent_class"]] == classes
    assert states_of(tables, 0, "b2")["frame"].tolist() == [5, 6, 7, 8, 10, 11, 12, 13, 14]
    assert tables.tracks(4)["type"][1] == "vehicle_bus_rigid"


def test_a_frame_without_a_record_of_boxes_is_left_out(tables):
    assert tables.frames(3)["timestamp"].tolist() == [1000 * (START_US + 200_000 * i) for i in range(FRAMES // 2)]


def test_each_log_lies_on_its_citys_map_with_its_lights(tables):
    features = {feature.id: feature for feature in tables.map(0)}
    assert (features["1"].speed_limit, features["2"].speed_limit, tables.map(1)[0].speed_limit) == (12.5, None, 9)
    assert features["2"].linked("successor") == ["3", "4"] and features["2"].linked("left_neighbour") == ["1"]
    assert [features[lane].in_junction for lane in "1234"] == [False, False, True, True]
    assert features["1"].left[:, :2].tolist() == (ORIGIN + [[-20, 6], [30, 6]]).tolist()
    assert np.isnan(features["1"].left[:, 2]).all()
    assert features["road_line 1"].type == "broken_white" and features["stop_zone 1"].linked("controlled") == ["2"]
    signals = tables.signals(0)
    assert signals["state"].tolist() == ["red"] * 6 + ["green"] * 12 and set(signals["feature"]) == {"3"}
    assert tables.scenes(0, 2)["host"].tolist() == ["vegas", "boston"]


def test_a_polygon_that_spans_the_town_is_stored_whole_and_drawn_with_its_hole(split, tables):
    (town,) = (feature for feature in tables.map(4) if feature.kind == "drivable_area")
    assert len(town.outline) > 8000 and len(town.holes) == 1
    config = small_config(map_type="semantic_debug", layers=["drivable_area"])
    (image,) = EgoDataset(config, split, skip_broken=True)[tables.scenes(0, 4)["frames"].sum()]["image"]
    assert image[4:7, 18:24].max() == 0 and image[10:].min() == 1 and image[:, 28:].min() == 1


def test_the_egos_route_is_that_of_nuplans_roadblocks_and_not_the_driven_one(split, tables):
    config = small_config(map_type="semantic_debug", layers=["drivable_area", "route"], raster_size=[96, 48])
    (image,) = EgoDataset(config, split, skip_broken=True)[0]["goal_image"]
    ahead, turning_off, straight_on = image[24, 24 + 10], image[24 + 12, 24 + 45], image[24, 24 + 55]
    assert (ahead, turning_off, straight_on) == (1, 1, 0)


def test_a_table_that_is_cut_or_missing_makes_its_log_broken(split, tables):
    faults = [
        "x1: box_detections_se3.arrow is missing or cut",
        "x2: ego_state_se3.arrow is missing",
        "x3: sync.arrow is",
    ]
    skipped = EgoDataset(small_config(), split, skip_broken=True).skipped()
    assert len(skipped) == 3 and all(fault in line for fault, line in zip(faults, skipped))


def test_a_missing_map_and_interpolated_boxes_are_refused(split, tmp_path):
    for log in NAMES[0], NAMES[4]:
        with pytest.raises(Failure, match="its map is missing; put it at maps/nu"):
            list(_py123d.Reader([]).read(str(split / log), True))
    with pytest.raises(Failure, match="would leak the future"):
        list(_py123d.Reader([]).read(str(write_log(tmp_path, "nuscenes-interpolated_val", "log", "seaport")), True))


def test_a_log_with_more_states_than_a_scene_may_have_is_cut(split, monkeypatch):
    monkeypatch.setattr(_py123d, "_MOST_STATES", 30)
    reader = _py123d.Reader([str(path) for path in split.parents[1].glob("maps/*/*")])
    scenarios = [body for kind, body in reader.read(str(split / NAMES[0]), True) if kind == Kind.SCENARIO]
    assert [body[8:17] for body in scenarios] == [b"a vegas/0", b"a vegas/1", b"a vegas/2"]
