"""Sending the config and curves to Weights & Biases. history.csv is written whatever the logger."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pytorch_lightning.loggers import WandbLogger

from thyroid_dl.runs.build import Config


@contextmanager
def experiment_logger(config: Config, folder: Path) -> Iterator[WandbLogger | Literal[False]]:
    options = config["logger"].get("wandb")
    if options is None:
        yield False
        return
    import wandb

    # System statistics would query a cloud metadata address.
    settings = wandb.Settings(x_disable_stats=True, x_disable_meta=True, console="off", silent=True)
    mode: Literal["online", "offline"] = "online" if options["online"] else "offline"
    run = wandb.init(
        project=options["project"], name=folder.name, dir=folder, config=config, mode=mode, settings=settings
    )
    try:
        yield WandbLogger(experiment=run)
    finally:
        run.finish()
        if mode == "offline":
            print(
                f"To upload the curves: wandb sync {shlex.quote(str(Path(run.dir).parent))}", file=sys.stderr
            )
