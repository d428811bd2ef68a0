"""Run folders as each released format stored them. Never write these fixtures again: migrate instead."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import read_json

from thyroid_dl.runs.folder import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"
RUNS = sorted(path.parent for path in RELEASED.glob("*/run.json"))


@pytest.mark.parametrize("run", RUNS, ids=lambda path: path.name)
def test_a_stored_run_still_gives_the_mask_that_it_gave(cli, run):
    cli("predict", f"run={run}", f"input={RELEASED / 'frame.png'}", "output=out").succeeds()
    then, now = (np.asarray(Image.open(path)) for path in (run / "frame.png", "out/masks/frame.png"))
    assert (then != now).sum() < 0.02 * np.count_nonzero(then)


def test_every_format_has_a_stored_run():
    assert {read_json(run / "run.json")["format_version"] for run in RUNS} == set(
        range(1, FORMAT_VERSION + 1)
    )
