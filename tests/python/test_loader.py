import gc
import inspect
import pickle

import numpy as np
import pytest
from support import ZARR, assert_same, descendants, order_of, run_python, script_of, small_config

from rasterfeed import DataLoader, EgoDataset


@pytest.mark.parametrize("drop_last, sizes", [(False, [4, 4, 2]), (True, [4, 4])])
@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"sampler": range(10)}, {"weights": np.ones(10)}])
def test_len_is_what_comes(frames, order, drop_last, sizes):
    loader = DataLoader(frames(10), 4, drop_last=drop_last, **order)
    assert len(loader) == len(iter(loader)) == len(sizes)
    assert [len(batch["image"]) for batch in loader] == sizes


def test_an_empty_dataset_gives_no_batches(frames):
    loader = DataLoader(frames(0), 4, shuffle=True)
    assert len(loader) == 0 and list(loader) == []


def test_torchs_tuning_arguments_are_accepted(frames):
    dataset = frames(4)
    loader = DataLoader(dataset, 2, False, None, None, 0, None, True, persistent_workers=True, prefetch_factor=4)
    assert loader.dataset is dataset and order_of(loader) == [0, 1, 2, 3]


def test_an_option_that_is_assigned_later_takes_effect_or_is_refused(frames):
    loader = DataLoader(frames(4), 2, seed=1, weights=np.ones(4), keys=["frame_index"], augment={"mirror": 0.5})
    without_effect = {"pin_memory", "pin_memory_device", "persistent_workers", "multiprocessing_context", "in_order"}
    for name in inspect.signature(DataLoader).parameters.keys() - without_effect:
        if name not in ("transform", "timeout", "worker_init_fn"):
            setattr(loader, name, getattr(loader, name))
            with pytest.raises(ValueError, match=f"{name} cannot be changed"):
                setattr(loader, name, 7)
    for values, key in (loader.keys, 0), (loader.weights, 0), (loader.augment, "mirror"):
        with pytest.raises((TypeError, ValueError)):
            values[key] = 1
    with pytest.raises(ValueError, match="timeout"):
        loader.timeout = -1
    loader.transform = list
    assert list(loader) == [["frame_index"]] * 2


def test_each_epoch_has_a_new_order_that_the_seed_and_its_number_decide(frames):
    loader = DataLoader(frames(30), 4, shuffle=True, seed=5, num_workers=1)
    first, second = order_of(loader), order_of(loader)
    assert first != second and sorted(first) == sorted(second) == list(range(30))
    other = DataLoader(frames(30), 7, shuffle=True, seed=5, num_workers=2)
    other.set_epoch(1)
    assert order_of(other) == second


def test_without_a_seed_torchs_generator_decides(torch, frames):
    def order(generator):
        return order_of(DataLoader(frames(30), 8, shuffle=True, generator=generator))

    torch.manual_seed(1)
    assert order(None) == order(torch.Generator().manual_seed(1)) != order(None)


def test_weights_decide_what_is_drawn(frames):
    assert set(order_of(DataLoader(frames(30), 8, weights=np.isin(range(30), [3, 20]), seed=0))) == {3, 20}


def test_nested_subsets_and_joins_are_seen_through(torch, frames):
    data = torch.utils.data
    nested = data.Subset(data.Subset(frames(20), torch.tensor([9, 8, 7])) + frames(2), [4, 0, -3])
    assert order_of(DataLoader(nested, 2)) == [1, 9, 7]
    parts = data.random_split(frames(10), [7, 3])
    assert order_of(DataLoader(parts[1], 2)) == parts[1].indices


def test_a_batch_sampler_may_vary_sizes_and_read_samples_itself(frames):
    dataset = frames(20)
    batches = ([dataset[index]["frame_index"] for index in batch] for batch in ([3], [5, 5, 1]))
    assert [batch["frame_index"].tolist() for batch in DataLoader(dataset, batch_sampler=batches)] == [[3], [5, 5, 1]]


def test_a_samplers_error_comes_after_its_good_batches(frames):
    def sampler():
        yield from range(4)
        raise KeyError("own")

    batches = iter(DataLoader(frames(4), 2, sampler=sampler()))
    assert order_of([next(batches), next(batches)]) == [0, 1, 2, 3]
    with pytest.raises(KeyError, match="own"):
        next(batches)


def test_keys_and_transform_shape_the_batch(frames):
    loader = DataLoader(frames(4), 2, keys=["timestamp", "centroid"], transform=sorted)
    assert list(loader) == [["centroid", "timestamp"]] * 2


def test_keys_without_values_have_their_shapes(town):
    dataset = EgoDataset(small_config({"history_num_frames": 0, "future_num_frames": 0}), ZARR, town)
    batch = next(iter(DataLoader(dataset, 3)))
    assert batch["history_velocities"].shape == batch["target_positions"].shape == (3, 0, 2)


@pytest.mark.parametrize("name", ["uint8", "float16", "bfloat16"])
def test_image_dtype_and_channels_last_touch_only_the_image(torch, frames, name):
    dtype = getattr(torch, name)
    (usual,), (batch,) = DataLoader(frames(3), 3), DataLoader(frames(3), 3, image_dtype=dtype, channels_last=True)
    image, want = batch.pop("image"), usual.pop("image")
    assert image.dtype == dtype and image.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(image, ((want * 255).round() if name == "uint8" else want).to(dtype))
    assert_same(batch, usual)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 10**6}, "batch size"),
        ({"num_workers": -1}, "num_workers"),
        ({"keys": ["imag"]}, "no key 'imag'"),
        ({"keys": []}, "keys is empty"),
        ({"weights": [1]}, "one for each"),
        ({"image_dtype": np.float64}, "image_dtype"),
        ({"device": "mps"}, "cpu, cuda or cuda:N"),
        ({"renderer": "vulkan"}, "auto, cpu, gl"),
        ({"shard": True}, "train"),
        ({"shard": "eval", "drop_last": True}, "drop_last"),
        ({"shuffle": True, "sampler": [0]}, "leave out shuffle"),
        ({"batch_size": 2, "batch_sampler": [[0]]}, "leave out sampler"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(frames, options, message):
    with pytest.raises(ValueError, match=message):
        DataLoader(frames(4), **options)


def test_a_used_loader_pickles_and_goes_on_with_the_next_epoch(frames):
    loader = DataLoader(frames(20), 4, shuffle=True)
    first = order_of(loader)
    assert order_of(pickle.loads(pickle.dumps(loader))) == order_of(loader) != first


def test_without_torch_batches_are_numpy_arrays(town):
    code = """
        (batch,) = rasterfeed.DataLoader(frames(3), 3, shuffle=True, image_dtype=np.float16)
        print({type(value).__name__ for value in batch.values()}, batch["image"].dtype, batch["image"].flags.writeable)
    """
    assert run_python("-c", script_of(town, code, with_torch=False)).stdout == "{'ndarray'} float16 True\n"


@pytest.mark.parametrize("factor, workers, least, most", [(1, None, 1, 1), (5, 1, 5, 5), (2, 3, 2, 6)])
def test_prefetch_factor_bounds_the_batches_that_are_drawn_ahead(frames, factor, workers, least, most):
    asked = []
    sampler = (asked.append(index) or index for index in range(40))
    batches = iter(DataLoader(frames(40), sampler=sampler, num_workers=workers, prefetch_factor=factor))
    next(batches), next(batches)
    assert least <= len(asked) - 2 <= most


def test_close_ends_the_renderers_under_a_live_iterator_and_keeps_batches_and_state(frames):
    others = descendants()
    with DataLoader(frames(12), 4) as loader:
        batches = iter(loader)
        kept = next(batches)
        assert descendants() - others
    assert not descendants() - others and loader.stats() == {}
    assert order_of([kept]) == [0, 1, 2, 3] and loader.state_dict()["position"] == 4
    with pytest.raises(ValueError, match="was closed"):
        next(batches)
    assert order_of(loader) == list(range(12))


def test_renderers_end_with_the_last_reference_and_need_no_garbage_collection(frames):
    others = descendants()
    gc.disable()
    try:
        assert len(list(DataLoader(frames(4), 2, shuffle=True, shard="train"))) == 2
        assert not descendants() - others
    finally:
        gc.enable()


def test_a_batch_that_cannot_fit_in_memory_is_refused(town):
    dataset = EgoDataset(small_config(raster_size=[2048, 2048]), ZARR, town)
    with pytest.raises(ValueError, match="batch size"):
        next(iter(DataLoader(dataset, batch_sampler=[[0] * 65536])))


def test_importing_the_package_does_not_import_torch():
    run_python("-c", "import sys, rasterfeed; assert 'torch' not in sys.modules and 'DataLoader' in dir(rasterfeed)")
