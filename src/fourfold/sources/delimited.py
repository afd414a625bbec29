"""Scans CSV and its relatives. Cells are read as text, so no sample decides a type."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from fourfold.errors import InputError, counted, shown
from fourfold.sources.engine import literal
from fourfold.sources.layout import (
    Row,
    TextLayout,
    extent,
    filler_rows,
    find_layout,
    has_stray_quotes,
    named_layout,
    records,
    refuse_row_as_header,
    refuse_total,
)
from fourfold.sources.number_text import decimal_mark, may_prove_comma
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile

_LONGEST_LINE = 2_000_000  # DuckDB's default, in bytes


def scan_delimited(file: StoredFile, head: list[str]) -> Scan:
    layout = (
        find_layout(head)
        if file.source.columns is None
        else named_layout(file.name, head, file.source.columns)
    )
    # With only true and predicted labels, that is how a row with none of either is written.
    layout = layout._replace(keeps_empty_rows=bool(file.source.label_separator) and len(layout.header) == 2)
    if not any(layout.header):
        return Scan(file, [], "")
    if file.source.columns is None:
        refuse_row_as_header(file.name, layout)
    quotes_text = layout.has_header and _quotes_all_text(head[len(layout.above) :], layout)
    # Unlike CSV, these are often written with no quoting at all.
    may_be_bare = (
        layout.delimiter in "\t|" and not quotes_text and any(b'"' in each for each in file.blocks())
    )
    if may_be_bare and has_stray_quotes(islice(file.lines(), len(layout.above), None), layout):
        layout = layout._replace(escape="")
    refuse_total(file.name, layout, next(records([_last_line(file)], layout.delimiter, layout.escape)))
    if _misleads_duckdb(head, layout):
        return scan_cells(file, layout, _checked_rows(file, layout))
    quoting = f"quote = {literal(layout.escape and chr(34))}, escape = {literal(layout.escape)}"
    options = f"delim = {literal(layout.delimiter)}, skip = {len(layout.above)}, header = {layout.has_header}"
    if has_bare_na := quotes_text and not file.source.label_separator:
        options += ", nullstr = 'NA', allow_quoted_nulls = false"
    scan = _scan(file, layout, f"{quoting}, {options}", has_bare_na)
    return replace(scan, repair=lambda: scan_cells(file, layout, _checked_rows(file, layout)).rows)


def _quotes_all_text(table: list[str], layout: TextLayout) -> bool:
    """As R does, which writes a gap as NA without quotes."""
    names = [*map(str.strip, "".join(table[:1]).split(layout.delimiter))]
    return all(name[:1] == name[-1:] == '"' for name in names) and '"' in "".join(table[1:])


def _misleads_duckdb(head: list[str], layout: TextLayout) -> bool:
    """Whether DuckDB would misread the file and raise no error."""
    top = head[: len(layout.above) + 1]
    line_ends = {line[len(line.rstrip("\r\n")) :] for line in top}
    # It can skip data rows along with a title or header whose line ends are unusual.
    if len(line_ends) > 1 or any(line.count('"') % 2 for line in top):
        return True
    # Among tokens, it takes all the rows between two quotation marks for one value.
    if layout.delimiter == " " and any(
        re.search("[^-+.,0-9eE]", cell) for row in layout.below for cell in row
    ):
        return True
    # It keeps the quotes of a value that several spaces precede.
    padded = re.compile(f'(^|{re.escape(layout.delimiter)})  +"')
    return '  "' in "".join(head) and any(map(padded.search, head))


def _last_line(file: StoredFile) -> str:
    ending = file.ending.decode(errors="replace").splitlines()
    return next((line for line in reversed(ending) if line.strip(',;|" \t\r\n')), "")


def scan_cells(file: StoredFile, layout: TextLayout, rows: Iterable[Row]) -> Scan:
    """Scan data rows that Python has split into cells, through a regular copy."""
    file = file._replace(path=file.engine.scratch_file(), compression="uncompressed")
    width, longest = len(layout.header), _LONGEST_LINE
    with open(file.path, "w", encoding="utf-8", newline="") as stream:
        # DuckDB learns the line end from the first one that it meets, so that one must be outside quotes.
        stream.write("header\n")
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
        for count, row in enumerate(rows, 1):
            characters = writer.writerow(row if len(row) == width else [*row, *[""] * width][:width])
            longest = max(longest, 4 * characters)
            if count % 100_000 == 0:
                file.engine.report()
    # The parallel reader guesses where rows start, and gives up if quoted values hold lines that look like rows.
    sizes = f"max_line_size = {longest}, buffer_size = {4 * longest}, parallel = false"
    return _scan(
        file, layout, f"""delim = ',', quote = '"', escape = '"', skip = 1, header = false, {sizes}"""
    )


def _scan(file: StoredFile, layout: TextLayout, options: str, has_bare_na: bool = False) -> Scan:
    """With `has_bare_na`, NA is a gap unless it is quoted."""
    header = layout.header
    cells = [f"c{index}" for index in range(len(header))]
    types = ", ".join(f"'{cell}': 'VARCHAR'" for cell in cells)
    reader = f"read_csv({file.text_arguments}, auto_detect = false, columns = {{{types}}}, comment = '', {options})"
    # NumPy's savetxt puts "# " before the header.
    names = [header[0].removeprefix("# "), *header[1:]]
    fields = [Field(name or f"column{at + 1}", cells[at]) for at, name in enumerate(names)]
    first = [cell for row in layout.below[:100] for cell in row[:50] if len(cell) < 40]
    if layout.delimiter == ";":  # the choice of countries whose point groups thousands
        mark = decimal_mark(first)
    else:
        mark = (decimal_mark(first) if may_prove_comma(first) else None) or "."
    rows = f"FROM {reader} WHERE {_is_data(layout, cells, has_bare_na)}"
    title = sum(map(any, layout.above))
    notes = (f"Skipped {counted(title, 'line')} above the header of {file.name}.",) if title else ()
    return Scan(file, fields, rows, notes, mark, path=file.sql)


def _is_data(layout: TextLayout, cells: list[str], has_bare_na: bool) -> str:
    """SQL that passes over empty rows and filler. Where only NA is NULL, a row of NA is not empty."""
    last = extent(layout.header) - 1
    # Cheap tests of one cell clear nearly every row.
    surely = f"(c{last} >= '!' OR ltrim(c{last}) >= '!')"
    no_data = [] if layout.keeps_empty_rows else [""]
    for filler in filler_rows(layout):
        surely += f" AND NOT contains(c{last}, {literal(filler[last])})"
        no_data.append("".join("".join(filler).split()))
    row = rf"regexp_replace(concat({', '.join(cells)}), '[\s\pZ\x{{feff}}\x1a]', '', 'g')"
    is_other = " AND ".join(f"{row} <> {literal(text)}" for text in no_data) or "true"
    has_na = f"WHEN c{last} IS NULL THEN true" if has_bare_na else ""
    return f"CASE WHEN {surely} THEN true {has_na} ELSE {is_other} END"


def _checked_rows(file: StoredFile, layout: TextLayout) -> Iterator[Row]:
    """The data rows of a file that DuckDB finds irregular. Harmless faults pass, and others are named."""
    delimiter, width, named = layout.delimiter, len(layout.header), extent(layout.header)
    source = file.lines()
    for _ in islice(records(source, delimiter, layout.escape), len(layout.above) + layout.has_header):
        pass
    after_quote = re.compile(f'(?<!")" +(?={re.escape(delimiter)}|\\r|$)')
    text = (after_quote.sub('"', line) if '" ' in line and delimiter != " " else line for line in source)
    count = 0
    try:
        for row in records(text, delimiter, layout.escape, strict=True):
            if not "".join(row).replace("\x1a", "").strip() and not (layout.keeps_empty_rows and row[1:]):
                continue
            count += 1
            if len(row) < named or (len(row) > width and extent(row) > width):
                fix = (
                    "Complete or remove it."
                    if len(row) < named
                    else f"Quote any value that holds {delimiter!r}."
                )
                raise InputError(
                    f"Row {count:,} of {file.name} has {counted(len(row), 'value')}, but the header "
                    f"names {counted(named, 'column')}: {shown(delimiter.join(row))}. {fix}"
                )
            yield row
    except csv.Error:
        raise InputError(
            f"Row {count + 1:,} of {file.name} has a quote that is not closed, or text after a closing quote. "
            'Put the whole value in quotes, and double any quote inside it ("").'
        ) from None
