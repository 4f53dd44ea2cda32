"""The table of errors, scores by group, and the scores of a join."""

import numpy as np
import pytest
from random_scenarios import argoverse_case, waymo_case
from scenario_files import write_tfrecord
from sources import random_scene, write_logs
from support import ZARR, small_config

from rasterfeed import AgentDataset, DataLoader
from rasterfeed.data import PERCEPTION_LABELS
from rasterfeed.evaluation import Predictions

pandas = pytest.importorskip("pandas")

CONFIG = small_config({"future_num_frames": 80}, map_type="box_debug")
KEYS = ["index", "source", "scene_index", "frame_index", "track_id", "world_from_agent"]
KEYS += ["target_positions", "target_availabilities"]


@pytest.fixture(scope="module")
def paths(tmp_path_factory, town):
    folder = tmp_path_factory.mktemp("breakdowns")
    argoverse_case(folder / "argoverse", 0, 6)
    return {
        "waymo": write_tfrecord(folder / "a.tfrecord", *waymo_case(1, 16, joint=False, awkward=False)[0]),
        "pairs": write_tfrecord(folder / "b.tfrecord", *waymo_case(2, 12, joint=True, awkward=False)[0]),
        "argoverse": folder / "argoverse",
        "logs": write_logs(folder / "logs", random_scene(0), random_scene(1)),
        "lyft": town / ZARR,
    }


class Guesses:
    """Three modes for each sample of a dataset, which depend only on the sample's ids."""

    def __init__(self, path, **selection):
        self.dataset = AgentDataset(CONFIG, path, **selection)
        (self.batch,) = DataLoader(self.dataset, len(self.dataset), keys=KEYS, numpy=True, num_workers=1)
        seeds = np.column_stack([self.batch[key] for key in ("scene_index", "frame_index", "track_id")])
        randoms = [np.random.default_rng(seed) for seed in seeds]
        drift = np.array([random.normal(0, 2, (3, 1, 2)) for random in randoms]) * np.linspace(0.1, 1, 80)[:, None]
        self.coords = self.batch["target_positions"][:, None] + drift
        self.confidences = np.array([random.dirichlet(np.ones(3)) for random in randoms])

    def of(self, indices=None, **options):
        predictions = Predictions(self.dataset, **options)
        indices = np.random.default_rng(0).permutation(len(self.dataset) if indices is None else indices)
        for rows in np.array_split(indices, 3):
            if len(rows):
                batch = {key: values[rows] for key, values in self.batch.items()}
                predictions.add(batch, self.coords[rows], self.confidences[rows])
        return predictions


@pytest.fixture(scope="module", params=["waymo", "argoverse", "logs", "lyft"])
def guesses(request, paths):
    selection = {"lyft": {"indices": range(9000, 0, -150)}, "waymo": {"tracks": "all"}}.get(request.param, {})
    return Guesses(paths[request.param], **selection)


def test_the_table_has_each_samples_ids_and_errors(guesses):
    dataset, predictions = guesses.dataset, guesses.of()
    table, info = pandas.DataFrame(predictions.table()), dataset.sample_info()
    assert table["index"].tolist() == list(range(len(dataset))) and table["scored"].sum() == len(predictions)
    for key in "source", "scene_index", "frame_index", "track_id":
        assert table[key].tolist() == info[key].tolist()
    assert [f"PERCEPTION_LABEL_{name.upper()}" for name in table["class"]] == [
        PERCEPTION_LABELS[number] for number in info["agent_class"]
    ]
    # Waymo scores every fifth step, and Argoverse the first 60.
    steps = {"waymo": slice(4, None, 5), "argoverse": slice(60)}.get(predictions.benchmark, slice(None))
    for index, row in table.iterrows():
        assert row["scenario_id"] == dataset.scenario_id(row["scene_index"])
        assert row["original_track_id"] == dataset.original_track_id(row["scene_index"], row["track_id"])
        known = guesses.batch["target_availabilities"][index, steps] > 0
        errors = np.linalg.norm(guesses.coords[index] - guesses.batch["target_positions"][index], axis=2)
        errors = errors[:, steps][:, known]
        wanted = [errors.mean(axis=1).min(), errors[:, -1].min()] if known.any() else [np.nan] * 2
        np.testing.assert_allclose([row["min_ade"], row["min_fde"]], wanted, atol=2e-3)


def test_a_score_that_is_a_mean_is_that_of_its_column(guesses):
    predictions = guesses.of()
    table, scores = pandas.DataFrame(predictions.table()), predictions.score()
    if predictions.benchmark == "waymo":
        table = table[table["class"] == "car"]
        scores = {name[8:]: score for name, score in scores.items() if name[:8] == "vehicle/" and "map" not in name}
        assert {"straight", "left_turn"} <= set(table["shape"])
    assert len(scores) >= 3 and table[list(scores)].mean().to_dict() == pytest.approx(scores)


def test_a_groups_scores_are_those_of_its_tracks_alone(guesses):
    predictions, count = guesses.of(), len(guesses.dataset)
    assert predictions.score(by="source") == {0: predictions.score()}
    labels = np.where(np.arange(count) % 3 == 0, "third", "rest")
    classes = predictions.table()["class"]
    for by, own in (labels, labels), ("class", classes), (lambda table: labels[table["index"]].tolist(), labels):
        scores = predictions.score(by=by)
        assert list(scores) == sorted(set(own[predictions.table()["scored"]]))
        for label, found in scores.items():
            assert found == guesses.of(np.flatnonzero(own == label)).score(partial=True)


def test_waymos_map_by_class_is_the_leaderboards_and_no_mean_of_rows(paths):
    predictions = Guesses(paths["waymo"]).of()
    whole, by_class, halves = predictions.score(), predictions.score(by="class"), predictions.score(by="scene_index")
    assert by_class["car"]["vehicle/5s/map"] == whole["vehicle/5s/map"] > 0
    assert by_class["pedestrian"]["pedestrian/8s/soft_map"] == whole["pedestrian/8s/soft_map"]
    by_scene = [scores["vehicle/5s/map"] for scores in halves.values() if "vehicle/5s/map" in scores]
    assert np.mean(by_scene) != pytest.approx(whole["vehicle/5s/map"], rel=0.01)


@pytest.mark.parametrize("name", ["pairs", "argoverse"])
def test_joint_tracks_share_their_scenarios_values_which_count_once(paths, name):
    guesses = Guesses(paths[name])
    predictions, scenes = guesses.of(joint=True), guesses.batch["scene_index"]
    table = pandas.DataFrame(predictions.table())
    column = "3s/min_ade" if name == "pairs" else "k6/avg_min_ade"
    assert table.groupby("scene_index")[column].nunique().max() == 1 and len(table) > table["scene_index"].nunique()
    for label, scores in predictions.score(by=scenes % 2).items():
        assert scores == guesses.of(np.flatnonzero(scenes % 2 == label), joint=True).score(partial=True)
    if name == "pairs":  # A pair is in the group of each of its tracks.
        by_class, whole = predictions.score(by="class"), predictions.score()
        assert by_class["car"]["vehicle/3s/map"] == whole["vehicle/3s/map"]
        assert by_class["pedestrian"]["pedestrian/3s/min_ade"] == whole["pedestrian/3s/min_ade"]
        assert "pedestrian/3s/min_ade" in by_class["car"]


def test_missing_labels_are_left_out_and_bad_ones_refused(paths):
    guesses = Guesses(paths["argoverse"])
    predictions, count = guesses.of(), len(guesses.dataset)
    first = guesses.batch["scene_index"] == 0
    for labels in (
        [7 if own else None for own in first],
        np.where(first, 7, np.nan),
        np.ma.MaskedArray([7] * count, ~first),
        pandas.Series([7 if own else None for own in first], dtype="Int64"),
    ):
        assert predictions.score(by=labels) == {7: guesses.of(np.flatnonzero(first)).score(partial=True)}
    with pytest.raises(ValueError, match="by is 'type'; name a column of table.*class"):
        predictions.score(by="type")
    with pytest.raises(ValueError, match=f"shape .3,.; give one label for each of the dataset's {count} samples"):
        predictions.score(by=[1, 2, 3])
    with pytest.raises(TypeError, match="only numbers, or only strings"):
        predictions.score(by=["a", *[1] * (count - 1)])
    part = guesses.of(np.flatnonzero(~first))
    with pytest.raises(ValueError, match="scenario-0 is missing"):
        part.score(by="class")
    assert list(part.score(by=first, partial=True)) == list(part.score(by=first[~first], partial=True)) == [False]


def test_a_join_gets_each_benchmarks_scores_under_its_name(paths, tmp_path):
    names = ["argoverse", "logs", "waymo"]
    joined, alone = Guesses([paths[name] for name in names]), [Guesses(paths[name]).of() for name in names]
    predictions = joined.of()
    wanted = [
        {f"{prefix}/{name}": value for name, value in own.score().items()}
        for prefix, own in zip(["argoverse", "other", "waymo"], alone)
    ]
    assert predictions.score() == {**wanted[0], **wanted[1], **wanted[2]} and predictions.benchmark is None
    assert predictions.score(by="source") == dict(enumerate(wanted))
    table = predictions.table()
    np.testing.assert_array_equal(table["min_fde"], np.concatenate([own.table()["min_fde"] for own in alone]))
    assert np.isnan(table["waymo/3s/min_ade"][table["source"] < 2]).all()

    arrays = predictions.to_arrays()
    for source, own in enumerate(alone):
        positions = own.to_arrays()["positions"]
        np.testing.assert_array_equal(
            arrays["positions"][arrays["source"] == source, :, : positions.shape[2]], positions
        )
    assert np.isnan(arrays["positions"][arrays["source"] == 2, :, 16:]).all()

    only_waymo = joined.of(np.flatnonzero(joined.batch["source"] == 2))
    assert only_waymo.score(partial=True) == wanted[2]
    with pytest.raises(ValueError, match="is missing, and so is all of its source"):
        only_waymo.score()
    with pytest.raises(ValueError, match="joins different kinds of data"):
        predictions.write(tmp_path / "s.parquet")


def test_without_the_official_rules_a_join_gets_one_score(paths):
    guesses = Guesses([paths["argoverse"], paths["waymo"], paths["lyft"]], every_nth_frame=200)
    predictions = guesses.of(official=False)
    table, scores = predictions.table(), predictions.score()
    assert table["scored"].all() and set(table["source"]) == {0, 1, 2}
    assert scores["min_ade"] == pytest.approx(np.nanmean(table["min_ade"]))
    assert 0 < scores["miss_rate"] == (table["min_fde"] > 2).sum() / np.isfinite(table["min_fde"]).sum() < 1
    with pytest.raises(ValueError, match="differ in their data"):
        predictions.extend(guesses.of())
