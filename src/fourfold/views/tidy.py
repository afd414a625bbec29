"""A result as a tidy table for frames and spreadsheets, or as one flat dict for experiment trackers.

MLflow reads a key as a path: letters, digits, spaces and `_-./`, with no part that is empty or only dots, and
at most 250 characters. Its file store cannot hold both `f1` and `f1/cat`, so the metric always comes last.
"""

from __future__ import annotations

import csv
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from fourfold.analysis.details import ClassDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.gates import Figures
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import GroupReport, Report
from fourfold.errors import InputError, option, shown
from fourfold.metrics.metric import parse_name
from fourfold.output import AnyPath, FileKind, suffix_of
from fourfold.views.document import printable
from fourfold.wording.labels import label, slice_name

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# The slice, model and class that some figures are about, and those by name
Entry: TypeAlias = tuple[tuple[object, ...], Mapping[str, Estimate | Difference | float]]
LONGEST_PART = 48
# Windows drops a space or a dot from the end of a file's name.
_PLAIN = re.compile(r"[\w-]([\w. -]*[\w-])?", re.ASCII)
Columns: TypeAlias = dict[str, list[object]]  # with None where a value does not apply or is undefined
Row: TypeAlias = dict[str, object]
_FIGURES = {"value", "low", "high", "p_value", "no_skill"}
# A negative number is no formula.
_FORMULA = re.compile(r"\s*(?:[=+@\uff1d\uff0b\uff0d\uff20]|-(?![0-9]+(?:\.[0-9]+)?\Z))")
SHEET_ROWS = 1 << 20


def flattened(entries: Iterable[Entry], prefix: str, intervals: bool) -> dict[str, float]:
    flat: dict[str, float] = {}
    last_part = cache(
        lambda name: _part("_".join(str(each) for each in parse_name(name) if each is not None))
    )
    for place, figures in entries:
        folder = prefix + "".join(f"{_part(each)}/" for each in place)
        for name, found in figures.items():
            for key, value in _numbers(folder + last_part(name), found, intervals).items():
                if key in flat:
                    raise InputError(
                        f"Two numbers would have the key {shown(key)}. Rename yours in {option('metrics')}."
                    )
                flat[key] = float(value)
    return flat


def _numbers(key: str, found: Estimate | Difference | float, intervals: bool) -> dict[str, float]:
    if not isinstance(found, Estimate | Difference):
        return {key: found}
    own = key + "_difference" * isinstance(found, Difference)
    numbers = {own: found.value} | ({f"{own}_low": found.low, f"{own}_high": found.high} if intervals else {})
    return numbers | {f"{key}_p_value": found.p_value} if isinstance(found, Difference) else numbers


def _part(value: object) -> str:
    """A checksum keeps `<50K` apart from `>50K`, whichever other labels a batch holds.

    Letters beyond ASCII stay, but get one too, since the Trainer blanks them on their way to MLflow.
    """
    text = label(value)
    if len(text) <= LONGEST_PART and _PLAIN.fullmatch(text):
        return text
    readable = re.sub(r"[^\w-]+", "_", text[:LONGEST_PART]).strip("_")
    return f"{readable}-{zlib.crc32(ascii(value if value in (None, '') else text).encode()):08x}"


def report_entries(report: Report) -> Iterator[Entry]:
    for group in (report.whole, *report.slices):
        where = report.where(group) if group is not report.whole else {}
        place = [each for column, value in where.items() for each in (f"by_{column}", value)]
        for name, model in group.models.items():
            own = (*place, name) if group.differences else (*place,)
            yield from (((*own, *within), estimates) for within, _, estimates in _estimates(model))
            yield own, group.differences.get(name, {})


def _estimates(model: ModelReport) -> Iterator[tuple[tuple[object, ...], Row, Mapping[str, Estimate]]]:
    """Those of the whole, of each average and of each class, with their place in a key and their cells in a row."""
    yield (), {}, model.estimates
    if model.plan.classes and isinstance(details := model.details, ClassDetails):
        for average, estimates in details.averages.items():
            yield (average,), {"average": average}, estimates
        for row in details.per_class:
            yield ("class", row.label), {"class": row.label, "support": row.support}, row.estimates


def report_columns(report: Report) -> Columns:
    is_comparison, trainings = bool(report.challengers), report.whole.trainings
    has_classes = isinstance(report.first_model.details, ClassDetails)
    by = [f"by_{column}" for column in report.by]
    names = [
        *(["slice", *by] if by else []),
        *["run"] * bool(trainings and trainings.runs),
        *["fold"] * bool(trainings and trainings.has_folds),
        *(["model", "versus"] if is_comparison else []),
        *(["reference"] if report.gaps else []),
        *(["class", "average"] if has_classes else []),
        *("metric", "value", "low", "high"),
        *(["p_value"] if is_comparison or report.gaps else []),
        *("method", "no_skill", "rows"),
        *(["support"] if has_classes else []),
        *(["worse"] if by else []),
    ]
    rows = list(_group_rows(report, report.whole))
    for part in report.slices:
        rows += [_slice_cells(report, part) | row for row in _group_rows(report, part)]
    return as_columns([*rows, *_gap_rows(report)], names)


def as_columns(rows: Sequence[Row], names: Iterable[str] = ()) -> Columns:
    """By default those of the first row. NaN becomes None."""
    names = names or rows[0]
    return {name: [None if (cell := row.get(name)) != cell else cell for row in rows] for name in names}


def as_rows(columns: Columns) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _slice_cells(report: Report, part: GroupReport) -> Row:
    where = report.where(part)
    return {"slice": slice_name(where), **{f"by_{column}": value for column, value in where.items()}}


def _gap_rows(report: Report) -> Iterator[Row]:
    for name, gaps in report.gaps.items():
        for part, reference, found in gaps:
            cells: Row = {"reference": slice_name(report.where(reference)), "metric": name, "rows": part.rows}
            yield _slice_cells(report, part) | cells | vars(found)


def gap_columns(report: Report) -> Columns:
    by = [f"by_{column}" for column in report.by]
    names = ["slice", *by, "reference", "metric", "value", "low", "high", "p_value", "method", "rows"]
    return as_columns(list(_gap_rows(report)), names)


def _group_rows(report: Report, group: GroupReport) -> Iterator[Row]:
    def rows(figures: Figures, worse: list[str] | None, **shared: object) -> Iterator[Row]:
        for name, found in figures.items():
            yield shared | vars(found) | {"metric": name, "worse": None if worse is None else name in worse}

    worse = group.worse or {}
    for name, model in group.models.items():
        for within, cells, estimates in _estimates(model):
            # In a comparison it is the differences that are flagged.
            flagged = None if within or group.differences else worse.get(name)
            yield from rows(estimates, flagged, model=name, rows=model.rows, **cells)
    for name, differences in group.differences.items():
        yield from rows(differences, worse.get(name), model=name, versus=report.baseline, rows=group.rows)
    if not (found := group.trainings):
        return
    for name, metrics in found.models.items():
        for metric, over in metrics.items():
            values = over.by_training.tolist()
            # Only of the folds and runs that were measured one by one
            if any(value == value for value in values):
                for training, value in zip(found.trainings, values, strict=True):
                    yield training._asdict() | {"model": name, "metric": metric, "value": value}


def to_pandas(columns: Columns) -> pd.DataFrame:
    import pandas as pd

    def column(name: str) -> Any:
        # Plain inference would turn whole-number labels into floats, for the sake of the gaps between them.
        return pd.Series(columns[name], dtype=float) if name in _FIGURES else pd.array(columns[name])

    return pd.DataFrame({name: column(name) for name in columns})


def to_polars(columns: Columns) -> pl.DataFrame:
    import polars as pl

    floats = dict.fromkeys(_FIGURES & columns.keys(), pl.Float64)
    return pl.DataFrame(columns, schema_overrides=floats, strict=False)


def to_csv(columns: Columns, delimiter: str = ",") -> str:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows: Iterable[Iterable[object]] = [columns, *zip(*columns.values(), strict=True)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text


def check_table_file(path: AnyPath) -> None:
    if suffix_of(path) == ".xlsx" and find_spec("openpyxl") is None:
        raise InputError('A workbook needs openpyxl. Install it with: pip install "fourfold[excel]"')


def table_file(path: AnyPath, columns: Columns, kind: FileKind, notes: Sequence[str] = ()) -> str | bytes:
    """The content of a workbook, TSV or CSV file, as the name asks. Only a workbook has room for notes."""
    if suffix_of(path) != ".xlsx":
        return to_csv(columns, "\t" if suffix_of(path) == ".tsv" else ",")
    from openpyxl import Workbook

    book, content = Workbook(write_only=True), io.BytesIO()
    book.properties.creator, book.properties.description = "fourfold", f"fourfold: {kind.noun}"
    _fill(book.create_sheet("Table"), columns)
    if notes:
        _fill(book.create_sheet("Notes"), {notes[0]: [*notes[1:]]})
    book.save(content)
    return content.getvalue()


def _fill(sheet: Any, columns: Columns) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    def cell(value: object) -> Any:
        # A sheet holds no infinity, and only 15 digits of a long ID.
        limit = 1e15 if type(value) is int else 1e308
        if value is None or (isinstance(value, int | float) and abs(value) < limit):
            return value
        text = printable(str(value)).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
        # Excel would read _x0041_ as the letter A.
        found = WriteOnlyCell(sheet, re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text))
        # Text is never a formula or an error value, even once it is edited.
        found.data_type, found.number_format = "s", "@" if _FORMULA.match(text) else "General"
        if len(columns) == 1:
            found.alignment = Alignment(wrap_text=True)
        return found

    if max(map(len, columns.values())) >= SHEET_ROWS:
        raise InputError(f"A sheet holds only {SHEET_ROWS:,} rows. End the file's name with .csv.")
    heads = [*map(cell, columns)]
    for number, (head, values) in enumerate(zip(heads, columns.values(), strict=True), 1):
        longest = max(len(each) for each in (head.value, *values) if isinstance(each, str))
        sheet.column_dimensions[get_column_letter(number)].width = min(max(longest + 2, 11), 100)
        head.font = Font(bold=True)
    sheet.freeze_panes = "A2"
    sheet.append(heads)
    for row in zip(*columns.values(), strict=True):
        sheet.append([*map(cell, row)])
