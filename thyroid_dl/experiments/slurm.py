"""Handing a run or a sweep to Slurm, through submitit. A job only ever resumes a folder that is ready for it.

Nothing heavy is imported here: a job has to set the hub's switches before the hub's client is loaded.
"""

import logging
import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thyroid_dl.errors import InputError
from thyroid_dl.io.files import read_json
from thyroid_dl.io.ledger import note_written
from thyroid_dl.result import Result
from thyroid_dl.runs.output import write_config

if TYPE_CHECKING:
    from thyroid_dl.training.plan import Training

_INTERRUPTED = 130

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    command: str
    folder: Path

    def __call__(self) -> None:
        os.environ["HF_HUB_OFFLINE"] = "1"
        # Its config is the one that the user has just asked for, so whatever it names may run.
        (program,) = entry_points(group="console_scripts", name="thyroid-dl")
        code = program.load()([self.command, f"resume={self.folder}", "trust=true"])
        if code == _INTERRUPTED:
            raise SystemExit(code)  # No result is recorded, since Slurm may start the job again.
        if code:
            raise RuntimeError(f"thyroid-dl {self.command} ended with the exit code {code}")

    def checkpoint(self) -> Any:
        """submitit calls this just before the time limit, and requeues what it gives."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def submit_trainings(trainings: Sequence["Training"], launcher: dict[str, Any], folder: Path) -> list[Any]:
    """First find bad input, before the queue does, and fetch the weights, since nodes are often offline."""
    for training in trainings:
        refuse_objects(training.objects)
        training.checked_record()
        if not any(training.folder.glob("checkpoints/*")):
            training.fresh_model()
        write_config(training.folder, training.config)
        del training.data  # A grid's trainings would not all fit in memory.
    return [
        job
        for training in trainings
        for job in submit([Job("train", training.folder)], launcher, training.config["trainer"], folder)
    ]


def refuse_objects(objects: Collection[str]) -> None:
    for name in objects:
        raise InputError(f"A job cannot be given your own {name}. Name its class with _target_, or run here.")


def submit(jobs: Sequence[Job], launcher: dict[str, Any], trainer: dict[str, Any], folder: Path) -> list[Any]:
    import submitit

    nodes, devices = trainer.get("num_nodes", 1), trainer["devices"]
    if type(devices) is not int or devices < 1:
        raise InputError(
            f"trainer.devices is {devices}, but a job has to ask for a number of them. Give one."
        )
    # On one node, the job starts a process for each device itself.
    tasks = devices if nodes > 1 else 1
    requeues = {f"{launcher['executor']}_max_num_timeout": launcher["requeues"]}
    try:
        executor = submitit.AutoExecutor(folder / "jobs", launcher["executor"], **requeues)
        executor.update_parameters(
            name=f"thyroid-dl-{jobs[0].command}",
            timeout_min=launcher["minutes"],
            nodes=nodes,
            tasks_per_node=tasks,
            **_resources(launcher, trainer, devices // tasks),
        )
        return [executor.submit(job) for job in jobs]
    except (RuntimeError, ValueError, NameError, OSError) as error:
        for path in folder.glob("jobs/**/*"):
            if path.is_file():
                note_written(path, may_change=True)
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The job could not be submitted ({cause}). Check the launcher's keys, and run this on a machine "
            "that has sbatch."
        ) from error


def _resources(launcher: dict[str, Any], trainer: dict[str, Any], devices_in_task: int) -> dict[str, Any]:
    gpus = {} if trainer["accelerator"] == "cpu" else {"gpus_per_node": trainer["devices"]}
    if launcher["executor"] == "local":
        return gpus if import_module("torch").cuda.is_available() else {}
    return gpus | {
        "cpus_per_task": launcher["cpus_per_device"] * devices_in_task,
        "mem_gb": launcher["memory_gb"],
        "slurm_partition": launcher["partition"],
        "slurm_account": launcher["account"],
        "slurm_additional_parameters": launcher["sbatch"],
    }


def wait_for(jobs: Sequence[Any], launcher: dict[str, Any], folder: Path) -> Result:
    from submitit.core.utils import UncompletedJobError

    submitted = f"Submitted {', '.join(f'job {job.job_id}' for job in jobs)}. Logs: {folder / 'jobs'}"
    if not launcher["wait"]:
        return Result(folder, f"{submitted}\nResults will be in {folder}")
    log.info(submitted)
    printed, failures = [], []
    for job in jobs:
        try:
            job.results()
            printed += [line for line in job.stdout().splitlines() if not line.startswith("submitit ")]
        except UncompletedJobError:
            causes = [line for line in (job.stderr() or "").splitlines() if line.startswith("Error: ")]
            cause = causes[-1].removeprefix("Error: ") if causes else ""
            failures.append(
                f"Job {job.job_id} failed. {cause} Its log is {shlex.quote(str(job.paths.stderr))}"
            )
    metrics = read_json(folder / "metrics.json") if (folder / "metrics.json").exists() else {}
    return Result(folder, "\n".join(printed), metrics, failures=failures)
