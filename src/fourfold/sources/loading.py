"""Fetches columns into NumPy, by SQL that yields each as numbers or codes."""

from __future__ import annotations

import json
import re
from collections.abc import Generator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column, replace_levels
from fourfold.inputs.numbers import EXACT_INTEGERS, inexact_error, widened
from fourfold.kernels import encode_objects
from fourfold.sources.engine import literal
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
