"""A private DuckDB connection, with its scratch folder, progress reports and errors in plain words."""

from __future__ import annotations

import errno
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any, Self, TypeVar

import duckdb

from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.kernels.threads import thread_count

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
DISK_FULL = (
    "The disk for temporary files is full. Free some space, or set TMPDIR to a folder on another disk."
)


class MalformedError(InputError):
    """DuckDB cannot parse a file."""


def literal(text: str) -> str:
    """Any text as an SQL value."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


class Engine:
    def __init__(
        self, memory_limit: str | int | None, progress: Callable[[str, float | None], None] | None
    ) -> None:
        self._memory_limit = memory_limit
        self._progress = progress
        self._numbers = count()
        self._quiet = False
        self.memory_bytes: int | None = None  # the limit, if one was given
        self._file = "the input"

    def __enter__(self) -> Self:
        with self.reading("the input"), ExitStack() as cleanup:
            self._folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fourfold-"))
            settings: dict[str, Any] = {
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": os.path.join(self._folder, "spill"),
                "threads": thread_count(),
            }
            self.connection = cleanup.enter_context(duckdb.connect(config=settings))
            self.connection.execute("SET enable_progress_bar_print = false")
            self.connection.execute(f"SET enable_progress_bar = {self._progress is not None}")
            if self._memory_limit is not None:
                self._limit_memory(self._memory_limit)
            self._worker = cleanup.enter_context(ThreadPoolExecutor(1))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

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

    def new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def scratch_file(self) -> str:
        """A path that is removed when the engine closes."""
        return os.path.join(self._folder, self.new_name("file"))

    def execute(self, sql: str) -> None:
        self._run(lambda: self.connection.execute(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._run(lambda: self.connection.execute(sql).fetchall())

    def arrays(self, sql: str) -> list[Array]:
        """A result's columns. One that has NULLs is a masked array."""
        columns: dict[str, Any] = self._run(lambda: self.connection.sql(sql).fetchnumpy())
        return list(columns.values())

    def _run(self, query: Callable[[], Result]) -> Result:
        """Wait for a query on another thread, so that this one can report progress and take Ctrl-C."""
        running = self._worker.submit(query)
        try:
            while not wait([running], _POLL_SECONDS).done:
                percent = self.connection.query_progress()
                self.report(min(percent / 100, 1.0) if percent > 0 else None)
        finally:
            while not running.done():
                self.connection.interrupt()
                wait([running], _POLL_SECONDS)
        return running.result()

    def report(self, fraction: float | None = None) -> None:
        if self._progress and not self._quiet:
            self._progress(f"Reading {self._file}", fraction)

    @contextmanager
    def reading(self, file: str, quietly: bool = False) -> Iterator[None]:
        """Name the file being read, in progress reports and in whatever goes wrong."""
        self._file, self._quiet = file, quietly
        try:
            yield
        except UnicodeError:
            raise _not_utf8(file) from None
        except OSError as error:
            reason = f"{file} cannot be read: {error.strerror or error}."
            raise InputError(DISK_FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else reason) from None
        except duckdb.Error as error:
            raise _explained(error, file) from None


def _not_utf8(file: str) -> InputError:
    gbk, utf16, windows = (option("encoding", name) for name in ("gbk", "utf-16", "windows-1252"))
    return InputError(f"{file} is not UTF-8 text. Name its encoding, such as {gbk}, {utf16} or {windows}.")


def _explained(error: duckdb.Error, file: str) -> InputError:
    message = str(error)
    if isinstance(error, duckdb.OutOfMemoryException):
        return InputError(
            f"Reading {file} needs more memory than it may use. Raise {option('memory_limit')}."
        )
    if "No space left" in message:
        return InputError(DISK_FULL)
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
