"""Runs four models' own preprocessing and loaders, from checkouts of theirs. Nothing of them is copied here.

Each function writes a reference's cache of `data` into the empty folder `cache`, and returns the dataset that reads it
with its collate function. Two checkouts have a package named src, so use one reference in a process.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import pickle
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

Loaded = tuple[Any, Callable[[list[Any]], Any]]


def module_of(checkout: Path, name: str, *skipped_packages: str) -> Any:
    """Skips the __init__.py of packages that import every model of the checkout, some of which need CUDA."""
    if str(checkout) not in sys.path:
        sys.path.insert(0, str(checkout))
    for package in skipped_packages:
        sys.modules.setdefault(package, types.ModuleType(package)).__path__ = [
            str(checkout / package.replace(".", "/"))
        ]
    return importlib.import_module(name)


@contextlib.contextmanager
def quietly() -> Any:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def qcnet(checkout: Path, data: Path, cache: Path, split: str = "val", **settings: Any) -> Loaded:
    from torch_geometric.data import Batch

    class Dataset(module_of(checkout, "datasets.argoverse_v2_dataset").ArgoverseV2Dataset):
        """The reference would download the whole split if the folder had any other number of scenarios."""

        def len(self) -> int:
            return len(self.raw_file_names)

        def download(self) -> None:
            raise FileNotFoundError(f"{data} has no scenarios")

    class Targets(module_of(checkout, "transforms.target_builder").TargetBuilder):
        def forward(self, data: Any) -> Any:  # Newer releases of PyTorch Geometric require this method.
            return self(data)

    transform = None if split == "test" else Targets(50, 60)
    with quietly():
        return Dataset(
            str(cache), split, str(data), str(cache / "processed"), transform, **settings
        ), Batch.from_data_list


def unitraj_config(checkout: Path, method: str, **settings: Any) -> Any:
    from omegaconf import OmegaConf

    configs = checkout / "unitraj/configs"
    return OmegaConf.merge(*map(OmegaConf.load, (configs / "config.yaml", configs / f"method/{method}.yaml")), settings)


def unitraj(checkout: Path, data: Path, cache: Path, method: str, **settings: Any) -> Loaded:
    """Runs in this process the function that UniTraj would give to a pool of them."""
    module = module_of(checkout, "unitraj.datasets.base_dataset", "unitraj.datasets")
    dataset = module.BaseDataset.__new__(module.BaseDataset)
    dataset.config = unitraj_config(checkout, method, **settings)
    dataset.cache_path, dataset.starting_frame, dataset.file_cache = str(cache), dataset.config.starting_frame[0], {}
    _, names, mapping = module.read_dataset_summary(str(data))
    (cache / "tmp").mkdir()
    (cache / "tmp/0.pkl").write_bytes(pickle.dumps((str(data), mapping, list(names), data.name)))
    before = os.getcwd()
    os.chdir(cache)
    try:
        with quietly():
            dataset.data_loaded = dataset.process_data_chunk(0)
    finally:
        os.chdir(before)
    dataset.data_loaded_keys = list(dataset.data_loaded)
    return dataset, dataset.collate_fn


class Pickles:
    """Does what CAT-K's dataset does for validation. Importing that class would need its whole training framework."""

    def __init__(self, folder: Path) -> None:
        self.files = sorted(folder.glob("*.pkl"))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        from torch_geometric.data import HeteroData

        return HeteroData(pickle.loads(self.files[index].read_bytes()))


def smart(checkout: Path, data: Path, cache: Path) -> Loaded:
    from torch_geometric.data import Batch

    module = module_of(checkout, "src.data_preprocess", "src.smart.utils")
    for file in sorted(data.glob("*.tfrecord*")):
        module.wm2argo(str(file), "validation", cache, None)
    return Pickles(cache), Batch.from_data_list


def forecast_mae(checkout: Path, data: Path, cache: Path, split: str = "val", **settings: Any) -> Loaded:
    module = module_of(checkout, "src.datamodule.av2_dataset")
    extractor = module.Av2Extractor(save_path=cache, mode=split, **settings)
    for file in sorted(data.rglob("*.parquet")):
        extractor.save(file)
    with quietly():
        return module.Av2Dataset(cache.parent, cache.name), module.collate_fn
