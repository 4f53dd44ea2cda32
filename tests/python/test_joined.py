"""Datasets of several sources."""

import shutil
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ZARR, assert_same, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset, Rollout
from rasterfeed.live import LiveSampler
from rasterfeed.logs import Scene, Track, Writer
from rasterfeed.tables import SceneTables


def write_logs(path, name, has_ego=True):
    """One scene, whose one car drives a metre a frame for each letter of the name."""
    car = Track(f"car of {name}", "car", np.outer(np.arange(8), [len(name), 0]), np.zeros(8), (4, 2, 1))
    with Writer(path) as writer:
        writer.add(Scene(name, np.arange(8) * 10**8, [car], ego=car.id if has_ego else None, present_frame=1))
    return path


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    return {name: write_logs(folder / name, name) for name in ("a", "bb", "ccc")}


@pytest.fixture
def joined(logs):
    return AgentDataset(small_config(), [logs[name] for name in ("a", "a", "bb", "a")])


def test_a_source_is_its_place_in_the_list_repeats_included(joined):
    track = joined[0]["track_id"]
    assert joined.sample_info()["source"].tolist() == [0, 1, 2, 3]
    for source, name in enumerate(["a", "a", "bb", "a"]):
        assert joined.scenario_id(0, source=source) == name
        assert joined.original_track_id(0, track, source=source) == f"car of {name}"
        assert joined.get_scene_indices(0, source=source).tolist() == [source]
        assert joined.get_frame_indices(1, source=source).tolist() == [source]
        assert_same(joined.get_frame(0, 1, track, source=source), joined[source])
    with pytest.raises(IndexError, match="no source 4"):
        joined.scenario_id(0, source=4)


@pytest.mark.parametrize(
    ("lookup", "arguments"),
    [
        ("scenario_id", (0,)),
        ("original_track_id", (0, -1)),
        ("get_frame", (0, 1)),
        ("get_scene_indices", (0,)),
        ("get_frame_indices", (1,)),
    ],
)
def test_a_lookup_needs_the_source_exactly_where_that_matters(logs, joined, lookup, arguments):
    with pytest.raises(ValueError, match="joins several sources.*source="):
        getattr(joined, lookup)(*arguments)
    getattr(joined, lookup)(*arguments, source=0)
    for paths in logs["a"], [logs["a"]] * 2:
        getattr(AgentDataset(small_config(), paths), lookup)(*arguments)


def test_a_source_that_is_listed_twice_has_a_scenes_samples_in_both_places(logs):
    assert AgentDataset(small_config(), [logs["a"]] * 2).get_scene_indices(0).tolist() == [0, 1]


def test_rollouts_tables_and_live_samplers_guess_no_source(joined, town, tmp_path):
    rollout = Rollout(joined)
    for lookup in rollout.scene_lengths, lambda: rollout.reset(0, 0), lambda: SceneTables.of(joined):
        with pytest.raises(ValueError, match="joins several sources"):
            lookup()
    with pytest.raises(ValueError, match="joins several sources"):
        LiveSampler(joined, scene=0)
    shutil.copytree(town / ZARR, tmp_path / "copy.zarr")
    on_one_map = EgoDataset(small_config(), [ZARR, tmp_path / "copy.zarr"], town)
    assert LiveSampler(on_one_map).frames_needed == LiveSampler(on_one_map, source=1).frames_needed


def test_a_subclasss_get_frame_is_told_the_source(logs, joined):
    class Own(AgentDataset):
        def get_frame(self, *place, **options):
            return super().get_frame(*place, **options)

    dataset = Own(small_config(), [logs[name] for name in ("a", "a", "bb", "a")])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for index in range(4):
            assert_same(dataset[index], joined[index])


def test_get_frame_needs_a_recording_vehicle_only_in_the_scene_that_it_reads(logs, tmp_path):
    dataset = AgentDataset(small_config(), [write_logs(tmp_path / "none", "none", has_ego=False), logs["bb"]])
    assert dataset.get_frame(0, 1, source=1)["target_positions"][0, 0] == 2
    with pytest.raises(ValueError, match="none names no ego"):
        dataset.get_frame(0, 1, source=0)


def test_get_frame_serves_all_sources_also_after_close(logs):
    with AgentDataset(small_config(), list(logs.values())) as dataset:
        assert [dataset.get_frame(0, 1, source=k)["target_positions"][0, 0] for k in range(3)] == [1, 2, 3]
    assert dataset[2]["target_positions"][0, 0] == 3


def test_closing_a_dataset_leaves_its_loader_at_work(logs):
    with AgentDataset(small_config(), list(logs.values())) as dataset:
        batches = iter(DataLoader(dataset, num_workers=1))
        next(batches)
    assert [batch["target_positions"][0, 0, 0] for batch in batches] == [2, 3]


def test_a_shuffle_window_takes_a_source_twice(town):
    dataset = EgoDataset(small_config(), [ZARR, ZARR], town, every_nth_frame=50)
    (batch,) = DataLoader(dataset, len(dataset), shuffle=True, shuffle_window=2, keys=["timestamp"], num_workers=1)
    assert_array_equal(np.sort(batch["timestamp"]), np.sort(dataset.sample_info()["timestamp"]))


OWN_KEYS = ["index", "source", "agent_class", "scene_index", "track_id"]


def test_a_shuffled_batch_names_the_scenario_of_each_sample(joined):
    (batch,) = DataLoader(joined, 4, shuffle=True, seed=1, keys=[*OWN_KEYS, "target_positions"], num_workers=1)
    assert sorted(batch["index"].tolist()) == [0, 1, 2, 3] and batch["source"].tolist() == batch["index"].tolist()
    for source, scene, targets in zip(batch["source"], batch["scene_index"], batch["target_positions"]):
        assert len(joined.scenario_id(scene, source=source)) == targets[0, 0]


def test_a_join_gives_its_source_and_our_other_keys_come_only_on_request(logs, joined):
    for dataset, own_keys in (joined, {"source"}), (AgentDataset(small_config(), logs["ccc"]), set()):
        for sample in dataset[0], next(iter(DataLoader(dataset, num_workers=1))):
            assert {"index", "source", "agent_class"} & {*sample} == own_keys


def test_index_and_source_count_through_torchs_wrappers(torch, logs, joined):
    wrapped = torch.utils.data.Subset(joined + AgentDataset(small_config(), logs["ccc"]), [4, 1, 3])
    (batch,) = DataLoader(wrapped, batch_sampler=[[-1, 0, 1]], keys=OWN_KEYS, num_workers=1)
    assert batch["index"].tolist() == [2, 0, 1] and batch["source"].tolist() == [3, 4, 1]


@pytest.mark.parametrize("kind", [AgentDataset, EgoDataset])
def test_own_keys_agree_with_sample_info(town, tmp_path, kind):
    bus = Track("own", "bus", np.zeros((8, 2)), np.zeros(8), (9, 3, 3))
    with Writer(tmp_path / "bus") as writer:
        writer.add(Scene("bus", np.arange(8) * 10**8, [bus], ego="own", present_frame=0))
    dataset = kind(small_config(), [ZARR, tmp_path / "bus"], town, every_nth_frame=100)
    info = dataset.sample_info()
    (batch,) = DataLoader(dataset, len(dataset), shuffle=True, keys=OWN_KEYS, augment={"mirror": 0.5}, num_workers=1)
    for key in OWN_KEYS[1:]:
        assert_array_equal(batch[key], info[key][np.asarray(batch["index"])], key)


def test_a_gt_csv_is_refused_where_sources_share_its_row_names(joined, tmp_path):
    with pytest.raises(ValueError, match="those repeat between these scenes"):
        joined.write_gt_csv(tmp_path / "gt.csv")
