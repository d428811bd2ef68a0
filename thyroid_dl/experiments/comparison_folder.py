"""A comparison's folder, which the same command goes on with as long as its finished scores still hold."""

import hashlib
import logging
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from thyroid_dl.config.keys import Config, is_below, leaves
from thyroid_dl.errors import InputError, bullet_list
from thyroid_dl.experiments.methods import RUN, Method
from thyroid_dl.experiments.synthetic_ablation import GENERATOR
from thyroid_dl.io.files import read_json, write_json
from thyroid_dl.runs.folder import RECORD, is_finished, read_record
from thyroid_dl.runs.migrations import migrate_config
from thyroid_dl.runs.output import free_output, write_config
from thyroid_dl.runs.unchanged import Recipe, differences
from thyroid_dl.tasks.task import Evaluator

_SETTINGS = "bench.json"
_METHOD = "method.json"
_SCORING_KEYS = ("seed", "tolerance_mm", "tolerance_px", "partition_metrics")

log = logging.getLogger(__name__)


def comparison_output(config: Config) -> Path:
    is_continued = config["output"] is not None and Path(config["output"], _SETTINGS).is_file()
    return Path(config["output"]) if is_continued else free_output(config, "compare")


def claim(
    output: Path, config: Config, evaluator: Evaluator, methods: Sequence[Method], generator: Method | None
) -> None:
    """Start a comparison, or go on with one, as long as no finished score in it would be lost or outdated."""
    split = ", ".join(dict.fromkeys(one.split for one in evaluator.sets))
    now = {"split": split, "data": _data_digest(evaluator)} | {key: config[key] for key in _SCORING_KEYS}
    if config["corrections"]:  # Folders of 0.3.0 have no such key.
        now["corrections"] = config["corrections"]
    if generator:
        now |= {"generator": generator.identity(), "synthetic_count": config["synthetic_count"]}
        if config["backgrounds"]:
            now["backgrounds"] = config["backgrounds"]
    names = [method.folder.as_posix() for method in methods]
    if (output / _SETTINGS).exists():
        stored = read_json(output / _SETTINGS)
        before = stored["settings"]
        changes = []
        if generator and "generator" in before:
            changes += _changes(before["generator"], generator, output / GENERATOR)
            now["generator"] = before["generator"]
        changes += differences(Recipe(before), Recipe(now))
        finished = [name for name in stored["methods"] if is_finished(output / name)]
        changes += [f"{name} is left out" for name in finished if name not in names]
        for method in methods:
            if is_finished(folder := output / method.folder) and (folder / _METHOD).exists():
                changes += [f"{method.name}: {change}" for change in _method_changes(folder, method)]
        if changes:
            raise InputError(
                f"{output} holds another comparison. Choose another output=:{bullet_list(changes)}"
            )
    write_json(output / _SETTINGS, {"settings": now, "methods": names})
    write_config(output, config)


def start_attempt(folder: Path, method: Method) -> None:
    """What a failed attempt at another recipe has trained is set aside, since it may be worth hours."""
    if (folder / RUN).exists():
        if (folder / _METHOD).exists() and not _method_changes(folder, method):
            return
        names = (folder / f"{RUN}-earlier-{number}" for number in count(1))
        (folder / RUN).rename(next(name for name in names if not name.exists()))
    write_json(folder / _METHOD, method.identity())


def _method_changes(folder: Path, method: Method) -> list[str]:
    return _changes(read_json(folder / _METHOD), method, folder / RUN)


def _changes(stored: Config, method: Method, run: Path) -> list[str]:
    """From a stored identity. `run` is where the method is trained, if it is."""
    migrated, now = migrate_config(stored), leaves(method.identity())
    if "trainer" not in stored:  # The migration moves a model's loss and optimiser out of it.
        migrated = {key: migrated[key] for key in stored}
    before = leaves(migrated)
    changes = differences(Recipe(before), Recipe(now))
    if method.recipe is None or "trainer" not in stored or "optimizer" in stored:
        return changes
    # A training of 0.3.0 or earlier had that release's defaults, so only what is asked for must agree.
    asked = ["model._target_", *(key.removeprefix("data.") for key in method.typed)]
    defaults = [key for key in before | now if not is_below(key, *asked)]
    refused = differences(Recipe(before), Recipe(now), ignoring=defaults)
    if method.needs_training and (run / RECORD).exists():
        if read_record(run, trust=True).config["cpu_sized"] != method.recipe["cpu_sized"]:
            refused.append("experiment= gave it another size")
        elif changes and not refused:
            log.warning("%s keeps the recipe of an earlier release:%s", method.name, bullet_list(changes))
    return refused


def _data_digest(evaluator: Evaluator) -> str:
    data = evaluator.data
    digest = hashlib.sha256(f"Labels(values={dict(data.labels.values)!r})".encode())
    contents = {case.name: one.content(case) for one in data.sets if one.target for case in one.listed_cases}
    for one in evaluator.sets:
        for case in one.cases if one.split == "all" else one.data.split_cases:
            if contents:  # It has the classes, and is known without reading the case again.
                digest.update(repr((case.name, case.split, contents[case.name])).encode())
                continue
            facts, example = data.facts[case.name], data.load(case)
            digest.update(
                repr(
                    (case.name, case.subject, case.split, facts.spacing_mm, facts.fingerprint.digest)
                ).encode()
            )
            digest.update(example.label_map.tobytes())
            # These add nothing for a case that is all masks, so the digests of earlier folders still hold.
            if (annotations := list(map(case.annotation, data.labels.names))) != ["mask"] * len(data.labels):
                digest.update(repr((annotations, case.boxes)).encode())
            if example.unknown is not None:
                digest.update(example.unknown.tobytes())
    return digest.hexdigest()
