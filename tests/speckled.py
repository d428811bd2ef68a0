"""Discs in speckle, for the classical gland methods."""

import numpy as np


def disc(radius, row=48, column=48, shape=(96, 112)):
    rows, columns = np.indices(shape)
    return np.hypot(rows - row, columns - column) < radius


def speckled(region, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.04, region.shape)
    return (0.2 + 0.4 * region + noise).clip(0, 1).astype(np.float32)


def drifting_disc(frames=12, radius=16, step=3):
    """It moves right, and is absent from the first and the last frame."""
    return np.array([disc(radius * (0 < n < frames - 1), column=35 + step * n) for n in range(frames)])


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
