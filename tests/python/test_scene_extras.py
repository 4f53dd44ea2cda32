"""The parts of the scene spec that serve recipes: recorded values, the choice of subjects, and sources' labels."""

import numpy as np
import pytest
from scenario_files import place_of, waymo_scenario, write_argoverse, write_tfrecord
from scene_support import RAGGED, open_scenes
from support import ZARR
from test_scenarionet import save, scenario

from rasterfeed import SceneDataset
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.random import UniformRandomGenerator
from rasterfeed.tables import SceneTables

NAMES = SceneDataset.names
LABELS = [
    "scenario_id",
    "host",
    "dataset_name",
    "map_origin",
    "track_names",
    "track_types",
    "categories",
    "of_interest",
]
WHOLE = {"count": None, "radius": None, "order": "source", "resample": None, "points": None}


def test_recorded_values_are_the_files_own_even_between_key_frames(tmp_path):
    one = scenario(0, dataset="nuscenes", current_time_index=3, ts=np.arange(10) / 10 + [0, 0.02] * 5)
    one["metadata"]["ts"][1] = 0.1
    ego = one["tracks"]["ego"]["state"]
    ego["length"], ego["width"] = ego["width"], ego["length"]
    ring = np.array([(0, 0), (0, 9), (9, 9), (9, 0), (0, 0)], float)
    one["map_features"] = {
        f"boundary_{i}": {"type": "ROAD_LINE_SOLID_SINGLE_WHITE", "polyline": piece}
        for i, piece in enumerate([ring[:2], ring[2:]])
    }
    path = save(tmp_path / "sd_0.pkl", one)
    spec = {
        **{"subjects": "scene", "frame": "world", "time": {"past": 0.3, "future": 0.6}},
        **{"agents": {"count": None, "order": "source"}, "map": {**WHOLE, "kinds": ["road_line"]}},
        "extra_keys": ["past_sizes", "future_sizes", "past_z", "future_z"],
    }
    recorded, corrected = SceneDataset(path, {**spec, "recorded": True})[0], SceneDataset(path, spec)[0]

    def whole(name):
        return np.concatenate([recorded[f"past_{name}"], recorded[f"future_{name}"]], int(name != "times"))

    for row, track in enumerate(one["tracks"].values()):
        state = track["state"]
        assert (np.dstack([whole("positions"), whole("z")])[row] == state["position"]).all()
        assert (whole("velocities")[row] == state["velocity"]).all() and (whole("valid")[row] == state["valid"]).all()
        assert (whole("sizes")[row, :, :2] == np.hstack([state["length"], state["width"]])).all()
    np.testing.assert_allclose(whole("times"), one["metadata"]["ts"] - 0.32, atol=1e-6)
    assert (recorded["map_points"] == ring).all() and recorded["map_point_counts"].tolist() == [2, 3]
    assert {NAMES["map_types"][number] for number in recorded["map_types"]} == {"solid_white"}
    assert len(corrected["map_points"]) == 0 and corrected["past_sizes"][0, -1, 0] == 4


def test_recorded_values_cannot_be_perturbed_or_stand_beside_another_format(tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    perturbation = AckermanPerturbation(UniformRandomGenerator([1, 0, 0], [2, 0, 0]), 1)
    with pytest.raises(ValueError, match="scene.recorded shows the file's own states"):
        SceneDataset(path, {"subjects": "ego", "recorded": True}, perturbation=perturbation)[0]
    with pytest.raises(ValueError, match="scene.recorded"):
        SceneDataset(path, {"scene": {"recorded": True}, "sample_params": {"inputs": ["scene", "mtr"]}})


def test_labels_equal_the_tables(source):
    dataset = open_scenes(source, {**RAGGED, "extra_keys": [*LABELS, "map_has_stop_sign"]})
    sample, tables = dataset[len(dataset) - 1], SceneTables.of(dataset)
    tracks, features = tables.tracks(sample["scene_index"]), tables.map(sample["scene_index"])
    assert sample["scenario_id"] == tables.ids[sample["scene_index"]] and sample["dataset_name"] == ""
    assert np.isnan(sample["map_origin"]).all() and sample["host"] == tables.scenes(sample["scene_index"])["host"][0]
    is_track = sample["track_ids"] >= 0
    rows = [tracks["track_id"].tolist().index(one) for one in sample["track_ids"][is_track]]
    columns = {"track_names": "id", "track_types": "type", "categories": "category", "of_interest": "of_interest"}
    assert rows and all(sample[key][is_track].tolist() == tracks[name][rows].tolist() for key, name in columns.items())
    signs = {feature.id for feature in features if feature.kind == "stop_sign"}
    assert sample["map_has_stop_sign"].tolist() == [
        bool(signs & set(features[place].linked("control"))) for place in sample["map_features"]
    ]


def test_a_spec_may_ask_for_only_some_keys(source):
    whole = open_scenes(source)[0]
    few = open_scenes(source, {"usual_keys": False, "extra_keys": ["future_valid", "map_lights"]})
    assert {key for key in few[0] if few.roles[key] != "identity"} == {"future_valid", "map_lights"}
    np.testing.assert_equal(few[0], {key: whole[key] for key in {*few[0], "future_valid", "map_lights", "track_id"}})


def test_scenarionets_labels(tmp_path):
    summary = {"b": {"moving_distance": 2.5, "valid_length": 4, "track_length": 10}}
    one = scenario(0, dataset="é" * 40, map_center=[1, 2], tracks_to_predict=None, object_summary=summary)
    one["map_features"]["8"] = {"type": "LANE_FREEWAY", "polyline": np.eye(2)}
    save(tmp_path / "sd_0.pkl", scenario(1))
    save(tmp_path / "sd_1.pkl", one)
    spec = {"subjects": "scene", "map": WHOLE, "extra_keys": [*LABELS, "track_summaries", "map_has_stop_sign"]}
    other, sample = SceneDataset(tmp_path, {**spec, "agents": {"order": "source", "count": 4}})
    assert (other["dataset_name"], sample["dataset_name"]) == ("made up", "é" * 32)
    assert sample["track_names"].tolist() == ["ego", "b", "c", ""] and sample["categories"].tolist() == [-1] * 4
    np.testing.assert_equal(sample["map_origin"], [1, 2, np.nan])
    np.testing.assert_equal(sample["track_summaries"][:2], [[np.nan, np.nan], [2.5, 0.4]])
    assert sample["map_has_stop_sign"].tolist() == [True, False]


def subjects(path, select, **spec):
    dataset = SceneDataset(path, {"select": select, **spec})
    info = dataset.sample_info()
    return list(zip(info["frame_index"].tolist(), info["track_id"].tolist()))


def test_subjects_are_chosen_by_class_role_and_future(tmp_path):
    write_argoverse(tmp_path / "val", 0)
    waymo = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    assert subjects(tmp_path / "val", {"classes": ["bus", "tram"]}) == [(4, 31)]
    assert subjects([tmp_path / "val", waymo], {"prefer_focal": True}) == [(4, 17), (4, 17), (4, 31)]
    # Track 31 has a gap after frame 5, and its last state in frame 9.
    assert subjects(waymo, {"seen_after": 0.5}) == [(4, 17), (4, 31)]
    assert subjects(waymo, {"seen_after": 0.6}) == [(4, 17)]


def test_lyfts_subjects_are_chosen_by_their_future_too(town):
    found = SceneDataset(ZARR, {"select": {"seen_after": 3}}, town).sample_info()
    wanted = SceneDataset(ZARR, None, town, min_frame_future=30).sample_info()
    assert found["track_id"].size and all((found[key] == wanted[key]).all() for key in wanted)


@pytest.mark.parametrize("kind", ["scored", "ego"])
def test_the_present_comes_earlier_in_a_short_scene_but_not_in_a_test_split(tmp_path, kind):
    whole = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    withheld = write_tfrecord(tmp_path / "b.tfrecord", waymo_scenario(0, valid_frames=5))

    def frames(path, present, future):
        found = subjects(path, {"whole_future": True}, subjects=kind, time={"present": present, "future": future})
        return {frame for frame, _ in found}

    assert [frames(whole, 3, future) for future in (0.8, 0.9, 1.1, 1.2)] == [{3}, {2}, {0}, set()]
    assert frames(whole, 50, 0.3) == {8} and frames(withheld, 3, 8) == {3} and frames(withheld, 5, 8) == set()
    sample = SceneDataset(whole, {"select": {"whole_future": True}, "time": {"present": 50, "future": 0.3}})[0]
    np.testing.assert_allclose(sample["centroid"], place_of(0, 0, 8))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"select": {"class": ["car"]}}, "classes, prefer_focal"),
        ({"select": {"classes": ["lorry"]}}, "lorry"),
        ({"select": {"seen_after": -1}}, "seen_after"),
        ({"select": {"whole_future": True}}, "give scene.time.present"),
        ({"subjects": "scene", "select": {"classes": ["car"]}}, "has no subject"),
        ({"subjects": "ego", "select": {"seen_after": 1}}, "no agents"),
    ],
)
def test_a_bad_choice_of_subjects_is_named(tmp_path, spec, message):
    with pytest.raises(ValueError, match=message):
        SceneDataset(tmp_path, spec)
