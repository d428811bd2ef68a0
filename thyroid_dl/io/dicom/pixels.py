"""Decoding a DICOM file's frames: JPEG with Pillow, MPEG with OpenCV and all else with SimpleITK."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image
from pydicom import Dataset, encaps, uid
from pydicom.pixels import iter_pixels
from pydicom.pixels.utils import get_expected_length

from thyroid_dl.core.scan import size_text
from thyroid_dl.errors import InputError
from thyroid_dl.io.dicom.tags import frame_count
from thyroid_dl.io.itk import read_header, read_pixels
from thyroid_dl.io.limits import require_room
from thyroid_dl.io.video import decode_video

_ENCAPSULATED = 0xFFFFFFFF
_STREAMED_COLOUR_SPACES = ("MONOCHROME2", "RGB", "YBR_FULL", "YBR_FULL_422")


def decode_frames(path: Path, tags: Dataset) -> np.ndarray:
    """`(frames, height, width, channels)`, grey or RGB, with MONOCHROME1 turned round."""
    shape = check_pixel_data(path, tags)
    if frames := _compressed_frames(path, tags, shape):
        return np.stack(list(frames))
    return _whole(path, tags, shape)


def stream_frames(path: Path, tags: Dataset) -> Iterator[np.ndarray]:
    """Those of `decode_frames`, one at a time. Only JPEG, MPEG and plain pixels are also decoded so."""
    shape = check_pixel_data(path, tags, held=False)
    is_plain = transfer_syntax(tags) in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
    if frames := _compressed_frames(path, tags, shape):
        yield from frames
    elif is_plain and tags.get("PhotometricInterpretation") in _STREAMED_COLOUR_SPACES:
        for frame in islice(iter_pixels(path), shape[0]):
            yield frame.reshape(*shape[1:], -1)
    else:
        yield from _whole(path, tags, shape)


def _compressed_frames(path: Path, tags: Dataset, shape: tuple[int, int, int]) -> Iterator[np.ndarray] | None:
    syntax = transfer_syntax(tags)
    if syntax in uid.MPEGTransferSyntaxes:
        return _mpeg_frames(path, tags, shape)
    is_lossy_jpeg = syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
    if is_lossy_jpeg and tags.BitsAllocated == 8 and tags.get("PhotometricInterpretation") != "PALETTE COLOR":
        return _jpeg_frames(path, tags, shape)
    return None


@contextmanager
def _at_pixel_data(path: Path, tags: Dataset) -> Iterator[BinaryIO]:
    """The file, where its encapsulated frames begin. The tag's value would hold them all in memory."""
    with path.open("rb") as file:
        file.seek(tags.get_item("PixelData", keep_deferred=True).value_tell)  # type: ignore[attr-defined]
        yield file


def _whole(path: Path, tags: Dataset, shape: tuple[int, int, int]) -> np.ndarray:
    syntax = transfer_syntax(tags)
    try:
        frames = read_pixels(read_header(path))
    except InputError:
        raise InputError(
            f"{path} has pixels that cannot be decoded, stored as {syntax.name or 'it does not say'}. "
            "Export it again, uncompressed or as JPEG."
        ) from None
    return frames.reshape(*shape, -1)


def transfer_syntax(tags: Dataset) -> uid.UID:
    return uid.UID(tags.file_meta.get("TransferSyntaxUID") or "")


def check_pixel_data(path: Path, tags: Dataset, held: bool = True) -> tuple[int, int, int]:
    """`(frames, height, width)`, if they are all there. GDCM silently pads a short file with black."""
    pixel_data = tags.get_item("PixelData", keep_deferred=True)
    if pixel_data is None or not tags.get("Rows") or not tags.get("Columns"):
        raise InputError(f"{path} is cut short or holds no image. Copy or export it again.")
    shape = frame_count(tags), int(tags.Rows), int(tags.Columns)
    require_room(path, shape, held=held)
    start, length = getattr(pixel_data, "value_tell", 0), getattr(pixel_data, "length", 0)
    syntax = transfer_syntax(tags)
    if length == _ENCAPSULATED:
        with _at_pixel_data(path, tags) as stream:
            encaps.parse_basic_offsets(stream)
            is_whole = syntax in uid.MPEGTransferSyntaxes or encaps.parse_fragments(stream)[0] >= shape[0]
    else:
        fits = syntax == uid.DeflatedExplicitVRLittleEndian or start + length <= path.stat().st_size
        is_whole = fits and length >= get_expected_length(tags)
    if not is_whole:
        raise _cut_short(path, shape)
    return shape


def _jpeg_frames(path: Path, tags: Dataset, shape: tuple[int, int, int]) -> Iterator[np.ndarray]:
    photometric, count = tags.get("PhotometricInterpretation"), 0
    with _at_pixel_data(path, tags) as file:
        for stream in islice(encaps.generate_frames(file, number_of_frames=shape[0]), shape[0]):
            with Image.open(io.BytesIO(stream), formats=["JPEG"]) as image:
                if image.size != shape[:0:-1]:
                    raise InputError(f"{path} holds frames of another size than it states. Export it again.")
                if photometric == "RGB" and _leaves_colour_space_open(image):
                    image.draft("YCbCr", None)  # The components as they are stored.
                    frame = np.asarray(image)
                else:
                    frame = np.asarray(image.convert("RGB" if tags.get("SamplesPerPixel") == 3 else "L"))
            count += 1
            yield (255 - frame if photometric == "MONOCHROME1" else frame).reshape(*shape[1:], -1)
    if count < shape[0]:
        raise _cut_short(path, shape)


def _leaves_colour_space_open(image: Image.Image) -> bool:
    """A marker, component names or subsampling tell the stream's colour space. Scanners' tags often err."""
    components = getattr(image, "layer", [])
    is_marked = "jfif" in image.info or "adobe" in image.info
    is_named = bytes(component[0] for component in components) == b"RGB"
    is_subsampled = len({component[1:3] for component in components}) > 1
    return len(components) == 3 and not (is_marked or is_named or is_subsampled)


def _mpeg_frames(path: Path, tags: Dataset, shape: tuple[int, int, int]) -> Iterator[np.ndarray]:
    (stated, height, width), count = shape, 0
    with tempfile.TemporaryDirectory() as folder:
        with _at_pixel_data(path, tags) as fragments, (stream := Path(folder, "stream")).open("wb") as file:
            encaps.parse_basic_offsets(fragments)
            file.writelines(encaps.generate_fragments(fragments))
        with closing(decode_video(stream, path, held=False)) as decoded:
            for frame in decoded:
                count += 1
                yield frame[:height, :width]  # Encoders pad to whole blocks.
    if count < stated:
        raise _cut_short(path, shape)


def _cut_short(path: Path, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"{path} is cut short: it holds fewer than the {size_text(shape)} pixels that it states. "
        "Copy or export it again."
    )
