"""An evaluation in a few lines of plain words."""

from collections.abc import Mapping
from typing import Any

from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.reports.formatting import cases_and_subjects, counted, estimate, number


def describe_cases(metrics: Mapping[str, Any]) -> str:
    """`the test split: 177 cases of 4 subjects`."""
    wholes = {"all": "all cases", "out_of_fold": "train and val, each case by the fold that left it out"}
    where = wholes.get(metrics["split"], f"the {metrics['split']} split")
    return f"{where}{' of external data' * metrics['external']}: {cases_and_subjects(metrics)}"


def caveats(metrics: Mapping[str, Any]) -> list[str]:
    """What a reader must know before quoting the scores."""
    notes = []
    if metrics["split"] == "train":
        notes.append("These are training cases. The scores say nothing of new patients.")
    if metrics["subjects"] is None:
        notes.append("The data name no subjects, so there are no intervals.")
    elif metrics["subjects"] == 1:
        notes.append("There is one subject, so there are no intervals.")
    if left_out := metrics["left_out"]:
        notes.append(f"Left out of the data set: {counted(len(left_out), 'case')}, listed in metrics.json.")
    return notes


def findings(evaluation: Evaluation) -> list[str]:
    notes = []
    if prompt := evaluation.metrics["prompt"]:
        notes.append(f"This method was prompted ({prompt}) from the reference, so it is not automatic.")
    predicted = evaluation.cases.groupby("label", sort=False)["predicted_px"].sum()
    if not predicted.any():
        notes.append("The model predicted nothing in any case.")
    else:
        notes += [f"The model predicted no {label} in any case." for label in predicted.index[predicted == 0]]
    return notes + caveats(evaluation.metrics)


def summarise_scores(evaluation: Evaluation) -> str:
    metrics = evaluation.metrics
    lines = [f"{metrics['method']} on {describe_cases(metrics)}"]
    for label, scores in metrics["labels"].items():
        hd95 = f"{number(scores['hd95']['mean'])} {metrics['distance_unit']}"
        line = f"  {label}: Dice {estimate(scores['dice'])}, HD95 {hd95}"
        if (error := scores.get("absolute_volume_error_percent")) and error["cases"]:
            line += f", volume error {error['mean']:.1f}%"
        if floor := metrics["floor"]:
            line += (
                f"; the floor, {floor['method']}, has Dice {number(floor['labels'][label]['dice']['mean'])}"
            )
        lines.append(line)
    return "\n".join(lines + findings(evaluation))
