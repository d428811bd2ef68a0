"""A run's loggers. history.csv is written whatever the logger."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from logging import getLogger
from pathlib import Path
from typing import Any, Literal

from pytorch_lightning import loggers

from thyroid_dl.config.keys import Config
from thyroid_dl.errors import InputError
from thyroid_dl.training.parts import Objects, build_list

log = getLogger(__name__)


class WandbLogger(loggers.WandbLogger):
    """Lightning's, but offline unless asked, and it never prompts.

    Args:
        scans: Log the scans under the overlays' outlines, and the cases' names, which may be patients'.

    Example:
        >>> Trainer(logger=WandbLogger("logs", project="thyroid"))
    """

    def __init__(
        self, save_dir: str, project: str, group: str | None = None, online: bool = False, scans: bool = False
    ) -> None:
        import wandb

        self.scans = scans
        self._mode: Literal["online", "offline"] = "online" if online and _has_account() else "offline"
        if online and self._mode == "offline":
            log.warning("There is no wandb account here, so the log stays offline. See `wandb login`.")
        # System statistics would query a cloud metadata address.
        settings = wandb.Settings(
            x_disable_stats=True, x_disable_meta=True, disable_git=True, console="off", silent=True
        )
        where: dict[str, Any] = {
            "project": project,
            "group": group,
            "name": Path(save_dir).name,
            "dir": save_dir,
        }
        super().__init__(
            experiment=wandb.init(**where, mode=self._mode, settings=settings, reinit="create_new")
        )

    def close(self) -> None:
        self.experiment.finish()
        if self._mode == "offline":
            log.info(f"To upload the log: {sync_command([Path(self.experiment.dir).parent])}")


@contextmanager
def started_loggers(config: Config, folder: Path, objects: Objects) -> Iterator[list[loggers.Logger]]:
    built = build_list(config["logger"], objects.get("logger"), "logger", save_dir=str(folder))
    try:
        for logger in built:
            if not isinstance(logger, loggers.Logger):
                raise InputError(f"logger: {type(logger).__name__} is no Lightning Logger. Name one that is.")
            logger.log_hyperparams(config)  # type: ignore[arg-type]
        yield built
    finally:
        for logger in built:
            if isinstance(logger, WandbLogger):
                logger.close()


def sync_command(logs: list[Path]) -> str:
    return shlex.join(["wandb", "sync", *map(str, logs)])


def in_group(config: Config, name: str) -> Config:
    """The config, with its wandb runs grouped under this name unless the user named a group."""
    if (options := (config["logger"] or {}).get("wandb")) is None or options.get("group"):
        return config
    return config | {"logger": config["logger"] | {"wandb": options | {"group": name}}}


def _has_account() -> bool:
    """Without one, wandb would prompt."""
    from requests.utils import get_netrc_auth

    host = os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")
    keys = ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE")
    return any(map(os.environ.get, keys)) or get_netrc_auth(host) is not None
