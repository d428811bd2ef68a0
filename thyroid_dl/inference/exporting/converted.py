"""Runs' networks as ONNX in the cache. On a CPU they are faster so, and later commands need no torch."""

import os
import platform
from contextlib import suppress
from pathlib import Path

from thyroid_dl.data.loading.store import cache_folder, keep_newest
from thyroid_dl.errors import InputError
from thyroid_dl.inference.exporting.onnx_segmenter import from_bytes
from thyroid_dl.inference.loaded_model import LoadedModel, digest_of
from thyroid_dl.io.files import write_bytes

MOST_BYTES = 2**30

_PACKAGE = Path(__file__).parents[2]


class Converted:
    """The cache's entry for a run folder. A cache that cannot be read or written costs only time."""

    def __init__(self, run: Path, device: str) -> None:
        folders = [run, *sorted(run.glob("folds/*/"))]
        self._weights = [path for one in folders if (path := one / "checkpoints/best.ckpt").is_file()]
        self._path: Path | None = None
        with suppress(OSError):
            self._path = cache_folder() / "networks" / f"{_key(folders, self._weights, device)}.onnx"

    def load(self) -> LoadedModel | None:
        if self._path and self._weights:
            with suppress(OSError, InputError):
                os.utime(self._path)
                return from_bytes(self._path.read_bytes(), self._weights, trust=False)
        return None

    def keep(self, serialised: bytes) -> LoadedModel:
        if self._path:
            with suppress(OSError):
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                write_bytes(self._path, serialised)
                keep_newest(self._path.parent, MOST_BYTES)
        return from_bytes(serialised, self._weights, trust=False)


def _key(folders: list[Path], weights: list[Path], device: str) -> str:
    """Of all that opening the run reads, and of the code that builds and converts its network."""
    # That `auto` meant the CPU says nothing of another machine which shares the cache.
    where = device if device == "cpu" else (device, platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    progress = [
        (one / name).exists() for one in folders for name in ("metrics.json", "checkpoints/last.ckpt")
    ]
    records = [one / name for one in folders for name in ("config.yaml", "run.json")]
    code = sorted(
        path for part in ("models", "runs", "inference/exporting") for path in (_PACKAGE / part).rglob("*.py")
    )
    return digest_of(ascii((where, progress)), [*records, *weights, *code])[:32]
