import pytest

from rasterfeed import DataLoader

lightning = pytest.importorskip("lightning")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen, self.validated = [], []

    def training_step(self, batch):
        self.seen += batch["frame_index"].tolist()
        return self.weight * batch["image"].mean()

    def validation_step(self, batch):
        self.validated += batch["frame_index"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(frames, folder, seed, resume=None):
    model = Recorder()
    saver = lightning.pytorch.callbacks.ModelCheckpoint(folder, "{step}", every_n_train_steps=1, save_top_k=-1)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, callbacks=[saver], **quiet)
    training = DataLoader(frames(20), 4, shuffle=True, seed=seed, shard="train")
    trainer.fit(model, training, DataLoader(frames(6), 4, shard="eval"), ckpt_path=resume)
    return model


@pytest.mark.parametrize("step", [5, 7], ids=["at an epoch's end", "in mid-epoch"])
def test_lightning_trains_validates_and_resumes_from_its_checkpoint(frames, tmp_path, step):
    whole = fit(frames, tmp_path / "whole", seed=1)
    assert sorted(whole.seen) == sorted(list(range(20)) * 3) and whole.seen[:20] != whole.seen[20:40]
    assert whole.validated == list(range(6)) * 3
    resumed = fit(frames, tmp_path / "resumed", seed=2, resume=tmp_path / f"whole/step={step}.ckpt")
    assert resumed.seen == whole.seen[4 * step :]
