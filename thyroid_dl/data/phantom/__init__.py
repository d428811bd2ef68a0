"""A seeded 3D neck with exact labels and volumes, imaged as B-mode ultrasound."""

from thyroid_dl.data.phantom.anatomy import LABELS, Neck
from thyroid_dl.data.phantom.views import slices, sweep, volume

__all__ = ["LABELS", "Neck", "slices", "sweep", "volume"]
