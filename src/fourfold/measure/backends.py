"""Chooses between memory, disk and Spark."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from fourfold.arrays import Values
from fourfold.errors import InputError, on_command_line, option
from fourfold.measure.distributed.backend import Backend
from fourfold.measure.distributed.survey import Roles
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import Asked
from fourfold.reading.slice_columns import slice_columns
from fourfold.reading.tables import (
    column_names,
    load,
    metric_roles,
    named_columns,
    opened,
    option_columns,
    role_of,
)
from fourfold.sources.cases import refuse_other_than_cases
from fourfold.sources.joining import Join
from fourfold.sources.model_tables import ModelTables
from fourfold.sources.table import QUERY, Request, Role, Table


def roles_of(table: Table, y_true: Values, models: list[Model], options: Options) -> Roles:
    requests: dict[Request, int] = {}

    def places(names: list[str], role: Role) -> list[int]:
        return [requests.setdefault(Request(table.resolve(name), role), len(requests)) for name in names]

    truth = places(column_names("y_true", y_true, several=True), "label")
    predicted = [places(column_names("y_pred", model.predicted, several=True), "label") for model in models]
    scores = [places(column_names("y_score", model.scores, several=True), "number") for model in models]
    named = option_columns(options, Use.COLUMN)
    others = {name: places(group, role_of(name)) for name, group in named.items()}
    by = [column for column in slice_columns(options, table) if column.is_named]
    others["by"] = [places([column.given], column.role)[0] for column in by]
    binnings = {at: column.binning for at, column in zip(others["by"], by, strict=True) if column.binning}
    own = {name: places([name], role)[0] for name, role in metric_roles(table, options).items()}
    is_crossed = by and options.by_each is None
    partitions = [others["by"]] if is_crossed else [[at] for at in others["by"]]
    # No option can name an empty cell of a file.
    labels = [label for label in options.spelling.named if label != "" or not table.from_file]
    meaning, spelling, missing = options.meaning, options.spelling._replace(named=labels), options.missing
    return Roles(
        [*requests], truth, predicted, scores, own, binnings, partitions, meaning, spelling, missing, **others
    )


def is_on_spark(data: object) -> bool:
    spark = sys.modules.get("pyspark.sql")
    return spark is not None and isinstance(data, spark.DataFrame)


@contextmanager
def table_and_options(
    options: Options, named: list[Values], as_models: bool = False
) -> Iterator[tuple[Table, Options]]:
    """For a look at the columns, before `backend_or_options` is given those options."""
    if is_on_spark(options.data):
        yield _spark(options).table, options
        return
    with opened(options, as_models=as_models, named=named) as table:
        yield table, replace(options, data=table)


@contextmanager
def backend_or_options(y_true: Values, models: list[Model], options: Options) -> Iterator[Backend | Options]:
    """A back end, if the rows cannot be loaded; or else options whose `data` is open and ready to load."""
    if is_on_spark(options.data):
        spark = _spark(options)
        refuse_other_than_cases(spark.table, named_columns(spark.table, y_true, models, options))
        yield spark
        return
    named = [y_true, *(each for model in models for each in (model.predicted, model.scores))]
    with opened(options, named=named) as table:
        requests = roles_of(table, y_true, models, options).requests if table.from_file else []
        disk = _disk(table, requests, options) if requests else None
        refuse_other_than_cases(table, named_columns(table, y_true, models, options))
        yield disk or replace(options, data=table)


@contextmanager
def reopened(earlier: Backend, options: Options, requests: Sequence[Request]) -> Iterator[Backend]:
    """For one more pass, after the call that opened the rows has ended. Only a command holds its files open."""
    from fourfold.measure.distributed.disk import Disk
    from fourfold.sources.files import Files

    if not isinstance(files := earlier.table, Files) or on_command_line.get():
        yield earlier
        return
    sources = [*dict.fromkeys(scan.file.source for scan in files.scans)]
    with opened(options.but(data=sources), named=[request.column for request in requests]) as table:
        if table.version != files.version:
            raise InputError("The data has changed since it was measured. Evaluate it again.")
        yield Disk(cast(Files, table), options)


def with_implied_columns(options: Options) -> Options:
    """Spells out what an open join says itself: its ID columns and, for TREC files, the query."""
    if not isinstance(table := options.data, Join | ModelTables):
        return options
    query = QUERY if table.trec and options.query is None else options.query
    return replace(options, query=query, on=table.on if table.on[1:] or not options.on else options.on)


def load_all(
    what: str, y_true: Values, models: list[Model], options: Options, instead: str, asked: Asked | None = None
) -> Inputs:
    """For work that needs every row in memory."""
    with backend_or_options(y_true, models, options) as way:
        if not isinstance(way, Options):
            raise way.refusal(what, instead)
        return load(y_true, models, way, asked)


def _spark(options: Options) -> Backend:
    try:
        from fourfold.measure.distributed.spark import Spark
    except ImportError as error:
        raise InputError(
            f'A Spark DataFrame needs {error.name}. Install it with: pip install "fourfold[spark]"'
        ) from None
    options.refuse(["join", "on"], "Spark joins DataFrames itself, with .join()")
    options.refuse(["encoding", "memory_limit"], "Spark reads the rows, and sets its own limits")
    if options.data.isStreaming:
        raise InputError("A streaming DataFrame has no last row. Evaluate the table that it is written to.")
    return Spark(options.data)


def _disk(table: Table, requests: list[Request], options: Options) -> Backend | None:
    from fourfold.measure.distributed.disk import Disk
    from fourfold.sources.files import Files

    if isinstance(table, Files):
        return disk if (disk := Disk(table, options)).is_needed(requests) else None
    shares = defaultdict(list)
    for request in (*requests, *(Request(name, "key") for name in getattr(table, "on", ()))):
        for home, name in table.homes(request.column).items():
            shares[home].append(request._replace(column=name))
    for home, own in shares.items():
        if isinstance(home, Files) and not (disk := Disk(home, options)).holds(requests, own):
            what = option("join") if isinstance(table, Join) else "Matching the models' rows"
            raise disk.refusal(what, "Join the tables into one file first")
    return None
