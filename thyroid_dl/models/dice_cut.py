"""The cut through a network's probabilities that gives the highest expected Dice."""

import torch

_ROUNDS = 4


def centred_on_best_cut(logits: torch.Tensor) -> torch.Tensor:
    """Shift each of `(batch, labels, height, width)` so that its best cut is at a probability of one half.

    A pixel raises the expected Dice if its probability is above half that Dice (Lipton et al. 2014), so the
    cut falls where the network is unsure, as on a lobe's small ends. Where it finds nothing, nothing changes.
    """
    probabilities, axes = logits.sigmoid(), (2, 3)
    expected_area = probabilities.sum(axes, keepdim=True)
    finds_any = probabilities.amax(axes, keepdim=True) > 0.5
    cut = half = torch.full_like(expected_area, 0.5)
    for _ in range(_ROUNDS):
        marked = (probabilities > cut).to(probabilities.dtype)
        overlap = (probabilities * marked).sum(axes, keepdim=True)
        cut = torch.where(finds_any, overlap / (marked.sum(axes, keepdim=True) + expected_area), half)
    return logits - torch.log(cut / (1 - cut))
