import numpy as np
import pytest
from support import ZARR, small_config
from vector_support import FRAMES, rows_of, standing, vector_config, write_scene

from rasterfeed import AgentDataset, DataLoader, EgoDataset, EgoDatasetVectorized
from rasterfeed.logs import Track

ATTRIBUTES = {"scene": {"rain": "bool"}, "track": {"mass": "float32", "serial": "int64"}, "state": {"gear": "int32"}}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The ego faces north, and its speedometer shows the frame's number."""
    steps = np.arange(FRAMES)
    ego = Track(
        1, "car", np.zeros((FRAMES, 2)), np.full(FRAMES, np.pi / 2), (4, 2, 1), velocities=np.outer(steps, [0, 1]),
        attributes={"mass": 1.5, "serial": 2**60 + 1, "maker": "us"}, state_attributes={"gear": steps},
    )  # fmt: skip
    measured = standing(
        2, 3, 0, [3, 4, 6], velocities=np.tile([2, 0], (FRAMES, 1)), state_attributes={"gear": -9 * steps}
    )
    tracks = [ego, measured, standing(3, 9, 0, attributes={"mass": 7.0})]
    return write_scene(tmp_path_factory.mktemp("requested") / "logs", tracks, attributes={"rain": True})


def only_sample(dataset, keys, **options):
    return rows_of(next(iter(DataLoader(dataset, keys=[*keys, "track_id"], num_workers=1, **options))))[0]


def test_measured_velocities_come_in_the_samples_axes_and_only_on_request(logs):
    dataset = EgoDatasetVectorized(vector_config(), logs, indices=[4])
    assert not any("measured" in key for key in dataset[0])
    keys = [
        f"{whose}_measured_velocities" for whose in ("history", "all_other_agents_history", "all_other_agents_future")
    ]
    own, past, future = (only_sample(dataset, keys)[key] for key in keys)
    np.testing.assert_allclose(own, [[4, 0], [3, 0], [0, 0], [0, 0]], atol=1e-6)
    np.testing.assert_allclose(past[0], [[0, -2], [0, -2], [0, 0], [0, 0]], atol=1e-6)
    np.testing.assert_allclose(future[0, :, 1], [0, -2, 0, 0, 0], atol=1e-6)
    assert np.isnan(past[1]).all() and not past[2:].any()
    mirrored = only_sample(dataset, keys, augment={"mirror": 1})[keys[1]]
    np.testing.assert_allclose(mirrored[0, 0], [0, 2], atol=1e-6)


def test_a_raster_dataset_has_measured_velocities_too(logs, town):
    keys = ["target_measured_velocities", "target_velocities"]
    sample = only_sample(EgoDataset(small_config(), logs, indices=[6]), keys)
    np.testing.assert_allclose(sample[keys[0]][:, 0], [7, 8, 9, 0, 0], atol=1e-6)
    assert not sample[keys[1]].any()
    batch = next(iter(DataLoader(AgentDataset(small_config(), ZARR, town), 64, keys=keys, shuffle=True, seed=0)))
    measured, derived = (np.asarray(batch[key])[:, 0] for key in keys)
    moving = np.linalg.norm(derived, axis=1) > 3
    assert moving.sum() > 5 and np.median(np.linalg.norm(measured - derived, axis=1)[moving]) < 1


def test_attributes_become_keys_of_the_dtypes_that_the_config_names(logs):
    sample = EgoDatasetVectorized({**vector_config(), "sample_params": {"attributes": ATTRIBUTES}}, logs)[4]
    assert [sample[key].dtype.name for key in ("scene_rain", "track_mass", "target_gear")] == [
        "bool",
        "float32",
        "int32",
    ]
    assert (sample["scene_rain"], sample["track_mass"], sample["track_serial"]) == (True, 1.5, 2**60 + 1)
    assert (sample["history_gear"].tolist(), sample["target_gear"].tolist()) == ([4, 3, 0, 0], [5, 6, 7, 8, 9])
    np.testing.assert_array_equal(sample["all_other_agents_mass"], [np.nan, 7, 0, 0, 0])
    assert sample["all_other_agents_history_gear"][:3].tolist() == [[-36, -27, 0, 0], [-1] * 4, [0] * 4]
    assert sample["all_other_agents_future_gear"][0].tolist() == [0, -54, 0, 0, 0]
    pictured = EgoDataset({**small_config(), "sample_params": {"attributes": ATTRIBUTES}}, logs)[7]
    assert pictured["target_gear"].tolist() == [8, 9, 0, 0, 0] and "all_other_agents_mass" not in pictured


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"scene": {"snow": "bool"}}, "no attribute 'snow'.* or choose from .*rain"),
        ({"scene": {"mass": "float32"}}, "mass belongs to each track"),
        ({"track": {"mass": "int64"}}, "mass has fractions"),
        ({"track": {"maker": "int64"}}, "maker is text"),
        ({"track": {"serial": "int32"}}, "int32 cannot hold; ask for int64"),
        ({"track": {"mass": "float"}}, "write one of bool, int32, int64, float32, float64"),
        ({"tracks": {"mass": "float32"}}, "did you mean track"),
        ({"track": {"../mass": "float32"}}, "without a slash"),
    ],
)
def test_an_attribute_that_cannot_be_given_is_refused(logs, attributes, message):
    with pytest.raises(ValueError, match=message):
        EgoDataset({**small_config(), "sample_params": {"attributes": attributes}}, logs)[4]
