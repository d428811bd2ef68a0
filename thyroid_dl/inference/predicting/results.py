"""The tables, report and summary of all scans."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import THYROID, Labels
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.measurement.measurements import FIRST_COLUMNS, Row, diameter_of, measurement_table
from thyroid_dl.inference.loaded_model import LoadedModel
from thyroid_dl.inference.predicting.inputs import Inputs
from thyroid_dl.inference.predicting.journal import ANNOTATIONS, MEASUREMENTS, Journal, Prediction
from thyroid_dl.inference.predicting.label_next import most_worth_labelling
from thyroid_dl.inference.predicting.loops import track_rows
from thyroid_dl.io.images import open_image
from thyroid_dl.io.tables import write_rows
from thyroid_dl.reports.formatting import counted
from thyroid_dl.reports.prediction import Entry, write_prediction_report
from thyroid_dl.reports.volumes import describe_volumes
from thyroid_dl.result import Result

_MOST_NOTES = 10
_KINDS = {"picture": "image", "cine": "loop", "sweep": "tracked sweep", "volume": "volume"}
_SCAN_COLUMNS = (
    "case",
    "file",
    "kind",
    "frames",
    "width",
    "height",
    "spacing_x",
    "spacing_y",
    "objects",
    "findings",
)
_TRACK_COLUMNS = ("case", "label", "track", "first_frame", "last_frame", "frames")


def write_results(
    journal: Journal,
    done: list[Prediction],
    errors: dict[str, str],
    model: LoadedModel,
    inputs: Inputs,
    config: Config,
) -> Result:
    output, labels, failures = journal.folder, model.segmenter.labels, list(dict.fromkeys(errors.values()))
    if not done:
        raise InputError("\n".join(failures))

    def write(name: str, rows: Sequence[Row], first_columns: Sequence[str] = ()) -> None:
        write_rows(output / name, rows, first_columns, model.flags)

    described = {one.case: _scan_row(one, labels) for one in done} | {
        c: {"error": e} for c, e in errors.items()
    }
    write(
        "scans.csv",
        [{"case": c, "file": inputs.name_of(c), **described[c]} for c in inputs.scans],
        _SCAN_COLUMNS,
    )
    if any(one.is_loop for one in done):
        write("tracks.csv", [track for one in done for track in track_rows(one.rows)], _TRACK_COLUMNS)
    if to_label := _to_label(done, inputs, config["label_next"] or 0):
        write("label_next.csv", to_label)
    if config["annotations"] == "coco":
        _write_coco(output, done, inputs, labels)
    entries = [_entry(one, labels) for one in done]
    write_prediction_report(output / "report.html", entries, labels, [*model.warnings, *failures], to_label)
    if done[0].agreement is not None:
        done = sorted(done, key=lambda one: one.agreement or 0)
        write("agreement.csv", [{"case": one.case, "agreement": one.agreement} for one in done])
    write(MEASUREMENTS, rows := [row for one in done for row in one.rows], FIRST_COLUMNS)
    if not failures:
        journal.close()
    lines = [f"Segmented {len(done)} of {len(inputs.scans)} scans, and measured {len(rows)} objects."]
    if journal.reused:
        lines.append(f"{len(journal.reused)} of them were finished before.")
    lines += [*_remarks(done, labels), *_for_labelling(output, done, to_label, config["annotations"])]
    lines += [*model.warnings, *inputs.passed_over()]
    lines += [f"Masks, overlays and {MEASUREMENTS}: {output}", f"Report: {output / 'report.html'}"]
    return Result(
        output, "\n".join(lines), model.flags, partial(measurement_table, rows, model.flags), failures
    )


def _findings(prediction: Prediction, labels: Labels) -> list[Row]:
    """Its objects but the gland, unless the model finds nothing else."""
    return [row for row in prediction.rows if row["label"] != THYROID or len(labels) == 1]


def _scan_row(prediction: Prediction, labels: Labels) -> Row:
    *frames, height, width = prediction.shape
    findings, spacing = _findings(prediction, labels), prediction.spacing_mm or (None, None)
    row = {
        "kind": _KINDS[prediction.kind],
        "frames": frames[0] if frames else 1,
        "width": width,
        "height": height,
        "spacing_x": spacing[-1],
        "spacing_y": spacing[-2],
        "objects": len(prediction.rows),
        "findings": len({(one["label"], one.get("track", one["object"])) for one in findings}),
    }
    largest = max(findings, key=diameter_of, default={})
    row |= {key: largest[key] for key in ("diameter_mm", "diameter_px", "confidence") if key in largest}
    rare = {
        "agreement": prediction.agreement,
        "flickers": prediction.flickers if prediction.is_loop else None,
        "colour_flow": prediction.colour_flow or None,
    }
    return (
        row | {"doubt": prediction.doubt} | {key: value for key, value in rare.items() if value is not None}
    )


def _entry(prediction: Prediction, labels: Labels) -> Entry:
    rows, findings = prediction.rows, _findings(prediction, labels)
    if prediction.is_loop:
        # The first row is of the frame that the overlay shows: the earliest with the longest finding.
        rows = track_rows(rows) or ([max(findings, key=diameter_of)] if findings else [])
        rows.sort(key=lambda row: (-diameter_of(row), row["frame"]))
    elif prediction.kind != "volume":
        rows = sorted(rows, key=lambda row: row["label"] == THYROID)
    notes = [*prediction.notes, *(["Colour Doppler hides some tissue."] if prediction.colour_flow else [])]
    video = prediction.files[2] if prediction.is_loop else None
    return Entry(
        prediction.case, prediction.files[1], video, rows, notes, bool(findings), prediction.kind == "volume"
    )


def _to_label(done: Sequence[Prediction], inputs: Inputs, count: int) -> list[Row]:
    chosen = most_worth_labelling([one.doubt for one in done], [one.look for one in done], count)
    return [
        {
            "rank": rank,
            "case": one.case,
            "file": inputs.name_of(one.case),
            "frame": one.doubtful_frame,
            "doubt": one.doubt,
        }
        for rank, one in enumerate((done[index] for index in chosen), start=1)
    ]


def _write_coco(output: Path, done: Sequence[Prediction], inputs: Inputs, labels: Labels) -> None:
    from thyroid_dl.io.annotations.writing import write_coco

    def entry(prediction: Prediction) -> tuple[str, np.ndarray]:
        has_copy = f"{ANNOTATIONS}/{prediction.case}.png" in prediction.files
        with open_image(output / prediction.files[0]) as mask:
            return f"{prediction.case}.png" if has_copy else inputs.name_of(prediction.case), np.asarray(mask)

    if images := [one for one in done if one.kind == "picture"]:
        write_coco(output / ANNOTATIONS / "instances.json", map(entry, images), labels)


def _for_labelling(
    output: Path, done: Sequence[Prediction], to_label: Sequence[Row], tool: str | None
) -> list[str]:
    lines, stacks = [], sum(one.kind != "picture" for one in done)
    if to_label:
        lines.append(
            f"Label next: {', '.join(row['case'] for row in to_label[:5])}. label_next.csv has the list."
        )
    if tool and stacks < len(done):
        lines.append(f"Model-labelled outlines to correct: {output / ANNOTATIONS}")
    if tool and stacks:
        lines.append(
            f"{tool} holds single images, so no outlines were written for {counted(stacks, 'stack')}. "
            "Correct their masks in 3D Slicer or ITK-SNAP."
        )
    return lines


def _remarks(done: Sequence[Prediction], labels: Labels) -> list[str]:
    notes = []
    for one in done:
        if one.kind == "volume":
            notes.append(f"{one.case}: {'; '.join(describe_volumes(one.rows))}")
        notes += one.notes
    lines = [f"  {note}" for note in notes[:_MOST_NOTES]]
    if len(notes) > _MOST_NOTES:
        lines.append(f"  and {len(notes) - _MOST_NOTES} more.")
    if not any(one.rows for one in done):
        lines.append(
            "The model predicted nothing in any case. Check that these scans are like those it is meant for."
        )
    elif empty := sum(not _findings(one, labels) for one in done):
        lines.append(f"There is no finding in {empty} of them.")
    if flickers := sum(one.flickers for one in done):
        lines.append(f"Dropped {counted(flickers, 'finding')} that lasted a single frame.")
    if coloured := sum(one.colour_flow for one in done):
        lines.append(
            f"Colour Doppler hides the tissue in {counted(coloured, 'scan')}, so those masks may be wrong. "
            "Their rows are marked colour_flow."
        )
    if done[0].agreement is not None:
        doubtful = ", ".join(f"{one.case} ({one.agreement:.2f})" for one in done[:5])
        lines.append(
            f"The folds agree least on {doubtful}. agreement.csv lists every case, doubtful ones first."
        )
    return lines
