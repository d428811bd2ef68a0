"""From scans to their masks, overlays and measurements."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from thyroid_dl.core.field_of_view import blacked_out, field_of_scan
from thyroid_dl.core.prompt import Prompt
from thyroid_dl.core.scan import Loop, Scan
from thyroid_dl.errors import InputError
from thyroid_dl.inference.failures import attempt
from thyroid_dl.inference.predicting.frames import Segmented, Steps
from thyroid_dl.inference.predicting.journal import (
    ANNOTATIONS,
    MASKS,
    OVERLAYS,
    SURFACES,
    Journal,
    Prediction,
)
from thyroid_dl.inference.predicting.label_next import look_of
from thyroid_dl.inference.predicting.loops import write_loop
from thyroid_dl.io.files import file_for_case
from thyroid_dl.io.images import write_image
from thyroid_dl.io.prompts import check_prompts
from thyroid_dl.io.scans import read_scan, with_spacing, write_mask
from thyroid_dl.io.streams import frame_rate, holds_one_frame, open_loop
from thyroid_dl.models.segmentation.base import agreement
from thyroid_dl.parallel import in_order, map_in_order
from thyroid_dl.reports.calipers import measured_overlay
from thyroid_dl.reports.overlays import overlay

# A scan's files, and the overlaps between an ensemble's members in it.
_Written = tuple[list[Path], np.ndarray]


@dataclass(frozen=True)
class Predictor:
    """Images go through on a thread for each core. Stacks go one by one, with their frames on those threads.

    No frame shares a batch with another, so its result does not depend on the others.

    Attributes:
        spacings_mm: `(y, x)` by case, for those whose spacing the user gave.
        annotations: The labelling tool to write outlines for.
    """

    steps: Steps
    prompts: dict[str, list[Prompt]]
    spacings_mm: dict[str, tuple[float, float]]
    stl: bool
    annotations: str | None
    journal: Journal

    def predict_all(self, scans: dict[str, Path]) -> tuple[list[Prediction], dict[str, str]]:
        """The predictions in the scans' order, and the reason for each case that failed."""
        model, errors = self.steps.model, dict[str, str]()

        def guarded(work: Callable[[], Any], case: str) -> Any:
            reasons: list[str] = []
            outcome = attempt(work, scans[case], reasons)
            if reasons:
                errors[case] = reasons[0]
                self.journal.discard(case)
            return outcome

        def predict(case: str) -> None:
            guarded(lambda: self._predict(case, scans[case]), case)

        def predict_unless_stack(case: str) -> str | None:
            takes_one_core = model.uses_depth and model.is_parallel
            if takes_one_core or guarded(lambda: holds_one_frame(scans[case]), case):
                predict(case)
                return None
            return None if case in errors else case

        for case in [one for one in map_in_order(predict_unless_stack, list(scans), "Segmenting") if one]:
            predict(case)
        done = [self.journal.finished[case] for case in scans if case not in errors]
        return done, {case: errors[case] for case in scans if case in errors}

    def _predict(self, case: str, path: Path) -> None:
        model, prompts = self.steps.model, self.prompts.get(case, [])
        by_frame = not (model.uses_depth or model.prompt_kind)
        loop = open_loop(path) if by_frame and not holds_one_frame(path) else None
        scan = with_spacing(loop.header if loop else read_scan(path), self.spacings_mm.get(case), path)
        digest = _digest(scan, *prompts, file=path if loop else None)
        if self.journal.reusable(case, digest):
            return
        self.journal.discard(case)
        if model.prompt_kind:
            check_prompts(prompts, model.prompt_kind, scan.shape, f"{path} (case {case})")
        prediction = Prediction(
            case, scan.kind, digest, list(scan.spacing_mm or ()), scan.no_spacing_reason, scan.colour_flow
        )
        try:
            if prediction.is_loop:
                loop = replace(loop, header=scan) if loop else Loop.of(scan)
                files, overlaps = self._predict_loop(prediction, loop, by_frame, frame_rate(path))
            else:
                files, overlaps = self._predict_whole(prediction, scan, by_frame, path)
        except InputError as error:
            raise (error if str(path) in str(error) else InputError(f"{path}: {error}")) from None
        prediction.files = [file.relative_to(self.journal.folder).as_posix() for file in files]
        prediction.agreement = agreement(overlaps) if overlaps.size else None
        about = {
            "no_spacing_reason": scan.no_spacing_reason,
            "agreement": prediction.agreement,
            "colour_flow": prediction.colour_flow or None,
        }
        known = {key: value for key, value in about.items() if value is not None}
        prediction.rows = [{"case": case, **row, **known} for row in prediction.rows]
        self.journal.add(prediction)

    def _predict_loop(
        self, prediction: Prediction, loop: Loop, by_frame: bool, rate: float | None
    ) -> _Written:
        case, whole = prediction.case, loop.header
        parts = (MASKS, ".nii.gz"), (OVERLAYS, ".png"), (OVERLAYS, ".mp4")
        files = [file_for_case(self.journal.folder / part, case, suffix) for part, suffix in parts]
        with closing(loop.frames), closing(in_order(self.steps.segment, loop)) as segmented:
            frames: Iterable[Segmented] = segmented
            if not by_frame:
                # Each frame gets the overlaps of the whole, which leaves their ratios as they are.
                probabilities, overlaps = self.steps.probabilities(whole, self.prompts.get(case, []))
                frames = (
                    self.steps.objects(whole.frame(i), probabilities[:, i], overlaps)
                    for i in range(loop.count)
                )
            return files, write_loop(prediction, loop, frames, self.steps, files, rate)

    def _predict_whole(self, prediction: Prediction, scan: Scan, by_frame: bool, path: Path) -> _Written:
        case = prediction.case
        output, labels, is_volume = self.journal.folder, self.steps.model.labels, scan.kind == "volume"
        if is_volume and by_frame:
            segmented = self._slice_by_slice(scan)
        else:
            segmented = self.steps.segment(scan, self.prompts.get(case, []))
        label_map, measured = segmented.found.label_map, self.steps.measure(scan, segmented.found)
        if is_volume:
            image = overlay(scan, labels, labels.regions(label_map))
        else:
            image = measured_overlay(scan, labels, label_map, measured)
        files = [
            write_mask(output / MASKS, case, label_map, scan, labels),
            file_for_case(output / OVERLAYS, case, ".png"),
        ]
        write_image(files[1], image)
        if self.stl and is_volume:
            from thyroid_dl.io.stl import write_surfaces

            write_surfaces(output / SURFACES / case, labels.regions(label_map), scan)
            files += (output / SURFACES / case).glob("*.stl")
        prediction.rows, prediction.shape = [one.row for one in measured], list(scan.shape)
        prediction.has_field, prediction.doubt = bool(field_of_scan(scan).any()), segmented.doubt
        prediction.look = look_of(scan.frame(len(scan.pixels) // 2) if is_volume else scan)
        if self.annotations and not is_volume:
            files += self._annotate(case, scan, label_map, None if prediction.has_field else path)
        return files, segmented.overlaps

    def _slice_by_slice(self, volume: Scan) -> Segmented:
        probabilities, overlaps = (
            np.empty((len(self.steps.model.labels), *volume.shape), np.float32),
            np.zeros(()),
        )
        slices = map_in_order(
            lambda i: self.steps.probabilities(volume.frame(i)), range(volume.shape[0]), "Slices"
        )
        for index, (in_slice, own) in enumerate(slices):
            probabilities[:, index], overlaps = in_slice, overlaps + own
        return self.steps.objects(volume, probabilities, overlaps)

    def _annotate(self, case: str, scan: Scan, label_map: np.ndarray, original: Path | None) -> list[Path]:
        """A copy of the image to label, without its burnt-in text, and labelme's file beside it.

        A frame with no field of view would be all black, so its `original` is named in place of a copy.
        """
        from thyroid_dl.io.annotations.writing import write_labelme

        image, files = file_for_case(self.journal.folder / ANNOTATIONS, case, ".png"), []
        if original is None:
            write_image(image, blacked_out(scan))
            files.append(image)
        if self.annotations == "labelme":
            files.append(image.with_suffix(".json"))
            named = Path(os.path.relpath(original or image, image.parent)).as_posix()
            write_labelme(files[-1], label_map, self.steps.model.labels, named)
        return files


def _digest(*parts: Scan | Prompt, file: Path | None) -> str:
    """Of what was decoded, since a header's pixels may lie in another file; or of the `file` of a stream."""
    digest = hashlib.sha256()
    if file:
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    for part in parts:
        for name in (one.name for one in fields(part) if one.name != "patient_digest"):
            value = getattr(part, name)
            if isinstance(value, np.ndarray):
                digest.update(np.ascontiguousarray(value).data)
                value = value.shape
            digest.update(repr(value).encode())
    return digest.hexdigest()
