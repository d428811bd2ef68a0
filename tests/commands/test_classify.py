"""Classifiers through train, evaluate, compare, sweep and predict."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from graded_nodules import QUICK_FEATURES, TINY_CLASSIFIER, graded_case, graded_manifest, listed
from PIL import Image
from sklearn.metrics import roc_auc_score
from support import TINY_NETWORK, are_equal, read_json, run_command, save, weights

import thyroid_dl
from thyroid_dl.classical.texture.classifiers import CLASSIFIERS, class_logits, fit_classes, make_classifier
from thyroid_dl.data.splitting.origin import Origin
from thyroid_dl.training.checkpoints import RunCheckpoint

NETWORK = ("model=nodule_classifier", *TINY_CLASSIFIER)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("graded")
    return *listed(graded_manifest(root), root), "data.target=diagnosis"


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "classifier"
    run_command("train", *NETWORK, *data, "trainer.max_epochs=15", f"output={folder}").succeeds()
    return folder


@pytest.fixture(scope="module")
def segmenter(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "segmenter"
    keys = [key for key in TINY_NETWORK if key != "experiment=demo"]
    network = ("model/network=monai_unet", "experiment=cpu", "augment=mirror", *keys)
    run_command("train", *network, *data, "trainer.max_epochs=12", f"output={folder}").succeeds()
    return folder


def test_a_network_learns_is_calibrated_on_val_and_is_scored_on_test(cli, run):
    stored = read_json(run / "classifier.json")
    assert (stored["target"], stored["classes"]) == ("diagnosis", ["benign", "malignant"])
    assert read_json(run / "metrics.json")["val_score"] == pd.read_csv(run / "history.csv")["val_auc"].max()
    cli("evaluate", f"run={run}", "output=scores").succeeds()
    metrics, rows = read_json("scores/metrics.json"), pd.read_csv("scores/cases.csv")
    assert list(rows.columns[:6]) == ["case", "subject", "object", "target", "truth", "probability"]
    scores = metrics["targets"]["diagnosis"]
    assert scores["auc"]["mean"] == roc_auc_score(rows["truth"], rows["probability"]) > 0.9
    assert (metrics["split"], scores["by_subject"]["subjects"]) == ("test", 4)
    assert scores["threshold"] == stored["calibration"]["threshold"]
    assert metrics["baselines"]["majority_class"]["auc"]["mean"] == 0.5
    assert metrics["baselines"]["box_only"]["auc"]["mean"] < scores["auc"]["mean"]
    assert "Where the network looked" in Path("scores/report.html").read_text(encoding="utf-8")
    cli("evaluate", f"run={run}", "split=all").fails("was fitted on these")
    cli("evaluate", f"run={run}", "tolerance_mm=3").fails("tolerance_mm", "would do nothing")


def test_an_external_sets_values_must_be_mapped_to_the_classes(cli, run):
    table = graded_manifest(classes=["2", "5", "4a"], subjects=6, first_seed=100, column="tirads")
    other = (f"run={run}", *listed(table), "data.target=tirads")
    cli("evaluate", *other).fails("knows benign, malignant", "2, 4a, 5", "data.classes")
    cli("evaluate", *other, "data.classes={benign:[2,3],malignant:[4c,5]}", "output=scores").succeeds()
    metrics = read_json("scores/metrics.json")
    assert (metrics["external"], metrics["cases"], len(metrics["left_out"])) == (True, 8, 4)
    assert metrics["targets"]["tirads"]["auc"]["mean"] > 0.9
    assert (metrics["baselines_fitted_on"], list(metrics["baselines"])) == (
        "folds",
        ["box_only", "majority_class"],
    )


def test_compare_ranks_classifiers_beside_both_trivial_baselines_and_goes_on(cli, run):
    tiny = ("model.deep.encoder=test_resnet", "model.deep.pretrained=false", "model.view.size=32")
    command = (
        "compare",
        f"runs=[{run}]",
        "models=[nodule_features,nodule_deep]",
        "model.classifier=svm",
        *tiny,
    )
    cli(*command, "seeds=2", "group_by=subject", "output=all").succeeds()
    table = pd.read_csv("all/comparison.csv").set_index("method")
    assert set(table.index[table["floor"]]) == {"box_only", "majority_class"}
    assert table["auc"].is_monotonic_decreasing and len(table) == 5
    assert table["auc"]["nodule_features"] > 0.9
    pairs = pd.read_csv("all/differences.csv")
    expected = table["auc"][pairs["method"]].to_numpy() - table["auc"][pairs["other"]].to_numpy()
    assert pairs["difference"].to_numpy() == pytest.approx(expected)
    cli(*command, "seeds=2", "group_by=subject", "output=all").succeeds()
    pd.testing.assert_frame_equal(pd.read_csv("all/differences.csv"), pairs)
    cli("compare", f"runs=[{run}]", "models=[mean_mask]").fails("no score in common")


def test_folds_of_three_classes_are_scored_out_of_fold_and_make_an_ensemble(cli):
    data = listed(graded_manifest(classes=["TR3", "TR4", "TR5"], subjects=15, column="class"))
    cli("train", "model=nodule_radiomics", "model.classifier=svm", *data, "folds=2", "output=run").succeeds()
    rows = pd.read_csv("run/cases.csv")
    assert len(rows) == 24 and (rows.groupby("subject")["fold"].nunique() == 1).all()
    assert read_json("run/folds/0/classifier.json")["calibration"]["scale"] == 1
    cli("evaluate", "run=run", "output=scores").succeeds()
    scores, rows = read_json("scores/metrics.json")["targets"]["class"], pd.read_csv("scores/cases.csv")
    expected = roc_auc_score(rows["truth"], rows.filter(like="probability_"), multi_class="ovr")
    assert scores["auc"]["mean"] == pytest.approx(expected) and expected > 0.8
    assert list(scores["by_class"]) == ["tr3", "tr4", "tr5"]


def test_fine_tuning_on_a_mix_scores_each_set_by_its_own_column(cli, run):
    listed(graded_manifest("a", ["0", "1"], 6, 400, "malignant"), "a")
    listed(graded_manifest("b", ["2", "5"], 6, 500, "tirads"), "b")
    Path("mix.yaml").write_text(
        "a: {data: manifest, root: a/manifest.csv}\n"
        "b: {data: manifest, root: b/manifest.csv, target: tirads, classes: {benign: 2, malignant: 5}}\n"
    )
    slow = ("trainer.max_epochs=1", "model.learning_rate=1e-5")
    cli("train", f"init={run}", "data=mix", "data.root=mix.yaml", *slow, "output=tuned").succeeds()
    sets = read_json("tuned/metrics.json")["sets"]
    assert (
        sets["a"]["targets"]["malignant"]["auc"]["mean"] == sets["b"]["targets"]["tirads"]["auc"]["mean"] == 1
    )


def test_a_sweep_maximises_auc(cli, data):
    Path("space.yaml").write_text("model: nodule_radiomics\nmodel.classifier: [svm, kmeans]\n")
    cli("sweep", "sweep=space.yaml", "trials=1", *data, "output=tuned").succeeds()
    assert pd.read_csv("tuned/trials.csv")["val_auc"][0] > 0.7


def test_resuming_changes_nothing_and_refuses_a_changed_class(cli, monkeypatch):
    table = graded_manifest(subjects=8, column="class")
    command = ("train", *NETWORK, *listed(table), "loss=focal", "optimizer=sgd", "trainer.max_epochs=3")
    cli(*command, "output=whole").succeeds()
    save_epoch = RunCheckpoint.on_train_epoch_end

    def save_and_stop(*arguments):
        save_epoch(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunCheckpoint, "on_train_epoch_end", save_and_stop)
        assert cli(*command, "output=broken").code != 0
    listed(table.assign(**{"class": ["malignant", *table["class"][1:]]}))
    cli("train", "resume=broken").fails("000 has another class")
    listed(table)
    cli("train", "resume=broken").succeeds()
    assert are_equal(weights("whole"), weights("broken"))


def test_one_class_in_train_or_val_is_refused(cli):
    table = graded_manifest(subjects=6, column="class")
    for splits, words in (
        ("tttvtv", "val has only one class (malignant)"),
        ("tvtvvv", "train has only one class"),
    ):
        named = [{"t": "train", "v": "val"}[letter] for letter in splits]
        cli("train", *QUICK_FEATURES, *listed(table.assign(split=np.repeat(named, 2)))).fails(words)
    cli("train", *QUICK_FEATURES, *listed(table.assign(**{"class": "benign"}))).fails("only one class")


def test_folders_named_by_class_are_classified_as_whole_images(cli):
    for seed in range(20):
        save(f"scans/{['Benign', 'Malignant'][seed % 2]}/{seed}.png", graded_case(seed, seed % 2)[0])
    data = ("data=folder", "data.root=scans", "data.subjects=one_per_image")
    assert "10 benign, 10 malignant" in cli("inspect", *data, "data.target=class").succeeds().out
    assert "whole images stood in" in cli("train", *QUICK_FEATURES, *data, "output=run").succeeds().out
    assert read_json("run/metrics.json")["targets"]["class"]["auc"]["mean"] > 0.7
    assert thyroid_dl.load_run("run").classifier.outline == "image"


def test_generated_images_teach_a_classifier_of_real_crops(cli):
    table = graded_manifest(subjects=8, first_seed=200, column="malignant").drop(columns="mask")
    Origin("diffusion", None, [], [], "malignant", ["benign", "malignant"], crops=True).write(Path("scans"))
    cli("train", *NETWORK, *listed(table), "trainer.max_epochs=1", "output=run").succeeds()
    model = thyroid_dl.load_run("run").classifier
    assert model.outline == "box"
    assert not model.geometry[0].weight.any()


def test_a_chain_counts_the_nodules_that_are_missed(cli, run, segmenter):
    cli("evaluate", f"run={segmenter}", f"classifier={run}", "output=found").succeeds()
    scores = read_json("found/metrics.json")["targets"]["diagnosis"]
    assert scores["found"]["mean"] > 0.8 and scores["auc"]["mean"] > 0.7
    cli("evaluate", f"run={segmenter}", f"classifier={run}", "min_confidence=1", "output=missed").succeeds()
    scores = read_json("missed/metrics.json")["targets"]["diagnosis"]
    assert [scores[key]["mean"] for key in ("found", "sensitivity", "auc")] == [0, 0, 0.5]
    assert scores["confusion_matrix"]["malignant"] == {"benign": 0, "malignant": 0, "(missed)": 4}
    cli("evaluate", f"run={run}", f"classifier={segmenter}").fails("classifies none")


def test_predict_classifies_and_describes_each_nodule(cli, run, segmenter):
    for grade in (0, 1):
        save(f"new/{grade}.png", graded_case(300, grade)[0])
    shutil.copytree(run, "moved")
    cli(
        "predict", f"run={segmenter}", "classifier=moved", "features=true", "input=new", "output=out"
    ).succeeds()
    rows = pd.read_csv("out/measurements.csv").query("object == 1")
    assert rows["diagnosis_predicted"].tolist() == ["benign", "malignant"]
    assert rows["diagnosis_probability"].is_monotonic_increasing
    image, mask = (np.asarray(Image.open(path)) for path in ("new/1.png", "out/masks/1.png"))
    assert rows["grey_mean"].iloc[1] == pytest.approx(image[mask > 0].mean() / 255, abs=0.005)
    assert rows[["ar_30_mean", "hosa_10_sd", "height_over_width"]].notna().all(axis=None)
    cli("predict", f"run={run}", "input=new").fails("classifies nodules", "classifier=")


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("count", [2, 3])
def test_each_of_the_eight_classifiers_tells_classes_apart(name, count):
    classes = np.arange(600) % count
    features = 3 * np.eye(3)[classes] + np.random.default_rng(0).normal(0, 0.3, (600, 3))
    fewer = {"n_estimators": 5} if name in ("random_forest", "bagging", "adaboost") else {}
    fitted = fit_classes(make_classifier(name, fewer, 0), features, classes)
    assert np.mean(class_logits(fitted, features, count).argmax(axis=1) == classes) > 0.95


def test_several_seeds_do_not_multiply_the_number_of_cases(cli, data):
    cli("compare", "models=[nodule_radiomics]", "seeds=2", *data, "output=out").succeeds()
    table = pd.read_csv("out/comparison.csv")
    assert table["seeds"].max() == 2 and table["cases"].nunique() == 1
