import subprocess
import sys
from pathlib import Path

import pytest
from support import TINY_PHANTOM, disc_folder, read_json

from thyroid_dl.cli import COMMANDS


def test_help_shows_examples_and_imports_nothing_heavy():
    script = (
        "import sys, thyroid_dl.cli as c; c.main(['--help']); c.main(['train', '-h']); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "thyroid-dl train data=folder" in printed
    assert not {"torch", "numpy", "hydra"} & set(printed.splitlines()[-1].split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_lists_its_examples_and_keys(cli, command):
    printed = cli(command, "--help").succeeds().out
    assert f"thyroid-dl {command} " in printed and "output: null" in printed


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("trian", "Did you mean train"),
        ("train model=unet2", "unet2d"),
        ("train data=tg3", "Did you mean tg3k"),
        ("train experiment=paper/unet", "paper/unet2d"),
        ("train modle=unet2d", "Did you mean model"),
        ("train experment=cpu", "Did you mean experiment"),
        ("train trainer.max_epoch=3", "Did you mean trainer.max_epochs"),
        ("train batch_size=4", "data.batch_size"),
        ("train data.root=scans", "data=folder"),
        ("train trainer.max_epochs=0", "whole number"),
        ("train seed=one", "whole number"),
        ("train data.skip_unusable=yes", "true or false"),
        ("train model.learning_rate=fast", "a number"),
        ("train seed=1,2", "seed=1,2"),
        ("train data.labels={nodule:1", "cannot be parsed"),
        ("train model=hosa experiment=demo", "has no model/network"),
        ("train data.val_share=null", "a number"),
        ("train model.view=3", "a group of keys"),
        ("train ~model", "key=value"),
        ("train unet2d", "key=value"),
        ("predict rnu=x", "Did you mean run"),
        ("predict run=x", "input="),
        (f"evaluate model=mean_mask split=tset {' '.join(TINY_PHANTOM)}", "Did you mean test"),
    ],
)
def test_a_slip_gets_one_line_with_the_fix(cli, typed, advice):
    assert cli(*typed.split()).fails(advice).err.count("\n") == 1


@pytest.mark.parametrize("name", ["my scans", "a=b, [c] (é)'s", "2024_01", "${x}", "null set", "~x\\y"])
def test_a_path_works_as_typed(cli, name):
    disc_folder(name, ["A/1", "B/1", "C/1"])
    cli("train", "model=mean_mask", "data=folder", f"data.root={name}", f"output={name}/run").succeeds()
    cli("evaluate", f"run={name}/run", f"output={name}/scores").succeeds()
    assert read_json(Path(name, "scores/metrics.json"))["split"] == "test"


def test_a_result_is_never_overwritten(cli):
    cli("inspect", *TINY_PHANTOM).succeeds()
    cli("inspect", *TINY_PHANTOM).succeeds()
    first, _ = sorted(Path("outputs").iterdir())
    before = {path: path.read_bytes() for path in first.iterdir()}
    cli("train", "model=mean_mask", *TINY_PHANTOM, f"output={first}").fails(first, "output=")
    assert {path: path.read_bytes() for path in first.iterdir()} == before
