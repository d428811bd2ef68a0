"""A run folder: everything that a trained model is, in files that can be moved."""

import pickle
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch import nn

from thyroid_dl.data.provenance import SeenData
from thyroid_dl.errors import InputError
from thyroid_dl.geometry.labels import Labels
from thyroid_dl.geometry.scan import Scan
from thyroid_dl.io.files import read_json, read_text, write_json
from thyroid_dl.io.pictures import to_unit_range
from thyroid_dl.io.scans import read_scan
from thyroid_dl.models.segmenter import Segmenter
from thyroid_dl.runs.build import OWN_NETWORK, Config, build_model
from thyroid_dl.runs.trust import refuse_foreign_code

FORMAT_VERSION = 1
BEST = Path("checkpoints/best.ckpt")
LAST = Path("checkpoints/last.ckpt")

_PACKAGES = (
    "thyroid-dl",
    "torch",
    "pytorch-lightning",
    "monai",
    "timm",
    "albumentations",
    "scikit-learn",
    "numpy",
)


@dataclass(frozen=True)
class RunRecord:
    """What a run's config.yaml and run.json say. Its own data set is the first of those `seen`."""

    path: Path
    config: Config
    labels: Labels
    seen: list[SeenData]

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    def write(self) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "versions": {package: version(package) for package in _PACKAGES},
            "seed": self.config["seed"],
            "labels": dict(self.labels.values),
            "seen": [asdict(seen) for seen in self.seen],
        }
        write_json(self.path / "run.json", content)

    def model_spec(self) -> Config:
        """The model's config, less the starting weights, which the run's own replace."""
        spec = dict(self.config["model"])
        if "network" in spec:
            off = {"pretrained": False, "weights": None}
            spec["network"] = spec["network"] | {key: off[key] for key in off.keys() & spec["network"].keys()}
        return spec


@dataclass(frozen=True)
class Run(RunRecord):
    """A run with its best weights loaded."""

    model: Segmenter

    def segment(self, picture: str | Path | np.ndarray) -> np.ndarray:
        """The label map of a file, or of an array of grey values `(height, width)`."""
        if not isinstance(picture, np.ndarray):
            return self.model.label_map(read_scan(Path(picture)))
        if picture.ndim != 2:
            raise InputError(f"The array has the shape {picture.shape}. Give grey values as (height, width).")
        return self.model.label_map(Scan(to_unit_range(picture)))


def read_record(path: Path, trust: bool) -> RunRecord:
    if not (path / "run.json").is_file():
        raise InputError(f"{path} is not a run folder: it has no run.json. Give the folder that train wrote.")
    content = read_json(path / "run.json")
    try:
        if (found := content["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {found}, but this release reads up to version {FORMAT_VERSION}. "
                "Upgrade thyroid-dl."
            )
        config = yaml.safe_load(read_text(path / "config.yaml"))
        labels = Labels({name: int(value) for name, value in content["labels"].items()})
        record = RunRecord(path, config, labels, [SeenData(**seen) for seen in content["seen"]])
        record.model_spec()
    except (KeyError, TypeError, ValueError, AttributeError, yaml.YAMLError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise InputError(
            f"{path} has a damaged run.json or config.yaml ({cause}). Copy the run again."
        ) from error
    if not trust:
        refuse_foreign_code(config, path / "config.yaml")
    return record


def rebuild_model(record: RunRecord, network: nn.Module | None) -> Segmenter:
    spec = record.model_spec()
    if network is None and (name := spec.get("network", {}).get(OWN_NETWORK)):
        raise InputError(
            f"{record.path} was trained with your own network, {name}, whose code it does not hold. "
            "In Python, pass one again: thyroid_dl.load_run(path, network=...)."
        )
    return build_model(spec, record.labels, network)


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(
            f"{path} is missing. If training was stopped, go on with train resume={path.parents[1]}."
        )
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise InputError(f"{path} is damaged, or holds more than weights. Copy the run again.") from error


def load_best_weights(model: Segmenter, run: Path) -> None:
    try:
        model.load_state_dict(read_checkpoint(run / BEST)["state_dict"])
    except (RuntimeError, KeyError, TypeError) as error:
        raise InputError(
            f"The weights in {run / BEST} do not fit the model. Use the network that it was trained with."
        ) from error
    model.eval()


def load_run(path: str | Path, network: nn.Module | None = None, trust: bool = False) -> Run:
    record = read_record(Path(path), trust)
    model = rebuild_model(record, network)
    load_best_weights(model, record.path)
    return Run(record.path, record.config, record.labels, record.seen, model)
