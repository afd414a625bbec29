"""Scans CSV and its relatives. Every cell is read as text, so nothing is guessed from a sample."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from fourfold.errors import InputError, counted, shown
from fourfold.sources.engine import Engine, literal
from fourfold.sources.layout import Layout, Row, extent, find_layout, is_number, records
from fourfold.sources.number_text import decimal_mark
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile, lines

_LONGEST_LINE = 2_000_000  # DuckDB's default, in bytes


def scan_delimited(engine: Engine, file: StoredFile, head: list[str]) -> Scan:
    layout = find_layout(head)
    if not any(layout.header):
        return Scan(file.name, [], "")

    def repair() -> Scan:
        return scan_rows(engine, file.name, layout, _checked_rows(engine, file, layout))

    # DuckDB would keep the quotes of a value that several spaces precede, and it counts a title's lines
    # differently if the title has quotes or the line ends are mixed.
    padded = re.compile(f'(^|{re.escape(layout.delimiter)})  +"')
    if any(map(padded.search, head)) or any("\n" in cell for row in layout.above for cell in row):
        return repair()
    dialect = f"delim = {literal(layout.delimiter)}, escape = {literal(layout.escape)}"
    options = f"{dialect}, skip = {len(layout.above)}, header = true"
    return _scan(file, layout, options)._replace(repair=repair)


def scan_rows(engine: Engine, name: str, layout: Layout, rows: Iterable[Row]) -> Scan:
    """Scan data rows that Python has split into cells, through a regular copy."""
    file = StoredFile(name, engine.scratch_file())
    width, longest = len(layout.header), _LONGEST_LINE
    with open(file.path, "w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
        for count, row in enumerate(rows, 1):
            characters = writer.writerow(row if len(row) == width else [*row, *[""] * width][:width])
            longest = max(longest, 4 * characters)
            if count % 100_000 == 0:
                engine.report()
    sizes = f"max_line_size = {longest}, buffer_size = {4 * longest}"
    return _scan(file, layout, f"""delim = ',', escape = '"', new_line = '\\r\\n', header = false, {sizes}""")


def _scan(file: StoredFile, layout: Layout, options: str) -> Scan:
    header = layout.header
    if all(map(is_number, header)):
        raise InputError(
            f"{file.name} starts with the numbers {shown(layout.delimiter.join(header))} where the names of "
            "its columns should be. Add a first row such as label,score."
        )
    cells = [f"c{index}" for index in range(len(header))]
    types = ", ".join(f"'{cell}': 'VARCHAR'" for cell in cells)
    # Empty rows are no data, nor is the header where files were concatenated. One comparison clears most rows.
    whole_row = f"regexp_replace(concat({', '.join(cells)}), '[\\s\\pZ\\x{{feff}}\\x1a]', '', 'g')"
    last = extent(header) - 1
    is_data = f"""CASE WHEN c{last} >= '!' AND c{last} < '\x80' AND c{last} <> {literal(header[last])} THEN true
        ELSE {whole_row} NOT IN ('', {literal("".join("".join(header).split()))}) END"""
    reader = f"""read_csv({file.text_arguments}, auto_detect = false, columns = {{{types}}},
        quote = '"', comment = '', strict_mode = true, {options})"""
    # NumPy's savetxt puts "# " before the header.
    names = [header[0].removeprefix("# "), *header[1:]]
    fields = [Field(name or f"column{at + 1}", cells[at]) for at, name in enumerate(names)]
    mark = decimal_mark(cell for row in layout.below[:100] for cell in row[:50] if len(cell) < 40)
    return Scan(
        file.name, fields, f"FROM {reader} WHERE {is_data}", _title_notes(file.name, layout), mark or "."
    )


def _title_notes(name: str, layout: Layout) -> tuple[str, ...]:
    title = [" ".join(filter(None, row)) for row in layout.above if any(row)]
    if not title:
        return ()
    return (f"Skipped {counted(len(title), 'line')} above the header of {name}, starting {shown(title[0])}.",)


def _checked_rows(engine: Engine, file: StoredFile, layout: Layout) -> Iterator[Row]:
    """The data rows of a file that DuckDB finds irregular. Harmless faults pass, and others are named."""
    delimiter, width, named = layout.delimiter, len(layout.header), extent(layout.header)
    source = lines(engine, file)
    for _ in islice(records(source, delimiter, layout.escape), len(layout.above) + 1):
        pass
    after_quote = re.compile(f'" +(?={re.escape(delimiter)}|$)')
    text = (after_quote.sub('"', line) if '" ' in line and delimiter != " " else line for line in source)
    count = 0
    try:
        for row in records(text, delimiter, layout.escape, strict=True):
            if not "".join(row).replace("\x1a", "").strip():
                continue
            count += 1
            if len(row) < named or (len(row) > width and extent(row) > width):
                fix = (
                    "Complete or remove it."
                    if len(row) < named
                    else f"Quote any value that has {delimiter!r} in it."
                )
                raise InputError(
                    f"Row {count:,} of {file.name} has {counted(len(row), 'value')}, but the header names "
                    f"{counted(named, 'column')}: {shown(delimiter.join(row))}. {fix}"
                )
            yield row
    except csv.Error:
        raise InputError(
            f"Row {count + 1:,} of {file.name} has a quote that is not closed, or text after a closing quote. "
            'Put the whole value in quotes, and double any quote inside it ("").'
        ) from None
