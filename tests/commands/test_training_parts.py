"""The groups loss, optimizer, scheduler, callbacks, logger and augment, and plain Lightning."""

from functools import partial
from pathlib import Path

import pytest
import torch
from monai.networks.nets import UNet
from pytorch_lightning import Trainer
from support import TINY_NETWORK, TINY_PHANTOM, are_equal, disc_folder, read_csv, run_command, weights

from thyroid_dl.data import DataModule
from thyroid_dl.data.sources import Folder
from thyroid_dl.data.transforms import Resized
from thyroid_dl.models import UNet2D, WarmupCosine

BRIEF = (*TINY_PHANTOM, *TINY_NETWORK, "trainer.max_epochs=3")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain") / "run"
    run_command("train", *BRIEF, f"output={folder}").succeeds()
    return weights(folder)


def train_with(cli, group, text):
    Path("conf", group).mkdir(parents=True)
    Path("conf", group, "mine.yaml").write_text(text)
    cli("train", "--config-dir", "conf", *BRIEF, f"{group}=mine", "output=run").succeeds()


@pytest.mark.parametrize(
    ("group", "text"),
    [
        ("loss", "{_target_: outside.SquaredError, weight: 2.0}"),
        ("optimizer", "{_target_: torch.optim.RMSprop, alpha: 0.9}"),
        ("scheduler", "{_target_: torch.optim.lr_scheduler.StepLR, step_size: 1}"),
        ("augment", "{_target_: albumentations.Compose, transforms: [{_target_: outside.Negative, p: 1.0}]}"),
    ],
)
def test_a_part_from_outside_the_package_changes_what_is_learnt(cli, plain, group, text):
    train_with(cli, group, text)
    assert plain.keys() == weights("run").keys()
    assert not are_equal(plain, weights("run"))


def test_a_callback_from_outside_the_package_stops_the_training(cli):
    train_with(cli, "callbacks", "stop: {_target_: outside.StopAfter, epochs: 1}")
    assert len(read_csv("run/history.csv")) == 1


def test_a_logger_from_outside_the_package_gets_the_config_and_the_curves(cli):
    train_with(cli, "logger", "{_target_: outside.Lines, path: log.txt}")
    assert all(word in Path("log.txt").read_text() for word in ("seed 0", "train_loss", "val_dice"))


@pytest.mark.parametrize(
    "keys", ["loss=focal", "loss=tversky", "optimizer=sgd", "scheduler=constant", "augment.affine=null"]
)
def test_each_shipped_choice_changes_what_is_learnt(cli, plain, keys):
    cli("train", *BRIEF, keys, "output=run").succeeds()
    assert not are_equal(plain, weights("run"))


def test_early_stopping_and_the_plateau_scheduler_watch_val_and_tensorboard_logs(cli):
    stopping = (
        "callbacks=early_stopping",
        "callbacks.early_stopping.patience=1",
        "callbacks.early_stopping.min_delta=1",
    )
    keys = (
        "trainer.max_epochs=30",
        "trainer.check_val_every_n_epoch=2",
        "scheduler=plateau",
        "logger=tensorboard",
    )
    cli("train", *BRIEF, *stopping, *keys, "output=run").succeeds()
    assert [bool(epoch["val_dice"]) for epoch in read_csv("run/history.csv")] == [False, True] * 2
    assert any(b"val_dice" in path.read_bytes() for path in Path("run/tensorboard").glob("events*"))


@pytest.mark.parametrize("slip", ["trainer.compile=inducter", "trainer.limit_train_batches=0.01"])
def test_a_refused_training_leaves_no_log(cli, slip):
    cli("train", *BRIEF, "logger=tensorboard", slip, "output=run").fails("trainer")
    assert not Path("run").exists()


def test_a_model_and_the_datamodule_fit_in_a_bare_trainer(cli):
    torch.manual_seed(0)
    data = DataModule(Folder(disc_folder("set", [f"P{n}/1" for n in range(20)])))
    network = UNet(2, 1, 1, channels=(8, 16), strides=(2,))
    recipe = {"learning_rate": 0.02, "scheduler": partial(WarmupCosine), "averaging_share": 0.1}
    model = UNet2D(labels=data.labels, network=network, view=Resized(32), **recipe)
    trainer = Trainer(max_epochs=25, check_val_every_n_epoch=25)
    trainer.fit(model, datamodule=data)
    assert trainer.callback_metrics["val_dice"] > 0.7
