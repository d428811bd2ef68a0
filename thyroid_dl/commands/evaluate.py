"""`evaluate`: score a run, a baseline or another tool's predictions."""

from pathlib import Path
from typing import Any

from torch import nn

from thyroid_dl.config.instantiation import build_data, locate
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.errors import InputError
from thyroid_dl.inference.classifying.found_nodules import require_chain
from thyroid_dl.inference.corrections import check_corrections
from thyroid_dl.inference.loading import compose_without_data, open_run, require_one_of
from thyroid_dl.inference.scored_sets import choose_sets, with_splits_of
from thyroid_dl.io.files import without_nan
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import compose_over
from thyroid_dl.runs.output import free_output, writing_to
from thyroid_dl.tasks import scoring_task


def run(overrides: Overrides, network: nn.Module | None = None) -> Result:
    config = compose_without_data("evaluate", overrides)
    require_one_of(config, "run", "model", "predictions")
    if isinstance(config["predictions"], list):
        raise InputError("evaluate takes one folder of predictions. To score several, use compare.")
    if config["min_confidence"] is not None and not config["run"]:
        raise InputError("min_confidence replaces the threshold of a run. Give run=, or leave it out.")
    output = free_output(config, "evaluate")
    runs = [open_run(config["run"], config, network)] if config["run"] else []
    if config["classifier"]:
        if not runs:
            raise InputError(
                "classifier= is scored on the nodules that a segmenter finds. Give that as run=."
            )
        runs.insert(0, open_run(config["classifier"], config))
        require_chain(runs[1], runs[0])
    config = compose_over("evaluate", overrides, runs)
    spec = (runs[0].config if runs else config).get("model")
    check_corrections(config["corrections"], [spec] if spec else [])
    kind = locate(spec, "model") if spec else None
    task = scoring_task({spec["name"]: kind} if spec and kind else {})

    data = build_data(config["data"], kind, runs[0].targets if runs else ())
    data.require_usable()
    data = with_splits_of(runs, data)
    evaluator: Any = task.evaluator(data, choose_sets(data, config["split"], runs), config)
    with writing_to(output, config):
        if spec is None:
            predictions = Path(config["predictions"])
            evaluation = evaluator.evaluate_predictions(predictions.name, predictions, output)
        elif config["classifier"]:
            evaluation = evaluator.evaluate_chain(runs[1], runs[0], output)
        elif runs:
            evaluation = evaluator.evaluate_run(spec["name"], runs[0], output)
        else:
            evaluation = evaluator.evaluate_model(spec["name"], spec, output)
    summary = f"{evaluator.summarise(evaluation)}\nReport: {output / 'report.html'}"
    return Result(output, summary, without_nan(evaluation.metrics), evaluation.cases)
