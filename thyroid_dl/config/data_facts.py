"""A run's `data.*` keys describe its data set, and must not follow it to another."""

import logging
from collections.abc import Collection
from pathlib import Path

import yaml

from thyroid_dl.config.groups import CONF
from thyroid_dl.config.keys import Config
from thyroid_dl.errors import InputError

# How to read, split and feed any data. Every other key is a fact about one set.
_PORTABLE = (
    *("_target_", "root", "fold", "val_share", "test_share", "split_seed"),
    *("batch_size", "synthetic_share", "num_workers", "memory_gb"),
)

log = logging.getLogger(__name__)


def for_root(stored: Config, root: str, images: Collection[str]) -> Config:
    """The stored keys that hold for `root`. `images` are the digests of the stored set's images."""
    defaults: Config = {}
    for path in CONF.glob("data/*.yaml"):
        layout = yaml.safe_load(path.read_text(encoding="utf-8"))
        if path.stem == "base" or layout.get("_target_") == stored.get("_target_"):
            defaults |= layout
    reset = {
        key: one for key, one in defaults.items() if key not in _PORTABLE and stored.get(key, one) != one
    }
    if not reset or not stored.get("root") or Path(stored["root"]).resolve() == Path(root).resolve():
        return stored
    if images and _holds_mostly(stored | {"root": root, "splits": None, "synthetic": None}, images):
        return stored
    log.info("%s is another data set, so it does not take the run's data.%s.", root, ", data.".join(reset))
    return stored | reset


def _holds_mostly(spec: Config, images: Collection[str]) -> bool:
    from thyroid_dl.config.instantiation import data_arguments
    from thyroid_dl.data.split_data import SplitData

    try:
        data = SplitData(*data_arguments(spec), with_masks=False)
    except InputError:  # The stored keys do not even fit it.
        return False
    found = [data.facts[case.name].fingerprint.digest in images for case in data.listed_cases]
    return 2 * sum(found) > len(found)
