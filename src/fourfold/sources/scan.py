"""One file's columns, described and read as SQL. Each format makes a Scan; nothing after that knows the format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column, Place, replace_levels
from fourfold.inputs.numbers import EXACT_INTEGERS, inexact_error, widened
from fourfold.kernels import encode_objects
from fourfold.sources.engine import MalformedError, StoredFile, literal
from fourfold.sources.labels import as_number
from fourfold.sources.number_text import (
    AMBIGUOUS,
    GAP_MARKS,
    PRINTED,
    are_lists,
    integer_sql,
    is_missing_sql,
    list_sql,
    number_sql,
)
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


# Fetching columns into NumPy, by SQL that yields each as numbers or codes


MOST_LABELS = 1_000_000
# Codes that index no level.
EMPTY, UNSEEN = -1, -2

_STORED_NUMBERS = re.compile(rf"({STORED_NUMBER.pattern})\[[0-9]*\]")
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
# Up to this many comparisons cost less than another pass over the file.
_FEW_LEVELS = 16
# Words that are gaps among IDs with digits. Among names, NA may be Namibia.
_GAP_WORDS = frozenset({"NA", "N/A", "n/a", "nan", "null", "None"})


class Wanted(NamedTuple):
    field: Field
    role: Role
    # The type that its floats take: the widest among the files of the table.
    floats: np.dtype[np.generic]


# Yields SQL for each row, is sent the values, and so on until it has the column.
Steps: TypeAlias = Generator[str, Array, Column]


def load(scan: Scan, wanted: Sequence[Wanted], one_spelling: bool = False) -> list[Column]:
    """Each pass over the file takes a step for every column. `one_spelling` refuses numbers unlike the first."""
    loaders = [_Loader(scan, each, one_spelling) for each in wanted]
    with scan.engine.temporary():
        texts = [each.field for each in loaders if not (each.field.is_number or each.is_vector)]
        rows = (scan.whole or scan).first_texts(texts)
        samples = {
            field: [cell for row in rows if (cell := row[at]) is not None] for at, field in enumerate(texts)
        }
        steps = [each.steps(samples.get(each.field)) for each in loaders]
        fetched: dict[Steps, Any] = dict.fromkeys(steps)
        columns: dict[Steps, Column] = {}
        while fetched:
            asked = {}
            for each, array in fetched.items():
                try:
                    asked[each] = each.send(array)
                except StopIteration as end:
                    columns[each] = end.value
            fetched = dict(zip(asked, scan.arrays(*asked.values()), strict=True)) if asked else {}
        return [columns[each] for each in steps]


def _nulls(array: Array) -> Array | None:
    return np.ma.getmaskarray(array) if np.ma.is_masked(array) else None


class _Loader:
    """Reads one column as its first rows suggest, which usually takes one pass, and again if they misled."""

    def __init__(self, scan: Scan, wanted: Wanted, one_spelling: bool) -> None:
        self.engine, self.scan, self.one_spelling = scan.engine, scan, one_spelling
        self.field, self.role, self.floats = wanted
        self.is_vector = self.role == "number" and bool(_STORED_NUMBERS.fullmatch(self.field.type))
        self.blank = Column(f"column {shown(self.field.name)}", np.empty(0), place=scan.place)

    def steps(self, sample: list[str] | None) -> Steps:
        sql, text = self.field.sql, self.field.text
        if self.is_vector:
            column = yield from self._matrix(
                sql if self.field.type.startswith("FLOAT") else f"{sql}::DOUBLE[]"
            )
        elif sample is None:
            column = self._plain((yield sql))
        elif self.role != "number":
            column = yield from self._texts(sample)
        elif are_lists(sample):
            column = yield from self._matrix(f"TRY_CAST({text} AS DOUBLE[])", list_sql(text))
        else:
            column = yield from self._numbers(*number_sql(text, sample, self.scan.decimal_mark))
        if column.values.dtype.kind != "f":
            return column
        stored = column.values.astype(self.field.float_type, copy=False)
        return column._replace(values=widened(stored, self.floats))

    def _plain(self, array: Array) -> Column:
        return self.blank._replace(values=np.ma.filled(array, 0), absent=_nulls(array))

    def _texts(self, sample: list[str]) -> Steps:
        """Texts that the sample shows are coded by DuckDB, which spares a Python string for each row."""
        text, seen = self.field.text, {*sample}
        if self.role == "key" and all(map(_PLAIN_INTEGER.fullmatch, sample)):
            array = yield integer_sql(text)
            if (nulls := _nulls(array)) is None or (yield f"COALESCE(trim({text}), '') = ''")[nulls].all():
                return self._plain(array)
        if len(seen) > _FEW_LEVELS and len(seen - {*sample[: len(sample) // 2]}) > len(seen) / 4:
            return self._coded(*encode_objects(np.ma.filled((yield text), "")))
        # The positives are often too rare, or sorted too late, to be in the sample.
        levels = sorted(seen | {"0", "1"} if self.role == "label" else seen)
        codes = yield (code := self._code_among(levels))
        if codes.min(initial=0) == UNSEEN:
            unseen, codes = codes == UNSEEN, codes.astype(np.int32)
            more, others = encode_objects(
                np.ma.getdata((yield f"if({code} = {UNSEEN}, {text}, NULL)"))[unseen]
            )
            codes[unseen], levels = more + len(levels), levels + others
        return self._coded(codes, levels)

    def _code_among(self, levels: list[str]) -> str:
        text, enum = self.field.text, self.engine.new_name("levels")
        if len(levels) > _FEW_LEVELS:
            texts = f"""from_json({literal(json.dumps(levels))}, '["VARCHAR"]')"""
            self.engine.rows(f"CREATE TYPE {enum} AS ENUM (SELECT unnest({texts}))")
            code = f"enum_code(TRY_CAST({text} AS {enum}))::SMALLINT"
            return f"COALESCE({code}, if({text} IS NULL, {EMPTY}, {UNSEEN}))::SMALLINT"
        cases = " ".join(f"WHEN {text} = {literal(level)} THEN {code}" for code, level in enumerate(levels))
        return f"(CASE {cases} WHEN {text} IS NULL THEN {EMPTY} ELSE {UNSEEN} END)::TINYINT"

    def _coded(self, codes: Array, levels: Sequence[str]) -> Column:
        if self.role == "label" and len(levels) > MOST_LABELS:
            raise InputError(
                f"Column {shown(self.field.name)} of {self.scan.name} has {len(levels):,} different values, and labels "
                f"may have {MOST_LABELS:,}. If it holds scores, name it with {option('y_score')}."
            )
        absent = codes == EMPTY if codes.size and codes.min() < 0 else None
        values = codes if absent is None else np.maximum(codes, 0)
        column = self.blank._replace(values=values, levels=levels, absent=absent)
        if self.role == "label":
            return column
        keys = self._as_keys([*map(str.strip, map(str.rstrip, levels, repeat("\0")))])
        return column if keys == levels else replace_levels(column, keys)

    def _as_keys(self, texts: list[str]) -> list[str | None]:
        """With None for a gap, and 7 for 7.0. The file's first values decide, so that each window reads alike."""
        gaps = {"", "NULL", *GAP_MARKS}
        if not _GAP_WORDS.isdisjoint(texts) or ".0\n" in "\n".join(texts) + "\n":
            values = (self.scan.whole or self.scan).select(f"trim({self.field.text})")
            filled = f"SELECT v0 FROM ({values}) WHERE NOT {is_missing_sql('v0')} LIMIT {SAMPLE_ROWS}"
            first = [text for (text,) in self.engine.rows(filled)]
            are_numbers = all(map(PRINTED.fullmatch, first))
            if first and all(re.search("[0-9]", text) for text in first):
                gaps |= _GAP_WORDS if are_numbers else _GAP_WORDS - {"None"}  # a dose may be None or 10mg
            # One gap makes pandas write a whole part's IDs as floats.
            if are_numbers and any("." not in text for text in first):
                texts = [text.removesuffix(".0") if PRINTED.fullmatch(text) else text for text in texts]
        return [*texts] if gaps.isdisjoint(texts) else [None if text in gaps else text for text in texts]

    def _numbers(self, quick: str, thorough: str) -> Steps:
        """`thorough` knows every spelling, but takes far longer to plan."""
        array = yield quick
        if np.ma.is_masked(array) and not self.one_spelling:
            array = yield thorough
        if (bad := _nulls(array)) is not None:
            raise self._not_a_number(thorough, bad)
        values = np.ma.getdata(array)
        # A NaN makes both ends NaN, and then fails the comparisons.
        if not values.size or (values.min() > -EXACT_INTEGERS and values.max() < EXACT_INTEGERS):
            return self._plain(values)
        empty = np.isnan(values)
        filled, column = values[~empty], self.blank._replace(absent=empty if empty.any() else None)
        if (large := (np.abs(values) >= EXACT_INTEGERS) & np.isfinite(values)).any():
            number = integer_sql(self.field.text, "HUGEINT")
            if np.isfinite(filled).all() and not (filled % 1).any():
                whole = yield f"TRY_CAST({number} AS {'UBIGINT' if filled.min() >= 0 else 'BIGINT'})"
                if not np.ma.getmaskarray(whole)[large].any():
                    small = np.where(large | empty, 0, values).astype(whole.dtype)
                    whole = np.where(large, np.ma.getdata(whole), small)
                    return column._replace(values=whole.astype(np.int64) if whole.max() < 2**63 else whole)
            if (yield f"COALESCE(TRY_CAST({number}::DOUBLE AS HUGEINT) <> {number}, false)").any():
                raise inexact_error(f"{self.blank.name} of {self.scan.name}")
        return column._replace(values=values)

    def _found(self, marks: Array) -> tuple[str, str]:
        """The text of the first marked row, and the start of a sentence on it."""
        row = int(marks.argmax())
        ((text,),) = self.engine.rows(f"{self.scan.select(self.field.text)} LIMIT 1 OFFSET {row}")
        return text, f"Column {shown(self.field.name)} has {shown(text)} at {self.blank.place(row)}"

    def _not_a_number(self, sql: str, bad: Array) -> InputError:
        others, (text, found) = int(bad.sum()) - 1, self._found(bad)
        if self.scan.whole is not None:
            ((others,),) = self.engine.rows(self.scan.whole.select(f"count(*) - count({sql}) - 1"))
        if AMBIGUOUS.fullmatch(bare := text.strip().rstrip("% ")):
            return InputError(
                f"{found}, which could be {bare[:-4]}{bare[-3:]} or {bare[:-4]}.{bare[-3:]}. Write the column "
                "with no thousands separators and one kind of decimal mark, or with a fourth decimal."
            )
        more = f" (nor are the values in {others:,} more of its rows)" if others else ""
        return InputError(f"{found}, which is not a number{more}. Correct it, or leave the cell empty.")

    def _matrix(self, *ways: str) -> Steps:
        """A list of scores in each row, one for each class, by the first way that reads them all."""
        for sql in ways:
            sizes = np.ma.filled((yield f"len({sql})"), 0)
            width = int(sizes.max(initial=0) and sizes[(sizes > 0).argmax()])
            if (odd := sizes != max(width, 1)).any():
                odd &= ~(yield is_missing_sql(self.field.text))
            if not odd.any():
                (flat,) = self.scan.arrays(f"unnest({sql})")
                # In a stored list, NULL is a missing item. From text, it is one that could not be read.
                if not self.is_vector:
                    odd[sizes > 0] = np.ma.getmaskarray(flat).reshape(-1, width or 1).any(axis=1)
            if not odd.any():
                break
        else:
            raise InputError(
                f"{self._found(odd)[1]}. Each row needs a list of {width or 'as many'} numbers, separated by commas "
                "or spaces."
            )
        values = np.ma.filled(flat, np.nan).reshape(-1, width or 1)
        if not sizes.all():
            rows, values = values, np.full((len(sizes), width or 1), np.nan, flat.dtype)
            values[sizes > 0] = rows
        return self.blank._replace(values=values if width > 1 else values[:, 0])
