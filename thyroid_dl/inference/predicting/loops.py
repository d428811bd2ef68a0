"""A cine loop's way through the pipeline: segment, track, measure, draw and write, a few frames at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thyroid_dl.core.field_of_view import field_of_scan
from thyroid_dl.core.labels import THYROID
from thyroid_dl.core.object_tracks import tracked
from thyroid_dl.core.objects import Object
from thyroid_dl.core.scan import Loop
from thyroid_dl.evaluation.measurement.measurements import Row, diameter_of
from thyroid_dl.inference.predicting.frames import Segmented, Steps
from thyroid_dl.inference.predicting.journal import Prediction
from thyroid_dl.inference.predicting.label_next import look_of
from thyroid_dl.io.images import write_image
from thyroid_dl.io.streams import writing_loop_mask
from thyroid_dl.io.video import writing_video
from thyroid_dl.parallel import in_order, progress
from thyroid_dl.reports.calipers import measured_overlay

_SIZES = ("diameter_mm", "perpendicular_mm", "area_mm2", "diameter_px", "perpendicular_px", "area_px")


@dataclass(frozen=True)
class _Drawn:
    segmented: Segmented
    label_map: np.ndarray
    rows: list[Row]
    image: np.ndarray
    flickers: int


def write_loop(
    prediction: Prediction,
    loop: Loop,
    frames: Iterable[Segmented],
    steps: Steps,
    files: Sequence[Path],
    rate: float | None,
) -> np.ndarray:
    """Fill in the prediction, and give the sum of the frames' overlaps.

    `files` are the mask, the overlay of the frame with the longest finding, and the video.
    """
    largest, shown, overlaps = (False, -1.0), np.empty(0), np.zeros(())
    mask, overlay, video = files
    with (
        writing_loop_mask(mask, loop.header) as add_to_mask,
        writing_video(video, rate) as add_to_video,
        closing(in_order(lambda one: _drawn(*one, steps), _with_tracks(frames, steps))) as drawing,
    ):
        for index, drawn in enumerate(progress(drawing, "Frames", loop.count)):
            add_to_mask(drawn.label_map)
            add_to_video(drawn.image)
            _note_frame(prediction, index, drawn)
            overlaps = overlaps + drawn.segmented.overlaps
            marked = max(
                ((row["label"] != THYROID, diameter_of(row)) for row in drawn.rows), default=(False, 0)
            )
            if marked > largest:
                largest, shown = marked, drawn.image
    write_image(overlay, shown)
    return overlaps


def _note_frame(prediction: Prediction, index: int, drawn: _Drawn) -> None:
    frame, doubt = drawn.segmented.scan, drawn.segmented.doubt
    prediction.rows += [{"frame": index, **row} for row in drawn.rows]
    prediction.shape = [index + 1, *frame.shape]
    prediction.flickers += drawn.flickers
    prediction.colour_flow |= frame.colour_flow
    prediction.has_field = prediction.has_field or bool(field_of_scan(frame).any())
    if doubt > prediction.doubt:
        prediction.doubt, prediction.doubtful_frame, prediction.look = doubt, index, look_of(frame)


def _with_tracks(
    frames: Iterable[Segmented], steps: Steps
) -> Iterator[tuple[Segmented, dict[Object, int | None]]]:
    findings = ((one, [it for it in one.found.objects if it.kept and it.label != THYROID]) for one in frames)
    # What the user pointed at is no flicker.
    return tracked(findings, keep_flickers=bool(steps.model.prompt_kind))


def _drawn(segmented: Segmented, tracks: dict[Object, int | None], steps: Steps) -> _Drawn:
    flickers = [finding for finding, number in tracks.items() if number is None]
    found = steps.without(segmented, flickers)
    measured = steps.measure(segmented.scan, found)
    numbers = {finding.box: number for finding, number in tracks.items()}
    for one in measured:
        if number := numbers.get(one.box):
            one.row["track"] = number
    image = measured_overlay(segmented.scan, steps.model.labels, found.label_map, measured)
    return _Drawn(segmented, found.label_map, [one.row for one in measured], image, len(flickers))


def track_rows(rows: Sequence[Row]) -> list[Row]:
    """A row of tracks.csv for each track in a loop's measurements. `frame` is where it is largest."""
    by_track = defaultdict(list)
    for row in rows:
        if "track" in row:
            by_track[row["track"]].append(row)
    tracks = []
    for _, own in sorted(by_track.items()):
        largest = max(own, key=diameter_of)
        tracks.append(
            {
                **{key: largest[key] for key in ("case", "label", "track")},
                "first_frame": own[0]["frame"],
                "last_frame": own[-1]["frame"],
                "frames": len(own),
                **{key: largest[key] for key in (*_SIZES, "frame", "truncated") if key in largest},
                "confidence": float(np.mean([row["confidence"] for row in own])),
            }
        )
    return tracks
