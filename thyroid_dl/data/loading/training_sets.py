"""The sets that a model trains on, and the part of the samples that each gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from thyroid_dl.core.nodules import Nodule
from thyroid_dl.data.cases import Case, Example


@dataclass(frozen=True)
class TrainingSet:
    """Cases to train on.

    Attributes:
        weight: Its part of the samples: a fraction of all for a synthetic set, else relative to the other
            real sets'. None leaves it to the sampler.
        nodules: What a classifier reads in place of `load`.
    """

    cases: Sequence[Case]
    load: Callable[[Case], Example]
    weight: float | None = None
    is_synthetic: bool = False
    nodules: Callable[[Case], list[Nodule]] | None = None


def set_fractions(sets: Sequence[TrainingSet], sizes: Sequence[int]) -> list[float]:
    """Each set's part of the samples.

    Without weights a real set counts as the square root of its size, so that a small one is neither drowned
    nor learnt by heart. That size is the geometric mean of its images and its subjects, since one subject's
    images are much alike. Beside sets with weights it has the weight 1.
    """
    real = [index for index, one in enumerate(sets) if not one.is_synthetic]
    if all(sets[index].weight is None for index in real):
        weights = {index: (sizes[index] * _subjects(sets[index])) ** 0.25 for index in real}
    else:
        weights = {index: 1 if (weight := sets[index].weight) is None else weight for index in real}
    synthetic = {index: one.weight or 0 for index, one in enumerate(sets) if one.is_synthetic}
    scale = (1 - sum(synthetic.values())) / sum(weights.values())
    return [weights[index] * scale if index in weights else synthetic[index] for index in range(len(sets))]


def _subjects(of: TrainingSet) -> int:
    return len({case.subject or case.name for case in of.cases})
