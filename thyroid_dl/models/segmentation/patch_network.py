"""The segmenter around the patch networks, `patch_cnn` and `fcnn`."""

from typing import Any

import numpy as np

from thyroid_dl.classical.patches import PatchGrid
from thyroid_dl.data.transforms.postprocessing import with_threshold_at_half
from thyroid_dl.errors import InputError
from thyroid_dl.models.segmentation.unet2d import UNet2D


class PatchSegmenter(UNet2D):
    """Its view is `Resized`, or `NativeCrops` for frames at their own size.

    Args:
        threshold: The network's probability above which a pixel has the label.
    """

    # That of Poudel (2019), whatever the view, so that every method's patch accuracy is on one grid.
    patch_side = PatchGrid().size

    def __init__(self, *, threshold: float, **recipe: Any) -> None:
        if not 0 < threshold < 1:
            raise InputError(f"model.threshold is {threshold}. Use a probability between 0 and 1.")
        self.threshold = threshold
        super().__init__(**recipe)

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        return with_threshold_at_half(super().probabilities(pixels), self.threshold)
