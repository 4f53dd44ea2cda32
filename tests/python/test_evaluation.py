from __future__ import annotations

import errno
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rasterfeed.evaluation import compute_metrics_csv, metrics, read_gt_csv, read_pred_csv, write_gt_csv, write_pred_csv

GT_HEADER = b"timestamp,track_id,avail_0,avail_1,coord_x00,coord_y00,coord_x01,coord_y01\r\n"
GT = GT_HEADER + b"1572643684617362176,7,1.0,0.0,0.12346,-2.00000,3.00000,4.50000\r\n"
GT_ROW = {"track_id": "7", "timestamp": "1572643684617362176", "coord": [[0.12346, -2], [3, 4.5]], "avail": [1, 0]}
PRED = (
    b"timestamp,track_id,conf_0,conf_1,conf_2,coord_x00,coord_y00,coord_x10,coord_y10,coord_x20,coord_y20\r\n"
    b"5,7,0.1,0.9,0.0,1.00000,2.00000,3.00000,4.00000,0.00000,0.00000\r\n"
)
PRED_ARGUMENTS: dict[str, Any] = {
    "timestamps": [5],
    "track_ids": [7],
    "coords": [[[[1, 2]], [[3, 4]]]],
    "confs": np.array([[0.1, 0.9]], np.float32),
}

# The first mode is 0 m and then 1 m off, the second 2 m and then 0 m.
AGENT: dict[str, Any] = {
    "ground_truth": [[1, 1], [2, 2]],
    "pred": [[[1, 1], [2, 3]], [[3, 1], [2, 2]]],
    "confidences": [0.25, 0.75],
    "avails": [1, 1],
}
LIKELIHOODS = np.array([0.25 * math.exp(-1 / 2), 0.75 * math.exp(-4 / 2)])
LOSS = -math.log(LIKELIHOODS.sum())
POSTERIOR = LIKELIHOODS / LIKELIHOODS.sum()


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "file.csv"


def plain(rows: Any) -> list[dict[str, Any]]:
    return [{key: np.asarray(value).tolist() for key, value in row.items()} for row in rows]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (metrics.neg_multi_log_likelihood, LOSS),
        (metrics.rmse, math.sqrt(LOSS)),
        (metrics.prob_true_mode, POSTERIOR),
        (metrics.time_displace, [2 * POSTERIOR[1], POSTERIOR[0]]),
        (metrics.average_displacement_error_oracle, 0.5),
        (metrics.average_displacement_error_mean, 0.75),
        (metrics.final_displacement_error_oracle, 0),
        (metrics.final_displacement_error_mean, 0.5),
    ],
)
def test_each_metric_follows_its_formula(metric: Any, expected: Any) -> None:
    assert_allclose(metric(**AGENT), expected)


def test_an_unavailable_step_counts_as_no_error() -> None:
    assert metrics.average_displacement_error_mean(**{**AGENT, "avails": [1, 0]}) == 0.5


def test_a_far_prediction_and_a_confidence_of_zero_give_a_finite_loss() -> None:
    assert metrics.neg_multi_log_likelihood([[0, 0]], [[[1000, 0]], [[0, 0]]], [1, 0], [1]) == 500_000


def test_a_perfect_prediction_has_no_rmse_when_confidences_round_up() -> None:
    assert metrics.rmse([[0, 0]], np.zeros((2, 1, 2)), [0.5, 0.500001], [1]) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pred": np.zeros((2, 2))}, r"pred\[None\]"),
        ({"ground_truth": np.zeros((3, 2))}, r"ground_truth has shape \(3, 2\)"),
        ({"avails": [1]}, "avails has shape"),
        ({"confidences": [1]}, "confidences has shape"),
        ({"confidences": [0.5, 0.4]}, "sum to 0.9, not 1"),
        ({"confidences": [1.5, -0.5]}, "negative"),
        ({"ground_truth": [[0, 0], [math.nan, 0]]}, r"ground_truth\[1, 0\] is nan"),
    ],
)
def test_a_metric_names_the_argument_at_fault(change: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        metrics.rmse(**{**AGENT, **change})


@pytest.mark.parametrize("avails", [[[1.0, 0.0]], [[True, False]]])
def test_ground_truth_is_written_in_the_format_of_the_competition(path: Path, avails: Any) -> None:
    write_gt_csv(path, [1572643684617362176], [7], [[[0.123456, -2], [3, 4.5]]], avails)
    assert path.read_bytes() == GT


def test_predictions_are_padded_to_three_modes(path: Path) -> None:
    write_pred_csv(path, **PRED_ARGUMENTS)
    assert path.read_bytes() == PRED
    assert plain(read_pred_csv(path)) == [
        {"track_id": "7", "timestamp": "5", "coords": [[[1, 2]], [[3, 4]], [[0, 0]]], "conf": [0.1, 0.9, 0]}
    ]


def test_tensors_are_written_like_arrays(path: Path) -> None:
    torch = pytest.importorskip("torch")
    write_pred_csv(path, **{name: torch.tensor(value) for name, value in PRED_ARGUMENTS.items()})
    assert path.read_bytes() == PRED


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"confs": None}, "pass confs too"),
        ({"confs": [[0.5, 0.6]]}, r"confs\[0\] .* sum to 1.1"),
        ({"coords": np.zeros((1, 1, 2))}, "leave out confs"),
        ({"coords": np.zeros((1, 4, 1, 2))}, "at most 3 modes"),
        ({"coords": np.full((1, 2, 1, 2), math.inf)}, r"coords\[0, 0, 0, 0\] is inf"),
        ({"track_ids": [1, 2]}, "track_ids has shape"),
        ({"timestamps": [1572643684617362176.0]}, "keep ids as int64"),
    ],
)
def test_bad_predictions_are_refused_and_the_old_file_stays(path: Path, change: dict[str, Any], message: str) -> None:
    path.write_text("old")
    with pytest.raises(ValueError, match=f"file.csv: .*{message}"):
        write_pred_csv(path, **{**PRED_ARGUMENTS, **change})
    assert path.read_text() == "old"


def test_a_full_disk_leaves_the_old_file_and_nothing_else(path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def fail(descriptor: int) -> None:
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left.*file\.csv"):
        write_pred_csv(path, **PRED_ARGUMENTS)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_writing_again_keeps_a_link_and_the_permissions(path: Path) -> None:
    path.touch(mode=0o600)
    link = path.with_name("link.csv")
    link.symlink_to(path)
    write_pred_csv(link, **PRED_ARGUMENTS)
    assert path.read_bytes() == PRED
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "content",
    [
        GT,
        b"\xef\xbb\xbf" + GT,
        GT.replace(b"\r\n", b"\n"),
        GT + b"\r\n \n,,,\n",
        GT.rstrip(),
        GT.replace(b",", b", "),
        b"," + GT.replace(b"\n1", b"\n0,1"),
        b"\n".join(b",".join(line.split(b",")[::-1]) for line in GT.splitlines()),
    ],
    ids=["as written", "BOM", "LF", "blank lines", "no last break", "spaces", "pandas index", "columns reversed"],
)
def test_a_file_reads_the_same_however_it_was_saved(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    assert plain(read_gt_csv(path)) == [GT_ROW]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (GT_HEADER, "no rows"),
        (GT.replace(b",coord_y01", b""), "line 1: column coord_y01 is missing"),
        (GT.replace(b"track_id", b"track_id,track_id"), "line 1: column track_id appears 2 times"),
        (GT.replace(b",", b";"), "line 1: .*comma-separated"),
        (GT.decode().encode("utf-16"), "line 1: .*UTF-8"),
        (PRED, "line 1: the columns are those of predictions"),
        (GT.replace(b"3.00000", b"nan"), "line 2: coord_x01 is 'nan'"),
        (GT.replace(b"3.00000", b"3,00000"), "line 2: the row has a stray comma"),
        (GT.replace(b"1572643684617362176", b"1.57264E+18"), "line 2: timestamp"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_line(path: Path, content: bytes, message: str) -> None:
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"file.csv.*{message}"):
        list(read_gt_csv(path))


def test_a_file_cut_anywhere_inside_a_row_is_refused(path: Path) -> None:
    for length in range(len(GT.rstrip())):
        path.write_bytes(GT[:length])
        with pytest.raises(ValueError, match=r"file\.csv"):
            list(read_gt_csv(path))


def test_confidences_in_a_file_must_sum_to_one(path: Path) -> None:
    path.write_bytes(PRED.replace(b"0.9", b"0.8"))
    with pytest.raises(ValueError, match=r"line 2: conf_0 to conf_2 .* sum to 0\.9"):
        list(read_pred_csv(path))


def score(folder: Path, ids: list[tuple[int, float]], chosen: Any, steps: int = 1) -> dict[str, Any]:
    """Scores predictions at x = timestamp + 3. Run together, the two rows' ids would both read 123."""
    write_gt_csv(folder / "gt.csv", [23, 3], [1, 12], [[[20, 0]], [[2, 0]]], [[1], [1]])
    timestamps, track_ids = zip(*ids)
    write_pred_csv(folder / "pred.csv", timestamps, track_ids, [[[time + 3, 0]] * steps for time in timestamps])
    return compute_metrics_csv(folder / "gt.csv", folder / "pred.csv", chosen)


def test_rows_are_matched_by_the_values_of_both_ids_and_averaged(tmp_path: Path) -> None:
    scores = score(tmp_path, [(3, 12.0), (23, 1.0)], [metrics.neg_multi_log_likelihood, metrics.time_displace])
    assert plain([scores]) == [{"neg_multi_log_likelihood": (36 / 2 + 16 / 2) / 2, "time_displace": [5]}]


@pytest.mark.parametrize(
    ("ids", "steps", "message"),
    [
        ([(23, 1)], 1, r"pred.csv lacks 1 of the 2 rows of .*gt.csv, starting with line 3 \(timestamp 3, track_id 12"),
        ([(23, 1), (3, 12), (4, 4)], 1, "gt.csv lacks 1 of the 3 rows of .*pred.csv, starting with line 4"),
        ([(23, 1), (3, 12), (23, 1)], 1, "pred.csv, line 4: timestamp 23, track_id 1 repeats line 2"),
        ([(23, 1), (3, 12)], 2, "pred.csv has 2 steps .* future_num_frames"),
    ],
)
def test_files_that_do_not_match_are_not_scored(tmp_path: Path, ids: Any, steps: int, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        score(tmp_path, ids, [metrics.rmse], steps)


@pytest.mark.parametrize("chosen", [[], metrics.rmse, ["rmse"], [lambda *_: 0, lambda *_: 1]])
def test_metrics_must_be_a_list_of_functions_with_distinct_names(tmp_path: Path, chosen: Any) -> None:
    with pytest.raises((TypeError, ValueError), match="metrics"):
        score(tmp_path, [(23, 1), (3, 12)], chosen)
