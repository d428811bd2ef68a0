from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import TINY_GAN, TINY_NETWORK, TINY_PHANTOM, read_csv

BRIEF = (*TINY_PHANTOM, *TINY_NETWORK, "trainer.max_epochs=2", "logger=wandb")


@pytest.fixture(autouse=True)
def no_account(tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb-data"))


def log_of(run):
    (log,) = Path(run, "wandb").glob("offline-run-*/*.wandb")
    return log.read_bytes()


def logged_names(run):
    """The names of val cases that occur in any file of the log."""
    files = [
        path
        for folder in (f"{run}/wandb", "wandb-data")
        for path in Path(folder).rglob("*")
        if path.is_file()
    ]
    content = b"".join(path.read_bytes() for path in files)
    return {row["case"] for row in read_csv(f"{run}/cases.csv") if row["case"].encode() in content}


def grey_shares(run):
    """Of each logged image, the share that is a grey other than black."""
    images = [np.asarray(Image.open(path), int) for path in Path(run, "wandb").glob("offline-run-*/**/*.png")]
    assert images and any(np.ptp(image, axis=2).any() for image in images)
    return [np.mean((np.ptp(image, axis=2) == 0) & (image[..., 0] > 20)) for image in images]


def test_with_no_account_the_log_is_offline_with_config_curves_and_outlines_but_no_scan(cli):
    printed = cli("train", *BRIEF, "logger.wandb.online=true", "output=run").succeeds().err
    assert "no wandb account" in printed and "wandb sync" in printed
    assert all(word in log_of("run") for word in (b"val_dice", b"train_loss", b"learning_rate", b"overlays"))
    assert max(grey_shares("run")) < 0.01
    assert logged_names("run") == set()


def test_scans_are_logged_when_asked_for_by_name(cli):
    cli("train", *BRIEF, "logger.wandb.scans=true", "output=run").succeeds()
    assert min(grey_shares("run")) > 0.2
    assert logged_names("run")


def test_a_refused_training_leaves_no_log_to_upload(cli):
    refused = cli("train", *BRIEF, "trainer.compile=inducter", "output=run").fails("inductor")
    assert "wandb sync" not in refused.err and not Path("run").exists()


@pytest.mark.slow
def test_a_sweep_has_a_run_for_each_trial_in_its_group_with_a_generators_samples(cli):
    keys = (
        *TINY_PHANTOM,
        *TINY_GAN,
        "data.slices=20",
        "data.necks=2",
        "trainer.max_epochs=1",
        "logger=wandb",
    )
    assert "wandb sync" in cli("sweep", "sweep=dcgan", "trials=2", *keys, "output=my-search").succeeds().out
    for trial in ("000", "001"):
        assert all(word in log_of(f"my-search/trials/{trial}") for word in (b"my-search", b"val_kid"))
        assert list(Path(f"my-search/trials/{trial}/wandb").glob("offline-run-*/**/samples*.png"))
