"""The mean and standard deviation around every pixel."""

import numpy as np
from scipy.ndimage import uniform_filter


def mean_and_deviation(pixels: np.ndarray, window: int | tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`window` is the box's size in pixels, for all axes or for each."""
    mean = uniform_filter(pixels, window)
    return mean, np.sqrt(np.maximum(uniform_filter(pixels**2, window) - mean**2, 0))
