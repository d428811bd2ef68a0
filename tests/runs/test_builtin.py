import gzip
import json
import re
from pathlib import Path

import pytest
import timm
import torch
import yaml
from safetensors.torch import load_file
from support import TINY_PHANTOM, read_config, weights

from thyroid_dl import load_run
from thyroid_dl.runs import builtin


def test_the_shipped_run_is_small_and_names_no_case_or_path():
    folder = builtin.SHIPPED / "nodule"
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5_000_000
    record = gzip.decompress((folder / "run.json.gz").read_bytes()).decode()
    (seen,) = json.loads(record)["seen"]
    assert sum(image["split"] == "train" for image in seen["pictures"].values()) > 3000
    assert not seen["folders"] and not re.search(r'"\d{6}"|\.jpg', record)
    assert not re.search(r": ['\"]?/", (folder / "config.yaml").read_text())


def test_the_shipped_weights_are_finite():
    tensors = load_file(builtin.SHIPPED / "nodule/weights.safetensors")
    assert tensors and all(tensor.isfinite().all() for tensor in tensors.values())


def test_it_is_not_scored_on_the_images_that_it_was_trained_on(cli, real_data):
    for row in (real_data / "tn5000/splits.csv").read_text().splitlines():
        if row.endswith(",train"):
            break
    name = row.partition(",")[0]
    for part, suffix in (("JPEGImages", "jpg"), ("Annotations", "xml")):
        (copy := Path("other", part)).mkdir(parents=True)
        (copy / f"{name}.{suffix}").write_bytes((real_data / f"tn5000/{part}/{name}.{suffix}").read_bytes())
    cli("evaluate", "run=builtin/nodule", "data=tn5000", "data.root=other", "split=all").fails("fitted", name)


@pytest.fixture
def packed(cli, monkeypatch, tmp_path):
    """The run `run`, shipped as builtin/mine."""
    hub_weights, create = timm.create_model("test_convnext").state_dict(), timm.create_model
    torch.save(hub_weights, "hub.pth")

    def from_a_file(name, pretrained, pretrained_cfg_overlay, **options):
        return create(name, pretrained, pretrained_cfg_overlay={"file": "hub.pth"}, **options)

    monkeypatch.setattr(timm, "create_model", from_a_file)
    keys = "model.network.encoder=test_convnext", "model.network.adapter_rank=2", "model.view.size=32"
    cli("train", *TINY_PHANTOM, "experiment=cpu", *keys, "trainer.samples=8", "output=run").succeeds()
    monkeypatch.setattr(builtin, "SHIPPED", tmp_path / "shipped")
    builtin.pack(tmp_path / "run", builtin.SHIPPED / "mine", min_confidence=0.7)


def test_a_packed_run_unpacks_to_the_same_weights(packed):
    unpacked, trained = weights(builtin.resolve(Path("builtin/mine"))), weights("run")
    assert any(name.endswith(".up") and value.any() for name, value in trained.items())
    for name, value in trained.items():
        if value.is_floating_point():
            assert unpacked[name] == pytest.approx(value, rel=1e-3, abs=1e-6), name


def test_fine_tuning_chooses_the_threshold_anew_unless_one_is_given(cli, packed):
    cli(
        "train", "init=builtin/mine", "data=phantom", *TINY_PHANTOM, "trainer.samples=8", "output=tuned"
    ).succeeds()
    assert read_config("tuned")["model"]["min_confidence"] is None
    given = cli("train", "init=builtin/mine", "model.min_confidence=0.9", "--cfg", "job").succeeds()
    assert yaml.safe_load(given.out)["model"]["min_confidence"] == 0.9
    assert load_run("builtin/mine").segmenter.min_confidence == 0.7


def test_without_a_network_the_message_says_how_to_get_the_encoder(cli, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise OSError("Cannot reach huggingface.co")

    monkeypatch.setenv("THYROID_DL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(timm, "create_model", offline)
    cli("export", "run=builtin/nodule").fails("huggingface.co", "hf download timm/convnext_pico")
    cli("export", "run=builtin/nodules").fails("Did you mean builtin/nodule")
