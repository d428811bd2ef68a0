"""A seeded 3D neck with exact labels and volumes, imaged as B-mode ultrasound."""

from thyroid_dl.data.phantom.anatomy import LABELS, Neck
from thyroid_dl.data.phantom.views import WIDE_PROBE_MM, slices, sweep, volume

__all__ = ["LABELS", "WIDE_PROBE_MM", "Neck", "slices", "sweep", "volume"]
