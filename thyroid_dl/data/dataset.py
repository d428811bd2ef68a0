"""One source as it was read: its cases, who is who, and its splits."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.nodules import Nodule
from thyroid_dl.data.cases import Case, Example, Listing, Source, Unusable, prefixed
from thyroid_dl.data.catalogue import Catalogue
from thyroid_dl.data.classes import USUAL_TARGETS, Target, nodules_of, read_target, with_classes
from thyroid_dl.data.generated_crops import nodule_in_crop
from thyroid_dl.data.loading.decoded import BoundedCache, DecodedCases
from thyroid_dl.data.options import DataOptions, as_names
from thyroid_dl.data.sources.layouts.folder_names import roboflow_original
from thyroid_dl.data.sources.manifest import Manifest
from thyroid_dl.data.splitting import patients, splits
from thyroid_dl.data.splitting.duplicates import Duplicate
from thyroid_dl.data.splitting.leaks import Leaks, find_leaks, published_leaks
from thyroid_dl.data.splitting.origin import MANIFEST, Origin
from thyroid_dl.data.splitting.provenance import Present, SeenData
from thyroid_dl.errors import InputError, bullet_list


class DataSet:
    """It never changes: each `with_...` method returns a new one, which shares its catalogue.

    Attributes:
        name: In a mix. The names of its cases and subjects then start with `NAME/`.
        origin: Whom the cases derive from, if they are generated.
        target: What its nodules are classified by, if that was asked for.
        labels: Those that its examples are painted with.
        listed_cases: The usable cases, with the subjects and splits that are given.
    """

    def __init__(
        self,
        source: Source,
        options: DataOptions,
        with_masks: bool,
        default_targets: Sequence[str],
        name: str | None = None,
        weight: float | None = None,
        decoded: DecodedCases | None = None,
    ) -> None:
        self.origin = Origin.find(source.root)
        has_target = bool(default_targets) or options.names_classes
        if has_target and self.origin and self.origin.target and (source.root / MANIFEST).is_file():
            source = Manifest(source.root / MANIFEST)  # Only the table has a generated folder's classes.
        self.source, self.options, self.name, self.weight = source, options, name, weight
        self._require_masks(with_masks)
        if with_masks:
            listing = source.list_cases()
        else:
            listing = source.list_for_classes() if has_target else source.list_images()
        if not listing.cases and not listing.unusable:
            raise InputError(f"{source.root} has no cases. data.root should be {source.layout}.")
        self.origin = self.origin or Origin.of_images([case.image for case in listing.cases], source.root)
        self._require_masks(with_masks)
        if self.origin:
            listing.labels = self.origin.labels
        self.is_public = source.population is not None or listing.published_splits
        self.absent = tuple(label.casefold() for label in as_names(options.absent))
        decoded = decoded or DecodedCases(options.decoded_bytes)  # The sets of a mix share one.
        self.catalogue = Catalogue(source.root, self._named(listing), options, decoded)
        self.labels = self.catalogue.labels
        self._own_names = {label: label for label in self.labels.names}
        self.left_out = list(self.catalogue.unusable)
        cases = self._with_given_subjects_and_splits(self.catalogue.cases, listing.published_splits)
        facts = self.catalogue.facts
        ids = {case.name: facts[case.name].patient_digest for case in cases if options.patient_ids}
        self.patients = patients.without_placeholders(ids, cases)
        self.listed_cases = patients.with_one_subject_each(cases, self.patients)
        self.target: Target | None = None
        self._without_class: list[Unusable] = []
        self._nodules = BoundedCache[list[Nodule]](options.nodule_bytes)  # Each compared method asks again.
        if has_target and self.listed_cases:
            self._read_classes(default_targets or USUAL_TARGETS)

    @property
    def has_subjects(self) -> bool:
        return all(case.subject for case in self.listed_cases)

    @property
    def has_given_splits(self) -> bool:
        return any(case.split for case in self.listed_cases)

    @property
    def duplicates(self) -> list[Duplicate]:
        """Generated images are alike because one network drew them, whatever their subjects."""
        return [] if self.origin else self.catalogue.duplicates

    @cached_property
    def split_cases(self) -> list[Case]:
        """Every case with its split: as given, with whatever is not given drawn by subject."""
        return self._cut_to_fraction(self._drawn_splits())

    def leaks(self) -> Leaks:
        return find_leaks(self.listed_cases, self.duplicates + patients.links(self.patients))

    def require_usable(self) -> None:
        if unlabelled := self.catalogue.unlabelled:
            others = f" {len(unlabelled) - 1} more masks are like it." if len(unlabelled) > 1 else ""
            raise InputError(unlabelled[0].reason + others)
        unusable = [case.reason for case in self.catalogue.unusable + self._without_class if not case.known]
        if unusable and not self.options.skip_unusable:
            raise InputError(
                "These cases are unusable. Mend them, or leave them out with data.skip_unusable=true:"
                + bullet_list(unusable)
            )
        if not self.listed_cases:
            raise InputError(
                f"{self.source.root} has no usable case. `thyroid-dl inspect` gives the reasons."
            )

    def require_subjects(self, key: str) -> None:
        if not self.has_subjects:
            raise InputError(
                f"{key} goes by subject, and {self.source.root} names none. {splits.NAMING_SUBJECTS}"
            )

    def load(self, case: Case) -> Example:
        own = self.catalogue.load(case)
        if self.labels == own.labels:
            return own
        regions = {label: own.region(name) for label, name in self._own_names.items()}
        label_map = self.labels.paint(regions) if regions else own.label_map * 0
        return replace(own, label_map=label_map, labels=self.labels)

    def nodules(self, case: Case) -> list[Nodule]:
        """The largest first. Where there is a target, only those that have a class."""
        if (nodules := self._nodules.get(case.name)) is None:
            example = self.load(case)
            if self.origin and self.origin.crops:
                nodules = [replace(nodule_in_crop(example), truth=next(iter(case.classes), None))]
            else:
                nodules = self.target.nodules(example) if self.target else nodules_of(example)
            self._nodules.keep(case.name, nodules, sum(one.pixels.nbytes for one in nodules))
        return nodules

    def marked_labels(self, case: Case) -> set[str]:
        """The labels that have an object in this case, in its mask or as a box."""
        marked = self.catalogue.marked_labels(case)
        return {label for label, name in self._own_names.items() if name in marked}

    def record(self, cases: Sequence[Case], fitted: bool = False) -> SeenData:
        return SeenData.of(Present(self.source.population, cases, self.catalogue.fingerprints), fitted)

    @cached_property
    def present(self) -> Present:
        return Present(self.source.population, self.listed_cases, self.catalogue.fingerprints)

    def placed_by(self, seen: Sequence[SeenData]) -> list[Case] | None:
        """The cases as a run's record of this set splits them. None if it has no such record."""
        record = self.present.own_record(seen)
        return record.placed(self.present) if record else None

    def fitted_on(self, seen: Sequence[SeenData], cases: Sequence[Case], split: str = "train") -> list[str]:
        lines = (line for record in seen for line in record.leaks(self.present, cases, split))
        return list(dict.fromkeys(lines))

    def content(self, case: Case) -> dict[str, str | None]:
        """All about a case that decides what is learnt from it."""
        content = self.catalogue.content(case)
        if self.target:
            content["class"] = self.target.describe(case, self.catalogue)
        return content | {"weight": str(self.weight)} if self.name else content

    def with_labels(self, labels: Labels, own_names: Mapping[str, str]) -> "DataSet":
        """Painted with other labels, of which it has those in `own_names`. The rest become unknown."""
        label_of = {name: label for label, name in own_names.items()}

        def relabelled(case: Case) -> Case:
            drawn = label_of if case.annotated is None else case.annotated
            annotated = tuple(label_of[name] for name in drawn if name in label_of)
            return replace(
                case,
                annotated=None if len(annotated) == len(labels) else annotated,
                boxes=tuple(
                    replace(box, label=label_of[box.label]) for box in case.boxes if box.label in label_of
                ),
            )

        twin = self._with_cases([relabelled(case) for case in self.listed_cases])
        twin.labels, twin._own_names = labels, dict(own_names)
        return twin

    def with_earlier_splits(self, seen: Sequence[SeenData]) -> "DataSet":
        if (placed := self.placed_by(seen)) is None:
            reason = "The run's checkpoint was chosen on this image or its subject, so it is not external."
            used = [record.used_in("val", self.present) for record in seen]
            validated = [
                case.name
                for case in self.listed_cases
                if any(case.name in names or case.subject in subjects for names, subjects in used)
            ]
            return self.without({name: Unusable(name, reason, known=True) for name in validated})
        if self.has_given_splits:
            return self
        twin = self._with_cases(splits.with_unused_in_train(placed))
        twin.split_cases = twin._cut_to_fraction([case for case in twin.listed_cases if case.split])
        return twin

    def with_extended_splits(self, placed: Sequence[Case]) -> "DataSet":
        if self.has_given_splits or not self.has_subjects:
            return self
        placed = splits.with_duplicates_placed(placed, self.duplicates)
        joined = [case for case in placed if case.split is None]
        drawn = splits.hold_out(joined, self.duplicates, self._shares, self.options.split_seed)
        by_name = {case.name: case for case in drawn}
        return self._with_cases(splits.with_unused_in_train([by_name.get(c.name, c) for c in placed]))

    def with_splits(self, moved: Mapping[str, str]) -> "DataSet":
        twin = copy.copy(self)
        twin.split_cases = [replace(c, split=moved.get(c.name, c.split)) for c in self.split_cases]
        return twin

    def without(self, reasons: Mapping[str, Unusable]) -> "DataSet":
        """Less some cases, by name. The others stay in the splits that they have."""
        if not any(case.name in reasons for case in self.listed_cases):
            return self
        twin = self._with_cases([case for case in self.listed_cases if case.name not in reasons])
        twin.left_out = self.left_out + [reasons[c.name] for c in self.listed_cases if c.name in reasons]
        if self.can_be_split:
            twin.split_cases = [case for case in self.split_cases if case.name not in reasons]
        return twin

    @property
    def can_be_split(self) -> bool:
        return self.has_subjects or (self.has_given_splits and self.options.train_fraction == 1)

    def _with_cases(self, cases: list[Case]) -> "DataSet":
        twin = copy.copy(self)
        twin.listed_cases = cases
        for derived in ("split_cases", "present"):
            vars(twin).pop(derived, None)
        return twin

    @property
    def _shares(self) -> dict[str, float]:
        return {"val": self.options.val_share, "test": self.options.test_share}

    def _cut_to_fraction(self, cases: list[Case]) -> list[Case]:
        if (fraction := self.options.train_fraction) == 1:
            return cases
        self.require_subjects("data.train_fraction")
        return splits.keep_fraction(cases, self.duplicates, fraction, self.options.split_seed)

    def _drawn_splits(self) -> list[Case]:
        cases, options = self.listed_cases, self.options
        if not self.has_given_splits and not self.has_subjects:
            raise InputError(
                f"{self.source.root} does not say which images are of one person, and a split that parts a "
                f"person's images inflates every score. {splits.NAMING_SUBJECTS}"
            )
        if not self.has_given_splits:
            shares = self._shares
        elif self.has_subjects and {"train"} <= {case.split for case in cases} <= {"train", "test"}:
            shares = {"val": options.val_share}
        else:
            return cases
        return splits.hold_out(cases, self.duplicates, shares, options.split_seed)

    def _read_classes(self, default_targets: Sequence[str]) -> None:
        cases, is_chosen = self.listed_cases, self.options.classes is not None
        options = self.options
        if self.origin and self.origin.target and not options.names_classes:
            options = replace(options, target=self.origin.target, classes=self.origin.classes)
        elif self.origin and not options.names_classes:
            raise InputError(
                f"{self.source.root} has images without classes, from {self.origin.model}. Train the "
                "generator on data with classes, and name their column with data.target."
            )
        self.target = read_target(self.source.root, cases, self.catalogue, options, default_targets)
        self.listed_cases, self._without_class = with_classes(
            cases, self.target, self.catalogue, is_chosen, self.is_public
        )
        self.left_out += self._without_class

    def _require_masks(self, with_masks: bool) -> None:
        if with_masks and self.origin and self.origin.labels is None:
            raise InputError(
                f"{self.source.root} has images without masks, from {self.origin.model}. "
                "Generate pairs with a run of model=mask_gan, or of model=diffusion on masks."
            )

    def _named(self, listing: Listing) -> Listing:
        cases = [
            replace(
                case,
                name=prefixed(self.name, case.name),
                dataset=self.name,
                absent=tuple(dict.fromkeys(case.absent + self.absent)),
            )
            for case in listing.cases
        ]
        unusable = [replace(one, case=prefixed(self.name, one.case)) for one in listing.unusable]
        return replace(listing, cases=cases, unusable=unusable)

    def _with_given_subjects_and_splits(self, cases: list[Case], are_published: bool) -> list[Case]:
        options = self.options
        path = Path(options.splits) if options.splits else self.source.splits_file()
        if path is not None:
            cases = splits.apply_splits_file(cases, path)
        elif are_published:
            dropped = published_leaks(cases, self.duplicates)
            self.left_out += dropped.values()
            cases = [case for case in cases if case.name not in dropped]
        if options.subject_pattern is not None:
            cases = splits.subjects_from_pattern(cases, options.subject_pattern)
        elif options.subjects == "one_per_image":
            cases = [
                replace(case, subject=roboflow_original(case.own_name) or case.own_name) for case in cases
            ]
        splits.check_complete(cases)
        return [replace(case, subject=case.subject and prefixed(self.name, case.subject)) for case in cases]
