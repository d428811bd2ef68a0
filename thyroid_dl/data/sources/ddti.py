"""DDTI (Pedraza et al. 2015): nodules outlined by radiologists, with an XML file for each case."""

import json
from pathlib import Path
from xml.etree import ElementTree

from thyroid_dl.core.labels import NODULE
from thyroid_dl.data.cases import Case, Listing, Source, Unusable
from thyroid_dl.io.annotations.outlines import Outlines, Polygon, points
from thyroid_dl.io.files import list_files, stem_below
from thyroid_dl.io.images import is_image


class DDTI(Source):
    """Nodule outlines, with a radiologist's `tirads` grade for each case.

    Example:
        thyroid-dl inspect data=ddti data.root=ddti
    """

    layout = "the DDTI folder, which holds N.xml and N_1.jpg for each case N"
    population = "ddti"

    def list_cases(self) -> Listing:
        listing = Listing([], labels={NODULE: 1})
        for image in list_files(self.root, is_image):
            name = stem_below(image, self.root)
            subject, _, number = image.stem.rpartition("_")
            xml = image.with_name(f"{subject}.xml")
            try:
                description = ElementTree.parse(xml).getroot()
            except (OSError, ElementTree.ParseError) as error:
                reason = f"{image} needs {xml}, which cannot be read ({error}). Restore it from the download."
                listing.unusable.append(Unusable(name, reason))
                continue
            if outlines := _nodule_outlines(description, number, xml):
                metadata = {"tirads": (description.findtext("tirads") or "").strip()}
                listing.cases.append(Case(name, image, outlines, subject, metadata=metadata))
            else:
                reason = f"The outline of image {number} in {xml} is empty or cut off, as published."
                listing.unusable.append(Unusable(name, reason, known=True))
        return listing


def _nodule_outlines(description: ElementTree.Element, image_number: str, xml: Path) -> Outlines | None:
    """None where the label is lost, which does not mean that the image shows no nodule."""
    marks = [
        mark for mark in description.iter("mark") if (mark.findtext("image") or "").strip() == image_number
    ]
    try:
        polygons = [
            points([(point["x"], point["y"]) for point in region["points"]]).round()
            for mark in marks
            for region in json.loads(mark.findtext("svg") or "")
            if region["regionType"] == "freehand" and len(region["points"]) > 2
        ]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    shapes = tuple(Polygon(NODULE, (polygon,), with_outline=True) for polygon in polygons)
    return Outlines(xml, "DDTI", marks=shapes) if shapes else None
