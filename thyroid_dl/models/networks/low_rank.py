"""Low-rank adapters (LoRA; Hu et al. 2022, arXiv:2106.09685) on a frozen encoder's pointwise layers."""

import torch
from torch import nn
from torch.nn import functional as F


class LowRankAdapter(nn.Module):
    """A frozen linear layer or 1×1 convolution, plus a learnt update of low rank that starts at 0."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, rank: int) -> None:
        super().__init__()
        outputs, inputs, *kernel = layer.weight.shape
        self.layer = layer
        self.down = nn.Parameter(torch.randn(rank, inputs, *kernel) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank, *kernel))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        apply, axis = (F.linear, -1) if isinstance(self.layer, nn.Linear) else (F.conv2d, 1)
        weight, down, up = self.layer.weight, self.down.flatten(1), self.up.flatten(1)
        if not self.training:
            return apply(features, weight + (up @ down).view_as(weight), self.layer.bias)
        # Apart, the frozen layer needs no gradient. On a CPU, thin matrices are faster than convolutions.
        features = features.movedim(axis, -1)
        rows = features.flatten(0, -2)
        output = torch.addmm(F.linear(rows, weight.flatten(1), self.layer.bias), rows @ down.T, up.T)
        return output.unflatten(0, features.shape[:-1]).movedim(-1, axis)


def add_adapters(encoder: nn.Module, rank: int) -> None:
    """Freeze the encoder, and put an adapter on each pointwise layer that was not frozen already."""
    layers = {name: layer for name, layer in encoder.named_modules() if _is_trained_and_pointwise(layer)}
    encoder.requires_grad_(False)
    for name, layer in layers.items():
        encoder.set_submodule(name, LowRankAdapter(layer, rank))  # type: ignore[arg-type]


def _is_trained_and_pointwise(layer: nn.Module) -> bool:
    if isinstance(layer, nn.Conv2d):
        is_pointwise = layer.kernel_size == layer.stride == (1, 1) and layer.groups == 1
        return is_pointwise and layer.weight.requires_grad
    return isinstance(layer, nn.Linear) and layer.weight.requires_grad
