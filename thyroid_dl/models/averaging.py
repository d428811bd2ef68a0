"""A moving average of a network's weights."""

import torch
from torch import nn


class WeightAverage:
    """Keeps `averaged` following `network`. Make it once both are on their device."""

    def __init__(self, averaged: nn.Module, network: nn.Module, longest_window: float) -> None:
        self._averaged, self._current = (
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (averaged, network)
        )
        self._longest_window = longest_window

    def update(self, window: float) -> None:
        """Over about `window` steps, up to the longest. It is one call, however many tensors there are."""
        torch._foreach_lerp_(self._averaged, self._current, 1 / max(1, min(window, self._longest_window)))
