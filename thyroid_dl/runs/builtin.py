"""The runs that ship with the package, which hold only the parameters that were trained.

On first use, one is joined with its encoder from the hub into an ordinary run folder in the cache.
"""

import gzip
import hashlib
import io
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import yaml

from thyroid_dl.config.overrides import BUILTIN
from thyroid_dl.data.loading.store import cache_folder
from thyroid_dl.errors import InputError, nearest

SHIPPED = Path(__file__).parents[1] / "builtin"

_CONFIG, _RECORD, _WEIGHTS = "config.yaml", "run.json.gz", "weights.safetensors"
# A shipped config is also the recipe for `init=`, and corrected scans are few.
_FINE_TUNING = {"samples": 1500, "check_val_every_n_epoch": 1}


def resolve(path: Path) -> Path:
    """The run folder that `builtin/NAME` stands for. Any other path stays as it is."""
    if path.parent != Path(BUILTIN):
        return path
    if not (source := SHIPPED / path.name).is_dir():
        names = [f"{BUILTIN}/{one.name}" for one in SHIPPED.glob("*/")]
        raise InputError(f"There is no run called {path}. {nearest(str(path), names)}")
    digest = hashlib.sha256(b"".join((source / name).read_bytes() for name in (_CONFIG, _RECORD, _WEIGHTS)))
    folder = cache_folder() / f"{BUILTIN}-{path.name}-{digest.hexdigest()[:12]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            _unpack(source, Path(scratch, "run"))
            with suppress(OSError):  # Another process got there first.
                Path(scratch, "run").rename(folder)
    return folder


def _unpack(source: Path, folder: Path) -> None:
    import torch
    from safetensors.torch import load_file

    from thyroid_dl.config.instantiation import build_model
    from thyroid_dl.core.labels import Labels

    record = gzip.decompress((source / _RECORD).read_bytes())
    spec = yaml.safe_load((source / _CONFIG).read_text(encoding="utf-8"))["model"]
    try:
        with torch.random.fork_rng(devices=[]):  # A training that starts from it is the same on first use.
            model = build_model(spec, Labels(json.loads(record)["labels"]))
    except InputError as error:
        encoder = f"timm/{spec['network']['encoder']}"
        raise InputError(
            f"{BUILTIN}/{source.name} needs its encoder from huggingface.co once. Go online, or run "
            f"`hf download {encoder}` elsewhere and copy the hub's cache here. {error}"
        ) from error
    model.load_state_dict(model.state_dict() | load_file(source / _WEIGHTS))
    torch.save({"state_dict": model.state_dict()}, checkpoint := io.BytesIO())
    (folder / "checkpoints").mkdir(parents=True)
    (folder / "checkpoints/best.ckpt").write_bytes(checkpoint.getbuffer())
    (folder / "run.json").write_bytes(record)
    shutil.copyfile(source / _CONFIG, folder / _CONFIG)


def pack(run: Path, folder: Path, min_confidence: float) -> None:
    """Write a run with low-rank adapters as the package ships it, with no case's name and no path.

    Example:
        >>> pack(Path("runs/nodule"), SHIPPED / "nodule", min_confidence=0.78)
    """
    import torch
    from safetensors.torch import save_file

    config = yaml.safe_load((run / _CONFIG).read_text(encoding="utf-8"))
    if not config["model"]["network"].get("adapter_rank"):
        raise InputError(f"{run} changed its encoder. Train with model.network.adapter_rank above 0.")
    weights = torch.load(run / "checkpoints/best.ckpt", weights_only=True)["state_dict"]
    # Only the matrices are halved: the variance of an encoder's features can overflow float16.
    trained = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
        for name, tensor in weights.items()
        if tensor.is_floating_point() and (".encoder." not in name or name.endswith((".down", ".up")))
    }
    record = json.loads((run / "run.json").read_bytes()) | {"settings": None, "cases": None}
    record["seen"] = [seen | {"folders": []} for seen in record["seen"]]
    config["output"] = config["data"]["root"] = config["data"]["splits"] = None
    config["model"]["min_confidence"] = min_confidence
    config["trainer"] |= _FINE_TUNING
    folder.mkdir(parents=True, exist_ok=True)
    save_file(trained, folder / _WEIGHTS)
    (folder / _RECORD).write_bytes(gzip.compress(json.dumps(record).encode(), mtime=0))
    (folder / _CONFIG).write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
