"""Fetches the columns of one scan into NumPy, by SQL that yields each as numbers or codes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column, replace_levels
from fourfold.inputs.numbers import EXACT_INTEGERS, inexact_error, widened
from fourfold.kernels import encode_objects
from fourfold.sources.engine import Engine, literal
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
from fourfold.sources.scan import SAMPLE_ROWS, STORED_NUMBER, Field, Scan
from fourfold.sources.table import Role

MOST_LABELS = 1_000_000
# Codes that index no level.
EMPTY, UNSEEN = -1, -2

_STORED_NUMBERS = re.compile(rf"({STORED_NUMBER.pattern})\[[0-9]*\]")
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
# Up to this many comparisons cost less than another pass over the file.
_FEW_LEVELS = 16
# Beyond this many, casting to an ENUM costs more than a pass of its own with a join.
_MOST_IN_ENUM = 2**15 - 1
# Words that are gaps among IDs with digits. Among names, NA may be Namibia.
_GAP_WORDS = frozenset({"NA", "N/A", "n/a", "nan", "null", "None"})


class Expression(NamedTuple):
    """SQL for one column of a scan.

    kind     a row holds                  where it is empty  where it does not fit
    stored   the file's own number        NULL
    number   a DOUBLE, parsed from text   NaN                NULL
    integer  a BIGINT, parsed from text   NULL               NULL
    code     an index into `levels`       EMPTY              UNSEEN
    text     the text itself              NULL
    lookup   text, with its code in `table`  NULL
    vector   a list of DOUBLE or FLOAT    NULL               NULL
    """

    kind: str
    sql: str
    levels: Sequence[str] = ()
    table: str = ""
    # For a number or vector: SQL that knows every spelling, but takes far longer to plan.
    thorough: str = ""


def _few_levels(text: str, levels: list[str]) -> Expression:
    cases = " ".join(f"WHEN {text} = {literal(level)} THEN {code}" for code, level in enumerate(levels))
    sql = f"(CASE {cases} WHEN {text} IS NULL THEN {EMPTY} ELSE {UNSEEN} END)::TINYINT"
    return Expression("code", sql, levels)


class Wanted(NamedTuple):
    field: Field
    role: Role
    # The type that its floats take: the widest among the files of the table.
    floats: np.dtype[np.generic]


class UnusualNumbersError(Exception):
    """Some numbers are not spelled as the first are."""


def load(engine: Engine, scan: Scan, wanted: Sequence[Wanted], *, one_spelling: bool = False) -> list[Column]:
    loaders = [_Loader(engine, scan, each) for each in wanted]
    with engine.temporary():
        texts = [each.field for each in loaders if not (each.field.is_number or each.is_vector)]
        rows = (scan.whole or scan).first_texts(engine, texts)
        samples = {
            field: [cell for row in rows if (cell := row[at]) is not None] for at, field in enumerate(texts)
        }
        expressions = [each.expression(samples.get(each.field)) for each in loaders]
        arrays = engine.arrays(scan.select(*[_first_pass(expression) for expression in expressions]))
        again = {
            at: each.thorough
            for at, each in enumerate(expressions)
            if each.kind == "number" and np.ma.is_masked(arrays[at])
        }
        if again and one_spelling:
            raise UnusualNumbersError
        if again:
            for at, array in zip(again, engine.arrays(scan.select(*again.values())), strict=True):
                arrays[at] = array
        return [*map(_Loader.column, loaders, expressions, arrays)]


def _first_pass(expression: Expression) -> str:
    if expression.kind == "lookup":
        return "false"  # it takes a pass of its own
    return f"len({expression.sql})" if expression.kind == "vector" else expression.sql


def _nulls(array: Array) -> Array | None:
    return np.ma.getmaskarray(array) if np.ma.is_masked(array) else None


class _Loader:
    """Reads one column as its first rows suggest, which usually takes one pass, and again if they misled."""

    def __init__(self, engine: Engine, scan: Scan, wanted: Wanted) -> None:
        self.engine, self.scan = engine, scan
        self.field, self.role, self.floats = wanted
        self.is_vector = self.role == "number" and bool(_STORED_NUMBERS.fullmatch(self.field.type))
        self.blank = Column(f"column {shown(self.field.name)}", np.empty(0), place=scan.place)

    def expression(self, sample: list[str] | None) -> Expression:
        """It marks the rows that it does not suit."""
        sql, text = self.field.sql, self.field.text
        if self.is_vector:
            return Expression("vector", sql if self.field.type.startswith("FLOAT") else f"{sql}::DOUBLE[]")
        if sample is None:
            return Expression("stored", sql)
        if self.role == "number" and are_lists(sample):
            return Expression("vector", f"TRY_CAST({text} AS DOUBLE[])", thorough=list_sql(text))
        if self.role == "number":
            quick, thorough = number_sql(text, sample, self.scan.decimal_mark)
            return Expression("number", quick, thorough=thorough)
        if self.role == "key" and all(map(_PLAIN_INTEGER.fullmatch, sample)):
            return Expression("integer", integer_sql(text))
        if len(seen := set(sample)) > _FEW_LEVELS:
            # A window is small enough to fetch as text, which saves two passes over it.
            return Expression("text", text) if self.role == "key" and self.scan.whole else self._all_levels()
        # The positives are often too rare, or sorted too late, to be in the sample.
        usual = ["0", "1"] if self.role == "label" else []
        return _few_levels(text, sorted({*seen, *usual}))

    def _all_levels(self) -> Expression:
        """An expression that suits every row, at the cost of a pass over the file."""
        engine, text, distinct = self.engine, self.field.text, self.engine.new_name("distinct")
        values = f"SELECT DISTINCT v0 FROM ({self.scan.select(text)}) WHERE v0 IS NOT NULL"
        query = f"SELECT v0, (row_number() OVER (ORDER BY v0) - 1)::INTEGER AS code FROM ({values})"
        engine.execute(f"CREATE TEMP TABLE {distinct} AS {query}")
        ((count,),) = engine.rows(f"SELECT count(*) FROM {distinct}")
        if self.role == "label" and count > MOST_LABELS:
            raise InputError(
                f"Column {shown(self.field.name)} of {self.scan.name} has {count:,} different values, and labels may "
                f"have {MOST_LABELS:,}. If it holds scores, name it with {option('y_score')}."
            )
        texts, codes = engine.arrays(f"SELECT v0, code FROM {distinct}")
        levels = texts[np.argsort(codes)].tolist()
        if count <= _FEW_LEVELS:
            return _few_levels(text, levels)
        if count > _MOST_IN_ENUM:
            return Expression("lookup", text, levels, distinct)
        enum = engine.new_name("levels")
        engine.execute(f"CREATE TYPE {enum} AS ENUM (SELECT v0 FROM {distinct} ORDER BY code)")
        return Expression("code", f"COALESCE(enum_code({text}::{enum})::SMALLINT, {EMPTY})::SMALLINT", levels)

    def column(self, expression: Expression, array: Array) -> Column:
        """From what the first pass fetched."""
        if (column := self._finished(expression, array)).values.dtype.kind != "f":
            return column
        stored = column.values.astype(self.field.float_type, copy=False)
        return column._replace(values=widened(stored, self.floats))

    def _finished(self, expression: Expression, array: Array) -> Column:
        if expression.kind == "number":
            return self._numbers(expression, array)
        if expression.kind == "vector":
            return self._matrix(expression, array)
        if expression.kind == "text":
            codes, levels = encode_objects(np.ma.filled(array, ""))
            return self._codes(expression._replace(levels=levels), codes)
        if expression.kind == "lookup":
            return self._codes(expression, self._looked_up(expression))
        if expression.kind == "code" and array.min(initial=0) != UNSEEN:
            return self._codes(expression, array)
        if expression.kind == "stored" or (expression.kind == "integer" and self._only_empty(_nulls(array))):
            return self._plain(array)
        expression = self._all_levels()
        codes = self._looked_up(expression) if expression.kind == "lookup" else self._fetch(expression.sql)
        return self._codes(expression, codes)

    def _looked_up(self, expression: Expression) -> Array:
        # A join does not keep the order of the rows.
        numbered = self.scan.select(expression.sql, "row_number() OVER () - 1")
        rows, found = self.engine.arrays(
            f"SELECT v1, COALESCE(code, {EMPTY}) FROM ({numbered}) LEFT JOIN {expression.table} USING (v0)"
        )
        codes = np.empty_like(found)
        codes[rows] = found
        return codes

    def _fetch(self, sql: str) -> Array:
        return self.engine.arrays(self.scan.select(sql))[0]

    def _text_at(self, row: int) -> str:
        return self.engine.rows(f"{self.scan.select(self.field.text)} LIMIT 1 OFFSET {row}")[0][0]

    def _found(self, text: str, row: int) -> str:
        return f"Column {shown(self.field.name)} has {shown(text)} at {self.blank.place(row)}"

    def _only_empty(self, nulls: Array | None) -> bool:
        if nulls is None:
            return True
        return bool(self._fetch(f"COALESCE(trim({self.field.text}), '') = ''")[nulls].all())

    def _plain(self, array: Array) -> Column:
        return self.blank._replace(values=np.ma.filled(array, 0), absent=_nulls(array))

    def _codes(self, expression: Expression, codes: Array) -> Column:
        absent = codes == EMPTY if codes.size and codes.min() < 0 else None
        values = codes if absent is None else np.maximum(codes, 0)
        column = self.blank._replace(values=values, levels=expression.levels, absent=absent)
        if self.role == "label":
            return column
        keys = self._as_keys([level.rstrip("\0").strip() for level in expression.levels])
        return column if keys == expression.levels else replace_levels(column, keys)

    def _as_keys(self, texts: list[str]) -> list[str | None]:
        """With None for a gap, and 7 for 7.0. The file's first values decide, so that each window reads alike."""
        gaps = {"", "NULL", *GAP_MARKS}
        if not _GAP_WORDS.isdisjoint(texts) or ".0\n" in "\n".join([*texts, ""]):
            values = (self.scan.whole or self.scan).select(f"trim({self.field.text})")
            filled = f"SELECT v0 FROM ({values}) WHERE NOT {is_missing_sql('v0')} LIMIT {SAMPLE_ROWS}"
            first = [text for (text,) in self.engine.rows(filled)]
            are_numbers = all(map(PRINTED.fullmatch, first))
            if first and all(re.search("[0-9]", text) for text in first):
                gaps |= _GAP_WORDS if are_numbers else _GAP_WORDS - {"None"}  # a dose may be None or 10mg
            # One gap makes pandas write a whole part's IDs as floats.
            if are_numbers and any("." not in text for text in first):
                texts = [text.removesuffix(".0") if PRINTED.fullmatch(text) else text for text in texts]
        return [None if text in gaps else text for text in texts]

    def _numbers(self, expression: Expression, array: Array) -> Column:
        if (bad := _nulls(array)) is not None:
            raise self._not_a_number(expression, bad)
        values = np.ma.getdata(array)
        # A NaN makes both ends NaN, and then fails the comparisons.
        if not values.size or (values.min() > -EXACT_INTEGERS and values.max() < EXACT_INTEGERS):
            return self._plain(values)
        empty = np.isnan(values)
        filled = values[~empty]
        if (large := (np.abs(values) >= EXACT_INTEGERS) & np.isfinite(values)).any():
            number = integer_sql(self.field.text, "HUGEINT")
            if np.isfinite(filled).all() and not (filled % 1).any():
                kind = "UBIGINT" if filled.min() >= 0 else "BIGINT"
                whole = self._fetch(f"TRY_CAST({number} AS {kind})")
                if not np.ma.getmaskarray(whole)[large].any():
                    whole = np.where(
                        large, np.ma.getdata(whole), np.where(large | empty, 0, values).astype(whole.dtype)
                    )
                    whole = whole.astype(np.int64) if whole.max() < 2**63 else whole
                    return self.blank._replace(values=whole, absent=empty if empty.any() else None)
            if self._fetch(f"COALESCE(TRY_CAST({number}::DOUBLE AS HUGEINT) <> {number}, false)").any():
                raise inexact_error(f"{self.blank.name} of {self.scan.name}")
        return self.blank._replace(values=values, absent=empty if empty.any() else None)

    def _not_a_number(self, expression: Expression, bad: Array) -> InputError:
        row, others = int(bad.argmax()), int(bad.sum()) - 1
        if self.scan.whole is not None:
            every = self.scan.whole.select(expression.thorough)
            ((others,),) = self.engine.rows(f"SELECT count(*) - count(v0) - 1 FROM ({every})")
        text = self._text_at(row)
        found = self._found(text, row)
        if AMBIGUOUS.fullmatch(bare := text.strip().rstrip("% ")):
            return InputError(
                f"{found}, which could be {bare[:-4]}{bare[-3:]} or {bare[:-4]}.{bare[-3:]}. Write the column "
                "with no thousands separators and one kind of decimal mark, or with a fourth decimal."
            )
        more = f" (nor are the values in {others:,} more of its rows)" if others else ""
        return InputError(f"{found}, which is not a number{more}. Correct it, or leave the cell empty.")

    def _matrix(self, expression: Expression, lengths: Array) -> Column:
        """A list of scores in each row, one for each class."""
        sizes = np.ma.filled(lengths, 0)
        width = int(sizes.max(initial=0) and sizes[(sizes > 0).argmax()])
        if (odd := sizes != max(width, 1)).any():
            odd &= ~self._fetch(is_missing_sql(self.field.text))
        if not odd.any():
            flat = self._fetch(f"unnest({expression.sql})")
            # In a stored list, NULL is a missing item. From text, it is one that could not be read.
            if expression.thorough:
                odd[sizes > 0] = np.ma.getmaskarray(flat).reshape(-1, width or 1).any(axis=1)
        if odd.any() and expression.thorough and expression.sql != expression.thorough:
            return self._matrix(
                expression._replace(sql=expression.thorough), self._fetch(f"len({expression.thorough})")
            )
        if odd.any():
            row = int(odd.argmax())
            raise InputError(
                f"{self._found(self._text_at(row), row)}. Each row needs a list of "
                f"{width or 'as many'} numbers, separated by commas or spaces."
            )
        values = np.ma.filled(flat, np.nan).reshape(-1, width or 1)
        if not sizes.all():
            rows, values = values, np.full((len(sizes), width or 1), np.nan, flat.dtype)
            values[sizes > 0] = rows
        return self.blank._replace(values=values if width > 1 else values[:, 0])
