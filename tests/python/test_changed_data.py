"""A dataset serves the data as it was when it was made, or raises."""

import copy
import json
import multiprocessing
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import ZARR, assert_same, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset
from rasterfeed.evaluation import read_gt_csv
from rasterfeed.logs import Scene, Track, Writer


def write_logs(path, version, frames=30):
    """The version shows in the car's speed, in the scene's name and in the times."""
    car = Track(1, "car", np.outer(np.arange(frames), [version, 0]), np.zeros(frames), (4, 2, 1))
    with Writer(path) as writer:
        writer.add(Scene(str(version), (np.arange(frames) - 5) * 10**8 + version, [car], present_frame=5))


def speed(sample):
    return sample["target_positions"][0, 0]


def from_gt_csv(dataset, folder):
    dataset.write_gt_csv(folder / "gt.csv")
    return next(iter(read_gt_csv(folder / "gt.csv")))["coord"][0, 0]


def after_closing(dataset, _):
    dataset.close()
    return speed(dataset[0])


def in_a_fork(dataset, _):
    context = multiprocessing.get_context("fork")
    answers = context.Queue()

    def read():
        try:
            answers.put(speed(dataset[0]))
        except (ValueError, RuntimeError) as error:
            answers.put(error)

    child = context.Process(target=read)
    child.start()
    answer = answers.get(timeout=100)
    child.join()
    if isinstance(answer, Exception):
        raise answer
    return answer


VERSION_SEEN_BY = {
    "index": lambda dataset, _: speed(dataset[0]),
    "get_frame": lambda dataset, _: speed(dataset.get_frame(0, 5, 1)),
    "loader": lambda dataset, _: next(iter(DataLoader(dataset, num_workers=1)))["target_positions"][0, 0, 0],
    "gt.csv": from_gt_csv,
    "scenario_id": lambda dataset, _: int(dataset.scenario_id(0)),
    "sample_info": lambda dataset, _: dataset.sample_info()["timestamp"][0],
    "pickle": lambda dataset, _: speed(pickle.loads(pickle.dumps(dataset))[0]),
    "copy": lambda dataset, _: speed(copy.deepcopy(dataset)[0]),
    "fork": in_a_fork,
    "closed": after_closing,
}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("in_place", [False, True])
def test_replaced_logs_are_never_served(tmp_path, in_place):
    path = tmp_path / "logs"
    write_logs(path, 1)
    write_logs(tmp_path / "new", 2)
    dataset = AgentDataset(small_config(), path)
    assert {name: read(dataset, tmp_path) for name, read in VERSION_SEEN_BY.items()} == dict.fromkeys(
        VERSION_SEEN_BY, 1
    )
    if not in_place:
        shutil.rmtree(path)
    shutil.copytree(tmp_path / "new", path, dirs_exist_ok=True)
    for name, read in VERSION_SEEN_BY.items():
        try:
            assert read(dataset, tmp_path) == 1, name
        except ValueError as error:
            assert "data has changed" in str(error), name
    assert speed(AgentDataset(small_config(), path)[0]) == 2


def test_the_gt_csv_of_a_chopped_set_is_never_of_other_data(tmp_path):
    write_logs(tmp_path / "logs", 1)
    dataset = AgentDataset(small_config(), tmp_path / "logs", chop=6)
    shutil.rmtree(tmp_path / "logs")
    write_logs(tmp_path / "logs", 2)
    with pytest.raises(ValueError, match="data has changed"):
        dataset.write_gt_csv(tmp_path / "gt.csv")
    assert not (tmp_path / "gt.csv").exists()


def test_a_copy_says_that_the_data_changed_and_not_that_an_index_is_wrong(tmp_path):
    write_logs(tmp_path / "logs", 1)
    saved = pickle.dumps(AgentDataset(small_config(), tmp_path / "logs", every_frame=True, indices=[15]))
    shutil.rmtree(tmp_path / "logs")
    write_logs(tmp_path / "logs", 1, frames=15)
    with pytest.raises(ValueError, match="data has changed"):
        list(pickle.loads(saved))  # An IndexError would end this loop in silence.


def test_a_copy_takes_equal_data_and_refuses_a_map_that_has_moved(town, tmp_path):
    data = shutil.copytree(town, tmp_path / "data")
    dataset = EgoDataset(small_config(), ZARR, data)
    sample, saved = dataset[3], pickle.dumps(dataset)
    shutil.rmtree(data)
    shutil.copytree(town, data, copy_function=shutil.copyfile)
    assert_same(pickle.loads(saved)[3], sample)

    meta = json.loads((data / "meta.json").read_text())
    meta["world_to_ecef"][0][3] += 5
    (data / "meta.json").write_text(json.dumps(meta))
    with pytest.raises(ValueError, match="data has changed"):
        pickle.loads(saved)[3]


def test_the_fingerprint_that_resume_states_store_never_changes(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / "logs-v1.zip").extractall(tmp_path)
    dataset = AgentDataset(small_config(), tmp_path, tracks="all")
    assert "29713fea503fe042" in DataLoader(dataset, seed=0).state_dict()["order"]
