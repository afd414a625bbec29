"""Chooses the kind of table for what the user passed, and cleans up after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from fourfold.errors import InputError, option
from fourfold.sources.frames import Frame
from fourfold.sources.joining import Join
from fourfold.sources.labels import Declared
from fourfold.sources.source import file_sources
from fourfold.sources.table import Table

if TYPE_CHECKING:
    from fourfold.sources.engine import Engine


@contextmanager
def open_table(
    data: object,
    *,
    join: object = None,
    on: str | None = None,
    encoding: str | None = None,
    fold_case: bool = False,
    memory_limit: str | int | None = None,
    progress: Callable[[str, float | None], None] | None = None,
    declared: Declared | None = None,
) -> Iterator[Table]:
    """Open files or a frame. Columns that were read stay valid after the table is closed."""
    if isinstance(data, Table):  # opened by the caller, who will also close it
        data.declared = declared or data.declared
        yield data
        return
    if join is not None and on is None:
        raise InputError(f"{option('join')} needs {option('on')} to name the ID column of both tables.")
    if join is None and on is not None:
        raise InputError(f"{option('on')} needs {option('join')} to name the second table.")
    if [path for each in (*file_sources(data), *file_sources(join)) for path in each.paths].count("-") > 1:
        raise InputError("Standard input (-) can be read only once. Save one of the tables as a file.")

    with ExitStack() as cleanup:

        @cache
        def engine() -> Engine:
            from fourfold.sources.engine import Engine

            return cleanup.enter_context(Engine(memory_limit, progress))

        def table_of(source: object, argument: str) -> Table:
            if not (files := file_sources(source)):
                return Frame(source, argument)
            from fourfold.sources.files import Files

            return Files(engine(), files, encoding)

        table = table_of(data, "data")
        if on is not None:
            table = Join(table, table_of(join, "join"), on)
        table.fold_case, table.declared = fold_case, declared or Declared()
        yield table
