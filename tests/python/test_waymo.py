import pickle
import random
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scenario_files import assert_futures, images_by, message_class, waymo_futures, waymo_scenario, write_tfrecord
from support import small_config

from rasterfeed import AgentDataset

CONFIG = small_config({"future_num_frames": 80})


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waymo")
    (folder / "training.tfrecord-00001-of-00002_.gstmp").write_text("a download's leftover")
    return [
        write_tfrecord(folder / "training.tfrecord-00000-of-00002", waymo_scenario(0), waymo_scenario(1)),
        write_tfrecord(folder / "training.tfrecord-00001-of-00002", waymo_scenario(2, valid_frames=5)),
    ]


def test_targets_equal_the_records_of_a_folder_or_one_file(shards):
    assert_futures(AgentDataset(CONFIG, shards[0].parent), waymo_futures(shards, True))
    assert_futures(AgentDataset(CONFIG, shards[0], tracks="all"), waymo_futures(shards[:1], False))


def test_real_targets_equal_the_record_and_both_renderers_agree(shared):
    folder = shared / "data/waymo"
    for tracks in "scored", "all":
        assert_futures(AgentDataset(CONFIG, folder, tracks=tracks), waymo_futures(folder.iterdir(), tracks == "scored"))
    dataset = AgentDataset(shared / "cases/standard.yaml", folder)
    np.testing.assert_array_equal(images_by("gl", dataset), images_by("cpu", dataset))


def test_the_selection_follows_the_present_the_minimums_and_the_chop(shards):
    def chosen(**selection):
        info = AgentDataset(CONFIG, shards[0].parent, **selection).sample_info()
        rows = zip(info["scene_index"].tolist(), info["frame_index"].tolist(), info["track_id"].tolist())
        return [row for row in rows if row[0] != 1]

    assert chosen() == [(0, 4, 17), (0, 4, 31), (2, 4, 17), (2, 4, 31)]
    assert chosen(min_frame_history=2) == [(0, 4, 17), (2, 4, 17)]
    assert chosen(min_frame_future=1) == [(0, 4, 17), (0, 4, 31)]
    assert chosen(min_frame_future=2) == [(0, 4, 17)]
    assert chosen(every_frame=True) == [(0, 10, 17)]
    assert [row for row in chosen(every_frame=True, min_frame_history=0) if row[2] == 31] == [
        *((0, frame, 31) for frame in (3, 4, 8)),
        (2, 3, 31),
    ]
    assert chosen(chop=3, min_frame_future=2, tracks="all") == [(s, 2, t) for s in (0, 2) for t in (17, 0, 52)]
    with pytest.raises(ValueError, match="no track is marked as focal"):
        chosen(tracks="focal")
    with pytest.raises(ValueError, match="scenario-2 has 5 frames"):
        chosen(chop=6)


def test_the_oddities_of_the_full_download_are_taken(tmp_path):
    odd = waymo_scenario(0)
    odd.tracks[0].states[4].length *= -1
    odd.tracks[0].states.pop()
    odd.tracks[2].states.add(center_x=1, center_y=1, valid=True)
    dataset = AgentDataset(CONFIG, write_tfrecord(tmp_path / "a.tfrecord", odd))
    assert dataset[0]["extent"][0] == 4 and [dataset[i]["target_availabilities"].sum() for i in (0, 1)] == [6, 3]
    odd.ClearField("current_time_index")
    dataset = AgentDataset(CONFIG, write_tfrecord(tmp_path / "b.tfrecord", odd), min_frame_history=8)
    assert dataset.sample_info()["frame_index"].tolist() == [8, 9]


def test_a_velocity_spans_a_gap(shards):
    sample = AgentDataset(CONFIG, shards[0])[1]
    assert sample["target_availabilities"][:5].tolist() == [1, 0, 0, 1, 1]
    assert np.linalg.norm(sample["target_velocities"][:5], axis=1).round().tolist() == [11, 0, 0, 11, 11]
    assert np.linalg.norm(sample["history_velocities"][:2], axis=1).round().tolist() == [11, 0]


def test_lyfts_csv_is_refused_where_its_ids_repeat(shards, tmp_path):
    with pytest.raises(ValueError, match="repeat between these scenes"):
        AgentDataset(CONFIG, shards[0].parent).write_gt_csv(tmp_path / "gt.csv")


def test_a_lane_shows_its_signal_in_each_frame(tmp_path):
    scenario = waymo_scenario(0)
    for state in range(10):
        scenario.dynamic_map_states.add(lane_states=[{"lane": 5, "state": state}, {"lane": 999, "state": 4}])
    for state in scenario.tracks[0].states:
        state.CopyFrom(scenario.tracks[0].states[4])
    path = write_tfrecord(tmp_path / "unusual name", scenario)
    dataset = AgentDataset(small_config(map_type="semantic_debug"), path)
    pictures = [dataset.get_frame(0, frame, 17)["image"].tobytes() for frame in range(11)]
    assert [pictures.index(picture) for picture in pictures] == [0, 1, 2, 3, 1, 2, 3, 1, 2, 0, 0]
    red, yellow, green = (dataset.get_frame(0, frame, 17)["image"][:, 16, 20] > 0.6 for frame in (4, 5, 6))
    assert [red.tolist(), yellow.tolist(), green.tolist()] == [[1, 0, 0], [1, 1, 0], [0, 1, 0]]


def test_every_kind_of_feature_is_drawn(tmp_path):
    now = waymo_scenario(0).tracks[0].states[4]
    points = [{"x": now.center_x + x, "y": now.center_y + y} for x, y in [(5, 4), (15, 4), (15, 12)]]
    features = [
        {"road_edge": {"polyline": points[:1]}},  # Nothing to draw.
        *({kind: {"polyline": points}} for kind in ("lane", "road_line", "road_edge")),
        *({kind: {"polygon": points}} for kind in ("crosswalk", "speed_bump", "driveway")),
        {"stop_sign": {"position": points[0]}},
    ]
    scenarios = [waymo_scenario(0) for _ in features]
    for scenario, feature in zip(scenarios, features):
        scenario.map_features.add(id=6, **feature)
    dataset = AgentDataset(small_config(), write_tfrecord(tmp_path / "a.tfrecord", *scenarios))
    assert len({image.tobytes() for image in images_by("cpu", dataset)[::2]}) == len(features)


def test_any_changed_or_lost_byte_is_found(tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    sound = path.read_bytes()
    places = [0, 7, 8, 12, len(sound) - 1, *random.Random(0).sample(range(len(sound)), 20)]
    for number, at in enumerate(places):
        changed = sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]
        (tmp_path / f"changed-{number}.tfrecord").write_bytes(sound + changed)
        (tmp_path / f"cut-{number}.tfrecord").write_bytes(sound + sound[: max(at, 1)])
    with pytest.raises(ValueError, match="changed-0.tfrecord: record 1: its length fails its checksum"):
        AgentDataset(CONFIG, tmp_path)
    dataset = AgentDataset(CONFIG, tmp_path, skip_broken=True)
    assert len(dataset) == 2 * (1 + 2 * len(places)) and len(dataset.skipped()) == 2 * len(places)
    for line in dataset.skipped():
        assert ": record 1: " in line and ("checksum" if "/changed-" in line else "is cut") in line


def test_a_broken_record_is_named_by_its_field_and_the_command_lists_it(tmp_path):
    faults = {
        "current_time_index has -1": lambda scenario: setattr(scenario, "current_time_index", -1),
        "sdc_track_index has 5": lambda scenario: setattr(scenario, "sdc_track_index", 5),
        "tracks_to_predict has 7": lambda scenario: scenario.tracks_to_predict.add(track_index=7),
        "two tracks have the id '17'": lambda scenario: setattr(scenario.tracks[1], "id", 17),
        "the yaw inf in frame 3": lambda scenario: setattr(scenario.tracks[0].states[3], "heading", np.inf),
        "timestamps must rise": lambda scenario: scenario.timestamps_seconds.reverse(),
        "map feature 5 has the point": lambda scenario: scenario.map_features[0].lane.polyline.add(x=np.nan),
        "lacks scenario_id": lambda scenario: scenario.ClearField("scenario_id"),
    }
    scenarios = [waymo_scenario(0) for _ in faults]
    for scenario, spoil in zip(scenarios, faults.values()):
        spoil(scenario)
    path = write_tfrecord(tmp_path / "a.tfrecord", *scenarios, b"\xff\xff", waymo_scenario(1))
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    command = [sys.executable, "-m", "rasterfeed", "prepare", "--config", tmp_path / "config.yaml", "--source", path]
    lines = subprocess.check_output([*command, "--skip-broken", "--tracks", "all"], text=True).splitlines()
    assert "with 4 samples" in lines[0] and lines[1] == "broken scenarios left out: 9" and len(lines) == 11
    for number, (fault, line) in enumerate(zip([*faults, "no Scenario message"], lines[2:])):
        assert f"{path}: record {number}: " in line and fault in line
    with pytest.raises(ValueError, match="every scenario is broken"):
        AgentDataset(CONFIG, write_tfrecord(tmp_path / "b.tfrecord", *scenarios), skip_broken=True)


def test_a_randomly_changed_message_is_imported_or_listed(tmp_path):
    chance, sound = random.Random(1), waymo_scenario(0).SerializeToString()
    records = [bytearray(sound) for _ in range(200)]
    for record in records:
        for at in chance.sample(range(len(sound)), 2):
            record[at] = chance.randrange(256)
    path = write_tfrecord(tmp_path / "a.tfrecord", *map(bytes, records))
    dataset = AgentDataset(CONFIG, path, skip_broken=True, tracks="all")
    imported = len(set(dataset.sample_info()["scene_index"].tolist()))
    assert 20 < imported < 180 and imported + len(dataset.skipped()) == len(records)


def test_the_tf_example_form_is_refused_even_when_skipping(tmp_path):
    example = message_class("Example")(features={"feature": [{"key": "state/current/x", "value": b""}]})
    write_tfrecord(tmp_path / "training_tfexample.tfrecord-00000-of-01000", example)
    with pytest.raises(ValueError, match="tf_example form .* uncompressed/scenario/"):
        AgentDataset(CONFIG, tmp_path, skip_broken=True)


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.mark.parametrize(
    ("record", "product"),
    [
        (field(1, field(1, b"a drive")) + b"\x10\x05" + field(5, b"laser"), "Perception"),
        (field(1, field(1, field(1, b"a drive"))) + field(5, b"future"), "End-to-End"),
        (field(5, b"an id") + field(12, field(1, b"points")), "lidar or camera"),
        (field(5, b"an id") + field(13, field(1, b"tokens")), "lidar or camera"),
    ],
)
def test_waymos_other_products_are_named_as_the_wrong_download(tmp_path, record, product):
    write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario(0))
    write_tfrecord(tmp_path / "b.tfrecord", record, record)
    with pytest.raises(ValueError, match=f"b.tfrecord: .*{product}.* wrong download.* uncompressed/scenario/"):
        AgentDataset(CONFIG, tmp_path, skip_broken=True)


def test_the_perception_tables_are_named_as_the_wrong_download(tmp_path):
    (tmp_path / "training/lidar_box").mkdir(parents=True)
    (tmp_path / "training/lidar_box/1.parquet").touch()
    for folder in "", "training", "training/lidar_box":
        with pytest.raises(ValueError, match="Perception dataset, which is the wrong download"):
            AgentDataset(CONFIG, tmp_path / folder)


def advised_pattern(refusal):
    (pattern,) = shlex.split(re.search("such as ('.*')", str(refusal.value))[1])
    return pattern


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("training.tfrecord-00000-of-01000", "validation.tfrecord-00001-of-00150"),
        ("validation.tfrecord-00000-of-00150", "validation_interactive.tfrecord-00001-of-00150"),
        ("a.tfrecord-00000-of-00002", "a.tfrecord-00001-of-00003"),
        ("a-00000-of-00002.tfrecord", "b-00001-of-00002.tfrecord"),
        ("my_train_1.tfrecord", "my_val_1.tfrecord"),
        ("Training.tfrecord", "Validation.tfrecord"),
    ],
)
def test_splits_in_one_folder_are_refused_and_the_advised_pattern_picks_one(tmp_path, first, second):
    folder = tmp_path / "[Jo's] data"
    for seed, name in enumerate([first, second]):
        write_tfrecord(folder / name, waymo_scenario(seed))
    for source in folder / "*", folder:
        with pytest.raises(ValueError, match="shards of 2 splits") as refusal:
            AgentDataset(CONFIG, source)
    advised = AgentDataset(CONFIG, advised_pattern(refusal), skip_broken=True)
    assert len(advised) == 2 and advised.scenario_id(0) == "scenario-0"


def test_folders_tell_splits_apart_whose_shards_have_one_name(tmp_path):
    for seed, split in enumerate(["testing", "validation"]):
        write_tfrecord(tmp_path / "waymo" / split / "a.tfrecord-00000-of-00001", waymo_scenario(seed))
    with pytest.raises(ValueError, match="shards of 2 splits") as refusal:
        AgentDataset(CONFIG, tmp_path / "waymo/*/*")
    assert AgentDataset(CONFIG, advised_pattern(refusal)).scenario_id(0) == "scenario-0"


@pytest.mark.parametrize(
    ("stray", "fault"),
    [
        ("holdout.tfrecord", "holdout.tfrecord lies among the shards of a split"),
        ("a[1].tfrecord-00007-of-00001", "cannot be one of 1 shards"),
        ("a[1].tfrecord-0-of-00001", "are the same shard"),
    ],
)
def test_a_stray_file_among_a_splits_shards_is_refused(tmp_path, stray, fault):
    for seed, name in enumerate(["a[1].tfrecord-00000-of-00001", stray]):
        write_tfrecord(tmp_path / name, waymo_scenario(seed))
    for source in tmp_path / "*", tmp_path:
        with pytest.raises(ValueError, match=fault) as refusal:
            AgentDataset(CONFIG, source, skip_broken=True)
    if "such as" in str(refusal.value):
        assert len(AgentDataset(CONFIG, advised_pattern(refusal))) == 2


def test_a_missing_shard_is_refused_unless_the_others_are_asked_for(tmp_path):
    present = [write_tfrecord(tmp_path / f"a.tfrecord-0000{n}-of-00004", waymo_scenario(n)) for n in (0, 2)]
    for source, count in (tmp_path, 2), (tmp_path / "a*", 2), (tmp_path / "*0[0-2]-of*", 1):
        with pytest.raises(ValueError, match=f"lacks {count} of the split's 4 shards, starting with a.tfrecord-00001-"):
            AgentDataset(CONFIG, source)
    assert len(AgentDataset(CONFIG, tmp_path, skip_broken=True)) == 4
    assert len(AgentDataset(CONFIG, tmp_path / "*0[02]-of*")) == len(AgentDataset(CONFIG, present)) == 4
    for number in 1, 2:
        write_tfrecord(tmp_path / f"from one/a.tfrecord-{number}-of-2", waymo_scenario(number))
    assert len(AgentDataset(CONFIG, tmp_path / "from one")) == 4


def test_a_pattern_takes_the_shards_that_it_matches_and_no_leftover(shards):
    folder = shards[0].parent
    assert_futures(AgentDataset(CONFIG, folder / "training*"), waymo_futures(shards, True))
    assert_futures(AgentDataset(CONFIG, "*-0000[1-9]-of-*", folder), waymo_futures(shards[1:], True))
    assert_futures(AgentDataset(CONFIG, f"{folder}*/*00000-of*"), waymo_futures(shards[:1], True))
    with pytest.raises(ValueError, match="this pattern matches no Waymo TFRecord"):
        AgentDataset(CONFIG, folder / "validation*")


def test_a_relative_path_outlives_the_working_folder_and_joins_lyft(shards, town, agents, monkeypatch):
    monkeypatch.setenv("L5KIT_DATA_FOLDER", str(town))
    monkeypatch.chdir(shards[0].parent)
    dataset = AgentDataset(small_config(), [shards[0].name, "scenes/town.zarr"])
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(dataset))
    assert len(copy) == 4 + len(agents)
    assert (copy.scenario_id(1, source=0), copy.scenario_id(1, source=1)) == ("scenario-1", "1")
    np.testing.assert_array_equal(copy[4]["image"], agents[0]["image"])
    with pytest.raises(IndexError, match="no track 99"):
        copy.original_track_id(0, 99, source=0)


def test_a_path_that_is_no_dataset_names_the_choices(shards, town, agents, tmp_path, monkeypatch):
    monkeypatch.delenv("L5KIT_DATA_FOLDER", raising=False)
    assert len(AgentDataset(small_config(), town / "scenes/town.zarr")) == len(agents)
    for path, fault in (
        (tmp_path, "no dataset is in"),
        (tmp_path / "a", "no such"),
        (town / "meta.json", "is no dataset"),
    ):
        with pytest.raises(ValueError, match=f"{fault}.*Argoverse 2"):
            AgentDataset(CONFIG, path)
    with pytest.raises(ValueError, match="only Lyft's data has a satellite image"):
        AgentDataset(small_config(map_type="py_satellite"), shards[0])
    with pytest.raises(ValueError, match="a Lyft zarr marks no tracks"):
        AgentDataset(CONFIG, town / "scenes/town.zarr", tracks="all")
