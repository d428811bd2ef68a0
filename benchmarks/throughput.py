"""Training's images a second, against bare passes on a fixed batch. It takes train's keys:

python benchmarks/throughput.py data=tg3k data.root=PATH experiment=cpu
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import torch
from pytorch_lightning import Callback

from thyroid_dl.config.composition import compose
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.training.plan import Training
from thyroid_dl.training.runner import run_training

EPOCHS = 4


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Rates(Callback):
    """Times whole epochs with their checkpoints, and bare passes between them, under the same load."""

    def __init__(self) -> None:
        self.training: list[float] = []
        self.bare: list[float] = []
        self.parts: defaultdict[str, float] = defaultdict(float)

    def on_train_batch_start(self, trainer, model, batch, index) -> None:
        self.batch = batch
        self.end_part("Samples and weight averaging")

    def on_before_backward(self, trainer, model, loss) -> None:
        self.end_part("Forward pass and loss")

    def on_after_backward(self, trainer, model) -> None:
        self.end_part("Backward pass")

    def on_train_batch_end(self, trainer, model, outputs, batch, index) -> None:
        self.end_part("Clipping and AdamW")

    def end_part(self, name: str) -> None:
        """The host's time. Waiting for a GPU here would slow what is measured."""
        began, self.part_began = self.part_began, time.perf_counter()
        if self.training:
            self.parts[name] += self.part_began - began

    def on_train_epoch_start(self, trainer, model) -> None:
        if trainer.current_epoch:
            self.end_part("Checkpoints")
            self.training.append(
                trainer.num_training_batches * len(self.batch["image"]) / (now() - self.started)
            )
            self.bare.append(self.bare_rate(trainer, model))
        self.started = self.part_began = now()

    def bare_rate(self, trainer, model) -> float:
        pixels, steps, started = self.batch["image"], max(10, trainer.num_training_batches // 4), now()
        for _ in range(steps):
            with trainer.precision_plugin.forward_context():
                output = model.network(pixels).mean()
            output.backward()
            model.zero_grad()
        return steps * len(pixels) / (now() - started)


def main() -> None:
    rates = Rates()
    config = compose("train", Overrides.parse([*sys.argv[1:], f"trainer.max_epochs={EPOCHS + 1}"]))
    with tempfile.TemporaryDirectory() as folder:
        run_training(Training(Path(folder), config), [rates])
    training, bare = (
        statistics.mean(rates.training[1:]),
        statistics.mean(rates.bare[1:]),
    )  # The first warms up.
    for name, seconds in rates.parts.items():
        print(f"{name}: {seconds / sum(rates.parts.values()):.1%}")
    print(f"Training: {training:.1f} images a second. Bare passes: {bare:.1f}. Share: {training / bare:.0%}")


if __name__ == "__main__":
    main()
