"""An exported file in 8 bits, which is kept only if it scores as well on val."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from thyroid_dl.config.instantiation import build_data
from thyroid_dl.data.cases import Case, Example
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.validation import ValidationScore
from thyroid_dl.inference.exporting.onnx_segmenter import INPUT, from_bytes
from thyroid_dl.models.segmentation.base import BaseSegmenter
from thyroid_dl.parallel import map_in_order
from thyroid_dl.runs.folder import Run

MOST_DICE_LOST = 0.003

_CALIBRATION_CASES = 32


class _Frames(CalibrationDataReader):
    def __init__(self, frames: Iterator[np.ndarray]) -> None:
        self._frames = frames

    def get_next(self) -> Any:
        return next(({INPUT: frame[None, None]} for frame in self._frames), None)


class EightBits:
    """The ranges of the activations come from training cases, and val says what rounding to them costs."""

    def __init__(self, run: Run) -> None:
        if not isinstance(view := run.model.view, Resized) or run.members:
            raise InputError(
                f"int8=true is for a single network that resizes frames, and {run.path} is none."
            )
        self._run, self._view = run, view
        try:
            self._data = build_data(run.config["data"]).with_earlier_splits(run.seen)
            self._train, self._val = self._data.required_cases("train"), self._data.required_cases("val")
        except InputError as error:
            raise InputError(f"int8=true needs the run's train and val cases. {error}") from error

    def quantised(self, serialised: bytes) -> tuple[bytes, dict[str, float]]:
        """The file, and the val score in 32 and in 8 bits."""
        spread = self._train[:: max(1, len(self._train) // _CALIBRATION_CASES)]
        whole = Resized(self._view.size, self._view.crop_to_field)
        prepared = (list(whole.prepare(one.scan, one.label_map)) for one in map(self._data.load, spread))
        smaller = _quantised(serialised, (pairs[len(pairs) // 2][0] for pairs in prepared))
        files = self._run.weight_files()
        before, after = self._scores(
            [from_bytes(one, files, trust=True).segmenter for one in (serialised, smaller)]
        )
        if before - after >= MOST_DICE_LOST:
            raise InputError(
                f"In 8 bits, the val score of {self._run.path} falls from {before:.4f} to {after:.4f}, so no "
                "file was kept. Leave out int8=true."
            )
        return smaller, {"val_dice_float32": before, "val_dice_int8": after}

    def _scores(self, models: Sequence[BaseSegmenter]) -> list[float]:
        labels, sets = self._run.labels, list(dict.fromkeys(case.dataset for case in self._val))
        names = self._data.labels.match(labels)
        scores = [ValidationScore(labels, names, sets, [model.min_confidence]) for model in models]

        def segment(case: Case) -> tuple[Example, list[np.ndarray]]:
            example = self._data.load(case)
            return example, [model.segment(example.scan) for model in models]

        for example, found in map_in_order(segment, self._val, "Scoring"):
            for score, probabilities in zip(scores, found, strict=True):
                score.update(example, probabilities)
        return [score.compute()[0] for score in scores]


def _quantised(serialised: bytes, frames: Iterator[np.ndarray]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "float32.onnx")).write_bytes(serialised)
        # It logs advice through the root logger, which would also give that a handler for good.
        logging.getLogger().addHandler(silent := logging.NullHandler())
        try:
            quantize_static(
                source,
                target := Path(folder, "int8.onnx"),
                _Frames(frames),
                op_types_to_quantize=["Conv"],
                per_channel=True,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
                reduce_range=True,  # Processors without VNNI overflow on the full range.
            )
        finally:
            logging.getLogger().removeHandler(silent)
        return target.read_bytes()
