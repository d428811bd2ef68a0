"""Reading the run folders of earlier formats as today's."""

from typing import Any

from thyroid_dl.runs.keys import Config


def migrate_config(config: Config) -> Config:
    """Give format 1's config the keys that came later, at the values that do what it did."""
    if "folds" in config:
        return config
    later_data = {"train_fraction": 1.0, "synthetic": None, "synthetic_share": 0.5, "on_device": False}
    wandb = config["logger"].get("wandb")
    return config | {
        "init": None,
        "folds": None,
        "data": later_data | config["data"],
        "trainer": config["trainer"] | {"compile": None},
        "logger": {"wandb": wandb and wandb | {"group": None, "scans": False}},
    }


def migrate_record(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no ensembles, and does not list the settings or the cases that a run began with."""
    return (
        content
        if content["format_version"] > 1
        else content | {"members": [], "settings": None, "cases": None}
    )
