"""The neck's organs, in LPS millimetres.

x runs to the subject's left, y down from the skin and z towards the head. The origin is on the skin over the
middle of the gland.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal

import numpy as np

from thyroid_dl.data.phantom.shapes import Ellipsoid, blend, carve, tube

LABELS = {"thyroid": 1, "nodule": 2, "carotid": 3, "jugular": 4, "trachea": 5, "muscle": 6}

Side = Literal["right", "left"]
SIGNS: dict[Side, int] = {"right": -1, "left": 1}

GLAND_BOX_MM = ((-38.0, 38.0), (0.0, 44.0), (-34.0, 34.0))
"""The x, y and z limits that hold every subject's gland."""

# Echo against the gland's in dB, and how often each kind occurs.
NODULE_KINDS = {
    "hypoechoic": (-9.0, 0.45),
    "isoechoic": (-2.5, 0.15),
    "hyperechoic": (5.0, 0.12),
    "mixed": (-5.0, 0.15),
    "cystic": (-28.0, 0.13),
}


@dataclass(frozen=True)
class Nodule:
    side: Side
    shape: Ellipsoid
    kind: str
    echo_db: float
    calcified: bool

    @property
    def volume_ml(self) -> float:
        return self.shape.volume_ml


@dataclass(frozen=True)
class HalfNeck:
    """The paired organs of one side."""

    lobe: Ellipsoid
    carotid: Ellipsoid
    jugular: Ellipsoid
    sternocleidomastoid: Ellipsoid
    longus_colli: Ellipsoid


@dataclass(frozen=True)
class Organs:
    """Signed distances to each organ at some points, with the points' straightened coordinates."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    thyroid: np.ndarray
    nodules: list[np.ndarray]
    carotid: np.ndarray
    jugular: np.ndarray
    trachea: np.ndarray
    muscle: np.ndarray

    def labels(self) -> np.ndarray:
        label_map = np.zeros(self.x.shape, np.uint8)
        for name in ("muscle", "trachea", "jugular", "carotid", "thyroid"):
            label_map[getattr(self, name) < 0] = LABELS[name]
        for nodule in self.nodules:
            label_map[nodule < 0] = LABELS["nodule"]
        return label_map


class Neck:
    """One subject. Organs are simple solids in a straightened neck, which shears bend into shape.

    A shear keeps volume, so a nodule's volume is that of its ellipsoid.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed
        rng = np.random.default_rng([seed, 0])
        self.fat_mm = rng.uniform(2.5, 6.0)
        gland_front = self.fat_mm + rng.uniform(3.5, 6.0)
        isthmus_mm, radius = rng.uniform(2.5, 5.0), rng.uniform(7.0, 9.5)
        self.trachea = tube(0, gland_front + isthmus_mm + radius + 0.6, radius, radius)
        self.isthmus = Ellipsoid(
            (0, gland_front + 8, rng.uniform(-6, -1)), (radius + 7, 8, rng.uniform(10, 15))
        )
        build = rng.uniform(0.8, 1.15)
        self.halves = {side: self._draw_half(rng, sign, gland_front, build) for side, sign in SIGNS.items()}
        self._phases = rng.uniform(0, 2 * np.pi, 6).tolist()
        self._sag = rng.uniform(0.0005, 0.003)
        self._slope = rng.uniform(-0.08, 0.02)
        self.nodules: list[Nodule] = []
        for _ in range(rng.choice(4, p=[0.1, 0.35, 0.35, 0.2])):
            self._grow_nodule(rng)

    def labels(self, points_mm: np.ndarray) -> np.ndarray:
        """The values of `LABELS`, or 0, at `(..., 3)` points."""
        return self.organs(points_mm).labels()

    def organs(self, points_mm: np.ndarray) -> Organs:
        x, y, z = self._straighten(*np.moveaxis(np.asarray(points_mm, np.float32), -1, 0))
        trachea, carotid = self.trachea.distance(x, y, z), self._pair("carotid", x, y, z)
        thyroid = self._gland(x, y, z, trachea, carotid)
        jugular = carve(self._pair("jugular", x, y, z), np.minimum(carotid - 1.0, thyroid - 0.8), 1.0)
        viscera = reduce(np.minimum, [thyroid, trachea - 0.6, carotid - 0.8, jugular])
        muscle = carve(self._muscles(x, y, z, viscera), np.minimum(viscera - 0.7, y - self.fat_mm), 1.5)
        nodules = [nodule.shape.distance(x, y, z) for nodule in self.nodules]
        return Organs(x, y, z, thyroid, nodules, carotid, jugular, trachea, muscle)

    def centre_mm(self, shape: Ellipsoid) -> np.ndarray:
        """Where the centre of one of this neck's solids lies once the neck is bent."""
        x, y, z = shape.centre
        x = x - self._sideways(y, z)
        return np.array([x, y - self._downwards(x, z), z])

    @property
    def volume_ml(self) -> float:
        """The whole gland, with its nodules."""
        return sum(self.lobe_volumes_ml.values())

    @cached_property
    def lobe_volumes_ml(self) -> dict[Side, float]:
        """Each lobe with its nodules and its half of the isthmus, integrated to within 0.1%."""
        step = 0.5
        xs, ys, zs = (np.arange(low + step / 2, high, step, dtype=np.float32) for low, high in GLAND_BOX_MM)
        x, y = np.meshgrid(xs, ys)
        z = np.zeros_like(x)
        trachea, carotid = self.trachea.distance(x, y, z), self._pair("carotid", x, y, z)
        # Counting the share of each cell that is inside keeps the grid from beating against the tubes.
        filled = sum(np.clip(0.5 - self._gland(x, y, z + at, trachea, carotid) / step, 0, 1) for at in zs)
        return {side: float(np.sum(filled * (sign * x > 0))) * step**3 / 1000 for side, sign in SIGNS.items()}

    def _straighten(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, ...]:
        y = y + self._downwards(x, z)
        return x + self._sideways(y, z), y, z

    def _downwards(self, x: np.ndarray | float, z: np.ndarray | float) -> np.ndarray:
        a, b, c = self._phases[:3]
        ripple = 0.6 * np.sin(x / 6 + z / 13 + a) + 0.25 * np.sin(x / 2.7 - z / 5 + b)
        return ripple + 0.5 * np.sin(z / 8 + c) - self._sag * 900 * np.tanh(x / 30) ** 2 + self._slope * z

    def _sideways(self, y: np.ndarray | float, z: np.ndarray | float) -> np.ndarray:
        a, b, c = self._phases[3:]
        return 0.7 * np.sin(y / 6 + z / 11 + a) + 0.2 * np.sin(y / 2.5 - z / 4 + b) + np.sin(z / 15 + c)

    def _pair(self, organ: str, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        right, left = (getattr(half, organ).distance(x, y, z) for half in self.halves.values())
        return np.minimum(right, left)

    def _gland(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, trachea: np.ndarray, carotid: np.ndarray
    ) -> np.ndarray:
        # Lobes narrow towards the back and towards the upper pole.
        taper = 0.03 * (y - self.trachea.centre[1]) * (np.abs(x) - self.trachea.radii[0]).clip(0, 8) + z / 30
        lobes = self._pair("lobe", x, y, z) + np.maximum(taper, 0)
        gland = blend(lobes, self.isthmus.distance(x, y, z), 4.0)
        return carve(carve(gland, trachea - 0.6, 2.0), carotid - 0.9, 2.0)

    def _muscles(self, x: np.ndarray, y: np.ndarray, z: np.ndarray, viscera: np.ndarray) -> np.ndarray:
        """The straps fill the room in front of the gland, in two sheets on either side of the midline."""
        outer = self._pair("sternocleidomastoid", x, y, z)
        front = tube(0, self.fat_mm + 5, 27, self.trachea.centre[1] - self.fat_mm - 5).distance(x, y, z)
        straps = carve(front, np.minimum(outer - 0.8, np.abs(x + 0.3 * y - 2) - 0.25), 1.5)
        between_sheets = np.abs(0.6 * (y - self.fat_mm) - 0.4 * viscera - np.abs(x) / 14 - 0.5) - 0.2
        straps = np.maximum(straps, -between_sheets)
        return reduce(np.minimum, [straps, outer, self._pair("longus_colli", x, y, z)])

    def _draw_half(self, rng: np.random.Generator, sign: int, gland_front: float, build: float) -> HalfNeck:
        uniform = rng.uniform
        a, b, c = build * uniform(8.5, 11.0), build * uniform(7.0, 9.5), uniform(19, 26) * build**0.5
        x, y = self.trachea.radii[0] + 0.55 * a, gland_front + b + uniform(0.5, 2.5)
        artery = uniform(2.9, 3.9)
        artery_x, artery_y = x + a + artery * uniform(0.2, 0.9), y + uniform(-1, 4)
        vein = uniform(4, 7)
        vein_x, vein_y = artery_x + artery + vein * uniform(0.2, 0.8), artery_y - uniform(2, 5.5)
        thickness = uniform(4, 5.5)
        return HalfNeck(
            lobe=Ellipsoid((sign * x, y, uniform(-2, 2)), (a, b, c), sign * uniform(-0.3, 0.7)),
            carotid=tube(sign * artery_x, artery_y, artery, artery),
            jugular=tube(sign * vein_x, vein_y, vein, vein * uniform(0.35, 0.75), sign * uniform(0, 0.6)),
            sternocleidomastoid=tube(
                sign * uniform(29, 35), self.fat_mm + thickness, uniform(16, 20), thickness, sign * 0.12
            ),
            longus_colli=tube(sign * (x + uniform(1, 5)), y + b + 5, uniform(7, 10), 4.5, sign * -0.2),
        )

    def _grow_nodule(self, rng: np.random.Generator) -> None:
        """Try places, shrinking the nodule, until it lies wholly in the gland and clear of the others."""
        side = list(SIGNS)[rng.integers(2)]
        lobe = self.halves[side].lobe
        kind = list(NODULE_KINDS)[rng.choice(5, p=[share for _, share in NODULE_KINDS.values()])]
        radii = rng.uniform(3.5, 7.0) * np.array([1, rng.uniform(0.7, 1), rng.uniform(1, 1.4)])
        directions = rng.normal(size=(400, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        while True:
            centre = lobe.centre + rng.uniform(-0.5, 0.5, 3) * lobe.radii
            x, y, z = (centre + directions * radii).T
            gland = self._gland(x, y, z, self.trachea.distance(x, y, z), self._pair("carotid", x, y, z))
            clear = all(
                np.linalg.norm(centre - other.shape.centre) > radii.max() + max(other.shape.radii)
                for other in self.nodules
            )
            if clear and gland.max() < -0.4:
                break
            radii *= 0.993
        shape = Ellipsoid(tuple(centre.tolist()), tuple(radii.tolist()))
        echo_db = NODULE_KINDS[kind][0] + rng.uniform(-1.5, 1.5)
        self.nodules.append(Nodule(side, shape, kind, echo_db, calcified=rng.random() < 0.2))
