"""Batches of Python workers on a GPU."""

import os
import signal

import numpy as np
import pytest
from python_datasets import Made, is_first_time
from support import assert_same
from test_python_batches import QUICK, assert_alike, graph, import_geometric, odd_batch

from rasterfeed import DataLoader

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
    pytest.mark.filterwarnings("ignore:.*fork", "ignore:Sparse"),
]


def growing():
    """Its batches outgrow their slots several times."""
    return Made(lambda index: (np.full(200_000 + 4000 * index, index, np.float32), index), 100)


@pytest.mark.parametrize("options", [QUICK, {"num_workers": 0}], ids=["worker", "trainer"])
def test_every_kind_of_tensor_arrives_on_the_gpu_and_arrays_stay(options):
    pytest.importorskip("torchvision")
    (batch,) = DataLoader(range(1), collate_fn=odd_batch, device="cuda", **options)
    groups = [batch.pop(key) for key in ("layouts", "dtypes", "sparse", "learned")]
    tensors = [*sum(groups, []), batch["expanded"], batch["subclass"], batch["large"][0], batch["objects"][-1].right]
    assert all(tensor.is_cuda for tensor in tensors)
    assert tensors[0].is_contiguous(memory_format=torch.channels_last)
    want = odd_batch(None)
    assert_alike(torch, groups, [want.pop(key) for key in ("layouts", "dtypes", "sparse", "learned")])
    assert_alike(torch, batch, want)


@pytest.mark.parametrize("workers", [0, 3])
def test_batches_are_right_while_the_gpu_lags_on_another_stream_and_slots_grow(workers):
    wrong, kept = [], []
    with DataLoader(growing(), num_workers=workers, device="cuda") as loader, torch.cuda.stream(torch.cuda.Stream()):
        for index, (values, label) in enumerate(loader):
            torch.cuda._sleep(5_000_000)
            wrong.append((values != index).sum() + (label != index).sum())
            kept += [values] * (index % 10 == 0)
        assert torch.stack(wrong).sum().item() == 0
        assert [values.unique().tolist() for values in kept] == [[index] for index in range(0, 100, 10)]
        if workers:
            (trainer,) = loader.stats()["trainers"]
            assert trainer["ring_pinned"] == 1 and trainer["gpu_uuid"].startswith("GPU-")
    assert torch.ones(1, device="cuda").item() == 1  # Unpinning has left no error behind.


def test_the_host_does_not_wait_for_the_trainers_stream():
    with DataLoader(Made(lambda index: np.full(500_000, index), 60), num_workers=2, device="cuda") as loader:
        list(loader)
        batches = iter(loader)
        for _ in range(20):
            next(batches)
        torch.cuda._sleep(4_000_000_000)
        values = [next(batches) for _ in range(10)]
        assert not torch.cuda.current_stream().query()
        assert [batch.max().item() for batch in values] == list(range(20, 30))


def test_a_killed_worker_changes_no_batch_and_workers_see_no_gpu(tmp_path):
    def sample(index):
        if index == 9 and is_first_time(tmp_path / "mark"):
            os.kill(os.getpid(), signal.SIGKILL)
        return torch.full((100_000,), index), torch.cuda.device_count()

    batches = list(DataLoader(Made(sample, 20), num_workers=2, device="cuda"))
    assert [(values.unique().item(), gpus.item()) for values, gpus in batches] == [(index, 0) for index in range(20)]


def test_a_gpu_tensor_in_the_dataset_is_refused_at_its_use_unless_there_are_no_workers():
    held = torch.ones(2, device="cuda")
    dataset = Made(lambda index: held * index, 2)
    with pytest.raises(TypeError, match="tensor on cuda.*num_workers=0"):
        next(iter(DataLoader(dataset, num_workers=1)))
    assert next(iter(DataLoader(dataset, 2, num_workers=0, device="cuda"))).tolist() == [[0, 0], [1, 1]]


def test_pin_memory_gives_pinned_tensors():
    batches = list(DataLoader(growing(), sampler=[5, 6], num_workers=1, pin_memory=True))
    assert all(tensor.is_pinned() for batch in batches for tensor in batch)
    assert [values.unique().item() for values, _ in batches] == [5, 6]


def test_graphs_and_packed_sequences_are_moved_as_their_own_to_moves_them():
    geometric = import_geometric()

    def collate(graphs):
        sequences = torch.nn.utils.rnn.pack_sequence([torch.ones(3, 2), torch.ones(1, 2)])
        return geometric.data.Batch.from_data_list(graphs), sequences

    ((batch, sequences),) = DataLoader(Made(graph, 3), 3, collate_fn=collate, device="cuda", **QUICK)
    assert batch["agent"].x.is_cuda and batch["agent"].ptr.is_cuda and not batch._slice_dict["agent"]["x"].is_cuda
    assert sequences.data.is_cuda and not sequences.batch_sizes.is_cuda
    assert_alike(torch, batch[2].to_dict(), graph(2).to_dict())


def test_a_mapped_dataset_puts_the_same_keys_on_the_gpu_as_a_plain_one(frames):
    options = {"device": "cuda", "image_dtype": torch.float16, "channels_last": True, "num_workers": 2}
    for want, got in zip(DataLoader(frames(9), 4, **options), DataLoader(frames(9).map(dict), 4, **options)):
        assert_same(got, want)
        assert {key: value.device for key, value in got.items()} == {key: value.device for key, value in want.items()}
