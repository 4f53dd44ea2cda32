"""The recipes against their references' golden files, and on generated data of every source."""

import dataclasses
import json
import pickle
import runpy
import shutil
import sys

import numpy as np
import pytest
from drives import Drive, as_scenarionet, as_waymo, write_drive
from scenario_files import argoverse_rows, waymo_scenario, write_argoverse, write_tfrecord
from streets import write_streets
from support import ZARR
from test_no_future import AGENT_ID, PRESENT, pair  # noqa: F401
from test_python_batches import import_geometric

from rasterfeed import DataLoader, recipes
from rasterfeed.evaluation import Predictions
from rasterfeed.logs import Shape

GOLDEN = {
    "qcnet": "av2",
    "forecast_mae": "av2",
    "smart": "waymo",
    **dict.fromkeys(["unitraj_wayformer", "unitraj_autobot"], "scenarionet/nuscenes-prediction"),
    **dict.fromkeys(["unitraj_wayformer-waymo", "unitraj_autobot-waymo"], "scenarionet/waymo"),
}
each_recipe = pytest.mark.parametrize("name", recipes.RECIPES)


def load(name, source, **settings):
    """Generated scenes are short, so UniTraj's samples are taken at their own present."""
    own = {"starting_frame": None} if name.startswith("unitraj") else {}
    return recipes.load(name, source[0], data_root=source[1] if source[1:] else None, **{**own, **settings})


def flat(sample, path=""):
    found = {}
    for key, value in sample.items():
        key = path + ("__".join(key) if isinstance(key, tuple) else key)
        found |= flat(value, key + "/") if isinstance(value, dict) else {key: np.asarray(value)}
    return found


def are_alike(a, b):
    return np.allclose(a, b, rtol=0, atol=1e-6) if a.dtype.kind == "f" else np.array_equal(a, b)


@pytest.mark.parametrize("case", GOLDEN)
def test_exact_samples_equal_the_references(shared, case):
    check = runpy.run_path(str(shared / "tools/check_models.py"))["main"]
    assert not check(case.split("-")[0], shared / "data" / GOLDEN[case], shared / f"golden/models/{case}.npz")


@pytest.mark.parametrize(
    ("case", "keys"),
    [
        (
            "qcnet",
            {"agent/position", "agent/target", "agent/world_from_agent"}
            | {f"map_{nodes}/{key}" for nodes in ("point", "polygon") for key in ("position", "height")},
        ),
        ("smart", {"agent/shape"}),
        ("unitraj_autobot-waymo", {"obj_trajs", "center_gt_trajs_src", "map_polylines", "map_polylines_center"}),
    ],
)
def test_the_default_differs_from_the_reference_only_in_the_listed_keys(shared, case, keys):
    default, exact = (
        recipes.load(case.split("-")[0], shared / "data" / GOLDEN[case], exact=one) for one in (False, True)
    )
    differing = set()
    for ours, theirs in zip(map(flat, default), map(flat, exact)):
        assert [(key, one.shape, one.dtype) for key, one in ours.items()] == [
            (key, one.shape, one.dtype) for key, one in theirs.items()
        ]
        differing |= {key for key in ours if not are_alike(ours[key], theirs[key])}
    assert differing == keys


@each_recipe
@pytest.mark.parametrize("exact", [False, True])
def test_every_source_gives_finite_samples_with_agents_and_a_map(source, name, exact):
    dataset = pickle.loads(pickle.dumps(load(name, source, exact=exact, split="train")))
    for index in 0, len(dataset) // 2:
        sample = flat(dataset[index])
        assert all(np.isfinite(value).all() for value in sample.values() if value.dtype.kind == "f")
        agents = next(sample[key] for key in ("agent/valid_mask", "obj_trajs_mask", "x_positions") if key in sample)
        assert agents.any()
    lines = next(
        key for key in ("map_point/magnitude", "pt_token/type", "map_polylines", "lane_positions") if key in sample
    )
    assert exact or sample[lines].any()


# The keys that hold the future, each with the number of steps at its start that are past.
TARGETS = {
    "qcnet": {f"agent/{key}": 50 for key in ("position", "velocity", "heading", "valid_mask", "predict_mask")}
    | {"agent/target": 0},
    "smart": {f"agent/{key}": 11 for key in ("position", "velocity", "heading", "valid_mask")},
    "forecast_mae": {"y": 0, "x_padding_mask": 50},
    "unitraj": dict.fromkeys(
        ["obj_trajs_future_state", "obj_trajs_future_mask", "kalman_difficulty", "trajectory_type"], 0
    )
    | dict.fromkeys(["center_gt_trajs", "center_gt_trajs_mask", "center_gt_final_valid_idx", "center_gt_trajs_src"], 0),
}


def inputs_at_present(name, source, exact):
    is_unitraj, is_lyft = name.startswith("unitraj"), len(source) > 1
    dataset = load(name, source, exact=exact, **({"split": "test", "only_train_on_ego": is_lyft} if is_unitraj else {}))
    info = dataset.sample_info()
    index = np.flatnonzero((info["frame_index"] == PRESENT) & np.isin(info["track_id"], [AGENT_ID, -1]))
    # Lyft's agents need ten frames of past to be selected, so this takes one that is not.
    sample = flat(dataset[index[0]] if len(index) else dataset.get_frame(0, PRESENT, AGENT_ID))
    # A track without a number of its own gets one after the highest, so ids are no input.
    targets = {**TARGETS["unitraj" if is_unitraj else name], "agent/track_ids": 0, "agent/id": 0}
    return {
        key: value[:, : targets[key]] if key in targets else value
        for key, value in sample.items()
        if targets.get(key) != 0
    }


@each_recipe
def test_no_default_input_depends_on_the_future(pair, name):  # noqa: F811
    kind, _, sources = pair
    np.testing.assert_equal(*(inputs_at_present(name, source, False) for source in sources))
    if kind == "nuscenes" and name != "qcnet":
        with pytest.raises(AssertionError):  # The references do leak, so this test can see a leak.
            np.testing.assert_equal(*(inputs_at_present(name, source, True) for source in sources))


def straight_drive(frames, tracks=3, origin=(500, -300), present=10):
    """Track t goes along x at 10 + t metres a second."""
    velocities = np.broadcast_to(np.c_[10.0 + np.arange(tracks), np.zeros(tracks)][:, None], (tracks, frames, 2)).copy()
    positions = np.add(origin, velocities.cumsum(1) / 10 + np.arange(tracks)[:, None, None] * (0, 1.5))
    everywhere = np.ones((tracks, frames))
    values = positions, 0 * everywhere, everywhere[..., None] * (4, 2, 1.5), everywhere > 0, velocities
    return Drive(np.arange(frames) / 10, *values, np.zeros((2, frames), int), present)


def futures_of(name, batch):
    """The true future as one mode, in the frame in which that model predicts."""
    if name == "qcnet":
        return batch["agent"]["target"][:, None, :, :2]
    if name == "smart":
        return batch["agent"]["position"][:, None, 11:, :2]
    return batch["y"][:, :1] if name == "forecast_mae" else batch["input_dict"]["center_gt_trajs"][:, None, :, :2]


@each_recipe
def test_batches_of_a_join_are_scored_to_the_millimetre_far_from_the_origin(torch, town, tmp_path, name):
    import_geometric()
    drive = straight_drive(91, origin=(664_400.3, 3_997_700.7))
    paths = [write_drive(kind, drive, tmp_path / kind, town)[0] for kind in ("waymo", "logs", "scenarionet")]
    dataset = load(name, [paths])
    predictions = Predictions(dataset, official=False)
    predictions.add(batch := dataset.collate_fn(list(dataset)), futures_of(name, batch))
    table = predictions.table()
    assert set(table["source"]) == {0, 1, 2} and table["min_ade"].max() < 1e-3


@pytest.mark.parametrize("name", ["qcnet", "forecast_mae", "unitraj_autobot"])
def test_torchs_wrappers_are_scored_as_joins_and_selections_are(torch, town, tmp_path, name):
    import_geometric()
    data, drives = torch.utils.data, [straight_drive(91, origin=(x, 0)) for x in (100, 900)]
    paths = [write_drive("logs", drive, tmp_path / str(n), town)[0] for n, drive in enumerate(drives)]
    joined = data.ConcatDataset([load(name, paths[:1]), data.Subset(load(name, paths[1:]), [-1])])
    dataset = data.Subset(joined, [len(joined) - 1, 0])
    predictions = Predictions(dataset)
    (batch,) = DataLoader(dataset, 2, num_workers=0)
    predictions.add(batch, futures_of(name, batch))
    for table in predictions.table(), pickle.loads(pickle.dumps(predictions)).table():
        assert set(zip(table["index"], table["source"])) == {(0, 1), (1, 0)} and table["min_ade"].max() < 1e-3
    assert predictions.score()["min_fde"] < 1e-3

    (batch,) = data.DataLoader(dataset, 2, collate_fn=joined.datasets[0].collate_fn)
    with pytest.raises(ValueError, match='lacks "source".*a list of paths'):
        Predictions(dataset).add(batch, futures_of(name, batch))
    with pytest.raises(ValueError, match="is a join; give one dataset the list"):
        Predictions(load(name, [paths]) + load(name, paths[:1]))
    with pytest.raises(ValueError, match="differ in their settings"):
        Predictions(load(name, paths[:1], exact=True) + load(name, paths[1:]))


def test_graph_batches_say_how_to_get_pytorch_geometric(torch, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("torch_geometric")]:
        monkeypatch.delitem(sys.modules, name)
    (tmp_path / "torch_geometric.py").write_text("raise AttributeError('no jit.script')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="need PyTorch Geometric.*no jit.script.*releases of the two"):
        recipes.QCNet().collate([])
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(ImportError, match="pip install torch_geometric"):
        recipes.Smart().collate([])


def test_the_loader_collates_as_the_model_expects_and_the_submission_is_written(torch, town, tmp_path):
    source = write_drive("argoverse", straight_drive(110, present=49), tmp_path / "data", town)
    dataset = load("forecast_mae", source)
    with DataLoader(dataset, 3, num_workers=1) as loader:
        (batch,) = loader
    assert (
        batch["x"].shape == (3, 1, 50, 2) and batch["origin"].shape == (3, 2) and batch["track_id"] == ["AV", "2", "3"]
    )
    assert batch["num_actors"].tolist() == [1] * 3 and batch["x_key_padding_mask"].dtype == torch.bool
    predictions = Predictions(dataset, joint=True)
    predictions.add(batch, futures_of("forecast_mae", batch))
    predictions.write(tmp_path / "submission.parquet")
    rows = pytest.importorskip("pyarrow.parquet").read_table(tmp_path / "submission.parquet").to_pylist()
    ends = {row["track_id"]: row["predicted_trajectory_x"][-1] for row in rows}
    assert ends == pytest.approx({"AV": 610, "2": 621, "3": 632}, abs=1e-3)


def test_forecast_mae_pads_a_batch_and_has_no_y_in_a_test_split(torch, tmp_path):
    write_argoverse(tmp_path, 0)
    write_argoverse(tmp_path, 1, [row for row in argoverse_rows(1) if row["track_id"] == "17"])
    dataset = recipes.load("forecast_mae", tmp_path, split="test", remove_outlier_actors=False)
    batch = dataset.collate_fn(list(dataset))
    assert dataset[0]["y"] is None and "y" not in batch and batch["num_actors"].tolist() == [4, 1]
    assert batch["x_padding_mask"][1, 1:].all() and not batch["x_positions"][1, 1:].any()
    assert batch["x_attr"][0].tolist() == [[0, 3, 0], [0, 1, 0], [4, 2, 0], [8, 0, 3]]


def test_qcnet_makes_no_step_of_a_lone_point_and_centres_a_crosswalk_between_its_edges(tmp_path):
    file = write_argoverse(tmp_path, 0)[1]
    archive = json.loads(file.read_text())
    lane, crossing = archive["lane_segments"]["1"], archive["pedestrian_crossings"]["3"]
    lane.update(centerline=[{**point, "y": point["y"] - 2} for point in lane["left_lane_boundary"]], successors=[1, 9])
    lane["left_lane_boundary"] = [{**lane["left_lane_boundary"][0], "z": 6.0}]
    crossing["edge2"].insert(1, {**crossing["edge2"][0], "y": crossing["edge2"][0]["y"] + 1})
    file.write_text(json.dumps(archive))
    sample = recipes.load("qcnet", tmp_path, split="test")[0]
    points, agents = sample["map_point"], sample["agent"]
    assert points["side"].tolist() == [1, 2, *(0, 1, 1, *[2] * 5), *(0, 0, 1, *[2] * 5)]
    assert points["magnitude"][5:10].tolist() == [2] * 5 and points["position"][1, 2] == 3
    np.testing.assert_allclose(sample["map_polygon"]["orientation"], [0, np.pi / 2, -np.pi / 2], atol=1e-6)
    assert sample["map_polygon", "to", "map_polygon"]["type"].tolist() == [2]
    assert agents["id"] == ["17", "AV", "31", "44", "52"] and agents["av_index"] == 1 and "target" not in agents
    assert agents["predict_mask"].sum(1).tolist() == [60, 60, 60, 0, 60]
    assert recipes.load("qcnet", tmp_path, exact=True)[0]["map_point"]["position"][1, 2] == 0


def test_smart_fills_gaps_and_has_one_far_piece_without_a_map(tmp_path):
    bare, edged = waymo_scenario(0), waymo_scenario(1)
    del bare.map_features[:]
    for frame, state in enumerate(bare.tracks[2].states):
        state.heading, state.width = (3, -2) if frame < 8 else (-3, 7)
    edged.map_features.add(id=6, road_edge={"polyline": edged.map_features[0].lane.polyline[:9]})
    path = write_tfrecord(tmp_path / "a.tfrecord", bare, edged)
    (exact, exact_edged), (default, default_edged) = (recipes.load("smart", path, exact=one) for one in (True, False))
    assert exact["map_save"]["traj_pos"].tolist() == [[[6e4] * 2] * 3] and exact["pt_token"]["num_nodes"] == 1
    assert np.flatnonzero(exact["agent"]["valid_mask"][2]).tolist() == [*range(9, 16)]
    np.testing.assert_allclose(exact["agent"]["heading"][2, 11:15], np.linspace(3, 2 * np.pi - 3, 4), atol=1e-6)
    assert (exact["agent"]["shape"][2, 1], default["agent"]["shape"][2, 1]) == pytest.approx((1.6, 2))
    assert (exact_edged["pt_token"]["type"][-1], default_edged["pt_token"]["type"][-1]) == (3, 4)


def test_smart_keeps_a_line_whose_points_are_far_apart(tmp_path):
    edge = Shape("road_edge", [(0, 5), (1, 5), (50.5, 5)])
    pieces = recipes.load("smart", write_streets(tmp_path / "logs", {"lanes": [], "shapes": [edge]}))[0]["map_save"]
    np.testing.assert_allclose(pieces["traj_pos"][..., 0], np.add.outer(range(0, 50, 5), [0, 2.5, 5]))


def test_smart_trains_on_the_agents_with_a_role_and_draws_the_rest(tmp_path):
    scenario = waymo_scenario(0)
    for number in range(20):
        scenario.tracks.add(id=100 + number, states=scenario.tracks[0].states)
    for state in scenario.tracks[-1].states:
        state.center_y += 200
    dataset = recipes.load("smart", write_tfrecord(tmp_path / "a.tfrecord", scenario), split="train", train_max_num=8)
    np.random.seed(0)
    masks = np.array([dataset[0]["agent"]["train_mask"] for _ in range(40)])
    assert (masks.sum(1) == 8).all() and masks[:, :3].all() and masks[:, 3:-1].any(0).all() and not masks[:, -1].any()
    assert not dataset[0]["agent"]["valid_mask"][-1].any()


def unitraj_samples(drive, folder, town, exact=True, settings=(), **metadata):
    (path,) = as_scenarionet(drive, folder, town, **{"dataset": "made up", **metadata})
    return {
        one["center_objects_id"]: one for one in recipes.load("unitraj_autobot", path, exact=exact, **dict(settings))
    }


def test_unitraj_pads_a_short_scenario_in_front_and_a_track_begins_with_a_spike(town, tmp_path):
    wanted = {"tracks_to_predict": {"2": {}}, "map_center": np.array([1.0, 2, 3])}
    exact, default = (unitraj_samples(straight_drive(70), tmp_path, town, one, **wanted)["2"] for one in (True, False))
    assert exact["obj_trajs_mask"][0].tolist() == [False] * 11 + [True] * 10 and exact["center_gt_trajs_mask"].all()
    assert (exact["obj_trajs"][0, 11, 37], default["obj_trajs"][0, 11, 37]) == pytest.approx((110, 0))
    assert exact["obj_trajs"][0, 20, 32] == default["obj_trajs"][0, 20, 32] == pytest.approx(2)
    assert exact["map_center"].tolist() == [1, 2, 3] and exact["trajectory_type"] == 1
    np.testing.assert_allclose(exact["kalman_difficulty"], 0, atol=1e-3)


def test_unitraj_drops_a_subject_without_a_future_and_with_exact_its_scenario(town, tmp_path):
    drive, wanted = straight_drive(81), {"tracks_to_predict": {"2": {}, "3": {}}}
    drive.valid[2, 22:] = False
    assert list(unitraj_samples(drive, tmp_path, town, False, **wanted)) == ["2"]
    with pytest.raises(ValueError, match="no sample.*starting_frame=None"):
        unitraj_samples(drive, tmp_path, town, **wanted)
    drive.valid[2, 30] = True
    assert list(unitraj_samples(drive, tmp_path, town, **wanted)) == ["2", "3"]
    assert list(unitraj_samples(drive, tmp_path, town, settings={"indices": [1]}, **wanted)) == ["3"]


def test_unitraj_chooses_subjects_by_the_files_summary_where_it_names_none(town, tmp_path):
    summary = {
        name: {"moving_distance": metres, "valid_length": frames, "track_length": 81}
        for name, metres, frames in (("1", 1.9, 81), ("2", 2, 41), ("3", 50, 40))
    }
    exact, default = (
        unitraj_samples(straight_drive(81), tmp_path, town, one, object_summary=summary) for one in (True, False)
    )
    assert list(exact) == list(default) == ["2"]
    assert (exact["2"]["center_gt_final_valid_idx"], default["2"]["center_gt_final_valid_idx"]) == (58, 59)


def test_unitraj_predicts_a_test_split_from_its_own_present(town, tmp_path):
    dataset = recipes.load("unitraj_wayformer", *as_waymo(straight_drive(11), tmp_path, town), split="test")
    assert len(dataset) == 3 and dataset[0]["frame_index"] == 10 and dataset[0]["trajectory_type"] == -1


def test_unitraj_has_a_whole_past_at_a_higher_frame_rate(town, tmp_path):
    drive = dataclasses.replace(straight_drive(170), seconds=np.arange(170) / 20)
    (path,) = write_drive("logs", drive, tmp_path / "data", town)
    (sample,) = recipes.load("unitraj_autobot", path, indices=(1,), line_type=[])
    assert sample["frame_index"] == 40 and sample["obj_trajs_mask"][0].all() and sample["center_gt_trajs_mask"].all()
    assert not sample["map_polylines_mask"].any()


def test_a_copied_recipe_may_have_any_settings_and_any_map(tmp_path, monkeypatch):
    file = shutil.copy(recipes.smart.__file__, tmp_path / "my_recipe.py")
    file.write_text(file.read_text().replace("    train_max_num: int", "    seed: int = 0\n    train_max_num: int"))
    monkeypatch.syspath_prepend(tmp_path)
    path, mine = write_streets(tmp_path / "logs", {}), __import__("my_recipe").Smart
    np.testing.assert_equal(mine(seed=-1).dataset(path)[3], recipes.load("smart", path)[3])

    @dataclasses.dataclass(frozen=True)
    class Speeds(recipes.Recipe):
        scale: float = 0.0
        more: dict = dataclasses.field(default_factory=dict)

        def spec(self):
            return self.more

        def __call__(self, scene):
            return {"speed": self.scale * scene["past_velocities"][0, -1, 0]}

    for more in {}, {"map": False}, {"map": {"count": 4}}:
        assert Speeds(scale=2, more={"subjects": "ego", **more}).dataset(path)[3]["speed"] == pytest.approx(20)
    with pytest.raises(TypeError, match="scale is '2'; give a number"):
        Speeds(scale="2")


def test_a_city_is_cut_around_the_ego_and_a_recipe_can_be_subclassed(town):
    @dataclasses.dataclass(frozen=True)
    class Near(recipes.QCNet):
        def spec(self):
            return {**super().spec(), "map": {**super().spec()["map"], "radius": 20}}

    near, usual = Near().dataset(ZARR, data_root=town)[0], recipes.load("qcnet", ZARR, data_root=town)
    assert (
        usual.spec["map"]["radius"] == 200 and 0 < near["map_point"]["num_nodes"] < usual[0]["map_point"]["num_nodes"]
    )


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("QCNet", {}, "no recipe 'QCNet'; choose from qcnet"),
        ("qcnet", {"radius": 3}, "no setting 'radius'; choose from exact, split, dim"),
        ("qcnet", {"dim": 4}, "dim is 4"),
        ("qcnet", {"dim": 2.0}, "dim is 2.0"),
        ("smart", {"train_max_num": 0}, "train_max_num is 0"),
        ("smart", {"split": "validation"}, "choose from train, val, test"),
        ("smart", {"exact": "no"}, "give True or False"),
        ("forecast_mae", {"radius": float("nan")}, "radius is nan"),
        ("forecast_mae", {"ignore_type": ["static"]}, "ignore_type is"),
        ("unitraj_autobot", {"past_len": 2.5}, "past_len is 2.5"),
        ("unitraj_autobot", {"object_type": "VEHICLE"}, "give a list of some of VEHICLE"),
        ("unitraj_autobot", {"object_type": []}, "object_type is empty"),
        ("unitraj_autobot", {"center_offset_of_map": ("a", "b")}, "center_offset_of_map is"),
        ("unitraj_autobot", {"starting_frame": [0]}, "starting_frame is"),
        ("unitraj_autobot", {"center_offset_of_map": 30}, "center_offset_of_map is"),
    ],
)
def test_a_bad_setting_is_named_before_the_data_is_read(name, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        recipes.load(name, "nowhere", **settings)
