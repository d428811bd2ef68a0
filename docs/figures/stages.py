"""Draw a method's stages side by side, for the pages in docs/."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from PIL import Image

# Colours that stay apart for colour-blind readers, and over grey.
REFERENCE, RESULT, INSIDE, OUTSIDE = "#56b4e9", "#e69f00", "#f0e442", "#cc79a7"
PANEL_INCHES = 2.2


@dataclass(frozen=True)
class Panel:
    """A `(height, width)` image, with boolean masks outlined or painted over it, each keyed by its colour."""

    title: str
    image: np.ndarray
    outlines: Mapping[str, np.ndarray] = field(default_factory=dict)
    fills: Mapping[str, np.ndarray] = field(default_factory=dict)
    colormap: str = "gray"


def draw_stages(panels: Sequence[Panel], path: Path, columns: int = 4) -> None:
    rows = math.ceil(len(panels) / columns)
    height, width = panels[0].image.shape
    size = (columns * PANEL_INCHES, rows * (PANEL_INCHES * height / width + 0.3))
    figure = Figure(size, dpi=100, layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(panel.image, panel.colormap)
        for colour, mask in panel.fills.items():
            axes.imshow(mask[..., None] * np.array(to_rgba(colour, 0.8)))
        for colour, mask in panel.outlines.items():
            if mask.any():
                axes.contour(mask, [0.5], colors=colour, linewidths=1.2)
        axes.set_title(panel.title, fontsize=9)
        axes.set_axis_off()
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png")
    # Speckle compresses badly, and a small palette keeps the file light.
    Image.open(drawn).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        path, optimize=True
    )
