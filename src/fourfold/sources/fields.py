"""Turns a file's own columns into ones that hold what their owner meant."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fourfold.sources.engine import Engine, literal
from fourfold.sources.expressions import is_number, select
from fourfold.sources.json_files import json_pointer
from fourfold.sources.label_text import as_number
from fourfold.sources.names import loose
from fourfold.sources.scan import Field, Scan
from fourfold.sources.source import FileSource
from fourfold.sources.table import Role

_MLLIB_VECTOR = re.compile(r'STRUCT\("?type"? \w+, "?size"? [^,]+, indices [^,]+, "?values"? DOUBLE\[\]\)')
_NESTED_SAMPLE = 20_000


def as_meant(field: Field, role: Role, source: FileSource) -> Field:
    """The column as it is read for a role. Whatever `source` says about single cells applies here."""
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
    if is_number(field):
        # A float32 column holds -99.9 rounded.
        kind = "FLOAT" if field.type == "FLOAT" else "DOUBLE"
        tests = [f"{field.sql}::{kind} = TRY_CAST('{number}' AS {kind})" for number in numbers]
    else:
        text = f"trim({field.sql}::VARCHAR)"
        tests = [f"{text} = {literal(code)}" for code in codes]
        tests += [f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE) = '{number}'::DOUBLE" for number in numbers]
    return field._replace(sql=f"(CASE WHEN {' OR '.join(tests or ['false'])} THEN NULL ELSE {field.sql} END)")


def nested_field(engine: Engine, scan: Scan, name: str) -> Field | None:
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
    ((found,),) = engine.rows(f"SELECT count(v0) FROM ({select(scan, [text])} LIMIT {_NESTED_SAMPLE})")
    if not found:
        return None
    if is_text or re.search(r"MAP\(|JSON|VARIANT", outer.type):
        return Field(name, text)
    # Stored values keep their type. DuckDB counts a list's items from 1.
    sql = outer.sql
    for key in keys:
        is_list = _type_of(engine, scan, sql).endswith("]")
        sql += f"[{int(key) + 1}]" if is_list else f"[{literal(key)}]"
    return Field(name, sql, _type_of(engine, scan, sql), outer.is_float16)


def _type_of(engine: Engine, scan: Scan, sql: str) -> str:
    ((_, kind, *_),) = engine.rows(f"DESCRIBE {select(scan, [sql])}")
    return kind
