"""Gets a file into a form that DuckDB can open."""

from __future__ import annotations

import codecs
import glob
import io
import os
import re
import shutil
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import IO, TYPE_CHECKING, NamedTuple

from fourfold.errors import InputError, option, shown
from fourfold.sources.engine import Engine, literal
from fourfold.sources.paths import display_name

if TYPE_CHECKING:
    from bz2 import BZ2Decompressor
    from lzma import LZMADecompressor

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
}
_MODULES = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}
_MODULES["zstd"] = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_DECOMPRESSORS = {"bzip2": "BZ2Decompressor", "xz": "LZMADecompressor"}
_BLOCK = 1 << 22
_ENDING = 1 << 16


class StoredFile(NamedTuple):
    # As messages name it.
    name: str
    path: str
    compression: str = "uncompressed"
    # Of its content, once decompressed: the number of bytes, and the last of them.
    size: int = 0
    ending: bytes = b""

    @property
    def sql(self) -> str:
        """The path as DuckDB takes it, which reads every path as a pattern."""
        return literal(glob.escape(self.path))

    @property
    def text_arguments(self) -> str:
        return f"{self.sql}, compression = '{self.compression}', hive_partitioning = false"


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
    kinds = (kind for kind, magic in _COMPRESSIONS.items() if re.match(magic, start))
    compression = next(kinds, "uncompressed")
    file = StoredFile(name, path, compression)
    file = _verified(engine, file) if compression in ("gzip", "zstd") else decompressed(engine, file)
    return _with_line_feeds(engine, file) if b"\n" not in file.ending and b"}\r" in file.ending else file


def _with_line_feeds(engine: Engine, file: StoredFile) -> StoredFile:
    """DuckDB takes JSON Lines that end in a carriage return alone for one line. No JSON text holds a bare one."""
    with opened(file) as stream:
        if not re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start := stream.read(_ENDING)):
            return file
        with open(path := engine.scratch_file(), "wb") as target:
            blocks = chain([start], iter(partial(stream.read, _BLOCK), b""))
            target.writelines(block.replace(b"\r", b"\n") for block in blocks)
    return _plain(file.name, path)


def _verified(engine: Engine, file: StoredFile) -> StoredFile:
    """DuckDB checks neither gzip's checksum nor that a zstd file is whole. Python does, by reading to the end."""
    size, ending = 0, b""
    with opened(file) as stream:
        while block := stream.read(_BLOCK):
            size, ending = size + len(block), (ending + block[-_ENDING:])[-_ENDING:]
            engine.report()
    return file._replace(size=size, ending=ending)


def decompressed(engine: Engine, file: StoredFile) -> StoredFile:
    if file.compression == "uncompressed":
        return _plain(file.name, file.path)
    if file.compression not in _DECOMPRESSORS:
        with opened(file) as stream:
            return _plain(file.name, _copy(engine, stream))
    path = engine.scratch_file()
    with _decompressing(file) as module, open(file.path, "rb") as stored, open(path, "wb") as target:
        target.writelines(_every_stream(stored, getattr(module, _DECOMPRESSORS[file.compression])))
    return _plain(file.name, path)


def _every_stream(stored: IO[bytes], new: type[BZ2Decompressor | LZMADecompressor]) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take damage early in a later stream for the end of the file, and lose its rows."""
    data = b""
    while data := data or stored.read(io.DEFAULT_BUFFER_SIZE):
        # Zeros may pad a stream.
        if data := data.lstrip(b"\0"):
            stream = new()
            while not stream.eof:
                if stream.needs_input and not (data := data or stored.read(_ENDING)):
                    raise EOFError
                yield stream.decompress(data, _BLOCK)
                data = b""
            data = stream.unused_data


def _plain(name: str, path: str) -> StoredFile:
    size = os.path.getsize(path)
    with open(path, "rb") as stream:
        stream.seek(max(0, size - _ENDING))
        return StoredFile(name, path, size=size, ending=stream.read(_ENDING))


def _copy(engine: Engine, source: IO[bytes]) -> str:
    path = engine.scratch_file()
    with open(path, "wb") as target:
        shutil.copyfileobj(source, target, _BLOCK)
    return path


@contextmanager
def opened(file: StoredFile) -> Iterator[IO[bytes]]:
    """The content, decompressed."""
    with open(file.path, "rb") as stored:
        if file.compression == "uncompressed":
            yield stored
            return
        with _decompressing(file) as module, module.open(stored, "rb") as stream:
            yield stream


@contextmanager
def _decompressing(file: StoredFile) -> Iterator[ModuleType]:
    module = import_module(_MODULES[file.compression])
    # Each module has its own errors for bad data. bz2's is an OSError that the system did not raise.
    own = getattr(module, "ZstdError", None) or getattr(module, "LZMAError", zlib.error)
    try:
        yield module
    except (EOFError, OSError, own) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{file.name} is damaged or cut short, so it cannot be decompressed.") from None


@contextmanager
def _as_text(file: StoredFile, encoding: str) -> Iterator[IO[str]]:
    with opened(file) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        yield text


def has_quotes(file: StoredFile) -> bool:
    with opened(file) as stream:
        return any(b'"' in block for block in iter(partial(stream.read, _ENDING), b""))


def has_byte_order_mark(file: StoredFile) -> bool:
    with opened(file) as stream:
        return stream.read(3) == codecs.BOM_UTF8


def in_utf8(engine: Engine, file: StoredFile, encoding: str) -> StoredFile:
    """A UTF-8 copy of a text file, with no byte-order mark."""
    path = engine.scratch_file()
    try:
        with (
            _as_text(file, encoding) as source,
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
    return _plain(file.name, path)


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
    with _as_text(file, "utf-8-sig") as stream:
        yield from iter(partial(stream.readline, longest), "")
