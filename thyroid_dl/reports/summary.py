"""An evaluation in a few lines of plain words."""

from collections.abc import Mapping
from typing import Any

from thyroid_dl.evaluation.evaluation import Evaluation, Section
from thyroid_dl.evaluation.headlines import DICE, NEGATIVES_MARKED
from thyroid_dl.reports.formatting import cases_and_subjects, counted, estimate, number


def describe_cases(about: Mapping[str, Any], set_name: str | None = None) -> str:
    """`the test split of ddti: 75 cases of 61 subjects`."""
    wholes = {"all": "all cases", "out_of_fold": "train and val, each case by the fold that left it out"}
    where = wholes.get(about["split"], f"the {about['split']} split")
    if set_name:
        where += f" of {set_name} (external)" if about["external"] else f" of {set_name}"
    elif about["external"]:
        where += " of external data"
    return f"{where}: {cases_and_subjects(about)}"


def caveats(evaluation: Evaluation) -> list[str]:
    """What a reader must know of the cases before quoting the scores."""
    notes = []
    for name, about in evaluation.sets.items():
        start = f"{name}: " if name else ""
        if about["split"] == "train":
            notes.append(f"{start}These are training cases. The scores say nothing of new patients.")
        if about["subjects"] is None:
            notes.append(f"{start}The data name no subjects, so there are no intervals.")
        elif about["subjects"] == 1:
            notes.append(f"{start}There is one subject, so there are no intervals.")
    if left_out := evaluation.metrics["left_out"]:
        notes.append(f"Left out of the data set: {counted(len(left_out), 'case')}, listed in metrics.json.")
    return notes


def run_caveats(metrics: Mapping[str, Any]) -> list[str]:
    """And of the run."""
    notes = []
    if metrics.get("saw_only_phantom"):
        notes.append(f"{metrics['method']} saw only the phantom, and has learnt nothing from real scans.")
    if metrics.get("unfinished"):
        notes.append(f"{metrics['method']} is an unfinished run, scored with its best weights so far.")
    return notes


def findings(evaluation: Evaluation) -> list[str]:
    notes = run_caveats(evaluation.metrics)
    if prompt := evaluation.metrics["prompt"]:
        notes.append(f"This method was prompted ({prompt}) from the reference, so it is not automatic.")
    if attempts := len(evaluation.cases.filter(like="dice_after_").columns):
        notes.append(f"The scores are those after up to {counted(attempts - 1, 'simulated correction')}.")
    predicted = evaluation.cases.groupby("label", sort=False)["predicted_px"].sum()
    if not predicted.any():
        notes.append("The model predicted nothing in any case.")
    else:
        notes += [f"The model predicted no {label} in any case." for label in predicted.index[predicted == 0]]
    return notes + caveats(evaluation)


def summarise_scores(evaluation: Evaluation) -> str:
    lines = []
    for name, about in evaluation.sets.items():
        lines.append(f"{evaluation.metrics['method']} on {describe_cases(about, name)}")
        lines += [_section_line(evaluation.sections[name, label]) for label in about["labels"]]
    return "\n".join(lines + findings(evaluation))


def negatives_in_words(negatives: Mapping[str, Any]) -> str:
    return f"a finding in {negatives['marked']} of {counted(negatives['images'], 'negative image')}"


def _section_line(section: Section) -> str:
    scores, headline, parts = section.scores, section.headline, []
    if headline is DICE:
        parts.append(f"Dice {estimate(scores['dice'])}")
        parts.append(f"HD95 {number(scores['hd95']['mean'])} {section.about['distance_unit']}")
        if (error := scores.get("absolute_volume_error_percent")) and error["cases"]:
            parts.append(f"volume error {error['mean']:.1f}%")
    if "box_sensitivity" in scores:
        parts.append(f"sensitivity at IoU 0.5 {estimate(scores['box_sensitivity'])}")
        parts.append(f"average precision {number(scores['average_precision']['mean'])}")
        parts.append(f"{number(scores['false_positives_per_image']['mean'])} false positives per image")
    if negatives := scores.get(NEGATIVES_MARKED.key):
        parts.append(negatives_in_words(negatives))
        if headline is NEGATIVES_MARKED:
            parts.append(f"a fraction of {estimate(negatives)}")
    line = f"  {section.label}: {', '.join(parts)}"
    what = {DICE: "Dice", NEGATIVES_MARKED: "a fraction of"}.get(headline, "sensitivity")
    for method, trivial in section.baselines.items():
        line += f"; the trivial baseline, {method}, has {what} {number(trivial[headline.key]['mean'])}"
    return line
