"""The text formats of shared tasks, whose columns are fixed by custom: TREC's runs and judgements, and CoNLL."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from fourfold.errors import InputError, option, shown
from fourfold.inputs.tags import TAG, are_tags, type_of
from fourfold.sources.delimited import Row, TextLayout, scan_cells
from fourfold.sources.json_files import scan_rows
from fourfold.sources.scan import Scan
from fourfold.sources.stored import StoredFile
from fourfold.sources.table import DOCUMENT, QUERY, TrecFormat

_TREC_COLUMNS = {"run": [QUERY, DOCUMENT, "rank", "score", "run"], "qrels": [QUERY, DOCUMENT, "label"]}
_TREC_LAYOUTS = {"run": "query Q0 document rank score tag", "qrels": "query 0 document grade"}
# The second value is unused. It is Q0 or 0, or the round in which a row was judged.
_START = r"\s*([^\s,;]+)\s+[Qq]?[0-9.]+\s+(\S+)\s+"
_TREC_LINES: dict[TrecFormat, re.Pattern[str]] = {
    "run": re.compile(_START + r"([0-9]+(?:\.0)?)\s+([-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|inf))\s+(\S+)\s*"),
    "qrels": re.compile(_START + r"([-+]?[0-9]+(?:\.[0-9]+)?)\s*"),
}


def trec_format(head: list[str]) -> TrecFormat | None:
    """Judged by the first lines."""
    first = [line for _, line in islice(_numbered(head), 5)]
    kind = next((kind for kind, line in _TREC_LINES.items() if first and line.fullmatch(first[0])), None)
    rows = [line.split() for line in first if kind and _TREC_LINES[kind].fullmatch(line)]
    if rows and all(re.fullmatch(r"[-+.0-9eE]+", value) for value in rows[0]):
        # Any table of numbers could look like this, so only the strictest form counts as TREC.
        named_once = len({(row[0], row[2]) for row in rows}) == len(rows)
        return kind if named_once and all(row[1] == "0" and row[2].isdigit() for row in rows) else None
    return kind if 2 * len(rows) > len(first) else None


def scan_trec(file: StoredFile, kind: TrecFormat) -> Scan:
    layout = TextLayout(" ", '"', [], _TREC_COLUMNS[kind], [], has_header=False)
    return replace(scan_cells(file, layout, _trec_rows(file, kind)), trec=kind)


def _numbered(text: Iterable[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text, 1) if line.strip() and line[0] != "#")


def _trec_rows(file: StoredFile, kind: TrecFormat) -> Iterator[Row]:
    pattern = _TREC_LINES[kind]
    for number, line in _numbered(file.lines()):
        if not (match := pattern.fullmatch(line)):
            raise InputError(
                f"Line {number:,} of {file.name} is {shown(line.strip())}, but a line of a TREC {kind} file "
                f"is {_TREC_LAYOUTS[kind]!r}. Correct or remove it."
            )
        row = list(match.groups())
        # Some tracks mark spam with a negative grade, which trec_eval counts as not relevant.
        yield [*row[:2], "0"] if kind == "qrels" and row[2][0] == "-" else row


def _tokens(text: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's sentence, from 1, and its cells."""
    sentence, has_ended = 0, True
    for line in text:
        cells = [
            cell.strip() for cell in line.strip("\ufeff\r\n").rstrip().split("\t" if "\t" in line else None)
        ]
        if not any(cells) or cells[0] == "-DOCSTART-":
            has_ended = True
        elif not line.startswith("# ") or TAG.fullmatch(cells[-1]):
            sentence, has_ended = sentence + has_ended, False
            yield sentence, cells


def is_conll(head: list[str]) -> bool:
    """A table with a header is one only if blank lines part its rows."""
    tokens = [*islice(rest := _tokens(head), 5)]
    if not tokens or len({len(cells) for _, cells in tokens}) > 1 or len(tokens[0][1]) < 2:
        return False
    tokens += rest
    first, *tags = (cells[-1] for _, cells in tokens)
    if not TAG.fullmatch(first) and tokens[0][1][-2].endswith((",", ";", "|")):
        return False
    if tokens[-1][0] == 1:
        return are_tags([first, *tags])
    return are_tags(tags) or ("O" in tags and all(map(TAG.fullmatch, tags)))


def scan_conll(file: StoredFile) -> Scan:
    """A token a line, which ends in its tags, and a blank line after each sentence."""
    tokens = [*_tokens(file.lines())]
    header = [] if TAG.fullmatch(tokens[0][1][-1]) else tokens.pop(0)[1]
    for row, (_, cells) in enumerate(tokens, 1):
        if len(cells) != len(tokens[0][1]):
            raise InputError(
                f"Token {row:,} of {file.name} has {len(cells)} columns, and the first has {len(tokens[0][1])}. "
                "Give every line the same."
            )
    names = [*(file.source.columns or header or _conll_names([cells for _, cells in tokens]))]
    if len({*names}) != len(tokens[0][1]):
        raise InputError(
            f"{file.name} has {len(tokens[0][1])} columns. Give each a name, as {option('columns')}."
        )
    before = tokens[0][0] - 1  # a blank line may follow the header
    rows = [
        {"sentence": sentence - before, **dict(zip(names, cells, strict=True))} for sentence, cells in tokens
    ]
    return scan_rows(file, rows)


def _conll_names(rows: list[list[str]]) -> list[str]:
    """As for conlleval, the truth comes before the prediction. But CoNLL-2003 has chunks there, such as B-NP."""
    before, last = ({cells[at] for cells in rows} for at in (-2, -1))
    true, predicted = ({*map(type_of, tags)} - {None} for tags in (before, last))
    are_two = all(map(TAG.fullmatch, before)) and bool(true & predicted or not (true and predicted))
    names = ["word", *(f"column{number}" for number in range(2, len(rows[0]) + 1))]
    return [*names[:-2], "label", "prediction"] if are_two else [*names[:-1], "label"]
