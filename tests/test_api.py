from pathlib import Path

import pandas as pd
import pytest
import torch
from support import disc_case, disc_folder, read_json
from torch import nn

import thyroid_dl


def own_network(outputs):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, outputs, 1))


def train(network):
    root = disc_folder("my scans, é", [f"P{person}/1" for person in range(8)])
    return thyroid_dl.train(
        "data=folder",
        "model.view.size=32",
        data={"root": root, "labels": {"nodule": 1}},
        model={"learning_rate": 0.05},
        trainer={"max_epochs": 30},
        network=network,
    )


@pytest.mark.parametrize("outputs", [1, 2], ids=["one_logit", "with_background"])
def test_the_users_own_network_trains_loads_and_predicts(cli, outputs):
    trained = train(own_network(outputs))
    assert trained.metrics == read_json(trained.output / "metrics.json")

    scores = thyroid_dl.evaluate(run=trained.output, network=own_network(outputs))
    assert isinstance(scores.table, pd.DataFrame) and scores.table["dice"].mean() > 0.85

    image, disc = disc_case(50)
    found = thyroid_dl.load_run(trained.output, network=own_network(outputs)).segment(image) == 1
    assert (found == disc).mean() > 0.97

    measured = thyroid_dl.predict(
        run=trained.output, input=Path("my scans, é/images"), network=own_network(outputs)
    )
    assert measured.table["case"].nunique() == 8
    cli("evaluate", f"run={trained.output}").fails("Sequential", "network=")
    with pytest.raises(thyroid_dl.InputError, match="do not fit"):
        thyroid_dl.load_run(trained.output, network=nn.Conv2d(1, 1, 1))


@pytest.mark.parametrize("network", [nn.Conv2d(1, 5, 1), nn.Conv2d(3, 1, 1)])
def test_a_network_of_the_wrong_shape_is_refused(cli, network):
    with pytest.raises(thyroid_dl.InputError, match=r"must map \(batch, 1, 32, 32\)"):
        train(network)
