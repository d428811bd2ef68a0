"""A sweep's folder: setting it up, and keeping its results current."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from thyroid_dl.config.keys import Config
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError
from thyroid_dl.experiments.storage import is_url, open_storage
from thyroid_dl.experiments.study import FEWEST_FOR_IMPORTANCES, Study
from thyroid_dl.experiments.sweep_plan import SweepPlan
from thyroid_dl.io.ledger import note_written
from thyroid_dl.io.tables import write_table
from thyroid_dl.reports.sweep import SweepResults, summarise_sweep, write_sweep_report
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import SWEEP
from thyroid_dl.runs.output import claimed, cleared_on_failure, exclusive, free_output, taken, write_config
from thyroid_dl.training.distributed import is_follower
from thyroid_dl.training.earlier_splits import split_data
from thyroid_dl.training.loggers import sync_command
from thyroid_dl.training.plan import Training
from thyroid_dl.training.trainer import check_trainer

BEST_CONFIG = "best.yaml"

_SECONDS_TO_WAIT_FOR_A_WORKER = 600
_STATES = {TrialState.FAIL: "failed", TrialState.WAITING: "running"}


def trial_folder(sweep: Path, number: int) -> Path:
    return sweep / "trials" / f"{number:03d}"


def planned(own: Config, plan: SweepPlan) -> Config:
    """The sweep's own keys as they are stored, which is without the storage's password."""
    keys = ("trials", "prune", "keep_weights", "storage", "study")
    return own | {key: getattr(plan, key) for key in keys} | {"sweep": plan.space.name}


@contextmanager
def opened(own: Config, plan: SweepPlan, overrides: Overrides) -> Iterator[tuple[Study, DataModule]]:
    """A new folder, or one that holds this sweep. Several workers may share it, and set it up in turn."""
    if plan.base["trainer"].get("num_nodes", 1) > 1 or is_follower(plan.base["trainer"]):
        raise InputError("A trial trains on one machine. To use several, give each a worker with workers=.")
    shared = own["resume"] or (own["storage"] and own["output"])
    folder = Path(shared) if shared else free_output(own, "sweep")
    data = split_data(plan.base, plan.cases)
    base = Training(folder / "trials", plan.base, data, plan.objects)
    base.checked_record()
    if base.kind.takes_gradients and not own["resume"]:
        for values in plan.space.samples():
            check_trainer(plan.config_with(values)["trainer"])
    with claimed(folder, _SECONDS_TO_WAIT_FOR_A_WORKER) as is_free:
        if not is_free and not own["resume"]:  # Another worker of a shared study may have got there first.
            if not (own["storage"] and (folder / SWEEP).exists()):
                raise taken(folder)
            plan = SweepPlan.resumed(folder, own, overrides)
        plan = plan.with_data(data, folder)
        with cleared_on_failure(folder) if is_free else nullcontext():
            study = _join(plan, own, folder)
            write_config(folder, planned(own, plan))
            plan.write(folder)
            yield study, data


def _join(plan: SweepPlan, own: Config, folder: Path) -> Study:
    where = plan.storage if is_url(plan.storage) else str(folder / plan.storage)
    if not is_url(where):
        if own["resume"] and not Path(where).exists():
            raise InputError(f"{where}, which holds the sweep's trials, is missing. Put it back.")
        note_written(Path(where), may_change=True)
    study = Study(open_storage(own["storage"] if is_url(own["storage"] or "") else where), plan, folder)
    study.join(where)
    return study


def keep_the_best(study: Study) -> None:
    """Bring best.yaml up to date, and delete the weights of the ended trials that are not among the best."""
    with exclusive(study.folder, _SECONDS_TO_WAIT_FOR_A_WORKER):
        plan, trials = study.plan, study.wanted()
        ranked = study.ranked(trials)
        if ranked:
            config = plan.config_with(plan.space.values(ranked[0].params))
            # `output` lets a copy of the file find the sweep's splits.
            write_config(study.folder, config | {"output": str(study.folder)}, BEST_CONFIG)
        else:
            (study.folder / BEST_CONFIG).unlink(missing_ok=True)
        if plan.keep_weights is None:
            return
        best = {trial.number for trial in ranked[: plan.keep_weights]}
        for trial in trials:
            if trial.state.is_finished() and trial.number not in best:
                for checkpoints in list(trial_folder(study.folder, trial.number).glob("**/checkpoints")):
                    shutil.rmtree(checkpoints)


def sweep_result(study: Study) -> Result:
    folder, plan, monitor = study.folder, study.plan, study.monitor
    keep_the_best(study)
    with exclusive(folder, _SECONDS_TO_WAIT_FOR_A_WORKER):  # The last worker to write has seen the most.
        trials = study.wanted()
        table = pd.DataFrame([_row(study, trial) for trial in trials])
        write_table(folder / "trials.csv", table)
        best = next(iter(study.ranked(trials)), None)
        results = SweepResults(plan.study, monitor, plan.space.varied, plan.trials, table, best)
        write_sweep_report(folder / "report.html", results, study.importances(trials), FEWEST_FOR_IMPORTANCES)
    lines, metrics = [summarise_sweep(results)], {}
    if best is not None:
        lines.append(f"Train it again: thyroid-dl train {shlex.quote(f'config={folder / BEST_CONFIG}')}")
        metrics = {"trial": best.number, monitor.key: best.value, "values": plan.space.values(best.params)}
    if logs := sorted(folder.glob("trials/**/wandb/offline-run-*")):
        lines.append(f"To upload the logs: {sync_command(logs)}")
    lines += [f"Trials and trials.csv: {folder}", f"Report: {folder / 'report.html'}"]
    have_all_failed = (table["state"] == "failed").all()
    failures = [f"Every trial failed. The first: {table['error'][0]}"] if have_all_failed else []
    return Result(folder, "\n".join(lines), metrics, table, failures)


def _row(study: Study, trial: FrozenTrial) -> dict[str, Any]:
    run = trial_folder(study.folder, trial.number)
    return {
        "trial": trial.number,
        "state": _STATES.get(trial.state, trial.state.name.lower()),
        study.monitor.key: np.nan if trial.value is None else trial.value,
        **{key: trial.params.get(key) for key in study.plan.space.varied},
        "run": run.relative_to(study.folder).as_posix() if study.is_local(trial) and run.exists() else None,
        "error": trial.user_attrs.get("error"),
    }
