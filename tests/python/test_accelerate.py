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


def test_a_loader_without_a_seed_resumes_from_accelerates_checkpoint(accelerator, frames, tmp_path):
    def make():
        return accelerator.prepare(DataLoader(frames(12), 4, shuffle=True, keys=["frame_index"]))

    loader, resumed = make(), make()
    first = order_of(loader)
    accelerator.save_state(tmp_path)
    later = [order_of(loader), order_of(loader)]
    accelerator.load_state(tmp_path)
    assert [order_of(resumed), order_of(resumed)] == later and first not in later

    loader, resumed = make(), make()
    loader.set_epoch(1), resumed.set_epoch(1)
    assert order_of(loader)[4:] == order_of(accelerate.skip_first_batches(resumed, 1))


@pytest.mark.parametrize("order", [{}, {"shard": "train"}, {"sampler": range(10), "prefetch_factor": 0}])
def test_the_optimiser_steps_at_an_epochs_end_also_after_skipping_and_a_nested_look(frames, order):
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=3)
    loader, other = accelerator.prepare(*(DataLoader(frames(10), 2, keys=["frame_index"], **order) for _ in range(2)))

    def steps(batches):
        for _ in batches:
            next(iter(other))
            with accelerator.accumulate():
                yield int(accelerator.sync_gradients)

    assert list(steps(loader)) == [0, 0, 1, 0, 1]
    assert list(steps(accelerate.skip_first_batches(loader, 1))) == [0, 0, 1, 1]
    assert not accelerator.gradient_state.in_dataloader


def test_skipping_in_a_loader_that_is_not_prepared_is_refused(accelerator, frames):
    with pytest.raises(TypeError, match="accelerator.prepare"):
        list(accelerate.skip_first_batches(DataLoader(frames(4), 2, num_workers=0), 1))


def test_a_prepared_loader_draws_ahead(accelerator, frames):
    asked = []
    sampler = (asked.append(index) or index for index in range(40))
    batches = iter(accelerator.prepare(DataLoader(frames(40), sampler=sampler, prefetch_factor=8)))
    next(batches)
    assert len(asked) == 9  # One is given, and eight are being drawn.


def test_a_registered_loader_is_resumed_by_the_usual_steps(frames, tmp_path):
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


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("skips", [False, True])
def test_with_torchdata_a_checkpoint_resumes_the_loader_unregistered(frames, tmp_path, monkeypatch, seed, skips):
    def prepare():
        config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=not skips)
        accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
        loader = DataLoader(frames(12), 4, shuffle=True, seed=seed, keys=["frame_index"], num_workers=1)
        return accelerator, accelerator.prepare(loader)

    (tmp_path / "torchdata").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    accelerator, loader = prepare()
    loader.set_epoch(2)
    batches = iter(loader)
    next(batches)
    accelerator.save_state(tmp_path / "saved")
    accelerator, resumed = prepare()
    accelerator.load_state(tmp_path / "saved")
    if skips:
        resumed.set_epoch(2)
    assert order_of(accelerate.skip_first_batches(resumed, 1) if skips else resumed) == order_of(batches)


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
    epochs = [order_of(prepared), order_of(prepared)]
    assert [order_of(resumed), order_of(resumed)] == epochs and epochs[0] != epochs[1]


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


def test_two_ranks_gather_each_sample_once(town, tmp_path):
    code = """
        import accelerate, pytest, torch
        from rasterfeed import DataLoader
        skip, rank = accelerate.skip_first_batches, int(os.environ["RANK"])
        dataset = frames(21) + frames(0)
        options = {"keys": ["frame_index", "target_positions"], "augment": {"rotate": 90}, "num_workers": 1}
        orders = [
            {"shuffle": True},
            {"shuffle": True, "shard": "train"},
            {"sampler": torch.utils.data.RandomSampler(dataset)},
        ]

        def gathered(loader):
            return sum((accelerator.gather_for_metrics(batch["frame_index"]).tolist() for batch in loader), [])

        for config in {}, {"split_batches": True}, {"dispatch_batches": True}:
            config = accelerate.DataLoaderConfiguration(**config)
            accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
            torch.manual_seed(rank)
            for order in orders:
                loader = accelerator.prepare(DataLoader(dataset, 4, **order, **options))
                epochs = gathered(loader), gathered(loader)
                assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(21)) and epochs[0] != epochs[1], order
            ours = accelerator.prepare(DataLoader(dataset, 4, **options))
            only_frames = lambda samples: {"frame_index": torch.tensor([sample["frame_index"] for sample in samples])}
            torchs = accelerator.prepare(torch.utils.data.DataLoader(dataset, 4, collate_fn=only_frames))
            assert order_of(skip(ours, 1)) == order_of(skip(torchs, 1)), config

        accelerator = accelerate.Accelerator(cpu=True)
        for order in orders[:2]:
            loader, resumed = accelerator.prepare(*(DataLoader(dataset, 2, **order, **options) for _ in range(2)))
            loader.set_epoch(3), resumed.set_epoch(3)
            for batch, same in zip(list(loader)[2:], list(skip(resumed, 2))):
                assert_same(batch, same)
            if rank == 0:
                next(iter(loader))
            assert sorted(gathered(loader)) == list(range(21)) and gathered(loader) != gathered(resumed)
        with pytest.raises(ValueError, match="leave out shard="):
            accelerator.prepare(DataLoader(dataset, 4, shard="eval"))
        assert gathered(accelerator.prepare(DataLoader(frames(22), 4, shard="eval"))) == list(range(22))
        assert order_of(accelerator.prepare(DataLoader(dataset, 4, shard=False))) == list(range(21))
        accelerator.end_training()
    """
    script = tmp_path / "ranks.py"
    script.write_text(script_of(town, code))
    torchrun(2, script)
