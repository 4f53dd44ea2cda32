import itertools

import numpy as np
import pytest
from support import ZARR, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset

KEYS = ["scene_index", "frame_index", "track_id"]


def samples_of(batches):
    return [row for batch in batches for row in zip(*(batch[key].tolist() for key in KEYS))]


@pytest.mark.parametrize("kind", [AgentDataset, EgoDataset])
def test_an_epoch_has_every_sample_once_and_mixes_one_window_of_scenes_at_a_time(town, kind):
    dataset = kind(small_config(), ZARR, town, every_nth_frame=20)
    loader = DataLoader(dataset, 50, shuffle=True, seed=1, shuffle_window=5, keys=KEYS)
    first = samples_of(loader)
    assert sorted(first) == sorted(samples_of(DataLoader(dataset, 50, keys=KEYS)))

    scenes = np.array([scene for scene, _, _ in first])
    by_first_sight = list(dict.fromkeys(scenes.tolist()))
    windows = np.array([by_first_sight.index(scene) // 5 for scene in scenes])
    assert len(by_first_sight) == 12 and (np.diff(windows) >= 0).all()
    assert (np.diff(scenes) != 0).mean() > 0.5
    assert {scene for scene, _, _ in samples_of(loader)[:40]} != set(by_first_sight[:5])


def test_a_windowed_state_resumes_and_keeps_its_meaning(town):
    dataset = EgoDataset(small_config(), ZARR, town, every_nth_frame=100)
    loader = DataLoader(dataset, 4, shuffle=True, shuffle_window=2, keys=KEYS)
    order = "shuffled in windows of 2 scenes"
    state = {"version": 1, "order": order, "samples": 36, "seed": 7, "epoch": 2, "position": 4}
    loader.load_state_dict(state)
    assert [sample[:2] for sample in samples_of(itertools.islice(loader, 1))] == [
        (2, 100),
        (1, 100),
        (9, 100),
        (0, 200),
    ]
    with pytest.raises(ValueError, match="windows of 3 scenes"):
        DataLoader(dataset, 4, shuffle=True, shuffle_window=3).load_state_dict(state)


def test_a_window_is_refused_without_a_shuffle_or_with_unsorted_samples(town):
    with pytest.raises(ValueError, match="needs shuffle"):
        DataLoader(EgoDataset(small_config(), ZARR, town), shuffle_window=2)
    unsorted = EgoDataset(small_config(), ZARR, town, indices=[900, 3])
    with pytest.raises(ValueError, match="sort the indices"):
        next(iter(DataLoader(unsorted, shuffle=True, shuffle_window=2)))
