"""A sweep's trials in Optuna: which are left, and which worker has each.

A sweep is its trials 0 to N-1, so that however many workers die or join it ends with exactly N. Trials are
claimed through the storage, since a file lock does not reach other hosts on BeeGFS and some Lustre mounts.
"""

import hashlib
import os
import random
import socket
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import psutil
from filelock import FileLock
from optuna.exceptions import UpdateFinishedTrialError
from optuna.pruners import MedianPruner, NopPruner
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from thyroid_dl.config.instantiation import locate
from thyroid_dl.experiments.sweep_plan import SweepPlan
from thyroid_dl.models.model import MonitoredMetric
from thyroid_dl.runs.migrations import migrate_settings
from thyroid_dl.runs.unchanged import Recipe, require_same

HEARTBEAT_SECONDS = 30
FEWEST_FOR_IMPORTANCES = 4

_SILENT_SECONDS_OF_THE_DEAD = 300
_ROUNDS_OF_BIDDING = 30
_RANDOM_TRIALS = 5
_TRIALS_BEFORE_PRUNING = 3


@dataclass(frozen=True)
class Study:
    """`folder` is this worker's sweep folder."""

    storage: BaseStorage
    plan: SweepPlan
    folder: Path

    @property
    def monitor(self) -> MonitoredMetric:
        return locate(self.plan.base["model"], "model").monitor

    def join(self, where: str) -> None:
        """Start the study, or check that it is this very sweep's."""
        identity = self.plan.identity()
        direction = StudyDirection.MAXIMIZE if self.monitor.higher_is_better else StudyDirection.MINIMIZE
        study = optuna.create_study(
            storage=self.storage, study_name=self.plan.study, direction=direction, load_if_exists=True
        )
        if "sweep" not in study.user_attrs and not study.trials:
            study.set_user_attr("sweep", identity)
        require_same(
            Recipe(migrate_settings(study.user_attrs.get("sweep", {}))),
            Recipe(identity),
            f"The study {self.plan.study} at {where} is another sweep's. Name a new one with study=NAME, "
            "or undo these",
        )

    def load(self, **options: Any) -> optuna.Study:
        return optuna.load_study(study_name=self.plan.study, storage=self.storage, **options)

    def wanted(self) -> list[FrozenTrial]:
        return self.load().get_trials(deepcopy=False)[: self.plan.trials]

    def ranked(self, trials: list[FrozenTrial]) -> list[FrozenTrial]:
        """The complete ones, from the best."""
        complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        return sorted(complete, key=lambda trial: -self.monitor.merit(trial.value or 0))

    def importances(self, trials: list[FrozenTrial]) -> dict[str, float]:
        """Pruned trials count with the score at which they were stopped."""
        scored = [trial for trial in trials if trial.value is not None]
        if len(scored) < FEWEST_FOR_IMPORTANCES or len({trial.value for trial in scored}) < 2:
            return {}
        ended = optuna.create_study(direction=self.load().direction)
        for one in scored:
            ended.add_trial(
                optuna.create_trial(value=one.value, params=one.params, distributions=one.distributions)
            )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluator = optuna.importance.PedAnovaImportanceEvaluator()
            return optuna.importance.get_param_importances(ended, evaluator=evaluator)

    def is_local(self, trial: FrozenTrial) -> bool:
        return trial.user_attrs.get("folder_id") == self.plan.folder_id

    def claim(self) -> optuna.Trial | None:
        """A trial whose worker has died, or else a new one, or None if others have all that are left."""
        for _ in range(_ROUNDS_OF_BIDDING):
            # The lock only spares one host's workers from bidding against each other.
            with FileLock(self.folder / ".claiming"):
                trials = self.wanted()
                free = [trial for trial in trials if self._is_free(trial)]
                if not free and len(trials) >= self.plan.trials:
                    return None
                if not free:
                    self.load().enqueue_trial({})
                    continue
                for trial in free:
                    with suppress(UpdateFinishedTrialError):
                        if self._wins(trial.number):
                            return self._started(trial.number)
            time.sleep(random.uniform(0, 0.5))
        return None

    def finish(self, number: int, state: TrialState, value: float | None, error: str | None = None) -> None:
        with suppress(UpdateFinishedTrialError):  # A worker that took it for dead has finished it first.
            if error:
                self.storage.set_trial_user_attr(self._id(number), "error", error)
            self.storage.set_trial_state_values(self._id(number), state, None if value is None else [value])

    def beat(self, is_leaving: bool = False) -> None:
        """Show that this worker's trials are alive, or give them up to any host at once."""
        for trial in self.wanted():
            if trial.state == TrialState.RUNNING and trial.user_attrs.get("worker") == _this_worker():
                with suppress(UpdateFinishedTrialError):
                    heartbeat = 0 if is_leaving else time.time()
                    self.storage.set_trial_user_attr(self._id(trial.number), "heartbeat", heartbeat)

    def silent_since(self, moment: float) -> list[int]:
        """This folder's unfinished trials on other hosts that have not shown life since then."""
        return [
            trial.number
            for trial in self.wanted()
            if trial.state == TrialState.RUNNING
            and self.is_local(trial)
            and trial.user_attrs.get("worker", _this_worker())["host"] != _this_worker()["host"]
            and trial.user_attrs["heartbeat"] < moment
        ]

    def _is_free(self, trial: FrozenTrial) -> bool:
        if trial.state == TrialState.RUNNING:
            return self._is_gone(trial.user_attrs)
        return trial.state == TrialState.WAITING

    def _is_gone(self, holder: dict[str, Any]) -> bool:
        if time.time() - holder.get("heartbeat", 0) > _SILENT_SECONDS_OF_THE_DEAD:
            return True
        if holder.get("folder_id") != self.plan.folder_id:
            return False
        if "worker" not in holder:  # Format 1 named none.
            return True
        return holder["worker"]["host"] == _this_worker()["host"] and not _is_running(holder["worker"]["pid"])

    def _wins(self, number: int) -> bool:
        """Each bidder writes its bid and then reads the others', so at most one sees no rival."""
        trial_id, worker = self._id(number), _this_worker()
        bid = f"bid {worker['host']} {worker['pid']}"
        holder = {"heartbeat": time.time(), "worker": worker, "folder_id": self.plan.folder_id}
        self.storage.set_trial_user_attr(trial_id, bid, holder)
        try:
            trial = self.storage.get_trial(trial_id)
            rivals = [one for key, one in trial.user_attrs.items() if key.startswith("bid ") and key != bid]
            if not (all(map(self._is_gone, rivals)) and self._is_free(trial)):
                return False
            for key, value in holder.items():
                self.storage.set_trial_user_attr(trial_id, key, value)
            if trial.state == TrialState.WAITING:
                self.storage.set_trial_state_values(trial_id, TrialState.RUNNING)
            return True
        finally:
            self.storage.set_trial_user_attr(trial_id, bid, {})

    def _started(self, number: int) -> optuna.Trial:
        """With a seed of its own, so that neither resuming nor a second worker repeats earlier values."""
        seed = int(np.random.SeedSequence([self.plan.base["seed"], number]).generate_state(1)[0])
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        pruner = MedianPruner(_TRIALS_BEFORE_PRUNING) if self.plan.prune else NopPruner()
        study = self.load(sampler=sampler, pruner=pruner)
        study.get_trials(deepcopy=False)  # Its cache of the storage has to know the trial.
        trial = optuna.Trial(study, self._id(number))
        self.plan.space.suggest(trial)
        return trial

    def _id(self, number: int) -> int:
        study_id = self.storage.get_study_id_from_name(self.plan.study)
        return self.storage.get_trial_id_from_study_id_trial_number(study_id, number)


def _this_worker() -> dict[str, Any]:
    return {"host": hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12], "pid": os.getpid()}


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
