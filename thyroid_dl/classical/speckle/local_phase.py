"""Local phase and phase congruency from the monogenic signal (equations 5 to 10)."""

from functools import lru_cache

import numpy as np
from scipy import fft


def monogenic_signal(grey: np.ndarray, alpha: float, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """The even part, which is the band-passed image, and the size of the odd part (equations 5 and 6)."""
    height, width = grey.shape
    # A mirrored copy on each axis keeps the transform from joining opposite edges.
    mirrored = np.pad(grey, ((0, height), (0, width)), "symmetric")
    band_pass, riesz = _filters(mirrored.shape, alpha, beta)
    spectrum = fft.fft2(mirrored) * band_pass
    return fft.ifft2(spectrum).real[:height, :width], np.abs(fft.ifft2(spectrum * riesz)[:height, :width])


def mellor_brady_kernel(radius: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    """Equation 8: the difference of two power laws of unit sum. It is singular at the centre, taken as 0."""
    radius = np.where(radius > 0, radius, np.inf)
    narrow, wide = radius ** -(alpha + beta), radius ** -(alpha - beta)
    return narrow / narrow.sum() - wide / wide.sum()


def local_phase(even: np.ndarray, odd: np.ndarray) -> np.ndarray:
    """Equation 7: π/2 in the middle of a bright structure, 0 on an edge and −π/2 in a dark structure."""
    return np.arctan2(even, odd)


def phase_congruency(even: np.ndarray, odd: np.ndarray) -> np.ndarray:
    """Equations 9 and 10. It is near 1 where the image is symmetric, as in the middle of a vessel."""
    energy = np.hypot(even, odd) + 1e-6
    noise = np.exp(np.log(energy).mean())
    return np.maximum(np.abs(even) - odd - noise, 0) / energy


@lru_cache(maxsize=4)
def _filters(shape: tuple[int, int], alpha: float, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """The band-pass filter's spectrum, and both Riesz filters' as one complex spectrum."""
    down, across = fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1])
    kernel = mellor_brady_kernel(np.hypot(down * shape[0], across * shape[1]), alpha, beta)
    riesz = (1j * across - down) / np.hypot(down, across).clip(1e-9)
    return fft.fft2(kernel).real.astype(np.float32), riesz.astype(np.complex64)
