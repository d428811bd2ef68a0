"""Train, score and compare segmenters of thyroid ultrasound."""

import os

from thyroid_dl.api import (
    compare,
    evaluate,
    export,
    generate,
    inspect,
    load_run,
    predict,
    reconstruct,
    sweep,
    train,
)
from thyroid_dl.errors import InputError

# Nothing leaves the machine unasked. These libraries read their switches when they are imported.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "InputError",
    "compare",
    "evaluate",
    "export",
    "generate",
    "inspect",
    "load_run",
    "predict",
    "reconstruct",
    "sweep",
    "train",
]
