"""`compare`: fit what needs fitting, score every method on the same cases, and rank them."""

from pathlib import Path

from thyroid_dl.config.keys import is_training_key
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.experiments.comparison import compare
from thyroid_dl.experiments.methods import as_list
from thyroid_dl.inference.loading import compose_without_data
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import compose_over, read_record


def run(overrides: Overrides) -> Result:
    own = overrides.keep(lambda key: not is_training_key(key))
    config = compose_without_data("compare", own)
    runs = [read_record(Path(path), config["trust"]) for path in as_list(config["runs"])]
    if not config["unfinished"]:
        for record in runs:
            record.require_finished()
    return compare(compose_over("compare", own, runs), overrides, runs)
