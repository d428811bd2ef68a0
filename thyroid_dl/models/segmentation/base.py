"""From a scan to its label map and objects. It needs no torch, so an exported file takes the same steps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import ClassVar

import numpy as np

from thyroid_dl.core.field_of_view import without_margins
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.objects import Segmentation, find_objects
from thyroid_dl.core.prompt import Prompt, PromptKind
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.preprocessing import View


class BaseSegmenter:
    """What a `Segmenter` does with a scan, apart from its training.

    Attributes:
        is_floor: It ignores the image, and shows what any method has to beat.
        prompt_kind: What an interactive method needs from the user.
        min_confidence: Findings whose mean probability is lower are left out of the label map.
        patch_side: That of the patches that it labels, if it labels patches.
    """

    labels: Labels
    view: View | None = None
    is_floor: ClassVar[bool] = False
    prompt_kind: PromptKind | None = None
    min_confidence: float = 0
    patch_side: int | None = None

    @property
    def is_parallel(self) -> bool:
        """Whether several scans should be segmented at once. A network in torch takes every core for one."""
        return self.view is None

    def segment(self, scan: Scan, prompts: Sequence[Prompt] = ()) -> np.ndarray:
        """float32 `(labels, *scan.shape)` in [0, 1]. A pixel above one half has the label.

        The method sees black in place of any margin, and nothing is found outside the field of view.
        """
        segment = self.segment_frame if scan.pixels.ndim == 2 else self.segment_stack
        if self.is_floor or (scan.pixels.ndim == 3 and not self.uses_depth):
            return np.asarray(segment(scan, prompts), np.float32)
        scan, field = without_margins(scan)
        return np.multiply(segment(scan, prompts), field, dtype=np.float32)

    @property
    def uses_depth(self) -> bool:
        """Whether it takes a stack as a whole, rather than frame by frame."""
        return type(self).segment_stack is not BaseSegmenter.segment_stack

    def segment_frame(self, scan: Scan, prompts: Sequence[Prompt]) -> np.ndarray:
        raise NotImplementedError

    def segment_stack(self, scan: Scan, prompts: Sequence[Prompt]) -> np.ndarray:
        probabilities = np.zeros((len(self.labels), *scan.shape), np.float32)
        for index in range(len(scan.pixels)):
            on_frame = [prompt for prompt in prompts if prompt.frame == index]
            probabilities[:, index] = self.segment(scan.frame(index), on_frame)
        return probabilities

    def predict(self, scan: Scan, prompts: Sequence[Prompt] = ()) -> Segmentation:
        """The label map, and each object with its confidence."""
        return self.objects_in(self.segment(scan, prompts), scan)

    def objects_in(self, probabilities: np.ndarray, scan: Scan) -> Segmentation:
        """The objects of a loop or tracked sweep each lie in one frame."""
        if scan.kind not in ("cine", "sweep"):
            return find_objects(probabilities, self.labels, self.min_confidence)
        label_map, objects = np.zeros(scan.shape, np.uint8), []
        for index in range(len(label_map)):
            frames = slice(index, index + 1)
            found = find_objects(probabilities[:, frames], self.labels, self.min_confidence)
            label_map[frames] = found.label_map
            objects += [replace(one, window=(frames, *one.window[1:])) for one in found.objects]
        return Segmentation(label_map, objects)

    def label_map(self, scan: Scan, prompts: Sequence[Prompt] = ()) -> np.ndarray:
        if self.min_confidence > 0:
            return self.predict(scan, prompts).label_map
        return self.labels.label_map(self.segment(scan, prompts))


class BaseEnsemble(BaseSegmenter):
    """The mean of its members' probabilities. They are of one recipe and have the same labels."""

    def __init__(self, members: Sequence[BaseSegmenter]) -> None:
        self.members = list(members)
        self.labels, self.view, self.prompt_kind = members[0].labels, members[0].view, members[0].prompt_kind
        self.patch_side = members[0].patch_side
        self.min_confidence = float(np.mean([member.min_confidence for member in members]))

    def segment(self, scan: Scan, prompts: Sequence[Prompt] = ()) -> np.ndarray:
        return sum(member.segment(scan, prompts) for member in self.members) / np.float32(len(self.members))  # type: ignore[return-value]

    @property
    def uses_depth(self) -> bool:
        return self.members[0].uses_depth

    @property
    def is_parallel(self) -> bool:
        return self.members[0].is_parallel

    def segment_with_overlaps(
        self, scan: Scan, prompts: Sequence[Prompt] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and `(labels, pairs of members, 2)`: the pixels that both and each mark.

        Those of several frames add up to what `agreement` takes for them all.
        """
        total, label_maps = np.zeros((len(self.labels), *scan.shape), np.float32), []
        for member in self.members:
            total += (probabilities := member.segment(scan, prompts))
            label_maps.append(self.labels.label_map(probabilities))
        overlaps = []
        for name in self.labels.names:
            pairs = combinations([self.labels.region(label_map, name) for label_map in label_maps], 2)
            overlaps.append([((one & two).sum(), one.sum() + two.sum()) for one, two in pairs])
        return total / np.float32(len(self.members)), np.array(overlaps)


def agreement(overlaps: np.ndarray) -> float:
    """The mean Dice between members, for the label on which they agree least. Two that find nothing agree."""
    both, each = np.moveaxis(overlaps, -1, 0)
    return float(np.where(each > 0, 2 * both / np.maximum(each, 1), 1).mean(axis=1).min())
