"""`compare generator=`: each trained model again, with generated images mixed into its training."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from thyroid_dl.config.composition import compose
from thyroid_dl.config.keys import Config
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError
from thyroid_dl.experiments.methods import Method, on_shared_data
from thyroid_dl.inference.generating.synthesis import QUALITY, Synthesis
from thyroid_dl.inference.loading import open_run
from thyroid_dl.models.generation.generator import Generator
from thyroid_dl.runs.folder import read_record
from thyroid_dl.runs.output import write_config

SUFFIX = "+synthetic"
GENERATOR = "generator"

_SAMPLES = "synthetic"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyntheticAblation:
    """Its generator is a finished run, or a recipe to fit on the comparison's own training subjects."""

    generator: Method
    config: Config
    output: Path

    @classmethod
    def plan(
        cls, config: Config, overrides: Overrides, output: Path, models: Sequence[Method]
    ) -> "SyntheticAblation":
        name = config["generator"]
        if config["data"]["synthetic"]:
            raise InputError(
                "generator= makes the samples, and compares with and without. Leave out data.synthetic=."
            )
        if not (kinds := [model.kind for model in models if model.kind and model.needs_training]):
            raise InputError(
                "generator= needs a model to train with and without its samples. Add 'models=[unet2d]'."
            )
        if (folder := Path(name).expanduser()).is_dir() or "/" in name:
            generator = Method(name, run=read_record(folder.absolute(), config["trust"]))
        else:
            is_small = compose("train", overrides.keep(lambda key: key == "experiment"))["cpu_sized"]
            keys = overrides.keep(lambda key: key.partition(".")[0] == "logger")
            recipe = compose("train", keys.after(f"model={name}", f"cpu_sized={is_small}"))
            generator = Method(name, on_shared_data(recipe, config))
        kind = generator.kind
        if kind is None or not issubclass(kind, Generator):
            raise InputError(f"generator: {name} draws no images. Give diffusion, or a run folder of it.")
        if not (kinds[0].needs_classes or kind.takes_masks):
            raise InputError(
                f"generator: {name} draws no pairs. Give mask_gan or diffusion, or a run of one."
            )
        if config["backgrounds"] and not kind.inpaints:
            raise InputError(
                f"generator: {name} does not inpaint. Give diffusion, or leave out backgrounds=."
            )
        if generator.recipe:
            spec = _suited(generator.recipe["model"], kinds[0].needs_classes, bool(config["backgrounds"]))
            generator = replace(generator, recipe=generator.recipe | {"model": spec})
        return cls(generator, config, output)

    def with_synthetic(self, models: Sequence[Method]) -> list[Method]:
        mixed = []
        for model in (model for model in models if model.needs_training):
            assert model.recipe is not None
            data = model.recipe["data"] | {"synthetic": str(self._folder(_SAMPLES, model.without))}
            names = {"name": model.name + SUFFIX, "family": model.family and model.family + SUFFIX}
            mixed.append(replace(model, recipe=model.recipe | {"data": data}, **names))  # type: ignore[arg-type]
        return mixed

    def generate(self, data: DataModule, models: Sequence[Method]) -> None:
        """Once for each set that is left out. Samples that derive from it, val or test are refused."""
        for without in dict.fromkeys(model.without for model in models if model.needs_training):
            samples = self._folder(_SAMPLES, without)
            if not (samples / QUALITY).exists():
                self._write(samples, self._run(data, without))
            seen = data.with_mixture(str(samples), data.options.synthetic_share).inherited()
            if without and not data.only_set(without).is_external(seen):
                raise InputError(
                    f"The samples in {samples} derive from {without}, which leave_out holds back. Give a "
                    "generator and backgrounds that are without it, and another output=."
                )

    def _run(self, data: DataModule, without: str | None) -> Path:
        if self.generator.run:
            return self.generator.run.path
        run = self._folder(GENERATOR, without)
        log.info("Generator %s", self.generator.name)
        replace(self.generator, without=without).train(run, data)
        return run

    def _write(self, samples: Path, run: Path) -> None:
        config = self.config
        keys = [f"count={config['synthetic_count']}", f"seed={config['seed']}"]
        if config["backgrounds"]:
            keys += ["background_split=train", "skip_unusable=true"]
        generation = compose(
            "generate", Overrides(tuple(keys), {"run": str(run), "backgrounds": config["backgrounds"]})
        )
        synthesis = Synthesis.plan(open_run(run, config | {"trust": True}), generation)
        # The samples of an attempt that was cut short are generated again, under the same names.
        write_config(samples, generation)
        synthesis.write(samples)

    def _folder(self, name: str, without: str | None) -> Path:
        return self.output / (f"{name}-without-{without}" if without else name)


def _suited(spec: Config, for_classes: bool, inpaints: bool) -> Config:
    """A classifier needs classes, a segmenter whole frames, and inpainting needs crops."""
    if for_classes and spec.get("condition") == "mask":
        spec = spec | {"condition": "both"}
    if spec["view"].get("crop") == "auto" and (inpaints or (not for_classes and spec["condition"] != "mask")):
        return spec | {"view": spec["view"] | {"crop": inpaints}}
    return spec
