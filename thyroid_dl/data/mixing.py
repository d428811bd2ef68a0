"""Joining data sets: the labels that they have between them, and the people and images that they share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from thyroid_dl.core.labels import UNNAMED, Labels
from thyroid_dl.data.dataset import DataSet
from thyroid_dl.data.loading.decoded import DecodedCases
from thyroid_dl.data.options import DataOptions, as_names
from thyroid_dl.data.sources.mix import Mix
from thyroid_dl.data.splitting.duplicates import Duplicate, find_duplicates_between
from thyroid_dl.data.splitting.origin import Origin
from thyroid_dl.data.splitting.remembered import searched
from thyroid_dl.errors import InputError, nearest


def read_mix(
    mix: Mix, options: DataOptions, with_masks: bool, default_targets: Sequence[str]
) -> list[DataSet]:
    """Each set as it is alone."""
    mix.refuse_ignored(options)
    decoded, sets = DecodedCases(options.decoded_bytes), []
    for member in mix.members:
        try:
            own = member.options(options)
            if Origin.find(member.source.root):  # Its classes have their names already.
                own = replace(own, target=member.keys.get("target"), classes=member.keys.get("classes"))
            sets.append(
                DataSet(member.source, own, with_masks, default_targets, member.name, member.weight, decoded)
            )
        except InputError as error:
            raise mix.error_in(member.name, error) from error
    return sets


def joined(real: Sequence[DataSet], mix: Mix, options: DataOptions, with_masks: bool) -> list[DataSet]:
    """The sets, painted with the labels of the whole mix."""
    if not real:
        raise InputError(f"{mix.root} leaves no set of real scans to validate on. Add one.")
    labels = _chosen(labels_of(real), options, mix)
    if with_masks:
        for one in real:
            _require_common_label(one, labels, mix)
    return [with_common_labels(one, labels) for one in real]


def labels_of(sets: Sequence[DataSet]) -> Labels:
    """By name, all that the sets annotate or know to be absent."""
    return Labels.union(name for one in sets for name in (*one.catalogue.labels.names, *one.absent))


def with_common_labels(one: DataSet, labels: Labels) -> DataSet:
    return one.with_labels(
        labels, {name: name for name in one.catalogue.labels.names if name in labels.values}
    )


def _chosen(labels: Labels, options: DataOptions, mix: Mix) -> Labels:
    if options.labels in (None, "all"):
        return labels
    names = [name.casefold() for name in as_names(options.labels)]
    for name in names or ["[]"]:
        if name not in labels.values:
            raise InputError(
                f"data.labels: {name} is annotated in no set of {mix.root}. {nearest(name, labels.names)}"
            )
    return Labels.union(names)


def _require_common_label(one: DataSet, labels: Labels, mix: Mix) -> None:
    own = one.catalogue.labels.names
    if UNNAMED in own and labels.names != [UNNAMED]:
        problem = "Nothing says what its masks mark. Name that in its entry, as in labels: [nodule]."
    elif labels.values.keys().isdisjoint([*own, *one.absent]):
        problem = (
            f"It labels {', '.join(own)}, and says nothing of {', '.join(labels.names)}. "
            f"Leave it out with data.without=[{one.name}]."
        )
    else:
        return
    raise mix.error_in(str(one.name), InputError(problem))


def links_between(sets: Sequence[DataSet]) -> list[Duplicate]:
    """Pairs of cases, of two sets, that show one image or one person."""
    links = []
    for first, second in combinations(sets, 2):
        links += searched(
            find_duplicates_between, first.catalogue.fingerprints, second.catalogue.fingerprints
        )
        case_of = {digest: name for name, digest in first.patients.items()}
        links += [
            Duplicate(case_of[digest], name, "patient")
            for name, digest in second.patients.items()
            if digest in case_of
        ]
        if first.present.record.names_same_subjects(second.present):
            case_of = {case.own_subject: case.name for case in first.listed_cases if case.own_subject}
            others = {case.own_subject: case.name for case in second.listed_cases}
            links += [Duplicate(case_of[s], others[s], "subject") for s in case_of if s in others]
    return links
