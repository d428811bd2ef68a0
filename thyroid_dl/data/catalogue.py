"""One pass over a source's files, which finds out what each case is and which are unusable."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from thyroid_dl.data.cases import Case, Example, Source, Unusable
from thyroid_dl.data.duplicates import Duplicate, Fingerprint, find_duplicates, fingerprint
from thyroid_dl.data.labelling import LabelRequest, resolve_labelling
from thyroid_dl.errors import InputError
from thyroid_dl.io.masks import Paint
from thyroid_dl.io.scans import read_mask
from thyroid_dl.parallel import map_in_order


@dataclass(frozen=True)
class Facts:
    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...] | None
    fingerprint: Fingerprint
    paints: tuple[Paint, ...]
    no_spacing_reason: str | None = None


class Catalogue:
    """The usable cases of a source, with their facts by name, and the unusable ones with their reasons."""

    def __init__(self, source: Source, labels: LabelRequest, background: Iterable[Any]) -> None:
        listing = source.list_cases()
        if not listing.cases and not listing.unusable:
            raise InputError(f"{source.root} has no cases. data.root should be {source.layout}.")
        if repeated := [name for name, uses in Counter(c.name for c in listing.cases).items() if uses > 1]:
            raise InputError(f"{source.root} has two cases called {repeated[0]}. Rename one.")
        self.published_splits = listing.published_splits
        self.unusable = list(listing.unusable)
        self.facts: dict[str, Facts] = {}
        for case, found in zip(listing.cases, map_in_order(_examine, listing.cases, "Checking"), strict=True):
            if isinstance(found, Unusable):
                self.unusable.append(found)
            else:
                self.facts[case.name] = found

        paints = [facts.paints for facts in self.facts.values()]
        self.labelling = resolve_labelling(paints, labels, listing.labels, background, listing.background)
        self.labels = self.labelling.labels
        self.cases = [case for case in listing.cases if case.name in self.facts]
        # Kept apart from `unusable`: skipping these would drop a whole label, so they always stop a command.
        self.unlabelled: list[Unusable] = []
        for case in self.cases:
            try:
                self.labelling.values(self.facts[case.name].paints, case.mask)
            except InputError as error:
                self.unlabelled.append(Unusable(case.name, str(error)))

    @cached_property
    def duplicates(self) -> list[Duplicate]:
        return find_duplicates({name: facts.fingerprint for name, facts in self.facts.items()})

    def load(self, case: Case) -> Example:
        scan = case.read_scan()
        label_map = self.labelling.label_map(read_mask(case.mask, scan, case.image), case.mask)
        return Example(case, scan, label_map, self.labels)


def _examine(case: Case) -> Facts | Unusable:
    try:
        scan = case.read_scan()
        mask = read_mask(case.mask, scan, case.image)
    except InputError as error:
        return Unusable(case.name, str(error))
    return Facts(scan.shape, scan.spacing_mm, fingerprint(scan.pixels), mask.paints, scan.no_spacing_reason)
