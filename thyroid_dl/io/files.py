"""Finding, naming and safely writing files."""

import json
import math
import os
import re
import secrets
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from thyroid_dl.errors import InputError

PARTIAL = ".partial-"

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_SUFFIX = re.compile(r"(\.(igs|seg|seq))?\.(nii\.gz|[A-Za-z][A-Za-z0-9]{1,4})$", re.IGNORECASE)


def list_files(folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files at any depth, sorted, without hidden files and what file managers leave behind."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES:
            continue
        if path.is_dir():
            found += list_files(path, wanted)
        elif wanted(path):
            found.append(path)
    return found


def normal_name(name: str) -> str:
    """One spelling for accents and separators, which macOS and Windows each store their own way."""
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def stem_below(path: Path, folder: Path) -> str:
    """`folder/a/1.2.png` is `a/1.2`."""
    return _SUFFIX.sub("", normal_name(path.relative_to(folder).as_posix()))


def case_names(paths: Sequence[Path], folder: Path) -> list[str]:
    """Each path below the folder, without its suffix unless two would then clash."""
    names = [stem_below(path, folder) for path in paths]
    while True:
        # Letter case does not tell files apart on every file system.
        uses = Counter(name.casefold() for name in names)
        longer = [
            normal_name(path.relative_to(folder).as_posix()) if uses[name.casefold()] > 1 else name
            for path, name in zip(paths, names, strict=True)
        ]
        if longer == names:
            return names
        names = longer


def file_for_case(folder: Path, case: str, suffix: str) -> Path:
    """Where a case's file goes, with its folders made."""
    path = folder / f"{case}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(4)}-{path.name}")  # Unique among threads too.
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend or restore the file.") from error


def write_json(path: Path, content: Any) -> None:
    """Strict JSON, in which an undefined number is null."""
    write_text(path, json.dumps(without_nan(content), indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def without_nan(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_nan(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content
