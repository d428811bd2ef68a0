"""What a manuscript takes from `evaluate` and `compare`: diameters, tables and vector plots."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist
from support import disc_folder, read_csv, read_json, save

from thyroid_dl.evaluation.metrics.size_errors import largest_diameter

DATA = ("data=folder", "data.root=clinic")


def bar(length, row=20):
    mask = np.zeros((48, 64), np.uint8)
    mask[row, 5 : 5 + length] = 255
    return mask


@pytest.fixture
def bars(cli):
    """The test split has bars of 20, 30 and 40 px. The tool gives 24, 30 beside a speck, and nothing."""
    references = {"A/0": 20, "B/0": 30, "C/0": 40, "D/0": 22, "E/0": 22}
    disc_folder("clinic", references)
    for name, length in references.items():
        save(f"clinic/masks/{name}.png", bar(length))
    for name, mask in {"A/0": bar(24), "B/0": bar(30) | bar(2, 40), "C/0": bar(0)}.items():
        save(f"tool/{name}.png", mask)
    Path("clinic/splits.csv").write_text("case,split\nA/0,test\nB/0,test\nC/0,test\nD/0,train\nE/0,val\n")


def columns(markdown):
    header, _, *rows = (line.strip("| ").split(" | ") for line in Path(markdown).read_text().splitlines())
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def test_evaluate_gives_the_error_of_the_largest_diameter_with_its_plot_as_vector_files(cli, bars):
    cli("evaluate", "predictions=tool", *DATA, "output=out").succeeds()
    assert [float(row["diameter_error"]) for row in read_csv("out/cases.csv")] == [4, 0, -40]
    scores = read_json("out/metrics.json")["labels"]["foreground"]
    assert scores["absolute_diameter_error"]["mean"] == pytest.approx(44 / 3)
    spread = 1.96 * np.std([4, 0, -40], ddof=1)
    assert scores["diameter_bias"]["limits_of_agreement"] == pytest.approx([-12 - spread, -12 + spread])
    plot = Path("out/figures/bland-altman-largest-diameters-foreground.svg")
    assert "Bias: -12.00 px" in "".join(ElementTree.parse(plot).getroot().itertext())
    assert plot.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert len(list(plot.parent.iterdir())) == 2 * Path("out/report.html").read_text().count("data:image/png")


@pytest.mark.parametrize(
    ("command", "table"),
    [(("evaluate", "predictions=tool"), "scores"), (("compare", "predictions=[tool]"), "comparison")],
)
def test_a_table_stands_on_its_own(cli, bars, command, table):
    cli(*command, *DATA, "output=out").succeeds()
    shown = columns(f"out/{table}.md")
    assert sorted(shown["Method"]) == ["mean_mask (trivial baseline)", "tool"]
    assert (shown["Data"], shown["Split"], shown["n"]) == (("clinic",) * 2, ("test",) * 2, ("3",) * 2)
    assert min(map(float, shown["HD95 (px)"])) < 10 < max(map(float, shown["HD95 (px)"]))
    assert all(re.fullmatch(r"\d+\.\d", cell) for cell in shown["HD95 (px)"])
    latex = Path(f"out/{table}.tex").read_text()
    assert re.findall(r"\\(\w+rule|hline)", latex) == ["toprule", "midrule", "bottomrule"]
    assert "(trivial baseline) & clinic" in latex
    assert list(Path("out/figures").glob("dice-of-each-case*.pdf"))


@pytest.mark.parametrize("shape", [(30, 40), (8, 12, 14)])
def test_the_largest_diameter_of_scattered_components_is_that_of_the_longest(shape):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        region, spacing = rng.random(shape) < 0.25 ** (len(shape) - 1), rng.uniform(0.3, 2, len(shape))
        components, count = ndimage.label(region, np.ones((3,) * len(shape)))
        centres = [np.argwhere(components == number) * spacing for number in range(1, count + 1)]
        longest = max(pdist(points).max(initial=0) for points in centres)
        assert longest < largest_diameter(region, tuple(spacing)) <= longest + spacing.max() + 1e-9
