"""Masks in volume files and DICOM, brought onto their scan's grid."""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from thyroid_dl.core.scan import Scan, size_text
from thyroid_dl.errors import InputError
from thyroid_dl.io.dicom import SEGMENTATION, non_image_kind, read_dicom_values, read_segments
from thyroid_dl.io.file_types import is_volume
from thyroid_dl.io.grids import Grid, is_segmentation
from thyroid_dl.io.itk import Header, read_header
from thyroid_dl.io.masks import Paint, PaintedMask, from_values, smaller_on_top
from thyroid_dl.io.sweeps import flipped_axes, is_sequence
from thyroid_dl.io.volumes import as_stored

# What rounding in a header can add up to, at the far corner of a volume.
_ROUNDING_VOXELS = 0.25
_CROP_OFFSET = "Segmentation_ReferenceImageExtentOffset"
_DEFAULT_SEGMENT_NAME = re.compile(r"(Segment[_ ]\d+)?")


def read_volume_mask(path: Path, scan: Scan, scan_path: Path) -> PaintedMask:
    """The mask, aligned by its header and turned as its scan was on reading."""
    header = None
    if is_volume(path):
        header = read_header(path)
        grid = Grid.of(header)
        values = grid.read(header)
    elif non_image_kind(path) == SEGMENTATION:
        return _dicom_segments(path, scan, scan_path)
    else:
        values, grid = read_dicom_values(path)
    mask = _slicer_segments(values, header) if header and is_segmentation(header) else _labels(values, path)
    located = _Located(path, mask.indices, grid, header)
    if scan.kind == "volume":
        return replace(mask, indices=located.on_volume(scan, scan_path))
    # A mask that PLUS wrote says for itself which way up it is.
    says_which_way = header and "UltrasoundImageOrientation" in header.fields
    flips = flipped_axes(header) if header and says_which_way else scan.flipped_axes
    frames = np.ascontiguousarray(np.flip(located.on_frames(scan, scan_path), flips))
    return replace(mask, indices=frames[0] if scan.kind == "picture" and len(frames) == 1 else frames)


def _labels(values: np.ndarray, path: Path) -> PaintedMask:
    colours = values[..., :3]
    if values.dtype.kind == "c" or (values.shape[-1] > 1 and (colours != colours[..., :1]).any()):
        raise InputError(f"{path} has several values for each voxel. Save it as one volume of label numbers.")
    values = values[..., 0]
    if values.dtype.kind == "f" and np.allclose(values, np.rint(values), atol=1e-3):
        values = np.rint(values)  # Labels that were saved as scaled integers come back as 0.99999.
    return from_values(values, path)


def _slicer_segments(layers: np.ndarray, header: Header) -> PaintedMask:
    """The segments of a 3D Slicer .seg.nrrd, which are in several layers where they overlap."""
    fields = header.fields
    numbers = sorted({int(match[1]) for key in fields if (match := re.match(r"Segment(\d+)_", key))})
    segments = []
    for number in numbers:
        try:
            layer = layers[..., int(fields.get(f"Segment{number}_Layer", min(number, layers.shape[-1] - 1)))]
            value = int(fields.get(f"Segment{number}_LabelValue", 1))
        except (IndexError, ValueError):
            raise InputError(
                f"{header.path} gives segment {number} a layer or value that it lacks. Save it again."
            ) from None
        # Values restart in each layer, so there only its place in the list tells a segment apart.
        value_in_file = value if layers.shape[-1] == 1 else number + 1
        segments.append((value_in_file, fields.get(f"Segment{number}_Name", ""), layer == value))
    return _painted(segments, layers.shape[:-1])


def _dicom_segments(path: Path, scan: Scan, scan_path: Path) -> PaintedMask:
    segments = read_segments(path, scan, scan_path)
    mask = _painted(segments, segments[0][2].shape if segments else scan.shape)
    indices = np.flip(mask.indices, scan.flipped_axes)
    if scan.stored_orientation:
        stored = sitk.GetImageFromArray(indices)
        stored.CopyInformation(as_stored(np.zeros(scan.shape, np.uint8), scan))
        indices = sitk.GetArrayFromImage(sitk.DICOMOrient(stored, "LPS"))
    return replace(mask, indices=np.ascontiguousarray(indices).reshape(scan.shape))


def _painted(segments: list[tuple[int, str, np.ndarray]], shape: tuple[int, ...]) -> PaintedMask:
    """Of (value, name, region). A name that the tool made up says nothing, so the value counts."""
    regions = [
        (Paint(value) if _DEFAULT_SEGMENT_NAME.fullmatch(name) else Paint(value, name=name), region)
        for value, name, region in segments
    ]
    return smaller_on_top(regions, shape)


@dataclass(frozen=True, eq=False)
class _Located:
    """A mask's `(z, y, x)` indices, where its file says that they lie."""

    path: Path
    indices: np.ndarray
    grid: Grid
    header: Header | None

    def on_volume(self, scan: Scan, scan_path: Path) -> np.ndarray:
        target = replace(
            Grid.unplaced(scan.shape[::-1]),
            spacing=np.array(scan.spacing_mm)[::-1],
            origin=np.array(scan.origin_mm or (0, 0, 0)),
            direction=np.reshape(scan.direction or np.eye(3), (3, 3)),
        )
        aligned = self._aligned(target)
        if aligned is None and is_volume(scan_path):
            aligned = self._aligned(replace(target, unit_mm=Grid.of(read_header(scan_path)).unit_mm))
        if aligned is None:
            raise self._mismatch(target, scan_path)
        return aligned

    def on_frames(self, scan: Scan, scan_path: Path) -> np.ndarray:
        """`(frames, height, width)` as the scan is stored. Pixel for pixel, if no header can tell more."""
        scan_header = read_header(scan_path) if is_volume(scan_path) else None
        target = Grid.of(scan_header) if scan_header else Grid.unplaced((*scan.shape[::-1], 1)[:3])
        if self.header and (offset := self.header.fields.get(_CROP_OFFSET)):
            start = np.array(re.findall(r"-?\d+", offset)[::-1], int)
            if len(start) == 3 and (placed := _placed(self.indices, start, target.size[::-1])) is not None:
                return target.as_frames(placed)
        # Along time, or where the scan has no spacing, any that the mask gives is as good as another.
        along_target = np.abs(target.direction.T @ self.grid.direction) @ self.grid.spacing
        aligned = self._aligned(
            replace(target, spacing=np.where(target.measured, target.spacing, along_target))
        )
        if aligned is not None:
            return target.as_frames(aligned)
        if scan_header and self._contradicts(scan_header, target):
            raise self._mismatch(target, scan_path)
        return self.grid.as_frames(self.indices)

    def _contradicts(self, scan_header: Header, target: Grid) -> bool:
        """Whether both headers state a place, so that failing to align them is a fault."""
        if not self.header or is_sequence(scan_header):
            return False
        if (self.header.reader.GetDimension() == 2) != (scan_header.reader.GetDimension() == 2):
            return False
        has_place = self.grid.measured.any() or self.grid.origin.any()
        is_turned = not np.allclose(self.grid.direction, target.direction, atol=1e-3)
        return bool(has_place and (target.measured.any() or is_turned))

    def _aligned(self, target: Grid) -> np.ndarray | None:
        """The mask on the target; None unless flips, swaps and Slicer's crop are all that differ."""
        # Most tools ignore an NRRD's unit, and copy its bare numbers to the mask.
        in_target_unit = np.diag([*(target.unit_mm / self.grid.unit_mm), 1]) @ self.grid.affine
        corners = np.array(list(itertools.product(*((0, length - 1) for length in self.grid.size), [1]))).T
        for affine in (self.grid.affine, in_target_unit):
            to_target = np.linalg.solve(target.affine, affine)[:3]
            for axis in np.flatnonzero(np.equal(self.grid.size, 1)):  # A lone slice's thickness is arbitrary.
                to_target[:, axis] /= np.linalg.norm(to_target[:, axis])
            whole = np.rint(to_target).astype(int)
            turn, off_voxels = whole[:, :3], np.abs((to_target - whole) @ corners).max()
            if (turn @ turn.T == np.eye(3)).all() and off_voxels <= _ROUNDING_VOXELS:
                return self._turned(turn, (whole @ corners).min(axis=1)[::-1], target.size[::-1])
        return None

    def _turned(self, turn: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
        source_axes = np.abs(turn).argmax(axis=1)
        turned = np.flip(self.indices.T.transpose(source_axes), tuple(np.flatnonzero(turn.sum(axis=1) < 0))).T
        if turned.shape == shape and not start.any():
            return np.ascontiguousarray(turned)
        return _placed(turned, start, shape) if self.header and is_segmentation(self.header) else None

    def _mismatch(self, target: Grid, scan_path: Path) -> InputError:
        return InputError(
            f"{self.path} is not on the voxels of {scan_path}. Export the mask with the volume as its "
            f"reference.\n  mask:   {_geometry_text(self.grid)}\n  volume: {_geometry_text(target)}"
        )


def _placed(cropped: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """None if any of the mask would fall outside."""
    marked = np.argwhere(cropped) + start
    if (marked < 0).any() or (marked >= shape).any():
        return None
    placed = np.zeros(shape, np.uint8)
    placed[tuple(marked.T)] = cropped[cropped > 0]
    return placed


def _geometry_text(grid: Grid) -> str:
    parts = {"spacing": grid.spacing, "origin": grid.origin, "direction": grid.direction.ravel()}
    listed = (
        f"{name} ({', '.join(f'{value + 0:.6g}' for value in values)})" for name, values in parts.items()
    )
    return f"size {size_text(grid.size[::-1])}, {', '.join(listed)}"
