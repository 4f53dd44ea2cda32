import numpy as np
import pytest
import yaml
from support import ZARR, assert_same, run_python, script_of, small_config

from rasterfeed import EgoDataset, load_config_data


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


def test_an_old_config_gets_defaults_and_one_notice(town):
    code = """
        old = small_config({"history_delta_time": 0.2})
        del old["model_params"]["step_time"], old["model_params"]["render_ego_history"]
        del old["raster_params"]["set_origin_to_bottom"]
        new = small_config({"step_time": 0.2}, set_origin_to_bottom=False)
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
