"""A GELU whose gradient is fast for feature maps that are stored channels last."""

import torch
from torch import nn
from torch.nn import functional as F


class ChannelsLastGELU(nn.Module):
    """The same values. On a CPU, torch takes several times as long for the gradient of a strided tensor."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and not features.is_contiguous():
            return F.gelu(features.movedim(1, -1)).movedim(-1, 1)
        return F.gelu(features)


def with_fast_gelu(network: nn.Module) -> nn.Module:
    from timm.layers import GELU

    for name, layer in list(network.named_modules()):
        if type(layer) is GELU:
            network.set_submodule(name, ChannelsLastGELU())
    return network
