"""Several data sets as one, listed in a YAML file."""

import inspect
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import yaml

from thyroid_dl.data import sources
from thyroid_dl.data.cases import Source
from thyroid_dl.data.options import OF_ALL_SETS, OF_ONE_SET, DataOptions, as_names
from thyroid_dl.errors import InputError, nearest
from thyroid_dl.io.files import read_text
from thyroid_dl.io.tables import path_beside

_EXAMPLE = "ddti: {data: ddti, root: path/to/ddti}"
_DEFAULTS = DataOptions()


@dataclass(frozen=True)
class Member:
    """One set of a mix. `keys` are the `DataOptions` that the file gives it."""

    name: str
    source: Source
    keys: dict[str, Any]
    weight: float | None

    def options(self, of_mix: DataOptions) -> DataOptions:
        """Its own keys over the mix's. A fraction of the mix is that fraction of what each set brings."""
        own = replace(replace(of_mix, labels=None), **self.keys)
        return replace(own, train_fraction=of_mix.train_fraction * self.keys.get("train_fraction", 1))


class Mix:
    """Data sets of any layouts, each with its own labels, subjects and splits. See docs/mix.md.

    Args:
        root: A YAML file that maps each set's name to its keys.
        only: The sets to use. By default all.
        without: Sets to leave out.

    Example:
        >>> data = DataModule(Mix("mix.yaml", without=["ddti"]))  # doctest: +SKIP
    """

    layout = f"a YAML file with an entry for each set, such as {_EXAMPLE}"

    def __init__(
        self,
        root: str | Path | None = None,
        only: Sequence[str] | None = None,
        without: Sequence[str] | None = None,
    ) -> None:
        if root is None or not Path(root).is_file():
            raise InputError(f"data.root is {root}, which is no file. It should be {self.layout}.")
        self.root = Path(root)
        entries = self._read_entries()
        chosen = list(entries) if only is None else as_names(only)
        dropped = as_names(without)
        for key, names in (("only", chosen), ("without", dropped)):
            if unknown := [name for name in names if name not in entries]:
                raise InputError(
                    f"data.{key}: {self.root} has no set {unknown[0]}. {nearest(unknown[0], entries)}"
                )
        self.members = []
        for name, entry in entries.items():
            if name in chosen and name not in dropped:
                try:
                    self.members.append(self._member(name, entry))
                except InputError as error:
                    raise self.error_in(name, error) from error
        if not self.members:
            raise InputError(f"data.only and data.without leave no set of {self.root}. Keep at least one.")

    def error_in(self, name: str, error: InputError) -> InputError:
        return InputError(f"{self.root}, set {name}: {error}")

    def refuse_ignored(self, options: DataOptions) -> None:
        """Keys that are given for the whole mix, and that no set would take."""
        for key in (field.name for field in fields(DataOptions)):
            value = getattr(options, key)
            if key in ("labels", "train_fraction") or value in (getattr(_DEFAULTS, key), []):
                continue
            if key in OF_ONE_SET:
                raise InputError(
                    f"data.{key} is about one data set. Write it under that set in {self.root}, as {key}: ..."
                )
            if all(key in member.keys for member in self.members):
                raise InputError(f"data.{key} would do nothing: each set in {self.root} has its own {key}.")
        if isinstance(options.labels, dict):
            raise InputError(
                f"Mask values are about one data set: write them under that set in {self.root}, as labels: "
                "{nodule: 1}. To choose among the labels of a mix, write data.labels=[nodule]."
            )

    def _read_entries(self) -> dict[str, Any]:
        text = read_text(self.root)
        try:
            entries = yaml.safe_load(text)
            if not isinstance(entries, dict) or not entries:
                raise InputError(f"{self.root} lists no sets. It should be {self.layout}.")
            # Loading keeps only the last of two equal keys, and reads the name 2024 as a number.
            top: Any = yaml.compose(text, yaml.SafeLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{self.root} is not valid YAML. Mend it: {error}") from error
        for node in (top, *(entry for _, entry in top.value if isinstance(entry, yaml.MappingNode))):
            keys = [str(key.value).casefold() for key, _ in node.value]
            if repeated := [key for key in keys if keys.count(key) > 1]:
                raise InputError(f"{self.root} has {repeated[0]} twice. Rename or delete one.")
        return {key.value: entry for (key, _), entry in zip(top.value, entries.values(), strict=False)}

    def _member(self, name: str, entry: Any) -> Member:
        if not re.fullmatch(r"\w[\w .+-]*", name):
            raise InputError("Its name becomes a folder's. Use letters, digits, _ and -.")
        if not isinstance(entry, dict) or "data" not in entry:
            raise InputError(f"It needs the key data, which names its layout, as in {_EXAMPLE}.")
        keys = {str(key).removeprefix("data."): value for key, value in entry.items()}
        layout, weight = _layout(str(keys.pop("data"))), keys.pop("weight", None)
        if weight is not None and (type(weight) not in (int, float) or not 0 < weight < math.inf):
            raise InputError(
                f"Its weight is {weight!r}. Write a number above 0, or use data.without=[{name}]."
            )
        of_layout = inspect.signature(layout).parameters
        of_options = {field.name for field in fields(DataOptions)}
        for key in keys:
            if key in OF_ALL_SETS:
                raise InputError(f"{key} holds for the whole mix. Give it as data.{key}= instead.")
            if key not in of_layout and key not in of_options:
                known = {"data", "weight", *of_layout, *of_options} - set(OF_ALL_SETS)
                raise InputError(f"There is no key {key}. {nearest(key, known)}")
        for key in ("root", "splits"):
            if keys.get(key) is not None:
                keys[key] = str(path_beside(self.root, str(Path(str(keys[key])).expanduser())))
        own_options = {key: value for key, value in keys.items() if key in of_options}
        try:
            DataOptions(**own_options)
            source = layout(**{key: value for key, value in keys.items() if key not in of_options})
        except (TypeError, ValueError) as error:
            raise InputError(f"A key's value is of the wrong kind ({error}). Mend it.") from error
        return Member(name, source, own_options, weight)


def _layout(name: str) -> type[Source]:
    exported = {own.lower(): own for own in dir(sources) if own != Mix.__name__ and own[0].isupper()}
    if name.lower() not in exported:
        raise InputError(f"There is no layout called {name}. {nearest(name, exported)}")
    return getattr(sources, exported[name.lower()])
