"""The one way in and out for scans and masks, whatever their file format."""

from pathlib import Path

import numpy as np

from thyroid_dl.errors import InputError
from thyroid_dl.geometry.scan import Scan, size_text
from thyroid_dl.io.annotations import is_annotation, read_annotation
from thyroid_dl.io.dicom import is_dicom, read_dicom
from thyroid_dl.io.files import file_for_case
from thyroid_dl.io.itk import read_header
from thyroid_dl.io.masks import PaintedMask, read_picture_mask, write_picture_mask
from thyroid_dl.io.outlines import Outlines
from thyroid_dl.io.pictures import is_picture, read_picture
from thyroid_dl.io.sweeps import TrackedSequence, is_sequence
from thyroid_dl.io.video import is_video, read_video
from thyroid_dl.io.volume_masks import read_volume_mask
from thyroid_dl.io.volumes import is_volume, read_volume, write_volume


def is_scan(path: Path) -> bool:
    return is_video(path) or (is_mask(path) and not path.name.lower().endswith(".seg.nrrd"))


def is_mask(path: Path) -> bool:
    return is_picture(path) or is_volume(path) or is_dicom(path)


def read_scan(path: Path) -> Scan:
    if is_volume(path):
        header = read_header(path)
        return TrackedSequence.of(header).scan() if is_sequence(header) else read_volume(header)
    if is_video(path):
        return read_video(path)
    return read_dicom(path) if is_dicom(path) else read_picture(path)


def read_mask(source: Path | Outlines, scan: Scan, scan_path: Path) -> PaintedMask:
    """A mask on its scan's grid."""
    if isinstance(source, Outlines):
        mask = source.draw(scan.shape)
    elif is_annotation(source):
        mask = read_annotation(source, scan_path).draw(scan.shape)
    elif is_volume(source) or is_dicom(source):
        mask = read_volume_mask(source, scan, scan_path)
    else:
        mask = read_picture_mask(source)
    if mask.indices.shape != scan.shape:
        raise InputError(
            f"{source} is {size_text(mask.indices.shape)} but {scan_path} is {size_text(scan.shape)}. "
            "Export the mask at the image's size."
        )
    return mask


def mask_suffix(scan: Scan) -> str:
    return ".png" if scan.kind == "picture" else ".nii.gz"


def write_mask(folder: Path, case: str, label_map: np.ndarray, scan: Scan) -> Path:
    """Write a case's mask under its name, in the format that suits its scan."""
    path = file_for_case(folder, case, mask_suffix(scan))
    if scan.kind == "picture":
        write_picture_mask(path, label_map)
    else:
        write_volume(path, label_map.astype(np.uint8), scan)
    return path
