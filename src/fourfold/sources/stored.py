"""Gets a file into a form that DuckDB can open: stored, checked, decompressed and in UTF-8."""

import codecs
import glob
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import IO, Any, NamedTuple, Self

from fourfold.errors import InputError, option, shown
from fourfold.sources.engine import Engine, literal
from fourfold.sources.source import FileSource, display_name

# How each starts, and its module
_COMPRESSIONS = {
    "gzip": (rb"\x1f\x8b", "gzip"),
    "zstd": (
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    ),
    "bzip2": (rb"BZh[1-9]1AY", "bz2"),
    "xz": (rb"\xfd7zXZ", "lzma"),
    "uncompressed": (rb"", "io"),
}
# Of those that DuckDB does not know
_DECOMPRESSORS = {"bzip2": "BZ2Decompressor", "xz": "LZMADecompressor"}
_BLOCK = 1 << 22
_ENDING = 1 << 16


class StoredFile(NamedTuple):
    engine: Engine
    source: FileSource
    typed: str  # the path, folder or pattern that it was found by
    original: str  # its own path
    version: tuple[int, ...] | None
    name: str  # as messages name it
    # `store` fills in the rest.
    path: str = ""  # its own, or a copy's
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

    def open(self) -> IO[bytes]:
        """The content, decompressed."""
        return import_module(_COMPRESSIONS[self.compression][1]).open(self.path, "rb")

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while block := stream.read(_BLOCK):
                self.engine.report()
                yield block

    def lines(self, longest: int = -1) -> Generator[str, None, None]:
        """With their line ends. Any longer than `longest` may come in pieces."""
        with io.TextIOWrapper(self.open(), "utf-8-sig", newline="") as text:
            yield from iter(partial(text.readline, longest), "")

    def copy(self, content: Iterable[bytes]) -> Self:
        """A scratch file that stands for it."""
        with open(path := self.engine.scratch_file(), "wb") as target:
            target.writelines(content)
        return self._replace(path=path, compression="uncompressed").decompressed()

    def decompressed(self) -> Self:
        if self.compression != "uncompressed":
            return self.copy(self.blocks())
        with self.open() as stream:
            stream.seek(max(0, (size := os.path.getsize(self.path)) - _ENDING))
            return self._replace(size=size, ending=stream.read(_ENDING))

    @contextmanager
    def reading(self, quietly: bool = False) -> Iterator[None]:
        with self.engine.reading(self.name, quietly):
            try:
                yield
            except Exception:
                self.refuse_if_changed()  # the likelier cause
                raise
            self.refuse_if_changed()

    def refuse_if_changed(self) -> None:
        if self.version is not None and version_of(self.original) != self.version:
            raise InputError(
                f"{display_name(self.original)} changed while it was being read. Let whatever writes it "
                "finish, or evaluate a copy."
            ) from None


def version_of(path: str) -> tuple[int, ...] | None:
    """Differs once a file is written to or replaced. None for a stream, which is read only once."""
    if path == "-" or not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def store(file: StoredFile) -> StoredFile:
    """So that it can be read more than once, in a compression that DuckDB knows."""
    file = file._replace(path=file.original)
    if file.original == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Name a file, or pipe one in.")
        file = file.copy(iter(partial(sys.stdin.buffer.read, _BLOCK), b""))
    elif file.version is None:
        file = file.copy(file.blocks())
    path = os.path.realpath(file.path)
    if os.name == "posix" and ("\\" in path or display_name(path) != path):
        # DuckDB takes a backslash for a folder separator, and paths only in UTF-8.
        os.symlink(path, link := file.engine.scratch_file())
        path = link
    with open(path, "rb") as stream:
        start = stream.read(8)
    compression = next(kind for kind, (magic, _) in _COMPRESSIONS.items() if re.match(magic, start))
    file = file._replace(path=path, compression=compression)
    return file.decompressed() if compression == "uncompressed" else _verified(file)


def _verified(file: StoredFile) -> StoredFile:
    """DuckDB checks neither gzip's checksum nor that a zstd file is whole. Python does, by reading to the end."""
    module, size, ending = import_module(_COMPRESSIONS[file.compression][1]), 0, b""
    # Each module has its own errors for bad data. bz2's is an OSError that the system did not raise.
    own = getattr(module, "ZstdError", None) or getattr(module, "LZMAError", zlib.error)
    try:
        if file.compression in _DECOMPRESSORS:
            with open(file.path, "rb") as stored:
                return file.copy(_every_stream(stored, getattr(module, _DECOMPRESSORS[file.compression])))
        for block in file.blocks():
            size, ending = size + len(block), (ending + block[-_ENDING:])[-_ENDING:]
    except (EOFError, OSError, own) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{file.name} is damaged or cut short, so it cannot be decompressed.") from None
    return file._replace(size=size, ending=ending)


def _every_stream(stored: IO[bytes], new: Callable[[], Any]) -> Iterator[bytes]:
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


def in_utf8(file: StoredFile, encoding: str) -> StoredFile:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"{option('encoding')} needs a name such as gbk, utf-16 or windows-1252, not {shown(encoding)}."
        ) from None
    if codecs.lookup(encoding).name.startswith("utf-8"):
        return file
    try:
        return file.copy(map(str.encode, codecs.iterdecode(file.blocks(), encoding)))
    except UnicodeError:
        raise InputError(
            f"{file.name} is not {encoding} text. Give {option('encoding')} the one that it was saved in."
        ) from None
