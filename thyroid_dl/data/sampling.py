"""Training samples that depend on nothing but the seed, the epoch and the index."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch.utils.data import Dataset, Sampler

from thyroid_dl.data.store import ArrayStore
from thyroid_dl.data.views import Pair, View
from thyroid_dl.geometry.labels import Labels

Augment = Callable[[np.ndarray, np.ndarray, np.random.Generator], Pair]
Draw = tuple[int, int, int]


class EpochSampler(Sampler[Draw]):
    """Yields (epoch, position, item) in a seeded order, repeating a few items to fill the last batch."""

    def __init__(self, items: int, draws_per_item: int, batch_size: int, seed: int) -> None:
        self._items = items
        self._length = -(-items * draws_per_item // batch_size) * batch_size
        self._seed = seed
        self._epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng([self._seed, self._epoch])
        order = np.concatenate([rng.permutation(self._items) for _ in range(0, self._length, self._items)])
        return iter([(self._epoch, position, int(order[position])) for position in range(self._length)])


class Samples(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Pixels `(1, *size)` in [0, 1], and a region for each name `(labels, *size)`, both float32."""

    def __init__(
        self, store: ArrayStore, view: View, augment: Augment, labels: Labels, names: Sequence[str], seed: int
    ) -> None:
        self._store = store
        self._view = view
        self._augment = augment
        self._labels = labels
        self._names = names
        self._seed = seed

    def __getitem__(self, draw: Draw) -> tuple[torch.Tensor, torch.Tensor]:
        epoch, position, item = draw
        rng = np.random.default_rng([self._seed, epoch, position, 1])
        pixels, label_map = self._store[item]
        pixels, label_map = self._augment(*self._view.draw(pixels, label_map, rng), rng)
        regions = np.array([self._labels.region(label_map, name) for name in self._names], np.float32)
        return torch.from_numpy(np.array([pixels], np.float32)), torch.from_numpy(regions)
