"""Real frames for a generator to paint nodules into."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from thyroid_dl.core.field_of_view import field_or_whole
from thyroid_dl.core.labels import NODULE, THYROID, UNNAMED, Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.cases import Case, Source
from thyroid_dl.data.labelling import LabelRequest
from thyroid_dl.data.loading.targets import UNKNOWN, training_label_map
from thyroid_dl.data.options import DataOptions
from thyroid_dl.data.sources.folder import Folder
from thyroid_dl.data.sources.manifest import Manifest
from thyroid_dl.data.sources.mix import Mix
from thyroid_dl.data.split_data import SplitData
from thyroid_dl.data.splitting.provenance import SeenData
from thyroid_dl.errors import InputError


@dataclass(frozen=True, eq=False)
class Background:
    """One frame. The masks are boolean, and `gland` is None where it is not known."""

    case: Case
    scan: Scan
    field: np.ndarray
    gland: np.ndarray | None
    nodules: np.ndarray


class Backgrounds:
    """The frames of a folder, a manifest or a mix. A binary mask is the gland's.

    Args:
        split: `train`, drawn as for a training unless it is given, or `all`. By default it is `train` where
            the data give their splits.

    Attributes:
        frames: Each one's case, and its number there.
        labels: Those of the masks that are written.
    """

    def __init__(self, root: Path, labels: LabelRequest, split: str | None, skip_unusable: bool) -> None:
        if split not in (None, "train", "all"):
            raise InputError(f"background_split is {split}. Use train or all.")
        try:
            source = _source(root)
            has_masks = isinstance(source, Mix) or any(
                case.mask or case.boxes for case in source.list_for_classes().cases
            )
            options = DataOptions(labels=labels, skip_unusable=skip_unusable)
            self._data = data = SplitData(source, options, has_masks)
            data.require_usable()
            self._is_split = split == "train" or (split is None and data.has_given_splits)
            cases = data.required_cases("train") if self._is_split else data.listed_cases
        except InputError as error:
            message = str(error).replace("data.labels", "background_labels").replace("data.skip_", "skip_")
            raise InputError(f"backgrounds: {message.replace('data.root', 'backgrounds')}") from error
        if data.origin:
            raise InputError(f"backgrounds: {root} holds generated images. Give real scans.")
        names = data.labels.names
        self._gland = UNNAMED if UNNAMED in names else THYROID
        if has_masks and {self._gland, NODULE}.isdisjoint(names):
            raise InputError(
                f"backgrounds: the masks in {root} mark {', '.join(names)}. Name the gland's value, as in "
                "'background_labels={thyroid:1}'."
            )
        knows_gland = self._gland in names and all(case.annotation(self._gland) for case in cases)
        self.labels = Labels.numbered([THYROID, NODULE] if knows_gland else [NODULE])
        shapes = {case.name: data.facts[case.name].shape for case in cases}
        self.frames = [
            (case, number) for case in cases for number in range(int(np.prod(shapes[case.name][:-2])))
        ]

    def read(self, index: int) -> Background:
        case, number = self.frames[index]
        example, names = self._data.load(case), self._data.labels.names
        scan, label_map = example.scan, training_label_map(example, names)
        if scan.pixels.ndim == 3:
            scan, label_map = scan.frame(number), label_map[number]
        regions = Labels.numbered(names).regions(label_map)
        gland = regions[self._gland] if self._gland in names and case.annotation(self._gland) else None
        field = field_or_whole(scan) & (label_map != UNKNOWN)
        return Background(case, scan, field, gland, regions.get(NODULE, np.zeros(scan.shape, bool)))

    def seen(self) -> list[SeenData]:
        """Whoever trains on the painted frames has been fitted on them."""
        if self._is_split:
            return self._data.records(fitted=True)
        return [
            one.record([replace(case, split="train") for case in one.listed_cases], fitted=True)
            for one in self._data.sets
        ]


def _source(root: Path) -> Source | Mix:
    if root.suffix.lower() in (".yaml", ".yml"):
        return Mix(root)
    return Manifest(root) if root.is_file() else Folder(root)
