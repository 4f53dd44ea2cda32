import json
from pathlib import Path

import numpy as np
import pytest
from random_scenarios import argoverse_case, argoverse_submission, in_sample_frames, write_parquet
from scenario_files import parquet, pyarrow
from support import small_config

from rasterfeed import AgentDataset, DataLoader
from rasterfeed.evaluation import Predictions, score_submission

OFFICIAL = json.loads(Path(__file__).with_name("official-scores.json").read_text())
CONFIG = small_config({"future_num_frames": 60})
KEYS = ["scene_index", "frame_index", "track_id", "world_from_agent", "agent_from_world"]


@pytest.fixture(scope="module")
def case(tmp_path_factory, cache):
    """The dataset, and predictions for it in world coordinates."""
    split = tmp_path_factory.mktemp("argoverse")
    predicted = argoverse_case(split, 0, 40)
    return AgentDataset(CONFIG, split), predicted


def collected(dataset, predicted, joint, change=lambda track, weights: weights):
    modes = {
        (scenario, track): (points, change(track, weights))
        for scenario, (weights, tracks) in predicted.items()
        for track, points in tracks.items()
    }
    predictions = Predictions(dataset, joint=joint)
    for batch in DataLoader(dataset, 32, shuffle=True, keys=KEYS):
        predictions.add(batch, *in_sample_frames(dataset, batch, modes))
    return predictions


@pytest.mark.parametrize("joint", [False, True])
def test_files_and_batches_get_the_scores_of_the_av2_package(case, joint, tmp_path):
    dataset, predicted = case
    official = pytest.approx({**OFFICIAL["single_agent"], **(OFFICIAL["multi_agent"] if joint else {})}, abs=1e-7)
    rows = argoverse_submission(predicted, only_focal=not joint)
    np.random.default_rng(0).shuffle(rows)
    assert score_submission(write_parquet(tmp_path / "theirs.parquet", rows), dataset) == official

    predictions = collected(dataset, predicted, joint)
    predictions.write(tmp_path / "ours.parquet")
    assert predictions.score() == official and score_submission(tmp_path / "ours.parquet", dataset) == official
    written = parquet.read_table(tmp_path / "ours.parquet")
    assert written.schema == parquet.read_schema(tmp_path / "theirs.parquet") and len(written) == len(rows)


def test_worlds_of_equal_confidence_stay_apart_in_the_file(case, tmp_path):
    dataset, predicted = case
    # Each track's own confidences differ, and their mean is what counts.
    predictions = collected(dataset, predicted, True, lambda track, _: np.eye(6)[0 if track == "90" else 5])
    predictions.write(tmp_path / "s.parquet")
    rows = sorted(parquet.read_table(tmp_path / "s.parquet").to_pylist()[::-1], key=lambda row: -row["probability"])
    scenario, (_, tracks) = next(item for item in predicted.items() if len(item[1][1]) == 2)
    for track, modes in tracks.items():
        own = [row for row in rows if (row["scenario_id"], row["track_id"]) == (scenario, track)]
        np.testing.assert_allclose([row["predicted_trajectory_x"] for row in own], modes[[0, 5, 1, 2, 3, 4], :, 0])
        np.testing.assert_allclose([row["probability"] for row in own], [0.5, 0.5, 0, 0, 0, 0], atol=1e-10)

    write_parquet(tmp_path / "tied.parquet", [{**row, "probability": 1 / 6} for row in rows])
    with pytest.warns(UserWarning, match="joint outcomes of equal probability"):
        score_submission(tmp_path / "tied.parquet", dataset)


def test_a_joint_file_whose_tracks_disagree_on_the_probabilities_gets_a_warning(case, tmp_path):
    dataset, predicted = case
    rows = argoverse_submission(predicted)
    halved = [{**row, "probability": row["probability"] / 2} if row["track_id"] == "90" else row for row in rows]
    shared = [row for row in halved if len(predicted[row["scenario_id"]][1]) > 1]
    with pytest.warns(UserWarning, match="tracks of one scenario different probabilities"):
        score_submission(write_parquet(tmp_path / "s.parquet", shared), dataset, partial=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_softmax_in_16_bits_is_made_to_sum_to_one(torch, case, dtype):
    dataset, predictions = case[0], Predictions(case[0])
    batch = next(iter(DataLoader(dataset, 32, keys=KEYS)))
    logits = torch.tensor(np.random.default_rng(0).normal(size=(32, 6))).to(getattr(torch, dtype))
    coords, confidences = torch.zeros(32, 6, 60, 2, dtype=logits.dtype), logits.softmax(dim=1)
    predictions.add(batch, coords, confidences)
    np.testing.assert_allclose(predictions.to_arrays()["confidences"].sum(axis=1), 1, atol=1e-12)
    with pytest.raises(ValueError, match="sum to 0.9.*, not 1"):
        predictions.add(batch, coords, confidences * 0.95)


def test_scenarios_may_have_fewer_modes_and_columns_other_types(case, tmp_path):
    dataset, predicted = case
    rows = argoverse_submission(predicted, only_focal=True)
    best = max(rows[:6], key=lambda row: row["probability"])
    repeated = [{**best, "probability": share} for share in (1, 0, 0, 0, 0, 0)]
    want = score_submission(write_parquet(tmp_path / "six.parquet", repeated + rows[6:]), dataset)

    table = pyarrow.Table.from_pylist(repeated[:1] + rows[6:])
    columns = {
        "predicted_trajectory_y": table["predicted_trajectory_y"].cast(pyarrow.large_list(pyarrow.float64())),
        "predicted_trajectory_x": pyarrow.array(table[3].to_pylist(), pyarrow.list_(pyarrow.float64(), 60)),
        "scenario_id": table["scenario_id"].dictionary_encode(),
        "track_id": table["track_id"].cast(pyarrow.int64()),
        "probability": table["probability"],
        "index": np.arange(len(table)),
    }
    parquet.write_table(pyarrow.table(columns), tmp_path / "one.parquet", row_group_size=50)
    assert score_submission(tmp_path / "one.parquet", dataset) == want


@pytest.mark.parametrize(
    "damage, fault",
    [
        (lambda rows: rows[6:], "track 90 of scenario scenario-0 is missing"),
        (lambda rows: rows + rows[:6], "track '90' of scenario 'scenario-0' has over 6 rows"),
        (lambda rows: rows[1:], "scenario-0' has (probabilities that do not sum|another number of rows)"),
        (lambda rows: [{**row, "probability": 0.1} for row in rows], "do not sum to 1"),
        (lambda rows: [{**row, "probability": -0.1} for row in rows], "not 0 to 1"),
        (
            lambda rows: [{**row, "scenario_id": "x" + row["scenario_id"]} for row in rows],
            "the data lacks 40 of its 40 .*'x",
        ),
        (lambda rows: [{**rows[0], "predicted_trajectory_x": [0.0] * 50}, *rows[1:]], "another length than 60"),
        (lambda rows: [{**rows[0], "predicted_trajectory_x": None}, *rows[1:]], "another length than 60"),
        (lambda rows: [{**rows[0], "predicted_trajectory_y": [None] * 60}, *rows[1:]], "NaN, null or infinite"),
        (
            lambda rows: [{**row, "predicted_trajectory_y": "[1, 2]"} for row in rows],
            "predicted_trajectory_y is string",
        ),
        (lambda rows: [{**rows[0], "track_id": None}, *rows[1:]], "track_id is string with 1 nulls"),
        (lambda rows: [{"scenario_id": "a"}], "the column track_id is missing"),
        (
            lambda rows: [row for row in rows if row["track_id"] != "99"],
            r"track 99 of scenario scenario-\d+ is missing",
        ),
    ],
)
def test_a_faulty_file_is_refused(case, tmp_path, damage, fault):
    with pytest.raises(ValueError, match=f"s.parquet: .*{fault}"):
        score_submission(write_parquet(tmp_path / "s.parquet", damage(argoverse_submission(case[1]))), case[0])


def test_a_part_of_joint_predictions_is_scored_by_whole_scenarios(case, tmp_path):
    dataset, predicted = case
    rows = [row for row in argoverse_submission(predicted) if row["track_id"] != "99"]
    whole = argoverse_submission({name: entry for name, entry in predicted.items() if "99" not in entry[1]})
    scores = [score_submission(write_parquet(tmp_path / "s", part), dataset, partial=True) for part in (rows, whole)]
    assert scores[0] == scores[1] and "k6/avg_min_fde" in scores[0]


def test_a_test_split_can_be_written_but_not_scored(tmp_path):
    predicted = argoverse_case(tmp_path / "test", 1, 2, frames=50)
    predictions = collected(AgentDataset(CONFIG, tmp_path / "test"), predicted, False)
    predictions.write(tmp_path / "s.parquet")
    with pytest.raises(ValueError, match="track 90 of scenario scenario-0 has no future to score"):
        score_submission(tmp_path / "s.parquet", tmp_path / "test")
    with pytest.raises(TypeError, match="only Waymo's submission has a place for details such as authors"):
        predictions.write(tmp_path / "s.parquet", authors=["a"])
    (tmp_path / "s.parquet").write_bytes((tmp_path / "s.parquet").read_bytes()[:-9])
    with pytest.raises(ValueError, match="s.parquet: it is cut short"):
        score_submission(tmp_path / "s.parquet", tmp_path / "test")
