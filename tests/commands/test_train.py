import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch
import yaml
from PIL import Image
from support import (
    TINY_NETWORK,
    TINY_PHANTOM,
    are_equal,
    disc_case,
    disc_folder,
    read_csv,
    read_json,
    save,
    weights,
)

from thyroid_dl.classical import AcweParameters
from thyroid_dl.models.networks.classic_unet import ClassicUNet
from thyroid_dl.training.callbacks import ProgressLog

BRIEF = (*TINY_PHANTOM, *TINY_NETWORK, "trainer.max_epochs=2")
OFFLINE_TIMM = (*TINY_PHANTOM, "experiment=cpu", "model.view.size=64", "trainer.max_epochs=1")


def test_a_run_folder_holds_the_whole_result_and_scores_val_only(phantom_run):
    assert read_json(phantom_run / "run.json")["format_version"] == 3
    assert "${" not in (phantom_run / "config.yaml").read_text()
    val = {row["case"] for row in read_csv(phantom_run / "splits.csv") if row["split"] == "val"}
    assert {row["case"] for row in read_csv(phantom_run / "cases.csv")} == val

    history = read_csv(phantom_run / "history.csv")
    assert float(history[-1]["train_loss"]) < float(history[0]["train_loss"])
    dice = [label["dice"]["mean"] for label in read_json(phantom_run / "metrics.json")["labels"].values()]
    best = max(float(epoch["val_dice"]) for epoch in history if epoch["val_dice"])
    assert np.mean([value for value in dice if value is not None]) == pytest.approx(best)


def test_images_of_every_depth_and_size_train_and_predict_on_their_own_grid(cli):
    forms = {
        "grey": lambda grey: grey,
        "rgb": lambda grey: np.dstack([grey] * 3),
        "rgba": lambda grey: np.dstack([grey] * 3 + [np.full_like(grey, 255)]),
        "sixteen_bit": lambda grey: grey.astype(np.uint16) * 257,
        "twelve_bit": lambda grey: grey.astype(np.uint16) * 16,
    }
    discs = {}
    for seed, shape in enumerate([(359, 561), (40, 33), (64, 80)] * 5):
        form = list(forms)[seed % 5]
        image, discs[f"{form}{seed}"] = disc_case(seed, shape)
        save(f"set/images/{form}{seed}.png", forms[form](image))
        save(f"set/masks/{form}{seed}.png", discs[f"{form}{seed}"])
    image, discs["deep_colour"] = disc_case(99)
    cv2.imwrite("set/images/deep_colour.png", np.dstack([image.astype(np.uint16)] * 3))
    save("set/masks/deep_colour.png", discs["deep_colour"])

    data = ("data=folder", "data.root=set", "data.subjects=one_per_image")
    cli("train", *data, *TINY_NETWORK, "trainer.max_epochs=25", "output=run").succeeds()
    cli("predict", "run=run", "input=set/images", "output=out").succeeds()
    for name, disc in discs.items():
        mask = Image.open(f"out/masks/{name}.png")
        found = np.asarray(mask) == 1
        assert (mask.mode, found.shape) == ("P", disc.shape)
        assert (found & disc).sum() / (found | disc).sum() > 0.6, name


def test_the_seed_alone_decides_the_weights_whatever_the_workers_and_memory(cli):
    cli("train", *BRIEF, "seed=0", "output=first").succeeds()
    cli("train", *BRIEF, "seed=0", "data.num_workers=2", "data.memory_gb=0", "output=second").succeeds()
    cli("train", *BRIEF, "seed=1", "output=other").succeeds()
    assert are_equal(weights("first"), weights("second"))
    assert Path("first/metrics.json").read_text() == Path("second/metrics.json").read_text()
    assert not are_equal(weights("first"), weights("other"))


def test_validating_does_not_change_what_is_learnt(cli):
    for every in (1, 9):
        keys = ("trainer.max_epochs=3", f"trainer.check_val_every_n_epoch={every}", f"output=every{every}")
        cli("train", *BRIEF, *keys).succeeds()
    assert are_equal(weights("every1"), weights("every9"))


@pytest.mark.parametrize(
    "keys",
    [
        (
            *OFFLINE_TIMM,
            "model=nodule_unet",
            "model.network.encoder=resnet10t",
            "model.network.pretrained=false",
        ),
        (
            *OFFLINE_TIMM,
            "model/network=monai",
            "+model.network.init_filters=8",
            "trainer.precision=bf16-mixed",
        ),
        *[
            (
                *TINY_PHANTOM,
                f"experiment=paper/{name}",
                "model.network.channels=[4,8]",
                "model.view.size=32",
                "trainer.max_epochs=1",
            )
            for name in ("unet2d", "nodule_unet")
        ],
    ],
    ids=["timm", "monai", "paper_unet2d", "paper_nodule_unet"],
)
def test_other_networks_and_recipes_train_and_load(cli, keys):
    cli("train", *keys, "output=run").succeeds()
    cli("evaluate", "run=run", "split=val", "output=scores").succeeds()
    assert read_csv("scores/cases.csv") == read_csv("run/cases.csv")


def test_a_stored_config_spells_out_a_baselines_default_parameters(cli):
    cli("train", "model=acwe", *TINY_PHANTOM, "+model.parameters.iterations=3", "output=run").succeeds()
    stored = yaml.safe_load(Path("run/config.yaml").read_text())["model"]["parameters"]
    del stored["_target_"]
    assert stored == asdict(AcweParameters(iterations=3))


def test_the_thesis_unet_has_23_convolutions():
    network = ClassicUNet(1, 1, 2, [2, 4, 8, 16, 32], 0.25, 0.25)
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in network.modules()) == 23


def test_local_encoder_weights_are_the_start_and_the_run_no_longer_needs_them(cli):
    encoder = timm.create_model("resnet10t")
    torch.save(encoder.state_dict(), "my weights.pth")
    keys = (
        "model.network.encoder=resnet10t",
        "model.network.weights=my weights.pth",
        "model.learning_rate=0",
    )
    cli("train", *OFFLINE_TIMM, *keys, "output=run").succeeds()
    assert torch.equal(
        weights("run")["network.encoder.layer1.0.conv1.weight"], encoder.layer1[0].conv1.weight
    )
    Path("my weights.pth").unlink()
    cli("evaluate", "run=run").succeeds()


@pytest.mark.parametrize(
    ("name", "kept", "learnt"),
    [
        (
            "test_convnext",
            ("stem.1", "stages.0.blocks.0.mlp.fc1", "stages.2.blocks.0.conv_dw"),
            "stages.1.blocks.0.mlp.fc1",
        ),
        ("resnet10t", ("conv1.3", "bn1"), "layer1.0.conv1"),
    ],
)
def test_frozen_weights_stay_as_published_and_the_rest_learn(cli, name, kept, learnt):
    torch.save(start := timm.create_model(name).state_dict(), "start.pth")
    keys = f"model.network.encoder={name}", "model.network.weights=start.pth", "model.network.frozen_stages=1"
    cli("train", *OFFLINE_TIMM, *keys, "output=run").succeeds()
    end = {key.replace("_", "."): value for key, value in weights("run").items()}
    for layer in (*kept, learnt):
        after = end[f"network.encoder.{layer}.weight".replace("_", ".")]
        assert torch.equal(after, start[f"{layer}.weight"]) == (layer in kept)
    cli("train", *OFFLINE_TIMM, *keys[:2], "model.network.frozen_stages=9").fails("frozen_stages", "0 to")


class Watch:
    """Keeps the first layer's weights and the gradients' norm at each step."""

    def __init__(self):
        self.layers, self.norms = [], []

    def on_train_batch_end(self, trainer, model, *_):
        self.layers.append(next(model.parameters()).detach().clone())
        self.norms.append(torch.nn.utils.get_total_norm([one.grad for one in model.parameters()]))


@pytest.fixture
def watch(monkeypatch):
    watching = Watch()
    monkeypatch.setattr(ProgressLog, "on_train_batch_end", watching.on_train_batch_end)
    return watching


def test_the_average_is_the_plain_mean_of_the_weights_after_its_start(cli, watch):
    averaging = "model.averaging_share=1", "model.averaging_from=0.5", "trainer.limit_train_batches=1"
    cli("train", *BRIEF, *averaging, "trainer.max_epochs=4", "output=run").succeeds()
    *_, third, fourth = watch.layers
    assert not torch.equal(third, fourth)
    assert torch.allclose(next(iter(weights("run").values())), (third + fourth) / 2)


def test_the_weight_of_a_second_pass_that_is_not_taken_is_refused(cli):
    cli("train", *BRIEF, "+model.view.close_up_weight=0.9").fails("close_up_weight", "no effect")


def test_gradients_are_clipped_in_mixed_precision_too(cli, watch):
    keys = *TINY_PHANTOM, *TINY_NETWORK[:-1], "trainer.precision=bf16-mixed", "trainer.max_epochs=1"
    cli("train", *keys, "trainer.gradient_clip_val=0.001", "output=run").succeeds()
    assert 0 < max(watch.norms) <= 0.001001


@pytest.mark.parametrize("necks", [8, 16])
def test_the_default_length_is_a_number_of_samples_whatever_the_data(cli, watch, necks):
    cli("train", *TINY_PHANTOM, *TINY_NETWORK, f"data.necks={necks}", "trainer.samples=24").succeeds()
    assert len(watch.layers) == 24 / 8


@pytest.mark.parametrize(
    "stop",
    [
        "trainer.max_steps=3",
        "+trainer.callbacks=[{_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:train_loss,"
        "check_on_train_epoch_end:true,patience:1,min_delta:9}]",
    ],
)
def test_a_training_that_stops_early_validates_its_last_weights(cli, stop):
    cli("train", *BRIEF, "trainer.max_epochs=20", stop, "output=run").succeeds()
    first, last = read_csv("run/history.csv")
    dice = [label["dice"]["mean"] for label in read_json("run/metrics.json")["labels"].values()]
    assert not first["val_dice"]
    assert float(last["val_dice"]) == pytest.approx(np.mean([one for one in dice if one is not None]))


@pytest.mark.slow
def test_weights_that_cannot_be_downloaded_are_an_error_not_a_random_start(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "thyroid_dl", "train", *OFFLINE_TIMM, "output=run"]
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "model.network.weights=FILE" in done.stderr and "model.network.pretrained=false" in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_set_with_one_class_is_refused(cli):
    for path in disc_folder("set", "abcd").glob("masks/*"):
        save(path, np.zeros((48, 64), np.uint8))
    cli("train", "data=folder", "data.root=set", "data.subjects=one_per_image").fails("mask", "empty")


def test_any_argument_of_lightnings_trainer_can_be_set(cli, watch):
    cli("train", *BRIEF, "trainer.limit_train_batches=1", "output=run").succeeds()
    assert len(watch.layers) == 2


def test_a_loss_that_diverges_says_what_to_change(cli):
    cli("train", *BRIEF, "model.learning_rate=1e30", "output=run").fails("model.learning_rate")


def test_config_dir_adds_the_users_own_experiment(cli):
    Path("my conf/experiment").mkdir(parents=True)
    Path("my conf/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults: [override /model: mean_mask]\nseed: 5\n"
    )
    cli("train", "--config-dir", "my conf", *TINY_PHANTOM, "experiment=mine", "output=run").succeeds()
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert (config["seed"], config["model"]["name"]) == (5, "mean_mask")
