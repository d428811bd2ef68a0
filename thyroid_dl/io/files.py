"""Finding, naming and safely writing files."""

import itertools
import json
import math
import os
import re
import secrets
import stat
import tempfile
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from thyroid_dl.errors import InputError
from thyroid_dl.io.ledger import note_written

PARTIAL = ".partial-"

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_STRAY_BYTE = re.compile("[\ud800-\udfff]")  # How Python holds a byte that it could not decode.
_SUFFIX = re.compile(r"(\.(igs|seg|seq))?\.(nii\.gz|[A-Za-z][A-Za-z0-9]{1,4})$", re.IGNORECASE)


def list_files(folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files at any depth, sorted, without hidden files and what file managers leave behind.

    Links are followed, but each folder is listed once, under its own name if that is below `folder`.
    A subfolder that cannot be listed counts as a file, so that reading it names the cause.
    """
    found = []
    top = folder.resolve()
    seen = set(top.parents)  # A link to one of these would bring in the folder's neighbours.
    waiting = deque([folder])
    while waiting:
        here = waiting.popleft()
        if (real := here.resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(here.iterdir()):
            if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES:
                continue
            if is_locked_folder(path):
                found.append(path)
            elif not os.path.isdir(path):  # noqa: PTH112, as Path.is_dir raises for a link into a locked folder.
                if wanted(path):
                    found.append(path)
            elif path.is_symlink():
                waiting.append(path)
            else:
                waiting.appendleft(path)
    return sorted(found)


def is_locked_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK)  # noqa: PTH112


def require_file(path: Path) -> None:
    """Refuse what cannot be opened, before a library calls it damaged or waits for ever on a pipe."""
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode) and not is_locked_folder(path):
            raise InputError(f"{path} is a folder, pipe or device. Give a file.")
        path.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None


def readable(text: str) -> str:
    """Text that can be printed and saved. Bytes of a name that are not UTF-8 are read as Windows-1252."""
    return _STRAY_BYTE.sub(lambda match: bytes([ord(match[0]) % 256]).decode("cp1252", "replace"), text)


@contextmanager
def plain_path(path: Path) -> Iterator[Path]:
    """A path to the same file that ITK and OpenCV can take, which crash on one that is not UTF-8."""
    if readable(str(path)) == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "link")
        if readable(path.name) == path.name:
            link.symlink_to(path.absolute().parent)
            yield link / path.name
            return
        link = link.with_name(f"link{readable(path.name[-60:])}")
        link.symlink_to(path.absolute())
        if path.suffix.lower() in (".mhd", ".nhdr"):  # Their pixels are in a file beside them.
            for sibling in path.absolute().parent.iterdir():
                link.with_name(sibling.name).symlink_to(sibling)
        yield link


def normal_name(name: str) -> str:
    """One spelling for accents and separators, which macOS and Windows each store their own way."""
    return unicodedata.normalize("NFC", readable(name)).replace("\\", "/")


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
            return _numbered_repeats(names)
        names = longer


def _numbered_repeats(names: list[str]) -> list[str]:
    """Two files have one name where they differ only in how an accent is encoded."""
    taken, unique = set(names), {}
    for name in names:
        if name in unique:
            name = next(other for n in itertools.count(2) if (other := f"{name} ({n})") not in taken)
            taken.add(name)
        unique[name] = True
    return list(unique)


def file_for_case(folder: Path, case: str, suffix: str) -> Path:
    """Where a case's file goes, with its folders made."""
    path = folder / f"{case}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Unique among threads too, and short enough wherever the name itself is.
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(4)}-{path.name[-50:]}")
    try:
        yield partial
        partial.replace(path)
        note_written(path)
    finally:
        partial.unlink(missing_ok=True)
        if not path.exists():  # The folders that were made for it can then be taken back.
            note_written(path)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).") from error


def parse_xml(content: str | bytes, path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML: {error}. Mend or restore the file.") from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(readable(text), encoding="utf-8", newline="")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read. Mend or restore the file.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend or restore the file.") from error


def write_json(path: Path, content: Any) -> None:
    """Strict JSON, in which an undefined number is null."""
    text = json.dumps(without_nan(content), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    # A path that is not UTF-8 gets JSON's own escapes, so that it still leads to its file when read back.
    write_text(path, text.encode(errors="backslashreplace").decode())


def without_nan(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_nan(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content
