"""Scores against boxes and known absence, and set by set, on sets whose right scores are known."""

from pathlib import Path

import numpy as np
import pytest
from bright_model import BRIGHT
from support import disc_case, disc_folder, read_config, read_csv, read_json, run_command, save

import thyroid_dl
from thyroid_dl.core.scan import Scan
from thyroid_dl.inference import loading

OWN_MODEL = (f"--config-dir={BRIGHT['config_dir']}", "model=brightness")
SPLITS = ["train"] * 4 + ["val"] * 2 + ["test"] * 4
NODULE, ELSEWHERE = np.s_[10:26, 10:30], np.s_[34:44, 44:56]
# The brightness of the nodule and of a false positive in each image; 0 for none.
BOXED = [(250, 0)] * 6 + [(250, 0), (220, 235), (160, 0), (0, 140)]
HEALTHY = [0] * 6 + [0, 0, 150, 240]


def image(seed, nodule=0, elsewhere=0):
    pixels = np.random.default_rng(seed).integers(20, 110, (48, 64), np.uint8)
    for window, grey in ((NODULE, nodule), (ELSEWHERE, elsewhere)):
        if grey:
            pixels[window] = grey
    return pixels


def write_splits(root, names):
    rows = [f"{name},{name},{split}" for name, split in zip(names, SPLITS, strict=True)]
    (root / "splits.csv").write_text("\n".join(["case,subject,split", *rows]))


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """Nodules in `boxed` and `outlined`, and glands with no nodule in `healthy`."""
    root, names = tmp_path_factory.mktemp("sets"), [f"{number:06d}" for number in range(10)]
    edges = "<xmin>11</xmin><ymin>11</ymin><xmax>30</xmax><ymax>26</ymax>"
    xml = "<size><height>48</height><width>64</width></size>"
    xml += f"<object><name>1</name><bndbox>{edges}</bndbox></object>"
    (root / "boxed/Annotations").mkdir(parents=True)
    for seed, name in enumerate(names):
        save(root / f"boxed/JPEGImages/{name}.png", image(seed, *BOXED[seed]))
        (root / f"boxed/Annotations/{name}.xml").write_text(f"<annotation>{xml}</annotation>")
        save(root / f"healthy/images/{name}.png", image(100 + seed, elsewhere=HEALTHY[seed]))
        save(root / f"healthy/masks/{name}.png", disc_case(seed)[1])
        save(root / f"outlined/images/{name}.png", pixels := image(200 + seed, nodule=250))
        save(root / f"outlined/masks/{name}.png", np.roll(pixels == 250, 5, axis=1))
    for name in ("boxed", "healthy", "outlined"):
        write_splits(root / name, names)
    (root / "mix.yaml").write_text(
        "boxed: {data: tn5000, root: boxed}\n"
        "healthy: {data: folder, root: healthy, labels: [thyroid], absent: [nodule]}\n"
        "outlined: {data: folder, root: outlined, labels: [nodule]}\n"
    )
    return root


@pytest.fixture(scope="module")
def mix(sets):
    return "data=mix", f"data.root={sets / 'mix.yaml'}"


@pytest.fixture(scope="module")
def run(sets, mix):
    """It has seen two of the sets."""
    run_command("train", *OWN_MODEL, *mix, "data.without=[outlined]", f"output={sets / 'run'}").succeeds()
    return sets / "run"


def means(scores, *names):
    return [scores[name]["mean"] for name in names]


def test_boxes_are_scored_as_detection_and_never_by_dice(cli, sets):
    data = "data=tn5000", f"data.root={sets / 'boxed'}"
    printed = cli("evaluate", *OWN_MODEL, *data, "output=out").succeeds().out
    metrics = read_json("out/metrics.json")
    scores, detection = metrics["labels"]["nodule"], ("box_sensitivity", "false_positives_per_image")
    # By falling confidence the objects are a hit, a false positive, two hits and a false positive.
    assert means(scores, *detection, "average_precision") == pytest.approx(
        [3 / 4, 2 / 4, (1 + 2 / 3 + 3 / 4) / 4]
    )
    assert metrics["froc"]["nodule"]["sensitivity"] == [0.25, 0.25, 0.5, 0.75, 0.75]
    assert metrics["froc"]["nodule"]["false_positives_per_image"] == [0, 0.25, 0.25, 0.25, 0.5]
    assert metrics["floor"]["labels"]["nodule"]["box_sensitivity"]["mean"] == 1  # The boxes are all alike.
    assert "<h3>FROC curve" in Path("out/report.html").read_text()
    written = [
        Path("out", name).read_text() for name in ("metrics.json", "cases.csv", "scores.csv", "scores.md")
    ]
    assert not any("dice" in text.lower() for text in (printed, *written))

    cli("evaluate", "predictions=out/masks", *data, "output=saved").succeeds()
    saved = read_json("saved/metrics.json")["labels"]["nodule"]
    assert means(saved, *detection, "average_precision") == pytest.approx([3 / 4, 2 / 4, 3 / 5 * 3 / 4])


def test_each_set_has_its_own_scores_split_and_baseline_and_unseen_sets_are_scored_whole(cli, mix, run):
    printed = cli("evaluate", f"run={run}", *mix, "trust=true", "output=out").succeeds().out
    metrics = read_json("out/metrics.json")
    assert "labels" not in metrics
    assert {name: (one["split"], one["external"], one["cases"]) for name, one in metrics["sets"].items()} == {
        "boxed": ("test", False, 4),
        "healthy": ("test", False, 4),
        "outlined": ("all", True, 10),
    }
    healthy = metrics["sets"]["healthy"]
    assert list(healthy["labels"]) == ["nodule"] and "dice" not in healthy["labels"]["nodule"]
    assert healthy["labels"]["nodule"]["negatives_marked"]["marked"] == 2
    assert healthy["floor"]["labels"]["nodule"]["negatives_marked"]["marked"] == 0
    assert metrics["sets"]["outlined"]["labels"]["nodule"]["dice"]["mean"] == 0.75
    assert "a finding in 2 of 4 negative images" in printed and "outlined (external)" in printed
    assert {
        (row["set"], row["split"], row["annotation"], row["dice"]) for row in read_csv("out/cases.csv")
    } == {
        ("boxed", "test", "box", ""),
        ("healthy", "test", "absent", ""),
        ("outlined", "all", "mask", "0.75"),
    }
    assert "| outlined | nodule | all (external) | Dice | 0.750" in Path("out/scores.md").read_text()


def test_a_higher_threshold_drops_findings_but_leaves_the_average_precision(cli, mix, run):
    cli("evaluate", f"run={run}", "min_confidence=0.8", "trust=true", "output=out").succeeds()
    sets = read_json("out/metrics.json")["sets"]
    boxed = means(
        sets["boxed"]["labels"]["nodule"], "box_sensitivity", "false_positives_per_image", "average_precision"
    )
    assert boxed == pytest.approx([2 / 4, 1 / 4, (1 + 2 / 3 + 3 / 4) / 4])
    assert sets["healthy"]["labels"]["nodule"]["negatives_marked"]["marked"] == 1
    cli("evaluate", *OWN_MODEL, *mix, "min_confidence=0.8").fails("min_confidence", "run=")
    cli("evaluate", f"run={run}", "min_confidence=80", "trust=true").fails("min_confidence")


def test_an_unknown_label_gets_no_row_and_a_set_with_no_known_one_is_refused(cli, mix):
    cli("train", "model=mean_mask", *mix, "folds=2", "output=run").succeeds()
    known = {("boxed", "nodule"), ("healthy", "thyroid"), ("healthy", "nodule"), ("outlined", "nodule")}
    assert {(row["set"], row["label"]) for row in read_csv("run/cases.csv")} == known
    metrics = read_json("run/metrics.json")
    boxed, healthy, outlined = (one["labels"] for one in metrics["sets"].values())
    merits = [
        boxed["nodule"]["box_sensitivity"]["mean"],
        healthy["thyroid"]["dice"]["mean"],
        1 - healthy["nodule"]["negatives_marked"]["mean"],
        outlined["nodule"]["dice"]["mean"],
    ]
    assert metrics["val_score"] == pytest.approx(np.mean(merits))
    assert metrics["sets"]["boxed"]["box_sensitivity_by_fold"] == {"nodule": [1, 1]}
    cli("evaluate", OWN_MODEL[0], "model=bright", *mix).fails("no label is in common", "data.without=[boxed]")


def test_each_set_is_left_out_in_turn_and_scored_on_the_same_cases_at_home_and_elsewhere(cli, mix):
    tiny = (
        "experiment=demo",
        "model.view.size=32",
        "model.network.channels=[4,8]",
        "model.network.strides=[2]",
    )
    command = (
        "compare",
        "models=[unet2d]",
        *tiny,
        "trainer.max_epochs=1",
        *mix,
        "leave_out=true",
        "output=out",
    )
    printed = cli(*command, "split=val").succeeds().out
    for name in ("boxed", "healthy", "outlined"):
        run = f"out/unet2d-without-{name}/run"
        assert read_config(run)["data"]["without"] == [name]
        assert not any(row["case"].startswith(name) for row in read_csv(f"{run}/splits.csv"))
        validated = float(list(read_csv(f"{run}/history.csv")[-1].values())[-1])
        assert read_json(f"{run}/metrics.json")["val_score"] == pytest.approx(validated, abs=1e-5)
    assert list(read_json("out/unet2d-without-healthy/run/run.json")["labels"]) == ["nodule"]

    rows = [
        row for row in read_csv("out/comparison.csv") if row["set"] == "outlined" and row["floor"] == "False"
    ]
    assert [row["method"] for row in rows if row["external"] == "True"] == ["unet2d-without-outlined"]
    at_home, elsewhere = (
        [float(r["dice"]) for r in rows if r["external"] == flag] for flag in ("False", "True")
    )
    table = {(row["set"], row["label"]): row for row in read_csv("out/generalisation.csv")}
    outlined = table["outlined", "nodule"]
    assert [float(outlined["home"]), float(outlined["elsewhere"])] == pytest.approx(
        [np.mean(at_home), *elsewhere]
    )
    assert {row["split"] for row in table.values()} == {"val"} and table["healthy", "thyroid"][
        "elsewhere"
    ] == ""
    assert cli(*command, "split=val").succeeds().out == printed
    cli(*command[:-1], "leave_out=[boxd]").fails("Did you mean boxed")
    cli("compare", "models=[unet2d]", "leave_out=true", "data.necks=8", "data.size=64").fails("data=mix")


def test_fewer_findings_in_healthy_images_rank_higher(cli, sets):
    disc_folder("set", [f"P{number}" for number in range(8)])
    Path("mix.yaml").write_text(
        "one: {data: folder, root: set, labels: [thyroid], absent: [nodule], subjects: one_per_image}"
    )
    for number in range(8):
        save(f"eager/one/P{number}.png", disc_case(number)[1])
        save(f"quiet/one/P{number}.png", np.zeros((48, 64), bool))
    data = "data=mix", "data.root=mix.yaml", "split=all"
    cli(
        "compare", "predictions=[eager,quiet]", "prediction_labels={nodule:1}", *data, "output=out"
    ).succeeds()
    ranked = [(row["method"], float(row["negatives_marked"])) for row in read_csv("out/comparison.csv")]
    assert ranked == [("quiet", 0), ("eager", 1)]
    (pair,) = read_csv("out/differences.csv")
    assert (pair["method"], pair["difference"], pair["verdict"]) == ("quiet", "-1.0", "better")


def test_thyroid_unet_learns_from_a_mix_and_predicts_alike_in_torch_and_on_onnx_runtime(cli, sets, mix):
    network = "model.network.encoder=test_convnext", "model.network.pretrained=false"
    brief = "experiment=cpu", "model.view.size=96", "trainer.samples=16", "trainer.precision=32"
    cli("train", "model=thyroid_unet", *network, *brief, *mix, "output=run").succeeds()
    assert list(read_json("run/metrics.json")["sets"]) == ["boxed", "healthy", "outlined"]
    run, scan = thyroid_dl.load_run("run"), Scan(image(0, 250) / np.float32(255))
    assert [view.size for view in run.model.view.for_prediction()] == [64, 128]
    converted = loading.quickest_to_score(run, 1000)
    assert converted.is_parallel
    assert converted.segment(scan) == pytest.approx(run.segmenter.segment(scan), abs=1e-3)
