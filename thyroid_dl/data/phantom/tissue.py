"""How strongly each point of a neck scatters and attenuates sound."""

from dataclasses import dataclass
from typing import NamedTuple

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


class _Textures(NamedTuple):
    patches: np.ndarray
    grain: np.ndarray
    fibres: np.ndarray
    sheets: np.ndarray


class _Canvas:
    """A medium in the making, painted with the signed distances of one organ after another."""

    def __init__(self, shape: tuple[int, ...], pixel_mm: float) -> None:
        self.pixel_mm = pixel_mm
        self.edge_mm = max(pixel_mm, 0.4)
        self.depth_mm = np.arange(shape[0], dtype=np.float32)[:, None] * pixel_mm
        self.echo_db = np.zeros(shape, np.float32)
        self.loss_db_per_mm = np.full(shape, SOFT_TISSUE_LOSS, np.float32)

    def fill(
        self, distance: np.ndarray, echo_db: np.ndarray, loss: float | None = None, opacity: float = 1.0
    ) -> None:
        inside = np.clip(0.5 - distance / self.edge_mm, 0, opacity)
        self.echo_db += inside * (echo_db - self.echo_db)
        if loss is not None:
            self.loss_db_per_mm += inside * (loss - self.loss_db_per_mm)

    def reflect(self, distance: np.ndarray, echo_db: np.ndarray, glancing_db: float = 0.0) -> None:
        """A smooth surface is bright where it faces the probe, and gains `glancing_db` where edge-on."""
        facing = np.minimum(np.square(np.gradient(distance, self.pixel_mm, axis=0)), 1)
        sheet = np.maximum(1 - np.square(distance / (1.1 * self.edge_mm)), 0)
        self.echo_db += sheet * (facing * np.maximum(echo_db - self.echo_db, 0) + (1 - facing) * glancing_db)


class Tissues:
    """One subject's echogenicities and textures. They are fixed in space, so all views agree."""

    def __init__(self, neck: Neck) -> None:
        self.neck = neck
        rng = np.random.default_rng([neck.seed, 1])
        self.gland_db = rng.uniform(-2, 3)
        self.gland_mottle_db = rng.uniform(0.7, 1.8)
        self.muscle_db = rng.uniform(-17, -9)
        self.fat_db = rng.uniform(-12, -5)
        self.connective_db = rng.uniform(-5, -1)
        white = rng.standard_normal((128, 128), np.float32)
        noise = cv2.GaussianBlur(np.tile(white, (3, 3)), (0, 0), 1.5)[128:256, 128:256]
        self._noise = np.tile(noise / noise.std(), (6, 6))  # Lookups that need not wrap are faster.

    def medium(self, organs: Organs, pixel_mm: float) -> Medium:
        """Paint the organs of one plane, whose rows run along the beam, from the back to the front."""
        canvas = _Canvas(organs.x.shape, pixel_mm)
        textures = self._textures(organs)
        self._paint_soft_tissue(canvas, organs, textures)
        self._paint_deep_organs(canvas, organs, textures)
        self._paint_gland(canvas, organs, textures)
        _paint_vessels(canvas, organs, textures)
        self._paint_trachea(canvas, organs, textures)
        return Medium(canvas.echo_db, canvas.loss_db_per_mm)

    def _paint_soft_tissue(self, canvas: _Canvas, organs: Organs, textures: _Textures) -> None:
        patches, grain, fibres, sheets = textures
        looseness = np.clip(np.minimum(organs.thyroid, organs.carotid) - 2, 0, 8)
        canvas.echo_db += self.connective_db + 3.8 * patches + 2.6 * fibres + 2 * grain - 0.5 * looseness
        strands = np.clip(fibres + 0.5 * grain + 0.4 * patches - 0.7, 0, 2)
        muscle = organs.muscle + 0.15 * patches
        canvas.fill(muscle, self.muscle_db + 2 * patches + 1.2 * sheets + 6.5 * strands)
        canvas.fill(organs.y - self.neck.fat_mm + 0.3, self.fat_db + 5.5 * sheets + 1.5 * fibres)
        canvas.reflect(muscle - 0.3, 4 + 4 * patches + 2 * grain, glancing_db=-9)
        canvas.fill(canvas.depth_mm - 1.3, 2 + 3 * sheets)

    def _paint_deep_organs(self, canvas: _Canvas, organs: Organs, textures: _Textures) -> None:
        x, y, z = organs.x, organs.y + 0.3 * textures.patches, organs.z
        radius, trachea_y = self.neck.trachea.radii[0], self.neck.trachea.centre[1]
        oesophagus = tube(0.8 * radius, trachea_y + radius + 1, 6, 4).distance(x, y, z)
        canvas.fill(oesophagus, -8 + 4 * np.cos(2.2 * oesophagus) + 3 * textures.grain)
        spine = tube(0, trachea_y + radius + 19, 27, 10).distance(x, y, z)
        canvas.fill(np.maximum(spine, -organs.muscle), -6 + 3 * textures.fibres, 2.5)
        canvas.reflect(spine, 4 + 4 * textures.patches)

    def _paint_gland(self, canvas: _Canvas, organs: Organs, textures: _Textures) -> None:
        patches, grain = textures.patches, textures.grain
        canvas.fill(organs.thyroid - 1.1, self.connective_db - 4 + 4 * patches + 2 * grain, opacity=0.6)
        canvas.reflect(organs.thyroid - 0.4, 6 + 3 * patches + 1.5 * grain)
        canvas.fill(organs.thyroid, self.gland_db + self.gland_mottle_db * 0.7 * (patches + grain), 0.7)
        for nodule, distance in zip(self.neck.nodules, organs.nodules, strict=True):
            if distance.min() < canvas.edge_mm:
                echo_db = self.gland_db + _nodule_echo(nodule, distance, patches, grain)
                canvas.fill(distance, echo_db, 0.1 if nodule.kind == "cystic" else 0.6)

    def _paint_trachea(self, canvas: _Canvas, organs: Organs, textures: _Textures) -> None:
        """Cartilage rings are dark. The air behind them reflects all, and its echo repeats."""
        radius, trachea_y = self.neck.trachea.radii[0], self.neck.trachea.centre[1]
        canvas.fill(organs.trachea, -8 + 4 * np.sin(organs.z * 1.4) + 2 * textures.grain, 1.5)
        air = organs.trachea + 1.6
        behind_wall = organs.y - trachea_y + np.sqrt(np.maximum(radius**2 - np.square(organs.x), 0))
        ringing = 3.5 * np.cos(behind_wall * 2.2) - 0.4 * behind_wall
        canvas.fill(air, ringing - 3 + 2 * textures.fibres + 2.5 * textures.patches, 1.9)
        canvas.reflect(air, np.where(organs.y < trachea_y, 11 + 2 * textures.patches, -40))

    def _textures(self, organs: Organs) -> _Textures:
        x, y, z = organs.x, organs.y, organs.z
        patches = self._texture(x / 4, y / 2.5, z / 6)
        draped = y + 4 * np.exp(-np.maximum(np.minimum(organs.thyroid, organs.carotid), 0) / 6) + patches / 5
        return _Textures(
            patches,
            grain=self._texture(x / 1.1 + 9, y / 0.7, z / 1.5),
            fibres=self._texture(x / 2.6, draped / 0.45, z / 14),
            sheets=self._texture(x / 8 + 20, draped / 0.5, z / 10),
        )

    def _texture(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Smooth noise of unit variance with features about one unit across."""
        first, second = (
            cv2.remap(self._noise, 3 * u + 256, 3 * v + 384, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
            for u, v in ((x + z, y + 0.3 * z), (x - z + 17, 11 - y + 0.6 * z))
        )
        return (first + second) * 0.71


def _paint_vessels(canvas: _Canvas, organs: Organs, textures: _Textures) -> None:
    """Blood hardly scatters or attenuates. The beam runs far through the side walls, which cast shadows."""
    for vessel, wall_mm in ((organs.jugular, 0.3), (organs.carotid, 0.7)):
        canvas.fill(vessel - wall_mm, -4 + 3 * textures.patches + 2 * textures.grain, 1.6)
        canvas.reflect(vessel - wall_mm / 2, 8 + 2 * textures.patches)
        canvas.fill(vessel, -27 + 2 * textures.sheets, 0.0)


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
