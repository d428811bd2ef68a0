"""The cases and splits of a source or a mix, which need no torch."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.nodules import Nodule
from thyroid_dl.data import mixing, synthetic
from thyroid_dl.data.cases import Case, Example, Source, Unusable
from thyroid_dl.data.catalogue import Facts
from thyroid_dl.data.classes import Target
from thyroid_dl.data.dataset import DataSet
from thyroid_dl.data.labelling import Labelling, resolve_labelling
from thyroid_dl.data.options import DataOptions
from thyroid_dl.data.sources.mix import Mix
from thyroid_dl.data.splitting import splits
from thyroid_dl.data.splitting.leaks import Leaks, find_leaks, leaks_of_public_sets
from thyroid_dl.data.splitting.origin import Origin
from thyroid_dl.data.splitting.provenance import SeenData
from thyroid_dl.errors import InputError, nearest


class SplitData:
    """The part of the DataModule that checks and splits cases.

    It never changes: each `with_...` method returns a new one, which shares its decoded files.

    Attributes:
        sets: The sets that are split and scored: one, unless the source is a mix.
        links: Pairs of cases, of two sets, that show one image or one person.
    """

    def __init__(
        self,
        source: Source | Mix,
        options: DataOptions | None = None,
        with_masks: bool = True,
        default_targets: Sequence[str] = (),
    ) -> None:
        self.source = source
        self._with_masks, self._default_targets = with_masks, default_targets
        self.options = options = options or DataOptions()
        if isinstance(source, Mix):
            members = mixing.read_mix(source, options, with_masks, default_targets)
            self.sets = mixing.joined([one for one in members if not one.origin], source, options, with_masks)
            self._generated_members = [one for one in members if one.origin]
        else:
            one = DataSet(source, options, with_masks, default_targets)
            if not set(one.absent) <= set(one.labels.names):
                one = mixing.with_common_labels(one, mixing.labels_of([one]))
            self.sets, self._generated_members = [one], []
        self.links = mixing.links_between(self.sets)

    @cached_property
    def facts(self) -> dict[str, Facts]:
        """Of every set's cases, by name."""
        return {name: facts for one in self.sets for name, facts in one.catalogue.facts.items()}

    @property
    def labelling(self) -> Labelling:
        """What the values of a mask of these data mean."""
        own = self.sets[0].catalogue
        is_as_read = len(self.sets) == 1 and own.labels == self.labels
        return own.labelling if is_as_read else resolve_labelling([], self.labels.values)

    @property
    def labels(self) -> Labels:
        return self.sets[0].labels

    @property
    def target_name(self) -> str:
        """In a mix, the first set's."""
        return self._targets[0].name

    @property
    def classes(self) -> Labels:
        """Those of all the sets, in their order."""
        names = list(max(self._targets, key=lambda one: len(one.classes)).classes)
        if others := [one for one in self._targets if not set(one.classes) <= set(names)]:
            raise InputError(
                f"The sets of {self.source.root} have different classes: {', '.join(names)} and "
                f"{', '.join(others[0].classes)}. Name them alike with each set's key classes."
            )
        if len(names) < 2:
            raise InputError(
                f"{self.source.root} has only one class in {self.target_name} ({''.join(names) or 'none'}). "
                "Add cases of another class, or name another column with data.target."
            )
        return Labels.numbered(names)

    @property
    def _targets(self) -> list[Target]:
        if not (targets := [one.target for one in self.sets if one.target]):
            raise InputError(
                f"{self.source.root} was read without classes. Name their column with data.target."
            )
        return targets

    @property
    def origin(self) -> Origin | None:
        """Whom the cases derive from, if they are themselves generated."""
        return self.sets[0].origin

    @property
    def set_names(self) -> list[str]:
        """Empty unless the source is a mix."""
        return [one.name for one in self.sets if one.name]

    @property
    def has_subjects(self) -> bool:
        return all(one.has_subjects for one in self.sets)

    @property
    def has_given_splits(self) -> bool:
        return all(one.has_given_splits for one in self.sets)

    @property
    def listed_cases(self) -> list[Case]:
        """The usable cases, with the subjects and splits that are given."""
        return [case for one in self._kept_sets for case in one.listed_cases]

    @property
    def split_cases(self) -> list[Case]:
        """Every case with its split: as given, with whatever is not given drawn by subject."""
        return [case for one in self._kept_sets for case in one.split_cases]

    @property
    def left_out(self) -> list[Unusable]:
        return [case for one in self._kept_sets for case in one.left_out]

    @cached_property
    def leaks(self) -> Leaks:
        within = sum((one.leaks() for one in self._kept_sets), Leaks())
        if not self.links:
            return within
        placed = [case for one in self._kept_sets if one.can_be_split for case in one.split_cases]
        return within + find_leaks(placed, self.links)

    @cached_property
    def generated_sets(self) -> list[DataSet]:
        """Read only for training: scoring needs none of them."""
        folder, pairs = self.options.synthetic, list(self._generated_members)
        if folder is not None:
            pairs.append(
                synthetic.read_generated(Path(folder), self.options.memory_gb, self._default_targets)
            )
        if self._default_targets:
            return [synthetic.with_classes_of(one, self.classes) for one in pairs]
        return [synthetic.for_training(one, self.labels) for one in pairs]

    def require_usable(self) -> None:
        for one in self.sets:
            try:
                one.require_usable()
            except InputError as error:
                if isinstance(self.source, Mix):
                    raise self.source.error_in(str(one.name), error) from error
                raise

    def require_annotated(self, labels: Sequence[str]) -> None:
        """That a model of these labels has masks or boxes of each to learn from, and a use for each set."""
        train = self.cases("train")
        for label in labels:
            if not any(case.annotation(label) in ("mask", "box") for case in train):
                raise InputError(
                    f"No training case in {self.source.root} is annotated for {label}, so it cannot be "
                    "learnt. Add data that have its masks or boxes, or leave it out with data.labels."
                )
        for name in self.set_names:
            own = [case for case in self.listed_cases if case.dataset == name]
            if own and not any(case.annotation(label) for case in own for label in labels):
                raise InputError(
                    f"The set {name} in {self.source.root} says nothing of the model's labels "
                    f"({', '.join(labels)}). Leave it out with data.without=[{name}]."
                )

    def cases(self, split: str) -> list[Case]:
        """The cases of train, val, test or all; perhaps none. Splits that leak are refused."""
        if split == "all":
            return self.listed_cases
        if split not in splits.SPLITS:
            raise InputError(f"There is no split called {split}. {nearest(split, [*splits.SPLITS, 'all'])}")
        self.leaks.refuse()
        return [case for case in self.split_cases if case.split == split]

    def required_cases(self, split: str) -> list[Case]:
        if cases := self.cases(split):
            return cases
        present = ", ".join(name for name in splits.SPLITS if self.cases(name)) or "none"
        fix = (
            "Add subjects (those who share an image count as one), or place some there in splits.csv."
            if self.has_subjects
            else f"Place some there, or name the subjects so that it can be drawn. {splits.NAMING_SUBJECTS}"
        )
        raise InputError(f"{self.source.root} has no {split} split (it has: {present}). {fix}")

    def folds(self, count: int) -> dict[str, int]:
        """The fold of each train and val case, by its name."""
        for one in self.sets:
            one.require_subjects("folds=")
        pool = self.required_cases("train") + self.cases("val")
        links = self.links + [pair for one in self.sets for pair in one.duplicates]
        return splits.draw_folds(pool, links, count, self.options.split_seed)

    def splits_table(self) -> pd.DataFrame:
        rows = [(case.name, case.subject, case.split) for case in self.split_cases]
        return pd.DataFrame(rows, columns=["case", "subject", "split"])

    def load(self, case: Case) -> Example:
        return self._set_named(case.dataset).load(case)

    def nodules(self, case: Case) -> list[Nodule]:
        return self._set_named(case.dataset).nodules(case)

    def marked_labels(self, case: Case) -> set[str]:
        return self._set_named(case.dataset).marked_labels(case)

    def has_marked(self, cases: Sequence[Case]) -> bool:
        """Whether any of these cases has an object, in its mask or as a box."""
        return any(map(self.marked_labels, cases))

    def contents(self) -> dict[str, dict[str, str | None]]:
        """By case name, what must not change while a run or a sweep is unfinished."""
        own = {case.name: one.content(case) for one in self._kept_sets for case in one.split_cases}
        return own | {
            f"synthetic:{case.name}": one.content(case)
            for one in self.generated_sets
            for case in one.listed_cases
        }

    def records(self, fitted: bool) -> list[SeenData]:
        """What a run keeps of these data: a record for each set."""
        return [one.record(one.split_cases, fitted) for one in self._kept_sets]

    def inherited(self) -> list[SeenData]:
        """What generators saw, whose images a model would learn from. A leak through them is refused."""
        seen = list(self.origin.seen) if self.origin else []
        for pairs in self.generated_sets:
            assert pairs.origin
            for one in self._kept_sets:
                synthetic.refuse_leaks(pairs.origin, pairs.source.root, one)
            seen += pairs.origin.seen
        return seen

    def is_external(self, seen: Sequence[SeenData]) -> bool:
        """Whether none of a run's records is of any of these sets."""
        return all(one.placed_by(seen) is None for one in self.sets)

    def placed_by(self, seen: Sequence[SeenData]) -> list[Case]:
        """The cases in the splits that a run's records give them. Those that they lack have none."""
        return [case for one in self.sets for case in one.placed_by(seen) or one.listed_cases]

    def fitted_on(self, seen: Sequence[SeenData], cases: Sequence[Case], split: str = "train") -> list[str]:
        """The subjects and images among these cases that a run fitted on (or had in `split`), as lines."""
        return [line for one, own in self.by_set(cases) if own for line in one.fitted_on(seen, own, split)]

    def with_earlier_splits(self, seen: Sequence[SeenData]) -> Self:
        """These data as a run split them, if they give no splits. Subjects who joined since are in none.

        A set that is external to the run loses the cases that the run was validated on.
        """
        return self._with_sets([one.with_earlier_splits(seen) for one in self.sets])

    def with_extended_splits(self, placed: Sequence[Case]) -> Self:
        """These data with the cases where a run had them, and splits drawn for subjects who joined since."""
        return self._with_sets([one.with_extended_splits(own) for one, own in self.by_set(placed)])

    def with_splits(self, moved: dict[str, str]) -> Self:
        """These data, with some cases, by name, in other splits."""
        return self._with_sets([one.with_splits(moved) for one in self._kept_sets])

    def with_mixture(self, synthetic: str | None, share: float) -> Self:
        """These data, with other generated pairs or another fraction of them."""
        twin = copy.copy(self)
        twin.options = replace(self.options, synthetic=synthetic, synthetic_share=share)
        if synthetic != self.options.synthetic:
            vars(twin).pop("generated_sets", None)
        return twin

    def only_set(self, name: str) -> Self:
        """One set of a mix, with the names, labels and splits that it has there."""
        return self._with_sets([one for one in self._kept_sets if one.name == name])

    def without_sets(self, names: Sequence[str]) -> Self:
        """A mix as `data.without` gives it, with the labels of the sets that remain."""
        assert isinstance(self.source, Mix)
        rest = [one for one in self.sets if one.name not in names]
        twin = self._with_sets(mixing.joined(rest, self.source, self.options, self._with_masks))
        twin._generated_members = [one for one in self._generated_members if one.name not in names]
        vars(twin).pop("generated_sets", None)
        return twin

    @cached_property
    def _kept_sets(self) -> list[DataSet]:
        """Less the public sets' subjects whom another set holds out, since users cannot mend those."""
        if not self.links:
            return self.sets
        placed = [case for one in self.sets if one.can_be_split for case in one.split_cases]
        dropped = leaks_of_public_sets(placed, self.links, {one.name for one in self.sets if one.is_public})
        return [one.without(dropped) for one in self.sets]

    def _with_sets(self, sets: list[DataSet]) -> Self:
        twin = copy.copy(self)
        twin.sets = sets
        for derived in ("facts", "leaks", "_kept_sets"):
            vars(twin).pop(derived, None)
        return twin

    def _set_named(self, name: str | None) -> DataSet:
        return next(one for one in self.sets if one.name == name)

    def by_set(self, cases: Sequence[Case]) -> Iterator[tuple[DataSet, list[Case]]]:
        for one in self.sets:
            yield one, [case for case in cases if case.dataset == one.name]
