"""Masks as different tools save them."""

import numpy as np
import pytest
from PIL import Image
from support import disc_case, disc_folder, read_csv, read_json, save

DATA = ("data=folder", "data.root=set", "data.subjects=one_per_image")


def painted(disc, colour, background=0):
    return np.where(disc[..., None], np.uint8(colour), np.uint8(background))


def with_palette(indices, palette):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(palette)
    return picture


BINARY_FORMS = {
    "zero_one": lambda disc: disc.astype(np.uint8),
    "zero_255": lambda disc: disc.astype(np.uint8) * 255,
    "sixteen_bit": lambda disc: disc.astype(np.uint16) * 65535,
    "one_bit": lambda disc: Image.fromarray(disc),
    "grey_rgb": lambda disc: painted(disc, (255, 255, 255)),
    "opaque_rgba": lambda disc: painted(disc, (255, 255, 255, 255), (0, 0, 0, 255)),
    "red": lambda disc: painted(disc, (255, 0, 0)),
    "ink_on_a_clear_layer": lambda disc: painted(disc, (0, 0, 0, 255)),
    "palette": lambda disc: with_palette(disc, [0, 0, 0, 128, 0, 0]),
    "palette_with_black_last": lambda disc: with_palette(~disc, [255, 255, 255, 0, 0, 0]),
    "web_palette": lambda disc: Image.fromarray(painted(disc, (255, 255, 255))).convert("P"),
}


def scores_against(cli, truth, *keys):
    cli("evaluate", f"predictions={truth}", *DATA, "split=all", "output=scores", *keys).succeeds()
    return {(row["case"], row["label"]): row for row in read_csv("scores/cases.csv")}


@pytest.mark.parametrize("keys", [(), ("data.labels={nodule:1}",)])
def test_binary_forms_mixed_in_one_set_give_the_same_foreground(cli, keys):
    disc_folder("truth", BINARY_FORMS)
    disc_folder("set", BINARY_FORMS)
    for seed, (name, form) in enumerate(BINARY_FORMS.items()):
        save(f"set/masks/{name}.png", form(disc_case(seed)[1]))
    scores = scores_against(cli, "truth/masks", *keys)
    assert [float(row["dice"]) for row in scores.values()] == [1] * len(BINARY_FORMS)


def test_a_jpeg_mask_is_cut_at_half_its_range(cli):
    disc_folder("truth", "ab")
    for seed, (name, level) in enumerate({"a": 255, "b": 90}.items()):
        image, disc = disc_case(seed)
        save(f"set/images/{name}.png", image)
        ringing = np.asarray(Image.open(save(f"set/masks/{name}.jpg", disc * np.uint8(level), quality=60)))
        assert (ringing > 0).sum() > 1.2 * disc.sum()
    assert all(float(row["dice"]) > 0.99 for row in scores_against(cli, "truth/masks").values())


def two_label_set(first, second):
    """Case a has both labels, b the second alone."""
    disc_folder("set", "ab")
    for name in "ab":
        mask = np.zeros((48, 64, *np.shape(first)), np.uint8)
        mask[5:25, 5:25] = first if name == "a" else 0
        mask[10:15, 10:20] = second
        save(f"set/masks/{name}.png", mask)


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        (1, 2, "{thyroid:1,nodule:2}"),
        (255, 128, "{Thyroid:255,Nodule:128}"),
        ((255, 0, 0), (0, 255, 0), "{thyroid:red,nodule:[0,255,0]}"),
    ],
)
def test_named_values_make_one_map_and_the_thyroid_includes_its_nodules(cli, first, second, labels):
    two_label_set(first, second)
    scores = scores_against(cli, "set/masks", f"data.labels={labels}")
    areas = {key: int(row["reference_px"]) for key, row in scores.items()}
    assert areas == {("a", "thyroid"): 400, ("a", "nodule"): 50, ("b", "thyroid"): 50, ("b", "nodule"): 50}
    cli(
        "evaluate", "predictions=scores/masks", *DATA, f"data.labels={labels}", "split=all", "output=again"
    ).succeeds()
    assert {row["dice"] for row in read_csv("again/cases.csv")} == {"1.0"}


@pytest.mark.parametrize(
    "keys", [(), ("data.labels={nodule:1}",), ("data.labels={nodule:1}", "data.skip_unusable=true")]
)
def test_a_value_without_a_name_is_an_error_that_names_the_file(cli, keys):
    two_label_set(1, 2)
    cli("train", *DATA, *keys).fails("a.png", "value 2", "data.labels")


@pytest.mark.parametrize(("first", "second"), [((255, 0, 0), (0, 255, 0)), ((1, 1, 1), (2, 2, 2))])
def test_two_paints_in_different_files_are_not_merged(cli, first, second):
    disc_folder("set", "ab")
    save("set/masks/a.png", painted(disc_case(0)[1], first))
    save("set/masks/b.png", painted(disc_case(1)[1], second))
    cli("train", *DATA).fails(".png has the", "data.labels")


def test_a_value_can_be_declared_background(cli):
    two_label_set(1, 2)
    scores = scores_against(cli, "set/masks", "data.labels={nodule:2}", "data.background=[1]")
    assert [int(row["reference_px"]) for row in scores.values()] == [50, 50]


def test_an_empty_mask_is_a_true_negative(cli):
    disc_folder("set", "abc")
    save("set/masks/c.png", np.zeros((48, 64), np.uint8))
    scores_against(cli, "set/masks")
    metrics = read_json("scores/metrics.json")
    assert metrics["cases"] == 3
    assert metrics["labels"]["foreground"]["dice"]["cases"] == 2
    assert metrics["labels"]["foreground"]["counts"]["both_empty"] == 1
