"""The one DataModule."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler

from thyroid_dl.core.labels import Labels
from thyroid_dl.data import synthetic
from thyroid_dl.data.cases import Case, CaseBatch, Source
from thyroid_dl.data.loading.sampling import EpochSampler, GeneratorSamples, NoduleSamples, Samples
from thyroid_dl.data.loading.store import ArrayStore
from thyroid_dl.data.loading.targets import outlined_labels
from thyroid_dl.data.loading.training_sets import TrainingSet, set_fractions
from thyroid_dl.data.loading.workers import ScriptSafeLoader
from thyroid_dl.data.options import DataOptions
from thyroid_dl.data.sources.mix import Mix
from thyroid_dl.data.split_data import SplitData
from thyroid_dl.parallel import core_count, map_in_order

_MOST_WORKERS = 8


class DataModule(SplitData, LightningDataModule):
    """Checks, splits, caches, augments and batches the cases of any source or mix, for any model.

    Args:
        with_masks: False for a model that needs only images.
        default_targets: For a classifier: the columns to try for its classes, unless `options` name one.
        augment: An albumentations transform for the training samples.
        seed: Of their order and augmentation.
        epoch_samples: The length of an epoch. By default one pass over the real training data.

    Example:
        >>> from thyroid_dl.data import DataModule
        >>> from thyroid_dl.data.sources import Phantom
        >>> data = DataModule(Phantom(necks=8, slices=2, size=64))
        >>> len(data.cases("test"))
        4
    """

    trainer: Any

    def __init__(
        self,
        source: Source | Mix,
        options: DataOptions | None = None,
        with_masks: bool = True,
        default_targets: Sequence[str] = (),
        augment: Any = None,
        seed: int = 0,
        epoch_samples: int | None = None,
    ) -> None:
        LightningDataModule.__init__(self)
        SplitData.__init__(self, source, options, with_masks, default_targets)
        self.augment, self.seed, self.epoch_samples = augment, seed, epoch_samples
        self._first_epoch = 0

    def training_sets(self) -> list[TrainingSet]:
        """The real sets that have training cases, and then the generated ones."""
        real = [(one, cases) for one, cases in self.by_set(self.cases("train")) if cases]
        pairs = self.generated_sets
        fractions = synthetic.sample_fractions(pairs, [one for one, _ in real], self.options.synthetic_share)
        return [TrainingSet(cases, one.load, one.weight, nodules=one.nodules) for one, cases in real] + [
            TrainingSet(one.listed_cases, one.load, fraction, True, one.nodules)
            for one, fraction in zip(pairs, fractions, strict=True)
        ]

    def state_dict(self) -> dict[str, Any]:
        """On resuming, Lightning starts a loader's workers before it tells the sampler the epoch."""
        return {"next_epoch": self.trainer.current_epoch + 1}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._first_epoch = state_dict["next_epoch"]

    def train_dataloader(self) -> DataLoader[Any]:
        trainer, sets = self.trainer, self.training_sets()
        if (view := trainer.lightning_module.view) is None:
            return self._whole_cases(sets)
        samples = self._samples(trainer.lightning_module)
        sizes = [_prepare(one.cases, self._reader(one), samples) for one in sets]
        # Synthetic samples replace real ones, so that a training takes as many steps with them as without.
        real_items = sum(size for size, one in zip(sizes, sets, strict=True) if not one.is_synthetic)
        step = self.options.batch_size * trainer.world_size
        length = math.ceil((self.epoch_samples or real_items * view.draws_per_epoch) / step) * step
        place = trainer.global_rank, trainer.world_size, self._first_epoch
        device, workers = trainer.strategy.root_device.type, self.options.num_workers
        if workers is None:  # On a CPU the cores are better spent on the network than on loading.
            workers = 0 if device == "cpu" else min(_MOST_WORKERS, core_count() - 1)
        return ScriptSafeLoader(
            samples,
            batch_size=self.options.batch_size,
            sampler=EpochSampler(sizes, set_fractions(sets, sizes), length, self.seed, *place),
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=device == "cuda",
        )

    def val_dataloader(self) -> DataLoader[CaseBatch]:
        """A case at a time. Empty batches keep the processes in step, so that no case counts twice."""
        processes = self.trainer.world_size
        batches: Any = CaseBatch(self.cases("val"), self._reader(self)).split(1)
        batches += [CaseBatch([], self.load)] * (-len(batches) % processes)
        sampler: Any = DistributedSampler(batches, processes, self.trainer.global_rank, shuffle=False)
        return DataLoader(batches, batch_size=None, sampler=sampler)

    def _reader(self, of: Any) -> Callable[[Case], Any]:
        model = self.trainer.lightning_module
        if model.task == "generation":
            return partial(model.conditioning.items, model.view, of)
        return of.nodules if model.needs_classes else of.load

    def _samples(self, model: Any) -> Samples:
        store = ArrayStore(self.options.prepared_bytes)
        if model.task == "generation":
            return GeneratorSamples(store, model.view, self.augment, model.labels, self.seed)
        if model.needs_classes:
            return NoduleSamples(store, model.view, self.augment, model.labels, self.seed)
        data_names = {own: name for name, own in self.labels.match(model.labels).items()}
        labels = Labels.numbered(data_names[own] for own in model.labels.names)
        outlined = outlined_labels(self.cases("train"), self.marked_labels)
        return Samples(store, model.view, self.augment, labels, self.seed, outlined)

    def _whole_cases(self, sets: Sequence[TrainingSet]) -> DataLoader[CaseBatch]:
        """One pass over every real case, and over as many synthetic ones as make up their fraction."""
        real_cases = sum(len(one.cases) for one in sets if not one.is_synthetic)
        fractions = set_fractions(sets, [len(one.cases) for one in sets])
        real_fraction = sum(part for part, one in zip(fractions, sets, strict=True) if not one.is_synthetic)
        batches: Any = []
        for one, fraction in zip(sets, fractions, strict=True):
            cases = one.cases
            if one.is_synthetic:
                order = np.random.default_rng(self.seed).permutation(len(cases))
                cases = [cases[index] for index in order[: round(real_cases * fraction / real_fraction)]]
            batches += CaseBatch(cases, self._reader(one)).split(self.options.batch_size)
        return DataLoader(batches, batch_size=None)


def _prepare(cases: Sequence[Case], read: Callable[[Case], Any], samples: Samples) -> int:
    """Add the cases' items to the samples' store, and say how many there were."""
    before = len(samples.store)
    for of_case in map_in_order(lambda case: samples.items(read(case)), cases, "Preparing"):
        for item in of_case:
            samples.store.append(*item)
    return len(samples.store) - before
