from pathlib import Path

import numpy as np
import pytest
import torch

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.objects import find_objects
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.cases import Case, Example
from thyroid_dl.data.loading.sampling import EpochSampler
from thyroid_dl.data.loading.targets import mask_and_valid, outlined_labels, training_label_map
from thyroid_dl.data.loading.training_sets import TrainingSet, set_fractions
from thyroid_dl.evaluation.validation import CONFIDENCES, ValidationScore
from thyroid_dl.models import DiceCrossEntropy
from thyroid_dl.models.losses import damp_implied, known_only

LABELS = Labels({"thyroid": 1, "nodule": 2})
SQUARE = np.pad(np.ones((10, 10), bool), 15)


def example(label_map, unknown=None, **known):
    case = Case("a", Path("a.png"), None if "boxes" in known else Path("mask.png"), **known)
    return Example(case, Scan(np.zeros((40, 40), np.float32)), np.uint8(label_map), LABELS, unknown)


def taught(one):
    known = np.array([one.case.annotation(name) is not None for name in LABELS.names])
    return mask_and_valid(training_label_map(one, LABELS.names), LABELS, known)


def test_a_nodules_mask_says_that_its_pixels_are_gland_and_nothing_about_the_rest():
    (gland, nodule), (gland_known, nodule_known) = taught(example(2 * SQUARE, annotated=("nodule",)))
    assert all(np.array_equal(one, SQUARE) for one in (gland, nodule, gland_known)) and nodule_known.all()


def test_a_glands_mask_says_nothing_of_nodules_unless_they_are_known_to_be_absent():
    assert not taught(example(SQUARE, annotated=("thyroid",)))[1][1].any()
    mask, valid = taught(example(SQUARE, annotated=("thyroid",), absent=("nodule",)))
    assert valid.all() and not mask[1].any()


def test_a_box_teaches_its_ellipse_and_the_background_around_it():
    (_, nodule), (_, known) = taught(example(0 * SQUARE, boxes=(Box("nodule", 5, 10, 35, 30),)))
    assert nodule.sum() == pytest.approx(np.pi * 15 * 10, rel=0.03)
    assert 0 < (~known).sum() == (~known[10:30, 5:35]).sum() < 0.15 * 30 * 20


def test_a_boxs_outline_is_unknown_where_enough_masks_teach_it():
    boxed = example(0 * SQUARE, boxes=(Box("nodule", 5, 10, 35, 30),))
    gland, empty, nodule = (example(SQUARE, annotated=(name,)).case for name in (*LABELS.names, "nodule"))

    def marked(case):
        return set() if case is empty else set(case.annotated or ["nodule"])

    whole, core = (
        training_label_map(boxed, LABELS.names, outlined_labels([boxed.case, *others], marked))
        for others in ([gland, empty] * 50 + [nodule] * 49, [nodule] * 50)
    )
    assert (core == 2).sum() == pytest.approx(0.64 * np.pi * 15 * 10, rel=0.04)
    assert np.array_equal(core == 0, whole == 0)


def test_a_small_false_finding_costs_as_much_as_a_large_one_and_a_true_one_nothing():
    def extra(columns, mask):
        logits = torch.full((1, 1, 40, 40), -9.0)
        logits[..., 20, :columns] = 3
        return float(
            DiceCrossEntropy(hard_negative_weight=0.5)(logits, mask) - DiceCrossEntropy()(logits, mask)
        )

    nodule = torch.tensor(SQUARE).float()[None, None]
    assert [extra(2, 0 * nodule), extra(40, 0 * nodule)] == pytest.approx([0.5 * np.log1p(np.exp(3))] * 2)
    assert extra(40, nodule) == 0


@pytest.mark.parametrize("loss", [DiceCrossEntropy(hard_negative_weight=1), torch.nn.BCEWithLogitsLoss()])
def test_no_loss_has_a_gradient_in_an_unknown_region(loss):
    mask, valid = (torch.tensor(one)[None] for one in taught(example(SQUARE, unknown=np.eye(40, dtype=bool))))
    logits = torch.zeros(mask.shape, requires_grad=True)
    known_only(loss, logits, mask.float(), valid).backward()
    assert torch.equal(logits.grad != 0, valid) and not valid[0, 0, 20, 20]


def test_only_the_gland_that_a_nodule_implies_has_a_smaller_gradient():
    cases = example(2 * SQUARE, annotated=("nodule",)), example(SQUARE, absent=("nodule",))
    mask, valid = (torch.tensor(np.array(part)) for part in zip(*map(taught, cases), strict=True))
    logits = torch.zeros(mask.shape, requires_grad=True)
    damp_implied(logits, mask.float(), valid, 0.25).sum().backward()
    assert logits.grad.mean((2, 3)).tolist() == [[0.25, 1], [1, 1]]


def test_val_chooses_the_threshold_that_parts_nodules_from_false_positives():
    def score(*examples):
        metric = ValidationScore(LABELS, {"nodule": "nodule"}, ["sick", "healthy"], CONFIDENCES)
        for one, confidence in examples:
            metric.update(one, np.float32([SQUARE, confidence * SQUARE]))
        return metric.compute()

    sick = example(2 * SQUARE, dataset="sick"), 0.9
    healthy = example(SQUARE, dataset="healthy", absent=("nodule",)), 0.75
    assert score(sick, healthy) == (1, 0.82)  # Midway between the two.
    assert score(sick) == (1, 0)


def test_a_dropped_nodule_leaves_the_gland_under_it():
    found = find_objects(np.float32([0.55 * SQUARE, 0.7 * np.roll(SQUARE, 5, 0)]), LABELS, 0.8)
    assert np.array_equal(found.label_map, SQUARE)
    assert [(one.label, one.kept) for one in found.objects] == [("nodule", False), ("thyroid", True)]


def test_sets_are_sampled_by_weight_and_a_large_one_is_seen_whole_before_any_of_it_twice():
    def of(subjects):
        return TrainingSet([Case("a", Path("a.png"), None, subject=str(n)) for n in range(subjects)], print)

    synthetic = TrainingSet([], print, 0.2, is_synthetic=True)
    assert set_fractions([of(900), of(100), synthetic], [900, 100, 5]) == pytest.approx([0.6, 0.2, 0.2])
    assert set_fractions([of(81), of(1)], [100, 100]) == pytest.approx([0.75, 0.25])
    sampler, items = EpochSampler([90, 4], [0.75, 0.25], length=40, seed=0), []
    for epoch in range(3):
        sampler.set_epoch(epoch)
        items += [item for _, _, item in sampler]
    assert sorted(item for item in items if item < 90) == list(range(90)) and len(items) == 120
