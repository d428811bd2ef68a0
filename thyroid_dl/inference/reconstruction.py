"""From tracked sweeps to their volumes, masks and measurements."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.core.between_frames import WIDEST_GAP_MM
from thyroid_dl.core.compounding import Compounding, compound, compound_probabilities
from thyroid_dl.core.labels import THYROID, Labels
from thyroid_dl.core.scan import Scan, size_text
from thyroid_dl.core.track import DEFAULT_SPACING_MM, Clip, Track
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.measurement.measurements import measure, measurement_table
from thyroid_dl.evaluation.measurement.sides import gland_label, subject_volumes
from thyroid_dl.inference.loaded_model import LoadedModel
from thyroid_dl.io.calibration import Calibration, read_calibration
from thyroid_dl.io.files import stem_below, write_json
from thyroid_dl.io.images import to_unit_range
from thyroid_dl.io.stl import write_surfaces
from thyroid_dl.io.sweep_table import TABLE_SUFFIXES, ListedSweep, read_sweep_table
from thyroid_dl.io.sweeps import TrackedSequence, open_sequence, pixel_spacing
from thyroid_dl.io.tables import write_table
from thyroid_dl.io.volumes import write_volume
from thyroid_dl.models.segmentation.base import BaseSegmenter
from thyroid_dl.parallel import map_in_order
from thyroid_dl.reports.overlays import overlay
from thyroid_dl.reports.page import image_uri
from thyroid_dl.reports.volumes import VolumeSection, describe_subjects, describe_volumes, write_volume_report
from thyroid_dl.result import Result

_METHOD_KEYS = ("interpolation", "compounding", "fill_holes")


@dataclass(frozen=True)
class Reconstruction:
    """A sweep whose header and settings have been checked, but whose pixels have not been read."""

    listed: ListedSweep
    sequence: TrackedSequence
    reference: str
    track: Track
    method: Compounding

    @classmethod
    def plan(cls, listed: ListedSweep, config: dict[str, Any]) -> Reconstruction:
        sequence = open_sequence(listed.path)
        calibration_file = listed.calibration or config["calibration"]
        calibration = read_calibration(Path(calibration_file)) if calibration_file else Calibration()
        given = {key: config[key] for key in ("spacing", "clip", *_METHOD_KEYS) if config[key] is not None}
        settings = calibration.settings | given
        method = Compounding(**{key: settings[key] for key in _METHOD_KEYS if key in settings})
        spacing, clip = _spacing(settings.get("spacing", DEFAULT_SPACING_MM)), _clip(settings.get("clip"))
        track = Track.around(sequence.poses(calibration), sequence.shape[1:], spacing, clip, listed.path)
        return cls(listed, sequence, sequence.reference(calibration), track, method)

    def write(self, output: Path, model: BaseSegmenter | None, stl: bool) -> VolumeSection:
        folder = output / self.listed.case if self.listed.side else output
        frames = self.sequence.frames()
        volume = compound(frames, self.track, self.method)
        if model is None:
            write_volume(folder / "volume.nii.gz", volume.pixels, volume)
            return VolumeSection(self.listed.case, image_uri(overlay(volume, Labels({}), {})), self._facts())
        labels = model.labels
        swept, label_map = segment_sweep(model, frames, self.track)
        if not swept.pixels.any():
            raise InputError(
                f"{self.listed.path} sweeps no space: its frames lie in one plane, or more than "
                f"{WIDEST_GAP_MM:g} mm apart. Check the tracking, and that it is in millimetres."
            )
        regions = labels.regions(label_map)
        gland = gland_label(labels) if self.listed.side else THYROID
        rows = measure(replace(volume, covered=swept.covered), label_map, labels, gland)
        image = image_uri(overlay(volume, labels, regions))
        write_volume(folder / "volume.nii.gz", volume.pixels, volume)
        write_volume(folder / "mask.nii.gz", label_map, volume)
        if stl:
            write_surfaces(folder / "surfaces", regions, volume)
        return VolumeSection(self.listed.case, image, self._facts() + describe_volumes(rows), rows)

    @property
    def record(self) -> dict[str, Any]:
        """What was done, for reconstruction.json."""
        frames, valid = len(self.track.poses), self.track.valid
        return {
            "frames": frames,
            "frames_used": len(valid),
            "frames_skipped": frames - len(valid),
            "skipped": np.setdiff1d(np.arange(frames), valid).tolist(),
            "largest_step_mm": float(self.track.steps_mm.max()),
            "reference": self.reference,
            "spacing_mm": self.track.spacing_mm.tolist(),
            **{key: getattr(self.method, key) for key in _METHOD_KEYS},
        }

    def _facts(self) -> list[str]:
        record, track, method = self.record, self.track, self.method
        pixel = "×".join(f"{size:.3g}" for size in reversed(pixel_spacing(track.poses) or ()))
        voxel = "×".join(f"{size:g}" for size in track.spacing_mm)
        facts = [
            "Used {frames_used} of {frames} frames, and skipped {frames_skipped} as invalid.".format(
                **record
            ),
            f"Pixels are {pixel} mm, and frames up to {record['largest_step_mm']:.1f} mm apart.",
            f"{size_text(track.shape)} voxels of {voxel} mm in the "
            f"{self.reference} frame: {method.interpolation}, {method.compounding}, "
            f"holes {'filled' if method.fill_holes else 'not filled'}.",
        ]
        if record["largest_step_mm"] > WIDEST_GAP_MM:
            facts.append(f"Gaps wider than {WIDEST_GAP_MM:g} mm are left empty, so tissue may be missing.")
        return facts


def list_sweeps(given: str | None) -> list[ListedSweep]:
    if given is None or Path(given).is_dir():
        raise InputError(
            "Give input=FILE: a tracked sweep, or a CSV with the columns sweep, subject and side."
        )
    path = Path(given)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_sweep_table(path)
    return [ListedSweep(stem_below(path, path.parent), path)]


def segment_sweep(model: BaseSegmenter, frames: np.ndarray, track: Track) -> tuple[Scan, np.ndarray]:
    """The swept space and its label map. A 2D method holds a few frames' probabilities at a time."""
    spacing_mm = pixel_spacing(track.poses)
    probabilities: Iterable[np.ndarray]
    if not model.uses_depth:
        probabilities = map_in_order(
            lambda index: _confident(model, Scan(to_unit_range(frames[index]), spacing_mm)),
            list(track.valid),
            "Segmenting",
            None if model.is_parallel else 1,
        )
    else:
        sweep = Scan(to_unit_range(frames[track.valid]), spacing_mm, "sweep", poses=track.poses[track.valid])
        probabilities = _confident(model, sweep).swapaxes(0, 1)
    return compound_probabilities(probabilities, track, model.labels)


def _confident(model: BaseSegmenter, scan: Scan) -> np.ndarray:
    """Its probabilities, without the findings that it would drop from each frame."""
    probabilities = model.segment(scan)
    for one in model.objects_in(probabilities, scan).objects if model.min_confidence else ():
        if not one.kept:
            probabilities[model.labels.names.index(one.label)][one.window][one.region] = 0
    return probabilities


def write_results(
    output: Path,
    done: list[tuple[Reconstruction, VolumeSection]],
    failures: list[str],
    model: LoadedModel | None,
) -> Result:
    if not done:
        raise InputError("\n".join(failures))
    sections = {plan.listed: section for plan, section in done}
    labels, flags, warnings = (
        (model.segmenter.labels, model.flags, model.warnings) if model else (None, {}, [])
    )
    records = {plan.listed.case: plan.record | flags for plan, _ in done}
    write_json(output / "reconstruction.json", records)
    table, subjects = _write_tables(output, sections, labels, flags) if labels else (pd.DataFrame(), [])
    write_volume_report(
        output / "report.html", list(sections.values()), labels, warnings + failures, subjects
    )
    lines = ["\n  ".join([section.case, *section.facts]) for section in sections.values()]
    lines += [*describe_subjects(subjects), *warnings, f"Volumes and report.html: {output}"]
    return Result(output, "\n".join(lines), records, table, failures)


def _write_tables(
    output: Path, done: dict[ListedSweep, VolumeSection], labels: Labels, flags: dict[str, Any]
) -> tuple[pd.DataFrame, list[Any]]:
    """The measurements and, where a table named the sides and the model finds the gland, each subject's."""
    rows = []
    for sweep, section in done.items():
        whose = {"subject": sweep.subject, "side": sweep.side} if sweep.side else {}
        rows += [{"case": sweep.case, **whose, **row} for row in section.rows]
    table = measurement_table(rows, flags)
    write_table(output / "measurements.csv", table)
    gland = gland_label(labels)
    if gland is None or not any(sweep.side for sweep in done):
        return table, []
    subjects = subject_volumes([(sweep, section.rows) for sweep, section in done.items()], gland)
    subjects = subjects.assign(**flags)
    write_table(output / "subjects.csv", subjects)
    return table, subjects.to_dict("records")


def _spacing(given: Any) -> tuple[float, ...]:
    sizes = given if isinstance(given, list) else [given] * 3
    if len(sizes) != 3 or not all(type(size) in (int, float) and 1e-3 < size < 1000 for size in sizes):
        raise InputError(f"spacing is {given}. Give a voxel's size in mm, as spacing=0.5 or spacing=[X,Y,Z].")
    return tuple(sizes)


def _clip(given: Any) -> Clip | None:
    if given is None:
        return None
    if not (
        isinstance(given, list)
        and len(given) == 4
        and all(type(x) in (int, float) and 0 <= x < 1e9 for x in given)
    ):
        raise InputError(f"clip is {given}. Give clip=[left,top,width,height] in pixels.")
    left, top, width, height = map(round, given)
    return (left, top, left + width, top + height) if width or height else None
