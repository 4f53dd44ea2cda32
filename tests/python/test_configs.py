import gzip
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import ZARR, assert_same, run_python, script_of, small_config

import rasterfeed
from rasterfeed import EgoDataset, MtrDataset, load_config_data
from rasterfeed.configs import config_path

PROGRAM = Path(rasterfeed.__file__).parent / "bin/rasterfeed"


def test_a_dict_may_hold_tuples_arrays_floats_and_anything_unknown(town, frames):
    cfg = small_config(
        {"history_num_frames": 2.0, "future_num_frames": np.int64(5), "head": object(), "clip": float("inf")},
        raster_size=(48, 32),
        pixel_size=np.ones(2, np.float32),
        set_origin_to_bottom=np.True_,
    )
    cfg["model_params"]["whole"] = cfg["train_params"] = cfg
    assert_same(EgoDataset(cfg, ZARR, town)[7], frames(8)[7])


def test_a_file_may_have_a_bom_crlf_and_dumped_tuples(town, frames, tmp_path):
    cfg = small_config(raster_size=(48, 32))
    path = tmp_path / "config.yaml"
    path.write_bytes(yaml.dump(cfg).replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_config_data(str(path)) == cfg
    assert_same(EgoDataset(path, ZARR, town)[7], frames(8)[7])


@pytest.mark.parametrize("text", ["", "a: [", "- 1", "a: !!python/name:os.getcwd"])
def test_a_file_that_is_no_config_is_named(tmp_path, text):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(ValueError, match="bad.yaml"):
        load_config_data(tmp_path / "bad.yaml")


def test_a_file_gives_the_values_that_python_users_expect(tmp_path):
    text = """
        base: &base {rate: 0.5, steps: 1_000_000, seed: 123456789012345678901, mask: 0xff, low: -.inf}
        own: {<<: *base, rate: 2, flags: [yes, Off, y, ~, "1", '', 0, -3, 1.0e-3], 7: car, version: 1.2.3, é: ü}
    """
    (tmp_path / "own.yaml").write_text(text, encoding="utf-8")
    loaded = load_config_data(tmp_path / "own.yaml")
    assert loaded == yaml.safe_load(text)
    assert repr(loaded["own"]["flags"]) == "[True, False, 'y', None, '1', '', 0, -3, 0.001]"


def test_a_config_means_the_same_however_it_was_saved(town, tmp_path):
    cfg = small_config({"step_time": 1e-1}, layers=[{"lane_area": 100, "crosswalk_area": 255, "agents": 30}])
    want = EgoDataset(cfg, ZARR, town)[7]
    texts = yaml.dump(cfg), yaml.dump(cfg).replace("0.1", "1e-1"), json.dumps(cfg, sort_keys=True, indent="\t")
    for text in texts:
        (tmp_path / "saved").write_text(text)
        for given in tmp_path / "saved", load_config_data(tmp_path / "saved"):
            assert_same(EgoDataset(given, ZARR, town)[7], want)
    assert_same(EgoDataset(yaml.safe_load(texts[1]), ZARR, town)[7], want)


@pytest.mark.parametrize(
    ("typed", "mistyped", "named"),
    [
        ("- 32", "- 032", "without the leading zero"),
        ("- 32", "- 1:04", "a number"),
        ("  step_time", "  step_time: 2\n  step_time", "and again on line"),
        ("model_params:", "note: 'unclosed\nmodel_params:", "not valid YAML"),
        ("model_params:", "model_params: !!python/object/new:easydict.EasyDict", "save plain dicts"),
    ],
)
def test_a_file_that_could_mean_two_things_is_refused(town, tmp_path, typed, mistyped, named):
    (tmp_path / "own.yaml").write_text(yaml.dump(small_config()).replace(typed, mistyped))
    with pytest.raises(ValueError, match=named):
        EgoDataset(load_config_data(tmp_path / "own.yaml"), ZARR, town)


def test_a_setting_is_found_at_any_depth_of_a_dict_however_large_the_rest_is(town):
    own = {"names": {f"class {i}": i for i in range(3000)}, "table": [[0] * 60] * 3000, "stages": [{}, {"data": {}}]}
    assert len(EgoDataset({**small_config(), "own": own}, ZARR, town)) > 0
    own["stages"][1]["data"]["box_classes"] = ["car"]
    with pytest.raises(ValueError, match="box_classes stands in own.stages"):
        EgoDataset({**small_config(), "own": own}, ZARR, town)
    for cfg in {"DATA_CONFIG": {}, "MAX_OBJECTS": 8}, {"data_config": {"MAX_OBJECTS": 8}}, {"max_objects": 8}:
        with pytest.raises(ValueError, match="MAX_OBJECTS"):
            MtrDataset(ZARR, cfg, town)


def test_an_old_config_gets_defaults_and_one_notice(town):
    code = """
        old = small_config({"history_delta_time": 0.3})
        del old["model_params"]["step_time"], old["model_params"]["render_ego_history"]
        del old["raster_params"]["set_origin_to_bottom"]
        new = small_config({"step_time": 0.1}, set_origin_to_bottom=False)
        for _ in range(2):
            assert_same(rasterfeed.EgoDataset(old, ZARR, TOWN)[7], rasterfeed.EgoDataset(new, ZARR, TOWN)[7])
    """
    assert run_python("-c", script_of(town, code)).stderr.count("follow 1.5.0") == 1


def test_step_sizes_are_honoured(town, frames):
    stepped = EgoDataset(small_config({"history_step_size": 2, "future_step_size": 2}), ZARR, town)[7]
    usual = frames(8)[7]
    assert (stepped["target_positions"][:2] == usual["target_positions"][[1, 3]]).all()
    assert (stepped["history_positions"][1] == usual["history_positions"][2]).all()


def test_a_near_miss_is_named(town):
    with pytest.raises(ValueError, match="did you mean history_box_frames"):
        EgoDataset(small_config(history_box_frame=[0]), ZARR, town)


@pytest.mark.parametrize("section", ["model_params", "train_data_loader", None])
def test_a_key_in_another_section_is_refused_with_the_right_one(town, section):
    cfg = {**small_config(), "train_data_loader": {"key": ZARR, 3: object()}}
    (cfg if section is None else cfg[section])["history_box_frames"] = np.array([0, 1])
    with pytest.raises(ValueError, match="history_box_frames stands .* move it to raster_params"):
        EgoDataset(cfg, ZARR, town)


@pytest.mark.parametrize(
    ("typed", "pasted", "named"),
    [
        ("step_time: ", "step_time:\u00a0", "line 4 has a no-break space"),
        ("step_time: ", "step_time: \u00a0", "line 4 has a no-break space"),
        ("  step_time", "\u00a0\u00a0step_time", "line 4 has a no-break space"),
        ("  step_time", "\tstep_time", "line 4 is indented with a tab"),
        ("model_params", "```yaml\nmodel_params", "line 1 is a Markdown fence"),
    ],
)
def test_what_pasting_left_in_a_file_is_named_with_its_line(tmp_path, typed, pasted, named):
    path = tmp_path / "pasted.yaml"
    path.write_text(yaml.dump(small_config(), sort_keys=False).replace(typed, pasted), encoding="utf-8")
    with pytest.raises(ValueError, match=f"pasted.yaml: {named}"):
        load_config_data(path)


def test_a_file_is_read_in_each_encoding_that_editors_save_and_a_packed_one_is_named(tmp_path):
    path, text = tmp_path / "saved.yaml", "# café\r\n" + yaml.dump(small_config())
    for encoding in "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "latin-1":
        path.write_bytes(text.encode(encoding))
        assert load_config_data(path) == small_config(), encoding
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
    with pytest.raises(ValueError, match="saved.yaml: .*unpack the file"):
        load_config_data(path)


def test_satellite_debug_is_the_satellite_image_of_py_satellite_alone(shared):
    cfg = load_config_data(shared / "cases/satellite.yaml")
    with_boxes = EgoDataset(cfg, "scenes/sample.zarr", shared / "data/lyft")[100]["image"]
    cfg["raster_params"]["map_type"] = "satellite_debug"
    dataset = EgoDataset(cfg, "scenes/sample.zarr", shared / "data/lyft")
    image = dataset[100]["image"]
    np.testing.assert_array_equal(image, with_boxes[-3:])
    picture = image.transpose(1, 2, 0)
    np.testing.assert_array_equal(dataset.rasterizer.to_rgb(picture), (picture * 255).astype(np.uint8))


@pytest.mark.parametrize("name, past, future", [("lyft", 10, 50), ("argoverse", 49, 60), ("waymo", 10, 80)])
def test_a_built_in_config_has_its_benchmarks_past_and_future(town, name, past, future):
    sample = EgoDataset(name, ZARR, town)[60]
    assert sample["image"].shape == (25, 224, 224)
    assert (len(sample["history_positions"]), len(sample["target_positions"])) == (past + 1, future)
    with pytest.raises(ValueError, match="choose from argoverse, lyft, scene, waymo"):
        config_path(name.upper())


@pytest.mark.parametrize("name, future", [("argoverse", 60), ("lyft", 50), ("waymo", 80)])
def test_every_command_with_a_config_takes_a_built_in_ones_name(town, tmp_path, name, future):
    def run(*words):
        return subprocess.run([PROGRAM, *map(str, words)], cwd=tmp_path, capture_output=True, text=True, timeout=120)

    (tmp_path / name).mkdir()  # The data's folder often has that name.
    np.save(tmp_path / "one.npy", [60])
    own_flags = {
        "bench": ["--seconds", 0.1, "--batch-size", 2, "--renderer", "cpu"],
        "doctor": [],
        "export": ["--indices", "one.npy", "--out", "out", "--renderer", "cpu"],
        "prepare": [],
        "preview": ["--indices", "one.npy", "--out", "out.png", "--renderer", "cpu"],
    }
    commands = re.findall(r"^  ([a-z]+) ", run("--help").stdout, re.MULTILINE)
    assert {command for command in commands if "--config" in run(command, "--help").stdout} == set(own_flags)
    for command, flags in own_flags.items():
        result = run(command, "--config", name, "--data", town, "--source", ZARR, "--dataset", "ego", *flags)
        # The doctor's status also tells of the machine's faults.
        assert "were drawn" in result.stdout if command == "doctor" else result.returncode == 0, result
    assert np.load(tmp_path / "out/target_positions.npy").shape == (1, future, 2)
    assert (
        "one of argoverse, lyft, scene, waymo"
        in run("prepare", "--config", name.upper(), "--source", town / ZARR).stderr
    )


def test_a_file_hides_the_built_in_config_of_its_name_and_a_folder_does_not(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("waymo").mkdir()
    Path("lyft").write_text(json.dumps(small_config()))
    assert load_config_data("waymo") == load_config_data(config_path("waymo"))
    assert load_config_data("lyft") == small_config()
    said = subprocess.check_output([PROGRAM, "prepare", "--config", "lyft", "--source", town / ZARR], text=True)
    assert "samples of 9 x" in said
    with pytest.raises(FileNotFoundError, match="one of argoverse, lyft, scene, waymo"):
        load_config_data("Waymo")
