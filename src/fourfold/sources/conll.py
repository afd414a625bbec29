"""Scans a CoNLL file: a token a line, which ends in its tags, and a blank line after each sentence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fourfold.errors import InputError, option
from fourfold.inputs.tags import TAG, are_tags, type_of
from fourfold.sources.engine import Engine
from fourfold.sources.json_files import scan_rows
from fourfold.sources.scan import Scan
from fourfold.sources.source import FileSource
from fourfold.sources.stored import StoredFile, lines

SENTENCE = "sentence"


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
    tokens = [*_tokens(head)]
    if not tokens or len({len(cells) for _, cells in tokens[:5]}) > 1 or len(tokens[0][1]) < 2:
        return False
    first, *tags = (cells[-1] for _, cells in tokens)
    if not TAG.fullmatch(first) and tokens[0][1][-2].endswith((",", ";", "|")):
        return False
    if tokens[-1][0] == 1:
        return are_tags([first, *tags])
    return are_tags(tags) or ("O" in tags and all(map(TAG.fullmatch, tags)))


def scan_conll(engine: Engine, file: StoredFile, source: FileSource) -> Scan:
    tokens = [*_tokens(lines(file))]
    header = [] if TAG.fullmatch(tokens[0][1][-1]) else tokens.pop(0)[1]
    for row, (_, cells) in enumerate(tokens, 1):
        if len(cells) != len(tokens[0][1]):
            raise InputError(
                f"Token {row:,} of {file.name} has {len(cells)} columns, and the first has {len(tokens[0][1])}. "
                "Give every line the same."
            )
    names = [*(source.columns or header or _names([cells for _, cells in tokens]))]
    if len({*names}) != len(tokens[0][1]):
        raise InputError(
            f"{file.name} has {len(tokens[0][1])} columns. Give each a name, as {option('columns')}."
        )
    before = tokens[0][0] - 1  # a blank line may follow the header
    rows = [
        {SENTENCE: sentence - before, **dict(zip(names, cells, strict=True))} for sentence, cells in tokens
    ]
    return scan_rows(engine, file, rows)


def _names(rows: list[list[str]]) -> list[str]:
    """As for conlleval, the truth comes before the prediction. But CoNLL-2003 has chunks there, such as B-NP."""
    before, last = ({cells[at] for cells in rows} for at in (-2, -1))
    true, predicted = ({*map(type_of, tags)} - {None} for tags in (before, last))
    are_two = all(map(TAG.fullmatch, before)) and bool(true & predicted or not (true and predicted))
    names = ["word", *(f"column{number}" for number in range(2, len(rows[0]) + 1))]
    return [*names[:-2], "label", "prediction"] if are_two else [*names[:-1], "label"]
