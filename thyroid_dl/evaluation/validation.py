"""The score on val that chooses a checkpoint and a confidence threshold."""

from collections.abc import Sequence

import numpy as np
import torch
from torchmetrics import Metric

from thyroid_dl.core.labels import THYROID, Labels
from thyroid_dl.core.objects import Segmentation, find_objects
from thyroid_dl.data.cases import Example
from thyroid_dl.evaluation.metrics.box_detection import match_boxes

CONFIDENCES = (0.0, *np.linspace(0.6, 0.96, 19).round(2).tolist())

_TIE = 0.001  # Scores that are closer than this.
_DICE, _FOUND, _CLEAN = range(3)


class ValidationScore(Metric):
    """The mean, over each set and label, of what its annotations allow, at each of several thresholds.

    That is the scorer's Dice where a set has masks of the label, else the fraction of its boxes that is
    found, else the fraction of its images without a finding.

    Args:
        names: The model's name for each of the data's labels that it finds.
        sets: The names of the sets, as `Case.dataset` has them.
    """

    full_state_update = False
    sums: torch.Tensor
    masks: torch.Tensor

    def __init__(
        self, labels: Labels, names: dict[str, str], sets: Sequence[str | None], confidences: Sequence[float]
    ) -> None:
        super().__init__()
        self.labels, self.names, self.sets, self.confidences = labels, names, list(sets), confidences
        # For each of the three scores, its total and its count.
        self.add_state(
            "sums", torch.zeros(len(sets), len(names), len(confidences), 3, 2), dist_reduce_fx="sum"
        )
        self.add_state("masks", torch.zeros(len(sets), len(names)), dist_reduce_fx="sum")

    def update(self, example: Example | None, probabilities: np.ndarray | None = None) -> None:
        """None stands for no case: a process that has none must still take part."""
        if example is None or probabilities is None:
            return
        found = find_objects(probabilities, self.labels)
        findings = np.array([one.confidence for one in found.objects if one.label != THYROID])
        dropped = [int((findings < least).sum()) for least in self.confidences]
        sums = {}
        for count, least in dict(zip(dropped, self.confidences, strict=True)).items():
            kept = find_objects(probabilities, self.labels, least) if count else found
            sums[count] = [self._sums(example, kept, name) for name in self.names]
        index = self.sets.index(example.case.dataset)
        self.sums[index] += (
            torch.tensor(np.array([sums[count] for count in dropped])).transpose(0, 1).to(self.sums)
        )
        self.masks[index] += torch.tensor([example.region(name).any() for name in self.names]).to(self.masks)

    def _sums(self, example: Example, found: Segmentation, name: str) -> np.ndarray:
        annotation, own, sums = example.case.annotation(name), self.names[name], np.zeros((3, 2))
        if annotation == "box":
            objects = [one for one in found.objects if one.label == own and one.kept]
            boxes = [box for box in example.case.boxes if box.label == name]
            hits = match_boxes([one.box for one in objects], [one.confidence for one in objects], boxes)
            sums[_FOUND] = sum(hits), len(boxes)
        elif annotation is not None:
            known = np.ones(example.scan.shape, bool) if example.unknown is None else ~example.unknown
            predicted, reference = (
                self.labels.region(found.label_map, own) & known,
                example.region(name) & known,
            )
            if total := np.count_nonzero(predicted) + np.count_nonzero(reference):
                sums[_DICE] = 2 * np.count_nonzero(predicted & reference) / total, 1
            if not reference.any():
                axes = None if example.scan.kind == "volume" else (-2, -1)
                sums[_CLEAN] = np.sum(known.any(axes) & ~predicted.any(axes)), np.sum(known.any(axes))
        return sums

    def compute(self) -> tuple[float, float]:
        """The best score and its threshold. Without negative images, nothing speaks for any but the first."""
        totals, counts = self.sums.cpu().double().unbind(-1)
        means = totals / counts
        without_masks = torch.where(counts[..., _FOUND] > 0, means[..., _FOUND], means[..., _CLEAN])
        by_set = torch.where(self.masks.cpu()[..., None] > 0, means[..., _DICE], without_masks)
        scores = by_set.flatten(0, 1).nanmean(0).nan_to_num(1.0)
        of_findings = [own != THYROID for own in self.names.values()]
        if not counts[:, of_findings, 0, _CLEAN].any():
            return float(scores[0]), self.confidences[0]
        # The middle one of those that tie has the widest margin for scans that are unlike val's.
        middle = int((scores >= scores.max() - _TIE).nonzero().median())
        return float(scores[middle]), self.confidences[middle]
