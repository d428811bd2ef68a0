"""A generator that turns noise into an image along a rectified flow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from thyroid_dl.core.counts import Count
from thyroid_dl.data.classes import MOST_CLASSES
from thyroid_dl.data.loading.sampling import GeneratorBatch
from thyroid_dl.errors import InputError
from thyroid_dl.models.generation.generator import Generator
from thyroid_dl.models.model import TRAIN_LOSS
from thyroid_dl.models.optimization import Factory, build_optimizer, build_scheduler
from thyroid_dl.models.precision import has_bfloat16

_NO_CLASS = MOST_CLASSES
_GREY_MEAN, _GREY_SCALE = 0.33, 0.4
_UNCONDITIONAL_FRACTION = 0.12
_INPAINTED_FRACTION = 0.25
_LOGIT_TIME_DEVIATION = 1.3
# Later steps draw only speckle, which guidance does not change and would take twice as long over.
_GUIDED_UNTIL = 0.25


class Diffusion(Generator):
    """Flow matching (Lipman et al. 2023) with classifier-free guidance (Ho and Salimans 2022).

    On crops with masks it also learns to inpaint: a part of the samples show it the nodule's surroundings.

    Args:
        unet: Builds the network, given its `guide_channels` and `classes`.
        steps: Of the solver, when sampling.
        guidance: 1 is none. More makes samples more typical of their class or, without classes, their mask.
        averaging_share: Sample with a moving average of the weights over about this fraction of all steps.

    Example:
        thyroid-dl train model=diffusion data=tn5000 data.root=tn5000 experiment=cpu
    """

    takes_masks = True
    inpaints = True
    fixed_parts = ("loss",)

    def __init__(
        self,
        *,
        unet: Callable[..., nn.Module],
        learning_rate: float,
        steps: Count = 12,
        guidance: float = 1.5,
        averaging_share: float = 0,
        optimizer: Factory | None = None,
        scheduler: Factory | None = None,
        **contract: Any,
    ) -> None:
        super().__init__(**contract)
        self.automatic_optimization = True
        network: Any = unet(guide_channels=len(self.labels) + 2, classes=MOST_CLASSES + 1)
        if self.view.size % network.stride:
            raise InputError(
                f"model.view.size is {self.view.size}. With these model.unet.widths, use a multiple of "
                f"{network.stride}."
            )
        self.unet = network
        self.learning_rate = learning_rate
        self.steps, self.guidance = steps, guidance
        self.averaging_share = averaging_share
        self.optimizer, self.scheduler = optimizer or torch.optim.AdamW, scheduler
        self.to(memory_format=torch.channels_last)

    def trained_networks(self) -> list[nn.Module]:
        return [self.unet]

    def training_step(self, batch: GeneratorBatch, batch_index: int) -> torch.Tensor:
        images, regions = (batch["image"] - _GREY_MEAN) / _GREY_SCALE, batch["mask"]
        is_dropped, is_inpainted = torch.rand(2, len(images), device=self.device)
        can_inpaint = self.conditioning.crops and self.conditioning.masks
        known = _surroundings(regions) * _each(is_inpainted < _INPAINTED_FRACTION * can_inpaint)
        conditions = self._conditions(
            batch["target"], regions, images, known, is_dropped < _UNCONDITIONAL_FRACTION
        )
        time = torch.sigmoid(_LOGIT_TIME_DEVIATION * torch.randn(len(images), device=self.device))
        noise = torch.randn_like(images)
        velocity = self.unet(torch.lerp(images, noise, _each(time)), time, *conditions)
        loss = ((velocity - (images - noise)) ** 2 * (1 - known)).mean()
        self.log(TRAIN_LOSS, loss, on_step=False, on_epoch=True, batch_size=len(images), sync_dist=True)
        return loss

    def draw(
        self,
        rngs: Sequence[np.random.Generator],
        regions: np.ndarray,
        classes: np.ndarray,
        backgrounds: np.ndarray | None = None,
    ) -> np.ndarray:
        noise = self._tensor([rng.standard_normal((1, *regions.shape[2:])) for rng in rngs])
        masks, target = self._tensor(regions), torch.tensor(classes, device=self.device)
        known = context = torch.zeros_like(noise)
        if backgrounds is not None:
            known, context = (
                _surroundings(masks),
                (self._tensor(backgrounds)[:, None] - _GREY_MEAN) / _GREY_SCALE,
            )
        given, dropped = (
            self._conditions(target, masks, context, known, torch.full_like(target, drop, dtype=torch.bool))
            for drop in (False, True)
        )
        is_guided = self.guidance != 1 and (self.conditioning.classes or self.conditioning.masks)

        def velocity(images: torch.Tensor, time: float) -> torch.Tensor:
            images = torch.lerp(images, torch.lerp(context, noise, time), known)
            times = torch.full((len(images),), time, device=self.device)
            conditional = self.unet(images, times, *given)
            if not is_guided or time < _GUIDED_UNTIL:
                return conditional
            return torch.lerp(self.unet(images, times, *dropped), conditional, self.guidance)

        self.unet.eval()
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device)),
        ):
            images = torch.lerp(_integrate(velocity, noise, self.steps), context, known)
        return (images[:, 0] * _GREY_SCALE + _GREY_MEAN).clamp(0, 1).cpu().numpy()

    def _conditions(
        self,
        target: torch.Tensor,
        regions: torch.Tensor,
        images: torch.Tensor,
        known: torch.Tensor,
        is_dropped: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The class and the guide images. Guidance drops the class or, where there are none, the mask."""
        has_classes = bool(self.conditioning.classes)
        shows_mask = (~is_dropped | has_classes) & self.conditioning.masks
        guides = torch.cat([(2 * regions - 1) * _each(shows_mask), known, known * images], 1)
        return torch.where(~is_dropped & has_classes, target, _NO_CLASS), guides

    def configure_optimizers(self) -> Any:
        optimizer = build_optimizer(self.optimizer, self.unet.parameters(), self.learning_rate, self.trainer)
        if self.scheduler is None:
            return optimizer
        scheduler = build_scheduler(self.scheduler, optimizer, self.monitor, self.trainer)
        return {"optimizer": optimizer, "lr_scheduler": scheduler}


def _integrate(
    velocity: Callable[[torch.Tensor, float], torch.Tensor], noise: torch.Tensor, steps: int
) -> torch.Tensor:
    """Two-step Adams–Bashforth, which costs no more than Euler's method and blurs speckle less.

    The steps are short at the start, where the anatomy is settled, and at the end, where the speckle is.
    """
    times = ((1 + np.cos(np.linspace(0, np.pi, steps + 1))) / 2).tolist()
    images, earlier = noise, None
    for index, time in enumerate(times[:-1]):
        length = time - times[index + 1]
        slope = now = velocity(images, time)
        if earlier is not None:
            slope = now + (now - earlier) * min(1, length / (times[index - 1] - time)) / 2
        images, earlier = images + length * slope, now
    return images


def _surroundings(regions: torch.Tensor) -> torch.Tensor:
    """1 from about a twelfth of the side beyond the regions, so that the nodule's margin is drawn too."""
    reach = max(1, regions.shape[-1] // 48)
    near = F.max_pool2d(F.max_pool2d(regions.amax(1, keepdim=True), 4), 2 * reach + 1, 1, reach)
    return 1 - F.interpolate(near, scale_factor=4)


def _each(values: torch.Tensor) -> torch.Tensor:
    return values.view(-1, 1, 1, 1)
