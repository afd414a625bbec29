"""The table of wrong rows, for `mistakes()` and `--wrong-rows`. Rows in memory are read again only to copy columns."""

from collections.abc import Mapping, Sequence
from itertools import chain, groupby, product
from typing import Any, NamedTuple

import numpy as np

from fourfold.analysis.details import BinaryDetails, ClassDetails
from fourfold.analysis.report import Report
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, on_command_line, option, shown
from fourfold.inputs.column import Column, with_levels
from fourfold.measure.memory.mistakes import Wanted, is_meant, worst_first
from fourfold.measure.record import WrongRows, cells
from fourfold.reading.entities import Tokens, checked_for_tags, entities_of
from fourfold.reading.inputs import Model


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
    _check(first := parts[0].report)
    is_loaded = all(isinstance(kept, WrongRows) for kept in (first.wrong or {}).values())
    copied = _read_again(first, wanted.columns) if wanted.columns and is_loaded else {}
    tables, total = [], 0
    for same in ([*own] for _, own in groupby(parts, lambda part: id(part.report))):
        report, keys = same[0].report, [part.key for part in same]
        wrong: Mapping[str, Any] = report.wrong or {}
        if not is_loaded:
            from fourfold.measure.distributed.mistakes import read_wrong

            wrong, copied, others = read_wrong(wrong, keys, wanted)
            total += others
        marks = {model: _marked(report, wrong, model, wanted) for model in report.challengers or [""]}
        for (_, key, beside), model in product(same, marks):
            entries = _in_slice(kept := wrong[model], key)
            entries = worst_first(kept, entries[marks[model][entries]])
            total, entries = total + len(entries), entries[: wanted.limit]
            own = kept.table(entries) | ({"model": [model] * len(entries)} if model else {})
            more = {name: cells(column, kept.rows[entries]) for name, column in copied.items()}
            more |= {name: [value] * len(entries) for name, value in beside.items() if name not in copied}
            for name, values in more.items():
                while name in own:
                    name += "_"
                own[name] = values
            tables.append(own)
    # One model may have scores, and another none.
    columns = {
        name: [cell for own in tables for cell in own.get(name, [None] * len(own["row"]))]
        for name in dict.fromkeys(chain(*tables))
    }
    return Listing(columns, total)


def _check(report: Report) -> None:
    what = option("wrong_rows") if on_command_line.get() else "mistakes()"
    if report.kind not in ("binary", "multiclass", "entity"):
        raise InputError(f"{what} needs one true class and one answer to a row.")
    if report.wrong is None:
        raise InputError(
            f"This result keeps no rows: it is of a summary, or was pickled. For {what}, evaluate the rows."
        )
    if report.wrong.keys() != report.whole.models.keys():
        raise InputError(f"No row is right or wrong until the scores have a {option('threshold')}. Give one.")


def _marked(report: Report, wrong: Mapping[str, WrongRows], model: str, wanted: Wanted) -> Array:
    """The entries that are wanted."""
    kept, other, details = wrong[model], wrong[report.baseline], report.first_model.details
    classes = [row.label for row in details.per_class] if isinstance(details, ClassDetails) else []
    classes += [details.positive, details.negative] if isinstance(details, BinaryDetails) else []
    for side, given in (("true", wanted.true), ("predicted", wanted.predicted)):
        known = () if given is None else (*classes, *(with_levels(kept.columns[side]).levels or ()))
        if given is not None and not any(is_meant(each, given) for each in known):
            raise InputError(f"{shown(given)} is not one of the classes. They are {listed(classes, 40)}.")
    marked = wanted.marks(kept, other if model else None)
    is_whole, has_whole_baseline = (bool(each.slices) or report.kind == "entity" for each in (kept, other))
    if (model and not has_whole_baseline) or not (is_whole or marked.sum() >= wanted.limit):
        raise InputError(
            f"This result kept only the worst {len(kept.rows):,} wrong rows, and others may be wanted. Measure it "
            f"again with {option('by')} and any column, which keeps them all."
        )
    return marked


def _in_slice(kept: WrongRows, key: tuple[Label | None, ...]) -> Array:
    if not (key and len(kept.rows)):
        return np.arange(len(kept.rows))
    # There may be thousands of slices, so the work goes by the size of this one.
    entries = np.minimum(np.searchsorted(kept.rows, kept.slices[key]), len(kept.rows) - 1)
    return np.sort(entries[kept.rows[entries] == kept.slices[key]])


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
    inputs = load_all("Copying columns", named.y_true, models, options, "Copy fewer")
    if isinstance(inputs, Tokens):
        inputs = entities_of(inputs, options.entities == "strict").inputs
    elif inputs.sampling.rows != source.rows or not all(
        cells(inputs.truth, kept.rows[:100]) == cells(kept.columns["true"], np.arange(len(kept.rows[:100])))
        for kept in (report.wrong or {}).values()
    ):
        raise InputError("The data has changed since it was measured. Evaluate it again.")
    return inputs.by
