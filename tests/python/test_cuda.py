import os

import pytest
from support import CASES, ZARR, assert_same, check_golden, order_of, run_python, script_of
from vector_support import config_of_both

from rasterfeed import AgentDataset, DataLoader, MtrDataset

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
PATHS = {
    "cpu": {"renderer": "cpu"},
    "cuda": {"renderer": "cuda"},
    "gl direct": {"renderer": "gl"},
    "gl to ring": {"renderer": "gl", "gl_direct": False},
}
each_path = pytest.mark.parametrize("path", PATHS.values(), ids=PATHS)


@pytest.fixture(scope="module")
def dataset(agents):
    return torch.utils.data.Subset(agents, range(0, 1500, 3))


@pytest.fixture(scope="module")
def on_cpu(dataset):
    return list(DataLoader(dataset, 16, renderer="cpu"))


def assert_same_batches(got, want):
    assert len(got) == len(want)
    for pair in zip(got, want):
        assert_same(*pair)


def keep_busy():
    torch.cuda._sleep(20_000_000)


@each_path
@pytest.mark.parametrize("case", CASES)
def test_batches_on_the_gpu_match_the_golden_files(shared, case, path):
    check_golden(shared, case, 1, device="cuda", **path)


def test_the_image_and_float32_keys_go_to_the_gpu_and_the_rest_stay(dataset):
    batch = next(iter(DataLoader(dataset, 4, device="cuda", image_dtype=torch.uint8)))
    for key, value in batch.items():
        assert value.is_cuda == (key == "image" or value.dtype == torch.float32), key


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_each_dtype_and_memory_format_has_the_cpus_values(dataset, on_cpu, dtype, channels_last):
    image = next(iter(DataLoader(dataset, 16, device="cuda", image_dtype=dtype, channels_last=channels_last)))["image"]
    assert image.is_contiguous(memory_format=torch.channels_last if channels_last else torch.contiguous_format)
    assert image.dtype == dtype and torch.equal(image.cpu(), on_cpu[0]["image"].to(dtype))


@each_path
def test_kept_batches_outlive_later_epochs_and_the_loader(dataset, on_cpu, path):
    loader = DataLoader(dataset, 16, device="cuda", **path)
    kept = list(loader)
    for batch in loader:
        batch["image"].zero_()
    del loader
    assert_same_batches(kept, on_cpu)


@each_path
@pytest.mark.parametrize("own_stream", [False, True])
def test_values_are_right_while_the_gpu_lags_behind(dataset, on_cpu, own_stream, path):
    copies = []
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        for batch in DataLoader(dataset, 16, device="cuda", **path):
            keep_busy()
            copies.append({key: value.clone() for key, value in batch.items()})
            batch["image"].fill_(7)  # torch gives this memory out again while the fill is still queued.
    torch.cuda.synchronize()
    assert_same_batches(copies, on_cpu)


def test_the_stream_may_change_from_batch_to_batch(dataset, on_cpu):
    streams = [torch.cuda.Stream() for _ in range(3)]
    batches = iter(DataLoader(dataset, 16, device="cuda"))
    copies = []
    for step in range(len(on_cpu)):
        with torch.cuda.stream(streams[step % 3]):
            keep_busy()
            copies.append({key: value.clone() for key, value in next(batches).items()})
    torch.cuda.synchronize()
    assert_same_batches(copies, on_cpu)


def test_a_loader_made_after_cuda_has_started_works(dataset, on_cpu):
    ones = torch.ones(8, device="cuda")
    assert_same_batches(list(DataLoader(dataset, 16, device="cuda")), on_cpu)
    assert ones.sum().item() == 8


def test_breaking_200_times_keeps_no_gpu_memory(dataset, on_cpu):
    loader = DataLoader(dataset, 16, device="cuda", num_workers=2)
    assert len(list(loader)) == len(on_cpu)
    before = torch.cuda.memory_allocated()
    for _ in range(200):
        next(iter(loader))
    assert torch.cuda.memory_allocated() <= before
    assert_same_batches(list(loader), on_cpu)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_breaks_neither_process(frames):
    loader = DataLoader(frames(40), 4, device="cuda")
    batches = iter(loader)
    first = next(batches)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            with pytest.raises(RuntimeError):
                next(iter(loader))
            del batches, loader
            status = int(order_of(DataLoader(frames(8), 4, renderer="cpu")) != list(range(8)))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert order_of([first, *batches]) == list(range(40))


def test_cuda_is_not_started_before_iteration_and_exit_is_clean_in_mid_epoch(town):
    code = """
        import torch
        loader = rasterfeed.DataLoader(frames(40), 4, shuffle=True, device="cuda")
        len(loader), loader.state_dict()
        print(torch.cuda.is_initialized())
        batches = iter(loader)
        batch = next(batches)
    """
    result = run_python("-c", script_of(town, code))
    assert result.stdout == "False\n" and "Traceback" not in result.stderr


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is no second GPU")
@each_path
def test_a_rank_on_gpu_1_opens_no_context_on_gpu_0(town, path):
    code = f"""
        import torch
        loader = rasterfeed.DataLoader(frames(40), 4, device="cuda", **{path})
        torch.cuda.set_device(1)
        print({{batch["image"].device.index for batch in loader}})
        del loader
        print(torch._C._cuda_hasPrimaryContext(0))
    """
    assert run_python("-c", script_of(town, code)).stdout == "{1}\nFalse\n"


@each_path
@pytest.mark.parametrize("inputs", ["vectors", "raster and vectors", "mtr"])
def test_vector_keys_reach_the_gpu_whatever_their_sizes(town, inputs, path):
    config = {**config_of_both(), "sample_params": {"inputs": inputs.split(" and ")}}
    kind = {"indices": range(0, 900, 9), "data_root": town}
    dataset = MtrDataset(ZARR, **kind) if inputs == "mtr" else AgentDataset(config, ZARR, **kind)
    batches = list(DataLoader(dataset, 37, device="cuda", **path))
    assert_same_batches(batches, list(DataLoader(dataset, 37, renderer="cpu")))
    for key in ("obj_trajs_mask", "map_polylines") if inputs == "mtr" else ("type", "lanes_mid_availabilities"):
        assert batches[0][key].is_cuda
