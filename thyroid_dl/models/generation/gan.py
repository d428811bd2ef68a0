"""Generators that learn against a discriminator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from thyroid_dl.data.classes import MOST_CLASSES
from thyroid_dl.data.loading.sampling import GeneratorBatch
from thyroid_dl.errors import InputError
from thyroid_dl.models.generation.generator import Generator
from thyroid_dl.models.model import TRAIN_LOSS
from thyroid_dl.models.networks.diff_augment import diff_augment
from thyroid_dl.models.optimization import Factory, build_optimizer


class Gan(Generator):
    """Draws from random numbers and, if it is conditioned on one, a class.

    Args:
        generator: Builds the network, given the images' `size`, its `label_channels` and any `classes`.
        discriminator: Likewise. The network gives a list of logits.
        hinge: The hinge loss, in place of cross-entropy.
        differentiable_augmentation: Apply DiffAugment to every image before the discriminator sees it.
        averaging_share: Draw with a moving average of the weights over about this fraction of all steps.

    Example:
        thyroid-dl train model=dcgan data=tn5000 data.root=tn5000 experiment=cpu
    """

    pixel_weight: float = 0

    def __init__(
        self,
        *,
        generator: Callable[..., nn.Module],
        discriminator: Callable[..., nn.Module],
        learning_rate: float,
        discriminator_learning_rate: float,
        hinge: bool,
        differentiable_augmentation: bool,
        averaging_share: float,
        optimizer: Factory | None = None,
        **contract: Any,
    ) -> None:
        super().__init__(**contract)
        if self.view.size not in (32, 64, 128, 256):
            raise InputError(f"model.view.size is {self.view.size}. A GAN draws 32, 64, 128 or 256 pixels.")
        shape = {"size": self.view.size, "label_channels": len(self.labels) * self.needs_masks}
        if self.condition not in ("none", "mask"):
            shape["classes"] = MOST_CLASSES
        self.generator: Any = generator(**shape)
        self.discriminator = discriminator(**shape)
        self.learning_rates = learning_rate, discriminator_learning_rate
        self.optimizer = optimizer or partial(torch.optim.Adam, betas=(0.0, 0.99))
        self.hinge = hinge
        self.differentiable_augmentation = differentiable_augmentation
        self.averaging_share = averaging_share
        self.to(memory_format=torch.channels_last)

    def trained_networks(self) -> list[nn.Module]:
        return [self.generator]

    def draw(
        self,
        rngs: Sequence[np.random.Generator],
        regions: np.ndarray,
        classes: np.ndarray,
        backgrounds: np.ndarray | None = None,
    ) -> np.ndarray:
        latent = [rng.standard_normal(self.generator.latent_size) for rng in rngs]
        noise = [rng.standard_normal((1, *regions.shape[2:])) for rng in rngs]
        inputs = map(self._tensor, (latent, noise, regions))
        target = self._if_conditioned(torch.tensor(classes, device=self.device))
        with torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
            return (self.generator.eval()(*inputs, *target)[:, 0].cpu().numpy() + 1) / 2

    def training_step(self, batch: GeneratorBatch, batch_index: int) -> None:
        real, regions = batch["image"] * 2 - 1, batch["mask"]
        target = self._if_conditioned(batch["target"])
        latent = torch.randn(len(real), self.generator.latent_size, device=self.device)
        drawn = self.generator(latent, torch.randn_like(real), regions, *target).float()
        of_generator, of_discriminator = self.optimizers()  # type: ignore[attr-defined, misc]

        discriminator_loss: Any = sum(
            self._penalty(logits) for logits in self._discriminate(real, regions, *target)
        )
        discriminator_loss += sum(
            self._penalty(-logits) for logits in self._discriminate(drawn.detach(), regions, *target)
        )
        self._step(of_discriminator, discriminator_loss)

        self.discriminator.requires_grad_(False)
        all_logits = self._discriminate(drawn, regions, *target)
        loss: Any = sum(-logits.mean() if self.hinge else self._penalty(logits) for logits in all_logits)
        if self.pixel_weight:
            loss = loss + self.pixel_weight * F.l1_loss(drawn, real)
        self._step(of_generator, loss)
        self.discriminator.requires_grad_(True)
        losses = {TRAIN_LOSS: loss, "discriminator_loss": discriminator_loss}
        self.log_dict(losses, on_step=False, on_epoch=True, batch_size=len(real), sync_dist=True)

    def _if_conditioned(self, target: torch.Tensor) -> list[torch.Tensor]:
        return [target] if self.conditioning.classes else []

    def _discriminate(
        self, images: torch.Tensor, regions: torch.Tensor, *target: torch.Tensor
    ) -> list[torch.Tensor]:
        seen = diff_augment(images, regions) if self.differentiable_augmentation else (images, regions)
        return [logits.float() for logits in self.discriminator(*seen, *target)]

    def _penalty(self, logits: torch.Tensor) -> torch.Tensor:
        """For logits that should be high."""
        return (F.relu(1 - logits) if self.hinge else F.softplus(-logits)).mean()

    def _step(self, optimizer: Any, loss: Any) -> None:
        self.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def configure_optimizers(self) -> Any:
        return [
            build_optimizer(self.optimizer, network.parameters(), rate, self.trainer)
            for network, rate in zip((self.generator, self.discriminator), self.learning_rates, strict=True)
        ]


class MaskGan(Gan):
    """Draws the image of a label map.

    Args:
        pixel_weight: The weight of the L1 distance to the label map's own image, beside the adversarial loss.

    Example:
        thyroid-dl train model=mask_gan data=folder data.root=my-scans experiment=cpu
    """

    needs_masks = True
    takes_masks = True

    def __init__(self, *, pixel_weight: float, **recipe: Any) -> None:
        super().__init__(**recipe)
        self.pixel_weight = pixel_weight
