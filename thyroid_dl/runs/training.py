"""Fitting a model with Lightning, on the best device and precision that the machine has."""

import logging
import sys
import warnings
from pathlib import Path

import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from thyroid_dl.data.module import DataModule, Feed
from thyroid_dl.errors import InputError
from thyroid_dl.models.neural import TRAIN_LOSS, NeuralSegmenter
from thyroid_dl.models.segmenter import Segmenter
from thyroid_dl.runs.build import Config, construct
from thyroid_dl.runs.callbacks import EpochLines, RunKeeper, SeedEachStep, ValidateLastEpoch
from thyroid_dl.runs.folder import LAST, RunRecord
from thyroid_dl.runs.loggers import experiment_logger

_EPOCHS_WORTH_A_HINT = 100

# Lightning's notes on hardware and its tips would bury the progress lines.
for _name in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)


def pick_device(accelerator: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name, is_there in available.items() if is_there]
    choices = {"auto": usable, "gpu": usable[:-1]}.get(accelerator, [accelerator] * (accelerator in usable))
    if not choices:
        raise InputError(
            f"This machine has no device '{accelerator}'. Choose from auto, {', '.join(usable)}."
        )
    return torch.device(choices[0])


def pick_precision(device: torch.device) -> str:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "32-true"


def fit(record: RunRecord, model: Segmenter, data: DataModule, resume_from: Path | None = None) -> None:
    """Fit the model, keeping checkpoints and curves in the run's folder. It stays on its device."""
    config = record.config
    options = _trainer_options(config["trainer"], model)
    patience = options.pop("patience")
    callbacks: list[Callback] = [
        RunKeeper(record.path),
        SeedEachStep(config["seed"]),
        ValidateLastEpoch(),
        EpochLines(),
    ]
    if patience is not None:
        callbacks.append(EarlyStopping(TRAIN_LOSS, patience=patience, check_on_train_epoch_end=True))
    augment = construct(config["augment"], "augment")
    on_accelerator = options["accelerator"] != "cpu"
    is_long = options["max_epochs"] >= _EPOCHS_WORTH_A_HINT and not config["cpu_sized"]
    if is_long and not on_accelerator:
        print("There is no GPU in use. experiment=cpu trains a smaller model in minutes.", file=sys.stderr)
    data.feed = Feed(
        model.view, model.labels.names, augment, config["data"]["batch_size"], config["seed"], on_accelerator
    )
    with warnings.catch_warnings(), experiment_logger(config, record.path) as logger:
        warnings.simplefilter("ignore", PossibleUserWarning)  # Its advice on workers is wrong on a CPU.
        warnings.filterwarnings("ignore", ".*(configure_optimizers` returned|LeafSpec|`validation_step`)")
        try:
            trainer = construct(
                {"_target_": "pytorch_lightning.Trainer", **options},
                "trainer",
                callbacks=callbacks,
                logger=logger,
                default_root_dir=record.path,
                enable_progress_bar=False,
                enable_model_summary=False,
                num_sanity_val_steps=0,
            )
            trainer.fit(model, datamodule=data, ckpt_path=resume_from, weights_only=True)
        except SystemExit as error:  # How Lightning ends on Ctrl-C, and with code 0 on SIGTERM.
            can_resume = (record.path / LAST).exists()
            advice = (
                f"Go on with `thyroid-dl train resume={record.path}`." if can_resume else "Nothing was kept."
            )
            raise KeyboardInterrupt(advice) from error
        except MisconfigurationException as error:
            raise InputError(f"trainer: {error}") from error
        except torch.OutOfMemoryError as error:
            raise InputError(
                "The device ran out of memory. Lower data.batch_size or model.view.size."
            ) from error
    model.to(options["accelerator"])


def _trainer_options(given: Config, model: Segmenter) -> Config:
    if given["devices"] != 1:
        raise InputError(f"trainer.devices is {given['devices']}, but training uses one device. Set it to 1.")
    if not isinstance(model, NeuralSegmenter):
        one_pass = {"max_epochs": 1, "limit_val_batches": 0, "patience": None}
        return given | one_pass | {"accelerator": "cpu", "precision": "32-true"}
    device = pick_device(given["accelerator"])
    return given | {
        "accelerator": device.type,
        "precision": pick_precision(device) if given["precision"] == "auto" else given["precision"],
    }
