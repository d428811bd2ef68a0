"""Training samples that depend on nothing but the seed, the epoch and the index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import cloudpickle
import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from thyroid_dl.core.labels import Labels
from thyroid_dl.data.loading.store import ArrayStore
from thyroid_dl.data.loading.targets import mask_and_valid, training_label_map
from thyroid_dl.data.transforms.augmentation import augment_sample

SampleKey = tuple[int, int, int]


class Batch(TypedDict):
    """Tensors whose first axis, once they are collated, is the batch.

    Attributes:
        image: float32 `(1, *size)`, in [0, 1].
        mask: float32 `(labels, *size)`.
        valid: Boolean `(labels, *size)`, true where `mask` is known.
    """

    image: torch.Tensor
    mask: torch.Tensor
    valid: torch.Tensor


class GeneratorBatch(Batch):
    """
    Attributes:
        target: The number of the image's class, from 0, which it also is where there are no classes.
    """

    target: torch.Tensor


class NoduleBatch(TypedDict):
    """A classifier's.

    Attributes:
        image: float32 `(1, *size)`, in [0, 1].
        target: The number of the nodule's class, from 0.
        geometry: float32 `(5,)`, from `NoduleCrop.geometry`.
    """

    image: torch.Tensor
    target: torch.Tensor
    geometry: torch.Tensor


@dataclass
class EpochSampler(DistributedSampler[SampleKey]):
    """Yields (epoch, position, item) in a seeded order. Each process takes its own positions.

    Attributes:
        sizes: The number of items in each set. Items are numbered through the sets.
        fractions: Each set's part of the samples.
        length: The samples of an epoch, over all processes.
    """

    sizes: Sequence[int]
    fractions: Sequence[float]
    length: int
    seed: int
    rank: int = 0
    num_replicas: int = 1
    epoch: int = 0

    def __len__(self) -> int:
        return self.length // self.num_replicas

    def __iter__(self) -> Iterator[SampleKey]:
        rng = np.random.default_rng([self.seed, self.epoch])
        counts = np.diff(np.rint(np.cumsum([0, *self.fractions]) * self.length).astype(int))
        firsts = np.cumsum([0, *self.sizes])
        parts = [
            firsts[index] + self._items(index, count, rng) for index, count in enumerate(counts) if count
        ]
        order = parts[0] if len(parts) == 1 else rng.permutation(np.concatenate(parts))
        positions = range(self.rank, self.length, self.num_replicas)
        return iter([(self.epoch, position, int(order[position])) for position in positions])

    def _items(self, index: int, count: int, rng: np.random.Generator) -> np.ndarray:
        size = self.sizes[index]
        if count >= size:
            return np.concatenate([rng.permutation(size) for _ in range(0, count, size)])[:count]
        # A set that is larger than an epoch goes on where the last epoch ended, so that all of it is seen.
        cycle, start = divmod(self.epoch * count, size)
        orders = [
            np.random.default_rng([self.seed, index, n, 2]).permutation(size) for n in (cycle, cycle + 1)
        ]
        return np.concatenate(orders)[start : start + count]


@dataclass
class Samples(Dataset[Any]):
    """`store` has, for each item, its pixels, its label map and which labels it was annotated for."""

    store: ArrayStore
    view: Any
    augment: Any
    labels: Labels
    seed: int
    outlined: Sequence[str] = ()

    def __reduce__(self) -> Any:
        """For a spawned worker. A transform that the user's script defines travels by value."""
        return _unpickled, (type(self), cloudpickle.dumps(vars(self)))

    def items(self, example: Any) -> list[tuple[np.ndarray, ...]]:
        """What the store is to hold of one case."""
        names = self.labels.names
        known = np.array([example.case.annotation(name) is not None for name in names])
        label_map = training_label_map(example, names, self.outlined)
        return [(*pair, known) for pair in self.view.prepare(example.scan, label_map)]

    def __getitem__(self, key: SampleKey) -> Any:
        epoch, position, item = key
        return self.sample(self.store[item], np.random.default_rng([self.seed, epoch, position, 1]))

    def sample(self, item: tuple[np.ndarray, ...], rng: np.random.Generator) -> Batch | NoduleBatch:
        pixels, label_map, known = item
        pixels, label_map = self.view.draw(pixels, label_map, self.labels, rng)
        if self.augment is not None:
            pixels, label_map = augment_sample(self.augment, pixels, label_map, rng)
        mask, valid = mask_and_valid(label_map, self.labels, known)
        return {
            "image": torch.from_numpy(np.array([pixels], np.float32)),
            "mask": torch.from_numpy(mask.astype(np.float32)),
            "valid": torch.from_numpy(valid),
        }


class GeneratorSamples(Samples):
    """`store` has each image, its label map and the number of its class."""

    def items(self, images: Any) -> list[tuple[np.ndarray, ...]]:
        return [(one.pixels, one.label_map, np.array(one.class_number)) for one in images]

    def sample(self, item: tuple[np.ndarray, ...], rng: np.random.Generator) -> Any:
        *pair, number = item
        drawn = super().sample((*pair, np.ones(len(self.labels), bool)), rng)
        return {**drawn, "target": torch.tensor(int(number))}


class NoduleSamples(Samples):
    """`labels` are classes, and `store` has each nodule's crop, its geometry and the number of its class."""

    def items(self, nodules: Any) -> list[tuple[np.ndarray, ...]]:
        view, classes = self.view, self.labels.names
        return [
            (view.crop(one, self._border), view.geometry(one), np.array(classes.index(one.truth)))
            for one in nodules
        ]

    def sample(self, item: tuple[np.ndarray, ...], rng: np.random.Generator) -> NoduleBatch:
        crop, geometry, number = item
        pixels = crop / np.float32(255)
        if self.augment is not None:
            pixels, _ = augment_sample(self.augment, pixels, np.zeros_like(crop), rng)
        middle = slice(self._border, -self._border)
        return {
            "image": torch.from_numpy(np.array([pixels[middle, middle]], np.float32)),
            "target": torch.tensor(int(number)),
            "geometry": torch.tensor(geometry),
        }

    @property
    def _border(self) -> int:
        """So that a shift or a turn brings in tissue, not black."""
        return self.view.size // 8


def _unpickled(kind: type[Samples], fields: bytes) -> Samples:
    return kind(**cloudpickle.loads(fields))
