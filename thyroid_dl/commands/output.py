"""The folder that a command writes into."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

import yaml

from thyroid_dl.commands.config import Config
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import write_text

CONFIG = "config.yaml"


def free_output(config: Config, command: str) -> Path:
    """Where the command will write: `output`, or a new dated folder. Nothing is made yet."""
    if config["output"] is None:
        dated = Path("outputs", f"{command}-{datetime.now():%Y-%m-%d-%H%M%S}").absolute()
        names = (dated if number == 1 else Path(f"{dated}-{number}") for number in count(1))
        return next(path for path in names if not path.exists())
    output = Path(config["output"]).absolute()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise _taken(output)
    return output


@contextmanager
def writing_to(output: Path, config: Config, is_worth_keeping: Callable[[], bool] = bool) -> Iterator[None]:
    """Claim a free folder and put the config in it. If the block fails, it is left as it was found."""
    existed = output.exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        (output / CONFIG).touch(exist_ok=False)
    except FileExistsError:  # Another command got there since the folder was found free.
        raise _taken(output) from None
    try:
        write_config(output, config)
        yield
    except BaseException:
        if not is_worth_keeping():
            for path in output.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            if not existed:
                output.rmdir()
        raise


def write_config(folder: Path, config: Config) -> None:
    write_text(folder / CONFIG, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def _taken(output: Path) -> InputError:
    return InputError(
        f"{output} already exists and is not an empty folder. Choose another output=, or delete it."
    )
