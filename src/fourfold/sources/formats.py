"""Tells a file's format from its content, since names mislead and standard input has none."""

from __future__ import annotations

import os
import re
from contextlib import closing

from fourfold.errors import InputError, shown
from fourfold.sources.delimited import scan_delimited
from fourfold.sources.engine import Engine
from fourfold.sources.json_files import scan_json
from fourfold.sources.layout import HEAD_LINES
from fourfold.sources.scan import Field, Scan
from fourfold.sources.spreadsheets import scan_workbook
from fourfold.sources.stored import StoredFile, has_byte_order_mark, in_utf8, lines, needs_recoding, store
from fourfold.summaries.saved.container import SIGNATURE

_HEAD_CHARACTERS = 1 << 22
_MOST_COMPRESSION = 50
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]])')
_OTHER_FORMATS = {
    b"\x93NUMPY": "a NumPy file",
    b"ARROW1": "an Arrow (Feather) file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"SQLite format": "an SQLite database",
    b"%PDF-": "a PDF",
}


def scan_file(engine: Engine, path: str, encoding: str | None) -> Scan:
    """Describe a file. One with nothing in it has no fields."""
    file = store(engine, path)
    with open(file.path, "rb") as stream:
        start = stream.read(16)
    if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and path.endswith(".parquet")):
        return _scan_parquet(engine, file)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return scan_workbook(engine, file)
    if start.startswith(SIGNATURE):
        raise InputError(
            f"{file.name} is a saved summary, not a table. Give its file name to fourfold evaluate, threshold or "
            "merge or, in Python, to fourfold.load()."
        )
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(f"{file.name} is {kind}. Save the table as CSV, Parquet, JSON or xlsx.")
    if encoding is not None and needs_recoding(encoding):
        file = in_utf8(engine, file, encoding)
    head = _head(file)
    text = "".join(head)
    if "\0" in text[:4] or text[:100].count("\0") > 25:
        raise UnicodeError  # UTF-16 without its byte-order mark is valid UTF-8, full of zeros
    if not text.strip():
        return Scan(file.name, [], "")
    if _JSON_START.match(text):
        scan = scan_json(engine, in_utf8(engine, file, "utf-8") if has_byte_order_mark(file) else file, head)
        return scan._replace(rows_at_most=_estimated_rows(file, text.split("{")))
    if re.search(r"\.(jsonl?|ndjson)(\.\w{2,3})?$", file.name, re.I) and "{" in text:
        raise InputError(f"{file.name} starts with {shown(text.split()[0])}, which is not JSON. Remove that.")
    return scan_delimited(engine, file, head)._replace(rows_at_most=_estimated_rows(file, head[1:]))


def _estimated_rows(file: StoredFile, first_rows: list[str]) -> float:
    """Twice as many as there would be if all were as long as the median of the first."""
    lengths = sorted(map(len, first_rows)) or [1]
    size = os.path.getsize(file.path) * (1 if file.compression == "none" else _MOST_COMPRESSION)
    return 2 * size / max(1, lengths[len(lengths) // 2])


def _head(file: StoredFile) -> list[str]:
    head, size = [], 0
    with closing(lines(file, _HEAD_CHARACTERS)) as source:
        for line in source:
            head.append(line)
            size += len(line)
            if len(head) == HEAD_LINES or size >= _HEAD_CHARACTERS:
                break
    return head


def _scan_parquet(engine: Engine, file: StoredFile) -> Scan:
    rows = f"FROM read_parquet({file.sql}, hive_partitioning = false, binary_as_string = true)"
    described = engine.rows(f"DESCRIBE {rows}")
    # DuckDB ignores case, so it renames the second of "Score" and "score" to "score_1".
    real = {name for (name,) in engine.rows(f"SELECT name FROM parquet_schema({file.sql})")}
    fields = [
        Field(
            name if name in real else re.sub("_[0-9]+$", "", name), '"' + name.replace('"', '""') + '"', kind
        )
        for name, kind, *_ in described
    ]
    ((count,),) = engine.rows(f"SELECT num_rows FROM parquet_file_metadata({file.sql})")
    return Scan(file.name, fields, rows, rows_at_most=count, parquet=file.sql)
