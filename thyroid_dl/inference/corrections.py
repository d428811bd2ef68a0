"""The check of `corrections=`, the number of times that a simulated user corrects an interactive method."""

from collections.abc import Sequence

from thyroid_dl.config.instantiation import locate
from thyroid_dl.config.keys import Config
from thyroid_dl.errors import InputError

MOST_CORRECTIONS = 50


def check_corrections(corrections: int, models: Sequence[Config]) -> None:
    """`models` are the configs of those to be scored."""
    if not isinstance(corrections, int) or not 0 <= corrections <= MOST_CORRECTIONS:
        raise InputError(f"corrections is {corrections}. Use a whole number from 0 to {MOST_CORRECTIONS}.")
    kinds = (spec.get("prompt_kind", getattr(locate(spec, "model"), "prompt_kind", None)) for spec in models)
    if corrections and not any(kinds):
        raise InputError("corrections= needs a method that takes prompts, such as grabcut. Leave it out.")
