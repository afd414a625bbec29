"""Scans CSV and its relatives. Cells are read as text, so no sample decides a type.

DuckDB's sniffer does not find the delimiter and the header for us: given a few ragged rows it skips the header and the
rows after it as a title, given one short row it picks a wrong delimiter, and it takes apostrophes for quotes.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from fourfold.errors import InputError, counted, option, shown
from fourfold.sources.engine import literal
from fourfold.sources.number_text import decimal_mark, may_prove_comma
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile
from fourfold.sources.table import loose, usual_role

_LONGEST_LINE = 2_000_000  # DuckDB's default, in bytes
HEAD_LINES = 200
# In order of preference, where two fit equally well: commas also occur inside numbers and titles.
_DELIMITERS = "\t;|,"
_TITLE_ROWS = 50
_TOTAL = re.compile("(grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|平均", re.I)
_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?%?")
_QUOTED = re.compile('"([^"]|"")*"')
_LONE_QUOTE = re.compile(r'(?<!\S)"(?!\S)')

Row = list[str]


class TextLayout(NamedTuple):
    delimiter: str
    # What precedes a quote inside a quoted value: another quote or, as Spark writes it, a backslash.
    # Empty if the writer quotes nothing, so that a quote is text like any other.
    escape: str
    above: list[Row]
    header: Row
    below: list[Row]
    # If not, `header` holds the names that the user gave.
    has_header: bool = True
    # Whether a row of empty cells is a case
    keeps_empty_rows: bool = False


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
    last, fillers = extent(layout.header) - 1, filler_rows(layout)

    def is_plain(at: int) -> str:
        """Cheap tests of one cell, which clear nearly every row."""
        unlike = "".join(f" AND NOT contains(c{at}, {literal(filler[at])})" for filler in fillers)
        return f"WHEN (c{at} >= '!' OR ltrim(c{at}) >= '!'){unlike} THEN true"

    no_data = [""] * (not layout.keeps_empty_rows) + ["".join("".join(each).split()) for each in fillers]
    row = rf"regexp_replace(concat({', '.join(cells)}), '[\s\pZ\x{{feff}}\x1a]', '', 'g')"
    is_other = " AND ".join(f"{row} <> {literal(text)}" for text in no_data) or "true"
    has_na = f"WHEN c{last} IS NULL THEN true" if has_bare_na else ""
    return f"CASE {is_plain(last)} {is_plain(0)} {has_na} ELSE {is_other} END"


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


def records(lines: Iterable[str], delimiter: str, escape: str, *, strict: bool = False) -> Iterator[Row]:
    # The module's limit is 128 kB, and a language model's answer can be longer.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    if delimiter == " " and escape == '"':
        # In a file of tokens, a quotation mark by itself is one of them.
        lines = (_LONE_QUOTE.sub('""""', line) if line.count('"') == 1 else line for line in lines)
    return csv.reader(
        lines,
        delimiter=delimiter,
        escapechar=escape if escape == "\\" else None,
        quoting=csv.QUOTE_MINIMAL if escape else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def find_layout(lines: list[str]) -> TextLayout:
    text = "".join(lines)
    layouts = [_layout(lines, d) for d in _DELIMITERS if d == "," or d in text]
    best = max(layouts, key=_fit) if layouts[1:] else layouts[0]
    if len(best.header) == 1:
        spaced = _layout(lines, " ")
        width = extent(spaced.header)
        if width > 1 and all(extent(row) == width for row in spaced.below if any(row)):
            return spaced
    return best


def named_layout(file: str, lines: list[str], names: Sequence[str]) -> TextLayout:
    """For a file with no header."""
    layouts = [_layout(lines, delimiter) for delimiter in f"{_DELIMITERS} "]
    best = max(layouts, key=lambda each: sum(extent(row) == len(names) for row in _all_rows(each)))
    if not any(extent(row) == len(names) for row in _all_rows(best)):
        best = find_layout(lines)
    return with_names(file, best, names)


def _all_rows(layout: TextLayout) -> list[Row]:
    return [*layout.above, layout.header, *layout.below]


def with_names(file: str, layout: TextLayout, names: Sequence[str]) -> TextLayout:
    """The same rows, of which none is a header."""
    rows = _all_rows(layout)
    first = next(filter(any, rows), [])
    if [*map(loose, first)] == [*map(loose, names)]:
        return layout
    start = f"{file} starts with {shown(layout.delimiter.join(first))}"
    if usual_names(first) >= 2 or {*map(loose, first)} >= {*map(loose, names)}:
        raise InputError(f"{start}, which is a header. Leave out {option('columns')}.")
    if not extent(first) <= len(names) <= len(first):
        raise InputError(
            f"{start}, which is {counted(extent(first), 'value')}, but {option('columns')} has "
            f"{counted(len(names), 'name')}. Name every column."
        )
    return layout._replace(above=[], header=list(names), below=rows, has_header=False)


def _layout(lines: list[str], delimiter: str) -> TextLayout:
    backslashed = '\\"' in "".join(lines) and not _is_regular(lines, delimiter, '"')
    escape = "\\" if backslashed and _is_regular(lines, delimiter, "\\") else '"'
    rows = [[*map(str.strip, row)] for row in records(lines, delimiter, escape)]
    at = header_row(rows)
    return TextLayout(delimiter, escape, rows[:at], rows[at], rows[at + 1 :])


def _is_regular(lines: list[str], delimiter: str, escape: str) -> bool:
    """Whether no quote is misplaced. The lines may well end inside a quoted value."""
    try:
        list(records(lines, delimiter, escape, strict=True))
    except csv.Error as error:
        return "end of data" in str(error)
    return True


def _fit(layout: TextLayout) -> tuple[bool, int]:
    width = len(layout.header)
    if width < 2:
        return False, 0
    return usual_names(layout.header) >= 2, 1 + sum(len(row) == width for row in layout.below)


def has_stray_quotes(lines: Iterable[str], layout: TextLayout) -> bool:
    """Whether the lines are whole rows as they stand, some with a quote that would run on into the next."""
    found = False
    for line in lines:
        if '"' in line:
            cells = [*map(str.strip, line.split(layout.delimiter))]
            if len(cells) != len(layout.header):
                return False
            found = found or any(cell[:1] == '"' and not _QUOTED.fullmatch(cell) for cell in cells)
    return found


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    cells = len(row)
    while cells and not row[cells - 1].strip():
        cells -= 1
    return cells


def usual_names(row: Row) -> int:
    return len({role for cell in row if len(cell) < 40 and (role := usual_role(cell))})


def refuse_total(file: str, layout: TextLayout, last: Row) -> None:
    """A spreadsheet's closing row of sums would otherwise count as one more case."""
    filled = [(at, cell.strip()) for at, cell in enumerate(last[: len(layout.header)]) if cell.strip()]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0][1].rstrip(":")):
        return
    (at, word), *sums = filled
    column = [row[at] for row in layout.below if len(row) > at]
    among_classes = usual_role(layout.header[at]) and not any(map(is_number, column))
    if all(is_number(cell) for _, cell in sums) and column.count(word) <= 1 and not among_classes:
        raise InputError(f"The last row of {file} ({shown(word)}) sums up the others. Remove it.")


def refuse_row_as_header(file: str, layout: TextLayout) -> None:
    """A row that is like the others would be lost as the header, or as a title above it."""
    header, below = layout.header, [row for row in layout.below[:HEAD_LINES] if row != layout.header]
    for row, other in product(filter(all, layout.above), below):
        numbers = [*map(is_number, row)]
        if row[1:] and numbers == [*map(is_number, other)] and (sum(numbers) >= 2 or row[0] == other[0]):
            raise InputError(
                f"{file} has {shown(layout.delimiter.join(row))} above its header, which looks like a row. Move "
                "the header to the top or, if that is a title, remove it."
            )
    signs = 0
    for at, cell in enumerate(header):
        column = [row[at] for row in below if len(row) > at and row[at]]
        if column and all(map(is_number, column)):
            if cell and not is_number(cell):
                return
            # Whole numbers name the columns of classes' probabilities, and fractions those of thresholds.
            if cell and _is_fraction(cell) == any(map(_is_fraction, column)):
                signs += 1 + _is_fraction(cell)
        elif cell in column:
            signs += len(cell) > 1  # the raters A and B may give the grades A and B
        elif usual_role(cell):
            return
    if signs >= 2 or all(map(is_number, header)):
        raise InputError(
            f"{file} starts with {shown(layout.delimiter.join(header))}, which looks like a row, so it has no "
            f"header. Add one, or name the columns with {option('columns')}. If those are their names, repeat "
            "them there."
        )


def _is_fraction(number: str) -> bool:
    return not number.lstrip("+-").isdigit()


def filler_rows(layout: TextLayout) -> list[Row]:
    """What is no data wherever it occurs: the header, as joined files repeat it, and a rule drawn under it."""
    if not layout.has_header:
        return []
    header, others = layout.header, [row for row in layout.below[:HEAD_LINES] if row != layout.header]
    rule = [
        row for row in others[:1] if re.fullmatch("(:?-{3,}:?)+", "".join(row)) and len(row) == len(header)
    ]
    # Under columns named A and B, the row A,B is two labels if other rows have such labels.
    could_be_labels = (
        usual_names(header) < 2
        and not any(is_number(cell) for row in others[:5] for cell in row)
        and any(name and name == cell for row in others for name, cell in zip(header, row, strict=False))
    )
    return rule if could_be_labels else [header, *rule]


def _starts_table(rows: list[Row]) -> bool:
    return [any(map(is_number, row)) for row in rows] == [False, True]


def header_row(rows: list[Row]) -> int:
    """The position of the row that names the columns. Only rows that cannot be data are passed over."""
    if rows and usual_names(rows[0]) >= 2:
        return 0
    filled = [index for index, row in enumerate(rows) if any(row)]
    tabular = [index for index in filled[:_TITLE_ROWS] if sum(map(bool, rows[index])) >= 2]
    if not tabular:
        return filled[0] if filled else 0
    usual = Counter(extent(rows[index]) for index in filled if index >= tabular[0])
    width = max(usual, key=lambda cells: (usual[cells], cells))
    wide = next((index for index in tabular if extent(rows[index]) >= width), tabular[0])
    named = next((index for index in tabular if index <= wide + 5 and usual_names(rows[index]) >= 2), None)
    # A title can be as wide as the table ("Model A, second run"), but it does not name its columns.
    if named is not None and (named <= wide or not usual_names(rows[wide])):
        return named
    after = next((index for index in tabular if index > wide), wide)
    # Nor is it followed by an empty row, a row of words and a row with numbers.
    if after > wide + 1 and not usual_names(rows[wide]) and _starts_table(rows[after : after + 2]):
        return after
    return tabular[0] if any(map(is_number, rows[wide])) and not usual_names(rows[wide]) else wide
