"""Train thyroid-dl and its peers for equal times, score each on every set, and write the benchmark's table.

    python benchmarks/against_peers.py mix.yaml

Each set with masks is trained on alone, and then all sets together. With the same --output it goes on:
finished trainings are kept. nnU-Net runs only with a GPU, unless --nnunet-epochs is given.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import thyroid_dl
from thyroid_dl.config.composition import compose
from thyroid_dl.config.instantiation import build_data
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.data import DataModule
from thyroid_dl.data.loading.targets import training_label_map
from thyroid_dl.data.loading.training_sets import set_fractions
from thyroid_dl.io.files import file_for_case, read_json, write_json
from thyroid_dl.io.images import write_image

HERE = Path(__file__).parent
HAS_GPU = torch.cuda.is_available()
HEADLINES = {"dice": "Dice", "box_sensitivity": "boxes found", "negatives_marked": "healthy frames marked"}


def timed(command: list, log: Path) -> dict:
    """Its peak memory and its time: on a CPU, what it would have taken with the cores to itself."""
    with log.open("w") as file:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[1]} failed. See {log}")
    busy = (usage.ru_utime + usage.ru_stime) / torch.get_num_threads()
    return {
        "seconds": time.perf_counter() - started if HAS_GPU else busy,
        "peak_gib": usage.ru_maxrss / 2**20,
    }


@dataclass(frozen=True)
class Contest:
    """Methods that train on the sets `trained_on`. A peer learns the one `label`."""

    mix: Path
    data: DataModule
    trained_on: list[str]
    label: str
    folder: Path

    def cases(self, split: str) -> list:
        """Of the training sets, or for test of all sets, where the label is known."""
        cases = [case for case in self.data.cases(split) if case.annotation(self.label)]
        return [case for case in cases if split == "test" or case.dataset in self.trained_on]

    def raw(self) -> Path:
        """The cases in nnU-Net's layout, which all peers read. A box counts as its ellipse."""
        raw, names = self.folder / "raw" / "Dataset001_Thyroid", {}
        if (raw / "dataset.json").exists():
            return raw
        for split in ("train", "val", "test"):
            names[split] = [f"{case.dataset}-{split}{index}" for index, case in enumerate(self.cases(split))]
            for name, example in zip(names[split], map(self.data.load, self.cases(split)), strict=True):
                images = raw / ("imagesTs" if split == "test" else "imagesTr")
                write_image(file_for_case(images, f"{name}_0000", ".png"), example.scan.pixels)
                if split != "test":
                    mask = np.uint8(training_label_map(example, [self.label]) == 1)
                    Image.fromarray(mask).save(file_for_case(raw / "labelsTr", name, ".png"))
        write_json(raw / "splits_final.json", [{split: names[split] for split in ("train", "val")}])
        sets = [one for one in self.data.training_sets() if one.cases[0].dataset in self.trained_on]
        fractions = set_fractions(sets, [len(one.cases) for one in sets])
        write_json(
            raw / "fractions.json",
            {one.cases[0].dataset: fraction for one, fraction in zip(sets, fractions, strict=True)},
        )
        about = {
            "channel_names": {"0": "US"},
            "labels": {"background": 0, self.label: 1},
            "file_ending": ".png",
        }
        write_json(raw / "dataset.json", about | {"numTraining": len(names["train"] + names["val"])})
        return raw

    def keys(self, sets: list[str]) -> list[str]:
        return ["data=mix", f"data.root={self.mix}", f"data.only=[{','.join(sets)}]"]

    def score(self, folder: Path, *method: str, sets: list[str] | None = None) -> dict:
        sets = sets or list(dict.fromkeys(case.dataset for case in self.cases("test")))
        shutil.rmtree(folder / "scores", ignore_errors=True)
        scores = thyroid_dl.evaluate(*method, *self.keys(sets), split="test", output=folder / "scores")
        return scores.metrics["sets"]

    def ours(self, folder: Path, seed: int, keys: list[str]) -> dict:
        is_joint = len(self.trained_on) > 1
        if not (folder / "facts.json").exists():
            shutil.rmtree(folder / "run", ignore_errors=True)
            command = [sys.executable, "-m", "thyroid_dl", "train", *self.keys(self.trained_on), *keys]
            write_json(
                folder / "facts.json",
                timed([*command, f"seed={seed}", f"output={folder}/run"], folder / "log.txt"),
            )
        scores = self.score(folder, f"run={folder}/run", sets=self.trained_on if is_joint else None)
        return read_json(folder / "facts.json") | {"sets": scores}

    def peer(self, folder: Path, seed: int, command: list) -> dict:
        facts = timed([*command[:2], self.raw(), folder, f"--seed={seed}", *command[2:]], folder / "log.txt")
        for index, case in enumerate(self.cases("test")):
            mask = folder / f"{case.dataset}-test{index}.png"
            mask.rename(file_for_case(folder / "masks", case.name, ".png"))
        scores = self.score(folder, f"predictions={folder}/masks", f"prediction_labels={{{self.label}:1}}")
        return facts | read_json(folder / "facts.json") | {"sets": scores}

    def row(self, method: str, seeds: int, train, arguments: list) -> dict:
        """Trains what has not been trained."""
        results = []
        for seed in range(seeds):
            folder = self.folder / method.strip("`").replace(" ", "-") / f"seed{seed}"
            if not (folder / "result.json").exists():
                print(f"{method} on {', '.join(self.trained_on)}, seed {seed}", flush=True)
                folder.mkdir(parents=True, exist_ok=True)
                write_json(folder / "result.json", train(folder, seed, arguments))
            results.append(read_json(folder / "result.json"))
        return results[0] | {"method": method, "trained_on": self.trained_on, "seeds": results}


def peers_python(options: argparse.Namespace) -> Path:
    environment = options.output / "peers"
    if options.peers_python is None and not (environment / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [environment / "bin/pip", "install", "-r", HERE / "peers/requirements.txt"], check=True
        )
        (environment / "installed").touch()
    return options.peers_python or environment / "bin/python"


def rows_of(contest: Contest, options: argparse.Namespace) -> list[dict]:
    model, keys = "thyroid_unet", [*([] if HAS_GPU else ["experiment=cpu"]), *options.key]
    if len(contest.trained_on) == 1:
        model = "nodule_unet" if contest.label == "nodule" else "unet2d"
        keys.append(f"data.labels=[{contest.label}]")  # A label that the set only lacks cannot be learnt.
    rows = [contest.row(f"`{model}`", options.seeds, contest.ours, [f"model={model}", *keys])]
    for network in options.peers:
        loop = [HERE / "peers/own_loop.py", f"--network={network}", f"--seconds={rows[0]['seconds']}"]
        name = {"smp": "smp ResNet-18 U-Net", "monai": "MONAI UNet"}[network]
        rows.append(contest.row(name, options.seeds, contest.peer, [peers_python(options), *loop]))
    if options.nnunet_epochs:
        nnunet = [
            HERE / "peers/nnunet.py",
            f"--epochs={options.nnunet_epochs}",
            f"--steps={options.nnunet_steps}",
        ]
        rows.append(contest.row("nnU-Net", options.seeds, contest.peer, [peers_python(options), *nnunet]))
    return rows


def headlines(result: dict) -> dict[tuple[str, str, str], dict]:
    """By set, label and metric."""
    found = {}
    for name, scores in result["sets"].items():
        for label, metrics in scores["labels"].items():
            metric = next(
                metric for metric in HEADLINES if (metrics.get(metric) or {}).get("mean") is not None
            )
            found[name, label, metric] = metrics[metric]
    return found


def cell(row: dict, column: tuple[str, str, str]) -> str:
    """The mean over the seeds, and with one seed its interval. In italics on a set that it never saw."""
    if column not in headlines(row):
        return ""
    scores = [headlines(seed)[column] for seed in row["seeds"]]
    text = f"{np.mean([one['mean'] for one in scores]):.3f}"
    if len(scores) > 1:
        text += f" ± {np.std([one['mean'] for one in scores], ddof=1):.3f}"
    elif scores[0]["ci95"]:
        text += " ({:.2f} to {:.2f})".format(*scores[0]["ci95"])
    return text if column[0] in row["trained_on"] else f"*{text}*"


def table(rows: list[dict]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in headlines(row)))
    titles = [f"{name}, {label}: {HEADLINES[metric]}" for name, label, metric in columns]
    lines = [["Method", "Trained on", "Minutes", "Peak GiB", *titles], ["---"] * (4 + len(columns))]
    for row in rows:
        about = (
            row["method"],
            ", ".join(row["trained_on"]),
            f"{row['seconds'] / 60:.1f}",
            f"{row['peak_gib']:.1f}",
        )
        lines.append([*about, *(cell(row, column) for column in columns)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mix", type=Path, help="the YAML file of data=mix")
    parser.add_argument("--output", type=Path, default=Path("outputs/benchmark"))
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs/benchmark.md")
    parser.add_argument("--train-on", nargs="+", help="some sets' names, or all, in place of every one")
    parser.add_argument("--seeds", type=int, default=3 if HAS_GPU else 1)
    parser.add_argument("--key", action="append", default=[], help="an override for thyroid-dl's training")
    parser.add_argument("--peers", nargs="*", choices=["smp", "monai"], default=["smp"])
    parser.add_argument("--nnunet-epochs", type=int, default=100 if HAS_GPU else 0)
    parser.add_argument("--nnunet-steps", type=int, default=250, help="in an epoch; 250 is its own")
    parser.add_argument("--peers-python", type=Path, help="of an environment with peers/requirements.txt")
    options = parser.parse_args()
    options.output, mix = options.output.absolute(), options.mix.absolute()
    data = build_data(compose("inspect", Overrides.parse(["data=mix", f"data.root={mix}"]))["data"])
    contests = {
        case.dataset: ([case.dataset], label)
        for case in data.cases("train")
        for label in data.labels.names
        if case.annotation(label) == "mask"
    }
    rows = []
    for name, (sets, label) in (contests | {"all": (data.set_names, "nodule")}).items():
        if name in (options.train_on or [name]):
            rows += rows_of(Contest(mix, data, sets, label, options.output / name), options)
    print(text := table(rows))
    mark = f"<!-- {'gpu' if HAS_GPU else 'cpu'} table -->"
    before, _, after = options.page.read_text(encoding="utf-8").split(mark)
    options.page.write_text(f"{before}{mark}\n{text}\n{mark}{after}", encoding="utf-8")


if __name__ == "__main__":
    main()
