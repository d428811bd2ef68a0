"""The user's own folder, in any of the usual layouts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from thyroid_dl.data.cases import Case, Listing, Source, Unusable
from thyroid_dl.data.sources.layouts.annotation_files import AnnotationFiles
from thyroid_dl.data.sources.layouts.discovery import NAMING_FOLDERS, Layout, contents, discover, unwrapped
from thyroid_dl.data.sources.layouts.folder_names import placed_by_folders
from thyroid_dl.data.sources.layouts.outlined_cases import (
    checked_unannotated,
    listing_of,
    with_outlines,
    without_annotation,
)
from thyroid_dl.data.sources.layouts.pairing import MaskIndex, blank_mask_advice, mask_paths, pair
from thyroid_dl.data.sources.layouts.side_files import exported_labels, with_listed_splits
from thyroid_dl.data.sources.nnunet import NnUNet
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import case_names
from thyroid_dl.io.masks import Paint
from thyroid_dl.io.references import MaskFiles, Unannotated

log = logging.getLogger(__name__)

# Pascal VOC draws a line of this colour around each object, where it is unsure.
_VOC_VOID = Paint(colour=(224, 224, 192))


class _NothingToPair(InputError):
    """The folder has images, and nothing that looks like a mask or an annotation."""


class Folder(Source):
    """Images with masks or with a labelling tool's files. It finds the layout by the folders' names.

    Args:
        images: The folder of images, from the root, where it cannot be found.
        masks: Likewise the folder of masks or annotation files, or one COCO or CVAT file.
        unannotated: Whether images and frames on which nothing was drawn are `negative` or `unknown`.

    Example:
        thyroid-dl inspect data=folder data.root=export data.unannotated=unknown
    """

    layout = "a folder of images, with their masks or a labelling tool's files"

    def __init__(
        self,
        root: str | Path | None = None,
        images: str | None = None,
        masks: str | None = None,
        unannotated: Unannotated = None,
    ) -> None:
        super().__init__(root)
        if not self.root.is_dir():
            raise InputError(f"data.root: {self.root} is a file. It should be {self.layout}.")
        self.images, self.masks = (None if name is None else str(name) for name in (images, masks))
        self.unannotated = checked_unannotated(unannotated)

    def list_cases(self) -> Listing:
        if nnunet := self._as_nnunet():
            return nnunet.list_cases()
        layout = self._discover()
        paired = pair(layout.scans, MaskIndex(layout.masks))
        cases = _placed(paired.cases, layout)
        annotations = AnnotationFiles(layout, cases)
        has_masks = any(case.mask for case in cases)
        labels = exported_labels(layout) if has_masks else None
        found = [self._annotated(case, annotations, is_export=bool(labels)) for case in cases]
        kinds = [f"{tool} annotations" for tool in sorted(annotations.tools)]
        if has_masks:
            kinds.append(f"masks in {layout.folders(path for case in cases for path in mask_paths(case))}")
        if not kinds:
            faults = [one.reason for one in (*found, *paired.unusable) if isinstance(one, Unusable)]
            faults = annotations.problems + faults
            cause = f" {faults[0]}" if faults else ""
            error = InputError if layout.masks or faults else _NothingToPair
            raise error(
                f"No image in {layout.root} could be paired with a mask or an annotation.{cause}\n"
                f"{NAMING_FOLDERS} {contents(layout.root, layout.files)}"
            )
        _report(layout, f", with {' and '.join(kinds)}")
        lacking = partial(self._without_annotation, annotations=annotations)
        listing = listing_of([one or lacking(case) for case, one in zip(cases, found, strict=True)])
        listing.unusable += paired.unusable + annotations.without_image()
        listing.labels = labels
        if labels and "background" in labels:
            listing.background = (labels["background"],)
        return listing

    def list_images(self) -> Listing:
        if nnunet := self._as_nnunet():
            return nnunet.list_images()
        layout = self._discover()
        _report(layout)
        named = zip(case_names(list(layout.scans.values()), Path()), layout.scans, strict=True)
        return Listing(_placed([Case(name, path, None) for name, path in named], layout))

    def list_for_classes(self) -> Listing:
        try:
            return self.list_cases()
        except _NothingToPair:
            return self.list_images()

    def splits_file(self) -> Path | None:
        inner = unwrapped(self.root)
        return super().splits_file() or (None if inner == self.root else Folder(inner).splits_file())

    def _as_nnunet(self) -> NnUNet | None:
        if self.images or self.masks or not (self.root / "imagesTr").is_dir():
            return None
        if self.unannotated == "unknown":
            raise InputError(
                f"{self.root} is in nnU-Net's layout, whose masks mark what is not annotated with the label "
                "ignore. Leave out data.unannotated."
            )
        log.info("Found nnU-Net's layout in %s.", self.root)
        return NnUNet(self.root)

    def _discover(self) -> Layout:
        layout = discover(self.root, self.images, self.masks)
        if not layout.scans:
            raise InputError(
                f"No images were found in {self.root}. data.root should be {self.layout}. {NAMING_FOLDERS} "
                + contents(layout.root, layout.files)
            )
        return layout

    def _annotated(self, case: Case, annotations: AnnotationFiles, is_export: bool) -> Case | Unusable | None:
        if paths := mask_paths(case):
            ignored = _VOC_VOID if "SegmentationClass" in paths[0].parts else None
            return replace(case, mask=MaskFiles(paths, self.unannotated, is_export, ignored))
        try:
            outlines = annotations.find(case)
            return with_outlines(case, outlines, self.unannotated) if outlines else None
        except InputError as error:
            return Unusable(case.name, str(error))

    def _without_annotation(self, case: Case, annotations: AnnotationFiles) -> Case | Unusable:
        if annotations.problems:  # It may be in the file that could not be read.
            return Unusable(case.name, f"{case.image} has no annotation. {annotations.problems[0]}")
        if annotations.tools:
            lack = "no mask, no labelme file and no entry in a COCO file or any other. Annotate or remove it."
        else:
            lack = f"no mask. {blank_mask_advice(case)}"
        return without_annotation(case, self.unannotated, f"{case.image} has {lack}")


def _placed(cases: Sequence[Case], layout: Layout) -> list[Case]:
    return with_listed_splits(placed_by_folders(cases), layout)


def _report(layout: Layout, annotations: str = "") -> None:
    log.info("Found %d scans in %s%s.", len(layout.scans), layout.folders(layout.scans), annotations)
    if layout.passed_over:
        log.info("Passed over %d images in %s.", len(layout.passed_over), layout.folders(layout.passed_over))
