"""The default loss, and the way any loss is kept to the pixels that are known."""

import math
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional as F

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_CERTAIN_BACKGROUND = -30.0
_HARDEST_FRACTION = 1 / 800


class DiceCrossEntropy(nn.Module):
    """Binary cross-entropy plus soft Dice, for logits and masks `(batch, labels, *size)`.

    Args:
        dice_on_absent: Also take Dice for a label that a sample lacks. Where many do, that teaches a network
            to find nothing.
        hard_negative_weight: Of the cross-entropy of the likeliest pixels of such a label. In the mean over
            all pixels a small false finding costs next to nothing, while Dice rewards a small true one fully.

    Example:
        >>> DiceCrossEntropy(dice_weight=0.5)(torch.zeros(2, 1, 8, 8), torch.ones(2, 1, 8, 8))
    """

    def __init__(
        self, dice_weight: float = 1.0, dice_on_absent: bool = True, hard_negative_weight: float = 0
    ) -> None:
        from monai.losses.dice import DiceLoss  # It takes seconds to import, and only training needs it.

        super().__init__()
        self.dice_weight = dice_weight
        self.dice_on_absent = dice_on_absent
        self.hard_negative_weight = hard_negative_weight
        self.dice = DiceLoss(sigmoid=True, smooth_nr=1, smooth_dr=1, reduction="none")

    def forward(self, logits: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        dice, present = self.dice(logits, mask).flatten(), mask.flatten(2).amax(2).flatten()
        if not self.dice_on_absent:
            dice = dice * present
        loss = F.binary_cross_entropy_with_logits(logits, mask) + self.dice_weight * dice.mean()
        if not self.hard_negative_weight:
            return loss
        pixels = logits.flatten(2).flatten(0, 1)
        hardest = pixels.topk(math.ceil(_HARDEST_FRACTION * pixels.shape[1])).values
        return loss + self.hard_negative_weight * (F.softplus(hardest).mean(1) * (1 - present)).mean()


def known_only(loss: Loss, logits: torch.Tensor, mask: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
    """Unknown pixels become background that is predicted perfectly: no loss has a gradient there."""
    return loss(logits.masked_fill(~valid, _CERTAIN_BACKGROUND), mask * valid)


def damp_implied(
    logits: torch.Tensor, mask: torch.Tensor, valid: torch.Tensor, weight: float
) -> torch.Tensor:
    """The same logits, with `weight` times the gradient for a label that is known only where it is present.

    A nodule implies gland but shows no background. At full weight, all around a nodule becomes gland.
    """
    axes = tuple(range(2, logits.ndim))
    is_implied = ~(valid & (mask == 0)).any(axes, keepdim=True) & ~valid.all(axes, keepdim=True)
    return torch.lerp(logits.detach(), logits, torch.where(is_implied, weight, 1.0))
