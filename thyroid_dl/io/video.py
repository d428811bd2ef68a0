"""Video files, as cine loops."""

import errno
import math
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from thyroid_dl.core.colour_flow import shows_colour_flow
from thyroid_dl.core.scan import Loop, Scan, size_text
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import atomic, plain_path
from thyroid_dl.io.images import to_unit_range
from thyroid_dl.io.limits import require_room

VIDEO_SUFFIXES = {".mp4", ".m4v", ".avi", ".mov", ".mkv", ".wmv", ".webm"}

# Some containers only estimate their number of frames, and a trimmed one counts frames that it hides.
_LEAST_FRACTION_DECODED = 0.9
_FRAMES_PER_COLOUR_CHECK = 5
_DEFAULT_RATE = 25
_HEADER = Scan(np.empty((0, 0, 0)), kind="cine", no_spacing_reason="a video holds no spacing")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_video(path: Path) -> Scan:
    frames, colour_flow = zip(*_grey_frames(path, held=True), strict=True)
    return replace(_HEADER, pixels=to_unit_range(np.stack(frames)), colour_flow=any(colour_flow))


def stream_video(path: Path) -> Loop:
    frames = (Scan(to_unit_range(grey), colour_flow=flow) for grey, flow in _grey_frames(path, held=False))
    return Loop(_HEADER, frames, int(_stated(path, cv2.CAP_PROP_FRAME_COUNT)))


def video_rate(path: Path) -> float | None:
    return _stated(path, cv2.CAP_PROP_FPS) or None


def _stated(path: Path, key: int) -> float:
    with plain_path(path.absolute()) as plain:
        return max(cv2.VideoCapture(str(plain), cv2.CAP_FFMPEG).get(key), 0)


def _grey_frames(path: Path, held: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """Each frame, and whether it was seen to have colour flow."""
    if _is_cut_short(path):
        raise InputError(f"{path} is cut short: its header promises more than it holds. Copy it again.")
    with closing(decode_video(path, path, held)) as decoded:
        for index, rgb in enumerate(decoded):
            colour_flow = index % _FRAMES_PER_COLOUR_CHECK == 0 and shows_colour_flow(rgb)
            yield cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), colour_flow


@contextmanager
def writing_video(path: Path, rate: float | None) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds a uint8 RGB frame to an MP4 file, which appears when the block ends."""
    writer, count = cv2.VideoWriter(), 0
    rate = round(rate, 2) if rate and 0.1 <= rate <= 500 else _DEFAULT_RATE
    with atomic(path) as partial, plain_path(partial.absolute()) as plain:

        def add(rgb: np.ndarray) -> None:
            nonlocal count
            even = cv2.copyMakeBorder(rgb, 0, rgb.shape[0] % 2, 0, rgb.shape[1] % 2, cv2.BORDER_CONSTANT)
            size = even.shape[1::-1]
            # OpenCV's wheels have no H.264 encoder.
            if not count and not writer.open(str(plain), cv2.CAP_FFMPEG, writer.fourcc(*"mp4v"), rate, size):
                raise InputError(
                    f"no video of {size_text(rgb.shape[:2])} pixels can be written. Scale it down."
                )
            writer.write(cv2.cvtColor(even, cv2.COLOR_RGB2BGR))
            count += 1

        try:
            yield add
        finally:
            writer.release()
        if _stated(partial, cv2.CAP_PROP_FRAME_COUNT) != count:  # OpenCV says nothing of a full disk.
            raise OSError(errno.EIO, f"{path} was cut short as it was written")


def decode_video(stream: Path, path: Path, held: bool = True) -> Generator[np.ndarray, None, None]:
    """The RGB frames of `stream`, which is the file `path` or came out of it. All may be `held`."""
    with plain_path(stream.absolute()) as plain:
        video = cv2.VideoCapture(str(plain), cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise InputError(f"{path} is no video that FFmpeg can read, or is cut short. Export it as MP4.")
        stated, rate = video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)
        size = int(video.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(video.get(cv2.CAP_PROP_FRAME_WIDTH))
        # A bare stream has no index, and FFmpeg guesses its length from the bit rate.
        stated = max(stated, 0) if stream == path else 0
        require_room(path, (int(stated), *size), held=held)
        count, reached = 0, 0.0
        while (frame := video.read()[1]) is not None:
            count += 1
            if count > stated:
                require_room(path, (count, *size), held=held)
            # Where the frame rate varies, a whole video has fewer frames but still reaches its end.
            reached = max(count, video.get(cv2.CAP_PROP_POS_MSEC) / 1000 * rate + 1)
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        stopped_early = any(video.grab() for _ in range(int(min(stated - count, 1000))))
        # An AVI's count is exact, but its last frame may stand for as long as the others do.
        is_avi = path.suffix.lower() == ".avi"
        least = stated - reached / max(count, 1) if is_avi else _LEAST_FRACTION_DECODED * stated
        is_zeroed = reached < stated - 0.5 and _ends_in_zeros(stream, stated)
        if not count or stopped_early or is_zeroed or reached < least:
            raise InputError(f"{path} is damaged or cut short after {count} frames. Export it again.")
    finally:
        video.release()


def _ends_in_zeros(path: Path, frames: float) -> bool:
    """For half a frame's bytes, as an interrupted copy leaves it. A muxer's own padding is shorter."""
    with path.open("rb") as file:
        file.seek(-math.ceil(path.stat().st_size / frames / 2), os.SEEK_END)
        return not any(file.read())


def _is_cut_short(path: Path) -> bool:
    """Whether one of the container's chunks ends past the file. FFmpeg just stops there, and says nothing."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(4)
        chunk_end = _CHUNK_ENDS.get(start, _mp4_box_end)
        position: int | None = 0
        while position is not None and position < size:
            file.seek(position)
            position = chunk_end(file.read(24), position)
    return position is not None and position > size


def _mp4_box_end(head: bytes, start: int) -> int | None:
    if head[4:8] not in (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"sidx", b"uuid"):
        return None
    length = int.from_bytes(head[:4])
    if length == 1:
        length = int.from_bytes(head[8:16])
    return start + length if length else None


def _avi_chunk_end(head: bytes, start: int) -> int | None:
    length = int.from_bytes(head[4:8], "little")
    was_streamed = length in (0, 0xFFFFFFFF)
    return start + 8 + length if head.startswith(b"RIFF") and not was_streamed else None


def _wmv_object_end(head: bytes, start: int) -> int | None:
    length = int.from_bytes(head[16:24], "little")
    return start + length if head[1:4] == b"\x26\xb2\x75" and length else None


def _matroska_element_end(head: bytes, start: int) -> int | None:
    """An element is an ID and a length, whose first byte each says how many bytes it takes."""
    id_bytes = 9 - head[0].bit_length()
    if id_bytes > 4:
        return None
    if len(head) <= id_bytes:
        return start + id_bytes + 1
    length_bytes = 9 - head[id_bytes].bit_length()
    unknown = 2 ** (7 * length_bytes) - 1  # A live recording leaves it open, and its children follow.
    length = int.from_bytes(head[id_bytes : id_bytes + length_bytes]) & unknown
    return start + id_bytes + length_bytes + (0 if length == unknown else length)


_CHUNK_ENDS: dict[bytes, Callable[[bytes, int], int | None]] = {
    b"RIFF": _avi_chunk_end,
    b"\x30\x26\xb2\x75": _wmv_object_end,
    b"\x1a\x45\xdf\xa3": _matroska_element_end,
}
