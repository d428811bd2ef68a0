"""A random forest from each pixel's features to its probability for each label."""

from collections.abc import Iterable

import numpy as np
from sklearn.ensemble import RandomForestRegressor

STORED_TYPES = ("sklearn.tree._tree.Tree",)

Samples = tuple[np.ndarray, np.ndarray]
"""Features `(pixels, features)` and boolean targets `(pixels, labels)`."""


def fit_forest(
    samples: Samples, trees: int, depth: int | None, leaf: int, rng: np.random.Generator
) -> RandomForestRegressor:
    """Regressing on 0 and 1 splits as Gini's index does, and lets labels overlap or be absent."""
    features, targets = samples
    forest = RandomForestRegressor(
        trees,
        max_depth=depth,
        min_samples_leaf=leaf,
        max_features="sqrt",
        random_state=int(rng.integers(2**32)),
    )
    return forest.fit(features, targets[:, 0] if targets.shape[1] == 1 else targets)


def forest_probabilities(forest: RandomForestRegressor, features: np.ndarray) -> np.ndarray:
    """The trees' mean vote (equations A.8 and B.4), from `(*grid, features)` to `(labels, *grid)`."""
    votes = forest.predict(features.reshape(-1, features.shape[-1])).astype(np.float32)
    return votes.T.reshape(-1, *features.shape[:-1])


def join_samples(parts: Iterable[Samples]) -> Samples:
    features, targets = zip(*parts, strict=True)
    return np.concatenate(features), np.concatenate(targets)
