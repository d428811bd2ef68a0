"""Reading what earlier formats stored as today's: configs, records, settings and checkpoints."""

import copy
from pathlib import Path
from typing import Any

from thyroid_dl.config.keys import Config, flatten
from thyroid_dl.errors import InputError

_PUBLIC_PACKAGES = {
    "thyroid_dl.models.": "thyroid_dl.models",
    "thyroid_dl.networks.": "thyroid_dl.models.networks",
    "thyroid_dl.classical.": "thyroid_dl.classical",
    "thyroid_dl.data.sources.": "thyroid_dl.data.sources",
    "thyroid_dl.data.": "thyroid_dl.data.transforms",
}
_RENAMED_CLASSES = {
    "ResizingSegmenter": "UNet2D",
    "SlidingWindowSegmenter": "UNet3D",
    "PictureGenerator": "ImageGenerator",
    "PictureDiscriminator": "ImageDiscriminator",
    "Augmentation": "Pipeline",
}
_MOVED = {
    "model.weight_decay": ["optimizer.weight_decay"],
    "model.adam_beta2": ["optimizer.betas"],
    "model.betas": ["optimizer.betas"],
    "model.warmup_share": ["scheduler.warmup_fraction"],
    "model.cosine_decay": ["scheduler.final_fraction"],
    "model.dice_weight": ["loss.dice_weight"],
    "trainer.patience": ["callbacks.early_stopping.patience"],
}
_MOVED_INTO_STEPS = {
    "augment.mirror": ["augment.flip.p"],
    **{
        f"augment.{key}": [f"augment.affine.{key}"]
        for key in ("rotation_degrees", "zoom", "stretch", "shift")
    },
    "augment.warp": ["augment.warp.distort_limit"],
    "augment.gamma": ["augment.gamma.strength"],
    "augment.gain": ["augment.gain.strength"],
    "augment.texture": ["augment.sharpness.p", "augment.speckle.p"],
}
_CONVERTED = {
    "model.adam_beta2": lambda beta2: [0.9, beta2],
    "model.cosine_decay": lambda decays: 0.0 if decays else 1.0,
    "augment.mirror": lambda flips: 0.5 if flips else 0.0,
}
# Formats 1 and 2 stored these, and either derived other keys from them or ignored them.
_DROPPED = ("model.training.", "data.on_device", "trainer.callbacks", "trainer.logger", "trainer.plugins")
_TRANSFORMS = "thyroid_dl.data.transforms"
_STEPS: Config = {
    "flip": {"_target_": "albumentations.HorizontalFlip"},
    "affine": {"_target_": f"{_TRANSFORMS}.SymmetricAffine", "p": 0.9},
    "warp": {"_target_": "albumentations.GridDistortion", "num_steps": 4, "p": 0.3},
    "gamma": {"_target_": f"{_TRANSFORMS}.SymmetricGamma", "p": 0.5},
    "gain": {"_target_": f"{_TRANSFORMS}.GainField", "p": 0.5},
    "sharpness": {
        "_target_": "albumentations.OneOf",
        "transforms": [
            {"_target_": "albumentations.GaussianBlur", "sigma_limit": [0.4, 1.0]},
            {"_target_": "albumentations.Sharpen", "method": "gaussian"},
        ],
    },
    "speckle": {
        "_target_": "albumentations.MultiplicativeNoise",
        "multiplier": [0.8, 1.2],
        "elementwise": True,
    },
}
_EARLY_STOPPING = {
    "_target_": "pytorch_lightning.callbacks.EarlyStopping",
    "monitor": "train_loss",
    "mode": "min",
    "check_on_train_epoch_end": True,
}
_LATER_DATA_KEYS = {"absent": None, "patient_ids": True, "target": None, "classes": None}
_LATER_SOURCE_KEYS = {
    "Folder": dict.fromkeys(("unannotated", "images", "masks")),
    "Manifest": {"unannotated": None},
}
_GROUPS = ("loss", "optimizer", "scheduler", "callbacks")


def migrate_config(config: Config) -> Config:
    """A training's config, or the part of it that `compare` stores."""
    if "optimizer" in config:
        return config
    if "logger" in config and "folds" not in config:
        config = _with_keys_of_format_2(config)
    migrated = _nested(_moved(_leaves(config), _has_steps(config.get("augment", {}).get("_target_"))))
    return _completed(migrated) if "trainer" in config else migrated


def refuse_newer_format(found: int, newest: int, path: Path) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, but this release reads up to version {newest}. "
            "Upgrade thyroid-dl."
        )


def migrate_model(spec: Config) -> Config:
    """The model's spec alone, as an exported file of format 1 holds it."""
    return _nested(_moved(_leaves({"model": spec}), has_steps=False))["model"]


def migrate_record(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no ensembles, and does not list the settings or the cases that a run began with."""
    if content["format_version"] == 1:
        return content | {"members": [], "settings": None, "cases": None}
    if content["format_version"] == 2 and content["settings"]:
        return content | {"settings": migrate_settings(content["settings"])}
    return content


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """All of a training's settings by dotted key, as a record or a study holds them."""
    if "trainer.samples" in settings or "model._target_" not in settings:
        return settings
    from thyroid_dl.config.instantiation import with_defaults  # Keys are checked before torch is imported.

    has_steps = _has_steps(settings.get("augment._target_"))
    config = _completed(_nested(_moved(settings, has_steps)))
    for name, part in config["model"].items():
        # Parameter classes have gained fields, whose defaults do what was done without them.
        if isinstance(part, dict) and "_target_" in part and _is_own(part):
            config["model"][name] = with_defaults(part, f"model.{name}")
    migrated = _leaves(config)
    labels = migrated.pop("data.labels", None)
    return migrated | (
        dict(flatten(labels, "data.labels.")) if isinstance(labels, dict) else {"data.labels": labels}
    )


def migrate_values(values: dict[str, Any], config: Config) -> dict[str, Any]:
    """Some dotted keys of a sweep whose migrated config this is: a trial's values, or its space's."""
    has_steps = (config["augment"] or {}).get("_target_") == f"{_TRANSFORMS}.Pipeline"
    moved = _moved(values, has_steps)
    # The patience also said whether there was a callback at all.
    if "trainer.patience" in values and values["trainer.patience"] is None:
        return moved | {"callbacks": None}
    if "trainer.patience" in values and not config["callbacks"]:
        return dict(flatten(_EARLY_STOPPING, "callbacks.early_stopping.")) | moved
    return moved


def migrate_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 kept the averaged weights in the model, beside those that were being trained."""
    state = checkpoint["state_dict"]
    if averaged := {name: value for name, value in state.items() if name.startswith("averaged.")}:
        current = {name: value for name, value in state.items() if name not in averaged}
        network = "generator" if any(name.startswith("generator.") for name in state) else "network"
        renamed = {name.replace("averaged", network, 1): value for name, value in averaged.items()}
        steps = {"n_averaged": next(iter(averaged.values())).new_ones(()).long()}
        checkpoint |= {
            "state_dict": current | renamed,
            "current_model_state": current,
            "averaging_state": steps,
        }
    if "RunKeeper" in (callbacks := checkpoint.get("callbacks", {})):
        callbacks["RunCheckpoint"] = callbacks.pop("RunKeeper")
        checkpoint["DataModule"] = {"next_epoch": checkpoint["epoch"] + 1}
    return checkpoint


def _with_keys_of_format_2(config: Config) -> Config:
    later_data = {"train_fraction": 1.0, "synthetic": None, "synthetic_share": 0.5}
    wandb = config["logger"].get("wandb")
    return config | {
        "init": None,
        "folds": None,
        "data": later_data | config["data"],
        "trainer": config["trainer"] | {"compile": None},
        "logger": {"wandb": wandb and wandb | {"group": None, "scans": False}},
    }


def _has_steps(augment_target: Any) -> bool:
    return _public_name(augment_target) == f"{_TRANSFORMS}.Pipeline"


def _moved(values: dict[str, Any], has_steps: bool) -> dict[str, Any]:
    places = _MOVED | (_MOVED_INTO_STEPS if has_steps else {})
    moved: dict[str, Any] = {}
    for key, value in values.items():
        if key.endswith("_target_"):
            value = _public_name(value)
        elif key in places and (convert := _CONVERTED.get(key)):
            value = [convert(one) for one in value] if isinstance(value, list) else convert(value)
        is_off = key in ("trainer.patience", "logger.wandb") and value is None
        if not key.startswith(_DROPPED) and not is_off:
            moved |= dict.fromkeys(places.get(key, [key]), value)
    return moved


def _completed(config: Config) -> Config:
    """With the classes of the parts that were fixed in code."""
    parts: Config = dict.fromkeys(_GROUPS)
    if "discriminator" in config["model"]:
        parts["optimizer"] = {"_target_": "torch.optim.Adam"} | config["optimizer"]
        condition = "mask" if "pixel_weight" in config["model"] else "none"
        parts["model"] = config["model"] | {"condition": condition}
    elif "network" in config["model"] or "learning_rate" in config["model"]:
        defaults = {
            "loss": {
                "_target_": "thyroid_dl.models.DiceCrossEntropy",
                "dice_weight": 0.0,
                "dice_on_absent": True,
            },
            "optimizer": {"_target_": "torch.optim.AdamW", "betas": [0.9, 0.999], "weight_decay": 0.0},
            "scheduler": {
                "_target_": "thyroid_dl.models.WarmupCosine",
                "warmup_fraction": 0.0,
                "final_fraction": 1.0,
            },
        }
        parts |= {group: spec | config.get(group, {}) for group, spec in defaults.items()}
    if stopping := config.get("callbacks", {}).get("early_stopping"):
        parts["callbacks"] = {"early_stopping": _EARLY_STOPPING | stopping}
    augment = config["augment"]
    if _has_steps(augment["_target_"]):
        steps = {
            name: copy.deepcopy(step) | augment[name] for name, step in _STEPS.items() if name in augment
        }
        augment = {"_target_": augment["_target_"]} | steps
    if wandb := config.get("logger", {}).get("wandb"):
        parts["logger"] = {"wandb": {"_target_": "thyroid_dl.training.WandbLogger"} | wandb}
    elif "output" in config:
        parts["logger"] = {}
    if "data" in config:
        own_keys = _LATER_SOURCE_KEYS.get(config["data"]["_target_"].rpartition(".")[2], {})
        parts["data"] = _LATER_DATA_KEYS | own_keys | config["data"]
    return config | parts | {"augment": augment, "trainer": {"samples": None} | config["trainer"]}


def _is_own(spec: Config) -> bool:
    """Whether it names only the package's public classes, which are safe to import."""
    targets = [str(value) for key, value in flatten(spec) if key.endswith("_target_")]
    return all(target.rpartition(".")[0] in _PUBLIC_PACKAGES.values() for target in targets)


def _public_name(target: Any) -> Any:
    """Formats 1 and 2 name classes by their modules."""
    module, _, name = str(target).rpartition(".")
    if module in _PUBLIC_PACKAGES.values() or not name[:1].isupper():
        return target
    for prefix, package in _PUBLIC_PACKAGES.items():
        if module.startswith(prefix):
            return f"{package}.{_RENAMED_CLASSES.get(name, name)}"
    return target


def _leaves(config: Config) -> dict[str, Any]:
    """A sweep's range is one value, and so are the user's label names, which may hold dots."""
    leaves = {}
    for key, value in flatten(config):
        is_leaf = not isinstance(value, dict) or not value or key == "data.labels" or "low" in value
        if is_leaf and key.rpartition(".")[0] not in leaves and not key.startswith("data.labels."):
            leaves[key] = value
    return leaves


def _nested(values: dict[str, Any]) -> Config:
    config: Config = {}
    for key, value in values.items():
        *parents, name = key.split(".", 2) if key.startswith("data.labels.") else key.split(".")
        node = config
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return config
