"""Checks on a method's parameters, whose values come from the user's overrides."""

from collections.abc import Mapping
from typing import Literal, get_args, get_origin, get_type_hints

from thyroid_dl.errors import InputError, nearest


def check_settings(parameters: object, above: Mapping[str, float]) -> None:
    """Each `Literal` field of a dataclass holds one of its words, and each field of `above` exceeds it."""
    for name, kind in get_type_hints(type(parameters)).items():
        value = getattr(parameters, name)
        if get_origin(kind) is Literal and value not in get_args(kind):
            raise InputError(f"The parameter {name} cannot be {value}. {nearest(str(value), get_args(kind))}")
        if name in above and not value > above[name]:
            raise InputError(f"The parameter {name} is {value}. Choose a number above {above[name]}.")
