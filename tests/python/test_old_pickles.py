"""Datasets and loaders that the first release pickled, as Lightning does with a checkpoint's hyperparameters."""

import json
import pickle
import sys
import types

import numpy as np
import pytest
from support import ZARR, assert_same, small_config

from rasterfeed import DataLoader, EgoDataset
from rasterfeed.data import FRAME_DTYPE


def old(patch, module, name, **state):
    kind = type(name, (), {"__module__": f"rasterfeed.{module}"})
    patch.setitem(sys.modules, kind.__module__, types.SimpleNamespace(**{name: kind}))
    made = kind()
    vars(made).update(state)
    return made


def test_a_dataset_that_the_first_release_pickled_opens(frames, town, monkeypatch):
    new, cfg = frames(5), small_config()
    channels = new.rasterizer.num_channels()
    counts = {"_channels": channels, "_box_channels": channels - 3, "_box_steps": (channels - 3) // 2}
    files = {"config": json.dumps(cfg), "config_name": "config", "data_root": str(town), "zarrs": (str(town / ZARR),)}
    with monkeypatch.context() as patch:
        recipe = old(patch, "_recipe", "Recipe", ego=True, indices=np.arange(5), **files)
        rasterizer = old(patch, "_rasterizer", "Rasterizer", _ends_in_colour=True, **counts)
        state = {"cfg": cfg, "_recipe": recipe, "_readers": {}, "rasterizer": rasterizer}
        stored = pickle.dumps(old(patch, "_datasets", "EgoDataset", **state))

    for dataset in pickle.loads(stored), pickle.loads(pickle.dumps(pickle.loads(stored))):
        assert type(dataset) is EgoDataset and len(dataset) == 5
        assert_same(dataset[3], new[3])
        image = new[3]["image"].transpose(1, 2, 0)
        np.testing.assert_array_equal(dataset.rasterizer.to_rgb(image), new.rasterizer.to_rgb(image))
        assert dataset.rasterizer.num_channels() == channels
        assert dataset.rasterizer.rasterize(np.zeros(1, FRAME_DTYPE), [[]], [[]]).shape == image.shape


@pytest.mark.parametrize(("begun", "epoch", "given"), [(False, 2, 1), (True, 3, 0)])
def test_a_loader_that_the_first_release_pickled_goes_on_where_it_would_have(frames, monkeypatch, begun, epoch, given):
    public = dict.fromkeys(["sampler", "batch_sampler", "generator", "transform"])
    public.update(dataset=frames(10), batch_size=4, drop_last=False, num_workers=1, timeout=0.0)
    private = dict.fromkeys(["unwrapped", "running", "batches", "seed", "shard", "launcher"])
    private.update(shuffle=True, shuffle_window=0, weights=np.empty(0), device="cpu", image_dtype="uint8", keys=[])
    private.update(channels_last=False, renderer="auto", render_gpus=[], gl_direct=True, augment=(0.5, 0, 0, 0, 0, 0))
    place = {"version": 1, "order": "shuffled", "samples": 10, "epoch": 2, "position": 4, "seed": 7}
    with monkeypatch.context() as patch:
        private["progress"] = old(patch, "_progress", "Progress", state=place, epoch_was_set=False, _begun=begun)
        hidden = {f"_{name}": value for name, value in private.items()}
        stored = pickle.dumps(old(patch, "_loader", "DataLoader", **public, **hidden))

    new = DataLoader(frames(10), 4, shuffle=True, seed=7, num_workers=1, image_dtype="uint8", augment={"mirror": 0.5})
    new.set_epoch(epoch)
    loader, wanted = pickle.loads(stored), list(new)[given:]
    batches = list(loader)
    assert type(loader) is DataLoader and len(batches) == len(wanted)
    for batch, same in zip(batches, wanted):
        assert_same(batch, same)
