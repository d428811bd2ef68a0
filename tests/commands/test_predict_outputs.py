"""The report, the tables, loops and the labelling round. A pixel's probability is its brightness here."""

import re
import shutil
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from bright_model import BRIGHT
from PIL import Image
from pycocotools.coco import COCO
from scanner_files import region, write_dicom, write_video
from support import read_csv, read_json, save

import thyroid_dl
from thyroid_dl.core.labels import Labels
from thyroid_dl.io.annotations.formats import read_annotation
from thyroid_dl.io.annotations.writing import write_coco, write_labelme
from thyroid_dl.io.masks import label_colours
from thyroid_dl.reports import prediction

MODEL = BRIGHT | {"model": "brightness"}
COMMAND = "predict", "model=brightness", "--config-dir", BRIGHT["config_dir"]
BOTH = Labels({"thyroid": 1, "nodule": 2})


def scan(*boxes, level=230, shape=(96, 160), seed=0):
    """Dim speckle, with bright boxes of (left, top, right, bottom)."""
    pixels = np.random.default_rng(seed).integers(10, 50, shape)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] += level - 30
    return pixels.astype(np.uint8)


def test_every_scan_has_a_row_and_a_place_in_the_report(cli):
    save("new/a #1.png", scan((20, 30, 60, 50), (100, 20, 110, 30)))
    save("new/<b>.png", scan())
    Path("new/c.png").write_text("not an image")
    cli(*COMMAND, "input=new", "spacing=0.5", "output=out").fails("c.png")
    empty, found, failed = read_csv("out/scans.csv")
    assert [(row["file"], row["findings"]) for row in (empty, found)] == [("<b>.png", "0"), ("a #1.png", "2")]
    assert "cannot be read" in failed["error"] and not found["error"]
    largest = read_csv("out/measurements.csv")[0]
    assert [int(largest[f"box_{side}"]) for side in ("left", "top", "right", "bottom")] == [20, 30, 60, 50]
    assert float(largest["confidence"]) == pytest.approx(0.9, abs=0.01)
    findings, none = Path("out/report.html").read_text(encoding="utf-8").split("<h2>No finding")
    assert f"{float(found['diameter_mm']):.1f} × " in findings and 'href="overlays/a%20%231.png"' in findings
    assert "&lt;b&gt;" in none and "c.png cannot be read" in findings


def test_calipers_cross_the_object_and_a_nodule_has_one_colour(cli):
    pixels = scan()
    cv2.ellipse(mask := np.zeros_like(pixels), (80, 35), (40, 15), 0, 0, 360, 150, cv2.FILLED)
    thyroid_dl.predict(**MODEL, input=save("a.png", pixels + mask), output="out")
    drawn = np.array(Image.open("out/overlays/a.png"))
    rows, columns = np.nonzero((drawn == 255).all(axis=2))
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx((37, 123, 17, 53), abs=2)
    colour = label_colours(BOTH)["nodule"]
    assert Image.open("out/masks/a.png").convert("RGB").getpixel((80, 35)) == colour
    assert (np.abs(drawn - np.array(colour)).max(axis=2) < 40).sum() > 50


def test_the_report_is_bounded(cli, monkeypatch):
    monkeypatch.setattr(prediction, "_MOST_SHOWN", 2)
    monkeypatch.setattr(prediction, "_MOST_LISTED", 3)
    for number in range(7):
        save(f"new/{number}.png", scan((20, 30, 60, 50)))
    report = (thyroid_dl.predict(**MODEL, input="new").output / "report.html").read_text(encoding="utf-8")
    assert report.count("<img") == 2 and "overlays/4.png" in report and "has the other 2" in report


@pytest.mark.parametrize(
    "table",
    ["case;Spacing X;Spacing Y\na;0,1;0,1\nP/b;0,1;0,4\n", "file,spacing\nnew/a.png,0.1\nP\\b.png,0.2\nc,\n"],
)
def test_a_table_gives_each_scan_its_own_spacing(cli, table):
    for name in ("a", "P/b", "c"):
        save(f"new/{name}.png", scan((20, 30, 60, 50)))
    Path("my sizes.csv").write_text(table)
    cli(*COMMAND, "input=new", "spacing=my sizes.csv", "output=out").succeeds()
    areas = {row["case"]: row["area_mm2"] for row in read_csv("out/measurements.csv")}
    assert areas == {"a": "8.0", "P/b": "32.0", "c": ""}
    Path("my sizes.csv").write_text("case,spacing\nd,0.1\n")
    cli(*COMMAND, "input=new", "spacing=my sizes.csv").fails("row 2", "not among the scans")


def moving_nodules():
    """One drifts, is largest in frame 3 and is missed in frame 5. Another comes late. Frame 2 flickers."""
    boxes = [[(10 + 2 * i, 30, 40 + 2 * i + 10 * (i == 3), 50)] if i != 5 else [] for i in range(9)]
    for index in (6, 7, 8):
        boxes[index].append((110, 60, 130, 80))
    boxes[2].append((110, 10, 130, 30))
    return np.stack([scan(*own, shape=(95, 161), seed=index) for index, own in enumerate(boxes)])


def write_loop(path, frames):
    if path.suffix == ".dcm":
        write_dicom(path, frames, regions=[region((0, 0, 160, 94))], FrameTime=100)
    elif path.suffix == ".tif":
        save(path, frames[0], save_all=True, append_images=list(map(Image.fromarray, frames[1:])))
    elif path.suffix == ".nrrd":
        sitk.WriteImage(sitk.GetImageFromArray(frames), path)
    else:
        write_video(path, frames[:, :94, :160], "MJPG")
    return path


@pytest.mark.parametrize("suffix", [".dcm", ".tif", ".avi", ".nrrd"])
def test_a_loop_gets_tracks_and_a_video_without_its_flickers(cli, suffix):
    loop = write_loop(Path(f"loop{suffix}"), moving_nodules())
    assert "Dropped 1 finding" in cli(*COMMAND, f"input={loop}", "output=out").succeeds().out
    columns = "track", "first_frame", "last_frame", "frames"
    tracks = read_csv("out/tracks.csv")
    assert [[int(row[name]) for name in columns] for row in tracks] == [[1, 0, 8, 8], [2, 6, 8, 3]]
    assert (tracks[0]["frame"], tracks[0]["area_px"]) == ("3", "800")
    masks = sitk.GetArrayFromImage(sitk.ReadImage("out/masks/loop.nii.gz"))
    assert masks.sum(axis=(1, 2)).tolist() == pytest.approx(
        [600, 600, 600, 800, 600, 0, 1000, 1000, 1000], abs=5
    )
    video = cv2.VideoCapture("out/overlays/loop.mp4")
    assert video.get(cv2.CAP_PROP_FPS) == (10 if suffix == ".dcm" else 25)
    frames = np.array([video.read()[1] for _ in range(9)], int)
    is_outlined = (frames[..., 0] - frames[..., 2] > 50).sum(axis=(1, 2)) > 20
    assert is_outlined.tolist() == [index != 5 for index in range(9)] and not video.grab()
    assert read_csv("out/scans.csv")[0]["findings"] == "2"


def test_a_loops_still_overlay_is_the_frame_that_its_first_row_describes(cli):
    """The second track is longest in frame 2, though other frames have more marked."""
    boxes = [[(10, 10, 50, 50)], [(10, 10, 50, 50), (70, 70, 130, 78)], [(60, 70, 150, 78)], []]
    frames = np.stack([scan(*own, seed=index) for index, own in enumerate(boxes)])
    cli(*COMMAND, f"input={write_loop(Path('loop.tif'), frames)}", "output=out").succeeds()
    assert [row["frame"] for row in read_csv("out/tracks.csv")] == ["0", "2"]
    still = np.array(Image.open("out/overlays/loop.png").convert("L"))
    assert np.argmax([(still == frame).mean() for frame in frames]) == 2
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert re.findall(r"in frame (\d)", report) == ["2", "0"] and "The image is frame 2." in report


@pytest.mark.parametrize("suffix", [".dcm", ".avi"])
def test_a_longer_loop_takes_no_more_memory(cli, suffix):
    peaks = []
    for count in (2, 8, 48):
        loop = write_loop(Path(f"{count}{suffix}"), np.stack([scan(shape=(95, 161))] * count))
        tracemalloc.start()
        cli(*COMMAND, f"input={loop}").succeeds()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.7 * 40 * 95 * 161


def test_a_finished_loop_is_kept_and_a_damaged_one_leaves_nothing(cli):
    Path("new").mkdir()
    whole = write_loop(Path("new/a.avi"), moving_nodules()).read_bytes()
    Path("new/b.avi").write_bytes(whole[:-3000])
    cli(*COMMAND, "input=new", "output=out").fails("b.avi")
    assert sorted(path.name for path in Path("out").glob("*/*")) == ["a.mp4", "a.nii.gz", "a.png"]
    shutil.copy("new/a.avi", "new/b.avi")
    assert "1 of them were finished" in cli(*COMMAND, "input=new", "output=out").succeeds().out
    assert [row["case"] for row in read_csv("out/tracks.csv")] == ["a", "a", "b", "b"]


@pytest.mark.parametrize("seed", range(12))
def test_any_label_map_is_read_back_exactly(tmp_path, seed):
    noise = np.random.default_rng(seed).normal(size=(2, 40, 50))
    gland, nodule = (cv2.GaussianBlur(one, None, 0.3 + seed / 4) > 0 for one in noise)
    label_map = BOTH.paint({"thyroid": gland | np.roll(gland, 5), "nodule": nodule})
    write_labelme(tmp_path / "a.json", label_map, BOTH, "a.png")
    write_coco(tmp_path / "all.json", [("a.png", label_map)], BOTH)
    for name in ("a.json", "all.json"):
        mask = read_annotation(tmp_path / name, tmp_path / "a.png").draw(label_map.shape)
        values = np.array([0, *(BOTH.values[paint.name] for paint in mask.paints)])
        np.testing.assert_array_equal(values[mask.indices], label_map, name)


@pytest.mark.parametrize("tool", ["labelme", "coco"])
def test_annotations_are_a_data_set_with_the_same_masks(cli, tool):
    ring = scan((20, 20, 80, 70))
    ring[35:50, 40:60] -= 200
    for name, pixels in {
        "P1/a.1": ring,
        "P2/a": scan((90, 30, 140, 50), seed=1),
        "P3/a": scan(seed=2),
    }.items():
        save(f"new/{name}.png", np.pad(pixels, 30, constant_values=255))
    cli(*COMMAND, "input=new", f"annotations={tool}", "output=new/out").succeeds()
    keys = {"data": "folder", "data.root": "new/out/annotations", "split": "all"}
    scores = thyroid_dl.evaluate(predictions="new/out/masks", **keys).table
    assert len(scores) == 3 and scores["dice"].dropna().tolist()[:2] == [1, 1]
    assert not np.array(Image.open("new/out/annotations/P2/a.png"))[:25].any()
    if tool == "coco":
        coco = COCO("new/out/annotations/instances.json")
        assert [coco.annToMask(one).sum() for one in coco.anns.values()] == pytest.approx([2700, 1000], abs=4)
        assert coco.dataset["info"]["model_labelled"]
    else:
        content = read_json("new/out/annotations/P1/a.1.json")
        assert content["flags"]["model_labelled"] and content["imagePath"] == "a.1.png"
        assert [shape["label"] for shape in content["shapes"]] == ["nodule", "_background_"]
    assert "Segmented 3 of 3" in cli(*COMMAND, "input=new").succeeds().out


def test_the_scans_to_label_next_are_doubtful_and_unlike_each_other(cli):
    left = 10, 20, 60, 70
    save("new/sure.png", scan((55, 10, 105, 40)))
    save("new/left.png", scan(left, level=140))
    save("new/left_again.png", scan(left, level=140, seed=1))
    save("new/right.png", np.maximum(scan((100, 20, 150, 45), level=140), scan((100, 45, 150, 70))))
    cli(*COMMAND, "input=new", "label_next=2", "output=out").succeeds()
    assert [row["case"][:5].strip("_") for row in read_csv("out/label_next.csv")] == ["left", "right"]
    cli(*COMMAND, "input=new", "label_next=0").fails("label_next=20")
    cli(*COMMAND, "input=new", "annotations=voc").fails("labelme and coco")
