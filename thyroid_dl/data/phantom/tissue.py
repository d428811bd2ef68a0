"""How strongly each point of a neck scatters and attenuates sound."""

from dataclasses import dataclass

import cv2
import numpy as np

from thyroid_dl.data.phantom.anatomy import Neck, Nodule, Organs
from thyroid_dl.data.phantom.shapes import tube

SOFT_TISSUE_LOSS = 0.6
"""dB lost per millimetre of depth, there and back."""


@dataclass(frozen=True)
class Medium:
    """`(rows, columns)` maps of one plane: backscatter against a normal gland's, and attenuation."""

    echo_db: np.ndarray
    loss_db_per_mm: np.ndarray


class Tissues:
    """One subject's echogenicities and textures. They are fixed in space, so all views agree."""

    def __init__(self, neck: Neck) -> None:
        self.neck = neck
        rng = np.random.default_rng([neck.seed, 1])
        self.gland_db = rng.uniform(-3, 2)
        self.gland_mottle_db = rng.uniform(0.5, 1.6)
        self.muscle_db = rng.uniform(-16, -9)
        self.fat_db = rng.uniform(-10, -4)
        self.connective_db = rng.uniform(-4, 0)
        white = rng.standard_normal((128, 128), np.float32)
        noise = cv2.GaussianBlur(np.tile(white, (3, 3)), (0, 0), 1.5)[128:256, 128:256]
        self._noise = noise / noise.std()

    def medium(self, organs: Organs, pixel_mm: float) -> Medium:
        """Paint the organs of one plane, whose rows run along the beam, from the back to the front."""
        x, y, z = organs.x, organs.y, organs.z
        patches, grain = self._texture(x / 4, y / 2.5, z / 6), self._texture(x / 1.1 + 9, y / 0.7, z / 1.5)
        layers = y - 4 * np.exp(-np.maximum(np.minimum(organs.thyroid, organs.carotid), 0) / 6) + patches / 3
        fibres = self._texture(x / 2.6, layers / 0.42, z / 14)
        sheets = self._texture(x / 8 + 20, layers / 0.5, z / 10)
        echo = self.connective_db + 2.6 * patches + 2.4 * fibres + 1.5 * grain
        echo -= np.clip(np.minimum(organs.thyroid, organs.carotid) - 3, 0, 10) * 0.5
        loss = np.full_like(echo, SOFT_TISSUE_LOSS)
        edge_mm = max(pixel_mm, 0.35)

        def paint(distance: np.ndarray, echo_db: np.ndarray | float, loss_db: float | None = None) -> None:
            inside = np.clip(0.5 - distance / edge_mm, 0, 1)
            echo[:] += inside * (echo_db - echo)
            if loss_db is not None:
                loss[:] += inside * (loss_db - loss)

        def reflect(distance: np.ndarray, strength_db: np.ndarray | float) -> None:
            """A smooth surface sends an echo back only where it faces the probe."""
            facing = np.minimum(np.square(np.gradient(distance, pixel_mm, axis=0)), 1)
            sheet = np.maximum(1 - np.square(distance / (1.2 * edge_mm)), 0)
            echo[:] += sheet * facing * np.maximum(strength_db - echo, 0)

        strands = np.clip(fibres + 0.4 * patches - 0.6, 0, 2)
        paint(organs.muscle, self.muscle_db + 1.5 * patches + 1.2 * sheets + 6.5 * strands)
        paint(y - self.neck.fat_mm, self.fat_db + 4.5 * sheets + fibres)
        reflect(organs.muscle - 0.25, 4 + 3 * patches + grain)
        paint(_depth_mm(y, pixel_mm) - 1.3, 2 + 2.5 * sheets)

        radius, trachea_y = self.neck.trachea.radii[0], self.neck.trachea.centre[1]
        oesophagus = tube(0.8 * radius, trachea_y + radius + 1, 6, 4).distance(x, y, z)
        paint(np.maximum(oesophagus, 0.5 - organs.thyroid), -7 + 6 * np.cos(2.6 * oesophagus) + grain)
        spine = tube(0, trachea_y + radius + 19, 27, 10).distance(x, y + 0.6 * patches, z)
        paint(np.maximum(spine, -organs.muscle), -12, 3.0)
        reflect(spine, 6 + 3 * patches)

        paint(organs.thyroid, self.gland_db + self.gland_mottle_db * (0.7 * patches + 0.7 * grain), 0.7)
        for nodule, distance in zip(self.neck.nodules, organs.nodules, strict=True):
            if distance.min() < edge_mm:
                inner = self.gland_db + _nodule_echo(nodule, distance, patches, grain)
                paint(distance, inner, 0.1 if nodule.kind == "cystic" else 0.6)

        for vessel, wall_mm in ((organs.jugular, 0.3), (organs.carotid, 0.7)):
            paint(vessel - wall_mm, 1 + 2 * patches, 1.1)
            reflect(vessel - wall_mm / 2, 8)
            paint(vessel, -29 + 2 * sheets, 0.05)

        # Cartilage rings are dark. The air behind them reflects all, and its echo repeats as it rings down.
        air = organs.trachea + 1.6
        paint(organs.trachea, -11 + 5 * np.sin(z * 1.4) + grain, 1.6)
        paint(air, -7 + 4 * np.cos(air * 2.4) + 2 * fibres + 2 * patches, 2.1)
        reflect(np.where(y < trachea_y, air, 9), 11 + 2 * patches)
        return Medium(echo, loss)

    def _texture(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Smooth noise of unit variance with features about one unit across."""
        first, second = (
            cv2.remap(self._noise, 3 * u, 3 * v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
            for u, v in ((x + z, y + 0.3 * z), (x - z + 17, 11 - y + 0.6 * z))
        )
        return (first + second) * 0.71


def _depth_mm(plane: np.ndarray, pixel_mm: float) -> np.ndarray:
    return np.arange(len(plane), dtype=np.float32)[:, None] * pixel_mm


def _nodule_echo(nodule: Nodule, distance: np.ndarray, patches: np.ndarray, grain: np.ndarray) -> np.ndarray:
    echo = nodule.echo_db + 1.2 * patches + 1.5 * grain
    if nodule.kind == "mixed":
        echo -= 20 * np.clip(patches + 0.4 * grain - 0.2, 0, 1)
    if nodule.kind in ("isoechoic", "hyperechoic"):
        halo = np.clip(1.6 + distance / 0.6, 0, 1)
        echo += halo * (-11 - echo)
    if nodule.calcified:
        echo += 20 * np.clip(2 * (grain - 1.9), 0, 1)
    return echo
