"""A private DuckDB connection, with its scratch folder and errors in plain words, and files as it can open them."""

import _thread
import codecs
import errno
import glob
import io
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import count
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple, Self, TypeVar

import duckdb

from fourfold import progress
from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.kernels.threads import thread_count
from fourfold.output import cause_of
from fourfold.sources.source import FileSource, display_name

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
# Each of DuckDB's threads holds buffers of its own, of 32 MB for CSV and JSON.
_THREAD_BYTES = 128_000_000
_DISK_FULL = (
    "The disk for temporary files is full. Free some space, or set TMPDIR to a folder on another disk."
)
# Why a temporary file cannot be written, by the system's error number
NO_ROOM = {
    errno.ENOSPC: _DISK_FULL,
    errno.EDQUOT: _DISK_FULL,
    errno.EFBIG: "A temporary file is larger than the system allows. Raise the limit (ulimit -f), or set TMPDIR "
    "to a folder on another disk.",
}


_REFUSAL = "Invalid Input Error: refused: "


class MalformedError(InputError):
    """DuckDB cannot parse a file."""


def literal(text: str) -> str:
    """Any text as an SQL value."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def quoted(name: str) -> str:
    """Any name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def refusal_sql(message: str) -> str:
    """For a column that cannot be read, which is no error until it is asked for."""
    return f"error({literal(_REFUSAL.partition(': ')[2] + message)})::VARCHAR"


class Engine:
    def __init__(self, memory_limit: str | int | None = None) -> None:
        self._memory_limit = memory_limit
        self._numbers = count()
        self.memory_bytes: int | None = None  # the limit, if one was given
        self._file: str | None = "the input"  # the one to report progress on

    def __enter__(self) -> Self:
        with self.reading("the input"), ExitStack() as cleanup:
            try:
                self._folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fourfold-"))
            except FileNotFoundError:
                raise InputError("No folder takes temporary files. Set TMPDIR to one that does.") from None
            settings: dict[str, str | bool | int | float | list[str]] = {
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": os.path.join(self._folder, "spill"),
            }
            self.connection = cleanup.enter_context(duckdb.connect(config=settings))
            # This optimizer would turn a long IN list into a join, which changes the order of the rows.
            self.connection.execute("SET disabled_optimizers = 'in_clause'")
            self.connection.execute("SET TimeZone = 'UTC'")  # else the machine's
            self.connection.execute("SET enable_progress_bar_print = false")
            self.connection.execute("SET enable_progress_bar = true")
            if self._memory_limit is not None:
                self._limit_memory(self._memory_limit)
            self._limit_threads()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._cleanup.close()
        _raise_if_interrupted(error)

    def _limit_memory(self, limit: str | int) -> None:
        size = f"{limit}B" if isinstance(limit, int) else str(limit).strip()
        if not re.fullmatch(r"(?=.*[1-9])[0-9]{1,15}(\.[0-9]+)? ?(B|[KMGT](i?B)?)", size, re.I):
            raise InputError(
                f"{option('memory_limit')} needs a size such as 500MB or 2GB, not {shown(limit)}."
            )
        ((self.memory_bytes,),) = self.connection.execute(
            "SELECT parse_formatted_bytes(?)", [size]
        ).fetchall()
        self.connection.execute(f"SET memory_limit = {literal(size)}")
        # Else DuckDB holds a whole row group's column at once, however large.
        self.connection.execute("SET disable_parquet_prefetching = true")

    def _limit_threads(self) -> None:
        """DuckDB's own number allows for a container's quota, but not for an affinity mask or a memory limit."""
        ((threads,),) = self.connection.execute("SELECT current_setting('threads')").fetchall()
        threads = min(threads, thread_count())
        if self.memory_bytes is not None:
            threads = min(threads, max(1, self.memory_bytes // _THREAD_BYTES))
        self.connection.execute(f"SET threads = {threads}")

    @contextmanager
    def temporary(self) -> Iterator[None]:
        """The tables and types that are created inside are dropped afterwards."""
        self.connection.begin()
        try:
            yield
        finally:
            self.connection.rollback()

    def new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def scratch_file(self) -> str:
        """A path that is removed when the engine closes."""
        return os.path.join(self._folder, self.new_name("file"))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._run(lambda: self.connection.execute(sql).fetchall())

    def arrays(self, sql: str) -> list[Array]:
        """A result's columns. One that has NULLs is a masked array."""
        columns: dict[str, Any] = self._run(lambda: self.connection.sql(sql).fetchnumpy())
        return list(columns.values())

    def _run(self, query: Callable[[], Result]) -> Result:
        """Wait for a query on another thread, so that this one can report progress and take Ctrl-C."""
        outcome: list[Any] = []
        ended = SimpleQueue[None]()

        def job() -> None:
            try:
                outcome.append(query())
            except BaseException as error:
                outcome.append(error)
            ended.put(None)

        def has_ended() -> bool:
            with suppress(Empty):
                ended.get(timeout=_POLL_SECONDS)
            return bool(outcome)

        try:
            # Not an executor or a Thread: Ctrl-C can leave their locks held, and they then wait for ever.
            _thread.start_new_thread(job, ())
            while not has_ended():
                percent = self.connection.query_progress()
                self.report(min(percent / 100, 1.0) if percent > 0 else None)
        finally:
            while not outcome:
                self.connection.interrupt()
                has_ended()
        if isinstance(outcome[0], BaseException):
            raise outcome[0]
        return outcome[0]

    def report(self, fraction: float | None = None) -> None:
        if self._file is not None:
            progress.listener.get()(f"Reading {self._file}", fraction)

    @contextmanager
    def reading(self, file: str, quietly: bool = False) -> Iterator[None]:
        """Name the file being read, in progress reports and in whatever goes wrong."""
        self._file = None if quietly else file
        try:
            yield
        except UnicodeError:
            raise _not_utf8(file) from None
        except OSError as error:
            reason = f"{file} cannot be read: {cause_of(error)}"
            raise InputError(NO_ROOM.get(error.errno or 0, reason)) from None
        except duckdb.Error as error:
            raise _explained(error, file) from None
        except RuntimeError as error:
            _raise_if_interrupted(error)
            raise


def _raise_if_interrupted(error: BaseException | None) -> None:
    """DuckDB and Python's locks turn Ctrl-C into errors of their own."""
    if isinstance(error, RuntimeError) and (
        str(error) == "Query interrupted" or isinstance(error.__context__, KeyboardInterrupt)
    ):
        raise KeyboardInterrupt from None


def _not_utf8(file: str) -> InputError:
    gbk, utf16, windows = (option("encoding", name) for name in ("gbk", "utf-16", "windows-1252"))
    return InputError(f"{file} is not UTF-8 text. Name its encoding, such as {gbk}, {utf16} or {windows}.")


def _explained(error: duckdb.Error, file: str) -> InputError:
    message = str(error)
    if message.startswith(_REFUSAL):
        return InputError(message.removeprefix(_REFUSAL))
    if isinstance(error, duckdb.OutOfMemoryException):
        return InputError(
            f"Reading {file} needs more memory than it may use. Raise {option('memory_limit')}."
        )
    for number, explanation in NO_ROOM.items():
        if os.strerror(number) in message:
            return InputError(explanation)
    if re.search("invalid unicode|invalid utf-?8", message, re.I):
        return _not_utf8(file)
    # DuckDB's first line has the cause, between the error's class and advice on options that we do not have.
    cause = re.sub(r"^[\w ]*Error: ", "", message.partition("\n")[0])
    cause = re.sub(r"""( in)?( file)? (["'])(/|\w:\\).*?\3""", "", cause).partition(" Try ")[0]
    if cause.startswith("Malformed JSON"):
        # The line that DuckDB names can be one too far.
        place = re.sub(r"^Malformed JSON,?( at byte \d+ in)?", "", cause).replace("record/value", "record")
        return MalformedError(f"{file} is not valid JSON near{place.rstrip(' .')}.")
    return MalformedError(f"{file} is damaged or cut short, so it cannot be read: {cause.strip(' .')}.")


# Getting a file into a form that DuckDB can open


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
