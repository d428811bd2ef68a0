"""The recipe for training one network by gradient descent, which segmenters and classifiers share."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import nn

from thyroid_dl.core.labels import Labels
from thyroid_dl.data.transforms.preprocessing import View
from thyroid_dl.errors import InputError
from thyroid_dl.models.losses import Loss
from thyroid_dl.models.model import TRAIN_LOSS, Model
from thyroid_dl.models.optimization import Factory, MovingAverage, build_optimizer, build_scheduler


class NeuralModel(Model):
    """A subclass gives `forward`, `output_shape`, `loss_of` and the validation.

    Args:
        optimizer: Builds it from the parameters, as `partial(torch.optim.SGD, momentum=0.9)` does.
        scheduler: Builds it from the optimiser.
        encoder_rate_share: The fraction of the learning rate that a pretrained encoder gets.
        averaging_share: Predict with a moving average of the weights over about this fraction of all steps.
        averaging_from: The fraction of all steps that pass before the average starts.
    """

    learns = True
    takes_gradients = True

    def __init__(
        self,
        labels: Labels,
        network: nn.Module,
        view: View,
        learning_rate: float = 1e-3,
        loss: Loss | None = None,
        optimizer: Factory | None = None,
        scheduler: Factory | None = None,
        encoder_rate_share: float = 1,
        averaging_share: float = 0,
        averaging_from: float = 0,
    ) -> None:
        super().__init__(labels)
        self.automatic_optimization = True
        self.view = view
        self.network = network
        self.learning_rate = learning_rate
        self.loss = loss
        self.optimizer = optimizer or torch.optim.AdamW
        self.scheduler = scheduler
        self.encoder_rate_share = encoder_rate_share
        self.averaging_share = averaging_share
        self.averaging_from = averaging_from

    def output_shape(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """That of the logits of one sample of this size."""
        raise NotImplementedError

    def loss_of(self, batch: Any) -> torch.Tensor:
        raise NotImplementedError

    def trained_networks(self) -> list[nn.Module]:
        return [self.network]

    def infer(self, *inputs: np.ndarray) -> np.ndarray:
        """`forward` for arrays, in full precision whatever the training's."""
        # A user's network may be on a GPU before Lightning has moved this module there.
        device = next((weight.device for weight in self.network.parameters()), self.device)
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            return (
                self(*(torch.tensor(one, dtype=torch.float32, device=device) for one in inputs)).cpu().numpy()
            )

    def check_network(self, size: tuple[int, ...], key: str = "model.view.size") -> None:
        """Refuse a network that does not fit samples of this size, before any time goes into it."""
        given, wanted = (1, 1, *size), (1, *self.output_shape(size))
        needs = f"The network must map {given} to logits {wanted}".replace("(1,", "(batch,")
        self.eval()
        try:
            shape = self.infer(np.zeros(given)).shape
        except (RuntimeError, ValueError, AssertionError) as error:
            raise InputError(f"{needs}, but fails: {error}. Change it or {key}.") from error
        if shape != wanted:
            raise InputError(f"{needs}, but gives {shape}. Change its last layer.")
        self.train()

    def training_step(self, batch: Any, batch_index: int) -> torch.Tensor:
        loss = self.loss_of(batch)
        self.log(
            TRAIN_LOSS, loss, on_step=False, on_epoch=True, batch_size=len(batch["image"]), sync_dist=True
        )
        return loss

    def configure_callbacks(self) -> Any:
        def window(step: int, total_steps: float) -> float:
            return min(step - self.averaging_from * total_steps, self.averaging_share * total_steps)

        return [MovingAverage(window, self.trainer.strategy.root_device)] if self.averaging_share else []

    def configure_optimizers(self) -> Any:
        network: Any = self.network
        pretrained = set(network.encoder.parameters() if getattr(network, "is_pretrained", False) else ())
        by_fraction = defaultdict(list)
        for weight in self.parameters():
            if weight.requires_grad:
                by_fraction[self.encoder_rate_share if weight in pretrained else 1].append(weight)
        groups = [{"params": weights} for weights in by_fraction.values()]
        optimizer = build_optimizer(self.optimizer, groups, self.learning_rate, self.trainer)
        for group, fraction in zip(optimizer.param_groups, by_fraction, strict=True):
            group["lr"] *= fraction
        if self.scheduler is None:
            return optimizer
        scheduler = build_scheduler(self.scheduler, optimizer, self.monitor, self.trainer)
        return {"optimizer": optimizer, "lr_scheduler": scheduler}
