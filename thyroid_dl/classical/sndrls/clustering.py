"""Spatial neutrosophic L-means (section 2.3.2), and the plainer clusterings that it contains."""

import cv2
import numpy as np
from skimage.feature import canny

from thyroid_dl.classical.sndrls.parameters import SndrlsParameters

_TINY = 1e-12


def neutrosophic_image(pixels: np.ndarray, parameters: SndrlsParameters) -> tuple[np.ndarray, np.ndarray]:
    """Truth and indeterminacy (equations 7 to 12). Falsity is one minus truth, and nothing uses it."""
    if not parameters.neutrosophic:
        return 1 - pixels, np.zeros_like(pixels)
    truth = 1 - _local_mean(pixels, parameters.window)
    blur = 2 * np.minimum(truth, 1 - truth)
    return truth, blur * ~canny(pixels, parameters.edge_sigma, mode="nearest")


def cluster_centres(
    truth: np.ndarray, indeterminacy: np.ndarray, memberships: np.ndarray, fuzziness: float
) -> np.ndarray:
    """Equation 13: the less certain a pixel, the less it counts."""
    weights = memberships**fuzziness * (1 - indeterminacy)
    return (weights * truth).sum((1, 2)) / (weights.sum((1, 2)) + _TINY)


def fuzzy_memberships(truth: np.ndarray, centres: np.ndarray, fuzziness: float) -> np.ndarray:
    """Equation 14, with truth in its denominator too and the exponent 2 / (m − 1)."""
    squared = (truth - centres[:, None, None]) ** 2 + _TINY
    nearness = (squared.min(0) / squared) ** (1 / (fuzziness - 1))
    return nearness / nearness.sum(0)


def spatial_memberships(memberships: np.ndarray, parameters: SndrlsParameters) -> np.ndarray:
    """Equations 15 and 16: a pixel leans to the cluster of its neighbours."""
    neighbours = np.stack([_local_mean(cluster, parameters.spatial_window) for cluster in memberships])
    joint = memberships**parameters.membership_power * neighbours.clip(_TINY) ** parameters.spatial_power
    return joint / joint.sum(0)


def spatial_neutrosophic_l_means(pixels: np.ndarray, parameters: SndrlsParameters) -> np.ndarray:
    """Algorithm 1: memberships `(clusters, height, width)`, darkest cluster first."""
    truth, indeterminacy = neutrosophic_image(pixels, parameters)
    # Centres spread over the range of truth, in place of a random start, make the result repeatable.
    centres = np.linspace(truth.max(), truth.min(), 2 * parameters.clusters + 1, dtype=truth.dtype)[1::2]
    memberships = fuzzy_memberships(truth, centres, parameters.fuzziness)
    for _ in range(parameters.clustering_iterations):
        previous = memberships
        centres = cluster_centres(truth, indeterminacy, memberships, parameters.fuzziness)
        memberships = spatial_memberships(fuzzy_memberships(truth, centres, parameters.fuzziness), parameters)
        if np.abs(memberships - previous).max() < parameters.tolerance:
            break
        if (vague := indeterminacy >= parameters.indeterminacy_threshold).any():
            pixels = np.where(vague, 1 - truth, pixels)  # Equation 17.
            truth, indeterminacy = neutrosophic_image(pixels, parameters)
    return memberships[np.argsort(-centres)]


def _local_mean(values: np.ndarray, window: int) -> np.ndarray:
    return cv2.blur(values, (window, window))
