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


def _flips(sizes: int, flip_tta: bool) -> list[tuple[int, ...]]:
    """For each size, the steps along a row: 1 as it is, and -1 mirrored.

    Several sizes take turns, which scores as well as both ways at each, in half the time.
    """
    if not flip_tta:
        return [(1,)] * sizes
    return [(1, -1)] if sizes == 1 else [((-1) ** index,) for index in range(sizes)]


def segment_frame(
    frame: Scan,
    labels: Labels,
    view: Resized,
    network: Callable[[np.ndarray], np.ndarray],
    flip_tta: bool,
    largest_only: bool,
) -> np.ndarray:
    """Probabilities `(labels, *frame.shape)`, by a `network` from `(batch, 1, *size)` to probabilities."""
    views = view.for_prediction()
    passes = list(zip(views, _flips(len(views), flip_tta), strict=True))

    def at_one_size(pixels: np.ndarray, sized: Resized, steps: tuple[int, ...]) -> np.ndarray:
        small = sized.resize(pixels)
        found = network(np.stack([small[:, ::step] for step in steps])[:, None])
        upright = [channels[..., ::step] for channels, step in zip(found, steps, strict=True)]
        return sized.restore(np.mean(upright, axis=0), pixels.shape)

    def one_pass(pixels: np.ndarray) -> np.ndarray:
        first, *others = (at_one_size(pixels, *one) for one in passes)
        return sum(others, first) / np.float32(len(passes)) if others else first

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
