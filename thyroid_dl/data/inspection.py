"""Everything worth knowing about a data set before training on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from thyroid_dl.core.scan import size_text
from thyroid_dl.data.cases import Case
from thyroid_dl.data.dataset import DataSet
from thyroid_dl.data.split_data import SplitData
from thyroid_dl.data.splitting import splits
from thyroid_dl.data.splitting.duplicates import duplicate_groups
from thyroid_dl.errors import InputError


def inspect_data(data: SplitData) -> dict[str, Any]:
    """The content of inspection.json. What would stop other commands is reported here, not raised."""
    try:
        cases, split_problem = data.split_cases, None
    except InputError as error:
        cases, split_problem = data.listed_cases, str(error)
    try:
        generated, synthetic_problem = data.generated_sets, None
        if not split_problem:
            data.inherited()
    except InputError as error:
        generated, synthetic_problem = [], str(error)
    facts = [data.facts[case.name] for case in cases]
    unlabelled = [case for one in data.sets for case in one.catalogue.unlabelled]
    marked = {name: labels for one in data.sets for name, labels in _marked(one).items()}
    uses = Counter(label for case in cases for label in marked.get(case.name, ()))
    copies = [pair for pair in data.links if pair.likeness not in ("patient", "subject")]
    sets = [_describe(one, [case for case in cases if case.dataset == one.name]) for one in data.sets]
    return {
        **_count(cases),
        "splits": _split_counts(cases),
        "splits_given": data.has_given_splits,
        "split_problem": split_problem,
        "synthetic_problem": synthetic_problem,
        "sizes": _commonest_first(size_text(fact.shape) for fact in facts),
        "spacings_mm": _commonest_first(_spacing_text(fact.spacing_mm) for fact in facts),
        "no_spacing": {
            c.name: f.no_spacing_reason for c, f in zip(cases, facts, strict=True) if f.no_spacing_reason
        },
        "labels": {name: {"value": value, "cases": uses[name]} for name, value in data.labels.values.items()},
        "classes": _commonest_first(name for case in cases for name in case.classes),
        "sets": sets + [_describe(one, one.listed_cases) for one in generated],
        "mask_values": _commonest_first(
            str(paint).removeprefix("the ") for fact in facts for paint in fact.paints
        ),
        "empty_masks": sum(c.mask is not None and not f.paints for c, f in zip(cases, facts, strict=True)),
        "unusable": [asdict(case) for case in [*data.left_out, *unlabelled]],
        "duplicates": duplicate_groups(copies + [p for one in data.sets for p in one.catalogue.duplicates]),
        "leaks": {
            "subjects": data.leaks.subjects,
            "pictures": [
                {
                    "first": pair.first.name,
                    "second": pair.second.name,
                    "likeness": pair.likeness,
                    "splits": [pair.first.split, pair.second.split],
                }
                for pair in data.leaks.pairs
            ],
        },
    }


def _describe(one: DataSet, cases: Sequence[Case]) -> dict[str, Any]:
    """`annotations` counts, for each label, the cases with a mask, a box, known absence or nothing."""
    annotations = {
        label: _commonest_first(case.annotation(label) or "unknown" for case in cases)
        for label in one.labels.names
    }
    about = {"name": one.name, "weight": one.weight, "generated": one.origin is not None}
    return about | _count(cases) | {"splits": _split_counts(cases), "annotations": annotations}


def _marked(one: DataSet) -> dict[str, set[str]]:
    unlabelled = {case.case for case in one.catalogue.unlabelled}
    return {case.name: one.marked_labels(case) for case in one.listed_cases if case.name not in unlabelled}


def _split_counts(cases: Sequence[Case]) -> dict[str, dict[str, int | None]]:
    members = {name: [case for case in cases if case.split == name] for name in splits.SPLITS}
    return {name: _count(own) for name, own in members.items() if own}


def _count(cases: Sequence[Case]) -> dict[str, int | None]:
    return {"cases": len(cases), "subjects": len({case.subject for case in cases if case.subject}) or None}


def _commonest_first(items: Any) -> dict[str, int]:
    return dict(Counter(items).most_common())


def _spacing_text(spacing_mm: tuple[float, ...] | None) -> str:
    return "unknown" if spacing_mm is None else "×".join(f"{size:.3g}" for size in reversed(spacing_mm))
