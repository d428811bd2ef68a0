"""A 2D network that sees each frame whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from thyroid_dl.core.prompt import Prompt
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.postprocessing import segment_frame
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.models.segmentation.neural import NeuralSegmenter


class UNet2D(NeuralSegmenter):
    """Segments each frame whole, trained at one size.

    Args:
        mirror: Flip TTA: average the probabilities of the frame and of its mirror image. With several
            `view.scales`, every second one is mirrored instead.
        largest_piece_only: Keep only each label's largest connected component. Many frames have two nodules.
    """

    view: Resized

    def __init__(self, *, mirror: bool = False, largest_piece_only: bool = False, **recipe: Any) -> None:
        super().__init__(**recipe)
        self.mirror = mirror
        self.largest_piece_only = largest_piece_only
        self.to(memory_format=torch.channels_last)
        self.check_network((self.view.size, self.view.size))
        for size in set(self.view.prediction_sizes) - {self.view.size}:
            self.check_network((size, size), "model.view.scales, to [1]")

    def segment_frame(self, scan: Scan, prompts: Sequence[Prompt]) -> np.ndarray:
        return segment_frame(
            scan, self.labels, self.view, self.probabilities, self.mirror, self.largest_piece_only
        )
