"""A comparison: train what needs it, score every method on the same cases, and rank them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from thyroid_dl.config.instantiation import build_data
from thyroid_dl.config.keys import Config
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.errors import InputError, cause_of, nearest
from thyroid_dl.evaluation.comparison import Comparison, ScoredMethod
from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.experiments.comparison_folder import claim, comparison_output, start_attempt
from thyroid_dl.experiments.methods import (
    Method,
    as_list,
    free_name,
    named_models,
    over_seeds,
    with_runs_and_predictions,
    without_each_set,
)
from thyroid_dl.experiments.synthetic_ablation import SUFFIX, SyntheticAblation
from thyroid_dl.inference.corrections import check_corrections
from thyroid_dl.inference.scored_sets import ScoredSet, choose_sets, with_splits_of
from thyroid_dl.io.tables import column_name
from thyroid_dl.reports.comparison import summarise_comparison, summarise_gains, write_comparison
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import RunRecord, is_finished
from thyroid_dl.runs.output import exclusive
from thyroid_dl.tasks import scoring_task
from thyroid_dl.tasks.task import Evaluator

Outcome = tuple[Method, Evaluation | str]

_SEEDS_OF_AN_ABLATION = 3

log = logging.getLogger(__name__)


def compare(config: Config, overrides: Overrides, runs: Sequence[RunRecord]) -> Result:
    """`overrides` hold the training keys, which go to each model."""
    output, models = comparison_output(config), named_models(overrides, config)
    predictions = [Path(path) for path in as_list(config["predictions"])]
    ablation = SyntheticAblation.plan(config, overrides, output, models) if config["generator"] else None
    if config["backgrounds"] and not ablation:
        raise InputError("backgrounds= is for a generator to paint nodules into. Add generator=diffusion.")
    if not (models or runs or predictions):
        raise InputError("There is nothing to compare. Give models=[...], runs=[...] or predictions=[...].")
    given = with_runs_and_predictions(models, runs, predictions)
    check_corrections(config["corrections"], [method.model for method in given if method.model])
    task = scoring_task({method.name: method.kind for method in given if method.kind})

    kind = next((method.kind for method in given if method.kind), None)
    data = build_data(config["data"], kind, [name for run in runs for name in run.targets])
    data.require_usable()
    data = with_splits_of(runs, data)
    sets = choose_sets(data, config["split"], runs, any(model.needs_fitting for model in models))
    evaluator, groups = task.evaluator(data, sets, config), _groups(config["group_by"], sets)
    others = given[len(models) :]
    if config["leave_out"]:
        models = without_each_set(models, data, config["leave_out"])
    if ablation:
        models += ablation.with_synthetic(models)
    methods = over_seeds(models, config["seeds"] or (_SEEDS_OF_AN_ABLATION if ablation else 1)) + others

    output.mkdir(parents=True, exist_ok=True)
    with exclusive(output):
        claim(output, config, evaluator, methods, ablation.generator if ablation else None)
        if ablation:
            ablation.generate(data, models)
        comparison = _comparison(_score_all(methods, evaluator, config, output), output)
        write_comparison(output, comparison, groups, evaluator.illustrate)
    return _result(comparison, output)


def _score_all(
    methods: Sequence[Method], evaluator: Evaluator, config: Config, output: Path
) -> list[Outcome]:
    """And the trivial baselines, which depend on the prompts that the methods turn out to take."""
    outcomes = [(method, _score(method, evaluator, config, output)) for method in methods]
    evaluations = [outcome for _, outcome in outcomes if isinstance(outcome, Evaluation)]
    given = [method.model for method in methods if method.model]
    for name, spec in evaluator.trivial_baselines(given, evaluations).items():
        baseline = Method(free_name(name, methods), {"model": spec})
        outcomes.append((baseline, _score(baseline, evaluator, config, output)))
    return outcomes


def _score(method: Method, evaluator: Evaluator, config: Config, output: Path) -> Evaluation | str:
    """The method's evaluation, or why it failed."""
    folder = output / method.folder
    try:
        # Another tool's predictions may have changed unseen, and cost little to score.
        if is_finished(folder) and method.predictions is None:
            return Evaluation.read(folder)
        log.info("Method %s", method.folder)
        start_attempt(folder, method)
        return method.evaluate(evaluator, config, folder)
    except Exception as error:  # One method's fault must not cost the others their results.
        return cause_of(error)


def _comparison(outcomes: Sequence[Outcome], output: Path) -> Comparison:
    failures = {method.name: outcome for method, outcome in outcomes if isinstance(outcome, str)}
    scored: dict[str, ScoredMethod] = {}
    for method, outcome in outcomes:
        if isinstance(outcome, Evaluation) and method.name not in failures:
            first = ScoredMethod(method.name, [], output / method.folder, method.is_trivial, method.family)
            so_far = scored.get(method.name, first)
            scored[method.name] = replace(so_far, evaluations=[*so_far.evaluations, outcome])
    return Comparison(list(scored.values()), failures)


def _result(comparison: Comparison, output: Path) -> Result:
    lines = [summarise_comparison(comparison), *summarise_gains(comparison, SUFFIX)]
    lines.append(f"Report: {output / 'report.html'}")
    failures = [f"{name} failed: {cause}" for name, cause in comparison.failures.items()]
    if failures:
        lines.append(f"To go on with what failed, run this again with output={output}")
    return Result(output, "\n".join(lines), table=comparison.table, failures=failures)


def _groups(group_by: str | None, sets: Sequence[ScoredSet]) -> pd.Series | None:
    """Each case's group, by its name."""
    if group_by is None:
        return None
    column = column_name(group_by)
    rows = {case.name: case.metadata | {"subject": case.subject or ""} for one in sets for case in one.cases}
    if column not in (columns := {name for row in rows.values() for name in row}):
        raise InputError(f"group_by: the data have no column {column}. {nearest(column, columns)}")
    values = {name: row.get(column) or "(none)" for name, row in rows.items()}
    spelling: dict[str, str] = {}
    return pd.Series({name: spelling.setdefault(v.casefold(), v) for name, v in values.items()}, name=column)
