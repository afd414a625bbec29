"""The SQL that yields each cleaned column of a scan as numbers or codes. Nothing here fetches the rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.errors import InputError, option, shown
from fourfold.sources.engine import Engine, literal
from fourfold.sources.number_text import are_lists, list_sql, number_sql
from fourfold.sources.scan import Field, Scan
from fourfold.sources.table import Role

SAMPLE_ROWS = 2048
MOST_LABELS = 1_000_000
# Codes that index no level.
EMPTY, UNSEEN = -1, -2

_SAMPLE_CELLS = 100_000
_STORED_NUMBER = re.compile("BOOLEAN|FLOAT|DOUBLE|U?(TINYINT|SMALLINT|INTEGER|BIGINT)")
_STORED_NUMBERS = re.compile(rf"({_STORED_NUMBER.pattern})\[[0-9]*\]")
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
# Up to this many comparisons cost less than another pass over the file.
_FEW_LEVELS = 16
# Beyond this many, casting to an ENUM costs more than a pass of its own with a join.
_MOST_IN_ENUM = 2**15 - 1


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


def is_number(field: Field) -> bool:
    return bool(_STORED_NUMBER.fullmatch(field.type))


def text_sql(field: Field) -> str:
    if field.type == "VARCHAR":
        return field.sql
    return f"to_json({field.sql})::VARCHAR" if field.type.endswith("]") else f"{field.sql}::VARCHAR"


def select(scan: Scan, expressions: Sequence[str]) -> str:
    return f"SELECT {', '.join(f'{sql} AS v{at}' for at, sql in enumerate(expressions))} {scan.rows}"


def first_texts(
    engine: Engine, scan: Scan, fields: Sequence[Field], most: int
) -> list[tuple[str | None, ...]]:
    """The first rows of some columns as text: fewer rows, where the columns are many."""
    if not fields:
        return []
    limit = min(most, max(50, _SAMPLE_CELLS // len(fields)))
    texts = ", ".join(text_sql(field._replace(sql=f"v{at}")) for at, field in enumerate(fields))
    return engine.rows(f"SELECT {texts} FROM ({select(scan, [field.sql for field in fields])} LIMIT {limit})")


def _is_vector(field: Field, role: Role) -> bool:
    return role == "number" and bool(_STORED_NUMBERS.fullmatch(field.type))


def from_sample(engine: Engine, scan: Scan, wanted: Sequence[tuple[Field, Role]]) -> list[Expression]:
    """Expressions that suit the first rows, and so usually read the file in one pass.

    Each marks the rows that it does not suit, so that those columns can be read again.
    """
    texts = [field for field, role in wanted if not (is_number(field) or _is_vector(field, role))]
    rows = first_texts(engine, scan.whole or scan, texts, SAMPLE_ROWS)
    samples = {
        field: [cell for row in rows if (cell := row[at]) is not None] for at, field in enumerate(texts)
    }
    return [_expression(engine, scan, field, role, samples.get(field)) for field, role in wanted]


def _expression(engine: Engine, scan: Scan, field: Field, role: Role, sample: list[str] | None) -> Expression:
    if _is_vector(field, role):
        return Expression("vector", field.sql if field.type.startswith("FLOAT") else f"{field.sql}::DOUBLE[]")
    if sample is None:
        return Expression("stored", field.sql)
    text = text_sql(field)
    if role == "number" and are_lists(sample):
        return Expression("vector", f"TRY_CAST({text} AS DOUBLE[])", thorough=list_sql(text))
    if role == "number":
        quick, thorough = number_sql(text, sample, scan.decimal_mark)
        return Expression("number", quick, thorough=thorough)
    if role == "key" and all(map(_PLAIN_INTEGER.fullmatch, sample)):
        return integers(field)
    if len(seen := set(sample)) > _FEW_LEVELS:
        # A window is small enough to fetch as text, which saves two passes over it.
        if role == "key" and scan.whole is not None:
            return Expression("text", text)
        return all_levels(engine, scan, field, role)
    # The positives are often too rare, or sorted too late, to be in the sample.
    usual = ["0", "1"] if role == "label" else []
    return _few_levels(text, sorted({*seen, *usual}))


def integers(field: Field, sql_type: str = "BIGINT") -> Expression:
    """Whole numbers, from text that is written the one way that they print: 7, and never 007 or 7.0."""
    text = text_sql(field)
    number = f"TRY_CAST({text} AS {sql_type})"
    return Expression("integer", f"CASE WHEN {number}::VARCHAR = trim({text}) THEN {number} END")


def all_levels(engine: Engine, scan: Scan, field: Field, role: Role) -> Expression:
    """An expression that suits every row, at the cost of a pass over the file. It needs `engine.temporary()`."""
    text, distinct = text_sql(field), engine.new_name("distinct")
    values = f"SELECT DISTINCT v0 FROM ({select(scan, [text])}) WHERE v0 IS NOT NULL"
    query = f"SELECT v0, (row_number() OVER (ORDER BY v0) - 1)::INTEGER AS code FROM ({values})"
    engine.execute(f"CREATE TEMP TABLE {distinct} AS {query}")
    ((count,),) = engine.rows(f"SELECT count(*) FROM {distinct}")
    if role == "label" and count > MOST_LABELS:
        raise InputError(
            f"Column {shown(field.name)} of {scan.name} has {count:,} different values, and labels may have "
            f"{MOST_LABELS:,}. If it holds scores, name it with {option('y_score')}."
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


def _few_levels(text: str, levels: list[str]) -> Expression:
    cases = " ".join(f"WHEN {text} = {literal(level)} THEN {code}" for code, level in enumerate(levels))
    sql = f"(CASE {cases} WHEN {text} IS NULL THEN {EMPTY} ELSE {UNSEEN} END)::TINYINT"
    return Expression("code", sql, levels)
