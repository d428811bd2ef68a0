"""Running a sweep's trials, each in a process of its own, so that not even a crash ends the sweep."""

import logging
import math
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch
from optuna import Trial
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import TrialState
from pytorch_lightning import Callback, Trainer

from thyroid_dl.config.keys import Config
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError, cause_of
from thyroid_dl.experiments.study import HEARTBEAT_SECONDS, Study
from thyroid_dl.experiments.sweep_folder import keep_the_best, trial_folder
from thyroid_dl.experiments.sweep_plan import SweepPlan
from thyroid_dl.reports.sweep import describe_values
from thyroid_dl.tasks import task_of
from thyroid_dl.training.loggers import in_group
from thyroid_dl.training.plan import Training
from thyroid_dl.training.processes import Child
from thyroid_dl.training.runner import run_unless_finished

_SECONDS_TO_EXIT = 30

log = logging.getLogger(__name__)


@dataclass
class _Running:
    trial: Trial
    child: Child
    slot: int


def run_trials(study: Study, data: DataModule, workers: int) -> None:
    """Until no trial is left to claim. A trial that is interrupted stays claimable, and goes on later."""
    running: dict[Any, _Running] = {}
    started = last_beat = time.time()
    try:
        while True:
            while len(running) < workers and (trial := study.claim()):
                slot = min(set(range(workers)) - {one.slot for one in running.values()})
                if child := _start(study, data, trial, slot, workers):
                    running[child.connection] = _Running(trial, child, slot)
            if not running:
                if not (silent := study.silent_since(started)):
                    return
                log.info("Trial %d is with another host. It is taken over if that stays silent.", silent[0])
                time.sleep(HEARTBEAT_SECONDS / 3)
                continue
            for connection in wait(list(running), HEARTBEAT_SECONDS):
                if _attend(study, running[connection]):
                    del running[connection]
                    keep_the_best(study)
            if time.time() - last_beat > HEARTBEAT_SECONDS:
                last_beat = time.time()
                study.beat()
    finally:
        for one in running.values():
            one.child.stop()
        study.beat(is_leaving=True)


def _start(study: Study, data: DataModule, trial: Trial, slot: int, workers: int) -> Child | None:
    values = study.plan.space.values(trial.params)
    log.info("Trial %d: %s", trial.number, describe_values(values))
    try:
        config = in_group(study.plan.config_with(values), study.folder.name)
    except InputError as error:  # Values that suit the others one at a time may not suit each other.
        _fail(study, trial, str(error))
        return None
    training = Training(trial_folder(study.folder, trial.number), config, data, study.plan.objects)
    return Child(partial(_run_trial, training), workers, _own_gpu(slot, workers, config))


def fetch_weights(plan: SweepPlan, data: DataModule, folder: Path) -> None:
    """Of every encoder in the space, since nodes are often offline."""
    Training(folder, plan.base, data).fresh_model()
    for key, choices in plan.space.varied.items():
        for choice in choices if key.endswith(".encoder") else ():
            Training(folder, plan.config_with({key: choice}), data).fresh_model()


def _own_gpu(slot: int, workers: int, base: Config) -> dict[str, str]:
    """Parallel trials take the GPUs in turn."""
    if workers == 1 or base["trainer"]["devices"] != 1 or not (count := torch.cuda.device_count()):
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return {"CUDA_VISIBLE_DEVICES": visible[slot % count]}


def _attend(study: Study, one: _Running) -> bool:
    """Deal with a message from a trial's process, and say whether that was its last."""
    trial, name = one.trial, f"Trial {one.trial.number}"
    try:
        kind, *content = one.child.connection.recv()
    except (EOFError, ConnectionError):
        if (code := one.child.stop(_SECONDS_TO_EXIT)) == -signal.SIGTERM:
            raise KeyboardInterrupt from None  # It was asked to stop, as a scheduler asks a whole job.
        _fail(study, trial, f"Its process ended with the code {code}; -9 usually means no memory was left.")
        return True
    if kind == "validated":
        epoch, value = content
        with suppress(UpdateFinishedTrialError):
            if epoch not in study.wanted()[trial.number].intermediate_values:
                trial.report(value, epoch)
            if trial.should_prune():
                trial.set_user_attr("pruned", True)
        log.info(f"{name}, epoch {epoch}: val {study.monitor.title} {value:.3g}")
        with suppress(ConnectionError):
            one.child.connection.send("pruned" in trial.user_attrs)
        return False
    one.child.stop(_SECONDS_TO_EXIT)
    if kind == "failed":
        _fail(study, trial, content[0])
    else:
        state = TrialState.PRUNED if "pruned" in trial.user_attrs else TrialState.COMPLETE
        study.finish(trial.number, state, content[0])
        log.info(f"{name} {state.name.lower()}: val {study.monitor.title} {content[0]:.3g}")
    return True


def _fail(study: Study, trial: Trial, cause: str) -> None:
    study.finish(trial.number, TrialState.FAIL, None, cause)
    log.info("Trial %d failed: %s", trial.number, cause)


class _AskWhetherToStop(Callback):
    """A pruned trial stops early, and is then scored like any other."""

    def __init__(self, parent: Connection) -> None:
        self._parent = parent

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        epoch, value = trainer.current_epoch + 1, float(trainer.callback_metrics[pl_module.monitor.key])
        if epoch != trainer.max_epochs and math.isfinite(value):
            self._parent.send(("validated", epoch, value))
            trainer.should_stop |= self._parent.recv()


def _run_trial(training: Training, parent: Connection) -> None:
    training.folder.parent.mkdir(exist_ok=True)
    with training.folder.with_suffix(".log").open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    try:
        run_unless_finished(training, [_AskWhetherToStop(parent)])
        score = task_of(training.kind).monitored_value(training.folder)
        if not math.isfinite(score):
            raise InputError("It has no score on val, which is too small or has nothing marked.")
        parent.send(("ended", score))
    except KeyboardInterrupt:  # Lightning caught SIGTERM.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)
    except Exception as error:
        traceback.print_exc()
        parent.send(("failed", " ".join(cause_of(error).split())[:1000]))
