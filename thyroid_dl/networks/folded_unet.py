"""A 3D U-Net that spends nothing on convolutions at full resolution."""

from collections.abc import Sequence

import torch
from monai.networks.nets.dynunet import DynUNet
from monai.networks.utils import pixelshuffle, pixelunshuffle
from torch import nn

# Most voxels are background. Starting from that answer saves the first epochs.
_STARTING_LOGIT = -3.0


class FoldedUNet(nn.Module):
    """MONAI's DynUNet on blocks of 2×2×2 voxels, whose values and logits are folded into channels."""

    def __init__(self, in_channels: int, out_channels: int, channels: Sequence[int]) -> None:
        super().__init__()
        halvings = [2] * (len(channels) - 1)
        self.unet = DynUNet(
            spatial_dims=3,
            in_channels=8 * in_channels,
            out_channels=8 * out_channels,
            kernel_size=[3] * len(channels),
            strides=[1, *halvings],
            upsample_kernel_size=halvings,
            filters=channels,
            norm_name="batch",
        )

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        return pixelshuffle(self.unet(pixelunshuffle(volumes, 3, 2)), 3, 2) + _STARTING_LOGIT
