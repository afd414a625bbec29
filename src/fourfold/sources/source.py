"""Files, with what their content does not say about how to read them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fourfold.errors import InputError, option, shown
from fourfold.output import AnyPath


@dataclass(frozen=True)
class FileSource:
    """What `source()` returns."""

    paths: tuple[str, ...]
    sheet: str | None = None
    na: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None
    label_separator: str | None = None
    table: str | None = None
    where: str | None = None
    # The columns that the call names. They tell which of a file's tables is meant.
    named: tuple[str, ...] = ()


def source(
    path: AnyPath | Sequence[AnyPath],
    *,
    where: str | None = None,
    table: str | None = None,
    sheet: str | None = None,
    na: str | float | Iterable[str | float] | None = None,
    columns: Iterable[str] | None = None,
    label_separator: str | None = None,
) -> FileSource:
    """Say how to read files. Pass the result as `data=` or `join=`.

    Args:
        path: A file, folder or pattern, or a list of them.
        where: An SQL condition on the columns, such as "country = 'DE'". Only the rows that meet it are read.
        table: The name of a table or view in a DuckDB or SQLite file. It is needed only if several fit.
        sheet: The same for a workbook's sheet.
        na: Codes that mean a missing value, in every column that is read. 999 also matches 999.0.
        columns: The names of the columns, for a text file or sheet that has no header.
        label_separator: What stands between a cell's labels, such as "|" in art|food. An empty cell has none.

    >>> import pathlib, fourfold as ff
    >>> _ = pathlib.Path("visits.txt").write_text("1 0.9\\n0 0.2\\n1 999\\n")
    >>> visits = source("visits.txt", columns=["ill", "risk"], na=[999])
    >>> ff.evaluate("ill", y_score="risk", data=visits, missing="drop").rows
    2
    """
    if not (paths := _paths(path)):
        if hasattr(path, "column_names") or hasattr(path, "filter"):
            raise InputError(
                "source() is for files. Choose a frame's rows with its own method, such as .filter() in Spark and "
                f"Polars or .query() in pandas, and pass the result as {option('data')}."
            )
        raise InputError(f"source() needs a file's path or a list of paths, not {shown(path)}.")
    for name, text in {"sheet": sheet, "table": table, "where": where}.items():
        if text is not None and not (isinstance(text, str) and text.strip()):
            needed = "an SQL condition" if name == "where" else f"the name of a {name}"
            raise InputError(f"{option(name)} needs {needed}, as text, not {shown(text)}.")
    codes = [] if na is None else [na] if isinstance(na, str) or not isinstance(na, Iterable) else list(na)
    if isinstance(na, dict):
        raise InputError(f"{option('na')} needs a list of codes. They apply to every column.")
    names = tuple(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else ()
    if columns is not None and not (
        names
        and all(isinstance(name, str) and name.strip() for name in names)
        and len({*names}) == len(names)
    ):
        raise InputError(f"{option('columns')} needs a list of different names, not {shown(columns)}.")
    if label_separator is not None and not (isinstance(label_separator, str) and label_separator):
        raise InputError(f"{option('label_separator')} needs text such as '|', not {shown(label_separator)}.")
    return FileSource(
        paths, sheet, tuple(str(code).strip() for code in codes), names or None, label_separator, table, where
    )


def file_sources(data: object) -> list[FileSource]:
    """The files in an argument, or none if it holds anything else."""
    items = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, FileSource | str | os.PathLike) for item in items):
        return [item if isinstance(item, FileSource) else FileSource(_paths(item)) for item in items]
    return []


def _paths(given: object) -> tuple[str, ...]:
    items = given if isinstance(given, list | tuple) else [given]
    paths = tuple(os.fsdecode(item) for item in items if isinstance(item, str | os.PathLike))
    return paths if len(paths) == len(items) else ()
