"""Run folders as each released format stored them. Never write these fixtures again: migrate instead."""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest
import torch
import yaml
from PIL import Image
from support import disc_folder, read_csv, read_json

from thyroid_dl.config.composition import compose
from thyroid_dl.config.instantiation import (
    build_model,
    construct,
    locate,
    model_labels,
    without_starting_weights,
)
from thyroid_dl.config.keys import flatten
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.core.labels import Labels
from thyroid_dl.data import Source
from thyroid_dl.runs.folder import FORMAT_VERSION, read_config
from thyroid_dl.runs.migrations import migrate_config, migrate_settings
from thyroid_dl.runs.unchanged import Recipe
from thyroid_dl.training.parts import build_part

RELEASED = Path(__file__).parent / "released"
RUNS = sorted(path.parent for path in RELEASED.glob("*/run.json"))
CONFIGS = [json.loads(line) for line in (RELEASED / "v2-configs.jsonl").read_text().splitlines()]
FILES = sorted(RELEASED.glob("*/model.onnx"))


@pytest.mark.parametrize("run", RUNS + FILES, ids=lambda path: path.name)
def test_a_stored_run_still_gives_the_mask_that_it_gave(cli, run):
    cli("predict", f"run={run}", f"input={RELEASED / 'frame.png'}", "output=out").succeeds()
    folder = run if run.is_dir() else run.parent
    then, now = (np.asarray(Image.open(path)) for path in (folder / "frame.png", "out/masks/frame.png"))
    assert (then != now).sum() < 0.02 * np.count_nonzero(then)


def test_every_format_has_a_stored_run():
    assert {read_json(run / "run.json")["format_version"] for run in RUNS} >= set(range(1, FORMAT_VERSION))


@pytest.mark.parametrize("stored", CONFIGS, ids=lambda stored: stored["keys"])
def test_the_config_of_every_model_and_layout_of_format_2_still_builds(tmp_path, stored):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(stored["config"], sort_keys=False))
    config = read_config(tmp_path / "config.yaml", trust=False)
    assert issubclass(locate(config["data"], "data"), Source)
    spec = without_starting_weights(config["model"])
    with torch.device("meta"):
        if "network" in spec:
            construct(spec["network"], "network", in_channels=1, out_channels=1)
    own_network = torch.nn.Identity() if "network" in spec else None
    model = build_model(spec, model_labels(spec, Labels({"thyroid": 1})), own_network)
    parts = {group: build_part(config, {}, group) for group in ("augment", "loss", "optimizer", "scheduler")}
    assert (parts["optimizer"] is not None) == model.takes_gradients

    deciding = {
        key: stored["config"][key] for key in ("model", "augment", "trainer", "seed", "init", "folds", "data")
    }
    then = {key: value for key, value in flatten(deciding) if not isinstance(value, dict)}
    assert Recipe.of(config).settings.items() <= migrate_settings(then).items()


def test_the_migrated_default_recipe_is_todays(tmp_path):
    stored = next(one["config"] for one in CONFIGS if one["keys"] == "model=unet2d logger=wandb")
    today = compose("train", Overrides.parse(["logger=wandb"]))
    for group in ("augment", "loss", "optimizer", "scheduler", "callbacks", "logger"):
        assert migrate_config(stored)[group] == today[group]


@pytest.fixture
def discs(cli):
    """The key for the data that the unfinished run and the sweep began with."""
    return f"data.root={disc_folder('discs', [f'P{n}/1' for n in range(5)])}"


def test_an_unfinished_run_of_format_1_resumes_to_where_it_would_have_got(cli, discs):
    shutil.copytree(RELEASED / "other/v1-unfinished", "run")
    assert "Resuming at step 2" in cli("train", "resume=run", discs).succeeds().out
    assert float(read_csv("run/history.csv")[-1]["train_loss"]) == pytest.approx(1.383066, abs=1e-4)
    cli("evaluate", "run=run").succeeds()
    cli("train", f"config={RELEASED}/other/v1-unfinished/config.yaml", discs, "output=again").succeeds()
    assert float(read_csv("again/history.csv")[-1]["train_loss"]) == pytest.approx(1.383066, abs=1e-4)


def test_a_stored_sweep_goes_on(cli, discs):
    shutil.copytree(RELEASED / "other/v1-sweep", "sweep")
    before = read_csv("sweep/trials.csv")
    cli("sweep", "resume=sweep", discs, "trials=3").succeeds()
    *earlier, new = read_csv("sweep/trials.csv")
    assert [row["val_dice"] for row in earlier] == [row["val_dice"] for row in before]
    assert new["state"] == "complete"


@pytest.mark.parametrize(("stored", "tried"), [(None, 2), (5, None)])
def test_a_stored_sweep_that_turns_early_stopping_on_and_off_goes_on(cli, discs, stored, tried):
    shutil.copytree(RELEASED / "other/v1-sweep", "sweep")
    varied, plan, base = (
        {"trainer.patience": [None, 2]},
        read_json("sweep/sweep.json"),
        Path("sweep/base.yaml"),
    )
    plan["space"]["varied"] |= varied
    Path("sweep/sweep.json").write_text(json.dumps(plan))
    base.write_text(base.read_text().replace("patience: null", f"patience: {json.dumps(stored)}"))
    study = optuna.load_study(study_name="unet2d", storage="sqlite:///sweep/study.db")
    study.set_user_attr("sweep", study.user_attrs["sweep"] | varied)
    study.enqueue_trial({"trainer.patience": tried})
    cli("sweep", "resume=sweep", discs, "trials=3").succeeds()
    assert read_csv("sweep/trials.csv")[-1]["state"] == "complete"
    callbacks = read_config(Path("sweep/trials/002/config.yaml"), trust=False)["callbacks"]
    assert (callbacks and callbacks["early_stopping"]["patience"]) == tried
    cli("sweep", "resume=sweep", discs).succeeds()


def test_a_stored_generator_still_draws_what_it_drew(cli):
    run = RELEASED / "other/v2-mask_gan"
    cli("generate", f"run={run}", "count=1", "output=out").succeeds()
    then, now = (
        np.asarray(Image.open(path), int) for path in (run / "sample.png", *Path("out/images").iterdir())
    )
    assert np.abs(then - now).max() <= 2
