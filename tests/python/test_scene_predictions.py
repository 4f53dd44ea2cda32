"""Predictions for scene samples: of subjects and of whole scenes, in every frame, and at other steps."""

import pickle

import numpy as np
import pytest
from random_scenarios import argoverse_case, waymo_case
from scenario_files import write_tfrecord
from sources import write_logs
from support import ZARR, small_config

import rasterfeed
from rasterfeed import AgentDataset, DataLoader, SceneDataset
from rasterfeed.evaluation import Predictions, score_submission
from rasterfeed.logs import Scene, Track

WHOLE, RAGGED = {"subjects": "scene", "frame": "world"}, {"agents": {"count": None}}
CONFIDENCES = [0.2, 0.7, 0.1]


@pytest.fixture(scope="module")
def splits(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("splits")
    argoverse_case(folder / "argoverse", 0, 5)
    scenarios = waymo_case(1, 5, joint=True, awkward=False)[0]
    for scenario in scenarios:  # So that there is an ego for its frame.
        scenario.sdc_track_index = scenario.tracks_to_predict[0].track_index
    return {"waymo": write_tfrecord(folder / "a.tfrecord", *scenarios), "argoverse": folder / "argoverse"}


def scenes(path, spec=(), *root, **options):
    return SceneDataset(path, {"map": False, "agents": {"count": 16}, **dict(spec)}, *root, **options)


def batches_of(dataset, **options):
    return DataLoader(dataset, 4, shuffle=True, numpy=True, num_workers=1, **options)


def drifting(truth, poses, track_ids, seconds):
    """Three modes that leave the truth along the world's x axis, at speeds that depend only on the track."""
    speeds = np.multiply.outer(track_ids % 5 + 1, [0.1, -0.3, 1])
    along = np.linalg.inv(poses)[..., None, None, :2, 0]
    return truth[..., None, :, :] + np.multiply.outer(speeds, seconds)[..., None] * along


def predicted(dataset, augment=None, **options):
    predictions, spec = Predictions(dataset, **options), dataset.spec
    for batch in batches_of(dataset, augment=augment):
        truth, poses, track_ids = batch["future_positions"], batch["world_from_agent"], batch["track_ids"]
        if spec["subjects"] != "scene":
            truth, track_ids = truth[batch["is_target"]], batch["track_id"]
        else:
            poses = poses.repeat(np.diff(batch["agent_ptr"]), axis=0) if "agent_ptr" in batch else poses[:, None]
        coords = drifting(truth, poses, track_ids, spec["time"]["step"] * np.arange(1, truth.shape[-2] + 1))
        coords[track_ids < -1] = np.nan  # As attention over nothing but padding gives.
        predictions.add(batch, coords, np.broadcast_to(CONFIDENCES, coords.shape[:-2]))
    return predictions


def scores_of(predictions):
    """Overlaps depend on what is predicted for unknown steps, which here is the origin of each layout's own frame."""
    return {name: value for name, value in predictions.score().items() if "overlap" not in name}


def by_rasters(path, **options):
    dataset = AgentDataset(small_config({"future_num_frames": 80}, map_type="box_debug"), path)
    predictions = Predictions(dataset, **options)
    for batch in batches_of(dataset, keys=[*dataset[0], "frame_index"]):
        coords = drifting(
            batch["target_positions"], batch["world_from_agent"], batch["track_id"], np.arange(1, 81) / 10
        )
        predictions.add(batch, coords, [CONFIDENCES] * len(coords))
    return predictions


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("name", ["waymo", "argoverse"])
def test_every_layout_gets_the_benchmarks_scores_and_file(splits, name, joint, tmp_path):
    wanted = scores_of(by_rasters(splits[name], joint=joint))
    assert max(wanted.values()) > 1
    specs = [{}, {"frame": "world", **RAGGED}, {"frame": "ego"}, WHOLE, {**WHOLE, "frame": "ego", **RAGGED}]
    specs += [{"time": {"step": 0.05}}, {"time": {"step": 0.5} if name == "waymo" else {"future": 6}, **WHOLE}]
    for spec in specs:
        predictions = predicted(scenes(splits[name], spec), {"rotate": 90, "mirror": 0.5}, joint=joint)
        assert scores_of(predictions) == pytest.approx(wanted, abs=2e-3), spec
    predictions.write(file := tmp_path / ("s.binproto" if name == "waymo" else "s.parquet"))
    assert score_submission(file, splits[name]) == pytest.approx(predictions.score())


def test_a_join_of_whole_scenes_is_scored_by_both_benchmarks_or_by_neither(splits):
    dataset = scenes(list(splits.values()), {**WHOLE, **RAGGED}).map(lambda sample: sample)
    predictions = pickle.loads(pickle.dumps(predicted(dataset.dataset)))
    alone = {
        f"{name}/{key}": value for name, path in splits.items() for key, value in scores_of(by_rasters(path)).items()
    }
    assert scores_of(predictions) == pytest.approx(alone, abs=2e-3)
    table, info = predictions.table(), dataset.sample_info()
    assert len(table["index"]) == 2 * 5 + 5 and (info["scene_index"][table["index"]] == table["scene_index"]).all()
    assert len(pickle.loads(pickle.dumps(Predictions(dataset)))) == 0  # It does not hold the lambda.

    usual = predicted(dataset.dataset, official=False).score()
    assert list(usual) == ["min_ade", "min_fde", "miss_rate", "brier_min_fde"]
    assert usual == pytest.approx(predicted(scenes(list(splits.values())), official=False).score(), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "time", "fault"),
    [
        ("waymo", {"future": 6}, "step of 0.1 s up to 6 s, and Waymo's .* set time.future to 8"),
        ("waymo", {"step": 0.2}, "every 0.5 s up to 8 s"),
        ("waymo", {"future": 8.0 / 5, "step": 0.1}, "every 0.5 s up to 8 s"),  # It has 16 steps, as a submission has.
        ("argoverse", {"future": 6, "step": 0.5}, "Argoverse's benchmark needs a position every 0.1 s"),
        ("argoverse", {"present": 20}, "the benchmark predicts from frame 49"),
    ],
)
def test_other_times_than_the_benchmarks_get_only_the_usual_metrics(splits, name, time, fault):
    dataset = scenes(splits[name], {"time": time})
    with pytest.raises(ValueError, match=f"{fault}.*official=False"):
        predicted(dataset)
    assert predicted(dataset, official=False).score()["min_fde"] > 0.1


@pytest.mark.parametrize("spec", [{}, RAGGED, WHOLE, {**WHOLE, **RAGGED}])
def test_own_logs_at_2_hz_are_scored_at_the_specs_steps(tmp_path, spec):
    frames = np.arange(12)
    tracks = [  # The second is last seen a second after the present, and the third is no target.
        Track(n, kind, np.c_[frames**2 + 4e5, 0 * frames + 9 * n], 0 * frames, (4, 2, 1), frames <= last, role=role)
        for n, kind, last, role in [(0, "car", 11, "scored"), (3, "bus", 6, "scored"), (4, "car", 11, "context")]
    ]
    path = write_logs(tmp_path / "logs", Scene("s", frames * 5 * 10**8, tracks, present_frame=4, ego=4))
    predictions = predicted(scenes(path, {**spec, "time": {"future": 3, "step": 0.2}}))
    # The best modes drift at 0.1 and 0.4 m/s, for 15 steps and for 5.
    wanted = {"min_ade": (0.16 + 0.24) / 2, "min_fde": (0.3 + 0.4) / 2, "miss_rate": 0, "brier_min_fde": 0.35 + 0.64}
    assert predictions.score() == pytest.approx(wanted, abs=1e-4) and predictions.benchmark is None
    assert predictions.score(by="class")["bus"]["min_fde"] == pytest.approx(0.4, abs=1e-4)


@pytest.mark.parametrize("spec", [{}, {"subjects": "ego"}, {"subjects": "scene", "frame": "ego"}])
def test_the_town_gets_the_usual_metrics(town, spec, tmp_path):
    dataset = scenes(ZARR, {**spec, "time": {"future": 1}}, town, indices=range(0, 2000, 200))
    predictions = predicted(dataset)
    table = predictions.table()
    assert len(table["index"]) == sum(dataset[i]["is_target"].sum() for i in range(10))
    assert np.nanmax(table["min_fde"] - 0.1 * (table["track_id"] % 5 + 1)) == pytest.approx(0, abs=1e-3)
    assert predictions.score()["min_fde"] == pytest.approx(np.nanmean(table["min_fde"]))
    with pytest.raises(ValueError, match="belong to none"):
        predictions.write(tmp_path / "pred.csv")


def test_whole_scenes_take_one_mode_joint_confidences_and_tensors(torch, splits):
    dataset = scenes(splits["waymo"], WHOLE)
    (batch,) = DataLoader(dataset, 5, num_workers=1)
    single, joint = Predictions(dataset), Predictions(dataset, joint=True)
    single.add(batch, batch["future_positions"].requires_grad_())
    assert single.score()["min_ade"] < 1e-3 and len(single) == 10
    joint.add(batch, batch["future_positions"][:, :, None].expand(-1, -1, 3, -1, -1), torch.eye(3)[[0, 1, 2, 0, 1]])
    assert joint.to_arrays()["confidences"].argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2, 0, 0, 1, 1]


def test_outputs_of_the_wrong_layout_are_refused(splits):
    whole, ragged, subjects = (scenes(splits["waymo"], spec) for spec in (WHOLE, {**WHOLE, **RAGGED}, {}))
    padded_batch, ragged_batch, batch = (next(iter(batches_of(own))) for own in (whole, ragged, subjects))
    without_ptr = {key: values for key, values in ragged_batch.items() if key != "agent_ptr"}
    for dataset, arguments, fault in [
        (whole, (padded_batch, np.zeros((4, 6, 80, 2)), np.ones((4, 6))), r"the shape \(4, 16, modes, steps, 2\)"),
        (whole, (padded_batch, np.zeros((4, 16, 6, 80, 2)), np.ones((6,))), "confidences has shape"),
        (whole, ({"world_from_agent": batch["world_from_agent"]}, np.zeros((4, 80, 2))), 'lacks "track_ids"'),
        (ragged, (without_ptr, ragged_batch["future_positions"]), "each row, or keep agent_ptr"),
        (subjects, (batch, np.zeros((4, 16, 6, 80, 2)), np.ones((4, 16, 6))), "whose subjects is scene"),
    ]:
        with pytest.raises(ValueError, match=fault):
            Predictions(dataset).add(*arguments)


@pytest.mark.parametrize("spec", [{"frame": "ego"}, WHOLE])
def test_a_plot_shows_the_subject_or_all_the_targets(splits, spec):
    figure = pytest.importorskip("matplotlib.figure").Figure
    dataset = scenes(splits["waymo"], {**spec, "time": {"step": 0.5}})
    predictions = predicted(dataset)
    table = predictions.table()
    index, track_id = table["index"][-1], table["track_id"][-1]

    def count(name, *arguments, **options):
        ax = rasterfeed.plot(dataset.map(len), index, *arguments, ax=figure().add_subplot(), **options)
        return sum(line.get_gid() == name for line in ax.lines)

    targets = 2 if spec is WHOLE else 1
    assert count("past") == targets and count("prediction", predictions) == 3 * targets
    assert count("prediction", predictions.to_arrays()) == 3 * targets
    assert count("prediction", predictions, track_id=track_id) == 3
