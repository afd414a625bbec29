"""Files as the user names them: what a path, a folder or a pattern stands for, and how to read it."""

import filecmp
import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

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
_EXTENSIONS = re.compile(r"(\.([ct]sv|txt|(nd)?jsonl?|parquet|xlsx?|ods|gz|zst|bz2|xz|bak|orig)|~)+$", re.I)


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
    in_folder, below = defaultdict(list), defaultdict[Path, list[str]](list)
    for parent, name in map(os.path.split, paths):
        in_folder[parent].append(name)
    for parent, names in in_folder.items():
        for folder in (own := Path(parent).absolute(), *own.parents):
            below[folder] += names
    for folder, names in sorted(below.items()):
        if found := _versioned(folder, names):
            raise InputError(
                f"{display_name(folder.name)} is {found[0]}, whose files also hold deleted and outdated rows. "
                f"Read it as a frame, such as with {found[1]}, and pass that to fourfold.evaluate() as data= "
                "or save it as Parquet."
            )


def _versioned(folder: Path, names: list[str]) -> tuple[str, str] | None:
    """What a folder is and how to read it, if its log may have withdrawn some of these files."""

    def logs(pattern: str) -> list[Path]:
        return [folder / name for name in glob.glob(pattern, root_dir=folder)]

    def texts(pattern: str) -> str:
        return "".join(log.read_text(errors="replace") for log in logs(pattern) if log.is_file())

    if any(name.endswith((".parquet", ".orc", ".avro")) for name in names):
        for sign, found in _VERSIONED_TABLES.items():
            if logs(sign):
                return found
    written = {name for name in names if name.startswith("part-")}
    if written and (log := texts("_spark_metadata/*")) and (stale := written - {*re.split('[/"]', log)}):
        return f"a Spark stream's output (_spark_metadata lacks {min(stale)})", "spark.read"
    if not (written := {name for name in written if "-tid-" in name}):
        return None
    # Each of Databricks' jobs marks its start and its end, and puts its number in the names of its files.
    started, ended = (
        {log.name.split("_")[2] for log in logs(sign)} for sign in ("_started_*", "_committed_*")
    )
    stale = {name for job in started - ended for name in written if f"-tid-{job}-" in name}
    stale |= written & {*"".join(re.findall(r'"removed":\s*\[[^]]*', texts("_committed_*"))).split('"')}
    if stale:
        return f"a Databricks table (no _committed file keeps {min(stale)})", "spark.read"
    return None


def copies(paths: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
    """The positions of two files that may hold the same rows, and whether their names say so too."""
    stems = [_EXTENSIONS.sub("", path) for path in paths]
    sizes = [os.path.getsize(path) if os.path.isfile(path) else -at for at, path in enumerate(paths)]
    firsts, alike = dict[object, int](), Counter(sizes)
    for at, path in enumerate(paths):
        if paths[first := firsts.setdefault(stems[at], at)] != path:
            yield first, at, True
        elif sizes[at] > 0 and alike[sizes[at]] > 1:
            # Folders such as model=a and model=b tell equal rows apart.
            partition = tuple(part for part in PurePath(path).parent.parts if "=" in part)
            with open(path, "rb") as stream:
                first = firsts.setdefault((sizes[at], hash(stream.read(1 << 16)), partition), at)
            if paths[first] != path and filecmp.cmp(paths[first], path, shallow=False):
                short, long = sorted((stems[first], stems[at]), key=len)
                yield first, at, bool(re.match(re.escape(short) + r"[-_. ]\D", long))


def display_name(path: str) -> str:
    return "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")
