"""The one DataModule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from thyroid_dl.data import splits
from thyroid_dl.data.cases import Case, CaseBatch, Example, Source, Unusable
from thyroid_dl.data.catalogue import Catalogue
from thyroid_dl.data.duplicates import duplicate_groups
from thyroid_dl.data.labelling import LabelRequest
from thyroid_dl.data.provenance import SeenData
from thyroid_dl.data.sampling import Augment, EpochSampler, Samples
from thyroid_dl.data.store import ArrayStore
from thyroid_dl.data.views import View
from thyroid_dl.errors import InputError, bullet_list, nearest
from thyroid_dl.geometry.labels import Labels
from thyroid_dl.parallel import core_count, map_in_order


@dataclass(frozen=True)
class DataOptions:
    """The keys of `data` that every source shares; conf/data/base.yaml explains them."""

    labels: LabelRequest = None
    background: Sequence[Any] = ()
    splits: str | None = None
    subjects: str | None = None
    subject_pattern: str | None = None
    val_share: float = 0.15
    test_share: float = 0.2
    split_seed: int = 0
    skip_unusable: bool = False
    num_workers: int | None = None
    memory_gb: float = 2

    def __post_init__(self) -> None:
        if self.subjects not in (None, "one_per_image"):
            raise InputError(f"data.subjects is {self.subjects}. Its only choice is one_per_image.")
        if not isinstance(self.background, list | tuple):
            raise InputError(f"data.background must be a list, as in data.background=[{self.background}].")
        if self.val_share <= 0 or self.test_share < 0 or self.val_share + self.test_share >= 1:
            raise InputError(
                "data.val_share must be above 0, and with data.test_share add up to less than 1."
            )


@dataclass(frozen=True)
class Feed:
    """What a model trains on. Without a view, it gets batches of whole cases."""

    view: View | None
    label_names: Sequence[str]
    augment: Augment
    batch_size: int
    seed: int
    on_accelerator: bool = False


class DataModule(LightningDataModule):
    """Checks, splits, caches, augments and batches the cases of any source, for any model."""

    feed: Feed

    def __init__(self, source: Source, options: DataOptions) -> None:
        super().__init__()
        self.source = source
        self.options = options
        self.catalogue = Catalogue(source, options.labels, options.background)
        self.left_out = list(self.catalogue.unusable)
        self.listed_cases = self._with_given_subjects_and_splits(self.catalogue.cases)

    @property
    def labels(self) -> Labels:
        return self.catalogue.labels

    @property
    def has_subjects(self) -> bool:
        return all(case.subject for case in self.listed_cases)

    @property
    def has_given_splits(self) -> bool:
        return any(case.split for case in self.listed_cases)

    def require_usable(self) -> None:
        if unlabelled := self.catalogue.unlabelled:
            others = f" {len(unlabelled) - 1} more masks are like it." if len(unlabelled) > 1 else ""
            raise InputError(unlabelled[0].reason + others)
        unusable = [case.reason for case in self.catalogue.unusable if not case.known]
        if unusable and not self.options.skip_unusable:
            raise InputError(
                "These cases are unusable. Mend them, or leave them out with data.skip_unusable=true:"
                + bullet_list(unusable)
            )
        if not self.listed_cases:
            raise InputError(
                f"{self.source.root} has no usable case. `thyroid-dl inspect` gives the reasons."
            )

    @cached_property
    def split_cases(self) -> list[Case]:
        """Every case with its split: as given, with whatever is not given drawn by subject."""
        cases, options = self.listed_cases, self.options
        if not self.has_given_splits and not self.has_subjects:
            raise InputError(
                f"{self.source.root} does not say which pictures are of one person, and a split that parts a "
                f"person's pictures inflates every score. {splits.NAMING_SUBJECTS}"
            )
        if not self.has_given_splits:
            shares = {"val": options.val_share, "test": options.test_share}
        elif self.has_subjects and {"train"} <= {case.split for case in cases} <= {"train", "test"}:
            shares = {"val": options.val_share}
        else:
            return cases
        return splits.hold_out(cases, self.catalogue.duplicates, shares, options.split_seed)

    def cases(self, split: str) -> list[Case]:
        """The cases of train, val, test or all; perhaps none. Splits that leak are refused."""
        if split == "all":
            return self.listed_cases
        if split not in splits.SPLITS:
            raise InputError(f"There is no split called {split}. {nearest(split, [*splits.SPLITS, 'all'])}")
        splits.refuse_leaks(self.listed_cases, self.catalogue.duplicates)
        return [case for case in self.split_cases if case.split == split]

    def required_cases(self, split: str) -> list[Case]:
        if cases := self.cases(split):
            return cases
        present = ", ".join(name for name in splits.SPLITS if self.cases(name)) or "none"
        fix = (
            "Add subjects (those who share a picture count as one), or place some there in splits.csv."
            if self.has_subjects
            else f"Place some there, or name the subjects so that it can be drawn. {splits.NAMING_SUBJECTS}"
        )
        raise InputError(f"{self.source.root} has no {split} split (it has: {present}). {fix}")

    def split_as_before(self, seen: SeenData) -> None:
        """Keep a run's own splits for data that give none, even if cases have been added since."""
        if self.has_given_splits:
            return
        placed = seen.place(self.catalogue, self.listed_cases)
        self.listed_cases = placed
        self.split_cases = [case for case in placed if case.split]

    def seen(self, cases: Sequence[Case], fitted: bool = False) -> SeenData:
        return SeenData.of(self.source.population, self.catalogue, cases, fitted)

    def splits_table(self) -> pd.DataFrame:
        rows = [(case.name, case.subject, case.split) for case in self.split_cases]
        return pd.DataFrame(rows, columns=["case", "subject", "split"])

    def load(self, case: Case) -> Example:
        return self.catalogue.load(case)

    def train_dataloader(self) -> DataLoader[Any]:
        feed, options = self.feed, self.options
        if feed.view is None:
            return self._whole_cases("train")
        store = ArrayStore(options.memory_gb * 2**30)
        for example in map_in_order(self.load, self.cases("train"), "Preparing"):
            for pair in feed.view.prepare(example.scan, example.label_map):
                store.append(*pair)
        # On a CPU the cores are better spent on the network than on loading.
        automatic_workers = min(8, core_count() - 1) if feed.on_accelerator else 0
        workers = automatic_workers if options.num_workers is None else options.num_workers
        return DataLoader(
            Samples(store, feed.view, feed.augment, self.labels, feed.label_names, feed.seed),
            batch_size=feed.batch_size,
            sampler=EpochSampler(len(store), feed.view.draws_per_epoch, feed.batch_size, feed.seed),
            num_workers=workers,
            persistent_workers=workers > 0,
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self._whole_cases("val")

    def _whole_cases(self, split: str) -> DataLoader[Any]:
        cases: Any = self.cases(split)
        return DataLoader(cases, self.feed.batch_size, collate_fn=lambda batch: CaseBatch(batch, self.load))

    def _with_given_subjects_and_splits(self, cases: list[Case]) -> list[Case]:
        options = self.options
        path = Path(options.splits) if options.splits else self.source.splits_file()
        if path is not None:
            cases = splits.apply_splits_file(cases, path)
        elif self.catalogue.published_splits:
            cases = self._without_published_leaks(cases)
        if options.subject_pattern is not None:
            cases = splits.subjects_from_pattern(cases, options.subject_pattern)
        elif options.subjects == "one_per_image":
            cases = [replace(case, subject=case.name) for case in cases]
        splits.check_complete(cases)
        return cases

    def _without_published_leaks(self, cases: list[Case]) -> list[Case]:
        """Of duplicates that straddle a public set's splits, keep those that are furthest from training."""
        rank = {case.name: splits.SPLITS.index(case.split or "train") for case in cases}
        groups = duplicate_groups(self.catalogue.duplicates)
        dropped = {name: max(group, key=rank.__getitem__) for group in groups for name in group}
        dropped = {name: kept for name, kept in dropped.items() if rank[name] < rank[kept]}
        self.left_out += [
            Unusable(name, f"{name} duplicates {kept}, in another of the published splits.", known=True)
            for name, kept in dropped.items()
        ]
        return [case for case in cases if case.name not in dropped]
