"""What an image's shapes and boxes, or the lack of any, say about its case."""

from collections.abc import Sequence
from dataclasses import replace

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.field_of_view import bounding_window
from thyroid_dl.core.labels import NODULE, THYROID
from thyroid_dl.data.cases import Case, Listing, Unusable
from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.formats import scan_shape
from thyroid_dl.io.annotations.labelme import LABELME
from thyroid_dl.io.annotations.outlines import RESERVED_NAMES, Outlines, Shape, well_formed
from thyroid_dl.io.references import ASK_UNANNOTATED, Unannotated


def checked_unannotated(value: Unannotated) -> Unannotated:
    if value not in (None, "negative", "unknown"):
        raise InputError(f"data.unannotated is {value}. Its choices are negative and unknown.")
    return value


def with_outlines(case: Case, outlines: Outlines, unannotated: Unannotated) -> Case | Unusable:
    if outlines.boxes:
        return _with_boxes(case, outlines)
    if outlines.shapes:
        return replace(case, mask=outlines)
    if unannotated == "unknown":
        return Unusable(case.name, f"{case.image} has no shape in {outlines}.", known=True)
    # An export lists images that nobody opened. labelme has a file only for one that somebody saved.
    if unannotated is None and outlines.tool != LABELME and not outlines.is_model_labelled:
        outlines = replace(outlines, question=f"{case.image} has no shape in {outlines}. {ASK_UNANNOTATED}")
    return replace(case, mask=outlines)


def without_annotation(case: Case, unannotated: Unannotated, reason: str) -> Case | Unusable:
    """For an image that has neither a mask nor an entry in any file."""
    if unannotated == "negative":
        return replace(case, mask=Outlines(case.image, "unannotated"))
    if unannotated == "unknown":
        return Unusable(case.name, f"{case.image} is not annotated.", known=True)
    return Unusable(case.name, f"{reason} Or say what such images are: data.unannotated=negative or unknown.")


def listing_of(found: Sequence[Case | Unusable]) -> Listing:
    cases = _with_absent_labels([one for one in found if isinstance(one, Case)])
    return Listing(cases, [one for one in found if isinstance(one, Unusable)])


def _with_absent_labels(cases: Sequence[Case]) -> list[Case]:
    """In a set with boxes, a label is absent where it has none, as it is where a mask does not show it."""
    boxed = {box.label for case in cases for box in case.boxes}
    drawn = {label for case in cases for label in _drawn_labels(case)}
    has_masks = any(_drawn_labels(case) or not isinstance(case.mask, Outlines | None) for case in cases)
    return [_with_absent(case, boxed, drawn, has_masks) for case in cases] if boxed else list(cases)


def _with_absent(case: Case, boxed: set[str], drawn: set[str], has_masks: bool) -> Case:
    if case.mask is not None and (not isinstance(case.mask, Outlines) or case.mask.question):
        return case
    shown = _drawn_labels(case) | {box.label for box in case.boxes}
    if NODULE in shown:
        shown.add(THYROID)
    mask = case.mask if has_masks else None
    without_mask = boxed - drawn if mask else boxed | drawn
    if case.annotated is not None:
        without_mask = without_mask & set(case.annotated) if mask else set(case.annotated)
    return replace(case, mask=mask, absent=tuple(sorted(without_mask - shown)))


def _drawn_labels(case: Case) -> set[str]:
    shapes = case.mask.shapes if isinstance(case.mask, Outlines) else ()
    return {shape.label for shape in shapes if shape.label not in RESERVED_NAMES}


def _with_boxes(case: Case, outlines: Outlines) -> Case:
    """A label with a box and a polygon in one image has no whole mask, so the polygon counts as a box too."""
    shape = scan_shape(case.image)
    outlines.require_size(shape)
    boxed = {box.label for box in outlines.boxes}
    with well_formed(outlines.path, outlines.tool):
        around = [_box_around(one, (shape[-2], shape[-1])) for one in outlines.shapes if one.label in boxed]
    shapes = tuple(one for one in outlines.shapes if one.label not in boxed)
    mask = replace(outlines, marks=shapes) if shapes else None
    return replace(case, mask=mask, boxes=(*outlines.boxes, *around))


def _box_around(shape: Shape, size: tuple[int, int]) -> Box:
    if not (region := shape.region(size)).any():
        raise ValueError(f"a shape of {shape.label} covers no pixel")
    return Box.around(shape.label, bounding_window(region))
