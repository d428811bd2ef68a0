"""Fitting a model with Lightning, on the best device and precision that the machine has."""

import copy
import logging
import math
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from lightning_fabric.plugins.environments import ClusterEnvironment
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from thyroid_dl.config.instantiation import construct
from thyroid_dl.config.keys import Config
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError, nearest
from thyroid_dl.inference.devices import is_out_of_memory, keep_freed_memory, pick_device, pick_precision
from thyroid_dl.models.model import Model
from thyroid_dl.runs.folder import LAST, RunRecord
from thyroid_dl.training.callbacks import ProgressLog, SeedEachStep, StopTogether, ValidateLastEpoch
from thyroid_dl.training.checkpoints import AtomicCheckpoints, RunCheckpoint
from thyroid_dl.training.distributed import device_count, process_group
from thyroid_dl.training.interrupts import CtrlC, handling
from thyroid_dl.training.parts import Objects, build_list, build_part

EPOCH_SAMPLES = 500

_SAMPLES_WORTH_A_HINT = 20_000
_QUIET_WARNINGS = (
    "configure_optimizers` returned|LeafSpec|`validation_step`|find_unused_param|sync_dist|Grad strides"
)

log = logging.getLogger(__name__)

# Lightning's notes on hardware and its tips would bury the progress lines.
for _name in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)


def fit(
    record: RunRecord,
    model: Model,
    data: DataModule,
    objects: Objects,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
) -> None:
    """Fit the model, from the run's last checkpoint if it has one. It stays on its device.

    `callbacks` and `loggers` are rank 0's alone.
    """
    config = record.config
    options = _trainer_options(config["trainer"], model)
    is_long = config["trainer"]["max_epochs"] is None and (options["samples"] or 0) > _SAMPLES_WORTH_A_HINT
    if is_long and options["accelerator"] == "cpu" and not config["cpu_sized"]:
        log.info("There is no GPU in use. experiment=cpu trains a smaller model in minutes.")
    parts = {name: one for name, one in objects.items() if name not in ("network", "logger")}
    work, ctrl_c = partial(_fit_rank, record, model, data, options, parts), CtrlC()
    try:
        with (
            process_group(options, work) as environment,
            handling(signal.SIGINT, ctrl_c.press, signal.default_int_handler),
        ):
            device = work(environment, [ctrl_c, *callbacks], loggers)
    except SystemExit as error:  # How Lightning ends on Ctrl-C, and with code 0 on SIGTERM.
        if isinstance(error, SIGTERMException) or isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        raise
    except MisconfigurationException as error:
        raise InputError(f"trainer: {error}") from error
    except (RuntimeError, MemoryError) as error:
        if ctrl_c.was_pressed:
            raise KeyboardInterrupt from error
        if not is_out_of_memory(error):
            raise
        raise InputError("The device ran out of memory. Lower data.batch_size or model.view.size.") from error
    model.to(device)


def check_trainer(given: Config) -> None:
    """Refuse the keys under `trainer` that no machine could train with."""
    if not (strategy := str(given.get("strategy", "auto"))).startswith(("auto", "ddp")):
        raise InputError(f"trainer.strategy is {strategy}, but several devices work by DDP. Leave it out.")
    backends = [] if given["compile"] is None else torch.compiler.list_backends(())
    if backends and given["compile"] not in backends:
        raise InputError(f"trainer.compile is {given['compile']}. {nearest(str(given['compile']), backends)}")
    if not (given["max_epochs"] or given["samples"]):
        raise InputError("The training has no length. Give trainer.samples or trainer.max_epochs.")


def _trainer_options(given: Config, model: Model) -> Config:
    if not model.takes_gradients:
        one_pass = {"max_epochs": 1, "limit_val_batches": 0, "devices": 1, "num_nodes": 1, "strategy": "auto"}
        return given | one_pass | {"accelerator": "cpu", "precision": "32-true", "enable_progress_bar": False}
    check_trainer(given)
    device = pick_device(given["accelerator"])
    return given | {
        "max_epochs": given["max_epochs"] or math.ceil(given["samples"] / EPOCH_SAMPLES),
        "accelerator": device.type,
        "precision": pick_precision(device) if given["precision"] == "auto" else given["precision"],
    }


def _fit_rank(
    record: RunRecord,
    model: Model,
    data: DataModule,
    options: Config,
    objects: Objects,
    environment: ClusterEnvironment,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
) -> torch.device:
    config, last = record.config, record.path / LAST
    keep_freed_memory()
    for group in ("loss", "optimizer", "scheduler"):
        if (part := build_part(config, objects, group)) is not None:
            setattr(model, group, part)
    data = copy.copy(data)
    data.augment, data.seed = build_part(config, objects, "augment"), config["seed"]
    if model.takes_gradients and config["trainer"]["max_epochs"] is None:
        data.epoch_samples = math.ceil(config["trainer"]["samples"] / options["max_epochs"])
    if backend := options["compile"]:
        as_graphs = backend == "inductor" and options["accelerator"] == "cuda"
        for network in model.trained_networks():
            network.compile(backend=backend, mode="reduce-overhead" if as_graphs else None)
    # A fold is scored on its val split, so choosing among its epochs there would flatter the score.
    checkpoint = RunCheckpoint(record.path, keeps_last=record.is_fold)
    if record.is_fold:
        model.choose_nothing_on_val()
    callbacks = [*callbacks, *_chosen_callbacks(config, objects, model), checkpoint]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)  # Its advice on workers is wrong on a CPU.
        warnings.filterwarnings("ignore", f"(?s).*({_QUIET_WARNINGS})")
        trainer = _trainer(record, options, environment, callbacks, loggers)
        trainer.fit(model, datamodule=data, ckpt_path=last if last.exists() else None, weights_only=True)
        if checkpoint.ended_unvalidated(model) and trainer.limit_val_batches:
            trainer.validate(model, datamodule=data, verbose=False)
    return trainer.strategy.root_device


def _chosen_callbacks(config: Config, objects: Objects, model: Model) -> list[Callback]:
    watching = {"monitor": model.monitor.key, "mode": model.monitor.mode}
    chosen = build_list(config["callbacks"], objects.get("callbacks"), "callbacks", **watching)
    chosen += build_list(config["trainer"].get("callbacks"), None, "trainer.callbacks", **watching)
    if others := [one for one in chosen if not isinstance(one, Callback)]:
        raise InputError(f"callbacks: {type(others[0]).__name__} is no Lightning Callback. Name one that is.")
    return chosen


def _trainer(
    record: RunRecord,
    options: Config,
    environment: ClusterEnvironment,
    callbacks: Sequence[Callback],
    loggers: Sequence[Logger],
) -> Trainer:
    defaults = {
        "benchmark": True,
        "default_root_dir": record.path,
        "enable_progress_bar": sys.stdout.isatty(),
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    arguments = {key: value for key, value in options.items() if key not in ("samples", "compile")}
    own = [SeedEachStep(record.config["seed"]), ValidateLastEpoch(), StopTogether(), ProgressLog()]
    is_distributed = device_count(options) * options.get("num_nodes", 1) > 1
    given: dict[str, Any] = {
        "strategy": DDPStrategy(find_unused_parameters=True) if is_distributed else "auto",
        "plugins": [
            environment,
            AtomicCheckpoints(),
            *build_list(options.get("plugins"), None, "trainer.plugins"),
        ],
        "callbacks": [*callbacks, *own],
        "logger": list(loggers) or False,
    }
    return construct({"_target_": "pytorch_lightning.Trainer", **defaults, **arguments}, "trainer", **given)
