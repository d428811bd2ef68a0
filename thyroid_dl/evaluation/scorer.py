"""The one scorer: a case at a time, on the original grid, against what is known and nothing else."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.core.boxes import Box, component_boxes, inscribed_ellipses
from thyroid_dl.core.labels import NODULE, Labels
from thyroid_dl.core.objects import Object, find_objects
from thyroid_dl.data.cases import Example
from thyroid_dl.evaluation.headlines import BOX_SENSITIVITY, DICE, NEGATIVES_MARKED, applies
from thyroid_dl.evaluation.metrics.box_detection import average_precision, froc_curve, match_boxes
from thyroid_dl.evaluation.metrics.detection import match_nodules, size_classes
from thyroid_dl.evaluation.metrics.overlap import DISTANCES, METRICS, patch_accuracy, region_scores
from thyroid_dl.evaluation.metrics.partition import partition_scores
from thyroid_dl.evaluation.metrics.size_errors import diameter_scores, size_summary, volume_scores
from thyroid_dl.evaluation.statistics import UNBOUNDED, resampled, summarise

Row = dict[str, Any]

_DETECTION_COLUMNS = ("confidence", "is_hit", "boxes", "is_kept")


@dataclass(frozen=True, eq=False)
class Prediction:
    """A method's regions for one case, under the data's label names, and what they cost.

    `found` has each label's objects, with those under the method's threshold. Without it, each connected
    component of a region is an object with a confidence of 1. `attempts` are the results before and after
    each of a simulated user's corrections.
    """

    regions: dict[str, np.ndarray]
    found: dict[str, list[Object]] | None = None
    seconds: float | None = None
    interactions: int | None = None
    patch_side: int | None = None
    attempts: Sequence["Prediction"] = ()

    def objects(self, label: str) -> list[Object]:
        if self.found is not None:
            return self.found[label]
        return find_objects(self.regions[label][None], Labels.numbered([label])).objects


@dataclass
class CaseScores:
    """Rows for each known label, each reference nodule and each detection, and the whole partition's."""

    rows: list[Row] = field(default_factory=list)
    nodules: list[Row] = field(default_factory=list)
    detections: list[Row] = field(default_factory=list)
    partitions: list[Row] = field(default_factory=list)


def reference_boxes(example: Example, label: str) -> list[Box]:
    return [box for box in example.case.boxes if box.label == label]


def rough_region(example: Example, label: str) -> np.ndarray:
    """The label's mask, or its boxes' inscribed ellipses. It serves baselines and prompts, never a score."""
    if example.case.annotation(label) == "box":
        return inscribed_ellipses(reference_boxes(example, label), example.scan.shape)
    return example.region(label)


@dataclass(frozen=True)
class Scorer:
    """Scores the cases of one set and sums them up.

    Attributes:
        in_mm: Every case has a spacing on every axis. Otherwise all distances are in pixels.
        nodule_label: The label whose connected components are also counted one by one.
        box_labels: The labels for which some of the cases have boxes.
        partition_metrics: Also score each label map as a partition.
    """

    in_mm: bool
    tolerance_mm: float = 1
    tolerance_px: float = 2
    nodule_label: str = NODULE
    box_labels: frozenset[str] = frozenset()
    partition_metrics: bool = False

    @property
    def tolerance(self) -> float:
        return self.tolerance_mm if self.in_mm else self.tolerance_px

    def score(self, example: Example, prediction: Prediction) -> CaseScores:
        case, scores = example.case, CaseScores()
        if example.unknown is not None and example.unknown.all():
            return scores
        who = {"case": case.name, "subject": case.subject}
        for label in filter(case.annotation, prediction.regions):
            row: Row = who | {"label": label, "annotation": case.annotation(label)}
            if row["annotation"] == "box":
                row["predicted_px"] = int(prediction.regions[label].sum())
            else:
                against_mask, nodules = self._against_mask(example, prediction, label)
                row |= against_mask
                scores.nodules += [who | nodule for nodule in nodules]
            if (boxes := self._boxes_to_detect(example, label, row)) is not None:
                counts, detections = _against_boxes(example, prediction.objects(label), boxes)
                scores.detections += [who | {"label": label} | one for one in detections]
                if label in self.box_labels:
                    row |= counts
            if prediction.interactions is not None:
                row["interactions"] = prediction.interactions
            scores.rows.append(row)
        is_wholly_known = all(case.annotation(label) in ("mask", "absent") for label in prediction.regions)
        if self.partition_metrics and is_wholly_known and example.unknown is None:
            references = {label: example.region(label) for label in prediction.regions}
            label_maps = map(example.labels.paint, (prediction.regions, references))
            scores.partitions.append(who | partition_scores(*label_maps))
        return scores

    def _against_mask(self, example: Example, prediction: Prediction, label: str) -> tuple[Row, list[Row]]:
        unknown, predicted, reference = example.unknown, prediction.regions[label], example.region(label)
        if unknown is not None:
            predicted, reference = predicted & ~unknown, reference & ~unknown
        spacing_mm = example.scan.spacing_mm if self.in_mm else None
        spacing = spacing_mm or (1.0,) * reference.ndim
        row: Row = region_scores(predicted, reference, spacing, self.tolerance, unknown)
        row |= _negative_images(example, predicted, reference)
        if unknown is None:
            row |= volume_scores(example, predicted, reference)
            if example.scan.kind not in ("cine", "sweep"):  # Their frames are no even distance apart.
                row |= diameter_scores(predicted, reference, spacing)
        if prediction.patch_side is not None:
            row["patch_accuracy"] = patch_accuracy(predicted, reference, prediction.patch_side, unknown)
            empty = np.zeros_like(reference)
            row["empty_patch_accuracy"] = patch_accuracy(empty, reference, prediction.patch_side, unknown)
        for count, attempt in enumerate(prediction.attempts):
            region = attempt.regions[label] if unknown is None else attempt.regions[label] & ~unknown
            total = region.sum() + reference.sum()
            row[f"dice_after_{count}"] = float(2 * (region & reference).sum() / total) if total else math.nan
            row[f"interactions_after_{count}"] = attempt.interactions
        if label != self.nodule_label:
            return row, []
        nodules, false_positives = match_nodules(predicted, reference, spacing_mm)
        found = sum(nodule.found for nodule in nodules)
        row |= {"nodules": len(nodules), "nodules_found": found, "false_finds": false_positives}
        return row, list(map(asdict, nodules))

    def _boxes_to_detect(self, example: Example, label: str, row: Row) -> list[Box] | None:
        """None if the case is no test of detection. Masks give nodules' boxes only in a set without any."""
        if example.label_map.ndim != 2:
            return None
        if label in self.box_labels:
            return None if row.get("reference_px") else reference_boxes(example, label)
        return component_boxes(example.region(label), label) if label == self.nodule_label else None

    def summarise(self, scores: Sequence[CaseScores]) -> tuple[dict[str, Any], pd.DataFrame]:
        """One set's part of metrics.json, and its table of cases."""
        nodules = [row for case in scores for row in case.nodules]
        by_label: dict[str, list[Row]] = {}
        for row in (row for case in scores for row in case.rows):
            by_label.setdefault(row["label"], []).append(row)
        labels, curves = {}, {}
        for label, own_rows in by_label.items():
            _drop_overlap_without_positives(own_rows)
            rows = pd.DataFrame(own_rows)
            detections = pd.DataFrame([d for case in scores for d in case.detections if d["label"] == label])
            labels[label] = _mask_summary(rows) | _box_summary(rows, detections) | _other_summaries(rows)
            if "dice" in rows and label == self.nodule_label:
                labels[label] |= self._nodule_summary(rows, nodules)
            if len(detections) and detections["boxes"].any():
                curves[label] = froc_curve(*detections[list(_DETECTION_COLUMNS)].to_numpy(float).T)
        cases = pd.DataFrame([row for case in scores for row in case.rows])
        metrics = {
            "cases": cases["case"].nunique(),
            "subjects": cases["subject"].nunique() or None,
            "distance_unit": "mm" if self.in_mm else "px",
            "surface_tolerance": self.tolerance,
            "labels": labels,
            "froc": curves,
        }
        if partitions := [row for case in scores for row in case.partitions]:
            table = pd.DataFrame(partitions)
            names = table.columns.drop(["case", "subject"])
            metrics["partition"] = {
                name: summarise(table[name], table["subject"], UNBOUNDED) for name in names
            }
        return metrics, cases

    def _nodule_summary(self, rows: pd.DataFrame, nodule_rows: list[Row]) -> dict[str, Any]:
        nodules = pd.DataFrame(nodule_rows, columns=["subject", "size_class", "found", "dice"])
        return {
            "share_found": summarise(nodules["found"], nodules["subject"]),
            "false_finds_per_image": summarise(rows["false_finds"], rows["subject"], UNBOUNDED),
            "dice_by_size": {
                name: summarise(nodules["dice"][nodules["size_class"] == name], nodules["subject"])
                for name in size_classes(self.in_mm)
            },
        }


def _negative_images(example: Example, predicted: np.ndarray, reference: np.ndarray) -> Row:
    """Each frame of a cine loop or tracked sweep is an image, and a volume is one."""
    axes = None if example.scan.kind == "volume" else (-2, -1)
    is_negative = ~reference.any(axes)
    if example.unknown is not None:
        is_negative &= ~example.unknown.all(axes)
    is_marked = is_negative & predicted.any(axes)
    return {"negative_images": int(is_negative.sum()), "negative_images_marked": int(is_marked.sum())}


def _against_boxes(example: Example, objects: list[Object], boxes: list[Box]) -> tuple[Row, list[Row]]:
    """The image's counts, and its rows for the average precision and the FROC curve."""
    hits = match_boxes([one.box for one in objects], [one.confidence for one in objects], boxes)
    judged = [
        (one, is_hit)
        for one, is_hit in zip(objects, hits, strict=True)
        if is_hit or not _is_mostly_unknown(one.box, example.unknown)
    ]
    kept = [is_hit for one, is_hit in judged if one.kept]
    counts = {"boxes": len(boxes), "boxes_found": sum(kept), "false_positives": len(kept) - sum(kept)}
    rows = [
        (math.nan, False, len(boxes), False),
        *((one.confidence, is_hit, 0, one.kept) for one, is_hit in judged),
    ]
    return counts, [dict(zip(_DETECTION_COLUMNS, row, strict=True)) for row in rows]


def _is_mostly_unknown(box: Box, unknown: np.ndarray | None) -> bool:
    if unknown is None:
        return False
    return unknown[int(box.top) : math.ceil(box.bottom), int(box.left) : math.ceil(box.right)].mean() > 0.5


def _drop_overlap_without_positives(rows: list[Row]) -> None:
    """Where no case has the label in a mask, a Dice could only be 0. Sets of masks keep the empty fields."""
    if any(row.get("reference_px") for row in rows):
        return
    has_masks = any(row["annotation"] == "mask" for row in rows)
    for row in rows:
        for name in METRICS:
            row.pop(name, None)
        if has_masks:
            row |= dict.fromkeys(METRICS, math.nan)


def _mask_summary(rows: pd.DataFrame) -> dict[str, Any]:
    if "dice" not in rows:
        return {}
    rows = rows[rows["annotation"] != "box"]
    subjects = rows["subject"]
    summary: dict[str, Any] = {
        name: summarise(rows[name], subjects, UNBOUNDED if name in DISTANCES else (0, 1)) for name in METRICS
    }
    by_subject = rows["dice"].groupby(subjects).mean()
    is_present, is_predicted = rows["reference_px"] > 0, rows["predicted_px"] > 0
    total = rows["reference_px"].sum() + rows["predicted_px"].sum()
    pooled = float(2 * rows["overlap_px"].sum() / total) if applies(DICE, rows) else math.nan
    return (summary | size_summary(rows) | _correction_summary(rows)) | {
        "pooled_dice": {"mean": pooled, "ci95": None},
        "subject_mean_dice": summarise(by_subject, by_subject.index.to_series()),
        "counts": {
            "missed": int((is_present & ~is_predicted).sum()),
            "invented": int((~is_present & is_predicted).sum()),
            "both_empty": int((~is_present & ~is_predicted).sum()),
        },
    }


def _correction_summary(rows: pd.DataFrame) -> dict[str, Any]:
    """The points of Dice against interactions, if there were corrections. Both are over the same cases."""
    curve = []
    for count in range(len(rows.filter(like="dice_after_").columns)):
        dice = rows[f"dice_after_{count}"]
        interactions = float(rows[f"interactions_after_{count}"][dice.notna()].mean())
        summary = summarise(dice, rows["subject"])
        curve.append({"corrections": count, "interactions": interactions, "dice": summary})
    return {"dice_by_corrections": curve} if curve else {}


def _box_summary(rows: pd.DataFrame, detections: pd.DataFrame) -> dict[str, Any]:
    if not applies(BOX_SENSITIVITY, rows):
        return {}
    false_positives = summarise(rows["false_positives"], rows["subject"], UNBOUNDED)
    columns = detections[list(_DETECTION_COLUMNS[:3])].to_numpy(float).T
    precision = resampled(lambda taken: average_precision(*columns[:, taken]), detections["subject"], (0, 1))
    return {
        BOX_SENSITIVITY.key: BOX_SENSITIVITY.statistic.summarise(rows),
        "average_precision": precision | {"cases": false_positives["cases"]},
        "false_positives_per_image": false_positives,
    }


def _other_summaries(rows: pd.DataFrame) -> dict[str, Any]:
    summary = {}
    if applies(NEGATIVES_MARKED, rows):
        counts = {
            "images": int(rows["negative_images"].sum()),
            "marked": int(rows["negative_images_marked"].sum()),
        }
        summary[NEGATIVES_MARKED.key] = NEGATIVES_MARKED.statistic.summarise(rows) | counts
    for name in rows.filter(["patch_accuracy", "empty_patch_accuracy"]):
        summary[name] = summarise(rows[name], rows["subject"])
    if "interactions" in rows:
        summary["interactions"] = summarise(rows["interactions"], rows["subject"], UNBOUNDED)
    return summary
