"""What the importers keep beyond the picture, as `rasterfeed.tables` reads it back."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scenario_files import argoverse_rows, waymo_scenario, write_argoverse, write_tfrecord
from store_support import read_pack
from support import ZARR, small_config

from rasterfeed import AgentDataset
from rasterfeed.tables import SceneTables


def stores_in(cache):
    return sorted(path.name.rpartition("-")[2] for path in Path(cache).glob("*-parts/v2-r*"))


def test_a_samples_agent_is_a_row_of_the_tables(source):
    dataset = AgentDataset(small_config(), *source)
    tables = SceneTables.of(dataset)
    for sample in dataset[0], dataset[-1]:
        scene, frame = sample["scene_index"], sample["frame_index"]
        tracks, states = tables.tracks(scene), tables.states(scene)
        (track,) = np.flatnonzero(tracks["track_id"] == sample["track_id"])
        (row,) = np.flatnonzero((states["track"] == track) & (states["frame"] == frame))
        assert (states["position"][row] == sample["centroid"]).all() and (
            states["extent"][row] == sample["extent"]
        ).all()
        assert tracks["id"][track] == dataset.original_track_id(scene, sample["track_id"])
        assert tables.ids[scene] == dataset.scenario_id(scene)
        assert tables.frames(scene)["timestamp"][frame] == sample["timestamp"]
    for method in tables.scenes, tables.frames, tables.tracks, tables.states, tables.raw_states, tables.signals:
        both, first, second, neither = method(0, 2), method(0), method(1), method(1, 1)
        for key, column in both.items():
            np.testing.assert_array_equal(column, np.concatenate([first[key], neither[key], second[key]]), key)
    with pytest.raises(IndexError, match="there is no scene"):
        tables.map(len(tables))
    with pytest.raises(IndexError, match="no range"):
        tables.states(1, 0)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(tables)


def test_the_towns_lanes_lead_into_their_successors_and_its_agents_have_their_velocities(town):
    tables = SceneTables(town / ZARR)
    features = {feature.id: feature for feature in tables.map(0)}
    lanes = [feature for feature in features.values() if feature.kind == "lane"]
    for lane in lanes:
        assert lane.linked("successor") and (lane.speed_limit is None) == lane.in_junction
        for successor in lane.linked("successor"):
            assert np.linalg.norm(features[successor].left[0] - lane.left[-1]) < 0.3
        for neighbour in lane.linked("left_neighbour"):
            assert lane.left_marking == "broken_white" and features[neighbour].linked("right_neighbour") == [lane.id]
    lit = next(lane for lane in lanes if lane.linked("control"))
    *faces, light = (features[name] for name in lit.linked("control"))
    assert [face.shows for face in faces] == ["red", "yellow", "green"] and light.kind == "traffic_light"
    signals = tables.signals(0)
    assert {"lit", "dark"} <= set(signals["state"]) and {features[name].kind for name in signals["feature"]} == {
        "signal_face"
    }

    states = tables.states(0)
    rows = states["track"] == states["track"][np.linalg.norm(states["velocity"], axis=1).argmax()]
    travelled = states["position"][rows][-1] - states["position"][rows][0]
    np.testing.assert_allclose(states["velocity"][rows][1:].sum(0) / 10, travelled, atol=0.05 * np.abs(travelled).max())


def rich_waymo(seed):
    scenario = waymo_scenario(seed)
    scenario.objects_of_interest.append(31)
    scenario.tracks_to_predict.reverse()
    scenario.tracks_to_predict[0].difficulty = 2
    state = scenario.tracks[0].states[3]
    state.center_z, state.velocity_x, state.width = 1 / 3, 15, -2
    lane = scenario.map_features[0].lane
    lane.type, lane.speed_limit_mph, lane.polyline[0].z = 3, 25, 0.1
    lane.exit_lanes.extend([6, 99])
    lane.left_neighbors.add(feature_id=6, self_start_index=1, self_end_index=7, neighbor_end_index=4)
    lane.right_boundaries.add(lane_end_index=9, boundary_feature_id=7, boundary_type=8)
    scenario.map_features.add(id=7, road_edge={"type": 2, "polyline": [{"x": 1}, {"x": 2}]})
    scenario.map_features.add(id=6, lane={"polyline": [{"x": 3}]})
    scenario.map_features.add(id=8, stop_sign={"lane": [5], "position": {"x": 4, "z": 2}})
    for state in 1, 0, 7:
        scenario.dynamic_map_states.add(lane_states=[{"lane": 5, "state": state, "stop_point": {"y": 2}}])
    return scenario


def test_tables_take_one_path_and_say_what_they_hold(town):
    tables = SceneTables(town / ZARR, data_root=None)
    assert repr(tables) == f"<SceneTables of {len(tables)} lyft scenes>"
    with pytest.raises(TypeError, match="path is a list; give one source's path"):
        SceneTables([town / ZARR])


def test_waymo_keeps_what_is_not_drawn(tmp_path):
    tables = SceneTables(write_tfrecord(tmp_path / "a.tfrecord", rich_waymo(0)))
    lane, edge, short, sign = tables.map(0)
    assert (lane.type, lane.speed_limit, lane.right_marking) == ("bike", 25 * 0.44704, "passing_yellow")
    assert lane.line.shape == (220, 3) and lane.line[0, 2] == 0.1 and lane.linked("successor") == ["6", "99"]
    assert lane.links[2:] == (
        ("left_neighbour", "6", 1, 7, 0, 4, "unknown"),
        ("right_boundary", "7", 0, 9, -1, -1, "passing_yellow"),
    )
    assert (edge.type, short.line.tolist(), sign.line.tolist()) == ("median", [[3, 0, 0]], [[4, 0, 2]])
    tracks, states, raw, signals = tables.tracks(0), tables.states(0), tables.raw_states(0), tables.signals(0)
    assert tracks["predict_order"].tolist() == [1, -1, 0, -1, -1] and tracks["difficulty"][2] == 2
    assert tracks["of_interest"].tolist() == [False, False, True, False, False] and tracks["type"][4] == "TYPE_OTHER"
    (row,) = np.flatnonzero((states["track"] == 0) & (states["frame"] == 3))
    assert (states["z"][row], states["velocity"][row, 0], states["extent"][row, 1]) == (1 / 3, 15, 2)
    assert raw["extent"][raw["valid"]].tolist() == [[4, -2, 1.5]] and len(raw["valid"]) == 1 + 60 - len(states["z"])
    assert signals["state"].tolist() == ["red_arrow", "unknown", "flashing_red"]
    assert signals["stop_point"][0].tolist() == [0, 2, 0] and set(signals["feature"]) == {"5"}


def test_details_are_built_only_on_need_and_are_the_same_whenever_that_is(tmp_path, monkeypatch):
    def stored(cache):
        return {path.name: path.read_bytes() for path in cache.glob("*/v2-r*")}

    broken = rich_waymo(1)
    broken.current_time_index = 99
    path = write_tfrecord(tmp_path / "a.tfrecord", rich_waymo(0), broken, rich_waymo(2), rich_waymo(0))
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "later"))
    tables = SceneTables.of(AgentDataset(small_config(), path, skip_broken=True))
    tables.states(0, 3, details=False), tables.tracks(0, details=False)
    assert stores_in(tmp_path / "later") == ["scenes"]
    assert tables.map(0)[0].line[0, 0] == tables.map(2)[0].line[0, 0] != tables.map(1)[0].line[0, 0]
    assert stores_in(tmp_path / "later") == ["details", "scenes"]
    (details,) = (tmp_path / "later").glob("*-parts/*-details")
    ((row_bytes, _, heads),) = read_pack(details.read_bytes())["features/grid_head"]
    assert len(heads) == 2 * row_bytes

    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "at once"))
    sample = AgentDataset(small_config(layers=["lane_centre.bike"]), path, skip_broken=True)[0]
    assert sample["image"][-1].any() and stored(tmp_path / "at once") == stored(tmp_path / "later")


def test_damaged_details_are_built_again_and_changed_data_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / "cache"))
    path = write_tfrecord(tmp_path / "a.tfrecord", rich_waymo(0))
    config = small_config(layers=["lane_centre.bike"])
    image, z = AgentDataset(config, path)[0]["image"], SceneTables(path).states(0)["z"]
    (details,) = (tmp_path / "cache").glob("*-parts/*-details")
    for name in "details/agent_z", "features/feature":
        ((_, _, rows),) = read_pack(details.read_bytes())[name]
        details.write_bytes(details.read_bytes().replace(rows, b"\xff" * 8 + rows[8:]))
        assert (SceneTables(path).states(0)["z"] == z).all() and (AgentDataset(config, path)[0]["image"] == image).all()
    tables = SceneTables(path)
    os.replace(write_tfrecord(tmp_path / "b.tfrecord", rich_waymo(1)), path)
    with pytest.raises(ValueError, match="the data has changed"):
        tables.map(0)


def test_argoverse_keeps_a_boundary_of_one_point_a_boundary_that_it_turns_and_a_crosswalks_edges(tmp_path):
    file = write_argoverse(tmp_path, 0)[1]
    archive = json.loads(file.read_text())
    left, right = (archive["lane_segments"]["1"][f"{side}_lane_boundary"] for side in ("left", "right"))
    archive["lane_segments"] = {
        "1": {"left_lane_boundary": left[:1], "right_lane_boundary": right},
        "4": {"left_lane_boundary": left, "right_lane_boundary": right[::-1]},
    }
    west, east = archive["pedestrian_crossings"]["3"].values()
    archive["pedestrian_crossings"]["5"] = {"edge1": [*east, {**east[1], "y": east[1]["y"] + 1}], "edge2": west}
    file.write_text(json.dumps(archive))
    tables = SceneTables(tmp_path)
    dead_end, turned, _, *crossings = tables.map(0)
    assert (len(dead_end.left), len(dead_end.right)) == (1, 2)
    assert turned.right[0, 0] == right[0]["x"] and tables.raw_map(0)[1].right[0, 0] == right[1]["x"]
    assert [(one.left[0, 0], len(one.left), len(one.right)) for one in crossings] == [
        (west[0]["x"], 2, n) for n in (2, 3)
    ]


def test_argoverse_keeps_what_is_not_drawn_and_does_without_what_is_absent(tmp_path):
    pytest.importorskip("pyarrow")
    rows = [{**row, "velocity_x": row["timestep"] / 2, "velocity_y": 1.0} for row in argoverse_rows(0)][::-1]
    file = write_argoverse(tmp_path, 0, rows)[1]
    archive = json.loads(file.read_text())
    lane = archive["lane_segments"]["1"]
    lane.update(lane_type="BUS", left_lane_mark_type="DASH_SOLID_YELLOW", is_intersection=True, successors=[1, 40])
    lane.update(left_neighbor_id=41, right_neighbor_id=None, centerline=lane["left_lane_boundary"], predecessors="?")
    lane["right_lane_boundary"][0]["z"] = 22.5
    file.write_text(json.dumps(archive))
    write_argoverse(tmp_path, 1)
    tables = SceneTables(tmp_path)
    lane, area, crossing = tables.map(0)
    assert (lane.id, lane.type, lane.left_marking, lane.in_junction) == ("1", "bus", "broken_solid_yellow", True)
    assert [link[:2] for link in lane.links] == [("successor", "1"), ("successor", "40"), ("left_neighbour", "41")]
    assert lane.right[0, 2] == 22.5 and (lane.line[:, :2] == lane.left[:, :2]).all() and len(crossing.outline) == 4
    states, tracks = tables.states(0), tables.tracks(0)
    assert (states["velocity"][:, 0] == states["frame"] / 2).all() and np.isnan(states["z"]).all()
    assert tracks["category"].tolist() == [0, 0, 2, 1, 3] and tracks["type"][0] == "riderless_bicycle"
    assert np.isnan(tables.states(1)["velocity"]).all() and tables.map(1)[0].type == "unknown"


def test_logs_of_version_1_give_their_drawn_shapes_as_features(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("logs-v1.zip")) as archive:
        archive.extractall(tmp_path)
    logs = next(tmp_path.rglob("rasterfeed-logs.json")).parent
    tables = SceneTables(logs)
    lane = next(feature for feature in tables.map(0) if feature.kind == "lane")
    assert lane.left.shape == lane.right.shape == (20, 3) and np.linalg.norm((lane.left - lane.right)[0, :2]) < 6
    assert np.isnan(tables.states(0)["velocity"]).all() and tables.attributes(0) == {}
    assert (tables.tracks(0)["agent_class"] >= 0).all()
    with pytest.raises(ValueError, match="version 1"):
        tables.signals(0)
