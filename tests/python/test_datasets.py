import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ZARR, assert_same, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset
from rasterfeed.evaluation import read_gt_csv

PEDESTRIAN = 14


@pytest.fixture(scope="module")
def info(agents):
    return agents.sample_info()


def test_a_sample_has_l5kits_types(agents):
    sample = agents[0]
    assert sample["image"].shape == (agents.rasterizer.num_channels(), 32, 48) == (9, 32, 48)
    assert sample["image"].dtype == np.float32 and sample["image"].max() == 1
    scalars = {key: type(value) for key, value in sample.items() if np.ndim(value) == 0}
    assert scalars == {
        "frame_index": np.int64,
        "scene_index": int,
        "yaw": float,
        "curr_speed": np.float32,
        "timestamp": np.int64,
        "track_id": np.int64,
    }


def test_negative_and_numpy_indices_work_and_iteration_ends(agents, frames):
    assert_same(agents[np.int32(-1)], agents[len(agents) - 1])
    assert [sample["frame_index"] for sample in frames(3)] == [0, 1, 2]


@pytest.mark.parametrize("index", [10**9, -(10**9), 10**30])
def test_an_index_out_of_range_is_an_exception_and_reading_goes_on(agents, index):
    with pytest.raises(IndexError, match="outside the dataset"):
        agents[index]
    assert agents[0]["scene_index"] == 0


def test_sample_info_agrees_with_the_samples(agents, info):
    indices = np.linspace(0, len(agents) - 1, 300).astype(int)
    samples = agents.__getitems__(indices)
    for key in ("scene_index", "frame_index", "timestamp", "track_id"):
        assert [sample[key] for sample in samples] == info[key][indices].tolist()
    assert PEDESTRIAN in info["agent_class"] and not info["source"].any()


def test_scene_and_frame_indices_name_their_samples(agents, info):
    assert_array_equal(agents.get_scene_indices(1), np.flatnonzero(info["scene_index"] == 1))
    in_frame = (info["scene_index"] == 0) & (info["frame_index"] == 20)
    assert_array_equal(agents.get_frame_indices(20), np.flatnonzero(in_frame))
    assert agents.get_frame_indices(0).shape == (0,)
    with pytest.raises(IndexError, match="no scene"):
        agents.get_scene_indices(10**6)


def test_get_frame_reaches_any_track_from_either_kind_of_dataset(agents, frames):
    sample, ego = agents[5], frames(8)
    place = sample["scene_index"], sample["frame_index"], sample["track_id"]
    assert_same(ego.get_frame(*place), sample)
    assert_same(agents.get_frame(0, 7), ego[7])
    with pytest.raises(IndexError, match="track 999999"):
        ego.get_frame(0, 7, 999999)


def test_a_mask_picks_agent_rows(town, agent_rows):
    mask = np.zeros(agent_rows, bool)
    mask[:100] = True
    first = AgentDataset(small_config(), ZARR, town, agents_mask=mask).sample_info()
    mask[0:100:2] = False
    odd = AgentDataset(small_config(), ZARR, town, agents_mask=mask).sample_info()
    assert_array_equal(odd["track_id"], first["track_id"][1::2])


@pytest.mark.parametrize("mask", [np.ones(5, bool), np.ones((5, 2)), "mask.npz"])
def test_a_mask_of_the_wrong_length_or_kind_is_an_exception(town, mask):
    with pytest.raises(ValueError, match="agents_mask"):
        AgentDataset(small_config(), ZARR, town, agents_mask=mask)


def test_indices_pick_among_every_nth_frame(town, info):
    dataset = AgentDataset(small_config(), ZARR, town, every_nth_frame=10, indices=[40, 3, -1])
    assert_array_equal(
        dataset.sample_info()["timestamp"], info["timestamp"][info["frame_index"] % 10 == 0][[40, 3, -1]]
    )
    with pytest.raises(TypeError, match="flatnonzero"):
        AgentDataset(small_config(), ZARR, town, indices=info["frame_index"] > 5)


def test_a_list_of_zarrs_is_joined(town, agents):
    joined = AgentDataset(small_config(), [ZARR, town / ZARR], town)
    assert len(joined) == 2 * len(agents)
    sample = joined[len(agents) + 3]
    assert sample.pop("source") == 1
    assert_same(sample, agents[3])


def test_a_chopped_set_has_the_true_targets_that_its_gt_csv_holds(town, agents, tmp_path):
    chopped = AgentDataset(small_config(), ZARR, town, chop=30)
    sample = chopped[0]
    assert set(chopped.sample_info()["frame_index"]) == {29} and sample["target_availabilities"].all()
    for dataset in chopped, agents:
        assert_same(dataset.get_frame(sample["scene_index"], 29, sample["track_id"]), sample)
    assert_same(chopped.get_frame(0, 29), agents.get_frame(0, 29))
    with pytest.raises(IndexError, match="no frame 30"):
        chopped.get_frame(0, 30)
    assert_array_equal(chopped.get_frame_indices(30 + 29), chopped.get_scene_indices(1))
    chopped.write_gt_csv(tmp_path / "gt.csv")
    rows = list(read_gt_csv(tmp_path / "gt.csv"))
    whole = EgoDataset(small_config(), ZARR, town).get_frame(sample["scene_index"], 29, sample["track_id"])
    assert len(rows) == len(chopped) and rows[0]["avail"].all()
    assert_allclose(rows[0]["coord"], whole["target_positions"] @ whole["world_from_agent"][:2, :2].T, atol=1e-4)


def test_own_channels_are_the_usual_ones_picked_and_split(town, agents):
    groups = [["pedestrian"], ["car", "cyclist"]]
    dataset = AgentDataset(small_config(history_box_frames=[0, 2], box_classes=groups), ZARR, town)
    image, usual = dataset[200]["image"], agents[200]["image"]
    assert dataset.rasterizer.num_channels() == len(image) == 9
    assert_array_equal(image[4:], usual[[3, 5, 6, 7, 8]])
    assert_array_equal(np.maximum(image[0:2], image[2:4]), usual[[0, 2]])


def test_to_rgb_fades_the_past_over_the_map(agents):
    image = np.zeros((1, 4, 9), np.float32)
    image[..., 6:] = 0.2
    image[0, 0, [0, 1]] = image[0, 1, 1] = image[0, 2, 5] = 1
    want = [[0, 0, 255], [0, 0, 216], [0, 184, 0], [51, 51, 51]]
    assert agents.rasterizer.to_rgb(image)[0].tolist() == want
    with pytest.raises(ValueError, match="transpose"):
        agents.rasterizer.to_rgb(agents[0]["image"])


def test_a_dataset_pickles_after_use_and_from_another_folder(town, monkeypatch, tmp_path):
    monkeypatch.chdir(town)
    monkeypatch.setenv("L5KIT_DATA_FOLDER", ".")
    dataset = EgoDataset(small_config(), ZARR, indices=[9, 4])
    sample = dataset[1]
    monkeypatch.chdir(tmp_path)
    for other in (pickle.loads(pickle.dumps(dataset)), copy.deepcopy(dataset)):
        assert_same(other[1], sample)


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("start", [None, "fork", "spawn"])
def test_torchs_own_loader_collates_the_same_batches(torch, agents, start):
    dataset = torch.utils.data.Subset(agents, range(10))
    assert dataset[0]["scene_index"] == 0  # The stores are open before the fork.
    theirs = list(torch.utils.data.DataLoader(dataset, 4, num_workers=int(bool(start)), multiprocessing_context=start))
    ours = list(DataLoader(dataset, 4))
    assert len(ours) == len(theirs) == 3
    for pair in zip(ours, theirs):
        assert_same(*pair)


@pytest.mark.parametrize("method", ["__getitem__", "get_frame"])
def test_a_subclasss_changes_are_never_dropped_in_silence(town, method):
    def changed(self, *arguments, **options):
        return {**getattr(EgoDataset, method)(self, *arguments, **options), "own": 1}

    dataset = type("Own", (EgoDataset,), {method: changed})(small_config(), ZARR, town)
    assert [(sample["own"], sample["frame_index"]) for sample in dataset.__getitems__([3])] == [(1, 3)]
    assert next(iter(DataLoader(dataset, 2, num_workers=1)))["own"].tolist() == [1, 1]


def test_l5kits_arguments_are_refused_with_the_fix(town):
    with pytest.raises(TypeError, match="no ChunkedDataset or rasterizer"):
        AgentDataset(small_config(), object(), object())
    with pytest.raises(ValueError, match="absent.zarr"):
        AgentDataset(small_config(), "absent.zarr", town)
