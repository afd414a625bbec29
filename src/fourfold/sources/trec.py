"""Scans TREC's two formats, which have no header: a run, and its relevance judgements (qrels)."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from fourfold.errors import InputError, shown
from fourfold.sources.delimited import scan_rows
from fourfold.sources.engine import Engine
from fourfold.sources.layout import Row, TextLayout
from fourfold.sources.names import DOCUMENT, QUERY
from fourfold.sources.scan import Scan
from fourfold.sources.stored import StoredFile, lines
from fourfold.sources.table import TrecFormat

_COLUMNS = {"run": [QUERY, DOCUMENT, "rank", "score", "run"], "qrels": [QUERY, DOCUMENT, "label"]}
_LAYOUTS = {"run": "query Q0 document rank score tag", "qrels": "query 0 document grade"}
# The second value is unused. It is Q0 or 0, or the round in which a row was judged.
_START = r"\s*([^\s,;]+)\s+[Qq]?[0-9.]+\s+(\S+)\s+"
_LINES: dict[TrecFormat, re.Pattern[str]] = {
    "run": re.compile(_START + r"([0-9]+(?:\.0)?)\s+([-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|inf))\s+(\S+)\s*"),
    "qrels": re.compile(_START + r"([-+]?[0-9]+(?:\.[0-9]+)?)\s*"),
}


def trec_format(head: list[str]) -> TrecFormat | None:
    """Judged by the first lines."""
    first = [line for _, line in islice(_numbered(head), 5)]
    kind = next((kind for kind, line in _LINES.items() if first and line.fullmatch(first[0])), None)
    rows = [line.split() for line in first if kind and _LINES[kind].fullmatch(line)]
    if rows and all(re.fullmatch(r"[-+.0-9eE]+", value) for value in rows[0]):
        # Any table of numbers could look like this, so only the strictest form counts as TREC.
        named_once = len({(row[0], row[2]) for row in rows}) == len(rows)
        return kind if named_once and all(row[1] == "0" and row[2].isdigit() for row in rows) else None
    return kind if 2 * len(rows) > len(first) else None


def scan_trec(engine: Engine, file: StoredFile, kind: TrecFormat) -> Scan:
    layout = TextLayout(" ", '"', [], _COLUMNS[kind], [], has_header=False)
    return scan_rows(engine, file.name, layout, _rows(file, kind))._replace(trec=kind)


def _numbered(text: Iterable[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text, 1) if line.strip() and line[0] != "#")


def _rows(file: StoredFile, kind: TrecFormat) -> Iterator[Row]:
    pattern = _LINES[kind]
    for number, line in _numbered(lines(file)):
        if not (match := pattern.fullmatch(line)):
            raise InputError(
                f"Line {number:,} of {file.name} is {shown(line.strip())}, but a line of a TREC {kind} file "
                f"is {_LAYOUTS[kind]!r}. Correct or remove it."
            )
        row = list(match.groups())
        # Some tracks mark spam with a negative grade, which trec_eval counts as not relevant.
        yield [*row[:2], "0"] if kind == "qrels" and row[2][0] == "-" else row
