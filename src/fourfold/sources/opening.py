"""Chooses the kind of table for what the user passed, and cleans up after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from fourfold.errors import InputError, option
from fourfold.sources.frames import Frame
from fourfold.sources.joining import Join
from fourfold.sources.labels import Declared
from fourfold.sources.model_tables import ModelTables, by_model
from fourfold.sources.names import DOCUMENT, QUERY, loose
from fourfold.sources.source import file_sources
from fourfold.sources.table import Table

if TYPE_CHECKING:
    from fourfold.sources.engine import Engine


@contextmanager
def open_table(
    data: object,
    *,
    join: object = None,
    on: str | Sequence[str] | None = None,
    encoding: str | None = None,
    memory_limit: str | int | None = None,
    progress: Callable[[str, float | None], None] | None = None,
    declared: Declared | None = None,
    as_models: bool = False,
) -> Iterator[Table]:
    """Open files or a frame. Columns that were read stay valid after the table is closed.

    With `as_models`, several files are one model each: those of `join`, or else those of `data` if there is an `on`.
    """
    if isinstance(data, Table):  # opened by the caller, who will also close it
        data.declared = declared or data.declared
        yield data
        return
    models = (
        by_model(data if join is None else join) if as_models and not (join is None and on is None) else {}
    )
    if join is None and on is not None and not models:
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

        def side_by_side(ids_like: Table | None) -> ModelTables:
            tables = {name: table_of(each, f"table of {name}") for name, each in models.items()}
            first = next(iter(tables.values()))
            return ModelTables(tables, _id_columns(on, ids_like or first, first), ids_like is None)

        table = side_by_side(None) if models and join is None else table_of(data, "data")
        if join is not None:
            second = side_by_side(table) if models else table_of(join, "join")
            table = Join(table, second, _id_columns(on, table, second))
        table.declared = declared or Declared()
        yield table


def _id_columns(on: str | Sequence[str] | None, first: Table, second: Table) -> Sequence[str]:
    if on is None and (first.trec or second.trec):
        return [QUERY, DOCUMENT]
    names = [str(name) for name in (on if isinstance(on, list | tuple) else [on]) if name is not None]
    if not names:
        raise InputError(f"{option('join')} needs {option('on')} to name the ID column of both tables.")
    known = {*map(loose, first.columns)}
    return [part.strip() for name in names for part in ([name] if loose(name) in known else name.split(","))]
