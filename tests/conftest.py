import os
from pathlib import Path

import pytest
from support import TINY_NETWORK, TINY_PHANTOM, run_command


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["THYROID_DL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command line, in a folder of the test's own."""
    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture(scope="session")
def phantom_run(tmp_path_factory):
    """A small U-Net, briefly trained on the phantom's thyroid and nodules. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("runs") / "phantom"
    run_command("train", *TINY_PHANTOM, *TINY_NETWORK, "trainer.max_epochs=25", f"output={folder}").succeeds()
    return folder


@pytest.fixture(scope="session")
def real_data():
    if "THYROID_DL_DATA" not in os.environ:
        pytest.skip("THYROID_DL_DATA does not name a folder of real data")
    return Path(os.environ["THYROID_DL_DATA"]).resolve()
