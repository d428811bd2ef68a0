"""A frame's way through a 2D network and back, which runs and exported files share. It needs no torch."""

from collections.abc import Callable

import numpy as np

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.regions import large_components
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.data.transforms.roi_crops import close_up_windows


def with_threshold_at_half(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    return np.interp(probabilities, [0, threshold, 1], [0, 0.5, 1]).astype(np.float32)


def segment_frame(
    frame: Scan,
    labels: Labels,
    view: Resized,
    network: Callable[[np.ndarray], np.ndarray],
    flip_tta: bool,
    largest_only: bool,
) -> np.ndarray:
    """Probabilities `(labels, *frame.shape)`, by a `network` from `(batch, 1, *size)` to probabilities."""

    def one_pass(pixels: np.ndarray) -> np.ndarray:
        small = view.resize(pixels)
        if not flip_tta:
            return view.restore(network(small[None, None])[0], pixels.shape)
        plain, mirrored = network(np.stack([small, small[:, ::-1]])[:, None])
        return view.restore((plain + mirrored[..., ::-1]) / 2, pixels.shape)

    probabilities, second_pass = (
        np.zeros((len(labels), *frame.shape), np.float32),
        view.second_pass_labels(labels),
    )
    for window in view.windows(frame):
        channels = one_pass(frame.pixels[window])
        for index, channel in enumerate(channels):
            for crop in close_up_windows(channel > 0.5) if labels.names[index] in second_pass else ():
                close_up, weight = one_pass(frame.pixels[window][crop])[index], view.close_up_weight
                channel[crop] = (1 - weight) * channel[crop] + weight * close_up
            if largest_only:
                channel *= large_components(channel > 0.5, fraction=1)
        probabilities[:, *window] = channels
    return probabilities
