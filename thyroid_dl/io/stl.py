"""Surfaces as binary STL."""

from pathlib import Path

import numpy as np

from thyroid_dl.io.files import atomic

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
# 3D Slicer reads the coordinate system from these words.
_HEADER = b"thyroid-dl surface in millimetres. SPACE=LPS".ljust(80)


def write_stl(path: Path, triangles_mm: np.ndarray) -> None:
    """Save `(triangles, 3, 3)` corners."""
    first, second, third = np.moveaxis(triangles_mm, 1, 0)
    normals = np.cross(second - first, third - first)
    facets = np.zeros(len(triangles_mm), _FACET)
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    facets["corners"] = triangles_mm
    with atomic(path) as partial:
        partial.write_bytes(_HEADER + len(facets).to_bytes(4, "little") + facets.tobytes())
