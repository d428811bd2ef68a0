import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import TINY_PHANTOM

CHECKOUT = Path(__file__).parents[1]


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


def test_an_installed_copy_has_every_file_and_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("conf", "thyroid_dl"):  # From a copy, since building leaves files behind.
        shutil.copytree(CHECKOUT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True
    )
    assert files_in(source / "conf") == files_in(site / "thyroid_dl/conf")
    assert files_in(source / "thyroid_dl") <= files_in(site / "thyroid_dl")

    command = [site / "bin/thyroid-dl", "inspect", *TINY_PHANTOM, "output=out"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert "Contact sheet" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
