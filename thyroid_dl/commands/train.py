"""`train`: fit a model, and score it on val."""

from pathlib import Path

from thyroid_dl.config.keys import Config
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.errors import InputError
from thyroid_dl.experiments.grid import is_grid, run_grid
from thyroid_dl.experiments.slurm import submit_trainings, wait_for
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import is_finished
from thyroid_dl.runs.output import exclusive, free_output, writing_to
from thyroid_dl.training.distributed import is_follower
from thyroid_dl.training.plan import Training
from thyroid_dl.training.runner import follow, has_checkpoint, resumable, run_training
from thyroid_dl.training.stored_config import as_stored, compose_training


def configs(overrides: Overrides) -> list[Config]:
    """What `--cfg job` prints."""
    composed = [compose_training(one) for one in overrides.combinations()]
    return [config | {"model": as_stored(config)["model"]} for config in composed]


def run(overrides: Overrides) -> Result:
    if is_grid(overrides):
        return run_grid(overrides)
    config = compose_training(overrides)
    resumed, launcher = config["resume"] and Path(config["resume"]), config["launcher"]
    if resumed and is_finished(resumed):
        raise InputError(f"{resumed} has finished, so there is nothing to resume. To train on, use init=.")
    if is_follower(config["trainer"]):
        folder = Path(config["output"] or "outputs")
        follow(Training(folder, config, objects=overrides.objects))
        return Result(folder, "")
    folder = resumed or free_output(config, "train")
    training = Training(folder, config, objects=overrides.objects)
    if launcher["executor"]:
        with exclusive(folder) if resumed else writing_to(folder, training.config, bool):
            jobs = submit_trainings([training], launcher, folder)
        return wait_for(jobs, launcher, folder)
    if resumed and not has_checkpoint(folder):
        print("Resuming at step 0", flush=True)
    with resumable("train", folder):
        return run_training(training, is_new=not resumed)
