import gzip
import io
import json
import pickle
import tarfile
from pathlib import Path

import numpy as np
import pytest
from random_scenarios import in_sample_frames, negate_sides, waymo_case
from scenario_files import message_class, write_tfrecord
from support import small_config

from rasterfeed import AgentDataset, DataLoader
from rasterfeed.evaluation import Predictions, score_submission
from rasterfeed.geometry import transform_points

OFFICIAL = json.loads(Path(__file__).with_name("official-scores.json").read_text())
CONFIG = small_config({"future_num_frames": 80})
KEYS = ["scene_index", "frame_index", "track_id", "world_from_agent", "agent_from_world", "target_positions"]
ABOUT = {"account_name": "someone@example.org", "unique_method_name": 'née, "test"', "num_model_parameters": 11_700_000}


def saved(folder, submission):
    path = folder / "submission.binproto"
    path.write_bytes(submission.SerializeToString())
    return path


def unpacked(path):
    with tarfile.open(path) as archive:
        (member,) = archive.getmembers()
        return message_class("Submission").FromString(archive.extractfile(member).read())


def modes_in(submission):
    modes = {}
    for entry in submission.scenario_predictions:
        singles = [(p.object_id, m, m) for p in entry.single_predictions.predictions for m in p.trajectories]
        joint = [(t.object_id, t, m) for m in entry.joint_prediction.joint_trajectories for t in m.trajectories]
        for track, holder, mode in singles + joint:
            points, confidences = modes.setdefault((entry.scenario_id, str(track)), ([], []))
            points.append(list(zip(holder.trajectory.center_x, holder.trajectory.center_y)))
            confidences.append(mode.confidence)
    return modes


@pytest.fixture(scope="module")
def plain(tmp_path_factory, cache):
    """A split's path, and a function that gives a fresh submission for it."""
    scenarios, submission = waymo_case(5, 4, joint=False, awkward=False)
    shard = write_tfrecord(tmp_path_factory.mktemp("waymo") / "a.tfrecord", *scenarios)
    return shard, lambda: copy_of(submission)


def copy_of(message):
    return type(message).FromString(message.SerializeToString())


@pytest.fixture(scope="module")
def batch(plain):
    """The dataset, and all its samples."""
    dataset = AgentDataset(CONFIG, plain[0])
    return dataset, {key: np.asarray(value) for key, value in next(iter(DataLoader(dataset, 99, keys=KEYS))).items()}


def rows_of(batch, rows):
    return {key: values[rows] for key, values in batch.items()}


@pytest.mark.parametrize("task", ["motion", "interaction"])
def test_scores_are_those_of_waymos_own_code(task, tmp_path):
    scenarios, submission = waymo_case(0, 70, joint=task == "interaction")
    scores = score_submission(saved(tmp_path, submission), write_tfrecord(tmp_path / "a.tfrecord", *scenarios))
    official = {
        f"{row}/{metric}": value
        for row, values in OFFICIAL[task].items()
        for metric, value in zip(OFFICIAL["waymo_metrics"], values)
    }
    assert {name: value for name, value in scores.items() if "/" in name} == pytest.approx(official, abs=2e-6)
    ranked = [official[f"{kind}/{s}s/soft_map"] for kind in ("vehicle", "pedestrian", "cyclist") for s in (3, 5, 8)]
    assert scores["soft_map"] == pytest.approx(np.mean(ranked), abs=2e-6)


def test_boxes_with_one_negative_side_overlap_as_in_waymos_own_code(tmp_path):
    scenarios, submission = waymo_case(2, 40, joint=False)
    shard = write_tfrecord(tmp_path / "a.tfrecord", *negate_sides(scenarios))
    scores = score_submission(saved(tmp_path, submission), shard)
    for kind, official in OFFICIAL["overlap_with_negative_sides"].items():
        assert [scores[f"{kind}/{s}s/overlap_rate"] for s in (3, 5, 8)] == pytest.approx(official, abs=1e-6)


def test_the_real_scenarios_get_waymos_scores(shared):
    official = json.loads((shared / "golden/waymo-submission.json").read_text())
    scores = score_submission(shared / "golden/waymo-submission.binproto", shared / "data/waymo-scoring")
    assert {name: scores[name] for name in official} == pytest.approx(official, abs=1e-6)


@pytest.mark.parametrize("joint", [False, True])
def test_augmented_batches_of_joined_shards_give_the_file_and_its_scores(joint, tmp_path):
    scenarios, submission = waymo_case(1, 5, joint, awkward=False)
    shards = [
        write_tfrecord(tmp_path / f"{i}.tfrecord", *part) for i, part in enumerate([scenarios[:2], scenarios[2:]])
    ]
    dataset, modes = AgentDataset(CONFIG, shards), modes_in(submission)
    predictions = Predictions(dataset, joint=joint)
    augment = {"mirror": 0.5, "rotate": 90, "scale": 0.5, "shift": 3}
    for part in DataLoader(dataset, 3, shuffle=True, keys=[*KEYS, "source"], augment=augment):
        predictions.add(part, *in_sample_frames(dataset, part, modes))
    predictions.write(tmp_path / "ours.tar.gz", **ABOUT, authors="One Person")

    written = unpacked(tmp_path / "ours.tar.gz")
    assert modes_in(written) == modes
    assert (written.submission_type, written.num_model_parameters) == (submission.submission_type, "12M")
    assert (written.unique_method_name, written.authors) == (ABOUT["unique_method_name"], ["One Person"])
    assert written.HasField("uses_lidar_data") and not written.uses_lidar_data
    theirs = score_submission(saved(tmp_path, submission), shards)
    assert predictions.score() == score_submission(tmp_path / "ours.tar.gz", dataset) == theirs


@pytest.mark.parametrize("frames, step_size", [(80, 1), (90, 1), (16, 5)])
def test_the_targets_themselves_have_no_error(plain, frames, step_size):
    dataset = AgentDataset(small_config({"future_num_frames": frames, "future_step_size": step_size}), plain[0])
    predictions = Predictions(dataset)
    for part in DataLoader(dataset, 99, keys=KEYS):
        predictions.add(part, part["target_positions"])
    scores = predictions.score()
    assert 0 < scores["min_ade"] < 1e-3 and scores["miss_rate"] == 0


@pytest.mark.parametrize("frames, step_size, steps", [(16, 1, 16), (40, 2, 40), (80, 1, 79)])
def test_steps_that_do_not_give_the_benchmarks_are_refused(plain, batch, frames, step_size, steps):
    dataset = AgentDataset(small_config({"future_num_frames": frames, "future_step_size": step_size}), plain[0])
    with pytest.raises(ValueError, match="every 0.5 s up to 8 s; set future_num_frames to 80"):
        Predictions(dataset).add(batch[1], batch[1]["target_positions"][:, :steps])


def test_a_track_that_is_missing_or_repeated_is_named_and_no_file_is_written(batch, tmp_path):
    dataset, samples = batch
    first, rest = rows_of(samples, slice(1)), rows_of(samples, slice(1, None))
    name = f"track {first['track_id'][0]} of scenario 5-0"
    predictions = Predictions(dataset)
    predictions.add(rest, rest["target_positions"])
    for call in predictions.score, lambda: predictions.write(tmp_path / "s.tar.gz", **ABOUT):
        with pytest.raises(ValueError, match=f"{name} is missing; .*drop_last"):
            call()
    assert predictions.score(partial=True)["miss_rate"] == 0

    other = Predictions(dataset)
    other.add(first, first["target_positions"])
    predictions.extend(pickle.loads(pickle.dumps(other)))
    assert len(predictions) == len(dataset) and predictions.score()["miss_rate"] == 0
    predictions.extend(other)
    with pytest.raises(ValueError, match=f"cannot write .*s.tar.gz: {name} is predicted 2 times"):
        predictions.write(tmp_path / "s.tar.gz", **ABOUT)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "change, fault",
    [
        (lambda b, c, w: (b, c[:, [0] * 7], w[:, [0] * 7]), "7 modes"),
        (lambda b, c, w: (b, c[1:], w[1:]), "for a batch of"),
        (lambda b, c, w: (b, c), "pass confidences"),
        (lambda b, c, w: (b, c, -w), "apply a softmax"),
        (lambda b, c, w: (b, c * np.nan, w), r"coords\[0, 0, 0, 0\] is nan"),
        (lambda b, c, w: (b, c + 1e60, w), "world position of coords.* is -?inf"),
        (lambda b, c, w: ({"world_from_agent": b["world_from_agent"]}, c, w), 'lacks "scene_index"'),
        (lambda b, c, w: ({**b, "scene_index": b["scene_index"] + 1}, c, w), "a scene that this dataset lacks"),
        (lambda b, c, w: ({**b, "frame_index": b["frame_index"] + 1}, c, w), "predicts from frame 10"),
        (lambda b, c, w: ({**b, "world_from_agent": b["world_from_agent"].astype("f2")}, c, w), "16 bits"),
        (lambda b, c, w: ({**b, "world_from_agent": b["world_from_agent"].astype("f4") * 500}, c, w), "too coarse"),
        (lambda b, c, w: (b, transform_points(c + 1, b["world_from_agent"]), w), "in each sample's own frame"),
    ],
)
def test_a_bad_batch_is_refused(batch, change, fault):
    dataset, samples = batch
    predictions = Predictions(dataset)
    with pytest.raises(ValueError, match=fault):
        predictions.add(*change(samples, np.zeros((len(dataset), 2, 80, 2)), np.ones((len(dataset), 2))))
    assert len(predictions) == 0


def test_a_test_split_can_be_written_but_not_scored(tmp_path):
    scenarios, _ = waymo_case(2, 2, joint=False, awkward=False)
    for track in (track for scenario in scenarios for track in scenario.tracks):
        del track.states[11:]
    dataset = AgentDataset(CONFIG, write_tfrecord(tmp_path / "a.tfrecord", *scenarios), tracks="all")
    predictions = Predictions(dataset)
    for part in DataLoader(dataset, 99, keys=KEYS):
        predictions.add(part, part["target_positions"])
    with pytest.raises(ValueError, match="server would reject it without account_name, num_model_parameters"):
        predictions.write(tmp_path / "s.tgz", unique_method_name="a", account_name=" ")
    for name in "s", "s.tar", "s.gz", "s.zip", "s.parquet":
        with pytest.raises(ValueError, match="end the name in .tar.gz"):
            predictions.write(tmp_path / name, **ABOUT)
    assert not list(tmp_path.glob("s*"))
    predictions.write(tmp_path / "s.tgz", **ABOUT)
    wanted = {(s.scenario_id, str(s.tracks[t.track_index].id)) for s in scenarios for t in s.tracks_to_predict}
    assert set(modes_in(unpacked(tmp_path / "s.tgz"))) == wanted and len(dataset) > len(wanted)
    with pytest.raises(ValueError, match="no future to score"):
        predictions.score()
    with pytest.raises(TypeError, match="no field acount_name; give account_name"):
        predictions.write(tmp_path / "s.tgz", acount_name="a")
    with pytest.raises(ValueError, match="give the split validation_interactive"):
        Predictions(dataset, joint=True)


def test_a_split_that_lacks_a_broken_scenario_is_not_submitted(tmp_path):
    scenarios, _ = waymo_case(2, 1, joint=False, awkward=False)
    dataset = AgentDataset(CONFIG, write_tfrecord(tmp_path / "a.tfrecord", *scenarios, b"\x08\x01"), skip_broken=True)
    predictions = Predictions(dataset)
    for part in DataLoader(dataset, 99, keys=KEYS):
        predictions.add(part, part["target_positions"])
    with pytest.raises(ValueError, match="skip_broken left out 1.*partial=True"):
        predictions.score()
    assert predictions.score(partial=True)["miss_rate"] == 0
    with pytest.raises(ValueError, match="skip_broken left out 1"):
        predictions.write(tmp_path / "s.tgz", **ABOUT)


def perfect(dataset, **options):
    predictions = Predictions(dataset, **options)
    for part in DataLoader(dataset, 5, shuffle=True, keys=[*KEYS, "source"]):
        predictions.add(part, part["target_positions"])
    return predictions


def test_some_of_a_splits_shards_are_scored_only_as_a_part_and_never_submitted(tmp_path):
    scenarios, submission = waymo_case(1, 3, joint=False, awkward=False)
    shards = [write_tfrecord(tmp_path / f"val/v.tfrecord-0000{n}-of-00003", scenarios[n]) for n in range(3)]
    perfect(AgentDataset(CONFIG, shards)).write(tmp_path / "whole.tgz", **ABOUT)
    with pytest.raises(ValueError, match="joins the shards v.tfrecord-.*-of-00003 with other files"):
        other = write_tfrecord(tmp_path / "other.tfrecord", *waymo_case(2, 1, joint=False, awkward=False)[0])
        perfect(AgentDataset(CONFIG, [*shards, other])).write(tmp_path / "s.tgz", **ABOUT)

    shards.pop().unlink()
    del submission.scenario_predictions[2]
    file, fault = saved(tmp_path, submission), "lacks [12] of the .*shards"
    for source in shards, shards[0], tmp_path / "val/*0[01]-of*", tmp_path / "val":
        predictions = perfect(AgentDataset(CONFIG, source, skip_broken=True))
        assert predictions.score(partial=True)["miss_rate"] == 0
        assert score_submission(file, source, partial=True)["min_ade"] > 0
        with pytest.raises(ValueError, match=f"{fault}.*partial=True"):
            predictions.score()
        with pytest.raises(ValueError, match=fault):
            predictions.write(tmp_path / "s.tgz", **ABOUT)
        with pytest.raises(ValueError, match=fault):
            score_submission(file, source)


def test_arrays_have_tracks_that_are_not_scored_and_half_a_pair(tmp_path):
    shard = write_tfrecord(tmp_path / "a.tfrecord", *waymo_case(1, 3, joint=True, awkward=False)[0])
    dataset = AgentDataset(CONFIG, shard, tracks="all")
    predictions = Predictions(dataset, joint=True)
    predictions.extend(pickle.loads(pickle.dumps(perfect(dataset, joint=True))))
    arrays = predictions.to_arrays()
    assert arrays["scored"].tolist() == [True] * 6 + [False] * (len(dataset) - 6) and len(dataset) > 6
    positions = dict(zip(zip(arrays["scenario_id"], arrays["track_id"]), arrays["positions"][:, 0]))
    for sample in map(dataset.__getitem__, range(len(dataset))):
        in_world = transform_points(sample["target_positions"], sample["world_from_agent"])
        name = dataset.scenario_id(sample["scene_index"]), str(sample["track_id"])
        np.testing.assert_allclose(positions[name], in_world[4::5], atol=1e-2)
    assert len(perfect(AgentDataset(CONFIG, shard, indices=[0]), joint=True).to_arrays()["track_id"]) == 1


def first_track(submission):
    return submission.scenario_predictions[0].single_predictions.predictions[0]


@pytest.mark.parametrize(
    "damage, fault",
    [
        (lambda s: s.scenario_predictions.pop(), r"track \d+ of scenario 5-3 is missing"),
        (lambda s: first_track(s).ClearField("trajectories"), r"track \d+ of scenario 5-0 is missing"),
        (lambda s: s.scenario_predictions[0].single_predictions.predictions.append(first_track(s)), "2 times"),
        (lambda s: s.scenario_predictions.add(scenario_id="5-1"), "scenario 5-1 has 2 entries"),
        (lambda s: s.scenario_predictions.add(scenario_id="other"), "lacks 1 of its 5 scenarios, .*'other'"),
        (lambda s: s.scenario_predictions.add(), "entry 4 of scenario_predictions has no scenario_id"),
        (lambda s: setattr(first_track(s), "object_id", 1), "track 1 of scenario 5-0 is not among"),
        (lambda s: first_track(s).trajectories[2].trajectory.center_y.append(0), "5-0: .*17 values in center_y"),
        (lambda s: setattr(first_track(s).trajectories[1], "confidence", np.nan), "5-0 has .* NaN"),
        (lambda s: setattr(s, "submission_type", 2), "joint_prediction for INTERACTION_PREDICTION"),
        (lambda s: s.Clear(), "holds no predictions"),
    ],
)
def test_a_faulty_file_is_refused(plain, batch, tmp_path, damage, fault):
    submission = plain[1]()
    damage(submission)
    with pytest.raises(ValueError, match=f"submission.binproto: .*{fault}"):
        score_submission(saved(tmp_path, submission), batch[0])


def test_a_joint_mode_must_name_the_same_pair(tmp_path, batch):
    _, submission = waymo_case(1, 1, joint=True, awkward=False)
    first, second = submission.scenario_predictions[0].joint_prediction.joint_trajectories[3].trajectories
    for second.object_id in first.object_id, 1:
        with pytest.raises(ValueError, match="scenario 1-0: each joint trajectory must name the same two tracks"):
            score_submission(saved(tmp_path, submission), batch[0])


def test_shards_in_an_archive_and_a_part_of_the_split_are_scored(plain, batch, tmp_path):
    whole, head, tail = plain[1](), plain[1](), plain[1]()
    del head.scenario_predictions[2:], tail.scenario_predictions[:2]
    members = {"s/part1": tail.SerializeToString(), "s/._part1": b"\0\5\26\7", "s/part0": head.SerializeToString()}
    with tarfile.open(tmp_path / "s.tar.gz", "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    assert score_submission(tmp_path / "s.tar.gz", batch[0]) == score_submission(saved(tmp_path, whole), batch[0])

    packed = (tmp_path / "s.tar.gz").read_bytes()
    for name, content in {"packed.binproto": packed, "unpacked.tar.gz": gzip.decompress(packed)}.items():
        (tmp_path / name).write_bytes(content)
        assert score_submission(tmp_path / name, batch[0]) == score_submission(tmp_path / "s.tar.gz", batch[0])

    end = write_tfrecord(tmp_path / "a.tfrecord", *waymo_case(5, 4, joint=False, awkward=False)[0][2:])
    scores = score_submission(saved(tmp_path, tail), end)
    assert score_submission(saved(tmp_path, tail), batch[0], partial=True) == scores
    assert score_submission(saved(tmp_path, whole), end, partial=True) == scores
    with pytest.raises(ValueError, match="nothing that the benchmark scores is predicted"):
        score_submission(saved(tmp_path, head), end, partial=True)


def test_a_cut_or_damaged_file_is_scored_or_refused_by_name(plain, batch, tmp_path):
    content, random = plain[1]().SerializeToString(), np.random.default_rng(0)
    files = [content[:-40], gzip.compress(content)[:-40], b"timestamp,track_id\n", b"PAR1"]
    for faulty in files:
        (tmp_path / "cut").write_bytes(faulty)
        with pytest.raises(ValueError, match="cut(: .*cut short| is the wrong kind)"):
            score_submission(tmp_path / "cut", batch[0])
    predictions = tmp_path / "s.tar.gz"
    with tarfile.open(predictions, "w:gz") as archive:
        archive.add(saved(tmp_path, plain[1]()))
    packed = predictions.read_bytes()
    wrong_checksum = packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:]
    for faulty in packed[:20], packed[:-40], packed[:-4], wrong_checksum:
        predictions.write_bytes(faulty)
        with pytest.raises(ValueError, match="s.tar.gz: .*cut short"):
            score_submission(predictions, batch[0])
    predictions.write_bytes(gzip.compress(content))
    with pytest.raises(ValueError, match="unpack a plain .gz first"):
        score_submission(predictions, batch[0])
    refused = 0
    for place in random.integers(40, size=40):
        (tmp_path / "damaged").write_bytes(content[:place] + random.bytes(1) + content[place + 1 :])
        try:
            assert np.isfinite(list(score_submission(tmp_path / "damaged", batch[0]).values())).all()
        except ValueError as error:
            refused += 1
            assert "damaged: " in str(error)
    assert refused > 10
