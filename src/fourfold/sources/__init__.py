"""Reads named columns from files and frames. DuckDB loads only when a file is opened."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING

from fourfold.errors import InputError, blank, option, shown
from fourfold.sources.frames import Frame
from fourfold.sources.joining import Join
from fourfold.sources.model_tables import ModelTables, by_model, split_by_model
from fourfold.sources.source import FileSource, file_sources
from fourfold.sources.table import DOCUMENT, QUERY, ROW_NUMBER, Table, loose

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
    as_models: bool = False,
    model: str | None = None,
    where: str | None = None,
    named: Iterable[str] = (),
    query: str | None = None,
) -> Iterator[Table]:
    """Open files or a frame. Columns that were read stay valid after the table is closed.

    With `as_models`, several files are one model each: those of `join`, or else those of `data` if there is an `on`.
    With `model`, that column tells the models apart. `where` is a condition on the columns of either table.
    `named` are columns that will be read. For graded answers, `query` stands in for a missing `on`.
    """
    if isinstance(data, Table):  # opened by the caller, who will also close it
        yield data
        return
    if as_models and on is join is None and (model is not None or by_model(data)):
        on = query
    has_file_each = as_models and model is None and not (join is None and on is None)
    models = by_model(data if join is None else join) if has_file_each else {}
    if join is None and on is not None and not models and model is None:
        others = f", a file for each model, or {option('model')} to name their column" * as_models
        raise InputError(f"{option('on')} needs {option('join')} to name the second table{others}.")
    if [path for each in (*file_sources(data), *file_sources(join)) for path in each.paths].count("-") > 1:
        raise InputError("Standard input (-) can be read only once. Save one of the tables as a file.")

    with ExitStack() as cleanup:

        @cache
        def engine() -> Engine:
            from fourfold.sources.engine import Engine

            return cleanup.enter_context(Engine(memory_limit))

        def table_of(source: object, argument: str) -> Table:
            if not (sources := [replace(each, named=(*named,)) for each in file_sources(source)]):
                return Frame(source, argument)
            from fourfold.sources.files import Files

            files = Files(engine(), sources, encoding)
            for each in dict.fromkeys(sources):
                if each.where is not None:
                    _keep(engine(), each.where, files.homes, each)
            return files

        def side_by_side(tables: dict[str, Table], other: Table | None, is_first: bool) -> ModelTables:
            own = next(iter(tables.values()))
            return ModelTables(tables, _id_columns(on, other or own, own), shares_columns=is_first)

        tables = {name: table_of(each, f"table of {name}") for name, each in models.items()}
        given = {"data": data} if join is None else {"data": data, "join": join}
        sides = [table_of(each, argument) for argument, each in [*given.items()][: -1 if models else None]]
        if where is not None:
            _keep(engine(), where, partial(_homes, [*sides, *tables.values()], on, join is not None))
        if models:
            sides.append(side_by_side(tables, sides[0] if sides else None, not sides))
        elif model is not None:
            at = -1 if sides[-1].has(str(model)) else 0
            sides[at] = side_by_side(split_by_model(sides[at], model), sides[0], sides[at] is sides[0])
        yield sides[0] if join is None else Join(sides[0], sides[1], _id_columns(on, *sides))


def _keep(
    engine: Engine, where: str, homes: Callable[[str], dict[Table, str]], source: FileSource | None = None
) -> None:
    """Each part of a condition goes to the tables that have its columns."""
    from fourfold.sources.files import Files
    from fourfold.sources.where import columns_in, parsed

    condition = parsed(engine, where)
    try:
        found = {name: homes(name) for part in condition.parts for name in columns_in(part)}
    except InputError as error:
        raise InputError(f"{error} In a condition, text goes in single quotes: country = 'DE'.") from None
    tables = [table for table in dict.fromkeys(chain(*found.values())) if isinstance(table, Files)]
    holders = [
        [t for t in tables if all(t in found[name] for name in columns_in(p))] for p in condition.parts
    ]
    if not found:
        raise InputError(
            f"The condition {shown(where, 200)} names no column. Leave out any quotes around it."
        )
    if not all(holders):
        raise InputError(
            f"The condition {shown(where, 200)} needs to be about the columns of one table. "
            "Conditions on different tables can be joined by AND."
        )
    for table in tables:
        parts = [part for part, own in zip(condition.parts, holders, strict=True) if table in own]
        names = {name: found[name][table] for part in parts for name in columns_in(part)}
        if parts:
            table.keep(condition._replace(parts=parts), names, source)


def _homes(
    tables: list[Table], on: str | Sequence[str] | None, is_joined: bool, name: str
) -> dict[Table, str]:
    """A column is in each table that has it, unless a join would tell those apart."""
    first, *others = tables
    if is_joined and (not others[1:] or not others[0].has(name)):
        return Join(first, others[0], _id_columns(on, first, others[0])).homes(name)
    if is_joined and loose(name) not in map(loose, _id_columns(on, first, others[0])):
        tables = [first] if first.has(name) else others
    return {table: table.resolve(name) for table in tables}


def _id_columns(on: str | Sequence[str] | None, first: Table, second: Table) -> Sequence[str]:
    """None, to match the rows by position."""
    if on is None and (first.trec or second.trec):
        return [QUERY, DOCUMENT]
    names = [str(name) for name in (on if isinstance(on, list | tuple) else [on]) if name is not None]
    if not names:
        raise InputError(
            f"Name the ID column that the rows are matched by, as {blank('on', 'COLUMN')}. If there is no ID, and the "
            f"cases come in the same order, match them by position with {option('on', ROW_NUMBER)}."
        )
    known = {*map(loose, first.columns)}
    if names == [ROW_NUMBER] and ROW_NUMBER not in known & {*map(loose, second.columns)}:
        return []
    return [part.strip() for name in names for part in ([name] if loose(name) in known else name.split(","))]
