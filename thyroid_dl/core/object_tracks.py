"""Following findings from frame to frame of a cine loop."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, pairwise
from typing import Any, TypeVar

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.objects import Object

Frame = TypeVar("Frame")

_LEAST_IOU = 0.1
_MOST_MISSED_FRAMES = 5


def tracked(
    frames: Iterable[tuple[Frame, list[Object]]], keep_flickers: bool = False
) -> Iterator[tuple[Frame, dict[Object, int | None]]]:
    """Each frame with its findings' track numbers, from 1, and None for a flicker. It looks one frame ahead.

    A track begins with a finding that the next frame shows too, and goes on wherever its last box overlaps
    another, even after a few frames without one.
    """
    numbers, last_box, last_frame = count(1), dict[int, Box](), dict[int, int]()
    with_empty_end: Iterable[tuple[Any, list[Object]]] = chain(frames, [(None, [])])
    for index, ((frame, findings), (next_frame, following)) in enumerate(pairwise(with_empty_end)):
        last_box = {n: box for n, box in last_box.items() if index - last_frame[n] <= _MOST_MISSED_FRAMES + 1}
        tracks = _matched(findings, last_box)
        for finding in sorted(findings, key=lambda one: -one.box.area):
            is_only_frame = index == 0 and next_frame is None
            lasts = keep_flickers or is_only_frame or any(_overlap(finding.box, one.box) for one in following)
            if lasts and finding not in tracks:
                tracks[finding] = next(numbers)
        for finding, number in tracks.items():
            last_box[number], last_frame[number] = finding.box, index
        yield frame, {finding: tracks.get(finding) for finding in findings}


def _matched(findings: list[Object], last_box: dict[int, Box]) -> dict[Object, int]:
    """One to one, the largest overlaps first."""
    pairs = [(_overlap(one.box, box), one, n) for one in findings for n, box in last_box.items()]
    tracks: dict[Object, int] = {}
    for overlap, finding, number in sorted(pairs, key=lambda pair: -pair[0]):
        if overlap and finding not in tracks and number not in tracks.values():
            tracks[finding] = number
    return tracks


def _overlap(first: Box, second: Box) -> float:
    iou = first.iou(second) if first.label == second.label else 0
    return iou if iou >= _LEAST_IOU else 0
