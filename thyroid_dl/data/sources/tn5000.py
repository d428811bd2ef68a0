"""TN5000 (Zhang et al. 2025): a box around one nodule in each image, with the result of its biopsy."""

from dataclasses import replace
from pathlib import Path

from thyroid_dl.core.labels import NODULE
from thyroid_dl.core.scan import size_text
from thyroid_dl.data.cases import Case, Listing, Source, Unusable
from thyroid_dl.data.sources.layouts.outlined_cases import listing_of
from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.formats import read_annotation
from thyroid_dl.io.files import list_files
from thyroid_dl.io.images import image_shape, is_image

_TOP_FOLDER = "TN5000_forReview"
_BLOCK = 25
_CLASSES = {"0": "benign", "1": "malignant"}


class TN5000(Source):
    """Boxes for the label `nodule`, and the class target `malignant`.

    One patient's images have neighbouring numbers, which the official split deals out at random. So that
    split is not used, and each block of 25 numbers counts as a subject.

    Example:
        thyroid-dl inspect data=tn5000 data.root=TN5000_forReview
    """

    layout = "the TN5000 folder, which holds JPEGImages/ and Annotations/"
    population = "tn5000"

    def __init__(self, root: str | Path | None = None) -> None:
        super().__init__(root)
        self._splits_in_root = super().splits_file()
        if (self.root / _TOP_FOLDER).is_dir():
            self.root /= _TOP_FOLDER

    def splits_file(self) -> Path | None:
        return self._splits_in_root or super().splits_file()

    def list_cases(self) -> Listing:
        found = []
        images, annotations = self.folder("JPEGImages"), self.folder("Annotations")
        for image in list_files(images, is_image):
            try:
                found.append(_case(image, annotations / f"{image.stem}.xml"))
            except InputError as error:
                found.append(Unusable(image.stem, str(error)))
        return replace(listing_of(found), labels={NODULE: 1})


def _case(image: Path, xml: Path) -> Case | Unusable:
    name = image.stem
    outlines = read_annotation(xml, image)
    boxes = outlines.boxes
    if not name.isdecimal() or not boxes or any(box.label not in _CLASSES for box in boxes):
        raise InputError(f"{xml} needs a number for a name, and a box of class 0 or 1. Restore it.")
    height, width = image_shape(image)
    if outlines.size and outlines.size != (height, width):
        reason = f"{xml} is for an image of {size_text(outlines.size)}, but {image} is {width}×{height}."
        return Unusable(name, reason, known=True)
    if not all(0 <= box.left < box.right <= width and 0 <= box.top < box.bottom <= height for box in boxes):
        return Unusable(name, f"{xml} has a box that lies outside {image}.", known=True)
    return Case(
        name,
        image,
        None,
        subject=f"block{max(int(name) - 1, 0) // _BLOCK:03d}",
        metadata={"malignant": max(box.label for box in boxes)},
        boxes=tuple(replace(box, label=NODULE, targets={"malignant": box.label}) for box in boxes),
        classes=tuple(sorted({_CLASSES[box.label] for box in boxes})),
    )
