"""Whether nodules that are inpainted into healthy glands help at another hospital, beside pasted ones.

A short `thyroid_unet` learns from TG3K and from the part of TN5000 that the generator saw. It is scored on
DDTI's test split.

Run: python benchmarks/inpainting.py DATA RUN OUTPUT, where DATA holds tg3k-256/, tn5000/ and ddti/, and RUN
is a diffusion model of TN5000. It goes on from what OUTPUT holds.
"""

import sys
from pathlib import Path

import numpy as np
import yaml

import thyroid_dl
from thyroid_dl.config.composition import compose
from thyroid_dl.config.instantiation import training_data
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.inference.generating.synthesis import QUALITY, Synthesis
from thyroid_dl.runs.folder import is_finished

ABLATIONS = ("inpainted", "pasted", "real")
SEEDS = range(3)
SEGMENTER = (
    "model=thyroid_unet",
    "experiment=cpu",
    "model.view.size=96",
    "model.view.scales=[1]",
    "model.mirror=false",
    "trainer.samples=1500",
    "trainer.limit_val_batches=4",
    "data.synthetic_share=0.33",
)


def pasting(run):
    """In place of `Generator.draw`: the training crop of the class whose outline is most alike."""
    model, data = run.model, training_data(run.config)
    patients, cases = model.patients, {case.name: case for case in data.cases("train")}
    outlines = patients.label_maps.reshape(len(patients.cases), -1).astype(np.float32)

    def draw(rngs, regions, classes, backgrounds):
        wanted = regions.reshape(len(regions), -1)
        overlap = wanted @ outlines.T
        dice = 2 * overlap / (wanted.sum(1)[:, None] + outlines.sum(1))
        crops = []
        for index in (dice * (classes[:, None] == patients.class_numbers)).argmax(1):
            items = list(model.conditioning.items(model.view, data, cases[patients.cases[index]]))
            crops.append(items[patients.frames[index]].pixels)
        return np.array(crops)

    return draw


def paint(ablation, run, backgrounds, folder):
    """Both ablations get the same outlines in the same places, and the same blending."""
    if ablation == "pasted":
        run.model.draw = pasting(run)
    keys = ("count=300", "skip_unusable=true", f"withhold_copies={ablation != 'pasted'}")
    config = compose("generate", Overrides((*keys, f"backgrounds={backgrounds}")))
    folder.mkdir(exist_ok=True)
    print(Synthesis.plan(run, config).write(folder).summary)


def write_mixes(root, fraction, output):
    healthy = {"tg3k": {"data": "tg3k", "root": str(root / "tg3k-256"), "absent": ["nodule"]}}
    nodules = {"tn5000": {"data": "tn5000", "root": str(root / "tn5000"), "train_fraction": fraction}}
    output.mkdir(parents=True, exist_ok=True)
    (output / "healthy.yaml").write_text(yaml.safe_dump(healthy))
    (output / "mix.yaml").write_text(yaml.safe_dump(healthy | nodules))


def main(root, generator, output):
    write_mixes(root.resolve(), thyroid_dl.load_run(generator).config["data"]["train_fraction"], output)
    data = ("data=mix", f"data.root={output / 'mix.yaml'}")
    for ablation in ABLATIONS:
        frames = output / ablation
        if ablation != "real" and not (frames / QUALITY).exists():
            paint(ablation, thyroid_dl.load_run(generator), output / "healthy.yaml", frames)
        mixture = () if ablation == "real" else (f"data.synthetic={frames}",)
        for seed in SEEDS:
            if not is_finished(run := output / f"{ablation}{seed}"):
                thyroid_dl.train(*SEGMENTER, *data, *mixture, seed=seed, output=run)
    runs = [str(output / f"{ablation}{seed}") for ablation in ABLATIONS for seed in SEEDS]
    ddti = ("data=ddti", f"data.root={root / 'ddti'}", "split=test")
    thyroid_dl.compare(*ddti, runs=runs, output=output / "comparison")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
