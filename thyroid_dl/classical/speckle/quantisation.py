"""Echogenicity-based quantisation (section III-A): regions of similar reflectivity, found from speckle."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

UNLABELLED = -1


def quantise(grey: np.ndarray, field: np.ndarray, patch_side: int, threshold: float, seed: int) -> np.ndarray:
    """Give each pixel of `grey`, which runs from 0 to 255, the mean of its similarly reflective region."""
    speckle = speckle_pixels(grey) & field
    if not speckle.any():
        return np.full_like(grey, grey[field].mean())
    patches = _patches(np.pad(grey, patch_side // 2, "edge"), speckle, patch_side)
    classes = np.full(grey.shape, UNLABELLED)
    classes[speckle] = cluster_patches(patches, threshold, np.random.default_rng(seed))
    regions = fill_unlabelled(merge_classes(classes, patch_side))
    means = np.bincount(regions[field], grey[field]) / np.bincount(regions[field]).clip(1)
    return means[regions].astype(np.float32)


def speckle_pixels(grey: np.ndarray) -> np.ndarray:
    """Equations 1 and 2: where the surface is bowl-shaped, as it is around a minimum."""
    down, across = np.gradient(grey)
    (yy, xy), xx = np.gradient(down), np.gradient(across, axis=1)
    return (xx * yy - xy**2 > 0) & (xx > 0)


def cluster_patches(patches: np.ndarray, threshold: float, rng: np.random.Generator) -> np.ndarray:
    """Equations 3 and 4: a random patch gathers all free ones within `threshold`, until none is free."""
    tree = KDTree(patches)
    classes = np.full(len(patches), UNLABELLED)
    count = 0
    for leader in rng.permutation(len(patches)):
        if classes[leader] == UNLABELLED:
            similar = np.array(tree.query_ball_point(patches[leader], np.sqrt(threshold)))
            classes[similar[classes[similar] == UNLABELLED]] = count
            count += 1
    return classes


def merge_classes(classes: np.ndarray, patch_side: int) -> np.ndarray:
    """Algorithm 1: a class joins the one that its pixels touch most, unless that is itself.

    The smallest class goes first. Each round but the last removes a class, so the rounds are bounded.
    """
    labelled = classes != UNLABELLED
    labels = np.append(classes[labelled], UNLABELLED)
    index = np.full(classes.shape, -1)
    index[labelled] = np.arange(labelled.sum())
    neighbours = _patches(np.pad(index, patch_side // 2, constant_values=-1), labelled, patch_side)
    neighbours = np.delete(neighbours, patch_side**2 // 2, axis=1)
    order = np.argsort(labels[:-1], kind="stable")
    names, starts = np.unique(labels[order], return_index=True)
    members = dict(zip(names, np.split(order, starts[1:]), strict=True))
    count = 0
    while count != len(members):
        count = len(members)
        for label in sorted(members, key=lambda label: len(members[label])):
            touching = _accumulator_row(labels[neighbours[members[label]]], label)
            if touching[label] < touching[other := touching.argmax()]:
                labels[members[label]] = other
                members[other] = np.concatenate([members[other], members.pop(label)])
    merged = classes.copy()
    merged[labelled] = labels[:-1]
    return merged


def fill_unlabelled(classes: np.ndarray) -> np.ndarray:
    """The pixels between speckle take the class of the nearest."""
    nearest = distance_transform_edt(classes == UNLABELLED, return_distances=False, return_indices=True)
    return classes[tuple(nearest)]


def _accumulator_row(around: np.ndarray, label: int) -> np.ndarray:
    """For each class, how many rows of `around` hold it at least once."""
    around = np.sort(around, axis=1)
    first = np.diff(around, axis=1, prepend=UNLABELLED) > 0
    return np.bincount(around[first], minlength=label + 1)


def _patches(padded: np.ndarray, centres: np.ndarray, side: int) -> np.ndarray:
    return sliding_window_view(padded, (side, side))[centres].reshape(-1, side**2)
