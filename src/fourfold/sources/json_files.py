"""Scans JSON Lines and JSON. Values are read as text, so a late value of another type is no failure."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fourfold.errors import InputError, listed
from fourfold.sources.engine import Engine, literal
from fourfold.sources.scan import Field, Scan, json_pointer
from fourfold.sources.stored import StoredFile, lines

_SAMPLE = 20_000
_NESTED_SAMPLE = 100
_DEEPEST = 5
_MOST_FIELDS = 50_000
# Scans a document that is a harness's log, and gives None for any other.
AsLog = Callable[[Engine, StoredFile, dict[str, Any]], Scan | None]


def scan_json(engine: Engine, file: StoredFile, head: list[str], as_log: AsLog) -> Scan:
    filled = [line.strip() for line in head if line.strip()]
    if filled[0].startswith("["):
        return scan_records(engine, file, "array")
    if sum(line.startswith("{") for line in head) > 1 and filled[0].endswith("}"):
        return scan_records(engine, file, "newline_delimited")
    return _scan_document(engine, file, as_log)


def scan_records(engine: Engine, file: StoredFile, layout: str) -> Scan:
    records = f"read_json_objects({file.text_arguments}, format = '{layout}')"
    keys = engine.rows(f"SELECT json_keys(json) FROM {records} LIMIT {_SAMPLE}")
    names = list(dict.fromkeys(name for (row,) in keys for name in row or ()))
    if keys and not 0 < len(names) <= _MOST_FIELDS:
        raise _not_a_table(file)
    paths: dict[str, tuple[str, ...]] = {name: (name,) for name in names}
    for (text,) in engine.rows(f"SELECT json FROM {records} LIMIT {_NESTED_SAMPLE}"):
        # DuckDB reads some JSON that Python refuses. Such a row adds no names.
        with suppress(ValueError, RecursionError):
            for path in _paths(json.loads(text)):
                paths.setdefault(".".join(path), path)
    fields = [Field(name, f"(json ->> {literal(json_pointer(path))})") for name, path in paths.items()]
    return Scan(file.name, fields[:_MOST_FIELDS], f"FROM {records}")


def _paths(value: object, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each value in an object, and in the objects inside it."""
    if isinstance(value, dict) and len(above) < _DEEPEST:
        for key, entry in value.items():
            yield from _paths(entry, (*above, key))
    elif above:
        yield above


def _not_a_table(file: StoredFile) -> InputError:
    return InputError(
        f'{file.name} holds no table. It needs one object for each row, such as {{"label": 1, "score": 0.9}}.'
    )


def _scan_document(engine: Engine, file: StoredFile, as_log: AsLog) -> Scan:
    """A file that is one object, or objects that span lines. It is read whole."""
    text = "".join(lines(file)).strip()
    try:
        document, end = json.JSONDecoder().raw_decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{file.name} is not valid JSON at line {error.lineno:,}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise _not_a_table(file) from None
    if end < len(text):
        return scan_records(engine, file, "unstructured")
    return as_log(engine, file, document) or scan_rows(engine, file, _records(document, file))


def scan_rows(engine: Engine, file: StoredFile, records: list[dict[str, object]]) -> Scan:
    """Of what was made from a file."""
    copy = StoredFile(file.name, engine.scratch_file())
    with open(copy.path, "w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in records)
    return scan_records(engine, copy, "newline_delimited")


def _records(document: dict[str, Any], file: StoredFile) -> list[dict[str, object]]:
    """The rows of an object, in each of the forms that pandas writes and that people wrap rows in."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    wrapped = [key for key, value in lists.items() if value and isinstance(value[0], dict)]
    if len(wrapped) > 1:
        raise InputError(f"{file.name} holds several tables: {listed(wrapped)}. Save one by itself.")
    if wrapped:
        return lists[wrapped[0]]
    try:
        if {"columns", "data"} <= lists.keys():
            return [dict(zip(map(str, lists["columns"]), row, strict=True)) for row in lists["data"]]
        if lists:
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    except (TypeError, ValueError):
        raise InputError(f"The lists in {file.name} differ in length, so they are not a table.") from None
    if not document or not all(isinstance(value, dict) for value in document.values()):
        return [document]
    inner = list(dict.fromkeys(key for value in document.values() for key in value))
    # Row numbers, or else the longer side, are the rows.
    numbered = [all(map(str.isdigit, keys)) for keys in (inner, document)]
    if (numbered[0], len(inner)) >= (numbered[1], len(document)):
        return [{name: column.get(key) for name, column in document.items()} for key in inner]
    return [{"id": key, **record} for key, record in document.items()]
