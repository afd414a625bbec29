"""Fetches the columns of one scan into NumPy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, shown
from fourfold.inputs.column import Column
from fourfold.kernels.threads import run_chunks
from fourfold.sources.engine import Engine
from fourfold.sources.expressions import (
    EMPTY,
    UNSEEN,
    Expression,
    all_levels,
    from_sample,
    integers,
    select,
    text_sql,
)
from fourfold.sources.levels import code_type, replace_levels
from fourfold.sources.number_text import AMBIGUOUS
from fourfold.sources.scan import Field, Scan
from fourfold.sources.table import Role

# From here on, a float no longer holds every whole number.
_EXACT_FLOATS = 2.0**53


def load(engine: Engine, scan: Scan, wanted: Sequence[tuple[Field, Role]]) -> list[Column]:
    expressions = from_sample(engine, scan, wanted)
    arrays = engine.arrays(select(scan, [_first_pass(expression) for expression in expressions]))
    again = {at: each.thorough for at, each in enumerate(expressions) if np.ma.is_masked(arrays[at])}
    if again := {at: sql for at, sql in again.items() if sql}:
        for at, array in zip(again, engine.arrays(select(scan, [*again.values()])), strict=True):
            arrays[at] = array
    return [
        _Loader(engine, scan, field, role).finish(expression, array)
        for (field, role), expression, array in zip(wanted, expressions, arrays, strict=True)
    ]


def _first_pass(expression: Expression) -> str:
    return f"len({expression.sql})" if expression.kind == "vector" else expression.sql


def _nulls(array: Array) -> Array | None:
    return np.ma.getmaskarray(array) if np.ma.is_masked(array) else None


def _positions(hashes: Array, known: Array) -> Array:
    order = np.argsort(known).astype(code_type(len(known)))
    ordered = known[order]
    codes = np.empty(len(hashes), order.dtype)

    def look_up(rows: slice) -> None:
        codes[rows] = order[np.searchsorted(ordered, np.ma.filled(hashes[rows], ordered[0]))]

    run_chunks(look_up, len(hashes))
    if (nulls := _nulls(hashes)) is not None:
        codes[nulls] = EMPTY
    return codes


class _Loader:
    """Turns one fetched array into a Column, and reads the column again if the sample misled."""

    def __init__(self, engine: Engine, scan: Scan, field: Field, role: Role) -> None:
        self.engine, self.scan, self.field, self.role = engine, scan, field, role
        self.blank = Column(f"column {shown(field.name)}", np.empty(0), place=scan.place)

    def finish(self, expression: Expression, array: Array) -> Column:
        if expression.kind == "number":
            return self._numbers(expression, array)
        if expression.kind == "vector":
            return self._matrix(expression, array)
        if expression.kind == "hash" or (expression.kind == "code" and array.min(initial=0) != UNSEEN):
            return self._codes(expression, array)
        if expression.kind == "stored" or (expression.kind == "integer" and self._only_empty(_nulls(array))):
            return self._plain(array)
        expression = all_levels(self.engine, self.scan, self.field, self.role)
        return self._codes(expression, self._fetch(expression.sql))

    def _fetch(self, sql: str) -> Array:
        return self.engine.arrays(select(self.scan, [sql]))[0]

    def _text_at(self, row: int) -> str:
        return self.engine.rows(f"{select(self.scan, [text_sql(self.field)])} LIMIT 1 OFFSET {row}")[0][0]

    def _found(self, text: str, row: int) -> str:
        return f"Column {shown(self.field.name)} has {shown(text)} at {self.blank.place(row)}"

    def _only_empty(self, nulls: Array | None) -> bool:
        if nulls is None:
            return True
        return bool(self._fetch(f"COALESCE(trim({text_sql(self.field)}), '') = ''")[nulls].all())

    def _plain(self, array: Array) -> Column:
        return self.blank._replace(values=np.ma.filled(array, 0), absent=_nulls(array))

    def _codes(self, expression: Expression, codes: Array) -> Column:
        if expression.hashes is not None:
            codes = _positions(codes, expression.hashes)
        absent = codes == EMPTY if codes.size and codes.min() < 0 else None
        values = codes if absent is None else np.maximum(codes, 0)
        column = self.blank._replace(values=values, levels=expression.levels, absent=absent)
        if self.role == "label":
            return column
        trimmed = [level.rstrip("\0").strip() or None for level in expression.levels]
        return column if trimmed == expression.levels else replace_levels(column, trimmed)

    def _numbers(self, expression: Expression, array: Array) -> Column:
        if (bad := _nulls(array)) is not None:
            raise self._not_a_number(expression, bad)
        values = np.ma.getdata(array)
        # A NaN makes both ends NaN, and then fails the comparisons.
        if not values.size or (values.min() > -_EXACT_FLOATS and values.max() < _EXACT_FLOATS):
            return self._plain(values)
        empty = np.isnan(values)
        filled = values[~empty]
        if filled.size and _EXACT_FLOATS <= np.abs(filled).max() <= 2.0**64 and (filled % 1 == 0).all():
            whole = self._fetch(integers(self.field, "UBIGINT" if filled.min() >= 0 else "BIGINT").sql)
            if np.array_equal(np.ma.getmaskarray(whole), empty):
                signed = np.ma.filled(whole, 0).max() < 2**63
                return self._plain(whole.astype(np.int64) if signed else whole)
        return self.blank._replace(values=values, absent=empty if empty.any() else None)

    def _not_a_number(self, expression: Expression, bad: Array) -> InputError:
        row, others = int(bad.argmax()), int(bad.sum()) - 1
        if self.scan.whole is not None:
            every = select(self.scan.whole, [expression.thorough])
            ((others,),) = self.engine.rows(f"SELECT count(*) - count(v0) - 1 FROM ({every})")
        text = self._text_at(row)
        found = self._found(text, row)
        if AMBIGUOUS.fullmatch(bare := text.strip().rstrip("% ")):
            return InputError(
                f"{found}, which could be {bare[:-4]}{bare[-3:]} or {bare[:-4]}.{bare[-3:]}. Write the "
                "column with one kind of decimal mark, and no thousands separators."
            )
        more = f" (nor are the values in {others:,} more of its rows)" if others else ""
        return InputError(f"{found}, which is not a number{more}. Correct it, or leave the cell empty.")

    def _matrix(self, expression: Expression, lengths: Array) -> Column:
        """A list of scores in each row, one for each class."""
        sizes = np.ma.filled(lengths, 0)
        width = int(sizes.max(initial=0) and sizes[(sizes > 0).argmax()])
        odd = sizes != width
        if odd.any() and not self._only_empty(odd):
            row = int((odd & self._fetch(f"COALESCE(trim({text_sql(self.field)}), '') <> ''")).argmax())
            raise InputError(
                f"{self._found(self._text_at(row), row)}. Each row needs a list of "
                f"{width or 'as many'} numbers, separated by commas."
            )
        flat = self._fetch(f"unnest({expression.sql})")
        values = np.full((len(sizes), width or 1), np.nan, flat.dtype)
        values[sizes > 0] = np.ma.filled(flat, np.nan).reshape(-1, width or 1)
        return self.blank._replace(values=values if width > 1 else values[:, 0])
