"""Pairing images with masks by their names."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from thyroid_dl.data.cases import Case, Listing, Unusable
from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.formats import is_annotation
from thyroid_dl.io.files import case_names, list_files, stem_below
from thyroid_dl.io.references import MaskFiles
from thyroid_dl.io.scans import is_mask, is_scan

# Each file's path below the folder of images or masks, by its own path.
Places = dict[Path, Path]

MASK_ENDING = re.compile(r"[_\-. ](?:mask|seg|segmentation|label|gt)(?:[_\-. ]?\(?(\d+)\)?)?$", re.IGNORECASE)


def places_in(folder: Path, wanted: Callable[[Path], bool] = Path.is_file) -> Places:
    return {path: path.relative_to(folder) for path in list_files(folder, wanted)} if folder.is_dir() else {}


class MaskIndex:
    """Finds `a.png` or `a_mask.png` for the case `a`, in any letter case, with `a_mask_1.png` and so on."""

    def __init__(self, places: Places) -> None:
        self.stems: dict[Path, str] = {}
        self._by_case: dict[str, list[Path]] = defaultdict(list)
        self._unreadable: dict[str, Path] = {}
        for path, place in places.items():
            stem = stem_below(place, Path())
            keys = {stem.casefold(), MASK_ENDING.sub("", stem).casefold()}
            if is_mask(path):
                self.stems[path] = stem
                for key in keys:
                    self._by_case[key].append(path)
            elif not is_annotation(path):
                self._unreadable |= dict.fromkeys(keys, path)

    def find(self, case: str) -> Path | MaskFiles | None:
        matches = self._by_case.get(case.casefold(), [])
        if not matches and (path := self._unreadable.get(case.casefold())):
            raise InputError(
                f"{path} is a {path.suffix} file, a format that is not read. Save the masks as PNG, or as "
                "NIfTI for loops and volumes."
            )
        if len(matches) > 1:
            matches = [path for path in matches if self.stems[path].startswith(case)] or matches
        if len({self._number(path) for path in matches}) < len(matches):
            raise InputError(f"{' and '.join(map(str, matches))} could each be the mask of {case}. Keep one.")
        if len(matches) > 1:
            return MaskFiles(tuple(matches))
        return matches[0] if matches else None

    def _number(self, path: Path) -> str | None:
        """Masks with different numbers are of different objects. Any others are rival versions."""
        ending = MASK_ENDING.search(self.stems[path])
        return ending[1] if ending else None


def pair(scans: Places, masks: MaskIndex, rename: Callable[[str], str] = str) -> Listing:
    """A case for each scan, whose `mask` is None if it has none. `rename` gives a scan's case's name."""
    listing = Listing([])
    for (path, place), scan_name in zip(scans.items(), case_names(list(scans.values()), Path()), strict=True):
        name = rename(scan_name)
        try:
            mask = masks.find(name) or masks.find(f"{name}{path.suffix}")
        except InputError as error:
            listing.unusable.append(Unusable(name, str(error)))
            continue
        if mask is None and scan_name != stem_below(place, Path()):
            listing.unusable.append(Unusable(name, f"{path} shares its name with another image. Rename one."))
        else:
            listing.cases.append(Case(name, path, mask))
    used = {path for case in listing.cases for path in mask_paths(case)}
    unusable = {stem_below(Path(case.case), Path()).casefold() for case in listing.unusable}
    for path, stem in masks.stems.items():
        name = MASK_ENDING.sub("", stem)
        if path not in used and name.casefold() not in unusable:
            listing.unusable.append(Unusable(name, f"{path} has no image. Add it, or remove the mask."))
    return listing


def pair_folders(images: Path, masks: Path, rename: Callable[[str], str] = str) -> Listing:
    """For a layout in which every scan under `images` has a mask under `masks`."""
    listing = pair(places_in(images, is_scan), MaskIndex(places_in(masks)), rename)
    listing.unusable += [
        Unusable(case.name, f"{case.image} has no mask in {masks}. {blank_mask_advice(case)}")
        for case in listing.cases
        if case.mask is None
    ]
    listing.cases = [case for case in listing.cases if case.mask is not None]
    return listing


def blank_mask_advice(case: Case) -> str:
    return f"Add {case.name}.png, all black if there is nothing to mark."


def mask_paths(case: Case) -> tuple[Path, ...]:
    if isinstance(case.mask, MaskFiles):
        return case.mask.paths
    return (case.mask,) if isinstance(case.mask, Path) else ()
