"""`sweep`: search for the settings that score best on val."""

from pathlib import Path

from thyroid_dl.config.composition import compose
from thyroid_dl.config.keys import Config
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.errors import InputError
from thyroid_dl.experiments.slurm import Job, refuse_objects, submit, wait_for
from thyroid_dl.experiments.storage import has_password
from thyroid_dl.experiments.sweep_folder import opened, planned, sweep_result
from thyroid_dl.experiments.sweep_plan import OWN_KEYS, SweepPlan
from thyroid_dl.experiments.trials import fetch_weights, run_trials
from thyroid_dl.result import Result
from thyroid_dl.training.runner import resumable


def configs(overrides: Overrides) -> list[Config]:
    """What `--cfg job` prints: the trials' base, the sweep's own keys and its space."""
    own, plan = _planned(overrides)
    return [plan.base | planned(own, plan) | {"space": plan.space.varied}]


def run(overrides: Overrides) -> Result:
    own, plan = _planned(overrides)
    launcher = own["launcher"]
    if not launcher["executor"]:
        with opened(own, plan, overrides) as (study, data):
            pass  # The folder's lock is for setting it up. Other workers may join it now.
        with resumable("sweep", study.folder):
            run_trials(study, data, own["workers"])
        return sweep_result(study)
    refuse_objects(plan.objects)
    if has_password(own["storage"] or ""):
        raise InputError(
            "A job's keys are saved, so storage= must hold no password. Use PGPASSWORD or ~/.pgpass."
        )
    with opened(own, plan, overrides) as (study, data):
        fetch_weights(study.plan, data, study.folder)
        jobs = [Job("sweep", study.folder)] * own["workers"]
        submitted = submit(jobs, launcher, plan.base["trainer"], study.folder)
    waited = wait_for(submitted, launcher, study.folder)
    return sweep_result(study) if launcher["wait"] and not waited.failures else waited


def _planned(overrides: Overrides) -> tuple[Config, SweepPlan]:
    own = compose("sweep", overrides.within(*OWN_KEYS, "output", "resume", "trust", "launcher"))
    if own["resume"]:
        return own, SweepPlan.resumed(Path(own["resume"]), own, overrides)
    return own, SweepPlan.new(own, overrides)
