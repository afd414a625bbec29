"""Leaves out the rows that are to be ignored, and sets apart those that a model did not answer."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import NamedTuple, Unpack

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_cells
from fourfold.inputs.label_sets import is_multilabel
from fourfold.inputs.labels import rows_with
from fourfold.inputs.meaning import Meaning
from fourfold.inputs.rows import GatheredRows, GatherOptions, gather
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.sequences import from_codes


class MeantRows(NamedTuple):
    rows: GatheredRows  # those that every model answered
    ignored: int = 0  # rows, or the cells of a matrix of labels
    # With `abstain`: the rows with those that were not answered, and which of them each prediction answers
    asked: GatheredRows | None = None
    answered: Sequence[Array] = ()


def entries_among(column: Column, labels: Sequence[Label]) -> Array:
    """Marks the entries that have one of the labels, where None stands for a missing value."""
    values = column.values
    gaps = np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)
    if column.absent is not None:
        gaps |= column.absent if column.absent.ndim == values.ndim else column.absent[:, None]
    marked = np.zeros(values.shape, bool)
    for label in labels:
        if label is not None and column.levels != []:
            marked |= rows_with(column._replace(values=values.reshape(-1)), label).reshape(values.shape)
    marked = marked | gaps if None in labels else marked & ~gaps
    # Where a join added a row, its label is only a stand-in.
    return marked if column.lacking is None else marked & ~column.lacking


def refuse_near_misses(name: str, labels: Sequence[Label], column: Column) -> None:
    """A label need not occur. But one that differs from a label there only by type or case was likely mistyped."""
    for label in labels:
        spelling = str(label).strip().casefold()
        if column.levels is not None:
            near = [level for level in column.levels if str(level).strip().casefold() == spelling]
        elif isinstance(label, str) and spelling.lstrip("-").isdecimal():
            near = [int(spelling)] * bool((column.values == int(spelling)).any())
        else:
            continue
        if label is not None and (strays := [each for each in near if each not in labels]):
            raise InputError(
                f"{column.name} has the label {shown(strays[0])}, which is not the same as {option(name, label)}. "
                "Name it as it is written there."
            )


def _zero_filled(column: Column, rows: Array) -> Column:
    """With 0 in these rows, whose values are not needed."""
    marks = rows if rows.ndim == column.values.ndim else rows[:, None]
    values = np.where(marks, column.values.dtype.type(0), column.values).view(column.values.dtype)
    absent = column.absent
    return column._replace(
        values=values, absent=None if absent is None else absent & ~(rows if absent.ndim == 1 else marks)
    )


def _without_unused_levels(column: Column) -> Column:
    """With the one word among numbers gone, they are plain numbers again."""
    if column.levels is None or not any(isinstance(level, Number) for level in column.levels):
        return column
    used, codes = np.unique(column.values, return_inverse=True)
    plain = from_codes(column.name, codes, [column.levels[code] for code in used.tolist()])
    return column._replace(values=plain.values, levels=plain.levels)


def gather_meant(
    truth: Column,
    predicted: list[Column],
    scores: list[Column],
    meaning: Meaning,
    keys: Sequence[Column] = (),
    slices: Sequence[Column] = (),
    **options: Unpack[GatherOptions],
) -> MeantRows:
    """As `gather`, which gives the columns back in this order. Only `slices` may have gaps."""
    truth = truth if meaning is truth.meaning else truth._replace(meaning=meaning)
    columns, rows_given = [truth, *predicted, *scores, *keys], len(truth.values)
    labels = range(1, 1 + len(predicted))
    if meaning.background is not None:
        refuse_near_misses("background", [meaning.background], truth)
        if is_multilabel(truth):
            raise InputError(
                f"{option('background')} is for one label to a row. For sequences or masks, add "
                f"{option('flatten', True)}; with several labels to a row, leave that label out of the input."
            )
    if not (meaning.ignore or meaning.abstain) or any(len(column.values) != rows_given for column in columns):
        return MeantRows(gather(columns, slices, predictions=len(predicted), **options))
    ignored: Array | None = None
    count = 0
    if meaning.ignore:
        refuse_near_misses("ignore", meaning.ignore, truth)
        if is_multilabel(truth):
            columns[0], cells = _without_cells(truth, meaning.ignore)
            ignored, count = np.asarray(cells.all(axis=1)), int(cells.sum())
        else:
            ignored = entries_among(truth, meaning.ignore)
            count = truth.number_of(ignored)
        if ignored.all() and rows_given and not options.get("may_be_empty"):
            raise InputError(f"Every row has a label of {option('ignore')}, so nothing is left to evaluate.")
    abstentions = [_abstentions(truth, columns[at], meaning) for at in labels] if meaning.abstain else []
    if meaning.abstain and not abstentions:
        raise InputError(f"{option('abstain')} names predicted labels. Give them as {option('y_pred')}.")
    if abstentions and (unanswered := np.logical_or.reduce(abstentions)).any():
        for at in range(1, 1 + len(predicted) + len(scores)):
            if columns[at].missing() is not None:
                columns[at] = _zero_filled(columns[at], unanswered)
    # The marks travel as columns, so that they lose the same rows as the others.
    beside = [*slices, *(Column("", marks) for marks in abstentions)]
    found = gather(columns, beside, predictions=len(predicted), ignored=ignored, **options)
    own = len(found.columns) - len(abstentions)
    rows, answered = (
        found._replace(columns=found.columns[:own]),
        [~each.values for each in found.columns[own:]],
    )
    asked = rows if abstentions else None
    if abstentions and rows.sampling.rows:
        rows = _answered(rows, np.logical_and.reduce(answered), meaning, bool(options.get("may_be_empty")))
    if rows.sampling.rows:
        kept = [_without_unused_levels(c) if at in (0, *labels) else c for at, c in enumerate(rows.columns)]
        rows = rows._replace(columns=kept)
    return MeantRows(rows, count, asked, answered)


def _without_cells(truth: Column, labels: Sequence[Label]) -> tuple[Column, Array]:
    """Marks the cells of a matrix of 0 and 1 that are to be ignored."""
    rows = truth.levels if truth.values.ndim == 1 and isinstance(truth.levels, list) else []
    if all(isinstance(row, tuple) for row in rows) and len({*map(len, rows)}) == 1:
        # A table's column of lists
        matrix = as_cells([*map(list, rows)], truth.name).take(truth.values)
        truth = truth._replace(
            values=matrix.values,
            levels=matrix.levels,
            absent=truth.absent if matrix.absent is None else matrix.absent,
        )
    if truth.values.ndim == 2:
        cells = entries_among(truth, labels)
        values = truth.values if truth.levels is None else np.array(truth.levels, object)[truth.values]
        ones = (values == 1) & ~cells
        if (gaps := entries_among(truth, [None]) & ~cells).any() or (cells | ones | (values == 0)).all():
            absent, unjudged = (marks if marks.any() else None for marks in (gaps, cells))
            return truth._replace(values=ones, levels=None, absent=absent, unjudged=unjudged), cells
    raise InputError(
        f"With several labels to a row, {option('ignore')} needs a matrix whose other cells are 0 and 1, and "
        f"{truth.name} is not one. For sequences or masks, add {option('flatten', True)}."
    )


def _abstentions(truth: Column, predicted: Column, meaning: Meaning) -> Array:
    if is_multilabel(truth, predicted):
        raise InputError(
            f"{option('abstain')} needs one label to a row. For sequences, add {option('flatten', True)}."
        )
    refuse_near_misses("abstain", meaning.abstain, predicted)
    return entries_among(predicted, meaning.abstain)


def _answered(rows: GatheredRows, marks: Array, meaning: Meaning, may_be_empty: bool) -> GatheredRows:
    if marks.all():
        return rows
    if not marks.any() and not may_be_empty:
        raise InputError(
            f"No row is left to evaluate: each has a prediction that means no answer ({listed(meaning.abstain)})."
        )
    kept = np.flatnonzero(marks)
    sampling = rows.sampling.take(kept) if len(kept) else Sampling(0)
    return GatheredRows([column.take(kept) for column in rows.columns], sampling, rows.dropped)
