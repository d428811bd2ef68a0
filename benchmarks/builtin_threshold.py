"""A nodule run's val scores at each threshold, on sets that it need not have been trained on.

Run: python benchmarks/builtin_threshold.py RUN mix.yaml SET... The training splits of those sets, which the
run must not have seen, are scored too: TG3K's val is two sweeps.
"""

import sys

import pandas as pd

from thyroid_dl.config.composition import compose
from thyroid_dl.config.instantiation import build_data
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.evaluation.validation import CONFIDENCES, ValidationScore
from thyroid_dl.inference.loading import open_model


def main(run, mix, *unseen):
    data = build_data(compose("inspect", Overrides.parse(["data=mix", f"data.root={mix}"]))["data"])
    model = open_model(compose("predict", Overrides.parse([f"run={run}"])), None).segmenter
    score = ValidationScore(model.labels, {"nodule": "nodule"}, data.set_names, CONFIDENCES)
    cases = [*data.cases("val"), *(case for case in data.cases("train") if case.dataset in unseen)]
    for example in map(data.load, cases):
        score.update(example, model.segment(example.scan))
    totals, counts = score.sums[:, 0].unbind(-1)
    table = {
        (name, kind): (totals / counts)[row, :, column].numpy()
        for row, name in enumerate(data.set_names)
        for column, kind in enumerate(("Dice", "found", "unmarked"))
    }
    print(pd.DataFrame(table, CONFIDENCES).dropna(axis=1).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
