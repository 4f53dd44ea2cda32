import json

import numpy as np
import pytest
from support import assert_same, order_of, script_of, torchrun

from rasterfeed import DataLoader

accelerate = pytest.importorskip("accelerate")
torch = pytest.importorskip("torch")

OPTIONS = {"keys": ["image", "frame_index"], "image_dtype": "uint8", "augment": {"rotate": 90}, "num_workers": 2}


@pytest.fixture(scope="module")
def accelerator():
    return accelerate.Accelerator(cpu=True)


def with_a_mark(batch):
    return {**batch, "mark": torch.ones(1)}


@pytest.mark.parametrize(
    "order",
    [
        {},
        {"shuffle": True},
        {"shuffle": True, "shard": "train"},
        {"weights": np.ones(10)},
        {"sampler": [5, 4, 3, 2, 1]},
    ],
)
def test_a_prepared_loader_gives_the_loaders_own_batches_also_after_skipping(accelerator, frames, order):
    def make():
        return DataLoader(frames(10) + frames(0), 2, seed=4, transform=with_a_mark, **order, **OPTIONS)

    plain, prepared = make(), accelerator.prepare(make())
    epochs = [list(plain), list(plain)]
    assert len(prepared) == len(plain) and len(prepared.dataset) == 10
    got = list(prepared) + list(prepared)
    prepared.set_epoch(1)
    got += list(accelerate.skip_first_batches(prepared, 2))
    wanted = epochs[0] + epochs[1] + epochs[1][2:]
    assert len(got) == len(wanted)
    for batch, own in zip(got, wanted):
        assert_same(batch, own)


def test_without_a_seed_the_order_follows_torchs_random_state(accelerator, frames):
    def two_epochs(loader):
        prepared = accelerator.prepare(loader)
        torch.manual_seed(3)
        return order_of(prepared) + order_of(accelerate.skip_first_batches(prepared, 1))

    dataset = frames(10)
    own = two_epochs(DataLoader(dataset, 4, shuffle=True))
    assert own == two_epochs(torch.utils.data.DataLoader(dataset, 4, shuffle=True)) and len(own) == 16


def test_a_prepared_loader_draws_ahead(accelerator, frames):
    asked = []
    sampler = (asked.append(index) or index for index in range(40))
    batches = iter(accelerator.prepare(DataLoader(frames(40), sampler=sampler, prefetch_factor=8)))
    next(batches)
    assert len(asked) == 10  # One is given, Accelerate holds one, and eight are being drawn.


def test_a_registered_loader_is_resumed_by_the_usual_recipe(frames, tmp_path):
    def prepare():
        accelerator = accelerate.Accelerator(cpu=True)
        loader = accelerator.prepare(DataLoader(frames(12), 4, shuffle=True, shard="train"))
        accelerator.register_for_checkpointing(loader)
        return accelerator, loader

    accelerator, loader = prepare()
    order_of(loader)
    batches = iter(loader)
    next(batches)
    accelerator.save_state(tmp_path)
    accelerator, resumed = prepare()
    accelerator.load_state(tmp_path)
    assert order_of(accelerate.skip_first_batches(resumed, 1)) == order_of(batches)
    assert resumed.state_dict() == loader.state_dict() and order_of(resumed) == order_of(loader)


@pytest.mark.parametrize("given", [1, 2, 3])
@pytest.mark.parametrize("order", ["seeded", "sampler"])
def test_a_prepared_loader_has_the_loaders_state_and_stats(accelerator, frames, order, given):
    def make():
        dataset = frames(10)
        if order == "seeded":
            return DataLoader(dataset, 4, shuffle=True, seed=1, num_workers=1)
        return DataLoader(dataset, 4, sampler=torch.utils.data.DistributedSampler(dataset, 1, 0), num_workers=1)

    prepared, resumed = accelerator.prepare(make(), make())
    order_of(prepared)
    batches = iter(prepared)
    for _ in range(given):
        next(batches)
    resumed.load_state_dict(prepared.state_dict())
    rest = order_of(batches)
    assert len(rest) == max(10 - 4 * given, 0) and prepared.stats()
    if rest:
        assert order_of(resumed) == rest
    for _ in range(2):
        assert order_of(resumed) == order_of(prepared)


@pytest.mark.parametrize("order", [{"shuffle": True}, {"weights": np.ones(20)}])
def test_the_epoch_moves_on_after_a_pass_that_skips_or_is_cut_short(accelerator, frames, order):
    plain, original = (DataLoader(frames(20), 4, seed=1, num_workers=1, **order) for _ in range(2))
    prepared = accelerator.prepare(original)
    assert order_of(accelerate.skip_first_batches(prepared, 1)) == order_of(plain)[4:]
    for _ in range(3):
        assert_same(next(iter(prepared)), next(iter(plain)))
    assert order_of(prepared) == order_of(plain)


def test_the_state_follows_a_pass_that_skips(accelerator, frames):
    prepared, resumed = accelerator.prepare(*(DataLoader(frames(10), 2, num_workers=1) for _ in range(2)))
    batches = iter(accelerate.skip_first_batches(prepared, 1))
    next(batches)
    resumed.load_state_dict(prepared.state_dict())
    assert order_of(resumed) == order_of(batches) == list(range(4, 10))
    assert prepared.state_dict() == resumed.state_dict()


def test_a_state_within_torchs_order_is_refused(accelerator, frames):
    prepared = accelerator.prepare(DataLoader(frames(10), 4, shuffle=True, num_workers=1))
    batches = iter(prepared)
    next(batches)
    with pytest.raises(RuntimeError, match="shard="):
        prepared.state_dict()
    list(batches)
    assert prepared.state_dict()["epoch"] == 1


def test_two_ranks_divide_the_samples_once(town, tmp_path):
    code = """
        import json, accelerate, torch
        dataset, results = frames(22), {}
        orders = {"plain": {"shuffle": True}, "seeded": {"shuffle": True, "seed": 1}, "shard": {"shard": "train"}}
        orders["sampler"] = {"sampler": torch.utils.data.DistributedSampler(dataset, 2, int(os.environ["RANK"]))}
        for split in (False, True):
            config = accelerate.DataLoaderConfiguration(split_batches=split)
            accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
            torch.manual_seed(accelerator.process_index)
            for name, order in orders.items():
                loader = accelerator.prepare(rasterfeed.DataLoader(dataset, 4, num_workers=1, **order))
                gathered = [accelerator.gather_for_metrics(batch["frame_index"]).tolist() for batch in loader]
                results[f"{name} {split}"] = sum(gathered, [])
            ours, torchs = (
                accelerator.prepare(kind(dataset, 4)) for kind in (rasterfeed.DataLoader, torch.utils.data.DataLoader)
            )
            skip = accelerate.skip_first_batches
            assert order_of(skip(ours, 1)) == order_of(skip(torchs, 1))
        if accelerator.is_main_process:
            Path("results.json").write_text(json.dumps(results))
        accelerator.end_training()
    """
    script = tmp_path / "ranks.py"
    script.write_text(script_of(town, code))
    torchrun(2, script)
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results) == 8
    for name, indices in results.items():
        assert sorted(indices) == list(range(22)), name
