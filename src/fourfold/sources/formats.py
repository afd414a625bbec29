"""Tells a file's format from its content, since names mislead and standard input has none."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice

from fourfold.errors import InputError, option, shown
from fourfold.inputs.tags import TAG, are_tags, type_of
from fourfold.sources.binary_files import scan_duckdb, scan_parquet, scan_sqlite, scan_workbook
from fourfold.sources.delimited import HEAD_LINES, Row, TextLayout, scan_cells, scan_delimited
from fourfold.sources.engine import StoredFile, in_utf8, store
from fourfold.sources.json_files import scan_json, scan_log_archive, scan_rows
from fourfold.sources.scan import Scan
from fourfold.sources.table import DOCUMENT, QUERY, TrecFormat
from fourfold.summaries.saved.container import SIGNATURE

_HEAD_CHARACTERS = 1 << 22
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]])')
_DATABASE = re.compile(rb"SQLite format 3\x00|.{8}DUCK..\x00\x00", re.DOTALL)
_IN_PANDAS = (
    "Read it with pandas.{}(), and pass that frame to fourfold.evaluate() as data= or save it as Parquet."
)
_UNPACK, _SAVE = "Unpack it first.", "Save the table as CSV, Parquet, JSON or xlsx."
# By how they start: what they are, and the way forward.
_OTHER_FORMATS = {
    rb"\$FL[23]@": ("an SPSS file", _IN_PANDAS.format("read_spss")),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\x00\x01]": ("a Stata file", _IN_PANDAS.format("read_stata")),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": ("a SAS file", _IN_PANDAS.format("read_sas")),
    rb"ARROW1|FEA1|\xff{4}": ("an Arrow (Feather) file", _IN_PANDAS.format("read_feather")),
    rb"\x80[\x02-\x05]": ("a pickle", _IN_PANDAS.format("read_pickle")),
    rb"\x89HDF": ("an HDF5 file", _IN_PANDAS.format("read_hdf")),
    rb".{257}ustar[\x00 ][0 ]": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7z or RAR archive", _UNPACK),
    rb"\x04\x22\x4d\x18|\xff\x06\x00\x00sNaPpY": ("compressed with LZ4 or Snappy", _UNPACK),
    rb"\x1f\x8b": ("compressed twice", _UNPACK),
    rb"RD[AX][23]\n|X\n\x00{3}": ("an R data file", _SAVE),
    rb"Obj\x01": ("an Avro file", _SAVE),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", _SAVE),
    rb"\x93NUMPY": ("a NumPy file", _SAVE),
    rb"%PDF-": ("a PDF", _SAVE),
    rb"\x89PNG|\xff\xd8\xff": ("an image", _SAVE),
}


def scan_file(file: StoredFile, encoding: str | None) -> Scan:
    """Describe a file. One with nothing in it has no fields."""
    with (file := store(file)).open() as stream:
        start = stream.read(512)
    if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and file.original.endswith(".parquet")):
        _refuse_names(file)
        return scan_parquet([file.decompressed()])[0]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        file = file.decompressed()
        return scan_log_archive(file) or replace(scan_workbook(file), chosen_by="sheet")
    if _DATABASE.match(start):
        _refuse_names(file)
        scan_database = scan_sqlite if start.startswith(b"SQLite") else scan_duckdb
        return replace(scan_database(file.decompressed()), chosen_by="table")
    _refuse_other_formats(file, start)
    file = file if encoding is None else in_utf8(file, encoding)
    text = "".join(head := _head(file))
    if "\0" in text[:4] or text[:100].count("\0") > 25:
        raise UnicodeError  # UTF-16 without its byte-order mark is valid UTF-8, full of zeros
    if not text.strip():
        return Scan(file, [], "")
    if _JSON_START.match(text):
        _refuse_names(file)
        return _estimated(scan_json(file, head), file, text.split("{"))
    if re.search(r"\.(jsonl?|ndjson)(\.\w{2,3})?$", file.name, re.I) and "{" in text:
        raise InputError(f"{file.name} starts with {shown(text.split()[0])}, which is not JSON. Remove that.")
    if not file.source.columns and (kind := trec_format(head)):
        return _estimated(scan_trec(file, kind), file, head)
    return scan_conll(file) if is_conll(head) else _estimated(scan_delimited(file, head), file, head[1:])


def is_database(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return bool(_DATABASE.match(stream.read(16)))


def _estimated(scan: Scan, file: StoredFile, first_rows: list[str]) -> Scan:
    """Twice as many rows as there would be if all were as long as the median of the first."""
    lengths = sorted(map(len, first_rows)) or [1]
    return replace(scan, rows_at_most=2 * file.size / max(1, lengths[len(lengths) // 2]))


def _head(file: StoredFile) -> list[str]:
    head, size = [], 0
    with closing(file.lines(_HEAD_CHARACTERS)) as source:
        for line in source:
            head.append(line)
            size += len(line)
            if len(head) == HEAD_LINES or size >= _HEAD_CHARACTERS:
                break
    return head


def _refuse_other_formats(file: StoredFile, start: bytes) -> None:
    if start.startswith(SIGNATURE):
        raise InputError(
            f"{file.name} is a saved summary, not a table. Give its file name to fourfold evaluate, threshold or "
            "merge or, in Python, to fourfold.load()."
        )
    # A header may well start with ORCID.
    if start.startswith(b"ORC") and file.ending[-4:-1] == b"ORC":
        raise InputError(f"{file.name} is an ORC file. {_IN_PANDAS.format('read_orc')}")
    for magic, (kind, way) in _OTHER_FORMATS.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{file.name} is {kind}. {way}")


def _refuse_names(file: StoredFile) -> None:
    if file.source.columns:
        raise InputError(f"{file.name} names its own columns. Leave out {option('columns')}.")


# The text formats of shared tasks, whose columns are fixed by custom: TREC's runs and judgements, and CoNLL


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
