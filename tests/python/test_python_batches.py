"""DataLoader takes the datasets, samplers and collate functions that torch's takes, and yields the same batches."""

import collections
import dataclasses
import importlib
import multiprocessing
import os
import pickle
import textwrap
import threading
import weakref

import numpy as np
import pytest
from python_datasets import Made, large, plain, process_id
from support import ZARR, assert_same, descendants, run_python, script_of, small_config

from rasterfeed import DataLoader, EgoDataset

Pair = collections.namedtuple("Pair", "left right")
# A forked launcher need not import torch, which keeps the tests quick.
QUICK = {"num_workers": 1, "multiprocessing_context": "fork"}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def assert_alike(torch, got, want):
    assert type(got) is type(want)
    if isinstance(want, torch.Tensor):
        assert (got.requires_grad, got.layout) == (want.requires_grad, want.layout)
        torch.testing.assert_close(got.cpu(), want, rtol=0, atol=0)
    elif isinstance(want, np.ndarray):
        assert got.dtype == want.dtype and got.shape == want.shape and got.tolist() == want.tolist()
    elif isinstance(want, dict):
        assert_alike(torch, list(got.items()), list(want.items()))
    elif isinstance(want, (list, tuple)):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_alike(torch, *pair)
    else:
        assert got == want


def usual_sample(i):
    import torch

    return {
        "numbers": [i, i / 2, i > 1, np.float32(i), np.uint8(i), np.array(i), 1 if i % 2 == 0 else 0.5],
        "text": (str(i), b"x"),
        "large": (np.full((80, 90), i, np.float32).T, torch.full((3, 9000), i, dtype=torch.bfloat16)),
        "promoted": np.full(9000, i, np.float32 if i % 2 else np.int64),
        "small": Pair(torch.arange(6)[::2] + i, np.zeros((0, 2))),
        "ordered": collections.OrderedDict(a=torch.tensor(i), b=torch.ones(2, dtype=torch.complex64).conj()),
    }


def odd_batch(_):
    import torch
    from torchvision import tv_tensors

    cube = torch.arange(120.0).reshape(2, 3, 4, 5)
    return {
        "layouts": [cube.contiguous(memory_format=torch.channels_last), cube[:, 1, ::2], cube[0, 0].T, cube[:0]],
        "expanded": torch.tensor(3).expand(4, 2),
        "dtypes": [cube.bfloat16()[..., 1], cube > 7, cube.half(), torch.tensor(2.5, dtype=torch.bfloat16)],
        "sparse": [cube[0, 0].to_sparse(), cube[0, 0].to_sparse_csr(), cube[0, 0].half().to_sparse_csc()],
        "learned": [torch.ones(2, requires_grad=True), torch.nn.Parameter(torch.ones(2))],
        "subclass": tv_tensors.Image(cube[0]),
        "numpy": [np.arange(6)[::-2], np.array(["ab", "c"]), np.array([None, {}]), np.zeros(2, "i2,f8"), np.array(1)],
        "large": [torch.arange(100_000), np.asfortranarray(np.arange(100_000.0).reshape(100, -1))],
        "objects": (None, {1, 2}, b"bytes", range(3), Pair(1, cube)),
    }


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("options", [QUICK, {"num_workers": 0}], ids=["worker", "trainer"])
def test_batches_equal_torchs(torch, options):
    pytest.importorskip("torchvision")
    dataset = Made(usual_sample, 5)
    for arguments in {"batch_size": 3}, {"batch_size": None}, {"batch_size": 5, "collate_fn": odd_batch}:
        got, want = DataLoader(dataset, **arguments, **options), torch.utils.data.DataLoader(dataset, **arguments)
        assert len(got) == len(want)
        assert_alike(torch, batches := list(got), list(want))
    assert batches[0]["layouts"][0].is_contiguous(memory_format=torch.channels_last)
    sparse = weakref.ref(batches[0]["sparse"][0])
    assert sparse().is_coalesced()
    del batches
    assert sparse() is None
    assert list(DataLoader(dataset, 2, collate_fn=lambda _: None, **options)) == [None] * 3


@pytest.mark.parametrize("options", [QUICK, {"num_workers": 0}], ids=["worker", "trainer"])
def test_numpy_turns_every_tensor_into_an_array(torch, options):
    (batch,) = DataLoader(Made(lambda i: Pair(torch.ones(2), [i]), 2), 2, numpy=True, **options)
    assert_alike(torch, batch, Pair(np.ones((2, 2), np.float32), [np.arange(2)]))


def import_geometric():
    """PyTorch Geometric 2.8 calls torch.jit.script as it is imported, and torch 2.16 has removed that."""
    with pytest.MonkeyPatch.context() as patch:
        jit = pytest.importorskip("torch").jit
        if not hasattr(jit, "script"):
            patch.setattr(jit, "script", lambda function: function, raising=False)
        return pytest.importorskip("torch_geometric")


def graph(i):
    import torch
    from torch_geometric.data import HeteroData

    data = HeteroData(name=f"scene {i}")
    data["agent"].x, data["lane"].x = torch.full((i + 1, 3), float(i)), torch.ones(2, 2)
    data["lane", "to", "agent"].edge_index = torch.tensor([[0, 1], [i, 0]])
    return data


def test_graphs_are_joined_as_pytorch_geometric_joins_them(torch):
    geometric = import_geometric()
    join = geometric.data.Batch.from_data_list
    for make, collate_fn in (graph, None), (lambda i: geometric.data.Data(x=torch.ones(i + 1, 2), y=i), join):
        (batch,) = DataLoader(Made(make, 3), 3, collate_fn=collate_fn, **QUICK)
        want = join([make(i) for i in range(3)])
        assert type(batch) is type(want) and batch.num_graphs == 3
        assert_alike(torch, batch.to_dict(), want.to_dict())
        assert_alike(torch, batch[2].to_dict(), want[2].to_dict())


def test_samplers_may_give_any_index_and_resume(torch):
    @dataclasses.dataclass
    class Key:
        name: str

    class Echo:
        def __getitem__(self, index):
            return index

    indices = ["a", ("b", 2), Key("c"), 7, np.int32(8), None]
    loader = DataLoader(Echo(), 2, sampler=indices, collate_fn=list, num_workers=2)
    assert next(iter(loader)) == indices[:2]
    loader.load_state_dict(state := loader.state_dict())
    assert list(loader) == [indices[2:4], indices[4:]]
    other = DataLoader(Echo(), 2, sampler=indices[::-1], collate_fn=list, num_workers=0)
    other.load_state_dict(state)
    with pytest.raises(ValueError, match="sampler's order"):
        next(iter(other))

    whole = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(range(9)), 3, False)
    loader = DataLoader(np.arange(9), None, sampler=whole, num_workers=0)
    batches = iter(loader)
    first, state, rest = next(batches), loader.state_dict(), plain(list(batches))
    loader.load_state_dict(state)
    assert plain(list(loader)) == rest and sorted(first.tolist() + sum(rest, [])) == list(range(9))


def test_getitems_is_used_unless_it_would_bypass_a_getitem(torch, frames):
    class Whole(Made):
        def __getitems__(self, indices):
            return [len(indices)] * len(indices)

    class Overriding(Whole):
        def __getitem__(self, index):
            return -index

    class Forwarding:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return 10 + self.inner[index]["frame_index"]

    class Shifted(EgoDataset):
        def __getitem__(self, index):
            return 20 + super().__getitem__(index)["frame_index"]

    def only_batch(dataset):
        (batch,) = DataLoader(dataset, 4, num_workers=0)
        return batch.tolist()

    data = torch.utils.data
    assert only_batch(Whole(int, 2)) == only_batch(data.Subset(Whole(int, 5), [0, 3])) == [2, 2]
    assert only_batch(Overriding(int, 2)) == only_batch(data.Subset(Overriding(int, 5), [0, 1])) == [0, -1]
    assert only_batch(data.Subset(Forwarding(frames(2)), [1, 0])) == [11, 10]
    shifted = frames(2)
    shifted.__class__ = Shifted
    assert only_batch(data.ConcatDataset([shifted, Made(int, 1)])) == [20, 21, 0]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_step_that_changes_nothing_gives_the_native_batches(torch, frames, workers):
    options = dict(
        shuffle=True, shuffle_window=2, seed=3, augment={"mirror": 0.5, "rotate": 20}, image_dtype=torch.bfloat16
    )
    options.update(channels_last=True, keys=["image", "target_positions", "index", "host_id"], num_workers=workers)
    native, mapped = DataLoader(frames(10), 4, **options), DataLoader(frames(10).map(dict), 4, **options)
    next(iter(native))
    mapped.load_state_dict(state := native.state_dict())
    native.load_state_dict(state)
    for want, got in zip([*native, *native], [*mapped, *mapped]):
        assert got["image"].is_contiguous(memory_format=torch.channels_last)
        assert_alike(torch, dict(sorted(got.items())), dict(sorted(want.items())))
    assert mapped.state_dict() == native.state_dict()


def test_a_collate_fn_gets_the_samples_of_a_plain_dataset(town):
    dataset = EgoDataset(small_config(), ZARR, town, indices=[4, 2])
    ((first, second),) = DataLoader(dataset, 2, collate_fn=list, num_workers=1)
    assert_same(first, dataset[0])
    assert second["frame_index"] == 2


def test_only_a_rasterfeed_datasets_own_collate_fn_is_the_default(torch, frames):
    ours, foreign = frames(3).map(lambda sample: sample["frame_index"]), Made(int, 3)
    ours.collate_fn = foreign.collate_fn = sum
    assert list(DataLoader(torch.utils.data.Subset(ours.map(int), [1, 2]), 2, num_workers=0)) == [3]
    assert plain(list(DataLoader(foreign, 3, num_workers=0))) == [[0, 1, 2]]


def test_kept_batches_stay_valid_while_slots_are_reused_and_grow():
    def sample(index):
        return np.full(80_000 + 5000 * index, index, np.float32)

    descriptors = len(os.listdir("/proc/self/fd"))
    with DataLoader(Made(sample, 60), 1, num_workers=2) as loader:
        kept = [batch for number, batch in enumerate(loader) if number % 3]
        assert len(os.listdir("/proc/self/fd")) < descriptors + 70
        for batch in loader:
            batch += 1
    for index, batch in zip((index for index in range(60) if index % 3), kept):
        np.testing.assert_array_equal(np.asarray(batch[0]), sample(index))


def test_keeping_only_labels_keeps_no_slot():
    with DataLoader(Made(large, 200), 4, num_workers=1) as loader:
        labels = [batch["label"] for batch in loader]
        assert sum(plain(labels), []) == list(range(200))
        assert loader._renderers.running.ring.count() <= 4


def test_workers_stay_between_epochs_until_the_dataset_changes():
    class Growing:
        scale, length = 1, 2

        def __init__(self):
            self.values, self.lock, self.unused = np.ones(5000), threading.Lock(), (i for i in ())

        def __len__(self):
            return self.length

        def __getitem__(self, index):
            with self.lock:
                return os.getpid(), self.scale * self.values[-1]

    def epoch(loader):
        processes, values = zip(*plain(list(loader)))
        return set(sum(processes, [])), sum(values, [])

    dataset = Growing()
    loader, persistent = DataLoader(dataset, num_workers=1), DataLoader(dataset, num_workers=1, persistent_workers=True)
    first, unchanged = epoch(loader), epoch(persistent)
    assert epoch(loader) == first
    running = iter(loader)
    next(running)
    dataset.values[-1] = 2
    assert epoch(persistent) == unchanged
    assert epoch(loader)[1] == [2, 2]
    assert plain(next(running))[1] == [1]
    dataset.scale, dataset.length = 3, 3
    assert len(loader) == 3 and epoch(loader)[1] == [6, 6, 6]


def test_workers_see_what_the_trainer_writes_to_shared_memory(torch):
    tensor, value, values = (
        torch.zeros(1).share_memory_(),
        multiprocessing.RawValue("i"),
        multiprocessing.RawArray("d", 3),
    )
    view = np.frombuffer(multiprocessing.RawArray("d", 2000))
    dataset = Made(lambda _: [tensor.item(), value.value, values[2], float(view[-1])], 1)
    with DataLoader(dataset, None, num_workers=1, persistent_workers=True) as loader:
        for epoch in 1, 2:
            tensor[0] = value.value = values[2] = view[-1] = epoch
            assert list(loader) == [[epoch] * 4]


def test_workers_follow_a_mapped_file_that_is_written_anew(tmp_path):
    arrays = {}
    with DataLoader(Made(lambda _: float(arrays["a"][0]), 1), None, num_workers=1) as loader:
        for epoch in 1, 2:
            np.save(tmp_path / "new.npy", np.full(2000, epoch))
            arrays["a"] = np.load((tmp_path / "new.npy").replace(tmp_path / "a.npy"), mmap_mode="r")
            assert list(loader) == [epoch]


def test_workers_get_the_values_that_were_set_in_the_users_modules(tmp_path, monkeypatch):
    modules = {
        "own_config": """
            import argparse
            cfg, MISSING, SIZE = argparse.Namespace(scale=1), object(), 1
            class Options:
                flip = False
            """,
        "own_dataset": """
            import os, own_config
            from own_config import MISSING, cfg
            is_open, file = False, None
            def read(index, default=MISSING):
                global is_open, file
                if not is_open:
                    is_open, file = True, open(os.devnull)
                file.read()
                return [os.getpid(), cfg.scale, own_config.SIZE, own_config.Options.flip, default is MISSING]
            """,
    }
    for name, code in modules.items():
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(code))
    monkeypatch.syspath_prepend(tmp_path)
    config, code = map(importlib.import_module, modules)
    code.read(0)
    config.cfg.scale, config.SIZE, config.Options.flip = 2, 3, True
    with code.file, DataLoader(Made(code.read, 1), None, num_workers=1) as loader:
        (first,) = loader
        assert first[1:] == [2, 3, True, True] and list(loader) == [first]
        config.cfg.scale = 1
        assert next(iter(loader))[1:] == [1, 3, True, True]


def test_a_mapped_file_is_not_copied_for_the_workers(tmp_path):
    mapped = np.memmap(tmp_path / "large", np.int32, "w+", shape=(1 << 26, 4))
    mapped[[3, 5], 1] = 30, 50
    column = np.asarray(mapped)[1:, 1]
    with DataLoader(Made(lambda index: column[index], 5), 5, num_workers=1) as loader:
        assert plain(list(loader)) == [[0, 0, 30, 0, 50]]
        assert os.fstat(loader._renderers._snapshot.fd).st_size < 1 << 20


def test_what_cannot_be_pickled_names_the_fix_at_its_use_and_works_with_fork(tmp_path):
    (tmp_path / "data").write_bytes(b"abc")
    with (tmp_path / "data").open("rb") as file:
        dataset = Made(lambda index: os.pread(file.fileno(), 1, index), 3)
        with pytest.raises(TypeError, match='sample 0: .*BufferedReader.*multiprocessing_context="fork"'):
            next(iter(DataLoader(dataset, 3, num_workers=1)))
        assert list(DataLoader(dataset, 3, **QUICK)) == [[b"a", b"b", b"c"]]


def test_a_pickled_loader_goes_on_and_closing_ends_all_processes():
    before = descendants()
    loader = DataLoader(Made(process_id, 4), num_workers=2)
    processes = set(sum(plain(list(loader)), []))
    assert len(processes) == 2 and processes < descendants()
    assert len(list(pickle.loads(pickle.dumps(loader)))) == 4
    batches = iter(loader)
    next(batches)
    loader.close()
    assert descendants() <= before
    with pytest.raises(ValueError, match="was closed"):
        next(batches)
    assert len(list(loader)) == 4
    del loader, batches
    assert descendants() <= before


@pytest.mark.parametrize(
    "dataset, options, message",
    [
        (iter([1]), {}, "__getitem__"),
        (range(3), {"launcher": "/tmp/feed"}, "serve` runs no Python"),
        (range(3), {"renderer": "gl"}, "render on the CPU"),
        (range(3), {"shuffle": True, "shuffle_window": 2}, "each sample's scene"),
        (range(3), {"augment": {"mirror": 0.5}}, "apply to rasterfeed's samples"),
        (range(3), {"keys": ["image"]}, "chooses from a dict"),
        (range(3), {"collate_fn": "pad"}, "give a function"),
        (range(3), {"batch_size": None, "drop_last": True}, "drop_last"),
        (range(3), {"multiprocessing_context": "thread"}, '"fork"'),
    ],
)
def test_what_python_workers_cannot_do_is_refused(dataset, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        next(iter(DataLoader(dataset, num_workers=0, **options)))


def test_a_script_needs_neither_a_main_guard_nor_torch(town, tmp_path):
    code = """
        import dataclasses, functools
        print("the script runs")
        CALLS = []

        @dataclasses.dataclass
        class Batch:
            frames: np.ndarray
            def note(self):
                CALLS.append(self.frames.tolist())

        @functools.cache
        def twice(number):
            return number and 2 + twice(number - 1)

        def step(sample):
            print("a worker prints")
            return {"twice": twice(int(sample["frame_index"])), "order": "".join(set("abcdefghij"))}

        (batch,) = rasterfeed.DataLoader(frames(2).map(step), 2, num_workers=1)
        assert type(batch["twice"]) is np.ndarray and batch["twice"].tolist() == [0, 2]
        loader = rasterfeed.DataLoader(range(2), 2, num_workers=1, collate_fn=lambda values: Batch(np.array(values)))
        for own in loader:
            assert type(own) is Batch
            own.note()
        assert CALLS == [[0, 1]]
        print(batch["order"][0])
        """
    (script := tmp_path / "train.py").write_text(script_of(town, code, with_torch=False))
    first, second = (run_python(script) for _ in range(2))
    assert first.stdout.count("the script runs") == 1 and first.stdout.count("a worker prints") == 2
    assert first.stdout == second.stdout and first.stderr == ""
