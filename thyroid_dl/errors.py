"""The one exception for problems that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the file, the cause and the fix; the command line shows no traceback."""


def bullet_list(items: Iterable[object]) -> str:
    return "".join(f"\n  - {item}" for item in items)


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid names most like `word`, or all of them when none is alike."""
    names = sorted(valid)
    if close := get_close_matches(word, names):
        return f"Did you mean {' or '.join(close)}?"
    return f"Choose from {', '.join(names)}."


def cause_of(error: Exception) -> str:
    """For a table of results. Only an `InputError` explains itself without its kind."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
