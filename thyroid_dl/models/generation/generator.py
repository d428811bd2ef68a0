"""The contract that every generator keeps."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from thyroid_dl.core.labels import Labels
from thyroid_dl.data.conditioning import Condition, Conditioning
from thyroid_dl.data.transforms.generator_view import FieldOnly
from thyroid_dl.data.transforms.mask_deformation import MaskDeformation
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.generative.image_sets import kid
from thyroid_dl.evaluation.generative.patients import PATIENTS, Patients
from thyroid_dl.evaluation.generative.reference import REFERENCE, Measured, Reference
from thyroid_dl.io.files import read_json, write_json
from thyroid_dl.models.generation.outlines import NoduleOutline, OutlinePrior
from thyroid_dl.models.model import VAL_KID, Model
from thyroid_dl.models.networks.features import FeatureExtractor
from thyroid_dl.models.optimization import MovingAverage

BATCH = 16
GENERATOR = "generator.json"

# Not a seed that `generate` can be given.
_VALIDATION_SEED = 2**32
_GOLDEN_FRACTION = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Sample:
    """
    Attributes:
        pixels: 8-bit grey values as floats in [0, 1].
        source: The training frame whose mask was deformed.
        outline: That of the nodule in a crop, if it was sampled.
    """

    pixels: np.ndarray
    label_map: np.ndarray | None
    source: int | None
    class_name: str | None = None
    outline: NoduleOutline | None = None


class Generator(Model):
    """Draws square images, of the ultrasound field or around a nodule. A subclass gives `draw`.

    Args:
        features: The network on whose features KID is measured.
        val_samples: How many fixed samples each validation compares with the val images.
        condition: What it is told of each image. `auto` is all that it takes and that the data have.

    Attributes:
        class_counts: The training images of each class; one number where there are no classes.
        outline_priors: Likewise one for each class, if it draws crops for masks.
        patients: None if the run was shared without them.

    Example:
        >>> model = thyroid_dl.load_run("runs/diffusion").model  # doctest: +SKIP
        >>> model.sample([(0, 0)], classes=["benign"])[0].pixels.shape  # doctest: +SKIP
        (96, 96)
    """

    learns = True
    takes_gradients = True
    needs_masks = False
    takes_masks: ClassVar[bool] = False
    inpaints: ClassVar[bool] = False
    fixed_parts: ClassVar[tuple[str, ...]] = ("loss", "scheduler")
    task = "generation"
    monitor = VAL_KID
    view: FieldOnly
    reference: Reference
    averaging_share: float = 0

    def __init__(
        self,
        labels: Labels,
        view: FieldOnly,
        features: FeatureExtractor,
        val_samples: int,
        condition: Condition = "auto",
    ) -> None:
        super().__init__(labels)
        self.view = view
        self.features = features
        self.val_samples = val_samples
        self.condition = condition
        self.conditioning = Conditioning(masks=self.needs_masks)
        self.class_counts = [1]
        self.outline_priors: list[OutlinePrior] = []
        self.patients: Patients | None = None
        self._deform = MaskDeformation()

    def write_run_files(self, folder: Path) -> None:
        assert self.patients
        self.reference.write(folder / REFERENCE)
        self.patients.write(folder / PATIENTS)
        priors = [asdict(prior) for prior in self.outline_priors]
        learnt = {"class_counts": self.class_counts, "outline_priors": priors}
        write_json(folder / GENERATOR, {"conditioning": asdict(self.conditioning)} | learnt)

    def read_run_files(self, folder: Path) -> None:
        self.reference = Reference.read(folder / REFERENCE)
        if Patients.are_in(folder / REFERENCE):  # Format 2 had one file for both, and no conditioning.
            self.patients = Patients.read(folder / REFERENCE)
            return
        self.patients = Patients.read(folder / PATIENTS) if (folder / PATIENTS).exists() else None
        stored = read_json(folder / GENERATOR)
        try:
            conditioning = stored["conditioning"]
            self.conditioning = Conditioning(**conditioning | {"classes": tuple(conditioning["classes"])})
            self.class_counts = [int(count) for count in stored["class_counts"]]
            self.outline_priors = [OutlinePrior(**prior) for prior in stored["outline_priors"]]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder / GENERATOR} is damaged ({error}). Copy the run again.") from error

    def draw(
        self,
        rngs: Sequence[np.random.Generator],
        regions: np.ndarray,
        classes: np.ndarray,
        backgrounds: np.ndarray | None = None,
    ) -> np.ndarray:
        """`(batch, side, side)` in [0, 1], for regions `(batch, labels, side, side)` and classes' numbers.

        Each image depends on its own random numbers and conditions alone. Only a generator that `inpaints`
        is given `backgrounds`, which it keeps as they are away from the regions.
        """
        raise NotImplementedError

    def sample(
        self,
        keys: Sequence[tuple[int, ...]],
        label_maps: Sequence[np.ndarray] | None = None,
        classes: Sequence[str | None] | None = None,
        backgrounds: Sequence[np.ndarray] | None = None,
    ) -> list[Sample]:
        """A sample for each key, which starts with a seed and an index; at most `BATCH` of them."""
        rngs = [np.random.default_rng([*key, 3]) for key in keys]
        classes = classes or [self.class_at(key[1]) for key in keys]
        numbers = [self.class_number(name) for name in classes]
        sources: Sequence[int | None] = [None] * len(keys)
        outlines: Sequence[NoduleOutline | None] = [None] * len(keys)
        if label_maps is None and self.outline_priors:
            outlines = sampled = [
                self.outline_priors[n].sample(rng) for n, rng in zip(numbers, rngs, strict=True)
            ]
            label_maps = [outline.label_map(self.view.nodule_crop) for outline in sampled]
        elif label_maps is None and self.conditioning.masks:
            assert self.patients
            sources = chosen = [
                self.patients.mask_for(key[0], key[1], n) for key, n in zip(keys, numbers, strict=True)
            ]
            label_maps = [
                self._deform(*pair) for pair in zip(self.patients.label_maps[chosen], rngs, strict=True)
            ]
        # Batches are filled up, since the arithmetic of a convolution may vary with their size.
        regions = np.zeros((BATCH, len(self.labels), self.view.size, self.view.size), np.float32)
        for index, label_map in enumerate(label_maps or ()):
            regions[index] = list(self.labels.regions(label_map).values())
        spare = BATCH - len(keys)
        filled = np.array([*backgrounds, *[backgrounds[0]] * spare]) if backgrounds else None
        drawn = self.draw(
            rngs + [np.random.default_rng(0)] * spare, regions, np.pad(numbers, (0, spare)), filled
        )
        images = (np.rint(np.nan_to_num(drawn) * 255) / 255).astype(np.float32)
        return [
            Sample(images[i], label_maps[i] if label_maps else None, sources[i], classes[i], outlines[i])
            for i in range(len(keys))
        ]

    def class_at(self, index: int) -> str | None:
        """The class of the sample with this index. Any run of indices has about the training proportions."""
        if not self.conditioning.classes:
            return None
        bounds = np.cumsum(self.class_counts) / sum(self.class_counts)
        return self.conditioning.classes[int(np.searchsorted(bounds, index * _GOLDEN_FRACTION % 1))]

    def class_number(self, name: str | None) -> int:
        return 0 if name is None else self.conditioning.classes.index(name)

    def fixed_samples(self, count: int) -> list[Sample]:
        """The same random numbers and conditions whenever it is called."""
        keys = [(_VALIDATION_SEED, index) for index in range(count)]
        return [one for start in range(0, count, BATCH) for one in self.sample(keys[start : start + BATCH])]

    def kids(self, fewest_images: int, *real_features: np.ndarray) -> list[float]:
        """Of the fixed samples, against each real set. NaN where either side has too few images."""
        measured = Measured(self.features.describe)
        for sample in self.fixed_samples(self.val_samples):
            measured.add(sample.pixels)
        drawn = measured.features()
        return [
            kid(real, drawn) if min(len(real), len(drawn)) >= fewest_images else np.nan
            for real in real_features
        ]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(np.array(values, np.float32), device=self.device)

    def configure_callbacks(self) -> Any:
        def window(step: int, total_steps: float) -> float:
            # Early weights are far from later ones, so the window stays a small part of the steps so far.
            return min(step / 20, self.averaging_share * total_steps)

        return [MovingAverage(window, self.trainer.strategy.root_device)] if self.averaging_share else []

    def validation_step(self, batch: Any, batch_index: int) -> None:
        if batch_index == 0:  # The val images' features are in the reference set already.
            (against_val,) = self.kids(2, self.reference.val_features)
            self.log(VAL_KID.key, against_val, batch_size=1)
