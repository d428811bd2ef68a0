"""Areas, diameters and volumes of the objects in a mask."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.field_of_view import field_or_whole
from thyroid_dl.core.labels import THYROID, Labels
from thyroid_dl.core.objects import Object
from thyroid_dl.core.regions import windowed_components
from thyroid_dl.core.scan import Scan
from thyroid_dl.evaluation.measurement.lobes import Part, split_lobes

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Window = tuple[slice, ...]

# Brunn (1981) fitted his factor to thyroid lobes; anything else gets the geometric one.
LOBE_FACTOR = ("Brunn", 0.479)
GEOMETRIC_FACTOR = ("pi/6", math.pi / 6)
DIAMETER_NAMES = ("diameter", "perpendicular", "third_diameter")
FIRST_COLUMNS = ("case", "label", "object", "area_px")
_COUNTS = ("frame", "track", "voxels", "first_slice", "last_slice")


@dataclass(frozen=True)
class Measured:
    """An object's row, and where its calipers end: `(diameters, 2, axes)` in pixels, with x first."""

    row: Row
    calipers: np.ndarray

    @property
    def box(self) -> Box:
        return Box(
            self.row["label"], *(self.row[f"box_{side}"] for side in ("left", "top", "right", "bottom"))
        )


def measure(scan: Scan, label_map: np.ndarray, labels: Labels, gland: str | None = THYROID) -> list[Row]:
    """A row for each lobe, nodule or other object, largest first. What is not known is left out.

    Cine loops and tracked sweeps are measured frame by frame, since their frames are no even distance apart.
    The label named by `gland` is cut into lobes.

    Example:
        >>> label_map = np.pad(np.ones((10, 20), np.uint8), 5)
        >>> measure(Scan(np.zeros((20, 30)), (0.5, 0.5)), label_map, Labels({"nodule": 1}))[0]["area_mm2"]
        50.0
    """
    if scan.kind not in ("cine", "sweep"):
        return [one.row for one in measure_objects(scan, label_map, labels, gland)]
    return [
        {"frame": index, **one.row}
        for index, frame_map in enumerate(label_map)
        for one in measure_objects(scan.frame(index), frame_map, labels, gland)
    ]


def measure_objects(
    scan: Scan,
    label_map: np.ndarray,
    labels: Labels,
    gland: str | None = THYROID,
    objects: Sequence[Object] = (),
) -> list[Measured]:
    """As `measure`, for an image or a volume. The `objects` of a prediction give each row its confidence."""
    if not label_map.any():
        return []
    confidences = {_key(one.label, one.window): one.confidence for one in objects if one.kept}
    edge, spacing, measured = _edge_of_scan(scan), scan.spacing_mm or (1.0,) * label_map.ndim, []
    for name in labels.names:
        found = [
            (window, part)
            for window, whole in windowed_components(labels.region(label_map, name))
            for part in (split_lobes(whole, edge[window], spacing) if name == gland else [Part(whole, whole)])
        ]
        found.sort(key=lambda item: -item[1].region.sum())
        for number, (window, part) in enumerate(found, start=1):
            lengths, ends = calipers(part.body, spacing)
            sizes = _sizes(part, lengths, scan.spacing_mm, LOBE_FACTOR if name == gland else GEOMETRIC_FACTOR)
            row = {
                "label": name,
                "object": number,
                **sizes,
                "truncated": bool(edge[window][part.region].any()),
            }
            if confidences:
                row["confidence"] = confidences[_key(name, window)]
            corner = [side.start for side in window]
            measured.append(Measured(row | _box(part.region, corner), (ends + corner)[..., ::-1]))
    return measured


def _key(label: str, window: Window) -> tuple[Any, ...]:
    return label, *((side.start, side.stop) for side in window)


def _box(region: np.ndarray, corner: Sequence[int]) -> Row:
    (window,) = ndimage.find_objects(region.view(np.uint8))
    *slices, (top, bottom), (left, right) = (
        (start + side.start, start + side.stop) for start, side in zip(corner, window, strict=True)
    )
    box = {"box_left": left, "box_top": top, "box_right": right, "box_bottom": bottom}
    return box | ({"first_slice": slices[0][0], "last_slice": slices[0][1] - 1} if slices else {})


def diameter_of(row: Row) -> float:
    """In the unit that the row has."""
    return row["diameter_mm"] if "diameter_mm" in row else row["diameter_px"]


def measurement_table(rows: list[Row], in_every_row: Row) -> pd.DataFrame:
    """measurements.csv, whose first columns are there even when nothing was found."""
    import pandas as pd

    table = pd.DataFrame(rows)
    table = table.reindex(columns=list(dict.fromkeys([*FIRST_COLUMNS, *table.columns])))
    return table.astype({name: "Int64" for name in _COUNTS if name in table}).round(6).assign(**in_every_row)


def volume_ml(region: np.ndarray, spacing_mm: tuple[float, ...]) -> float:
    return int(np.count_nonzero(region)) * math.prod(spacing_mm) / 1000


def calipers(region: np.ndarray, spacing: tuple[float, ...]) -> tuple[list[float], np.ndarray]:
    """The largest caliper diameter, the largest at right angles to it, and in 3D the one across both.

    Also the ends of each as `(diameters, 2, axes)`, in the region's own indices.
    """
    surface = np.argwhere(region & ~_eroded(region))
    half_steps = np.vstack([np.eye(region.ndim), -np.eye(region.ndim)]) / 2
    points = in_space = (surface[:, None] + half_steps).reshape(-1, region.ndim) * spacing
    axes, lengths, ends = np.eye(region.ndim), [], []
    while True:
        if points.shape[1] > 1:
            hull = ConvexHull(points).vertices
            points, in_space = points[hull], in_space[hull]
        blocks = np.array_split(points, 1 + len(points) // 500)  # All pairs at once can take gigabytes.
        first = np.concatenate([cdist(block, points).max(axis=1) for block in blocks]).argmax()
        second = np.linalg.norm(points - points[first], axis=1).argmax()
        chord = points[second] - points[first]
        lengths.append(float(np.linalg.norm(chord)))
        # A width's two tangents seldom touch opposite each other, so its caliper lies midway between them.
        ends.append((in_space[first] + in_space[second]) / 2 + np.outer([-0.5, 0.5], chord @ axes))
        if points.shape[1] == 1:
            return lengths, np.array(ends) / spacing
        across = np.linalg.svd([chord])[2][1:]
        points, axes = points @ across.T, across @ axes


def _eroded(region: np.ndarray) -> np.ndarray:
    if region.ndim == 3:
        return ndimage.binary_erosion(region)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return cv2.erode(region.astype(np.uint8), cross, borderType=cv2.BORDER_CONSTANT, borderValue=0).view(bool)


def _sizes(
    part: Part, lengths: list[float], spacing_mm: tuple[float, ...] | None, factor: tuple[str, float]
) -> Row:
    """In a volume, the area is that of the object's largest slice."""
    region = part.region
    sizes: Row = {"area_px": int(region.sum(axis=(-2, -1)).max())}
    if region.ndim == 3:
        sizes["voxels"] = int(region.sum())
    unit = "mm" if spacing_mm else "px"
    if spacing_mm:
        sizes["area_mm2"] = sizes["area_px"] * math.prod(spacing_mm[-2:])
    sizes |= {f"{name}_{unit}": length for name, length in zip(DIAMETER_NAMES, lengths, strict=False)}
    if spacing_mm and region.ndim == 3:
        factor_name, factor_value = factor
        sizes |= {
            "volume_ml": volume_ml(region, spacing_mm),
            "ellipsoid_ml": factor_value * math.prod(lengths) / 1000,
            "ellipsoid_factor": factor_value,
            "ellipsoid_factor_name": factor_name,
        }
    return sizes


def _edge_of_scan(scan: Scan) -> np.ndarray:
    """The outermost pixels of the field of view, and all beyond them."""
    scanned = field_or_whole(scan)
    if scan.covered is not None:
        scanned = scanned & scan.covered
    return ~_eroded(scanned)
