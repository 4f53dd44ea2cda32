import itertools
import json
import random
import shutil

import numpy as np
import pytest
from support import ZARR, order_of, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset


def stored(loader):
    return json.loads(json.dumps(loader.state_dict()))


def take(loader, batches):
    return order_of(itertools.islice(loader, batches))


def test_version_1_states_keep_their_meaning(frames):
    state = {"version": 1, "order": "shuffled", "samples": 12, "seed": 7, "epoch": 2, "position": 4}
    loader = DataLoader(frames(12), 4, shuffle=True)
    loader.load_state_dict(state)
    assert loader.state_dict().keys() == state.keys()
    assert order_of(loader) == [7, 5, 11, 4, 10, 3, 6, 8]

    state = {"version": 1, "order": "sampler", "samples": 12, "epoch": 0, "position": 1, "generator": None}
    state |= {"sampler_epoch": None, "checksum": 1696784233, "finished": False, "rank": 0, "world_size": 1}
    loader = DataLoader(frames(12), sampler=[0, 5, 2])
    assert take(loader, 1) == [0] and {**loader.state_dict(), "version": 1, "order": "sampler"} == state
    loader.load_state_dict(state)
    assert order_of(loader) == [5, 2]


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"weights": np.arange(30)}])
def test_a_state_resumes_at_the_first_unseen_batch_on_other_workers(frames, order):
    loader = DataLoader(frames(30), 4, num_workers=2, **order)
    batches = iter(loader)
    take(batches, 3)
    resumed = DataLoader(frames(30), 4, num_workers=1, **order)
    resumed.load_state_dict(stored(loader))
    iter(resumed)  # As frameworks do, to see that it is iterable.
    assert len(resumed) == 8
    assert order_of(resumed) == order_of(batches) != []
    assert order_of(resumed) == order_of(loader)


def test_a_state_from_an_epochs_end_goes_on_with_the_next_unless_that_epoch_is_set(frames):
    loader = DataLoader(frames(12), 4, shuffle=True)
    take(loader, 3)
    state, second = stored(loader), order_of(loader)
    loader.load_state_dict(state)
    assert order_of(loader) == second
    loader.load_state_dict(state)
    loader.set_epoch(0)
    assert order_of(loader) == [] and order_of(loader) == second


def test_a_state_from_before_the_first_batch_holds_the_seed(frames):
    loader, resumed = (DataLoader(frames(30), 8, shuffle=True) for _ in range(2))
    resumed.load_state_dict(stored(loader))
    assert order_of(resumed) == order_of(loader)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["global generator", "own generator", "weighted", "distributed", "batches"])
def test_torchs_samplers_resume_and_leave_the_trainers_random_state_alone(torch, frames, kind):
    data, dataset = torch.utils.data, frames(30)

    def make():
        if kind == "batches":
            return DataLoader(dataset, batch_sampler=data.BatchSampler(data.RandomSampler(dataset), 4, False))
        samplers = {
            "global generator": data.RandomSampler(dataset),
            "own generator": data.RandomSampler(dataset, generator=torch.Generator()),
            "weighted": data.WeightedRandomSampler(range(30), 30),
            "distributed": data.DistributedSampler(dataset, 1, 0),
        }
        return DataLoader(dataset, 4, sampler=samplers[kind])

    loader, resumed = make(), make()
    order_of(loader)
    loader.set_epoch(3)
    batches = iter(loader)
    take(batches, 3)
    resumed.load_state_dict(stored(loader))
    rest, random_state = order_of(batches), torch.manual_seed(99).get_state()
    assert order_of(resumed) == rest and len(rest) == 18
    assert torch.equal(torch.get_rng_state(), random_state)
    resumed.load_state_dict(stored(loader))
    assert len(order_of(resumed)) == 30


def test_a_sampler_that_gives_another_order_is_refused_until_the_next_epoch(frames):
    loader, resumed = DataLoader(frames(4), sampler=[0, 1, 2, 3]), DataLoader(frames(4), sampler=[3, 2, 1, 0])
    take(loader, 2)
    resumed.load_state_dict(stored(loader))
    with pytest.raises(ValueError, match=r"seed the sampler.*set_epoch\(1\)"):
        order_of(resumed)
    resumed.set_epoch(1)
    assert order_of(resumed) == [3, 2, 1, 0]


@pytest.mark.parametrize("library", ["python", "numpy", "torch"])
def test_a_sampler_that_uses_a_global_generator_resumes_and_leaves_it_alone(torch, frames, monkeypatch, library):
    shuffles = {"python": lambda n: random.sample(range(n), n), "numpy": np.random.permutation, "torch": torch.randperm}

    class Sampler:
        def __iter__(self):
            return map(int, shuffles[library](30))

    def seed_all():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)

    loader, resumed = (DataLoader(frames(30), 4, sampler=Sampler(), keys=["frame_index"]) for _ in range(2))
    batches = iter(loader)
    take(batches, 2)
    resumed.load_state_dict(state := stored(loader))
    seed_all()
    assert order_of(resumed) == order_of(batches)
    after = list(Sampler())
    seed_all()
    assert list(Sampler()) == after
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    resumed = DataLoader(frames(30), 4, sampler=Sampler(), shard=False)
    resumed.load_state_dict({**state, "world_size": 2})
    with pytest.raises(ValueError, match="each rank's own state"):
        order_of(resumed)


def test_a_sampler_does_not_resume_on_another_number_of_ranks(frames):
    loader = DataLoader(frames(4), sampler=range(4))
    take(loader, 2)
    loader.load_state_dict({**stored(loader), "world_size": 2})
    with pytest.raises(ValueError, match='shard="train"'):
        list(loader)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"version": 3}, "upgrade"),
        ({"samples": 5}, "same dataset"),
        ({"version": 1, "order": "shuffled"}, "same dataset and order"),
        ({"position": 99}, "position"),
        ({"seed": "0"}, "seed"),
        ({"epoch": object()}, "epoch"),
        ({"order": "in order"}, "order"),
    ],
)
def test_a_foreign_state_is_refused(frames, change, message):
    loader = DataLoader(frames(4))
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict({**loader.state_dict(), **change})


@pytest.mark.parametrize("order", [{"shuffle": True}, {"sampler": range(20)}])
def test_a_state_of_as_many_other_samples_is_refused_and_changes_nothing(town, frames, order):
    state = stored(DataLoader(frames(20), 4, **order))
    for kind, indices in [(EgoDataset, range(1, 21)), (EgoDataset, range(19, -1, -1)), (AgentDataset, range(20))]:
        loader = DataLoader(kind(small_config(), ZARR, town, indices=indices), 4, **order)
        before = stored(loader)
        with pytest.raises(ValueError, match="other samples"):
            loader.load_state_dict(state)
        assert stored(loader) == before


def test_a_state_of_other_weights_is_refused_but_their_rounding_plays_no_part(frames):
    weights = np.linspace(0, 1, 20)
    state = stored(DataLoader(frames(20), weights=weights))
    DataLoader(frames(20), weights=weights * (1 + 1e-15)).load_state_dict(state)
    with pytest.raises(ValueError, match="other weights"):
        DataLoader(frames(20), weights=weights[::-1]).load_state_dict(state)


def test_a_state_serves_a_copy_of_the_data_at_another_raster_size(town, frames, tmp_path):
    loader = DataLoader(frames(20), 4, shuffle=True)
    batches = iter(loader)
    take(batches, 2)
    copy = shutil.copytree(town, tmp_path / "copy")
    moved = DataLoader(EgoDataset(small_config(raster_size=[16, 16]), ZARR, copy, indices=range(20)), 4, shuffle=True)
    moved.load_state_dict(stored(loader))
    assert order_of(moved) == order_of(batches)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.filterwarnings("error:the sampler")
@pytest.mark.parametrize("given", [0, 2, 5])
@pytest.mark.parametrize("kind", ["shuffled", "distributed", "random"])
def test_a_distributed_checkpoint_resumes_a_new_loader(torch, frames, tmp_path, kind, given):
    checkpoint, data, dataset = pytest.importorskip("torch.distributed.checkpoint"), torch.utils.data, frames(20)

    def make():
        if kind == "shuffled":
            return DataLoader(dataset, 4, shuffle=True, keys=["frame_index"])
        sampler = data.DistributedSampler(dataset, 1, 0) if kind == "distributed" else data.RandomSampler(dataset)
        return DataLoader(dataset, 4, sampler=sampler, keys=["frame_index"])

    loader, resumed = make(), make()
    batches = iter(loader)
    take(batches, given)
    checkpoint.save({"loader": loader}, checkpoint_id=tmp_path)
    checkpoint.load({"loader": resumed}, checkpoint_id=tmp_path)
    torch.manual_seed(0)
    rest = order_of(batches) or order_of(loader)
    torch.manual_seed(0)
    assert order_of(resumed) == rest
