"""The exported file: an ONNX graph whose metadata say what to do before and after it."""

import io
import json
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from thyroid_dl.config.instantiation import build_model
from thyroid_dl.core import field_of_view
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.transforms import roi_crops
from thyroid_dl.data.transforms.preprocessing import Resized, View
from thyroid_dl.errors import InputError
from thyroid_dl.inference.exporting.onnx_segmenter import EXPORT_VERSION, INPUT, OUTPUT, OWN_KEY, OnnxNetwork
from thyroid_dl.inference.loaded_model import LoadedModel
from thyroid_dl.models.segmentation.base import BaseEnsemble, BaseSegmenter
from thyroid_dl.models.segmentation.unet2d import UNet2D

_LARGEST_ROUNDING = 1e-3


class Graph(nn.Module):
    """From grey values `(batch, 1, height, width)` to each label's probability.

    An ensemble gives its members' mean, and then each member's own.
    """

    def __init__(self, members: Sequence[UNet2D]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        own = tuple(member(pixels).sigmoid() for member in self.members)
        return own if len(own) == 1 else (torch.stack(own).mean(0), *own)


class _AsModule(nn.Module):
    """The graph z-scores its input itself. That the segmenter has already done so changes nothing."""

    def __init__(self, network: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__()
        self._network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self._network(pixels.numpy())).logit()


def in_own_class(spec: dict[str, Any], labels: Labels, network: OnnxNetwork) -> BaseSegmenter:
    """A user's subclass of `UNet2D` around its exported network, so that its own steps are taken."""
    return cast(BaseSegmenter, build_model(spec, labels, _AsModule(network)).eval())


def _members(segmenter: BaseSegmenter) -> list[Any]:
    return segmenter.members if isinstance(segmenter, BaseEnsemble) else [segmenter]


def require_exportable(model: LoadedModel, run: Path) -> None:
    if not isinstance(_members(model.segmenter)[0], UNet2D):
        raise InputError(
            f"{run} is a run of {model.spec['name']}, and only 2D networks can be exported. "
            "Use the run folder itself with predict."
        )


def _free_axes(view: View) -> dict[int, Any]:
    """Height and width stay fixed where they can, since some networks take one size only."""
    has_one_size = isinstance(view, Resized) and set(view.prediction_sizes) == {view.size}
    return {0: "batch"} if has_one_size else {0: "batch", 2: "height", 3: "width"}


def serialise(loaded: LoadedModel, run: Path) -> bytes:
    """It holds no path, and nothing about the training cases."""
    members = _members(loaded.segmenter)
    axes = _free_axes(members[0].view) | {0: torch.export.Dim("batch")}
    try:
        model = _export(members, None, dynamic_shapes=(axes,), dynamo=True).model_proto
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"The network of {run} cannot be written as ONNX ({cause}). Use the run folder with predict."
        ) from error
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # The exporter notes the path of each source file there.
    return _described(model, loaded)


def traced(loaded: LoadedModel) -> bytes | None:
    """The same file by torch's older exporter, which takes a sixth of the time, for this machine's own use.

    None unless the model is a plain `UNet2D` on the CPU, and the file gives the same probabilities.
    """
    members = _members(loaded.segmenter)
    first = members[0]
    if type(first) is not UNet2D or type(first.view) is not Resized or first.device.type != "cpu":
        return None
    import onnx

    rng, sizes = np.random.default_rng(0), first.view.prediction_sizes
    try:
        _export(members, file := io.BytesIO(), dynamic_axes={INPUT: _free_axes(first.view)}, dynamo=False)
        serialised = _described(onnx.load_model_from_string(file.getvalue()), loaded)
        network = OnnxNetwork(serialised)
        gaps = [
            np.abs(network(pixels) - np.mean([one.probabilities(pixels) for one in members], axis=0)).max()
            for pixels in (rng.random((1, 1, size, size), np.float32) for size in sizes)
        ]
    except Exception as error:  # Whatever the cause, torch can still run it.
        logging.getLogger(__name__).debug("The network stays in torch: %s", error)
        return None
    return serialised if np.max(gaps) < _LARGEST_ROUNDING else None


def _member_outputs(members: Sequence[UNet2D]) -> list[str]:
    return [f"{OUTPUT}_{index}" for index in range(len(members))] if len(members) > 1 else []


def _export(members: Sequence[UNet2D], file: Any, **options: Any) -> Any:
    size, outputs = members[0].view.size, [OUTPUT, *_member_outputs(members)]
    example = torch.rand(2, 1, size, size, generator=torch.Generator().manual_seed(0))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        graph = Graph(members).eval()
        return torch.onnx.export(
            graph, (example,), file, input_names=[INPUT], output_names=outputs, verbose=False, **options
        )


def _described(model: Any, loaded: LoadedModel) -> bytes:
    members = _members(loaded.segmenter)
    first, member_outputs = members[0], _member_outputs(members)
    spec = {key: value for key, value in loaded.spec.items() if key != "network"}
    spec["min_confidence"] = loaded.segmenter.min_confidence
    own = {"format_version": EXPORT_VERSION, "model": spec, "members": member_outputs, **loaded.flags}
    described = {"labels": dict(first.labels.values), "warnings": loaded.warnings, OWN_KEY: own}
    described |= _steps(first, spec, member_outputs)
    for key, value in described.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model.SerializeToString()


def _steps(model: UNet2D, spec: dict[str, Any], member_outputs: list[str]) -> dict[str, list[str]]:
    sizes, threshold = model.view.prediction_sizes, spec.get("threshold", 0.5)
    before = ["Read the frame as grey values from 0 to 1.", field_of_view.DESCRIPTION]
    after = [f"{OUTPUT} is (batch, labels, height, width), with the labels in the order of `labels`."]
    if member_outputs:
        after.append(
            f"It is the mean of {', '.join(member_outputs)}. To compute the same as the run, take the steps "
            "below with each of those, and average them once they are back in place."
        )
    if threshold != 0.5:
        after.append(
            f"Map the probabilities piecewise linearly, so that 0, {threshold} and 1 become 0, 0.5 and 1."
        )
    if model.mirror and len(sizes) == 1:
        after.append(
            "Run the frame's left-right mirror image too, mirror its probabilities back, and average the two."
        )
    if model.view.crop_to_field:
        before.append("Take the bounding box of each hull as the frame from here on.")
    if isinstance(model.view, Resized):
        squares = " and to ".join(f"{size} by {size}" for size in sizes)
        before.append(f"Stretch it to {squares} pixels: by area if it has more pixels, else bilinearly.")
        after.append("Stretch each channel back to the frame's size, bilinearly.")
    if len(sizes) > 1:
        if model.mirror:
            before.append("At every second size, mirror it left to right.")
            after.append("At every second size, mirror the probabilities back.")
        after.append("Average the sizes' probabilities.")
    before.append(
        f"Give it as {INPUT}: float32 (batch, 1, height, width). The graph z-scores each frame itself."
    )
    if second_pass := model.view.second_pass_labels(model.labels):
        weight = f"at a weight of {model.view.close_up_weight}"
        after.append(f"For {' and '.join(second_pass)} only: {roi_crops.DESCRIPTION}, {weight}.")
    if model.largest_piece_only:
        after.append("Of each channel's pixels above 0.5, keep the largest 4-connected component.")
    after.append("Put the probabilities back in place, with 0 outside the field of view.")
    after.append("A pixel has the likeliest label above 0.5, or none; nodule takes precedence over thyroid.")
    if spec["min_confidence"]:
        after.append(
            f"Drop each 8-connected component, other than of thyroid, whose mean probability is under "
            f"{spec['min_confidence']}. A dropped nodule leaves thyroid where that is above 0.5."
        )
    return {"preprocessing": before, "postprocessing": after}
