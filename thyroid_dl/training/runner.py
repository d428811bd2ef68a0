"""The one runner of trainings: single runs, folds, grids, trials and the methods of a comparison."""

import logging
import shlex
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pytorch_lightning import Callback

from thyroid_dl.io.files import PARTIAL
from thyroid_dl.io.tables import write_table
from thyroid_dl.models.model import Model
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import (
    CONFIG,
    LAST,
    RunRecord,
    is_finished,
    load_best_weights,
    read_checkpoint,
    rebuild_model,
)
from thyroid_dl.runs.output import exclusive, write_config, writing_to
from thyroid_dl.tasks import task_of
from thyroid_dl.tasks.task import Tracker
from thyroid_dl.training.interrupts import handling
from thyroid_dl.training.loggers import WandbLogger, started_loggers
from thyroid_dl.training.plan import Training
from thyroid_dl.training.trainer import fit

log = logging.getLogger(__name__)


def run_training(training: Training, callbacks: Sequence[Callback] = (), is_new: bool = False) -> Result:
    """Train in a free folder, or go on in one that was begun. `callbacks` do not watch folds."""
    folder, config = training.folder, training.config
    is_begun = not is_new and (folder / CONFIG).exists()
    with exclusive(folder) if is_begun else writing_to(folder, config, partial(has_checkpoint, folder)):
        record = training.checked_record()
        _write_start(training, record)
        result = _train_folds(training, record) if record.members else _train(training, record, callbacks)
        record.write(finished=True)
        (folder / LAST).unlink(missing_ok=True)
        return result


def run_unless_finished(training: Training, callbacks: Sequence[Callback] = ()) -> None:
    if not is_finished(training.folder):
        run_training(training, callbacks)


def follow(training: Training) -> None:
    """Take part as a further rank under torchrun or srun, where only the first process writes."""
    for one in training.members if training.config["folds"] else [training]:
        if not is_finished(one.folder):
            record = one.checked_record()
            fit(record, _starting_model(one, record, None), one.data, one.objects)


def has_checkpoint(folder: Path) -> bool:
    """Whether a run, or one of its folds, has any to go on from."""
    folds = list(folder.glob("folds/*"))
    return any((one / LAST).exists() or is_finished(one) for one in (folder, *folds))


@contextmanager
def resumable(command: str, folder: Path) -> Iterator[None]:
    """Makes SIGTERM stop the work as Ctrl-C does, and both say how to go on."""
    try:
        with handling(signal.SIGTERM, signal.default_int_handler, signal.SIG_DFL):
            yield
    except KeyboardInterrupt as stop:
        advice = f"Go on with: thyroid-dl {command} {shlex.quote(f'resume={folder}')}"
        raise KeyboardInterrupt(advice) from stop


def _write_start(training: Training, record: RunRecord) -> None:
    for leftover in list(training.folder.glob(f"**/{PARTIAL}*")):
        leftover.unlink()
    write_config(training.folder, training.config)
    splits = training.data.splits_table()
    if record.members:
        splits["fold"] = splits["case"].map(training.folds).astype("Int64")
    write_table(training.folder / "splits.csv", splits)
    record.write()


def _train_folds(training: Training, record: RunRecord) -> Result:
    for number, member in enumerate(training.members, start=1):
        if not is_finished(member.folder):
            log.info("Fold %d of %d", number, len(training.members))
            run_training(member)
    network = training.objects.get("network")
    return task_of(training.kind).score_out_of_fold(record, training.data, training.folds, network)


def _train(training: Training, record: RunRecord, callbacks: Sequence[Callback]) -> Result:
    """One model, from wherever it has got to, up to its scores on val."""
    folder, data, task = training.folder, training.data, task_of(training.kind)
    model = _starting_model(training, record, folder)
    if (folder / LAST).exists():
        print(f"Resuming at step {read_checkpoint(folder / LAST)['global_step']}", flush=True)
    with started_loggers(training.config, folder, training.objects) as loggers:
        tracker = Tracker([logger for logger in loggers if isinstance(logger, WandbLogger)])
        fit(record, model, data, training.objects, [*callbacks, *task.callbacks(folder, tracker)], loggers)
        load_best_weights(model, folder)
        return task.score_val(record, model, data, tracker)


def _starting_model(training: Training, record: RunRecord, writes_to: Path | None) -> Model:
    if (training.folder / LAST).exists():
        return rebuild_model(record, training.objects.get("network"))
    model = training.fresh_model()
    task_of(model).prepare(model, training.data, training.config, writes_to)
    return model
