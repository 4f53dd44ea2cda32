"""Predictions for Lyft and for data without a benchmark, on several ranks, and in the example."""

import json
import os
import re
import runpy
import sys
import tracemalloc

import numpy as np
import pytest
from random_scenarios import waymo_case
from scenario_files import write_tfrecord
from support import ROOT, ZARR, run_python, script_of, small_config
from vector_support import vector_config

from rasterfeed import AgentDataset, AgentDatasetVectorized, DataLoader, MtrDataset
from rasterfeed.configs import config_path
from rasterfeed.evaluation import Predictions, read_gt_csv, score_submission
from rasterfeed.logs import Scene, Track, Writer

KEYS = ["scene_index", "frame_index", "track_id", "world_from_agent", "target_positions"]


def noisy(dataset, modes):
    random, predictions = np.random.default_rng(0), Predictions(dataset)
    for batch in DataLoader(dataset, 32, shuffle=True, keys=KEYS):
        size, steps, _ = batch["target_positions"].shape
        predictions.add(batch, random.normal(size=(size, modes, steps, 2)), random.dirichlet(np.ones(modes), size))
    return predictions


def test_lyfts_scores_in_memory_are_those_of_its_csv_files(town, tmp_path):
    dataset = AgentDataset(small_config({"future_num_frames": 50}), ZARR, town, chop=100)
    predictions = noisy(dataset, modes=2)  # The file pads them to three.
    predictions.write(tmp_path / "pred.csv")
    dataset.write_gt_csv(tmp_path / "gt.csv")
    official = score_submission(tmp_path / "pred.csv", tmp_path / "gt.csv")
    assert official["neg_multi_log_likelihood"] > 100
    for scores in predictions.score(), *(score_submission(tmp_path / "pred.csv", d) for d in (dataset, town / ZARR)):
        assert scores == pytest.approx(official, rel=1e-5)

    lines = (tmp_path / "pred.csv").read_text().splitlines(keepends=True)
    (tmp_path / "short.csv").write_text("".join(lines[:-1]))
    timestamp, track = lines[-1].split(",")[:2]
    with pytest.raises(ValueError, match=f"short.csv: track {track} at timestamp {timestamp} of scene .* is missing"):
        score_submission(tmp_path / "short.csv", dataset)


def test_lyfts_file_holds_offsets_along_the_worlds_axes(torch, agents, town, tmp_path):
    dataset = AgentDataset(small_config(), ZARR, town, indices=range(0, len(agents), 997))
    predictions = Predictions(dataset)
    for batch in DataLoader(dataset, 32, keys=KEYS, augment={"rotate": 90, "shift": 5}):
        predictions.add(
            batch, batch["target_positions"].requires_grad_()[:, None], torch.ones(len(batch["track_id"]), 1).bfloat16()
        )
    predictions.write(tmp_path / "pred.csv")
    dataset.write_gt_csv(tmp_path / "gt.csv")
    assert max(score_submission(tmp_path / "pred.csv", tmp_path / "gt.csv").values()) < 1e-4
    with pytest.raises(ValueError, match="a sample that this dataset lacks"):
        predictions.add(next(iter(DataLoader(agents, 2, keys=KEYS))), np.zeros((2, 5, 2)))
    with pytest.raises(TypeError, match="dataset is a DataLoader; give its .dataset"):
        Predictions(torch.utils.data.DataLoader(dataset))


def test_own_logs_are_scored_and_given_as_arrays(tmp_path):
    path = np.stack([np.arange(12.0), np.zeros(12)], axis=1) + 1000
    with Writer(tmp_path / "logs") as writer:
        for name in "a", "b":
            track = Track("walker", "pedestrian", path, np.full(12, np.pi / 2), extent=(1, 1, 2))
            writer.add(Scene(name, np.arange(12) * 10**8, [track], present_frame=4))
    dataset = AgentDataset(small_config(), tmp_path / "logs")
    predictions = Predictions(dataset)
    for batch in DataLoader(dataset, 2, keys=KEYS):
        predictions.add(batch, np.asarray(batch["target_positions"]) + [3, 0])
    assert list(predictions.score().values()) == pytest.approx([5 * 9 / 2, 3, 3, 3, 3, 1, 3])
    arrays = predictions.to_arrays()
    assert [arrays[key].tolist() for key in ("scenario_id", "track_id")] == [["a", "b"], ["walker"] * 2]
    np.testing.assert_allclose(arrays["positions"][1, 0], path[5:10] + [0, 3], atol=1e-5)
    with pytest.raises(ValueError, match="save to_arrays"):
        predictions.write(tmp_path / "pred.csv")


def test_a_mode_that_pads_lyfts_file_is_never_the_best(town, tmp_path):
    dataset = AgentDataset(small_config({"future_num_frames": 50}), ZARR, town, chop=100)
    predictions = Predictions(dataset)
    for batch in DataLoader(dataset, 64, keys=KEYS):
        predictions.add(batch, np.asarray(batch["target_positions"]) + [0, 5])
    predictions.write(tmp_path / "pred.csv")
    dataset.write_gt_csv(tmp_path / "gt.csv")
    known = np.array([row["avail"] for row in read_gt_csv(tmp_path / "gt.csv")])
    as_in_l5kit = [25 / 2 * known.sum(axis=1).mean(), 5 * known.mean(), 5 * known[:, -1].mean()]
    for scores in predictions.score(), score_submission(tmp_path / "pred.csv", tmp_path / "gt.csv"):
        assert list(scores.values()) == pytest.approx(as_in_l5kit, rel=1e-4)
    for write in predictions.write, dataset.write_gt_csv:
        with pytest.raises(ValueError, match="name in .csv"):
            write(tmp_path / "pred.csv.gz")


@pytest.mark.parametrize("is_mtr", [False, True])
def test_own_errors_count_only_known_steps_and_modes_with_a_confidence(tmp_path, is_mtr):
    frames = np.arange(30)
    seen = [frames >= 0, frames <= 13, frames != 12, frames <= 10]  # The last has no known step.
    tracks = [
        Track(n, "car", np.c_[frames, 0 * frames + 9 * n], 0 * frames, (4, 2, 1), valid) for n, valid in enumerate(seen)
    ]
    with Writer(tmp_path / "logs") as writer:
        writer.add(Scene("s", frames * 10**8, tracks, present_frame=10))
    if is_mtr:
        dataset = MtrDataset(tmp_path / "logs", {"FUTURE_NUM_FRAMES": 5, "WITHOUT_HDMAP": True}, min_frame_future=0)
    else:
        dataset = AgentDataset(small_config(), tmp_path / "logs", min_frame_future=0)
    predictions = Predictions(dataset)
    for batch in DataLoader(dataset, 4, numpy=True):
        truth = batch["center_gt_trajs" if is_mtr else "target_positions"][..., :2]
        off = truth + np.outer(np.arange(1, 6), [0, 1])  # By one more metre at each step.
        predictions.add(batch, np.stack([off, truth], axis=1), [[1, 0]] * 4)
    ade, fde = (3 + 2 + 13 / 4) / 3, 13 / 3
    assert predictions.score() == pytest.approx(
        {
            "neg_multi_log_likelihood": (55 + 14 + 51) / 6,
            "average_displacement_error_oracle": ade,
            "final_displacement_error_oracle": fde,
            **{"min_ade": ade, "min_fde": fde, "miss_rate": 1, "brier_min_fde": fde},
        }
    )
    np.testing.assert_allclose(predictions.table()["min_fde"], [5, 3, 5, np.nan])


def test_predictions_for_another_selection_are_not_joined(agents, town):
    first, second = (AgentDataset(small_config(), ZARR, town, indices=[index, 9]) for index in (0, 1))
    with pytest.raises(ValueError, match="differ in their data, selection"):
        noisy(first, 1).extend(noisy(second, 1))


def test_scoring_makes_no_copy_of_all_the_predictions(town):
    predictions = noisy(AgentDataset(small_config({"future_num_frames": 50}), ZARR, town, indices=range(4000)), 3)
    tracemalloc.start()
    try:
        predictions.score()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < predictions.to_arrays()["positions"].nbytes


def test_vector_samples_and_mtrs_batches_get_the_scores_of_rasters(torch, tmp_path):
    shard = write_tfrecord(tmp_path / "a.tfrecord", *waymo_case(1, 3, joint=False, awkward=False)[0])

    def scores(dataset, targets_of=lambda batch: batch["target_positions"], **options):
        predictions = Predictions(dataset)
        for batch in DataLoader(dataset, 4, shuffle=True, **options):
            predictions.add(batch, targets_of(batch) + 0.6)
        return predictions.score()

    expected = scores(AgentDataset(small_config({"future_num_frames": 80}), shard), keys=KEYS)
    assert expected["min_ade"] > 0.5
    assert scores(AgentDatasetVectorized(vector_config({"future_num_frames": 80}), shard)) == expected
    mtr = scores(
        MtrDataset(shard), lambda b: b["input_dict"]["center_gt_trajs"][..., :2], transform=MtrDataset.batch_dict
    )
    assert mtr["min_ade"] == pytest.approx(expected["min_ade"], abs=1e-3)


def test_a_vector_samples_frame_is_found_by_its_time_in_its_own_source(tmp_path):
    for name, start in ("a", 0), ("b", 2):  # The same time is another frame in each.
        with Writer(tmp_path / name) as writer:
            track = Track("walker", "pedestrian", np.ones((12, 2)).cumsum(axis=0), np.zeros(12), extent=(1, 1, 2))
            writer.add(Scene(name, np.arange(start, start + 12) * 10**8, [track]))
    dataset = AgentDatasetVectorized(vector_config(), [tmp_path / "a", tmp_path / "b"], min_frame_history=0)
    predictions = Predictions(dataset)
    for batch in DataLoader(dataset, 4, shuffle=True, keys=[*dataset[0], "source"]):
        predictions.add(batch, batch["target_positions"])
    assert max(predictions.score().values()) < 1e-5
    with pytest.raises(ValueError, match="a sample that this dataset lacks"):
        predictions.add({**batch, "timestamp": batch["timestamp"] + 1}, batch["target_positions"])


def test_all_ranks_get_the_scores_of_all_predictions_or_the_same_error(torch, tmp_path):
    shard = write_tfrecord(tmp_path / "a.tfrecord", *waymo_case(1, 3, joint=True, awkward=False)[0])
    code = f"""
    import json, torch
    from rasterfeed.evaluation import Predictions
    child = os.fork()  # Two ranks from one import of torch.
    torch.distributed.init_process_group("gloo", f"file://{{os.getcwd()}}/group", rank=int(child == 0), world_size=2)
    dataset = rasterfeed.AgentDataset(small_config({{"future_num_frames": 80}}), {str(shard)!r})
    predictions, alone = Predictions(dataset, joint=True), Predictions(dataset, joint=True, across_ranks=False)
    for batch in rasterfeed.DataLoader(dataset, 1, shard="eval", keys={KEYS}):
        for each in predictions, alone:
            each.add(batch, batch["target_positions"] + 0.6)
    result = {{"scores": predictions.score(), "own": len(alone), "index": predictions.table()["index"].tolist()}}
    result["by"] = predictions.score(by=lambda table: ["all"] * len(table["index"]))
    predictions.write("s.binproto")
    result["written"] = os.path.exists("s.binproto")
    if torch.distributed.get_rank() == 1:
        predictions.extend(alone)
    try:
        predictions.score()
    except ValueError as error:
        result["error"] = str(error)
    with open(f"{{torch.distributed.get_rank()}}.json", "w") as file:
        json.dump(result, file)
    torch.distributed.destroy_process_group()
    sys.exit(child and os.waitpid(child, 0)[1] != 0)
    """
    run_python("-c", script_of("", code), cwd=tmp_path, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert first == second and first["own"] == 3 and first["written"]
    assert first["scores"] == score_submission(tmp_path / "s.binproto", shard) and first["scores"]["min_ade"] > 0.5
    assert first["index"] == list(range(6)) and first["by"] == {"all": first["scores"]}
    assert "is predicted 2 times" in first["error"]


def test_the_example_trains_scores_and_writes_waymos_submission(torch, tmp_path, monkeypatch, capsys):
    shard = write_tfrecord(tmp_path / "a.tfrecord", *waymo_case(1, 3, joint=False, awkward=False)[0])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    def run(config):
        flags = ["--config", config, "--train", shard, "--validate", shard, "--test", shard, "--out", tmp_path]
        flags += ["--model", "small", "--steps", 2, "--validate-every", 1, "--renderer", "cpu"]
        flags += ["--account-name", "a", "--method-name", "b"]
        monkeypatch.setattr(sys, "argv", ["train_resnet.py", *map(str, flags)])
        with torch.random.fork_rng(devices=[]):
            runpy.run_path(str(ROOT / "examples/train_resnet.py"), run_name="__main__")

    run("waymo")
    assert len(re.findall(r"^soft_map \d", capsys.readouterr().out, re.MULTILINE)) == 2
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores == {"step": 2, **score_submission(tmp_path / "submission.tar.gz", shard)}

    with pytest.raises(SystemExit, match="is not lyft's data; give --config waymo"):
        run("lyft")
    other = tmp_path / "other.yaml"
    other.write_text(config_path("waymo").read_text().replace("0.7, 0.7", "0.5, 0.5"))
    with pytest.raises(SystemExit, match="is of a run with --config waymo --model small; give another --out"):
        run(other)
