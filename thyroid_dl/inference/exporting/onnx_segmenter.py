"""Segmenting with an exported file, on ONNX Runtime and without torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thyroid_dl.config.instantiation import construct
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.prompt import Prompt
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.postprocessing import segment_frame, with_threshold_at_half
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.errors import InputError
from thyroid_dl.inference.loaded_model import CAVEATS, LoadedModel
from thyroid_dl.models.segmentation.base import BaseEnsemble, BaseSegmenter
from thyroid_dl.runs.migrations import migrate_model, refuse_newer_format
from thyroid_dl.runs.trust import refuse_foreign_code

EXPORT_VERSION = 2
OWN_KEY = "thyroid_dl"
INPUT, OUTPUT = "pixels", "probabilities"

# The classes whose every step `OnnxSegmenter` takes too. A user's subclass may have steps of its own.
PLAIN_MODELS = ("thyroid_dl.models.UNet2D", "thyroid_dl.models.PatchSegmenter")


class OnnxNetwork:
    """From grey values `(batch, 1, height, width)` to probabilities.

    A call takes one thread. Small frames go through faster side by side than one by one on all cores.
    """

    def __init__(self, serialised: bytes, output: str = OUTPUT) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session: Any = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])
        self._output = output
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self._session.run([self._output], {INPUT: pixels.astype(np.float32, copy=False)})[0].clip(0, 1)


class OnnxSegmenter(BaseSegmenter):
    """Takes the steps of `UNet2D` around a network in ONNX."""

    view: Resized

    def __init__(self, labels: Labels, network: OnnxNetwork, spec: dict[str, Any]) -> None:
        self.labels, self.view = labels, construct(spec["view"], "model.view")
        self.min_confidence = spec.get("min_confidence") or 0
        self._network, self._threshold = network, spec.get("threshold")
        self._flip_tta, self._largest_only = spec.get("mirror", False), spec.get("largest_piece_only", False)

    @property
    def is_parallel(self) -> bool:
        return True

    def segment_frame(self, scan: Scan, prompts: Sequence[Prompt]) -> np.ndarray:
        return segment_frame(
            scan, self.labels, self.view, self._probabilities, self._flip_tta, self._largest_only
        )

    def _probabilities(self, pixels: np.ndarray) -> np.ndarray:
        probabilities = self._network(pixels)
        return with_threshold_at_half(probabilities, self._threshold) if self._threshold else probabilities


def is_exported(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and not path.is_dir()


def load_exported(path: Path, trust: bool) -> LoadedModel:
    if not path.is_file():
        raise InputError(f"run: {path} does not exist. Check the path.")
    return from_bytes(path.read_bytes(), [path], trust)


def from_bytes(serialised: bytes, files: Sequence[Path], trust: bool) -> LoadedModel:
    """`files` are those that it was read or converted from."""
    try:
        whole = OnnxNetwork(serialised)
        own, values = (json.loads(whole.metadata[key]) for key in (OWN_KEY, "labels"))
        refuse_newer_format(version := int(own["format_version"]), EXPORT_VERSION, files[0])
        spec = migrate_model(own["model"]) if version == 1 else own["model"]
        spec["network"] = None
        labels = Labels({name: int(value) for name, value in values.items()})
        networks = _member_networks(serialised, own["members"]) if own.get("members") else [whole]
        is_plain = spec["_target_"] in PLAIN_MODELS and "_target_" in spec["view"]
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's exceptions share no other base.
        raise InputError(
            f"{files[0]} is damaged, or was not written by `thyroid-dl export`. Export the run again."
        ) from error
    if not trust:
        refuse_foreign_code({"model": spec}, files[0])
    members: list[BaseSegmenter]
    if is_plain:
        members = [OnnxSegmenter(labels, network, spec) for network in networks]
    else:
        from thyroid_dl.inference.exporting.onnx_file import in_own_class

        members = [in_own_class(spec, labels, network) for network in networks]
    segmenter = BaseEnsemble(members) if len(members) > 1 else members[0]
    return LoadedModel(segmenter, spec, files, [caveat for caveat in CAVEATS if own.get(caveat)])


def _member_networks(serialised: bytes, outputs: list[str]) -> list[OnnxNetwork]:
    """Each member takes its own ROI crops, and ONNX Runtime would run all members on every one of them."""
    import onnx

    extractor = onnx.utils.Extractor(onnx.load_model_from_string(serialised))
    return [
        OnnxNetwork(extractor.extract_model([INPUT], [name]).SerializeToString(), name) for name in outputs
    ]
