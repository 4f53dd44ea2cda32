"""Where the data and its map are looked for."""

import shutil

import pytest
from support import ZARR, assert_same, run_python, small_config

from rasterfeed import EgoDataset


@pytest.fixture(autouse=True)
def no_default_folder(monkeypatch):
    monkeypatch.delenv("L5KIT_DATA_FOLDER", raising=False)


@pytest.fixture
def data(town, tmp_path):
    return shutil.copytree(town, tmp_path / "data")


@pytest.mark.parametrize("folder", [".", "scenes", "scenes/town_chopped_100", "scenes/town/town_chopped_100"])
@pytest.mark.parametrize("meta_folder", [".", "semantic_map"])
def test_the_map_is_found_above_the_zarr(data, frames, folder, meta_folder):
    (data / folder).mkdir(parents=True, exist_ok=True)
    (data / "scenes/meta.json").write_text("It belongs to something else, and has no map beside it.")
    (data / "meta.json").rename(data / meta_folder / "meta.json")
    zarr = (data / ZARR).rename(data / folder / "town.zarr")
    assert_same(EgoDataset(small_config(), zarr)[7], frames(8)[7])


def test_meta_json_beside_the_map_serves_the_loader_and_the_doctor(data, frames):
    (data / "meta.json").rename(data / "semantic_map/meta.json")
    assert_same(EgoDataset(small_config(), ZARR, data)[7], frames(8)[7])
    assert "semantic_map/meta.json are there" in run_python("-m", "rasterfeed", "doctor", "--data", data).stdout
    with pytest.raises(ValueError, match="own/meta.json"):
        EgoDataset(small_config(dataset_meta_key="own/meta.json"), ZARR, data)


def test_the_working_folder_counts_only_where_no_data_folder_is_given(town, tmp_path, monkeypatch):
    monkeypatch.chdir(town / "scenes")
    monkeypatch.setenv("L5KIT_DATA_FOLDER", str(town))
    assert len(EgoDataset(small_config(), "town.zarr")) == len(EgoDataset(small_config(), ZARR))
    with pytest.raises(ValueError, match=f"{tmp_path.name}/town.zarr"):
        EgoDataset(small_config(map_type="box_debug"), "town.zarr", tmp_path)


def test_a_tilde_is_the_home_folder(town, monkeypatch):
    monkeypatch.setenv("HOME", str(town))
    assert len(EgoDataset(small_config(), f"~/{ZARR}")) == len(EgoDataset(small_config(), ZARR, "~"))
