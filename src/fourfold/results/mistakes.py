"""The table of wrong rows, for `mistakes()` and `--wrong-rows`. Only columns to copy need the data read again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.analysis.details import BinaryDetails, ClassDetails
from fourfold.analysis.report import Report
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, on_command_line, option, shown
from fourfold.inputs.column import Column, with_levels
from fourfold.measure.record import WrongRows, cells
from fourfold.reading.entities import Tokens, checked_for_tags, entities_of
from fourfold.reading.inputs import Model


class Wanted(NamedTuple):
    limit: int  # for each slice and challenger
    true: Label | None
    predicted: Label | None
    columns: Sequence[str]


class Part(NamedTuple):
    """All of a report's rows or, by its key, one slice."""

    report: Report
    key: tuple[Label | None, ...] = ()
    beside: Mapping[str, object] = {}  # what to write beside each of them


class Listing(NamedTuple):
    columns: dict[str, list[object]]
    total: int  # the wrong rows that were kept and are wanted, listed or not


def list_mistakes(parts: Sequence[Part], wanted: Wanted) -> Listing:
    """Of a comparison, the rows that a challenger has wrong and the baseline right."""
    if not parts:
        return Listing({name: [] for name in ("file", "row", "true", "predicted")}, 0)
    _check(parts[0].report)
    copied = _read_again(parts[0].report, wanted.columns) if wanted.columns else {}
    marks: dict[tuple[int, str], Array] = {}
    table, total = dict[str, list[object]](), 0
    for report, key, beside in parts:
        for model in report.challengers or [""]:
            kept = (report.wrong or {})[model]
            if (id(report), model) not in marks:
                marks[id(report), model] = _marked(report, model, wanted)
            entries = _worst_first(kept, key, marks[id(report), model])
            total, entries = total + len(entries), entries[: wanted.limit]
            own = kept.table(entries)
            own |= {"model": [model] * len(entries)} if model else {}
            others = {name: cells(column, kept.rows[entries]) for name, column in copied.items()}
            others |= {name: [value] * len(entries) for name, value in beside.items() if name not in copied}
            for name, values in others.items():
                while name in own:
                    name += "_"
                own[name] = values
            # One model may have scores, and another none.
            size = len(table.get("row", ()))
            for name in table | own:
                table.setdefault(name, [None] * size).extend(own.get(name, [None] * len(entries)))
    return Listing(table, total)


def _check(report: Report) -> None:
    what = option("wrong_rows") if on_command_line.get() else "mistakes()"
    if report.kind not in ("binary", "multiclass", "entity"):
        raise InputError(f"{what} needs one true class and one answer to a row.")
    if report.wrong is None and on_command_line.get():
        raise InputError(
            f"{what} does not work on files that are too large for memory. Use a part of the rows, or raise "
            f"{option('memory_limit')}."
        )
    if report.wrong is None:
        raise InputError(
            "This result keeps no rows: it is of a summary, was measured on disk or Spark, or was pickled. "
            "For mistakes(), evaluate the rows, or a part of them, in memory."
        )
    if report.wrong.keys() != report.whole.models.keys():
        raise InputError(
            f"No row is right or wrong until these scores have a {option('threshold')}. Give one."
        )


def _marked(report: Report, model: str, wanted: Wanted) -> Array:
    """The entries that are wanted."""
    wrong = report.wrong or {}
    kept, other = wrong[model], wrong[report.baseline]
    marked = ~np.isin(kept.rows, other.rows) if model else np.ones(len(kept.rows), bool)
    for side, given in (("true", wanted.true), ("predicted", wanted.predicted)):
        if given is not None:
            marked &= _has_label(report, kept.columns[side], given)
    is_whole, has_whole_baseline = (bool(each.slices) or report.kind == "entity" for each in (kept, other))
    if (model and not has_whole_baseline) or not (is_whole or marked.sum() >= wanted.limit):
        raise InputError(
            f"This result kept only the worst {len(kept.rows):,} wrong rows, and others may be wanted. Measure it "
            f"again with {option('by')} and any column, which keeps them all."
        )
    return marked


def _has_label(report: Report, column: Column, given: Label) -> Array:
    def is_meant(each: Label) -> bool:
        return each == given or str(each).removesuffix(".0") == str(given)

    column, details = with_levels(column), report.first_model.details
    classes = [row.label for row in details.per_class] if isinstance(details, ClassDetails) else []
    classes += [details.positive, details.negative] if isinstance(details, BinaryDetails) else []
    levels = column.levels or ()
    if not any(map(is_meant, (*classes, *levels))):
        raise InputError(f"{shown(given)} is not one of the classes. They are {listed(classes, 40)}.")
    found = np.isin(column.values, np.flatnonzero([*map(is_meant, levels)]))
    return found if column.absent is None else found & ~column.absent


def _worst_first(kept: WrongRows, key: tuple[Label | None, ...], marked: Array) -> Array:
    entries = np.arange(len(kept.rows))
    if key and len(entries):
        # There may be thousands of slices, so the work goes by the size of this one.
        entries = np.minimum(np.searchsorted(kept.rows, kept.slices[key]), len(entries) - 1)
        entries = np.sort(entries[kept.rows[entries] == kept.slices[key]])
    entries = entries[marked[entries]]
    order = slice(None) if kept.confidence is None else np.argsort(-kept.confidence[entries], kind="stable")
    return entries[order]


def _read_again(report: Report, columns: Sequence[str]) -> dict[str, Column]:
    """As columns to slice by, they lose the same rows as the answers did."""
    from fourfold.measure.backends import load_all
    from fourfold.sources.table import Table

    source = report.source
    # Only a command holds its tables open.
    if source is None or (isinstance(source.options.data, Table) and not on_command_line.get()):
        raise InputError(
            f"{option('columns')} copies from one file or frame, given as {option('data')}. Here, look the rows up by "
            "their `file` and `row`."
        )
    options = source.options.but(by=list(columns), by_each=None)
    options = checked_for_tags(options) if options.entities else options
    named = report.design.provenance
    labels, scores = (own if isinstance(own, Mapping) else {"": own} for own in (named.y_pred, named.y_score))
    models = [Model(name, labels.get(name), scores.get(name)) for name in source.models]
    inputs = load_all("Copying columns", named.y_true, models, options)
    if isinstance(inputs, Tokens):
        inputs = entities_of(inputs, options.entities == "strict").inputs
    elif inputs.sampling.rows != source.rows or not all(
        cells(inputs.truth, kept.rows[:100]) == cells(kept.columns["true"], np.arange(len(kept.rows[:100])))
        for kept in (report.wrong or {}).values()
    ):
        raise InputError("The data has changed since it was measured. Evaluate it again.")
    return inputs.by
