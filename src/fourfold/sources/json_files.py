"""Scans JSON Lines and JSON, and the logs that lm-eval and Inspect keep in them, with a row for each attempt.

Values are read as text, so a late value of another type is no failure.
"""

import codecs
import glob
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fourfold.errors import InputError, counted, listed, shown
from fourfold.sources.engine import literal
from fourfold.sources.scan import Field, Scan, json_pointer
from fourfold.sources.stored import StoredFile
from fourfold.sources.table import Log

_SAMPLE = 20_000
_NESTED_SAMPLE = 100
_DEEPEST = 5
_MOST_FIELDS = 50_000
_SAMPLES_FILE = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl(\.\w+)?")
_OF_LM_EVAL = {"doc_id", "doc", "resps", "filtered_resps"}
# Older logs do not list their metrics, which are then all the other keys.
_NO_METRICS = {*_OF_LM_EVAL, "target", "arguments", "filter", "doc_hash", "prompt_hash", "target_hash"}
# Correct, partial, incorrect and no answer
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}


def scan_json(file: StoredFile, head: list[str]) -> Scan:
    with file.open() as stream:
        has_mark = stream.read(3) == codecs.BOM_UTF8
    if has_mark or head[0].endswith("\r"):
        # DuckDB takes no byte-order mark, and a carriage return alone for no line end. No JSON text holds a bare one.
        file = file.copy(line.replace("\r", "\n").encode() for line in file.lines())
    filled = [line.strip() for line in head if line.strip()]
    if filled[0].startswith("["):
        scan = _scan_records(file, "array")
    elif sum(line.startswith("{") for line in head) > 1 and filled[0].endswith("}"):
        scan = _scan_records(file, "newline_delimited")
    else:
        scan = _scan_document(file)
    return _as_lm_eval(scan, head[0]) if {*scan.columns} >= _OF_LM_EVAL else scan


def _scan_records(file: StoredFile, layout: str) -> Scan:
    records = f"read_json_objects({file.text_arguments}, format = '{layout}')"
    keys = file.engine.rows(f"SELECT json_keys(json) FROM {records} LIMIT {_SAMPLE}")
    names = list(dict.fromkeys(name for (row,) in keys for name in row or ()))
    if keys and not 0 < len(names) <= _MOST_FIELDS:
        raise _not_a_table(file)
    paths: dict[str, tuple[str, ...]] = {name: (name,) for name in names}
    for (text,) in file.engine.rows(f"SELECT json FROM {records} LIMIT {_NESTED_SAMPLE}"):
        # DuckDB reads some JSON that Python refuses. Such a row adds no names.
        with suppress(ValueError, RecursionError):
            for path in _paths(json.loads(text)):
                paths.setdefault(".".join(path), path)
    fields = [Field(name, f"(json ->> {literal(json_pointer(path))})") for name, path in paths.items()]
    return Scan(file, fields[:_MOST_FIELDS], f"FROM {records}")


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


def _scan_document(file: StoredFile) -> Scan:
    """A file that is one object, or objects that span lines. It is read whole."""
    text = "".join(file.lines()).strip()
    try:
        document, end = json.JSONDecoder().raw_decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{file.name} is not valid JSON at line {error.lineno:,}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise _not_a_table(file) from None
    if end < len(text):
        return _scan_records(file, "unstructured")
    if {"results", "model_name_sanitized"} <= document.keys():
        raise InputError(
            f"{file.name} has only lm-eval's totals. Name the samples_*.jsonl files that --log_samples writes."
        )
    if {"version", "status", "eval", "plan"} <= document.keys():
        return _scan_inspect(file, document, document.get("samples"))
    # The lists of a lone sample of lm-eval are no columns.
    return scan_rows(file, [document] if document.keys() >= _OF_LM_EVAL else _records(document, file))


def scan_rows(file: StoredFile, records: list[dict[str, object]]) -> Scan:
    """Of what was made from a file."""
    return _scan_records(file.copy(f"{json.dumps(row)}\n".encode() for row in records), "newline_delimited")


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


def _with_log(scan: Scan, log: Log) -> Scan:
    """`question` tells apart the samples of several tasks, whose IDs repeat."""
    own = next(field.sql for field in scan.fields if field.name == log.id)
    more = {"task": literal(log.task), "question": f"({literal(log.task + '/')} || {own})"}
    fields = [Field(name, sql) for name, sql in more.items() if name not in scan.columns]
    return replace(scan, fields=[*scan.fields, *fields], log=log)


def _as_lm_eval(scan: Scan, first_line: str) -> Scan:
    """The name and the neighbours of a file of lm-eval's samples say whose they are."""
    scores = [name for name in scan.columns if name not in _NO_METRICS and "." not in name]
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        scores = [*map(str, json.loads(first_line)["metrics"])]
    place = Path(scan.file.original).absolute()
    if not (named := _SAMPLES_FILE.fullmatch(place.name)):
        return _with_log(scan, Log(place.name.partition(".json")[0], "", "doc_id", scores))
    model = place.parent.name
    for results in place.parent.glob(f"*_{glob.escape(named['date'])}.json"):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            model = str(json.loads(results.read_bytes())["model_name"] or model)
    return _with_log(scan, Log(model, named["task"], "doc_id", scores))


def scan_log_archive(file: StoredFile) -> Scan | None:
    """None for any other ZIP archive."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    is_log = file.name.endswith(".eval")
    try:
        with zipfile.ZipFile(file.path) as archive:
            names = {*archive.namelist()}
            is_log |= "_journal/start.json" in names or {"header.json", "summaries.json"} <= names
            if not is_log:
                return None
            if "header.json" not in names:
                raise InputError(
                    f"{file.name} is the log of a run that has not ended. Wait for it, or retry it."
                )
            header, samples = (json.loads(archive.read(name)) for name in ("header.json", "summaries.json"))
    except InputError:
        raise
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError, KeyError, ValueError) as error:
        if is_log:
            raise InputError(f"{file.name} is not a whole log of Inspect: {error}. Copy it again.") from None
        return None
    return _scan_inspect(file, header, samples)


def _scan_inspect(file: StoredFile, header: Any, samples: Any) -> Scan:
    if not samples:
        raise InputError(f"{file.name} has no samples. Run Inspect without --no-log-samples.")
    try:
        # A sample that was run again replaces its first record.
        samples = [*{(each["id"], each["epoch"]): each for each in samples}.values()]
        scores = [dict(_scores(each)) for each in samples]
        names = [*dict.fromkeys(name for own in scores for name in own)]
        rows = [
            {key: each.get(key) for key in ("id", "epoch", "target", "metadata")} | dict.fromkeys(names) | own
            for each, own in zip(samples, scores, strict=True)
        ]
        run, config = header["eval"], header["eval"].get("config", {})
        reducers = config.get("epochs_reducer") if config.get("epochs", 1) > 1 else None
        log = Log(
            str(run["model"]), str(run["task"]), "id", names, [*map(str, reducers or ())], header["status"]
        )
        errored = [each["id"] for each, own in zip(samples, scores, strict=True) if each.get("error") and own]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{file.name} is not a log as Inspect writes them: {shown(error)}.") from None
    if not names:
        raise InputError(f"No sample of {file.name} has a score. Score them with `inspect score`.")
    note = f"In {file.name}, {counted(len(errored), 'attempt')} errored and still got a score, at "
    notes = (f"{note}{listed(dict.fromkeys(errored), 5)}.",) * bool(errored)
    return replace(_with_log(scan_rows(file, rows), log), notes=notes)


def _scores(sample: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """A scorer that gives a dict has a column for each key. NaN, like None, is no score."""
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        values = (
            {f"{scorer}.{key}": v for key, v in value.items()} if isinstance(value, dict) else {scorer: value}
        )
        for name, each in values.items():
            if each is not None and each == each:
                yield name, _GRADES.get(each, each) if isinstance(each, str) else each
