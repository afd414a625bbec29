"""Tells a file's format from its content, since names mislead and standard input has none."""

import os
import re
from contextlib import closing
from dataclasses import replace

from fourfold.errors import InputError, option, shown
from fourfold.sources.binary_files import scan_duckdb, scan_sqlite, scan_workbook
from fourfold.sources.delimited import HEAD_LINES, scan_delimited
from fourfold.sources.json_files import scan_json, scan_log_archive
from fourfold.sources.parquet import scan_parquet
from fourfold.sources.scan import Scan
from fourfold.sources.shared_tasks import is_conll, scan_conll, scan_trec, trec_format
from fourfold.sources.stored import StoredFile, in_utf8, store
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
