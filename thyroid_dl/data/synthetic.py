"""Generated images, as one more set to train on."""

from collections.abc import Sequence
from pathlib import Path

from thyroid_dl.core.labels import Labels
from thyroid_dl.data.dataset import DataSet
from thyroid_dl.data.options import DataOptions
from thyroid_dl.data.sources.folder import Folder
from thyroid_dl.data.splitting.origin import ORIGIN, Origin
from thyroid_dl.errors import InputError, bullet_list


def read_generated(folder: Path, memory_gb: float, default_targets: Sequence[str]) -> DataSet:
    """A folder that `generate` wrote: as pairs or, given `default_targets`, for a classifier."""
    if not folder.is_dir() or Origin.find(folder) is None:
        raise InputError(
            f"data.synthetic: {folder} has no {ORIGIN}, so nothing shows whose scans it derives from. "
            "Give a folder that `thyroid-dl generate` wrote."
        )
    return DataSet(Folder(folder), DataOptions(memory_gb=memory_gb), not default_targets, default_targets)


def with_classes_of(generated: DataSet, classes: Labels) -> DataSet:
    generated.require_usable()
    own = dict.fromkeys(name for case in generated.listed_cases for name in case.classes)
    if not own.keys() <= classes.values.keys():
        raise InputError(
            f"The generated images in {generated.source.root} have the classes {', '.join(own)}, but the "
            f"data have {', '.join(classes.names)}. Train the generator with these data's classes."
        )
    return generated


def for_training(pairs: DataSet, labels: Labels) -> DataSet:
    """Painted with the real data's labels. Those that the generator did not draw are unknown."""
    pairs.require_usable()
    try:
        return pairs.with_labels(labels, labels.match(pairs.labels))
    except InputError as error:
        raise InputError(
            f"The generated masks in {pairs.source.root} mark {', '.join(pairs.labels.names)}, but the data "
            f"label {', '.join(labels.names)}. Train the generator with these data's labels."
        ) from error


def sample_fractions(pairs: Sequence[DataSet], real: Sequence[DataSet], share: float) -> list[float]:
    """Each generated set's fraction of all samples. Those without a weight divide `share` between them."""
    weighted = [one for one in pairs if one.weight is not None]
    total = sum(one.weight or 1 for one in (*real, *weighted))
    unweighted = len(pairs) - len(weighted)
    rest = 1 - share if unweighted else 1
    return [share / unweighted if one.weight is None else rest * one.weight / total for one in pairs]


def refuse_leaks(origin: Origin, folder: Path, real: DataSet) -> None:
    held_out = [case for case in real.split_cases if case.split != "train"]
    if leaks := real.fitted_on(origin.seen, held_out):
        painted = ", and paint only into train with background_split=train" if origin.shows_patients else ""
        raise InputError(
            f"The generator of {folder} was fitted on these, which here are in val or test, or cut by "
            f"data.train_fraction. Train it with the same data keys{painted}:{bullet_list(leaks)}"
        )
    given, facts = set(origin.given_masks), real.catalogue.facts
    if used := [case.name for case in held_out if facts[case.name].mask_digest in given]:
        raise InputError(
            f"{folder} was generated for the masks of {len(used)} held-out cases, such as {used[0]}. "
            "Generate it again without them in masks=."
        )
