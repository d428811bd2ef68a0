"""The one way in for scans, and out for masks, whatever their file format.

SimpleITK and pydicom are loaded with the first file that needs them.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.errors import InputError
from thyroid_dl.io import dicom
from thyroid_dl.io.file_types import is_dicom, is_volume
from thyroid_dl.io.files import file_for_case, is_locked_folder, require_file
from thyroid_dl.io.images import is_image, read_image
from thyroid_dl.io.masks import write_image_mask
from thyroid_dl.io.video import is_video, read_video

_SLICER_SEGMENTATION = "3D Slicer segmentation"


def is_scan(path: Path) -> bool:
    """Whether `read_scan` should be tried. A damaged scan counts, so that it is reported."""
    return (_has_scan_format(path) or is_video(path) or is_locked_folder(path)) and not passed_over_as(path)


def is_mask(path: Path) -> bool:
    return _has_scan_format(path) and (
        not (kind := passed_over_as(path)) or kind in (_SLICER_SEGMENTATION, dicom.SEGMENTATION)
    )


def passed_over_as(path: Path) -> str | None:
    """What a file is that has a scan's format but is no scan, such as "DICOM report"."""
    if path.name.lower().endswith(".seg.nrrd"):
        return _SLICER_SEGMENTATION
    if is_image(path) or is_volume(path) or is_video(path) or not is_dicom(path):
        return None
    return dicom.non_image_kind(path)


def _has_scan_format(path: Path) -> bool:
    return is_image(path) or is_volume(path) or is_dicom(path)


def read_scan(path: Path) -> Scan:
    """Any scan file. Whatever is wrong with it raises an `InputError` that names it."""
    require_file(path)
    try:
        if is_volume(path):
            return _read_with_itk(path)
        if is_video(path):
            return read_video(path)
        return dicom.read_dicom(path) if is_dicom(path) else read_image(path)
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        raise InputError(f"{path} is too large for memory. Shorten it, crop it or scale it down.") from None


def _read_with_itk(path: Path) -> Scan:
    from thyroid_dl.io.itk import read_header
    from thyroid_dl.io.sweeps import TrackedSequence, is_sequence
    from thyroid_dl.io.volumes import read_volume

    header = read_header(path)
    return TrackedSequence.of(header).scan() if is_sequence(header) else read_volume(header)


def with_spacing(scan: Scan, spacing_mm: tuple[float, ...] | None, path: Path) -> Scan:
    """The scan with the in-plane spacing `(y, x)` that the user gave, if any."""
    if spacing_mm is None:
        return scan
    if scan.kind in ("picture", "cine") or scan.spacing_mm is None:
        return replace(scan, spacing_mm=spacing_mm, no_spacing_reason=None)
    if not np.allclose(scan.spacing_mm[-2:], spacing_mm, rtol=0.01):
        y, x = scan.spacing_mm[-2:]
        raise InputError(
            f"{path} is a {scan.kind} whose header gives pixels of {x:.4g}×{y:.4g} mm. With another spacing "
            "its mask would not lie over it. Leave the spacing out, or mend the header."
        )
    return scan


def mask_suffix(scan: Scan) -> str:
    return ".png" if scan.kind == "picture" else ".nii.gz"


def write_mask(
    folder: Path, case: str, label_map: np.ndarray, scan: Scan, labels: Labels | None = None
) -> Path:
    """Write a case's mask under its name, in the format that suits its scan."""
    path = file_for_case(folder, case, mask_suffix(scan))
    if scan.kind == "picture":
        write_image_mask(path, label_map, labels=labels)
    else:
        from thyroid_dl.io.volumes import write_volume

        write_volume(path, label_map.astype(np.uint8), scan)
    return path
