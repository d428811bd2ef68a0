"""Run folders as each released format stored them. Never write these fixtures again: migrate instead."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import disc_folder, read_csv, read_json

from thyroid_dl.runs.folder import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"
RUNS = sorted(path.parent for path in RELEASED.glob("*/run.json"))
FILES = sorted(RELEASED.glob("*/model.onnx"))


@pytest.mark.parametrize("run", RUNS + FILES, ids=lambda path: path.name)
def test_a_stored_run_still_gives_the_mask_that_it_gave(cli, run):
    cli("predict", f"run={run}", f"input={RELEASED / 'frame.png'}", "output=out").succeeds()
    folder = run if run.is_dir() else run.parent
    then, now = (np.asarray(Image.open(path)) for path in (folder / "frame.png", "out/masks/frame.png"))
    assert (then != now).sum() < 0.02 * np.count_nonzero(then)


def test_every_format_has_a_stored_run():
    assert {read_json(run / "run.json")["format_version"] for run in RUNS} == set(
        range(1, FORMAT_VERSION + 1)
    )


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


def test_a_stored_generator_still_draws_what_it_drew(cli):
    run = RELEASED / "other/v2-mask_gan"
    cli("generate", f"run={run}", "count=1", "output=out").succeeds()
    then, now = (
        np.asarray(Image.open(path), int) for path in (run / "sample.png", *Path("out/images").iterdir())
    )
    assert np.abs(then - now).max() <= 2
