"""Volumes or tracked sweeps of simulated necks, rendered once into the cache."""

import numpy as np

from thyroid_dl.core.counts import Count
from thyroid_dl.data import phantom
from thyroid_dl.data.cases import Case
from thyroid_dl.data.sources.phantom import PhantomSource
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import write_json
from thyroid_dl.io.sweeps import write_sweep
from thyroid_dl.io.volumes import write_volume


class Phantom3d(PhantomSource):
    """One scan of each neck's whole gland, with its exact volumes in `exact_ml/`.

    Example:
        thyroid-dl inspect data=phantom3d data.necks=8 data.sweeps=true
    """

    def __init__(
        self,
        necks: Count = 48,
        first_neck: int = 0,
        spacing_mm: float = 0.5,
        sweeps: bool = False,
        frames: Count = 100,
        tilt_deg: float = 15.0,
    ) -> None:
        if not 0.15 <= spacing_mm <= 3:
            raise InputError(f"data.spacing_mm is {spacing_mm}. Choose from 0.15 to 3 mm.")
        if not 10 <= frames <= 2000 or not 0 <= tilt_deg <= 45:
            raise InputError("Choose data.frames from 10 to 2000, and data.tilt_deg from 0 to 45.")
        variant = f"sweep-{spacing_mm:g}mm-{frames}-{tilt_deg:g}deg" if sweeps else f"volume-{spacing_mm:g}mm"
        super().__init__(necks, first_neck, variant)
        self.spacing_mm = spacing_mm
        self.sweeps = sweeps
        self.frames = frames
        self.tilt_deg = tilt_deg

    def neck_cases(self, number: int) -> list[Case]:
        subject, split = self.subject_and_split(number)
        image = self.root / "images" / f"{subject}{'.igs.mha' if self.sweeps else '.nii.gz'}"
        mask = self.root / "masks" / f"{subject}.nii.gz"
        exact = self.root / "exact_ml" / f"{subject}.json"
        if not all(path.exists() for path in (image, mask, exact)):
            neck = phantom.Neck(number)
            if self.sweeps:
                tilt_deg = np.random.default_rng(neck.seed).uniform(-self.tilt_deg, self.tilt_deg)
                size = round(phantom.WIDE_PROBE_MM / self.spacing_mm)
                scan, label_map = phantom.sweep(neck, self.frames, size, tilt_deg=tilt_deg)
                write_sweep(image, np.rint(scan.pixels * 255).astype(np.uint8), np.asarray(scan.poses))
            else:
                scan, label_map = phantom.volume(neck, self.spacing_mm)
                write_volume(image, scan.pixels, scan)
            write_volume(mask, label_map, scan)
            nodules = [nodule.volume_ml for nodule in neck.nodules]
            write_json(exact, {"thyroid": neck.volume_ml, "lobes": neck.lobe_volumes_ml, "nodules": nodules})
        return [Case(subject, image, mask, subject, split)]
