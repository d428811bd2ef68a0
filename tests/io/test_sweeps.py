import numpy as np
import pytest
from scanner_files import image_to_probe, matrix_text, rigid, write_sequence

from thyroid_dl.errors import InputError
from thyroid_dl.io.calibration import Calibration, read_calibration
from thyroid_dl.io.itk import read_header
from thyroid_dl.io.scans import read_scan
from thyroid_dl.io.sweeps import TrackedSequence, write_sweep

FRAMES = np.random.default_rng(0).integers(0, 256, (6, 10, 12), np.uint8)
IMAGE_TO_PROBE = rigid((5, 80, 10), (15.5, 49.25, -8.5)) @ image_to_probe(0.2, (10, 12))
CALIBRATION = Calibration({("Image", "Probe"): IMAGE_TO_PROBE})
PROBE = np.stack([rigid((index, 20, 30), (100, index, -50)) for index in range(6)])
REFERENCE = np.stack([rigid((40, index, 0), (200, 90, index)) for index in range(6)])
TRACKED = {"ProbeToTracker": PROBE, "ReferenceToTracker": REFERENCE, "StylusToTracker": np.eye(4)}
POSES = np.linalg.inv(REFERENCE) @ PROBE @ IMAGE_TO_PROBE


def sequence(tmp_path, transforms=TRACKED, name="sweep.igs.mha", **options):
    return TrackedSequence.of(read_header(write_sequence(tmp_path / name, FRAMES, transforms, **options)))


@pytest.mark.parametrize("name", ["sweep.igs.mha", "sweep.igs.nrrd"])
def test_poses_lead_from_the_image_to_the_reference(tmp_path, name):
    recorded = sequence(tmp_path, name=name)
    np.testing.assert_array_equal(recorded.frames(), FRAMES)
    np.testing.assert_allclose(recorded.poses(CALIBRATION), POSES, atol=1e-5)


def test_only_transforms_on_the_way_make_a_frame_invalid(tmp_path):
    invalid = [
        ("ProbeToTracker", 1),
        ("ReferenceToTracker", 3),
        ("StylusToTracker", 0),
        ("StylusToTracker", 4),
    ]
    poses = sequence(tmp_path, invalid=invalid, Seq_Frame0005_ImageStatus="INVALID").poses(CALIBRATION)
    assert np.isnan(poses).all(axis=(1, 2)).tolist() == [False, True, False, True, False, True]
    np.testing.assert_allclose(poses[::2], POSES[::2], atol=1e-5)


def test_without_a_reference_sensor_the_tracker_is_the_reference(tmp_path):
    poses = sequence(tmp_path, {"ProbeToTracker": PROBE}).poses(CALIBRATION)
    np.testing.assert_allclose(poses, PROBE @ IMAGE_TO_PROBE, atol=1e-5)


def test_a_given_calibration_replaces_the_recorded_one(tmp_path):
    poses = sequence(tmp_path, TRACKED | {"ImageToReference": np.eye(4)}).poses(CALIBRATION)
    np.testing.assert_allclose(poses, POSES, atol=1e-5)


@pytest.mark.parametrize(
    ("code", "first_pixel"), [("MFA", (0, 0)), ("UF", (11, 0)), ("MN", (0, 9)), ("UN", (11, 9))]
)
def test_frames_stored_mirrored_keep_their_place(tmp_path, code, first_pixel):
    poses = sequence(tmp_path, UltrasoundImageOrientation=code).poses(CALIBRATION)
    np.testing.assert_allclose(poses @ (*first_pixel, 0, 1), POSES @ (0, 0, 0, 1), atol=1e-5)


def test_a_missing_calibration_is_asked_for(tmp_path):
    with pytest.raises(InputError, match=r"from Image to Reference.*ProbeToTracker.*calibration=FILE"):
        sequence(tmp_path).poses(Calibration())
    scan = read_scan(tmp_path / "sweep.igs.mha")
    assert (scan.kind, scan.spacing_mm) == ("cine", None)


def test_a_written_sweep_needs_no_calibration(tmp_path):
    poses = POSES.copy()
    poses[2] = np.nan
    write_sweep(tmp_path / "sweep.igs.mha", FRAMES, poses)
    scan = read_scan(tmp_path / "sweep.igs.mha")
    assert (scan.kind, scan.spacing_mm) == ("sweep", pytest.approx((0.2, 0.2)))
    np.testing.assert_allclose(scan.poses, poses, atol=1e-5)


ROWS = [[f"{value:.8g}" for value in row] for row in IMAGE_TO_PROBE]
SPELLINGS = {
    "spaces": "\n".join(" ".join(row) for row in ROWS),
    "one line": matrix_text(IMAGE_TO_PROBE),
    "commas, BOM and CRLF": "\ufeff" + "\r\n".join(",".join(row) for row in ROWS),
    "decimal commas": "\n".join(";".join(row).replace(".", ",") for row in ROWS),
    "a title and comments": "Probe 2, 40 mm\n\n" + "\n".join("\t".join(row) + " # 1" for row in ROWS),
    "JSON": str(IMAGE_TO_PROBE.tolist()),
    "NumPy": str(IMAGE_TO_PROBE),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_plain_matrix_is_read_however_it_was_saved(tmp_path, spelling):
    (tmp_path / "probe.txt").write_text(SPELLINGS[spelling], encoding="utf-8")
    matrix = read_calibration(tmp_path / "probe.txt").transforms["Image", "Probe"]
    np.testing.assert_allclose(matrix, IMAGE_TO_PROBE, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (matrix_text(IMAGE_TO_PROBE.T), "transpose"),
        (matrix_text(IMAGE_TO_PROBE[:3, :3]), "holds 9 numbers"),
        (matrix_text(np.diag([0, 1, 1, 1])), "onto a plane"),
        ("1 0 0 0\n0 1 O 0", "line 2: 'O' is not a number"),
        ("(0.5),0,0,0", r"line 1: '\(0.5\)' is not a number"),
        ("<PlusConfiguration>", "not valid XML"),
    ],
)
def test_a_bad_calibration_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "probe.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_calibration(tmp_path / "probe.txt")
