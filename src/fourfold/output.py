"""Writes files whole or not at all, never over an input, and only over a file of the same kind."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from fourfold.errors import InputError, joined

AnyPath = str | os.PathLike[str]

# These may lead to an ordinary file, which the shell holds open.
_OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


class FileKind(NamedTuple):
    """What an output is. Files of one kind may take each other's place."""

    noun: str  # a workbook has it among its properties
    suffixes: str
    start: bytes  # a pattern of how such a file starts


PAGE_FILE = FileKind("a page", ".html .htm", rb"(?i)\s*<(!doctype )?html")
SUMMARY_FILE = FileKind("a saved summary", ".ffs", rb"\x89FFS")
CHART_FILE = FileKind("a chart", ".png .svg .pdf", rb"(?s)\x89PNG|%PDF|(<\?xml.*)?<svg")
WRONG_ROWS_FILE = FileKind("a list of wrong rows", ".csv .tsv .xlsx", rb"file[,\t]row[,\t]true[,\t]")
SAMPLE_FILE = FileKind("a sample to label", ".csv .tsv .parquet .xlsx", rb"(?!)")
RESULT_FILE = FileKind(
    "a result",
    ".txt .md .json .csv .tsv .xlsx",
    rb'\{\s*"schema": \d'
    rb"|(.*[,\t])?(metric.value.(low.high|rest)|metric.(class.)?rows|met.closest_threshold)[,\t]"
    rb"|(### )?((Binary|Multi-class|Multi-label|Per-query)\s(evaluation|comparison)|Leaderboard\sof|Threshold\sfor"
    rb"|Weak\sslices|Slices\swhere|Size\sof\sthe\stest)\s"
    rb"|We .*using fourfold|[-+]?(\d[-+.\de]*|inf)\n\Z",  # the methods, or a threshold alone
)
# A few words that keep an output's place
_STUB = rb"[\w .]{,40}\s*\Z"
# Whoever names an output so expects that format.
_FORMATS = """.html .htm .ffs .png .svg .pdf .md .json .csv .tsv .xlsx .parquet .feather .arrow .jsonl .ndjson
.xls .xlsm .ods .docx .tex .xml .yaml .yml .db .duckdb .sqlite .gz .zip"""


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a draft beside `path`, with the same suffix, which takes its place if the block succeeds."""
    target = _checked(path)
    try:
        if _is_stream(target) or str(target).startswith(_OPEN_FILES):
            yield target
            return
        target = Path(os.path.realpath(target))
        draft = target.with_name(f".fourfold-{os.urandom(6).hex()}{Path(path).suffix[:16]}")
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        except InputError as error:
            # Whatever wrote the draft knows it only by its hidden name.
            raise InputError(str(error).replace(str(draft), os.fspath(path))) from error.__cause__
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {cause_of(error)}") from error


def cause_of(error: OSError) -> str:
    """Windows denies access to a file that Excel or DuckDB has open, and replaces none that is open at all."""
    may_be_open = os.name == "nt" and isinstance(error, PermissionError)
    return f"{error.strerror or error}." + " Close any program that has it open." * may_be_open


def write_whole(path: AnyPath, content: str | bytes) -> None:
    """Text is written as UTF-8."""
    # A draft is new, so appending matters only to a stream, which must keep what it has.
    with replacing(path) as draft, draft.open("ab") as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def suffix_of(path: AnyPath) -> str:
    return Path(path).suffix.lower()


def check_outputs(outputs: Iterable[tuple[AnyPath, FileKind]], inputs: Iterable[AnyPath] = ()) -> None:
    """Refuse, before any work, an output that cannot be written, would destroy something, or belies its name.

    `inputs` are files, not patterns; "-" is standard input.
    """
    taken = {identity(0 if path == "-" else path): "an input" for path in inputs}
    for path, kind in outputs:
        target, name, own = _checked(path), os.fspath(path), kind.suffixes.split()
        if _is_stream(target):
            continue
        if role := taken.get(key := identity(target)):
            raise InputError(f"{name} is also {role}, and would be overwritten. Choose another name.")
        taken[key] = "another output"
        if target.exists() and not name.startswith(_OPEN_FILES) and not _may_replace(target, kind):
            raise InputError(
                f"{name} is not {kind.noun} from an earlier run, and would be overwritten. Choose another name, "
                "or delete the file first."
            )
        if suffix_of(name) in _FORMATS.split() and suffix_of(name) not in own:
            raise InputError(f"Cannot write {kind.noun} as {name}. End its name with {joined(own, 'or')}.")


def _may_replace(path: Path, kind: FileKind) -> bool:
    import zipfile

    with suppress(OSError, KeyError, zipfile.BadZipFile), path.open("rb") as file:
        if (start := file.read(1 << 16)).startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as book:
                return f"fourfold: {kind.noun}".encode() in book.read("docProps/core.xml")
        is_stub = suffix_of(path) in kind.suffixes.split() and re.match(_STUB, start)
        return bool(is_stub or not start.strip() or re.match(kind.start, start))
    return False


def _checked(path: AnyPath) -> Path:
    name = os.fspath(path)
    if name in ("", "-"):
        raise InputError(f"An output needs a file name, not {name!r}.")
    target = Path(os.path.expanduser(name))
    if name.endswith(("/", os.sep)) or os.path.isdir(target):
        raise InputError(f"Cannot write {name}: it is a folder. Name a file in it.")
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {name}: there is no folder {target.parent}. Create it first.")
    if os.path.islink(os.path.realpath(target)):
        raise InputError(f"Cannot write {name}: it is a link that leads back to itself.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):
        raise InputError(f"Cannot write {name}: permission denied.")
    return target


def _is_stream(path: Path) -> bool:
    """A pipe or device, such as /dev/null, is written to but never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def identity(file: AnyPath | int) -> object:
    """The same for every name of one file, hard and symbolic links included."""
    with suppress(OSError):
        if (status := os.stat(file)).st_ino:  # some of Windows' network drives give every file 0
            return status.st_dev, status.st_ino
    return file if isinstance(file, int) else os.path.realpath(file)
