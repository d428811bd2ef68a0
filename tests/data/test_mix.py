import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from support import disc_case, disc_folder, read_csv, read_json, save

from thyroid_dl.core.boxes import Box
from thyroid_dl.data import Case, DataModule, DataOptions, Listing, Source
from thyroid_dl.data.sources import Folder, Mix
from thyroid_dl.errors import InputError

NAMES = [f"P{subject}/{frame}" for subject in range(8) for frame in range(2)]
GLANDS = {"data": "folder", "root": "glands", "labels": ["thyroid"], "absent": ["nodule"]}
NODULES = {"data": "folder", "root": "nodules", "labels": {"nodule": 1}, "weight": 2}
MIX = ("data=mix", "data.root=sets/mix.yaml")


def write_mix(**entries):
    Path("sets/mix.yaml").write_text(yaml.safe_dump(entries, sort_keys=False))
    return "sets/mix.yaml"


@pytest.fixture
def mix(cli):
    """Two sets whose binary masks and subjects' names look the same."""
    disc_folder("sets/glands", NAMES)
    disc_folder("sets/nodules", NAMES, first_seed=100)
    return write_mix(glands=GLANDS, nodules=NODULES)


def splits_of(data):
    return {case.name: case.split for case in data.split_cases}


def test_each_set_keeps_its_own_label_and_says_what_is_unknown(mix):
    data = DataModule(Mix(mix))
    assert data.labels.values == {"thyroid": 1, "nodule": 2}
    by_name = {case.name: case for case in data.listed_cases}
    gland, nodule = by_name["glands/P0/0"], by_name["nodules/P0/0"]
    assert [gland.annotation(label) for label in data.labels.names] == ["mask", "absent"]
    assert [nodule.annotation(label) for label in data.labels.names] == [None, "mask"]
    assert (nodule.dataset, nodule.subject) == ("nodules", "nodules/P0")
    np.testing.assert_array_equal(data.load(gland).label_map, disc_case(0)[1] * 1)
    np.testing.assert_array_equal(data.load(nodule).label_map, disc_case(100)[1] * 2)
    assert [({c.dataset for c in one.cases}, one.weight) for one in data.training_sets()] == [
        ({"glands"}, None),
        ({"nodules"}, 2),
    ]


@pytest.mark.parametrize("keys", [{}, {"split_seed": 3, "train_fraction": 0.5}])
def test_a_set_has_the_splits_that_it_has_alone(mix, keys):
    alone = splits_of(DataModule(Folder("sets/nodules"), DataOptions(**keys)))
    mixed = splits_of(DataModule(Mix(mix), DataOptions(**keys)).only_set("nodules"))
    assert mixed == {f"nodules/{name}": split for name, split in alone.items()}
    assert ("unused" in alone.values()) == bool(keys)


def test_labels_and_sets_can_be_chosen(mix):
    nodules = DataModule(Mix(mix), DataOptions(labels=["nodule"]))
    assert nodules.labels.values == {"nodule": 1}
    assert [nodules.load(one.cases[0]).label_map.max() for one in nodules.training_sets()] == [0, 1]
    rest = DataModule(Mix(mix, without=["glands"]))
    assert rest.set_names == ["nodules"] == DataModule(Mix(mix, only=["nodules"])).set_names
    assert rest.contents() == DataModule(Mix(mix)).without_sets(["glands"]).contents()
    with pytest.raises(InputError, match="annotated for nodule"):
        DataModule(Mix(mix, only=["glands"])).require_annotated(["thyroid", "nodule"])


def test_every_fold_has_every_set(mix):
    folds = DataModule(Mix(mix)).folds(3)
    assert len({(name.partition("/")[0], fold) for name, fold in folds.items()}) == 6


def test_inspect_shows_how_each_set_is_annotated(cli, mix):
    said = cli("inspect", *MIX, "output=out").succeeds().out
    assert "thyroid: masks; nodule: absent" in said and "thyroid: unknown; nodule: masks" in said
    glands = read_json("out/inspection.json")["sets"][0]
    assert glands["annotations"] == {"thyroid": {"mask": 16}, "nodule": {"absent": 16}}


def test_a_run_on_a_mix_knows_each_set_alone(cli, mix):
    cli("train", *MIX, "model=mean_mask", "output=run").succeeds()
    alone = ("evaluate", "run=run", "data=folder", "data.labels=[nodule]")
    cli(*alone, "data.root=sets/nodules", "data.split_seed=5", "output=own").succeeds()
    tested = {row["case"] for row in read_csv("run/splits.csv") if row["split"] == "test"}
    scored = {f"nodules/{row['case']}" for row in read_csv("own/cases.csv")}
    assert scored == {name for name in tested if name.startswith("nodules/")}
    assert not read_json("own/metrics.json")["external"]
    cli(*alone, "data.root=sets/nodules", "split=all").fails("fitted on")
    cli(*alone, f"data.root={disc_folder('other', NAMES, 200)}", "output=external").succeeds()
    assert read_json("external/metrics.json")["external"]


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        ({"wieght": 1}, (), ["set nodules", "no key wieght", "weight"]),
        ({"weight": -1}, (), ["weight is -1"]),
        ({"data": "foldr"}, (), ["no layout", "folder"]),
        ({"data": "mix"}, (), ["no layout"]),
        ({"root": "gone"}, (), ["set nodules", "gone does not exist"]),
        ({"batch_size": 2}, (), ["data.batch_size="]),
        ({"val_share": "half"}, (), ["set nodules", "wrong kind"]),
        ({"labels": None}, (), ["set nodules", "labels: [nodule]"]),
        ({}, ["data.subjects=one_per_image"], ["data.subjects is about one data set"]),
        ({}, ["data.labels={nodule:1}"], ["data.labels=[nodule]"]),
        ({}, ["data.labels=[carotid]"], ["carotid is annotated in no set"]),
        ({}, ["data.labels=[thyroid]"], ["data.without=[nodules]"]),
        ({}, ["data.only=[gland]"], ["no set gland", "glands"]),
    ],
)
def test_a_key_that_would_do_nothing_or_harm_is_refused(cli, mix, change, keys, words):
    write_mix(glands=GLANDS, nodules=NODULES | change)
    cli("inspect", *MIX, *keys).fails(*words)


def test_a_set_that_is_listed_twice_is_refused(mix):
    Path(mix).write_text(Path(mix).read_text().replace("nodules:", "glands:"))
    with pytest.raises(InputError, match="glands twice"):
        Mix(mix)


def test_an_absent_label_must_be_absent(mix):
    write_mix(glands=GLANDS, nodules=NODULES | {"absent": ["nodule"]})
    with pytest.raises(InputError, match="said to be absent"):
        DataModule(Mix(mix)).require_usable()


def test_an_image_in_two_sets_and_splits_is_a_leak_unless_its_set_is_public(cli, mix, monkeypatch):
    data = DataModule(Mix(mix))
    trained, tested = data.cases("train")[0], data.cases("test")[-1]
    save(trained.image, np.asarray(Image.open(tested.image))[:, ::-1])
    assert "The splits leak" in cli("inspect", *MIX).succeeds().out
    cli("train", *MIX, "model=mean_mask").fails("leak", trained.name, tested.name)

    original = Folder.list_cases
    monkeypatch.setattr(
        Folder, "list_cases", lambda self: Listing(original(self).cases, published_splits=True)
    )
    public = DataModule(Mix(mix))
    assert [case.case for case in public.left_out] == [f"{trained.subject}/{frame}" for frame in range(2)]
    assert splits_of(public).items() < splits_of(data).items() and public.cases("test") == data.cases("test")


def test_generated_pairs_are_one_more_set_that_is_never_scored(mix):
    disc_folder("sets/made", ["a", "b"], 300)
    origin = '{"model": "mask_gan", "labels": {"nodule": 255}, "seen": [], "given_masks": []}'
    Path("sets/made/synthetic.json").write_text(origin)
    by_key = DataModule(Mix(mix), DataOptions(synthetic="sets/made"))
    write_mix(glands=GLANDS, nodules=NODULES, made={"data": "folder", "root": "made", "weight": 1})
    for data, fraction in ((by_key, 0.5), (DataModule(Mix(mix)), 0.25)):
        made = data.training_sets()[-1]
        assert (made.is_synthetic, made.weight, len(data.cases("all"))) == (True, fraction, 32)
        assert made.cases[0].annotation("thyroid") is None and made.load(made.cases[0]).label_map.max() == 2


class Listed(Source):
    layout = "a list"

    def __init__(self, *cases):
        super().__init__(".")
        self.cases = list(cases)

    def list_cases(self):
        return Listing(self.cases)


def boxed(*edges):
    return Case("a", Path("sets/glands/images/P0/0.png"), None, "P0", "train", boxes=(Box("nodule", *edges),))


def test_a_case_with_only_a_box_is_usable_and_its_box_is_part_of_its_content(mix):
    data, moved = DataModule(Listed(boxed(5, 5, 64, 48))), DataModule(Listed(boxed(6, 5, 64, 48)))
    assert data.labels.names == ["nodule"] and data.has_marked(data.listed_cases)
    assert not data.load(data.listed_cases[0]).label_map.any()
    assert data.contents() != moved.contents()
    with pytest.raises(InputError, match=r"0\.png is 64×48.*outside"):
        DataModule(Listed(boxed(5, 5, 90, 48))).require_usable()


def test_a_binary_mask_means_the_one_label_that_its_row_is_annotated_for(mix):
    def row(name, label):
        files = (Path(f"sets/glands/{part}/{name}.png") for part in ("images", "masks"))
        return Case(name, *files, annotated=(label,))

    for labels in (None, {"thyroid": 1, "nodule": 2}):
        data = DataModule(Listed(row("P0/0", "nodule"), row("P1/0", "thyroid")), DataOptions(labels=labels))
        assert data.labels.values == {"thyroid": 1, "nodule": 2}
        assert [data.load(case).label_map.max() for case in data.listed_cases] == [2, 1]


def test_generated_images_are_recognised_from_a_manifest_elsewhere(cli, mix):
    shutil.copytree("sets/glands", "made")
    origin = '{"model": "dcgan", "labels": null, "seen": [], "given_masks": []}'
    Path("made/synthetic.json").write_text(origin)
    rows = ["image,mask", "made/images/P0/0.png,made/masks/P0/0.png"]
    Path("cases.csv").write_text("\n".join(rows))
    cli("inspect", "data=manifest", "data.root=cases.csv").fails("from dcgan")
    Path("cases.csv").write_text("\n".join([*rows, "sets/nodules/images/P0/0.png,made/masks/P0/0.png"]))
    cli("inspect", "data=manifest", "data.root=cases.csv").fails("generated images", "data.synthetic=")
