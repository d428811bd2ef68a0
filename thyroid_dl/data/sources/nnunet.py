"""A raw data set in nnU-Net v2's layout."""

from dataclasses import replace

from thyroid_dl.data.cases import Listing, Source, Unusable
from thyroid_dl.data.sources.layouts.pairing import mask_paths, pair_folders
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import list_files, read_json
from thyroid_dl.io.masks import Paint
from thyroid_dl.io.references import MaskFiles
from thyroid_dl.io.scans import is_scan


class NnUNet(Source):
    """`imagesTs/` is the test split where `labelsTs/` has its masks. The layout names no subjects.

    Example:
        thyroid-dl inspect data=nnunet data.root=PATH
    """

    layout = "an nnU-Net raw folder, which holds dataset.json, imagesTr/ and labelsTr/"

    def list_cases(self) -> Listing:
        labels = self._labels()
        ignored = Paint(labels.pop("ignore")) if "ignore" in labels else None
        listing = self._part("Tr", ignored)
        listing.labels = labels
        test_images = self.root / "imagesTs"
        if (self.root / "labelsTs").is_dir():
            test = self._part("Ts", ignored)
            if test.cases:
                listing.cases = [replace(case, split="train") for case in listing.cases]
            listing.cases += [replace(case, split="test") for case in test.cases]
            listing.unusable += test.unusable
        elif test_images.is_dir():
            listing.unusable += [
                Unusable(path.name, f"{path} cannot be scored, as there is no labelsTs/.", known=True)
                for path in list_files(test_images, is_scan)
            ]
        return listing

    def _part(self, part: str, ignored: Paint | None) -> Listing:
        """A colour image is one file, though dataset.json lists its three channels."""
        images = self.folder(f"images{part}")
        for path in images.glob("[!.]*_0001.*"):
            if path.with_name(path.name.replace("_0001.", "_0000.")).exists():
                raise InputError(
                    f"{path} is a second channel, but only B-mode is read. Keep channel 0 alone."
                )
        listing = pair_folders(images, self.folder(f"labels{part}"), lambda name: name.removesuffix("_0000"))
        listing.cases = [
            replace(case, mask=MaskFiles(mask_paths(case), ignored=ignored)) for case in listing.cases
        ]
        return listing

    def _labels(self) -> dict[str, int]:
        path = self.root / "dataset.json"
        description = read_json(path)
        labels = description.get("labels") if isinstance(description, dict) else None
        if not isinstance(labels, dict) or not all(str(value).isdecimal() for value in labels.values()):
            raise InputError(f'{path} needs one number for each label, as in "labels": {{"nodule": 1}}.')
        return {name: int(value) for name, value in labels.items() if int(value) != 0}
