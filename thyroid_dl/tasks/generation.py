"""Generation: synthetic images, judged by their KID against real ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer, seed_everything

from thyroid_dl.config.instantiation import build_model, locate, without_starting_weights
from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.cases import Case
from thyroid_dl.data.classes import MOST_CLASSES
from thyroid_dl.data.conditioning import Conditioning, Item
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.generative.copies import COPY_SIMILARITY, CopyFinder, signature
from thyroid_dl.evaluation.generative.image_sets import FEWEST_FOR_KID
from thyroid_dl.evaluation.generative.patients import Patients
from thyroid_dl.evaluation.generative.reference import Measured, Reference
from thyroid_dl.inference.devices import pick_device
from thyroid_dl.io.files import atomic, without_nan, write_json
from thyroid_dl.io.images import write_image
from thyroid_dl.models.generation.generator import Generator
from thyroid_dl.models.generation.outlines import OutlinePrior, describe_outline
from thyroid_dl.parallel import map_in_order
from thyroid_dl.reports.formatting import counted
from thyroid_dl.reports.generation import describe_extractor, summarise_generator, write_generator_report
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import HISTORY, RunRecord
from thyroid_dl.tasks.task import Task, Tracker, require_marks, run_result

FEWEST_OF_A_CLASS = 20

_ROWS, _COLUMNS = 4, 6


class GenerationTask(Task):
    score_key = "kid"

    def labels(self, spec: Config, data: DataModule) -> Labels:
        return _conditioning(spec, data).labels(data.labels)

    def require_learnable(self, kind: Any, config: Config, data: DataModule) -> None:
        spec, root = config["model"], data.source.root
        if config["folds"] or data.options.synthetic:
            raise InputError("folds= and data.synthetic= are not for generators. Leave them out.")
        if spec["labels"] is not None:
            raise InputError("A generator draws all of the data's labels. Choose them with data.labels.")
        condition, conditioning = spec.get("condition"), _conditioning(spec, data)
        if condition in ("mask", "both") and not kind.takes_masks:
            raise InputError(
                f"model.condition is {condition}, but {spec['name']} takes no masks. "
                "Use model=diffusion or model=mask_gan."
            )
        if condition not in ("mask", "both") and kind.needs_masks:
            raise InputError(f"model.condition is {condition}. For {spec['name']}, use mask or both.")
        if conditioning.crops:
            for split in ("train", "val"):
                cases = data.required_cases(split)
                if not any(nodule.box for case in cases for nodule in data.nodules(case)):
                    raise InputError(
                        f"No {split} case in {root} has a nodule's mask or box to crop around. "
                        "Add some, or draw whole frames with model.view.crop=false."
                    )
        elif conditioning.masks:
            require_marks(data)
        if len(conditioning.classes) > MOST_CLASSES:
            raise InputError(f"data.classes names more than {MOST_CLASSES} classes. Group some of them.")
        counts = Counter(name for case in data.cases("train") for name in case.classes)
        if rare := [name for name in conditioning.classes if counts[name] < FEWEST_OF_A_CLASS]:
            raise InputError(
                f"The class {rare[0]} has {counted(counts[rare[0]], 'training case')} in {root}, and a "
                f"generator needs {FEWEST_OF_A_CLASS}, or it could only copy them. Add cases, group the "
                "classes with data.classes, or draw without them: "
                f"model.condition={'mask' if conditioning.masks else 'none'}."
            )

    def prepare(self, model: Generator, data: DataModule, config: Config, folder: Path | None) -> None:
        model.conditioning = conditioning = _conditioning(config["model"], data)
        model.to(pick_device(config["trainer"]["accelerator"]) if folder else "cpu")
        train, rows, outlines = Measured(model.features.describe), [], defaultdict(list)
        for case, item in _items(model, data, "train"):
            train.add(item.pixels)
            edges = signature(item.pixels).astype(np.float16)
            rows.append(
                (case.name, item.number, case.subject or case.name, edges, item.label_map, item.class_number)
            )
            if item.nodule and conditioning.masks:
                outlines[item.class_number].append(describe_outline(item.nodule))
        model.patients = Patients(*map(np.array, zip(*rows, strict=True)))
        model.class_counts = np.bincount(model.patients.class_numbers).tolist()
        model.outline_priors = [OutlinePrior.fit(outlines[number]) for number in sorted(outlines)]
        val = (item.pixels for _, item in _items(model, data, "val"))
        model.reference = Reference.of(
            train, val, CopyFinder(model.patients.signatures), model.features.describe
        )
        model.cpu()
        if folder:
            model.write_run_files(folder)

    def callbacks(self, folder: Path, tracker: Tracker) -> list[Callback]:
        return [SampleGrids(folder / "samples", tracker)]

    def score_val(self, record: RunRecord, model: Generator, data: DataModule, tracker: Tracker) -> Result:
        seed_everything(record.config["seed"], verbose=False)
        untrained: Any = build_model(without_starting_weights(record.config["model"]), record.labels)
        untrained.features = model.features
        untrained.read_run_files(record.path)
        real = model.reference.val_features, model.reference.train_features
        kid, train_kid = model.kids(FEWEST_FOR_KID, *real)
        untrained_kid, untrained_train_kid = untrained.to(model.device).eval().kids(FEWEST_FOR_KID, *real)
        scores = {
            "kid": kid,
            "untrained_kid": untrained_kid,
            "kid_against_train": train_kid,
            "untrained_kid_against_train": untrained_train_kid,
        }
        spec = record.config["model"]
        about = {"method": spec["name"], "split": "val", "pictures": len(model.reference.val_features)}
        metrics = without_nan(about | scores | {"feature_extractor": describe_extractor(spec["features"])})
        tracker.log_result(scores)
        write_generator_report(
            record.path / "report.html", metrics, sample_grid(model), record.path / HISTORY
        )
        write_json(record.path / "metrics.json", metrics)
        return run_result(record, summarise_generator(metrics), metrics)

    def require_scorable(self, name: str) -> None:
        raise InputError(
            f"{name} draws images and segments none. Use its run with `thyroid-dl generate`, or see whether "
            "its samples help with `thyroid-dl compare generator=RUN 'models=[unet2d]'`."
        )


def _conditioning(spec: Config, data: DataModule) -> Conditioning:
    return Conditioning.of(spec, locate(spec, "model").takes_masks, data)


def _items(model: Generator, data: DataModule, split: str) -> Iterator[tuple[Case, Item]]:
    """In a seeded order of cases, so that the first of them are a fair sample."""

    def prepare(case: Case) -> list[tuple[Case, Item]]:
        return [(case, item) for item in model.conditioning.items(model.view, data, case)]

    cases = data.cases(split)
    shuffled = [cases[index] for index in np.random.default_rng(0).permutation(len(cases))]
    for items in map_in_order(prepare, shuffled, "Measuring"):
        yield from items


class SampleGrids(Callback):
    """Writes a generator's fixed samples as one image after each validation."""

    def __init__(self, folder: Path, tracker: Tracker) -> None:
        self._folder = folder
        self._tracker = tracker

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        path = self._folder / f"epoch-{trainer.current_epoch + 1:04d}.png"
        with atomic(path) as file:
            write_image(file, sample_grid(pl_module))
        self._tracker.log_image("samples", path)


def sample_grid(model: Generator) -> np.ndarray:
    """A sample that nearly copies a training image is left black, since the grid may be shared."""
    assert model.patients
    finder = CopyFinder(model.patients.signatures)
    images = [sample.pixels for sample in model.fixed_samples(_ROWS * _COLUMNS)]
    shown = [np.zeros_like(one) if finder.nearest(one)[1] >= COPY_SIMILARITY else one for one in images]
    return np.block([shown[start : start + _COLUMNS] for start in range(0, len(shown), _COLUMNS)])
