import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from support import (
    TINY_NETWORK,
    TINY_PHANTOM,
    disc_folder,
    read_config,
    read_csv,
    read_json,
    run_command,
    save,
)

import thyroid_dl
from thyroid_dl.data import phantom
from thyroid_dl.inference import loading
from thyroid_dl.inference.exporting import converted, onnx_file, quantisation
from thyroid_dl.inference.exporting.onnx_file import Graph

FRAME = np.rint(next(phantom.slices(phantom.Neck(2), 1, 64))[0].pixels * 255).astype(np.uint8)


@pytest.fixture(scope="module")
def exported(phantom_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    run_command("export", f"run={phantom_run}", f"output={folder}").succeeds()
    return folder / "model.onnx"


def test_the_one_file_predicts_as_its_run_does_and_names_no_case_or_path(cli, phantom_run, exported):
    assert read_json(exported.with_name("export.json"))["checked_on"] == "frames of the run's data"
    shutil.copy(exported, "alone.ONNX")
    save("scan.png", FRAME)
    cli("predict", "run=alone.ONNX", "input=scan.png", "output=file").succeeds()
    cli("predict", f"run={phantom_run}", "input=scan.png", "output=run").succeeds()
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f"{name}/measurements.csv") for name in ("file", "run")), atol=1e-4
    )
    assert {row["saw_only_phantom"] for row in read_csv("file/measurements.csv")} == {"True"}
    assert np.array_equal(Image.open("file/masks/scan.png"), Image.open("run/masks/scan.png"))
    assert not any(word in exported.read_bytes() for word in (b"neck0", b"site-packages", bytes(phantom_run)))


def test_an_exported_file_and_a_run_that_was_used_before_predict_without_torch(cli, phantom_run, exported):
    save("scan.png", FRAME)
    cli("predict", f"run={phantom_run}", "input=scan.png", "output=first").succeeds()
    program = (
        "import sys, thyroid_dl\n"
        "for run in sys.argv[1:]: thyroid_dl.predict(run=run, input='scan.png')\n"
        "sys.exit(sorted({'torch', 'pandas', 'matplotlib', 'SimpleITK'} & sys.modules.keys()) or None)"
    )
    subprocess.run([sys.executable, "-c", program, exported, phantom_run], check=True)
    masks = [Image.open(path) for path in Path().glob("**/masks/scan.png")]
    wanted = thyroid_dl.load_run(phantom_run).segment(FRAME)
    assert len(masks) == 3 and all(np.array_equal(mask, wanted) for mask in masks)


def test_the_cache_follows_the_run_survives_damage_and_has_a_limit(cli, phantom_run, monkeypatch):
    monkeypatch.setenv("THYROID_DL_CACHE", str(Path("cache").absolute()))
    config, scan = Path(shutil.copytree(phantom_run, "run"), "config.yaml"), save("scan.png", FRAME)

    def confidences():
        return thyroid_dl.predict(run="run", input=scan).table["confidence"].tolist()

    first = confidences()
    (kept,) = Path("cache/networks").iterdir()
    monkeypatch.setattr(converted, "MOST_BYTES", 1.5 * kept.stat().st_size)
    kept.write_bytes(b"damaged")
    assert confidences() == first
    config.write_text(config.read_text().replace("mirror: true", "mirror: false"))
    changed = confidences()
    assert changed != first and len(list(Path("cache/networks").iterdir())) == 1
    shutil.rmtree("cache")
    monkeypatch.setattr(onnx_file, "traced", lambda model: None)
    assert confidences() == pytest.approx(changed, abs=1e-4)


def test_a_long_evaluation_scores_the_same_on_onnx_runtime(cli, phantom_run, monkeypatch):
    in_torch = thyroid_dl.evaluate(run=phantom_run, min_confidence=0.7).table
    monkeypatch.setattr(loading, "_LEAST_CASES_TO_CONVERT", 1)
    assert loading.quickest_to_score(thyroid_dl.load_run(phantom_run), 1).is_parallel
    in_onnx = thyroid_dl.evaluate(run=phantom_run, min_confidence=0.7).table
    pd.testing.assert_series_equal(in_onnx["dice"], in_torch["dice"], atol=2e-3)


def test_a_file_in_8_bits_is_kept_only_if_it_scores_as_well(cli, phantom_run, exported, monkeypatch):
    monkeypatch.setattr(quantisation, "MOST_DICE_LOST", 0.1)
    scores = thyroid_dl.export(run=phantom_run, int8=True, output="small").metrics
    assert scores["val_dice_int8"] != scores["val_dice_float32"] > 0.3
    cli("predict", "run=small/model.onnx", f"input={save('scan.png', FRAME)}", "output=out").succeeds()
    assert (
        np.array(Image.open("out/masks/scan.png")) == thyroid_dl.load_run(phantom_run).segment(FRAME)
    ).mean() > 0.97
    monkeypatch.setattr(quantisation, "MOST_DICE_LOST", -1)
    with pytest.raises(thyroid_dl.InputError, match="no file was kept"):
        quantisation.EightBits(thyroid_dl.load_run(phantom_run)).quantised(exported.read_bytes())


def test_the_metadata_are_enough_to_use_it_without_this_package(phantom_run, exported):
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    notes = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert "only the phantom" in notes["warnings"][0]
    assert notes["labels"] == {"thyroid": 1, "nodule": 2}
    assert "32 by 32" in " ".join(notes["preprocessing"]) and "mirror" in " ".join(notes["postprocessing"])
    small = cv2.resize(FRAME.astype(np.float32) / 255, (32, 32), interpolation=cv2.INTER_AREA)
    plain, mirrored = session.run(["probabilities"], {"pixels": np.array([[small], [small[:, ::-1]]])})[0]
    found = np.max([cv2.resize(one, FRAME.shape[::-1]) for one in (plain + mirrored[..., ::-1]) / 2], 0) > 0.5
    assert found.any() and np.array_equal(found, thyroid_dl.load_run(phantom_run).segment(FRAME) > 0)


@pytest.mark.slow
def test_a_run_exports_even_without_its_data(cli):
    data = "data=folder", f"data.root={disc_folder('set', [f'P{n}/1' for n in range(8)])}"
    keys = "experiment=paper/fcnn", "model.network.width=4", "model.view.draws_per_epoch=1"
    cli("train", *data, *keys, "trainer.max_epochs=3", "output=run").succeeds()
    shutil.rmtree(read_config("run")["data"]["root"])
    assert "give input=" in cli("export", "run=run", "output=out").succeeds().out
    assert read_json("out/export.json")["largest_probability_difference"] < 1e-3


@pytest.mark.slow
def test_an_exported_ensemble_takes_each_members_own_steps(cli):
    data = "data=folder", f"data.root={disc_folder('set', [f'P{n}/1' for n in range(8)])}"
    steps = "model.view.close_ups=true", "model.largest_piece_only=true"
    cli("train", *data, *TINY_NETWORK, *steps, "folds=2", "trainer.max_epochs=6", "output=run").succeeds()
    cli("export", "run=run", "output=out").succeeds()
    assert read_json("out/export.json")["largest_probability_difference"] < 1e-3
    for name, run in (("of_run", "run"), ("of_file", "out/model.onnx")):
        cli("predict", f"run={run}", "input=set/images", f"output={name}").succeeds()
    assert read_csv("of_file/agreement.csv") == read_csv("of_run/agreement.csv")
    areas = [
        [row["area_px"] for row in read_csv(f"{name}/measurements.csv")] for name in ("of_run", "of_file")
    ]
    assert areas[0] == areas[1] != []


@pytest.mark.slow
def test_a_file_takes_each_size_of_multi_scale_tta_and_says_which(cli):
    keys = "model.view.scales=[1,2]", "trainer.max_epochs=2"
    cli("train", *TINY_PHANTOM, *TINY_NETWORK, *keys, "output=run").succeeds()
    cli("export", "run=run", "output=out").succeeds()
    assert read_json("out/export.json")["largest_probability_difference"] < 1e-3
    notes = {one.key: one.value for one in onnx.load("out/model.onnx").metadata_props}
    assert "32 by 32 and to 64 by 64" in notes["preprocessing"]
    assert "At every second size, mirror" in notes["postprocessing"]


@pytest.mark.slow
def test_a_file_that_disagrees_with_its_run_is_not_kept(cli, phantom_run, monkeypatch):
    forward = Graph.forward
    monkeypatch.setattr(Graph, "forward", lambda graph, pixels: (forward(graph, pixels)[0] * 0.7,))
    cli("export", f"run={phantom_run}", "output=out").fails("no file was kept")
    assert not Path("out").exists()


def test_what_cannot_be_exported_or_read_is_named(cli, exported):
    cli("train", "model=mean_mask", *TINY_PHANTOM, "output=floor").succeeds()
    cli("export", "run=floor").fails("only 2D networks")
    cli("evaluate", f"run={exported}").fails("evaluate predictions=")
    save("scan.png", FRAME)
    Path("cut.onnx").write_bytes(exported.read_bytes()[:999])
    cli("predict", "run=cut.onnx", "input=scan.png").fails("cut.onnx", "damaged")
    model = onnx.load(exported)
    own = next(entry for entry in model.metadata_props if entry.key == "thyroid_dl")
    own.value = own.value.replace("thyroid_dl.data.transforms.Resized", "os.mkdir")
    onnx.save(model, "foreign.onnx")
    cli("predict", "run=foreign.onnx", "input=scan.png").fails("os.mkdir", "trust=true")
