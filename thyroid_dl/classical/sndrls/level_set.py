"""The distance-regularised level set (sections 2.3.3 and 2.3.4). It is negative inside the contour."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_gradient_magnitude

from thyroid_dl.classical.sndrls.parameters import SndrlsParameters


def edge_indicator(pixels: np.ndarray, sigma: float, scale: float) -> np.ndarray:
    """Equation 20, on grey values from 0 to `scale`: 1 on flat ground and near 0 on an edge."""
    return 1 / (1 + gaussian_gradient_magnitude(scale * pixels, sigma) ** 2)


def controlling_parameters(
    start: np.ndarray, edges: np.ndarray, parameters: SndrlsParameters
) -> tuple[float, float, float]:
    """The time step τ and the weights λ and μ (equations 25 to 28), where `parameters` leaves them open."""
    outline = np.hypot(*_gradient(start.astype(np.float32)))
    time_step = parameters.time_step or float(edges[start].sum() / (edges * outline).sum())
    length_weight = 0.1 * time_step if parameters.length_weight is None else parameters.length_weight
    return time_step, length_weight, 0.2 / time_step


def evolve(start: np.ndarray, edges: np.ndarray, parameters: SndrlsParameters) -> np.ndarray:
    """Equations 30 to 33: the region inside the contour that starts around the mask `start`."""
    if start.all() or not start.any():
        return start
    time_step, length_weight, regularity_weight = controlling_parameters(start, edges, parameters)
    outside = 1 - 2 * start.astype(np.float32)
    balloon = outside if parameters.balloon is None else parameters.balloon
    level_set = parameters.dirac_width * outside
    for _ in range(parameters.level_set_iterations):
        slope = _gradient(level_set)
        normal = slope / (np.hypot(*slope) + 1e-10)
        regularity = cv2.Laplacian(level_set, -1, borderType=cv2.BORDER_REPLICATE) - _divergence(normal)
        external = length_weight * _divergence(edges * normal) + balloon * edges
        level_set += time_step * (
            regularity_weight * regularity + _dirac(level_set, parameters.dirac_width) * external
        )
    return level_set < 0


def _dirac(level_set: np.ndarray, width: float) -> np.ndarray:
    return (1 + np.cos(np.pi / width * level_set.clip(-width, width))) / (2 * width)


def _derivative(values: np.ndarray, axis: int) -> np.ndarray:
    return cv2.Sobel(values, -1, axis, 1 - axis, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)


def _gradient(values: np.ndarray) -> np.ndarray:
    return np.stack([_derivative(values, 0), _derivative(values, 1)])


def _divergence(field: np.ndarray) -> np.ndarray:
    return _derivative(field[0], 0) + _derivative(field[1], 1)
