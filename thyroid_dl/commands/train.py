"""`train`: fit a model, and score it on val."""

import tempfile
from pathlib import Path

from pytorch_lightning import seed_everything
from torch import nn

from thyroid_dl.commands.config import Config, compose
from thyroid_dl.commands.output import free_output, writing_to
from thyroid_dl.commands.overrides import Overrides
from thyroid_dl.commands.result import Result
from thyroid_dl.commands.scoring import Bench
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import without_nan
from thyroid_dl.io.tables import write_table
from thyroid_dl.models.segmenter import Segmenter
from thyroid_dl.reports.summary import summarise_scores
from thyroid_dl.runs.build import OWN_NETWORK, build_data, build_model, model_labels, with_defaults
from thyroid_dl.runs.callbacks import HISTORY
from thyroid_dl.runs.folder import (
    LAST,
    RunRecord,
    load_best_weights,
    read_checkpoint,
    read_record,
    rebuild_model,
)
from thyroid_dl.runs.training import fit

_KEYS_FOR_RESUMING = {"resume", "trust", "data.root", "data.splits"}


def run(overrides: Overrides, network: nn.Module | None = None) -> Result:
    config = compose("train", overrides) if "resume" not in overrides.keys else _resuming(overrides)
    if config["resume"] is not None:
        record = read_record(Path(config["resume"]), config["trust"])
        moved = {key.removeprefix("data."): path for key, path in overrides.literal.items() if "." in key}
        return resume_run(record, build_data(record.config["data"] | moved), network)
    output = free_output(config, "train")
    return train_run(config, build_data(config["data"]), output, network)


def train_run(config: Config, data: DataModule, output: Path, network: nn.Module | None = None) -> Result:
    data.require_usable()
    data.required_cases("train")
    data.required_cases("val")
    seed_everything(config["seed"], verbose=False)
    model = build_model(config["model"], model_labels(config["model"], data.labels), network)
    data.labels.match(model.labels)
    _require_something_to_learn(model, data)
    own_network = {} if network is None else {"network": {OWN_NETWORK: type(network).__name__}}
    config = config | {"model": with_defaults(config["model"], "model") | own_network}
    record = RunRecord(output, config, model.labels, [data.seen(data.split_cases, fitted=model.learns)])
    with writing_to(output, config, is_worth_keeping=(output / LAST).exists):
        write_table(output / "splits.csv", data.splits_table())
        record.write()
        fit(record, model, data)
        return _score_on_val(record, model, data)


def resume_run(record: RunRecord, data: DataModule, network: nn.Module | None = None) -> Result:
    if record.is_finished:
        raise InputError(f"{record.path} has finished, so there is nothing to resume.")
    data.require_usable()
    if data.seen(data.split_cases).pictures != record.seen[0].pictures or (
        model_labels(record.config["model"], data.labels) != record.labels
    ):
        raise InputError(
            f"The pictures, splits or labels in {data.source.root} are no longer those that {record.path} "
            "began with. Restore them, or train anew."
        )
    if not (record.path / LAST).exists():
        raise InputError(f"{record.path} was stopped in its first epoch. Delete it and train anew.")
    model = rebuild_model(record, network)
    print(f"Resuming at step {read_checkpoint(record.path / LAST)['global_step']}", flush=True)
    fit(record, model, data, resume_from=record.path / LAST)
    return _score_on_val(record, model, data)


def _resuming(overrides: Overrides) -> Config:
    if overrides.literal["resume"] and (changed := sorted(set(overrides.keys) - _KEYS_FOR_RESUMING)):
        raise InputError(f"resume= goes on with the run's own settings. Leave out {', '.join(changed)}.")
    return compose("train", overrides.keep(lambda key: not (overrides.literal["resume"] and "." in key)))


def _require_something_to_learn(model: Segmenter, data: DataModule) -> None:
    values = data.catalogue.labelling.values
    used = {
        value for case in data.cases("train") for value in values(data.catalogue.facts[case.name].paints, "")
    }
    if model.learns and used == {0}:
        raise InputError(
            f"Every training mask in {data.source.root} is empty, so there is only one class and nothing to "
            "learn. Check the masks and data.labels with `thyroid-dl inspect`."
        )


def _score_on_val(record: RunRecord, model: Segmenter, data: DataModule) -> Result:
    load_best_weights(model, record.path)
    bench = Bench(data, "val", data.cases("val"), record.config)
    with tempfile.TemporaryDirectory() as masks:
        evaluation = bench.score(record.config["model"]["name"], bench.method(model), Path(masks))
        bench.write(evaluation, record.path, Path(masks), record.path / HISTORY)
    summary = f"{summarise_scores(evaluation)}\nRun: {record.path}\nReport: {record.path / 'report.html'}"
    return Result(record.path, summary, without_nan(evaluation.metrics), evaluation.cases)
