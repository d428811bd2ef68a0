import os

import numpy as np
import pytest
from scanner_files import write_video

from thyroid_dl.errors import InputError
from thyroid_dl.io import limits
from thyroid_dl.io.scans import read_scan

GREYS = np.arange(20, 220, 5)
FRAMES = (GREYS[:, None, None] + np.random.default_rng(0).integers(-20, 21, (40, 48, 64))).astype(np.uint8)
CONTAINERS = {".avi": "MJPG", ".mp4": "mp4v", ".mov": "MJPG", ".mkv": "MJPG", ".wmv": "WMV2", ".webm": "VP80"}


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_a_video_is_a_loop_without_a_spacing_unless_it_is_cut_short(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", FRAMES, CONTAINERS[suffix])
    path = path.rename(tmp_path / os.fsdecode(b"loop \xe9" + suffix.encode()))
    scan = read_scan(path)
    assert (scan.kind, scan.shape, scan.spacing_mm, scan.colour_flow) == ("cine", FRAMES.shape, None, False)
    np.testing.assert_allclose(scan.pixels.mean(axis=(1, 2)) * 255, GREYS, atol=5)
    for kept in (0.95, 0.5, 0):
        os.truncate(path, int(path.stat().st_size * kept))
        with pytest.raises(InputError, match=r"loop.*cut short"):
            read_scan(path)


def test_a_video_that_is_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 4 * FRAMES.size)
    with pytest.raises(InputError, match=r"a\.avi is too large for memory"):
        read_scan(write_video(tmp_path / "a.avi", FRAMES, "MJPG"))


@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv"])
def test_a_video_with_a_hole_is_not_read_in_part(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", FRAMES, CONTAINERS[suffix])
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(path.stat().st_size // 16))
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


def with_index_first(mp4):
    """As cameras and web exports write it. OpenCV puts the index last."""
    frames_at, index_at = mp4.find(b"mdat") - 4, mp4.rfind(b"moov") - 4
    index = bytearray(mp4[index_at:])
    table = index.find(b"stco") + 8
    offsets = np.frombuffer(index, ">u4", int.from_bytes(index[table : table + 4]), table + 4)
    offsets += len(index)
    return mp4[:frames_at] + index + mp4[frames_at:index_at]


@pytest.mark.parametrize("suffix", CONTAINERS)
@pytest.mark.parametrize("fraction", [0.1, 0.07])
def test_a_video_whose_end_is_zeroed_is_not_read_in_part(tmp_path, suffix, fraction):
    path = write_video(tmp_path / f"a{suffix}", np.tile(FRAMES, (4, 1, 1)), CONTAINERS[suffix])
    whole = with_index_first(path.read_bytes()) if suffix in (".mp4", ".mov") else path.read_bytes()
    lost = int(fraction * len(whole))
    path.write_bytes(whole + bytes(lost))
    assert len(read_scan(path).pixels) == 4 * len(FRAMES)
    path.write_bytes(whole[:-lost] + bytes(lost))
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)
