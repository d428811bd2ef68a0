import io
import os
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import Dataset
from scanner_files import dicom_tags, region, save_dicom, write_dicom

from thyroid_dl.errors import InputError
from thyroid_dl.io.scans import is_scan, read_scan

GREY = np.rint(np.add.outer(np.linspace(0, 150, 48), np.linspace(0, 105, 64))).astype(np.uint8)
COLOUR = np.stack([GREY, GREY[::-1], GREY // 2], axis=-1)
COLOUR_AS_GREY = np.asarray(Image.fromarray(COLOUR).convert("L"))
WHOLE = (0, 0, 63, 47)


def read(tmp_path, pixels=GREY, **options):
    return read_scan(write_dicom(tmp_path / "scan.dcm", pixels, **options))


def test_spacing_comes_from_the_tissue_region_in_centimetres(tmp_path):
    waveform = region((0, 40, 63, 47), (0.9, 0.5), spatial_format=4, data_type=10, units=4)
    scan = read(tmp_path, regions=[waveform, region((8, 4, 55, 39), (0.011, 0.023))])
    assert scan.spacing_mm == pytest.approx((0.23, 0.11))
    assert scan.tissue.sum() == 48 * 36 and scan.tissue[4:40, 8:56].all()


@pytest.mark.parametrize(
    ("regions", "reason"),
    [
        ([], "no calibrated tissue region"),
        ([region(WHOLE, units=0)], "not calibrated"),
        ([region(WHOLE, (0, 0))], "not calibrated"),
        ([region((0, 0, 31, 47)), region((32, 0, 63, 47), (0.03, 0.03))], "disagree"),
        ([region((10, 10, 127, 95))], "resized"),
    ],
)
def test_a_doubtful_calibration_gives_no_spacing_and_says_why(tmp_path, regions, reason):
    scan = read(tmp_path, regions=regions)
    assert scan.spacing_mm is None
    assert reason in scan.no_spacing_reason


def test_pixel_spacing_gives_the_rows_first(tmp_path):
    assert read(tmp_path, PixelSpacing=[0.3, 0.1]).spacing_mm == (0.3, 0.1)


def palette():
    order = np.random.default_rng(0).permutation(256)
    dataset = dicom_tags(np.argsort(order).astype(np.uint8)[GREY], "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", (order * 257).astype("<u2").tobytes())
    return dataset


def planar():
    return dicom_tags(COLOUR, "RGB", PlanarConfiguration=1, PixelData=np.moveaxis(COLOUR, -1, 0).tobytes())


def big_endian():
    deep = GREY.astype(np.uint16) * 257 // 16
    dataset = dicom_tags(deep, bits=12, PixelData=deep.astype(">u2").tobytes())
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRBigEndian
    return dataset


def run_length():
    dataset = dicom_tags(COLOUR, "RGB")
    dataset.compress(pydicom.uid.RLELossless, encoding_plugin="pydicom")
    return dataset


def encoded(pixels, photometric, syntax, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, **options)
    dataset = dicom_tags(
        pixels, "RGB" if pixels.ndim == 3 else photometric, PhotometricInterpretation=photometric
    )
    dataset.add_new("PixelData", "OB", pydicom.encaps.encapsulate([stream.getvalue()]))
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


FORMS = {
    "palette": (palette, GREY),
    "YBR": (
        lambda: dicom_tags(np.asarray(Image.fromarray(COLOUR).convert("YCbCr")), "YBR_FULL"),
        COLOUR_AS_GREY,
    ),
    "planar RGB": (planar, COLOUR_AS_GREY),
    "big-endian": (big_endian, GREY),
    "MONOCHROME1": (lambda: dicom_tags(255 - GREY, "MONOCHROME1"), GREY),
    "MONOCHROME1 in 12 bits": (lambda: dicom_tags(4095 - GREY * np.uint16(16), "MONOCHROME1", bits=12), GREY),
    "window": (lambda: dicom_tags(GREY * np.uint16(2) + 1000, WindowCenter=1255.5, WindowWidth=511), GREY),
    "MONOCHROME1 with a window": (
        lambda: dicom_tags(
            1510 - GREY * np.uint16(2), "MONOCHROME1", bits=12, WindowCenter=1255.5, WindowWidth=511
        ),
        GREY,
    ),
    "RLE": (run_length, COLOUR_AS_GREY),
    "JPEG": (
        lambda: encoded(COLOUR, "YBR_FULL_422", pydicom.uid.JPEGBaseline8Bit, format="JPEG", quality=98),
        COLOUR_AS_GREY,
    ),
    "JPEG 2000": (
        lambda: encoded(GREY, "MONOCHROME2", pydicom.uid.JPEG2000Lossless, format="JPEG2000", no_jp2=True),
        GREY,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_encoding_gives_the_grey_picture_even_without_a_suffix(tmp_path, form):
    make, expected = FORMS[form]
    path = save_dicom(tmp_path / "IM0001", make())
    assert is_scan(path)
    np.testing.assert_allclose(read_scan(path).pixels * 255, expected, atol=2)


def test_a_cine_loop_has_its_frames_first_and_no_third_spacing(tmp_path):
    frames = np.stack([GREY, GREY // 2, GREY // 4])
    scan = read(tmp_path, frames, regions=[region(WHOLE)], FrameTime=33.3, SliceThickness=1)
    assert (scan.kind, scan.spacing_mm) == ("cine", pytest.approx((0.2, 0.2)))
    np.testing.assert_allclose(scan.pixels * 255, frames, atol=1e-3)


@pytest.mark.parametrize("enhanced", [False, True])
def test_frames_a_stated_distance_apart_are_a_volume(tmp_path, enhanced):
    tags = {"PixelSpacing": [0.3, 0.2], "SpacingBetweenSlices": 0.7}
    if enhanced:
        measures, group = Dataset(), Dataset()
        measures.update(tags)
        group.PixelMeasuresSequence = [measures]
        tags = {"SharedFunctionalGroupsSequence": [group]}
    scan = read(tmp_path, np.stack([GREY] * 4), **tags)
    assert (scan.kind, scan.shape, scan.spacing_mm) == ("volume", (4, 48, 64), (0.7, 0.3, 0.2))


@pytest.mark.parametrize("make", [lambda: dicom_tags(GREY), run_length], ids=["plain", "RLE"])
@pytest.mark.parametrize("kept", [0, 0.03, 0.6])
def test_a_file_that_was_cut_short_is_refused(tmp_path, make, kept):
    path = save_dicom(tmp_path / "scan.dcm", make())
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match=r"scan\.dcm.*cut short"):
        read_scan(path)


def test_a_header_that_claims_too_many_pixels_is_refused(tmp_path):
    with pytest.raises(InputError, match="100 megapixels"):
        read(tmp_path, Rows=30000, Columns=30000)


@pytest.mark.skipif("THYROID_DL_DATA" not in os.environ, reason="needs THYROID_DL_DATA")
@pytest.mark.parametrize(
    ("name", "spacing_mm"),
    [
        ("OBXXXX1A_rle_2frame", 0.2623),
        ("gdcm-US-ALOKA-16", 0.3827),
        ("examples_ybr_color", None),
        ("US1_J2KI", None),
        ("color-pl", None),
    ],
)
def test_real_files_match_what_pydicom_decodes(name, spacing_mm):
    path = Path(os.environ["THYROID_DL_DATA"], "dicom", f"{name}.dcm")
    dataset = pydicom.dcmread(path)
    colour = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colour = pydicom.pixels.apply_color_lut(colour, dataset)
    scan = read_scan(path)
    assert np.abs(scan.pixels - colour @ (0.299, 0.587, 0.114) / np.iinfo(colour.dtype).max).mean() < 1 / 255
    assert scan.spacing_mm == (spacing_mm and pytest.approx((spacing_mm, spacing_mm), abs=1e-4))
