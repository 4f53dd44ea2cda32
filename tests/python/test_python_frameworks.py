"""Lightning and Accelerate, with a dataset that draws random numbers in Python workers."""

import pytest
from python_datasets import Made, noisy, plain
from support import script_of, torchrun

from rasterfeed import DataLoader

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


def test_lightning_resumes_with_the_same_draws_when_its_data_module_collates(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Data(lightning.LightningDataModule):
        workers = 0

        def collate(self, samples):
            return torch.tensor([sample["python"] for sample in samples])

        def train_dataloader(self):
            return DataLoader(
                Made(noisy, 6), 2, shuffle=True, seed=1, collate_fn=self.collate, num_workers=self.workers
            )

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

        def training_step(self, batch):
            self.seen += batch.tolist()
            return self.weight.sum()

        def predict_step(self, batch):
            return batch

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def trainer(**options):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        return lightning.Trainer(
            accelerator="cpu", max_epochs=3, enable_checkpointing=bool(options), **quiet, **options
        )

    whole, resumed, data = Model(), Model(), Data()
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=4, save_top_k=-1)
    trainer(callbacks=[saver]).fit(whole, data)
    data.workers = 2  # The workers are sent the data module, and with it the trainer, which cannot be pickled whole.
    trainer().fit(resumed, data, ckpt_path=tmp_path / "step=4.ckpt")
    assert len(set(whole.seen)) == 18 and resumed.seen == whole.seen[8:]
    assert trainer().predict(whole, DataLoader(range(3), 2, collate_fn=sum, num_workers=0)) == [1, 2]


@pytest.mark.parametrize("kind", ["shuffled", "collated", "unbatched"])
def test_accelerate_skips_to_the_same_draws_and_knows_the_last_batch(kind):
    accelerate = pytest.importorskip("accelerate")
    options = {
        "shuffled": {"batch_size": 2, "shuffle": True, "num_workers": 2},
        "collated": {"batch_size": 2, "sampler": "abcdef", "collate_fn": list, "num_workers": 0},
        "unbatched": {
            "batch_size": None,
            "sampler": torch.utils.data.BatchSampler(range(6), 2, False),
            "num_workers": 0,
        },
    }[kind]
    accelerator = accelerate.Accelerator(cpu=True)
    own, prepared = (DataLoader(Made(noisy, 6), seed=4, **options) for _ in range(2))
    prepared, epochs = accelerator.prepare(prepared), plain([list(own), list(own)])
    assert plain(list(prepared)) == epochs[0]
    prepared.set_epoch(1)
    rest = [
        (plain(batch), accelerator.gradient_state.end_of_dataloader)
        for batch in accelerate.skip_first_batches(prepared, 1)
    ]
    assert rest == [(epochs[1][1], False), (epochs[1][2], True)]


def test_two_ranks_divide_the_samples_and_draw_differently(town, tmp_path):
    pytest.importorskip("accelerate"), pytest.importorskip("lightning")
    code = """
        import accelerate, lightning, torch
        from python_datasets import Made, noisy, plain
        from rasterfeed import DataLoader

        def check(batches, gather):
            batches = list(map(gather, batches))
            indices, numbers = (sum(plain([batch[key] for batch in batches]), []) for key in ("index", "python"))
            assert sorted(indices) == list(range(12)) and len(set(numbers)) == 12
            return numbers

        accelerator = accelerate.Accelerator(cpu=True)
        fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
        fabric.launch()
        for options in {"shuffle": True}, {"shuffle": True, "shard": "train"}, {}:
            make = lambda workers: DataLoader(Made(noisy, 12), 2, num_workers=workers, seed=1, **options)
            loader, resumed = accelerator.prepare(make(1), make(0))
            assert check(loader, accelerator.gather) != check(loader, accelerator.gather)
            loader.set_epoch(3), resumed.set_epoch(3)
            assert plain(list(loader))[1:] == plain(list(accelerate.skip_first_batches(resumed, 1)))
            loader = fabric.setup_dataloaders(make(0))
            assert check(loader, accelerator.gather) != check(loader, accelerator.gather)
        accelerator.end_training()
    """
    (script := tmp_path / "ranks.py").write_text(script_of(town, code))
    torchrun(2, script)
