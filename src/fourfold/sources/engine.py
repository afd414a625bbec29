"""A private DuckDB connection, with its scratch folder and errors in plain words."""

import _thread
import errno
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

import duckdb

from fourfold import progress
from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.kernels.threads import thread_count
from fourfold.output import cause_of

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
