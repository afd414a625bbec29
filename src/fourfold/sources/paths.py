"""Finds the files that a path, a folder or a pattern stands for."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from fourfold.errors import InputError, shown

# What Spark, Hadoop, Excel and macOS leave among the data
_BOOKKEEPING = re.compile(
    r"~\$.*|_temporary|_SUCCESS|_(common_|spark_)?metadata|_(started|committed)_.*|_delta_log|_change_data"
    r"|_tmp\..*|.*\._COPYING_|.*_\$folder\$|__MACOSX"
)
# Tables whose log says which of their files still count: how to tell one, and how to read it.
_VERSIONED_TABLES = {
    "_delta_log": ("a Delta table", "polars.read_delta(path)"),
    "metadata/*.metadata.json*": ("an Iceberg table", "polars.scan_iceberg(path)"),
    ".hoodie": ("a Hudi table", "spark.read.format('hudi').load(path)"),
}


def expand(given: str) -> list[str]:
    path = given if os.path.lexists(given) else os.path.expanduser(given)
    if given == "-" or (os.path.exists(path) and not os.path.isdir(path)):
        return [path]
    if re.match(r"\w{2,}://", given):
        raise InputError(f"{given} is a URL, and fourfold reads only local files. Download it first.")
    matches = [path] if os.path.isdir(path) else glob.glob(path, recursive=True)
    meant = PurePath(path).parts
    wanted = (match for match in matches if not is_bookkeeping(match, meant))
    if files := {file for match in wanted for file in _data_files(match)}:
        return sorted(files, key=_natural_order)
    if matches:
        raise InputError(f"There are no data files in {given}.")
    raise InputError(
        f"No file matches {given}." if re.search("[*?]", given) else f"There is no file {shown(given, 300)}."
    )


def is_bookkeeping(path: str, meant: Iterable[str] = ()) -> bool:
    """Whether a file, or a folder above it, is no part of a table. The names in `meant` were asked for."""
    return any(map(_BOOKKEEPING.fullmatch, {*path.replace("/", os.sep).split(os.sep)} - {*meant}))


def _data_files(path: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    if not os.path.isdir(path):
        # A pipe or socket that nobody named could be waited on for ever.
        yield from [path] if os.path.isfile(path) or not os.path.exists(path) else []
    elif (real := os.path.realpath(path)) not in above:  # a link may lead back up
        try:
            names = os.listdir(path)
        except OSError as error:
            raise InputError(f"{display_name(path)} cannot be read: {error.strerror}.") from None
        for name in names:
            # As in Spark, a leading dot or underscore hides all but a partition such as _day=1.
            if not (name[0] == "." or (name[0] == "_" and "=" not in name) or is_bookkeeping(name)):
                yield from _data_files(os.path.join(path, name), above | {real})


def _natural_order(path: str) -> tuple[list[str], str]:
    """Puts part-2 before part-10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split("([0-9]+)", path)], path


def refuse_versioned_tables(paths: Iterable[str]) -> None:
    folders = {os.path.dirname(path) for path in paths if path.endswith((".parquet", ".orc", ".avro"))}
    parents = {Path(folder).absolute() for folder in folders}
    for folder in sorted({above for parent in parents for above in (parent, *parent.parents)}):
        for sign, (kind, reader) in _VERSIONED_TABLES.items():
            if glob.glob(os.path.join(glob.escape(str(folder)), sign)):
                raise InputError(
                    f"{display_name(folder.name)} is {kind}, whose files also hold deleted and outdated rows. "
                    f"Read it as a frame, such as with {reader}, and pass that to fourfold.evaluate() as data= "
                    "or save it as Parquet."
                )


def display_name(path: str) -> str:
    return "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")
