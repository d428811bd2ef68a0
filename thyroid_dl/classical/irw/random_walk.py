"""Grady's random walker on a pixel grid, and the two uses that the method has for it."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

_SMALLEST_WEIGHT = 1e-6  # Keeps the graph connected, so that the system has one solution.
_DOWN, _RIGHT = (1, 0), (0, 1)


def confidence_map(image: np.ndarray, alpha: float, beta: float, gamma: float) -> np.ndarray:
    """Equation B.3, after Karamalis: the chance that a walker reaches the first row before the last.

    `alpha` is the attenuation with depth, `beta` the cost of a change in grey, `gamma` that of a step aside.
    """
    attenuated = image * np.exp(-alpha * np.linspace(0, 1, len(image)))[:, None]
    first, second = _edges(image.shape, [_DOWN, _RIGHT, (1, 1), (1, -1)])
    (row, column), (next_row, next_column) = (np.divmod(end, image.shape[1]) for end in (first, second))
    aside = (column != next_column) * np.hypot(next_row - row, 1)
    cost = np.abs(attenuated.flat[first] - attenuated.flat[second]) + gamma * aside
    transducer, far_end = np.zeros((2, *image.shape), bool)
    transducer[0] = far_end[-1] = True
    return _arrival(first, second, np.exp(-beta * cost), transducer, far_end)


def walk_to_seeds(
    image: np.ndarray, inside: np.ndarray, outside: np.ndarray, beta: float, blur: float
) -> np.ndarray:
    """Equation B.5: the chance that a walker from each pixel meets an inside seed before an outside one."""
    smooth = ndimage.gaussian_filter(image.astype(float), blur)
    first, second = _edges(image.shape, [_DOWN, _RIGHT])
    weights = np.exp(-beta * (smooth.flat[first] - smooth.flat[second]) ** 2)
    return _arrival(first, second, weights, inside, outside)


def _edges(shape: tuple[int, ...], offsets: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of each pixel and of its neighbour at each offset."""
    nodes = np.arange(shape[0] * shape[1]).reshape(shape)
    padded = np.pad(nodes, 1, constant_values=-1)
    ends = np.array([np.roll(padded, (-down, -right), (0, 1))[1:-1, 1:-1] for down, right in offsets])
    return np.broadcast_to(nodes, ends.shape)[ends >= 0], ends[ends >= 0]


def _arrival(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, goal: np.ndarray, other: np.ndarray
) -> np.ndarray:
    """Solve the Dirichlet problem that is 1 on `goal` and 0 on `other`."""
    chance = goal.astype(float).ravel()
    free = np.flatnonzero(~(goal | other))
    if free.size:
        links = sparse.csr_array(
            (weights.astype(float) + _SMALLEST_WEIGHT, (first, second)), (chance.size,) * 2
        )
        links = links + links.T
        laplacian = (sparse.diags_array(links.sum(1)) - links).tocsr()[free]
        solver = splu(laplacian[:, free].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        chance[free] = solver.solve(-(laplacian @ chance))
    return chance.reshape(goal.shape)
