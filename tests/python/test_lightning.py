import json

import numpy as np
import pytest
from support import order_of, script_of, torchrun

from rasterfeed import DataLoader

lightning = pytest.importorskip("lightning")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
OPTIONS = {"keys": ["frame_index", "target_positions"], "num_workers": 1, "augment": {"rotate": 90}}


class Recorder(lightning.LightningModule):
    def __init__(self, make_loader=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.make_loader = make_loader
        self.seen, self.targets, self.validated = [], [], []

    def train_dataloader(self):
        return self.make_loader()

    def training_step(self, batch):
        assert set(batch) == set(OPTIONS["keys"])
        self.seen += batch["frame_index"].tolist()
        self.targets += batch["target_positions"].tolist()
        return self.weight.sum()

    def validation_step(self, batch):
        self.validated += batch["frame_index"].tolist()

    def predict_step(self, batch):
        return batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer_of(**options):
    return lightning.Trainer(accelerator="cpu", enable_checkpointing="callbacks" in options, **QUIET, **options)


@pytest.mark.parametrize("validates", [False, True], ids=["", "validating"])
@pytest.mark.parametrize("kind", ["own order", "reloaded", "no seed", "sampler"])
def test_every_checkpoint_resumes_with_the_unbroken_runs_batches(frames, tmp_path, kind, validates):
    dataset = frames(12)

    def make_loader():
        if kind == "sampler":
            return DataLoader(dataset, 4, sampler=torch.utils.data.DistributedSampler(dataset, 1, 0), seed=1, **OPTIONS)
        loader = DataLoader(dataset, 4, shuffle=True, seed=None if kind == "no seed" else 1, **OPTIONS)
        next(iter(loader))
        return loader

    def fit(resume=None, **options):
        model = Recorder(make_loader)
        trainer = trainer_of(max_epochs=3, reload_dataloaders_every_n_epochs=int(kind == "reloaded"), **options)
        validation = DataLoader(frames(6), 4, shard="eval", **OPTIONS) if validates else None
        trainer.fit(model, val_dataloaders=validation, ckpt_path=resume)
        return model

    saver = lightning.pytorch.callbacks.ModelCheckpoint
    each_step = saver(tmp_path, "batch-{step}", every_n_train_steps=1, save_top_k=-1)
    whole = fit(callbacks=[each_step, saver(tmp_path, "epoch-{step}", save_top_k=-1)])
    epochs = [tuple(whole.seen[first : first + 12]) for first in (0, 12, 24)]
    assert len(set(epochs)) == 3 and all(sorted(epoch) == list(range(12)) for epoch in epochs)
    assert whole.validated == list(range(6)) * 3 * validates
    for saved_at, step in [("batch", 3), ("batch", 4), ("epoch", 3), ("epoch", 6)]:
        resumed = fit(tmp_path / f"{saved_at}-step={step}.ckpt")
        assert resumed.seen == whole.seen[4 * step :], (saved_at, step)
        assert resumed.targets == whole.targets[4 * step :], (saved_at, step)


@pytest.mark.parametrize(
    "order", [{}, {"shuffle": True, "shard": "train"}, {"weights": np.ones(12)}, {"shuffle": True, "shuffle_window": 1}]
)
def test_overfit_batches_repeats_the_first_batch(frames, order):
    model = Recorder(lambda: DataLoader(frames(12), 4, **order, **OPTIONS))
    trainer_of(max_epochs=2, overfit_batches=1, limit_val_batches=0).fit(model)
    assert model.seen == [0, 1, 2, 3] * 2


@pytest.mark.parametrize("order", [{}, {"shard": "eval"}, {"drop_last": True}])
def test_predict_gives_every_sample_with_the_loaders_options(frames, order):
    batches = trainer_of().predict(Recorder(), DataLoader(frames(10), 4, keys=["frame_index"], **order))
    assert order_of(batches) == list(range(10)) and list(batches[0]) == ["frame_index"]


def test_a_loader_that_forks_its_python_workers_may_name_that_by_a_string(frames):
    loader = DataLoader(frames(4).map(dict), 4, num_workers=1, multiprocessing_context="fork")
    assert order_of(trainer_of().predict(Recorder(), loader)) == [0, 1, 2, 3]


def test_fabric_numbers_epochs_and_leaves_a_loaded_state_alone(frames):
    loader, resumed = (DataLoader(frames(12), 4, shuffle=True, keys=["frame_index"]) for _ in range(2))
    fabric = lightning.Fabric(accelerator="cpu")
    wrapped = fabric.setup_dataloaders(loader)
    first, batches = order_of(wrapped), iter(wrapped)
    begun = order_of([next(batches)])
    resumed.load_state_dict(loader.state_dict())
    rest, third = order_of(batches), order_of(wrapped)
    assert len({tuple(first), tuple(begun + rest), tuple(third)}) == 3
    wrapped = fabric.setup_dataloaders(resumed)
    assert [order_of(wrapped), order_of(wrapped)] == [rest, third]
    wrapped = fabric.setup_dataloaders(loader)
    next(iter(wrapped))
    loader.load_state_dict(loader.state_dict())
    assert order_of(wrapped) == first[4:]


def test_two_ranks_divide_the_samples_under_lightning_and_fabric(town, tmp_path):
    code = """
        import json, warnings
        from test_lightning import *
        warnings.filterwarnings("error", ".*does not divide")
        dataset, results = frames(24), {}
        orders = {
            "plain": {"shuffle": True},
            "seeded": {"shuffle": True, "seed": 5},
            "shard": {"shuffle": True, "shard": "train"},
            "window": {"shuffle": True, "shuffle_window": 1},
        }

        def fit(make_loader, resume=None, **options):
            model = Recorder(make_loader)
            trainer = trainer_of(max_epochs=2, devices=2, strategy="ddp", **options)
            trainer.fit(model, ckpt_path=resume)
            return model.seen

        for name, order in orders.items():
            make = lambda: DataLoader(dataset, 4, **order, **OPTIONS)
            saver = lightning.pytorch.callbacks.ModelCheckpoint(name, "{step}", every_n_train_steps=4)
            results[name] = fit(make, callbacks=[saver])
            assert fit(make, f"{name}/step=4.ckpt") == results[name][16:], name
        only_keys = lambda samples: {key: torch.tensor([sample[key] for sample in samples]) for key in OPTIONS["keys"]}
        torchs = lambda: torch.utils.data.DataLoader(dataset, 4, shuffle=True, collate_fn=only_keys)
        assert fit(torchs) == results["plain"] != results["seeded"]
        assert len(fit(lambda: DataLoader(dataset, 4, shuffle=True, shard=False, **OPTIONS))) == 48

        trainer = trainer_of(devices=2, strategy="ddp")
        for name, order in {"predicted": {}, "predicted shard": {"shard": "eval"}}.items():
            results[name] = order_of(trainer.predict(Recorder(), DataLoader(frames(7), 2, **order, **OPTIONS)))
        fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
        fabric.launch()
        for name, order in orders.items():
            loader = fabric.setup_dataloaders(DataLoader(dataset, 4, **order, **OPTIONS))
            results[f"fabric {name}"] = order_of(loader) + order_of(loader)
        Path(f"{fabric.global_rank}.json").write_text(json.dumps(results))
    """
    script = tmp_path / "ranks.py"
    script.write_text(script_of(town, code))
    torchrun(2, script)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for name in first:
        if name.startswith("predicted"):
            assert sorted(first[name] + second[name]) == list(range(7)), name
            continue
        epochs = first[name][:12] + second[name][:12], first[name][12:] + second[name][12:]
        assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(24)) and epochs[0] != epochs[1], name
