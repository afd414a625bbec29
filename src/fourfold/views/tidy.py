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
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from fourfold.analysis.details import Cells, ClassDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import GroupReport, Report, baseline, challengers, first_model
from fourfold.analysis.trainings import TrainingReport
from fourfold.errors import InputError, option, shown
from fourfold.metrics.metric import parse_name
from fourfold.output import AnyPath, FileKind, suffix_of
from fourfold.views.document import printable
from fourfold.wording.labels import condition, label, slice_name

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from fourfold.analysis.gains import Gains
    from fourfold.analysis.planning import Size, Sizing
    from fourfold.analysis.standings import Standings
    from fourfold.analysis.weak_slices import SearchReport, WeakSlice
    from fourfold.thresholds.choice import Choice


LONGEST_PART = 48
# Windows drops a space or a dot from the end of a file's name.
_PLAIN = re.compile(r"[\w-]([\w. -]*[\w-])?", re.ASCII)


class Entry(NamedTuple):
    place: tuple[object, ...]  # the slice, model and class that it is about
    name: str
    found: Estimate | Difference | float


def flattened(entries: Iterable[Entry], prefix: str, intervals: bool) -> dict[str, float]:
    flat: dict[str, float] = {}
    for place, name, found in entries:
        key = prefix + "/".join(map(_part, [*place, _without_brackets(name)]))
        for ending, value in _numbers(found, intervals).items():
            if key + ending in flat:
                raise InputError(
                    f"Two numbers would have the key {shown(key + ending)}. Rename yours in {option('metrics')}."
                )
            flat[key + ending] = float(value)
    return flat


def _numbers(found: Estimate | Difference | float, intervals: bool) -> dict[str, float]:
    if not isinstance(found, Estimate | Difference):
        return {"": found}
    numbers = {"": found.value} | ({"_low": found.low, "_high": found.high} if intervals else {})
    if isinstance(found, Difference):
        return {f"_difference{end}": value for end, value in numbers.items()} | {"_p_value": found.p_value}
    return numbers


def _without_brackets(name: str) -> str:
    base, argument = parse_name(name)
    return base if argument is None else f"{base}_{argument}"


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
    yield from _of_group((), report.whole)
    for part in report.slices:
        pairs = report.where(part).items()
        yield from _of_group(tuple(each for column, value in pairs for each in (f"by_{column}", value)), part)


def _of_group(place: tuple[object, ...], group: GroupReport) -> Iterator[Entry]:
    for name, model in group.models.items():
        own = (*place, name) if group.differences else place
        for within, _, estimates in _estimates(model):
            yield from metric_entries((*own, *within), estimates)
        yield from metric_entries(own, group.differences.get(name, {}))


def _estimates(model: ModelReport) -> Iterator[tuple[tuple[object, ...], Row, Mapping[str, Estimate]]]:
    """Those of the whole, of each average and of each class, with their place in a key and their cells in a row."""
    yield (), {}, model.estimates
    if isinstance(details := model.details, ClassDetails):
        for average, estimates in details.averages.items():
            yield (average,), {"average": average}, estimates
        for row in details.per_class:
            yield ("class", row.label), {"class": row.label, "support": row.support}, row.estimates


def metric_entries(place: tuple[object, ...], figures: Mapping[str, Estimate | Difference]) -> list[Entry]:
    return [Entry(place, name, found) for name, found in figures.items()]


Columns: TypeAlias = dict[str, list[object]]  # with None where a value does not apply or is undefined
Row: TypeAlias = dict[str, object]

_FIGURES = {"value", "low", "high", "p_value", "no_skill"}
# A negative number is no formula.
_FORMULA = re.compile(r"\s*(?:[=+@\uff1d\uff0b\uff0d\uff20]|-(?![0-9]+(?:\.[0-9]+)?\Z))")
SHEET_ROWS = 1 << 20


def report_columns(report: Report) -> Columns:
    is_comparison, trainings = bool(challengers(report)), report.whole.trainings
    has_classes = isinstance(first_model(report).details, ClassDetails)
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
        rows += [slice_cells(report.where(part)) | row for row in _group_rows(report, part)]
    return as_columns([*rows, *_gap_rows(report)], names)


def gap_columns(report: Report) -> Columns:
    by = [f"by_{column}" for column in report.by]
    names = ["slice", *by, "reference", "metric", "value", "low", "high", "p_value", "method", "rows"]
    return as_columns(list(_gap_rows(report)), names)


def as_columns(rows: list[Row], names: list[str]) -> Columns:
    """NaN becomes None."""
    return {name: [None if (cell := row.get(name)) != cell else cell for row in rows] for name in names}


def as_rows(columns: Columns) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _gap_rows(report: Report) -> Iterator[Row]:
    for table in report.gaps:
        for gap in table.gaps:
            part, reference = report.slices[gap.slice], slice_name(report.where(report.slices[gap.reference]))
            shared: Row = {"reference": reference, "metric": table.metric, "rows": part.rows}
            yield slice_cells(report.where(part)) | shared | vars(gap.difference)


def slice_cells(where: Mapping[str, object]) -> Row:
    return {"slice": slice_name(where), **{f"by_{column}": value for column, value in where.items()}}


def choice_columns(choice: Choice) -> Columns:
    """One row. Unlike JSON, it can hold an infinite threshold."""
    row: Row = {
        "threshold": choice.closest if choice.met else None,
        "met": choice.met,
        "closest_threshold": choice.closest,
        **Cells(*choice.table.cells.tolist())._asdict(),
        **choice.values,
    }
    return as_columns([row], list(row))


def _group_rows(report: Report, group: GroupReport) -> Iterator[Row]:
    worse = group.worse or {}
    for name, model in group.models.items():
        for within, cells, estimates in _estimates(model):
            # In a comparison it is the differences that are flagged.
            flagged = None if within or group.differences else worse.get(name)
            yield from _metric_rows(estimates, {"model": name, "rows": model.rows, **cells}, flagged)
    for name, differences in group.differences.items():
        shared: Row = {"model": name, "versus": baseline(report), "rows": group.rows}
        yield from _metric_rows(differences, shared, worse.get(name))
    if group.trainings:
        yield from training_rows(group.trainings)


def training_rows(found: TrainingReport) -> Iterator[Row]:
    """Only of the folds and runs that were measured one by one."""
    for model, metrics in found.values.items():
        for name, values in metrics.items():
            if any(value == value for value in values):
                for training, value in zip(found.trainings, values, strict=True):
                    yield training._asdict() | {"model": model, "metric": name, "value": value}


def _metric_rows(
    figures: Mapping[str, Estimate | Difference], shared: Row, worse: list[str] | None
) -> Iterator[Row]:
    for name, found in figures.items():
        yield shared | vars(found) | {"metric": name, "worse": None if worse is None else name in worse}


def leaderboard_columns(board: Standings) -> Columns:
    rows = [
        {"rank": model.rank, "model": name, "contender": model.is_contender, "metric": metric, **vars(each)}
        for name, model in board.models.items()
        for metric, each in model.estimates.items()
    ]
    return as_columns(rows, list(rows[0]))


def search_columns(report: SearchReport) -> Columns:
    name, is_paired = report.metric.name, bool(challengers(report.whole))
    heads = ["slice", "rows", "metric", "value", "baseline" if is_paired else "rest", "difference"]
    heads += ["low", "high", "p_value", "cost", *["reason", "defect"] * (not is_paired)]

    def row(found: WeakSlice) -> list[object]:
        *before, own = (model.estimates[name].value for model in found.report.whole.models.values())
        gap, other = found.difference, before[0] if before else found.rest[""][name]
        opening = [condition(found.where), found.report.whole.rows, name]
        closing = [found.cost, found.reason, found.defect]
        return [*opening, own, other, gap.value, gap.low, gap.high, gap.p_value, *closing]

    return as_columns([dict(zip(heads, row(found), strict=False)) for found in report.slices], heads)


def size_counts(plan: Sizing, size: Size) -> dict[str, int]:
    sides = zip(("positives", "negatives"), size.classes.values(), strict=False) if plan.is_binary else ()
    found = {"rows": size.rows, **dict(sides), "queries": size.queries, "clusters": size.clusters}
    return {name: count for name, count in found.items() if count is not None}


def plan_columns(plan: Sizing) -> Columns:
    """A row for the whole test set, and one for each class."""
    whole: dict[str, object] = {"metric": plan.metric, "class": None, **size_counts(plan, plan.needed)}
    whole[plan.aim.measure] = plan.needed.reached
    classes = {} if plan.is_binary else plan.needed.classes
    rows = [whole, *({"metric": plan.metric, "class": label(name), "rows": n} for name, n in classes.items())]
    return as_columns(rows, [name for name in whole if classes or name != "class"])


def rank_columns(gains: Gains) -> Columns:
    columns: Columns = {}
    if gains.bins:
        columns["bin"] = [*range(1, len(gains.cuts) + 1)]
        columns |= {name: values.tolist() for name, values in gains.bins._asdict().items()}
    columns |= {
        name: [getattr(cut, name) for cut in gains.cuts] for name in ("threshold", "flagged", "found")
    }
    for name in gains.cuts[0].rates:
        for end, field in (("", "value"), ("_low", "low"), ("_high", "high")):
            columns[name + end] = [getattr(cut.rates[name], field) for cut in gains.cuts]
    return as_columns(as_rows(columns), list(columns))


def to_pandas(columns: Columns) -> pd.DataFrame:
    import pandas as pd

    # Plain inference would turn whole-number labels into floats, for the sake of the gaps between them.
    return pd.DataFrame(
        {
            name: pd.Series(values, dtype=float) if name in _FIGURES else pd.array(values)
            for name, values in columns.items()
        }
    )


def to_polars(columns: Columns) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(
        columns, schema_overrides=dict.fromkeys(_FIGURES & columns.keys(), pl.Float64), strict=False
    )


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
        raise InputError("A workbook needs openpyxl. Install it with: pip install 'fourfold[excel]'")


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
        if value is None or (
            isinstance(value, int | float) and abs(value) < (1e15 if type(value) is int else 1e308)
        ):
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
