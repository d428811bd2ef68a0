"""A DICOM image as a `Scan`."""

import hashlib
import math
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from thyroid_dl.core.colour_flow import shows_colour_flow
from thyroid_dl.core.scan import Loop, Scan
from thyroid_dl.errors import InputError
from thyroid_dl.io.dicom.frames import Stack, patient_position, pixel_spacing
from thyroid_dl.io.dicom.pixels import check_pixel_data, decode_frames, stream_frames
from thyroid_dl.io.dicom.tags import frame_count, kind_of, numbers, open_dicom
from thyroid_dl.io.dicom.ultrasound_regions import has_flow_region, with_regions
from thyroid_dl.io.grids import Grid, is_placeholder
from thyroid_dl.io.images import to_unit_range
from thyroid_dl.io.itk import luminance, read_header
from thyroid_dl.io.volumes import volume_scan

_FRAMES_CHECKED_FOR_COLOUR = 8


def read_dicom(path: Path) -> Scan:
    with open_dicom(path) as tags:
        if kind := kind_of(tags):
            raise InputError(f"{path} is a {kind}, not a scan. Give the study's images.")
        frames, stack = _b_mode_frames(path, tags)
        grey = _grey(frames, tags)
        scan = _calibrated(Scan(grey[0]) if len(grey) == 1 else Scan(grey, kind="cine"), tags)
        tissue = scan.tissue
        if grid := _volume_grid(path, tags, stack, scan.spacing_mm):
            scan = volume_scan(grey, grid, may_turn=tissue is None)
        colour_flow = _has_colour_flow(frames, tags, tissue)
        return replace(scan, tissue=tissue, patient_digest=_patient_digest(tags), colour_flow=colour_flow)


def stream_dicom(path: Path) -> Loop | None:
    """None unless it is a loop of 8-bit frames in order. Deeper ones take their scale from all frames."""
    with open_dicom(path) as tags:
        if kind_of(tags):
            return None
        count, height, width = check_pixel_data(path, tags, held=False)
        stack = Stack.of(path, tags)
        is_rescaled = numbers([tags.get("RescaleSlope", 1), tags.get("RescaleIntercept", 0)]) != (1, 0)
        is_8_bit = tags.get("BitsAllocated") == 8 and not tags.get("PixelRepresentation") and not is_rescaled
        is_palette = tags.get("PhotometricInterpretation") == "PALETTE COLOR"
        if stack.step_mm or stack.frames != list(range(count)) or is_palette or not is_8_bit:
            return None
        header = _calibrated(Scan(np.empty((0, height, width)), kind="cine"), tags)
        return Loop(header, _frames(path, header.tissue), count)


def _frames(path: Path, tissue: np.ndarray | None) -> Generator[Scan, None, None]:
    with open_dicom(path) as tags:
        step = math.ceil(frame_count(tags) / _FRAMES_CHECKED_FOR_COLOUR)
        for index, frame in enumerate(stream_frames(path, tags)):
            colour_flow = index % step == 0 and _has_colour_flow(frame[None], tags, tissue)
            yield Scan(_grey(frame[None], tags)[0], colour_flow=colour_flow)


def dicom_rate(path: Path) -> float | None:
    """Frames a second."""
    with open_dicom(path) as tags:
        times_ms = numbers(tags.get("FrameTime")) or numbers(tags.get("FrameTimeVector"))[1:]
        rates = numbers(tags.get("CineRate")) or numbers(tags.get("RecommendedDisplayFrameRate"))
    if sum(times_ms) > 0:
        return 1000 * len(times_ms) / sum(times_ms)
    return rates[0] if rates else None


def _calibrated(scan: Scan, tags: Dataset) -> Scan:
    scan, stated = with_regions(scan, tags), pixel_spacing(tags)
    if stated and not is_placeholder(stated):
        return replace(scan, spacing_mm=stated, no_spacing_reason=None)
    return scan


def read_dicom_values(path: Path) -> tuple[np.ndarray, Grid]:
    """The stored values `(frames, height, width, channels)` of an image that serves as a mask."""
    with open_dicom(path) as tags:
        if kind := kind_of(tags):
            raise InputError(f"{path} is a {kind}, not a mask. Export the mask as DICOM SEG or NRRD.")
        frames, stack = _b_mode_frames(path, tags)
        return frames, _volume_grid(path, tags, stack, None) or Grid.unplaced(frames.shape[2::-1])


def _b_mode_frames(path: Path, tags: Dataset) -> tuple[np.ndarray, Stack]:
    frames = decode_frames(path, tags)
    stack = Stack.of(path, tags)
    is_all = stack.frames == list(range(frame_count(tags)))
    return frames if is_all else frames[stack.frames], stack


def _grey(frames: np.ndarray, tags: Dataset) -> np.ndarray:
    """`(frames, height, width)` in [0, 1], as a viewer shows them."""
    if frames.shape[-1] > 1:
        return to_unit_range(luminance(frames))
    pixels = frames[..., 0]
    centre, width = numbers(tags.get("WindowCenter")), numbers(tags.get("WindowWidth"))
    if not centre or not width or width[0] <= 1:
        return to_unit_range(pixels)
    middle = centre[0] - 0.5
    if tags.get("PhotometricInterpretation") == "MONOCHROME1":
        middle = 2 ** int(tags.BitsStored) - 1 - middle
    return ((pixels.astype(np.float32) - middle) / (width[0] - 1) + 0.5).clip(0, 1)


def _volume_grid(path: Path, tags: Dataset, stack: Stack, in_plane: tuple[float, ...] | None) -> Grid | None:
    """None unless the frames lie a true distance apart."""
    stated = pixel_spacing(tags)
    if not stated or not stack.step_mm or is_placeholder((*stated, stack.step_mm)):
        return None
    reader = read_header(path).reader  # Viewers place the volume as ITK does.
    first = patient_position(tags, stack.frames[0]) if stack.frames[0] else ()
    return Grid(
        size=(int(tags.Columns), int(tags.Rows), len(stack.frames)),
        spacing=np.array([*(in_plane or stated)[::-1], stack.step_mm]),
        origin=np.array(first or reader.GetOrigin()),
        direction=np.reshape(reader.GetDirection(), (3, 3)),
        measured=np.ones(3, bool),
        unit_mm=np.ones(3),
    )


def _has_colour_flow(frames: np.ndarray, tags: Dataset, tissue: np.ndarray | None) -> bool:
    if frames.shape[-1] != 3:
        return False
    checked = frames[:: math.ceil(len(frames) / _FRAMES_CHECKED_FOR_COLOUR)]
    if frames.dtype != np.uint8:
        checked = (to_unit_range(checked) * 255).astype(np.uint8)
    return has_flow_region(tags) or any(shows_colour_flow(frame, tissue) for frame in checked)


def _patient_digest(tags: Dataset) -> str | None:
    """Tells whether two files are of one patient, without holding the ID itself."""
    patient = str(tags.get("PatientID") or "").strip()
    return hashlib.sha256(patient.encode(errors="replace")).hexdigest() if patient else None
