import pickle

import numpy as np
import pytest
from support import ZARR, as_numpy, assert_same
from vector_support import FRAMES, rows_of, standing, to_world, write_scene

from rasterfeed import DataLoader, MtrDataset
from rasterfeed.logs import Lane, Shape, Track

scenario_files = pytest.importorskip("scenario_files")
SMALL = {"HISTORY_NUM_FRAMES": 2, "FUTURE_NUM_FRAMES": 3, "NUM_OF_SRC_POLYLINES": 12, "NUM_POINTS_EACH_POLYLINE": 4}


def points(*places):
    return [{"x": x, "y": y} for x, y in places]


def scenario(name="sé", crowd=0):
    """The first centre object is a pedestrian at (100, 200), who faces north. The present is frame 2."""
    made = scenario_files.message_class("Scenario")(
        scenario_id=name,
        timestamps_seconds=[0, 0.11, 0.2, 0.3, 0.4, 0.5],
        current_time_index=2,
        sdc_track_index=0,
        tracks_to_predict=[{"track_index": 2}, {"track_index": 3}, {"track_index": 4}],
        map_features=[
            {"id": 1, "lane": {"polyline": points(*((100, 201 + i / 2) for i in range(5)))}},
            {"id": 2, "road_edge": {"polyline": points((100.5, 203), (101, 203))}},
            {"id": 3, "driveway": {"polygon": points((90, 200), (92, 200), (92, 202))}},
            {"id": 4, "stop_sign": {"position": {"x": 100, "y": 240}}},
        ],
    )
    tracks = [(9, 1, 60, range(6)), (8, 1, 1, [3, 4]), (7, 2, 0, [1, 2, 3, 4]), (6, 3, 5, range(6)), (5, 4, 9, [2])]
    for number, kind, east, frames in [*tracks, *((100 + i, 1, 20 + i, [0]) for i in range(crowd))]:
        track = made.tracks.add(id=number, object_type=kind)
        for frame in range(6):
            # A state that is not valid may hold values too.
            track.states.add(
                center_x=100 + east, center_y=198 + frame, length=4, width=2, height=1, heading=np.pi / 2,
                velocity_y=10 + frame**2, valid=frame in frames,
            )  # fmt: skip
    return made


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return scenario_files.write_tfrecord(tmp_path_factory.mktemp("mtr") / "one.tfrecord", scenario())


@pytest.fixture(scope="module")
def dataset(record):
    return MtrDataset(record, {**SMALL, "OBJECT_TYPE": ["TYPE_PEDESTRIAN", "TYPE_CYCLIST"]})


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)


def test_samples_equal_mtrs_own(shared):
    golden = dict(np.load(shared / "golden/mtr.npz"))
    dataset = MtrDataset(shared / "data/waymo")
    samples = {int(sample["center_objects_id"]): sample for sample in dataset.__getitems__(range(len(dataset)))}
    assert sorted(samples) == sorted(golden["center_objects_id"])
    for row, centre in enumerate(golden["center_objects_id"]):
        sample = samples[centre]
        gaps = golden["map_polylines_center"][row, :, None] - sample["map_polylines_center"]
        order = np.abs(gaps).max(axis=-1).argmin(axis=1)
        for key, values in golden.items():
            want = values if key in ("obj_ids", "obj_types") else values[row]
            got = (
                sample[key][order]
                if key.startswith("map_")
                else sample[key][:55]
                if key.startswith("obj_")
                else sample[key]
            )
            if want.dtype.kind == "U":
                assert got.tolist() == want.tolist()
            else:
                assert got.dtype == want.dtype, key
                np.testing.assert_allclose(got, want, rtol=0, atol=3e-3, err_msg=key)


def test_objects_have_mtrs_features(dataset):
    assert len(dataset) == 2
    sample = dataset[0]
    assert (sample["scenario_id"], sample["center_objects_type"]) == ("sé", "TYPE_PEDESTRIAN")
    assert sample["obj_ids"].tolist() == [9, 7, 6, 5] + [0] * 28
    assert sample["obj_types"][:5].tolist() == ["TYPE_VEHICLE", "TYPE_PEDESTRIAN", "TYPE_CYCLIST", "TYPE_OTHER", ""]
    assert (sample["track_index_to_predict"], sample["center_objects_id"]) == (1, 7)
    assert sample["obj_trajs"][:3, -1, 6:11].tolist() == [[1, 0, 0, 0, 1], [0, 0, 0, 1, 0], [0, 0, 1, 0, 0]]
    # Its acceleration comes from the velocity of a state that is not valid.
    assert_close(sample["obj_trajs"][1, 1], [-1, 0, 0, 4, 2, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0.11, 0, 1, 11, 0, 10, 0])
    assert not sample["obj_trajs"][1, 0].any() and not sample["obj_trajs"][4:].any()
    assert_close(sample["obj_trajs"][0, :, -2], [10, 10, 30])
    assert_close(sample["obj_trajs_last_pos"][:3], [[0, -60, 0], [0, 0, 0], [0, -5, 0]])
    assert_close(sample["center_gt_trajs"], [[1, 0, 19, 0], [2, 0, 26, 0], [0, 0, 0, 0]])
    assert_close(sample["obj_trajs_future_state"][1], sample["center_gt_trajs"])
    assert sample["center_gt_trajs_mask"].tolist() == [1, 1, 0] and sample["center_gt_final_valid_idx"] == 1
    assert_close(sample["center_objects_world"], [100, 200, 0, 4, 2, 1, np.pi / 2, 0, 14, 1])
    assert_close(sample["center_gt_trajs_src"][5], [100, 203, 0, 4, 2, 1, np.pi / 2, 0, 35, 0])


def test_the_map_is_cut_at_gaps_and_not_between_features(dataset):
    sample = dataset[0]
    assert sample["map_polylines_mask"].sum(axis=1).tolist() == [4, 3, 1] + [0] * 9
    joined = [[3, 0, 0, 1, 0, 0, -1, 3, 0], [3, -0.5, 0, 0, 0, 0, -1, 3, 0], [3, -1, 0, 0, -1, 0, -1, 3, -0.5], [0] * 9]
    assert_close(sample["map_polylines"][1], joined)
    assert_close(sample["map_polylines"][2, 0], [40, 0, 0, 0, 0, 0, 17, 40, 0])
    assert_close(sample["map_polylines_center"][:3], [[1.75, 0, 0], [3, -0.5, 0], [40, 0, 0]])


@pytest.mark.parametrize(
    ("settings", "centres"),
    [
        ({"NUM_OF_SRC_POLYLINES": 2}, [40, 3]),
        ({"NUM_OF_SRC_POLYLINES": 2, "CENTER_OFFSET_OF_MAP": (0, 0)}, [1.75, 3]),
        ({"POINT_SAMPLED_INTERVAL": 2}, [2.25]),
        ({"VECTOR_BREAK_DIST_THRESH": 50}, [1.75, 12.25]),
        ({"DRIVEWAY_TYPE": 20}, [1.75, 3, 0, 0, 2, 40]),
    ],
)
def test_settings_decide_the_polylines(record, settings, centres):
    sample = MtrDataset(record, {**SMALL, **settings})[0]
    assert_close(sample["map_polylines_center"][sample["map_polylines_mask"][:, 0], 0], centres)


def test_a_small_maps_padding_is_zero_in_memory_that_a_large_map_has_used(tmp_path):
    large = scenario("large")
    large.map_features.add(id=9, lane={"polyline": points(*((101, 200 + i / 2) for i in range(3000)))})
    path = scenario_files.write_tfrecord(tmp_path / "a.tfrecord", large, scenario())
    dataset = MtrDataset(path, {**SMALL, "NUM_OF_SRC_POLYLINES": 700})
    loader = DataLoader(dataset, 6, sampler=np.random.default_rng(0).integers(6, size=600), numpy=True, num_workers=1)
    for batch in loader:
        mask = batch["map_polylines_mask"]
        assert set(mask.sum(axis=(1, 2))) <= {8, 8 + 697 * 4} and not batch["map_polylines"][~mask].any()


def test_the_pedestrian_flag_can_be_mended_and_nothing_else_changes(record, dataset):
    mended, want = MtrDataset(record, SMALL, fix_pedestrian_flag=True)[0], dataset[0]
    want["obj_trajs"][1, 1:, 7] = 1
    assert_same(mended, want)


def test_mtrs_own_config_chooses_the_centre_objects(tmp_path):
    path = scenario_files.write_tfrecord(tmp_path / "a.tfrecord", *(scenario(name) for name in "abc"))
    (tmp_path / "mtr.yaml").write_text(
        "DATA_CONFIG:\n"
        "  DATASET: WaymoDataset\n"
        "  OBJECT_TYPE: &types ['TYPE_CYCLIST', 'TYPE_OTHER']\n"
        "  SAMPLE_INTERVAL: {'train': 2, 'test': 1}\n"
        "  INFO_FILTER_DICT: {filter_info_by_object_type: *types}\n"
        "  WITHOUT_HDMAP: True\n"
        "MODEL: {CONTEXT_ENCODER: {NAME: MTREncoder}}\n"
    )
    batch = next(iter(DataLoader(MtrDataset(path, tmp_path / "mtr.yaml"), 9, num_workers=1)))
    assert batch["scenario_id"].tolist() == list("aacc") and batch["center_objects_id"].tolist() == [6, 5, 6, 5]
    assert "map_polylines" not in batch and batch["obj_trajs"].shape == (4, 32, 11, 29)
    assert len(MtrDataset(path, tmp_path / "mtr.yaml", training=False)) == 6
    filters = [
        {"INFO_FILTER_DICT": {"filter_info_by_object_type": [kind]}} for kind in ("TYPE_CYCLIST", "TYPE_VEHICLE")
    ]
    assert [len(MtrDataset(path, settings)) for settings in filters] == [9, 0]


def test_no_object_is_lost_unless_a_limit_is_given(record, tmp_path):
    crowded = scenario_files.write_tfrecord(tmp_path / "a.tfrecord", scenario(crowd=130))
    joined = pickle.loads(pickle.dumps(MtrDataset([record, crowded], SMALL)))
    assert [(len(ids), np.count_nonzero(ids)) for ids in (joined[0]["obj_ids"], joined[3]["obj_ids"])] == [
        (160, 4),
        (160, 134),
    ]
    limited = MtrDataset(crowded, SMALL, max_objects=3)[1]
    assert limited["obj_ids"].tolist() == [9, 6, 5] and limited["track_index_to_predict"] == 1


def test_batch_dict_is_what_the_model_takes_from_either_loader(dataset, torch):
    ours = next(iter(DataLoader(dataset, 2, transform=dataset.batch_dict, num_workers=1)))
    torchs = next(iter(torch.utils.data.DataLoader(dataset, 2, collate_fn=dataset.collate_batch)))
    assert (ours["batch_size"], ours["batch_sample_count"]) == (2, [1, 1])
    inputs = ours["input_dict"]
    assert inputs["obj_trajs"].shape == (2, 4, 3, 21) and inputs["obj_trajs"].is_contiguous()
    assert isinstance(inputs["center_objects_id"], np.ndarray) and inputs["center_objects_type"][1] == "TYPE_CYCLIST"
    for key, values in inputs.items():
        assert type(values) is type(torchs["input_dict"][key]) and values.tolist() == torchs["input_dict"][key].tolist()


def test_other_sources_are_brought_into_waymos_form_even_in_utm_coordinates(tmp_path):
    far = np.array([500_000.3, 4_000_000.7])
    path = far + np.stack([np.arange(FRAMES) ** 2 / 100, np.zeros(FRAMES)], 1)
    tracks = [Track(1, "bus", path, np.zeros(FRAMES), (9, 3, 3)), standing(2, *far + 1, agent_class="motorcycle")]

    def line(y):
        return far + np.array([[0, y], [10, y]])

    lanes = [Lane(line(2), line(-2)), Lane(line(2)[::-1], line(6)[::-1])]
    shapes = [Shape("drivable_area", far + np.array([[20, 0], [22, 0], [22, 2], [20, 2]]))]
    logs = write_scene(tmp_path / "logs", tracks, lanes, shapes)
    sample = MtrDataset(logs, {**SMALL, "NUM_POINTS_EACH_POLYLINE": 30})[0]
    assert sample["obj_types"][:2].tolist() == ["TYPE_VEHICLE", "TYPE_CYCLIST"]
    assert_close(sample["obj_trajs"][0, :, -4], [0.3, 0.5, 0.7])
    assert_close(sample["center_gt_trajs"][:, [0, 2]], [[0.09, 0.9], [0.2, 1.1], [0.33, 1.3]])
    assert sample["map_polylines_mask"].sum(axis=1).tolist() == [21] * 5 + [17] + [0] * 6
    assert sample["map_polylines"][:6, 0, 6].tolist() == [2, -1, -1, 2, -1, 15]
    assert_close(sample["map_polylines_center"][:5], [[4.84, y, 0] for y in (0, 2, -2, 4, 6)])


def test_a_map_that_names_markings_gives_only_its_marked_boundaries(tmp_path):
    lanes = [Lane([[0, 2], [1, 2]], [[0, -2], [1, -2]], type="bike", right_marking="solid_yellow")]
    sample = MtrDataset(write_scene(tmp_path / "logs", [standing(1, 0, 0)], lanes), SMALL)[0]
    assert sample["map_polylines"][:3, 0, [1, 6]].tolist() == [[0, 3], [-2, 11], [0, 0]]


def test_lyfts_samples_go_back_to_the_world_also_when_augmented(town):
    dataset = MtrDataset(ZARR, {**SMALL, "CENTER_OFFSET_OF_MAP": [0, 0]}, town, max_objects=6)
    options = {"shuffle": True, "seed": 0, "num_workers": 1, "keys": [*dataset[0], "target_positions"]}
    moves = {"mirror": 0.5, "rotate": 120, "shift": 3, "scale": 0.3}
    plain, moved = (next(iter(DataLoader(dataset, 12, augment=augment, **options))) for augment in (None, moves))
    assert (as_numpy(plain["obj_ids"]) == -1).sum(axis=1).tolist() == [1] * 12
    assert as_numpy(plain["map_polylines_mask"])[:, :, 0].all()

    def in_world(sample):
        objects, lines = (
            sample["obj_trajs"][sample["obj_trajs_mask"]],
            sample["map_polylines"][sample["map_polylines_mask"]],
        )
        noses = objects[:, :2] + objects[:, 3:4] * objects[:, [-5, -6]]
        later = objects[:, :2] + objects[:, -4:-2] + objects[:, -2:] / 10
        return to_world(np.concatenate([noses, later, lines[:, :2], lines[:, 7:]]), sample)

    for before, after in zip(rows_of(plain), rows_of(moved)):
        known = after["center_gt_trajs_mask"] > 0
        np.testing.assert_allclose(after["center_gt_trajs"][known, :2], after["target_positions"][known], atol=1e-3)
        np.testing.assert_allclose(in_world(after), in_world(before), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"NUM_OF_SRC_POLYLINES": 0}, "DATA_CONFIG.NUM_OF_SRC_POLYLINES is 0; write a value from 1"),
        ({"num_of_src_polylines": 9}, "did you mean NUM_OF_SRC_POLYLINES"),
        ({"CENTER_OFFSET_OF_MAP": 30}, "two numbers"),
        ({"OBJECT_TYPE": ["TYPE_PEDESTRAIN"]}, "did you mean TYPE_PEDESTRIAN"),
        ({"INFO_FILTER_DICT": {"my_filter": 1}}, "INFO_FILTER_DICT.my_filter is not a known key"),
        ({"SAMPLE_INTERVAL": {"test": 1}}, "SAMPLE_INTERVAL.train is missing"),
        ({"MAX_OBJECTS": 16000, "FUTURE_NUM_FRAMES": 1000}, "the limit is 64"),
        ({"model_params": {}}, "is an l5kit config"),
    ],
)
def test_a_mistake_in_the_settings_is_named(record, settings, message):
    with pytest.raises(ValueError, match=message):
        MtrDataset(record, settings)


@pytest.mark.parametrize("config", [{"DATA_CONFIG": {}}, "mtr.yaml"])
def test_a_config_in_the_first_place_is_named_as_the_mistake(config):
    with pytest.raises(TypeError, match="takes the data's path first"):
        MtrDataset(config, "waymo/training")
