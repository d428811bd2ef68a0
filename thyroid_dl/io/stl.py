"""Surfaces as binary STL."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from thyroid_dl.core.scan import Scan
from thyroid_dl.core.surface import surface_mm
from thyroid_dl.io.files import write_bytes

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
# 3D Slicer reads the coordinate system from these words.
_HEADER = b"thyroid-dl surface in millimetres. SPACE=LPS".ljust(80)


def write_surfaces(folder: Path, regions: Mapping[str, np.ndarray], scan: Scan) -> None:
    """A file for each label that is present in a volume."""
    for name, region in regions.items():
        if region.any():
            file_name = re.sub(r"[^\w -]", "_", name)  # A run from someone else chooses its labels' names.
            write_stl(folder / f"{file_name}.stl", surface_mm(region, scan))


def write_stl(path: Path, triangles_mm: np.ndarray) -> None:
    """Save `(triangles, 3, 3)` corners."""
    first, second, third = np.moveaxis(triangles_mm, 1, 0)
    normals = np.cross(second - first, third - first)
    facets = np.zeros(len(triangles_mm), _FACET)
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    facets["corners"] = triangles_mm
    write_bytes(path, _HEADER + len(facets).to_bytes(4, "little") + facets.tobytes())
