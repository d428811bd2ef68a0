"""A run's loggers. history.csv is written whatever the logger."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from logging import getLogger
from pathlib import Path
from typing import Any, Literal

from pytorch_lightning import loggers

from thyroid_dl.config.keys import Config
from thyroid_dl.errors import InputError
from thyroid_dl.runs.folder import LAST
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
        self.is_offline = not (online and _has_account())
        if online and self.is_offline:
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
        mode: Literal["online", "offline"] = "offline" if self.is_offline else "online"
        super().__init__(experiment=wandb.init(**where, mode=mode, settings=settings, reinit="create_new"))


@contextmanager
def started_loggers(config: Config, folder: Path, objects: Objects) -> Iterator[list[loggers.Logger]]:
    """A training that fails before its first checkpoint leaves none of their folders in its own."""
    before, built = set(folder.iterdir()), []
    try:
        with ExitStack() as closing:
            built = build_list(config["logger"], objects.get("logger"), "logger", save_dir=str(folder))
            for logger in built:
                if not isinstance(logger, loggers.Logger):
                    raise InputError(
                        f"logger: {type(logger).__name__} is no Lightning Logger. Name one that is."
                    )
                if isinstance(logger, WandbLogger):
                    closing.callback(logger.experiment.finish)
                logger.log_hyperparams(config)  # type: ignore[arg-type]
            yield built
    except Exception:
        if not (folder / LAST).exists():
            logs = [folder / "wandb", *(Path(one.log_dir) for one in built if getattr(one, "log_dir", None))]
            for path in set(folder.iterdir()) - before:
                if any(one.is_relative_to(path) for one in logs):
                    shutil.rmtree(path, ignore_errors=True)
        raise
    finally:
        for logger in built:
            if isinstance(logger, WandbLogger) and logger.is_offline and Path(logger.experiment.dir).exists():
                log.info(f"To upload the log: {sync_command([Path(logger.experiment.dir).parent])}")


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
