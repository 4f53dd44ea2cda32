"""Each recipe's batches go into Predictions as they are, and from there into a submission and a plot."""

import numpy as np
import pytest
from random_scenarios import argoverse_case, waymo_case
from scenario_files import write_tfrecord
from test_python_batches import import_geometric

import rasterfeed
from rasterfeed import recipes
from rasterfeed.evaluation import Predictions, score_submission

AT_THE_PRESENT = {"starting_frame": None, "object_type": ["VEHICLE", "PEDESTRIAN", "CYCLIST"]}


@pytest.fixture(scope="module")
def splits(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("splits")
    argoverse_case(folder / "argoverse", 0, 3)
    scenarios = waymo_case(1, 3, joint=True, awkward=False)[0]
    for scenario in scenarios:  # As in the real splits, the ego is seen, and only the three ranked types are predicted.
        scenario.sdc_track_index = scenario.tracks_to_predict[0].track_index
        for track in scenario.tracks:
            track.object_type = 1 + track.object_type % 3
    return {"waymo": write_tfrecord(folder / "a.tfrecord", *scenarios), "argoverse": folder / "argoverse"}


# Each model's own target, which lies in the frame in which that model predicts.
TARGETS = {
    "qcnet": lambda batch: batch["agent"]["target"][..., :2],
    "smart": lambda batch: batch["agent"]["position"][:, 11:, :2],
    "forecast_mae": lambda batch: batch["y"][:, 0],
    "unitraj_autobot": lambda batch: batch["input_dict"]["center_gt_trajs"][..., :2],
}


@pytest.mark.parametrize(
    ("name", "data", "settings"),
    [
        ("qcnet", "argoverse", {}),
        ("qcnet", "waymo", {"num_historical_steps": 11, "num_future_steps": 80}),
        ("smart", "waymo", {}),
        ("forecast_mae", "argoverse", {}),
        ("unitraj_autobot", "argoverse", AT_THE_PRESENT),
        ("unitraj_autobot", "waymo", {**AT_THE_PRESENT, "past_len": 11, "future_len": 80, "split": "test"}),
    ],
)
def test_a_models_own_targets_moved_by_a_metre_are_a_metre_off(torch, splits, tmp_path, name, data, settings):
    import_geometric()
    dataset = recipes.load(name, splits[data], **settings)
    predictions = Predictions(dataset)
    for batch in torch.utils.data.DataLoader(dataset, 2, shuffle=True, collate_fn=dataset.collate_fn):
        modes = TARGETS[name](batch)[:, None] + torch.tensor([[[0.6, 0.8]], [[3, 4]]])
        predictions.add(batch, modes, torch.tensor([0.25, 0.75]).expand(len(modes), 2))
    table = predictions.table()
    errors = table["min_fde"][np.isfinite(table["min_fde"])]
    assert len(errors) >= 3 and errors == pytest.approx(1, abs=0.01)
    predictions.write(file := tmp_path / ("s.binproto" if data == "waymo" else "s.parquet"))
    assert score_submission(file, splits[data]) == pytest.approx(predictions.score())

    ax = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    rasterfeed.plot(dataset, table["index"][0], predictions, ax=ax, track_id=table["track_id"][0])
    assert [line.get_gid() for line in ax.lines].count("prediction") == 2
