"""What happens around training steps: checkpoints, seeds, curves and progress."""

import math
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from thyroid_dl.errors import InputError
from thyroid_dl.io.files import atomic
from thyroid_dl.io.tables import write_table
from thyroid_dl.models.neural import TRAIN_LOSS, VAL_DICE
from thyroid_dl.runs.folder import BEST, LAST

HISTORY = "history.csv"


class RunKeeper(Checkpoint):
    """After each epoch, writes the curves, the best weights so far, and all that resuming needs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._history: list[dict[str, float]] = []
        self._val_dice = math.nan

    def state_dict(self) -> dict[str, Any]:
        return {"history": self._history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._history = state_dict["history"]

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._val_dice = float(trainer.callback_metrics[VAL_DICE])

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if TRAIN_LOSS in trainer.callback_metrics:
            self._record_epoch(trainer, pl_module)
        scores = [epoch[VAL_DICE] for epoch in self._history if not math.isnan(epoch[VAL_DICE])]
        if not scores or self._val_dice >= max(scores):
            with atomic(self._folder / BEST) as file:
                torch.save({"state_dict": pl_module.state_dict(), "epoch": trainer.current_epoch + 1}, file)
                _flush_to_disk(file)
        self._val_dice = math.nan
        with atomic(self._folder / LAST) as file:
            trainer.save_checkpoint(file, weights_only=False)
            _flush_to_disk(file)

    def _record_epoch(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch, loss = trainer.current_epoch + 1, float(trainer.callback_metrics[TRAIN_LOSS])
        if not math.isfinite(loss):
            raise InputError(
                f"The loss became {loss} in epoch {epoch}. Train again with a lower model.learning_rate "
                "or trainer.precision=32."
            )
        self._history.append({"epoch": epoch, TRAIN_LOSS: loss, VAL_DICE: self._val_dice})
        write_table(self._folder / HISTORY, pd.DataFrame(self._history))


def _flush_to_disk(path: Path) -> None:
    """Or a power cut could leave the new name on an empty file."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


class SeedEachStep(Callback):
    """Makes dropout depend on the seed and the step alone, so that resuming changes nothing."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        torch.manual_seed(int(np.random.SeedSequence([self._seed, trainer.global_step]).generate_state(1)[0]))


class ValidateLastEpoch(Callback):
    """The last weights must be candidates for the best, whatever the interval between validations."""

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.current_epoch + 1 == trainer.max_epochs:
            trainer.check_val_every_n_epoch = 1


class EpochLines(Callback):
    """Progress as plain lines, which suit a terminal, a notebook and a log file alike."""

    _SECONDS_BETWEEN_LINES = 20

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = self._last_line = time.monotonic()
        self._first_epoch = trainer.current_epoch
        where = f"{pl_module.device.type}, precision {trainer.precision}"
        print(
            f"Fitting: {trainer.max_epochs} × {trainer.num_training_batches} batches on {where}",
            file=sys.stderr,
        )

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if time.monotonic() - self._last_line > self._SECONDS_BETWEEN_LINES:
            share = (batch_idx + 1) / trainer.num_training_batches
            self._say(trainer, share, f"batch {batch_idx + 1} of {trainer.num_training_batches}")

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._say(trainer, 1, f"val Dice {float(trainer.callback_metrics[VAL_DICE]):.3f}")

    def _say(self, trainer: Trainer, share_of_epoch: float, news: str) -> None:
        self._last_line = time.monotonic()
        done = trainer.current_epoch + share_of_epoch
        minutes_an_epoch = (self._last_line - self._started) / 60 / (done - self._first_epoch)
        minutes_left = minutes_an_epoch * ((trainer.max_epochs or 0) - done)
        epoch = f"Epoch {trainer.current_epoch + 1} of {trainer.max_epochs}"
        print(f"{epoch}: {news}, {minutes_left:.1f} min left", file=sys.stderr, flush=True)
