"""`train -m`: a run for each combination of values, as Hydra's multirun has it."""

import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd

from thyroid_dl.config.composition import compose
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.errors import cause_of
from thyroid_dl.experiments.slurm import submit_trainings, wait_for
from thyroid_dl.io.tables import read_table, write_table
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import is_finished
from thyroid_dl.runs.output import exclusive, free_output, write_config, writing_to
from thyroid_dl.tasks import task_of
from thyroid_dl.training.loggers import in_group
from thyroid_dl.training.plan import Training, fresh_copies
from thyroid_dl.training.runner import resumable, run_unless_finished
from thyroid_dl.training.stored_config import compose_training

GRID = "grid.csv"

log = logging.getLogger(__name__)


def is_grid(overrides: Overrides) -> bool:
    resumed = overrides.literal.get("resume")
    return Path(resumed, GRID).exists() if resumed else overrides.is_grid


def run_grid(overrides: Overrides) -> Result:
    own = compose("train", overrides.combinations()[0].within("launcher", "output", "resume"))
    launcher, resumed = own["launcher"], own["resume"] and Path(own["resume"])
    folder = resumed or free_output(own, "train")
    table, members = _resumed(folder, overrides) if resumed else _new(overrides)
    trainings = []
    for number, member in enumerate(members):
        config = in_group(compose_training(member), folder.name)
        trainings.append(Training(folder / str(number), config, objects=fresh_copies(overrides.objects)))
    about = {"output": str(folder), "launcher": launcher}
    with resumable("train", folder), exclusive(folder) if resumed else writing_to(folder, about, bool):
        unfinished = [training for training in trainings if not is_finished(training.folder)]
        for training in unfinished:
            write_config(training.folder, training.config)
        write_table(folder / GRID, table)
        if launcher["executor"] is None:
            return _result(folder, table, trainings, _run_each(unfinished))
        jobs = submit_trainings(unfinished, launcher, folder)
    return wait_for(jobs, launcher, folder)


def _run_each(trainings: list[Training]) -> dict[Path, str]:
    """Gives the cause of each failure, by its folder."""
    failures = {}
    for one in trainings:
        log.info("Run %s", one.folder.name)
        try:  # Made anew, so that only one holds its data in memory.
            run_unless_finished(Training(one.folder, one.config, objects=one.objects))
        except Exception as error:  # One run's fault must not cost the others their results.
            failures[one.folder] = cause_of(error)
    return failures


def _new(overrides: Overrides) -> tuple[pd.DataFrame, list[Overrides]]:
    """The table of what sets each run apart, and all the keys of each."""
    members = overrides.combinations()
    varied = [" ".join(item for item in one.for_hydra if item not in overrides.for_hydra) for one in members]
    return pd.DataFrame({"run": map(str, range(len(members))), "overrides": varied}), members


def _resumed(folder: Path, overrides: Overrides) -> tuple[pd.DataFrame, list[Overrides]]:
    table = pd.DataFrame([row.cells for row in read_table(folder / GRID, ["run", "overrides"])])
    retyped = overrides.without("output").combinations()
    if len(retyped) != len(table):
        retyped = [replace(overrides.without("output"), is_grid=False)] * len(table)
    members = [
        replace(one, literal=one.literal | {"resume": str(folder / str(number))})
        for number, one in enumerate(retyped)
    ]
    return table, members


def _result(folder: Path, table: pd.DataFrame, trainings: list[Training], errors: dict[Path, str]) -> Result:
    scores: list[dict[str, float]] = [{} for _ in trainings]
    for score, training, (_, row) in zip(scores, trainings, table.iterrows(), strict=True):
        key = training.kind.monitor.key
        if (training.folder / "metrics.json").exists():
            score[key] = task_of(training.kind).monitored_value(training.folder)
        elif row.get(key):  # It has been trimmed to its weights since.
            score[key] = float(row[key])
    table = table[["run", "overrides"]].join(pd.DataFrame(scores))
    table["error"] = [errors.get(training.folder) for training in trainings]
    write_table(folder / GRID, table)
    failures = [f"Run {path.name} failed: {error}" for path, error in errors.items()]
    shown = table.drop(columns="error").to_string(index=False, float_format="%.3f", na_rep="–")
    return Result(folder, f"{shown}\nRuns and {GRID}: {folder}", table=table, failures=failures)
