"""What is to be classified: the column that holds the classes, and each nodule with its class."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.nodules import Nodule, Outline, classified_labels
from thyroid_dl.core.regions import windowed_components
from thyroid_dl.data.cases import Case, Example, Unusable
from thyroid_dl.data.catalogue import Catalogue
from thyroid_dl.data.options import DataOptions, as_names
from thyroid_dl.errors import InputError, nearest
from thyroid_dl.io.tables import column_name

LABEL = "label"  # As a target: each object's class is its label, unless the data have such a column.
USUAL_TARGETS = ("malignant", "class")
MOST_CLASSES = 20

_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "unknown"}
_MALIGNANCY = {
    **dict.fromkeys(("0", "no", "n", "false", "b", "benign"), "benign"),
    **dict.fromkeys(("1", "yes", "y", "true", "m", "malignant"), "malignant"),
}
_NEGATIVE = re.compile(r"benign|normal|healthy|control|negative|neg\b|no\b|non|not\b|false|low|良性")
_SEVERAL = re.compile(r"[,;|+/&]| and | or ")
_SAME_NODULE_IOU = 0.7
_LEAST_PIXELS = 25


@dataclass(frozen=True)
class Target:
    """A column, and the class that each of its values stands for.

    Attributes:
        classes: In their order. Of two, the second is the positive one.
        class_of: By the value in lower case. Any other value has no class.
    """

    name: str
    classes: tuple[str, ...]
    class_of: Mapping[str, str]

    def of(self, case: Case, label: str | None, box: Box | None = None) -> str | None:
        return self.class_of.get(_value(self.name, case, label, box))

    def describe(self, case: Case, catalogue: Catalogue) -> str:
        """The classes of all that the case marks, to tell when one has changed."""
        return repr([self.of(case, *one) for one in _objects(case, catalogue)])

    def nodules(self, example: Example) -> list[Nodule]:
        """Those with a class, the largest first."""
        return [one for one in nodules_of(example, self.of) if one.truth]


def nodules_of(example: Example, class_of: Callable[..., str | None] = lambda *_: None) -> list[Nodule]:
    """The largest first. Where nothing marks any, the whole image stands for one."""
    case, scan = example.case, example.scan
    if not (labels := _annotated_labels(case, example.labels.names)):
        return [replace(Nodule.whole(scan), truth=class_of(case, None))]
    found = [
        replace(Nodule.in_box(scan, box), truth=class_of(case, box.label, box))
        for box in case.boxes
        if box.label in labels
    ]
    for label in (label for label in labels if case.annotation(label) == "mask"):
        found += [
            replace(Nodule.in_region(scan, *component), truth=class_of(case, label))
            for component in _components(example.region(label))
        ]
    return sorted(found, key=lambda one: -one.region.sum())


def read_target(
    root: Path, cases: Sequence[Case], catalogue: Catalogue, options: DataOptions, defaults: Sequence[str]
) -> Target:
    """That of `data.target`, or else the first of `defaults` that the data have."""
    name = _column(root, cases, catalogue, options.target, defaults)
    values = {
        _value(name, case, *one): case.name for case in cases[::-1] for one in _objects(case, catalogue)
    }
    values = {value: case for value, case in values.items() if value not in _MISSING}
    if options.classes is None:
        class_of = _natural_classes(root, name, values)
        return Target(name, tuple(sorted(set(class_of.values()), key=_order)), class_of)
    class_of = _given_classes(options.classes)
    if class_of.keys().isdisjoint(values):
        raise InputError(
            f"data.classes names no value of {name} in {root}. {nearest('', sorted(values)[:MOST_CLASSES])}"
        )
    return Target(name, tuple(dict.fromkeys(class_of.values())), class_of)


def with_classes(
    cases: Sequence[Case], target: Target, catalogue: Catalogue, is_chosen: bool, is_public: bool
) -> tuple[list[Case], list[Unusable]]:
    """The cases with their classes, and those that have no class or two. `is_chosen`: by `data.classes`."""
    kept, unusable, conflicts = [], [], _conflicts(cases, target, catalogue)
    for case in cases:
        objects = _objects(case, catalogue)
        classes = sorted({name for one in objects if (name := target.of(case, *one))})
        if case.name in conflicts:
            unusable.append(Unusable(case.name, conflicts[case.name], known=is_public))
        elif classes or not objects:
            kept.append(replace(case, classes=tuple(classes)))
        elif (value := _value(target.name, case, *objects[0])) not in _MISSING:
            reason = f"Its {target.name} is {value}, which data.classes leaves out."
            unusable.append(Unusable(case.name, reason, known=True))
        else:
            reason = f"{case.image} has no value for {target.name}."
            unusable.append(Unusable(case.name, reason, known=is_public or is_chosen))
    return kept, unusable


def outline_of(case: Case, labels: Labels) -> Outline:
    """What marks the case's nodules."""
    if not (names := _annotated_labels(case, labels.names)):
        return "image"
    return "mask" if all(case.annotation(name) == "mask" for name in names) else "box"


def _column(
    root: Path, cases: Sequence[Case], catalogue: Catalogue, wanted: str | None, defaults: Sequence[str]
) -> str:
    columns = {
        name for case in cases for one in (case.metadata, *(b.targets for b in case.boxes)) for name in one
    }
    has_labels = len(classified_labels(catalogue.labels.names)) > 1
    if wanted is not None:
        if (name := column_name(str(wanted))) in columns or (name == LABEL and has_labels):
            return name
        offer = nearest(name, columns) if columns else "It has no column but its own."
        raise InputError(f"data.target: {root} has no column {wanted}. {offer}")
    if found := [name for name in defaults if name in columns]:
        return found[0]
    if has_labels and LABEL not in columns:
        return LABEL
    if columns:
        raise InputError(
            f"Nothing says which column of {root} holds the class. Add data.target=COLUMN. "
            + nearest("", columns)
        )
    raise InputError(
        f"{root} gives no classes. Add a column to a manifest and name it with data.target=COLUMN, or put "
        "the images in folders such as benign/ and malignant/."
    )


def _annotated_labels(case: Case, names: list[str]) -> list[str]:
    return classified_labels([name for name in names if case.annotation(name)])


def _objects(case: Case, catalogue: Catalogue) -> list[tuple[str | None, Box | None]]:
    """All that has a class, without reading a file: each box, each label of the mask, or the whole image."""
    if not (labels := _annotated_labels(case, catalogue.labels.names)):
        return [(None, None)]
    marked = catalogue.marked_labels(case) if case.mask else set()
    masks = [(label, None) for label in labels if label in marked and case.annotation(label) == "mask"]
    return [*((box.label, box) for box in case.boxes if box.label in labels), *masks]


def _value(column: str, case: Case, label: str | None, box: Box | None) -> str:
    cells = {LABEL: label or ""} | case.metadata | (box.targets if box else {})
    return _plain(cells.get(column, ""))


def _plain(value: object) -> str:
    """`Benign ` is `benign`, and a spreadsheet's `1.0` is `1`."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(str(value).split()).casefold())


def _natural_classes(root: Path, name: str, values: Mapping[str, str]) -> dict[str, str]:
    """`values` gives a case that has each."""
    if name in ("malignant", "malignancy", "is_malignant") and values.keys() <= _MALIGNANCY.keys():
        return {value: _MALIGNANCY[value] for value in values}
    for value, case in values.items():
        parts = {part.strip() for part in _SEVERAL.split(value)}
        if len(parts) > 1 and (parts <= values.keys() or parts <= _MALIGNANCY.keys()):
            raise InputError(f"{root} gives {case} two classes at once: its {name} is '{value}'. Keep one.")
    numbers = sorted(value for value in values if value.isdecimal())
    words = sorted(value for value in values if not re.search(r"\d", value))
    if numbers and words:
        raise InputError(
            f"The column {name} of {root} mixes numbers and words, such as {numbers[0]} "
            f"(for {values[numbers[0]]}) and {words[0]} (for {values[words[0]]}). Write them one way, or say "
            "which are one class, as in 'data.classes={benign:[benign,0],malignant:[malignant,1]}'."
        )
    if len(values) > MOST_CLASSES:
        raise InputError(
            f"The column {name} of {root} has {len(values)} values, and the most is {MOST_CLASSES}. "
            "Name another column with data.target, or group the values with data.classes."
        )
    return {value: value for value in values}


def _given_classes(given: Any) -> dict[str, str]:
    groups = given if isinstance(given, Mapping) else {value: value for value in as_names(given)}
    class_of: dict[str, str] = {}
    for name, values in groups.items():
        for value in map(_plain, as_names(values)):
            if class_of.setdefault(value, _plain(name)) != _plain(name):
                raise InputError(f"data.classes puts {value} in two classes. Keep it in one.")
    if len(set(class_of.values())) < 2:
        raise InputError(
            "data.classes needs two classes or more, as in 'data.classes={low:[2,3],high:[4c,5]}'."
        )
    return class_of


def _order(name: str) -> tuple[Any, ...]:
    """Benign and its like come first, and 10 comes after 9."""
    return not _NEGATIVE.match(name), [
        part.zfill(9) if part.isdecimal() else part for part in re.split(r"(\d+)", name)
    ]


def _conflicts(cases: Sequence[Case], target: Target, catalogue: Catalogue) -> dict[str, str]:
    """By case name, why one nodule has two classes: in one case, or in two that have the same image."""
    by_image = defaultdict(list)
    for case in cases:
        for label, box in _objects(case, catalogue):
            if name := target.of(case, label, box):
                by_image[catalogue.facts[case.name].fingerprint.digest].append((case, label, box, name))
    conflicts: dict[str, str] = {}
    for first, second in (pair for objects in by_image.values() for pair in combinations(objects, 2)):
        (case, label, box, name), (other, other_label, other_box, other_name) = first, second
        masks = {catalogue.facts[one.name].mask_digest for one in (case, other)}
        is_same = (
            box.iou(other_box) >= _SAME_NODULE_IOU
            if box and other_box
            else len(masks) == 1 and label == other_label
        )
        if is_same and name != other_name:
            reason = f"One nodule has two classes: {name} in {case.name} and {other_name} in {other.name}."
            conflicts |= dict.fromkeys((case.name, other.name), reason)
    return conflicts


def _components(region: np.ndarray) -> Iterable[tuple[tuple[slice, ...], np.ndarray]]:
    """Each one's window and its pixels there. Specks beside a larger component are no nodules."""
    parts = list(windowed_components(region))
    least = min(_LEAST_PIXELS, max((part.sum() for _, part in parts), default=0))
    return [(window, part) for window, part in parts if part.sum() >= least]
