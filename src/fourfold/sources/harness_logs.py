"""Scans the logs of lm-eval and Inspect as they are written, with a row for each attempt."""

from __future__ import annotations

import glob
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fourfold.errors import InputError, counted, listed, shown
from fourfold.sources.engine import Engine, literal
from fourfold.sources.json_files import scan_rows
from fourfold.sources.scan import Field, Log, Scan
from fourfold.sources.stored import StoredFile

_SAMPLES_FILE = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl(\.\w+)?")
_OF_LM_EVAL = {"doc_id", "doc", "resps", "filtered_resps"}
# Older logs do not list their metrics, which are then all the other keys.
_NO_METRICS = {*_OF_LM_EVAL, "target", "arguments", "filter", "doc_hash", "prompt_hash", "target_hash"}
# Correct, partial, incorrect and no answer
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}


def _with_log(scan: Scan, log: Log) -> Scan:
    """`question` tells apart the samples of several tasks, whose IDs repeat."""
    own = next(field.sql for field in scan.fields if field.name == log.id)
    more = {"task": literal(log.task), "question": f"({literal(log.task + '/')} || {own})"}
    fields = [Field(name, sql) for name, sql in more.items() if name not in scan.columns]
    return scan._replace(fields=[*scan.fields, *fields], log=log)


def as_lm_eval(scan: Scan, path: str, first_line: str) -> Scan:
    """A file of JSON as it is, unless it holds lm-eval's samples. Its name and its neighbours say whose they are."""
    if not {*scan.columns} >= _OF_LM_EVAL:
        return scan
    scores = [name for name in scan.columns if name not in _NO_METRICS and "." not in name]
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        scores = [*map(str, json.loads(first_line)["metrics"])]
    place = Path(path).absolute()
    if not (named := _SAMPLES_FILE.fullmatch(place.name)):
        return _with_log(scan, Log(place.name.partition(".json")[0], "", "doc_id", scores))
    model = place.parent.name
    for results in place.parent.glob(f"*_{glob.escape(named['date'])}.json"):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            model = str(json.loads(results.read_bytes())["model_name"] or model)
    return _with_log(scan, Log(model, named["task"], "doc_id", scores))


def scan_log_document(engine: Engine, file: StoredFile, document: dict[str, Any]) -> Scan | None:
    """None for any other JSON."""
    if {"results", "model_name_sanitized"} <= document.keys():
        raise InputError(
            f"{file.name} has only lm-eval's totals. Name the samples_*.jsonl files that --log_samples writes."
        )
    if document.keys() >= _OF_LM_EVAL:  # a lone sample, whose lists are no columns
        return scan_rows(engine, file, [document])
    is_log = {"version", "status", "eval", "plan"} <= document.keys()
    return _scan_inspect(engine, file, document, document.get("samples")) if is_log else None


def scan_log_archive(engine: Engine, file: StoredFile) -> Scan | None:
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
            if not (
                is_log := is_log
                or "_journal/start.json" in names
                or {"header.json", "summaries.json"} <= names
            ):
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
    return _scan_inspect(engine, file, header, samples)


def _scan_inspect(engine: Engine, file: StoredFile, header: Any, samples: Any) -> Scan:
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
    return _with_log(scan_rows(engine, file, rows), log)._replace(notes=notes)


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
