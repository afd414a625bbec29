"""Finds the files that the user named, and gets each into a form that DuckDB can open."""

from __future__ import annotations

import bz2
import codecs
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any, NamedTuple

from fourfold.errors import InputError, option, shown
from fourfold.sources.engine import Engine, literal

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
}
_OPENERS: dict[str, Any] = {"none": open, "gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_BLOCK = 1 << 22


class StoredFile(NamedTuple):
    # As messages name it.
    name: str
    path: str
    compression: str = "none"

    @property
    def sql(self) -> str:
        """The path as DuckDB takes it, which reads every path as a pattern."""
        return literal(glob.escape(self.path))

    @property
    def text_arguments(self) -> str:
        return f"{self.sql}, compression = '{self.compression}', hive_partitioning = false"


def expand(given: str) -> list[str]:
    """The files that a path, a folder or a pattern stands for."""
    path = given if os.path.lexists(given) else os.path.expanduser(given)
    if given == "-" or (os.path.exists(path) and not os.path.isdir(path)):
        return [path]
    if re.match(r"\w{2,}://", given):
        raise InputError(f"{given} is a URL, and fourfold reads only local files. Download it first.")
    matches = [path] if os.path.isdir(path) else glob.glob(path, recursive=True)
    if files := {file for match in matches for file in _data_files(match)}:
        return sorted(files, key=_natural_order)
    if matches:
        raise InputError(f"There are no data files in {given}.")
    raise InputError(
        f"No file matches {given}." if re.search("[*?]", given) else f"There is no file {shown(given, 300)}."
    )


def _data_files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    # Spark and Hive keep their bookkeeping in files whose names start with a dot or an underscore.
    entries = glob.glob(os.path.join(glob.escape(path), "[!_]*"))
    return [file for entry in entries for file in _data_files(entry)]


def _natural_order(path: str) -> tuple[list[str], str]:
    """Puts part-2 before part-10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split("([0-9]+)", path)], path


def display_name(path: str) -> str:
    return "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")


def store(engine: Engine, path: str) -> StoredFile:
    """A file that can be read more than once, in a compression that DuckDB knows."""
    name = display_name(path)
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Name a file, or pipe one in.")
        path = _copy(engine, sys.stdin.buffer)
    elif not os.path.isfile(path):
        with open(path, "rb") as pipe:
            path = _copy(engine, pipe)
    path = os.path.realpath(path)
    if os.name == "posix" and ("\\" in path or display_name(path) != path):
        # DuckDB takes a backslash for a folder separator, and paths only in UTF-8.
        os.symlink(path, link := engine.scratch_file())
        path = link
    with open(path, "rb") as stream:
        start = stream.read(8)
    compression = next((kind for kind, magic in _COMPRESSIONS.items() if re.match(magic, start)), "none")
    file = StoredFile(name, path, compression)
    if compression == "zstd" and not _zstd_is_whole(path):
        raise _cut_short(file)
    if compression in ("bzip2", "xz"):
        with opened(file, "rb") as stream:
            return StoredFile(name, _copy(engine, stream))
    return file


def _copy(engine: Engine, source: IO[bytes]) -> str:
    path = engine.scratch_file()
    with open(path, "wb") as target:
        shutil.copyfileobj(source, target, _BLOCK)
    return path


@contextmanager
def opened(file: StoredFile, mode: str, **options: Any) -> Iterator[Any]:
    opener: Any = _OPENERS.get(file.compression)
    damage: tuple[type[Exception], ...] = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)
    if file.compression == "zstd":  # loaded only here, to keep it out of every run's start-up
        zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
        opener, damage = zstd.open, (EOFError, zstd.ZstdError)
    try:
        with opener(file.path, mode, **options) as stream:
            yield stream
    except damage:
        raise _cut_short(file) from None


def _cut_short(file: StoredFile) -> InputError:
    return InputError(f"{file.name} is damaged or cut short, so it cannot be decompressed.")


def _zstd_is_whole(path: str) -> bool:
    """Whether the last frame ends where the file does. DuckDB reads half a zstd file without complaint."""
    end = os.path.getsize(path)
    with open(path, "rb") as stream:

        def number(size: int) -> int:
            return int.from_bytes(stream.read(size), "little")

        while stream.tell() < end:
            if number(4) >> 4 == 0x184D2A5:  # a skippable frame
                stream.seek(number(4), os.SEEK_CUR)
                continue
            flags = number(1)
            one_segment, has_checksum = flags >> 5 & 1, flags >> 2 & 1
            window, dictionary = 1 - one_segment, (0, 1, 2, 4)[flags & 3]
            stream.seek(window + dictionary + (one_segment, 2, 4, 8)[flags >> 6], os.SEEK_CUR)
            is_last = 0
            while not is_last:
                if stream.tell() + 3 > end:
                    return False
                block = number(3)
                is_last, is_one_repeated_byte = block & 1, block >> 1 & 3 == 1
                stream.seek(1 if is_one_repeated_byte else block >> 3, os.SEEK_CUR)
            stream.seek(4 * has_checksum, os.SEEK_CUR)
        return stream.tell() == end


def has_byte_order_mark(file: StoredFile) -> bool:
    with opened(file, "rb") as stream:
        return stream.read(3) == codecs.BOM_UTF8


def in_utf8(engine: Engine, file: StoredFile, encoding: str) -> StoredFile:
    """A UTF-8 copy of a text file, with no byte-order mark."""
    path = engine.scratch_file()
    try:
        with (
            opened(file, "rt", encoding=encoding, newline="") as source,
            open(path, "w", encoding="utf-8", newline="") as target,
        ):
            target.write(source.read(1).lstrip("\ufeff"))
            while block := source.read(_BLOCK):
                target.write(block)
                engine.report()
    except UnicodeError:
        raise InputError(
            f"{file.name} is not {encoding} text. Give {option('encoding')} the one that it was saved in."
        ) from None
    return StoredFile(file.name, path)


def needs_recoding(encoding: str) -> bool:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"{option('encoding')} needs a name such as gbk, utf-16 or windows-1252, not {shown(encoding)}."
        ) from None
    return not codecs.lookup(encoding).name.startswith("utf-8")


def lines(file: StoredFile, longest: int = -1) -> Generator[str, None, None]:
    """The lines of a text file, with their line ends. Any longer than `longest` may come in pieces."""
    with opened(file, "rt", encoding="utf-8-sig", newline="") as stream:
        yield from iter(lambda: stream.readline(longest), "")
