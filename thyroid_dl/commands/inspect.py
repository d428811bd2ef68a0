"""`inspect`: describe a data set."""

import pandas as pd

from thyroid_dl.commands.config import compose
from thyroid_dl.commands.output import free_output, writing_to
from thyroid_dl.commands.overrides import Overrides
from thyroid_dl.commands.result import Result
from thyroid_dl.data.inspection import inspect_data
from thyroid_dl.io.files import write_json
from thyroid_dl.reports.inspection import summarise_inspection, write_inspection_report
from thyroid_dl.runs.build import build_data


def run(overrides: Overrides) -> Result:
    config = compose("inspect", overrides)
    output = free_output(config, "inspect")
    data = build_data(config["data"])
    inspection = inspect_data(data)
    with writing_to(output, config):
        write_json(output / "inspection.json", inspection)
        write_inspection_report(output / "report.html", inspection, data)
    table = pd.DataFrame() if inspection["split_problem"] else data.splits_table()
    return Result(
        output, f"{summarise_inspection(inspection)}\nReport: {output / 'report.html'}", inspection, table
    )
