import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pytest
from lightning_fabric.plugins.environments.lightning import find_free_network_port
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


@pytest.fixture
def postgres():
    """The URL, with its password, of a PostgreSQL server that lasts for the test."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    user, port = (
        "nobody" if os.geteuid() == 0 else None,
        find_free_network_port(),
    )  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text("s3cret")
        if user:
            shutil.chown(folder, user)
        run = partial(subprocess.run, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)
        run(
            [
                initdb,
                "-D",
                "data",
                "-U",
                "sweeper",
                "-A",
                "scram-sha-256",
                "--pwfile=password",
                "-E",
                "UTF8",
                "-N",
            ]
        )
        control = [Path(initdb).with_name("pg_ctl"), "-D", "data", "-l", "log"]
        run([*control, "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start"])
        yield f"postgresql+psycopg://sweeper:s3cret@127.0.0.1:{port}/postgres"
        run([*control, "-m", "immediate", "stop"])
