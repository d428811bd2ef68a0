"""Starting a model from another run's weights."""

import logging
from collections.abc import Callable

import numpy as np
import torch

from thyroid_dl.core.labels import UNNAMED, Labels
from thyroid_dl.errors import InputError
from thyroid_dl.models.model import Model
from thyroid_dl.runs.folder import BEST, RunRecord, read_checkpoint

log = logging.getLogger(__name__)


def start_from(model: Model, run: RunRecord, build: Callable[[Labels], Model] | None) -> None:
    """Take the weights that the run predicts with. A label's channels go by its name, or start afresh.

    Args:
        build: Makes this model for other labels, which shows where its label channels are. A user's own
            network cannot be made again, so there only another number of labels in the run shows them.
    """
    if run.members:
        raise InputError(
            f"init: {run.path} is an ensemble. Name one member, as in {run.path / run.members[0]}."
        )
    if not model.takes_gradients:
        raise InputError(
            "init= starts a network from another's weights, and this model has none. Leave it out."
        )
    stored, own = read_checkpoint(run.path / BEST)["state_dict"], model.state_dict()
    old, new = run.labels.names, model.labels.names
    if len(old) == len(new) == 1 and UNNAMED in (*old, *new):
        old = new
    kept = [name for name in new if name in old]
    other, more_labels = own, 1
    if old != new and build:
        other = build(Labels.numbered([*new, "one more"])).state_dict()
    elif len(old) != len(new):
        other, more_labels = stored, len(old) - len(new)
    elif any(old.index(name) != new.index(name) for name in kept):
        raise InputError(
            f"init: {run.path} has the labels in another order, and there is no telling which weights of "
            f"your own network are whose. Write model.labels=[{','.join(old)}]."
        )
    for name, weights in own.items():
        if name not in stored or stored[name].ndim != weights.ndim:
            raise _misfit(run, name)
        widths = [(a - b) // more_labels for a, b in zip(other[name].shape, weights.shape, strict=True)]
        if stored[name].shape != tuple(np.add(weights.shape, np.multiply(widths, len(old) - len(new)))):
            raise _misfit(run, name)
        own[name] = _by_label(stored[name], weights, widths, old, new, may_have_background=build is None)
    model.load_state_dict(own)
    if added := [name for name in new if name not in old]:
        log.info("The run did not learn %s, so those channels start afresh.", ", ".join(added))


def _by_label(
    stored: torch.Tensor,
    fresh: torch.Tensor,
    widths: list[int],
    old: list[str],
    new: list[str],
    may_have_background: bool,
) -> torch.Tensor:
    """`widths` are the channels that each axis has for one label, which is 0 for most."""
    if not any(widths):
        return stored
    sources: list[np.ndarray] = []
    targets: list[np.ndarray] = []
    for size, width in zip(fresh.shape, widths, strict=True):
        shared = size - width * len(new)
        if width and shared and not (may_have_background and shared == width):
            return fresh  # The labels lie somewhere among other channels, as in a GAN's first layers.
        for places, names in ((sources, old), (targets, new)):
            firsts = [shared + width * names.index(name) for name in new if name in old]
            channels = [first + step for first in firsts for step in range(width)]
            places.append(np.array([*range(shared), *channels], int))
    merged = fresh.clone()
    # It mixes the labels' channels, and a fresh one must not disturb the rest.
    if sum(map(bool, widths)) > 1:
        merged[targets[0]] = 0
    merged[np.ix_(*targets)] = stored[np.ix_(*sources)].to(merged)
    return merged


def _misfit(run: RunRecord, name: str) -> InputError:
    return InputError(
        f"init: the weights of {run.path} do not fit this model, from {name} on. "
        "Leave out the keys that change its network."
    )
