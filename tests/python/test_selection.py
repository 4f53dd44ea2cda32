"""Selecting arguments hold together, and samples lose nothing."""

import numpy as np
import pytest
from sources import write_logs
from support import ZARR, assert_same, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset, MtrDataset, Rollout
from rasterfeed.logs import Scene, Track

FRAMES = 30
NO_MAP = {"WITHOUT_HDMAP": True, "FUTURE_NUM_FRAMES": 2}


def track(name, kind="car", frames=range(FRAMES), **options):
    positions = np.column_stack([np.arange(FRAMES), np.full(FRAMES, name)])
    return Track(name, kind, positions, np.zeros(FRAMES), (4, 2, 1), valid=np.isin(range(FRAMES), frames), **options)


def scene(name, tracks, present=None):
    return Scene(name, np.arange(FRAMES) * 10**8, tracks, ego=tracks[0].id, present_frame=present)


def column(dataset, key):
    return dataset.sample_info()[key].tolist()


def test_thinning_keeps_the_present_frame_and_the_chop(tmp_path):
    paths = [write_logs(tmp_path / str(at), scene("s", [track(0)], at)) for at in (10, 13)]
    assert column(AgentDataset(small_config(), paths, every_nth_frame=7), "frame_index") == [10, 13]
    assert column(EgoDataset(small_config(), paths[0], every_nth_frame=14), "frame_index") == [0, 10, 14, 28]
    assert column(AgentDataset(small_config(), paths, chop=12, every_nth_frame=7), "frame_index") == [11, 11]


def test_thinning_takes_no_source_away(tmp_path):
    brief = write_logs(tmp_path / "brief", scene("s", [track(0, role="context"), track(1, frames=range(3, 17))]))
    whole = write_logs(tmp_path / "whole", scene("s", [track(0)]))
    dataset = AgentDataset(small_config(), [brief, whole], every_nth_frame=10)
    assert column(dataset, "source") == [0, 1, 1] and column(dataset, "frame_index") == [13, 10, 20]


def test_a_chop_takes_the_least_history(tmp_path):
    path = write_logs(tmp_path / "logs", scene("s", [track(0), track(1, frames=range(8, FRAMES))]))
    lengths = [len(AgentDataset(small_config(), path, chop=12, min_frame_history=least)) for least in (None, 3, 4)]
    assert lengths == [2, 2, 1]


@pytest.mark.parametrize("other", [{"tracks": "scored"}, {"min_frame_history": 3}, {"min_frame_future": 1}])
def test_what_a_mask_would_overrule_is_refused(town, other):
    with pytest.raises(ValueError, match=f"leave out agents_mask or {next(iter(other))}"):
        AgentDataset(small_config(), ZARR, town, agents_mask=[True], **other)


@pytest.mark.parametrize(
    "settings, agents, egos",
    [
        ({"OBJECT_TYPE": ["TYPE_PEDESTRIAN"]}, [1, 2], [2]),
        ({"SAMPLE_INTERVAL": 2}, [0, 2], [0, 2]),
        ({"INFO_FILTER_DICT": {"filter_info_by_object_type": ["TYPE_PEDESTRIAN"]}}, [1, 1, 2], [2]),
    ],
)
def test_mtrs_filters_hold_for_a_mask_and_for_the_ego(tmp_path, settings, agents, egos):
    crowds = [track(0)], [track(0), track(1, "pedestrian")], [track(0, "pedestrian")]
    path = write_logs(tmp_path / "logs", *(scene(number, tracks, 10) for number, tracks in enumerate(crowds)))
    at_present = np.concatenate([np.arange(FRAMES).repeat(len(tracks)) == 10 for tracks in crowds])
    for selection in {}, {"agents_mask": at_present}:
        assert column(MtrDataset(path, settings, **selection), "scene_index") == agents
    assert column(EgoDataset({"DATA_CONFIG": settings}, path), "scene_index") == np.repeat(egos, FRAMES).tolist()


@pytest.fixture(scope="module")
def late_crowd(tmp_path_factory):
    """The present frame has one object, and 150 more come at frame 20."""
    tracks = [track(0), *(track(n, frames=range(20, FRAMES), role="context") for n in range(1, 151))]
    folder = tmp_path_factory.mktemp("crowd")
    return [write_logs(folder / str(present), scene("s", tracks, present)) for present in (10, None)]


def objects_in(sample):
    return int(np.asarray(sample["obj_trajs_mask"]).any(axis=-1).sum())


def test_the_objects_axis_fits_every_selection(late_crowd):
    path, without_present = late_crowd
    for dataset in (
        MtrDataset(path, NO_MAP, every_frame=True),
        MtrDataset(path, NO_MAP, chop=25, min_frame_future=1),
        MtrDataset(path, NO_MAP, agents_mask=np.ones(FRAMES + 1500, bool)),
        MtrDataset(without_present, NO_MAP),
        EgoDataset({"DATA_CONFIG": NO_MAP}, path),
    ):
        with dataset:
            assert objects_in(dataset[-1]) == 151 and len(dataset[-1]["obj_ids"]) == 160


def test_other_frames_of_a_dataset_get_the_room_that_they_need(late_crowd):
    dataset = MtrDataset(late_crowd[0], NO_MAP)
    sample = dataset[0]
    assert len(sample["obj_ids"]) == 32
    assert_same(dataset.get_frame(0, 10, sample["track_id"]), sample)
    with Rollout(dataset, num_workers=1) as rollout:
        rollout.reset(0, 0)
        assert objects_in(rollout.draw(0, 25)) == objects_in(dataset.get_frame(0, 25)) == 151


def test_a_join_takes_the_longest_objects_axis(torch, late_crowd):
    short, long = (MtrDataset(path, NO_MAP, indices=[-1]) for path in late_crowd)
    (batch,) = DataLoader(short + long, 2, num_workers=1)
    assert batch["obj_trajs_mask"].any(axis=2).sum(axis=1).tolist() == [1, 151]
    assert torch.equal(
        MtrDataset.collate_batch([short[0], long[0]])["input_dict"]["obj_trajs"], batch["obj_trajs"][:, :151]
    )
    with pytest.raises(ValueError, match="max_objects"):
        DataLoader(long + MtrDataset(late_crowd[0], NO_MAP, max_objects=8))


@pytest.mark.parametrize("seed", range(3))
def test_the_objects_axis_is_the_least_that_fits(tmp_path, seed):
    random = np.random.default_rng(seed)
    history, seen = int(random.integers(1, 8)), random.random((400, FRAMES)) < 0.05
    seen[0] = True
    tracks = [track(n, frames=np.flatnonzero(frames)) for n, frames in enumerate(seen) if frames.any()]
    path = write_logs(tmp_path / "logs", scene("s", tracks, 0))
    most = max(seen[:, max(frame - history, 0) : frame + 1].any(axis=1).sum() for frame in range(FRAMES))
    dataset = MtrDataset(path, NO_MAP, history_num_frames=history, every_frame=True)
    assert most <= len(dataset[0]["obj_ids"]) < most + 32
