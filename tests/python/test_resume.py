import itertools
import json

import numpy as np
import pytest
from support import order_of

from rasterfeed import DataLoader


def stored(loader):
    return json.loads(json.dumps(loader.state_dict()))


def take(loader, batches):
    return order_of(itertools.islice(loader, batches))


def test_version_1_states_keep_their_meaning(frames):
    state = {"version": 1, "order": "shuffled", "samples": 12, "seed": 7, "epoch": 2, "position": 4}
    loader = DataLoader(frames(12), 4, shuffle=True)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert order_of(loader) == [7, 5, 11, 4, 10, 3, 6, 8]

    state = {"version": 1, "order": "sampler", "samples": 12, "epoch": 0, "position": 1, "generator": None}
    state |= {"sampler_epoch": None, "checksum": 1696784233, "finished": False, "rank": 0, "world_size": 1}
    loader = DataLoader(frames(12), sampler=[0, 5, 2])
    assert take(loader, 1) == [0] and loader.state_dict() == state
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


def test_a_sampler_that_cannot_be_replayed_gets_a_warning(frames):
    loader, resumed = DataLoader(frames(4), sampler=[0, 1, 2, 3]), DataLoader(frames(4), sampler=[3, 2, 1, 0])
    take(loader, 2)
    resumed.load_state_dict(stored(loader))
    with pytest.warns(UserWarning, match="seed the sampler"):
        assert order_of(resumed) == [1, 0]


def test_a_sampler_does_not_resume_on_another_number_of_ranks(frames):
    loader = DataLoader(frames(4), sampler=range(4))
    take(loader, 2)
    loader.load_state_dict({**stored(loader), "world_size": 2})
    with pytest.raises(ValueError, match='shard="train"'):
        list(loader)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"version": 2}, "upgrade"),
        ({"samples": 5}, "same dataset"),
        ({"order": "sampler"}, "same dataset and order"),
        ({"position": 99}, "position"),
        ({"seed": "0"}, "seed"),
    ],
)
def test_a_foreign_state_is_refused(frames, change, message):
    loader = DataLoader(frames(4))
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict({**loader.state_dict(), **change})
