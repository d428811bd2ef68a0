"""Writing a generator's samples as they come, each with a row in the manifest."""

import heapq
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.data.generated_crops import field_cells
from thyroid_dl.data.given_masks import GivenMasks
from thyroid_dl.data.splitting.origin import MANIFEST, Origin
from thyroid_dl.evaluation.generative.reference import Measured
from thyroid_dl.inference.generating.inpainting import Inpainting, Painted
from thyroid_dl.io.files import file_for_case
from thyroid_dl.io.images import write_image
from thyroid_dl.io.masks import write_image_mask
from thyroid_dl.io.tables import write_table
from thyroid_dl.models.generation.checked_samples import Checked
from thyroid_dl.models.generation.generator import Generator

_SHOWN, _CLOSEST_SHOWN = 24, 9
_FIRST_COLUMNS = ["case", "image", "mask", "subject"]


class SampleWriter:
    """It keeps a row for each sample, and the pixels of a few.

    Attributes:
        painted: The first frames into which nodules were inpainted, by the sample's index.
    """

    def __init__(
        self,
        output: Path,
        origin: Origin,
        model: Generator,
        seed: int,
        masks: GivenMasks | None,
        inpainting: Inpainting | None,
    ) -> None:
        self._output, self._origin, self._model, self._seed = output, origin, model, seed
        self._masks, self._inpainting = masks, inpainting
        self._notes = {"Description": _description(origin), "Software": "thyroid-dl"}
        self._rows: dict[int, dict[str, Any]] = {}
        self._first: list[Checked] = []
        self._closest: list[Checked] = []
        self.painted: dict[int, Painted] = {}
        self.measured = Measured(model.features.describe)
        self.withheld = 0

    def add(self, checked: Checked) -> None:
        if checked.nearest is not None:
            self._closest = heapq.nlargest(
                _CLOSEST_SHOWN, [*self._closest, checked], lambda one: one.similarity
            )
        if checked.is_withheld:
            self.withheld += 1
            return
        sample, case = checked.sample, f"synthetic-{self._seed}-{checked.index:06d}"
        self.measured.add(sample.pixels)
        painted = self._inpainting.paint(checked.index, sample.pixels) if self._inpainting else None
        if len(self._first) < _SHOWN:
            self._first.append(checked)
            if painted:
                self.painted[checked.index] = painted
        shown = painted or sample
        row = {"case": case, "synthetic": True} | self._write_files(case, shown.pixels, shown.label_map)
        if self._origin.target:
            row[self._origin.target] = sample.class_name
        if sample.label_map is not None or self._origin.target:
            row |= {"subject": case} | self._source_of_mask(checked)
        if painted:
            row |= _background_cells(painted)
        elif outline := sample.outline:
            crop = self._model.view.nodule_crop
            row |= field_cells(crop.size, outline.field_width_in(crop), outline.depth, outline.off_centre)
        self._rows[checked.index] = row | self._check_cells(checked)

    def write_tables(self) -> pd.DataFrame:
        rows = [self._rows[index] for index in sorted(self._rows)]
        manifest = pd.DataFrame(rows, columns=None if rows else _FIRST_COLUMNS[:2])
        manifest = manifest[list(dict.fromkeys([*filter(manifest.__contains__, _FIRST_COLUMNS), *manifest]))]
        if "subject" in manifest:
            # All are for training: val is then drawn by subject, and a test split is for real scans.
            write_table(self._output / "splits.csv", manifest[["case", "subject"]].assign(split="train"))
        write_table(self._output / MANIFEST, manifest)
        return manifest

    def shown(self) -> dict[str, list[Checked]]:
        return {"The closest to a training image": self._closest, "The first samples": self._first}

    def _write_files(self, case: str, pixels: np.ndarray, label_map: np.ndarray | None) -> dict[str, Any]:
        write_image(file_for_case(self._output / "images", case, ".png"), pixels, self._notes)
        if label_map is None:
            return {"image": f"images/{case}.png"}
        write_image_mask(file_for_case(self._output / "masks", case, ".png"), label_map, self._notes)
        return {"image": f"images/{case}.png", "mask": f"masks/{case}.png"}

    def _source_of_mask(self, checked: Checked) -> dict[str, Any]:
        if self._masks:
            index = checked.index % len(self._masks)
            return {"subject": self._masks.subject(index), "source_mask": self._masks.names[index]}
        if (source := checked.sample.source) is None or not (patients := self._model.patients):
            return {}
        return {"subject": str(patients.subjects[source]), "source_mask": str(patients.cases[source])}

    def _check_cells(self, checked: Checked) -> dict[str, Any]:
        if checked.nearest is None or not (patients := self._model.patients):
            return {"copy_check": "unchecked"}
        return {
            "nearest_training_case": str(patients.cases[checked.nearest]),
            "similarity": checked.similarity,
        }


def _background_cells(painted: Painted) -> dict[str, Any]:
    case, spacing = painted.background.case, painted.background.scan.spacing_mm
    cells = {"subject": case.subject or case.name, "background": case.name, "shows_patient": True}
    return cells | ({"spacing_x": spacing[1], "spacing_y": spacing[0]} if spacing else {})


def _description(origin: Origin) -> str:
    if origin.shows_patients:
        text = (
            f"A real patient's scan with a synthetic nodule from {origin.model}. Share it only as the scan."
        )
    else:
        text = f"Synthetic ultrasound from {origin.model}. It is not a scan."
    return text if origin.copy_checked else f"{text} It is unchecked, and may copy a training image."
