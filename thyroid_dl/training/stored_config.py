"""A training's config, which may start from another's: `config=`, `init=` and `resume=`."""

from collections.abc import Collection
from pathlib import Path

from thyroid_dl.config.composition import choices_in, compose
from thyroid_dl.config.groups import chosen
from thyroid_dl.config.instantiation import with_defaults
from thyroid_dl.config.keys import RECIPE_GROUPS, Config
from thyroid_dl.config.overrides import BUILTIN, Overrides, key_of
from thyroid_dl.errors import InputError
from thyroid_dl.runs.folder import CONFIG, RECORD, read_config, read_recipe, read_record
from thyroid_dl.runs.trust import refuse_foreign_code
from thyroid_dl.runs.unchanged import Recipe, require_same, splits_alike

# The folder of a run or a sweep, whose splits a training from its config keeps.
SPLITS_OF = "splits_of"


def as_stored(config: Config) -> Config:
    """A training's config as its folder keeps it: with every default, and without what only starts it."""
    kept = {key: value for key, value in config.items() if key not in ("launcher", "config")}
    return kept | {"resume": None, "model": with_defaults(config["model"], "model")}


def compose_training(overrides: Overrides) -> Config:
    if folder := overrides.literal.get("resume"):
        return _resumed(Path(folder), overrides)
    if file := overrides.literal.get("config"):
        return _trained_again(Path(file), overrides)
    if init := overrides.literal.get("init"):
        record = read_record(Path(init), is_trusted(overrides))
        stored: Config = record.config | {"seed": 0, "folds": None, "logger": None}
        if Path(init).parent == Path(BUILTIN):  # Its threshold was chosen for its own weights and data.
            stored["model"] = stored["model"] | {"min_confidence": None}
        return _over_stored(stored, overrides, record.path / CONFIG, record.recipe.images)
    return compose("train", overrides)


def _trained_again(file: Path, overrides: Overrides) -> Config:
    if choices := _recipe_choices(overrides):
        raise InputError(
            f"config= holds a whole recipe, which {choices[0]}= would replace. Give one of them."
        )
    # What leaves the machine is for this user to say, not for a file.
    stored = read_config(file, is_trusted(overrides)) | {"logger": None}
    # The file may have been copied out of its folder, to be edited.
    for folder in (file.parent, Path(str(stored.get("output") or file.parent))):
        if earlier := read_recipe(folder):
            config = _over_stored(stored, overrides, file, earlier.images)
            return config | {SPLITS_OF: str(folder)} if splits_alike(earlier, config) else config
    return _over_stored(stored, overrides, file)


def _resumed(folder: Path, overrides: Overrides) -> Config:
    if not (folder / CONFIG).is_file():
        raise InputError(f"resume: {folder} is not a run folder: it has no {CONFIG}. Start it with output=.")
    if (folder / RECORD).exists():
        read_record(folder, trust=True)  # Which refuses a newer format.
    stored = read_config(folder / CONFIG, is_trusted(overrides))
    if "fold" in stored:
        raise InputError(f"{folder} is one fold. Resume them all, with resume={folder.parents[1]}.")
    return retyped(stored, overrides, folder / CONFIG) | {"output": str(folder)}


def retyped(stored: Config, overrides: Overrides, file: Path) -> Config:
    """A config to go on with. Keys may be typed again, but only places and loggers may differ."""
    folder = file.parent
    if (output := overrides.literal.get("output")) and Path(output).resolve() != folder.resolve():
        raise InputError(f"resume= goes on in {folder} itself. Leave out output=.")
    if "root" in stored["data"] and (root := overrides.literal.get("data.root")):
        # They can only have moved, since their content is checked.
        stored = stored | {"data": stored["data"] | {"root": root}}
    config = _over_stored(stored, overrides, file)
    require_same(
        Recipe.of(as_stored(stored)),
        Recipe.of(as_stored(config)),
        f"resume= goes on with the settings that {folder} began with. Leave out the keys that change "
        "these, or start anew",
    )
    return config | {key: stored[key] for key in (SPLITS_OF, "unfinished") if stored.get(key)}


def _over_stored(stored: Config, overrides: Overrides, file: Path, images: Collection[str] = ()) -> Config:
    """The overrides on top of a stored config. Choosing a model or an experiment replaces its recipe."""
    kept: Config = {
        key: stored.get(key) for key in (*RECIPE_GROUPS, "data", "seed", "folds", "cpu_sized", "init")
    }
    if stored.get("logger"):
        kept["logger"] = stored["logger"]
    if choices := _recipe_choices(overrides):
        kept = {key: value for key, value in kept.items() if key not in RECIPE_GROUPS}
        recipe_data = chosen("train", choices_in(overrides.without("data")), overrides.config_dir)["data"]
        if _without_batch(recipe_data) == _without_batch(chosen("train")["data"]):
            kept["data"] = _without_batch(kept["data"])
        else:
            del kept["data"]  # The experiment names data of its own.
        if "experiment" in choices:
            del kept["cpu_sized"]
    if not is_trusted(overrides):
        replaced = [key.removesuffix("._target_") for key in (*overrides.keys, *overrides.objects)]
        refuse_foreign_code(
            {key: one for key, one in kept.items() if key not in replaced}, file, to_train=True
        )
    config = compose("train", overrides, kept, images)
    if not choices and config["cpu_sized"] != stored["cpu_sized"]:
        raise InputError(
            f"cpu_sized would have no effect: {file} has its sizes. Set those, or choose model=."
        )
    return config


def is_trusted(overrides: Overrides) -> bool:
    return compose("train", overrides.within("trust"))["trust"]


def _recipe_choices(overrides: Overrides) -> list[str]:
    keys = map(key_of, choices_in(overrides))
    return [key for key in keys if key in ("model", "experiment") or key.startswith("model/")]


def _without_batch(data: Config) -> Config:
    return {key: value for key, value in data.items() if key != "batch_size"}
