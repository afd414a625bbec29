"""Keeps the rows of a file that meet an SQL condition.

DuckDB parses the condition, and only SQL made from its checked tree is run. Text is read as the numbers, dates or
booleans that it is compared with.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

import duckdb

from fourfold.errors import InputError, option, shown
from fourfold.sources.engine import Engine, literal
from fourfold.sources.number_text import integer_sql, is_missing_sql, number_sql
from fourfold.sources.scan import SAMPLE_ROWS, Field, Kept, Scan

Node: TypeAlias = dict[str, Any]  # of DuckDB's syntax tree

_OF_ONE_ROW = {"BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT"}
_OF_ONE_ROW |= {"FUNCTION", "OPERATOR", "TYPE"}
# These can open other files, have effects, or would keep other rows in each pass over the file.
_BARRED = re.compile(
    r"json_serialize_plan|random|(gen_random_)?uuid(v\d)?|(next|set)val|setseed|sleep_ms|write_log"
)
_CLOCK = re.compile(r"current_(date|timestamp)|localtimestamp|now|today")
_EQUALITY = re.compile(r"COMPARE_(NOT_?)?(EQUAL|IN|DISTINCT_FROM)")
_OTHER_DATE = re.compile(
    r"(\d\d?[-/]\d\d?|(\d\d?[- ])?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))[-/ ]\d\d", re.I
)
_BARE_DATE = re.compile(r"\b(19|20)\d\d([-/]\d\d?[-/]\d\d?|-\d\d)\b")
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_REFUSED = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError)


class Where(NamedTuple):
    text: str
    parts: list[Node]  # those that AND joins


def parsed(engine: Engine, text: str) -> Where:
    if bare_date := _BARE_DATE.search(_QUOTED.sub("", text)):
        raise _refusal(text, f"without quotes, '{bare_date[0]}' is a sum and no date")
    found = _statement(engine, text)
    if found["error"]:
        raise _refusal(text, found["error_message"])
    query, *others = (each["node"] for each in found["statements"])
    bare = _statement(engine, "true")["statements"][0]["node"]
    if others or query | {"where_clause": None} != bare | {"where_clause": None}:
        raise _refusal(text, "it goes on after the condition")
    tree = query["where_clause"]
    for node in _nodes(tree):
        if node["class"] not in _OF_ONE_ROW or _BARRED.fullmatch(node.get("function_name", "").lower()):
            raise _refusal(text, "it may use nothing but each row's own values")
    for node in [
        node for node in _nodes(tree) if _CLOCK.fullmatch(_name(node).lower()) and not _operands(node)
    ]:
        # Time moves on between two passes.
        kind, now = _value(engine, node)
        fixed = _statement(engine, f"{literal(now)}::{kind}")["statements"][0]["node"]["where_clause"]
        node.clear()
        node.update(fixed)
    return Where(text, tree["children"] if tree["type"] == "CONJUNCTION_AND" else [tree])


def columns_in(part: Node) -> list[str]:
    return [_name(node) for node in _nodes(part) if node["class"] == "COLUMN_REF"]


def _refusal(text: str, cause: str) -> InputError:
    example = option("where", "age >= 65")
    return InputError(
        f"The condition {shown(text, 200)} cannot be used: {cause}. Write one in SQL, as in {example}."
    )


def _statement(engine: Engine, condition: str) -> Node:
    ((tree,),) = engine.rows(f"SELECT json_serialize_sql({literal(f'SELECT 1 WHERE {condition}')})")
    return json.loads(tree)


def _sql(engine: Engine, node: Node) -> str:
    whole = _statement(engine, "true")
    whole["statements"][0]["node"]["where_clause"] = node
    ((sql,),) = engine.rows(f"SELECT json_deserialize_sql({literal(json.dumps(whole))})")
    return f"({sql.removeprefix('SELECT 1 WHERE ')})"


def _value(engine: Engine, constant: Node) -> tuple[str, str]:
    """Its type, and its value as text."""
    sql = _sql(engine, constant)
    return engine.rows(f"SELECT typeof({sql}), {sql}::VARCHAR")[0]


def _name(node: Node) -> str:
    return node.get("function_name") or ".".join(node.get("column_names", ()))


def _operands(holder: Any) -> list[Node]:
    values = holder.values() if isinstance(holder, dict) else holder
    inside: list[Any] = [each for each in values if isinstance(each, dict | list)]
    return [node for each in inside for node in ([each] if "class" in each else _operands(each))]


def _nodes(node: Node) -> Iterator[Node]:
    """Each after its operands."""
    for operand in _operands(node):
        yield from _nodes(operand)
    yield node


def _date_sql(text: str) -> str:
    """As the clock showed it, whatever the zone. DuckDB alone would take 25-03-24 for the year 25."""
    clock = rf"regexp_extract({text}, '^\d{{4}}[-/]\d+[-/]\d+([T ][\d:.]+)?')"
    return f"COALESCE(TRY_CAST({clock} AS TIMESTAMP), try_strptime({text}, ['%Y%m%d', '%d.%m.%Y']))"


class _Text:
    """The ways to read a column of text. Its first rows are looked at only if a condition needs that."""

    def __init__(self, scan: Scan, field: Field) -> None:
        self._scan, self.field = scan, field

    def sql(self, kind: str) -> str:
        text = f"nullif(trim({self.field.sql}), '')"
        ways = {"text": text, "date": _date_sql(text), "boolean": f"TRY_CAST({text} AS BOOLEAN)"}
        return ways.get(kind) or self._number

    @cached_property
    def _number(self) -> str:
        text = self.field.sql
        sample = [cell for (cell,) in self._scan.first_texts([self.field]) if cell]
        # A float would confuse long IDs with their neighbours.
        if any(len(cell) > 15 for cell in sample) and all(map(str.isdigit, sample)):
            return integer_sql(text, "HUGEINT")
        # Outside a CASE, DuckDB would try every spelling on every row, to share the work between them.
        number = number_sql(text, sample, self._scan.decimal_mark)[1]
        return f"CASE WHEN {text} IS NOT NULL THEN nullif({number}, 'nan') END"

    @cached_property
    def likely(self) -> list[str]:
        """The kinds of value that suit most of its first rows, the best first."""
        kinds = ["number", "date", "boolean", "text"]
        cells = (
            f"{self._scan.select(is_missing_sql(self.field.sql), *map(self.sql, kinds))} LIMIT {SAMPLE_ROWS}"
        )
        ((filled, *read),) = self._scan.engine.rows(f"SELECT count(COLUMNS(*)) FROM ({cells}) WHERE NOT v0")
        return [kind for kind, count in zip(kinds, read, strict=True) if 2 * count >= filled]


class Filter:
    """A condition as SQL for the files that have these fields. The first of them shows what its text holds."""

    def __init__(self, condition: Where, scan: Scan, fields: Mapping[str, Field]) -> None:
        self._engine, self._text, self._scan, self._fields = scan.engine, condition.text, scan, fields
        self._texts = {name: _Text(scan, f) for name, f in fields.items() if f.type == "VARCHAR"}
        self._stand_ins: dict[str, str] = {}  # for each use of a column, its name in the tree and its SQL
        self._converted: list[tuple[_Text, str]] = []
        self._condition = condition

    @cached_property
    def _holds(self) -> str:
        parts = deepcopy(self._condition.parts)
        for part in parts:
            for node in _nodes(part):
                self._read_columns(node, _operands(node))
            self._read_columns({"class": "CONJUNCTION", "type": ""}, [part])
        return f"({' AND '.join(map(self._written, parts))})::BOOLEAN"

    def _written(self, node: Node) -> str:
        sql = _sql(self._engine, node)
        for name, column in self._stand_ins.items():
            sql = sql.replace(name, f"({column})")
        return sql

    def _read_columns(self, parent: Node, operands: Sequence[Node]) -> None:
        constants = [node for node in operands if not columns_in(node)]
        uses: dict[str, tuple[_Text, str]] = {}
        for node in (node for node in operands if node["class"] == "COLUMN_REF"):
            name, stand_in = _name(node), f"c{uuid4().hex}"
            node["column_names"], self._stand_ins[stand_in] = [stand_in], self._fields[name].sql
            if text := self._texts.get(name):
                uses[stand_in] = text, self._kind(text, parent, constants)
        self._stand_ins |= {name: text.sql(kind) for name, (text, kind) in uses.items()}
        if uses and parent["class"] == "FUNCTION":
            try:
                self._engine.rows(f"DESCRIBE {self._scan.select(self._written(parent))}")
            except duckdb.BinderException:  # a function of text, such as LIKE
                self._stand_ins |= {name: text.sql("text") for name, (text, _) in uses.items()}
                return
        self._converted += [(text, kind) for text, kind in uses.values() if kind != "text"]

    def _kind(self, text: _Text, parent: Node, constants: Sequence[Node]) -> str:
        """That of the constant which a column is compared with, or else its own."""
        if parent["class"] in ("CAST", "COLLATE") or _name(parent) in ("||", "concat", "concat_ws"):
            return "text"
        if not (constants and parent["type"].startswith("COMPARE_")):
            return text.likely[0]
        kind, value = _value(self._engine, constants[0])
        if kind.startswith(("DATE", "TIMESTAMP")):
            return "date"
        if kind != "VARCHAR":
            return "boolean" if kind == "BOOLEAN" or text.likely[0] == "boolean" else "number"
        is_date = bool(re.match(r"\d{4}[-/]\d+[-/]\d", value))
        if _EQUALITY.fullmatch(parent["type"]):
            return "date" if is_date and "date" in text.likely else "text"
        # In the order of text, 01/03/2024 would come before 02/01/2024.
        return "date" if is_date or _OTHER_DATE.match(value) else text.likely[0]

    def applied(self, scan: Scan) -> Scan:
        """The scan of the rows that meet it, which may be none."""
        try:
            kept = Kept(scan, self._holds)
            _, count, undecided = kept.counts
        except _REFUSED as error:
            # If the file is at fault, this says so.
            self._engine.rows(
                scan.select("count(*)", *(f"count({field.sql})" for field in self._fields.values()))
            )
            cause = re.sub(
                r"^[\w ]*Error: |\. You might.*| when casting from.*", "", str(error).partition("\n")[0]
            )
            raise _refusal(self._text, cause.rstrip(".")) from None
        for text, kind in self._converted if undecided else ():
            is_odd = (
                f"{text.sql(kind)} IS NULL AND NOT {is_missing_sql(text.field.sql)} AND {self._holds} IS NULL"
            )
            cells = scan.select(text.field.sql, "row_number() OVER () - 1", is_odd)
            for cell, row in self._engine.rows(f"SELECT v0, v1 FROM ({cells}) WHERE v2 LIMIT 1"):
                as_gap = f" If that marks a gap, give {option('na', cell)} instead." * (kind in text.likely)
                raise InputError(
                    f"The condition needs a {kind} in column {shown(text.field.name)}, which has {shown(cell)} at "
                    f"{scan.place(row)}. Convert the column in the condition, with try_cast() or strptime().{as_gap}"
                )

        def narrowed(rows: str) -> str:
            # DuckDB may test a line of text before it knows that the line is no row, such as a repeated header.
            return f"FROM (SELECT * {rows}) WHERE {self._holds if scan.is_parquet else f'TRY({self._holds})'}"

        repair = (own := scan.repair) and (lambda: narrowed(own()))
        return replace(scan, rows=narrowed(scan.rows), kept=kept, path="", repair=repair, rows_at_most=count)
