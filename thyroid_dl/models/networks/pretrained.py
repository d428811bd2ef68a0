"""timm's models, with weights from the hub or from a file."""

import logging
from itertools import takewhile
from pathlib import Path
from typing import Any

from torch import nn

from thyroid_dl.errors import InputError, nearest
from thyroid_dl.models.networks.activation import with_fast_gelu

# timm warns that the classifier's weights go unused, as they must in an encoder.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


def create_encoder(name: str, pretrained: bool, weights: str | None, key: str, **options: Any) -> nn.Module:
    """`key` is where the config has `pretrained` and `weights`, for messages."""
    import timm

    if not timm.is_model(name):
        raise InputError(f"timm has no encoder called {name}. {nearest(name, timm.list_models())}")
    if weights is not None and not Path(weights).is_file():
        raise InputError(f"{key}.weights: {weights} is not a file. Give the encoder's saved weights.")
    pretrained = pretrained or weights is not None
    try:
        overlay = {"file": weights} if weights else None
        model = timm.create_model(name, pretrained=pretrained, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # The hub client, HTTP and torch each raise their own kinds.
        cause = str(error).strip().partition("\n")[0]
        if not pretrained:
            raise InputError(f"{name} cannot serve as an encoder ({cause}). Choose another.") from error
        raise InputError(
            f"The pretrained weights of {name} could not be loaded ({cause}). Give a local copy with "
            f"{key}.weights=FILE, or start from random weights with {key}.pretrained=false."
        ) from error
    return with_fast_gelu(model)


def freeze(encoder: Any, stages: int, depthwise: bool) -> None:
    """Leave the first `stages` of a `features_only` encoder, and its depthwise kernels, out of training."""
    # timm spells a stage `stages.0` in its list of features, and `stages_0` as a module.
    ends = [name.replace(".", "_") for name in encoder.feature_info.module_name()]
    if not 0 <= stages <= len(ends):
        raise InputError(f"model.network.frozen_stages is {stages}. This encoder allows 0 to {len(ends)}.")
    modules = {name.removeprefix("model.").replace(".", "_"): one for name, one in encoder.named_modules()}
    if stages and (end := ends[stages - 1]) in modules:  # HRNet's parallel branches have no such order.
        modules[end].requires_grad_(False)
        for name in takewhile(lambda name: name != end, modules):
            for weight in modules[name].parameters(recurse=False):
                weight.requires_grad_(False)
    for module in encoder.modules() if depthwise else ():
        if isinstance(module, nn.Conv2d) and module.groups == module.in_channels > 1:
            module.requires_grad_(False)
