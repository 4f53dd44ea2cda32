"""Datasets that the first release pickled, as Lightning does with a checkpoint's hyperparameters."""

import json
import pickle
import sys
import types

import numpy as np
from support import ZARR, assert_same, small_config

from rasterfeed import EgoDataset
from rasterfeed.data import FRAME_DTYPE


def test_a_dataset_that_the_first_release_pickled_opens(frames, town, monkeypatch):
    def old(patch, module, name, **state):
        kind = type(name, (), {"__module__": f"rasterfeed.{module}"})
        patch.setitem(sys.modules, kind.__module__, types.SimpleNamespace(**{name: kind}))
        made = kind()
        vars(made).update(state)
        return made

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
