"""One module for each command. A slip in a key is refused here, before any of them is imported."""

from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from thyroid_dl.config.composition import compose, refuse_unknown_keys
from thyroid_dl.config.groups import chosen, is_group
from thyroid_dl.config.keys import Config, is_training_key
from thyroid_dl.config.methods import compose_models
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.runs.migrations import migrate_config


def run_command(command: str, overrides: Overrides, **network: Any) -> Any:
    _refuse_slips(command, overrides)
    return import_module(f"thyroid_dl.commands.{command}").run(overrides, **network)


def resolved_configs(command: str, overrides: Overrides) -> list[Config]:
    """What the command would run with: one config, or one for each run of a grid."""
    _refuse_slips(command, overrides)
    if command in ("train", "sweep"):
        return import_module(f"thyroid_dl.commands.{command}").configs(overrides)
    own = overrides.keep(lambda key: command != "compare" or not is_training_key(key))
    if run := _source(command, overrides):
        from thyroid_dl.runs.folder import compose_over, read_record

        record = read_record(run.parent, compose(command, own.within("trust"))["trust"])
        config = compose_over(command, own, [record])
    else:
        config = compose(command, own)
    if command == "compare":
        names = config["models"] if isinstance(config["models"], list) else [config["models"]]
        models = compose_models(names, overrides).items()
        config["models"] = {
            name: {k: v for k, v in one.items() if is_training_key(k)} for name, one in models
        }
    return [config]


def _refuse_slips(command: str, overrides: Overrides) -> None:
    """Keys that depend on what is not read yet, as on a search space's model, are left to the command."""
    others: Config = {}
    if file := _source(command, overrides):
        try:
            others = migrate_config(yaml.safe_load(file.read_bytes()))
        except Exception:  # The command says what is wrong with it.
            return
    if command == "compare":
        others |= {"trainer": chosen("train")["trainer"]}
        overrides = overrides.keep(lambda key: key.startswith("trainer.") or not is_training_key(key))
    if command == "sweep":
        command, others = "train", chosen("sweep") | others
        if "sweep" in overrides.keys:
            overrides = overrides.keep(
                lambda key: key.startswith("trainer.") or not ("." in key or is_group(key))
            )
    refuse_unknown_keys(command, overrides.combinations()[0], others)


def _source(command: str, overrides: Overrides) -> Path | None:
    """The stored config that a command starts from."""
    paths = overrides.literal
    if command in ("evaluate", "compare"):
        runs = paths.get("run") or paths.get("runs")
        return Path(runs[0] if isinstance(runs, list) else runs, "config.yaml") if runs else None
    if command not in ("train", "sweep"):
        return None
    if paths.get("resume"):
        return Path(paths["resume"], "base.yaml" if command == "sweep" else "config.yaml")
    if paths.get("config"):
        return Path(paths["config"])
    return Path(paths["init"], "config.yaml") if paths.get("init") else None
