"""Ronneberger's U-Net as the thesis uses it: 23 convolutions, no normalisation, and dropout."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F


class ClassicUNet(nn.Module):
    """`dropout_down` follows each pooling and `dropout_up` each concatenation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        channels: Sequence[int],
        dropout_down: float,
        dropout_up: float,
    ) -> None:
        super().__init__()
        self.first = _two_convolutions(in_channels, channels[0])
        self.down = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), nn.Dropout(dropout_down), _two_convolutions(narrow, wide))
            for narrow, wide in pairwise(channels)
        )
        rising = list(pairwise(reversed(channels)))
        self.up_convolutions = nn.ModuleList(
            nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(wide, narrow, 2)) for wide, narrow in rising
        )
        self.up = nn.ModuleList(
            nn.Sequential(nn.Dropout(dropout_up), _two_convolutions(2 * narrow, narrow))
            for _, narrow in rising
        )
        self.head = nn.Conv2d(channels[0], out_channels, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):  # Ronneberger's start: the signal fades under torch's default.
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        skips = [self.first(images)]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        features = skips.pop()
        for up_convolution, stage, skip in zip(self.up_convolutions, self.up, reversed(skips), strict=True):
            features = stage(torch.cat([up_convolution(F.interpolate(features, skip.shape[2:])), skip], 1))
        return self.head(features)


def _two_convolutions(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, padding=1),
        nn.ReLU(True),
        nn.Conv2d(out_channels, out_channels, 3, padding=1),
        nn.ReLU(True),
    )
