"""Solids as signed distances in millimetres: negative inside, exact in sign and close near the surface."""

from dataclasses import dataclass
from math import cos, pi, prod, sin

import numpy as np


@dataclass(frozen=True)
class Ellipsoid:
    """Turned by `angle` (radians) about z. With an infinite third radius it is a tube along z."""

    centre: tuple[float, float, float]
    radii: tuple[float, float, float]
    angle: float = 0.0

    def distance(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        x, y, z = x - self.centre[0], y - self.centre[1], z - self.centre[2]
        if self.angle:
            x, y = cos(self.angle) * x + sin(self.angle) * y, cos(self.angle) * y - sin(self.angle) * x
        a, b, c = self.radii
        x, y, z = np.square(x / a), np.square(y / b), np.square(z / c)
        level = np.sqrt(x + y + z + 1e-9)
        slope = np.sqrt(x / a**2 + y / b**2 + z / c**2 + 1e-9 / a**2) / level
        return (level - 1) / slope

    @property
    def volume_ml(self) -> float:
        return 4 / 3 * pi * prod(self.radii) / 1000


def tube(x: float, y: float, half_width: float, half_height: float, angle: float = 0.0) -> Ellipsoid:
    return Ellipsoid((x, y, 0.0), (half_width, half_height, float("inf")), angle)


def blend(first: np.ndarray, second: np.ndarray, fillet_mm: float) -> np.ndarray:
    """The union of two solids, with the crease between them filled."""
    overlap = np.maximum(fillet_mm - np.abs(first - second), 0)
    return np.minimum(first, second) - overlap * overlap / (4 * fillet_mm)


def carve(solid: np.ndarray, hollow: np.ndarray, fillet_mm: float) -> np.ndarray:
    """One solid without another, with the cut's edge rounded."""
    return -blend(-solid, hollow, fillet_mm)
