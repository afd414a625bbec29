"""One file's columns, described and read as SQL. Each format makes a Scan; nothing after that knows the format."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.column import Place
from fourfold.sources.engine import MalformedError, literal
from fourfold.sources.labels import as_number
from fourfold.sources.stored import StoredFile
from fourfold.sources.table import Log, Role, TrecFormat, find, loose

Result = TypeVar("Result")

SAMPLE_ROWS = 2048
STORED_NUMBER = re.compile("BOOLEAN|FLOAT|DOUBLE|U?(TINYINT|SMALLINT|INTEGER|BIGINT)")
_SAMPLE_CELLS = 100_000
_MLLIB_VECTOR = re.compile(r'STRUCT\("?type"? \w+, "?size"? [^,]+, indices [^,]+, "?values"? DOUBLE\[\]\)')
_NESTED_SAMPLE = 20_000


class Field(NamedTuple):
    name: str
    sql: str
    # DuckDB's name for the type.
    type: str = "VARCHAR"
    # DuckDB reads it as FLOAT.
    is_float16: bool = False

    @property
    def is_number(self) -> bool:
        return bool(STORED_NUMBER.fullmatch(self.type))

    @property
    def text(self) -> str:
        """SQL for its values as text."""
        if self.type == "VARCHAR":
            return self.sql
        return f"to_json({self.sql})::VARCHAR" if self.type.endswith("]") else f"{self.sql}::VARCHAR"

    @property
    def float_type(self) -> str:
        """NumPy's name for the type of its fractions."""
        return "float16" if self.is_float16 else "float32" if self.type.startswith("FLOAT") else "float64"


class Kept:
    """Which rows of a file meet a condition. That is found out only when it is asked for, since they may be many."""

    def __init__(self, among: Scan, condition: str) -> None:
        self.among, self._condition = among, condition

    @cached_property
    def marks(self) -> Array:
        """Masked where the condition is NULL."""
        return self.among.arrays(self._condition)[0]

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """Of all the rows, of those kept, and of those where the condition is NULL."""
        if self.among.engine.memory_bytes is None:  # the marks will be needed anyway, and this saves a pass
            marks = np.ma.filled(self.marks, False), np.ma.getmask(self.marks)
            return len(self.marks), *(int(np.count_nonzero(each)) for each in marks)
        counts = "count(*), count(*) FILTER (v0), count(*) - count(v0)"
        return self.among.engine.rows(f"SELECT {counts} FROM ({self.among.select(self._condition)})")[0]

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(np.ma.filled(self.marks, False))


@dataclass(eq=False)
class Scan:
    file: StoredFile
    fields: list[Field]
    # A FROM clause, with its WHERE, that yields the file's data rows in order.
    rows: str
    notes: tuple[str, ...] = ()
    # For a column of numbers whose own values do not show it. None if it may be either.
    decimal_mark: str | None = "."
    # If DuckDB cannot parse the file: gives the `rows` of a regular copy, or raises an error that says where.
    repair: Callable[[], str] | None = None
    # Exact for Parquet, and a generous estimate for text. 0 for a format that is read whole in any case.
    rows_at_most: float = 0
    # The path as it stands in `rows`, if a list of paths could stand there too.
    path: str = ""
    is_parquet: bool = False
    # The option that chooses among the file's tables, if it can hold several: sheet or table.
    chosen_by: str | None = None
    trec: TrecFormat | None = None
    # For a window on a file: the scan of all its rows, and how many come before the window.
    whole: Scan | None = None
    first_row: int = 0
    # If `rows` yields only those that meet a condition
    kept: Kept | None = None
    log: Log | None = None

    def __post_init__(self) -> None:
        self.engine, self.name = self.file.engine, self.file.name

    def place(self, row: int) -> Place:
        row += self.first_row
        return Place(self.name, (int(self.kept.rows[row]) if self.kept else row) + 1)

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    def field(self, name: str, role: Role) -> Field:
        """A column as it is read for a role. Whatever `source` says about single cells applies here."""
        field, source = self.fields[find(name, self.columns, self.name)], self.file.source
        if field.type == "BLOB":
            field = field._replace(sql=_decoded(field.sql, role), type="VARCHAR")
        elif field.type == "BLOB[]":
            items = f"list_transform({field.sql}, lambda item: {_decoded('item', role)})"
            field = field._replace(sql=items, type="VARCHAR[]")
        elif _MLLIB_VECTOR.fullmatch(field.type):
            field = field._replace(sql=_dense(field.sql), type="DOUBLE[]")
        known = _without_codes(field, source.na) if source.na else field
        if role == "label" and source.label_separator and not field.type.endswith("]"):
            return _split(field, known, source.label_separator)
        return known

    def select(self, *expressions: str) -> str:
        """A query whose columns are v0, v1 and so on."""
        return f"SELECT {', '.join(f'{sql} AS v{at}' for at, sql in enumerate(expressions))} {self.rows}"

    def arrays(self, *expressions: str) -> list[Array]:
        return self.engine.arrays(self.select(*expressions))

    def count(self) -> int:
        return self.engine.rows(self.select("count(*)"))[0][0]

    def first(self, rows: int) -> Scan:
        return replace(self, rows=f"FROM (SELECT * {self.rows} LIMIT {rows})", repair=None, path="")

    def first_texts(self, fields: Sequence[Field], most: int = SAMPLE_ROWS) -> list[tuple[str | None, ...]]:
        """The first rows of some columns as text: fewer rows, where the columns are many."""
        if not fields:
            return []
        limit = min(most, max(50, _SAMPLE_CELLS // len(fields)))
        texts = ", ".join(field._replace(sql=f"v{at}").text for at, field in enumerate(fields))
        first = f"{self.select(*(field.sql for field in fields))} LIMIT {limit}"
        return self.engine.rows(f"SELECT {texts} FROM ({first})")

    def read(self, query: Callable[..., Result], *arguments: object) -> Result:
        """`query(self, *arguments)`, from a regular copy if DuckDB cannot parse the file as it is."""
        try:
            with self.file.reading():
                return query(self, *arguments)
        except MalformedError:
            if self.repair is None:
                raise
        with self.file.reading():
            self.rows, self.path, self.repair = self.repair(), "", None
        return self.read(query, *arguments)


def _split(written: Field, known: Field, separator: str) -> Field:
    """A list of labels. An empty cell has none, but one that holds a code for a missing value is missing."""
    items = f"string_split({known.sql}::VARCHAR, {literal(separator)})"
    sql = f"(CASE WHEN {written.sql} IS NULL THEN [] ELSE {items} END)"
    return Field(written.name, sql, "VARCHAR[]")


def _decoded(binary: str, role: Role) -> str:
    """Some writers store text as bytes. Other bytes are spelled in hexadecimal."""
    text = f"TRY(decode({binary}))"
    if role == "key":
        # Keys are trimmed, which would merge binary IDs that happen to end in a space.
        text = rf"CASE WHEN regexp_full_match({text}, '([^\pC\pZ]([^\pC]*[^\pC\pZ])?)?') THEN {text} END"
    return f"COALESCE({text}, '0x' || lower(hex({binary})))"


def _dense(vector: str) -> str:
    values, indices = f"{vector}['values']", f"{vector}['indices']::INTEGER[]"
    entry = f"COALESCE({values}[list_position({indices}, entry)], 0)"
    sparse = f"list_transform(range({vector}['size']::INTEGER), lambda entry: {entry})"
    return f"(CASE WHEN {vector}['type'] = 0 THEN {sparse} ELSE {values} END)"


def _without_codes(field: Field, codes: Sequence[str]) -> Field:
    numbers = [number for code in codes if (number := as_number(code)) is not None]
    if field.type.endswith("]"):
        items = _without_codes(Field("", "item", field.type.rpartition("[")[0]), codes)
        return field._replace(sql=f"list_transform({field.sql}, lambda item: {items.sql})")
    if field.is_number:
        # A float32 column holds -99.9 rounded.
        kind = "FLOAT" if field.type == "FLOAT" else "DOUBLE"
        tests = [f"{field.sql}::{kind} = TRY_CAST('{number}' AS {kind})" for number in numbers]
    else:
        text = f"trim({field.sql}::VARCHAR)"
        tests = [f"{text} = {literal(code)}" for code in codes]
        tests += [f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE) = '{number}'::DOUBLE" for number in numbers]
    return field._replace(sql=f"(CASE WHEN {' OR '.join(tests or ['false'])} THEN NULL ELSE {field.sql} END)")


def nested_field(scan: Scan, name: str) -> Field | None:
    """A value inside a column's objects and lists, such as choices.0.text, if the first rows have one."""
    path = re.sub(r"\[([0-9]+)\]", r".\1", name).split(".")
    by_name = {loose(field.name): field for field in scan.fields} | {f.name: f for f in scan.fields}
    for cut in range(len(path) - 1, 0, -1):
        start, keys = ".".join(path[:cut]), path[cut:]
        if outer := by_name.get(start) or by_name.get(loose(start)):
            break
    else:
        return None
    is_text = outer.type in ("VARCHAR", "JSON")
    document = f"TRY_CAST({outer.sql} AS JSON)" if is_text else f"to_json({outer.sql})"
    text = f"({document} ->> {literal(json_pointer(keys))})"
    ((found,),) = scan.engine.rows(f"SELECT count(v0) FROM ({scan.select(text)} LIMIT {_NESTED_SAMPLE})")
    if not found:
        return None
    if is_text or re.search(r"MAP\(|JSON|VARIANT", outer.type):
        return Field(name, text)
    # Stored values keep their type. DuckDB counts a list's items from 1.
    sql = outer.sql
    for key in keys:
        is_list = _type_of(scan, sql).endswith("]")
        sql += f"[{int(key) + 1}]" if is_list else f"[{literal(key)}]"
    return Field(name, sql, _type_of(scan, sql), outer.is_float16)


def _type_of(scan: Scan, sql: str) -> str:
    ((_, kind, *_),) = scan.engine.rows(f"DESCRIBE {scan.select(sql)}")
    return kind


def json_pointer(path: Sequence[str]) -> str:
    """JSON pointers, unlike column names, tell "Label" from "label"."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)
