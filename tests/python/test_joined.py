"""Datasets of several sources."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ZARR, assert_same, descendants, eventually, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset
from rasterfeed.logs import Scene, Track, Writer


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
def test_a_lookup_warns_exactly_where_the_source_matters(logs, joined, lookup, arguments):
    def warns(dataset, **source):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            getattr(dataset, lookup)(*arguments, **source)
        return any("source=" in str(warning.message) and warning.filename == __file__ for warning in caught)

    assert warns(joined) and not warns(joined, source=0)
    assert not warns(AgentDataset(small_config(), logs["a"]))
    assert warns(AgentDataset(small_config(), [logs["a"]] * 2)) == lookup.endswith("indices")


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
    with pytest.raises(ValueError, match="none names no recording vehicle"):
        dataset.get_frame(0, 1, source=0)


def test_get_frame_serves_all_sources_with_one_renderer_which_close_ends(logs):
    before = descendants()
    with AgentDataset(small_config(), list(logs.values())) as dataset:
        dataset.get_frame(0, 1, source=0)
        helpers = descendants() - before
        assert [dataset.get_frame(0, 1, source=k)["target_positions"][0, 0] for k in range(3)] == [1, 2, 3]
        assert helpers and descendants() - before == helpers
    assert eventually(lambda: not descendants() & helpers)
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
